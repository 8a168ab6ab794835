//! The scalar functions and operators, and what is known of each without running it.

use std::cmp::Ordering;

use num_integer::Integer;
use sworn_types::decimal::Rounding;
use sworn_types::time::DAY;
use sworn_types::{Type, Value};

use super::builtin::Nulls;
use super::{
    Arithmetic, Builtin, DatePart, EvalError, Period, Placing, Real, Side, Zoned, array, calendar,
    cast, number, text,
};
use crate::budget;
use crate::windows::Windows;
use crate::zone::Zone;

/// A scalar function. Each gives equal results for equal arguments, on every platform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Not,
    IsNull,
    /// `IS NOT DISTINCT FROM`.
    Same,
    Compare(Comparison),
    /// `LEAST` or `GREATEST`: the argument that stands in this order to the others.
    Extreme(Ordering),
    Cast {
        from: Type,
        to: Type,
    },
    /// A cast to a decimal of as many digits as the value needs.
    Exact,
    /// A cast of each element of an array, which keeps all the digits of a decimal.
    Respell(Type),
    /// Always this error.
    Fail(&'static str),

    Arithmetic(Arithmetic),
    Negate,
    Abs,
    Sign,
    /// Takes the number, then the digits to keep.
    Round(Rounding),
    Real(Real),
    Power,
    /// A decimal to this whole power, exactly.
    Raise(u32),
    Atan2,

    Like {
        escape: Option<char>,
        any_case: bool,
    },
    Lower,
    Upper,
    Length,
    OctetLength,
    Reverse,
    /// `||`, of any number of arguments.
    Concat,
    Substring,
    Keep(Side),
    Pad(Side),
    Trim(Option<Side>),
    Replace,
    Position,
    StartsWith,
    SplitPart,

    /// The start of the stretch of `width` nanoseconds, counted from `origin`, that holds a time.
    Bucket {
        width: i128,
        origin: i128,
    },
    StartOf(Period),
    Extract(DatePart),
    AddMonths(i32),
    FromEpoch,
    Zoned(Zoned, Zone),
    Place(Placing, Windows),

    /// The array of its arguments, which have this type.
    Array(Type),
    /// Whether a value stands so to any of an array's elements, which have this type.
    Any(Comparison, Type),
    Builtin(&'static Builtin),
}

/// A comparison, as the orderings for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comparison {
    pub(crate) less: bool,
    pub(crate) equal: bool,
    pub(crate) greater: bool,
}

impl Comparison {
    pub(crate) const EQUAL: Self = Self { less: false, equal: true, greater: false };
    pub(crate) const LESS: Self = Self { less: true, equal: false, greater: false };
    pub(crate) const AT_MOST: Self = Self { less: true, equal: true, greater: false };
    pub(crate) const GREATER: Self = Self::AT_MOST.negated();
    pub(crate) const AT_LEAST: Self = Self::LESS.negated();

    pub(crate) const fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater }
    }

    /// The same test with its operands exchanged.
    pub(crate) fn mirrored(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }

    pub(crate) fn holds(self, ordering: Ordering) -> bool {
        match ordering {
            Ordering::Less => self.less,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.greater,
        }
    }
}

