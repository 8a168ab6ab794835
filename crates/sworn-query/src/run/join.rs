//! Joins. Inner ones are made in whatever order looks cheapest by the counts of their verified rows.

use std::collections::BTreeMap;

use sworn_types::summary::ends;

use super::pairs::Pairs;
use super::rows::NO_ROW;
use super::{Executor, Outcome, Rows};
use crate::expr::Expr;
use crate::plan::columns::{self, Key};
use crate::tree::{Link, Operator, OuterKind, reads};

impl Executor<'_> {
    pub(super) fn join(
        &self,
        mut parts: Vec<Rows>,
        terms: &[Expr],
        operator: &Operator,
    ) -> Outcome {
        // Each input's row numbers put the result back in order.
        let numbers = Vec::from_iter((self.tree.ids.0..).take(if operator.is_ordered {
            parts.len()
        } else {
            0
        }));
        for (part, &id) in parts.iter_mut().zip(&numbers) {
            *part = part.with([(id, columns::integers(0..part.count() as u32))]);
        }
        let mut terms = terms.to_vec();
        let spreads = if parts.len() > 2 { spreads(&parts, &terms) } else { BTreeMap::new() };
        while let Some([first, second]) = cheapest(&parts, &terms, &spreads) {
            let (b, a) = (parts.remove(second), parts.remove(first));
            let is_ready =
                |term: &mut Expr| !term.reads(|id| !a.ids.contains(&id) && !b.ids.contains(&id));
            let pairs = self.pairs([&a, &b], &Vec::from_iter(terms.extract_if(.., is_ready)))?;
            let keeps = Vec::from_iter(
                reads(&terms).into_iter().chain(operator.keeps.iter().chain(&numbers).copied()),
            );
            parts.insert(first, self.paired([&a, &b], &pairs, &keeps)?);
        }
        let rows = parts.remove(0);
        if numbers.is_empty() {
            return Ok(rows);
        }
        let keys = numbers
            .iter()
            .map(|&id| rows.get(id).map(Key::ascending))
            .collect::<Outcome<Vec<_>>>()?;
        self.take(&rows, &columns::sorted(&keys, rows.count()), &operator.keeps)
    }

    pub(super) fn outer(
        &self,
        [left, right]: [Rows; 2],
        kind: OuterKind,
        terms: &[Expr],
        operator: &Operator,
    ) -> Outcome {
        let mut pairs = match kind {
            OuterKind::Left | OuterKind::Right | OuterKind::Full => {
                self.pairs([&left, &right], terms)?
            }
            OuterKind::AsOf { .. } => {
                let nearest = (0..).zip(self.nearest([&left, &right], terms)?);
                <(Vec<u32>, Vec<u32>)>::from_iter(nearest.filter(|(_, row)| *row != NO_ROW)).into()
            }
        };

        for (side, rows) in
            [&left, &right].into_iter().enumerate().filter(|(side, _)| kind.keeps()[*side])
        {
            let mut is_lone = vec![true; rows.count()];
            pairs[side]
                .iter()
                .filter(|row| **row != NO_ROW)
                .for_each(|&row| is_lone[row as usize] = false);
            pairs[side]
                .extend((0..).zip(is_lone).filter_map(|(row, is_lone)| is_lone.then_some(row)));
            let count = pairs[side].len();
            pairs[1 - side].resize(count, NO_ROW);
        }
        if operator.is_ordered {
            let mut both = Vec::from_iter(pairs[0].iter().copied().zip(pairs[1].iter().copied()));
            both.sort_unstable();
            pairs = <(Vec<u32>, Vec<u32>)>::from_iter(both).into();
        }
        self.paired([&left, &right], &pairs, &operator.keeps)
    }

    pub(super) fn paired(&self, sides: [&Rows; 2], pairs: &Pairs, keeps: &[usize]) -> Outcome {
        let width = sides.iter().flat_map(|side| &side.ids).filter(|id| keeps.contains(id)).count();
        self.reserve(pairs[0].len().saturating_mul((1 + width) * size_of::<i64>()))?;
        Ok(self
            .take(sides[0], &pairs[0], keeps)?
            .with(self.take(sides[1], &pairs[1], keeps)?.iter()))
    }
}

/// For each column that some terms read: at most how many values it has, and its input's rows.
fn spreads(parts: &[Rows], terms: &[Expr]) -> BTreeMap<usize, (f64, f64)> {
    let read = reads(terms);
    let columns = parts.iter().flat_map(Rows::iter).filter(|(id, _)| read.contains(id));
    let spread = |(id, column): (usize, sworn_types::Column)| {
        let span = ends(column.words()).map_or(0, |(least, most)| most.abs_diff(least));
        let rows = column.words().len() as f64;
        // The words of text depend on which pages the prover sent.
        (id, (if column.ty().is_bytes() { rows } else { span as f64 + 1.0 }, rows))
    };
    columns.map(spread).collect()
}

/// The places of the two parts whose join is likely to be the smallest.
fn cheapest(
    parts: &[Rows],
    terms: &[Expr],
    spreads: &BTreeMap<usize, (f64, f64)>,
) -> Option<[usize; 2]> {
    let cost = |&[a, b]: &[usize; 2]| {
        let (mut values, mut most, mut others) = (1.0, 1.0_f64, 0);
        for link in terms.iter().filter_map(|term| Link::of(term, &parts[a].ids, &parts[b].ids)) {
            let own =
                Vec::from_iter(reads(link.sides).into_iter().filter_map(|id| spreads.get(&id)));
            let rows = own.iter().fold(1.0_f64, |most, (_, rows)| most.max(*rows));
            match link.is_key() {
                true => {
                    (values, most) = (
                        values
                            * own.iter().fold(1.0_f64, |most, (span, _)| most.max(span.min(rows))),
                        most.max(rows),
                    )
                }
                false => others += 1,
            }
        }
        let pairs = parts[a].count() as f64 * parts[b].count() as f64;
        (pairs / most.min(values) / f64::from(1 + 2 * others)).to_bits()
    };
    let all = (0..parts.len()).flat_map(|a| (a + 1..parts.len()).map(move |b| [a, b]));
    all.min_by_key(cost)
}
