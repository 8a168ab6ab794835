//! The second pass: running the query over authenticated pieces.

use sworn_query::{Evaluation, Outline, Plan, Schema};

use super::VerifyError;
use super::authenticate::{Piece, Pieces};
use super::explain::{Route, Usage};
use crate::hash::Commitment;
use crate::leaf::Unpacker;
use crate::rejection::Rejection;
use crate::rollup;
use crate::spine::{BlockHeader, Cover, widen};

/// Open rows are evaluated this many at a time.
const BATCH_ROWS: usize = 8192;

pub(super) fn run<'a>(
    plan: &'a Plan,
    schema: &Schema,
    pieces: &Pieces<'_>,
) -> Result<(Evaluation<'a>, Usage), VerifyError> {
    let (mut evaluation, mut usage) = (Evaluation::new(plan), Usage::default());
    let columns = plan.columns();
    let no_rows = || Unpacker::new(schema.types(), &columns, 0);
    let mut rows = no_rows();
    // Of the tree or the roll-up that the pieces are in.
    let (mut version, mut key_column) = (schema.version(), 0);

    for (piece, mut r) in pieces.iter() {
        let types = schema.types_at(version)?;
        let mut close = |outline: Outline<'_>, usage: &mut Usage| {
            let is_used = evaluation.add_closed(outline).map_err(Rejection::from)?;
            usage.count_closed(outline.summary.rows, is_used);
            Ok::<_, VerifyError>(())
        };
        match piece {
            Piece::Spine => {
                usage.enter(Route::Spine);
                close((&Commitment::decode(schema.types(), &mut r)?.summary).into(), &mut usage)?;
            }
            Piece::Block => {
                version = BlockHeader::decode(&mut r)?.schema;
                usage.enter(Route::Block);
            }
            Piece::Cover => {
                let kind;
                (kind, version) = Cover::decode_header(schema, &mut r)?;
                key_column = kind.columns()[0];
                usage.enter(Route::Cover(kind));
            }
            Piece::Closed => close(
                (&widen(Commitment::decode(types, &mut r)?.summary, version, schema)?).into(),
                &mut usage,
            )?,
            Piece::Rollup => {
                for group in rollup::read_groups(types, key_column, &mut r)? {
                    let (summary, long) = group?;
                    close(
                        rollup::outline(&widen(summary, version, schema)?, key_column, long),
                        &mut usage,
                    )?;
                }
            }
            Piece::Leaf => {
                let before = rows.rows();
                rows.add(&mut r, types, u64::MAX)?;
                usage.count_open((rows.rows() - before) as u64);
                if rows.rows() >= BATCH_ROWS {
                    evaluation.add_rows(&std::mem::replace(&mut rows, no_rows()).finish());
                }
            }
        }
    }
    evaluation.add_rows(&rows.finish());
    Ok((evaluation, usage))
}
