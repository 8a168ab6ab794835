//! Loading a table of many kinds of column, beside DuckDB.

use std::path::Path;

use super::Comparison;
use crate::Outcome;
use crate::process::{disk, measure, output, sworn};
use crate::python::python;

/// A fortnight of a video service's plays. `pick(k, n)` is skewed towards the first of `n` values.
const PLAYS: &str = "
    CREATE TEMP MACRO chance(i, k) AS hash(i * 32 + k) / 18446744073709551616;
    CREATE TEMP MACRO pick(i, k, n) AS (n * pow(chance(i, k), 3))::BIGINT;
    CREATE TEMP TABLE plays AS SELECT
        make_timestamp(1767225600000000 + i * 120960 + (chance(i, 0) * 900000)::BIGINT) AS started,
        'region-' || pick(i, 1, 60) AS region, 'player ' || pick(i, 2, 12) AS player,
        ['tv', 'phone', 'laptop', 'console'][1 + pick(i, 3, 3)] AS screen,
        ['free', 'basic', 'family'][1 + pick(i, 4, 2)] AS plan,
        '/watch/' || left(sha256(pick(i, 5, 8000)::TEXT), 10) AS title,
        CASE WHEN chance(i, 6) < 0.3 THEN 'list ' || pick(i, 7, 500) END AS came_from,
        CASE WHEN chance(i, 8) < 0.1 THEN 'offer-' || pick(i, 9, 30) END AS offer,
        chance(i, 10) < 0.25 AS has_subtitles, [480, 720, 1080, 2160][1 + pick(i, 11, 3)] AS height,
        pick(i, 12, 7200) AS seconds, pick(i, 13, 20) AS stalls, (chance(i, 14) * 15000)::BIGINT AS kbps,
        (pick(i, 15, 1999) / 100)::DECIMAL(6, 2) AS paid, round(chance(i, 16), 3) AS watched,
        (hash(i // 300, pick(i, 17, 50)) % 500000)::BIGINT AS household
    FROM range(10000000) t(i);
    COPY plays TO 'plays.csv'; COPY plays TO 'plays.parquet'";

/// Writes `plays.csv` and `plays.parquet`.
pub(crate) fn make_plays(dir: &Path) -> Outcome {
    output(python(dir, "duck.py", &["make", ":memory:", PLAYS])).map(drop)
}

pub(super) fn compare(dir: &Path) -> Outcome<Vec<Comparison>> {
    make_plays(dir)?;
    let compared = |work: &str, unit, [ours, theirs]: [f64; 2], target| Comparison {
        work: work.into(),
        data: "Events",
        unit,
        ours,
        theirs,
        target,
    };
    let mut comparisons = Vec::new();
    for (file, work) in [("plays.csv", "Load the CSV"), ("plays.parquet", "Load the Parquet")] {
        let (data, database) = (format!("{file}.pub"), format!("{file}.db"));
        std::fs::File::open(dir.join(file))?.sync_all()?;
        let (ours, _) =
            measure(sworn(dir, &["ingest", file, "--stream", "plays", "--data", &data]))?;
        let theirs = output(python(dir, "duck.py", &["load", &database, file]))?.parse()?;
        comparisons.push(compared(work, "s", [ours.seconds, theirs], 1.0));
    }
    let sizes = [disk(&dir.join("plays.parquet.pub"))?, disk(&dir.join("plays.parquet"))?];
    comparisons.push(compared(
        "Disk, beside the Parquet",
        "MB",
        sizes.map(|it| it as f64 / 1e6),
        0.8,
    ));
    Ok(comparisons)
}
