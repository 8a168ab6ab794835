//! Loading and querying trades, beside DuckDB.

use std::fs::File;
use std::path::Path;
use std::time::Instant;

use rustix::fs::{Advice, fadvise};
use sworn_client::PublicKey;
use sworn_query::Question;
use sworn_store::{Asker, Store};

use super::data::Data;
use super::{Comparison, answer};
use crate::Outcome;
use crate::process::{Cost, Running, disk, measure, output, sworn};
use crate::python::python;

/// A time is the median of this many, and the two engines take turns.
const LOADS: usize = 3;
const ANSWERS: usize = 11;

struct Query {
    name: &'static str,
    ours: &'static str,
    /// Where DuckDB needs other words, the quickest that were found.
    theirs: Option<&'static str>,
    target: f64,
}

const CHEAP: [Query; 3] = [
    Query {
        name: "Range aggregate",
        ours: "SELECT count(*), sum(size), avg(price) FROM trades WHERE price BETWEEN 100.37 AND 200.73",
        theirs: None,
        target: 5.0,
    },
    Query {
        name: "Group by symbol",
        ours: "SELECT symbol, avg(price), sum(size) FROM trades GROUP BY symbol ORDER BY 1",
        theirs: None,
        target: 5.0,
    },
    Query {
        name: "Per-minute series",
        ours: "SELECT window_start, avg(price), sum(size) FROM TUMBLE(trades, time, INTERVAL '1 minute') GROUP BY 1",
        theirs: Some(
            "SELECT minute * 60000000, price, size FROM (SELECT epoch_us(time) // 60000000 AS minute, avg(price) AS price, sum(size) AS size FROM trades GROUP BY 1) ORDER BY 1",
        ),
        target: 5.0,
    },
];
const RANGE_BY_SYMBOL: Query = Query {
    name: "Price range by symbol",
    ours: "SELECT symbol, count(*), sum(size) FROM trades WHERE price BETWEEN 100.37 AND 200.73 GROUP BY symbol ORDER BY 1",
    theirs: None,
    target: 1.0,
};
const UNINDEXED: Query = Query {
    name: "Filter with no index",
    ours: "SELECT count(*), avg(price) FROM trades WHERE size BETWEEN 100 AND 200",
    theirs: None,
    target: 1.0 / 20.0,
};

/// No summary serves it.
const SCAN: &str = "SELECT symbol, sum(price * size) FROM trades WHERE size % 3 = 1 GROUP BY 1";

/// Adds the comparisons that are made on `data`. Returns what `ingest` cost, and a reader's full scan.
pub(super) fn compare(
    data: Data,
    dir: &Path,
    comparisons: &mut Vec<Comparison>,
) -> Outcome<[Cost; 2]> {
    data.write(&dir.join("trades.csv"))?;
    let contest = Contest { data, dir };
    let (ingest, theirs) = contest.load()?;
    let mut add = |work: String, unit, [ours, theirs]: [f64; 2], target| {
        eprintln!("{}: {work}: {ours:.1} and {theirs:.1} {unit}", data.name());
        comparisons.push(Comparison { work, data: data.name(), unit, ours, theirs, target });
    };
    let mut in_process = Vec::from([&CHEAP[0], &RANGE_BY_SYMBOL]);
    if data == Data::Small {
        add("Load the CSV".into(), "s", [ingest.seconds, theirs], 1.0);
    } else if data != Data::Unrelated {
        add("Load the CSV".into(), "s", [ingest.seconds, theirs], 1.0);
        for query in &CHEAP {
            add(format!("{}, whole process", query.name), "ms", contest.open(query)?, query.target);
        }
        in_process = Vec::from_iter(CHEAP.iter().chain([&RANGE_BY_SYMBOL, &UNINDEXED]));
    }
    for query in in_process.iter().filter(|_| matches!(data, Data::Usual | Data::Unrelated)) {
        add(format!("{}, warm", query.name), "ms", contest.warm(query)?, query.target);
    }
    if data == Data::Usual {
        let sizes = [disk(&dir.join("pub"))?, disk(&dir.join("trades.csv"))?];
        let explained = contest.query(&format!("EXPLAIN {}", UNINDEXED.ours))?;
        if !explained.contains("index") || !explained.contains("size") {
            return Err(format!("EXPLAIN names no index to add:\n{explained}").into());
        }
        output(sworn(
            dir,
            &["sql", "ALTER STREAM trades SET (index = 'price, size')", "--data", "pub"],
        ))?;
        add("That filter once it has an index, warm".into(), "ms", contest.warm(&UNINDEXED)?, 5.0);
        add("Disk, beside the CSV".into(), "MB", sizes.map(|size| size as f64 / 1e6), 1.0 / 0.7);
    }
    Ok([ingest, contest.scan()?])
}

