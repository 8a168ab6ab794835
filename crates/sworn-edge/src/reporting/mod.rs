//! From what an edge or a switch counts to reports that the aggregator has acknowledged.

mod cut;
mod meter;
mod outbox;
mod reporter;

pub(crate) use self::meter::{Meter, Tally};
pub(crate) use self::reporter::{Destination, Reporter};
