//! What a cookie can say of a visitor.

use sworn_types::codec::{Reader, Writer};
use sworn_types::{Type, Value};

use crate::row::{encode_text, encode_value};

/// One of a feature's values, by its place among them from 1. Zero is null.
pub type Code = u32;

/// A category or a number, with its valid values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feature {
    /// Its column in `requests`, and its key in headers.
    pub name: String,
    pub(crate) domain: Domain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Category(Vec<String>),
    /// A blind cookie gives a least or a greatest value to within `bucket`.
    Number {
        min: i64,
        max: i64,
        bucket: u32,
    },
}

/// A code for each feature of one version of an application.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features(pub Vec<Code>);

impl Feature {
    /// How many values it has, apart from null.
    pub fn values(&self) -> Code {
        match &self.domain {
            Domain::Category(values) => values.len() as Code,
            Domain::Number { min, max, .. } => (max - min + 1) as Code,
        }
    }

    pub(crate) fn ty(&self) -> Type {
        if matches!(self.domain, Domain::Category(_)) { Type::Text } else { Type::Integer }
    }

    /// The value that a code stands for.
    pub fn value(&self, code: Code) -> Value {
        match &self.domain {
            Domain::Number { min, .. } if code > 0 => Value::Integer(min + i64::from(code) - 1),
            _ => self.category(code).map_or(Value::Null, |text| Value::Text(text.to_owned())),
        }
    }

    /// Writes the value that a code stands for, as a part of a row.
    pub fn encode(&self, code: Code, w: &mut Writer) {
        match self.domain {
            Domain::Category(_) => encode_text(self.category(code), w),
            Domain::Number { .. } => encode_value(&self.value(code), w),
        }
    }

    pub(crate) fn category(&self, code: Code) -> Option<&str> {
        let Domain::Category(values) = &self.domain else { return None };
        values.get(code.checked_sub(1)? as usize).map(String::as_str)
    }

    /// The code of a value, unless that is out of range.
    pub fn code(&self, value: &Value) -> Option<Code> {
        match (&self.domain, value) {
            (_, Value::Null) => Some(0),
            (Domain::Category(values), Value::Text(text)) => {
                values.iter().position(|value| value == text).map(|place| place as Code + 1)
            }
            (Domain::Category(_), Value::Integer(number)) => {
                self.code(&Value::Text(number.to_string()))
            }
            (Domain::Number { min, max, .. }, Value::Integer(number)) => {
                (min..=max).contains(&number).then(|| (number - min + 1) as Code)
            }
            _ => None,
        }
    }

    fn bytes(&self) -> usize {
        self.values().ilog2() as usize / 8 + 1
    }
}

impl Features {
    /// Null for each of `schema`.
    pub fn none(schema: &[Feature]) -> Self {
        Self(vec![0; schema.len()])
    }

    /// These features of the version `from`, as the version `to` has them, and whether all that it
    /// kept are still in range. One that is not becomes null.
    pub fn carry(&self, from: &[Feature], to: &[Feature]) -> (Self, bool) {
        let carry = |feature: &Feature| {
            let old = from.iter().zip(&self.0).find(|(old, _)| old.name == feature.name);
            old.map_or(Some(0), |(old, &code)| feature.code(&old.value(code)))
        };
        let codes = Vec::from_iter(to.iter().map(carry));
        (Self(codes.iter().map(|code| code.unwrap_or(0)).collect()), !codes.contains(&None))
    }

    /// Writes as many bytes whatever the values are.
    pub(crate) fn encode(&self, schema: &[Feature], w: &mut Writer) {
        schema
            .iter()
            .zip(&self.0)
            .for_each(|(feature, code)| w.raw(&code.to_le_bytes()[..feature.bytes()]));
    }

    /// Reads all of `bytes`, unless a code is out of range.
    pub(crate) fn decode(schema: &[Feature], bytes: &[u8]) -> Option<Self> {
        let mut r = Reader::new(bytes);
        let decode = |feature: &Feature| {
            let bytes = r.take(feature.bytes()).ok()?;
            let code = bytes.iter().rfold(0, |code, &byte| code << 8 | Code::from(byte));
            (code <= feature.values()).then_some(code)
        };
        let codes = schema.iter().map(decode).collect::<Option<_>>()?;
        r.rest().is_empty().then_some(Self(codes))
    }
}
