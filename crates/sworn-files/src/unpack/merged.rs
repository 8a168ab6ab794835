//! Merged cells, whose value holds for each of their rows unless it may be an amount.

use calamine::{DataRef, Dimensions};
use foldhash::HashMap;

use super::sheet::Place;
use crate::error::Problem;
use crate::limits::MAX_FIELDS;
use crate::names::{self, letters};
use crate::notation::Look;
use crate::reading::Merged;

/// The merged cells of a sheet, whose values are met row by row.
pub(super) struct Merges<'a> {
    /// By its first cell, the last of each region.
    regions: HashMap<Place, Place>,
    columns: Vec<Column>,
    choices: &'a [Merged],
}

#[derive(Clone, Default)]
struct Column {
    /// The rows above this one are under a region.
    covered_to: u32,
    /// What they get, as it is written in CSV. A region's value is in its first column alone.
    text: String,
    is_doubtful: bool,
    /// Whether the last text in it, which is its name if numbers follow, is that of labels.
    has_labels: bool,
}

impl<'a> Merges<'a> {
    pub(super) fn new(regions: &[Dimensions], choices: &'a [Merged]) -> Self {
        let regions = regions.iter().map(|region| (region.start, region.end)).collect();
        Self { regions, columns: vec![Column::default(); MAX_FIELDS], choices }
    }

    /// Whether a region hides the cell. Some programs keep a value there all the same.
    pub(super) fn covers(&self, (row, column): Place) -> bool {
        self.columns.get(column as usize).is_some_and(|it| row < it.covered_to)
    }

    /// Takes account of a cell that is not hidden, and is written as `text`.
    pub(super) fn note(&mut self, place @ (_, column): Place, value: &DataRef<'_>, text: &str) {
        if self.regions.is_empty() {
            return;
        }
        let unquoted = text.trim_matches('"');
        let look = match value {
            DataRef::Int(_) | DataRef::Float(_) => Look::Number,
            // A duration can be summed.
            DataRef::DateTime(time) if time.is_duration() => Look::Number,
            // An amount can have its currency's sign.
            _ => Look::of(unquoted.trim_matches(|c: char| !c.is_alphanumeric())),
        };
        let Some([own, others @ ..]) = self.columns.get_mut(column as usize..) else { return };
        if look == Look::Name {
            own.has_labels = names_labels(unquoted);
        }
        let Some(&(last_row, last_column)) = self.regions.get(&place) else { return };
        let covered_to = last_row.saturating_add(1);
        let chosen = |column| self.choices.iter().rfind(|choice| choice.column == column);
        let is_repeated = match chosen(Some(column)).or(chosen(None)) {
            _ if look != Look::Number => Some(true),
            Some(choice) => Some(choice.is_repeated),
            None => own.has_labels.then_some(true),
        };
        own.text = if is_repeated == Some(true) { text.to_owned() } else { String::new() };
        (own.covered_to, own.is_doubtful) = (covered_to, is_repeated.is_none());
        for other in others.iter_mut().take(last_column.saturating_sub(column) as usize) {
            *other = Column { covered_to, has_labels: other.has_labels, ..Column::default() };
        }
    }

    /// What stands in a cell that has no value of its own.
    pub(super) fn text_at(&self, place @ (_, column): Place) -> Result<&str, Problem> {
        match self.columns.get(column as usize).filter(|_| self.covers(place)) {
            Some(Column { is_doubtful: true, .. }) => Err(Problem::MergedNumber(letters(column))),
            merged => Ok(merged.map_or("", |it| &it.text)),
        }
    }
}

/// Whether a column's name says that its numbers are never summed.
fn names_labels(name: &str) -> bool {
    let words = names::words(name);
    matches!(
        Vec::from_iter(words.iter().map(String::as_str))[..],
        ["year" | "quarter" | "month" | "week" | "day"]
            | [.., "id" | "code" | "sku" | "zip"]
            | ["order" | "invoice" | "customer" | "account", "no" | "nr" | "number"]
    )
}
