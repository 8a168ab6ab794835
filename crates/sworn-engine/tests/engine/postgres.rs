//! Random queries have the same answers here as in a real PostgreSQL.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use sworn_types::time::MINUTE;
use sworn_types::{Decimal, Timestamp, Type, Value};
use sworn_verify::LayoutKind;
use tempfile::TempDir;

use crate::grammar::{COLUMNS, Grammar};
use crate::model::{Row, pick, seeded};
use crate::stream::{Stream, fields, now};

/// The refusals that docs/reference/sql.md lists.
const DOCUMENTED: [&str; 2] = ["reads an outer query's", "only an inner or a LEFT join"];

/// A server that listens only on a socket in its own directory.
struct Postgres {
    programs: PathBuf,
    dir: TempDir,
}

impl Postgres {
    fn start() -> Option<Self> {
        let releases = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let on_path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH")?));
        let programs = releases
            .map(|it| it.path().join("bin"))
            .chain(on_path)
            .find(|it| it.join("initdb").exists())?;
        let this = Self { programs, dir: TempDir::new().unwrap() };
        if this.dir.path().metadata().unwrap().uid() == 0 {
            // It refuses to run as root.
            chown(this.dir.path(), Some(65534), None).unwrap();
        }
        let options = format!(
            "-F -k {} -c listen_addresses= -c jit=off -c timezone=UTC -c statement_timeout=2s",
            this.dir.path().display()
        );
        assert!(
            this.run("initdb", &["-D", "data", "-N", "-U", "tester", "-E", "UTF8", "--locale=C"])
                .status
                .success()
        );
        assert!(
            this.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "start"])
                .status
                .success()
        );
        Some(this)
    }

    fn run(&self, program: &str, args: &[&str]) -> Output {
        let mut command = Command::new(self.programs.join(program));
        command.args(args).current_dir(&self.dir).uid(self.dir.path().metadata().unwrap().uid());
        command.env("PGHOST", self.dir.path()).env_remove("PGPORT").output().unwrap()
    }

    /// What each statement prints, unless it fails.
    fn answers(&self, statements: &[String]) -> Vec<Option<String>> {
        let script =
            String::from_iter(statements.iter().map(|sql| format!("{sql};\n\\echo @:ERROR@\n")));
        std::fs::write(self.dir.path().join("script"), script).unwrap();
        let printed = self
            .run("psql", &["-XqAt", "-P", "null=NULL", "-U", "tester", "-f", "script", "postgres"])
            .stdout;
        let printed = String::from_utf8(printed).unwrap();
        let parts = Vec::from_iter(printed.split('@'));
        parts
            .chunks_exact(2)
            .map(|it| (it[1] == "false").then(|| it[0].trim_start_matches('\n').to_owned()))
            .collect()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["-D", "data", "-m", "immediate", "stop"]);
    }
}

fn read(line: &str, types: &[Type]) -> Row {
    let value = |(text, &ty): (&str, &Type)| {
        if text == "NULL" { Value::Null } else { sworn_query::parse_value(text, ty).unwrap() }
    };
    line.split('|').zip(types).map(value).collect()
}

#[test]
fn random_queries_have_the_answers_of_postgresql() {
    let Some(postgres) = Postgres::start() else {
        // The harness would keep what `eprintln` writes to itself.
        let why = "skipped the comparison with PostgreSQL: its server is not installed\n";
        return std::io::Write::write_all(&mut std::io::stderr(), why.as_bytes()).unwrap();
    };
    let rounds = std::env::var("SWORN_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap());
    let (rng, mut rows_compared, mut compared, mut faults) = (&mut seeded(51), 0, 0, Vec::new());
    for round in 0..rounds {
        let rows = Vec::from_iter((0..13).map(|k| {
            let time = Timestamp::clamped(now().nanos() - rng.i128(0..9) * 35 * MINUTE);
            let text = pick(rng, &["a", "ab", "b", "B", "ca", ""]).into();
            let cells = [
                Value::Timestamp(time),
                Value::Integer(k),
                Value::Integer(rng.i64(-1..5)),
                Value::Decimal(Decimal::new(rng.i32(-2..8) * 50, 2)),
                Value::Text(text),
            ];
            Vec::from_iter(cells.map(|cell| if rng.u8(..7) == 0 { Value::Null } else { cell }))
        }));
        let mut stream = Stream::create(
            &fields(COLUMNS),
            LayoutKind::ALL[round % 5],
            &["a"],
            pick(rng, &[2, 5, 64]),
        );
        stream.add(&rows);
        let literal =
            |value: &Value| if value.is_null() { "NULL".into() } else { format!("'{value}'") };
        let rows = rows
            .iter()
            .map(|row| format!("({})", Vec::from_iter(row.iter().map(literal)).join(", ")));
        let table = format!(
            "DROP TABLE IF EXISTS s; CREATE TABLE s (t timestamptz, k bigint, a bigint, d decimal(9,2), x text); INSERT INTO s VALUES {}; ANALYZE s",
            Vec::from_iter(rows).join(", ")
        );
        let statements =
            Vec::from_iter([table].into_iter().chain((0..100).map(|_| Grammar::query(rng))));
        for (sql, answer) in statements.iter().zip(postgres.answers(&statements)).skip(1) {
            let Some(answer) = answer else { continue };
            let asked = sworn_query::Question::parse(sql).map_err(|error| error.to_string());
            match asked.and_then(|_| stream.query(sql).map_err(|error| error.to_string())) {
                Err(error) if DOCUMENTED.iter().any(|words| error.contains(words)) => {}
                Err(error) => faults.push(format!("{sql}\n{error}")),
                Ok(mut table) => {
                    let types = Vec::from_iter(table.fields.iter().map(|field| field.ty));
                    let mut wanted = Vec::from_iter(answer.lines().map(|line| read(line, &types)));
                    [&mut wanted, &mut table.rows].into_iter().for_each(|rows| rows.sort());
                    let differs = wanted.iter().zip(&table.rows).find(|(a, b)| a != b);
                    faults.extend((wanted != table.rows).then(|| {
                        format!(
                            "{sql}\n{} rows, not {}: {differs:?}",
                            table.rows.len(),
                            wanted.len()
                        )
                    }));
                    (compared, rows_compared) = (compared + 1, rows_compared + wanted.len());
                }
            }
        }
    }
    faults.sort_by_key(String::len);
    assert!(
        faults.is_empty(),
        "{} of {compared}:\n{}",
        faults.len(),
        faults[..faults.len().min(6)].join("\n\n")
    );
    assert!(
        compared > 80 * rounds && rows_compared > 3 * compared,
        "{compared} queries, {rows_compared} rows"
    );
    eprintln!("{compared} queries, {rows_compared} rows");
}
