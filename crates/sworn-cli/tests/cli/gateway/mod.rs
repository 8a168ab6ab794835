//! The gateway, as PostgreSQL's clients and the queries of BI tools meet it.

mod protocol;
mod session;

use std::process::Command;

use rustix::process::Signal;

use crate::hostile::answering;
use crate::scene::{COUNT, Run, Scene, Server, skip};

/// One row of each type's awkward values, and one of nulls.
const KINDS: &str = r#"{"ts":"2026-03-01T09:00:00.25Z","flag":true,"n":-9007199254740993,"exact":"-12345678901234567890.000100","x":0.1,"note":"it's \\ \"é\"","raw":"\\x00ff"}
{"ts":"2026-03-01T09:00:01Z"}
"#;

/// A publisher of `sales`, `kinds`, the view `cheap` and the private `secret`, and a gateway to it.
struct Setup {
    scene: Scene,
    publisher: Server,
    gateway: Server,
}

impl Setup {
    fn new() -> Self {
        let scene = Scene::published();
        scene.write("kinds.jsonl", KINDS);
        let script = "CREATE STREAM kinds (ts TIMESTAMP, flag BOOLEAN, n INTEGER, exact DECIMAL(30, 6), x DOUBLE, note TEXT, raw BYTES);
            GRANT SELECT ON kinds TO PUBLIC; ALTER STREAM sales SET (purposes = 'analytics');
            CREATE VIEW cheap WITH (purpose = 'analytics') AS SELECT ts, item FROM sales WHERE total < 2;
            GRANT SELECT ON cheap TO PUBLIC";
        scene.sql(script).ok();
        scene.run("ingest kinds.jsonl --stream kinds --data pub").ok();
        scene.run("ingest sales.csv --stream secret --data pub").ok();
        let publisher = scene.start("serve --data pub");
        Self { gateway: scene.gateway(&publisher.url, ""), scene, publisher }
    }
}

impl Scene {
    fn gateway(&self, server: &str, flags: &str) -> Server {
        self.start(&format!("gateway --server {server} --key {} {flags}", self.key()))
    }

    /// A gateway whose mirror answers its first query with the proof of `sql`, with one letter changed.
    fn deceived_gateway(&self, sql: &str) -> Server {
        self.query(&format!("{sql} WITH (timezone = 'UTC')"), "--data pub --proof p").ok();
        let mut proof = std::fs::read(self.path("p")).unwrap();
        let place = proof.windows(4).rposition(|bytes| bytes == b"cake").unwrap();
        proof[place] = b'b';
        self.gateway(&answering("200 OK", &proof), "")
    }
}

fn has_psql() -> bool {
    let is_there = Command::new("psql").arg("--version").output().is_ok();
    if !is_there {
        skip("there is no psql");
    }
    is_there
}

/// Runs each command in one session, and prints rows with `|` between their values.
fn psql(url: &str, commands: &[&str]) -> Run {
    let mut psql = Command::new("psql");
    psql.env("PGUSER", "reader").env("LC_ALL", "C.UTF-8").env_remove("PGPASSWORD");
    psql.args(["-XAtqw", "-v", "VERBOSITY=verbose", url]);
    Run::of(psql.args(commands.iter().flat_map(|command| ["-c", command])))
}

