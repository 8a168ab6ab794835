//! JSON objects, one a line or in an array, flattened into dotted columns.

mod flatten;
mod stencil;

use self::flatten::Flattener;
use crate::framing::{Framing, skip_blanks};
use crate::record::grid::{Grid, Syntax};
use crate::record::{Decoded, Fault, Visitor};
use crate::rules::Rules;

/// Hands `visitor` the rows of a chunk.
pub(crate) fn scan(
    chunk: &Decoded<'_>,
    framing: Framing,
    rules: &Rules,
    visitor: &mut impl Visitor,
) -> Result<(), Fault> {
    let (mut flattener, mut grid) = (Flattener::new(rules), Grid::new(chunk.text(), Syntax::Json));
    let bytes = grid.bytes();
    let mut start = framing.skip_gap(bytes, 0);
    while start < bytes.len() {
        let end = flattener.stencil.fit(bytes, skip_blanks(bytes, start), grid.next_row());
        let mut end = end.and_then(|end| framing.end_after(bytes, end));
        end.take_if(|end| !chunk.is_sound(&(start..*end)));
        let end = match end {
            Some(end) => grid.end_row(start..end, visitor).and(Ok(end))?,
            None => {
                grid.flush(visitor)?;
                chunk.pass(start);
                let end = framing.one(chunk, start, |record, end| {
                    flattener.row(record, visitor)?;
                    visitor.end_row(end)
                })?;
                grid.columns.clear();
                grid.columns.extend(flattener.stencil.columns());
                end
            }
        };
        start = framing.skip_gap(bytes, end);
    }
    grid.flush(visitor)
}

/// Whether `text` has an array that starts with an object, as `{"data": [{` does.
pub(crate) fn wraps_objects(text: &[u8]) -> bool {
    memchr::memchr_iter(b'[', text).any(|at| text[at + 1..].trim_ascii_start().starts_with(b"{"))
}
