//! Writing an evaluation's groups out as a roll-up. No reader runs this.
//!
//! The table is a function of the rows alone, so that a mirror comes to the same bytes.

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};
use sworn_types::{Batch, Column, ColumnBuilder, Decimal, TimeUnit, Type, Value};

use super::aggregate::Accumulator;
use super::evaluation::Evaluation;
use super::exact::{ExactSum, Term};
use super::rollup::{BoundRollup, LIMB_BITS, MAX_LIMBS, MeasureColumns, RollupColumns, SumColumns};

/// The most bytes of a key, or of a least or greatest value.
const MAX_VALUE_BYTES: usize = 2048;

impl BoundRollup {
    /// The table that an evaluation of its [`plan`](Self::plan) has come to, in order of its keys.
    /// There is none if an expression failed on any row, or a value is too long to keep.
    pub fn tabulate(&self, evaluation: &Evaluation<'_>) -> Option<(RollupColumns, Batch)> {
        evaluation.check().ok()?;
        let mut groups = Vec::from_iter(evaluation.groups.iter(self.plan()));
        groups.sort_unstable_by_key(|(key, _)| *key);
        let each =
            |number: usize| groups.iter().map(move |(_, accumulators)| &accumulators[number]);
        let integers = |words| Column::from_words(Type::Integer, words);

        let rows = each(0).map(count).collect::<Option<Vec<_>>>()?;
        let (mut columns, mut measures, mut number) = (vec![integers(rows.clone())], Vec::new(), 1);
        for (place, (_, ty)) in self.keys.iter().enumerate() {
            columns.extend(narrowest(*ty, &[groups.iter().map(|(key, _)| &key[place]).collect()])?);
        }
        for measure in &self.measures {
            let mut own = MeasureColumns::default();
            let nulls = each(number).zip(&rows).map(|(values, rows)| Some(rows - count(values)?));
            let nulls = nulls.collect::<Option<Vec<_>>>()?;
            if nulls.iter().any(|&nulls| nulls > 0) {
                own.nulls = Some(columns.len());
                columns.push(integers(nulls));
            }
            for power in 1..=measure.kept.powers {
                let terms = each(number).map(|accumulator| sum(accumulator, power)?.term().ok());
                let least = u32::from(measure.ty.scale()) * u32::from(power);
                let (limbs, exponent, scale) =
                    limbs(terms.collect::<Option<_>>()?, measure.ty, least)?;
                own.sums.push(SumColumns {
                    limbs: columns.len()..columns.len() + limbs.len(),
                    exponent,
                    scale,
                });
                columns.extend(limbs.into_iter().map(integers));
            }
            if measure.kept.ends {
                own.ends = Some(columns.len());
                let ends = [1, 2].map(|after| each(number + after).filter_map(extreme).collect());
                columns.extend(narrowest(measure.ty, &ends)?);
            }
            measures.push(own);
            number += measure.kept.statistics().count();
        }
        Some((
            RollupColumns { types: columns.iter().map(Column::ty).collect(), measures },
            Batch::new(columns),
        ))
    }
}

fn count(accumulator: &Accumulator) -> Option<i64> {
    match accumulator {
        Accumulator::Count(count) | Accumulator::Moments(count, ..) => (*count).try_into().ok(),
        _ => None,
    }
}

fn sum(accumulator: &Accumulator, power: u8) -> Option<&ExactSum> {
    let Accumulator::Moments(_, sum, squares) = accumulator else { return None };
    if power == 1 { Some(sum) } else { squares.as_deref() }
}

fn extreme(accumulator: &Accumulator) -> Option<&Value> {
    if let Accumulator::Extreme(value) = accumulator { Some(value) } else { None }
}

/// A column for each list of values of an expression, all in the narrowest type that holds them.
fn narrowest(ty: Type, lists: &[Vec<&Value>]) -> Option<Vec<Column>> {
    let values = || lists.iter().flatten();
    values().all(|value| value.footprint() <= MAX_VALUE_BYTES).then_some(())?;
    let types = match ty {
        Type::Decimal { scale, .. } => {
            let own = |value: &&Value| Some(value.to_decimal()?.trimmed(scale.into()).scale());
            let scale =
                values().filter_map(own).max().map_or(Some(scale), |it| it.try_into().ok())?;
            [Type::NARROW_DIGITS, Type::MAX_DIGITS].map(|digits| Type::decimal(digits, scale))
        }
        Type::Timestamp(_) => {
            [TimeUnit::Micros, TimeUnit::Nanos].map(|unit| Some(Type::Timestamp(unit)))
        }
        ty => [Some(ty), None],
    };
    let column = |ty, values: &Vec<&Value>| {
        let mut column = ColumnBuilder::new(ty, values.len());
        values.iter().try_for_each(|value| column.push_value(value)).map(|()| column.finish())
    };
    types
        .into_iter()
        .flatten()
        .find_map(|ty| lists.iter().map(|values| column(ty, values)).collect())
}

/// Sums as whole numbers of the largest unit that serves, cut into limbs, and that unit's exponent
/// and scale. Exact numbers keep `least` digits after the point.
fn limbs(mut terms: Vec<Term<BigInt>>, ty: Type, least: u32) -> Option<(Vec<Vec<i64>>, i32, u32)> {
    terms.iter_mut().filter(|term| !term.mantissa.is_zero()).for_each(|term| {
        let mantissa = std::mem::take(&mut term.mantissa);
        *term = match ty {
            Type::Double => {
                let zeros = mantissa.trailing_zeros().unwrap_or(0);
                Term {
                    mantissa: mantissa >> zeros,
                    exponent: term.exponent + zeros as i32,
                    ..*term
                }
            }
            _ if (term.exponent, term.scale) == (0, least) => Term { mantissa, ..*term },
            _ => {
                let sum = Decimal::new(mantissa << term.exponent.unsigned_abs(), term.scale)
                    .trimmed(least);
                Term::of(sum.mantissa().clone(), sum.scale())
            }
        };
    });
    let others = || terms.iter().filter(|term| !term.mantissa.is_zero());
    let exponent = others().map(|term| term.exponent).min().unwrap_or(0);
    let scale = others().map(|term| term.scale).max().unwrap_or(0);

    let (mut limbs, groups) = (Vec::new(), terms.len());
    for (group, term) in terms.into_iter().enumerate().filter(|(_, term)| !term.mantissa.is_zero())
    {
        let units = term.in_unit(exponent, scale);
        let count =
            Some(units.bits().div_ceil(LIMB_BITS.into()) as usize).filter(|it| *it <= MAX_LIMBS)?;
        limbs.resize_with(limbs.len().max(count), || vec![0; groups]);
        for (place, limb) in limbs[..count].iter_mut().enumerate() {
            let high = units.magnitude() >> (LIMB_BITS as usize * place);
            let bits = high.iter_u64_digits().next().unwrap_or(0) & ((1 << LIMB_BITS) - 1);
            limb[group] = bits.to_i64()? * if units.is_negative() { -1 } else { 1 };
        }
    }
    Some((limbs, exponent, scale))
}
