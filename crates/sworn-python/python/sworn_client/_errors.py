"""Why there is no answer, and what went wrong on the way to one."""

import sys
import warnings
from types import FrameType


class Error(Exception):
    """There is no answer. The message may quote a server, and is not verified."""

    __module__ = "sworn_client"


class FailedError(Error):
    """No server could be reached, or each one failed."""

    __module__ = "sworn_client"


class InvalidError(Error, ValueError):
    """The query, the rows, a key or an address is not valid."""

    __module__ = "sworn_client"


class RejectedError(Error):
    """A proof failed its check, so the server or the path to it is faulty or dishonest."""

    __module__ = "sworn_client"

    evidence: bytes | None = None
    """If the publisher signed two histories, the bytes that `sworn verify --fork` checks."""


class StaleError(Error):
    """The answer is too old, or older than one that this reader has seen."""

    __module__ = "sworn_client"


class RefusedError(Error):
    """Policy does not allow it, or there is no such stream."""

    __module__ = "sworn_client"


class SwornWarning(UserWarning):
    """Such as a server that failed before another answered. It may quote servers."""

    __module__ = "sworn_client"


def warn(message: str) -> None:
    """Warns at the line that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SwornWarning, stacklevel=level)
