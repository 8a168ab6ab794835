//! The bytes of the places of some rows in a part of a file.

use std::ops::Range;

use sworn_types::RowSet;
use sworn_types::codec::{Malformed, Reader, Writer};

use super::PART_ROWS;

pub(crate) fn encode(places: &RowSet, w: &mut Writer) {
    w.list(places.ranges(), encode_range);
}

pub(crate) fn decode(r: &mut Reader<'_>) -> Result<RowSet, Malformed> {
    let places = RowSet::from_iter(r.list(PART_ROWS as usize, decode_range)?);
    (!places.meets(PART_ROWS, u64::MAX).0).then_some(places).ok_or(Malformed::Invalid("places"))
}

pub(super) fn encode_range(range: &Range<u64>, w: &mut Writer) {
    w.uint(range.start);
    w.uint(range.end - range.start);
}

pub(super) fn decode_range(r: &mut Reader<'_>) -> Result<Range<u64>, Malformed> {
    let start: u64 = r.uint()?;
    Ok(start..start.saturating_add(r.uint()?))
}
