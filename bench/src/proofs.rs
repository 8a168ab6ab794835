//! `proofs`: the rate of sealing, the size of proofs and the memory of `ingest`.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use sworn_client::PublicKey;
use sworn_engine::{Definition, Memory, Moment, RootKey, Sealer};
use sworn_files::{Input, Options, Survey};
use sworn_query::Question;
use sworn_store::{Asker, Store};
use sworn_types::{Batch, Cell, Field, Schema};
use sworn_verify::{Layout, LayoutKind, Seed};

use crate::process::{disk, measure, output, sworn};
use crate::scorecard::Scorecard;
use crate::{Outcome, trades};

const ROWS: u64 = 10_000_000;
const WIDE_ROWS: usize = 100_000;
const ROUNDS: usize = 3;

/// A query whose last column is a sum of `size`.
struct Case {
    name: &'static str,
    sql: &'static str,
    /// Whether it counts the row with this number and price in cents, and how many rows it gives.
    counts: fn(u64, i64) -> bool,
    groups: usize,
    kilobytes: f64,
}

const CASES: [Case; 4] = [
    Case {
        name: "price-range sum",
        sql: "SELECT sum(size) FROM trades WHERE price BETWEEN 100.37 AND 200.73",
        counts: |_, cents| (10_037..=20_073).contains(&cents),
        groups: 1,
        kilobytes: 256.0,
    },
    Case {
        name: "group by symbol",
        sql: "SELECT symbol, avg(price), sum(size) FROM trades GROUP BY symbol",
        counts: |_, _| true,
        groups: 50,
        kilobytes: 16.0,
    },
    Case {
        name: "unfiltered window",
        sql: "SELECT avg(price), sum(size) FROM trades WINDOW SIZE 3333333",
        counts: |seq, _| seq >= ROWS - 3_333_333,
        groups: 1,
        kilobytes: 16.0,
    },
    Case {
        name: "per-minute series",
        sql: "SELECT window_start, avg(price), sum(size) FROM TUMBLE(trades, time, INTERVAL '1 minute') GROUP BY window_start",
        counts: |_, _| true,
        groups: 1440,
        kilobytes: 512.0,
    },
];

pub(crate) fn run(scorecard: &mut Scorecard) -> Outcome {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let csv = scratch.path().join("trades.csv");
    trades::write_csv(trades::generate(ROWS), &mut BufWriter::new(File::create(&csv)?))?;
    let survey = Survey::new(vec![Input::open(&csv)?], &Options::default(), &|_| {})?;
    let mut batches = Vec::new();
    survey.read(&|_| {}, |batch| {
        batches.push(batch);
        Outcome::Ok(())
    })?;

    let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    for _ in 0..ROUNDS {
        ours = ours.min(one_thread.install(|| seal(survey.fields(), batches.clone()))?);
        theirs = theirs.min(hash_with_tlog(&batches)?);
    }
    let nanos = |time: Duration| time.as_nanos() as f64 / ROWS as f64;
    println!(
        "{ROWS} trades; sealing takes {:.1} ns a row, and tlog_tiles {:.1}\n",
        nanos(ours),
        nanos(theirs)
    );
    scorecard.at_least(
        "rate of sealing on one thread, to tlog_tiles'",
        nanos(theirs) / nanos(ours),
        4.0,
        "times",
    );

    println!(
        "{:8}{:>12}{:>12}{}",
        "layout",
        "memory, MB",
        "disk/CSV",
        CASES.map(|case| format!("{:>24}", format!("{}, KB", case.name))).concat()
    );
    for layout in LayoutKind::ALL {
        let data = scratch.path().join(layout.to_string());
        let mut ingest = sworn(scratch.path(), &["ingest", "trades.csv", "--stream", "trades"]);
        ingest.args(["--index", "price", "--layout", &layout.to_string(), "--data"]).arg(&data);
        let megabytes = measure(ingest)?.0.bytes / 1e6;
        let sizes = CASES
            .iter()
            .map(|case| case.proof_kilobytes(&data, &batches))
            .collect::<Outcome<Vec<f64>>>()?;
        let cells: String = sizes.iter().map(|size| format!("{size:24.1}")).collect();
        println!(
            "{layout:8}{megabytes:12.0}{:12.2}{cells}",
            disk(&data)? as f64 / csv.metadata()?.len() as f64
        );
        std::fs::remove_dir_all(&data)?;

        scorecard.under(&format!("memory of ingest, {layout}"), megabytes, 500.0, "MB");
        for (place, (case, size)) in CASES.iter().zip(sizes).enumerate() {
            match (layout, place) {
                (LayoutKind::Auto, _) => {
                    scorecard.under(&format!("proof, {}", case.name), size, case.kilobytes, "KB")
                }
                (LayoutKind::Dmkd, 0) => {
                    scorecard.under(&format!("proof, {}, dmkd", case.name), size, 64.0, "KB")
                }
                _ => {}
            }
        }
    }
    widths(scratch.path(), scorecard)
}

