//! A view at work: which of its source's rows it shows, and how.

use foldhash::HashMap;
use sworn_query::{Mask, Projection, Statistics};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Cell, Column, ColumnBuilder, Schema, Timestamp, Type, Value};

use crate::blur::blur;
use crate::consent::{Released, SubjectRecord};
use crate::error::Result;
use crate::policy::{Policy, Verdict};
use crate::secret::Secret;
use crate::subject::Subject;
use crate::view::View;

/// A view, bound to one version of its source's schema.
#[derive(Debug)]
pub struct BoundView {
    /// Its definition.
    pub view: View,
    /// Its columns and its filter.
    pub projection: Projection,
    /// Its groups and aggregates, if it gives only statistics.
    pub statistics: Option<Statistics>,
    /// The source's schema.
    pub schema: Schema,
    /// The IDs of the columns that it reads, for its filter or its own columns.
    pub reads: Vec<usize>,
    masking: Secret,
    sampling: Secret,
}

/// Which of some rows a view may show.
#[derive(Debug, Default)]
pub struct VisibleRows {
    /// The place of each, and what its subject releases.
    pub rows: Vec<(u32, Released)>,
    /// How many of the others it would show, but that they have no subject.
    pub without_subject: u64,
}

impl BoundView {
    /// Binds `view` to its source's schema.
    pub fn new(view: View, schema: &Schema, policy: &Policy) -> Result<Self> {
        let projection = view.query()?.project(schema, view.width)?;
        let key = Secret::new(&view.key);
        let statistics = view.min_group.map(|_| view.statistics(schema, policy)).transpose()?;
        let grouped = statistics.as_ref().map(Statistics::reads);
        let mut reads =
            [projection.reads(), projection.condition.reads(), grouped.unwrap_or_default()]
                .concat();
        reads.sort_unstable();
        reads.dedup();
        Ok(Self {
            masking: key.derive("mask"),
            sampling: key.derive("sample"),
            view,
            projection,
            statistics,
            schema: schema.clone(),
            reads,
        })
    }

