"""Sending tables."""

from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from servers import Publisher, Relay
from sworn_client import InvalidError, RefusedError

COLUMNS = {
    "ts": [datetime(2026, 3, 1, 9, 0, second, tzinfo=UTC) for second in range(3)],
    "item": ["a pot of green tea", None, "cake"],
    "total": [Decimal("3.50"), Decimal("-0.01"), None],
}
ROWS = list(zip(*COLUMNS.values(), strict=True))
FRAMES = {
    "arrow": pa.table(COLUMNS),
    "batch": pa.record_batch(COLUMNS),
    "pandas": pd.DataFrame(COLUMNS, index=[7, 3, 5]),
    "indexed": pd.DataFrame(COLUMNS).set_index("ts").astype({"item": "category"}),
    "polars": pl.DataFrame(COLUMNS),
    "categorical": pl.DataFrame(COLUMNS).cast({"item": pl.Categorical}),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_goes_to_the_publisher_behind_a_mirror(
    publisher: Publisher, relay: Relay, kind: str
) -> None:
    stream = f"from_{kind}"
    publisher.publish(stream, "ts timestamp, item text, total decimal(9,2)")
    token = publisher.sql(f"CREATE USER {stream}; GRANT INSERT ON {stream} TO {stream}")
    receipt = publisher.connect(relay.url, token=token).send(stream, FRAMES[kind])
    assert (receipt.rows, receipt.left_out, receipt.is_repeat) == (3, 0, False)
    assert token not in "".join(relay.requests)
    assert publisher.connect().query(f"SELECT * FROM {stream}", after=receipt.write).rows() == ROWS


def test_wide_rows_are_cut_into_writes_that_fit(publisher: Publisher) -> None:
    publisher.publish("wide", "note text")
    notes = [f"{row:03}" * 100_000 for row in range(120)]
    client = publisher.connect(token=publisher.token)
    receipt = client.send("wide", pa.table({"note": pa.array(notes).dictionary_encode()}))
    answer = client.query("SELECT note FROM wide", after=receipt)
    assert answer.to_arrow()["note"].to_pylist() == notes
    with pytest.raises(InvalidError, match="a row has over 32 MiB"):
        client.send("wide", pa.table({"note": ["x" * (33 << 20)]}))


def test_a_column_of_nothing_but_nulls_is_sent(publisher: Publisher) -> None:
    publisher.publish("blank", "n integer, x double, note text")
    client, columns = publisher.connect(token=publisher.token), {"n": [1], "x": [None]}
    categories = pl.DataFrame({"n": [1], "note": pl.Series([None], dtype=pl.Categorical)})
    for frame in [pa.table(columns), pd.DataFrame(columns), pl.DataFrame(columns), categories]:
        receipt = client.send("blank", frame)
    assert client.query("SELECT * FROM blank", after=receipt).rows() == [(1, None, None)] * 4


def test_a_frame_with_no_rows_adds_none(publisher: Publisher) -> None:
    client = publisher.connect(token=publisher.token)
    receipt = client.send("sales", FRAMES["arrow"].slice(0, 0))
    assert (receipt.rows, len(client.query("SELECT * FROM sales", after=receipt))) == (0, 3)


def test_sending_takes_a_token_and_a_grant(publisher: Publisher) -> None:
    with pytest.raises(RefusedError, match="token="):
        publisher.connect().send("sales", FRAMES["arrow"])
    with pytest.raises(RefusedError):
        publisher.connect(token=publisher.sql("CREATE USER idle")).send("sales", FRAMES["arrow"])


def test_what_is_no_table_or_has_a_bad_row_adds_nothing(publisher: Publisher) -> None:
    def broken() -> object:
        yield FRAMES["batch"]
        raise OSError("the disk is gone")

    client = publisher.connect(token=publisher.token)
    for wrong in [COLUMNS, "ts,item\n", pa.chunked_array([[1]])]:
        with pytest.raises(TypeError, match="table"):
            client.send("sales", wrong)
    for frame, why in [
        (pa.table({"total": ["1.00", "dear"]}), "total"),
        (pa.table({"item": [[1]]}), "item"),
        (pa.RecordBatchReader.from_batches(FRAMES["batch"].schema, broken()), "the disk is gone"),
    ]:
        with pytest.raises(InvalidError, match=why):
            client.send("sales", frame)
    assert len(client.query("SELECT * FROM sales")) == 3
