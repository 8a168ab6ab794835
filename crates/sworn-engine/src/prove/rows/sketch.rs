//! Choosing, at each spine node, between its children and its covers.

use std::rc::Rc;

use sworn_query::budget::spend;
use sworn_types::Type;
use sworn_types::codec::Writer;
use sworn_verify::wire::{MAX_PROOF_BYTES, marks};
use sworn_verify::{Address, Body, Commitment, Cover, CoverKind, Hash, SpineNode};

use super::InRows;
use crate::prove::judge::Verdict;
use crate::prove::{ProveError, Stop};
use crate::tree::{Subtree, Tree};

/// A cover's rows are scattered over many blocks, so a byte of them counts this many times.
const SCATTER_COST: usize = 2;
/// Looking for a better route than one this cheap takes longer than it could save.
const CHEAP: usize = 16 << 10;
/// If no record of a block this large can stay closed, next to none of its leaves can.
const BARREN_ROWS: usize = 2048;

/// A body with holes where rows must be read.
#[derive(Default)]
pub(super) struct Sketch {
    pub(super) bytes: Writer,
    pub(super) holes: Vec<Hole>,
    /// An estimate of what the holes will add.
    hole_cost: usize,
    /// The bytes of their leaves, and of those which are sure to be sent.
    leaf_bytes: usize,
    sent_bytes: usize,
}

/// A subtree that has no record, or that is wanted whole.
pub(super) struct Hole {
    /// Where it goes in the sketch's bytes.
    pub(super) at: usize,
    /// The spine node that `tree` belongs to.
    pub(super) address: Address,
    pub(super) tree: Rc<Tree>,
    pub(super) subtree: Subtree,
    pub(super) verdict: Verdict,
}

impl Sketch {
    pub(super) fn cost(&self) -> usize {
        self.bytes.0.len() + self.hole_cost
    }

    /// The body will be at least this large,
    pub(super) fn least_bytes(&self) -> usize {
        self.bytes.0.len() + self.sent_bytes
    }

    /// and seldom larger than this. A quarter is for salts.
    pub(super) fn likely_bytes(&self) -> usize {
        self.bytes.0.len() + self.leaf_bytes / 4 * 5
    }

    fn append(&mut self, other: Self) {
        let start = self.bytes.0.len();
        self.holes.extend(other.holes.into_iter().map(|hole| Hole { at: start + hole.at, ..hole }));
        self.bytes.raw(&other.bytes.0);
        self.hole_cost += other.hole_cost;
        self.leaf_bytes += other.leaf_bytes;
        self.sent_bytes += other.sent_bytes;
    }
}

/// Sketches one route, within a budget.
pub(super) struct Sketcher<'a> {
    judge: &'a InRows<'a>,
    /// Only a cover arranged by one of these columns can do better than the blocks.
    deciding: &'a [usize],
    budget: usize,
    sketch: Sketch,
}

impl<'a> Sketcher<'a> {
    pub(super) fn sketch(
        judge: &InRows<'_>,
        (address, node): (Address, &Commitment),
        verdict: Verdict,
    ) -> Result<Sketch, ProveError> {
        let deciding = &judge.judge.plan.deciding_columns();
        let mut sketcher = Sketcher {
            judge,
            deciding,
            budget: SCATTER_COST * MAX_PROOF_BYTES,
            sketch: Sketch::default(),
        };

        Ok(sketcher.spine(address, node, verdict).map(|()| sketcher.sketch)?)
    }