/// Runs one check of `clients.py`, if Python has these modules.
fn python(check: &str, modules: &str, gateway: &Server) {
    let probe = format!(
        "from importlib.util import find_spec; assert all(map(find_spec, {modules:?}.split()))"
    );
    if !Command::new("python3").args(["-c", &probe]).output().is_ok_and(|run| run.status.success())
    {
        return skip(&format!("python3 lacks one of {modules}"));
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/gateway/clients.py");
    let run = Run::of(Command::new("python3").args([script, check, gateway.address()]));
    assert!(run.code == 0 && run.out == "passed\n", "{}{}", run.out, run.err);
}

#[test]
fn psql_gets_verified_rows_and_lists_streams_as_tables() {
    if !has_psql() {
        return;
    }
    let Setup { mut gateway, scene: _scene, publisher: _publisher } = Setup::new();
    let run =
        psql(&gateway.url, &["SELECT item, count(*), sum(total) FROM public.sales GROUP BY 1"])
            .ok();
    assert_eq!(run.out, "cake|500|25125.00\ntea|500|24625.00\n");
    assert!(run.err.contains("verified: signed by sworn+"), "{run:?}");
    for (command, rows) in [
        (
            "SELECT * FROM kinds",
            "2026-03-01 09:00:00.25+00|t|-9007199254740993|-12345678901234567890.000100|0.1|it's \\ \"é\"|\\x00ff\n2026-03-01 09:00:01+00||||||\n",
        ),
        (
            r"\d",
            "public|cheap|view|publisher\npublic|kinds|table|publisher\npublic|sales|table|publisher\n",
        ),
        (r"\dt s*", "public|sales|table|publisher\n"),
        (r"\dv+", "public|cheap|view|publisher|permanent||\n"),
        (r"\d sales", "ts|timestamp with time zone|||\nitem|text|||\ntotal|numeric(18,2)|||\n"),
        (r"\d+ public.cheap", "ts|timestamp with time zone||||plain|\nitem|text||||plain|\n"),
        (r"\dn", "public|publisher\n"),
        (r"\di", ""),
        (
            "SELECT 1, current_user; SHOW TIME ZONE; SELECT count(*) FROM pg_tables",
            "1|reader\nUTC\n2\n",
        ),
        ("BEGIN; SET application_name TO 'a b'; SHOW application_name; COMMIT", "a b\n"),
    ] {
        assert_eq!(psql(&gateway.url, &[command]).ok().out, rows, "{command}");
    }
    assert!(psql(&gateway.url, &[r"\l"]).ok().out.starts_with("reader|publisher|UTF8|"));
    assert!(gateway.http("GET /healthz", b"").ends_with(b"\r\n\r\nok\n"));
    assert!(gateway.metric("answers_verified_total") > 2);
    gateway.signal(Signal::TERM);
    assert_eq!(gateway.end(), 0);
}

#[test]
fn what_the_gateway_cannot_do_is_an_error_with_a_state() {
    if !has_psql() {
        return;
    }
    let Setup { gateway, scene, publisher } = Setup::new();
    scene.write("zeros.jsonl", r#"{"note":"admin\u0000not"}"#);
    scene.run("ingest zeros.jsonl --stream zeros --data pub --public").ok();
    let doubled = format!(
        "{}SELECT 'ab' AS a FROM pg_namespace{}",
        "SELECT a || a || a || a AS a FROM (".repeat(14),
        ") t".repeat(14)
    );
    let sum = format!("SELECT {}1", "1+".repeat(30_000));
    for (sql, error) in [
        ("SELECT FROM sales", "42601"),
        ("SELECT * FROM", "42601: expected a name, found the end of the query"),
        ("SELECT nothing FROM sales", "42000: there is no column named \"nothing\""),
        ("SELECT * FROM secret", "42501"),
        ("SELECT * FROM pg_secret", "42501"),
        ("DELETE FROM sales WHERE true", "25006"),
        ("SELECT * FROM sales WHERE total > $1", "42601: $1 has no value"),
        ("SET DateStyle TO German", "0A000: the gateway's DateStyle is always ISO"),
        ("SET TIME ZONE 'Europe/Atlantis'", "22023"),
        ("SELECT set_config('Time' || 'Zone', 'Asia/Tokyo', false)", "0A000"),
        ("DECLARE c CURSOR FOR SELECT 1", "25P01"),
        ("FETCH c", "34000"),
        ("SHOW nothing", "42704"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "0A000"),
        // No stream can be reached through the catalogue, where nothing is proved.
        ("SELECT (SELECT count(*) FROM sales) FROM pg_class", "0A000"),
        ("SELECT item FROM pg_class JOIN sales ON true", "0A000"),
        // Nor can the catalogue's functions be reached from a question.
        ("SELECT format_type(20, -1) FROM sales", "42000: there is no function"),
        ("SELECT nothing FROM pg_proc", "42000"),
        ("SELECT has_table_privilege('secret', 'select')", "22000: there is no table"),
        ("SELECT * FROM pg_catalog.generate_series(1, 9000000000000)", "54000"),
        ("SELECT note FROM zeros", "22000: the answer has text with a zero byte"),
        (&sum, "42601: a query can have at most"),
        (&doubled, "22000: a result is out of range for text"),
    ] {
        psql(&gateway.url, &[sql]).fails(1, &format!("ERROR:  {error}"));
    }
    let run = psql(&gateway.url, &["BEGIN", "SELECT FROM", "SELECT 1", "ROLLBACK", "SELECT 2"]);
    assert!(run.out == "2\n" && run.err.contains("25P02"), "{run:?}");
    drop(publisher);
    psql(&gateway.url, &[COUNT]).fails(1, "ERROR:  58000");
}

#[test]
fn a_lying_or_stale_mirror_gives_an_error_and_no_rows() {
    const SQL: &str = "SELECT * FROM sales WHERE total > 99";
    let scene = Scene::published();
    python("deceived", "psycopg pandas sqlalchemy", &scene.deceived_gateway(SQL));
    if !has_psql() {
        return;
    }
    let gateway = scene.deceived_gateway(SQL);
    let run = psql(&gateway.url, &[SQL]);
    assert!(run.err.contains("do not hash to the signed root"), "{run:?}");
    run.fails(1, "ERROR:  XX001");
    assert_eq!(gateway.metric("answers_rejected_total"), 1);

    // The catalogue is no easier to deceive.
    let stranger = Scene::published();
    let impostor = stranger.start("serve --data pub");
    psql(&scene.gateway(&impostor.url, "").url, &[r"\dt"]).fails(1, "ERROR:  XX001");

    scene.copy("pub", "old");
    scene.ingest("");
    let (new, old) = (scene.start("serve --data pub"), scene.start("serve --data old"));
    assert_eq!(psql(&scene.gateway(&new.url, "").url, &[COUNT]).ok().out, "2000\n");
    psql(&scene.gateway(&old.url, "").url, &[COUNT]).fails(1, "ERROR:  72000");
}

#[test]
fn a_gateway_lends_its_rights_only_for_a_password() {
    const SECRET: &str = "SELECT count(*) FROM secret";
    let Setup { scene, publisher, .. } = Setup::new();
    let token = scene.sql("CREATE USER lab; GRANT SELECT ON secret TO lab").ok().out;
    let remote = format!("gateway --listen 0 --server {} --key {}", publisher.url, scene.key());
    scene.run("gateway --listen 0 --data pub").fails(2, "--password");
    scene.run(&format!("{remote} --token {token}")).fails(2, "--password");
    Run::of(scene.command(&remote).env("SWORN_TOKEN", token.trim())).fails(2, "--password");
    Run::of(scene.command("gateway --data pub").env("SWORN_GATEWAY_PASSWORD", ""))
        .fails(2, "--password");
    if !has_psql() {
        return;
    }

    let gateway = scene.start(&format!("{remote} --token {token} --password sesame"));
    psql(&gateway.url, &[SECRET]).fails(2, "no password supplied");
    psql(&format!("{}?password=guess", gateway.url), &[SECRET]).fails(2, "authentication failed");
    assert_eq!(psql(&format!("{}?password=sesame", gateway.url), &[SECRET]).ok().out, "1000\n");

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    scene.write("cert.pem", identity.cert.pem());
    scene.write("key.pem", identity.signing_key.serialize_pem());
    let gateway =
        scene.start("gateway --data pub --password sesame --tls-cert cert.pem --tls-key key.pem");
    let root = scene.path("cert.pem");
    let url = |mode| {
        format!("{}?password=sesame&sslmode={mode}&sslrootcert={}", gateway.url, root.display())
    };
    assert_eq!(psql(&url("verify-full"), &[SECRET]).ok().out, "1000\n");
    psql(&url("disable"), &[SECRET]).fails(2, "demands TLS");
}

/// The constructs with which its builder lists tables and columns, and what its macros come to.
#[test]
fn queries_like_grafanas_are_answered() {
    const SCHEMAS: &str = "SELECT CASE WHEN path[n] <> '' THEN trim(path[n]) ELSE user END
        FROM string_to_array(current_setting('search_path'), ',') path,
             generate_series(array_lower(path, 1), array_upper(path, 1)) AS n";
    const RANGE: &str = "ts BETWEEN '2026-03-01T09:00:00Z' AND '2026-03-01T09:01:59.999Z'";
    if !has_psql() {
        return;
    }
    let Setup { gateway, scene: _scene, publisher: _publisher } = Setup::new();
    let tables = format!(
        "SELECT table_schema || '.' || quote_ident(table_name) FROM information_schema.tables
         WHERE table_schema IN ({SCHEMAS}) AND table_name NOT IN ('kinds')
         ORDER BY CASE WHEN table_type = 'VIEW' THEN 1 ELSE 0 END, 1"
    );
    let columns = |table: &str| {
        format!(
            "SELECT quote_ident(column_name), data_type FROM information_schema.columns
             WHERE table_name = (parse_ident('{table}'))[array_length(parse_ident('{table}'), 1)]"
        )
    };
    let series = |seconds: &str| {
        format!(
            "SELECT floor(extract(epoch from ts)/{seconds})*{seconds} AS \"time\", item AS metric, max(total) FROM sales WHERE {RANGE} GROUP BY 1, 2 ORDER BY 1"
        )
    };
    for (sql, rows) in [
        ("-- ping".into(), ""),
        ("SELECT current_setting('server_version_num')::int/100 as version".into(), "1500"),
        ("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'".into(), ""),
        (tables, "public.sales public.cheap"),
        ("SELECT quote_ident('Unit price'), quote_ident('order')".into(), r#""Unit price"|"order""#),
        (columns("sales"), "ts|timestamp with time zone item|text total|numeric"),
        (columns("public.cheap"), "ts|timestamp with time zone item|text"),
        (series("60"), "1772355600|cake|59.25 1772355600|tea|58.25 1772355660|cake|99.25 1772355660|tea|98.25"),
        (series("2.592e+06"), "1770336000|cake|99.25 1770336000|tea|98.25"),
        (format!("SELECT extract(epoch from ts) as \"time\", total FROM sales WHERE {RANGE} LIMIT 1"), "1772355600|0.25"),
        ("SELECT COUNT(total), \"item\" FROM sales WHERE (item IN ('tea','pie')) GROUP BY item ORDER BY item DESC LIMIT 50 ".into(), "500|tea"),
    ] {
        assert_eq!(psql(&gateway.url, &[&sql]).ok().out.trim().replace('\n', " "), rows, "{sql}");
    }
}

#[test]
fn psycopg_sends_and_gets_every_type_in_text_and_in_binary() {
    let setup = Setup::new();
    python("driver", "psycopg", &setup.gateway);
}

#[test]
fn pandas_reads_queries_and_tables_through_sqlalchemy() {
    let setup = Setup::new();
    python("frames", "psycopg pandas sqlalchemy", &setup.gateway);
}

#[test]
fn asyncpgs_pool_resets_its_connections_and_sends_arrays() {
    let setup = Setup::new();
    python("pool", "psycopg asyncpg", &setup.gateway);
}

#[test]
fn ibis_lists_tables_and_runs_its_expressions() {
    let setup = Setup::new();
    python("expressions", "psycopg ibis", &setup.gateway);
}

#[test]
fn jdbc_reads_the_catalogue_and_sends_dates_in_its_own_zone() {
    const DRIVER: &str = "/usr/share/java/postgresql.jar";
    if !std::path::Path::new(DRIVER).exists()
        || Command::new("javac").arg("-version").output().is_err()
    {
        return skip(&format!("there is no javac, or no {DRIVER}"));
    }
    let Setup { gateway, scene, publisher: _publisher } = Setup::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/gateway/Jdbc.java");
    let classes = scene.path("classes");
    let mut javac = Command::new("javac");
    // The driver's jar names others that it can do without.
    Run::of(javac.args(["-Xlint:all,-path", "-Werror", "-cp", DRIVER, source, "-d"]).arg(&classes))
        .ok();
    let path = format!("{DRIVER}:{}", classes.display());
    let args = ["-Duser.timezone=Asia/Tokyo", "-cp", &path, "Jdbc", gateway.address()];
    assert_eq!(Run::of(Command::new("java").args(args)).ok().out, "passed\n");
}
