//! What an expression can be over a set of rows, judged from their summary alone.
//!
//! An estimate may include outcomes that no row has. It must never leave one out: a
//! verifier closes nodes on its word.

use sworn_types::Value;

use super::{Comparison, Expr, Function};

/// The outcomes that an expression may have.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    pub(crate) values: Values,
    pub(crate) nulls: bool,
    pub(crate) fails: bool,
}

/// The values other than null that an expression may have.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    None,
    /// Both ends are included.
    Between(Value, Value),
    Any,
}

impl Estimate {
    const NOTHING: Self = Self { values: Values::None, nulls: false, fails: false };

    pub(crate) fn exactly(value: Value) -> Self {
        match value {
            Value::Null => Self { nulls: true, ..Self::NOTHING },
            value => Self { values: Values::Between(value.clone(), value), ..Self::NOTHING },
        }
    }

    /// The one outcome of every row, if there is only one.
    pub(crate) fn constant(&self) -> Option<&Value> {
        match (&self.values, self.nulls, self.fails) {
            (Values::None, true, false) => Some(&Value::Null),
            (Values::Between(min, max), false, false) if min == max => Some(min),
            _ => None,
        }
    }

    /// Whether a boolean may be `truth`.
    pub(crate) fn may_be(&self, truth: bool) -> bool {
        match &self.values {
            Values::None => false,
            Values::Between(min, max) => (min..=max).contains(&&Value::Boolean(truth)),
            Values::Any => true,
        }
    }

    /// Whether a boolean is sure to be `truth`.
    pub(crate) fn is(&self, truth: bool) -> bool {
        self.constant() == Some(&Value::Boolean(truth))
    }

    /// Forgets bounds so long that a query with many of them could exhaust memory.
    fn abridged(self) -> Self {
        const MAX_BYTES: usize = 8 << 10;
        match &self.values {
            Values::Between(min, max) if min.footprint() + max.footprint() > MAX_BYTES => {
                Self { values: Values::Any, ..self }
            }
            _ => self,
        }
    }

    fn or(self, other: Self) -> Self {
        let values = match (self.values, other.values) {
            (Values::None, values) | (values, Values::None) => values,
            (Values::Between(a, b), Values::Between(c, d))
                if !has_months(&a) && !has_months(&c) =>
            {
                Values::Between(a.min(c), b.max(d))
            }
            _ => Values::Any,
        };
        Self { values, nulls: self.nulls || other.nulls, fails: self.fails || other.fails }
    }
}

/// Adding months does not keep the order of times, so no range of several values holds such a one.
fn has_months(value: &Value) -> bool {
    matches!(value, Value::Interval(length) if length.months() != 0)
}

impl Values {
    fn boolean(may_be_false: bool, may_be_true: bool) -> Self {
        match may_be_false || may_be_true {
            true => Self::Between(Value::Boolean(!may_be_false), Value::Boolean(may_be_true)),
            false => Self::None,
        }
    }
}

impl Expr {
    /// The outcomes when each input is within what `input` says.
    pub(crate) fn estimate(&self, input: &dyn Fn(usize) -> Estimate) -> Estimate {
        let each =
            |exprs: &[Self]| exprs.iter().map(|expr| expr.estimate(input)).collect::<Vec<_>>();
        match self {
            Self::Input(index) => input(*index),
            Self::Literal(value) => Estimate::exactly(value.clone()),
            Self::Call(function, args) => call(*function, &each(args)).abridged(),
            Self::Junction { decider, terms } => junction(*decider, &each(terms)),
            Self::Case(parts) => {
                let mut outcomes = Estimate::NOTHING;
                for arm in each(parts).chunks(2) {
                    let (condition, result) = match arm {
                        [condition, result] => (condition, result),
                        _ => return outcomes.or(arm[0].clone()),
                    };
                    outcomes.fails |= condition.fails;
                    if condition.may_be(true) {
                        outcomes = outcomes.or(result.clone());
                    }
                    if condition.is(true) {
                        return outcomes;
                    }
                }
                Estimate { nulls: true, ..outcomes }
            }
            Self::Coalesce(options) => {
                let start = Estimate::exactly(Value::Null);
                each(options).into_iter().fold(start, |so_far, option| match so_far.nulls {
                    true => Estimate { nulls: false, ..so_far }.or(option),
                    false => so_far,
                })
            }
        }
    }
}

