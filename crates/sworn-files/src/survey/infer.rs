//! A column's type, from the evidence of all its values.

use sworn_types::{TimeUnit, Type};

use crate::error::Reason;
use crate::rules::Rule;
use crate::value::number::{AsDouble, Number, POWERS_OF_TEN, Plain};
use crate::value::scalar::{self, Time};
use crate::value::words::Words;
use crate::value::{Datum, Raw};

/// What the values of a column demand of its type.
///
/// Every part only grows. So evidence merges in any order, and once a column breaks its rule
/// no later value can mend it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    /// A set of the constants below.
    seen: u16,
    whole_digits: u32,
    scale: u32,
    written_scale: u32,
    as_double: AsDouble,
}

const BOOLEAN: u16 = 1 << 0;
const NUMBER: u16 = 1 << 1;
const NON_FINITE: u16 = 1 << 2;
const TIME: u16 = 1 << 3;
const BYTES: u16 = 1 << 4;
const TEXT: u16 = 1 << 5;
/// The kinds of value, of which each value that is not null has one.
const KINDS: u16 = BOOLEAN | NUMBER | NON_FINITE | TIME | BYTES | TEXT;

const NULL_WORD: u16 = 1 << 6;
const CODE: u16 = 1 << 7;
const WRITTEN_AS_DECIMAL: u16 = 1 << 8;
const NOT_INTEGER: u16 = 1 << 9;
const NOT_MICROS: u16 = 1 << 10;
const NOT_NANOS: u16 = 1 << 11;
const EXPONENT: u16 = 1 << 12;
/// Words for null that can be values too: `NA`, and those such as `none`.
const NA: u16 = 1 << 13;
const ORDINARY_WORD: u16 = 1 << 14;

impl Evidence {
    /// The evidence from which `ty` is inferred, or the usual type that holds all its values.
    pub(crate) fn of_type(ty: Type) -> Self {
        let seen = match ty {
            Type::Boolean => BOOLEAN,
            Type::Integer => NUMBER,
            Type::Decimal { .. } => NUMBER | WRITTEN_AS_DECIMAL,
            Type::Double => NUMBER | NON_FINITE,
            Type::Timestamp(TimeUnit::Micros) => TIME,
            Type::Timestamp(TimeUnit::Nanos) => TIME | NOT_MICROS,
            Type::Bytes => BYTES,
            Type::Text | Type::Interval => TEXT,
        };
        let whole_digits = match ty {
            Type::Decimal { precision, scale } => (precision - scale).into(),
            _ => 0,
        };
        Self { seen, whole_digits, written_scale: ty.scale().into(), ..Self::default() }
    }

    /// As [`observe`](Self::observe), unless another kind of value is `expected`, in which case
    /// the datum's text decides.
    #[inline(always)]
    pub(crate) fn observe_datum(&mut self, datum: Datum<'_>, expected: Option<Type>) -> Option<()> {
        self.seen |= match (datum, expected) {
            (_, Some(Type::Text)) => TEXT,
            (Datum::Boolean(_), None | Some(Type::Boolean)) => BOOLEAN,
            (Datum::Exact { units, scale }, _) if expected.is_none_or(Type::is_number) => {
                let is_known = self.has_room(units.unsigned_abs(), scale);
                let marks = if is_known { NUMBER } else { self.new_exact(units, scale) };
                marks | mark(WRITTEN_AS_DECIMAL, scale > 0)
            }
            (Datum::Double(_), None | Some(Type::Double)) => NUMBER | NON_FINITE,
            (Datum::Time(time) | Datum::Local(time), None | Some(Type::Timestamp(_))) => {
                time_marks(time)
            }
            (Datum::Bytes(_), None | Some(Type::Bytes)) => BYTES,
            _ => return None,
        };
        Some(())
    }

    /// Most numbers are no longer on either side of the point than an earlier one.
    #[inline(always)]
    fn has_room(&self, magnitude: u128, scale: u8) -> bool {
        let digits = self.whole_digits.saturating_add(scale.into()).min(f64::DIGITS);
        u32::from(scale) <= self.scale && magnitude < POWERS_OF_TEN[digits as usize]
    }

