//! `sworn demo`: the whole path on generated trades and visitors, by the commands that a user would type.

mod shell;
mod shop;

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;

use self::shell::Shell;
use self::shop::Shop;
use crate::failure::Failure;
use crate::{report, trades};

const TRADES: u64 = 500_000;
const QUERIES: [&str; 3] = [
    "SELECT symbol, count(*), round(avg(price), 2) AS average FROM trades WHERE price > 400 GROUP BY symbol WINDOW SIZE 5000",
    "SELECT window_start, first(price) AS open, max(price) AS high, min(price) AS low, last(price) AS close \
     FROM TUMBLE(trades, time, INTERVAL '6 hours') WHERE symbol = 'ACCX' GROUP BY window_start",
    "EXPLAIN SELECT sum(size) FROM trades WHERE price BETWEEN 100 AND 200",
];
const SAVED: &str = "SELECT count(*), sum(size) FROM trades WHERE price BETWEEN 100 AND 200";

const LIVE: &str = "SELECT campaign, sum(views) AS views FROM shop_campaigns GROUP BY campaign WINDOW SIZE INTERVAL '3 seconds', SLIDE EVERY INTERVAL '1 second'";
const AUDIENCE: &str = "SELECT gender, sum(views) AS views FROM shop_campaigns GROUP BY gender";

#[derive(Args)]
pub(crate) struct Demo {}

impl Demo {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let scratch =
            tempfile::Builder::new().prefix("sworn-demo-").tempdir().map_err(Failure::failed)?;
        let (dir, mut shell) = (scratch.path(), Shell::new(scratch.path())?);
        let csv = dir.join("trades.csv");
        File::create(&csv)
            .and_then(|file| trades::write_csv(TRADES, &mut BufWriter::new(file)))
            .map_err(Failure::at(&csv))?;

        heading("A publisher seals and signs a file of generated trades.");
        shell.run(
            &[
                "ingest",
                "trades.csv",
                "--stream",
                "trades",
                "--index",
                "price",
                "--public",
                "--data",
                "pub",
            ],
            0,
        )?;
        shell.export("SWORN_KEY", &["key", "--data", "pub"])?;
        let publisher = shell.start(&["serve", "--data", "pub", "--listen", "127.0.0.1:0"])?;

        heading("A mirror copies the stream. It has no signing key, and nobody has to trust it.");
        let mirror = shell.start(&[
            "mirror",
            "--data",
            "mir",
            "--listen",
            "127.0.0.1:0",
            "--from",
            &publisher,
        ])?;

        heading("A reader asks the mirror, and checks each answer against the publisher's key.");
        for sql in QUERIES {
            shell.run(&["query", "--server", &mirror, sql], 0)?;
        }

        collect(&mut shell, dir, &publisher, &mirror)?;

        heading("A proof can be saved, and checked by anyone with both servers gone.");
        shell.run(&["query", "--server", &mirror, "--proof", "answer.proof", SAVED], 0)?;
        shell.stop_all();
        shell.run(&["verify", "answer.proof"], 0)?;

        heading("With one bit of it changed, there is no answer.");
        let (honest, forged) = (dir.join("answer.proof"), dir.join("forged.proof"));
        let mut proof = std::fs::read(&honest).map_err(Failure::at(&honest))?;
        proof.last_mut().into_iter().for_each(|byte| *byte ^= 1);
        std::fs::write(&forged, proof).map_err(Failure::at(&forged))?;
        shell.run(&["verify", "forged.proof"], 3)?;

        heading(
            "To do the same with a file of your own, start from `sworn ingest --help`; with a site, from `sworn edge --help`.",
        );
        Ok(())
    }
}

/// Puts an edge in front of a shop, and reads its figures through the mirror while visitors come.
fn collect(
    shell: &mut Shell<'_>,
    dir: &Path,
    publisher: &str,
    mirror: &str,
) -> Result<(), Failure> {
    heading("A shop says what it wants to know of its visitors, in shop.toml:");
    report::note(format_args!("\n{}", shop::APP.trim_end()));
    let (file, shop) = (dir.join("shop.toml"), Shop::open().map_err(Failure::failed)?);
    std::fs::write(&file, shop::APP).map_err(Failure::at(&file))?;
    shell.run(&["app", "apply", "shop.toml", "--data", "pub"], 0)?;
    shell.run(&["sql", "GRANT SELECT ON shop_campaigns TO PUBLIC", "--data", "pub"], 0)?;

    heading("An edge stands in front of it. Its cookies hold features, and no identifier.");
    shell.export("SWORN_TOKEN", &["app", "enrol", "shop", "--data", "pub"])?;
    let origin = format!("http://{}", shop.address);
    let edge = shell.start(&[
        "edge",
        "--listen",
        "127.0.0.1:0",
        "--origin",
        &origin,
        "--app",
        "shop",
        "--server",
        publisher,
    ])?;
    shell.unset("SWORN_TOKEN");

    heading(
        "Generated visitors come, and an advertiser follows the verified figures through the mirror.",
    );
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let visitors = scope.spawn(|| shop::browse(edge.trim_start_matches("http://"), &is_over));
        let watched = shell.run(&["watch", "--server", mirror, "--updates", "3", LIVE], 0);
        is_over.store(true, Ordering::SeqCst);
        watched.and(
            visitors
                .join()
                .map_err(|_| Failure::failed("the visitors failed"))?
                .map_err(Failure::failed),
        )
    })?;
    shell.stop_last()?;

    heading(&format!(
        "The shop itself counted {} requests. Those without consent have no features.",
        shop.served()
    ));
    shell.run(&["query", "--server", publisher, AUDIENCE], 0)
}

fn heading(text: &str) {
    report::note(format_args!("\n# {text}"));
}
