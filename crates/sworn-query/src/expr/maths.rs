//! The less common functions of numbers.

use num_bigint::BigInt;
use num_integer::Integer as _;
use sworn_types::Type::{Double, Integer, Text};
use sworn_types::{Decimal, Value};

use super::builtin::{Args, Builtin, NUMERIC, Outcome, text};
use super::number::{decimal, integer, real};
use super::{EvalError, numeral};

pub(super) const ALL: &[Builtin] = &[
    Builtin::new("operator &", &[Integer; 2], Integer, |a| bits(a, |x, y| x & y)),
    Builtin::new("operator |", &[Integer; 2], Integer, |a| bits(a, |x, y| x | y)),
    Builtin::new("operator #", &[Integer; 2], Integer, |a| bits(a, |x, y| x ^ y)),
    Builtin::new("operator <<", &[Integer; 2], Integer, |a| bits(a, |x, y| x << (y & 63))),
    Builtin::new("operator >>", &[Integer; 2], Integer, |a| bits(a, |x, y| x >> (y & 63))),
    Builtin::new("atan2d", &[Double; 2], Double, |a| {
        real(
            "atan2d",
            libm::atan2(a.double(0)?, a.double(1)?) / libm::atan(1.0) * 45.0,
            &[a.double(0)?, a.double(1)?],
        )
    }),
    Builtin::new("div", &[NUMERIC; 2], NUMERIC, |a| {
        decimal(Decimal::new(quotient(&a.decimal(0)?, &a.decimal(1)?)?, 0))
    }),
    Builtin::new("factorial", &[Integer], NUMERIC, |a| match a.integer(0)? {
        ..0 => Err(EvalError::Undefined("factorial")),
        last => decimal(Decimal::new((1..=last.min(500)).product::<BigInt>(), 0)),
    }),
    Builtin::new("gcd", &[Integer; 2], Integer, |a| {
        integer(i128::from(a.integer(0)?).gcd(&a.integer(1)?.into()).try_into().ok())
    }),
    Builtin::new("lcm", &[Integer; 2], Integer, |a| {
        integer(i128::from(a.integer(0)?).lcm(&a.integer(1)?.into()).try_into().ok())
    }),
    Builtin::new("num_nonnulls", &[Text], Integer, |a| Ok(count(a, false)))
        .variadic()
        .taking_null(),
    Builtin::new("num_nulls", &[Text], Integer, |a| Ok(count(a, true))).variadic().taking_null(),
    Builtin::new("to_char of a number", &[NUMERIC, Text], Text, |a| {
        text(numeral::format(&a.decimal(0)?, a.text(1)?)?)
    }),
    Builtin::new("width_bucket", &[NUMERIC, NUMERIC, NUMERIC, Integer], Integer, |a| {
        width_bucket(a, |count| {
            let (x, from, to) = (a.decimal(0)?, a.decimal(1)?, a.decimal(2)?);
            let before = quotient(&(&(&x - &from) * &Decimal::new(count, 0)), &(&to - &from))?;
            before.try_into().or(Err(EvalError::Mistyped))
        })
    }),
    Builtin::new("width_bucket of doubles", &[Double, Double, Double, Integer], Integer, |a| {
        let (x, from, to) = (a.double(0)?, a.double(1)?, a.double(2)?);
        if x.is_nan() || !(to - from).is_finite() {
            return Err(EvalError::Undefined("width_bucket"));
        }
        width_bucket(a, |count| Ok((count as f64 * (x - from) / (to - from)) as i64))
    }),
];

fn count(a: Args<'_>, nulls: bool) -> Value {
    Value::Integer(a.0.iter().filter(|value| value.is_null() == nulls).count() as i64)
}

fn bits(a: Args<'_>, operator: fn(i64, i64) -> i64) -> Outcome {
    Ok(Value::Integer(operator(a.integer(0)?, a.integer(1)?)))
}

/// The quotient without its fraction.
fn quotient(a: &Decimal, b: &Decimal) -> Outcome<BigInt> {
    let scaled = |x: &Decimal, by: &Decimal| x.mantissa() * BigInt::from(10).pow(by.scale());
    scaled(a, b).checked_div(&scaled(b, a)).ok_or(EvalError::DivisionByZero)
}

/// `before` gives the number of whole buckets before a value that is within the bounds.
fn width_bucket(a: Args<'_>, before: impl Fn(i64) -> Outcome<i64>) -> Outcome {
    let [x, from, to, Value::Integer(count)] = a.0 else { return Err(EvalError::Mistyped) };
    let direction = from.cmp(to);
    if *count < 1 || direction.is_eq() {
        return Err(EvalError::Undefined("width_bucket"));
    }
    integer(match (x.cmp(from) == direction, x.cmp(to) == direction) {
        (true, _) => Some(0),
        (_, true) => Some(before(*count)?.min(count - 1) + 1),
        _ => count.checked_add(1),
    })
}

/// The sine of degrees, which as in PostgreSQL is exact at 0, 30 and 90.
pub(super) fn sind(degrees: f64) -> f64 {
    let (sin, cos) = (|x: f64| libm::sin(x.to_radians()), |x: f64| libm::cos(x.to_radians()));
    let turn = degrees.abs() % 360.0;
    let (half, sign) = if turn > 180.0 { (360.0 - turn, -1.0) } else { (turn, 1.0) };
    let size = match if half > 90.0 { 180.0 - half } else { half } {
        x if x <= 30.0 => sin(x) / sin(30.0) / 2.0,
        x => 1.0 - (1.0 - cos(90.0 - x)) / (1.0 - cos(60.0)) / 2.0,
    };
    size * sign * degrees.signum()
}

pub(super) fn cosd(degrees: f64) -> f64 {
    sind(90.0 - degrees.abs() % 360.0)
}

pub(super) fn asind(x: f64) -> f64 {
    x.signum()
        * match x.abs() {
            x if x <= 0.5 => libm::asin(x) / libm::asin(0.5) * 30.0,
            x => 90.0 - libm::acos(x) / libm::acos(0.5) * 60.0,
        }
}
