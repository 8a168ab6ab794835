//! Arithmetic and maths functions. Nothing wraps, and overflow is an error.

use sworn_types::decimal::Rounding;
use sworn_types::{Decimal, Interval, Value};

use super::EvalError;
use super::maths::{asind, cosd, sind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub(super) fn apply(self, a: &Value, b: &Value) -> Result<Value, EvalError> {
        let divides = matches!(self, Self::Divide | Self::Remainder);
        if divides && sign(b) == 0 {
            return Err(EvalError::DivisionByZero);
        }
        match (a, b) {
            (Value::Integer(a), Value::Integer(b)) => integer(match self {
                Self::Add => a.checked_add(*b),
                Self::Subtract => a.checked_sub(*b),
                Self::Multiply => a.checked_mul(*b),
                Self::Divide => a.checked_div(*b),
                Self::Remainder => Some(a.wrapping_rem(*b)),
            }),
            (Value::Double(a), Value::Double(b)) => {
                let result = match self {
                    Self::Add => a + b,
                    Self::Subtract => a - b,
                    Self::Multiply => a * b,
                    Self::Divide => a / b,
                    Self::Remainder => a % b,
                };
                real("arithmetic", result, &[*a, *b])
            }
            _ => {
                let (a, b) = a.to_decimal().zip(b.to_decimal()).ok_or(EvalError::Mistyped)?;
                decimal(match self {
                    Self::Add => &a + &b,
                    Self::Subtract => &a - &b,
                    Self::Multiply => &a * &b,
                    Self::Divide => a.divide(&b).ok_or(EvalError::DivisionByZero)?,
                    Self::Remainder => &a % &b,
                })
            }
        }
    }
}

/// A function from one double to another.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Real {
    name: &'static str,
    function: fn(f64) -> f64,
}

impl Real {
    /// `libm` gives the same bits everywhere, so a prover and a reader always agree.
    pub(crate) fn named(name: &str) -> Option<Self> {
        const ALL: [Real; 29] = [
            Real { name: "sqrt", function: libm::sqrt },
            Real { name: "cbrt", function: libm::cbrt },
            Real { name: "exp", function: libm::exp },
            Real { name: "ln", function: libm::log },
            Real { name: "log", function: libm::log10 },
            Real { name: "log10", function: libm::log10 },
            Real { name: "log2", function: libm::log2 },
            Real { name: "sin", function: libm::sin },
            Real { name: "cos", function: libm::cos },
            Real { name: "tan", function: libm::tan },
            Real { name: "asin", function: libm::asin },
            Real { name: "acos", function: libm::acos },
            Real { name: "atan", function: libm::atan },
            Real { name: "radians", function: f64::to_radians },
            Real { name: "degrees", function: f64::to_degrees },
            Real { name: "sinh", function: libm::sinh },
            Real { name: "cosh", function: libm::cosh },
            Real { name: "tanh", function: libm::tanh },
            Real { name: "asinh", function: libm::asinh },
            Real { name: "acosh", function: libm::acosh },
            Real { name: "atanh", function: libm::atanh },
            Real { name: "cot", function: |x| 1.0 / libm::tan(x) },
            Real { name: "sind", function: sind },
            Real { name: "cosd", function: cosd },
            Real { name: "tand", function: |x| sind(x) / cosd(x) },
            Real { name: "cotd", function: |x| cosd(x) / sind(x) },
            Real { name: "asind", function: asind },
            Real { name: "acosd", function: |x| 90.0 - asind(x) },
            Real { name: "atand", function: |x| libm::atan(x) / libm::atan(1.0) * 45.0 },
        ];
        ALL.into_iter().find(|real| real.name == name)
    }

    pub(super) fn apply(self, x: f64) -> Result<Value, EvalError> {
        real(self.name, (self.function)(x), &[x])
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The `result` of a function of `args`, which must be finite if they are.
pub(super) fn real(name: &'static str, result: f64, args: &[f64]) -> Result<Value, EvalError> {
    if result.is_finite() || args.iter().any(|arg| !arg.is_finite()) {
        // Adding zero removes a negative zero, which is equal to zero but could act otherwise.
        Ok(Value::Double(result + 0.0))
    } else if result.is_nan() || args.contains(&0.0) {
        Err(EvalError::Undefined(name))
    } else {
        Err(EvalError::OutOfRange("a double"))
    }
}

pub(super) fn integer(result: Option<i64>) -> Result<Value, EvalError> {
    result.map(Value::Integer).ok_or(EvalError::OutOfRange("a 64-bit integer"))
}

pub(super) fn decimal(result: Decimal) -> Result<Value, EvalError> {
    result.within_limits().map(Value::Decimal).ok_or(EvalError::OutOfRange("a decimal"))
}

pub(super) fn raise(base: &Decimal, times: u32) -> Result<Value, EvalError> {
    decimal(Decimal::new(base.mantissa().pow(times), base.scale() * times))
}

/// -1, 0 or 1. NaN is above every other number, so its sign is 1.
pub(super) fn sign(value: &Value) -> i64 {
    match value {
        Value::Integer(integer) => integer.signum(),
        Value::Decimal(decimal) => decimal.sign(),
        Value::Interval(interval) => interval.cmp(&Interval::ZERO) as i64,
        other => other.cmp(&Value::Double(0.0)) as i64,
    }
}

pub(super) fn negate(value: &Value) -> Result<Value, EvalError> {
    match value {
        Value::Integer(value) => integer(value.checked_neg()),
        Value::Decimal(value) => Ok(Value::Decimal(-value)),
        Value::Double(value) => Ok(Value::Double(0.0 - value)),
        Value::Interval(value) => super::calendar::length(-value.months(), -value.nanos()),
        _ => Err(EvalError::Mistyped),
    }
}

/// Rounds a decimal or a double to `digits` after the point.
pub(super) fn round(value: &Value, digits: i64, rounding: Rounding) -> Result<Value, EvalError> {
    let digits = digits.clamp(-1000, 1000);
    match value {
        Value::Decimal(value) => decimal(value.round(digits, rounding)),
        // As in PostgreSQL, a double that is halfway between whole numbers goes to the even one.
        Value::Double(value) if (digits, rounding) == (0, Rounding::Nearest) => {
            Ok(Value::Double(value.round_ties_even() + 0.0))
        }
        Value::Double(value) => {
            let rounded =
                Decimal::from_f64(*value).map_or(*value, |d| d.round(digits, rounding).to_f64());
            real("round", rounded, &[*value])
        }
        _ => Err(EvalError::Mistyped),
    }
}
