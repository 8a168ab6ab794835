//! Exact decimal arithmetic, by PostgreSQL's rules for `numeric`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Rem, Sub};

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

/// `mantissa / 10^scale`. Equal numbers compare and hash alike whatever their scales.
#[derive(Clone, Debug)]
pub struct Decimal {
    mantissa: BigInt,
    scale: u32,
}

/// Where a number goes when digits are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, with halves away from zero.
    Nearest,
    /// The dropped digits are cut off.
    TowardZero,
    /// Downwards.
    Floor,
    /// Upwards.
    Ceiling,
}

/// The most digits of a literal, and the most on each side of the point of a result.
const MAX_DIGITS: u32 = 1000;
/// A quotient keeps this many significant digits,
const QUOTIENT_DIGITS: i64 = 16;
/// and never fewer than this many after the point.
const QUOTIENT_SCALE: i64 = 6;

/// Ten to this power.
pub fn power_of_ten(exponent: u32) -> BigInt {
    match 10u64.checked_pow(exponent) {
        Some(power) => power.into(),
        None => BigInt::from(10).pow(exponent),
    }
}

impl Decimal {
    /// `mantissa / 10^scale`.
    pub fn new(mantissa: impl Into<BigInt>, scale: u32) -> Self {
        Self { mantissa: mantissa.into(), scale }
    }

