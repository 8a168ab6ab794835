"""Connecting, and what a connection does."""

import os
import secrets
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Literal

from sworn_client import _frames, _native
from sworn_client._native import Answer, Receipt, Watch

StrPath = str | os.PathLike[str]


class Client:
    """A reader of one publisher's streams, which `connect` gives. Threads can share one."""

    __module__ = "sworn_client"

    def __init__(self, reader: _native.Reader) -> None:
        self._reader = reader

    def query(
        self, sql: str, *, after: Receipt | str | None = None, proof: StrPath | None = None
    ) -> Answer:
        """Answers SELECT, EXPLAIN, DESCRIBE, SHOW STREAMS or SHOW ROLLUPS.

        Args:
            after: A receipt, or its `write`. The answer then holds those rows. If no server has
                them within about 15 seconds, this raises StaleError.
            proof: A file to save the proof in, for `verify`. It appears only with an answer.
        """
        write = after.write if isinstance(after, Receipt) else after
        if proof is None:
            return self._reader.query(sql, write, None)
        path = Path(proof).resolve()
        if path.exists() and not path.is_file():
            return self._reader.query(sql, write, path)
        draft = path.with_name(f".sworn-{secrets.token_hex(8)}")
        draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
        try:
            answer = self._reader.query(sql, write, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return answer

    def watch(self, sql: str, *, from_start: bool = False) -> Watch:
        """Follows a query that has SLIDE EVERY, TUMBLE, HOP or SESSION, window by window.

        Args:
            from_start: Begin with the first window that has rows, and not the last to have closed.
        """
        return self._reader.watch(sql, from_start)

    def send(
        self, stream: str, frame: _frames.ArrowStream, *, idempotency_key: str | None = None
    ) -> Receipt:
        """Adds the rows of a pandas, Polars or Arrow table. They are durable when this returns.

        Each 32 MiB is one write, whose rows go in together or not at all.

        Args:
            idempotency_key: Sending the same frame with the same key again, even from another
                process, adds only the writes that are missing.
        """
        return self._reader.send(stream, _frames.to_send(frame), idempotency_key)


def connect(
    servers: str | Iterable[str],
    *,
    key: str,
    token: str | None = None,
    max_age: timedelta | float | None = None,
    witnesses: str | Iterable[str] = (),
    quorum: int | None = None,
    state_dir: StrPath | Literal[False] | None = None,
    timezone: str | None = None,
    tls_ca: StrPath | None = None,
    allow_plain_http: bool = False,
) -> Client:
    """A reader of the streams that `key` signs. It connects only when it is asked something.

    Args:
        servers: The address of a publisher or a mirror, or several to try in order.
        key: The publisher's public key, from `sworn key`. It is all that the reader trusts.
        token: Read and write as this user. Only the publisher ever sees it.
        max_age: Refuse an answer older than this, or than this many seconds. It is 60 unless set.
        witnesses: The keys of witnesses whose cosignatures are demanded.
        quorum: How many of them must have cosigned. It is all unless set.
        state_dir: Where checkpoints are remembered, so that a fork or a rollback is caught. It is
            the `sworn` command's own directory unless set. With False, only this client remembers.
        timezone: The zone of each query that names none, such as "Europe/London".
        tls_ca: A PEM file of the certificate authorities to trust, instead of the public ones.
        allow_plain_http: Send the token to http:// addresses beyond loopback, where anyone on the
            way can read it.
    """
    settings: _native.Settings = {
        "servers": _listed(servers),
        "key": key,
        "token": token,
        "max_age": max_age.total_seconds() if isinstance(max_age, timedelta) else max_age,
        "witnesses": (_listed(witnesses), quorum),
        "state_dir": None if state_dir is False else _state_dir(state_dir),
        "timezone": timezone,
        "authorities": None if tls_ca is None else Path(tls_ca).read_bytes(),
        "allow_plain_http": allow_plain_http,
    }
    return Client(_native.Reader(settings))


def verify(
    proof: StrPath | bytes,
    *,
    key: str,
    sql: str | None = None,
    witnesses: str | Iterable[str] = (),
    quorum: int | None = None,
) -> Answer:
    """Checks a saved proof, offline and whatever its age.

    Args:
        proof: The file that `query(…, proof=…)` or `sworn query --proof` wrote, or its bytes.
        key: The publisher's public key.
        sql: Reject the proof unless it answers this. Otherwise it answers the question that it
            holds, so read the answer's `question` before you rely on its rows.
        witnesses: As for `connect`.
        quorum: As for `connect`.
    """
    return _native.verify(proof, key, sql, (_listed(witnesses), quorum))


def _listed(items: str | Iterable[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def _state_dir(stated: StrPath | None) -> Path | None:
    if stated is not None:
        return Path(stated).absolute()
    base = Path(os.environ.get("XDG_STATE_HOME", ""))
    try:
        return (base if base.is_absolute() else Path.home() / ".local/state") / "sworn"
    except RuntimeError:  # As in the command, a user with no home remembers nothing on disk.
        return None
