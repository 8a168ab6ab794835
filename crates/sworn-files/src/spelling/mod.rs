//! Numbers and times in local spellings, rewritten as the plain ones that the passes read.
//!
//! `1.234` and `01/02/2026` mean nothing alone, so a spelling belongs to a column of an input.
//! A [`Study`] gathers `clues` from its values, `verdict` settles it or asks, and [`Respelled`]
//! applies it. An input whose first rows are plain skips all that, unless a later one is not.

mod clues;
mod respell;
mod study;
mod verdict;

use sworn_types::schema::same_name;

pub(crate) use self::respell::Respelled;
pub(crate) use self::study::Study;
pub(crate) use self::verdict::{Custom, Question};
use crate::notation::amounts::PERCENT;
use crate::notation::{Mark, Order, Times};

/// How the values of one column are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// With the unit of any that have one.
    Numbers(Mark, Option<&'static str>),
    Booleans,
    Times(Times),
}

impl Spelling {
    /// What a user may want to check, unless there was no choice.
    pub(crate) fn description(self) -> Option<String> {
        Some(match self {
            Self::Numbers(_, Some(PERCENT)) => "percentages, of which 12% is stored as 12".into(),
            Self::Numbers(mark, unit) => {
                let like = if mark == Mark::Point { "1,234.5" } else { "1.234,5" };
                unit.map_or(format!("numbers like {like}"), |it| {
                    format!("amounts in {it}, like {like}")
                })
            }
            Self::Booleans => return None,
            Self::Times(Times { uses_pattern: true, .. }) => "times by --time-format".into(),
            Self::Times(Times { count: Some(count), .. }) => count.description().into(),
            Self::Times(Times { order: Order::YearFirst, .. }) => return None,
            Self::Times(Times { order, .. }) => format!("{} dates", order.name()),
        })
    }
}

/// The columns of an input that are not plainly written.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Spellings(pub(crate) Vec<(String, Spelling)>);

impl Spellings {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Spelling> {
        self.0.iter().find(|(column, _)| same_name(column, name)).map(|(_, spelling)| *spelling)
    }

    pub(crate) fn use_pattern(&self) -> bool {
        self.0.iter().any(|it| matches!(it.1, Spelling::Times(Times { uses_pattern: true, .. })))
    }
}
