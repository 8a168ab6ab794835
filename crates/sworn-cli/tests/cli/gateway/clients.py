"""Checks of the gateway with real Python clients: `clients.py CHECK HOST:PORT`."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import psycopg

MORNING = datetime(2026, 3, 1, 9, tzinfo=UTC)
KINDS = (
    MORNING + timedelta(milliseconds=250),
    True,
    -9007199254740993,
    Decimal("-12345678901234567890.000100"),
    0.1,
    'it\'s \\ "é"',
    b"\x00\xff",
)


@contextmanager
def fails(state: str) -> Iterator[None]:
    """Demands that the block raises an error that has this SQLSTATE among its causes."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, psycopg.Error):
            cause = cause.__cause__
        assert isinstance(cause, psycopg.Error) and cause.sqlstate == state, error
    else:
        raise AssertionError(f"expected {state}")


def driver(address: str) -> None:
    with psycopg.connect(f"postgresql://reader@{address}") as connection:
        notices: list[str | None] = []
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        for binary, hole in [(False, "%t"), (True, "%b")]:
            round_trip(connection.cursor(binary=binary), hole)
        assert str(notices[0]).startswith("verified: signed by sworn+")

        count = "SELECT count(*) FROM sales WHERE item = %s"
        for hostile in ["' OR '' = '", "\\' OR true --", "tea'; DROP STREAM sales; --", "$1"]:
            assert connection.execute(count, [hostile]).fetchall() == [(0,)]
        for item in ["tea", "cake"] * 4:
            assert connection.execute(count, [item], prepare=True).fetchall() == [(500,)]
        quoted = "SELECT '$1', total /* $1 */ FROM sales ORDER BY %s, total DESC LIMIT %s OFFSET %s"
        assert connection.execute(quoted, [2, 1, 10]).fetchall() == [("$1", Decimal("98.25"))]

        with fails("42000"), connection.transaction():
            connection.execute("SELECT nothing FROM sales")
        with fails("22000"):
            connection.execute("SELECT * FROM sales LIMIT %s", ["1 OFFSET 5"])
        with fails("25P02"):
            connection.execute("SELECT 1")
        connection.rollback()
        with connection.pipeline():
            cursors = [connection.execute(count, [item]) for item in ["tea", "pie"]]
        assert [cursor.fetchall() for cursor in cursors] == [[(500,)], [(0,)]]

        fine = "SELECT ts + INTERVAL '1999 ns' FROM sales LIMIT 1"
        assert connection.execute(fine).fetchall() == [(MORNING + timedelta(microseconds=1),)]
        assert "rounded down" in str(notices[-1])
        described(connection)
        cursors_and_zones(connection)


def described(connection: psycopg.Connection) -> None:
    """Asking for a statement's types first must not change its answer."""
    raw = connection.pgconn
    for name, expression, value, wanted in [
        (b"halved", b"_seq / $1", b"2", b"3"),
        (b"compared", b"_seq > $1", b"6.5", b"t"),
        (b"formatted", b"to_char(ts, $1)", b"DD", b"01"),
    ]:
        raw.prepare(name, b"SELECT " + expression + b" FROM sales WHERE _seq = 7")
        assert not raw.describe_prepared(name).error_message, name
        assert raw.exec_prepared(name, [value]).get_value(0, 0) == wanted, name


def cursors_and_zones(connection: psycopg.Connection) -> None:
    paris = ZoneInfo("Europe/Paris")
    connection.execute("SET TIME ZONE 'europe/paris'")
    assert connection.info.timezone == paris
    for binary in [False, True]:
        with connection.cursor("totals", binary=binary, scrollable=True) as cursor:
            cursor.execute("SELECT _seq, ts FROM sales WHERE item = %s", ["tea"])
            assert cursor.fetchmany(1) == [(0, MORNING)]
            cursor.scroll(497)
            assert [(n, ts.hour) for n, ts in cursor] == [(996, 10), (998, 10)]
        # The clocks go forward that night.
        eve = datetime(2026, 3, 28, 12, tzinfo=paris)
        later = "SELECT extract(hour FROM %s + %b) FROM kinds LIMIT 1"
        assert connection.execute(later, [eve, timedelta(days=1)]).fetchall() == [(12,)]
        echo = connection.cursor(binary=binary).execute("SELECT %s, INTERVAL '25 hours'", [[eve]])
        assert echo.fetchall() == [([eve], timedelta(hours=25))]
    connection.rollback()
    assert connection.info.parameter_status("TimeZone") == "UTC"


