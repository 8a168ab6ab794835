//! Commands: the only way in which a stream changes.

use sworn_query::{Alteration, Batch, Field};

use crate::covers::Prepared;
use crate::definition::Definition;

/// One change to a stream.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "commands are applied one by one, not kept")]
pub enum Command {
    /// Starts the stream.
    Create(Definition),
    /// Changes its columns or options.
    Alter(Alteration),
    /// Appends rows, whose columns have these names and types. A column that they lack is null.
    /// If the stream evolves, it first gains or widens the columns that they need.
    Append(Vec<Field>, Batch),
    /// Lets anyone read the stream, or no longer.
    Publish(bool),
    /// Builds the covers that the layout asks for and the stream lacks.
    Cover,
    /// Takes covers that were built off the write path.
    Attach(Prepared),
    /// Does what the time calls for: expires rows, and moves an idle clock.
    Tick,
    /// Removes every row, and ends the stream.
    Drop,
}