    /// As [`observe_datum`](Self::observe_datum) for each of `words`, of which a few mostly show
    /// all that the others could.
    pub(crate) fn observe_words(&mut self, words: &Words, expected: Option<Type>) -> Option<()> {
        let (ty, scale) = (words.ty, words.ty.scale());
        let datum = |word: i64| match ty {
            Type::Boolean => Some(Datum::Boolean(word != 0)),
            Type::Integer | Type::Decimal { .. } => {
                Some(Datum::Exact { units: word.into(), scale })
            }
            // One double shows as much as another.
            Type::Double => Some(Datum::Double(0.0)),
            Type::Timestamp(unit) => Time::from_count(word, unit.nanos()).map(Datum::Time),
            Type::Text | Type::Bytes | Type::Interval => None,
        };
        let mut all = words.runs().flat_map(|(_, run)| run).copied().peekable();
        for word in words.bounds.into_iter().filter(|_| all.peek().is_some()) {
            self.observe_datum(datum(word)?, expected)?;
        }
        for word in all {
            match ty {
                Type::Integer | Type::Decimal { .. }
                    if !self.has_room(words.magnitude(), scale) => {}
                Type::Timestamp(TimeUnit::Nanos) if !self.has(NOT_MICROS) => {}
                _ => break,
            }
            self.observe_datum(datum(word)?, expected)?;
        }
        Some(())
    }

    /// As [`observe`](Self::observe), but only for a value that is written as most of type `ty`
    /// are. Gives its word, so that it need not be parsed again.
    #[inline(always)]
    pub(crate) fn observe_usual(&mut self, text: &str, ty: Type) -> Option<i64> {
        match ty {
            _ if self.has(TEXT) => None,
            Type::Integer => self.observe_plain(Plain::parse(text)?, Type::NARROW_DIGITS, 0),
            Type::Decimal { precision, scale } => {
                self.observe_plain(Plain::parse(text)?, precision, scale)
            }
            Type::Timestamp(unit) => self.observe_time(scalar::rfc_3339(text.as_bytes())?, unit),
            Type::Boolean => self.observe_boolean(text.as_bytes()),
            Type::Double | Type::Text | Type::Bytes | Type::Interval => None,
        }
    }

    /// The same for a number that is read already, in a column that is not known to be text.
    #[inline(always)]
    pub(crate) fn observe_plain(&mut self, number: Plain, precision: u8, scale: u8) -> Option<i64> {
        let word = Some(number).filter(|it| self.knows(it))?.units(precision, scale)?;
        self.seen |= NUMBER;
        Some(word)
    }

    /// The same for a time.
    #[inline(always)]
    pub(crate) fn observe_time(&mut self, time: Time, unit: TimeUnit) -> Option<i64> {
        time.count(unit).inspect(|_| self.seen |= time_marks(time))
    }

    /// The same for what may be a boolean.
    #[inline(always)]
    pub(crate) fn observe_boolean(&mut self, text: &[u8]) -> Option<i64> {
        scalar::boolean(text).map(i64::from).inspect(|_| self.seen |= BOOLEAN)
    }

    /// Whether only text can hold the values, so that one which comes again shows nothing new.
    pub(crate) fn is_text(&self) -> bool {
        self.has(TEXT)
    }

