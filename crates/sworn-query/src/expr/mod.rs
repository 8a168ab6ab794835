//! Typed expressions, and their value on one row.

pub(crate) mod array;
mod builtin;
mod calendar;
mod cast;
mod clock;
mod estimate;
mod function;
mod json;
mod kind;
mod maths;
mod moment;
mod number;
mod numeral;
mod pattern;
mod picture;
mod regex;
mod strings;
mod text;
mod window;

use std::mem::discriminant;

pub(crate) use builtin::Builtin;
pub(crate) use calendar::{DatePart, Period};
pub use cast::parse_value;
pub(crate) use clock::Zoned;
pub(crate) use estimate::{Estimate, Values};
pub(crate) use function::{Comparison, Function};
pub(crate) use number::{Arithmetic, Real};
use sworn_types::{Type, Value};
pub(crate) use text::{Side, literal_prefix};
pub(crate) use window::Placing;

pub use self::kind::Kind;
use crate::budget::Stopped;
use crate::zone::Zone;

/// An expression whose names are resolved and whose types are checked.
#[derive(Clone, Debug)]
pub(crate) enum Expr {
    /// A column by its ID or, after grouping, a key or an aggregate by its position.
    Input(usize),
    Literal(Value),
    Call(Function, Vec<Expr>),
    /// `AND` when the deciding value is false, `OR` when it is true.
    Junction {
        decider: bool,
        terms: Vec<Expr>,
    },
    /// Conditions and results in turn, then the result when no condition holds.
    Case(Vec<Expr>),
    Coalesce(Vec<Expr>),
}

