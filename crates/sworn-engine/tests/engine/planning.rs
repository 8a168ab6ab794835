//! Moving work into scans changes no answer, and a prover is held to each filter that is passed down.

use sworn_query::Unjustified;
use sworn_types::Value;
use sworn_verify::wire::Proof;
use sworn_verify::{LayoutKind, Rejection};

use crate::lying::rejection;
use crate::model::{Model, pick, seeded};
use crate::stream::{Stream, check, declaring, fields, rows_opened, uses_a_rollup};

/// Each `{s}` is the stream, and each `{c}` a condition on it.
const QUERIES: &[&str] = &[
    "SELECT n, count(*), sum(d), avg(i), min(x) FROM (SELECT n, d, i, x FROM {s} s WHERE {c} UNION ALL SELECT n + 1, i, i, x FROM {s} s) u WHERE n > 0 GROUP BY 1",
    "SELECT n, x, grouping(n, x), count(*), avg(d), max(t) FROM {s} s WHERE {c} GROUP BY CUBE (n, x) HAVING n IS NULL OR n > 1",
    "SELECT v.name, count(*), sum(d), avg(w), min(x) FROM {s} s JOIN (VALUES (1, 'a'), (1, 'b'), (2, 'a'), (NULL, 'c')) v(n, name) USING (n) WHERE {c} GROUP BY 1",
    "SELECT v.name, b, count(d), sum(d * 2) FROM {s} s LEFT JOIN (VALUES ('a', 1), ('0123456789abcdefg', 2)) v(x, name) USING (x) GROUP BY 1, 2",
    "SELECT seq, x FROM {s} s WHERE x IN (SELECT x FROM {s} s WHERE {c} ORDER BY seq LIMIT 2) AND {c}",
    "SELECT a.seq, b.seq FROM (SELECT * FROM {s} s WHERE {c} ORDER BY i LIMIT 12) a LEFT JOIN {s} b ON a.d = b.n AND b.i < 100",
    "SELECT a.seq, b.seq FROM {s} b JOIN (SELECT * FROM {s} s ORDER BY f DESC LIMIT 11) a ON a.w = b.w WHERE a.n = 2 AND b.b OR a.n = 3 AND NOT b.b",
    "SELECT count(*), sum(d) FROM {s} s WHERE t > (SELECT max(t) FROM {s} s WHERE {c}) - INTERVAL '20 minutes' AND d < (SELECT avg(d) FROM {s} s)",
    "SELECT * FROM (SELECT seq, i FROM {s} s WHERE {c} UNION ALL SELECT n, d FROM {s} s) u ORDER BY i DESC LIMIT 5 OFFSET 2",
    "WITH w AS (SELECT n, x, sum(d) total FROM {s} s GROUP BY 1, 2) SELECT * FROM w a JOIN w b USING (x) WHERE a.n = 1 AND b.n > 2",
    "SELECT * FROM (SELECT n, seq, rank() OVER (PARTITION BY n ORDER BY d) r FROM {s} s) q WHERE n = 2 AND r < 4",
    "SELECT a.seq, b.seq FROM {s} a RIGHT JOIN {s} b ON a.seq = b.i AND a.b WHERE b.i BETWEEN 3 AND 90 AND coalesce(a.n, 0) < 2",
    "SELECT n, string_agg(x, '' ORDER BY d), array_agg(DISTINCT b), arg_max(seq, f), mode() WITHIN GROUP (ORDER BY x), percentile_disc(0.3) WITHIN GROUP (ORDER BY w), corr(d, i) FROM {s} s WHERE {c} GROUP BY 1",
];
const CONDITIONS: [&str; 5] =
    ["true", "n < 3", "x LIKE '01%'", "b AND i > 20", "n IN (1, 2, 3, 4, 7, 8, 9, 10, 11, NULL)"];

#[test]
fn a_query_gives_the_same_rows_when_nothing_can_be_moved_into_its_scans() {
    let (rng, mut rows) = (&mut seeded(41), 0);
    for round in 0..10 {
        let model = Model::new(rng, LayoutKind::ALL[round % 5], false);
        for form in QUERIES {
            let form = form
                .split("{c}")
                .map(str::to_owned)
                .reduce(|a, b| a + pick(rng, &CONDITIONS) + &b)
                .unwrap();
            let [open, walled] = ["", " LIMIT 1000000"].map(|wall| {
                let sql = form.replace("{s}", &format!("(SELECT *, _seq AS seq FROM s{wall})"));
                model.mirror.query(&sql).unwrap_or_else(|error| panic!("{sql}: {error}")).rows
            });
            assert_eq!(open, walled, "{form}");
            rows += open.len();
        }
    }
    assert!(rows > 1000, "{rows}");
}

