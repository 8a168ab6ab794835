//! Internal to Sworn: types, batches, summaries, and SQL from text to answer.
//!
//! A [`Question`] is bound to one state of a stream as a [`Plan`]. The plan judges each
//! [`Summary`] by what the query still [`Need`]s from the rows behind it, and an [`Evaluation`]
//! folds summaries and [`Batch`]es of rows into a [`Table`].
//!
//! This crate does no I/O and reads no clock.

mod batch;
pub mod codec;
mod column;
mod decimal;
mod expr;
mod plan;
pub mod schema;
mod sql;
pub mod summary;
pub mod time;
mod types;
mod value;

pub use batch::Batch;
pub use column::{Column, ColumnBuilder};
pub use decimal::Decimal;
pub use expr::EvalError;
pub use plan::{Ends, Evaluation, Need, Plan, Rank, Table, Unanswered, Unjustified, Window};
pub use schema::{Field, Schema};
pub use sql::{Horizon, MAX_SQL_BYTES, Question, Select, SqlError, Statement};
pub use summary::{Outline, Summary};
pub use time::{Interval, Timestamp};
pub use types::{TimeUnit, Type, UnknownType};
pub use value::{Cell, Value, double_to_word, wide_to_bytes};
