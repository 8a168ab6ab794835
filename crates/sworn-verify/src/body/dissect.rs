//! The pages and summaries in a part's frames, each with its place in the bytes.

use std::ops::Range;

use sworn_types::codec::Reader;
use sworn_types::summary::ColumnSummary;
use sworn_types::{Column, Type};

use super::descent::{Descent, Step};
use crate::rejection::Rejection;
use crate::state::State;
use crate::wire::Part;

/// A stretch of a frame that says something of one column.
#[derive(Clone, Debug)]
pub struct Passage {
    /// The number of the frame,
    pub frame: usize,
    /// and where in that it is. A page's span has its length too.
    pub span: Range<usize>,
    /// What it says.
    pub content: Content,
}

/// What a [`Passage`] says.
#[derive(Clone, Debug)]
pub enum Content {
    /// The summary of this many cells of this type.
    Summary(ColumnSummary, Type, u64),
    /// The cells of a page.
    Page(Column),
}

/// Reads the frames in columns of a part that hashes to the root of `state`. Nothing here shows
/// that the state was signed, or that the passages answer any question.
pub fn dissect(part: &Part, state: &State) -> Result<Vec<Passage>, Rejection> {
    let (mut descent, mut passages) = (Descent::new(state), Vec::new());
    for (frame, bytes) in part.frames().enumerate() {
        descent.summaries = Some(Vec::new());
        if let Step::Leaf(leaf) = descent.step(bytes)? {
            let columns = leaf.open(bytes, &leaf.node.columns.ids)?.into_values();
            for ((_, _, span), column) in leaf.pages.iter().zip(columns) {
                let length = (span.len().max(1).ilog2() / 7 + 1) as usize;
                passages.push(Passage {
                    frame,
                    span: span.start - length..span.end,
                    content: Content::Page(column),
                });
            }
        }
        for (left, ty, rows) in descent.summaries.take().into_iter().flatten() {
            let r = &mut Reader::new(&bytes[bytes.len() - left..]);
            let content = Content::Summary(ColumnSummary::decode(ty, rows, r)?, ty, rows);
            passages.push(Passage {
                frame,
                span: bytes.len() - left..bytes.len() - r.rest().len(),
                content,
            });
        }
    }
    Ok(passages)
}
