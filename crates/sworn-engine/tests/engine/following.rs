//! A continuous query of any form ends up as its one-shot answer, window by window.

use std::collections::BTreeMap;

use sworn_engine::{Cause, Command};
use sworn_query::Query;
use sworn_types::Value;
use sworn_verify::watch::{UpdateKind, Watch};
use sworn_verify::{LayoutKind, Verifier};

use crate::model::{Row, WIDE, pick, seeded};
use crate::stream::{Stream, fields, key};
use crate::watching::{arrivals, catch_up, timed, told, watched};

/// `{w}` is a stream with windows, whose bounds are each query's first two columns.
const QUERIES: &[&str] = &[
    "SELECT window_start, window_end, n, count(*) FROM {w} GROUP BY 1, 2, 3 QUALIFY row_number() OVER (PARTITION BY window_start, window_end ORDER BY count(*) DESC) <= 2",
    "SELECT window_start, window_end, avg(c), max(c) FROM (SELECT window_start, window_end, x, count(*) c FROM {w} GROUP BY 1, 2, 3) GROUP BY 1, 2",
    "SELECT window_start, window_end, _seq, lag(i) OVER (PARTITION BY window_start, window_end, n ORDER BY t) FROM {w}",
    "WITH c AS (SELECT window_start, window_end, n, count(*) k FROM {w} GROUP BY 1, 2, 3) SELECT * FROM c WHERE k = (SELECT max(k) FROM c o WHERE o.window_start = c.window_start AND o.window_end = c.window_end)",
    "SELECT window_start, window_end, a.n, count(r.x), max(r.x) FROM {w} a LEFT JOIN s r ON r.i = a.d * 10 GROUP BY 1, 2, 3",
    "SELECT window_start, window_end, _seq FROM {w} WHERE i NOT IN (SELECT _seq FROM s WHERE b)",
    "SELECT window_start, window_end, a._seq, q._seq FROM {w} a JOIN s q ON a.n = q.n AND q.t BETWEEN a.t - INTERVAL '25 s' AND a.t",
    "SELECT window_start, window_end, count(q._seq) FROM {w} a LEFT JOIN s q ON q.t > a.t AND q.t - INTERVAL '4 s' < a.t GROUP BY 1, 2",
    "SELECT window_start, window_end, a._seq, q._seq FROM {w} a ASOF LEFT JOIN s q ON a.n = q.n AND a.t > q.t",
    "SELECT window_start, window_end, a._seq, q._seq FROM {w} a ASOF JOIN (SELECT *, _seq FROM s WHERE b) q ON a.t >= q.t",
];
const WINDOWS: [&str; 4] = [
    "TUMBLE(s, t, INTERVAL '20 s')",
    "HOP(s, t, INTERVAL '15 s', INTERVAL '40 s')",
    "SESSION(s, t, INTERVAL '12 s', n)",
    "SESSION(s, t, INTERVAL '11 s', n, b)",
];

#[test]
fn each_window_is_the_one_shot_querys_rows_for_it() {
    let (rng, mut kinds) = (&mut seeded(31), [0; 3]);
    for round in 0..2 * QUERIES.len() * WINDOWS.len() {
        let sql = QUERIES[round % QUERIES.len()]
            .replace("{w}", WINDOWS[round / QUERIES.len() % WINDOWS.len()]);
        let mut stream =
            Stream::create(&fields(WIDE), LayoutKind::Auto, &[], pick(rng, &[5, 4096]));
        let (from_start, joins_at, erases) = (rng.bool(), rng.usize(..8), rng.u8(..3) == 0);
        let query = Query::continuous(&sql).unwrap_or_else(|error| panic!("{error}"));
        let mut watch = Watch::new(query, Verifier::new(key()), from_start)
            .with_page_rows(pick(rng, &[17, 1000]));
        let (mut answers, mut newest) = (BTreeMap::<_, Vec<Row>>::new(), None);
        for turn in 0..12 {
            let rows = arrivals(rng, &mut stream);
            stream.write([stream.appending(&rows), Command::Tick]);
            if erases && rng.bool() {
                stream.write([Command::Remove(
                    [rng.u64(..=stream.state().rows.end)].into_iter().collect(),
                    Cause::Erasure,
                )]);
            }
            for update in if turn < joins_at { Vec::new() } else { catch_up(&mut watch, &stream) } {
                let window = (update.window.end, update.window.start);
                assert!(
                    !update.is_new || newest.replace(window.clone()) < Some(window.clone()),
                    "{sql}"
                );
                kinds[update.kind as usize] += 1;
                answers.insert(window, update.table.rows);
            }
        }
        let (mut wanted, first) = (BTreeMap::<_, Vec<Row>>::new(), answers.keys().next().cloned());
        for row in stream.query(&sql).unwrap().rows {
            wanted.entry((row[1].clone(), row[0].clone())).or_default().push(row);
        }
        let last = answers.keys().next_back().map_or(Value::Integer(0), |(end, _)| end.clone());
        wanted
            .retain(|window, _| window.0 <= last && (from_start || Some(window) >= first.as_ref()));
        answers.retain(|_, rows| !rows.is_empty());
        for window in answers.keys().chain(wanted.keys()) {
            assert_eq!(
                answers.get(window),
                wanted.get(window),
                "{sql}\n{window:?} {from_start} {erases}"
            );
        }
    }
    assert!(
        kinds[UpdateKind::Insert as usize] > 500 && kinds[UpdateKind::Correct as usize] > 200,
        "{kinds:?}"
    );
}

