//! Whom a row is about, and which spellings are, or may be, of one subject.

use std::borrow::Cow;
use std::fmt;

use deunicode::deunicode_char;
use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use sworn_types::{Cell, Column, Type, Value};
use unicode_normalization::UnicodeNormalization;

/// A double holds every whole number of this many digits.
const EXACT_IN_DOUBLE: f64 = 1e15;

/// A subject as it was written, but without outer spaces or a fraction of zeros.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject(String);

/// A hash that all the near spellings of a subject share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FoldedHash(u32);

/// The subjects of some rows.
#[derive(Debug, Default)]
pub struct Subjects {
    /// Each that there is. Two of them can have the same [canonical](Subject::canonical) spelling.
    pub distinct: Vec<Subject>,
    /// For each row, the place of its subject, unless it has none.
    pub of_rows: Vec<Option<u32>>,
}

impl Subject {
    /// The subject that a cell names, unless it is null or blank.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Integer(number) => Some(Self(number.to_string())),
            Value::Text(text) => Self::parse(text),
            _ => trimmed(&value.to_string(), true).map(|text| Self(text.to_owned())),
        }
    }

    /// That of each row which has one.
    pub(crate) fn all(column: &Column) -> impl Iterator<Item = Self> {
        (0..column.words().len()).filter_map(|row| Self::of(&column.value(row)))
    }

    /// The subject that a statement names. It is never read as a number, so `007` is not `7`.
    pub fn parse(text: &str) -> Option<Self> {
        trimmed(text, false).map(|text| Self(text.to_owned()))
    }

    /// Whether a cell may stand for several subjects that were written differently, as the number
    /// 7.1 does for `7.1` and `7.10`.
    pub fn is_ambiguous(value: &Value) -> bool {
        match value {
            Value::Double(number) => number.fract() != 0.0 || number.abs() >= EXACT_IN_DOUBLE,
            Value::Decimal(_) => Self::of(value).is_some_and(|subject| subject.0.contains('.')),
            _ => false,
        }
    }

    /// Its spelling as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The spelling by which it is known: in Unicode's composed form and, if it is an e-mail
    /// address, in lower case.
    pub fn canonical(&self) -> Cow<'_, str> {
        match (self.0.is_ascii(), is_address(&self.0)) {
            (true, true) if self.0.contains(|c: char| c.is_ascii_uppercase()) => {
                self.0.to_ascii_lowercase().into()
            }
            (true, _) => Cow::Borrowed(&self.0),
            (false, true) => self.0.nfd().flat_map(char::to_lowercase).nfc().collect(),
            (false, false) => self.0.nfc().collect(),
        }
    }

    /// Whether another spelling can have the same canonical one.
    pub fn has_variants(&self) -> bool {
        !self.0.is_ascii() || is_address(&self.0)
    }

    /// What its near spellings have in common: its letters and digits, without case, accents,
    /// strokes, percent-encoding, leading zeros, the `+tag` of an address or what surrounds one.
    pub fn folded(&self) -> Self {
        let mut folded = String::new();
        fold(&self.0, &mut folded);
        Self(folded)
    }

    /// The hash of its [folded](Self::folded) spelling.
    pub fn folded_hash(&self) -> FoldedHash {
        FoldedHash::of_text(&self.0, &mut String::new())
    }

    /// Sixteen bits by which a block's index says that it may hold the subject, however spelled.
    pub fn hint(&self) -> u16 {
        self.folded_hash().hint()
    }
}

/// Text without outer spaces or a fraction of zeros, unless nothing is left.
fn trimmed(text: &str, is_number: bool) -> Option<&str> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let text = text.trim();
    // In text, `1.10` and `1.1` may well be two things.
    let is_padded = text.split_once('.').is_some_and(|(whole, fraction)| {
        is_digits(whole.strip_prefix('-').unwrap_or(whole))
            && is_digits(fraction)
            && (is_number || fraction.bytes().all(|byte| byte == b'0'))
    });
    let text = if is_padded { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    Some(text).filter(|text| !text.is_empty())
}

fn is_address(text: &str) -> bool {
    text.split_once('@').is_some_and(|(name, domain)| {
        !name.is_empty() && !domain.is_empty() && !text.contains(char::is_whitespace)
    })
}

fn fold(text: &str, folded: &mut String) {
    folded.clear();
    if text.bytes().all(|byte| byte.is_ascii() && !matches!(byte, b'%' | b'<' | b':' | b'(')) {
        keep_telling(text.bytes().map(|byte| byte.to_ascii_lowercase().into()), text, folded);
    } else {
        let plain = String::from_iter(text.nfkd());
        let plain = percent_decode_str(&plain).decode_utf8().unwrap_or(Cow::Borrowed(&plain));
        // By way of upper case, `ß` meets `ss`.
        let lower = plain.nfkd().flat_map(char::to_lowercase);
        let mut latin = String::new();
        for letter in lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase) {
            match plain_latin(letter) {
                Some(plain) => latin.extend(plain.chars().map(|it| it.to_ascii_lowercase())),
                None => latin.push(letter),
            }
        }
        let bare = bare_address(&latin).unwrap_or(&latin);
        keep_telling(bare.chars(), bare, folded);
    }
    if folded.is_empty() {
        folded.extend(text.nfkd());
    }
}

/// How a Latin letter such as `ł` or `æ` is written in ASCII. Other scripts stay as they are, since
/// many names that differ in them sound alike.
fn plain_latin(letter: char) -> Option<&'static str> {
    let is_latin = matches!(letter, '\u{c0}'..='\u{2af}' | '\u{1d00}'..='\u{1d9a}'
        | '\u{1e00}'..='\u{1eff}' | '\u{2c60}'..='\u{2c7f}' | '\u{a720}'..='\u{a7ff}');
    let is_letters = |it: &&str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphabetic());
    deunicode_char(letter).filter(|_| is_latin && letter.is_alphabetic()).filter(is_letters)
}

