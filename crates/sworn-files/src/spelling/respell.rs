//! Values as the passes read them: plainly spelled, less the user's own nulls and the dropped
//! columns, and with a time of day joined to its date.

use std::mem;

use sworn_types::Type;
use sworn_types::schema::same_name;

use super::{Spelling, Spellings};
use crate::error::{Origin, Problem, Reason};
use crate::notation::Mark;
use crate::notation::amounts::PERCENT;
use crate::reading::Reading;
use crate::record::{Fault, Slice, Visitor};
use crate::rules::{Rule, Rules};
use crate::value::number::Number;
use crate::value::{Datum, Hint, Raw, scalar};

/// Stands before a visitor, and hands it plain values. One that its column's spelling does not
/// explain is a bad row, unless the column has a rule by which the visitor will judge it.
pub(crate) struct Respelled<'a> {
    inner: &'a mut dyn Visitor,
    spellings: &'a Spellings,
    rules: &'a Rules,
    /// By the inner visitor's number for the column.
    columns: Vec<Column<'a>>,
    /// The columns of the date and of the time of day, each with its text in this row.
    halves: [(Option<usize>, String); 2],
    scratch: String,
}

#[derive(Clone, Copy, Default)]
struct Column<'a> {
    spelling: Option<&'a (String, Spelling)>,
    /// Whether it is dropped, or is one of the halves.
    is_withheld: bool,
}

impl<'a> Respelled<'a> {
    pub(crate) fn new(
        inner: &'a mut dyn Visitor,
        spellings: &'a Spellings,
        rules: &'a Rules,
    ) -> Self {
        let (columns, halves, scratch) = Default::default();
        Self { inner, spellings, rules, columns, halves, scratch }
    }

    #[inline]
    fn respell(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        match self.columns[column].spelling {
            Some(spelling) => self.respell_by(spelling, column, raw),
            None => self.inner.value(column, raw),
        }
    }

    fn respell_by(
        &mut self,
        (name, spelling): &(String, Spelling),
        column: usize,
        raw: Raw<'_>,
    ) -> Result<(), Problem> {
        let (text, Reading { time_format, zone, .. }) = (raw.text.trim(), &self.rules.reading);
        let (kind, is_plain) = match *spelling {
            Spelling::Numbers(mark, unit) => {
                let mark = if raw.hint == Hint::Typed { Mark::Point } else { mark };
                if let Some((own, text)) = mark.respell_amount(text, &mut self.scratch) {
                    // A bare 0.5 among percentages may be half of one, or fifty.
                    let may_be_bare = || unit != Some(PERCENT) || text.parse() == Ok(0.0);
                    return match unit.filter(|&it| own.map_or(!may_be_bare(), |own| own != it)) {
                        Some(it) => {
                            Err(self.misfit(name, raw.text, Reason::OtherUnit(it), Type::Double))
                        }
                        None => self.inner.value(column, Raw { text, ..raw }),
                    };
                }
                (Type::Double, scalar::is_infinite(text) || Number::parse(text).is_some())
            }
            Spelling::Times(times) => match times.read(text, time_format.as_ref(), zone.as_ref()) {
                Some(time) => return self.inner.datum(column, Datum::Time(time.into())),
                None => {
                    (Type::TIMESTAMP, scalar::time(text).is_some() && Number::parse(text).is_none())
                }
            },
            Spelling::Booleans => (Type::Boolean, scalar::boolean(text).is_some()),
        };
        match is_plain || scalar::is_null(text) || self.rules.get(name).is_some() {
            true => self.inner.value(column, raw),
            false => Err(self.misfit(name, raw.text, Reason::OtherKind, kind)),
        }
    }

    #[cold]
    fn misfit(&self, name: &str, value: &str, reason: Reason, kind: Type) -> Problem {
        self.rules.get(name).unwrap_or(Rule::new(kind, Origin::Values)).misfit(name, value, reason)
    }
}

impl Visitor for Respelled<'_> {
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        let column = self.inner.column(name)?;
        let mut is_withheld = self.rules.reading.drops(name);
        let halves = self.rules.halves().into_iter().flatten().zip(&mut self.halves);
        for (_, half) in halves.filter(|(half, _)| same_name(half, name)) {
            (half.0, is_withheld) = (Some(column), true);
        }
        let spelling = self.spellings.0.iter().find(|(own, _)| same_name(own, name));
        self.columns.resize(self.columns.len().max(column + 1), Column::default());
        self.columns[column] = Column { spelling, is_withheld };
        Ok(column)
    }

    #[inline]
    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        if self.rules.reading.nulls.iter().any(|null| null == raw.text.trim()) {
            return Ok(());
        } else if !self.columns[column].is_withheld {
            return self.respell(column, raw);
        }
        if let Some((_, half)) = self.halves.iter_mut().find(|it| it.0 == Some(column)) {
            let text = raw.text.trim();
            half.push_str(if scalar::is_null(text) { "" } else { text });
        }
        Ok(())
    }

    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        let (Column { spelling, is_withheld }, nulls) =
            (self.columns[column], &self.rules.reading.nulls);
        let is_null =
            !nulls.is_empty() && datum.as_text(|raw| nulls.iter().any(|it| it == raw.text));
        match is_null || is_withheld || matches!(spelling, Some((_, Spelling::Times(_)))) {
            true => datum.as_text(|raw| self.value(column, raw)),
            false => self.inner.datum(column, datum),
        }
    }

    fn slice(&mut self, column: usize, slice: Slice<'_>) -> Result<bool, Fault> {
        let is_plain =
            matches!(self.columns[column], Column { spelling: None, is_withheld: false });
        Ok(is_plain && self.rules.reading.nulls.is_empty() && self.inner.slice(column, slice)?)
    }

    fn cut_off(&mut self) {
        self.inner.cut_off();
    }

    fn end_row(&mut self, end: usize) -> Result<(), Problem> {
        let [(column, mut date), (other, mut clock)] = mem::take(&mut self.halves);
        if !clock.is_empty() {
            // A format that has no dates without times gives them midnight.
            let midnights = ["T00:00:00", " 00:00:00", " 00:00", " 0:00", " 12:00:00 AM"];
            let alone = midnights.into_iter().find_map(|midnight| date.strip_suffix(midnight));
            date.truncate(alone.map_or(date.len(), str::len));
            date.extend([" ", &clock]);
        }
        let joined = Raw { text: &date, hint: Hint::None };
        let outcome =
            column.filter(|_| !date.is_empty()).map_or(Ok(()), |it| self.respell(it, joined));
        date.clear();
        clock.clear();
        self.halves = [(column, date), (other, clock)];
        outcome.and_then(|()| self.inner.end_row(end))
    }
}
