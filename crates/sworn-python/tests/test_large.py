"""Millions of rows, in both directions."""

from decimal import Decimal

import polars as pl
import pytest

from servers import Publisher, Relay, falsified
from sworn_client import InvalidError, RejectedError, SwornWarning

ROWS = 2_000_000


@pytest.fixture(scope="module")
def many(publisher: Publisher) -> pl.DataFrame:
    """The rows of the stream `many`, which take more than one write."""
    publisher.publish("many", "n integer, note text")
    note = pl.format("the note on row {}", pl.col("n") % 1000)
    frame = pl.select(n=pl.int_range(ROWS)).with_columns(note=note)
    client = publisher.connect(token=publisher.token)
    receipt = client.send("many", frame, idempotency_key="many")
    assert (receipt.rows, receipt.is_repeat) == (ROWS, False)
    return frame


def test_a_long_scan_arrives_whole_and_is_packed_as_it_comes(
    publisher: Publisher, many: pl.DataFrame
) -> None:
    answer = publisher.connect().query("SELECT * FROM many")
    assert len(answer) == ROWS
    assert answer.to_arrow()["n"].num_chunks > 1
    assert answer.to_polars().equals(many)
    assert answer.to_pandas()["n"].sum() == ROWS * (ROWS - 1) // 2


@pytest.mark.usefixtures("many")
def test_a_late_value_widens_the_whole_column(publisher: Publisher) -> None:
    sql = "SELECT n::decimal / CASE n WHEN 99999 THEN 256 ELSE 1 END v FROM many WHERE n < 100000"
    answer = publisher.connect().query(sql)
    column, rows = answer.to_arrow()["v"], answer.rows()
    assert column.num_chunks > 1
    assert (rows[1], rows[-1]) == ((1,), (Decimal("390.62109375"),))
    assert [column[1].as_py(), column[-1].as_py()] == [rows[1][0], rows[-1][0]]


def test_the_rows_before_a_late_lie_are_dropped(
    publisher: Publisher, relay: Relay, many: pl.DataFrame
) -> None:
    relay.conduct, sql = falsified, "SELECT n FROM many WHERE _seq >= 1900000"
    with pytest.raises(RejectedError):
        publisher.connect(relay.url).query(sql)
    with pytest.warns(SwornWarning, match=relay.url):
        answer = publisher.connect([relay.url, publisher.url]).query(sql)
    assert answer.to_polars().equals(many.select("n").tail(100_000))


def test_a_frame_sent_again_adds_nothing_and_a_late_failure_says_how_far_it_got(
    publisher: Publisher, many: pl.DataFrame
) -> None:
    client = publisher.connect(token=publisher.token)
    assert client.send("many", many, idempotency_key="many").is_repeat
    changed = many.with_columns(pl.col("n").replace(ROWS - 1, 0))
    with pytest.raises(InvalidError, match=r"first \d+ rows were taken"):
        client.send("many", changed, idempotency_key="many")
    assert client.query("SELECT count(*) FROM many").rows() == [(ROWS,)]
