//! The values of a catalogue query, which unlike a stream's can be arrays.

use std::cmp::Ordering;

use sworn_types::{Type, Value};

use crate::error::{Error, State};
use crate::types::NUMERIC;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Datum {
    One(Value),
    Array(Vec<Value>),
}

impl Datum {
    pub(super) const NULL: Self = Self::One(Value::Null);

    pub(super) fn array(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Array(elements.into_iter().map(Self::into_value).collect())
    }

    pub(super) fn is_null(&self) -> bool {
        *self == Self::NULL
    }

    /// An array becomes text.
    pub(super) fn into_value(self) -> Value {
        match self {
            Self::One(value) => value,
            array => Value::Text(array.text()),
        }
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::One(value) => value.to_string(),
            Self::Array(values) => {
                format!("{{{}}}", Vec::from_iter(values.iter().map(Value::to_string)).join(","))
            }
        }
    }

    pub(super) fn cast(&self, ty: Type) -> Result<Value, Error> {
        match self {
            Self::One(value) if type_of(value).is_none_or(|own| own == ty) => Ok(value.clone()),
            _ => sworn_query::parse_value(&self.text(), ty)
                .map_err(|why| State::DATA_EXCEPTION.because(why)),
        }
    }

    pub(super) fn integer(&self) -> Result<i64, Error> {
        self.text().parse().map_err(|_| State::DATA_EXCEPTION.because("expected an integer"))
    }

    /// Null is neither true nor false.
    pub(super) fn truth(&self) -> Result<Option<bool>, Error> {
        let value = self.cast(Type::Boolean)?;
        Ok((!value.is_null()).then_some(value == Value::Boolean(true)))
    }

    /// Those of an array, or of the text of one. Null has none.
    pub(super) fn elements(&self) -> Vec<Self> {
        match self {
            Self::Array(values) => values.iter().cloned().map(Self::One).collect(),
            Self::One(Value::Null) => Vec::new(),
            Self::One(other) => {
                let text = other.to_string();
                let items = text.trim_matches(['{', '}']).split_terminator(',');
                items.map(|item| item.trim_matches('"').into()).collect()
            }
        }
    }

    /// Text takes the type of what it is compared with, as a quoted literal does.
    pub(super) fn compare(&self, other: &Self) -> Result<Option<Ordering>, Error> {
        let (Self::One(a), Self::One(b)) = (self, other) else {
            return Ok(
                (!self.is_null() && !other.is_null()).then(|| self.text().cmp(&other.text()))
            );
        };
        let ty = match (type_of(a), type_of(b)) {
            (None, _) | (_, None) => return Ok(None),
            (Some(a), Some(b)) if a == b => return Ok(Some(self.cmp(other))),
            (Some(Type::Text | Type::Integer), Some(ty)) if ty != Type::Text => ty,
            (Some(ty), _) => ty,
        };
        Ok(Some(self.cast(ty)?.cmp(&other.cast(ty)?)))
    }

    /// About how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        let size = |value: &Value| match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        match self {
            Self::One(value) => size(value),
            Self::Array(values) => {
                values.iter().map(|value| size_of::<Value>() + size(value)).sum()
            }
        }
    }
}

pub(super) fn type_of(value: &Value) -> Option<Type> {
    Some(match value {
        Value::Null => return None,
        Value::Boolean(_) => Type::Boolean,
        Value::Integer(_) => Type::Integer,
        Value::Decimal(_) => NUMERIC,
        Value::Double(_) => Type::Double,
        Value::Text(_) => Type::Text,
        Value::Bytes(_) => Type::Bytes,
        Value::Timestamp(_) => Type::TIMESTAMP,
        Value::Interval(_) => Type::Interval,
    })
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::One(Value::Text(text.into()))
    }
}

impl From<i64> for Datum {
    fn from(integer: i64) -> Self {
        Self::One(Value::Integer(integer))
    }
}

impl From<bool> for Datum {
    fn from(flag: bool) -> Self {
        Self::One(Value::Boolean(flag))
    }
}

impl<T: Into<Self>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}