    fn spine(
        &mut self,
        address: Address,
        commitment: &Commitment,
        verdict: Verdict,
    ) -> Result<(), Stop> {
        if verdict == Verdict::Close {
            return self.close(commitment, self.judge.sealed.state.schema.types());
        }
        let node = self.judge.sealed.node(address)?;
        let mut useful: Vec<usize> = (0..node.covers.len()).collect();
        useful.retain(|&place| {
            verdict == Verdict::Open
                && matches!(&node.covers[place].kind, CoverKind::Tree(ids) if ids.iter().any(|id| self.deciding.contains(id)))
        });
        if useful.is_empty() {
            return self.open(address, &node, verdict);
        }
        // A good cover is quick to sketch, and then cuts the other routes short.
        let mut best: Option<Sketch> = None;
        for cover in useful.into_iter().map(Some).chain([None]) {
            let budget =
                best.as_ref().map_or(self.budget.saturating_sub(self.sketch.cost()), Sketch::cost);
            let mut trial = Self { budget, sketch: Sketch::default(), ..*self };
            let outcome = match cover {
                Some(place) => trial.cover(address, &node, place),
                None => trial.open(address, &node, verdict),
            };
            match outcome {
                Ok(()) if trial.sketch.cost() <= CHEAP && node.body.rows() >= CHEAP as u64 => {
                    best = Some(trial.sketch);
                    break;
                }
                Ok(()) => best = Some(trial.sketch),
                Err(Stop::Costly) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.sketch.append(best.ok_or(Stop::Costly)?);
        Ok(())
    }

    fn open(&mut self, address: Address, node: &SpineNode, verdict: Verdict) -> Result<(), Stop> {
        let w = &mut self.sketch.bytes;
        w.byte(marks::OPEN);
        w.option(node.covers_hash().as_ref(), Hash::encode);
        let children = match &node.body {
            Body::Children(children) => children,
            Body::Block(header, _) => {
                header.encode(w);
                return self.block(address, node.body.rows() as usize, verdict);
            }
        };
        let version = self.judge.sealed.state.schema.version();
        for (half, address) in address.children().into_iter().enumerate() {
            let Some(child) = &children[half] else {
                self.sketch.bytes.byte(marks::ABSENT);
                continue;
            };
            let sibling = children[1 - half].as_ref().map(|sibling| &sibling.summary);
            let verdict = if sibling.is_some() {
                self.judge.child(verdict, &child.summary, sibling, version)?
            } else {
                verdict
            };
            self.spine(address, child, verdict)?;
        }
        Ok(())
    }

    /// Sends a block whole if a closer look closes nothing. After several such, it looks less often.
    fn block(&mut self, address: Address, rows: usize, verdict: Verdict) -> Result<(), Stop> {
        if verdict != Verdict::Open || rows < BARREN_ROWS {
            return self.whole_tree(address, None, verdict);
        }
        let streak = self.judge.barren.get();
        if streak < 2 || streak.is_power_of_two() {
            let budget = self.budget.saturating_sub(self.sketch.cost());
            let mut trial = Self { budget, sketch: Sketch::default(), ..*self };
            trial.whole_tree(address, None, verdict)?;
            if trial.sketch.holes.iter().map(|hole| hole.subtree.rows.len()).sum::<usize>() < rows {
                self.judge.barren.set(0);
                self.sketch.append(trial.sketch);
                return Ok(());
            }
        }
        self.whole_tree(address, None, Verdict::Dump)?;
        self.judge.barren.set(streak + 1);
        Ok(())
    }

    fn cover(&mut self, address: Address, node: &SpineNode, place: usize) -> Result<(), Stop> {
        let (w, cover) = (&mut self.sketch.bytes, &node.covers[place]);
        let mut others: Vec<Hash> = node.covers.iter().map(Cover::hash).collect();
        others.remove(place);
        w.byte(marks::COVER);
        node.body.commitment(&self.judge.sealed.state.schema)?.hash.encode(w);
        w.list(&others, Hash::encode);
        w.size(place);
        cover.encode_header(w);
        self.whole_tree(address, Some(&cover.kind), Verdict::Open)
    }

    fn whole_tree(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        verdict: Verdict,
    ) -> Result<(), Stop> {
        let tree = match cover {
            Some(_) => Tree::open_if_checked(self.judge.sealed.blob(address, cover)?)?
                .ok_or(Stop::Costly)?,
            None => self.judge.sealed.tree(address, None)?,
        };
        let tree = Rc::new(tree);
        self.tree(address, &tree, tree.root(), verdict)
    }

    fn tree(
        &mut self,
        address: Address,
        tree: &Rc<Tree>,
        subtree: Subtree,
        verdict: Verdict,
    ) -> Result<(), Stop> {
        let types = self.judge.sealed.state.schema.types_at(tree.schema())?;
        let children =
            if verdict == Verdict::Dump { None } else { tree.children(&subtree, types)? };
        let Some(children) = children else {
            let bytes = tree.leaf_bytes(&subtree);
            self.sketch.hole_cost += bytes * if tree.is_cover() { SCATTER_COST } else { 1 };
            self.sketch.leaf_bytes += bytes;
            self.sketch.sent_bytes += if verdict == Verdict::Dump { bytes } else { 0 };
            self.sketch.holes.push(Hole {
                at: self.sketch.bytes.0.len(),
                address,
                tree: Rc::clone(tree),
                subtree,
                verdict,
            });
            return self.afford();
        };
        self.sketch.bytes.byte(marks::BRANCH);
        for (half, (subtree, child)) in children.iter().enumerate() {
            match self.judge.child(
                verdict,
                &child.summary,
                Some(&children[1 - half].1.summary),
                tree.schema(),
            )? {
                Verdict::Close => self.close(child, types)?,
                verdict => self.tree(address, tree, subtree.clone(), verdict)?,
            }
        }
        Ok(())
    }

    fn close(&mut self, commitment: &Commitment, types: &[Type]) -> Result<(), Stop> {
        self.sketch.bytes.byte(marks::CLOSED);
        commitment.encode(types, &mut self.sketch.bytes);
        self.afford()
    }

    fn afford(&self) -> Result<(), Stop> {
        let Sketch { bytes, holes, leaf_bytes, .. } = &self.sketch;
        // A view's blocks are built to be sketched, and are then held.
        let built = if self.judge.sealed.state.view.is_some() { *leaf_bytes } else { 0 };
        let held = bytes.0.len() + holes.len() * size_of::<Hole>() + built;
        spend(32).and_then(|()| self.judge.reach(held)).map_err(|_| Stop::OverBudget)?;
        if self.sketch.cost() > self.budget { Err(Stop::Costly) } else { Ok(()) }
    }
}