    /// Takes account of a value, in a column that is `expected` to be of some type or is free.
    /// Returns whether it is the first that only text can hold.
    #[inline]
    pub(crate) fn observe(
        &mut self,
        raw: Raw<'_>,
        expected: Option<Type>,
        scratch: &mut Vec<u8>,
    ) -> bool {
        if self.has(TEXT) {
            // A fraction after the word may show that word to be a typo.
            self.seen |= mark(WRITTEN_AS_DECIMAL, may_be_amount(raw.text));
            return false;
        }
        let text = raw.text.trim_ascii();
        let marks = match expected {
            // No number has two dashes after its start.
            None if matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]) => time(text),
            None => self.number(text).or_else(|| boolean(text)).or_else(|| time(text)),
            Some(Type::Boolean) => boolean(text),
            Some(Type::Integer | Type::Decimal { .. } | Type::Double) => self.number(text),
            Some(Type::Timestamp(_)) => time(text),
            Some(Type::Bytes) => scalar::bytes(text, scratch).map(|_| BYTES),
            Some(Type::Text | Type::Interval) => None,
        };
        self.seen |=
            marks.unwrap_or_else(|| if scalar::is_null(text) { null_marks(text) } else { TEXT });
        self.has(TEXT)
    }

    #[inline(always)]
    fn number(&mut self, text: &str) -> Option<u16> {
        let is_known = Plain::parse(text).is_some_and(|it| self.knows(&it));
        if is_known { Some(NUMBER) } else { self.new_number(text) }
    }

    /// Most numbers are plain, and no longer on either side of the point than an earlier one.
    #[inline(always)]
    fn knows(&self, number: &Plain) -> bool {
        number.whole_digits <= self.whole_digits && number.written_scale <= self.scale
    }

    fn new_number(&mut self, text: &str) -> Option<u16> {
        let Some(number) = Number::parse(text) else {
            return scalar::is_infinite(text).then_some(NON_FINITE);
        };
        if self.as_double == AsDouble::Kept || !number.is_moderate() {
            self.as_double = self.as_double.max(number.as_double(text));
        }
        Some(
            self.digits(&number)
                | mark(CODE, number.is_code)
                | mark(EXPONENT, number.written_as_decimal && text.contains(['e', 'E']))
                | mark(WRITTEN_AS_DECIMAL, number.written_as_decimal),
        )
    }

    fn new_exact(&mut self, units: i128, scale: u8) -> u16 {
        let number = Number::from_units(units, scale);
        if !number.is_short() && self.as_double == AsDouble::Kept {
            self.as_double =
                Datum::Exact { units, scale }.as_text(|raw| number.as_double(raw.text));
        }
        self.digits(&number)
    }

    /// Makes room for the digits of `number`, and gives the marks of its value.
    #[inline]
    fn digits(&mut self, number: &Number) -> u16 {
        self.whole_digits = self.whole_digits.max(number.whole_digits());
        self.scale = self.scale.max(number.scale());
        self.written_scale = self.written_scale.max(number.written_scale);
        NUMBER | mark(NOT_INTEGER, !number.is_integer())
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.seen |= other.seen;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.written_scale = self.written_scale.max(other.written_scale);
        self.as_double = self.as_double.max(other.as_double);
    }

    /// Whether no value was observed at all.
    pub(crate) fn is_empty(&self) -> bool {
        self.seen == 0
    }

    /// Whether it has words for null, and nothing that could be a value.
    pub(crate) fn is_void(&self, may_hold_na: bool) -> bool {
        self.seen & !mark(NA, !may_hold_na) == NULL_WORD
    }

    /// Whether only text holds its values, though some are fractions, times or booleans.
    pub(crate) fn is_spoiled(&self) -> bool {
        self.has(WRITTEN_AS_DECIMAL | TIME | BOOLEAN) && self.infer() == Type::Text
    }

    /// The type of a column that has no rule.
    pub(crate) fn infer(&self) -> Type {
        let ty = match self.seen & KINDS {
            BOOLEAN => Some(Type::Boolean),
            BYTES => Some(Type::Bytes),
            TIME => self.timestamp(),
            _ if self.has(CODE) => None,
            NUMBER if !self.has(WRITTEN_AS_DECIMAL | NOT_INTEGER) => Some(Type::Integer),
            NUMBER => (self.decimal(self.written_scale, false))
                .or_else(|| self.decimal(self.scale, false))
                .or_else(|| self.double()),
            _ if self.has(NON_FINITE) && self.has_only(NUMBER | NON_FINITE) => self.double(),
            _ => None,
        };
        ty.unwrap_or(Type::Text)
    }

    /// The type of a column under `rule`: the rule's own, or the least that it widens to.
    pub(crate) fn obey(
        &self,
        Rule { ty, may_widen, is_subject, .. }: Rule,
    ) -> Result<Type, Reason> {
        let is_exact_number = matches!(ty, Type::Integer | Type::Decimal { .. });
        if self.has(TEXT) && ty != Type::Text {
            return Err(Reason::OtherKind);
        } else if self.has(NON_FINITE) && is_exact_number || self.has(CODE | EXPONENT) && is_subject
        {
            return Err(Reason::OutOfRange);
        } else if self.has(CODE) && is_exact_number && may_widen {
            return Err(Reason::Code);
        } else if self.fits(ty) {
            return Ok(ty);
        }
        let wider = match ty {
            _ if is_exact_number => self.decimal(self.scale.max(ty.scale().into()), ty.is_bytes()),
            Type::TIMESTAMP => self.timestamp(),
            _ => None,
        };
        wider.filter(|_| may_widen).ok_or(Reason::OutOfRange)
    }

    /// Whether the values, which are of the kind that `ty` holds, are all within its range.
    fn fits(&self, ty: Type) -> bool {
        match ty {
            Type::Integer => !self.has(NOT_INTEGER),
            Type::Decimal { precision, scale } => {
                self.scale <= scale.into()
                    && self.whole_digits + u32::from(scale) <= precision.into()
            }
            Type::Double => self.as_double != AsDouble::Lost,
            Type::Timestamp(TimeUnit::Micros) => !self.has(NOT_MICROS),
            Type::Timestamp(TimeUnit::Nanos) => !self.has(NOT_NANOS),
            Type::Boolean | Type::Text | Type::Bytes | Type::Interval => true,
        }
    }

    fn decimal(&self, scale: u32, must_be_wide: bool) -> Option<Type> {
        let scale = scale.try_into().ok()?;
        [Type::NARROW_DIGITS, Type::MAX_DIGITS]
            .into_iter()
            .filter_map(|precision| Type::decimal(precision, scale))
            .find(|&ty| self.fits(ty) && (ty.is_bytes() || !must_be_wide))
    }

    fn double(&self) -> Option<Type> {
        (self.as_double == AsDouble::Kept).then_some(Type::Double)
    }

    fn timestamp(&self) -> Option<Type> {
        [TimeUnit::Micros, TimeUnit::Nanos]
            .map(Type::Timestamp)
            .into_iter()
            .find(|&ty| self.fits(ty))
    }

    #[inline]
    fn has(&self, any_of: u16) -> bool {
        self.seen & any_of != 0
    }

    fn has_only(&self, kinds: u16) -> bool {
        !self.has(KINDS & !kinds)
    }
}

