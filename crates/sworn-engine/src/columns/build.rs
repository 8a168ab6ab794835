//! Hashing columns into a tree. Publishers and mirrors both build with this.

use sworn_types::codec::{Malformed, Writer};
use sworn_types::summary::ColumnSummary;
use sworn_types::{Column, Type};
use sworn_verify::columns::{Strand, branch_hash, page_hash, write_strand};
use sworn_verify::{Commitment, Cover, Hash, NO_SUCH_ROWS};

use super::{ENTRY_BYTES, HEADER_BYTES, Header, Span, page};
use crate::tree::Built;

/// One column of a tree, ready to store.
pub(crate) struct Section {
    ty: Type,
    root: Strand,
    /// In preorder.
    records: Vec<Vec<u8>>,
    /// Where each page ends.
    ends: Vec<usize>,
    pages: Vec<u8>,
}

impl Section {
    /// The section at `place`, which has the rows of `column` from `first` on.
    pub(crate) fn encode(
        (header, place): (Header, usize),
        (column, first): (&Column, usize),
        may_compress: bool,
    ) -> Result<Self, Malformed> {
        Self::new((header, place), column.ty(), |rows, w| {
            Ok(page::encode(column, first + rows.start..first + rows.end, may_compress, w))
        })
    }

    /// The same, where `write` writes the page of some rows and gives their summary.
    pub(crate) fn new(
        (header, place): (Header, usize),
        ty: Type,
        mut write: impl FnMut(std::ops::Range<usize>, &mut Writer) -> Result<ColumnSummary, Malformed>,
    ) -> Result<Self, Malformed> {
        let (mut pages, mut ends, mut leaves) = (Writer::default(), Vec::new(), Vec::new());
        for (leaf, rows) in header.leaves().enumerate() {
            let start = pages.0.len();
            let summary = write(rows, &mut pages)?;
            leaves.push((page_hash(&header.salt(place, leaf), &pages.0[start..]), summary));
            ends.push(pages.0.len());
        }
        let mut records = vec![Vec::new(); leaves.len() - 1];
        let root = join(&header.root(), (header, ty), &leaves, &mut records)?;
        Ok(Self { ty, root, records, ends, pages: pages.0 })
    }
}

fn join(
    span: &Span,
    (header, ty): (Header, Type),
    leaves: &[Strand],
    records: &mut [Vec<u8>],
) -> Result<Strand, Malformed> {
    let Some(halves) = span.halves() else { return Ok(leaves[span.leaves.start]) };
    let rows = halves.each_ref().map(|half| header.rows_of(&half.leaves).len() as u64);
    let [left, right] = halves.map(|half| join(&half, (header, ty), leaves, records));
    let (left, right) = (left?, right?);
    records[span.branch] = Writer::collect(|w| {
        write_strand(&left, ty, rows[0], w);
        write_strand(&right, ty, rows[1], w);
    });
    Ok((
        branch_hash(rows, &records[span.branch]),
        left.1.merge(&right.1, ty, rows[0] + rows[1]).ok_or(NO_SUCH_ROWS)?,
    ))
}

impl Header {
    /// The block that has these sections.
    pub(crate) fn block(self, sections: &[Section]) -> Result<Built, Malformed> {
        let small = |figure: usize| {
            u32::try_from(figure)
                .map(u32::to_le_bytes)
                .or(Err(Malformed::Invalid("size of a tree")))
        };
        let width = |section: &Section| section.records.iter().map(Vec::len).max().unwrap_or(0);
        let (mut w, mut end) = (Writer::default(), HEADER_BYTES + ENTRY_BYTES * sections.len() + 4);
        self.encode(sections.len(), &mut w);
        for section in sections {
            w.raw(&small(end)?);
            w.byte(width(section) as u8);
            end += section.records.len() * (width(section) + 4) + section.pages.len();
        }
        w.raw(&small(end)?);

        w.0.reserve(end - w.0.len());
        for section @ Section { records, ends, pages, .. } in sections {
            let width = width(section);
            for record in records {
                w.raw(record);
                w.0.resize(w.0.len() + width - record.len(), 0);
            }
            ends[..records.len()].iter().try_for_each(|&end| small(end).map(|end| w.raw(&end)))?;
            w.raw(pages);
        }
        let root =
            Commitment::of_strands(self.rows as u64, sections.iter().map(|section| section.root));
        Ok(Built { root, blob: w.0 })
    }

    /// The root and the stored form of the cover that has these sections, which are so `described`.
    pub(crate) fn cover(
        self,
        sections: &[Section],
        described: &[u8],
    ) -> Result<(Hash, Vec<u8>), Malformed> {
        let (Built { root, blob }, types) =
            (self.block(sections)?, Vec::from_iter(sections.iter().map(|it| it.ty)));
        let mut w = Writer(blob);
        w.raw(described);
        root.encode(&types, &mut w);
        root.rest.iter().for_each(|hash| hash.encode(&mut w));
        Ok((Cover::root(described, &root.top(&types)), w.0))
    }
}
