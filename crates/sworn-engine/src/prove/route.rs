//! Choosing, at each node of the spine, between its halves and its covers.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sworn_query::budget::{Peak, spend};
use sworn_query::{BoundRollup, Evaluation};
use sworn_types::codec::{Reader, Writer};
use sworn_types::schema::SEQ;
use sworn_types::summary::Bounds;
use sworn_types::{Outline, RowSet, Summary, Type};
use sworn_verify::columns::write_strand;
use sworn_verify::wire::{marks, put_frame};
use sworn_verify::{Address, Body, Commitment, Cover, CoverKind, Hash, Sorting, SpineNode, bits};

use super::judge::{Judge, Verdict};
use super::opener::{Opener, Visit};
use super::{Hole, Piece, ProveError, Stop, rows};
use crate::columns::{ColumnTree, read_root};
use crate::covers::rollups::describe;
use crate::source::Sealed;

/// Looking for a better route than one this cheap takes longer than it could save.
const CHEAP: usize = 16 << 10;
/// A cover that must open more leaves than this locates too many rows to spare any block.
const MAX_LOCATING_LEAVES: usize = 16;
/// About how much memory a hole takes.
pub(super) const HOLE_BYTES: usize = 1 << 10;

/// One log's frames, with holes where pages must be read.
#[derive(Default)]
pub(super) struct Route {
    pub(super) pieces: Vec<Piece>,
    /// The frames after the last hole.
    pub(super) frames: Writer,
    /// About how many bytes it comes to, and how many of them it holds.
    pub(super) cost: usize,
    pub(super) held: usize,
    pub(super) work: Work,
}

/// What a route does, for a publisher to learn from.
#[derive(Default)]
pub(super) struct Work {
    /// The blocks that it opens, their rows and about how many bytes.
    pub(super) blocks: u64,
    pub(super) rows: u64,
    pub(super) bytes: usize,
    /// By column, in how many of those blocks the filter must see its cells.
    pub(super) unsettled: BTreeMap<usize, u64>,
    /// The covers that it uses, and their rows.
    pub(super) covers: BTreeSet<CoverKind>,
    pub(super) covered_rows: u64,
}

/// All that stays the same while one log's route is chosen.
pub(super) struct Router<'a> {
    judge: Judge<'a>,
    sealed: Sealed<'a>,
    /// The number of the proof's part.
    part: usize,
    /// Those of the plan.
    ids: Vec<usize>,
    deciding: Vec<usize>,
    /// By hash, each roll-up's place in the layout, and what it binds to once that is needed.
    rollups: OnceCell<BTreeMap<Hash, usize>>,
    bound: RefCell<BTreeMap<Hash, Option<Arc<BoundRollup>>>>,
    memory: Peak,
}

/// One try at a route, within a budget.
struct Trial<'a> {
    router: &'a Router<'a>,
    budget: usize,
    /// The only rows that can match, if a cover has shown that.
    located: Option<&'a RowSet>,
    route: Route,
}

impl<'a> Router<'a> {
    pub(super) fn route(
        judge: Judge<'a>,
        sealed: Sealed<'a>,
        part: usize,
    ) -> Result<Route, ProveError> {
        let (ids, deciding, (rollups, bound, memory)) =
            (judge.plan.columns(), judge.plan.deciding_columns(), Default::default());
        let router = &Self { judge, sealed, part, ids, deciding, rollups, bound, memory };
        let mut trial =
            Trial { router, budget: usize::MAX, located: None, route: Route::default() };
        let Some(state_root) = &sealed.state.root else { return Ok(trial.route) };

        let verdict = judge.verdict((&state_root.commitment.summary).into(), judge.plan.ends());
        let root = if verdict == Verdict::Close { None } else { sealed.root()? };
        let (address, node) = root.unwrap_or((state_root.address, state_root.commitment.clone()));
        if node.is_in_columns() {
            trial.frame(|w| {
                w.byte(marks::COLUMNS);
                node.open_top(sealed.state.schema.types(), &router.ids, w);
            })?;
        }
        trial.spine((address, &node), verdict)?;
        Ok(trial.route)
    }

