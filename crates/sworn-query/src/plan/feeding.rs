//! Adding a batch of open rows to their groups, one aggregate at a time.

use std::rc::Rc;

use foldhash::HashMap;
use sworn_types::summary::{ColumnSummary, Sum};
use sworn_types::{Cell, Column, Type, Value, word_to_double};

use super::Plan;
use super::Rank;
use super::aggregate::{Accumulator, Aggregate, Share, Statistic};
use super::classes::{Classes, Grained};
use super::exact::Term;
use super::groups::Groups;
use super::inputs::Open;
use crate::expr::{EvalError, Expr, eval_all};

/// Is told of each row on which an expression has no value.
pub(crate) type Fail<'a> = dyn FnMut(usize, EvalError) + 'a;

/// The place of the group that some cells led to before, so that a key is computed only once.
#[derive(Debug, Default)]
pub(super) struct KeyCache {
    places: HashMap<Vec<u8>, usize>,
    bytes: usize,
}

/// A batch whose rows have been given their groups.
pub(crate) struct Feeder<'a> {
    open: Open<'a>,
    /// How many rows each one stands for, if they are a roll-up's.
    weights: Option<&'a [i64]>,
    /// The rows of a class have equal keys,
    classes: Classes,
    /// and this place in `groups`, unless their key has no value.
    places: Vec<Option<usize>>,
    /// How many rows each class stands for.
    sizes: Vec<u64>,
    groups: &'a mut Groups,
    /// Those of the last argument, which the next aggregate often shares.
    totals: Option<(Expr, Rc<[Totals]>)>,
}

/// Of the words of one class.
#[derive(Clone, Copy)]
struct Totals {
    least: i64,
    most: i64,
    sum: i128,
}

impl KeyCache {
    const MAX_BYTES: usize = 8 << 20;

    fn keep(&mut self, cells: &[u8], place: usize) {
        if self.bytes < Self::MAX_BYTES {
            self.bytes += cells.len() + 64;
            self.places.insert(cells.to_vec(), place);
        }
    }
}

