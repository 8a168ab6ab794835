//! `peers`: Sworn beside DuckDB and Spark, on the same cores and data.

mod answer;
mod campaigns;
mod data;
mod duck;
pub(crate) mod events;

use std::fmt::Write;

use self::data::Data;
use crate::Outcome;
use crate::python::{in_project, plot};
use crate::scorecard::Scorecard;

const PAGE: &str = "docs/design/speed.md";
/// The table goes between these lines of the page.
const MARKS: [&str; 2] = ["<!-- scripts/bench peers -->\n", "<!-- end -->\n"];

/// One cost, as Sworn and its peer had it.
struct Comparison {
    work: String,
    data: &'static str,
    unit: &'static str,
    ours: f64,
    theirs: f64,
    /// The least that theirs should be, as a multiple of ours.
    target: f64,
}

pub(crate) fn run(scorecard: &mut Scorecard) -> Outcome {
    let mut comparisons = Vec::new();
    let mut costs = Vec::new();
    let scratch = || tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"));
    for data in Data::ALL {
        costs.push(duck::compare(data, scratch()?.path(), &mut comparisons)?);
    }

    comparisons.extend(events::compare(scratch()?.path())?);
    comparisons.extend(campaigns::compare(scratch()?.path())?);

    let mut table = String::from("\n| Data | Work | Sworn | Peer | Peer ÷ Sworn | Target |\n");
    table += "|---|---|---|---|---|---|\n";
    let mut points = Vec::new();
    for Comparison { work, data, unit, ours, theirs, target } in comparisons {
        let ratio = theirs / ours;
        scorecard.at_least(&format!("{data}: {work}"), ratio, target, "times");
        let [ours, theirs, shown, least] = [ours, theirs, ratio, target].map(two_digits);
        let shown = if ratio < target { format!("**{shown}, missed**") } else { shown };
        writeln!(
            table,
            "| {data} | {work} | {ours} {unit} | {theirs} {unit} | {shown} | {least} |"
        )?;
        if unit != "MB" {
            points.push(vec![work, data.into(), ratio.to_string(), target.to_string()]);
        }
    }

    let [[usual, usual_scan], [large, large_scan], ..] = &costs[..] else {
        return Err("too few sets of data".into());
    };
    let more = Data::Large.rows() as f64 / Data::Usual.rows() as f64;
    scorecard.under(
        "time a row, at 100 million to 10",
        large.seconds / usual.seconds / more,
        1.25,
        "times",
    );
    scorecard.under("memory, at 100 million to 10", large.bytes / usual.bytes, 1.25, "times");
    for (rows, scan) in [(10, usual_scan), (100, large_scan)] {
        scorecard.under(
            &format!("a reader's memory, on {rows} million"),
            scan.bytes / 1e6,
            100.0,
            "MB",
        );
    }
    let [few, many, reads_few, reads_many] =
        [usual, large, usual_scan, large_scan].map(|cost| two_digits(cost.bytes / 1e6));
    writeln!(
        table,
        "\n`ingest` peaks at {few} MB of memory for 10 million rows, and {many} MB for 100 million. \
         A reader that scans them all takes {reads_few} MB and {reads_many} MB.\n"
    )?;
    print!("{table}");

    let page = std::fs::read_to_string(in_project(PAGE))?;
    let (before, rest) = page.split_once(MARKS[0]).ok_or("the page has no place for the table")?;
    let (_, after) = rest.split_once(MARKS[1]).ok_or("the page's table has no end")?;
    std::fs::write(in_project(PAGE), [before, MARKS[0], &table, MARKS[1], after].concat())?;
    plot("ratios", &points, "speed")
}

/// With at least two significant digits.
fn two_digits(figure: f64) -> String {
    format!("{figure:.0$}", (1.0 - figure.log10().floor()).max(0.0) as usize)
}
