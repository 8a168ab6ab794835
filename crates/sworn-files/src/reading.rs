//! What a user says of how inputs are written, where their content does not settle it.

use std::fmt;
use std::str::FromStr;

use sworn_types::schema::{MAX_NAME_BYTES, same_name};

use crate::memory::Memory;
use crate::names::letters;
use crate::notation::{Mark, TimeFormat, Zone};

/// How inputs are written. What is `None` or empty is found from their content.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// That of text.
    pub encoding: Option<Encoding>,
    /// What separates fields.
    pub delimiter: Option<Delimiter>,
    /// Where the columns' names are.
    pub header: Option<HeaderLines>,
    /// How many lines at the end are not rows. Blank ones do not count.
    pub footer: Option<usize>,
    /// What comes before the fraction of a number.
    pub decimal: Option<Mark>,
    /// More spellings of null, for columns of any type.
    pub nulls: Vec<String>,
    /// How times are written.
    pub time_format: Option<TimeFormat>,
    /// The zone of times that name none, in place of UTC.
    pub zone: Option<Zone>,
    /// A column of times of day, which is merged into the time column.
    pub clock: Option<String>,
    /// Other names for the inputs' columns.
    pub renames: Vec<Rename>,
    /// Columns that are new, however like one of the stream's they are.
    pub new_columns: Vec<String>,
    /// What comes from the stream's earlier files and not from this command. It yields to an input
    /// that shows otherwise.
    pub recalled: Memory,
    /// Columns of network addresses to keep, and what to keep of an access log besides its usual
    /// columns.
    pub keep: Vec<String>,
    /// Columns whose values are left out.
    pub drop: Vec<String>,
    /// The sheets to read of a workbook, by name or number.
    pub sheets: Vec<String>,
    /// What the numbers in merged cells stand for.
    pub merged: Vec<Merged>,
    /// Whether nobody would see that a column was left out.
    pub is_unattended: bool,
}

impl Reading {
    /// For an input from a program, where nobody would see that a line was left out.
    pub fn unattended() -> Self {
        Self {
            header: Some(HeaderLines::First),
            footer: Some(0),
            is_unattended: true,
            ..Self::default()
        }
    }

    /// With what a stream remembers of how numbers and times are written.
    #[must_use]
    pub fn recalling_values(self, mut recalled: Memory) -> Self {
        fn parse<T: FromStr>(memory: &Memory, flag: &str) -> Option<T> {
            memory.values(flag).next()?.parse().ok()
        }
        let names = ["decimal", "timezone", "time-format", Memory::UNIT, Memory::FORM];
        recalled.0.retain(|(name, _)| names.contains(&name.as_str()));
        let (decimal, zone) = (parse(&recalled, "decimal"), parse(&recalled, "timezone"));
        Self { decimal, zone, time_format: parse(&recalled, "time-format"), recalled, ..self }
    }

    /// Whether the flag called `name` comes from an earlier command.
    pub(crate) fn is_recalled(&self, name: &str) -> bool {
        self.recalled.has(name)
    }

    /// What the column that an input calls `name` is called in the stream.
    pub(crate) fn renamed<'a>(&'a self, name: &'a str) -> &'a str {
        self.renames.iter().find(|it| same_name(&it.from, name)).map_or(name, |it| &it.to)
    }

    /// Whether values must be looked at one by one, even if they are plainly written.
    pub(crate) fn changes_values(&self) -> bool {
        self.decimal == Some(Mark::Comma)
            || self.time_format.as_ref().is_some_and(|it| !matches!(it, TimeFormat::Order(_)))
            || self.zone.is_some()
            || self.clock.is_some()
            || !self.nulls.is_empty()
            || !self.drop.is_empty()
    }

    /// Whether the values of the column called `name` are left out.
    pub(crate) fn drops(&self, name: &str) -> bool {
        let has = |names: &[String]| names.iter().any(|it| same_name(it, name));
        has(&self.drop) && !has(&self.keep)
    }
}

/// A column's name in an input, and its name in the stream.
#[derive(Clone, Debug)]
pub struct Rename {
    from: String,
    to: String,
}

impl FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let names = text.rsplit_once('=').map(|(from, to)| (from.trim(), to.trim()));
        let names = names.filter(|(_, to)| (1..=MAX_NAME_BYTES).contains(&to.len()));
        let (from, to) = names.ok_or("write the file's name and the stream's, as Total=amount")?;
        Ok(Self { from: from.to_owned(), to: to.to_owned() })
    }
}

/// A character encoding, by any label that browsers know.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known.map(Self).ok_or("name one such as utf-8, utf-16le, windows-1250 or shift_jis")
    }
}

/// The byte between fields. A space stands for any run of them.
#[derive(Clone, Copy, Debug)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | br"\t" | b"\t" => Ok(Self(b'\t')),
            b"space" | b" " => Ok(Self(b' ')),
            &[byte] if byte.is_ascii_punctuation() && byte != b'"' => Ok(Self(byte)),
            _ => Err("write tab, space or one punctuation mark"),
        }
    }
}

/// Where the header of a table is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderLines {
    /// There is none.
    Absent,
    /// On the first line that is not blank.
    First,
    /// The names are on line `names`, and the rows begin below line `last`. Lines count from 1.
    #[expect(missing_docs, reason = "the variant describes its fields")]
    At { names: u64, last: u64 },
}

impl FromStr for HeaderLines {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (names, last) = text.split_once('-').unwrap_or((text, text));
        match (names.parse(), last.parse()) {
            (Ok(names @ 1..), Ok(last)) if names <= last => Ok(Self::At { names, last }),
            _ if text == "none" => Ok(Self::Absent),
            _ => Err("write a line's number, two as in 3-4, or none"),
        }
    }
}

/// What a number that is merged over several rows stands for, in one column or in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merged {
    pub(crate) column: Option<u32>,
    /// Otherwise it belongs to the first row alone.
    pub(crate) is_repeated: bool,
}

impl FromStr for Merged {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HOW: &str = "write each or once, or for one column C=each or C=once";
        let (column, choice) = text.split_once('=').map_or((None, text), |it| (Some(it.0), it.1));
        let number = |letters: &str| {
            let digit = |letter: char| letter.to_digit(36)?.checked_sub(9).filter(|it| *it > 0);
            let mut digits = letters.chars().map(digit);
            let number = digits.try_fold(0u32, |sum, it| sum.checked_mul(26)?.checked_add(it?));
            number.filter(|_| letters.len() <= 3).and_then(|it| it.checked_sub(1)).ok_or(HOW)
        };
        match choice {
            "each" | "once" => {
                Ok(Self { column: column.map(number).transpose()?, is_repeated: choice == "each" })
            }
            _ => Err(HOW),
        }
    }
}

impl fmt::Display for Merged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.column.iter().try_for_each(|&column| write!(f, "{}=", letters(column)))?;
        f.write_str(if self.is_repeated { "each" } else { "once" })
    }
}