impl<'a> Feeder<'a> {
    /// `cache` must only ever have been used with these `keys` and `groups`.
    pub(super) fn new(
        (open, weights): (Open<'a>, Option<&'a [i64]>),
        (plan, keys): (&Plan, &[Expr]),
        (groups, mut cache): (&'a mut Groups, Option<&mut KeyCache>),
        fail: &mut Fail<'_>,
    ) -> Self {
        let reads = open.reads(keys);
        let (classes, mut cells) = (Classes::by(&reads, open.rows()), Vec::new());
        let mut place = |&row: &u32| {
            describe(&reads, row as usize, open.turn, &mut cells);
            if let Some(&place) = cache.as_ref().and_then(|cache| cache.places.get(&cells)) {
                return Ok(place);
            } else if groups.bytes > super::MAX_BYTES {
                return Err(super::TOO_LARGE);
            }
            let place = groups.place(eval_all(keys, &|id| open.value(id, row as usize))?, plan);
            cache.iter_mut().for_each(|cache| cache.keep(&cells, place));
            Ok(place)
        };
        let places = Vec::from_iter(classes.firsts.iter().map(&mut place));
        if places.iter().any(Result::is_err) {
            for (row, &class) in classes.of.iter().enumerate() {
                if let Err(error) = &places[class as usize] {
                    fail(row, error.clone());
                }
            }
        }

        let places = places.into_iter().map(Result::ok).collect();
        Self::placed((open, weights), classes, places, groups)
    }

    /// For rows whose groups have these `numbers`, among some that were [counted](Groups::counted).
    pub(crate) fn numbered(
        open: Open<'a>,
        numbers: &[u32],
        width: usize,
        groups: &'a mut Groups,
    ) -> Self {
        let column =
            Column::from_words(Type::Integer, numbers.iter().map(|&it| it.into()).collect());
        let classes = Classes::by(&[(&column, 1)], numbers.len());
        let places = classes
            .firsts
            .iter()
            .map(|&row| Some(numbers[row as usize] as usize * width))
            .collect();
        Self::placed((open, None), classes, places, groups)
    }

    fn placed(
        (open, weights): (Open<'a>, Option<&'a [i64]>),
        classes: Classes,
        places: Vec<Option<usize>>,
        groups: &'a mut Groups,
    ) -> Self {
        let mut sizes = vec![0u64; classes.count()];
        match weights {
            None if classes.count() == 1 => sizes[0] = open.rows() as u64,
            None => classes.of.iter().for_each(|&class| sizes[class as usize] += 1),
            Some(weights) => classes.of.iter().zip(weights).for_each(|(&class, &weight)| {
                sizes[class as usize] = sizes[class as usize].saturating_add(weight as u64)
            }),
        }
        Self { open, weights, classes, places, sizes, groups, totals: None }
    }

    /// Gives the aggregate with this `number` the value that `argument` has in each row.
    pub(crate) fn feed(
        &mut self,
        (number, aggregate): (usize, &Aggregate),
        argument: &Expr,
        time: usize,
        fail: &mut Fail<'_>,
    ) {
        let (open, is_end) = (self.open, aggregate.statistic.is_end());
        if aggregate.statistic.is_ordered() {
            return self.feed_ranked((number, aggregate), fail);
        }
        if let (Expr::Literal(value), false) = (argument, is_end) {
            for class in 0..self.classes.count() {
                self.add(
                    class,
                    (number, aggregate),
                    Share::Repeated(value.clone(), self.sizes[class]),
                );
            }
            return;
        }
        let column = open.vector(argument);
        if column
            .as_ref()
            .is_some_and(|column| self.feed_words((number, aggregate), argument, column).is_some())
        {
            return;
        }

        for row in 0..open.rows() {
            let class = self.classes.of[row] as usize;
            let value = match &column {
                Some(column) if column.word(row).is_none() => continue,
                Some(_) => None,
                None => match open.eval(argument, row) {
                    Ok(Value::Null) => continue,
                    Ok(value) => Some(value),
                    Err(error) => {
                        fail(row, error);
                        continue;
                    }
                },
            };
            let value =
                || value.or_else(|| Some(column.as_ref()?.value(row))).unwrap_or(Value::Null);
            if !is_end {
                let times = self.weights.map_or(1, |weights| weights[row] as u64);
                self.add(class, (number, aggregate), Share::Repeated(value(), times));
            } else if let Some(time) = open.column(time).and_then(|column| column.word(row)) {
                self.update(class, number, |it| {
                    it.add_end(aggregate, (time, open.seq(row)), value)
                });
            }
        }
    }

    fn feed_ranked(&mut self, (number, aggregate): (usize, &Aggregate), fail: &mut Fail<'_>) {
        let (open, Aggregate { statistic, argument, order, filter, .. }) = (self.open, aggregate);
        let ranked = |row| {
            let holds = filter.as_ref().map(|it| open.eval(it, row)).transpose()?;
            if holds.is_some_and(|it| it != Value::Boolean(true)) {
                return Ok(None);
            }
            let value = open.eval(argument, row)?;
            if value.is_null() && *statistic != Statistic::Collect {
                return Ok(None);
            }
            let rank = Rank::of(order, &|id| open.value(id, row))?;
            Ok(Some((rank.then(&[open.seq(row), -open.turn]), value)))
        };
        for row in 0..open.rows() {
            match ranked(row) {
                Ok(Some((rank, value))) => {
                    self.update(self.classes.of[row] as usize, number, |it| {
                        it.add_ranked(aggregate, rank, value)
                    })
                }
                Ok(None) => {}
                Err(error) => fail(row, error),
            }
        }
    }

    /// Does the same from totals for each class, if the aggregate can be had from those.
    fn feed_words(
        &mut self,
        target @ (_, aggregate): (usize, &Aggregate),
        argument: &Expr,
        column: &Column,
    ) -> Option<()> {
        let (ty, scale) = (column.ty(), column.ty().scale().into());
        let value = |word| Value::from_cell(ty, column.cell_of(word));
        let is_exact = ty.is_number() && ty != Type::Double && !ty.is_bytes();
        if aggregate.distinct {
            let mut finer = self.classes.clone();
            finer.refine(column, 1);
            for row in finer.firsts.into_iter().map(|row| row as usize) {
                self.add(
                    self.classes.of[row] as usize,
                    target,
                    Share::Repeated(column.value(row), 1),
                );
            }
            return Some(());
        }
        self.weights.is_none().then_some(())?;

        let counts = match column.nulls() {
            None => self.sizes.clone(),
            Some(_) => self.classes.fold(column, 0, |count, _| *count += 1),
        };
        let present = || counts.iter().copied().enumerate().filter(|(_, count)| *count > 0);
        match aggregate.statistic {
            Statistic::Count => present()
                .for_each(|(class, count)| self.add(class, target, Share::Total(count, None))),
            statistic @ (Statistic::Min | Statistic::Max) => {
                let totals = self.totals(argument, column);
                for (class, _) in present() {
                    let Totals { least, most, .. } = totals[class];
                    let word = if matches!(statistic, Statistic::Min) { least } else { most };
                    self.add(class, target, Share::Repeated(value(word), 1));
                }
            }
            Statistic::Sum | Statistic::Average | Statistic::Spread { .. } if is_exact => {
                if let Statistic::Spread { .. } = aggregate.statistic {
                    // No sum of fewer than 2^32 such squares overflows.
                    column.words().iter().all(|word| word.unsigned_abs() < 1 << 47).then_some(())?;
                    let squares = self
                        .classes
                        .fold(column, 0, |sum, word| *sum += i128::from(word) * i128::from(word));
                    let share = |class: usize| Share::Power(2, Term::of(squares[class], 2 * scale));
                    present().for_each(|(class, _)| self.add(class, target, share(class)));
                }
                let totals = self.totals(argument, column);
                for (class, count) in present() {
                    self.add(
                        class,
                        target,
                        Share::Total(count, Some(Term::of(totals[class].sum, scale))),
                    );
                }
            }
            Statistic::Sum | Statistic::Average if ty == Type::Double => {
                let sums = self.sums_of_doubles(column)?;
                for (class, count) in present() {
                    self.add(
                        class,
                        target,
                        Share::Total(count, Some(Term::of_sum(sums[class], ty))),
                    );
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The exact sum of each class, if all are sure to fit in units of the column's lowest bit.
    fn sums_of_doubles(&self, column: &Column) -> Option<Vec<Sum>> {
        let present = column.present(0..self.open.rows());
        let lowest = ColumnSummary::of_column(column, 0, &present).sum?.exponent;
        let shift = |sum: &Sum| (sum.exponent - lowest).clamp(0, 127);
        let mut sums = self.classes.fold(column, Sum::of_double(0.0)?, |sum, word| {
            if let Some(term) = Sum::of_double(word_to_double(word)) {
                // A null's word is any, and its sum is not kept.
                sum.mantissa = sum.mantissa.wrapping_add(term.mantissa << shift(&term));
                sum.exponent = sum.exponent.min(term.exponent);
            }
        });
        // In units of its own lowest bit, a class's sum does not depend on what else is in the batch.
        sums.iter_mut().for_each(|sum| sum.mantissa >>= shift(sum));
        Some(sums)
    }

    /// A pass waits on its own stores, so one for all three takes hardly longer than one for each.
    fn totals(&mut self, argument: &Expr, column: &Column) -> Rc<[Totals]> {
        self.totals.take_if(|(own, _)| own != argument);
        let compute = || {
            let none = Totals { least: i64::MAX, most: i64::MIN, sum: 0 };
            let totals = self.classes.fold(column, none, |Totals { least, most, sum }, word| {
                (*least, *most, *sum) =
                    (word.min(*least), word.max(*most), *sum + i128::from(word));
            });
            (argument.clone(), totals.into())
        };
        Rc::clone(&self.totals.get_or_insert_with(compute).1)
    }

    /// Gives an aggregate a share for the group of one row.
    pub(super) fn add_for_row(&mut self, row: usize, target: (usize, &Aggregate), share: Share) {
        self.add(self.classes.of[row] as usize, target, share);
    }

    #[inline]
    fn add(&mut self, class: usize, (number, aggregate): (usize, &Aggregate), share: Share) {
        self.update(class, number, |accumulator| accumulator.add_share(aggregate, share));
    }

    #[inline]
    fn update(&mut self, class: usize, number: usize, add: impl FnOnce(&mut Accumulator)) {
        if let Some(place) = self.places[class] {
            self.groups.update(place + number, add);
        }
    }
}

/// Writes all that a key can depend on in one row.
fn describe(reads: &[Grained<'_>], row: usize, turn: i64, cells: &mut Vec<u8>) {
    cells.clear();
    cells.extend(turn.to_le_bytes());
    for &(column, grain) in reads {
        match column.cell(row) {
            Cell::Null => cells.push(0),
            Cell::Word(word) => {
                cells.push(1);
                cells
                    .extend((if grain == 1 { word } else { word.div_euclid(grain) }).to_le_bytes());
            }
            Cell::Bytes(bytes) => {
                cells.push(1);
                cells.extend((bytes.len() as u32).to_le_bytes());
                cells.extend(bytes);
            }
        }
    }
}
