//! The words of a column's strings that need no second look, found with no branch on their length.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

/// The longest string that it holds.
const MAX_BYTES: usize = 32;
/// Strings that come after so many others are seldom met again.
const MAX_STRINGS: usize = 14_000;

/// Strings that are not empty and have no zero byte.
#[derive(Default)]
pub(super) struct Known(HashMap<Key, i64>);

/// A string, with zeros after it.
#[derive(PartialEq, Eq)]
struct Key([u128; 2]);

impl Known {
    /// The word of the first `length` of `bytes`.
    #[inline(always)]
    pub(super) fn get(&self, bytes: &[u8], length: usize) -> Option<i64> {
        self.0.get(&Key::new(bytes, length)?).copied()
    }

    /// Notes that word, if it can.
    pub(super) fn add(&mut self, bytes: &[u8], length: usize, word: i64) {
        if let Some(key) = Key::new(bytes, length).filter(|_| self.0.len() < MAX_STRINGS) {
            self.0.insert(key, word);
        }
    }
}

impl Key {
    #[inline(always)]
    fn new(bytes: &[u8], length: usize) -> Option<Self> {
        const MASKS: &[u8] = [[u8::MAX; MAX_BYTES], [0; MAX_BYTES]].as_flattened();
        (1..=MAX_BYTES).contains(&length).then_some(())?;
        let (bytes, mask) = (bytes.get(..MAX_BYTES)?, &MASKS[MAX_BYTES - length..]);
        let half = |of: &[u8], at: usize| Some(u128::from_le_bytes(*of[at..].first_chunk()?));
        Some(Self([half(bytes, 0)? & half(mask, 0)?, half(bytes, 16)? & half(mask, 16)?]))
    }
}

impl Hash for Key {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|&half| hasher.write_u128(half));
    }
}
