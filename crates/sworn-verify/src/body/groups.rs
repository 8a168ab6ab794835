//! The roll-ups of format 1: one summary for each value of a column, or each minute of its times.

use sworn_types::codec::{Malformed, Reader};
use sworn_types::summary::Bounds;
use sworn_types::{Outline, Summary, Type};

use crate::hash::{Hash, Salt, Tag};

/// The most values of a roll-up.
const MAX_GROUPS: usize = 256;
const INVALID: Malformed = Malformed::Invalid("roll-up");

/// The hash of a roll-up with these encoded groups.
pub(super) fn hash(salt: &Salt, groups: &[u8]) -> Hash {
    Hash::of(Tag::Rollup, &[salt, groups])
}

/// A group's summary, and its value if that is too long for the summary's bounds.
pub(super) type Group<'r> = (Summary, Option<&'r [u8]>);

/// Reads the groups of a roll-up by `column`, one at a time.
pub(super) fn read_groups<'r>(
    types: &[Type],
    column: usize,
    r: &mut Reader<'r>,
) -> Result<impl Iterator<Item = Result<Group<'r>, Malformed>>, Malformed> {
    let count = Some(r.uint()?).filter(|count| (1..=MAX_GROUPS).contains(count)).ok_or(INVALID)?;
    Ok((0..count).map(move |_| {
        let summary = Summary::decode(types, r)?;
        let long = is_long(&summary, column).then(|| r.bytes()).transpose()?;
        Ok((summary, long))
    }))
}

/// A group as a query reads it.
pub(super) fn outline<'s>(
    summary: &'s Summary,
    column: usize,
    long: Option<&'s [u8]>,
) -> Outline<'s> {
    Outline { summary, ids: None, shared: long.map(|value| (column, value)) }
}

/// Whether a group's value is too long for its summary, and so follows that.
fn is_long(summary: &Summary, column: usize) -> bool {
    matches!(summary.columns[column].bounds, Bounds::Bytes(min, _) if min.is_cut())
}