impl Function {
    pub(crate) fn apply(self, args: &[Value]) -> Result<Value, EvalError> {
        use Value::{Boolean, Bytes, Double, Integer, Text, Timestamp};
        if self.is_strict() && args.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        budget::spend(1 + args.iter().map(Value::footprint).sum::<usize>() / 128)?;
        Ok(match (self, args) {
            (Self::Not, [Boolean(value)]) => Boolean(!value),
            (Self::IsNull, [value]) => Boolean(value.is_null()),
            (Self::Same, [a, b]) => Boolean(a == b),
            (Self::Compare(comparison), [a, b]) => Boolean(comparison.holds(a.cmp(b))),
            (Self::Extreme(order), args) => {
                let values = args.iter().filter(|arg| !arg.is_null());
                let extreme =
                    values.reduce(|best, next| if next.cmp(best) == order { next } else { best });
                extreme.cloned().unwrap_or(Value::Null)
            }
            (Self::Cast { from, to }, [value]) => cast::cast(value, from, to)?,
            (Self::Fail(why), _) => return Err(EvalError::Other(why)),
            (Self::Respell(ty), [Text(text)]) => array::of(array::elements(text, ty)?, ty)?,
            (Self::Exact, [value]) => Value::Decimal(cast::exact(value)?),

            (Self::Arithmetic(op), [a @ (Timestamp(_) | Value::Interval(_)), b]) => {
                calendar::arithmetic(op, a, b)?
            }
            (Self::Arithmetic(op), [a, b]) => op.apply(a, b)?,
            (Self::Negate, [value]) => number::negate(value)?,
            (Self::Abs, [value]) if number::sign(value) < 0 => number::negate(value)?,
            (Self::Abs, [value]) => value.clone(),
            (Self::Sign, [value]) => Integer(number::sign(value)),
            (Self::Round(rounding), [value, Integer(digits)]) => {
                number::round(value, *digits, rounding)?
            }
            (Self::Real(real), [Double(x)]) => real.apply(*x)?,
            (Self::Power, [Double(x), Double(y)]) => {
                number::real("power", libm::pow(*x, *y), &[*x, *y])?
            }
            (Self::Raise(times), [Value::Decimal(base)]) => number::raise(base, times)?,
            (Self::Atan2, [Double(y), Double(x)]) => {
                number::real("atan2", libm::atan2(*y, *x), &[*y, *x])?
            }

            (Self::Like { .. } | Self::Trim(_), [_, pattern]) if !text::is_short(pattern) => {
                return Err(text::LONG_PATTERN);
            }
            (Self::Like { escape, any_case }, [Text(text), Text(pattern)]) => {
                Boolean(text::like(text, pattern, escape, any_case)?)
            }
            (Self::Pad(side), [Text(text), Integer(length), Text(fill)]) => {
                budget::spend(usize::try_from((*length).max(0) / 128).unwrap_or(usize::MAX))?;
                text::pad(text, side, *length, fill)?
            }
            (Self::Lower, [Text(text)]) => Text(text.to_lowercase()),
            (Self::Upper, [Text(text)]) => Text(text.to_uppercase()),
            (Self::Length, [Text(text)]) => Integer(text.chars().count() as i64),
            (Self::OctetLength, [Text(text)]) => Integer(text.len() as i64),
            (Self::Length | Self::OctetLength, [Bytes(bytes)]) => Integer(bytes.len() as i64),
            (Self::Reverse, [Text(text)]) => Text(text.chars().rev().collect()),
            (Self::Concat, parts) => text::concat(parts)?,
            (Self::Substring, [Text(text), Integer(from)]) => text::substring(text, *from, None)?,
            (Self::Substring, [Text(text), Integer(from), Integer(count)]) => {
                text::substring(text, *from, Some(*count))?
            }
            (Self::Keep(side), [Text(text), Integer(count)]) => {
                Text(text::keep(text, side, *count))
            }
            (Self::Trim(side), [Text(text), Text(set)]) => Text(text::trim(text, side, set).into()),
            (Self::Replace, [Text(text), Text(from), Text(to)]) => text::replace(text, from, to)?,
            (Self::Position, [Text(text), Text(part)]) => Integer(text::position(text, part)),
            (Self::StartsWith, [Text(text), Text(start)]) => Boolean(text.starts_with(start)),
            (Self::SplitPart, [Text(text), Text(by), Integer(part)]) => {
                text::split_part(text, by, *part)?
            }

            (Self::Bucket { width, origin }, [Timestamp(time)]) => {
                calendar::instant(time.nanos() - (time.nanos() - origin).rem_euclid(width))?
            }
            (Self::StartOf(period), [Timestamp(time)]) => period.start(*time)?,
            (Self::Extract(part), [value]) => part.of(value)?,
            (Self::AddMonths(months), [Timestamp(time)]) => {
                Timestamp(calendar::add_months(*time, months)?)
            }
            (Self::FromEpoch, [seconds]) => calendar::from_epoch(&cast::exact(seconds)?)?,
            (Self::Zoned(zoned, zone), args) => zoned.apply(zone, args)?,
            (Self::Array(ty), args) => array::of(args.iter().cloned(), ty)?,
            (Self::Any(comparison, ty), [value, array]) => {
                array::any(value, comparison, array, ty)?
            }
            (Self::Builtin(builtin), args) => builtin.apply(args)?,
            (Self::Place(placing, windows), [value]) => placing.apply(&windows, value)?,
            _ => return Err(EvalError::Mistyped),
        })
    }

