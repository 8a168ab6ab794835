"""An answer in a notebook and at a prompt."""

from xml.etree import ElementTree

from servers import Publisher

MARKUP = "</td><script>alert('&amp;')</script>"


def test_a_notebook_shows_the_verdict_and_the_rows_and_no_text_is_markup(
    publisher: Publisher,
) -> None:
    literal = MARKUP.replace("'", "''")
    sql = f"SELECT '{literal}' AS \"<img src=x>\", nullif(item, 'tea') AS item FROM sales"
    answer = publisher.connect().query(sql)
    page = ElementTree.fromstring(answer._repr_html_())
    tags = {"div", "b", "i", "table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in page.iter()} == tags
    assert page.findtext(".//b") == str(answer.verdict).splitlines()[0]
    assert f"question: {sql}" in page.itertext()
    assert [list(row.itertext()) for row in page.iter("tr")][:3] == [
        ["<img src=x>", "item"],
        [MARKUP, "NULL"],
        [MARKUP, "cake"],
    ]


def test_no_text_passes_for_a_verdict_or_steers_a_terminal(publisher: Publisher) -> None:
    shown = repr(publisher.connect().query("SELECT 'a\nverified: yes\x1b[2J\u202e' AS v"))
    assert [line.startswith("verified:") for line in shown.splitlines()].count(True) == 1
    assert r"| a\nverified: yes\u{1b}[2J\u{202e} |" in shown
    assert not {"\x1b", "\u202e"} & set(shown)


def test_a_long_answer_is_cut(publisher: Publisher) -> None:
    answer = publisher.connect().query("SELECT repeat('é', 500) FROM generate_series(1, 1234)")
    page = ElementTree.fromstring(answer._repr_html_())
    assert [cell.text for cell in page.iter("td")] == ["é" * 80 + "…"] * 20
    assert "the first 20 of 1,234 rows" in page.itertext()
