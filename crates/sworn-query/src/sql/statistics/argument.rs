//! What an aggregate's argument is made of, and whether it can hide a threshold.
//!
//! A condition is in plain sight, so those on each side of it can be counted. Between conditions
//! an argument must be a low polynomial of columns, as any other step in it could pick one row out.

use sworn_types::decimal::Rounding;
use sworn_types::{Decimal, Type, Value};

use crate::expr::{Arithmetic, Comparison, DatePart, Expr, Function};

/// The sum of a high power is little but its greatest term.
const MAX_DEGREE: u32 = 3;
/// With longer constants, inexact addition rounds as coarsely as one likes: `x + 1e22 - 1e22`.
const MAX_DIGITS: f64 = 12.0;
/// With more extreme ones, an inexact product does so by underflow.
const MAX_MAGNITUDE: f64 = 20.0;
/// The remainder of a lesser divisor is not even one digit of a value.
const LEAST_TELLING_DIVISOR: u64 = 10;

/// Why an aggregate could give out one subject's value, and what to write instead.
pub(super) type Objection = &'static str;

const FUNCTION: Objection = "%, floor, ceil, a power above 3 and most functions inside an aggregate could single one subject out; apply them to the aggregate's result, or use +, -, *, CASE or FILTER";
const ROUNDING: Objection = "rounding, extract, a cast that drops digits and a division of integers could single one subject out, unless that is an aggregate's whole argument and nothing is added in it; round the aggregate's result, or divide by 100.0 in place of 100";
const DIVISOR: Objection = "dividing by a column inside an aggregate could single one subject out; divide the aggregates, as in sum(a) / sum(b)";
const CONSTANTS: Objection = "constants this long make the arithmetic inside an aggregate round, which could single one subject out; apply them to the aggregate's result";

/// The makings of one argument.
#[derive(Default)]
pub(super) struct Argument {
    /// Those that choose among its values.
    pub(super) conditions: Vec<Expr>,
    /// The columns that its values are computed from, once for each use.
    pub(super) operands: Vec<usize>,
    /// All that it adds or subtracts, apart from constants.
    pub(super) terms: Vec<Expr>,
    /// Its roundings.
    pub(super) steps: Vec<Expr>,
    /// For each of those that could tell of it, whether it drops anything from a row.
    pub(super) losses: Vec<Expr>,
    /// Whether it can be other than zero where its columns are zero.
    pub(super) has_offset: bool,
}

/// What is known of an expression's values, wherever the conditions are alike.
#[derive(Clone, Copy, Default)]
struct Shape {
    kind: Kind,
    degree: u32,
    /// The digits after the point, unless it is inexact.
    scale: u32,
    is_inexact: bool,
    is_rounded: bool,
    /// Whether it is more than a product of columns and constants.
    is_compound: bool,
    has_offset: bool,
    /// How many digits its constants span, and by how many they can shift a value.
    digits: f64,
    magnitude: f64,
}

/// Of two kinds of number, arithmetic gives the later.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    Integer,
    Decimal,
    Double,
    Other,
}

impl Argument {
    /// Studies `expr`, whose columns have these `types`.
    pub(super) fn of(expr: &Expr, types: &[Type]) -> Result<Self, Objection> {
        let mut this = Self::default();
        let shape = this.shape(expr, types)?;
        let is_coarse =
            shape.magnitude > MAX_MAGNITUDE || shape.is_compound && shape.digits > MAX_DIGITS;
        if shape.degree > MAX_DEGREE {
            Err(FUNCTION)
        } else if shape.is_inexact && is_coarse {
            Err(CONSTANTS)
        } else {
            Ok(Self { has_offset: shape.has_offset, ..this })
        }
    }

    fn shape(&mut self, expr: &Expr, types: &[Type]) -> Result<Shape, Objection> {
        let options = match expr {
            Expr::Input(id) => {
                self.operands.push(*id);
                return Ok(Shape::column(types.get(*id).copied().unwrap_or(Type::Integer)));
            }
            Expr::Literal(value) => return Ok(Shape::constant(value)),
            Expr::Junction { .. } => return Err(FUNCTION),
            Expr::Case(parts) => {
                self.conditions.extend(parts.chunks_exact(2).map(|arm| arm[0].clone()));
                Vec::from_iter(parts.chunks(2).filter_map(<[Expr]>::last))
            }
            Expr::Coalesce(options) => {
                let tested = options.iter().take(options.len().saturating_sub(1));
                self.conditions.extend(tested.cloned().map(is_null));
                Vec::from_iter(options)
            }
            Expr::Call(Function::Extreme(_), pair) if pair.len() == 2 => {
                self.conditions.extend([less(&pair[0], &pair[1]), less(&pair[1], &pair[0])]);
                Vec::from_iter(pair)
            }
            Expr::Call(function, args) => return self.call(expr, *function, args, types),
        };
        let mut either = Shape { is_compound: true, ..Shape::default() };
        for option in options {
            let own = self.shape(option, types)?;
            // The constants of two options never meet.
            let (digits, magnitude) =
                (either.digits.max(own.digits), either.magnitude.max(own.magnitude));
            either = Shape { digits, magnitude, ..either.or(own) };
        }
        Ok(either)
    }

