//! The hashes of trees that are in columns.
//!
//! Such a tree is one Merkle tree for each column, all of one shape. A proof goes down those of the
//! columns that it needs, together, and says nothing of the others. They meet only at the top.

use std::ops::Range;

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::summary::{ColumnSummary, MAX_ROWS};
use sworn_types::{Summary, Type};

use crate::hash::{Commitment, Hash, Salt, Tag};

/// One column of a node: the hash that binds its cells, and their summary.
pub type Strand = (Hash, ColumnSummary);

/// The hash of a page.
pub fn page_hash(salt: &Salt, page: &[u8]) -> Hash {
    Hash::of(Tag::Page, &[salt, page])
}

/// The hash of one column of a branch whose halves have these `rows`. Its `record` is the strand
/// of each half that has any.
pub fn branch_hash(rows: [u64; 2], record: &[u8]) -> Hash {
    Hash::of(Tag::ColumnBranch, &[rows.map(u64::to_be_bytes).as_flattened(), record])
}

/// Writes one column of a node of this many rows.
pub fn write_strand((hash, summary): &Strand, ty: Type, rows: u64, w: &mut Writer) {
    hash.encode(w);
    summary.encode(ty, rows, w);
}

/// Reads one.
pub fn read_strand(ty: Type, rows: u64, r: &mut Reader<'_>) -> Result<Strand, Malformed> {
    Ok((Hash::decode(r)?, ColumnSummary::decode(ty, rows, r)?))
}

impl Commitment {
    /// The node that has these columns, of which there must be some.
    pub fn of_strands(rows: u64, strands: impl IntoIterator<Item = Strand>) -> Self {
        let (mut hashes, columns): (Vec<_>, _) = strands.into_iter().unzip();
        Self { hash: hashes.remove(0), rest: hashes, summary: Summary { rows, columns } }
    }

    /// The column at `place` in its summary.
    pub fn strand(&self, place: usize) -> Strand {
        (*self.hash_of(place), self.summary.columns[place])
    }

    /// The one hash over all its columns, which is what a state or a cover commits to.
    pub fn top(&self, types: &[Type]) -> Hash {
        self.top_of(0..types.len(), types)
    }

    /// The one hash that binds all of a block or a spine node, in either form.
    pub fn digest(&self, types: &[Type]) -> Hash {
        if self.is_in_columns() { self.top(types) } else { self.hash }
    }

    fn top_of(&self, places: Range<usize>, types: &[Type]) -> Hash {
        match halves(&places) {
            Some(halves) => pair(halves.map(|half| self.top_of(half, types))),
            None => tip(&self.strand(places.start), types[places.start], self.summary.rows),
        }
    }

    /// Writes the columns at `wanted` places, which are in order, with the hashes that lead from
    /// them to the [`top`](Self::top).
    pub fn open_top(&self, types: &[Type], wanted: &[usize], w: &mut Writer) {
        w.uint(self.summary.rows);
        w.list(wanted, |&place, w| w.size(place));
        let mut pending = Vec::from([Range { start: 0, end: types.len() }]);
        while let Some(places) = pending.pop() {
            match halves(&places) {
                _ if !wanted.iter().any(|it| places.contains(it)) => {
                    self.top_of(places, types).encode(w)
                }
                Some([left, right]) => pending.extend([right, left]),
                None => write_strand(
                    &self.strand(places.start),
                    types[places.start],
                    self.summary.rows,
                    w,
                ),
            }
        }
    }
}

/// Reads what [`Commitment::open_top`] wrote: the places of some columns, the first always among
/// them, then those columns, and the top that they lead to.
pub(crate) fn read_top(
    types: &[Type],
    r: &mut Reader<'_>,
    read: &mut dyn FnMut(Type, u64, &mut Reader<'_>) -> Result<Strand, Malformed>,
) -> Result<(Vec<usize>, Commitment, Hash), Malformed> {
    let (rows, wanted): (u64, Vec<usize>) = (r.uint()?, r.list(types.len(), Reader::uint)?);
    let is_sound = (1..=MAX_ROWS).contains(&rows)
        && wanted.first() == Some(&0)
        && wanted.is_sorted_by(|a, b| a < b)
        && wanted.last() < Some(&types.len());
    is_sound.then_some(()).ok_or(Malformed::Invalid("list of columns"))?;

    fn climb(
        (places, wanted): (Range<usize>, &[usize]),
        r: &mut Reader<'_>,
        tip: &mut dyn FnMut(usize, &mut Reader<'_>) -> Result<Hash, Malformed>,
    ) -> Result<Hash, Malformed> {
        match halves(&places) {
            _ if wanted.is_empty() => Hash::decode(r),
            None => tip(places.start, r),
            Some([left, right]) => {
                let (before, after) =
                    wanted.split_at(wanted.partition_point(|&it| it < right.start));
                Ok(pair([climb((left, before), r, tip)?, climb((right, after), r, tip)?]))
            }
        }
    }
    let mut strands = Vec::new();
    let top = climb((0..types.len(), &wanted), r, &mut |place, r| {
        let strand = read(types[place], rows, r)?;
        strands.push(strand);
        Ok(tip(&strand, types[place], rows))
    })?;
    Ok((wanted, Commitment::of_strands(rows, strands), top))
}

/// Splits more than one thing as RFC 6962 does: the left half is the largest power of two.
pub fn halves(things: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = things.start + things.len().next_power_of_two() / 2;
    (things.len() > 1).then_some([things.start..middle, middle..things.end])
}

fn tip(strand: &Strand, ty: Type, rows: u64) -> Hash {
    Hash::of_encoded(Tag::ColumnRoot, |w| {
        ty.encode(w);
        w.uint(rows);
        write_strand(strand, ty, rows, w);
    })
}

fn pair([left, right]: [Hash; 2]) -> Hash {
    Hash::of(Tag::ColumnPair, &[&left.0, &right.0])
}
