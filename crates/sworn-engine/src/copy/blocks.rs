//! Building a block again from the leaves or the pages that a copy has of it.

use sworn_types::codec::{Malformed, Reader};
use sworn_types::summary::ColumnSummary;
use sworn_types::{Batch, Schema};
use sworn_verify::{Commitment, Seed, page};

use crate::block::{block_size, in_seq_order};
use crate::build::build_block;
use crate::columns::{Header, Section, joined};
use crate::fill::MAX_BLOCK_BYTES;
use crate::tree::{Built, Shape, unpack_block};

const INVALID: Malformed = Malformed::Invalid("block");

/// The block that is offered for `root`, with every hash and summary computed here, and its rows.
pub(super) fn rebuild_block(
    root: &Commitment,
    (schema, version): (&Schema, usize),
    r: &mut Reader<'_>,
) -> Result<(Built, Batch), Malformed> {
    let (types, seed, rows) =
        (schema.types_at(version)?, Seed(r.array()?), root.summary.rows as usize);
    if !root.is_in_columns() {
        let shape = Some(Shape::parse(r.bytes()?.to_vec())?)
            .filter(|it| it.rows() == rows)
            .ok_or(INVALID)?;
        let batch = unpack_block(r.take(r.rest().len())?, &shape, types)?;
        return Ok((build_block(&batch, &shape, schema, version, seed)?, in_seq_order(batch)));
    }

    let header = Header { schema: version, seed, rows, leaf_rows: block_size(r)? };
    let (mut sections, mut columns, mut room) = (Vec::new(), Vec::new(), MAX_BLOCK_BYTES);
    for (id, &ty) in types.iter().enumerate() {
        let mut pages = Vec::new();
        sections.push(Section::new((header, id), ty, |rows, w| {
            let bytes = r.bytes()?;
            let cells = page::decode(ty, rows.len(), bytes)?;
            room = room.checked_sub(cells.dictionary().bytes()).ok_or(INVALID)?;
            w.raw(bytes);
            Ok(ColumnSummary::of_rows(pages.push_mut(cells), 0..rows.len()))
        })?);
        columns.push(joined(ty, pages));
    }
    Ok((header.block(&sections)?, Batch::new(columns)))
}
