//! Finding the pairs of rows of two sides that meet some terms.
//!
//! One side is put in buckets by the equalities, and each bucket is sorted by what any inequalities
//! compare. A row of the other side then has one run of candidates, on which the rest are tried.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sworn_types::Column;

use super::keys::Buckets;
use super::rows::{NO_ROW, SLICE_ROWS, filter, slices};
use super::{Executor, Outcome, Rows};
use crate::expr::{Comparison, EvalError, Expr};
use crate::plan::columns;
use crate::tree::{Link, reads};

const MAX_CANDIDATES: usize = 2_000_000_000;

/// For each pair, its row of each side.
pub(super) type Pairs = [Vec<u32>; 2];

/// The rows of a built side that each row of a probing side could pair with.
struct Candidates {
    buckets: Buckets,
    numbers: Vec<u32>,
    /// What the buckets are sorted by, and how that must compare with columns of the probing side.
    band: Option<(Column, Vec<(Comparison, Column)>)>,
}

impl Candidates {
    #[inline]
    fn of(&self, row: usize) -> &[u32] {
        let mut rows = self.buckets.get(self.numbers[row]);
        let Some((own, bounds)) = &self.band else { return rows };
        for (test, bound) in bounds {
            let Some(bound) = bound.word(row) else { return &[] };
            let holds = |row: &u32| test.holds(own.words()[*row as usize].cmp(&bound));
            rows = match test.less {
                true => &rows[..rows.partition_point(holds)],
                false => &rows[rows.partition_point(|row| !holds(row))..],
            };
        }
        rows
    }
}