/// The address in `name <address>`, `address (name)` or `mailto:address?query`.
fn bare_address(text: &str) -> Option<&str> {
    let bracketed = text.rsplit_once('<').and_then(|(_, rest)| rest.split('>').next());
    let text = bracketed.or(text.split('(').next())?.trim();
    let link = text.strip_prefix("mailto:").and_then(|rest| rest.split('?').next());
    Some(link.unwrap_or(text).trim()).filter(|text| is_address(text))
}

/// Keeps those of the `letters` of `text` that tell one subject from another.
fn keep_telling(letters: impl Iterator<Item = char>, text: &str, kept: &mut String) {
    let (mut letters, has_tags, mut is_in_tag) = (letters.peekable(), is_address(text), false);
    while let Some(letter) = letters.next() {
        is_in_tag = letter != '@' && (is_in_tag || has_tags && letter == '+' && !kept.is_empty());
        let before_digit = letters.peek().is_some_and(char::is_ascii_digit);
        let in_number = || kept.ends_with(|last: char| last.is_ascii_digit() || last == '.');
        let is_telling = match letter {
            _ if is_in_tag => false,
            '.' => before_digit && in_number(),
            '-' => before_digit && kept.is_empty(),
            '0' => !before_digit || in_number(),
            _ => letter.is_alphanumeric(),
        };
        kept.extend(is_telling.then_some(letter));
    }
}

impl FoldedHash {
    /// It is set in each, and in none of the hints that format 1 stored in their place.
    const MARK: u32 = 1 << 31;

    /// That of the subject in a cell, if there is one. It allocates nothing for most text.
    pub fn of(column: &Column, row: usize, scratch: &mut String) -> Option<Self> {
        match (column.ty(), column.cell(row)) {
            (Type::Text, Cell::Bytes(bytes)) => {
                Some(Self::of_text(trimmed(str::from_utf8(bytes).ok()?, false)?, scratch))
            }
            _ => Some(Self::of_text(&Subject::of(&column.value(row))?.0, scratch)),
        }
    }

    fn of_text(text: &str, scratch: &mut String) -> Self {
        fold(text, scratch);
        let fnv = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        Self(scratch.bytes().fold(0x811c_9dc5, fnv) | Self::MARK)
    }

    /// See [`Subject::hint`].
    pub fn hint(self) -> u16 {
        (self.0 >> 16 ^ self.0) as u16
    }

    /// As it is stored.
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The one that was stored as `bits`, unless format 1 stored those.
    pub fn from_bits(bits: u32) -> Option<Self> {
        (bits & Self::MARK != 0).then_some(Self(bits))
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
    use sworn_types::Decimal;

    use super::*;

    fn subject(text: &str) -> Subject {
        Subject::parse(text).unwrap()
    }

    #[test]
    fn spellings_are_the_same_or_near_or_neither() {
        let relation = |a: &str, b: &str| {
            let [a, b] = [a, b].map(subject);
            assert_eq!(a.folded() == b.folded(), a.folded_hash() == b.folded_hash());
            (a.canonical() == b.canonical(), a.folded() == b.folded())
        };
        let same = [
            ("Ann@Example.org", "ann@example.org"),
            ("Zo\u{eb}", "Zoe\u{308}"),
            ("ZO\u{cb}@x.org", "zoe\u{308}@x.org"),
            ("\u{212a}", "K"),
        ];
        let near = [
            ("Ann", "ann"),
            ("Zo\u{eb}", "Zoe"),
            ("ann lee", "ann\u{a0} lee\u{200b}"),
            ("\u{ff41}nn", "ann"),
            ("Stra\u{df}e", "STRASSE"),
            ("007", "7"),
            ("c-017", "C17"),
            ("+49 151 0234", "491510234"),
            ("ann.lee+shop@x.org", "annlee@x.org"),
            ("Łukasz", "Lukasz"),
            ("SØREN", "Soren"),
            ("Đặng", "Dang"),
            ("Ǿ Æsa Þór Œil Ħal Işık", "o aesa thor oeil hal isik"),
            ("Carl Ek <Carl+shop@x.org>", "carl@x.org"),
            ("\"carl@y.org\" <mailto:carl@x.org>", "carl@x.org (Carl)"),
            ("MAILTO:dan@x.org?subject=hi", "dan@x.org"),
            ("dan%2Bshop%40x.org", "dan@x.org"),
            ("s%C3%B8ren%40x.org", "soren@x.org"),
        ];
        let other = [
            ("7.1", "7.10"),
            ("7.1", "7.01"),
            ("7.1", "71"),
            ("-5", "5"),
            ("1e3", "1000"),
            ("100", "10"),
            ("!", "?"),
            ("张伟", "章伟"),
            ("Carl <a@x.org>", "Carl <b@x.org>"),
            ("Carl <1>", "Dan <1>"),
            ("%ff", "%fe"),
        ];
        same.iter().for_each(|(a, b)| assert_eq!(relation(a, b), (true, true), "{a}"));
        near.iter().for_each(|(a, b)| assert_eq!(relation(a, b), (false, true), "{a}"));
        other.iter().for_each(|(a, b)| assert_eq!(relation(a, b), (false, false), "{a}"));
    }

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
        assert_eq!(Subject::of(&decimal("1.50")), Subject::parse("1.5"));
        for text in ["007", "1.10", "100", "10.0.0.0", "Ann"] {
            assert_eq!(subject(text).as_str(), text);
        }
        assert_eq!(
            [Value::Null, Value::Text("  ".into())].map(|value| Subject::of(&value)),
            [None, None]
        );
    }
}
