//! A short cut for rows that differ from an earlier one only in their plain values.

use crate::value::{Hint, Raw};

/// What surrounds the values of a row that the full parser has accepted.
#[derive(Default)]
pub(super) struct Stencil<'a> {
    /// For each value, the text since the one before, and its column.
    slots: Vec<(&'a str, usize)>,
    /// The text after the last value.
    rest: &'a str,
    found: Vec<(usize, Raw<'a>)>,
}

impl<'a> Stencil<'a> {
    /// Starts again from `row`, whose values are then each [`cut`](Self::cut) in turn.
    pub(super) fn trace(&mut self, row: &'a str) {
        self.slots.clear();
        self.rest = row;
    }

    /// Takes out `value`, which is a part of the row.
    pub(super) fn cut(&mut self, value: &'a str, column: usize) {
        let (lead, rest) = self.rest.split_at(value.as_ptr().addr() - self.rest.as_ptr().addr());
        self.slots.push((lead, column));
        self.rest = &rest[value.len()..];
    }

    /// The values of `row` that are not null, with their columns, if it fits.
    #[inline]
    pub(super) fn fit(&mut self, mut row: &'a str) -> Option<&[(usize, Raw<'a>)]> {
        self.found.clear();
        for &(lead, column) in &self.slots {
            let value;
            (value, row) = split_plain(row.strip_prefix(lead)?)?;
            self.found.extend(value.map(|value| (column, value)));
        }
        (row == self.rest).then_some(&self.found)
    }
}

/// Splits off a string with no escapes, a number with no exponent, a boolean or a null.
#[inline]
fn split_plain(json: &str) -> Option<(Option<Raw<'_>>, &str)> {
    let bytes = json.as_bytes();
    let digits = |from: usize| bytes[from..].iter().take_while(|it| it.is_ascii_digit()).count();
    let length = match bytes {
        [b'"', text @ ..] => {
            let length = plain_length(text)?;
            let (text, rest) = json[1..].split_at(length);
            return Some((Some(Raw { text, hint: Hint::String }), rest.strip_prefix('"')?));
        }
        [b'n', b'u', b'l', b'l', ..] => return Some((None, &json[4..])),
        [b't', b'r', b'u', b'e', ..] => 4,
        [b'f', b'a', b'l', b's', b'e', ..] => 5,
        _ => {
            let sign = usize::from(bytes.first() == Some(&b'-'));
            let whole = sign
                + match bytes.get(sign)? {
                    b'0' => 1,
                    b'1'..=b'9' => digits(sign),
                    _ => return None,
                };
            match bytes[whole..] {
                [b'.', b'0'..=b'9', ..] => whole + 1 + digits(whole + 1),
                _ => whole,
            }
        }
    };
    let (text, rest) = json.split_at(length);
    Some((Some(Raw { text, hint: Hint::Typed }), rest))
}

/// The place of the first quote, backslash or control character. It tests eight bytes at once.
#[inline]
fn plain_length(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        // The lowest byte of this to have its top bit set is the first of `count` from `least` on.
        let find = |least: u8, count: u64| {
            let difference = u64::from_le_bytes(*word) ^ (ONES * u64::from(least));
            difference.wrapping_sub(ONES * count) & !difference
        };
        let found = (find(b'"', 1) | find(b'\\', 1) | find(0, 32)) & (ONES << 7);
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
            let Some(found) = stencil.fit(&row) else { continue };
            let mut values = [Value::Null, Value::Null];
            for &(column, Raw { text, hint }) in found {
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
