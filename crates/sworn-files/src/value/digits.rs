//! Decimal digits, read eight at a time and with no branch on how many there are.
//!
//! A word holds eight characters, the first in its lowest byte, each less the code of `0`.

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The word of the eight bytes at `at`, if there are so many.
#[inline(always)]
pub(crate) fn load(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?) ^ (ONES * u64::from(b'0')))
}

/// The top bit of each byte that is no digit, and perhaps of one that follows a byte beyond ASCII.
#[inline(always)]
pub(crate) fn others(word: u64) -> u64 {
    (word.wrapping_add(ONES * 0x76) | word) & (ONES << 7)
}

/// The number that eight digits stand for.
#[inline(always)]
pub(crate) fn value(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// How many digits follow one another from `from` on.
#[inline(always)]
pub(crate) fn count(bytes: &[u8], from: usize) -> usize {
    match load(bytes, from).map(others) {
        Some(others @ 1..) => others.trailing_zeros() as usize / 8,
        _ => bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count(),
    }
}
