//! Commands: the only way in which a stream changes.

use sworn_query::Alteration;
use sworn_types::{Batch, Field, RowSet, Timestamp};
use sworn_verify::{Settings, View};

use crate::amend::Cause;
use crate::covers::Prepared;
use crate::definition::Definition;
use crate::tune::Tuning;

/// One change to a stream.
#[derive(Clone, Debug)]
pub enum Command {
    /// Starts the stream.
    Create(Definition),
    /// Changes its columns or options.
    Alter(Alteration),
    /// Appends rows, whose columns have these names and types. A column that they lack is null.
    /// If the stream evolves, it first gains or widens the columns that they need.
    Append(Vec<Field>, Batch),
    /// Appends rows that have every column of the schema, and numbers them.
    Admit(Batch),
    /// Gives the stream the column `_weight`, unless it has that.
    Weigh,
    /// Replaces its options.
    Configure(Settings),
    /// Replaces what a view declares to its readers.
    Declare(View),
    /// Stores the last block as it stands, so that the same write can read it.
    Flush,
    /// Takes out the rows with these numbers, as an amendment.
    Remove(RowSet, Cause),
    /// Lets anyone read the stream, or no longer.
    Publish(bool),
    /// Builds the covers that the layout asks for and the stream lacks.
    Cover,
    /// Takes covers that were built off the write path.
    Attach(Prepared),
    /// Takes up and lets go of learned roll-ups and covers.
    Tune(Tuning),
    /// Does what the time calls for: expires rows, and moves the clock.
    Tick,
    /// Keeps time with the stream's other partitions: its clock, and when a timely row last came.
    Follow(Option<Timestamp>, Option<Timestamp>),
    /// Takes the clock back to what the partition's own rows give, as an erasure in it does.
    Rewind,
    /// Removes every row, and ends the stream.
    Drop,
}