    /// Reads digits with an optional sign, point and exponent.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, exponent.parse::<i16>().ok()?),
            None => (text, 0),
        };
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        let scale = fraction.len() as i64 - i64::from(exponent);
        if digits.len().max(scale.unsigned_abs() as usize) > MAX_DIGITS as usize
            || !digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let magnitude: BigInt = digits.parse().ok()?;
        Some(Self::scaled(if number.starts_with('-') { -magnitude } else { magnitude }, scale))
    }

    /// `mantissa / 10^scale`, for a scale of either sign.
    fn scaled(mantissa: BigInt, scale: i64) -> Self {
        match u32::try_from(scale) {
            Ok(scale) => Self { mantissa, scale },
            Err(_) => Self::new(mantissa * power_of_ten(scale.unsigned_abs() as u32), 0),
        }
    }

    /// The shortest decimal that reads back as `value`, if that is finite.
    pub fn from_f64(value: f64) -> Option<Self> {
        Self::parse(&format!("{value:e}"))
    }

    /// The nearest double, which is infinite for a number past its range.
    pub fn to_f64(&self) -> f64 {
        match self.mantissa.to_i64() {
            // Both operands are exact, so the one division rounds correctly.
            Some(small) if small.unsigned_abs() < 1 << 53 && self.scale <= 18 => {
                small as f64 / 10i64.pow(self.scale) as f64
            }
            _ => format!("{}e-{}", self.mantissa, self.scale).parse().unwrap_or(f64::NAN),
        }
    }

    /// The number times `10^scale`, if that is whole and fits.
    pub fn to_units(&self, scale: u32) -> Option<i128> {
        if scale == self.scale {
            return self.mantissa.to_i128();
        }
        let rounded = self.round(scale.into(), Rounding::TowardZero);
        (rounded == *self).then(|| rounded.mantissa.to_i128()).flatten()
    }

    /// Bytes that sort as numbers do: the sign, the place of the point, and the digits.
    pub(crate) fn to_sortable(&self) -> Vec<u8> {
        let digits = self.mantissa.magnitude().to_string();
        let point = (digits.len() as i64 - i64::from(self.scale) + 0x8000) as u16;
        let rest = point.to_be_bytes().into_iter().chain(digits.trim_end_matches('0').bytes());
        match self.sign() {
            0 => vec![1],
            1 => [2].into_iter().chain(rest).collect(),
            _ => [0].into_iter().chain(rest.map(|byte| !byte)).chain([u8::MAX]).collect(),
        }
    }

    pub(crate) fn from_sortable(bytes: &[u8]) -> Option<Self> {
        let (sign, rest) = match bytes {
            [2, rest @ ..] => (Sign::Plus, rest.to_vec()),
            [0, rest @ .., _] => (Sign::Minus, rest.iter().map(|byte| !byte).collect()),
            _ => return Some(Self::new(0, 0)),
        };
        let (point, digits) = rest.split_first_chunk()?;
        let point = i64::from(u16::from_be_bytes(*point)) - 0x8000;
        let mantissa = BigInt::from_biguint(sign, num_bigint::BigUint::parse_bytes(digits, 10)?);
        Some(Self::scaled(mantissa, digits.len() as i64 - point))
    }

    /// The digits kept after the point.
    pub fn scale(&self) -> u32 {
        self.scale
    }

    /// Its digits, without the point.
    pub fn mantissa(&self) -> &BigInt {
        &self.mantissa
    }

    /// -1, 0 or 1.
    pub fn sign(&self) -> i64 {
        match self.mantissa.sign() {
            Sign::Minus => -1,
            Sign::NoSign => 0,
            Sign::Plus => 1,
        }
    }

    /// The number, unless it is too large to keep computing with.
    ///
    /// One with too many digits after the point is rounded, not refused: a summary's bounds
    /// cannot rule such a number out, so an error would depend on which rows a proof opens.
    pub fn within_limits(self) -> Option<Self> {
        let number = if self.scale > MAX_DIGITS {
            self.round(MAX_DIGITS.into(), Rounding::Nearest)
        } else {
            self
        };
        let is_short = number.mantissa.bits() <= MAX_DIGITS.into();
        (is_short || number.mantissa.abs() < power_of_ten(MAX_DIGITS + number.scale))
            .then_some(number)
    }

    /// The same number with the fewest digits after the point, but at least `least`.
    pub fn trimmed(&self, least: u32) -> Self {
        if self.scale <= least {
            return self.round(least.into(), Rounding::TowardZero);
        }
        let mut trimmed = self.clone();
        while trimmed.scale > least && (&trimmed.mantissa % 10u32).is_zero() {
            trimmed = Self::new(trimmed.mantissa / 10u32, trimmed.scale - 1);
        }
        trimmed
    }

    /// The number with exactly `scale` digits after the point; a negative scale rounds to tens.
    pub fn round(&self, scale: i64, rounding: Rounding) -> Self {
        let dropped = i64::from(self.scale) - scale;
        let unit = power_of_ten(dropped.unsigned_abs() as u32);
        let mantissa = match dropped {
            ..=0 => &self.mantissa * unit,
            _ => divide(&self.mantissa, &unit, rounding),
        };
        Self::scaled(mantissa, scale)
    }

    /// The quotient, or `None` for a divisor of zero.
    ///
    /// Where it is rounded depends on the exact quotient alone, so division by a constant
    /// is monotonic and equal operands give equal results at any scale.
    pub fn divide(&self, divisor: &Self) -> Option<Self> {
        self.divide_to(QUOTIENT_DIGITS, divisor)
    }

    /// The nearest double to the quotient, or `None` for a divisor of zero.
    pub fn divide_to_f64(&self, divisor: &Self) -> Option<f64> {
        self.divide_to(3 * QUOTIENT_DIGITS, divisor).map(|quotient| quotient.to_f64())
    }

    fn divide_to(&self, significant: i64, divisor: &Self) -> Option<Self> {
        let (top, bottom, _) = self.aligned(divisor);
        if bottom.is_zero() {
            return None;
        }
        let digits = |n: &BigInt| n.magnitude().to_string().len() as i64;
        let gap = digits(&top) - digits(&bottom);
        let reaches = Self::scaled(top.abs(), gap) >= Self::new(bottom.abs(), 0);
        let whole_digits = gap + i64::from(reaches);
        let scale = (significant - whole_digits).max(QUOTIENT_SCALE) as u32;
        let mantissa = divide(&(top * power_of_ten(scale)), &bottom, Rounding::Nearest);
        Some(Self { mantissa, scale }.trimmed(0))
    }

    /// Both mantissas at the larger of the two scales, and that scale.
    fn aligned(&self, other: &Self) -> (BigInt, BigInt, u32) {
        let scale = self.scale.max(other.scale);
        let lift = |n: &Self| match scale - n.scale {
            0 => n.mantissa.clone(),
            shift => &n.mantissa * power_of_ten(shift),
        };
        (lift(self), lift(other), scale)
    }
}

