//! The types of expressions, and the conversions between them.

use sworn_types::{Type, Value};

use super::{arrays, json};
use crate::Kind;
use crate::expr::{Expr, Function, Zoned};
use crate::zone::Zone;

/// An expression and its type. `NULL` and quoted literals have none until their use gives one.
#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub(super) expr: Expr,
    pub(super) ty: Option<Type>,
    pub(super) kind: Kind,
    /// The zone of the query's calendar, if it names one.
    pub(super) zone: Option<Zone>,
}

impl Kind {
    fn array(ty: Type, element: Self) -> Result<Self, String> {
        let element = match element {
            Self::Plain | Self::Hours => &Self::Plain,
            Self::Date => &Self::Date,
            Self::Local => &Self::Local,
            Self::Json => &Self::Json,
            Self::Jsonb => &Self::Jsonb,
            Self::Array(..) => return Err("an array has only one dimension".into()),
        };
        Ok(Self::Array(ty, element))
    }

    /// The kind that values of both kinds convert to without being asked.
    fn common(self, other: Self) -> Option<Self> {
        use Kind::*;
        match (self, other) {
            _ if self == other => Some(self),
            (Date | Local, Date | Local) => Some(Local),
            (Plain | Date | Local | Hours, Plain | Date | Local | Hours) => Some(Plain),
            (Json | Jsonb, Json | Jsonb) => Some(Jsonb),
            (Array(a, &of_a), Array(b, &of_b)) => {
                Self::array(common(a, b)?, of_a.common(of_b)?).ok()
            }
            _ => None,
        }
    }
}

/// The type of a computed decimal, which prints with at least `scale` digits after the point.
pub(super) fn numeric(scale: impl Into<u32>) -> Type {
    Type::Decimal {
        precision: Type::MAX_DIGITS,
        scale: scale.into().min(Type::MAX_DIGITS.into()) as u8,
    }
}

/// The name of a type in a message, without figures that would only distract.
pub(super) fn kind(ty: Type) -> String {
    ty.to_string().split('(').take(1).collect()
}

/// The type that values of both types convert to without being asked.
fn common(a: Type, b: Type) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a),
        (Type::Timestamp(_), Type::Timestamp(_)) => Some(Type::TIMESTAMP),
        _ if !a.is_number() || !b.is_number() => None,
        (Type::Double, _) | (_, Type::Double) => Some(Type::Double),
        _ => Some(numeric(a.scale().max(b.scale()))),
    }
}

/// The end of a message about a value of this type where a number may have been meant.
pub(super) fn remedy(ty: Type) -> Option<&'static str> {
    (ty == Type::Interval)
        .then_some("; for a number of days, subtract dates, as in a::date - b::date")
}

/// The one type that all of `all` convert to, which is text if none has a type.
pub(super) fn common_type<'a>(all: impl IntoIterator<Item = &'a Typed>) -> Result<Type, String> {
    let mut types = all.into_iter().filter_map(|typed| typed.ty);
    let first = types.next().unwrap_or(Type::Text);
    types.try_fold(first, |a, b| {
        common(a, b).ok_or_else(|| {
            let remedy = remedy(a).or(remedy(b)).unwrap_or("; add a CAST");
            format!("{} and {} do not go together{remedy}", kind(a), kind(b))
        })
    })
}

/// The one kind that all of `all` convert to.
pub(super) fn common_kind<'a>(all: impl IntoIterator<Item = &'a Typed>) -> Result<Kind, String> {
    let mut kinds = all.into_iter().filter(|typed| typed.ty.is_some()).map(|typed| typed.kind);
    let first = kinds.next().unwrap_or_default();
    kinds.try_fold(first, Kind::common).ok_or_else(|| {
        "text, JSON and arrays of different types do not go together; add a CAST".into()
    })
}

/// Converts all to their one type and kind, which is text if none has a type.
pub(super) fn unify(all: Vec<Typed>) -> Result<Vec<Typed>, String> {
    let (ty, kind) = (common_type(&all)?, common_kind(&all)?);
    // A literal that takes its type from the others may have days.
    let has_untyped =
        all.iter().any(|typed| typed.ty.is_none() && typed.expr != Expr::Literal(Value::Null));
    let kind = if kind == Kind::Hours && has_untyped { Kind::Plain } else { kind };
    let zone = all.iter().find_map(|typed| typed.zone);
    let convert = |typed: Typed| {
        let expr = Typed { zone, ..typed }.conform(kind)?.coerce(ty)?;
        Ok(Typed { expr, ty: Some(ty), kind, zone })
    };
    all.into_iter().map(convert).collect()
}

impl Typed {
    /// Another expression of the same type and kind.
    pub(super) fn with(&self, expr: Expr) -> Self {
        Self { expr, ..*self }
    }

    /// For an array, a null of the type and kind of its elements.
    pub(super) fn element(&self) -> Option<Self> {
        let Kind::Array(ty, &kind) = self.kind else { return None };
        Some(Self { expr: Expr::Literal(Value::Null), ty: Some(ty), kind, zone: self.zone })
    }

    /// `expr`, as an array of values like this one.
    pub(super) fn array_of(&self, expr: Expr) -> Result<Self, String> {
        let kind = Kind::array(self.settled(), self.kind)?;
        Ok(Self { expr, ty: Some(Type::Text), kind, zone: self.zone })
    }

