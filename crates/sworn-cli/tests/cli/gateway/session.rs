//! What a session keeps between queries: its zone, its cursors and who it is.

use super::{Setup, has_psql, psql};

/// Runs each script in a session of its own. A space ends a row.
fn check(url: &str, scripts: &[(&str, &str)]) {
    for (script, rows) in scripts {
        let run = psql(url, &Vec::from_iter(script.split("; ")));
        assert!(!run.err.contains("ERROR"), "{script}: {}", run.err);
        assert_eq!(run.out.trim().replace('\n', " "), *rows, "{script}");
    }
}

#[test]
fn the_sessions_zone_is_that_of_its_questions_and_of_their_times() {
    const DAY: &str = "SELECT date_trunc('day', ts), ts::date FROM kinds LIMIT 1";
    if !has_psql() {
        return;
    }
    let setup = Setup::new();
    let hawaii = |end: &str| format!("SET TIMEZONE = 'US/Hawaii'; {DAY} {end}");
    check(
        &setup.gateway.url,
        &[
            (&hawaii("-- the eve"), "2026-02-28 00:00:00-10|2026-02-28"),
            (&hawaii("WITH (max_delay = '1 day')"), "2026-02-28 00:00:00-10|2026-02-28"),
            (&hawaii("WITH (timezone = 'UTC')"), "2026-02-28 14:00:00-10|2026-03-01"),
            (
                &format!("SET TIME ZONE 5.5; SHOW timezone; {DAY}"),
                "<+05:30>-05:30 2026-03-01 00:00:00+05:30|2026-03-01",
            ),
            (
                "SELECT '2026-03-01 23:00-05'::date, ts::text FROM sales LIMIT 1",
                "2026-03-01|2026-03-01 09:00:00+00",
            ),
            ("SET TIME ZONE INTERVAL '-08:00' HOUR TO MINUTE; SHOW timezone", "<-08>+08"),
            ("SET TIME ZONE 'UTC+3'; SELECT '2026-03-01'::timestamptz", "2026-03-01 00:00:00-03"),
            ("SELECT set_config('timezone', 'Japan', false); SHOW timezone", "Japan Japan"),
            ("BEGIN; SET TIME ZONE 'Japan'; ROLLBACK; SHOW timezone", "UTC"),
            (
                "BEGIN; SET TIME ZONE 'Japan'; SET LOCAL TIME ZONE 'Cuba'; SAVEPOINT a; RESET ALL; ROLLBACK TO a; SHOW timezone; COMMIT; SHOW timezone",
                "Cuba Japan",
            ),
        ],
    );
    check(
        &format!("{}?options=-c%20TimeZone%3DJapan", setup.gateway.url),
        &[(&format!("SET TIME ZONE UTC; RESET ALL; {DAY}"), "2026-03-01 00:00:00+09|2026-03-01")],
    );
}

#[test]
fn a_cursor_goes_through_one_verified_answer() {
    const DECLARE: &str =
        "DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT _seq + 1 FROM sales LIMIT 5";
    if !has_psql() {
        return;
    }
    let setup = Setup::new();
    let script = |motions: &str| format!("BEGIN; {DECLARE}; {motions}");
    check(
        &setup.gateway.url,
        &[
            (
                &script(
                    "FETCH 2 c; FETCH 0 c; MOVE c; COMMIT; FETCH ALL IN c; FETCH c; FETCH PRIOR c",
                ),
                "1 2 2 4 5 5",
            ),
            (
                &script(
                    "FETCH LAST c; FETCH BACKWARD 2 FROM c; FETCH RELATIVE -2 c; FETCH ABSOLUTE -2 c",
                ),
                "5 4 3 1 4",
            ),
            (r"\set FETCH_COUNT 2; SELECT _seq FROM sales LIMIT 3", "0 1 2"),
        ],
    );
    assert_eq!(setup.gateway.metric("answers_verified_total"), 3);
    for end in ["ROLLBACK", "CLOSE c"] {
        psql(&setup.gateway.url, &["BEGIN", DECLARE, end, "FETCH c"]).fails(1, "34000");
    }
}

#[test]
fn a_query_of_any_shape_goes_to_the_streams_or_to_the_catalogue() {
    if !has_psql() {
        return;
    }
    let setup = Setup::new();
    check(
        &setup.gateway.url,
        &[
            ("SELECT (SELECT count(*) FROM sales)", "1000"),
            ("WITH pg_class AS (SELECT * FROM kinds) SELECT count(*) FROM pg_class", "2"),
            ("(SELECT current_user, count(public.kinds.n) FROM public.kinds)", "reader|1"),
        ],
    );
    assert_eq!(setup.gateway.metric("answers_verified_total"), 3);
    check(
        &setup.gateway.url,
        &[
            (
                "VALUES (1.1 + 2.2, '2020-01-01 10:00'::date, pg_backend_pid() > 0)",
                "3.3|2020-01-01|t",
            ),
            ("SELECT 'public.SALES'::regclass::text, 'int8'::regtype::text", "sales|bigint"),
            ("WITH t AS (SELECT * FROM pg_tables) SELECT max(tablename) FROM t", "sales"),
            (
                "SELECT has_table_privilege('public.sales', 'SELECT'), has_table_privilege(user, 'sales', 'INSERT')",
                "t|f",
            ),
            (
                "SELECT attrelid::regclass, atttypid::regtype FROM pg_attribute WHERE attrelid = 'sales'::regclass AND attnum = 2",
                "sales|text",
            ),
        ],
    );
}
