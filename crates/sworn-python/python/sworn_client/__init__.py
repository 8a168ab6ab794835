"""Ask a Sworn publisher, or a mirror that you do not trust, and get only verified answers.

>>> answer = sworn_client.connect(url, key=key).query("SELECT count(*) FROM trades")
>>> answer.rows()
[(14842,)]
"""

from sworn_client._client import Client, connect, verify
from sworn_client._errors import (
    Error,
    FailedError,
    InvalidError,
    RefusedError,
    RejectedError,
    StaleError,
    SwornWarning,
)
from sworn_client._native import VERSION, Answer, Receipt, Update, Verdict, Watch
from sworn_client._values import Interval, Timestamp

__version__: str = VERSION
__all__ = [
    "Answer",
    "Client",
    "Error",
    "FailedError",
    "Interval",
    "InvalidError",
    "Receipt",
    "RefusedError",
    "RejectedError",
    "StaleError",
    "SwornWarning",
    "Timestamp",
    "Update",
    "Verdict",
    "Watch",
    "connect",
    "verify",
]
