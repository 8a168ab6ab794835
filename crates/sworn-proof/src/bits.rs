//! Offsets from a base, packed at a fixed width from the lowest bit up.

use sworn_query::codec::Writer;

/// The bits that offsets of up to `greatest` need.
pub(crate) fn width(greatest: u64) -> u8 {
    (u64::BITS - greatest.leading_zeros()) as u8
}

pub(crate) fn packed_len(count: usize, width: u8) -> usize {
    (count * usize::from(width)).div_ceil(8)
}

/// Up to this width, an offset and the bits before it in its first byte fit one `u64`.
const NARROW: u8 = 56;

/// Packs words, none of which is below `base`.
#[inline]
pub(crate) fn pack(words: &[i64], base: i64, width: u8, w: &mut Writer) {
    let start = w.0.len();
    let len = packed_len(words.len(), width);
    // With room to spare, every step can store a whole word and none has to branch.
    w.0.resize(start + len + 16, 0);
    let (bits, mut at, mut pending) = (&mut w.0[start..], 0, 0u64);
    for word in words {
        let (offset, byte, shift) = (word.wrapping_sub(base) as u64, at / 8, at % 8);
        if width <= NARROW {
            pending |= offset << shift;
            bits[byte..byte + 8].copy_from_slice(&pending.to_le_bytes());
            pending >>= (shift + usize::from(width)) & !7;
        } else {
            let wide = u128::from(bits[byte]) | u128::from(offset) << shift;
            bits[byte..byte + 16].copy_from_slice(&wide.to_le_bytes());
        }
        at += usize::from(width);
    }
    w.0.truncate(start + len);
}

/// Fills `words` from the start of `bits`, and is quickest if that goes on for 8 bytes more.
/// Sums wrap.
#[inline]
pub(crate) fn unpack(bits: &[u8], base: i64, width: u8, words: &mut [i64]) {
    let mask = ((1u128 << width) - 1) as u64;
    for (at, word) in (0..).map(|index| index * usize::from(width)).zip(words) {
        let rest = bits.get(at / 8..).unwrap_or_default();
        let offset = match rest.first_chunk() {
            Some(chunk) if width <= NARROW => u64::from_le_bytes(*chunk) >> (at % 8),
            _ => {
                (rest.iter().take(9).rev().fold(0, |wide, &byte| wide << 8 | u128::from(byte))
                    >> (at % 8)) as u64
            }
        };
        *word = base.wrapping_add_unsigned(offset & mask);
    }
}

/// The places of the bits that are set, from the lowest.
pub(crate) fn ones(set: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_round_trip_at_every_width_and_count() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (width, count) in (0..=64u8).flat_map(|width| (1..=64).map(move |count| (width, count)))
        {
            let offset =
                |_| i64::MIN.wrapping_add_unsigned(rng.u64(..=((1u128 << width) - 1) as u64));
            let words: Vec<i64> = (0..count).map(offset).collect();
            let bits = Writer::collect(|w| pack(&words, i64::MIN, width, w));
            assert_eq!(bits.len(), packed_len(count, width));
            let mut read = vec![0; count];
            unpack(&bits, i64::MIN, width, &mut read);
            assert_eq!(read, words);
        }
    }
}