/// Why a query has no answer over these rows.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum EvalError {
    #[error("division by zero; NULLIF(x, 0) turns a zero divisor into null")]
    DivisionByZero,
    #[error("a result is out of range for {0}")]
    OutOfRange(&'static str),
    #[error("{0} is not defined for its argument")]
    Undefined(&'static str),
    #[error("cannot convert {value:?} to {ty}")]
    Cast { value: String, ty: Type },
    #[error("the pattern at {0:?} is not supported; put plain letters in double quotes")]
    Picture(String),
    #[error("{0} would take more than {1} MiB of memory; narrow the query")]
    TooLarge(&'static str, usize),
    #[error("{text:?} is no time in the format {picture:?}")]
    Unfit { text: String, picture: String },
    #[error("one row's values would take more than {0} MiB of memory")]
    RowTooLarge(usize),
    #[error("the join has more than {0} pairs of rows to test; narrow it, or add a key")]
    TooManyPairs(usize),
    #[error("a function met a value of a type that was ruled out; this is a bug in Sworn")]
    Mistyped,
    #[error("{0}")]
    Other(&'static str),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

impl Expr {
    /// A call, folded into its value when its arguments are literals and it does not fail.
    pub(crate) fn call(function: Function, args: impl Into<Vec<Self>>) -> Self {
        let args = args.into();
        let is_constant = args.iter().all(|arg| matches!(arg, Self::Literal(_)));
        let call = Self::Call(function, args);
        match is_constant.then(|| call.eval(&|_| Value::Null)) {
            Some(Ok(value)) => Self::Literal(value),
            _ => call,
        }
    }

    pub(crate) fn and(terms: Vec<Self>) -> Self {
        Self::Junction { decider: false, terms }
    }

    /// The terms that must all be true for this to be.
    pub(crate) fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::Junction { decider: false, terms } => {
                terms.into_iter().flat_map(Self::into_conjuncts).collect()
            }
            term => vec![term],
        }
    }

    /// Whether it reads any input that passes `test`.
    pub(crate) fn reads(&self, test: impl Fn(usize) -> bool) -> bool {
        let mut found = false;
        self.visit_inputs(&mut |input, _| found |= test(input));
        found
    }

    /// The input that it is, if it is no more than that.
    pub(crate) fn input(&self) -> Option<usize> {
        if let Self::Input(input) = self { Some(*input) } else { None }
    }

    /// Whether it, or any part of it, passes `test`.
    pub(crate) fn has(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.has(test))
    }

    /// The same number, without a cast that only changes its type from integer to decimal.
    pub(crate) fn uncast(&self) -> &Self {
        match (self, self.children()) {
            (Self::Call(Function::Cast { from: Type::Integer, to }, _), [integer])
                if *to == (Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 }) =>
            {
                integer
            }
            _ => self,
        }
    }

    /// The instant and the zone, if this is an instant's local time.
    pub(crate) fn localized(&self) -> Option<(&Self, Zone)> {
        match (self, self.children()) {
            (Self::Call(Function::Zoned(Zoned::ToLocal, zone), _), [time]) => Some((time, *zone)),
            _ => None,
        }
    }

    /// Whether `part` is this, or is somewhere in it.
    pub(crate) fn contains(&self, part: &Self) -> bool {
        self.has(&|own| own == part)
    }

    /// Gives each input another number.
    pub(crate) fn renumber(&mut self, new: &dyn Fn(usize) -> usize) {
        match self {
            Self::Input(input) => *input = new(*input),
            _ => self.children_mut().iter_mut().for_each(|child| child.renumber(new)),
        }
    }

    /// The value when each input is what `input` says.
    pub(crate) fn eval(&self, input: &dyn Fn(usize) -> Value) -> Result<Value, EvalError> {
        match self {
            Self::Input(index) => Ok(input(*index)),
            Self::Literal(value) => Ok(value.clone()),
            Self::Call(function, args) => match args.as_slice() {
                [a] => function.apply(&[a.eval(input)?]),
                [a, b] => function.apply(&[a.eval(input)?, b.eval(input)?]),
                args => function.apply(&eval_all(args, input)?),
            },
            // A deciding term outranks an error in any other, wherever it stands. Otherwise a
            // row that one term rules out could fail or not, as the prover chose to open it.
            Self::Junction { decider, terms } => {
                let mut undecided = Ok(Value::Boolean(!decider));
                for term in terms {
                    match term.eval(input) {
                        Ok(Value::Boolean(value)) if value == *decider => {
                            return Ok(Value::Boolean(value));
                        }
                        outcome @ (Ok(Value::Null) | Err(_)) => undecided = undecided.and(outcome),
                        Ok(_) => {}
                    }
                }
                undecided
            }
            Self::Case(parts) => {
                for arm in parts.chunks(2) {
                    match arm {
                        [condition, _] if condition.eval(input)? != Value::Boolean(true) => {}
                        [.., result] => return result.eval(input),
                        [] => {}
                    }
                }
                Ok(Value::Null)
            }
            Self::Coalesce(options) => options
                .iter()
                .map(|option| option.eval(input))
                .find(|outcome| !matches!(outcome, Ok(Value::Null)))
                .unwrap_or(Ok(Value::Null)),
        }
    }

    /// The number of terms, where a long literal counts as several.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Literal(value) => value.footprint().div_ceil(64),
            _ => 1 + self.children().iter().map(Self::size).sum::<usize>(),
        }
    }

    pub(crate) fn children(&self) -> &[Self] {
        match self {
            Self::Input(_) | Self::Literal(_) => &[],
            Self::Call(_, all)
            | Self::Junction { terms: all, .. }
            | Self::Case(all)
            | Self::Coalesce(all) => all,
        }
    }

    pub(crate) fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Input(_) | Self::Literal(_) => &mut [],
            Self::Call(_, all)
            | Self::Junction { terms: all, .. }
            | Self::Case(all)
            | Self::Coalesce(all) => all,
        }
    }

    /// Visits each use of an input, with its grain: the use cannot tell apart times or integers
    /// that fall in the same stretch of that many nanoseconds or units from 0. Most uses have a grain of 1.
    pub(crate) fn visit_inputs(&self, visit: &mut dyn FnMut(usize, i128)) {
        match (self, self.children()) {
            (Self::Input(index), _) => visit(*index, 1),
            (Self::Call(function, _), [Self::Input(index)]) => visit(*index, function.grain()),
            (_, children) => children.iter().for_each(|child| child.visit_inputs(visit)),
        }
    }
}

impl PartialEq for Expr {
    /// Whether one can stand in for the other. `2` and `2.0` cannot: they divide differently.
    fn eq(&self, other: &Self) -> bool {
        let same_kind = match (self, other) {
            (Self::Input(a), Self::Input(b)) => a == b,
            (Self::Literal(a), Self::Literal(b)) => a == b && discriminant(a) == discriminant(b),
            (Self::Call(a, _), Self::Call(b, _)) => a == b,
            (Self::Junction { decider: a, .. }, Self::Junction { decider: b, .. }) => a == b,
            _ => discriminant(self) == discriminant(other),
        };
        same_kind && self.children() == other.children()
    }
}

/// The values of one row's expressions, which together may take only so much memory.
pub(crate) fn eval_all<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    input: &dyn Fn(usize) -> Value,
) -> Result<Vec<Value>, EvalError> {
    const MAX_ROW_BYTES: usize = 32 << 20;
    let mut bytes = 0;
    let eval = |expr: &Expr| {
        let value = expr.eval(input)?;
        bytes += value.footprint();
        if bytes > MAX_ROW_BYTES {
            Err(EvalError::RowTooLarge(MAX_ROW_BYTES >> 20))
        } else {
            Ok(value)
        }
    };
    exprs.into_iter().map(eval).collect()
}
