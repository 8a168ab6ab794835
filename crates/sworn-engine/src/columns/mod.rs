//! The stored form of a tree in columns, which is read by offset.
//!
//! After a fixed header and a directory comes a section for each column: the records of its
//! branches, all padded to one width, where each of its pages starts, and the pages. Records and
//! pages are as they travel, so proving is mostly copying. A cover ends with its root.
//!
//! ```text
//! tree    = 02 seed version rows leaf_rows columns (start width:byte)… end section… [trailer]
//! section = record… offset… page…
//! trailer = described root:commitment hash…    of a cover
//! ```
//!
//! Numbers take 4 bytes, little-endian. A column's section has the two strands of each branch in
//! preorder, padded to `width`, and where each page but the first starts.

mod build;
mod packing;
pub(crate) mod page;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::{Column, Type};
use sworn_verify::{Commitment, Hash, Salt, Seed};

pub(crate) use self::build::Section;
use crate::tree::{Blob, FIRST_READ, INVALID, StorageError};

/// The rows of a leaf, in any tree but that of a closed block. There, a leaf has as many as
/// [`BLOCK_LEAF_ROWS`], since dictionaries and hashes cost the same for few rows as for many.
pub(crate) const LEAF_ROWS: usize = 512;
pub(crate) const BLOCK_LEAF_ROWS: usize = 4096;
const HEADER_BYTES: usize = 49;
const ENTRY_BYTES: usize = 5;

/// All that decides a tree's bytes, besides its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The version of the schema that it is in.
    pub(crate) schema: usize,
    pub(crate) seed: Seed,
    pub(crate) rows: usize,
    /// Each leaf but the last has this many.
    pub(crate) leaf_rows: usize,
}

/// A stored tree in columns.
pub(crate) struct ColumnTree {
    blob: Arc<dyn Blob>,
    pub(crate) header: Header,
    columns: usize,
    /// The first bytes of the blob.
    start: Vec<u8>,
}

/// Some consecutive leaves, and the number in preorder of any branch over them.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) leaves: Range<usize>,
    branch: usize,
}

impl Header {
    pub(crate) fn root(&self) -> Span {
        Span { leaves: 0..self.rows.div_ceil(self.leaf_rows), branch: 0 }
    }

    pub(crate) fn rows_of(&self, leaves: &Range<usize>) -> Range<usize> {
        leaves.start * self.leaf_rows..self.rows.min(leaves.end * self.leaf_rows)
    }

    /// The rows of each leaf.
    pub(crate) fn leaves(self) -> impl Iterator<Item = Range<usize>> {
        self.root().leaves.map(move |leaf| self.rows_of(&(leaf..leaf + 1)))
    }

    pub(crate) fn salt(&self, place: usize, leaf: usize) -> Salt {
        self.seed.salt((place * self.root().leaves.end + leaf) as u32)
    }

    fn encode(&self, columns: usize, w: &mut Writer) {
        w.version(Record::TREE);
        w.raw(&self.seed.0);
        for figure in [self.schema, self.rows, self.leaf_rows, columns] {
            w.raw(&(figure as u32).to_le_bytes());
        }
    }
}

impl Span {
    pub(crate) fn halves(&self) -> Option<[Self; 2]> {
        let [left, right] = sworn_verify::columns::halves(&self.leaves)?;
        let after = self.branch + left.len();
        Some([
            Self { leaves: left, branch: self.branch + 1 },
            Self { leaves: right, branch: after },
        ])
    }
}

impl ColumnTree {
    /// The tree in `blob`, unless that is a cover which has yet to be checked.
    pub(crate) fn open_if_checked(blob: Arc<dyn Blob>) -> Result<Option<Self>, StorageError> {
        let start = blob.read(0..blob.size().min(FIRST_READ))?;
        (start.first() != Some(&crate::tree::UNCHECKED)).then(|| Self::new(blob, start)).transpose()
    }

    /// The tree in `blob`, which has this `start`.
    pub(crate) fn new(blob: Arc<dyn Blob>, start: Vec<u8>) -> Result<Self, StorageError> {
        let r = &mut Reader::new(&start);
        let (format, seed) = (r.version(Record::TREE)?, Seed(r.array()?));
        let header = Header { seed, schema: number(r)?, rows: number(r)?, leaf_rows: number(r)? };
        let columns = number(r)?;
        let is_sound = format > 1
            && header.rows > 0
            && header.leaf_rows > 0
            && header.root().leaves.end < blob.size();
        is_sound.then_some(Self { blob, header, columns, start }).ok_or(INVALID.into())
    }

