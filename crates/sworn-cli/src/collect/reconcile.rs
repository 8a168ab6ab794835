//! `sworn app reconcile`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use sworn_client::verdict;
use sworn_files::Format;
use sworn_types::time::MINUTE;
use sworn_types::{Field, Timestamp, Type, Value};

use crate::failure::Failure;
use crate::report;
use crate::target::ReadFlags;

#[derive(Args)]
pub(crate) struct Reconcile {
    /// The application
    name: String,
    /// The origin's access logs: Common, Combined, or JSON Lines with a time
    #[arg(required = true)]
    logs: Vec<PathBuf>,
    /// The start of the period [default: the start of the log's first minute]
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Timestamp>,
    /// Its end [default: the end of the log's last minute]
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Timestamp>,
    /// table, csv or jsonl
    #[arg(long, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    target: ReadFlags,
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    Timestamp::parse(text).ok_or("write a time as 2026-03-01T09:00:00Z")
}

impl Reconcile {
    pub(super) fn run(self) -> Result<(), Failure> {
        let stream = format!("{}_health", self.name);
        sworn_engine::check_name(&stream)?;
        if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) {
            return Err(Failure::invalid("--from must be before --to"));
        }
        // By the start of each minute: the log's requests, the edges' and those of them that were lost.
        let mut minutes = BTreeMap::<Timestamp, [i64; 3]>::new();
        let minute =
            |time: Timestamp| Timestamp::clamped(time.nanos() - time.nanos().rem_euclid(MINUTE));
        for path in &self.logs {
            let unread = sworn_files::log_times(path, |time| {
                if self.from.is_none_or(|from| time >= from) && self.to.is_none_or(|to| time < to) {
                    minutes.entry(minute(time)).or_default()[0] += 1;
                }
            });
            if let (lines @ 1.., first) = unread.map_err(Failure::at(path))? {
                report::note(format_args!(
                    "warning: {}: left out the lines with no time: {lines}, from line {first} on",
                    path.display()
                ));
            }
        }
        let from = self.from.or(minutes.keys().next().copied());
        let to = self
            .to
            .or(minutes.keys().next_back().map(|last| Timestamp::clamped(last.nanos() + MINUTE)));
        let (from, to) = from.zip(to).ok_or_else(|| Failure::invalid(format!(
            "the log has no request in that period; it must be plain text, in the Common or Combined format, or JSON Lines with one of the keys {}",
            sworn_files::TIME_KEYS.join(", ")
        )))?;

        let reader = self.target.resolve()?;
        let answer = reader.query(&format!(
            "SELECT date_trunc('minute', ts), sum(requests)::integer, sum(lost)::integer FROM \"{stream}\" WHERE ts >= '{from}' AND ts < '{to}' GROUP BY 1"
        ))?;
        for row in &answer.verified().table.rows {
            if let [Value::Timestamp(start), Value::Integer(requests), Value::Integer(lost)] =
                row[..]
            {
                minutes.entry(start).or_default()[1..].copy_from_slice(&[requests - lost, lost]);
            }
        }
        let fields =
            ["logged", "counted", "lost", "difference"].map(|name| Field::new(name, Type::Integer));
        let row = |(start, &[logged, counted, lost]): (&Timestamp, &[i64; 3])| {
            let counts = [logged, counted, lost, counted - logged].map(Value::Integer);
            [&[Value::Timestamp(*start)], &counts[..]].concat()
        };
        let rows = Vec::from_iter(
            minutes.iter().filter(|(_, [logged, counted, _])| logged != counted).map(row),
        );
        if !rows.is_empty() {
            let fields = [&[Field::new("minute", Type::TIMESTAMP)], &fields[..]].concat();
            report::output(|out| sworn_files::write_rows(out, self.format, &fields, &rows))?;
        }
        report::note(verdict::of_answer(&answer, &reader.key));
        let [logged, counted, lost] =
            [0, 1, 2].map(|place| minutes.values().map(|counts| counts[place]).sum::<i64>());
        let totals = format!(
            "from {from} to {to}, the origin logged {logged} requests and the edges counted {counted}"
        );
        if logged != counted {
            let why = format!("they differ: {totals}, with {lost} more known to be lost");
            return Err(Failure::failed(why));
        }
        report::note(format_args!("they agree: {totals}"));
        Ok(())
    }
}
