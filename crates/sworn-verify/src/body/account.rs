//! Giving the query what a descent has authenticated, and keeping count of how rows were accounted for.

use std::sync::Arc;

use sworn_query::{Evaluation, Fold, Plan, Unjustified};
use sworn_types::schema::SEQ;
use sworn_types::summary::Sum;
use sworn_types::{Batch, Column, Outline, Partition, RowSet};

use super::descent::{Descent, Leaf, Node, Step};
use super::pieces;
use super::touch::{Route, Tally, Touch};
use crate::error::VerifyError;
use crate::spine::Address;
use crate::state::State;

/// One log's rows, as far as its frames have accounted for them.
pub(super) struct Account<'a> {
    pub(super) state: &'a State,
    /// The number of the scan that they are for, and the columns that this reads.
    pub(super) scan: usize,
    needed: Arc<[usize]>,
    descent: Descent<'a>,
    role: Role,
    /// A node, and the only rows under it that can match.
    located: Option<(Address, RowSet)>,
    pub(super) touches: Vec<Touch>,
    /// The size of the frames that no touch has counted yet.
    bytes: u64,
    /// How many rows the touches have counted.
    pub(super) rows: u64,
}

/// What the current tree holds.
enum Role {
    Rows,
    Groups(Arc<Fold>),
    /// Enough of this node's columns to rule most rows out. These are the others, so far.
    Locating(Address, Vec<u64>),
}

/// A leaf whose pages can be checked and evaluated on any core.
pub(super) struct Job {
    pub(super) scan: usize,
    partition: Partition,
    needed: Arc<[usize]>,
    fold: Option<Arc<Fold>>,
    leaf: Leaf,
    pub(super) frame: Vec<u8>,
}

impl<'a> Account<'a> {
    pub(super) fn new(state: &'a State, scan: usize, plan: &Plan) -> Self {
        let (needed, descent, role) = (plan.columns().into(), Descent::new(state), Role::Rows);
        Self {
            state,
            scan,
            needed,
            descent,
            role,
            located: None,
            touches: Vec::new(),
            bytes: 0,
            rows: 0,
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.descent.owed().is_empty()
    }

    /// The least `_seq` that a row can have which is still to come, unless none is.
    pub(super) fn next_row(&self) -> Option<u64> {
        let least = self.descent.owed().iter().map(|node| node.outline().numbers()[0]).min();
        least.map(|row| self.state.partition().seq(row))
    }

    /// Takes the next frame. Its rows are not in `evaluation` until any job has been done.
    pub(super) fn take(
        &mut self,
        frame: Vec<u8>,
        evaluation: &mut Evaluation<'_>,
    ) -> Result<Option<Job>, VerifyError> {
        self.bytes += frame.len() as u64 + 2;
        if self.descent.owed().last().is_some_and(|next| next.address.is_some())
            && let Role::Locating(address, rows) = std::mem::replace(&mut self.role, Role::Rows)
        {
            self.located = Some((address, rows.into_iter().collect()));
        }

        match self.descent.step(&frame)? {
            Step::Opened => {}
            Step::Block(address) => self.touches.push(Touch::new(address, Route::Block)),
            Step::Cover { of, kind, rollup, locates } => {
                let address = of.address.ok_or(Unjustified::Misfit)?;
                self.touches.push(Touch::new(address, Route::Cover(kind)));
                if locates {
                    self.role = Role::Locating(address, Vec::new());
                } else if let Some((rollup, columns)) = rollup {
                    of.require(&self.needed)?;
                    let fold = self
                        .seen(&of, |outline| evaluation.plan().fold(outline, &rollup, &columns));
                    self.role = Role::Groups(fold.ok_or(Unjustified::Misfit)?.into());
                }
            }
            Step::Closed(node) => self.close(&node, evaluation)?,
            Step::Rows(pieces) => {
                for touch in pieces::add(evaluation, self.state, &pieces)? {
                    self.touches.push(Touch::new(touch.address, touch.route));
                    self.count(touch.tally);
                }
            }
            Step::Leaf(leaf) => return self.open(leaf, frame, evaluation.plan()),
        }
        Ok(None)
    }

    fn close(&mut self, node: &Node, evaluation: &mut Evaluation<'_>) -> Result<(), Unjustified> {
        self.touches.extend(node.address.map(|address| Touch::new(address, Route::Spine)));
        let ([first, last], plan) = (node.outline().numbers(), evaluation.plan());
        let is_ruled_out = |(located, rows): &(Address, RowSet)| {
            node.address.is_some_and(|address| located.holds(address)) && !rows.meets(first, last).0
        };
        let (counts, rows) = match &self.role {
            Role::Locating(..) => {
                let sieve = plan.sieve(|id| node.require(&[id]).is_ok());
                self.seen(node, |outline| sieve.drops(outline))
                    .then_some(())
                    .ok_or(Unjustified::Needed)?;
                (false, 0)
            }
            Role::Groups(fold) => {
                node.require(fold.columns())?;
                (evaluation.add_closed_groups(fold, node.outline())?, rows_in_groups(node))
            }
            Role::Rows => {
                node.require(&self.needed)?;
                let add =
                    |outline: Outline<'_>| match self.located.as_ref().is_some_and(is_ruled_out) {
                        true => {
                            evaluation.add_skipped(outline);
                            Ok(false)
                        }
                        false => evaluation.add_closed(outline),
                    };
                (self.seen(node, add)?, node.rows())
            }
        };
        let (summarised, skipped) = if counts { (rows, 0) } else { (0, rows) };
        self.count(Tally { skipped, summarised, opened: 0 });
        Ok(())
    }