/// What a question of two columns takes among a thousand, and among ten.
fn widths(dir: &Path, scorecard: &mut Scorecard) -> Outcome {
    for columns in [10, 1000] {
        let (mut rng, name) = (fastrand::Rng::with_seed(5), format!("wide{columns}"));
        let mut csv = BufWriter::new(File::create(dir.join("wide.csv"))?);
        writeln!(csv, "{}", Vec::from_iter((0..columns).map(|id| format!("c{id}"))).join(","))?;
        for _ in 0..WIDE_ROWS {
            let cells = (0..columns).map(|_| rng.u32(..10_000).to_string());
            writeln!(csv, "{}", Vec::from_iter(cells).join(","))?;
        }
        csv.flush()?;
        output(sworn(dir, &["ingest", "wide.csv", "--stream", &name, "--data", "wide"]))?;
    }
    let store = Store::open(&dir.join("wide"))?;
    for (what, sql) in [
        ("a scan", "SELECT sum(c7) FROM ? WHERE c3 < 5000"),
        ("a total", "SELECT sum(c3), max(c7) FROM ?"),
    ] {
        let kilobytes = |name| {
            let question = Question::parse(&sql.replace('?', name))?;
            Outcome::Ok(store.prove(&question, Asker::OWNER)?.len() as f64 / 1e3)
        };
        let (narrow, wide) = (kilobytes("wide10")?, kilobytes("wide1000")?);
        println!("{what} of 2 columns: {narrow:.1} KB among 10, and {wide:.1} KB among 1,000");
        scorecard.under(
            &format!("{what} of 2 columns among 1,000, to among 10"),
            wide / narrow,
            2.0,
            "times",
        );
    }
    Ok(())
}

/// The time to number, arrange, pack, summarise and hash the rows into a signed spine of blocks.
fn seal(fields: &[Field], batches: Vec<Batch>) -> Outcome<Duration> {
    let definition = Definition::new(
        Schema::new(fields, Some("time"))?,
        LayoutKind::Auto,
        &["price".into()],
        Layout::DEFAULT_BLOCK_ROWS,
    )?;
    let (signer, moment) = (
        RootKey::new(&[1; 32]).certify(&[2; 32], 1),
        Moment { now: SystemTime::now().into(), seed: Seed([3; 32]) },
    );
    let (mut storage, mut sealer, start) =
        (Memory::default(), Sealer::new("trades", None), Instant::now());
    for command in [sworn_engine::Command::Create(definition)]
        .into_iter()
        .chain(batches.into_iter().map(|rows| sworn_engine::Command::Append(fields.to_vec(), rows)))
    {
        sealer.apply(&mut storage, command, moment)?;
    }
    black_box(sealer.seal(&mut storage, &signer, moment)?);
    Ok(start.elapsed())
}

struct Hashes(Vec<tlog_tiles::Hash>);

impl tlog_tiles::HashReader for Hashes {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<tlog_tiles::Hash>, tlog_tiles::Error> {
        Ok(indexes.iter().map(|&index| self.0[index as usize]).collect())
    }
}

/// The time to append each row to an RFC 6962 log in memory. Encoding the rows is not counted.
fn hash_with_tlog(batches: &[Batch]) -> Outcome<Duration> {
    let mut records = Vec::new();
    for (batch, row) in
        batches.iter().flat_map(|batch| (0..batch.rows()).map(move |row| (batch, row)))
    {
        for column in batch.columns() {
            match column.cell(row) {
                Cell::Word(word) => records.extend(word.to_le_bytes()),
                Cell::Bytes(bytes) => records.extend(bytes),
                Cell::Null => return Err("a generated trade has a null".into()),
            }
        }
    }
    let (mut log, start) = (Hashes(Vec::with_capacity(2 * ROWS as usize)), Instant::now());
    for (number, record) in (0..).zip(records.chunks_exact(records.len() / ROWS as usize)) {
        let hashes = tlog_tiles::stored_hashes(number, record, &log)?;
        log.0.extend(hashes);
    }
    black_box(tlog_tiles::tree_hash(ROWS, &log)?);
    Ok(start.elapsed())
}

impl Case {
    /// The size of the proof, once its answer is verified and agrees with a scan of `batches`.
    fn proof_kilobytes(&self, data: &Path, batches: &[Batch]) -> Outcome<f64> {
        let store = Store::open(data)?;
        let proof = store.prove(&Question::parse(self.sql)?, Asker::OWNER)?;
        let answer =
            sworn_client::verify(proof, &PublicKey::from(store.key().clone()), Some(self.sql))?;
        let rows = &answer.verified().table.rows;
        let total: Option<i128> =
            rows.iter().map(|row| row.last()?.to_decimal()?.to_units(0)).sum();

        let trades = batches
            .iter()
            .flat_map(|batch| batch.columns()[2].words().iter().zip(batch.columns()[3].words()));
        let scanned: i64 = (0..)
            .zip(trades)
            .filter(|(seq, (cents, _))| (self.counts)(*seq, **cents))
            .map(|(_, (_, size))| size)
            .sum();
        if (rows.len(), total) != (self.groups, Some(scanned.into())) {
            return Err(format!(
                "{}: {} rows add up to {total:?}, and a scan to {scanned}",
                self.name,
                rows.len()
            )
            .into());
        }
        Ok(answer.proof().len() as f64 / 1e3)
    }
}
