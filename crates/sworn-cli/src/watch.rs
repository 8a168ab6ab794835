//! `sworn watch`: a continuous query, printed window by window.

use std::ops::Range;

use clap::Args;
use sworn_client::{PublicKey, Quality, Start, verdict};
use sworn_cluster::nats::{Sink, Subject};
use sworn_files::{Format, RowWriter};
use sworn_types::schema::same_name;
use sworn_types::{Field, Type, Value};
use sworn_verify::watch::{Update, UpdateKind};
use sworn_verify::{Shortfall, Verified};

use crate::failure::Failure;
use crate::nats::NatsFlags;
use crate::output::Output;
use crate::report;
use crate::target::{ReadFlags, Reader};

#[derive(Args)]
pub(crate) struct Watch {
    /// A SELECT with WINDOW SIZE and SLIDE EVERY, or from TUMBLE or HOP
    sql: String,
    #[command(flatten)]
    target: ReadFlags,
    /// Begin with the first window that has rows, and not the last to have closed
    #[arg(long)]
    from_start: bool,
    /// Stop after this many windows
    #[arg(long, value_name = "N")]
    updates: Option<u64>,
    #[command(flatten)]
    output: Output,
    /// Write each update to this NATS subject as JSON Lines, and not to standard output
    #[arg(long, value_name = "SUBJECT", conflicts_with_all = ["format", "raw"])]
    nats_subject: Option<Subject>,
    #[command(flatten)]
    nats: NatsFlags,
}

impl Watch {
    pub(crate) fn run(self) -> Result<(), Failure> {
        sworn_protocol::continuous(&self.sql).map_err(Failure::invalid)?;
        let format = self.output.running_format()?;
        self.nats.check(self.nats_subject.as_ref())?;
        let Reader { client, key, .. } = self.target.resolve()?;
        let sink = self.nats_subject.as_ref().map(|it| self.nats.sink(it)).transpose()?;
        let format = if sink.is_some() { Format::Jsonl } else { format };
        let start = if self.from_start { Start::Earliest } else { Start::Latest };
        let mut updates = client
            .watch(&self.sql, start)?
            .on_warning(|warning| report::note(format_args!("warning: {warning}")));
        let (shortfall, last, rate, is_incomplete) = Default::default();
        let writer = RowWriter::new(format);
        let mut printer = Printer { key, writer, sink, shortfall, last, rate, is_incomplete };
        let mut windows = 0;
        while self.updates != Some(windows)
            && let Some(update) = updates.next().transpose()?
            && printer.print(update.verified(), update.quality())?
        {
            windows += u64::from(update.is_new());
        }
        Ok(())
    }
}

struct Printer {
    key: PublicKey,
    writer: RowWriter,
    /// With none, rows go to standard output.
    sink: Option<Sink>,
    /// That of the last new window, once there has been an update.
    shortfall: Option<Option<Shortfall>>,
    /// The kind and the window of the last update that had a line.
    last: Option<(UpdateKind, Range<Value>)>,
    /// The sampling rate that was last stated.
    rate: Option<f64>,
    /// Whether a view of statistics was so at the last update.
    is_incomplete: Option<bool>,
}

