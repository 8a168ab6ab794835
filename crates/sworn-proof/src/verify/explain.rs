//! `EXPLAIN`: which trees served a query, counted from its verified proof.

use sworn_query::schema::SEQ;
use sworn_query::{Plan, Program, Table, Type, Value};

use super::Basis;
use super::describe::{self, count};
use crate::spine::CoverKind;
use crate::state::State;

/// A way to the rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    Spine,
    Cover(CoverKind),
    Block,
}

/// How a proof accounted for the rows, by route.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    routes: Vec<(Route, Tally)>,
    current: usize,
}

#[derive(Debug, Default)]
struct Tally {
    trees: u64,
    skipped: u64,
    summarised: u64,
    opened: u64,
}

impl Usage {
    pub(super) fn enter(&mut self, route: Route) {
        self.current =
            self.routes.iter().position(|(known, _)| *known == route).unwrap_or(self.routes.len());
        if self.current == self.routes.len() {
            self.routes.push((route, Tally::default()));
        }
        self.routes[self.current].1.trees += 1;
    }

    pub(super) fn count_closed(&mut self, rows: u64, is_used: bool) {
        let tally = &mut self.routes[self.current].1;
        *if is_used { &mut tally.summarised } else { &mut tally.skipped } += rows;
    }

    pub(super) fn count_open(&mut self, rows: u64) {
        self.routes[self.current].1.opened += rows;
    }

    fn rows(mut self, plan: &Plan, state: &State, label: &str) -> Vec<Vec<Value>> {
        self.routes.sort_by(|a, b| a.0.cmp(&b.0));
        let row = |(route, tally): (Route, Tally)| {
            let tree = match route {
                Route::Spine => "spine nodes".to_owned(),
                Route::Block => "blocks".into(),
                Route::Cover(CoverKind::Rollup(id)) => {
                    format!("roll-ups by {}", state.schema.list(&[id]))
                }
                Route::Cover(CoverKind::Tree(ids)) if ids.len() == 1 => {
                    format!("covers sorted by {}", state.schema.list(&ids))
                }
                Route::Cover(CoverKind::Tree(ids)) => {
                    format!("kd-tree covers on {}", state.schema.list(&ids))
                }
            };
            let why =
                if tally.opened == 0 { Value::Null } else { Value::Text(why_opened(plan, state)) };
            vec![
                Value::Text(format!("{label}{tree}")),
                count(tally.trees),
                count(tally.skipped),
                count(tally.summarised),
                count(tally.opened),
                why,
            ]
        };
        self.routes.into_iter().map(row).collect()
    }
}

pub(super) fn table(usages: Vec<Usage>, program: &Program, bases: &[Basis]) -> Table {
    let counts = ["used", "rows_skipped", "rows_summarised", "rows_opened"]
        .map(|name| (name, Type::Integer));
    let fields = [&[("trees", Type::Text)], &counts[..], &[("why_opened", Type::Text)]].concat();
    let rows =
        usages.into_iter().zip(program.scans()).zip(bases).flat_map(|((usage, plan), basis)| {
            let state = &basis.claim.state;
            usage.rows(
                plan,
                state,
                &if bases.len() > 1 { format!("{}: ", state.name) } else { String::new() },
            )
        });
    describe::table(&fields, rows)
}

fn why_opened(plan: &Plan, state: &State) -> String {
    let is_arranged =
        |id: &usize| [SEQ, state.schema.time()].contains(id) || state.layout.index.contains(id);
    let mut unindexed = plan.deciding_columns();
    unindexed.retain(|id| !is_arranged(id));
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
