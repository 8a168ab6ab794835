//! Finding the last result of `ORDER BY … LIMIT`, by visiting the most promising nodes first.

use std::collections::BTreeMap;

use sworn_query::budget::Peak;
use sworn_query::{Evaluation, Need, Plan, Rank};
use sworn_types::{Partition, Summary};
use sworn_verify::Root;
use sworn_verify::spine::{Address, Body};

use super::ProveError;
use crate::block::Block;
use crate::source::Sealed;

/// Nodes by the least rank that they could hold, with those of unknown rank first.
struct Frontier<'a> {
    plan: &'a Plan,
    partition: Partition,
    /// The second part of the key only keeps equal ranks apart, newest first.
    places: BTreeMap<(Option<Rank>, i64), Address>,
    pushed: i64,
    /// The footprint of the ranks.
    bytes: usize,
}

impl Frontier<'_> {
    fn push(&mut self, summary: &Summary, place: Address) {
        let rank = match self.plan.need((&*self.partition.summary(summary)).into()) {
            Need::Nothing => return,
            Need::Unless(rank) => Some(rank),
            _ => None,
        };
        self.pushed += 1;
        self.bytes += rank.as_ref().map_or(0, Rank::footprint);
        self.places.insert((rank, -self.pushed), place);
    }
}

/// The rank of the last result that the `LIMIT` allows, if there are that many.
pub(super) fn threshold(
    plan: &Plan,
    sealed: Sealed<'_>,
    root: &Root,
) -> Result<Option<Rank>, ProveError> {
    let (schema, columns) = (&sealed.state.schema, plan.columns());
    let mut evaluation = Evaluation::of_ranks(plan);
    let partition = sealed.state.partition();
    let mut frontier = Frontier { plan, partition, places: BTreeMap::new(), pushed: 0, bytes: 0 };
    let memory = Peak::default();
    frontier.push(&root.commitment.summary, root.address);
    while let Some(((rank, _), place)) = frontier.places.pop_first() {
        memory.reach(
            frontier.bytes + frontier.places.len() * size_of::<(Option<Rank>, i64, Address)>(),
        )?;
        frontier.bytes -= rank.as_ref().map_or(0, Rank::footprint);
        if evaluation.threshold().zip(rank.as_ref()).is_some_and(|(last, least)| last < least) {
            break;
        }
        if place.level == 0 {
            let rows =
                Block::open(sealed.blob(place, None)?)?.read(schema, schema.version(), &columns)?;
            evaluation.add_rows(&partition.rows(rows));
        } else if let Body::Children(children) = sealed.node(place)?.body {
            for (child, address) in children.iter().zip(place.children()) {
                child.iter().for_each(|child| frontier.push(&child.summary, address));
            }
        }
    }
    Ok(evaluation.threshold().cloned())
}
