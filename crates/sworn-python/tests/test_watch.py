"""Continuous queries."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from servers import Publisher, Relay, falsified
from sworn_client import InvalidError, RefusedError, RejectedError, SwornWarning

PAIRS = "SELECT item FROM sales WINDOW SIZE 2, SLIDE EVERY 1"


def minute(number: int) -> datetime:
    return datetime(2026, 3, 1, 9, number, tzinfo=UTC)


def test_windows_come_in_order_as_they_close(publisher: Publisher) -> None:
    publisher.publish("ticks", "ts timestamp, n integer")
    publisher.add("ticks", f"ts,n\n{minute(0)},1\n{minute(1)},2\n")
    sql = """SELECT window_start::date AS day, sum(n) FROM ticks GROUP BY 1
             WINDOW SIZE INTERVAL '1 minute', SLIDE EVERY INTERVAL '1 minute'"""
    with publisher.connect().watch(sql, from_start=True) as updates:
        first = next(updates)
        publisher.add("ticks", f"ts,n\n{minute(2)},3\n")
        second = next(updates)
        publisher.add("ticks", f"ts,n\n{minute(1)},5\n")
        late = next(updates)
    assert list(updates) == []
    assert [(it.kind, it.is_new, it.is_whole, it.window) for it in [first, second, late]] == [
        ("insert", True, True, (minute(0), minute(1))),
        ("insert", True, True, (minute(1), minute(2))),
        ("correct", False, True, (minute(1), minute(2))),
    ]
    assert late.to_arrow().to_pylist() == [{"day": date(2026, 3, 1), "sum": Decimal(7)}]
    assert str(late.verdict).startswith("verified: signed by ")
    assert "correct: the window from 2026-03-01T09:01:00Z" in late._repr_html_()


def test_a_sliding_scan_gives_the_rows_that_came_and_left(publisher: Publisher) -> None:
    updates = publisher.connect().watch(PAIRS, from_start=True)
    first, _, last = next(updates), next(updates), next(updates)
    assert (first.verdict.is_partial, last.verdict.is_partial) == (True, False)
    assert (last.window, last.rows(), last.deleted.rows()) == ((1, 3), [("tea",)], [("tea",)])
    assert next(publisher.connect().watch(PAIRS)).rows() == [("cake",), ("tea",)]


def test_a_lie_ends_a_watch_unless_another_server_is_sound(
    publisher: Publisher, relay: Relay
) -> None:
    relay.conduct = falsified
    updates = publisher.connect(relay.url).watch(PAIRS)
    with pytest.raises(RejectedError):
        next(updates)
    assert list(updates) == []

    updates = publisher.connect([relay.url, publisher.url]).watch(PAIRS)
    # The tests make warnings errors, which must not cost the update.
    with pytest.raises(SwornWarning, match=relay.url):
        next(updates)
    assert next(updates).window == (1, 3)


def test_a_watch_is_refused_or_invalid_as_a_query_is(publisher: Publisher) -> None:
    with pytest.raises(RefusedError):
        next(publisher.connect().watch(PAIRS.replace("sales", "unknown")))
    with pytest.raises(InvalidError):
        next(publisher.connect().watch("SELECT item FROM sales"))
