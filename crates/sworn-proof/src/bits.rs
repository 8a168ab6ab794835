//! Offsets from a base, packed at a fixed width from the lowest bit up.

use sworn_query::codec::Writer;

/// The bits that offsets of up to `greatest` need.
pub(crate) fn width(greatest: u64) -> u8 {
    (u64::BITS - greatest.leading_zeros()) as u8
}

pub(crate) fn packed_len(count: usize, width: u8) -> usize {
    (count * usize::from(width)).div_ceil(8)
}

pub(crate) fn pack(words: &[i64], base: i64, width: u8, w: &mut Writer) {
    let (mut pending, mut filled) = (0u128, 0);
    for word in words {
        pending |= u128::from(word.abs_diff(base)) << filled;
        filled += width;
        if filled >= 64 {
            w.raw(&(pending as u64).to_le_bytes());
            (pending, filled) = (pending >> 64, filled - 64);
        }
    }
    w.raw(&pending.to_le_bytes()[..filled.div_ceil(8).into()]);
}

/// Fills `words` from `bits`, which must be [`packed_len`] long. Sums wrap.
#[inline]
pub(crate) fn unpack(mut bits: &[u8], base: i64, width: u8, words: &mut [i64]) {
    let mask = ((1u128 << width) - 1) as u64;
    let (mut pending, mut filled) = (0u128, 0);
    for word in words {
        if filled < width {
            let next = match bits.split_first_chunk() {
                Some((chunk, rest)) => {
                    bits = rest;
                    u64::from_le_bytes(*chunk)
                }
                None => bits.iter().rev().fold(0, |next, &byte| next << 8 | u64::from(byte)),
            };
            (pending, filled) = (pending | u128::from(next) << filled, filled + 64);
        }
        *word = base.wrapping_add_unsigned(pending as u64 & mask);
        (pending, filled) = (pending >> width, filled - width);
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
