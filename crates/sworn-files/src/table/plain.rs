//! A short cut for the records of CSV and its kin that have no quotes and the usual width.

use crate::record::grid::Span;

/// Text is searched this many bytes at a time.
const STRETCH: usize = 64;

/// Splits consecutive records, and looks at each byte once.
pub(super) struct Plain<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    /// How many empty fields end each record.
    spare: usize,
    /// Where the next stretch starts.
    next: usize,
    /// A bit for each stop of the last stretch that is still to come. Delimiters and quotes are
    /// stops, and so is each byte up to CR, which takes in line ends and zero.
    stops: u64,
}

impl<'a> Plain<'a> {
    /// Starts with the record at `start`.
    pub(super) fn new(bytes: &'a [u8], delimiter: u8, spare: usize, start: usize) -> Self {
        Self { bytes, delimiter, spare, next: start, stops: 0 }
    }

    /// Splits the next record, which is at `start`, if its other fields just fill `cells`.
    /// Gives its end, and the start of the one after. After a failure, it is of no more use.
    #[inline(always)]
    pub(super) fn split(&mut self, mut start: usize, cells: &mut [Span]) -> Option<[usize; 2]> {
        let (last, others) = cells.split_last_mut()?;
        for cell in others {
            let end = self.stop().filter(|&end| self.bytes[end] == self.delimiter)?;
            (*cell, start) = (Span { start, end }, end + 1);
        }
        let mut end = self.stop()?;
        *last = Span { start, end };
        for _ in 0..self.spare {
            end =
                self.stop().filter(|&next| next == end + 1 && self.bytes[end] == self.delimiter)?;
        }
        match self.bytes[end..] {
            [b'\r', b'\n', ..] => Some([end, self.stop()? + 1]),
            [b'\r' | b'\n', ..] => Some([end, end + 1]),
            _ => None,
        }
    }

    /// The place of the next stop, unless that is in the last few bytes.
    #[inline(always)]
    fn stop(&mut self) -> Option<usize> {
        while self.stops == 0 {
            self.stops = stops(self.bytes.get(self.next..)?.first_chunk()?, self.delimiter);
            self.next += STRETCH;
        }
        let stop = self.next - STRETCH + self.stops.trailing_zeros() as usize;
        self.stops &= self.stops - 1;
        Some(stop)
    }
}

/// A bit for each stop, the first lowest. The compiler tests many bytes at once.
#[inline(never)]
fn stops(stretch: &[u8; STRETCH], delimiter: u8) -> u64 {
    // `map` is not always inlined.
    let mut flags = *stretch;
    for flag in &mut flags {
        let byte = *flag;
        *flag = u8::from((byte == delimiter) | (byte <= b'\r') | (byte == b'"'));
    }
    // Without this, it tests some of the bytes one by one.
    let flags = std::hint::black_box(&flags);
    // The product has each byte's lowest bit in its top byte.
    let gather =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |stops, flags| stops << 8 | gather(flags))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::delimited::{Records, Token};
    use crate::table::separator::Separator;

    #[test]
    fn what_it_splits_has_the_fields_that_the_full_syntax_finds() {
        let (mut rng, mut split) = (fastrand::Rng::with_seed(6), 0);
        let fields =
            ["a", "é", "", " ", "12.5", &"long ".repeat(30), "\"q,\"", "x\"y", "\t", ",", "\n"];
        for _ in 0..2000 {
            let (mut text, spare) = (String::new(), rng.usize(..3));
            for _ in 0..20 {
                let kinds = if rng.u8(..8) == 0 { fields.len() } else { 6 };
                let [a, b] = [(); 2].map(|()| fields[rng.usize(..kinds)]);
                text += &format!(
                    "{a},k,{b}{}{}",
                    ",".repeat(spare),
                    ["\n", "\r\n", "\r"][rng.usize(..3)]
                );
            }
            let (mut plain, mut start) = (Plain::new(text.as_bytes(), b',', spare, 0), 0);
            let mut records = Records::new(&text, &Separator::Byte(b','));
            let mut cells = [Span { start: 0, end: 0 }; 3];
            while let Some([end, next]) = plain.split(start, &mut cells) {
                assert_eq!(records.next().unwrap(), Some(start..end), "{text:?}");
                let tokens = cells.map(|cell| Token::Bare(&text[cell.start..cell.end]));
                let tokens = [&tokens[..], &vec![Token::Bare(""); spare]].concat();
                assert_eq!(format!("{tokens:?}"), format!("{:?}", records.tokens()));
                (start, split) = (next, split + 1);
            }
        }
        assert!(split > 10_000, "{split}");
    }
}