def round_trip(cursor: psycopg.Cursor, hole: str) -> None:
    rows = cursor.execute("SELECT * FROM kinds").fetchall()
    assert rows == [KINDS, (MORNING + timedelta(seconds=1), *[None] * 6)], rows
    assert str(rows[0][3]) == str(KINDS[3])
    tests = " AND ".join(f"{column.name} = {hole}" for column in cursor.description or [])
    found = cursor.execute(f"SELECT _seq FROM kinds WHERE {tests}", KINDS).fetchall()
    assert found == [(0,)], found

    decimals = map(Decimal, ["0", "0.00001", "-10000", "1e40", "12345.678"])
    lengths = [timedelta(days=2, microseconds=5), timedelta(hours=-25), timedelta()]
    early = datetime(1999, 12, 31, 23, 59, 59, 999999, timezone(timedelta(hours=-3)))
    plain = [date(1999, 12, 31), MORNING.replace(tzinfo=None)]
    arrays = [[value, None] for value in [*KINDS, *plain, *lengths] if not isinstance(value, str)]
    for value in [
        *KINDS,
        *decimals,
        *lengths,
        *plain,
        *arrays,
        early,
        None,
        7,
        -70000,
        float("inf"),
        "",
    ]:
        echo = cursor.execute(f"SELECT {hole} FROM kinds LIMIT 1", [value]).fetchall()
        assert echo == [(value,)], (value, echo)
    since = f"SELECT count(*) FROM sales WHERE ts >= {hole}"
    assert cursor.execute(since, [date(2026, 3, 1)]).fetchall() == [(1000,)]
    among = f"SELECT _seq FROM kinds WHERE note = ANY({hole}) AND _seq = ANY({hole})"
    assert cursor.execute(among, [["a,b", KINDS[5]], [0, 1]]).fetchall() == [(0,)]
    objects = "SELECT json_build_object('n', n), to_jsonb(flag), ARRAY[note] FROM kinds LIMIT 1"
    assert cursor.execute(objects).fetchall() == [({"n": KINDS[2]}, True, [KINDS[5]])]


def frames(address: str) -> None:
    import pandas as pd  # type: ignore[import-untyped]
    import sqlalchemy as sa

    engine = sa.create_engine(f"postgresql+psycopg://reader@{address}", pool_pre_ping=True)
    frame = pd.read_sql("SELECT item, sum(total) AS total FROM sales GROUP BY item", engine)
    assert frame.to_dict("list") == {"item": ["cake", "tea"], "total": [25125, 24625]}
    query = sa.text("SELECT ts FROM sales WHERE total > :least AND ts < :before")
    bounds = {"least": 99, "before": MORNING + timedelta(minutes=2)}
    frame = pd.read_sql_query(query, engine, params=bounds)
    assert list(frame.ts) == [MORNING + timedelta(seconds=99)]
    frame = pd.read_sql_table("sales", engine, schema="public")
    assert (len(frame), frame.total.sum(), frame.ts[0]) == (1000, 49750, MORNING)
    assert pd.read_sql("cheap", engine).shape == (20, 2)

    inspector = sa.inspect(engine)
    assert inspector.has_table("sales") and not inspector.has_table("secret")
    assert inspector.get_schema_names() == ["public"]
    assert inspector.get_view_names() == ["cheap"]
    types = [column["type"].compile(engine.dialect) for column in inspector.get_columns("kinds")]
    assert "|".join(types) == (
        "TIMESTAMP WITH TIME ZONE|BOOLEAN|BIGINT|NUMERIC(30, 6)|DOUBLE PRECISION|TEXT|BYTEA"
    ), types

    metadata = sa.MetaData()
    metadata.reflect(engine)
    assert sorted(metadata.tables) == ["kinds", "sales"]
    sales = metadata.tables["sales"].c
    built = sa.select(sales.total).where(sales.item.in_(["tea"]), sales.ts > MORNING)
    with engine.connect() as connection:
        totals = connection.scalars(built.order_by(sales.total).limit(2).offset(8)).all()
    assert totals == [Decimal("0.25"), Decimal("2.25")], totals