    /// Where a column's section is, and the width of its records.
    fn section(&self, place: usize) -> Result<(Range<usize>, usize), StorageError> {
        let at = HEADER_BYTES
            + Some(place).filter(|place| *place < self.columns).ok_or(INVALID)? * ENTRY_BYTES;
        let entry = self.read(at..at + ENTRY_BYTES + 4)?;
        let r = &mut Reader::new(&entry);
        let (start, width) = (number(r)?, r.byte()?);
        Ok((start..number(r)?, width.into()))
    }

    /// About how many bytes one page of a column takes.
    pub(crate) fn page_bytes(&self, place: usize) -> Result<usize, StorageError> {
        Ok(self.section(place)?.0.len() / self.header.root().leaves.end)
    }

    /// The record of one column of a branch, and some padding.
    pub(crate) fn record(&self, place: usize, span: &Span) -> Result<Cow<'_, [u8]>, StorageError> {
        let (section, width) = self.section(place)?;
        self.read(section.start + span.branch * width..section.start + (span.branch + 1) * width)
    }

    /// Shows `take` one column's page of each of some leaves.
    pub(crate) fn pages(
        &self,
        place: usize,
        leaves: Range<usize>,
        mut take: impl FnMut(usize, &[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        let ((section, width), branches) =
            (self.section(place)?, self.header.root().leaves.end - 1);
        let offsets = section.start + branches * width;
        let first = offsets + 4 * branches;
        // The first page starts at 0 and the last ends with the section, so neither is stored.
        let stored = leaves.start.saturating_sub(1)..leaves.end.min(branches);
        let stored = self.read(offsets + 4 * stored.start..offsets + 4 * stored.end)?;
        let stored =
            stored.as_chunks().0.iter().map(|&offset| first + u32::from_le_bytes(offset) as usize);
        let edges = (leaves.start == 0).then_some(first).into_iter().chain(stored);
        let edges = Vec::from_iter(edges.chain((leaves.end > branches).then_some(section.end)));
        let (true, [start, .., end]) = (edges.is_sorted(), edges.as_slice()) else {
            return Err(INVALID.into());
        };

        let bytes = self.read(*start..*end)?;
        leaves
            .zip(edges.windows(2))
            .try_for_each(|(leaf, page)| take(leaf, &bytes[page[0] - start..page[1] - start]))
    }

    /// The cells of one column in some leaves.
    pub(crate) fn cells(
        &self,
        place: usize,
        ty: Type,
        leaves: Range<usize>,
    ) -> Result<Column, StorageError> {
        let mut pages = Vec::new();
        self.pages(place, leaves, |leaf, page| {
            pages.push(sworn_verify::page::decode(
                ty,
                self.header.rows_of(&(leaf..leaf + 1)).len(),
                page,
            )?);
            Ok(())
        })?;
        Ok(joined(ty, pages))
    }

    /// What follows a cover's last section: what is described of its columns, then its root.
    pub(crate) fn trailer(&self) -> Result<Cow<'_, [u8]>, StorageError> {
        self.read(self.section(self.columns.saturating_sub(1))?.0.end..self.blob.size())
    }

    fn read(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>, StorageError> {
        match self.start.get(range.clone()) {
            Some(bytes) => Ok(bytes.into()),
            None if range.is_empty() => Ok(Cow::default()),
            None => self.blob.read(range).map(Cow::Owned),
        }
    }
}

/// The cells of consecutive pages.
pub(crate) fn joined(ty: Type, mut pages: Vec<Column>) -> Column {
    if pages.len() == 1 { pages.swap_remove(0) } else { Column::concat(ty, pages.iter()) }
}

/// Reads the end of a [trailer](ColumnTree::trailer).
pub(crate) fn read_root(types: &[Type], r: &mut Reader<'_>) -> Result<Commitment, Malformed> {
    let first = Commitment::decode(types, r)?;
    Ok(Commitment {
        rest: types[1..].iter().map(|_| Hash::decode(r)).collect::<Result<_, _>>()?,
        ..first
    })
}

fn number(r: &mut Reader<'_>) -> Result<usize, Malformed> {
    r.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
}
