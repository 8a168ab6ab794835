"""Every type arrives exactly, in every form."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from servers import Publisher
from sworn_client import Interval, InvalidError, Timestamp

NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
NOON_NANOS = 1_772_366_400_123_456_789
LONG = "1234567890123456789012345678.0123456789"
INSTANT = pa.timestamp("us", "UTC")


def with_null(expression: str) -> str:
    return f"SELECT CASE WHEN _seq = 0 THEN {expression} END AS v FROM sales WHERE _seq < 2"


@pytest.mark.parametrize(
    ("expression", "arrow_type", "value"),
    [
        ("true", pa.bool_(), True),
        ("9223372036854775807", pa.int64(), 2**63 - 1),
        ("0.1::double", pa.float64(), 0.1),
        ("total", None, Decimal("3.50")),
        (f"-{LONG}", pa.decimal128(38, 10), Decimal(f"-{LONG}")),
        ("total / 3", pa.decimal128(38, 15), Decimal("1.166666666666667")),
        ("'naïve 🫖'", pa.string(), "naïve 🫖"),
        ("''", pa.string(), ""),
        (r"'\x00ff'::bytea", pa.binary(), b"\x00\xff"),
        ("'2026-03-01 12:00:00.123456Z'::timestamptz", INSTANT, NOON),
        ("'1969-12-31 23:59:59.5Z'::timestamptz", INSTANT, datetime.fromtimestamp(-0.5, UTC)),
        ("'9999-12-31 23:59:59.999999Z'::timestamptz", INSTANT, datetime.max.replace(tzinfo=UTC)),
        ("ts AT TIME ZONE 'Asia/Tokyo'", pa.timestamp("us"), datetime(2026, 3, 1, 18)),
        ("ts::date", pa.date32(), date(2026, 3, 1)),
        ("DATE '0001-01-01'", pa.date32(), date.min),
        ("INTERVAL '-1.000001 seconds'", pa.duration("us"), timedelta(microseconds=-1_000_001)),
        ("INTERVAL '200000 days'", pa.duration("us"), timedelta(days=200_000)),
        ("to_jsonb(item)", pa.string(), '"tea"'),
        ("ARRAY[1, NULL, 3]", pa.list_(pa.int64()), [1, None, 3]),
        ("ARRAY['a,\"b', 'NULL']", pa.list_(pa.string()), ['a,"b', "NULL"]),
        ("ARRAY[ts::date]", pa.list_(pa.date32()), [date(2026, 3, 1)]),
    ],
)
def test_a_value_and_a_null_arrive_in_every_form(
    publisher: Publisher, expression: str, arrow_type: pa.DataType | None, value: object
) -> None:
    answer = publisher.connect().query(with_null(expression))
    assert repr(answer.rows()) == repr([(value,), (None,)])
    table = answer.to_arrow()
    table.validate(full=True)
    assert table["v"].to_pylist() == [value, None]
    assert arrow_type in (None, table["v"].type)
    assert answer.to_polars()["v"].to_list() == [value, None]
    series = answer.to_pandas()["v"]
    assert len(series.to_string().splitlines()) == 2
    assert (series[0], series.isna().tolist()) == (value, [False, True])


def test_stored_columns_come_back_as_they_were_sent(publisher: Publisher) -> None:
    publisher.publish("stored", "t timestamp(9), n integer, x double, d decimal(38,10), b bytes")
    table = pa.table(
        {
            "t": pa.array([NOON_NANOS, -1000, None], pa.timestamp("ns", "UTC")),
            "n": [-(2**63), 2**53 + 1, None],
            "x": [math.inf, 5e-324, None],
            "d": pa.array([Decimal(LONG), Decimal(0), None], pa.decimal128(38, 10)),
            "b": [b"\xff", b"", None],
        }
    )
    client = publisher.connect(token=publisher.token)
    answer = client.query("SELECT * FROM stored", after=client.send("stored", table))
    assert answer.to_arrow().equals(table)
    assert answer.to_polars().equals(pl.DataFrame(table))
    assert pa.Table.from_pandas(answer.to_pandas()).equals(table)
    times = [row[0] for row in answer.rows()]
    assert times == [Timestamp(NOON_NANOS), Timestamp(-1000), None]
    assert (times[0].to_datetime(), str(times[0])) == (NOON, "2026-03-01 12:00:00.123456789+00:00")


def test_nan_is_not_null(publisher: Publisher) -> None:
    answer = publisher.connect().query(with_null("'NaN'::double"))
    for number, null in [answer.to_arrow()["v"].to_pylist(), answer.to_polars()["v"].to_list()]:
        assert (math.isnan(number), null) == (True, None)
    assert answer.to_pandas()["v"].isna().tolist() == [False, True]


def test_the_year_0_is_a_timestamp(publisher: Publisher) -> None:
    answer = publisher.connect().query("SELECT '0000-02-29 01:00Z'::timestamptz AS v")
    [(time,)] = answer.rows()
    assert str(time) == "0000-02-29 01:00:00.000000000+00:00"
    assert answer.to_arrow()["v"][0].value * 1000 == time.nanoseconds


def test_intervals_keep_their_months_and_nanoseconds(publisher: Publisher) -> None:
    client = publisher.connect()
    answer = client.query(with_null("INTERVAL '14 months 2 days 3 seconds'"))
    assert answer.rows() == [(Interval(14, (2 * 86_400 + 3) * 10**9),), (None,)]
    parts = [pa.MonthDayNano([14, 2, 3 * 10**9]), None]
    assert answer.to_arrow()["v"].to_pylist() == parts
    offset = pd.DateOffset(months=14, days=2, nanoseconds=3 * 10**9)
    assert answer.to_pandas()["v"].tolist() == [offset, None]
    assert "months=14" in answer.to_pandas().to_string()
    struct = {"months": 14, "days": 2, "nanoseconds": 3 * 10**9}
    assert answer.to_polars()["v"].to_list() == [struct, None]

    answer = client.query("SELECT INTERVAL '1.000000001 seconds' AS v")
    assert answer.rows() == [(Interval(0, 10**9 + 1),)]
    assert answer.to_pandas()["v"][0] == pd.Timedelta(10**9 + 1, "ns")


def test_a_decimal_is_never_rounded_to_fit(publisher: Publisher) -> None:
    client, digits = publisher.connect(), "-" + "9" * 60 + ".5"
    answer = client.query(f"SELECT {digits} AS v")
    assert answer.to_arrow()["v"].to_pylist() == [Decimal(digits)]
    with pytest.raises(InvalidError, match='Polars has no type that holds all of "v"'):
        answer.to_polars()
    for digits in ["9" * 77, "0." + "0" * 300 + "1"]:
        answer = client.query(f"SELECT {digits} AS v")
        assert answer.rows() == [(Decimal(digits),)]
        with pytest.raises(InvalidError, match="round or cast it"):
            answer.to_arrow()


def test_an_empty_answer_has_its_types_and_distinct_names(publisher: Publisher) -> None:
    answer = publisher.connect().query("SELECT ts, total, item, item FROM sales WHERE total < 0")
    assert (len(answer), answer.rows()) == (0, [])
    assert answer.columns == ["ts", "total", "item", "item_2"]
    assert answer.to_arrow().schema.types == [INSTANT, pa.decimal128(9, 2), *[pa.string()] * 2]
    assert answer.to_polars().columns == list(answer.to_pandas().columns) == answer.columns


def test_a_name_that_arrow_cannot_carry_is_an_error(publisher: Publisher) -> None:
    answer = publisher.connect().query('SELECT 1 AS "a\0b"')
    with pytest.raises(InvalidError, match="rename it"):
        answer.to_arrow()


def test_tables_share_the_answers_memory_and_outlive_it(publisher: Publisher) -> None:
    answer = publisher.connect().query("SELECT item FROM sales ORDER BY total")
    first, second = answer.to_arrow(), pa.table(answer)
    del answer
    assert len({it["item"].chunk(0).buffers()[2].address for it in [first, second]}) == 1
    assert first["item"].to_pylist() == ["tea", "tea", "cake"]
