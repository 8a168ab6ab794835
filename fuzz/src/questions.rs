//! What readers ask, when the fuzzer plays the other side.

use std::sync::LazyLock;

use sworn_query::Question;

/// Between them, they close a node under each of the rules, and read every type's bounds and sum.
const ONE_SHOT: [&str; 24] = [
    "SELECT *, _seq FROM s",
    "SELECT count(*), count(item), sum(qty), avg(price), sum(weight), min(ts), max(paid) FROM s",
    "SELECT min(item), max(item), min(weight), max(price), avg(weight) FROM s",
    "SELECT _seq, item FROM s WHERE price BETWEEN 1 AND 4",
    "SELECT count(*), sum(price) FROM s WHERE qty > 2 OR qty IS NULL",
    "SELECT count(*) FROM s WHERE item >= 'a name of over sixteen bytes' AND item LIKE 'a%'",
    "SELECT count(*) FROM s WHERE NOT (weight < 0.5) AND item IN ('tea', '')",
    "SELECT item, count(*), sum(price), max(qty) FROM s GROUP BY item",
    "SELECT paid, avg(weight), count(*) FILTER (WHERE qty < 0) FROM s GROUP BY 1",
    "SELECT qty, first(price), last(item) FROM s GROUP BY qty",
    "SELECT first(item), last(qty) FROM s",
    "SELECT _seq, price FROM s ORDER BY price DESC LIMIT 3",
    "SELECT item FROM s WHERE paid ORDER BY item NULLS FIRST, ts LIMIT 2 OFFSET 1",
    "SELECT * FROM s LIMIT 1",
    "SELECT DISTINCT item FROM s",
    "SELECT count(DISTINCT qty), median(price), stddev(weight) FROM s WHERE _seq < 9",
    "SELECT count(*) FROM s WHERE 10 / qty > 1 AND qty + 1 > 0",
    "SELECT date_trunc('hour', ts), count(*) FROM s WHERE ts < now() GROUP BY 1",
    "SELECT count(*), min(_seq) FROM s WINDOW SIZE 5",
    "SELECT count(*), max(ts) FROM s WINDOW SIZE INTERVAL '2 minutes'",
    "SELECT window_end, sum(price) FROM HOP(s, ts, '10 minutes', '20 minutes') GROUP BY 1",
    "SELECT a._seq, b.item FROM s a LEFT JOIN s b ON a.qty = b._seq WHERE a._seq < 4",
    "DESCRIBE s",
    "SHOW STREAMS",
];

pub(crate) const CONTINUOUS: [&str; 5] = [
    "SELECT count(*), sum(price) FROM s WINDOW SIZE 16, SLIDE EVERY 8",
    "SELECT _seq, item FROM s WHERE qty > 3 WINDOW SIZE INTERVAL '1 minute', SLIDE EVERY INTERVAL '30 seconds'",
    "SELECT item, count(*), last(qty) FROM TUMBLE(s, ts, '5 minutes') GROUP BY window_start, item",
    "SELECT max(weight) FROM HOP(s, _seq, 4, 12) GROUP BY window_end",
    "SELECT _seq FROM s WINDOW SIZE 10, SLIDE EVERY 10 ORDER BY price LIMIT 2",
];

pub(crate) fn continuous(dial: u8) -> &'static str {
    CONTINUOUS[usize::from(dial) % CONTINUOUS.len()]
}

/// The first reads every row.
pub(crate) static QUESTIONS: LazyLock<Vec<Question>> =
    LazyLock::new(|| ONE_SHOT.map(|sql| Question::parse(sql).unwrap()).into());

/// Each of the questions that the engine's tests ask, with and without mistakes.
pub(crate) fn texts() -> impl Iterator<Item = String> {
    let files = [
        include_str!("../../crates/sworn-engine/tests/engine/sql/aggregates.sql"),
        include_str!("../../crates/sworn-engine/tests/engine/sql/expressions.sql"),
        include_str!("../../crates/sworn-engine/tests/engine/sql/joins.sql"),
        include_str!("../../crates/sworn-engine/tests/engine/sql/refusals.sql"),
        include_str!("../../crates/sworn-engine/tests/engine/sql/windows.sql"),
    ];
    let cases = files.into_iter().flat_map(|file| file.split("\n\n"));
    let cases = cases.map(|case| case.split("\n-->").next().unwrap());
    cases.chain(ONE_SHOT).chain(CONTINUOUS).map(str::to_owned)
}