    fn open(
        &mut self,
        leaf: Leaf,
        frame: Vec<u8>,
        plan: &Plan,
    ) -> Result<Option<Job>, VerifyError> {
        let (node, partition) = (&leaf.node, self.state.partition());
        if let (Role::Rows | Role::Locating(..), Some(touch)) =
            (&self.role, self.touches.last_mut())
        {
            leaf.pages
                .iter()
                .for_each(|(place, _, span)| touch.add_page(node.columns.ids[*place], span.len()));
        }
        let fold = match &mut self.role {
            Role::Locating(_, rows) => {
                let (ids, mut columns): (Vec<_>, Vec<_>) =
                    leaf.open(&frame, &self.needed)?.into_iter().unzip();
                let numbers = columns
                    .first()
                    .filter(|_| ids[0] == SEQ)
                    .ok_or(Unjustified::Column)?
                    .words()
                    .to_vec();
                columns[SEQ] = partition.column(&numbers);
                let passing = plan.sieve(|id| ids.contains(&id)).passes(&Batch::new(columns), &ids);
                rows.extend(
                    passing.into_iter().map(|row| numbers[row as usize] as u64 & u64::MAX >> 1),
                );
                self.count(Tally::default());
                return Ok(None);
            }
            Role::Groups(fold) => Some(Arc::clone(fold)),
            Role::Rows => None,
        };
        node.require(fold.as_ref().map_or(&self.needed, |fold| fold.columns()))?;
        self.count(match fold {
            Some(_) => Tally { summarised: rows_in_groups(node), ..Tally::default() },
            None => Tally { opened: node.rows(), ..Tally::default() },
        });
        Ok(Some(Job {
            scan: self.scan,
            partition,
            needed: Arc::clone(&self.needed),
            fold,
            leaf,
            frame,
        }))
    }

    fn seen<T>(&self, node: &Node, read: impl FnOnce(Outline<'_>) -> T) -> T {
        read(Outline {
            summary: &self.state.partition().summary(&node.commitment.summary),
            ..node.outline()
        })
    }

    fn count(&mut self, tally: Tally) {
        self.rows = self.rows.saturating_add(tally.skipped + tally.summarised + tally.opened);
        if let Some(touch) = self.touches.last_mut() {
            touch.tally += tally;
            touch.bytes += std::mem::take(&mut self.bytes);
        }
    }
}

fn rows_in_groups(node: &Node) -> u64 {
    node.commitment.summary.columns[0]
        .sum
        .map_or(0, |Sum { mantissa, .. }| mantissa.clamp(0, 1 << 62) as u64)
}

impl Job {
    pub(super) fn run(self, evaluation: &mut Evaluation<'_>) -> Result<(), VerifyError> {
        let Self { partition, needed, fold, leaf, frame, .. } = self;
        let (mut pages, node) =
            (leaf.open(&frame, fold.as_ref().map_or(&needed, |it| it.columns()))?, &leaf.node);
        if let Some(fold) = fold {
            let columns =
                fold.columns().iter().map(|id| pages.remove(id)).collect::<Option<Vec<Column>>>();
            return Ok(
                evaluation.add_groups(&fold, &Batch::new(columns.ok_or(Unjustified::Column)?))?
            );
        }
        if let Some(numbers) = pages.get_mut(&SEQ).filter(|_| partition != Partition::ONLY) {
            *numbers = partition.column(numbers.words());
        }
        let outline =
            Outline { summary: &partition.summary(&node.commitment.summary), ..node.outline() };
        Ok(evaluation.add_pages(outline, |id| pages.remove(&id))?)
    }
}
