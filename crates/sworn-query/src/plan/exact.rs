//! Sums that never round or overflow, and so come out the same in any order.

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use sworn_types::decimal::power_of_ten;
use sworn_types::summary::Sum;
use sworn_types::{Decimal, Type, Value};

/// The exact sum of integers and decimals, or of doubles.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExactSum {
    /// The latest terms, for as long as they fit.
    recent: Term,
    /// The others, and the sum of the doubles that are not finite, which is zero if there are none.
    rest: Option<Box<(Term<BigInt>, f64)>>,
}

/// `mantissa × 2^exponent ÷ 10^scale`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Term<M = i128> {
    pub(super) mantissa: M,
    pub(super) exponent: i32,
    pub(super) scale: u32,
}

impl ExactSum {
    /// Adds `value` raised to `power`, `times` times.
    #[inline]
    pub(super) fn add(&mut self, value: &Value, power: u32, times: u64) {
        let term = match value {
            Value::Integer(integer) => Term::of((*integer).into(), 0),
            Value::Double(double) => match Sum::of_double(*double) {
                Some(sum) => Term::of_sum(sum, Type::Double),
                None => return self.rest().1 += double,
            },
            Value::Decimal(decimal) => match decimal.mantissa().to_i128() {
                Some(mantissa) => Term::of(mantissa, decimal.scale()),
                None => {
                    let term =
                        Term::of(decimal.mantissa().pow(power) * times, decimal.scale() * power);
                    return self.rest().0.add(term);
                }
            },
            _ => return,
        };
        let (exponent, scale) = (term.exponent * power as i32, term.scale * power);
        let product = match (power, times) {
            (1, 1) => Some(term.mantissa),
            _ => term.mantissa.checked_pow(power).and_then(|it| it.checked_mul(times.into())),
        };
        match product {
            Some(mantissa) => self.add_term(Term { mantissa, exponent, scale }),
            None => {
                let mantissa = BigInt::from(term.mantissa).pow(power) * times;
                self.rest().0.add(Term { mantissa, exponent, scale });
            }
        }
    }

    #[inline]
    pub(super) fn add_term(&mut self, term: Term) {
        self.recent = self.recent.plus(term).unwrap_or_else(|| {
            let recent = self.recent.into();
            self.rest().0.add(recent);
            term
        });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.add_term(other.recent);
        if let Some((term, special)) = other.rest.as_deref() {
            self.rest().0.add(term.clone());
            self.rest().1 += special;
        }
    }

    fn rest(&mut self) -> &mut (Term<BigInt>, f64) {
        self.rest.get_or_insert_default()
    }

    /// The sum, or what it is as a double if an infinity or a NaN was added.
    pub(super) fn term(&self) -> Result<Term<BigInt>, f64> {
        match self.rest.as_deref().cloned() {
            None => Ok(self.recent.into()),
            Some((_, special)) if special != 0.0 => Err(special),
            Some((mut term, _)) => {
                term.add(self.recent.into());
                Ok(term)
            }
        }
    }

    /// The same as a decimal.
    pub(super) fn total(&self) -> Result<Decimal, f64> {
        let Term { mantissa, exponent, scale } = self.term()?;
        // 2^-n is 5^n / 10^n.
        Ok(match exponent.unsigned_abs() {
            doublings if exponent >= 0 => Decimal::new(mantissa << doublings, scale),
            halvings => Decimal::new(mantissa * BigInt::from(5).pow(halvings), scale + halvings),
        })
    }
}

impl<M> Term<M> {
    pub(super) fn of(mantissa: M, scale: u32) -> Self {
        Self { mantissa, exponent: 0, scale }
    }
}

impl Term {
    /// The sum of a column of type `ty`.
    pub(super) fn of_sum(Sum { mantissa, exponent }: Sum, ty: Type) -> Self {
        Self { mantissa, exponent: exponent.into(), scale: ty.scale().into() }
    }

    #[inline]
    fn plus(self, other: Self) -> Option<Self> {
        if other.mantissa == 0 {
            return Some(self);
        } else if self.mantissa == 0 {
            return Some(other);
        }
        let (exponent, scale) = (self.exponent.min(other.exponent), self.scale.max(other.scale));
        let aligned = |term: Self| {
            let mantissa = match scale - term.scale {
                0 => term.mantissa,
                digits => term.mantissa.checked_mul(10i128.checked_pow(digits)?)?,
            };
            let shift = term.exponent.abs_diff(exponent);
            (shift < mantissa.unsigned_abs().leading_zeros()).then(|| mantissa << shift)
        };
        Some(Self { mantissa: aligned(self)?.checked_add(aligned(other)?)?, exponent, scale })
    }
}

impl Term<BigInt> {
    /// Its mantissa in a unit that is no larger than its own.
    pub(super) fn in_unit(self, exponent: i32, scale: u32) -> BigInt {
        let mantissa = match scale - self.scale {
            0 => self.mantissa,
            digits => self.mantissa * power_of_ten(digits),
        };
        mantissa << self.exponent.abs_diff(exponent)
    }

    fn add(&mut self, other: Self) {
        let (exponent, scale) = (self.exponent.min(other.exponent), self.scale.max(other.scale));
        let mantissa =
            std::mem::take(self).in_unit(exponent, scale) + other.in_unit(exponent, scale);
        *self = Self { mantissa, exponent, scale };
    }
}

impl From<Term> for Term<BigInt> {
    fn from(Term { mantissa, exponent, scale }: Term) -> Self {
        Self { mantissa: mantissa.into(), exponent, scale }
    }
}
