//! A short cut for rows that differ from an earlier one only in their plain values.

use crate::record::grid::Span;
use crate::value::digits;

/// What surrounds the values of a row that the full parser has accepted.
#[derive(Default)]
pub(super) struct Stencil<'a> {
    /// For each value, the text since the one before, and its column.
    slots: Vec<(Literal<'a>, usize)>,
    /// The text after the last value. It is empty only before the first row.
    rest: Literal<'a>,
}

/// Text that a row must have as it is.
#[derive(Default)]
struct Literal<'a> {
    bytes: &'a [u8],
    /// Ones over as many of sixteen bytes as it has.
    mask: u128,
    /// Those bytes.
    head: u128,
}

impl<'a> Stencil<'a> {
    /// Starts again from `row`, whose values are then each [`cut`](Self::cut) in turn.
    pub(super) fn trace(&mut self, row: &'a str) {
        self.slots.clear();
        self.rest = Literal::new(row.as_bytes());
    }

    /// Takes out `value`, which is a part of the row.
    pub(super) fn cut(&mut self, value: &'a str, column: usize) {
        let rest = self.rest.bytes;
        let (lead, rest) = rest.split_at(value.as_ptr().addr() - rest.as_ptr().addr());
        self.slots.push((Literal::new(lead), column));
        self.rest = Literal::new(&rest[value.len()..]);
    }

    /// The column of each value.
    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|(_, column)| *column)
    }

    /// The end of the object that starts `at`, if that fits. Then `cells` has each of its values.
    #[inline(always)]
    pub(super) fn fit(&self, bytes: &[u8], mut at: usize, cells: &mut [Span]) -> Option<usize> {
        for ((lead, _), cell) in self.slots.iter().zip(cells) {
            (*cell, at) = plain_value(bytes, lead.skip(bytes, at)?)?;
        }
        self.rest.skip(bytes, at).filter(|&end| end > at)
    }
}

impl<'a> Literal<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let length = bytes.len().min(16);
        let head = match bytes.first_chunk() {
            Some(head) => u128::from_le_bytes(*head),
            None => bytes.iter().rfold(0, |head, &byte| head << 8 | u128::from(byte)),
        };
        Self { bytes, mask: u128::MAX.unbounded_shr(128 - 8 * length as u32), head }
    }

    /// Where it ends, if `bytes` has it `at` that place.
    #[inline(always)]
    fn skip(&self, bytes: &[u8], at: usize) -> Option<usize> {
        let rest = bytes.get(at..)?;
        let is_there = match rest.first_chunk().filter(|_| self.bytes.len() <= 16) {
            Some(head) => u128::from_le_bytes(*head) & self.mask == self.head,
            None => rest.starts_with(self.bytes),
        };
        is_there.then_some(at + self.bytes.len())
    }
}

/// The cell and the end of a string with no escapes, a number with no exponent, a boolean or a null.
#[inline(always)]
fn plain_value(bytes: &[u8], start: usize) -> Option<(Span, usize)> {
    let end = match bytes.get(start..)? {
        [b'"', text @ ..] => {
            let end = start + 1 + plain_length(text)?;
            return (bytes[end] == b'"').then_some((Span { start: start + 1, end }, end + 1));
        }
        [first @ (b'-' | b'0'..=b'9'), ..] => {
            let first = start + usize::from(*first == b'-');
            let whole = first + digits::count(bytes, first);
            // Only zero starts with a zero.
            ((whole == first + 1) | (whole > first) & (*bytes.get(first)? != b'0')).then_some(())?;
            match bytes[whole..] {
                [b'.', b'0'..=b'9', ..] => whole + 1 + digits::count(bytes, whole + 1),
                _ => whole,
            }
        }
        [b'n', b'u', b'l', b'l', ..] => return Some((Span { start, end: start }, start + 4)),
        [b't', b'r', b'u', b'e', ..] => start + 4,
        [b'f', b'a', b'l', b's', b'e', ..] => start + 5,
        _ => return None,
    };
    Some((Span { start, end }, end))
}

/// The place of the first quote, backslash or control character. It tests eight bytes at once.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        // With one bit turned, a quote comes right after the control characters. The lowest byte of
        // a difference to gain its top bit is the first that was below what is taken from it.
        let word = u64::from_le_bytes(*word);
        let below =
            |turned: u8, limit: u64| (word ^ (ONES * u64::from(turned))).wrapping_sub(ONES * limit);
        let found = (below(2, 33) | below(b'\\', 1)) & !word & (ONES << 7);
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    Some(words.len() * 8 + tail.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::record::grid::{Grid, Syntax};
    use crate::value::{Hint, Raw};

    #[test]
    fn a_plain_string_ends_at_its_first_special_byte_wherever_that_is() {
        for (byte, place) in (0..=u8::MAX).flat_map(|byte| (0..19).map(move |at| (byte, at))) {
            let mut bytes = *b"a #]!\x80\xff\xa2\xdc z0123456\x7f";
            bytes[place] = byte;
            let is_special = byte == b'"' || byte == b'\\' || byte < 32;
            assert_eq!(plain_length(&bytes), is_special.then_some(place));
        }
    }

    #[test]
    fn what_fits_is_json_with_the_same_keys_and_the_values_that_were_found() {
        let (mut rng, mut fitted) = (fastrand::Rng::with_seed(4), 0);
        let first = r#"{"a":1, "u":{"b":2}}"#;
        let parts = "0 1 - . e \" \" \\ , } é \t null true false -0.50 \"x\" \"\" 17";
        let parts = Vec::from_iter(parts.split(' '));
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| {
                String::from_iter((0..rng.u8(..4)).map(|_| *rng.choice(&parts).unwrap()))
            });
            let (row, mut stencil) =
                (format!(r#"{{"a":{a}, "u":{{"b":{b}}}}}"#), Stencil::default());
            stencil.trace(first);
            stencil.cut(&first[5..6], 0);
            stencil.cut(&first[17..18], 1);
            let (text, mut cells) =
                (row.clone() + &" ".repeat(rng.usize(..20)), [Span { start: 0, end: 0 }; 2]);
            let Some(end) = stencil.fit(text.as_bytes(), 0, &mut cells) else { continue };
            let (row, grid) = (&text[..end], Grid::new(&text, Syntax::Json));
            let mut values = [Value::Null, Value::Null];
            for (column, cell) in cells.into_iter().enumerate() {
                let Some(Raw { text, hint }) = grid.value(cell) else { continue };
                values[column] =
                    if hint == Hint::String { text.into() } else { text.parse().unwrap() };
            }
            let expected = serde_json::json!({"a": values[0], "u": {"b": values[1]}});
            assert_eq!(row.parse::<Value>().ok(), Some(expected), "{row}");
            fitted += 1;
        }
        assert!(fitted > 200, "{fitted}");
    }
}
