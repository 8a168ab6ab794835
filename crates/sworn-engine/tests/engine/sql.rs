//! The cases in `sql/*.sql`. Each is a query, then its answer or error in lines that start
//! with `--> `, then a blank line. `SWORN_BLESS=1` rewrites the answers, to be read in the diff.

use std::fmt::Write;
use std::path::Path;

use sworn_query::Question;
use sworn_types::{Decimal, Timestamp, Type, Value};
use sworn_verify::LayoutKind;

use crate::stream::{Stream, fields};

const ROWS: &str = "\
    2026-03-01T09:00:05 | tea    | 2  | 3.50  | 1e16  | true
    2026-03-01T09:00:40 | coffee | 1  | 4.25  | 1     | false
    2026-03-01T09:02:00 | tea    |    | 3.75  | -1e16 |
    2026-03-01T09:01:10 | Cake   | 3  |       | 0.5   | true
                        |        | -4 | 10.00 |       | false
    2099-01-01T00:00:00 | tea    | 6  | 3.50  | 0.25  | true";

fn stream() -> Stream {
    let fields = fields(
        "ts timestamp; item text; qty integer; price decimal(6,2); weight double; paid boolean",
    );
    let value = |(text, ty): (&str, Type)| match (text.trim(), ty) {
        ("", _) => Value::Null,
        (text, Type::Timestamp(_)) => Value::Timestamp(Timestamp::parse(text).unwrap()),
        (text, Type::Text) => Value::Text(text.into()),
        (text, Type::Double) => Value::Double(text.parse().unwrap()),
        (text, Type::Boolean) => Value::Boolean(text.parse().unwrap()),
        (text, _) => Value::Decimal(Decimal::parse(text).unwrap()),
    };
    let row =
        |line: &str| line.split('|').zip(fields.iter().map(|field| field.ty)).map(value).collect();
    let mut stream = Stream::create(&fields, LayoutKind::Dmkd, &["price"], 2);
    stream.add(&Vec::from_iter(ROWS.lines().map(row)));
    stream
}

fn outcome(stream: &Stream, sql: &str) -> String {
    let table = Question::parse(sql)
        .map_err(|error| error.to_string())
        .and_then(|_| stream.query(sql).map_err(|error| error.to_string()));
    let line = |cells: Vec<String>| cells.join(" | ") + "\n";
    match table {
        Ok(table) => {
            let rows =
                table.rows.iter().map(|row| line(row.iter().map(Value::to_string).collect()));
            line(table.fields.into_iter().map(|field| field.name).collect())
                + &rows.collect::<String>()
        }
        Err(error) => format!("error: {error}"),
    }
}

#[test]
fn each_query_gives_the_answer_written_under_it() {
    let (stream, mut cases) = (stream(), 0);
    for entry in
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/engine/sql")).unwrap()
    {
        let path = entry.unwrap().path();
        let mut blessed = Vec::new();
        for case in std::fs::read_to_string(&path).unwrap().split("\n\n") {
            let sql =
                Vec::from_iter(case.lines().filter(|line| !line.starts_with("-->"))).join("\n");
            let mut found = format!("{sql}\n");
            outcome(&stream, &sql)
                .lines()
                .for_each(|line| writeln!(found, "{}", format!("--> {line}").trim_end()).unwrap());
            assert!(
                std::env::var_os("SWORN_BLESS").is_some() || found.trim() == case.trim(),
                "{}:\n{case}\n\ngot\n{found}",
                path.display()
            );
            blessed.push(found);
            cases += 1;
        }
        if std::env::var_os("SWORN_BLESS").is_some() {
            std::fs::write(&path, blessed.join("\n")).unwrap();
        }
    }
    assert!(cases > 50);
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let stream = stream();
    let nested = |open: &str, close: &str, depth| {
        format!("SELECT {}qty{} FROM s", open.repeat(depth), close.repeat(depth))
    };
    for (sql, message) in [
        (format!("SELECT '{}' FROM s", "x".repeat(70_000)), "at most 65536 bytes"),
        (nested("(", ")", 33), "nest at most 32 deep"),
        (nested("", "+1", 5000), "at most 4096 words"),
        (nested("", "+1", 4000), "too deep"),
        (nested("- ", "", 4000), "too deep"),
        (nested("nullif(", ", 1)", 30), "too large"),
        (format!("{} ORDER BY {}1", nested("nullif(", ", 1)", 12), "1,".repeat(1000)), "too large"),
        (format!("SELECT lpad('', 1000000) IN ({}item) FROM s", "item,".repeat(1000)), "too large"),
        (format!("SELECT {} 1 FROM s", "lpad(item, 1000000),".repeat(40)), "more than 32 MiB"),
        ("SELECT lpad(item, 3000000, 'é') FROM s".into(), "at most 4 MiB"),
        (format!("SELECT {} 1 FROM s GROUP BY CUBE ({}qty)", "grouping(qty),".repeat(150), "qty,".repeat(11)), "too large"),
        (["SELECT 1 FROM s"; 65].join(" UNION ALL "), "at most 64 streams"),
(format!("SELECT 1 FROM s GROUP BY CUBE ({}qty)", "qty,".repeat(12)), "at most 4096 grouping sets"),
("SELECT count(*) FROM generate_series(1, 100000) a, generate_series(1, 100000) b WHERE a + b = 7".into(), "pairs of rows"),
("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT * FROM r".into(), "100,000 rounds"),
        (
            "SELECT 1 FROM HOP(s, ts, '1s', '1h') a JOIN HOP(s, ts, '1s', '1h') b USING (item)"
                .into(), "a join would take more than 1024 MiB"),
("SELECT item LIKE lpad('', 1001) FROM s".into(), "at most 1000 bytes"),
        (
            "SELECT lpad(item, 1000000) FROM HOP(s, ts, '1 second', '1 hour')".into(),
            "more than 1024 MiB",
        ),
    ] {
        let outcome = outcome(&stream, &sql);
        assert!(outcome.starts_with("error") && outcome.contains(message), "{message}: {outcome}");
    }
    let list = Vec::from_iter((0..5000).map(|n| n.to_string())).join(",");
    assert_eq!(
        outcome(&stream, &format!("SELECT count(*) FROM s WHERE qty IN ({list})")),
        "count\n4\n"
    );
}
