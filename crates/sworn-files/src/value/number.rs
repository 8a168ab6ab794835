//! Numbers read exactly from their text, without allocating.

use std::io::{Cursor, Write};
use std::{fmt, str};

use super::digits;

/// The most digits that always fit a `u64`.
const SHORT_DIGITS: usize = 19;
/// Past any type's range, yet small enough that sums of digit counts cannot overflow.
const MAX_EXPONENT: i32 = 100_000_000;

pub(crate) const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A finite number, `±significand × 10^exponent`, and how it was written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    negative: bool,
    /// Has no trailing zero. It saturates, which only a number too long for any decimal does.
    significand: u128,
    /// The length of the significand, which is 0 for zero.
    digits: i32,
    exponent: i32,
    /// The digits after the point once the exponent is applied, trailing zeros included.
    pub(crate) written_scale: u32,
    /// Whether it has a point or an exponent.
    pub(crate) written_as_decimal: bool,
    /// Whether it is written as identifiers are: `007`, or the telephone's `+4915112345678`.
    pub(crate) is_code: bool,
}

/// A number as most are written: a few digits, with no spare zero before them, and perhaps a minus
/// and a point.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plain {
    /// With the point left out.
    digits: i64,
    pub(crate) whole_digits: u32,
    pub(crate) written_scale: u32,
}

impl Plain {
    /// `None` leaves the verdict to [`Number::parse`].
    #[inline(always)]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (is_negative, mut digits) = (text.starts_with('-'), 0);
        let bytes = &text.as_bytes()[usize::from(is_negative)..];
        let (whole, rest) = match bytes {
            _ if bytes.len() > f64::DIGITS as usize => return None,
            [b'0', rest @ ..] => (&[][..], rest),
            [b'1'..=b'9', ..] => split_digits(bytes, &mut digits),
            _ => return None,
        };
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] if !rest.is_empty() => split_digits(rest, &mut digits),
            _ => (&[][..], rest),
        };
        let (whole_digits, written_scale) = (whole.len() as u32, fraction.len() as u32);
        let digits = if is_negative { -(digits as i64) } else { digits as i64 };
        rest.is_empty().then_some(Self { digits, whole_digits, written_scale })
    }

    /// The same for the first `length` of `bytes`. It is quicker if they are few and others follow.
    #[inline(always)]
    pub(crate) fn parse_start(bytes: &[u8], length: usize) -> Option<Self> {
        const POINT: u64 = (b'.' ^ b'0') as u64;
        let sign = usize::from(bytes.first() == Some(&b'-'));
        let (Some(word), count @ 1..=8) = (digits::load(bytes, sign), length.wrapping_sub(sign))
        else {
            return Self::parse_long(&bytes[..length]);
        };
        // Zeros come in before the first digit.
        let (is_below_one, mut word) = (word as u8 == 0, word << (64 - 8 * count));
        let (mut whole_digits, mut written_scale) = (count as u32, 0);
        if let others @ 1.. = digits::others(word) {
            let point = others.trailing_zeros() - 7;
            written_scale = 7 - point / 8;
            whole_digits -= written_scale + 1;
            let is_point = others & (others - 1) == 0 && (word >> point) & 0xff == POINT;
            (is_point && whole_digits > 0 && written_scale > 0).then_some(())?;
            word = word & (!0xff << point) | (word & !(u64::MAX << point)) << 8;
        }
        if is_below_one & (whole_digits > 1) {
            return None;
        }
        let digits = digits::value(word) as i64 * (1 - 2 * sign as i64);
        Some(Self { digits, whole_digits: whole_digits - u32::from(is_below_one), written_scale })
    }

    #[inline(never)]
    fn parse_long(bytes: &[u8]) -> Option<Self> {
        Self::parse(str::from_utf8(bytes).ok()?)
    }

    /// The number times `10^scale`, if it has no more digits than a word of that type is sure to hold.
    #[inline(always)]
    pub(crate) fn units(self, precision: u8, scale: u8) -> Option<i64> {
        let shift = u32::from(scale).checked_sub(self.written_scale)?;
        let fits = self.whole_digits + u32::from(scale) <= precision.into() && precision <= 18;
        fits.then(|| self.digits * POWERS_OF_TEN[shift as usize] as i64)
    }
}

/// What becomes of a number in a double, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AsDouble {
    /// Its digits can be read back.
    #[default]
    Kept,
    Rounded,
    /// It would be infinite, or zero when it is not.
    Lost,
}

