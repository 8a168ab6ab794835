//! Why rows are collected, and on what legal basis.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use sworn_record::codec;

use crate::error::{Error, Result};

const MAX_BYTES: usize = 128;
/// Those of Article 6 of the GDPR. Only the first asks the subject.
const BASES: [&str; 6] = [
    "consent",
    "contract",
    "legal_obligation",
    "vital_interests",
    "public_task",
    "legitimate_interests",
];

/// A dotted name in lower case. `analytics` takes in `analytics.reporting`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Purpose(Arc<str>);

/// A purpose that a stream declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Declaration {
    pub(crate) purpose: Purpose,
    basis: &'static str,
}

impl Purpose {
    /// Whether `other` is this, or a part of it.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.strip_prefix(&*self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether either covers the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.covers(other) || other.covers(self)
    }
}

codec!(Purpose, |it, w| w.text(&it.0), |r| r.text().map(|text| Self(text.into())));

impl FromStr for Purpose {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match text.len() <= MAX_BYTES && text.trim().split('.').all(is_word) {
            true => Ok(Self(text.trim().to_ascii_lowercase().into())),
            false => Err(Error::Purpose(text.chars().take(MAX_BYTES).collect())),
        }
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Declaration {
    /// Reads a list such as `essential.service (contract), analytics`.
    pub(crate) fn parse_all(list: &str) -> Result<Vec<Self>> {
        let parse = |text: &str| {
            let (purpose, basis) = text
                .trim()
                .strip_suffix(')')
                .and_then(|text| text.split_once('('))
                .unwrap_or((text, BASES[0]));
            let known = BASES
                .into_iter()
                .find(|known| known.eq_ignore_ascii_case(&basis.trim().replace(' ', "_")));
            let unknown =
                || Error::Invalid(format!("a legal basis is one of {}", BASES.join(", ")));
            Ok(Self { purpose: purpose.parse()?, basis: known.ok_or_else(unknown)? })
        };
        list.split(',').filter(|text| !text.trim().is_empty()).map(parse).collect()
    }

    pub(crate) fn needs_consent(&self) -> bool {
        self.basis == BASES[0]
    }

    pub(crate) fn depth(&self) -> usize {
        self.purpose.0.len()
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.needs_consent() {
            self.purpose.fmt(f)
        } else {
            write!(f, "{} ({})", self.purpose, self.basis)
        }
    }
}