    fn rollup(&self, hash: &Hash) -> Option<Arc<BoundRollup>> {
        let (schema, all) = (&self.sealed.state.schema, &self.sealed.state.layout.rollups);
        let places = self.rollups.get_or_init(|| all.iter().map(|it| it.hash()).zip(0..).collect());
        let bind = || all[*places.get(hash)?].rollup.bind(schema).ok().map(Arc::new);
        self.bound.borrow_mut().entry(*hash).or_insert_with(bind).clone()
    }

    /// The places of a node's covers that could do better than its halves, roll-ups first.
    fn useful(&self, node: &SpineNode, summary: &Summary) -> Vec<usize> {
        let (plan, schema) = (self.judge.plan, &self.sealed.state.schema);
        let fits = |cover: &Cover| match &cover.kind {
            CoverKind::Sorted(sorting) => self.deciding.contains(&sorting.key),
            CoverKind::Rollup(hash) if plan.has_groups() => {
                self.rollup(hash).is_some_and(|rollup| {
                    schema.types_at(cover.schema).is_ok_and(|types| rollup.holds_for(types))
                        && self.judge.seen(summary.into(), |outline| plan.fits(outline, &rollup))
                })
            }
            _ => false,
        };
        let mut useful = Vec::from_iter(
            (0..node.covers.len())
                .filter(|&it| node.covers[it].is_built() && fits(&node.covers[it])),
        );
        useful.sort_by_key(|&place| matches!(node.covers[place].kind, CoverKind::Sorted(_)));
        useful
    }
}

