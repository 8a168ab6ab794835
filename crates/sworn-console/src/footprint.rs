//! The blocks and covers that a proof touched, at the resolution of a picture.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use sworn_files::printable;
use sworn_verify::{Address, Route, State, Tally, Touch};

/// Trees of one route that start within one such part of a stream are drawn as one.
const PARTS: u64 = 256;

/// One or more trees of one route, from the start of the first to the end of the last.
struct Span {
    first: Address,
    /// The block after the last.
    end: u64,
    trees: u64,
    tally: Tally,
}

/// What the verifier saw of one stream, with a lane for each route.
pub(super) fn of((state, touches): (&State, &Vec<Touch>)) -> Json {
    let block_rows = u64::from(state.layout.block_rows).max(1);
    let first = touches.iter().map(|touch| touch.address.blocks().start).min();
    let start = state.regular_block_of(state.rows.start).or(first).unwrap_or(0);
    let end = state.open.index + u64::from(state.open.first_row < state.rows.end);
    let part = end.saturating_sub(start).div_ceil(PARTS).max(1);
    let mut lanes = BTreeMap::<&Route, BTreeMap<u64, Span>>::new();
    for Touch { address, route, tally, .. } in touches {
        let blocks = address.blocks();
        let span = lanes.entry(route).or_default().entry(blocks.start.saturating_sub(start) / part);
        let span =
            span.or_insert(Span { first: *address, end: 0, trees: 0, tally: Tally::default() });
        (span.end, span.trees) = (blocks.end.min(end), span.trees + 1);
        span.tally += *tally;
    }
    let span = |Span { first, end, trees, tally }: Span| {
        json!({
            "level": first.level,
            "index": first.index,
            "start": first.blocks().start.max(start),
            "end": end,
            "trees": trees,
            "skipped": tally.skipped,
            "summarised": tally.summarised,
            "opened": tally.opened,
        })
    };
    let lanes = lanes.into_iter().map(|(route, spans)| {
        json!({
            "name": printable(&route.describe(state)),
            "spans": Vec::from_iter(spans.into_values().map(span)),
        })
    });
    json!({
        "stream": state.stream(),
        "log": state.name,
        "block_rows": block_rows,
        "start": start,
        "end": end,
        "height": state.root.as_ref().map_or(0, |root| root.address.level),
        "lanes": Vec::from_iter(lanes),
    })
}
