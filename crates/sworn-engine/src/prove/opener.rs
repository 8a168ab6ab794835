//! Opening some columns of one stored tree, a frame at a time.

use std::borrow::Cow;

use sworn_query::Pages;
use sworn_query::budget::spend;
use sworn_types::codec::{Reader, Writer};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Outline, Summary, Type};
use sworn_verify::NO_SUCH_ROWS;
use sworn_verify::columns::read_strand;
use sworn_verify::wire::marks;

use super::Stop;
use super::judge::{Judge, Verdict};
use crate::columns::{ColumnTree, Span};
use crate::tree::{INVALID, StorageError};

/// A tree, and the columns of it that a proof follows.
pub(super) struct Opener {
    tree: ColumnTree,
    /// What the plan calls them, and their types of today.
    ids: Vec<usize>,
    types: Vec<Type>,
    /// Where the tree has them, and as what. It lacks any that came later.
    places: Vec<usize>,
    sealed: Vec<Type>,
}

/// What a walk comes upon, in order.
pub(super) enum Visit<'a> {
    Frame(&'a [u8]),
    /// A leaf that must be opened, by its number.
    Leaf(usize, Summary),
}

/// How many leaves in a row have had some row that passed the filter.
#[derive(Default)]
pub(super) struct Streak(u64);

impl Opener {
    /// For the columns with these `ids` among `types`. The tree has those in `held`, each with its type.
    pub(super) fn new(
        tree: ColumnTree,
        (ids, types): (&[usize], &[Type]),
        held: &dyn Fn(usize) -> Option<(usize, Type)>,
    ) -> Self {
        let (places, sealed) = ids.iter().filter_map(|&id| held(id)).unzip();
        Self {
            tree,
            ids: ids.to_vec(),
            types: ids.iter().map(|&id| types[id]).collect(),
            places,
            sealed,
        }
    }

    pub(super) fn places(&self) -> &[usize] {
        &self.places
    }

    pub(super) fn outline<'a>(&'a self, summary: &'a Summary) -> Outline<'a> {
        Outline { summary, ids: Some(&self.ids), shared: None }
    }

    /// The summary of its columns, from that of all the tree's.
    pub(super) fn select(&self, all: &Summary) -> Result<Summary, StorageError> {
        let own = Summary {
            rows: all.rows,
            columns: self.places.iter().map(|&place| all.columns[place]).collect(),
        };
        Ok(own.widen(&self.sealed, &self.types).ok_or(NO_SUCH_ROWS)?)
    }

    /// About how many bytes a leaf takes.
    pub(super) fn leaf_bytes(&self) -> Result<usize, StorageError> {
        self.places.iter().map(|&place| self.tree.page_bytes(place)).sum()
    }

    /// Goes down from the root, which has this summary, wherever `judge` says to.
    pub(super) fn walk(
        &self,
        root: (Summary, Verdict),
        judge: &dyn Fn(Verdict, Outline<'_>, Outline<'_>) -> Verdict,
        visit: &mut dyn FnMut(Visit<'_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (mut pending, mut w) = (vec![(self.tree.header.root(), root)], Writer::default());
        while let Some((span, (summary, verdict))) = pending.pop() {
            spend(32).or(Err(Stop::OverBudget))?;
            match (verdict, span.halves()) {
                (Verdict::Close, _) => visit(Visit::Frame(&[marks::CLOSED]))?,
                (_, None) => visit(Visit::Leaf(span.leaves.start, summary))?,
                (_, Some(spans)) => {
                    w.0.clear();
                    let halves = self.branch(&span, &spans, &mut w)?;
                    visit(Visit::Frame(&w.0))?;
                    let verdicts = [0, 1].map(|side| {
                        judge(verdict, self.outline(&halves[side]), self.outline(&halves[1 - side]))
                    });
                    pending.extend(spans.into_iter().zip(halves.into_iter().zip(verdicts)).rev());
                }
            }
        }
        Ok(())
    }

    fn branch(
        &self,
        span: &Span,
        spans: &[Span; 2],
        w: &mut Writer,
    ) -> Result<[Summary; 2], StorageError> {
        let rows = |half: &Span| self.tree.header.rows_of(&half.leaves).len() as u64;
        let mut halves =
            spans.each_ref().map(|half| Summary { rows: rows(half), columns: Vec::new() });
        w.byte(marks::BRANCH);
        halves.iter().for_each(|half| w.uint(half.rows));
        for (&place, &ty) in self.places.iter().zip(&self.sealed) {
            let record = self.tree.record(place, span)?;
            let r = &mut Reader::new(&record);
            for half in &mut halves {
                half.columns.push(read_strand(ty, half.rows, r)?.1);
            }
            w.raw(&record[..record.len() - r.rest().len()]);
        }
        let [left, right] =
            halves.map(|half| half.widen(&self.sealed, &self.types).ok_or(NO_SUCH_ROWS));
        Ok([left?, right?])
    }

    /// The cells of the columns with these `ids` in one leaf.
    pub(super) fn cells(&self, leaf: usize, ids: &[usize]) -> Result<Batch, StorageError> {
        let column = |id: &usize| {
            let at = self.ids.binary_search(id).or(Err(INVALID))?;
            let Some(&place) = self.places.get(at) else {
                return Ok(Column::all_null(
                    self.types[at],
                    self.tree.header.rows_of(&(leaf..leaf + 1)).len(),
                ));
            };
            Ok(self
                .tree
                .cells(place, self.sealed[at], leaf..leaf + 1)?
                .convert(self.types[at])
                .ok_or(INVALID)?)
        };
        ids.iter().map(column).collect::<Result<_, StorageError>>().map(Batch::new)
    }

    /// Writes the frame of a leaf, with the pages of the `wanted` columns, or of all.
    pub(super) fn leaf(
        &self,
        leaf: usize,
        wanted: Option<&[usize]>,
        w: &mut Writer,
    ) -> Result<(), StorageError> {
        w.byte(marks::LEAF);
        for (id, &place) in self.ids.iter().zip(&self.places) {
            let is_wanted = wanted.is_none_or(|wanted| wanted.contains(id));
            w.flag(is_wanted);
            if is_wanted {
                w.raw(&self.tree.header.salt(place, leaf));
                self.tree.pages(place, leaf..leaf + 1, |_, page| {
                    w.bytes(page);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Writes the frame of a leaf of rows, with only the pages that the plan must see.
    ///
    /// Those are just the filter's if that leaves no row. Finding this out takes longer than sending
    /// a page, so it is tried less often while it does not pay.
    pub(super) fn rows(
        &self,
        (leaf, summary): (usize, &Summary),
        judge: Judge<'_>,
        streak: &mut Streak,
        w: &mut Writer,
    ) -> Result<(), StorageError> {
        let Pages { filtered, all } =
            judge.seen(self.outline(summary), |outline| judge.plan.pages(outline));
        let sieve = judge.plan.sieve(|id| filtered.contains(&id)).cheap();
        let (ids, mut wanted) = (sieve.columns(), Cow::from(&all));
        if !ids.is_empty() && all.iter().any(|id| *id != SEQ && !ids.contains(id)) {
            streak.0 += 1;
            if streak.0 < 4 || streak.0.is_power_of_two() {
                let cells = self.cells(leaf, &ids)?;
                let cells = if ids[0] == SEQ { judge.partition.rows(cells) } else { cells };
                if sieve.passes(&cells, &ids).is_empty() {
                    (wanted, streak.0) = (ids.into(), 0);
                }
            }
        }
        self.leaf(leaf, Some(&wanted), w)
    }
}