    fn call(
        &mut self,
        expr: &Expr,
        function: Function,
        args: &[Expr],
        types: &[Type],
    ) -> Result<Shape, Objection> {
        if let (Function::Cast { from: Type::Boolean, .. }, [condition]) = (function, args) {
            self.conditions.push(condition.clone());
            if can_choose_null(condition) {
                self.conditions.push(is_null(condition.clone()));
            }
            return Ok(Shape { is_compound: true, has_offset: true, ..Shape::default() });
        }
        let shapes: Vec<_> =
            args.iter().map(|arg| self.shape(arg, types)).collect::<Result<_, _>>()?;
        let (Some(first), Some(&a)) = (args.first(), shapes.first()) else { return Err(FUNCTION) };
        let (b, is_column) = (shapes[shapes.len() - 1], matches!(first, Expr::Input(_)));
        let constant = match args {
            [_, Expr::Literal(value)] => Some(value),
            _ => None,
        };
        let differs = |own: Expr| {
            Expr::call(Function::Compare(Comparison::EQUAL.negated()), [own, first.clone()])
        };
        let whole = Shape { kind: Kind::Integer, scale: 0, ..a };
        let (rounded, loss) = match function {
            // These only widen a number, as the arms of a CASE are, so it may be a rounded one.
            Function::Exact if a.kind != Kind::Other => {
                return Ok(Shape { kind: Kind::Decimal, ..a });
            }
            Function::Cast { from, to: Type::Double } if from.is_number() => {
                return Ok(Shape { kind: Kind::Double, is_inexact: true, ..a });
            }
            Function::Cast { to: Type::Decimal { scale, .. }, .. }
                if a.kind <= Kind::Decimal && !a.is_inexact && a.scale <= scale.into() =>
            {
                return Ok(Shape { kind: Kind::Decimal, ..a });
            }
            _ if shapes.iter().any(|shape| shape.is_rounded) => return Err(ROUNDING),

            Function::Negate => return Ok(a),
            Function::Abs => {
                let negated = Expr::call(Function::Negate, [first.clone()]);
                self.conditions.push(less(first, &negated));
                return Ok(Shape { is_compound: true, ..a });
            }
            Function::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => {
                let terms = args.iter().filter(|arg| !matches!(arg, Expr::Literal(_)));
                self.terms.extend(terms.cloned());
                return Ok(Shape { is_compound: true, ..a.or(b) });
            }
            // A length of time is rounded to nanoseconds when it is scaled.
            Function::Arithmetic(_) if a.kind == Kind::Other => return Err(FUNCTION),
            Function::Arithmetic(Arithmetic::Multiply) => return Ok(a.times(b)),
            Function::Raise(power) => return Ok((1..power).fold(a, |shape, _| shape.times(a))),
            Function::Arithmetic(Arithmetic::Divide) => match (constant, a.kind) {
                (None, _) => return Err(DIVISOR),
                (Some(Value::Integer(divisor)), Kind::Integer) => {
                    let rest = Expr::call(Function::Arithmetic(Arithmetic::Remainder), args);
                    (a, (divisor.unsigned_abs() >= LEAST_TELLING_DIVISOR).then_some(rest))
                }
                _ => return Ok(Shape { is_inexact: true, ..a.times(b) }),
            },
            Function::Extract(DatePart::Epoch) => {
                return Ok(Shape { kind: Kind::Decimal, scale: 9, ..a });
            }

            // What is read from a column of text is as good as a column.
            Function::Length | Function::OctetLength if is_column => return Ok(whole),
            Function::Lower | Function::Upper if is_column => return Ok(a),
            Function::Exact if is_column => {
                return Ok(Shape { kind: Kind::Decimal, is_inexact: true, ..a });
            }
            Function::Cast { from: Type::Text, to } if is_column => match to {
                Type::Decimal { .. } => (Shape::column(to), None),
                _ => return Ok(Shape::column(to)),
            },

            Function::Extract(_) if is_column => (Shape { kind: Kind::Decimal, ..whole }, None),
            Function::Round(Rounding::Nearest | Rounding::TowardZero) if constant.is_some() => {
                (a, Some(differs(expr.clone())))
            }
            Function::Cast { from, to } if from.is_number() && to.is_number() => {
                let back = match from {
                    Type::Double => {
                        Expr::call(Function::Cast { from: to, to: from }, [expr.clone()])
                    }
                    _ => expr.clone(),
                };
                (Shape { kind: Shape::column(to).kind, ..a }, Some(differs(back)))
            }
            _ => return Err(FUNCTION),
        };
        // With nothing added, the first step is the one from zero, and the rows past it are a part.
        if a.is_compound {
            return Err(ROUNDING);
        }
        self.steps.push(expr.clone());
        self.losses.extend(loss);
        Ok(Shape { is_rounded: true, ..rounded })
    }
}