/// Whether `text` starts and ends as a number with a fraction does.
#[inline]
fn may_be_amount(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'0'..=b'9' | b'-' | b'$', .., b'.' | b',', b'0'..=b'9']
            | [b'0'..=b'9' | b'-' | b'$', .., b'.' | b',', _, b'0'..=b'9']
            | [b'0'..=b'9' | b'-' | b'$', .., b'.' | b',', _, _, b'0'..=b'9']
            | [b'0'..=b'9' | b'-' | b'$', .., b'.' | b',', _, _, _, b'0'..=b'9']
    )
}

fn null_marks(text: &str) -> u16 {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    // `Nan` and `Nat` are names.
    let is_ordinary = is("none") || is("nil") || ["Na", "Nan", "Nat"].contains(&text);
    NULL_WORD | mark(NA, is("na")) | mark(ORDINARY_WORD, is_ordinary)
}

fn boolean(text: &str) -> Option<u16> {
    scalar::boolean(text).map(|_| BOOLEAN)
}

#[inline]
fn time(text: &str) -> Option<u16> {
    scalar::time(text).map(time_marks)
}

#[inline]
fn time_marks(time: Time) -> u16 {
    TIME | mark(NOT_MICROS, time.micros().is_none()) | mark(NOT_NANOS, time.nanos().is_none())
}

#[inline]
fn mark(mark: u16, applies: bool) -> u16 {
    if applies { mark } else { 0 }
}
