//! Forged proofs: well formed, under the publisher's own signatures, and false in one place.

use sworn_engine::encode_page;
use sworn_types::codec::{Reader, Writer};
use sworn_types::summary::{Bounds, ColumnSummary};
use sworn_types::{Column, Type};
use sworn_verify::wire::{Part, Proof};
use sworn_verify::{Content, State};

/// What a whole number gains.
const INFLATION: i64 = 1000;

/// The proof with one row's cell gone, or one row's share of a sum.
pub(super) fn drop_row(proof: &[u8]) -> Option<Vec<u8>> {
    forge(proof, |content| {
        match content {
            Content::Page(cells) => {
                *cells = cells.slice(Some(1..cells.words().len()).filter(|it| !it.is_empty())?)
            }
            Content::Summary(
                ColumnSummary { bounds: Bounds::Words(least, _), sum: Some(sum), nulls },
                _,
                rows,
            ) => {
                let spare = sum.mantissa - i128::from(*least) * i128::from(*rows - *nulls);
                sum.mantissa -= spare / i128::from(*rows);
            }
            Content::Summary(..) => return None,
        }
        Some(())
    })
}

/// The proof with a larger whole number in one page or one summary.
pub(super) fn inflate_sum(proof: &[u8]) -> Option<Vec<u8>> {
    forge(proof, |content| {
        match content {
            Content::Page(cells) if cells.ty() == Type::Integer && cells.nulls().is_none() => {
                let mut words = cells.words().to_vec();
                *words.last_mut()? = words.last()?.checked_add(INFLATION)?;
                *cells = Column::from_words(Type::Integer, words);
            }
            Content::Summary(
                ColumnSummary { bounds: Bounds::Words(_, most), sum: Some(sum), .. },
                Type::Integer,
                _,
            ) => {
                *most = most.checked_add(INFLATION)?;
                sum.mantissa += i128::from(INFLATION);
            }
            _ => return None,
        }
        Some(())
    })
}

/// Rewrites the last passage of the first stream that `falsify` can change. If the answer rests on
/// no passage, it is in the state's own summary.
fn forge(proof: &[u8], falsify: impl Fn(&mut Content) -> Option<()>) -> Option<Vec<u8>> {
    let mut proof = Proof::parse(proof).ok()?;
    let first = proof.parts.first_mut().filter(|part| !part.body.is_empty())?;
    let mut head = first.head().ok()?;
    let mut state = Reader::whole(&head.state, State::decode).ok()?;

    let forged =
        sworn_verify::dissect(first, &state).ok()?.into_iter().rev().find_map(|mut passage| {
            falsify(&mut passage.content)?;
            let bytes = Writer::collect(|w| match &passage.content {
                Content::Summary(summary, ty, rows) => summary.encode(*ty, *rows, w),
                Content::Page(cells) => w.bytes(&Writer::collect(|w| {
                    _ = encode_page(cells, 0..cells.words().len(), false, w)
                })),
            });
            let mut frames = Vec::from_iter(first.frames().map(<[u8]>::to_vec));
            frames[passage.frame].splice(passage.span, bytes);
            Some(first.with_frames(&frames)).filter(|forged| forged.body != first.body)
        });
    *first = forged.or_else(|| {
        let summary = &mut state.root.as_mut()?.commitment.summary;
        summary.columns.iter_mut().zip(state.schema.types()).rev().find_map(|(column, &ty)| {
            let mut content = Content::Summary(*column, ty, summary.rows);
            falsify(&mut content)?;
            let Content::Summary(forged, ..) = content else { return None };
            (std::mem::replace(column, forged) != forged).then_some(())
        })?;
        head.state = Writer::collect(|w| state.encode(w));
        Some(Part { head: Writer::collect(|w| head.encode(w)), ..first.clone() })
    })?;
    Some(proof.to_bytes())
}
