//! The words of a column's recent short strings, which are found sooner here than in its dictionary.

/// The most that two words show whole.
const MAX_BYTES: usize = 16;
const MAX_SLOTS: usize = 512;

/// A cache in which each string has one slot.
pub(super) struct Recent(Vec<Slot>);

#[derive(Clone, Copy, Default)]
struct Slot {
    ends: [u64; 2],
    /// Zero while it is empty.
    length: u32,
    word: u32,
}

impl Recent {
    /// One for a column of about this many rows.
    pub(super) fn new(rows: usize) -> Self {
        Self(vec![Slot::default(); (rows / 8).next_power_of_two().min(MAX_SLOTS)])
    }

    /// The word of `bytes`, which `find` gives otherwise.
    #[inline(always)]
    pub(super) fn word(&mut self, bytes: &[u8], find: impl FnOnce() -> i64) -> i64 {
        let Some(ends @ [first, last]) = ends(bytes) else { return find() };
        let mixed =
            u128::from(first ^ 0x9e37_79b9_7f4a_7c15) * u128::from(last ^ 0xbf58_476d_1ce4_e5b9);
        let place = ((mixed >> 64) ^ (mixed >> 32)) as usize & (self.0.len() - 1);
        let (slot, length) = (&mut self.0[place], bytes.len() as u32);
        if slot.ends != ends || slot.length != length {
            // No batch has as many rows as this counts.
            *slot = Slot { ends, length, word: find() as u32 };
        }
        slot.word.into()
    }
}

/// The first bytes and the last, which with its length are all of a short string.
#[inline(always)]
fn ends(bytes: &[u8]) -> Option<[u64; 2]> {
    Some(match bytes.len() {
        8..=MAX_BYTES => [*bytes.first_chunk()?, *bytes.last_chunk()?].map(u64::from_le_bytes),
        4..8 => {
            [*bytes.first_chunk()?, *bytes.last_chunk()?].map(|it| u32::from_le_bytes(it).into())
        }
        length @ 1..4 => {
            [u16::from_le_bytes([bytes[0], bytes[length / 2]]).into(), bytes[length - 1].into()]
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn strings_that_differ_in_one_byte_or_in_length_have_words_of_their_own() {
        let mut rng = fastrand::Rng::with_seed(5);
        for rows in [0, 1 << 20] {
            let (mut recent, mut words) = (Recent::new(rows), HashMap::new());
            for _ in 0..20_000 {
                let bytes = Vec::from_iter((0..rng.u8(..20)).map(|_| u8::from(rng.u8(..16) == 0)));
                let next = words.len() as i64;
                let word = *words.entry(bytes.clone()).or_insert(next);
                assert_eq!(recent.word(&bytes, || word), word, "{bytes:?}");
            }
        }
    }
}