impl Trial<'_> {
    fn spine(
        &mut self,
        (address, commitment): (Address, &Commitment),
        verdict: Verdict,
    ) -> Result<(), Stop> {
        let (router, [first, last]) = (self.router, Outline::from(&commitment.summary).numbers());
        if verdict == Verdict::Close || self.located.is_some_and(|rows| !rows.meets(first, last).0)
        {
            return self.frame(|w| w.byte(marks::CLOSED));
        } else if !commitment.is_in_columns() {
            return self.in_rows((address, commitment), verdict);
        }
        let (node, summary) = (&router.sealed.node(address)?, &commitment.summary);
        let is_free = verdict == Verdict::Open && self.located.is_none() && !node.covers.is_empty();
        let useful = if is_free { router.useful(node, summary) } else { Vec::new() };
        if useful.is_empty() {
            return self.open((address, node, summary), verdict);
        }

        // A good cover is quick to try, and then cuts the other routes short.
        let mut best: Option<Route> = None;
        for cover in useful.into_iter().map(Some).chain([None]) {
            if cover.is_none()
                && best
                    .as_ref()
                    .is_some_and(|best| best.cost <= CHEAP && summary.rows >= CHEAP as u64)
            {
                break;
            }
            let budget =
                best.as_ref().map_or(self.budget.saturating_sub(self.route.cost), |best| best.cost);
            let mut trial = Trial { budget, route: Route::default(), ..*self };
            let outcome = match cover {
                Some(place) => trial.cover((address, node, commitment), place),
                None => trial.open((address, node, summary), verdict),
            };
            match outcome {
                Ok(()) => best = Some(trial.route),
                Err(Stop::Costly) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.append(best.ok_or(Stop::Costly)?)
    }

    fn open(
        &mut self,
        (address, node, summary): (Address, &SpineNode, &Summary),
        verdict: Verdict,
    ) -> Result<(), Stop> {
        let Router { sealed, ids, .. } = self.router;
        let types = sealed.state.schema.types();
        self.frame(|w| {
            w.byte(marks::OPEN);
            w.option(node.covers_hash().as_ref(), Hash::encode);
            match &node.body {
                Body::Block(header, root) => {
                    header.encode(w);
                    root.hash.encode(w);
                }
                Body::Children(halves) => {
                    halves
                        .iter()
                        .for_each(|half| w.uint(half.as_ref().map_or(0, |it| it.summary.rows)));
                    for &id in ids {
                        node.body.parts().for_each(|half| {
                            write_strand(&half.strand(id), types[id], half.summary.rows, w)
                        });
                    }
                }
            }
        })?;
        match &node.body {
            Body::Block(..) => self.block(address, summary, verdict),
            Body::Children(halves) => self.halves(address, halves, verdict),
        }
    }

    fn halves(
        &mut self,
        address: Address,
        halves: &[Option<Commitment>; 2],
        verdict: Verdict,
    ) -> Result<(), Stop> {
        for (side, address) in address.children().into_iter().enumerate() {
            let Some(half) = &halves[side] else { continue };
            let sibling = halves[1 - side].as_ref().map(|sibling| (&sibling.summary).into());
            self.spine(
                (address, half),
                self.router.judge.child(verdict, (&half.summary).into(), sibling),
            )?;
        }
        Ok(())
    }

    /// A block is not read until its pages are wanted, so their size is guessed from its summary.
    fn block(&mut self, address: Address, summary: &Summary, verdict: Verdict) -> Result<(), Stop> {
        let Router { judge, sealed, ids, .. } = self.router;
        let pages = judge.seen(summary.into(), |outline| judge.plan.pages(outline));
        let bits = |&id: &usize| match summary.columns[id].bounds {
            Bounds::Words(least, most) if id != SEQ => {
                bits::width(most.abs_diff(least)).min(32).into()
            }
            Bounds::Bytes(..) => 12,
            _ => 0,
        };
        let bytes = summary.rows as usize * pages.all.iter().map(bits).sum::<usize>() / 8;
        let work = &mut self.route.work;
        (work.blocks, work.rows, work.bytes) =
            (work.blocks + 1, work.rows + summary.rows, work.bytes + bytes);
        pages.filtered.iter().for_each(|&id| *work.unsettled.entry(id).or_default() += 1);

        let own = Summary {
            rows: summary.rows,
            columns: ids.iter().map(|&id| summary.columns[id]).collect(),
        };
        self.hole(Hole::Block(sealed.blob(address, None)?, own, verdict), summary, bytes)
    }

    /// A node whose rows are all wanted goes block by block, so that neither side must hold it whole.
    fn in_rows(
        &mut self,
        (address, commitment): (Address, &Commitment),
        verdict: Verdict,
    ) -> Result<(), Stop> {
        let Router { judge, sealed, .. } = self.router;
        if verdict != Verdict::Dump {
            let frame = rows::prove((*judge, *sealed), (address, commitment), verdict)
                .map_err(Stop::Failed)?;
            let size = frame.len();
            // It has been counted as memory already.
            self.hole(Hole::Made(frame), &commitment.summary, size)
        } else {
            let (node, mut w) = (sealed.node(address)?, Writer::default());
            w.raw(if address.level == 0 { &[marks::ROWS, marks::OPEN] } else { &[marks::BRANCH] });
            w.option(node.covers_hash().as_ref(), Hash::encode);
            match &node.body {
                Body::Block(header, _) => {
                    header.encode(&mut w);
                    let blob = sealed.blob(address, None)?;
                    let size = blob.size();
                    self.hole(Hole::Rows(w.0, blob), &commitment.summary, size)
                }
                Body::Children(halves) => {
                    node.body.encode(&sealed.state.schema, &mut w)?;
                    self.frame(|frame| frame.raw(&w.0))?;
                    self.halves(address, halves, verdict)
                }
            }
        }
    }

    fn cover(
        &mut self,
        (address, node, commitment): (Address, &SpineNode, &Commitment),
        place: usize,
    ) -> Result<(), Stop> {
        let (cover, sealed) = (&node.covers[place], self.router.sealed);
        let tree = ColumnTree::open_if_checked(sealed.blob(address, Some(&cover.kind))?)?
            .ok_or(Stop::Costly)?;
        let mut opening = Writer::default();
        let mut others = Vec::from_iter(node.covers.iter().map(Cover::hash));
        others.remove(place);
        node.body.commitment(&sealed.state.schema)?.hash.encode(&mut opening);
        opening.list(&others, Hash::encode);
        opening.size(place);
        cover.encode_header(&mut opening);

        self.route.work.covers.insert(cover.kind.clone());
        self.route.work.covered_rows += commitment.summary.rows;
        match &cover.kind {
            CoverKind::Sorted(sorting) => {
                match self.sorted(tree, sorting, (&opening.0, &commitment.summary))? {
                    None => Ok(()),
                    Some(rows) => {
                        let mut trial = Trial {
                            located: Some(&rows),
                            route: std::mem::take(&mut self.route),
                            ..*self
                        };
                        trial
                            .spine((address, commitment), Verdict::Open)
                            .map(|()| self.route = trial.route)
                    }
                }
            }
            CoverKind::Rollup(hash) => {
                let rollup = self.router.rollup(hash).ok_or(Stop::Costly)?;
                self.rollup(tree, &rollup, (&opening.0, &commitment.summary))
            }
            CoverKind::Tree(_) | CoverKind::Groups(_) => Err(Stop::Costly),
        }
    }

    /// If the cover lacks some of the plan's columns, it only gives the numbers of the rows that can match.
    fn sorted(
        &mut self,
        tree: ColumnTree,
        sorting: &Sorting,
        (opening, node): (&[u8], &Summary),
    ) -> Result<Option<RowSet>, Stop> {
        let Router { judge, sealed, ids, .. } = self.router;
        let all = sealed.state.schema.types_at(tree.header.schema)?;
        let table = sorting.ids(all.len());
        let types = Vec::from_iter(table.iter().map(|&id| all[id]));
        let root = Reader::whole(&tree.trailer()?, |r| read_root(&types, r))?;

        let is_held = |id: usize| sorting.columns.is_none() || table.contains(&id);
        let (locates, sieve) =
            (!ids.iter().all(|&id| is_held(id)), judge.plan.sieve(is_held).cheap());
        let ids = if locates {
            Vec::from_iter(BTreeSet::from_iter(sieve.columns().into_iter().chain([SEQ])))
        } else {
            ids.clone()
        };
        let held = |id| table.binary_search(&id).ok().map(|place| (place, all[id]));
        let opener = Arc::new(Opener::new(tree, (&ids, sealed.state.schema.types()), &held));
        self.enter(
            [marks::COVER, marks::LOCATE][usize::from(locates)],
            opening,
            (&root, &types),
            &opener,
        )?;

        let (summary, leaf_bytes) = (opener.select(&root.summary)?, opener.leaf_bytes()?);
        if !locates {
            let judge = |parent, half: Outline<'_>, other: Outline<'_>| {
                judge.child(parent, half, Some(other))
            };
            let leaf = |leaf, summary| Ok(Hole::Leaf(Arc::clone(&opener), leaf, Some(summary)));
            return self
                .walk(&opener, summary, (&judge, &mut { leaf }), (node, leaf_bytes))
                .map(|()| None);
        }

        let (mut located, mut leaves) = (Vec::new(), 0);
        let verdict = |_, half: Outline<'_>, _: Outline<'_>| match judge
            .seen(half, |half| sieve.drops(half))
        {
            true => Verdict::Close,
            false => Verdict::Open,
        };
        let mut leaf = |leaf, _| {
            leaves += 1;
            (leaves <= MAX_LOCATING_LEAVES).then_some(()).ok_or(Stop::Costly)?;
            let cells = opener.cells(leaf, &ids)?;
            let numbers = cells.columns()[SEQ].words().to_vec();
            let passing = sieve.passes(&judge.partition.rows(cells), &ids);
            located.extend(passing.into_iter().map(|row| numbers[row as usize] as u64));
            Ok(Hole::Leaf(Arc::clone(&opener), leaf, None))
        };
        self.walk(&opener, summary, (&verdict, &mut leaf), (node, leaf_bytes))?;
        Ok(Some(located.into_iter().collect()))
    }

    fn rollup(
        &mut self,
        tree: ColumnTree,
        rollup: &BoundRollup,
        (opening, node): (&[u8], &Summary),
    ) -> Result<(), Stop> {
        let judge = self.router.judge;
        let (columns, root) = describe(&tree, rollup)?;
        let fold = judge
            .seen(node.into(), |outline| judge.plan.fold(outline, rollup, &columns))
            .ok_or(Stop::Costly)?;
        let types = columns.types();
        let opener = Arc::new(Opener::new(tree, (fold.columns(), types), &|place| {
            Some((place, types[place]))
        }));
        let opening = [opening, &Writer::collect(|w| columns.encode(rollup, w))].concat();
        self.enter(marks::COVER, &opening, (&root, types), &opener)?;

        let verdict = |_, half: Outline<'_>, _: Outline<'_>| {
            if fold.closes(half) { Verdict::Close } else { Verdict::Open }
        };
        let mut leaf = |leaf, summary: Summary| {
            // Only the rows themselves can say where an expression fails.
            if fold.may_fail(opener.outline(&summary)) {
                let groups = opener.cells(leaf, fold.columns())?;
                Evaluation::new(judge.plan).add_groups(&fold, &groups).or(Err(Stop::Costly))?;
            }
            Ok(Hole::Leaf(Arc::clone(&opener), leaf, None))
        };
        self.walk(
            &opener,
            opener.select(&root.summary)?,
            (&verdict, &mut leaf),
            (node, opener.leaf_bytes()?),
        )
    }

    fn enter(
        &mut self,
        mark: u8,
        opening: &[u8],
        (root, types): (&Commitment, &[Type]),
        opener: &Opener,
    ) -> Result<(), Stop> {
        self.frame(|w| {
            w.byte(mark);
            w.raw(opening);
            root.open_top(types, opener.places(), w);
        })
    }

    /// Goes down a cover of `node`, and leaves a hole for each leaf that must be opened.
    fn walk(
        &mut self,
        opener: &Opener,
        root: Summary,
        (judge, leaf): (&Judging<'_>, &mut dyn FnMut(usize, Summary) -> Result<Hole, Stop>),
        (node, leaf_bytes): (&Summary, usize),
    ) -> Result<(), Stop> {
        let verdict = judge(Verdict::Open, opener.outline(&root), opener.outline(&root));
        opener.walk((root, verdict), judge, &mut |visit| match visit {
            Visit::Frame(frame) => self.frame(|w| w.raw(frame)),
            Visit::Leaf(number, summary) => self.hole(leaf(number, summary)?, node, leaf_bytes),
        })
    }

    fn frame(&mut self, write: impl FnOnce(&mut Writer)) -> Result<(), Stop> {
        let frame = Writer::collect(write);
        put_frame(self.router.part, &frame, &mut self.route.frames);
        self.pay(frame.len() + 2, frame.len() + 2)
    }

    /// Leaves a hole of about so many `bytes`, for some of the rows of `node`.
    fn hole(&mut self, hole: Hole, node: &Summary, bytes: usize) -> Result<(), Stop> {
        let Router { judge, part, .. } = self.router;
        let (before, first_row) = (
            std::mem::take(&mut self.route.frames.0),
            judge.partition.seq(Outline::from(node).numbers()[0]),
        );
        self.route.pieces.push(Piece { part: *part, first_row, before, hole: Some(hole) });
        self.pay(
            bytes,
            HOLE_BYTES + self.router.ids.len() * size_of::<sworn_types::summary::ColumnSummary>(),
        )
    }

    fn append(&mut self, mut other: Route) -> Result<(), Stop> {
        let Route { pieces, frames, work, .. } = &mut self.route;
        let first = other.pieces.first_mut().map_or(&mut other.frames.0, |piece| &mut piece.before);
        first.splice(..0, std::mem::take(&mut frames.0));
        pieces.extend(other.pieces);
        *frames = other.frames;

        let Work { blocks, rows, bytes, unsettled, covers, covered_rows } = other.work;
        (work.blocks, work.rows, work.bytes) =
            (work.blocks + blocks, work.rows + rows, work.bytes + bytes);
        unsettled
            .into_iter()
            .for_each(|(id, blocks)| *work.unsettled.entry(id).or_default() += blocks);
        work.covers.extend(covers);
        work.covered_rows += covered_rows;
        self.pay(other.cost, other.held)
    }

    fn pay(&mut self, bytes: usize, memory: usize) -> Result<(), Stop> {
        (self.route.cost, self.route.held) = (self.route.cost + bytes, self.route.held + memory);
        spend(32)
            .and_then(|()| self.router.memory.reach(self.route.held))
            .or(Err(Stop::OverBudget))?;
        if self.route.cost > self.budget { Err(Stop::Costly) } else { Ok(()) }
    }
}

type Judging<'a> = dyn Fn(Verdict, Outline<'_>, Outline<'_>) -> Verdict + 'a;
