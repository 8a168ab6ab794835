//! The rotating Bloom filter by which a switch counts a token once. `xdp.c` has the same.
//!
//! A token sets one bit in each of the seven words of one block. A generation takes eight tokens a
//! block on average, so a new token is mistaken for a repeat at most four times in a million. A larger
//! filter would fall out of a core's cache, and then cost a packet as much as the cipher does.

use std::time::{Duration, Instant};

use sworn_cookie::Token;

const BLOCKS: usize = 1 << 12;
const WORDS: usize = 7;
/// A generation ends with this many tokens, or at this age.
pub(super) const MOST_TOKENS: u64 = 1 << 15;
const MOST_AGE: Duration = Duration::from_secs(30);

/// The tokens of this generation and the last.
pub(super) struct Filter(Vec<[Block; 2]>);

#[derive(Clone, Copy, Default)]
struct Block {
    /// One of an older generation is empty, so a rotation clears nothing.
    generation: u32,
    words: [u64; WORDS],
}

/// When the generation changes.
pub(super) struct Rotation {
    generation: u32,
    /// When it began, and how many tokens had been counted by then.
    start: (Instant, u64),
}

impl Filter {
    pub(super) fn new() -> Self {
        Self(vec![Default::default(); BLOCKS])
    }

    /// Whether it has a token. It has it from now on.
    pub(super) fn is_repeat(&mut self, token: &Token, generation: u32) -> bool {
        let number =
            |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        let hash = number(&token[4..12]);
        let blocks = &mut self.0[number(&token[12..16]) as usize % BLOCKS];
        let bits: [u64; WORDS] = std::array::from_fn(|word| 1 << (hash >> (6 * word) & 63));
        let has = |block: &Block| {
            generation.wrapping_sub(block.generation) < 2
                && block.words.iter().zip(bits).all(|(word, bit)| word & bit != 0)
        };
        let (is_repeat, now) = (blocks.iter().any(has), &mut blocks[generation as usize % 2]);
        if now.generation != generation {
            *now = Block { generation, ..Block::default() };
        }
        now.words.iter_mut().zip(bits).for_each(|(word, bit)| *word |= bit);
        is_repeat
    }
}

impl Rotation {
    pub(super) fn new() -> Self {
        Self { generation: 0, start: (Instant::now(), 0) }
    }

    /// The generation, now that this many tokens have been counted in all.
    pub(super) fn generation(&mut self, tokens: u64) -> u32 {
        if tokens - self.start.1 >= MOST_TOKENS || self.start.0.elapsed() >= MOST_AGE {
            (self.generation, self.start) =
                (self.generation.wrapping_add(1), (Instant::now(), tokens));
        }
        self.generation
    }
}

#[cfg(test)]
mod tests {
    use sworn_cookie::{Secret, TokenKey};

    use super::*;

    #[test]
    fn a_token_is_a_repeat_for_two_generations_and_a_new_one_is_not() {
        let key = TokenKey::new(&Secret::parse(&"01".repeat(32)).unwrap());
        let (mut filter, mut rotation) = (Filter::new(), Rotation::new());
        let mut is_repeat = |number: u64, counted: u64| {
            filter.is_repeat(&key.issue(number, [0; 6]), rotation.generation(counted))
        };
        let end = 5 * MOST_TOKENS;
        assert!((0..end).filter(|&number| is_repeat(number, number)).count() <= 2);
        assert!(is_repeat(end - 1, end) && is_repeat(end - MOST_TOKENS, end));
        assert!(!is_repeat(end - MOST_TOKENS - 1, end));
    }

    #[test]
    fn the_stated_rate_of_false_repeats_holds() {
        let mean = MOST_TOKENS as f64 / BLOCKS as f64;
        let (mut chance, mut rate) = ((-mean).exp(), 0.0);
        for tokens in 1..100 {
            chance *= mean / f64::from(tokens);
            rate += chance * (1.0 - (63.0f64 / 64.0).powi(tokens)).powi(WORDS as i32);
        }
        assert!(2.0 * rate < 4e-6, "{rate}");
    }
}
