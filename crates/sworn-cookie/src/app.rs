//! One version of an application: its features, its dimensions and its tasks.

use std::time::Duration;

use serde::Deserialize;
use sworn_query::Partial;
use sworn_types::{Field, Timestamp, Type, Value};

use crate::counters::Counter;
use crate::dimension::Dimension;
use crate::feature::{Domain, Feature};
use crate::groups::Groups;
use crate::packing::{Packing, Visits};
use crate::sealed::Day;
use crate::site::{Site, rollups};
use crate::slots::Slots;
use crate::task::{Fact, NamedTask, TIME_COLUMN};

/// The stream of this name has a site's figures from before it was counted.
pub const IMPORTED: &str = "imported";
/// The stream of this name counts what did not go as it should.
pub(crate) const HEALTH: &str = "health";
/// A held row has the time of its day's start, and a day can have 25 hours.
const HELD_SECONDS: u64 = 26 * 3600;

/// What an application's file says. A row of `requests` has a value for each feature, each
/// dimension and each [`Fact`], in that order.
#[derive(Debug)]
pub struct App {
    /// The start of its streams' names.
    pub name: String,
    /// What an edge can read.
    pub mode: Mode,
    /// Its streams' option `purposes`.
    pub purposes: String,
    /// The fewest visitors that any region has within a cookie's lifetime.
    pub audience: u64,
    /// How often an edge reports, unless it does so for each request.
    pub forward: Option<Duration>,
    /// How often its keys change.
    pub rotate: Duration,
    /// How long a cookie lasts.
    pub lifetime: Duration,
    /// The fewest blind cookies whose sum leaves an edge.
    pub min_batch: u32,
    /// How long an edge waits for that many.
    pub hold: Duration,
    /// Where reports go, unless that is to the controller's own aggregator.
    pub aggregator: Option<String>,
    /// In order of name.
    pub features: Vec<Feature>,
    /// In order of name.
    pub dimensions: Vec<Dimension>,
    /// In order of name.
    pub tasks: Vec<NamedTask>,
    /// What `[site]` says, if the file has that.
    pub site: Option<Site>,
    /// Where a blind cookie keeps what the tasks need.
    pub slots: Slots,
    /// Where a token does.
    pub packing: Packing,
    /// For each column of `requests`, whether a task reads it.
    pub is_read: Vec<bool>,
}

/// The kind of cookie that holds the features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The edge reads it.
    #[default]
    Sealed,
    /// The edge adds it to others, and cannot read it.
    Blind,
}

impl App {
    /// Adds `visits`, as the group `key`, to the tasks that tokens are counted for.
    pub fn count_visits(&self, key: u64, visits: &Visits, groups: &mut Groups) {
        let (packing, mut row) = (&self.packing, vec![Value::Null; self.is_read.len()]);
        packing.keys.iter().for_each(|place| {
            row[place.feature] = self.features[place.feature].value(place.code(key))
        });
        row[self.features.len() + self.dimensions.len() + Fact::Consent as usize] =
            Value::Boolean(true);
        let spread = |id: usize| {
            let place = packing.measures.iter().position(|place| place.feature == id)?;
            let Partial { count, sum, bounds } = visits.measures[place];
            let Domain::Number { min, .. } = self.features[id].domain else { return None };
            let bounds =
                bounds.map(|(least, most)| (least.saturating_add(min), most.saturating_add(min)));
            let sum = sum.saturating_add(i128::from(min) * i128::from(count));
            Some(Partial { count, sum, bounds })
        };
        packing.tasks.iter().for_each(|&place| {
            groups.add_spread(place, &self.tasks[place].task, &row, visits.count, spread)
        });
    }

    /// Its own tasks, and then its site's. A report names a task by its place here.
    pub fn all_tasks(&self) -> impl Iterator<Item = &NamedTask> + Clone {
        self.tasks.iter().chain(self.site.iter().flat_map(|site| &site.tasks))
    }

