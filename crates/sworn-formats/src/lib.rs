//! Internal to Sworn: files in and out.

mod printable;
mod write;

pub use printable::printable;
pub use write::{Format, UnknownFormat, write_rows};