impl Shape {
    fn column(ty: Type) -> Self {
        let kind = match ty {
            Type::Integer => Kind::Integer,
            Type::Decimal { .. } => Kind::Decimal,
            Type::Double => Kind::Double,
            _ => Kind::Other,
        };
        let is_inexact = kind == Kind::Double;
        Self { kind, degree: 1, scale: ty.scale().into(), is_inexact, ..Self::default() }
    }

    fn constant(value: &Value) -> Self {
        let (kind, number, decimal) = match value {
            Value::Null => return Self::default(),
            Value::Integer(number) => (Kind::Integer, *number as f64, None),
            Value::Decimal(number) => (Kind::Decimal, number.to_f64(), Some(number.clone())),
            Value::Double(number) => (Kind::Double, *number, Decimal::from_f64(*number)),
            Value::Timestamp(time) => (Kind::Other, time.nanos() as f64 / 1e9, None),
            Value::Interval(length) => {
                let months = f64::from(length.months()) * 31.0 * 86_400.0;
                (Kind::Other, months + length.nanos() as f64 / 1e9, None)
            }
            _ => (Kind::Other, 0.0, None),
        };
        let scale = decimal.map_or(0, |it| it.trimmed(0).scale());
        let order = match number {
            0.0 => 0.0,
            _ if number.is_finite() => libm::log10(number.abs()),
            _ => f64::INFINITY,
        };
        Self {
            kind,
            scale,
            is_inexact: kind == Kind::Double,
            has_offset: number != 0.0,
            digits: order.max(0.0) + f64::from(scale),
            magnitude: order.abs(),
            ..Self::default()
        }
    }

    /// That of a value with one shape or the other, or of their sum.
    fn or(self, other: Self) -> Self {
        Self {
            kind: self.kind.max(other.kind),
            degree: self.degree.max(other.degree),
            scale: self.scale.max(other.scale),
            is_inexact: self.is_inexact || other.is_inexact,
            is_rounded: self.is_rounded || other.is_rounded,
            is_compound: self.is_compound || other.is_compound,
            has_offset: self.has_offset || other.has_offset,
            digits: self.digits + other.digits,
            magnitude: self.magnitude + other.magnitude,
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            degree: self.degree.saturating_add(other.degree),
            scale: self.scale.saturating_add(other.scale),
            has_offset: (self.has_offset || self.degree == 0)
                && (other.has_offset || other.degree == 0),
            ..self.or(other)
        }
    }
}

/// Whether `expr` is one column wherever it is not null. To count its values together with any
/// other would tell whether somebody has that one.
pub(super) fn is_column(expr: &Expr) -> bool {
    match expr {
        Expr::Input(_) => true,
        Expr::Call(Function::Lower | Function::Upper, args) => matches!(args[..], [Expr::Input(_)]),
        Expr::Case(parts) => {
            let options = parts.chunks(2).filter_map(<[Expr]>::last);
            let mut options = options.filter(|it| !matches!(it, Expr::Literal(Value::Null)));
            options.next().is_none_or(is_column) && options.next().is_none()
        }
        _ => false,
    }
}

/// Whether a condition can be null for some values of a column and not for others.
fn can_choose_null(condition: &Expr) -> bool {
    matches!(condition, Expr::Case(_) | Expr::Junction { .. } | Expr::Coalesce(_))
        || condition.children().iter().any(can_choose_null)
}

fn less(a: &Expr, b: &Expr) -> Expr {
    Expr::call(Function::Compare(Comparison::LESS), [a.clone(), b.clone()])
}

pub(super) fn is_null(expr: Expr) -> Expr {
    Expr::call(Function::IsNull, [expr])
}
