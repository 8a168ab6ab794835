//! Internal to Sworn: types, batches, summaries, and SQL from text to answer.
//!
//! This crate does no I/O and reads no clock.

mod batch;
pub mod codec;
mod column;
mod decimal;
pub mod schema;
pub mod time;
mod types;
mod value;

pub use batch::Batch;
pub use column::{Column, ColumnBuilder};
pub use decimal::Decimal;
pub use schema::{Field, Schema};
pub use time::{Interval, Timestamp};
pub use types::{TimeUnit, Type, UnknownType};
pub use value::{Cell, Value, double_to_word, wide_to_bytes};
