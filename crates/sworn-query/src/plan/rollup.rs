//! What a roll-up holds.
//!
//! A roll-up is a table with a row for each distinct tuple of some *keys*. Its first column counts
//! the rows that have that tuple, the keys come next, and then what it keeps of each *measure*.

use std::ops::Range;

use sworn_types::Type;
use sworn_types::codec::{Malformed, Reader, Writer};

use super::aggregate::{Aggregate, Statistic};
use super::{Grouping, Plan};
use crate::expr::Expr;

/// A sum is cut into columns of this many bits, the lowest first, each with the sign of the whole.
pub(super) const LIMB_BITS: u32 = 62;
pub(super) const MAX_LIMBS: usize = 6;
/// No sum of squares of decimals or doubles has a smaller unit, or a larger.
const MAX_SCALE: u32 = 2000;
const MAX_EXPONENT: u32 = 2300;
const INVALID: Malformed = Malformed::Invalid("roll-up");

/// What a roll-up keeps of a measure, besides how often it is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kept {
    /// The sums of this many powers: one for a mean, and two for a variance.
    pub powers: u8,
    /// Whether it keeps the least and the greatest value.
    pub ends: bool,
}

/// A roll-up's definition, bound to a stream's columns.
#[derive(Debug)]
pub struct BoundRollup {
    pub(crate) keys: Vec<(Expr, Type)>,
    pub(crate) measures: Vec<BoundMeasure>,
    /// Groups by the keys. Its aggregates are a count, and then those of each measure in turn.
    plan: Plan,
}

#[derive(Debug)]
pub(crate) struct BoundMeasure {
    pub(crate) expr: Expr,
    pub(crate) ty: Type,
    pub(crate) kept: Kept,
}

/// The columns of one node's roll-up. They are as few and as narrow as its values allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollupColumns {
    pub(super) types: Vec<Type>,
    pub(super) measures: Vec<MeasureColumns>,
}

/// Where one measure is among a roll-up's columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct MeasureColumns {
    /// Absent if it is never null.
    pub(super) nulls: Option<usize>,
    /// One for each power.
    pub(super) sums: Vec<SumColumns>,
    /// The least value. The greatest follows.
    pub(super) ends: Option<usize>,
}

/// A sum, in units of `2^exponent ÷ 10^scale`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SumColumns {
    pub(super) limbs: Range<usize>,
    pub(super) exponent: i32,
    pub(super) scale: u32,
}

impl Kept {
    /// What an aggregate needs to have been kept, unless it needs the values themselves.
    pub(crate) fn for_aggregate(aggregate: &Aggregate) -> Option<Self> {
        let (powers, ends) = match aggregate.statistic {
            _ if aggregate.distinct => return None,
            Statistic::Count => (0, false),
            Statistic::Sum | Statistic::Average => (1, false),
            Statistic::Spread { .. } => (2, false),
            Statistic::Min | Statistic::Max => (0, true),
            _ => return None,
        };
        Some(Self { powers, ends })
    }

    /// All that either keeps.
    pub fn and(self, other: Self) -> Self {
        Self { powers: self.powers.max(other.powers), ends: self.ends || other.ends }
    }

    /// The statistics that it takes to compute. The first also counts.
    pub(super) fn statistics(self) -> impl Iterator<Item = Statistic> {
        let first = match self.powers {
            0 => Statistic::Count,
            1 => Statistic::Sum,
            _ => Statistic::Spread { sample: false, root: false },
        };
        [first, Statistic::Min, Statistic::Max].into_iter().take(if self.ends { 3 } else { 1 })
    }
}

impl BoundRollup {
    pub(crate) fn new(rows: Plan, keys: Vec<(Expr, Type)>, measures: Vec<BoundMeasure>) -> Self {
        let of = |statistic, argument: &Expr, ty| Aggregate::new(statistic, argument.clone(), ty);
        let having = Expr::Literal(sworn_types::Value::Boolean(true));
        let mut aggregates = vec![of(Statistic::Count, &having, Type::Boolean)];
        for BoundMeasure { expr, ty, kept } in &measures {
            aggregates.extend(kept.statistics().map(|statistic| of(statistic, expr, *ty)));
        }
        let grouping = Grouping {
            keys: keys.iter().map(|(key, _)| key.clone()).collect(),
            aggregates,
            having,
        };
        Self { keys, measures, plan: Plan { grouping: Some(grouping), ..rows } }
    }

    /// The plan that computes it from rows, or from other roll-ups.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Whether it means the same over columns of these earlier types.
    pub fn holds_for(&self, types: &[Type]) -> bool {
        self.plan.columns().into_iter().all(|id| types.get(id) == Some(&self.plan.types[id]))
    }

    /// How many aggregates it keeps for each group.
    pub fn width(&self) -> usize {
        self.plan.aggregates().len()
    }

    /// The columns that it would have if no measure took any.
    pub(super) fn least_columns(&self) -> RollupColumns {
        let types =
            [Type::Integer].into_iter().chain(self.keys.iter().map(|(_, ty)| *ty)).collect();
        RollupColumns { types, measures: vec![MeasureColumns::default(); self.measures.len()] }
    }
}

impl RollupColumns {
    /// The type of each.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// Writes all that the definition does not say.
    pub fn encode(&self, rollup: &BoundRollup, w: &mut Writer) {
        self.types[1..=rollup.keys.len()].iter().for_each(|ty| ty.encode(w));
        for MeasureColumns { nulls, sums, ends } in &self.measures {
            w.flag(nulls.is_some());
            for SumColumns { limbs, exponent, scale } in sums {
                w.size(limbs.len());
                w.int(*exponent);
                w.uint(*scale);
            }
            ends.iter().for_each(|&least| self.types[least].encode(w));
        }
    }

    /// Reads the columns of a roll-up with this definition.
    pub fn decode(rollup: &BoundRollup, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        // Only a decimal's digits and a time's unit are a matter of its values.
        let like = |ty: Type, r: &mut Reader<'_>| {
            let is_like = |own: &Type| std::mem::discriminant(own) == std::mem::discriminant(&ty);
            Some(Type::decode(r)?).filter(is_like).ok_or(INVALID)
        };
        let mut this = Self { types: vec![Type::Integer], measures: Vec::new() };
        for (_, ty) in &rollup.keys {
            this.add(like(*ty, r)?, 1);
        }
        for BoundMeasure { ty, kept, .. } in &rollup.measures {
            let nulls = r.flag()?.then(|| this.add(Type::Integer, 1).start);
            let mut sums = Vec::new();
            for _ in 0..kept.powers {
                let (limbs, exponent, scale) = (r.uint()?, r.int::<i32>()?, r.uint()?);
                if limbs > MAX_LIMBS || exponent.unsigned_abs() > MAX_EXPONENT || scale > MAX_SCALE
                {
                    return Err(INVALID);
                }
                sums.push(SumColumns { limbs: this.add(Type::Integer, limbs), exponent, scale });
            }
            let ends = kept.ends.then(|| like(*ty, r)).transpose()?.map(|ty| this.add(ty, 2).start);
            this.measures.push(MeasureColumns { nulls, sums, ends });
        }
        Ok(this)
    }

    fn add(&mut self, ty: Type, count: usize) -> Range<usize> {
        self.types.extend(std::iter::repeat_n(ty, count));
        self.types.len() - count..self.types.len()
    }
}
