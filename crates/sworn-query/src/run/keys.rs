//! Finding the rows of one side that have the keys of another's.

use foldhash::HashMap;
use sworn_types::Column;
use sworn_types::summary::ends;

use super::rows::{NO_ROW, SLICE_ROWS, slices};
use super::{Executor, Outcome};
use crate::plan::columns;

/// For each row of two sides, the number of its key among those of the first, or [`NO_ROW`].
pub(super) struct Matched {
    pub(super) built: Vec<u32>,
    pub(super) probed: Vec<u32>,
    pub(super) keys: usize,
}

/// One key of both sides, and whether two nulls are equal in it.
pub(super) type Pair = ([Column; 2], bool);

/// From the number of the keys so far and one more word, to the number of them all.
enum Table {
    /// For a first key whose words are close together: the least, and a number for each from there.
    Dense(i64, Vec<u32>),
    Hashed(HashMap<(u32, Option<i64>), u32>),
}

/// The rows that have each number, in order.
pub(super) struct Buckets {
    starts: Vec<u32>,
    pub(super) rows: Vec<u32>,
}

impl Executor<'_> {
    /// With no keys, all the `counts` of rows have the same number.
    pub(super) fn matched(&self, keys: Vec<Pair>, [built, probed]: [usize; 2]) -> Outcome<Matched> {
        self.reserve(built * 32 + probed * 8)?;
        let (mut matched, mut tables) =
            (Matched { built: vec![0; built], probed: Vec::new(), keys: 1 }, Vec::new());
        for (sides, joins_nulls) in keys {
            let mut sides = columns::comparable(sides.into())?;
            let table = Table::of(&sides[0], joins_nulls, &mut matched);
            tables.push((table, sides.remove(1)));
        }
        let probe = |rows: &std::ops::Range<usize>| {
            let mut numbers = vec![0; rows.len()];
            for (table, column) in &tables {
                numbers
                    .iter_mut()
                    .zip(rows.clone())
                    .for_each(|(number, row)| *number = table.find(*number, column.word(row)));
            }
            Ok(numbers)
        };
        matched.probed =
            self.shared_out(probed, &slices(0..probed, 8 * SLICE_ROWS), probe)?.concat();
        Ok(matched)
    }
}

impl Table {
    /// Splits the built side's numbers by one more column.
    fn of(column: &Column, joins_nulls: bool, matched: &mut Matched) -> Self {
        let count = matched.built.len();
        let is_close = |&(least, most): &(i64, i64)| {
            most.abs_diff(least)
                < (4 * count as u64).max(1 << 12).max((256 * count as u64).min(1 << 23))
        };
        let mut table = match ends(&column.present(0..count)).filter(is_close) {
            Some((least, most)) if matched.keys == 1 && !joins_nulls => {
                Self::Dense(least, vec![0; most.abs_diff(least) as usize + 1])
            }
            _ => Self::Hashed(HashMap::default()),
        };
        let mut keys = 0;
        for (row, number) in matched.built.iter_mut().enumerate().filter(|(_, it)| **it != NO_ROW) {
            // A slot has one more than its number, so that untouched memory is an empty table.
            let slot = match (&mut table, column.word(row)) {
                (Self::Dense(least, slots), Some(word)) => {
                    &mut slots[word.abs_diff(*least) as usize]
                }
                (Self::Hashed(slots), word) if word.is_some() || joins_nulls => {
                    slots.entry((*number, word)).or_default()
                }
                _ => {
                    *number = NO_ROW;
                    continue;
                }
            };
            if *slot == 0 {
                keys += 1;
                *slot = keys;
            }
            *number = *slot - 1;
        }
        matched.keys = keys as usize;
        table
    }

    #[inline]
    fn find(&self, number: u32, word: Option<i64>) -> u32 {
        let slot = match (self, word) {
            _ if number == NO_ROW => None,
            (Self::Dense(least, slots), Some(word)) => {
                usize::try_from(word.wrapping_sub(*least)).ok().and_then(|place| slots.get(place))
            }
            (Self::Dense(..), None) => None,
            (Self::Hashed(slots), word) => slots.get(&(number, word)),
        };
        slot.map_or(NO_ROW, |slot| slot.wrapping_sub(1))
    }
}

impl Buckets {
    /// Of rows that have these `numbers`, each below `count` or else [`NO_ROW`].
    pub(super) fn of(numbers: &[u32], count: usize) -> Self {
        let mut starts = vec![0u32; count + 2];
        let numbered = || (0..).zip(numbers).filter(|(_, number)| **number != NO_ROW);
        numbered().for_each(|(_, &number)| starts[number as usize + 2] += 1);
        (2..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        let mut rows = vec![0; starts[count + 1] as usize];
        for (row, &number) in numbered() {
            let next = &mut starts[number as usize + 1];
            rows[*next as usize] = row;
            *next += 1;
        }
        Self { starts, rows }
    }

    /// Where the rows that have a number are among all.
    #[inline]
    pub(super) fn span(&self, number: u32) -> std::ops::Range<usize> {
        match number {
            NO_ROW => 0..0,
            _ => self.starts[number as usize] as usize..self.starts[number as usize + 1] as usize,
        }
    }

    #[inline]
    pub(super) fn get(&self, number: u32) -> &[u32] {
        &self.rows[self.span(number)]
    }
}
