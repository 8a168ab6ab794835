//! `sworn app import`: a site's earlier figures, by the day, in a stream beside those of its edges.

mod logs;
mod plausible;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use sworn_client::Client;
use sworn_cookie::site::Site;
use sworn_cookie::{App, IMPORTED};
use sworn_edge::Controller;
use sworn_files::{Input, Reading, Survey};
use sworn_store::{Step, Store, Writer};
use sworn_types::{Batch, Field, Timestamp, Type, Value};

use crate::directory::Directory;
use crate::failure::Failure;
use crate::report::{self, waiting};
use crate::target::Data;

const TEXTS: [&str; 4] = ["zone", "origin", "trait", "value"];
const NUMBERS: [&str; 7] =
    ["views", "visits", "scripted_views", "seconds", "scripted_visits", "engaged_visits", "events"];
/// The trait of a day's totals,
const TOTAL: &str = "total";
/// and that of a row whose value is the times that an import covered.
const SPAN: &str = "span";

#[derive(Args)]
pub(crate) struct Import {
    /// The application
    name: String,
    /// Access logs, or the ZIP file of Plausible's full export
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The site's own name, by which a log tells a visit from a move within it
    #[arg(long, value_name = "NAME", value_parser = super::edge::host)]
    host: Option<String>,
    #[command(flatten)]
    data: Data,
}

/// What the inputs come to.
struct History<'a> {
    site: &'a Site,
    /// The times that have figures already.
    taken: Vec<Range<Timestamp>>,
    /// Those of the inputs.
    spans: Vec<Range<Timestamp>>,
    /// By the start of a day, a trait and its value.
    days: BTreeMap<(Timestamp, &'static str, Option<String>), Figures>,
    /// How many of the inputs' rows were of times that are taken, and from when to when.
    skipped: Option<(u64, Range<Timestamp>)>,
}

/// One for each of [`NUMBERS`], if it was measured.
type Figures = [Option<i64>; NUMBERS.len()];

/// One row of a survey.
struct Record<'a>(&'a [Field], Vec<Value>);

impl Import {
    pub(super) fn run(self) -> Result<(), Failure> {
        let store = Store::open(&self.data.dir)?;
        let app = Controller::new(store.clone()).app(&self.name)?;
        let lack = || Failure::invalid(format!("{} has no table [site] in its file", app.name));
        let (site, stream) =
            (app.site.as_ref().ok_or_else(lack)?, format!("{}_{IMPORTED}", app.name));
        let unpack = |path: &PathBuf| Input::open(path)?.unpack(&Reading::default());
        let mut inputs = self.files.iter().map(unpack).collect::<Result<Vec<_>, _>>()?.concat();
        // Rotation leaves empty logs.
        inputs.retain(|input| input.bytes() > 0);

        let taken = taken(&store, &app.name, &stream)?;
        let mut history =
            History { site, taken, spans: Vec::new(), days: BTreeMap::new(), skipped: None };
        let origin = match inputs.iter().any(plausible::is_table) {
            true => plausible::read(inputs, &mut history).map(|()| "plausible")?,
            false => logs::read(inputs, self.host.as_deref(), &mut history).map(|()| "logs")?,
        };
        let totals = Vec::from_iter(history.days.iter().filter(|(key, _)| key.1 == TOTAL));
        let views = totals.iter().filter_map(|it| it.1[0]).fold(0, i64::saturating_add);
        let news =
            format!("{stream}: added the figures of {} days, with {views} views", totals.len());
        if let Some((count, Range { start, end })) = &history.skipped {
            report::note(format_args!(
                "warning: left out {count} rows between {start} and {end}, as their times or a part of their days have figures already"
            ));
        }
        if !history.days.is_empty() {
            let writer = Writer::open(&store, waiting)?;
            writer.write_all(history.steps(&app, &stream, origin)?)?;
            crate::sql::tidy(&writer);
        }
        report::note(news);
        Ok(())
    }
}

