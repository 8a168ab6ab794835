//! Why policy could not be set.

use sworn_query::schema::SchemaError;
use sworn_query::{Refusal, SqlError};

/// Why policy could not be set.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum PolicyError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "{0:?} cannot name a purpose; use words of letters, digits and underscores with dots between them, such as analytics.reporting"
    )]
    Purpose(String),
    #[error("there is no option named {option:?}; the options are {known}")]
    NoSuchOption { option: String, known: String },
    #[error("the option {option} takes {takes}")]
    OptionValue { option: String, takes: &'static str },
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error(transparent)]
    Sql(#[from] SqlError),
}

impl PolicyError {
    pub(crate) fn takes(option: &str, takes: &'static str) -> Self {
        Self::OptionValue { option: option.to_owned(), takes }
    }

    pub(crate) fn unknown(option: &str, known: &[&str]) -> Self {
        Self::NoSuchOption { option: option.to_owned(), known: known.join(", ") }
    }
}
