//! Why a command was refused, or could not be carried out.

use sworn_query::{FormulaError, SqlError};
use sworn_types::Type;
use sworn_types::schema::SchemaError;

use crate::tree::StorageError;

pub(crate) const MAX_NAME_BYTES: usize = 64;

/// Why a command was refused, or could not be carried out.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum SealError {
    #[error(
        "{0:?} cannot name a stream or a user; use up to {MAX_NAME_BYTES} letters, digits and underscores, and start with a letter"
    )]
    Name(String),
    #[error("a stream named {0:?} already exists")]
    Exists(String),
    #[error("there is no stream named {0:?}")]
    NoSuchStream(String),
    #[error("{0}")]
    Layout(&'static str),
    #[error("there is no option named {option:?}; the options are {known}")]
    NoSuchOption { option: String, known: String },
    #[error("the option {option} takes {takes}")]
    OptionValue { option: String, takes: &'static str },
    #[error("several columns hold times ({0}); name the event time in WITH (time = '…')")]
    SeveralTimes(String),
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error(transparent)]
    Rollup(SqlError),
    #[error("column {0:?} cannot be computed: {1}")]
    Formula(String, SqlError),
    #[error("row {row}: column {column:?} cannot be computed: {why}")]
    Computing { column: String, row: usize, why: FormulaError },
    #[error("column {0:?} is computed, so rows cannot bring it")]
    IsComputed(String),
    #[error(
        "the rows would add or widen column {0:?}, and the stream does not evolve; use ALTER STREAM"
    )]
    IsFixed(String),
    #[error("a value does not fit column {0:?}, which is {1}")]
    Misfit(String, Type),
    #[error("the stream holds a value that does not fit the wider type")]
    DoesNotFit,
    #[error("a row can have at most {0} MiB")]
    RowTooLarge(usize),
    #[error(transparent)]
    Storage(#[from] StorageError),
}
