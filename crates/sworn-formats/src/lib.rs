//! Internal to Sworn: files in and out.
//!
//! A [`Survey`] reads its inputs twice. The first pass looks at every value, to find the
//! columns' types and any bad row before a single row is stored; the second makes batches.
//! Both cut an input into chunks of whole records and parse those on all cores.
//!
//! A syntax (`delimited`, `jsonl`, `arrow`) only finds records and hands their values, as
//! written, to a visitor (`tally` in the first pass, `convert` in the second). `source` and
//! `dialect` pick the syntax.
//!
//! A [`Feed`] cuts an input that has no end yet into pieces, each of which a survey can read.

mod access_log;
mod arrow;
mod convert;
mod datum;
mod delimited;
mod dialect;
mod error;
mod feed;
mod infer;
mod input;
mod jsonl;
mod names;
mod number;
mod parallel;
mod printable;
mod record;
mod rules;
mod scalar;
mod source;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod write;

pub use access_log::{TIME_KEYS, log_times};
pub use error::{Error, Misfit, Problem};
pub use feed::{Feed, Piece};
pub use input::Input;
pub use printable::printable;
pub use rules::Options;
pub use survey::Survey;
pub use write::{Format, RowWriter, UnknownFormat, write_rows};
