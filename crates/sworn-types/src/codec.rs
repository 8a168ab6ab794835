//! The one strict binary codec behind every hashed, signed, stored and sent byte.
//!
//! Each value has exactly one encoding, and a length never drives an allocation: it is
//! checked against the bytes that remain, and the result borrows from the input.

use crate::format::{CURRENT, Later, Record};

/// A cursor over untrusted bytes.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// The input stopped in the middle of a value.
    #[error("it ends too early")]
    Truncated,
    /// The input went on after its last value.
    #[error("it has bytes after its end")]
    Trailing,
    /// The named field holds something that no encoder writes.
    #[error("it has an invalid {0}")]
    Invalid(&'static str),
    /// It may be sound, but this release cannot tell.
    #[error(transparent)]
    Later(Later),
}

impl<'a> Reader<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// Decodes all of `bytes` with `decode`, and refuses any that are left over.
    pub fn whole<T, E: From<Malformed>>(
        bytes: &'a [u8],
        decode: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut reader = Self::new(bytes);
        let value = decode(&mut reader)?;
        match reader.rest {
            [] => Ok(value),
            _ => Err(Malformed::Trailing.into()),
        }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The next `len` bytes.
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..len).ok_or(Malformed::Truncated)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    /// The next byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8, Malformed> {
        self.rest.split_off_first().copied().ok_or(Malformed::Truncated)
    }

    /// A byte that must be 0 or 1.
    pub fn flag(&mut self) -> Result<bool, Malformed> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Malformed::Invalid("flag")),
        }
    }

    /// The number of the format that a record is in.
    pub fn version(&mut self, Record(what, newest): Record) -> Result<u8, Malformed> {
        match self.byte()? {
            format if (1..=newest).contains(&format) => Ok(format),
            format if format > CURRENT => Err(Malformed::Later(Later { what, format })),
            _ => Err(Malformed::Invalid("format version")),
        }
    }

    /// An unsigned LEB128 number in its shortest form, which must fit `T`.
    #[inline]
    pub fn uint<T: TryFrom<u128>>(&mut self) -> Result<T, Malformed> {
        let value = match self.byte()? {
            byte @ ..0x80 => byte.into(),
            byte => self.long_uint(byte)?,
        };
        T::try_from(value).map_err(|_| Malformed::Invalid("number"))
    }

    fn long_uint(&mut self, first: u8) -> Result<u128, Malformed> {
        if let Some(value) = self.short_uint(first) {
            return Ok(value.into());
        }
        let mut value = u128::from(first & 0x7f);
        for shift in (7..128).step_by(7) {
            let byte = self.byte()?;
            if byte == 0 || (shift == 126 && byte > 3) {
                break;
            }
            value |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed::Invalid("number"))
    }

    /// The same for a sound number that ends within eight more bytes, with no branch on each.
    #[inline]
    fn short_uint(&mut self, first: u8) -> Option<u64> {
        let word = u64::from_le_bytes(*self.rest().first_chunk()?);
        let len = (!word & 0x8080_8080_8080_8080).trailing_zeros() as usize / 8 + 1;
        if len > 8 || self.rest()[len - 1] == 0 {
            return None;
        }
        let word = word & u64::MAX >> (64 - 8 * len);
        let high = (0..8).fold(0, |high, byte| high | (word >> (8 * byte) & 0x7f) << (7 * byte));
        self.take(len).ok().map(|_| high << 7 | u64::from(first & 0x7f))
    }

    /// A zigzag-coded signed number, which must fit `T`.
    #[inline]
    pub fn int<T: TryFrom<i128>>(&mut self) -> Result<T, Malformed> {
        let zigzag: u128 = self.uint()?;
        let value = (zigzag >> 1) as i128 ^ -((zigzag & 1) as i128);
        T::try_from(value).map_err(|_| Malformed::Invalid("number"))
    }

    /// Bytes that follow their length.
    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.uint()?;
        self.take(len)
    }

    /// UTF-8 text that follows its length.
    pub fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed::Invalid("text"))
    }

    /// A flag, then a value if it is set.
    pub fn option<T>(
        &mut self,
        decode: impl FnOnce(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Option<T>, Malformed> {
        self.flag()?.then(|| decode(self)).transpose()
    }

    /// A count of at most `most`, then that many values.
    pub fn list<T>(
        &mut self,
        most: usize,
        mut decode: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        match self.uint()? {
            count if count > most => Err(Malformed::Invalid("count")),
            count => (0..count).map(|_| decode(self)).collect(),
        }
    }
}

/// The encoding half of the codec: each method is read back by its namesake on [`Reader`].
#[derive(Clone, Debug, Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    /// Runs `encode` on an empty buffer and returns its bytes.
    pub fn collect(encode: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self::default();
        encode(&mut writer);
        writer.0
    }

    /// Bytes whose length the reader already knows.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// One byte.
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// The byte that opens a record.
    pub fn version(&mut self, record: Record) {
        self.byte(record.version());
    }

    /// One byte, 0 or 1.
    pub fn flag(&mut self, flag: bool) {
        self.byte(flag.into());
    }

    /// An unsigned number.
    #[inline]
    pub fn uint(&mut self, value: impl Into<u128>) {
        let value = value.into();
        if value < 0x80 {
            return self.byte(value as u8);
        } else if value >= 1 << 56 {
            return self.long_uint(value);
        }
        // Spreads seven bits to a byte, all at once, and marks each byte but the last.
        let value = value as u64;
        let len = (u64::BITS - value.leading_zeros()).div_ceil(7) as usize;
        let spread =
            (0..8).fold(0, |spread, byte| spread | (value >> (7 * byte) & 0x7f) << (8 * byte));
        let end = self.0.len() + len;
        self.raw(&(spread | 0x0080_8080_8080_8080 >> (64 - 8 * len)).to_le_bytes());
        self.0.truncate(end);
    }

    #[cold]
    fn long_uint(&mut self, value: u128) {
        self.byte(value as u8 | 0x80);
        self.uint(value >> 7);
    }

    /// A length or an index, read back by [`Reader::uint`].
    #[inline]
    pub fn size(&mut self, value: usize) {
        self.uint(value as u64);
    }

    /// A signed number.
    #[inline]
    pub fn int(&mut self, value: impl Into<i128>) {
        let value = value.into();
        self.uint(((value << 1) ^ (value >> 127)) as u128);
    }

    /// A length, then the bytes.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.size(bytes.len());
        self.raw(bytes);
    }

    /// A length, then the text.
    pub fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    /// A flag, then the value if there is one.
    pub fn option<T>(&mut self, value: Option<T>, encode: impl FnOnce(T, &mut Self)) {
        self.flag(value.is_some());
        if let Some(value) = value {
            encode(value, self);
        }
    }

    /// A count, then the values.
    pub fn list<T>(&mut self, values: &[T], mut encode: impl FnMut(&T, &mut Self)) {
        self.size(values.len());
        values.iter().for_each(|value| encode(value, self));
    }
}

