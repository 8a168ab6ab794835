//! Whom a row is about. A subject is spelled one way, wherever it comes from.

use std::fmt;

use foldhash::HashMap;
use sworn_query::{Column, Decimal, Type, Value};

/// A subject in its one spelling: without outer spaces, and a number without a fraction of zeros.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject(String);

/// The subjects of some rows.
#[derive(Debug, Default)]
pub struct Subjects {
    /// Each that there is. Two values can be spellings of one subject, and it is here once.
    pub distinct: Vec<Subject>,
    /// For each row, the place of its subject, unless it has none.
    pub of_rows: Vec<Option<u32>>,
}

impl Subject {
    /// The subject that a cell names, unless it is null or blank.
    pub fn of(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Null => return None,
            Value::Integer(number) => return Some(Self(number.to_string())),
            _ => value.to_string(),
        };
        let is_digits =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let text = match text.trim().split_once('.') {
            Some((whole, fraction))
                if is_digits(whole.strip_prefix('-').unwrap_or(whole)) && is_digits(fraction) =>
            {
                // In text, `1.10` and `1.1` may well be two things.
                let is_number = !matches!(value, Value::Text(_));
                if is_number || fraction.bytes().all(|byte| byte == b'0') {
                    text.trim().trim_end_matches('0').trim_end_matches('.')
                } else {
                    text.trim()
                }
            }
            _ => text.trim(),
        };
        (!text.is_empty()).then(|| Self(text.to_owned()))
    }

    /// The subject that a statement names, in a stream whose subjects have this type.
    pub fn parse(text: &str, ty: Type) -> Option<Self> {
        let number = Decimal::parse(text.trim()).filter(|_| ty.is_number());
        Self::of(&number.map_or_else(|| Value::Text(text.to_owned()), Value::Decimal))
    }

    /// Its spelling.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Sixteen bits of FNV-1a, by which a block's index says that it may hold the subject.
    pub fn hint(&self) -> u16 {
        let hash = self
            .0
            .bytes()
            .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        (hash >> 16 ^ hash) as u16
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Subject(..)")
    }
}

impl Subjects {
    /// The subjects in a column.
    pub fn of(column: &Column) -> Self {
        let runs = column.words().chunk_by(PartialEq::eq).count();
        let mut by_word = HashMap::with_capacity_and_hasher(runs, Default::default());
        let mut by_subject = HashMap::default();
        let (mut distinct, mut last) = (Vec::new(), (None, None));
        let place = |row: usize| {
            let word = column.word(row);
            // A subject's rows often come together.
            if word != last.0 {
                let find = || {
                    let (subject, next) = (Subject::of(&column.value(row))?, distinct.len() as u32);
                    // Only text has several spellings of one subject.
                    let place = match column.ty() {
                        Type::Text => *by_subject.entry(subject.clone()).or_insert(next),
                        _ => next,
                    };
                    distinct.extend((place == next).then_some(subject));
                    Some(place)
                };
                last = (word, *by_word.entry(word).or_insert_with(find));
            }
            last.1
        };
        let of_rows = (0..column.words().len()).map(place).collect();
        Self { distinct, of_rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_has_one_spelling_and_two_subjects_have_two() {
        let decimal = |text| Value::Decimal(Decimal::parse(text).unwrap());
        let spellings = [
            Value::Integer(17850),
            decimal("17850.00"),
            Value::Double(17850.0),
            Value::Text(" 17850.0 ".into()),
        ];
        for value in spellings {
            assert_eq!(Subject::of(&value).unwrap().as_str(), "17850");
        }
        assert_eq!(Subject::parse("017850.0", Type::Integer).unwrap().as_str(), "17850");
        assert_eq!(Subject::of(&decimal("1.50")), Subject::parse("1.5", Type::Double));
        for text in ["007", "1.10", "100", "10.0.0.0", "Ann"] {
            assert_eq!(Subject::parse(text, Type::Text).unwrap().as_str(), text);
        }
        assert_eq!(
            [Value::Null, Value::Text("  ".into())].map(|value| Subject::of(&value)),
            [None, None]
        );
    }
}
