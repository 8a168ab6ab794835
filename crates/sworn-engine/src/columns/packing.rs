//! Lists of words as multiples of a step above a base, in as few bits as they need.

use sworn_types::codec::Writer;
use sworn_types::summary::ends;
use sworn_verify::bits;
use sworn_verify::page::encodings;

/// How a list of words packs.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    /// The least word and the greatest.
    pub(super) ends: (i64, i64),
    step: u64,
    pub(super) width: u8,
}

/// Divides multiples of a number by it, and tells them from others, with one multiplication.
/// See Granlund and Montgomery, "Division by Invariant Integers using Multiplication", section 9.
struct Divisor {
    zeros: u32,
    /// That of its odd part, modulo 2^64.
    inverse: u64,
    greatest_quotient: u64,
}

impl Packing {
    pub(super) fn of(words: &[i64]) -> Self {
        Self::within(words, ends(words).unwrap_or_default())
    }

    /// The same, for words that have these `ends`.
    pub(super) fn within(words: &[i64], ends @ (base, most): (i64, i64)) -> Self {
        let mut step = most.abs_diff(base);
        let mut offsets = words.iter().map(|word| word.wrapping_sub(base) as u64);
        while step > 1 {
            let divisor = Divisor::new(step);
            let Some(offset) = offsets.find(|&offset| !divisor.divides(offset)) else { break };
            step = num_integer::gcd(step, offset);
        }
        Self { ends, step: step.max(1), width: bits::width(most.abs_diff(base) / step.max(1)) }
    }

    /// That of a list which has each number below `count`, and no other.
    pub(super) fn below(count: usize) -> Self {
        Self { ends: (0, count as i64 - 1), step: 1, width: bits::width(count as u64 - 1) }
    }

    pub(super) fn bits(self, count: usize) -> usize {
        count * usize::from(self.width)
    }

    pub(super) fn write(self, words: &[i64], w: &mut Writer) {
        let (base, _) = self.ends;
        w.byte(encodings::PACKED);
        w.int(base);
        w.uint(self.step);
        w.byte(self.width);
        if self.step == 1 {
            return bits::pack(words, base, self.width, w);
        }
        let divisor = Divisor::new(self.step);
        let steps =
            words.iter().map(|word| divisor.quotient(word.wrapping_sub(base) as u64) as i64);
        bits::pack(&Vec::from_iter(steps), 0, self.width, w);
    }
}

impl Divisor {
    /// `number` must not be zero.
    fn new(number: u64) -> Self {
        let zeros = number.trailing_zeros();
        let odd = number >> zeros;
        // An odd number is its own inverse in three bits, and each of Newton's steps doubles those.
        let refine = |it: u64, _| it.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(it)));
        Self { zeros, inverse: (0..5).fold(odd, refine), greatest_quotient: u64::MAX / number }
    }

    fn quotient(&self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.zeros)
    }

    fn divides(&self, number: u64) -> bool {
        self.quotient(number) <= self.greatest_quotient
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_agrees_with_division() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let [step, any] = [(); 2].map(|()| (rng.u64(..) >> rng.u8(..64) << rng.u8(..8)).max(1));
            let divisor = Divisor::new(step);
            assert_eq!(divisor.quotient(any - any % step), any / step);
            for number in [any, any - any % step, u64::MAX] {
                assert_eq!(divisor.divides(number), number % step == 0, "{number} {step}");
            }
        }
    }
}