fn junction(decider: bool, terms: &[Estimate]) -> Estimate {
    if terms.iter().any(|term| term.is(decider)) {
        return Estimate::exactly(Value::Boolean(decider));
    }
    let decided = terms.iter().any(|term| term.may_be(decider));
    let undecided = terms.iter().all(|term| term.may_be(!decider));
    Estimate {
        values: if decider {
            Values::boolean(undecided, decided)
        } else {
            Values::boolean(decided, undecided)
        },
        nulls: terms.iter().any(|term| term.nulls),
        fails: terms.iter().any(|term| term.fails),
    }
}

fn call(function: Function, args: &[Estimate]) -> Estimate {
    let nulls = args.iter().any(|arg| arg.nulls);
    let fails = args.iter().any(|arg| arg.fails);
    let unknown = Estimate {
        values: Values::Any,
        nulls: nulls || function.gives_null(),
        fails: fails || !function.is_total(args.get(1).and_then(Estimate::constant)),
    };
    let has_values = args.iter().all(|arg| !matches!(arg.values, Values::None));
    let values = if function == Function::IsNull {
        return Estimate { values: Values::boolean(has_values, nulls), nulls: false, fails };
    } else if !function.is_strict() {
        let constants: Option<Vec<Value>> =
            args.iter().map(|arg| arg.constant().cloned()).collect();
        return constants
            .and_then(|args| function.apply(&args).ok())
            .map_or(unknown, Estimate::exactly);
    } else if has_values {
        over_ranges(function, args)
    } else {
        Some(Values::None)
    };
    values.map_or(unknown, |values| Estimate { values, nulls, fails })
}

/// The values of a strict function, if it is sure not to fail and they can be bounded.
fn over_ranges(function: Function, args: &[Estimate]) -> Option<Values> {
    let ranges = args.iter().map(|arg| match &arg.values {
        Values::Between(min, max) => Some((min, max)),
        _ => None,
    });
    let ranges: Vec<(&Value, &Value)> = ranges.collect::<Option<_>>()?;
    if let (Function::Compare(comparison), [a, b]) = (function, ranges.as_slice()) {
        let may_hold = |test: Comparison| {
            test.less && a.0 < b.1
                || test.greater && a.1 > b.0
                || test.equal && a.0 <= b.1 && b.0 <= a.1
        };
        return Some(Values::boolean(may_hold(comparison.negated()), may_hold(comparison)));
    }

    if let (Function::Zoned(zoned, zone), [(Value::Timestamp(min), Value::Timestamp(max))]) =
        (function, ranges.as_slice())
        && min != max
    {
        return zoned.bounds(zone, *min, *max);
    }

    // A function that is monotonic in each varying argument has its extremes at the corners.
    let is_finite = |value: &Value| {
        !has_months(value) && !matches!(value, Value::Double(double) if !double.is_finite())
    };
    let all_finite = ranges.iter().all(|(min, max)| is_finite(min) && is_finite(max));
    let mut corners = vec![ranges.iter().map(|(min, _)| (*min).clone()).collect::<Vec<_>>()];
    for (index, &(min, max)) in ranges.iter().enumerate() {
        let alike = match (min, max) {
            (Value::Timestamp(min), Value::Timestamp(max)) => {
                min.nanos().div_euclid(function.grain()) == max.nanos().div_euclid(function.grain())
            }
            _ => min == max,
        };
        if !alike {
            (all_finite && index < function.monotonic_arguments()).then_some(())?;
            let lower = corners.len();
            corners.extend_from_within(..);
            corners[lower..].iter_mut().for_each(|corner| corner[index] = max.clone());
        }
    }
    let results: Vec<Value> =
        corners.iter().map(|corner| function.apply(corner).ok()).collect::<Option<_>>()?;
    Some(Values::Between(results.iter().min()?.clone(), results.iter().max()?.clone()))
}