struct Contest<'a> {
    data: Data,
    dir: &'a Path,
}

impl Contest<'_> {
    /// What `ingest` cost, and DuckDB's seconds.
    fn load(&self) -> Outcome<(Cost, f64)> {
        let ingest =
            ["ingest", "trades.csv", "--stream", "trades", "--index", "price", "--data", "pub"];
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for round in 0..if matches!(self.data, Data::Usual | Data::Small) { LOADS } else { 1 } {
            if round > 0 {
                std::fs::remove_dir_all(self.dir.join("pub"))?;
                std::fs::remove_file(self.dir.join("duck.db"))?;
            }
            self.chill(self.dir)?;
            ours.push(measure(sworn(self.dir, &ingest))?.0);
            theirs.push(self.duck("load", "trades.csv")?.0);
        }
        let bytes = ours.iter().map(|cost| cost.bytes).fold(0.0, f64::max);
        let seconds = median(ours.iter().map(|cost| cost.seconds).collect());
        Ok((Cost { seconds, bytes }, median(theirs)))
    }

    /// Each engine's milliseconds to open its files and answer.
    fn open(&self, query: &Query) -> Outcome<[f64; 2]> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ANSWERS {
            self.chill(self.dir)?;
            let start = Instant::now();
            let rows = self.query(query.ours)?;
            ours.push(start.elapsed().as_secs_f64());
            let (seconds, expected) = self.duck("open", query.theirs.unwrap_or(query.ours))?;
            theirs.push(seconds);
            answer::check(query.name, &rows, &expected)?;
        }
        Ok([ours, theirs].map(|seconds| 1e3 * median(seconds)))
    }

    /// Each engine's milliseconds to answer again. Sworn proves and verifies anew each time.
    fn warm(&self, query: &Query) -> Outcome<[f64; 2]> {
        let store = Store::open(&self.dir.join("pub"))?;
        let (key, mut ours) = (PublicKey::from(store.key().clone()), Vec::new());
        for _ in 0..ANSWERS {
            let start = Instant::now();
            let proof = store.prove(&Question::parse(query.ours)?, Asker::OWNER)?;
            sworn_client::verify(proof, &key, Some(query.ours))?;
            ours.push(start.elapsed().as_secs_f64());
        }
        let (theirs, expected) = self.duck("warm", query.theirs.unwrap_or(query.ours))?;
        answer::check(query.name, &self.query(query.ours)?, &expected)?;
        Ok([1e3 * median(ours), 1e3 * theirs])
    }

    fn scan(&self) -> Outcome<Cost> {
        output(sworn(self.dir, &["sql", "GRANT SELECT ON trades TO PUBLIC", "--data", "pub"]))?;
        let key = output(sworn(self.dir, &["key", "--data", "pub"]))?;
        let (_server, url) = Running::serve(sworn(self.dir, &["serve", "--data", "pub"]))?;
        Ok(measure(sworn(self.dir, &["query", SCAN, "--server", &url, "--key", &key]))?.0)
    }

    fn query(&self, sql: &str) -> Outcome<String> {
        output(sworn(self.dir, &["query", sql, "--format", "csv", "--data", "pub"]))
    }

    /// The seconds that a job of `duck.py` took, and its rows.
    fn duck(&self, job: &str, argument: &str) -> Outcome<(f64, String)> {
        self.chill(self.dir)?;
        let printed = output(python(self.dir, "duck.py", &[job, "duck.db", argument]))?;
        let (seconds, rows) = printed.split_once('\n').unwrap_or((&printed, ""));
        Ok((seconds.parse()?, rows.into()))
    }

    /// Puts the files under `path` out of the page cache, if that is to be cold.
    fn chill(&self, path: &Path) -> Outcome {
        match (self.data, path.is_dir()) {
            (Data::Cold, true) => {
                std::fs::read_dir(path)?.try_for_each(|entry| self.chill(&entry?.path()))
            }
            (Data::Cold, false) => Ok(fadvise(File::open(path)?, 0, None, Advice::DontNeed)?),
            _ => Ok(()),
        }
    }
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