def pool(address: str) -> None:
    import asyncpg  # type: ignore[import-untyped]

    async def check() -> None:
        async with asyncpg.create_pool(f"postgresql://reader@{address}", min_size=1) as pool:
            async with pool.acquire() as connection:
                await connection.execute("SET TIME ZONE 'Asia/Tokyo'")
                pid = await connection.fetchval("SELECT pg_backend_pid()")
                assert pid == connection.get_server_pid()
                async with connection.transaction():
                    rows = connection.cursor("SELECT _seq FROM sales LIMIT $1", 5, prefetch=2)
                    assert [row[0] async for row in rows] == [0, 1, 2, 3, 4]
            assert await pool.fetchval("SHOW TimeZone") == "UTC"
            assert tuple(await pool.fetchrow("SELECT * FROM kinds")) == KINDS
            nested = """WITH some_ AS (SELECT * FROM sales WHERE _seq = ANY($1))
                SELECT array_agg(total ORDER BY total), min(ts)::date FROM some_
                WHERE item IN (SELECT item FROM sales WHERE item = ANY($2) AND ts > $3)"""
            row = await pool.fetchrow(nested, [1, 2, 3], ["cake"], MORNING)
            assert tuple(row) == ([Decimal("1.25"), Decimal("3.25")], date(2026, 3, 1)), row

    asyncio.run(check())


def expressions(address: str) -> None:
    import ibis  # type: ignore[import-untyped]

    connection = ibis.connect(f"postgresql://reader@{address}/db")
    assert connection.list_tables() == ["cheap", "kinds", "sales"]
    sales, cheap = connection.table("sales"), connection.table("cheap")
    types = [str(ty) for ty in sales.schema().types]
    assert types == ["timestamp('UTC', 6)", "string", "decimal(18, 2)"], types
    dear = sales.filter(sales.total > 98, sales.item.isin(["tea", "cake"]))
    sums = dear.group_by("item").agg(n=dear.count(), total=dear.total.sum()).order_by("item")
    assert sums.to_pandas().values.tolist() == [["cake", 10, 992.5], ["tea", 10, 982.5]]
    assert sales.join(cheap, ["ts", "item"]).total.sum().to_pandas() == 15
    window = ibis.cumulative_window(group_by="item", order_by="ts")
    running = sales.mutate(so_far=sales.total.sum().over(window)).order_by("ts").limit(4)
    assert list(running.to_pandas().so_far) == [0.25, 1.25, 2.5, 4.5]
    minutes = sales.group_by(minute=sales.ts.truncate("m")).count().order_by("minute")
    assert minutes.to_pandas().values.tolist()[0] == [MORNING.replace(tzinfo=None), 60]
    assert sales.to_pyarrow().num_rows == 1000


def deceived(address: str) -> None:
    import pandas as pd
    import sqlalchemy as sa

    engine = sa.create_engine(f"postgresql+psycopg://reader@{address}")
    with fails("XX001"):
        pd.read_sql_query("SELECT * FROM sales WHERE total > 99", engine)


CHECKS: dict[str, Callable[[str], None]] = {
    check.__name__: check for check in (driver, frames, pool, expressions, deceived)
}

if __name__ == "__main__":
    CHECKS[sys.argv[1]](sys.argv[2])
    print("passed")
