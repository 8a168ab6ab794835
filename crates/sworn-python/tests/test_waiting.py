"""While a call waits, other threads run and Ctrl-C is heard. A failure here is a hang."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from servers import Publisher, Relay, falsified

COUNT = "SELECT count(*) FROM sales"
EACH = "SELECT item FROM sales WINDOW SIZE 1, SLIDE EVERY 1"


@contextmanager
def interrupted_at(relay: Relay) -> Iterator[None]:
    """The relay presses Ctrl-C when it is asked, and holds its reply until the block has ended."""
    released, conduct = threading.Event(), relay.conduct

    def press(proof: bytes) -> bytes:
        relay.conduct = conduct
        os.kill(os.getpid(), signal.SIGINT)
        released.wait()
        return conduct(proof)

    relay.conduct = press
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        released.set()
        signal.signal(signal.SIGINT, handler)


def workers() -> int:
    names = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((task / "comm").read_text())
    return names.count("sworn\n")


def until_no_worker_is_left() -> None:
    while workers():
        time.sleep(0.01)


def test_two_threads_are_in_a_query_at_once(publisher: Publisher, relay: Relay) -> None:
    both, client = threading.Barrier(2), publisher.connect(relay.url)
    relay.conduct = lambda proof: (both.wait(), proof)[1]
    with ThreadPoolExecutor(2) as pool:
        assert [it.rows() for it in pool.map(client.query, [COUNT, COUNT])] == [[(3,)], [(3,)]]


def test_ctrl_c_ends_a_query_and_no_other_server_is_asked(
    publisher: Publisher, relay: Relay
) -> None:
    relay.conduct = falsified
    with Relay(publisher.url) as second:
        client = publisher.connect([relay.url, second.url])
        with interrupted_at(relay):
            client.query(COUNT)
        until_no_worker_is_left()
        assert second.requests == []
    relay.conduct = lambda proof: proof
    assert client.query(COUNT).rows() == [(3,)]


def test_a_watch_goes_on_after_ctrl_c_with_nothing_lost(publisher: Publisher, relay: Relay) -> None:
    updates = publisher.connect(relay.url).watch(EACH, from_start=True)
    with interrupted_at(relay):
        next(updates)
    assert [next(updates).window for _ in range(3)] == [(0, 1), (1, 2), (2, 3)]

    # No more rows will come, so only dropping the watch can end its worker.
    with interrupted_at(relay):
        next(updates)
    assert workers() > 0
    del updates
    until_no_worker_is_left()


def test_another_thread_can_close_a_watch_that_waits(publisher: Publisher, relay: Relay) -> None:
    updates, asked = publisher.connect(relay.url).watch(EACH), threading.Event()
    next(updates)
    relay.conduct = lambda proof: (asked.set(), proof)[1]
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, updates)
        asked.wait()
        with pytest.raises(ValueError, match="already"):
            next(updates)
        updates.close()
        assert rest.result() == []
    until_no_worker_is_left()
