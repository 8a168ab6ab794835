//! Many values of an array at once, as the words that a column holds.

use arrow_buffer::NullBuffer;
use sworn_types::Type;

use super::number::POWERS_OF_TEN;

/// Consecutive values of one type. Those of text are keys to their array's dictionary, unchecked.
pub(crate) struct Words {
    pub(crate) ty: Type,
    words: Vec<i64>,
    nulls: Option<NullBuffer>,
    /// The least and the greatest, where a null counts as zero. Keys are below the second.
    pub(crate) bounds: [i64; 2],
}

impl Words {
    pub(super) fn new(ty: Type, mut words: Vec<i64>, nulls: Option<NullBuffer>) -> Self {
        // Anything may lie under a null.
        for (word, is_valid) in words.iter_mut().zip(nulls.iter().flatten()) {
            *word *= i64::from(is_valid);
        }
        let widen = |[low, high]: [i64; 2], word: &i64| [low.min(*word), high.max(*word)];
        let bounds = words.iter().fold([words.first().copied().unwrap_or(0); 2], widen);
        Self { ty, words, nulls, bounds }
    }

    pub(super) fn of_keys(keys: Vec<i64>, nulls: Option<NullBuffer>, count: usize) -> Self {
        Self { ty: Type::Text, words: keys, nulls, bounds: [0, count as i64] }
    }

    pub(super) fn map(mut self, change: impl Fn(i64) -> i64) -> Self {
        self.words.iter_mut().for_each(|word| *word = change(*word));
        Self::new(self.ty, self.words, self.nulls)
    }

    /// The greatest of them, less its sign.
    pub(crate) fn magnitude(&self) -> u128 {
        self.bounds[0].unsigned_abs().max(self.bounds[1].unsigned_abs()).into()
    }

    pub(crate) fn has_at_most(&self, digits: u8) -> bool {
        self.magnitude() < POWERS_OF_TEN[usize::from(digits)]
    }

    /// Each run of those that are not null, after the place of its first.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (usize, &[i64])> {
        let whole = self.nulls.is_none().then_some((0, self.words.len()));
        let runs = self.nulls.iter().flat_map(NullBuffer::valid_slices).chain(whole);
        runs.map(|(start, end)| (start, &self.words[start..end]))
    }
}