fn divide(top: &BigInt, bottom: &BigInt, rounding: Rounding) -> BigInt {
    match rounding {
        Rounding::TowardZero => top / bottom,
        Rounding::Floor => top.div_floor(bottom),
        Rounding::Ceiling => -(-top).div_floor(bottom),
        Rounding::Nearest => (top * 2 + top.signum() * bottom.abs()) / (bottom * 2),
    }
}

macro_rules! aligned_operator {
    ($trait:ident, $method:ident) => {
        impl $trait for &Decimal {
            type Output = Decimal;

            fn $method(self, other: Self) -> Decimal {
                let (left, right, scale) = self.aligned(other);
                Decimal::new(left.$method(right), scale)
            }
        }
    };
}

aligned_operator!(Add, add);
aligned_operator!(Sub, sub);
aligned_operator!(Rem, rem);

impl Mul for &Decimal {
    type Output = Decimal;

    fn mul(self, other: Self) -> Decimal {
        Decimal { mantissa: &self.mantissa * &other.mantissa, scale: self.scale + other.scale }
    }
}

impl Neg for &Decimal {
    type Output = Decimal;

    fn neg(self) -> Decimal {
        Decimal::new(-&self.mantissa, self.scale)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.scale == other.scale {
            return self.mantissa.cmp(&other.mantissa);
        }
        let (left, right, _) = self.aligned(other);
        left.cmp(&right)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A whole number hashes as the integer that it equals.
        let Some(mut digits) = self.mantissa.to_i64() else {
            let trimmed = self.trimmed(0).mantissa;
            return match trimmed.to_i64() {
                Some(digits) => digits.hash(state),
                None => trimmed.hash(state),
            };
        };
        for _ in 0..self.scale.min(19) {
            digits /= if digits % 10 == 0 { 10 } else { 1 };
        }
        digits.hash(state);
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = self.scale as usize;
        let digits = format!("{:0>1$}", self.mantissa.magnitude(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.mantissa.is_negative() { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn d(text: &str) -> Decimal {
        Decimal::parse(text).unwrap()
    }

    #[test]
    fn reads_and_prints() {
        for (text, shown) in
            [("-.50", "-0.50"), ("3.844E-5", "0.00003844"), ("6.85e7", "68500000"), ("+1.", "1")]
        {
            assert_eq!(d(text).to_string(), shown);
        }
        for text in ["", ".", "-", "1e", "1_0", "--1", "1.2.3", "1e5000", "inf", "NaN"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn rounds_halves_away_from_zero() {
        assert_eq!(d("2.5").round(0, Rounding::Nearest), d("3"));
        assert_eq!(d("-2.5").round(0, Rounding::Nearest), d("-3"));
        assert_eq!(d("-2.1").round(0, Rounding::Ceiling), d("-2"));
        assert_eq!(d("1250").round(-2, Rounding::Nearest).to_string(), "1300");
    }

    #[test]
    fn a_quotient_keeps_sixteen_digits_at_any_size() {
        let quotient = |a, b| d(a).divide(&d(b)).unwrap().to_string();
        assert_eq!(quotient("2", "-3"), "-0.6666666666666667");
        assert_eq!(quotient("2.000", "30000"), "0.00006666666666666667");
        assert_eq!(quotient("1e20", "3"), "33333333333333333333.333333");
        assert_eq!(quotient("0.3", "0.1"), "3");
        assert_eq!(d("1").divide(&d("0.0")), None);
    }
}