impl Record {
    /// What follows the first line of a signed note of this kind.
    pub fn after_first_line(self, text: &str) -> Result<&str, Malformed> {
        let line = text.strip_prefix(&self.opening()).and_then(|rest| rest.split_once('\n'));
        let (format, rest) = line.ok_or(Malformed::Invalid(self.0))?;
        Reader::new(&[format.parse().or(Err(Malformed::Invalid(self.0)))?]).version(self)?;
        Ok(rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_trip_at_every_width() {
        for value in (0..127).flat_map(|bit| [1 << bit, -(1 << bit)]).chain([i128::MIN, i128::MAX])
        {
            let bytes = Writer::collect(|w| w.int(value));
            assert_eq!(Reader::whole(&bytes, Reader::int::<i128>), Ok(value));
            let followed = [&bytes[..], &[0xff; 9]].concat();
            let mut r = Reader::new(&followed);
            assert_eq!((r.int(), r.rest().len()), (Ok(value), 9));
        }
    }

    #[test]
    fn a_number_has_one_encoding() {
        let invalid = Err(Malformed::Invalid("number"));
        assert_eq!(Reader::whole(&[0x81, 0x00], Reader::uint::<u128>), invalid);
        assert_eq!(Reader::new(&[0x81, 0x80, 0, 1, 1, 1, 1, 1, 1]).uint(), invalid);
        assert_eq!(Reader::whole(&[0xff; 19], Reader::uint::<u128>), invalid);
        assert_eq!(Reader::whole(&[1, 0], Reader::uint::<u128>), Err(Malformed::Trailing));
        assert!(Reader::whole(&[0x80, 0x02], Reader::uint::<u8>).is_err());
    }

    #[test]
    fn only_a_version_above_the_current_format_is_of_a_later_release() {
        let read = |byte: u8| Reader::new(&[byte]).version(Record::SEGMENT);
        assert_eq!(read(1), Ok(1));
        assert_eq!([read(0), read(CURRENT)], [Err(Malformed::Invalid("format version")); 2]);
        assert!(read(CURRENT + 1).unwrap_err().to_string().ends_with("upgrade Sworn"));
    }

    #[test]
    fn a_length_is_checked_against_the_input() {
        let bytes = Writer::collect(|w| w.uint(u64::MAX));
        assert_eq!(Reader::new(&bytes).bytes(), Err(Malformed::Truncated));
        assert_eq!(Reader::new(&bytes).list(9, Reader::byte), Err(Malformed::Invalid("count")));
    }
}