fn numbered() -> Stream {
    let mut stream =
        Stream::create(&fields("t timestamp; n integer; k integer"), LayoutKind::Auto, &[], 16);
    stream.write([declaring("by_k", "SELECT k, sum(n) FROM s GROUP BY 1")]);
    stream.add(&Vec::from_iter(
        (0..1024).map(|n| vec![Value::Null, Value::Integer(n), Value::Integer(n % 3)]),
    ));
    stream
}

/// The proof of `sql`, with one part taken from that of `other`.
fn spliced(stream: &Stream, sql: &str, part: usize, other: &str) -> Vec<u8> {
    let [mut own, mut other] = [sql, other].map(|sql| Proof::parse(&stream.prove(sql)).unwrap());
    own.parts[part] = other.parts.remove(part);
    own.to_bytes()
}

#[test]
fn a_prover_cannot_leave_a_key_or_a_constant_out_of_a_filter_that_is_passed_down() {
    let stream = numbered();
    let join = |count: usize| {
        format!(
            "SELECT big.n FROM s big JOIN (SELECT n * 100 AS n FROM s ORDER BY _seq LIMIT {count}) small USING (n)"
        )
    };
    let newest =
        |count: usize| format!("SELECT n FROM s WHERE n > (SELECT max(n) FROM s) - {count}");
    for (sql, fewer, rows) in [(join(4), join(3), 4), (newest(20), newest(3), 20)] {
        let honest = stream.prove(&sql);
        assert_eq!(check(&honest, &sql).unwrap().rows.len(), rows);
        assert!(rows_opened(&honest) <= 96, "{sql}");
        // The frames of a later stage can come first.
        assert_eq!(check(&spliced(&stream, &sql, 0, &sql), &sql), check(&honest, &sql));
        assert_eq!(
            rejection(&spliced(&stream, &sql, 0, &fewer), &sql),
            Rejection::Unjustified(Unjustified::Needed)
        );
    }
}

#[test]
fn a_lie_is_caught_in_any_scan_of_a_plan() {
    let stream = numbered();
    let sql = |[a, b, c, d]: [i32; 4]| {
        format!(
            "WITH w AS (SELECT n FROM s WHERE n < {a}) SELECT count(*) FROM w x JOIN w y USING (n) \
             WHERE EXISTS (SELECT 1 FROM s e WHERE e.n = x.n + 1 AND e.n < {b}) AND n NOT IN (SELECT n * 2 FROM s WHERE n < {c}) \
             UNION ALL SELECT max(n) OVER () FROM s WHERE n < {d}"
        )
    };
    assert_eq!(stream.query(&sql([99; 4])).unwrap().rows[0], [Value::Integer(49)]);
    for part in 0..4 {
        let thinned = sql(std::array::from_fn(|own| if own == part { 50 } else { 99 }));
        assert!(matches!(
            rejection(&spliced(&stream, &sql([99; 4]), part, &thinned), &sql([99; 4])),
            Rejection::Unjustified(_)
        ));
    }
}

#[test]
fn a_roll_up_serves_a_query_through_subqueries_joins_and_grouping_sets() {
    let stream = numbered();
    for sql in [
        "WITH w AS (SELECT k AS kind, n FROM s) SELECT kind, sum(n) FROM (SELECT * FROM w) q GROUP BY 1",
        "SELECT name, avg(n) FROM s JOIN (VALUES (0, 'a'), (1, 'a'), (2, 'b')) v(k, name) USING (k) GROUP BY 1",
        "SELECT k, count(*) FROM s GROUP BY ROLLUP (k)",
    ] {
        let proof = stream.prove(sql);
        assert!(uses_a_rollup(&proof) && rows_opened(&proof) == 0, "{sql}");
    }
}

#[test]
fn a_filter_on_a_long_chain_of_shared_queries_does_not_double_with_each() {
    let link =
        |n| format!(", w{n} AS (SELECT a, b FROM w{0} UNION ALL SELECT b, a FROM w{0})", n - 1);
    let chain = String::from_iter((1..=40).map(link));
    let sql = format!(
        "WITH w0 AS (SELECT n a, k b FROM s WHERE n < 0){chain} SELECT count(*) FROM w40 WHERE a = 1"
    );
    assert_eq!(numbered().query(&sql).unwrap().rows, [[Value::Integer(0)]]);
}