impl Executor<'_> {
    /// The pairs, in an order that depends only on the rows.
    pub(super) fn pairs(&self, sides: [&Rows; 2], terms: &[Expr]) -> Outcome<Pairs> {
        if sides.iter().any(|side| side.count() == 0) {
            return Ok(Pairs::default());
        }
        // Bounds from both sides leave far fewer candidates than one does.
        let merit = |side: usize| {
            (band(terms, [sides[side], sides[1 - side]]).len().min(2), sides[1 - side].count())
        };
        let built = usize::from(merit(1) >= merit(0));
        let (build, probe) = (sides[built], sides[1 - built]);
        let (candidates, rest) = self.candidates([build, probe], terms)?;
        let slices = slices(0..probe.count(), SLICE_ROWS);
        let count = |rows: &Range<usize>| {
            Ok(rows.clone().map(|row| candidates.of(row).len()).fold(0, usize::saturating_add))
        };
        let total = self
            .shared_out(probe.count(), &slices, count)?
            .into_iter()
            .fold(0, usize::saturating_add);
        match rest.is_empty() {
            true => self.reserve(total.saturating_mul(16))?,
            false => (total <= MAX_CANDIDATES)
                .then_some(())
                .ok_or(EvalError::TooManyPairs(MAX_CANDIDATES))?,
        }

        let (read, test, found) =
            (Vec::from_iter(reads(&rest)), filter(&rest), AtomicUsize::new(0));
        let read = [build, probe].map(|side| side.narrowed(&read));
        let keep = |tried: &mut Pairs, kept: &mut Pairs| {
            if !rest.is_empty() {
                let [a, b] = [0, 1].map(|side| Rows {
                    ids: read[side].ids.clone(),
                    batch: read[side].batch.take(&tried[side]),
                });
                let passed = a
                    .with(b.iter())
                    .slicer(&rest, &[])?
                    .open(0..a.count(), |open| test.select(&open))?;
                *tried = tried
                    .each_ref()
                    .map(|rows| passed.iter().map(|&place| rows[place as usize]).collect());
            }
            self.reserve(16 * (found.fetch_add(tried[0].len(), Relaxed) + tried[0].len()))?;
            kept.iter_mut().zip(tried).for_each(|(kept, tried)| kept.append(tried));
            Outcome::Ok(())
        };
        let pair = |rows: &Range<usize>| {
            let (mut tried, mut kept) = (Pairs::default(), Pairs::default());
            for row in rows.clone() {
                for run in candidates.of(row).chunks(SLICE_ROWS) {
                    tried[0].extend(run);
                    tried[1].extend(run.iter().map(|_| row as u32));
                    if tried[0].len() >= SLICE_ROWS {
                        keep(&mut tried, &mut kept)?;
                    }
                }
            }
            keep(&mut tried, &mut kept).map(|()| kept)
        };
        let parts = self.shared_out(total.max(probe.count()), &slices, pair)?;
        Ok([built, 1 - built]
            .map(|side| parts.iter().flat_map(|part| &part[side]).copied().collect()))
    }

    /// For each row of the first side, the nearest of the second by the one inequality, or [`NO_ROW`].
    pub(super) fn nearest(&self, [left, right]: [&Rows; 2], terms: &[Expr]) -> Outcome<Vec<u32>> {
        let (candidates, rest) = self.candidates([right, left], terms)?;
        let (Some((own, bounds)), []) = (&candidates.band, &rest[..]) else {
            return Err(EvalError::Other(
                "ASOF needs equalities and one inequality, each between its two sides",
            ));
        };
        let word = |row: &u32| own.words()[*row as usize];
        let nearest = |row| match candidates.of(row) {
            all @ [first, ..] if !bounds[0].0.less => {
                all[all.partition_point(|it| word(it) == word(first)) - 1]
            }
            all => all.last().copied().unwrap_or(NO_ROW),
        };
        Ok((0..left.count()).map(nearest).collect())
    }

    /// Also returns the terms that the candidates may not meet.
    fn candidates(
        &self,
        [build, probe]: [&Rows; 2],
        terms: &[Expr],
    ) -> Outcome<(Candidates, Vec<Expr>)> {
        let (band, mut keys, mut rest) = (band(terms, [build, probe]), Vec::new(), Vec::new());
        for (place, term) in terms.iter().enumerate() {
            match Link::of(term, &build.ids, &probe.ids).filter(Link::is_key) {
                Some(Link { sides: [a, b], joins_nulls, .. }) => {
                    keys.push(([self.column(build, a)?, self.column(probe, b)?], joins_nulls))
                }
                None if band.iter().any(|(own, _)| *own == place) => {}
                None => rest.push(term.clone()),
            }
        }
        let mut matched = self.matched(keys, [build.count(), probe.count()])?;
        // What fails on a row must not be an error if another term rules out all its pairs.
        let sides = band.first().map(|(_, link)| self.column(build, link.sides[0])).into_iter();
        let sides = sides.chain(band.iter().map(|(_, link)| self.column(probe, link.sides[1])));
        let mut sides = sides
            .collect::<Outcome<Vec<_>>>()
            .and_then(columns::comparable)
            .unwrap_or_default()
            .into_iter();
        let Some(own) = sides.next() else {
            rest.extend(band.iter().map(|(place, _)| terms[*place].clone()));
            return Ok((
                Candidates {
                    buckets: Buckets::of(&matched.built, matched.keys),
                    numbers: matched.probed,
                    band: None,
                },
                rest,
            ));
        };
        let nulls = matched.built.iter_mut().zip(own.nulls().unwrap_or_default());
        nulls.filter(|(_, is_null)| **is_null).for_each(|(number, _)| *number = NO_ROW);
        let mut buckets = Buckets::of(&matched.built, matched.keys);
        for number in 0..matched.keys as u32 {
            let span = buckets.span(number);
            buckets.rows[span].sort_by_key(|&row| own.words()[row as usize]);
        }
        let bounds = band.iter().map(|(_, link)| link.test).zip(sides).collect();
        Ok((Candidates { buckets, numbers: matched.probed, band: Some((own, bounds)) }, rest))
    }
}

/// The most inequalities that compare one expression of the first side, each with its place.
fn band<'t>(terms: &'t [Expr], [build, probe]: [&Rows; 2]) -> Vec<(usize, Link<'t>)> {
    let link = |(place, term)| {
        Some((place, Link::of(term, &build.ids, &probe.ids).filter(|it| !it.is_key())?))
    };
    let mut links = Vec::from_iter(terms.iter().enumerate().filter_map(link));
    let sides = || links.iter().map(|(_, link)| link.sides[0]);
    let best = sides().max_by_key(|side| sides().filter(|other| other == side).count());
    links.retain(|(_, link)| Some(link.sides[0]) == best);
    links
}
