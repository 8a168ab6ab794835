//! Answers are those of a plain scan, in every layout and whatever a prover chooses to open.
//!
//! `SWORN_SEED` runs these on other streams and queries.

use fastrand::Rng;
use sworn_verify::{Rejection, VerifyError};

use crate::model::{Model, pick, value};
use crate::scan::{self, agrees, literal};
use crate::stream::{check, relabelled};

#[test]
fn answers_agree_with_a_plain_scan() {
    let mut with_rows = 0;
    Model::each(1, 8, |rng, model| {
        for _ in 0..40 {
            let (sql, wanted) = scan::query(rng, &model.rows);
            let server = if rng.bool() { &model.publisher } else { &model.mirror };
            let got = server.query(&sql).unwrap_or_else(|error| panic!("{sql}: {error}")).rows;
            assert!(
                agrees(&got, &wanted),
                "{sql}\n{:?}\ngot {got:?}\nwanted {wanted:?}",
                server.state().layout
            );
            with_rows += usize::from(wanted.len() > 1);
        }
    });
    assert!(with_rows > 500, "only {with_rows} answers had several rows");
}

/// Such a proof hashes to the signed root, so only the rule for closing nodes can stop it.
#[test]
fn a_proof_made_for_another_query_is_rejected_or_gives_the_right_answer() {
    let (mut rejected, mut accepted) = (0, 0);
    Model::each(2, 4, |rng, model| {
        let queries = Vec::from_iter((0..12).map(|_| scan::query(rng, &model.rows)));
        for proof in queries.iter().map(|(sql, _)| model.publisher.prove(sql)) {
            for (sql, wanted) in &queries {
                match check(&relabelled(&proof, sql), sql) {
                    Ok(got) => {
                        assert!(
                            agrees(&got.rows, wanted),
                            "{sql}\ngot {:?}\nwanted {wanted:?}",
                            got.rows
                        );
                        accepted += 1;
                    }
                    Err(VerifyError::Rejected(Rejection::Unjustified(_))) => rejected += 1,
                    Err(error) => panic!("{sql}: {error}"),
                }
            }
        }
    });
    assert!(rejected > 500 && accepted > 500, "{rejected} rejected and {accepted} accepted");
}

