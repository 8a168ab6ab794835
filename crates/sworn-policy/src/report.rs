//! What a write has to tell whoever made it.

use std::collections::BTreeSet;

use sworn_protocol::OutcomeBody;
use sworn_record::fields;

use crate::error::{Error, Result};
use crate::user::User;

/// What a write came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The token of each user that it created.
    pub tokens: Vec<String>,
    /// The signed receipt of each erasure.
    pub receipts: Vec<String>,
    /// The lines that `SHOW` statements gave.
    pub shown: Vec<String>,
    /// What each statement matched or changed, for a person to read.
    pub notices: Vec<String>,
    /// What policy did with the rows that it brought.
    pub tally: Tally,
    /// What a file of consents has met, until a notice says so.
    pub(crate) matched: Matched,
}

/// What policy did with some rows as they came.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Rows that were not stored, as no granted view needs them,
    pub unneeded: u64,
    /// as they were erased with their subject or outlived its retention,
    pub erased: u64,
    /// or as an overloaded server kept only a sample.
    pub shed: u64,
    /// Rows that name no subject, in a stream that has subjects.
    pub without_subject: u64,
    /// Columns whose values were not stored, as no granted view needs them.
    pub unneeded_columns: BTreeSet<String>,
}

impl Tally {
    /// Adds that of more rows.
    pub fn add(&mut self, mut other: Self) {
        self.unneeded = self.unneeded.saturating_add(other.unneeded);
        self.erased = self.erased.saturating_add(other.erased);
        self.shed = self.shed.saturating_add(other.shed);
        self.without_subject = self.without_subject.saturating_add(other.without_subject);
        self.unneeded_columns.append(&mut other.unneeded_columns);
    }

    /// Fails if any of the rows had been erased.
    pub fn refuse_erased(&self) -> Result<()> {
        if self.erased == 0 { Ok(()) } else { Err(Error::Erased(self.erased)) }
    }

    /// How many rows were not stored.
    pub fn left_out(&self) -> u64 {
        self.unneeded + self.erased + self.shed
    }
}

fields!(Report { tokens, receipts, shown, notices, tally; ..Self::default() });
fields!(Tally { unneeded_columns, unneeded, erased, shed, without_subject });

/// `1 row`, `2 rows`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl From<Report> for OutcomeBody {
    fn from(Report { tokens, receipts, shown, notices, .. }: Report) -> Self {
        Self { tokens, receipts, shown, notices }
    }
}

/// What some changes of consent met, in all of a stream's partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Matched {
    pub(crate) subjects: u64,
    /// How many of those have rows,
    pub(crate) known: u64,
    /// and how many those are.
    pub(crate) rows: u64,
    /// How many rows entered views,
    pub(crate) entered: u64,
    /// and how many left them.
    pub(crate) left: u64,
    /// How many of the changes bear on earlier rows,
    pub(crate) of_past: u64,
    /// and how many had already ended.
    pub(crate) ended: u64,
}

impl Matched {
    pub(crate) fn outcome(&self) -> String {
        format!("{} matched {}", counted(self.subjects, "subject"), counted(self.rows, "row"))
    }

    /// Adds how many rows entered views, and how many left them.
    pub(crate) fn note(&mut self, [entered, left]: [u64; 2]) {
        self.add(Self { entered, left, ..Self::default() });
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.subjects += other.subjects;
        self.known += other.known;
        self.rows += other.rows;
        self.entered += other.entered;
        self.left += other.left;
        self.of_past += other.of_past;
        self.ended += other.ended;
    }

    /// A producer may not read the stream, so it is told nothing of rows or views.
    pub(crate) fn describe(&self, user: &User) -> String {
        let ended = if self.ended > 0 { "; warning: some consent had already ended" } else { "" };
        if !user.is_superuser {
            return format!("recorded for {}{ended}", counted(self.subjects, "subject"));
        }
        let remark = match self.subjects.saturating_sub(self.known) {
            _ if self.rows == 0 => {
                "; warning: no row has such a subject yet, so check the spelling".into()
            }
            _ if self.of_past == 0 => ", which stay as they are without INCLUDING PAST".into(),
            0 => String::new(),
            unknown => format!("; warning: {unknown} of them matched none"),
        };
        format!("{}{remark}{ended}{}", self.outcome(), moved([self.entered, self.left]))
    }
}

/// The end of a notice, from how many rows entered views and how many left them.
pub(crate) fn moved(counts: [u64; 2]) -> String {
    let changes = counts.into_iter().zip(["entered", "left"]).filter(|(count, _)| *count > 0);
    changes.map(|(count, verb)| format!("; {} {verb} views", counted(count, "row"))).collect()
}
