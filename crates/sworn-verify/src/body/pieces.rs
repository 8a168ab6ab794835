//! Running the query over the authenticated pieces of a frame that is in rows.

use sworn_query::Evaluation;
use sworn_types::Outline;

use super::groups;
use super::rows::{Piece, Pieces};
use crate::body::{Route, Tally, Touch};
use crate::error::VerifyError;
use crate::hash::Commitment;
use crate::leaf::Unpacker;
use crate::rejection::Rejection;
use crate::spine::CoverKind;
use crate::spine::{BlockHeader, Cover, widen};
use crate::state::State;

/// Open rows are evaluated this many at a time.
const BATCH_ROWS: usize = 8192;

/// Adds all the rows that the pieces account for to an evaluation.
pub(super) fn add(
    evaluation: &mut Evaluation<'_>,
    state: &State,
    pieces: &Pieces<'_>,
) -> Result<Vec<Touch>, VerifyError> {
    let (schema, partition, mut touches) = (&state.schema, state.partition(), Vec::new());
    let (columns, mut addresses) = (evaluation.plan().columns(), pieces.addresses());
    let no_rows = || Unpacker::new(schema.types(), &columns, 0);
    let mut rows = no_rows();
    // Of the tree or the roll-up that the pieces are in.
    let (mut version, mut key_column) = (schema.version(), 0);

    for (piece, mut r) in pieces.iter() {
        let (types, mut tally) = (schema.types_at(version)?, Tally::default());
        let mut enter = |route| {
            let touch = |address| Touch::new(address, route);
            touches.extend(addresses.next().map(touch));
        };
        let mut close = |outline: Outline<'_>| {
            let summary = &partition.summary(outline.summary);
            let is_used =
                evaluation.add_closed(Outline { summary, ..outline }).map_err(Rejection::from)?;
            *if is_used { &mut tally.summarised } else { &mut tally.skipped } +=
                outline.summary.rows;
            Ok::<_, VerifyError>(())
        };
        match piece {
            Piece::Spine => {
                enter(Route::Spine);
                close((&Commitment::decode(schema.types(), &mut r)?.summary).into())?;
            }
            Piece::Block => {
                version = BlockHeader::decode(&mut r)?.schema;
                enter(Route::Block);
            }
            Piece::Cover => {
                let kind;
                (kind, version) = Cover::decode_header(schema, &mut r)?;
                if let CoverKind::Groups(id) = kind {
                    key_column = id;
                }
                enter(Route::Cover(kind));
            }
            Piece::Closed => {
                let summary = Commitment::decode(types, &mut r)?.summary;
                close((&widen(summary, version, schema)?).into())?
            }
            Piece::Rollup => {
                for group in groups::read_groups(types, key_column, &mut r)? {
                    let (summary, long) = group?;
                    close(groups::outline(&widen(summary, version, schema)?, key_column, long))?;
                }
            }
            Piece::Leaf => {
                let before = rows.rows();
                rows.add(&mut r, types, u64::MAX)?;
                tally.opened = (rows.rows() - before) as u64;
                if rows.rows() >= BATCH_ROWS {
                    let full = std::mem::replace(&mut rows, no_rows());
                    evaluation.add_rows(&partition.rows(full.finish()));
                }
            }
        }
        if let Some(touch) = touches.last_mut() {
            touch.tally += tally;
        }
    }
    evaluation.add_rows(&partition.rows(rows.finish()));
    Ok(touches)
}