/// Forms by the type of their result. A capital letter stands for an expression of a type.
const NUMBERS: &[&str] = &[
    "n",
    "i",
    "d",
    "w",
    "f",
    "_seq",
    "n",
    "d",
    "(N + N)",
    "(N - N)",
    "(N * N)",
    "(N / N)",
    "(N % N)",
    "(- N)",
    "abs(N)",
    "sign(N)",
    "round(N)",
    "round(N, -1)",
    "floor(N)",
    "ceil(N)",
    "sqrt(N)",
    "ln(N)",
    "greatest(N, N)",
    "coalesce(N, N)",
    "nullif(N, N)",
    "CAST(N AS integer)",
    "CAST(N AS decimal(5,1))",
    "CAST(N AS double precision)",
    "CAST(N AS numeric)",
    "length(X)",
    "power(N, 2)",
    "CASE WHEN B THEN N ELSE N END",
    "CASE WHEN B THEN N END",
    "extract(minute FROM T)",
    "extract(hour FROM T)",
    "extract(epoch FROM T)",
    "extract(epoch FROM T - T)",
    "extract(hour FROM T AT TIME ZONE 'Asia/Tehran')",
    "extract(milliseconds FROM T)",
    "(ARRAY[n, 3])[n]",
];
const BOOLEANS: &[&str] = &[
    "b",
    "(N < N)",
    "(N >= N)",
    "(N = N)",
    "(N <> N)",
    "(T > T)",
    "(X <= X)",
    "(X = X)",
    "(B AND B)",
    "(B OR B)",
    "(NOT B)",
    "(N IS NULL)",
    "(B IS NOT TRUE)",
    "(X LIKE '%b%')",
    "(N IS DISTINCT FROM N)",
    "(N IN (N, N))",
    "(N < ALL (ARRAY[N] || N))",
    "((N, X) < (N, X))",
    "(substring(X FROM 'b.') IS NULL)",
];
const TEXTS: &[&str] = &[
    "x",
    "x",
    "upper(X)",
    "left(X, 16)",
    "(X || X)",
    "to_char(T, 'HH24')",
    "ltrim(X, X)",
    "CAST(N AS text)",
    "coalesce(X, X)",
];
const TIMES: &[&str] = &[
    "t",
    "t",
    "date_trunc('hour', T)",
    "date_trunc('month', T)",
    "(T + INTERVAL '20 minutes')",
    "(T - INTERVAL '1 month')",
    "date_bin('7 minutes', T, '2026-01-01 00:00:30')",
    "to_timestamp(N)",
    "date_trunc('day', T, 'Europe/Berlin')",
    "time_bucket('2 months', T)",
    "(T + CASE WHEN B THEN INTERVAL '30 days' WHEN b THEN INTERVAL '1 month' ELSE INTERVAL '30 days 1 hour' END)",
    // These move the rows to where clocks are turned back or forward, and then move them home.
    "((T + INTERVAL '3679 hours')::timestamptz AT TIME ZONE 'America/New_York' - INTERVAL '3674 hours')",
    "((T - INTERVAL '2036 hours')::timestamp AT TIME ZONE 'America/New_York' + INTERVAL '2032 hours')",
    "(date_trunc('hour', T - INTERVAL '1376 hours', 'Australia/Lord_Howe') + INTERVAL '1376 hours')",
    "CAST(T AS timestamp)",
    "CAST(T AS timestamp(9))",
];
pub(crate) const QUERIES: &[&str] = &[
    "SELECT count(*), sum(d), sum(f), avg(w) FROM s WHERE B",
    "SELECT count(N), sum(N), max(N) FROM s WHERE B",
    "SELECT N, count(*), min(x), last(N) FROM s GROUP BY 1",
    "SELECT T, B, count(DISTINCT X), variance(N) FROM s GROUP BY 1, 2",
    "SELECT DISTINCT X FROM s WHERE B",
    "SELECT min(T), max(T), min(t::timestamp) FROM s WHERE B",
    "SELECT window_start, sum(N) FROM HOP(s, _seq, 40, 100) WHERE B GROUP BY 1",
    "SELECT _seq, N FROM s WHERE B ORDER BY N + 0 DESC, X || '' NULLS FIRST LIMIT 4",
    "SELECT window_end, first(X), count(*) FILTER (WHERE B) FROM HOP(s, t, '30 minutes', '1 hour') GROUP BY 1",
];

/// Fills in a form. A capital that stands alone is a hole; any other is part of a keyword.
pub(crate) fn fill(rng: &mut Rng, form: &str, depth: u8) -> String {
    let words = form.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    let filled = words.map(|word| {
        let (hole, rest) =
            word.split_at(word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).len());
        let (forms, place) = match hole {
            "N" => (NUMBERS, pick(rng, &[1, 1, 2, 3, 5])),
            "B" => (BOOLEANS, 7),
            "X" => (TEXTS, 6),
            "T" => (TIMES, 0),
            _ => return word.to_owned(),
        };
        let form = match depth {
            _ if depth < 3 && rng.u8(..3) == 0 => {
                return format!("({}){rest}", literal(&value(rng, place)));
            }
            0 => crate::model::COLUMNS[place],
            _ => pick(rng, forms),
        };
        fill(rng, form, depth.saturating_sub(1)) + rest
    });
    filled.collect()
}

/// With every row open, no estimate from a summary is used. Errors must agree as answers do.
#[test]
fn opening_more_changes_neither_answers_nor_errors() {
    let (mut answers, mut errors) = (0, 0);
    Model::each(3, 6, |rng, model| {
        let everything = model.publisher.prove("SELECT * FROM s");
        for _ in 0..if model.rows.len() < 1000 { 100 } else { 25 } {
            let form = pick(rng, QUERIES);
            let sql = fill(rng, form, 3);
            let (least, most) =
                (model.mirror.query(&sql), check(&relabelled(&everything, &sql), &sql));
            assert_eq!(format!("{least:?}"), format!("{most:?}"), "{sql}");
            match least {
                Ok(_) => answers += 1,
                Err(VerifyError::Failed { .. }) => errors += 1,
                Err(VerifyError::Sql(_)) => {}
                Err(error) => panic!("{sql}: {error}"),
            }
        }
    });
    assert!(answers > 1500 && errors > 100, "{answers} answers and {errors} errors");
}