    /// Judges rows of the source, whose subjects have these records, by purpose, consent and
    /// the view's filter. To the filter, a column that is not released is null.
    pub fn visible_rows<'a>(
        &self,
        rows: &Batch,
        policy: &Policy,
        record: impl Fn(usize) -> Option<&'a SubjectRecord>,
    ) -> VisibleRows {
        let numbers = rows.columns()[SEQ].words();
        // `released` stays empty unless some subject withholds a column.
        let (mut allowed, mut released) = (Vec::with_capacity(numbers.len()), Vec::new());
        let mut nameless = Vec::new();
        // A verdict holds for a run of one subject's rows, up to the next change of terms.
        let mut last = (None, 0..0, Verdict::Undeclared);
        for (row, &number) in numbers.iter().enumerate() {
            let (number, record) = (number as u64, record(row));
            if record.map(std::ptr::from_ref) != last.0 || !last.1.contains(&number) {
                let verdict = match policy.verdict(&self.view.purpose, number, record) {
                    Verdict::Allowed(Some(ids), since)
                        if self.reads.iter().all(|&id| self.is_released(id, &ids)) =>
                    {
                        Verdict::Allowed(None, since)
                    }
                    verdict => verdict,
                };
                last = (
                    record.map(std::ptr::from_ref),
                    number..policy.next_change(number, record),
                    verdict,
                );
            }
            match &last.2 {
                Verdict::Allowed(_, since @ Some(_)) if self.time_of(rows, row) <= *since => {}
                Verdict::Allowed(columns, _) => {
                    allowed.push(row as u32);
                    if columns.is_some() {
                        released.resize(numbers.len(), None);
                        released[row].clone_from(columns);
                    }
                }
                Verdict::NoSubject => nameless.push(row),
                Verdict::Undeclared | Verdict::NoConsent => {}
            }
        }
        let meets = match self.withholding(rows, &released) {
            Some(rows) => self.projection.condition.test(&rows).0,
            None => self.projection.condition.test(rows).0,
        };
        allowed.retain(|&row| meets[row as usize]);
        let shown = allowed
            .into_iter()
            .map(|row| (row, released.get_mut(row as usize).and_then(Option::take)));
        VisibleRows {
            rows: shown.collect(),
            without_subject: nameless.into_iter().filter(|&row| meets[row]).count() as u64,
        }
    }

    /// Whether a reader of both views would learn more by pairing their rows, as their order,
    /// their times of arrival and their partitions allow.
    pub fn links_with(&self, other: &Self) -> bool {
        let is_within = |own: &Self, other: &Self| {
            own.projection.has_columns_within(&other.projection, other.has_rows_of(own))
        };
        let is_harmless = match (is_within(self, other), is_within(other, self)) {
            (true, true) => true,
            (true, false) => self.projection.is_filtered_within(&other.projection),
            (false, true) => other.projection.is_filtered_within(&self.projection),
            (false, false) => false,
        };
        !is_harmless && self.statistics.is_none() && other.statistics.is_none()
    }

    fn has_rows_of(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.view, &other.view);
        own.purpose == theirs.purpose
            && own.max_sample == 1.0
            && own.max_window.is_none_or(|own| theirs.max_window.is_some_and(|it| it <= own))
            && self.projection.has_rows_of(&other.projection)
    }

    /// The time of one of the source's rows.
    pub fn time_of(&self, rows: &Batch, row: usize) -> Option<Timestamp> {
        match rows.columns()[self.schema.time()].value(row) {
            Value::Timestamp(time) => Some(time),
            _ => None,
        }
    }

    /// Draws the view's sample from rows that have these weights already, and gives each row that
    /// it keeps its new weight. `offered` counts the rows that were drawn from before.
    pub fn sample(
        &self,
        weights: impl Iterator<Item = f64>,
        offered: u64,
    ) -> impl Iterator<Item = Option<f64>> {
        let least = 1.0 / self.view.max_sample;
        weights
            .zip(self.sampling.draws(offered))
            .map(move |(weight, draw)| (draw * least < weight).then_some(weight.max(least)))
    }

    /// The view's own columns, for rows of the source of which these columns are released.
    pub fn show(&self, rows: &Batch, released: &[Released]) -> Vec<Column> {
        let mask = |mask, inputs: &[Column]| match mask {
            Mask::Hash => self.hash(&inputs[0]),
            Mask::Blur => blur(&inputs[0], &inputs[1]),
        };
        self.projection.apply(self.withholding(rows, released).as_ref().unwrap_or(rows), &mask)
    }

    /// The rows with null in each cell that is not released, if there is any such.
    pub fn withholding(&self, rows: &Batch, released: &[Released]) -> Option<Batch> {
        let mut rows = released.iter().any(Option::is_some).then(|| rows.clone())?;
        for &id in &self.reads {
            let hides =
                |row: usize| released[row].as_ref().is_some_and(|ids| !self.is_released(id, ids));
            rows.replace(id, rows.columns()[id].hiding(hides));
        }
        Some(rows)
    }

    /// Windows need the time, so consent always releases that.
    fn is_released(&self, id: usize, released: &[usize]) -> bool {
        id == SEQ || id == self.schema.time() || released.contains(&id)
    }

    fn hash(&self, column: &Column) -> Column {
        let mut hashed = ColumnBuilder::new(Type::Text, column.words().len());
        let mut known = HashMap::default();
        for row in 0..column.words().len() {
            let hash = |value: Value| {
                let subject = Subject::of(&value)?;
                // A block is built again when it is read, and must come out as it was signed.
                let text = if self.view.is_of_format_1 {
                    subject.as_str().into()
                } else {
                    subject.canonical()
                };
                Some(hex::encode(self.masking.tag(text.as_bytes())))
            };
            match *known.entry(column.word(row)).or_insert_with(|| {
                hash(column.value(row)).map(|hash| hashed.intern(hash.as_bytes()))
            }) {
                Some(word) => hashed.extend([word]),
                None => hashed.push(Cell::Null),
            }
        }
        hashed.finish()
    }
}

/// A view's batch under one version of its schema, from its system columns and its own, if they fit.
pub fn assemble(
    schema: &Schema,
    types: &[Type],
    system: Vec<Vec<i64>>,
    own: Vec<Column>,
) -> Option<Batch> {
    let (mut system, mut own) = (system.into_iter(), own.into_iter());
    let column = |(id, &ty): (usize, &Type)| match schema.is_system(id) {
        true => {
            let column = Column::from_words(ty, system.next()?);
            Some(if schema.weight() == Some(id) {
                column.hiding(|row| column.words()[row] == 0)
            } else {
                column
            })
        }
        false => own.next()?.convert(ty),
    };
    types.iter().enumerate().map(column).collect::<Option<_>>().map(Batch::new)
}
