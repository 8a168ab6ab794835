//! Internal to Sworn: files in and out.
//!
//! A [`Survey`] has two passes. The first looks at every value, to find the columns' types and any
//! bad row; the second makes batches. Both cut an input into chunks of whole records and read
//! those on all cores. A caller that can take rows back may have them from the first pass
//! [already](Survey::eagerly), and then mostly needs no second.
//!
//! The modules stand in layers, and none uses a later layer. To add a format of text, write a
//! syntax that hands its values to a `record::Visitor`, and have `dialect` pick it. A binary format
//! goes in `columnar`, where `Table::detect` picks it. A server runs that on what producers send, so
//! a format that only the command should parse, such as Parquet, is picked in `unpack`.

// 1. Limits, and what a user is told when something is wrong.
mod error;
mod limits;
mod printable;

// 2. One value or name: what it is, and how people write it.
mod addresses;
mod names;
mod notation;
mod value;

// 3. What a user or a stream has said of the inputs.
mod memory;
mod reading;
mod rules;

// 4. Bytes, taken out of archives and encodings, and the records in them.
mod encoding;
mod input;
mod parallel;
mod record;
mod unpack;

// 5. Syntaxes. Each only finds records, and hands over their values as written.
mod access_log;
mod columnar;
mod framing;
mod json;
mod table;

// 6. One input: which syntax it has, how its columns are spelled, and its chunks.
mod dialect;
mod source;
mod spelling;

// 7. What callers use: the two passes, the cutting of a live input into pieces, and output.
mod feed;
mod survey;
mod write;

#[cfg(test)]
mod tests;

pub use access_log::{TIME_KEYS, log_times};
pub use encoding::decode_text;
pub use error::{Doubt, Error, Misfit, Problem};
pub use feed::{Feed, Piece};
pub use input::Input;
pub use memory::Memory;
pub use notation::{Count, Mark, Order, TimeFormat, Zone};
pub use printable::printable;
pub use reading::{Delimiter, Encoding, HeaderLines, Merged, Reading, Rename};
pub use rules::{Options, Suspicion};
pub use survey::{Account, BadRow, Early, SetAside, Survey, TakeEarly};
pub use write::{ArrowStream, Format, RowWriter, UnknownFormat, write_rows};
