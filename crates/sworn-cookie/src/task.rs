//! A task of an application, and the facts about a request that any task can read.

use sworn_query::Task;
use sworn_types::{Field, Type};

/// The first column of each of an application's streams: when the period began.
pub const TIME_COLUMN: &str = "ts";

/// A task, and the stream that it fills.
#[derive(Debug)]
pub struct NamedTask {
    /// The stream's name.
    pub stream: String,
    /// The stream's columns.
    pub fields: Vec<Field>,
    /// What it counts.
    pub task: Task,
    /// Whether it needs what a cookie's features say.
    pub reads_features: bool,
    /// What its rows wait for, if anything.
    pub hold: Option<Hold>,
}

/// What rows wait for at the aggregator, until their day ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// All the groups leave together, once they have this many visits. Each stays exact.
    Batches(u64),
    /// A group leaves once its first number is at least this. If it never is, `other` replaces
    /// its texts, but for so many first ones.
    Crowds(u64, usize),
}

impl NamedTask {
    pub(crate) fn new(app: &str, name: &str, task: Task, hold: Option<Hold>) -> Self {
        let fields = [vec![Field::new(TIME_COLUMN, Type::TIMESTAMP)], task.fields()].concat();
        Self { stream: format!("{app}_{name}"), fields, task, reads_features: false, hold }
    }
}

/// A boolean that every request has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It is a page view: a tab asked for a page, and the origin gave it one.
    Navigation,
    /// A program sent it.
    Bot,
    /// It has a valid cookie.
    Consent,
    /// It is a visitor's first page of the day,
    FirstToday,
    /// or of the month.
    FirstThisMonth,
    /// It is a visitor's first page of the day, and they have come on an earlier one.
    Returned,
}

impl Fact {
    /// In the order of their columns.
    pub const ALL: [Self; 6] = [
        Self::Navigation,
        Self::Bot,
        Self::Consent,
        Self::FirstToday,
        Self::FirstThisMonth,
        Self::Returned,
    ];

    pub(crate) fn name(self) -> &'static str {
        ["navigation", "bot", "consent", "first_today", "first_this_month", "returned"]
            [self as usize]
    }
}
