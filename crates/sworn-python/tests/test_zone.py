"""A client's time zone."""

from datetime import date
from pathlib import Path

import pytest

from servers import Publisher
from sworn_client import InvalidError, verify

LAST_DAY = "WITH s AS (SELECT ts FROM sales) SELECT max(ts)::date FROM s"


@pytest.mark.parametrize(
    ("ending", "day"),
    [
        ("", 2),
        ("; -- with (", 2),
        (" with (max_delay = '1 hour')", 2),
        (" WITH (timezone = 'UTC')", 1),
    ],
)
def test_the_zone_holds_unless_the_query_names_one_and_is_in_the_proof(
    publisher: Publisher, tmp_path: Path, ending: str, day: int
) -> None:
    answer = publisher.connect(timezone="Asia/Tokyo").query(LAST_DAY + ending, proof=tmp_path / "p")
    again = verify(tmp_path / "p", key=publisher.key, sql=answer.question)
    assert answer.rows() == again.rows() == [(date(2026, 3, day),)]


def test_it_reaches_watches_and_leaves_other_statements_alone(publisher: Publisher) -> None:
    client = publisher.connect(timezone="America/Adak")
    sql = "SELECT ts::date FROM sales WINDOW SIZE 1, SLIDE EVERY 1"
    assert next(client.watch(sql, from_start=True)).rows() == [(date(2026, 2, 28),)]
    assert "total" in [row[0] for row in client.query("DESCRIBE sales").rows()]
    with pytest.raises(InvalidError) as caught:
        client.query("SELECT item FROM")
    assert "Adak" not in str(caught.value)