#[test]
fn a_late_row_merges_two_sessions() {
    let (mut stream, mut watch) = watched("SELECT count(*) FROM SESSION(s, t, INTERVAL '3 s')");
    stream.add(&timed(&[0, 1, 5, 20]));
    assert_eq!(told(&mut watch, &stream), "Insert 2; Insert 1");
    stream.add(&timed(&[3]));
    assert_eq!(told(&mut watch, &stream), "Correct ; Correct ; Correct 4");
}

#[test]
fn a_query_that_looks_across_windows_is_refused() {
    let (stream, _) = watched("SELECT 1 FROM s");
    for (sql, why) in [
        (
            "SELECT sum(count(*)) OVER (ORDER BY window_start) FROM {w} GROUP BY window_start",
            "PARTITION BY",
        ),
        ("SELECT n FROM {w} WHERE n > (SELECT avg(n) FROM {w})", "equate"),
        ("SELECT n FROM {w} a WHERE EXISTS (SELECT 1 FROM {w} b WHERE a.n = b.n + 1)", "equate"),
        ("SELECT a.n FROM {w} a, {w} b WHERE a.window_start = b.window_end", "equate"),
        ("SELECT n FROM {w} UNION ALL SELECT n FROM s", "each side"),
        ("SELECT n FROM {w} EXCEPT SELECT n + 1 FROM {w}", "equate"),
        ("SELECT count(*) FROM s", "needs either"),
        ("SELECT n FROM s b WHERE NOT EXISTS (SELECT 1 FROM {w} a WHERE a.n = b.n)", "lacks"),
        ("SELECT a.n FROM s b LEFT JOIN {w} a ON a._seq = b._seq", "lacks"),
        ("SELECT a.n FROM s b ASOF JOIN {w} a ON b.t > a.t", "lacks"),
        ("SELECT n FROM s EXCEPT SELECT n FROM {w}", "lacks"),
        (
            "SELECT n FROM {w} WHERE (window_start, n) IN (SELECT window_start, n FROM {w} ORDER BY n LIMIT 1)",
            "QUALIFY",
        ),
        (
            "SELECT max(c) FROM (SELECT count(*) c FROM {w} GROUP BY ROLLUP (window_start, n))",
            "QUALIFY",
        ),
        (
            "SELECT rank() OVER (PARTITION BY window_start ORDER BY t) FROM SESSION(s, t, INTERVAL '3 s', n)",
            "both",
        ),
    ] {
        let query = Query::continuous(&sql.replace("{w}", WINDOWS[0])).unwrap();
        let reply = sworn_engine::prove_step(
            &query,
            &watch_request(&query),
            &vec![stream.held(); query.streams().len()],
        )
        .unwrap();
        let refusal = Watch::new(query, Verifier::new(key()), true)
            .verify_reply(&reply, crate::stream::end_of_time());
        assert!(refusal.unwrap_err().to_string().contains(why), "{sql}");
    }
}

fn watch_request(query: &Query) -> sworn_verify::watch::Request {
    Watch::new(Query::continuous(query.sql()).unwrap(), Verifier::new(key()), true).request()
}

#[test]
fn a_row_of_a_stream_without_windows_corrects_a_window_of_any_age() {
    for windows in ["TUMBLE(s, t, INTERVAL '1 s')", "SESSION(s, t, INTERVAL '1 s')"] {
        let (mut stream, mut watch) = watched(&format!(
            "SELECT count(r.t) FROM {windows} a LEFT JOIN s r ON r._seq = 101 AND a._seq = 0"
        ));
        stream.add(&timed(&Vec::from_iter((0..=100).map(|step| 3 * step))));
        assert_eq!(told(&mut watch, &stream), ["Insert 0"; 100].join("; "));
        stream.add(&timed(&[300]));
        assert_eq!(told(&mut watch, &stream), "Correct 1");
    }
}

#[test]
fn an_as_of_join_pairs_rows_of_one_window() {
    let (mut stream, mut watch) = watched(
        &"SELECT a._seq, b._seq FROM {w} a ASOF JOIN {w} b ON a.window_start = b.window_start AND a.t > b.t"
            .replace("{w}", WINDOWS[0]),
    );
    stream.add(&timed(&[1, 2, 21, 60]));
    let updates = catch_up(&mut watch, &stream);
    let rows = Vec::from_iter(updates.into_iter().flat_map(|update| update.table.rows));
    assert_eq!(rows, [[1, 0].map(Value::Integer)]);
}
