//! Which of a stream's rows came from files, so that no file goes in twice.
//!
//! Only row numbers are kept. A new file is compared with the rows themselves, so nothing here
//! outlives a row that is erased or expires, and such a row no longer counts.

mod comparison;
mod part;
pub(crate) mod places;
mod search;

use std::ops::Range;

use sworn_policy::User;
use sworn_policy::storage::Slot;
use sworn_types::RowSet;
use sworn_types::codec::{Malformed, Reader, Writer};

pub use self::comparison::{Verdict, compare_among};
pub use self::part::{PART_ROWS, Part, Parts};
use self::places::{decode_range, encode_range};
pub(crate) use self::search::Search;
use crate::catalogue::Catalogue;
use crate::error::Result;

/// Says that the rows of a write are from a file.
#[derive(Clone, Debug)]
pub struct Loading {
    /// Their places in their [`Part`].
    pub places: RowSet,
    /// A random number that all the writes of one command share.
    pub command: i64,
    /// The newest load that the file was compared with. With none, it goes in again on purpose.
    pub after: Option<u64>,
}

/// The rows that one write took from a file.
pub(crate) struct Load {
    places: RowSet,
    /// By partition, the numbers that they were given.
    numbers: Vec<Range<u64>>,
    /// Whether the asker may learn only that it has all of them.
    is_private: bool,
}

impl Loading {
    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        places::encode(&self.places, w);
        w.int(self.command);
        w.option(self.after, |after, w| w.uint(after));
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { places: places::decode(r)?, command: r.int()?, after: r.option(Reader::uint)? })
    }
}

/// Notes that the rows with these `numbers` are those at `places` of a file.
pub(crate) fn put_load(
    catalogue: &Catalogue,
    slot: Slot,
    (user, command): (&str, i64),
    places: &RowSet,
    numbers: &[Range<u64>],
) -> Result<()> {
    if numbers.iter().all(Range::is_empty) {
        return Ok(());
    }
    let record = Writer::collect(|w| {
        places::encode(places, w);
        w.list(numbers, encode_range);
    });
    catalogue.add_load(slot.0, user, command, &record)
}

/// The loads that are newer than the number `after`, but for those of one `command`. The stream's
/// partitions have given out the numbers below `ends`.
pub(crate) fn read_loads(
    catalogue: &Catalogue,
    Slot(stream): Slot,
    (after, command): (u64, i64),
    user: &User,
    may_read: bool,
    ends: &[u64],
) -> Result<Vec<Load>> {
    let mut loads = Vec::<Load>::new();
    for (is_own, record) in catalogue.loads(stream, after, command, user)? {
        let (places, numbers) = match record {
            Some(record) => Reader::whole(&record, |r| {
                Ok::<_, Malformed>((places::decode(r)?, r.list(ends.len(), decode_range)?))
            })?,
            // Format 1 did not say which rows its files brought, so any before the next load count.
            None => {
                let end = |(log, end): (usize, &u64)| {
                    let later = loads.iter().filter_map(|load| load.numbers.get(log));
                    later.filter(|it| !it.is_empty()).map(|it| it.start).min().unwrap_or(*end)
                };
                let numbers = Vec::from_iter(ends.iter().enumerate().map(|log| 0..end(log)));
                (first_places(&numbers), numbers)
            }
        };
        loads.push(Load { places, numbers, is_private: !(may_read || is_own) });
    }
    Ok(loads)
}

/// The places that the rows with these `numbers` would have had as one file.
pub(crate) fn first_places(numbers: &[Range<u64>]) -> RowSet {
    let rows: u64 = numbers.iter().map(|range| range.end - range.start).sum();
    std::iter::once(0..rows.min(PART_ROWS)).collect()
}