    /// The day that has `time`, in its site's zone or else in UTC.
    pub fn day(&self, time: Timestamp) -> Day {
        let offset = self.site.as_ref().map_or(0, |site| site.zone.offset(time.nanos()));
        Day::of(Timestamp::clamped(time.nanos() + offset))
    }

    /// Whether a task reads a fact.
    pub fn reads(&self, fact: Fact) -> bool {
        self.is_read[self.features.len() + self.dimensions.len() + fact as usize]
    }

    /// Whether a task counts visitors, so that cookies need a day.
    pub fn counts_visitors(&self) -> bool {
        [Fact::FirstToday, Fact::FirstThisMonth, Fact::Returned]
            .into_iter()
            .any(|fact| self.reads(fact))
    }

    /// Whether a task tells page views from other requests.
    pub fn counts_views(&self) -> bool {
        self.site.is_some() || self.reads(Fact::Navigation) || self.counts_visitors()
    }

    /// Whether a request's row depends on its answer. If not, counting need not wait for the origin.
    pub fn needs_answers(&self) -> bool {
        let mut dimensions = self.dimensions.iter().zip(&self.is_read[self.features.len()..]);
        self.counts_views() || dimensions.any(|(own, &is_read)| is_read && own.keeps_any_path())
    }

    /// The features in the cookie that an edge can read.
    pub fn sealed_features(&self) -> &[Feature] {
        if self.mode == Mode::Sealed { &self.features } else { &[] }
    }

    /// The name and the columns of the stream that counts what did not go as it should.
    pub fn health(&self) -> (String, Vec<Field>) {
        let first = [Field::new(TIME_COLUMN, Type::TIMESTAMP), Field::new("device", Type::Text)];
        let counters = Counter::ALL.map(|counter| Field::new(counter.name(), Type::Integer));
        (format!("{}_{HEALTH}", self.name), first.into_iter().chain(counters).collect())
    }

    /// The name and the columns of each of its streams, in order of name.
    pub fn streams(&self) -> Vec<(String, Vec<Field>)> {
        let tasks = self.all_tasks().map(|task| (task.stream.clone(), task.fields.clone()));
        let mut streams = Vec::from_iter(tasks.chain([self.health()]));
        streams.sort_by(|a, b| a.0.cmp(&b.0));
        streams.dedup();
        streams
    }

    /// The statements that make its streams, or add what they lack. An option is set again only
    /// if it differs from that of the version `before`, so the owner's own changes stand.
    pub fn script(&self, before: Option<&Self>) -> String {
        // Each write seals the last block again, and these streams have many small writes.
        let statements = |(stream, fields): (String, Vec<Field>)| {
            let options = |app: &Self| {
                let is_held = app.all_tasks().any(|it| it.stream == stream && it.hold.is_some());
                let period = app.forward.unwrap_or_default().as_secs();
                let lateness = if is_held { HELD_SECONDS } else { period + 2 };
                [
                    format!("purposes = '{}'", app.purposes),
                    format!("lateness = '{lateness} seconds'"),
                ]
            };
            let changed = before
                .into_iter()
                .flat_map(options)
                .zip(options(self))
                .filter(|(old, new)| old != new);
            let changed = String::from_iter(changed.map(|(_, option)| format!(", SET ({option})")));
            let column =
                |Field { name, ty }: &Field| format!("\"{}\" {ty}", name.replace('"', "\"\""));
            let columns = Vec::from_iter(fields.iter().map(column));
            format!(
                "CREATE STREAM IF NOT EXISTS \"{stream}\" ({}) WITH (time = '{TIME_COLUMN}', block = '512', idle = '5 seconds', checkpoints = '100000', {});\n\
                 ALTER STREAM \"{stream}\" ADD IF NOT EXISTS {}, SET (application = '{}'){changed};\n",
                columns.join(", "),
                options(self).join(", "),
                columns.join(", ADD IF NOT EXISTS "),
                self.name,
            )
        };
        let rollups = self.site.as_ref().map(rollups);
        self.streams().into_iter().map(statements).chain(rollups).collect()
    }
}
