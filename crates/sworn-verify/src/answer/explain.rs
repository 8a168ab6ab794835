//! `EXPLAIN`: which trees served a query and at what cost, counted from its verified proof.

use std::collections::BTreeMap;

use sworn_query::{Plan, Query, Shape, Table};
use sworn_types::schema::{SEQ, is_word};
use sworn_types::{Type, Value};

use super::describe::{self, count};
use crate::body::{Route, Tally, Touch};
use crate::layout::LayoutKind;
use crate::partitions::Partitions;
use crate::state::State;

/// What a proof did by one route.
#[derive(Default)]
struct Total {
    trees: u64,
    tally: Tally,
    bytes: u64,
    /// By column, the bytes of its pages and how many trees sent any.
    pages: BTreeMap<usize, (u64, u64)>,
}

pub(super) fn table(
    touches: &[Vec<Touch>],
    (query, plans): (&Query, &[Plan]),
    streams: &[Partitions<'_>],
) -> Table {
    let counts = ["used", "rows_skipped", "rows_summarised", "rows_opened"]
        .map(|name| (name, Type::Integer));
    let costs = [
        ("why_opened", Type::Text),
        ("bytes", Type::Integer),
        ("bytes_by_column", Type::Text),
        ("to_shrink", Type::Text),
    ];
    let (mut parts, mut rows) = (touches.iter(), Vec::new());
    for (stream, plan) in streams.iter().zip(plans) {
        let (state, mut routes) = (stream.first(), BTreeMap::<&Route, Total>::new());
        for touch in parts.by_ref().take(stream.states().len()).flatten() {
            routes.entry(&touch.route).or_default().add(touch);
        }

        let label = if streams.len() > 1 { format!("{}: ", state.name) } else { String::new() };
        for (route, total @ Total { trees, tally, bytes, pages }) in &routes {
            let pages = pages
                .iter()
                .map(|(&id, (bytes, _))| format!("{} {bytes}", state.schema.list(&[id])));
            let is_opened = tally.opened > 0;
            let shape = || query.shape((plan, &state.schema), &total.scattered(plan, state));
            let texts = [
                is_opened.then(|| why_opened(plan, state)),
                Some(Vec::from_iter(pages).join(", ")).filter(|list| !list.is_empty()),
                (is_opened && **route == Route::Block).then(|| remedy(&shape(), state)).flatten(),
            ];
            let [why, pages, remedy] = texts.map(|text| text.map_or(Value::Null, Value::Text));
            let counts = [*trees, tally.skipped, tally.summarised, tally.opened].map(count);
            let name = Value::Text(format!("{label}{}", route.describe(state)));
            rows.push(
                [name]
                    .into_iter()
                    .chain(counts)
                    .chain([why, count(*bytes), pages, remedy])
                    .collect(),
            );
        }
    }
    describe::table(&[&[("trees", Type::Text)], &counts[..], &costs].concat(), rows.into_iter())
}

impl Total {
    fn add(&mut self, touch: &Touch) {
        (self.trees, self.bytes) = (self.trees + 1, self.bytes + touch.bytes);
        self.tally += touch.tally;
        for &(id, bytes) in &touch.pages {
            let (total, trees) = self.pages.entry(id).or_default();
            (*total, *trees) = (*total + bytes, *trees + 1);
        }
    }

    /// The columns of the filter that the bounds of blocks did little for.
    fn scattered(&self, plan: &Plan, state: &State) -> Vec<usize> {
        // Times are in order, unless no block was spared by them.
        let is_scattered = |id: &usize| match self.pages.get(id) {
            Some((_, trees)) if *id == state.schema.time() => {
                *trees == self.trees && self.tally.opened == state.row_count() && *trees > 2
            }
            _ => ![SEQ, state.schema.time()].contains(id),
        };
        plan.filtered_columns().into_iter().filter(is_scattered).collect()
    }
}

/// The statement that would spare a scan of this shape its rows.
fn remedy(
    Shape { rollup, sort_by, .. }: &Shape,
    state @ State { layout, schema, .. }: &State,
) -> Option<String> {
    (layout.kind == LayoutKind::Auto).then_some(())?;
    let stream = state.stream();
    match rollup {
        Some(rollup) if layout.rollups.iter().any(|it| it.rollup.has_all_of(rollup)) => None,
        Some(rollup) => {
            let words = rollup.keys.iter().filter(|key| is_word(key)).take(2);
            let name = words.fold(format!("{stream}_by"), |name, key| format!("{name}_{key}"));
            let name = format!(
                "{:.58}_{}",
                name.trim_matches('_').trim_end_matches("_by"),
                layout.rollups.len() + 1
            );
            Some(format!("CREATE ROLLUP {name} AS {}", rollup.to_sql(stream)))
        }
        None => {
            let key = sort_by.filter(|id| !layout.index.contains(id) && state.view.is_none())?;
            let index = schema.list(&[&layout.index[..], &[key]].concat()).replace('\'', "''");
            Some(format!("ALTER STREAM {stream} SET (index = '{index}')"))
        }
    }
}

fn why_opened(plan: &Plan, state: &State) -> String {
    let is_unordered = |id: &usize| ![SEQ, state.schema.time()].contains(id);
    // A cover is sorted by one column, so one by a group's key cannot serve a filter on another.
    let filtered = plan.filtered_columns();
    let mut unindexed =
        if filtered.iter().any(is_unordered) { filtered } else { plan.deciding_columns() };
    unindexed.retain(|id| is_unordered(id) && !state.layout.index.contains(id));
    match (plan.takes_summaries(), unindexed.is_empty()) {
        (true, true) => "no summary fits one group and one side of the filter".into(),
        (true, false) => format!("no index on {}", state.schema.list(&unindexed)),
        (false, true) => "the query needs each matching row".into(),
        (false, false) => format!(
            "the query needs each matching row; no index on {}",
            state.schema.list(&unindexed)
        ),
    }
}
