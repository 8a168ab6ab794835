//! The functions that an estimate knows nothing of: each may fail, and may give any value. They are
//! rows of a table, with the types that they take and give.

use std::fmt;

use sworn_types::{Decimal, Timestamp, Type, Value};

use super::{EvalError, array, clock, json, maths, regex, strings};
use crate::Kind;

pub(super) type Outcome<T = Value> = Result<T, EvalError>;

pub(super) const NUMERIC: Type = Type::Decimal { precision: Type::MAX_DIGITS, scale: 0 };

pub(crate) struct Builtin {
    /// One with a space is reached only through an operator or another function.
    pub(crate) name: &'static str,
    /// The last type stands for any further arguments too.
    pub(crate) takes: &'static [Type],
    pub(crate) least: usize,
    pub(crate) most: usize,
    pub(crate) gives: Type,
    pub(crate) kind: Kind,
    pub(super) nulls: Nulls,
    pub(super) follows_rules: bool,
    run: fn(Args<'_>) -> Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// The result is null exactly when an argument is.
    Strict,
    /// It is then, and can be otherwise too.
    Given,
    /// The function decides for itself.
    Taken,
}

/// The arguments of a call.
#[derive(Clone, Copy)]
pub(super) struct Args<'a>(pub(super) &'a [Value]);

impl Builtin {
    pub(super) const fn new(
        name: &'static str,
        takes: &'static [Type],
        gives: Type,
        run: fn(Args<'_>) -> Outcome,
    ) -> Self {
        let (least, most, kind, nulls) = (takes.len(), takes.len(), Kind::Plain, Nulls::Strict);
        Self { name, takes, least, most, gives, kind, nulls, follows_rules: false, run }
    }

    pub(super) const fn optional(self, count: usize) -> Self {
        Self { least: self.least - count, ..self }
    }

    pub(super) const fn variadic(self) -> Self {
        Self { least: self.least - 1, most: usize::MAX, ..self }
    }

    pub(super) const fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(super) const fn giving_null(self) -> Self {
        Self { nulls: Nulls::Given, ..self }
    }

    pub(super) const fn taking_null(self) -> Self {
        Self { nulls: Nulls::Taken, ..self }
    }

    pub(super) const fn by_rules(self) -> Self {
        Self { follows_rules: true, ..self }
    }

    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        let tables = [array::ALL, clock::ALL, json::ALL, maths::ALL, regex::ALL, strings::ALL];
        tables.into_iter().flatten().find(|builtin| builtin.name == name)
    }

    pub(super) fn apply(&self, args: &[Value]) -> Outcome {
        match self.nulls != Nulls::Taken && args.iter().any(Value::is_null) {
            true => Ok(Value::Null),
            false => (self.run)(Args(args)),
        }
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl<'a> Args<'a> {
    /// `None` if it is null or was left out.
    pub(super) fn optional_text(self, at: usize) -> Option<&'a str> {
        if let Some(Value::Text(text)) = self.0.get(at) { Some(text) } else { None }
    }

    pub(super) fn optional_integer(self, at: usize) -> Option<i64> {
        if let Some(Value::Integer(integer)) = self.0.get(at) { Some(*integer) } else { None }
    }

    pub(super) fn optional_time(self, at: usize) -> Option<Timestamp> {
        if let Some(Value::Timestamp(time)) = self.0.get(at) { Some(*time) } else { None }
    }

    pub(super) fn text(self, at: usize) -> Outcome<&'a str> {
        self.optional_text(at).ok_or(EvalError::Mistyped)
    }

    pub(super) fn integer(self, at: usize) -> Outcome<i64> {
        self.optional_integer(at).ok_or(EvalError::Mistyped)
    }

    pub(super) fn time(self, at: usize) -> Outcome<Timestamp> {
        self.optional_time(at).ok_or(EvalError::Mistyped)
    }

    pub(super) fn decimal(self, at: usize) -> Outcome<Decimal> {
        self.0.get(at).and_then(Value::to_decimal).ok_or(EvalError::Mistyped)
    }

    pub(super) fn double(self, at: usize) -> Outcome<f64> {
        if let Some(Value::Double(x)) = self.0.get(at) { Ok(*x) } else { Err(EvalError::Mistyped) }
    }

    pub(super) fn bytes(self, at: usize) -> Outcome<&'a [u8]> {
        match self.0.get(at) {
            Some(Value::Bytes(bytes)) => Ok(bytes),
            _ => self.text(at).map(str::as_bytes),
        }
    }
}

/// Text as a result, if it is not too long.
pub(super) fn text(text: impl Into<String>) -> Outcome {
    let text = text.into();
    super::text::check_length(text.len()).map(|()| Value::Text(text))
}

pub(super) fn text_or_null(found: Option<impl Into<String>>) -> Outcome {
    found.map_or(Ok(Value::Null), text)
}

/// Adds to text that is being built, if it does not become too long.
pub(super) fn append(text: &mut String, more: &str) -> Outcome<()> {
    super::text::check_length(text.len() + more.len()).map(|()| text.push_str(more))
}

pub(super) fn join<T: AsRef<str>>(
    parts: impl IntoIterator<Item = T>,
    between: &str,
) -> Outcome<String> {
    let mut joined = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        append(&mut joined, if index > 0 { between } else { "" })?;
        append(&mut joined, part.as_ref())?;
    }
    Ok(joined)
}
