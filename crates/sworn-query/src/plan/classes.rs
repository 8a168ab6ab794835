//! Sorting a batch's rows into classes that an expression cannot tell apart.

use foldhash::HashMap;
use sworn_types::summary::ends;
use sworn_types::{Column, Type};

/// A table with a slot for each possible class is quicker than hashing, up to this size.
const MAX_SLOTS: usize = 1 << 16;

/// A column, and how many consecutive words of it are alike to whatever reads it.
pub(crate) type Grained<'a> = (&'a Column, i64);

/// The rows of a batch, numbered by class in order of first appearance.
#[derive(Clone, Debug)]
pub(crate) struct Classes {
    /// By row.
    pub(crate) of: Vec<u32>,
    /// By class, its first row.
    pub(crate) firsts: Vec<u32>,
}

impl Classes {
    /// Rows are in one class if they are alike in each of `columns`. There must be some rows.
    pub(crate) fn by(columns: &[Grained<'_>], rows: usize) -> Self {
        let mut classes = Self { of: vec![0; rows], firsts: vec![0] };
        columns.iter().for_each(|&(column, grain)| classes.refine(column, grain));
        classes
    }

    pub(crate) fn count(&self) -> usize {
        self.firsts.len()
    }

    /// Splits each class by one more column.
    pub(crate) fn refine(&mut self, column: &Column, grain: i64) {
        let (words, strings) = (column.words(), column.dictionary().strings());
        let bounds = match (1..=words.len()).contains(&strings) {
            true => Some((0, strings as i64 - 1)),
            false => ends(&column.present(0..words.len())),
        };
        let Some((least, most)) = bounds else { return };
        let (least, most) = (least.div_euclid(grain), most.div_euclid(grain));
        let offset = |word: i64| word.div_euclid(grain).wrapping_sub(least) as u64;
        let (span, words) = (most.abs_diff(least), words.iter());
        match column.nulls() {
            None if span == 0 => {}
            None if grain == 1 => {
                self.split(span, words.map(|word| word.wrapping_sub(least) as u64))
            }
            None => self.split(span, words.map(|&word| offset(word))),
            // Null takes the place after the last, where there is one.
            Some(nulls) if span == u64::MAX => {
                self.split(1, nulls.iter().map(|&null| null.into()));
                self.split(span, words.map(|&word| word as u64));
            }
            Some(nulls) if grain == 1 => {
                let place = |(word, &null): (&i64, _)| {
                    std::hint::select_unpredictable(null, span + 1, word.wrapping_sub(least) as u64)
                };
                self.split(span + 1, words.zip(nulls).map(place));
            }
            Some(nulls) => {
                let place = |(&word, &null)| if null { span + 1 } else { offset(word) };
                self.split(span + 1, words.zip(nulls).map(place));
            }
        }
    }

    /// Splits each class by its rows' `places`, which are at most `last`.
    fn split(&mut self, last: u64, places: impl Iterator<Item = u64>) {
        let width = usize::try_from(last).unwrap_or(usize::MAX).saturating_add(1);
        let (slots, firsts) = (width.saturating_mul(self.count()), &mut self.firsts);
        firsts.clear();
        let mut start = |row: usize| {
            firsts.push(row as u32);
            firsts.len() as u32
        };
        let is_dense = slots <= MAX_SLOTS.min(16 * self.of.len()).max(4 * self.of.len());
        let rows = self.of.iter_mut().zip(places).enumerate();
        if is_dense {
            let mut table = vec![0u32; slots];
            for (row, (class, place)) in rows {
                let slot = &mut table[*class as usize * width + place as usize];
                if *slot == 0 {
                    *slot = start(row);
                }
                *class = *slot - 1;
            }
        } else {
            let mut table = HashMap::default();
            table.reserve(rows.size_hint().0.min(MAX_SLOTS));
            for (row, (class, place)) in rows {
                *class = *table.entry((*class, place)).or_insert_with(|| start(row)) - 1;
            }
        }
    }

    /// For each class, `add` applied to those of its `words` that are not `nulls`.
    #[inline]
    pub(crate) fn fold<T: Clone>(
        &self,
        column: &Column,
        start: T,
        add: impl Fn(&mut T, i64),
    ) -> Vec<T> {
        let rows = self.of.iter().zip(column.words());
        // Nulls go to a class of their own at the end, so that nothing branches on them.
        let mut totals = vec![start; self.count() + 1];
        match column.nulls() {
            None if self.count() == 1 => {
                let mut total = totals[0].clone();
                column.words().iter().for_each(|&word| add(&mut total, word));
                totals[0] = total;
            }
            None => rows.for_each(|(&class, &word)| add(&mut totals[class as usize], word)),
            Some(nulls) => rows.zip(nulls).for_each(|((&class, &word), &null)| {
                let place = std::hint::select_unpredictable(null, self.count(), class as usize);
                add(&mut totals[place], word)
            }),
        }
        totals.pop();
        totals
    }
}

/// How many words of a column there are to a `grain` of nanoseconds or units.
pub(crate) fn words_in(grain: i128, ty: Type) -> i64 {
    let words = match ty {
        Type::Timestamp(unit) if grain % i128::from(unit.nanos()) == 0 => {
            grain / i128::from(unit.nanos())
        }
        Type::Integer => grain,
        _ => 1,
    };
    i64::try_from(words).unwrap_or(1)
}