/// The times of earlier imports, and all from the first view that an edge counted.
fn taken(
    store: &std::sync::Arc<Store>,
    app: &str,
    stream: &str,
) -> Result<Vec<Range<Timestamp>>, Failure> {
    let client = Client::own(Directory(store.clone()), store.key().clone().into(), None);
    let column = |stream: &str, sql: String| match store.snapshot()?.find(stream)? {
        Some(_) => Ok(client.query(&sql)?.verified().table.rows.concat()),
        None => Ok::<_, Failure>(Vec::new()),
    };
    let pages = format!("{app}_pages");
    let first = column(&pages, format!("SELECT min(ts) FROM {pages}"))?;
    let spans = column(stream, format!("SELECT value FROM {stream} WHERE trait = '{SPAN}'"))?;
    let span = |value: &Value| {
        let text = value.to_string();
        let (start, end) = text.split_once('/').unzip();
        let end = end.map_or(Some(Timestamp::clamped(i128::MAX)), Timestamp::parse)?;
        Some(Timestamp::parse(start.unwrap_or(&text))?..end)
    };
    Ok(first.iter().chain(&spans).filter_map(span).collect())
}

impl History<'_> {
    /// Whether a row of these times is new.
    fn admits(&mut self, times: &Range<Timestamp>) -> bool {
        let is_taken = self.taken.iter().any(|it| it.start < times.end && times.start < it.end);
        if is_taken {
            let (count, all) = self.skipped.get_or_insert((0, times.clone()));
            (*count, *all) = (*count + 1, all.start.min(times.start)..all.end.max(times.end));
        }
        !is_taken
    }

    fn add(&mut self, day: Timestamp, name: &'static str, value: Option<String>, figures: Figures) {
        for (own, more) in self.days.entry((day, name, value)).or_default().iter_mut().zip(figures)
        {
            *own = own.iter().copied().chain(more).reduce(i64::saturating_add);
        }
    }

    /// One write, so that rows and their spans go in together or not at all.
    fn steps(self, app: &App, stream: &str, origin: &str) -> Result<[Step; 2], Failure> {
        let fields = [Field::new("ts", Type::TIMESTAMP)].into_iter();
        let fields = fields.chain(TEXTS.map(|name| Field::new(name, Type::Text)));
        let fields =
            Vec::from_iter(fields.chain(NUMBERS.map(|name| Field::new(name, Type::Integer))));
        let spans = self.spans.iter().map(|Range { start, end }| {
            ((*start, SPAN, Some(format!("{start}/{end}"))), Figures::default())
        });
        let row = |((day, name, value), figures): ((Timestamp, &str, Option<String>), Figures)| {
            let texts =
                [self.site.zone_name.as_str(), origin, name].map(|it| Value::Text(it.into()));
            let figures = figures.map(|it| it.map_or(Value::Null, Value::Integer));
            [
                &[Value::Timestamp(day)],
                &texts[..],
                &[value.map_or(Value::Null, Value::Text)],
                &figures,
            ]
            .concat()
        };
        let rows = Vec::from_iter(self.days.into_iter().chain(spans).map(row));
        let types = Vec::from_iter(fields.iter().map(|field| field.ty));
        let rows =
            Batch::from_rows(&types, &rows).ok_or(Failure::invalid("a date is out of range"))?;
        let columns =
            Vec::from_iter(fields.iter().map(|it| format!("{} {}", it.name, it.ty))).join(", ");
        let sums = NUMBERS.map(|name| format!("sum({name})")).join(", ");
        let script = format!(
            "CREATE STREAM IF NOT EXISTS {stream} ({columns}) WITH (time = 'ts', purposes = '{}');
            CREATE ROLLUP IF NOT EXISTS {stream}_sums AS SELECT trait, value, {sums} FROM {stream} GROUP BY 1, 2",
            app.purposes
        );
        Ok([Step::Script(script), Step::Append(stream.to_owned(), fields, rows)])
    }
}

impl Record<'_> {
    /// Hands `take` each row of the input at `place`.
    fn each(
        survey: &Survey,
        place: usize,
        mut take: impl FnMut(Record<'_>),
    ) -> Result<(), Failure> {
        survey.read_input(place, &|_| {}, |rows| {
            (0..rows.rows()).for_each(|row| take(Record(survey.fields(), rows.row(row))));
            Ok(())
        })
    }

    fn get(&self, name: &str) -> &Value {
        self.0.iter().position(|it| it.name == name).map_or(&Value::Null, |place| &self.1[place])
    }

    fn text(&self, name: &str) -> Option<&str> {
        if let Value::Text(text) = self.get(name) {
            Some(text.as_str()).filter(|it| !it.is_empty())
        } else {
            None
        }
    }

    fn number(&self, name: &str) -> Option<i64> {
        if let Value::Integer(number) = *self.get(name) { Some(number) } else { None }
    }

    fn time(&self, name: &str) -> Option<Timestamp> {
        if let Value::Timestamp(time) = *self.get(name) { Some(time) } else { None }
    }
}