    /// Whether its values sort as PostgreSQL's do.
    pub(super) fn is_ordered(&self) -> bool {
        !matches!(self.kind, Kind::Json | Kind::Jsonb | Kind::Array(..))
    }

    /// Converts to a kind that [`common_kind`] gave.
    pub(super) fn conform(self, kind: Kind) -> Result<Self, String> {
        let zone = self.zone;
        let converted = match (self.ty, kind) {
            _ if self.kind == kind => return Ok(self),
            (_, Kind::Json | Kind::Jsonb) => json::convert(self, kind)?,
            (_, Kind::Array(ty, &kind)) => arrays::convert(self, &|item| {
                Ok(Self::new(item.conform(kind)?.coerce(ty)?, ty).of_kind(kind))
            })?,
            (Some(ty @ Type::Timestamp(_)), _) => Self::new(self.into_time(kind, ty)?, ty),
            (None, Kind::Date | Kind::Local) => {
                Self::new(self.into_time(kind, Type::TIMESTAMP)?, Type::TIMESTAMP)
            }
            _ => self,
        };
        Ok(Self { kind, zone, ..converted })
    }

    /// Text in quotes, which has no type yet.
    pub(super) fn quoted(text: &str) -> Self {
        Self::untyped(Expr::Literal(Value::Text(text.into())))
    }

    pub(super) fn integer(integer: i64) -> Self {
        Self::literal(Value::Integer(integer), Type::Integer)
    }

    pub(super) fn new(expr: Expr, ty: Type) -> Self {
        Self { expr, ty: Some(ty), kind: Kind::Plain, zone: None }
    }

    pub(super) fn untyped(expr: Expr) -> Self {
        Self { expr, ty: None, kind: Kind::Plain, zone: None }
    }

    pub(super) fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(super) fn literal(value: Value, ty: Type) -> Self {
        Self::new(Expr::Literal(value), ty)
    }

    pub(super) fn call(function: Function, args: impl Into<Vec<Expr>>, ty: Type) -> Self {
        Self::new(Expr::call(function, args), ty)
    }

    pub(super) fn not_if(self, negated: bool) -> Self {
        if negated { Self::call(Function::Not, [self.expr], Type::Boolean) } else { self }
    }

    /// The type, which is text when nothing has given one.
    pub(super) fn settled(&self) -> Type {
        self.ty.unwrap_or(Type::Text)
    }

    /// Converts to `to` as SQL does without being asked, and so never drops digits.
    pub(super) fn coerce(self, to: Type) -> Result<Expr, String> {
        match (self.ty, to) {
            (None, Type::Decimal { .. }) => self.convert(Function::Exact),
            (None, Type::Timestamp(_)) => self.into_time(Kind::Plain, to),
            (None, _) => self.convert(Function::Cast { from: Type::Text, to }),
            (Some(Type::Decimal { .. }), Type::Decimal { .. })
            | (Some(Type::Timestamp(_)), Type::Timestamp(_)) => Ok(self.expr),
            (Some(from), _) if from == to => Ok(self.expr),
            (Some(from @ Type::Integer), Type::Decimal { .. }) => {
                self.convert(Function::Cast { from, to: numeric(0u8) })
            }
            (Some(from), Type::Double) if from.is_number() => {
                self.convert(Function::Cast { from, to })
            }
            (Some(from), _) => Err(format!("expected {}, found {}", kind(to), kind(from))),
        }
    }

    /// Like [`coerce`](Self::coerce), for an operator that takes integers and decimals together.
    pub(super) fn operand(self, to: Type) -> Result<Expr, String> {
        match (self.ty, to) {
            (Some(Type::Integer), Type::Decimal { .. }) => Ok(self.expr),
            _ => self.coerce(to),
        }
    }

    /// Converts to `to` as `CAST` does.
    pub(super) fn cast(self, to: Type) -> Result<Expr, String> {
        let from = self.settled();
        match (from, to) {
            _ if from == to && !matches!(to, Type::Decimal { .. }) => Ok(self.expr),
            (Type::Timestamp(_), Type::Timestamp(_)) => Ok(self.expr),
            (Type::Text, _)
            | (_, Type::Text)
            | (Type::Boolean, Type::Integer)
            | (Type::Integer, Type::Boolean) => self.convert(Function::Cast { from, to }),
            _ if from.is_number() && to.is_number() => self.convert(Function::Cast { from, to }),
            _ => Err(format!("cannot cast {} to {}", kind(from), kind(to))),
        }
    }

    /// Any value as text.
    pub(super) fn text(self) -> Expr {
        match (self.settled(), self.zone) {
            (Type::Text, _) => self.expr,
            (Type::Timestamp(_), Some(zone)) => {
                let show = Zoned::Show { kind: self.kind, in_json: false };
                Expr::call(Function::Zoned(show, zone), [self.expr])
            }
            (from, _) => Expr::call(Function::Cast { from, to: Type::Text }, [self.expr]),
        }
    }

    /// Applies a conversion. A literal that it refuses is an error now, and not on some row.
    pub(super) fn convert(self, function: Function) -> Result<Expr, String> {
        match self.expr {
            Expr::Literal(value) => {
                function.apply(&[value]).map(Expr::Literal).map_err(|error| error.to_string())
            }
            expr => Ok(Expr::Call(function, vec![expr])),
        }
    }
}
