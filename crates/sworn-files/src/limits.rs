//! The limits that every input is held to.

use sworn_types::schema::MAX_COLUMNS;

/// The longest record, without its line end.
pub(crate) const MAX_RECORD_BYTES: usize = 1 << 20;
/// The most columns, which leaves room for the three that a stream can add.
pub(crate) const MAX_FIELDS: usize = MAX_COLUMNS - 3;
/// The most objects and arrays around a JSON value.
pub(crate) const MAX_DEPTH: usize = 32;

/// A packed file may unpack to this much, plus [`MAX_RATIO`] times its size.
pub(crate) const FREE_BYTES: u64 = if cfg!(test) { 1 << 20 } else { 256 << 20 };
pub(crate) const MAX_RATIO: u64 = 200;
pub(crate) const MAX_MEMBERS: usize = if cfg!(test) { 100 } else { 20_000 };
/// The most that a row group's dictionaries and a page of each column may take together.
pub(crate) const MAX_PAGES_BYTES: u64 = 1 << 30;

/// How many times its own size an Arrow input's values may take. Nulls, views and dictionaries
/// let a few bytes stand for any number; the densest plain column, of booleans, comes to 64.
pub(crate) const MAX_EXPANSION: u64 = 128;
/// The most that one compressed batch may stand for. It is held in memory.
pub(crate) const MAX_INFLATED_BYTES: u64 = 256 << 20;
/// The most that one batch and its dictionaries may take, or a whole Arrow file.
pub(crate) const MAX_HELD_BYTES: usize = 1 << 30;
