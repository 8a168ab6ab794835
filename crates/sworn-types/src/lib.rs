//! Internal to Sworn: values, schemas, columns, summaries and the codec.
//!
//! A [`Schema`] gives each column a [`Type`]. A [`Batch`] holds rows as [`Column`]s, and a
//! [`Summary`] is what those rows look like from outside. All bytes go through [`codec`], and
//! [`format`] numbers their versions.
//!
//! This crate is pure, and a part of the trusted base.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod batch;
pub mod codec;
mod column;
pub mod decimal;
pub mod format;
mod partition;
mod row_set;
pub mod schema;
pub mod summary;
pub mod sync;
pub mod time;
mod types;
mod value;

pub use batch::Batch;
pub use column::{Column, ColumnBuilder, Dictionary};
pub use decimal::Decimal;
pub use partition::Partition;
pub use row_set::RowSet;
pub use schema::{Field, Schema};
pub use summary::{Outline, Summary};
pub use time::{Interval, Timestamp};
pub use types::{TimeUnit, Type, UnknownType};
pub use value::{Cell, Value, bytes_to_wide, double_to_word, wide_to_bytes, word_to_double};
