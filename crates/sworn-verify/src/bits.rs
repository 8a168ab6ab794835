//! Offsets from a base, packed at a fixed width from the lowest bit up.

use sworn_types::codec::Writer;

/// The bits that offsets of up to `greatest` need.
pub fn width(greatest: u64) -> u8 {
    (u64::BITS - greatest.leading_zeros()) as u8
}

/// How many bytes that many offsets take.
pub fn packed_len(count: usize, width: u8) -> usize {
    (count * usize::from(width)).div_ceil(8)
}

/// Up to this width, an offset and the bits before it in its first byte fit one `u64`.
const NARROW: u8 = 56;
/// Eight offsets end on a byte, whatever their width. This is room for them and a word more.
const OCTET_ROOM: usize = 64 + 16;

/// Packs words, none of which is below `base`.
#[inline]
pub fn pack(words: &[i64], base: i64, width: u8, w: &mut Writer) {
    match width {
        0 => {}
        1..=14 => pack_in::<4>(words, base, width, w),
        15..=28 => pack_in::<2>(words, base, width, w),
        _ => pack_in::<1>(words, base, width, w),
    }
}

/// Takes `N` words a step, which must fit [`NARROW`] bits together unless it is one.
fn pack_in<const N: usize>(words: &[i64], base: i64, width: u8, w: &mut Writer) {
    let (start, len, step) = (w.0.len(), packed_len(words.len(), width), N * usize::from(width));
    // With room to spare, every step can store a whole word and none has to branch.
    w.0.resize(start + len + 16, 0);
    let (bits, mut at, mut pending) = (&mut w.0[start..], 0, 0u64);
    let mut put = |words: &[i64]| {
        let join =
            |joined: u64, word: &i64| joined << (width % 64) | word.wrapping_sub(base) as u64;
        let (offsets, byte, shift) = (words.iter().rev().fold(0, join), at / 8, at % 8);
        if N > 1 || width <= NARROW {
            pending |= offsets << shift;
            bits[byte..byte + 8].copy_from_slice(&pending.to_le_bytes());
            pending >>= (shift + step) & !7;
        } else {
            let wide = u128::from(bits[byte]) | u128::from(offsets) << shift;
            bits[byte..byte + 16].copy_from_slice(&wide.to_le_bytes());
        }
        at += step;
    };
    let (steps, rest) = words.as_chunks::<N>();
    steps.iter().for_each(|words| put(words));
    if !rest.is_empty() {
        put(rest);
    }
    w.0.truncate(start + len);
}

/// Fills `words` from the start of `bits`, eight at a time. Sums wrap, and those past the last
/// offset mean nothing.
#[inline]
pub fn unpack(bits: &[u8], base: i64, width: u8, words: &mut [[i64; 8]]) {
    if width == 0 {
        return words.fill([base; 8]);
    }
    let (mask, mut padded) = (u64::MAX >> (64 - width), [0; OCTET_ROOM]);
    for (octet, words) in words.iter_mut().enumerate() {
        let rest = bits.get(octet * usize::from(width)..).unwrap_or_default();
        let bytes = rest.first_chunk::<OCTET_ROOM>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let mut at = 0usize;
        for word in words {
            // The remainder changes nothing, but shows the compiler that no read is out of bounds.
            let (from, shift) = (&bytes[at / 8 % 64..], at % 8);
            let offset = match width {
                ..=NARROW => from.first_chunk().map(|it| u64::from_le_bytes(*it) >> shift),
                _ => from.first_chunk().map(|it| (u128::from_le_bytes(*it) >> shift) as u64),
            };
            *word = base.wrapping_add_unsigned(offset.unwrap_or(0) & mask);
            at = at.wrapping_add(width.into());
        }
    }
}

/// The one word at `index` that [`unpack`] would give.
#[inline]
pub fn get(bits: &[u8], base: i64, width: u8, index: usize) -> i64 {
    let at = index * usize::from(width);
    let bytes = bits.iter().skip(at / 8).take((at % 8 + usize::from(width)).div_ceil(8));
    let offset = bytes.rev().fold(0, |offset, &byte| offset << 8 | u128::from(byte)) >> (at % 8);
    base.wrapping_add_unsigned((offset & ((1 << width) - 1)) as u64)
}

/// The places of the bits that are set, from the lowest.
pub fn ones(set: u64) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_round_trip_at_every_width_and_count() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (width, count) in
            (0..=64u8).flat_map(|width| (1..=64usize).map(move |count| (width, count)))
        {
            let offset =
                |_| i64::MIN.wrapping_add_unsigned(rng.u64(..=((1u128 << width) - 1) as u64));
            let words: Vec<i64> = (0..count).map(offset).collect();
            let bits = Writer::collect(|w| pack(&words, i64::MIN, width, w));
            assert_eq!(bits.len(), packed_len(count, width));
            let mut read = vec![[0; 8]; count.div_ceil(8)];
            unpack(&bits, i64::MIN, width, &mut read);
            assert_eq!(read.as_flattened()[..count], words);
            assert!((0..count).map(|index| get(&bits, i64::MIN, width, index)).eq(words));
        }
    }
}
