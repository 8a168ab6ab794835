//! Verified answers.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use sworn_verify::{Quality, SignedHead, Verified};

use crate::value::Value;

/// An answer whose proof passed its check.
#[derive(Clone)]
pub struct Answer {
    verified: Verified<sworn_verify::Answer>,
    proof: Arc<Vec<u8>>,
    proof_size: u64,
    pub(crate) warnings: Vec<String>,
}

/// One row of an [`Answer`] or an [`Update`](crate::Update).
#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(pub(crate) &'a [sworn_types::Value]);

impl Answer {
    pub(crate) fn new(
        verified: Verified<sworn_verify::Answer>,
        proof: Vec<u8>,
        proof_size: u64,
    ) -> Self {
        Self { warnings: verified.warnings.clone(), verified, proof: proof.into(), proof_size }
    }

    /// The verifier's own form of it, with the columns' types and the signed states. That form can
    /// change in any release.
    pub fn verified(&self) -> &Verified<sworn_verify::Answer> {
        &self.verified
    }

    /// The SQL that this answers.
    pub fn question(&self) -> &str {
        &self.verified.sql
    }

    /// The names of the columns, which can repeat.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.verified.table.fields.iter().map(|field| field.name.as_str())
    }

    /// The rows, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.verified.table.rows.iter().map(|row| Row(row))
    }

    /// When the publisher last vouched that the streams had no newer rows.
    pub fn as_of(&self) -> SystemTime {
        as_of(&self.verified.heads)
    }

    /// Whether a `WINDOW SIZE` reaches past the retention, or before collection began.
    pub fn is_partial(&self) -> bool {
        self.verified.is_partial()
    }

    /// Whether it reads a view of statistics which signs that some figures are not up to date, as
    /// too few subjects stand behind their correction. [`warnings`](Self::warnings) says which.
    pub fn is_incomplete(&self) -> bool {
        self.verified.incomplete_views().next().is_some()
    }

    /// Its delay and its sampling rate.
    pub fn quality(&self) -> Quality {
        self.verified.quality
    }

    /// The proof, which holds the question and all that [`verify`](crate::verify) needs but the key. It is empty if
    /// the query had [`Outlets`](crate::Outlets).
    pub fn proof(&self) -> &[u8] {
        &self.proof
    }

    /// How many bytes the proof had.
    pub fn proof_size(&self) -> u64 {
        self.proof_size
    }

    /// What went wrong on the way: a server that failed before another answered, a mirror that
    /// says that it is behind, a history that could not be checked, a promise that was missed, or a
    /// view that is incomplete. These may quote servers, and are not verified.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

pub(crate) fn as_of(heads: &[SignedHead]) -> SystemTime {
    heads.iter().map(|signed| signed.claim.as_of).min().unwrap_or_default().into()
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer")
            .field("question", &self.question())
            .field("rows", &self.rows().len())
            .finish_non_exhaustive()
    }
}

impl<'a> Row<'a> {
    /// The value in a column, counted from 0.
    pub fn get(self, column: usize) -> Option<Value<'a>> {
        self.0.get(column).map(Value::new)
    }

    /// All the values, in order.
    pub fn values(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.0.iter().map(Value::new)
    }
}