impl Printer {
    /// Returns whether anyone is still reading.
    fn print(&mut self, update: &Verified<Update>, quality: Quality) -> Result<bool, Failure> {
        check_names(update)?;
        let own = (update.kind, update.window.clone());
        let (fields, rows) = lines(update, update.is_whole && self.last.as_ref() == Some(&own));
        self.last = (!rows.is_empty()).then_some(own).or(self.last.take());
        let is_read = self.write(&fields, &rows)?;
        if self.shortfall.is_none() {
            report::note(verdict::of_watch(&update.heads, quality, &self.key));
        }
        let rate = quality.sampling_rate();
        if self.rate.replace(rate).is_some_and(|before| before != rate) {
            report::note(verdict::accuracy(quality));
        }
        let mut views = update.heads.iter().filter_map(|it| it.claim.state.view.as_ref());
        let is_incomplete = views.any(|view| view.incomplete_before.is_some());
        match (self.is_incomplete.replace(is_incomplete), is_incomplete) {
            (Some(false), true) => report::note(
                "warning: the view is now incomplete: some figures lack late rows, consents, withdrawals or erasures",
            ),
            (Some(true), false) => report::note("the view is complete again"),
            _ => {}
        }
        let (start, end) = (&update.window.start, &update.window.end);
        if update.follows_gap {
            report::note(format_args!(
                "warning: windows before {start} are missing, as any rows of theirs expired before they were read"
            ));
        }
        if update.skipped > 0 {
            report::note(format_args!(
                "{} empty windows before {start} were passed over",
                update.skipped
            ));
        }
        match (self.shortfall.replace(update.shortfall).flatten(), update.shortfall) {
            (before, Some(why)) if before != Some(why) => {
                report::note(format_args!("warning: the window from {start} to {end} {why}"))
            }
            (Some(_), None) => {
                report::note(format_args!("the window from {start} to {end} is whole"))
            }
            _ => {}
        }
        Ok(is_read)
    }

    fn write(&mut self, fields: &[Field], rows: &[Vec<Value>]) -> Result<bool, Failure> {
        let Some(sink) = &mut self.sink else {
            return report::output(|out| self.writer.write(out, fields, rows));
        };
        let mut lines = Vec::new();
        self.writer.write(&mut lines, fields, rows).map_err(Failure::failed)?;
        if !lines.is_empty() {
            sink.send(lines)?;
        }
        Ok(true)
    }
}

fn bounds(update: &Update) -> [(&'static str, &Value); 2] {
    [("window_start", &update.window.start), ("window_end", &update.window.end)]
}

/// Refuses a column that would pass for one of those by which a reader applies the update.
fn check_names(update: &Update) -> Result<(), Failure> {
    for (place, Field { name, .. }) in update.table.fields.iter().enumerate() {
        let differs = |(own, bound): &(&str, &Value)| {
            same_name(name, own) && update.table.rows.iter().any(|row| row[place] != **bound)
        };
        if same_name(name, "_op") || bounds(update).iter().any(differs) {
            return Err(Failure::invalid(format!(
                "a watch gives a column {name:?} of its own, and the query's has other values; rename it with AS"
            )));
        }
    }
    Ok(())
}

/// An update's rows, each with its window's bounds, unless the query gives them, and its `_op`.
/// If it `repeats` the last one's window and `_op`, a line of nulls comes between them.
fn lines(update: &Update, repeats: bool) -> (Vec<Field>, Vec<Vec<Value>>) {
    let (own, window) = (&update.table.fields, &update.window);
    let ty =
        if matches!(window.start, Value::Integer(_)) { Type::Integer } else { Type::TIMESTAMP };
    let bounds = bounds(update);
    let added = Vec::from_iter(
        bounds.iter().filter(|(name, _)| !own.iter().any(|field| same_name(&field.name, name))),
    );
    let line = |row: &[Value], op: &str| {
        row.iter()
            .chain(added.iter().map(|(_, bound)| *bound))
            .cloned()
            .chain([Value::Text(op.into())])
            .collect()
    };
    let op = update.kind.name();
    let deleted = update.deleted.iter().map(|row| line(row, "delete"));
    let mut rows = Vec::from_iter(deleted.chain(update.table.rows.iter().map(|row| line(row, op))));
    // An answer that is replaced by one with no rows still needs a line to say so.
    if repeats || rows.is_empty() && update.kind != UpdateKind::Insert {
        let bound = |field: &Field| bounds.iter().find(|(name, _)| same_name(&field.name, name));
        let blank = |field| bound(field).map_or(Value::Null, |(_, bound)| (*bound).clone());
        rows.insert(0, line(&Vec::from_iter(own.iter().map(blank)), op));
    }
    let added =
        added.iter().map(|(name, _)| Field::new(*name, ty)).chain([Field::new("_op", Type::Text)]);
    (own.iter().cloned().chain(added).collect(), rows)
}