impl Number {
    /// Reads digits with an optional sign, point and exponent.
    #[inline]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (negative, rest) = split_sign(text.as_bytes());
        let mut short = 0;
        let (whole, rest) = split_digits(rest, &mut short);
        let written_as_decimal = !rest.is_empty();
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest, &mut short),
            _ => (&[][..], rest),
        };
        let shift = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => parse_exponent(rest)?,
            _ => return None,
        };
        let (significand, digits, zeros) = match whole.len() + fraction.len() {
            0 => return None,
            1..=SHORT_DIGITS => strip_short(short),
            _ => strip_long(whole, fraction),
        };
        let scale = fraction.len() as i32 - shift;
        Some(Self {
            negative,
            significand,
            digits,
            exponent: if digits == 0 { 0 } else { zeros - scale },
            written_scale: scale.max(0) as u32,
            written_as_decimal,
            is_code: matches!(whole, [b'0', _, ..])
                || whole.len() >= 8 && !written_as_decimal && text.starts_with('+'),
        })
    }

    /// The number `units / 10^scale`.
    #[inline]
    pub(crate) fn from_units(units: i128, scale: u8) -> Self {
        let (significand, digits, zeros) = match u64::try_from(units.unsigned_abs()) {
            Ok(short) => strip_short(short),
            Err(_) => strip_long(units.unsigned_abs().to_string().as_bytes(), &[]),
        };
        Self {
            negative: units < 0,
            significand,
            digits,
            exponent: if digits == 0 { 0 } else { zeros - i32::from(scale) },
            written_scale: scale.into(),
            written_as_decimal: scale > 0,
            is_code: false,
        }
    }

    /// The digits that it needs before the point.
    pub(crate) fn whole_digits(&self) -> u32 {
        (self.digits + self.exponent).max(0) as u32
    }

    /// The digits that it needs after the point.
    pub(crate) fn scale(&self) -> u32 {
        (-self.exponent).max(0) as u32
    }

    /// The number times `10^scale`, if that is whole and has at most `precision` digits.
    #[inline]
    pub(crate) fn units(&self, precision: u8, scale: u8) -> Option<i128> {
        let shift = self.exponent + i32::from(scale);
        if self.digits + shift > i32::from(precision) {
            return None;
        }
        let power = POWERS_OF_TEN.get(usize::try_from(shift).ok()?)?;
        let units = i128::try_from(self.significand.checked_mul(*power)?).ok()?;
        Some(if self.negative { -units } else { units })
    }

    #[inline]
    pub(crate) fn integer(&self) -> Option<i64> {
        self.units(SHORT_DIGITS as u8, 0)?.try_into().ok()
    }

    /// Whether [`integer`](Self::integer) succeeds, which the length mostly settles.
    #[inline]
    pub(crate) fn is_integer(&self) -> bool {
        self.exponent >= 0
            && (self.whole_digits() < SHORT_DIGITS as u32 || self.integer().is_some())
    }

    /// Whether it is far inside the range of doubles.
    #[inline]
    pub(crate) fn is_moderate(&self) -> bool {
        (self.digits + self.exponent).abs() < f64::MAX_10_EXP - 8
    }

    /// Whether it is plain, without trying, that a double keeps it.
    #[inline]
    pub(crate) fn is_short(&self) -> bool {
        let is_small_integer = self.exponent == 0 && self.significand <= 1 << f64::MANTISSA_DIGITS;
        self.digits <= f64::DIGITS as i32 && self.is_moderate() || is_small_integer
    }

    /// What becomes of this number, which was read from `text`, in a double.
    #[inline]
    pub(crate) fn as_double(&self, text: &str) -> AsDouble {
        match self.is_short() {
            true => AsDouble::Kept,
            false => self.through_double(text),
        }
    }

    fn through_double(&self, text: &str) -> AsDouble {
        // No two doubles print alike with this many digits.
        const DISTINCT_DIGITS: i32 = 17;
        let double = text.parse().unwrap_or(f64::NAN);
        if !double.is_finite() || double == 0.0 {
            return AsDouble::Lost;
        }
        // Programs write a double either as briefly as they can or to a set length.
        let places = self.digits as usize - 1;
        let kept = self.digits <= DISTINCT_DIGITS
            && (self.equals(format_args!("{double:e}"))
                || self.equals(format_args!("{double:.places$e}")));
        if kept { AsDouble::Kept } else { AsDouble::Rounded }
    }

    fn equals(&self, printed: fmt::Arguments<'_>) -> bool {
        let mut buffer = Cursor::new([0; 32]);
        let length = buffer.write_fmt(printed).map_or(0, |()| buffer.position() as usize);
        let other = str::from_utf8(&buffer.get_ref()[..length]).ok().and_then(Self::parse);
        other.is_some_and(|n| (n.significand, n.exponent) == (self.significand, self.exponent))
    }
}

#[inline]
fn split_sign(bytes: &[u8]) -> (bool, &[u8]) {
    match bytes {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, bytes),
    }
}

/// Splits off the leading digits and appends them to `value`, which may wrap.
#[inline(always)]
fn split_digits<'a>(bytes: &'a [u8], value: &mut u64) -> (&'a [u8], &'a [u8]) {
    let mut length = 0;
    while let Some(digit @ b'0'..=b'9') = bytes.get(length) {
        *value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        length += 1;
    }
    bytes.split_at(length)
}

