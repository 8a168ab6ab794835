//! `browser`: the verifier as WebAssembly beside the native one, on a dashboard's queries.

use std::process::Command;
use std::time::Instant;

use sworn_client::Client;

use crate::Outcome;
use crate::peers::events::make_plays;
use crate::process::{Running, output, sworn};
use crate::python::in_project;
use crate::scorecard::Scorecard;

const PACKAGE: &str = "web/dist/index.js";
const ROUNDS: usize = 7;
const QUERIES: [&str; 6] = [
    "SELECT region, screen, count(*) FROM plays GROUP BY 1, 2",
    "SELECT player, avg(kbps) FROM plays WHERE region = 'region-3' GROUP BY 1",
    "SELECT date_trunc('day', started), plan, sum(paid) FROM plays GROUP BY 1, 2",
    "SELECT title, count(*) AS n FROM plays GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10",
    "SELECT screen, median(stalls) FROM plays WHERE has_subtitles GROUP BY 1",
    "SELECT height, count(DISTINCT offer) FROM plays GROUP BY 1",
];
const ROLLUPS: &str = "
    CREATE ROLLUP a AS SELECT region, screen, count(*) FROM plays GROUP BY 1, 2;
    CREATE ROLLUP b AS SELECT region, player, count(*), sum(kbps) FROM plays GROUP BY 1, 2;
    CREATE ROLLUP c AS SELECT date_trunc('day', started), plan, sum(paid) FROM plays GROUP BY 1, 2;
    CREATE ROLLUP d AS SELECT title, count(*) FROM plays GROUP BY 1;
    CREATE ROLLUP e AS SELECT screen, has_subtitles, stalls, count(*) FROM plays GROUP BY 1, 2, 3;
    CREATE ROLLUP f AS SELECT height, offer, count(*) FROM plays GROUP BY 1, 2";

pub(crate) fn run(scorecard: &mut Scorecard) -> Outcome {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let run = |args: &[&str]| output(sworn(dir.path(), &[args, &["--data", "pub"]].concat()));
    let mut gzip = Command::new("gzip");
    let packed = gzip.arg("--stdout").arg(in_project(PACKAGE)).output()?.stdout;
    scorecard.under("the package for JavaScript, gzipped", packed.len() as f64 / 1e3, 1000.0, "kB");
    make_plays(dir.path())?;
    run(&["ingest", "plays.parquet", "--stream", "plays", "--public"])?;
    let key = run(&["key"])?;
    for (proofs, script) in
        [("columns", "ALTER STREAM plays SET (tuning = 'off')"), ("roll-ups", ROLLUPS)]
    {
        run(&["sql", script])?;
        let (_publisher, url) = Running::serve(sworn(dir.path(), &["serve", "--data", "pub"]))?;
        scorecard.under(
            &format!("WebAssembly's time to the native, from {proofs}"),
            ratio(&url, &key)?,
            3.0,
            "times",
        );
    }
    Ok(())
}

/// The geometric mean over the queries. Each side asks from one process, which has started already.
fn ratio(url: &str, key: &str) -> Outcome<f64> {
    let mut node = Command::new("node");
    node.args(["bench/browser.mjs", PACKAGE].map(in_project));
    node.args([url, key, &ROUNDS.to_string()]).args(QUERIES);
    let (client, mut logarithms) = (Client::builder(key.parse()?).server(url).build()?, 0.0);
    for (sql, line) in QUERIES.iter().zip(output(node)?.lines()) {
        let (theirs, rows) = line.split_once(' ').ok_or("Node printed no time")?;
        let ask = |_| {
            let start = Instant::now();
            let answer = client.query(sql)?;
            Outcome::Ok((start.elapsed(), answer.rows().len(), answer.proof_size()))
        };
        let mut runs = (0..ROUNDS).map(ask).collect::<Outcome<Vec<_>>>()?;
        runs.sort();
        let ((ours, own_rows, bytes), theirs) = (runs[ROUNDS / 2], theirs.parse::<f64>()?);
        if own_rows != rows.parse::<usize>()? {
            return Err(format!("the answers differ: {sql}").into());
        }
        println!(
            "{bytes:>10} bytes, {ours:>8.1?} natively, {:>6.1} ms in Node: {sql}",
            theirs * 1e3
        );
        logarithms += (theirs / ours.as_secs_f64()).ln();
    }
    Ok((logarithms / QUERIES.len() as f64).exp())
}