    /// Whether the result is null exactly when an argument is.
    pub(super) fn is_strict(self) -> bool {
        !matches!(
            self,
            Self::IsNull | Self::Same | Self::Extreme(_) | Self::Fail(_) | Self::Array(_)
        ) && !self.gives_null()
    }

    /// Whether the result can be null though no argument is.
    pub(super) fn gives_null(self) -> bool {
        match self {
            Self::Builtin(builtin) => builtin.nulls != Nulls::Strict,
            _ => matches!(self, Self::Any(..)),
        }
    }

    /// Whether the function has a result for all arguments of the right types, given the
    /// second if that is a constant.
    pub(super) fn is_total(self, second: Option<&Value>) -> bool {
        use Function::*;
        if matches!(self, Like { .. } | Trim(_)) {
            return second.is_some_and(text::is_short);
        }
        matches!(
            self,
            Not | IsNull
                | Same
                | Compare(_)
                | Extreme(_)
                | Cast { to: Type::Text, .. }
                | Sign
                | Lower
                | Upper
                | Length
                | OctetLength
                | Reverse
                | Keep(_)
                | Position
                | StartsWith
                | Extract(_)
        )
    }

    /// How many leading arguments the function is monotonic in, over finite values and with
    /// the others fixed. It then has a result between any two points at which it has one.
    pub(super) fn monotonic_arguments(self) -> usize {
        match self {
            Self::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply) => 2,
            Self::Cast { from, to } => usize::from(from.is_number() && to.is_number()),
            Self::Not
            | Self::Arithmetic(Arithmetic::Divide)
            | Self::Negate
            | Self::Sign
            | Self::Round(_)
            | Self::Bucket { .. }
            | Self::StartOf(_)
            | Self::Extract(DatePart::Year | DatePart::Epoch)
            | Self::Place(..)
            | Self::FromEpoch => 1,
            _ => 0,
        }
    }

    /// The result is the same for all times in one stretch of this many nanoseconds,
    /// counted from the epoch.
    pub(crate) fn grain(self) -> i128 {
        match self {
            Self::Bucket { width, origin } => width.gcd(&origin),
            Self::Place(Placing::Number | Placing::Pane, windows) => windows.grain(),
            Self::StartOf(_) => DAY,
            Self::Extract(part) => part.grain(),
            _ => 1,
        }
    }

    /// A zone and a length, if the result is the same throughout any stretch that divides that
    /// length and that the zone [is aligned](Zone::is_aligned) to.
    pub(crate) fn local_grain(self) -> Option<(Zone, i128)> {
        match self {
            Self::Zoned(Zoned::Truncate(width), zone) => Some((zone, width)),
            Self::Place(Placing::Number | Placing::Pane, windows) => windows.clock(),
            _ => None,
        }
    }

    /// Whether its results rest on the rules of time zones or of Unicode, which change.
    pub(crate) fn follows_rules(self) -> bool {
        match self {
            Self::Lower | Self::Upper | Self::Like { any_case: true, .. } => true,
            Self::Place(_, windows) => windows.zone().is_some() || windows.clock().is_some(),
            Self::Zoned(zoned, zone) => matches!(zone, Zone::Named(_)) || zoned == Zoned::Read,
            Self::Builtin(builtin) => builtin.follows_rules,
            _ => false,
        }
    }
}