fn parse_exponent(bytes: &[u8]) -> Option<i32> {
    let (negative, digits) = split_sign(bytes);
    let size = digits.iter().try_fold(0, |size, digit| {
        digit.is_ascii_digit().then(|| MAX_EXPONENT.min(size * 10 + i32::from(digit - b'0')))
    })?;
    (!digits.is_empty()).then_some(if negative { -size } else { size })
}

/// The value without its trailing zeros, the length of that, and the number of zeros.
#[inline]
fn strip_short(mut value: u64) -> (u128, i32, i32) {
    let Some(log) = value.checked_ilog10() else { return (0, 0, 0) };
    let mut zeros = 0;
    while value.is_multiple_of(10) {
        (value, zeros) = (value / 10, zeros + 1);
    }
    (value.into(), log as i32 + 1 - zeros, zeros)
}

/// As [`strip_short`], for any number of digits.
fn strip_long(whole: &[u8], fraction: &[u8]) -> (u128, i32, i32) {
    let all = || whole.iter().chain(fraction).map(|digit| u128::from(digit - b'0'));
    let zeros = all().rev().take_while(|&digit| digit == 0).count();
    let kept = all().take(whole.len() + fraction.len() - zeros).skip_while(|&digit| digit == 0);
    let (value, digits) = kept.fold((0u128, 0), |(value, digits), digit| {
        (value.saturating_mul(10).saturating_add(digit), digits + 1)
    });
    (value, digits, zeros as i32)
}

#[cfg(test)]
mod tests {
    use sworn_types::Decimal;

    use super::*;

    #[test]
    fn a_number_is_read_alike_whatever_follows_it() {
        let (mut rng, mut read) = (fastrand::Rng::with_seed(8), 0);
        let parts = |it: Plain| (it.digits, it.whole_digits, it.written_scale);
        let characters = Vec::from_iter("000112345678999..-/:é ".chars());
        for _ in 0..100_000 {
            let [text, rest] = [(); 2].map(|()| {
                String::from_iter((0..rng.u8(..11)).map(|_| rng.choice(&characters).unwrap()))
            });
            let found = Plain::parse_start((text.clone() + &rest).as_bytes(), text.len());
            assert_eq!(found.map(parts), Plain::parse(&text).map(parts), "{text} {rest}");
            read += usize::from(found.is_some());
        }
        assert!(read > 10_000, "{read}");
    }

    #[test]
    fn agrees_with_exact_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let length = if rng.bool() { rng.usize(..8) } else { rng.usize(..45) };
            let mut text: String = (0..length).map(|_| rng.digit(10)).collect();
            text = text.replace(['1', '2', '3'], "0");
            for mark in ["", ".", "-", "e1", "E-2", "+"] {
                if rng.u8(..4) == 0 {
                    let anywhere = rng.usize(..=text.len());
                    text.insert_str(rng.choice([0, anywhere, text.len()]).unwrap(), mark);
                }
            }
            let number = Number::parse(&text);
            assert_eq!(number.is_some(), text.parse::<f64>().is_ok(), "{text}");
            if let (Some(number), Some(exact)) = (number, Decimal::parse(&text)) {
                let precision = rng.u8(1..=38);
                let scale = rng.u8(..=precision);
                let fits = |units: &i128| units.unsigned_abs() < 10u128.pow(precision.into());
                let units = exact.to_units(scale.into()).filter(fits);
                assert_eq!(number.units(precision, scale), units, "{text}");
                if let Some(plain) = Plain::parse(&text) {
                    assert!(
                        plain.units(precision, scale).is_none_or(|it| Some(it.into()) == units)
                    );
                    assert!(number.is_short() && !number.is_code, "{text}");
                    assert_eq!(plain.whole_digits, number.whole_digits(), "{text}");
                    assert_eq!(plain.written_scale, number.written_scale, "{text}");
                }
                let integer = exact.to_units(0).and_then(|units| i64::try_from(units).ok());
                assert_eq!((number.integer(), number.is_integer()), (integer, integer.is_some()));
                assert_eq!(number.written_scale, exact.scale(), "{text}");
                assert_eq!(number.scale(), exact.trimmed(0).scale(), "{text}");
            }
        }
    }

    #[test]
    fn knows_what_a_double_keeps() {
        for (text, expected) in [
            ("0e999", AsDouble::Kept),
            ("9007199254740992", AsDouble::Kept),
            ("0.30000000000000004", AsDouble::Kept),
            ("0.10000000000000001", AsDouble::Kept),
            ("-1.7976931348623157e308", AsDouble::Kept),
            ("5e-324", AsDouble::Kept),
            ("9007199254740993", AsDouble::Rounded),
            ("0.123456789012345678", AsDouble::Rounded),
            ("1.23e-323", AsDouble::Rounded),
            ("1e309", AsDouble::Lost),
            ("1e-99999999999999", AsDouble::Lost),
        ] {
            assert_eq!(Number::parse(text).unwrap().as_double(text), expected, "{text}");
        }
    }
}
