//! Arrays of one dimension. Each is held as its literal, `{a,"b c",NULL}`, in one spelling, so that
//! equal arrays of one type are equal text.

use std::collections::BTreeSet;

use sworn_types::Type::{self, Boolean, Integer, Text};
use sworn_types::Value;

use super::builtin::{Args, Builtin, Outcome, join, text, text_or_null};
use super::text::check_length;
use super::{Comparison, EvalError, parse_value};
use crate::{Kind, budget};

pub(super) const OF_TEXT: Kind = Kind::Array(Text, &Kind::Plain);

/// Since each value has one spelling, these work on the text of elements of any type.
pub(super) const ALL: &[Builtin] = &[
    Builtin::new("array at index", &[Text, Integer], Text, |a| {
        let index = usize::try_from(a.integer(1)?.saturating_sub(1)).unwrap_or(usize::MAX);
        text_or_null(texts(a.text(0)?)?.into_iter().nth(index).flatten())
    })
    .giving_null(),
    Builtin::new("array contains", &[Text; 2], Boolean, |a| {
        Ok(Value::Boolean(!shared(a)?.contains(&false)))
    }),
    Builtin::new("array overlaps", &[Text; 2], Boolean, |a| {
        Ok(Value::Boolean(shared(a)?.contains(&true)))
    }),
    Builtin::new("array slice", &[Text, Integer, Integer], Text, |a| {
        let (kept, all) = (a.integer(1)?..=a.integer(2)?, elements(a.text(0)?, Text)?);
        of((1..).zip(all).filter(|(at, _)| kept.contains(at)).map(|(_, value)| value), Text)
    }),
    Builtin::new("array_cat", &[Text; 2], Text, |a| {
        match (a.optional_text(0), a.optional_text(1)) {
            (Some(a), Some(b)) => of([elements(a, Text)?, elements(b, Text)?].concat(), Text),
            (a, b) => text_or_null(a.or(b)),
        }
    })
    .taking_null(),
    Builtin::new("array_length", &[Text, Integer], Integer, |a| bound(a, |length| length))
        .giving_null(),
    Builtin::new("array_lower", &[Text, Integer], Integer, |a| bound(a, |_| 1)).giving_null(),
    Builtin::new("array_upper", &[Text, Integer], Integer, |a| bound(a, |length| length))
        .giving_null(),
    // These two take an element as the array of it.
    Builtin::new("array_position", &[Text; 2], Integer, |a| {
        let wanted = texts(a.text(1)?)?;
        let index = texts(a.text(0)?)?.iter().position(|own| wanted.contains(own));
        Ok(index.map_or(Value::Null, |index| Value::Integer(index as i64 + 1)))
    })
    .giving_null(),
    Builtin::new("array_remove", &[Text; 2], Text, |a| {
        let unwanted = elements(a.text(1)?, Text)?;
        of(elements(a.text(0)?, Text)?.into_iter().filter(|own| !unwanted.contains(own)), Text)
    }),
    Builtin::new("array_to_string", &[Text; 3], Text, |a| {
        let (Some(array), Some(between)) = (a.optional_text(0), a.optional_text(1)) else {
            return Ok(Value::Null);
        };
        text(join(
            texts(array)?.iter().filter_map(|it| it.as_deref().or(a.optional_text(2))),
            between,
        )?)
    })
    .optional(1)
    .taking_null(),
    Builtin::new("cardinality", &[Text], Integer, |a| {
        Ok(Value::Integer(texts(a.text(0)?)?.len() as i64))
    }),
    Builtin::new("string_to_array", &[Text; 3], Text, |a| {
        let element = |part| text_or_null(Some(part).filter(|it| Some(*it) != a.optional_text(2)));
        match (a.optional_text(0), a.optional_text(1)) {
            (None, _) => Ok(Value::Null),
            (Some(""), _) => of([], Text),
            (Some(whole), None) => try_of(whole.split_inclusive(|_| true).map(element), Text),
            (Some(whole), Some("")) => try_of([element(whole)], Text),
            (Some(whole), Some(between)) => try_of(whole.split(between).map(element), Text),
        }
    })
    .optional(1)
    .taking_null()
    .of_kind(OF_TEXT),
];

const MALFORMED: EvalError =
    EvalError::Other("an array has one dimension, and is written as '{a,\"b c\",NULL}'");

fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// The elements of an array of `ty`.
pub fn elements(array: &str, ty: Type) -> Result<Vec<Value>, EvalError> {
    let inside = array.trim_matches(is_space).strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let mut rest = inside.ok_or(MALFORMED)?.trim_start_matches(is_space);
    let (mut values, mut has_more) = (Vec::new(), !rest.is_empty());
    while has_more {
        budget::spend(1)?;
        values.push(match take_element(&mut rest).ok_or(MALFORMED)? {
            None => Value::Null,
            Some(text) if ty == Type::Text => Value::Text(text),
            Some(text) => parse_value(&text, ty)?,
        });
        has_more = !rest.is_empty();
        if has_more {
            rest = rest.strip_prefix(',').ok_or(MALFORMED)?.trim_start_matches(is_space);
        }
    }
    Ok(values)
}

/// Takes an element, which may be null, and the space after it.
fn take_element(rest: &mut &str) -> Option<Option<String>> {
    let is_quoted = rest.starts_with('"');
    let mut chars = rest[usize::from(is_quoted)..].chars();
    let (mut text, mut kept, mut is_bare) = (String::new(), 0, !is_quoted);
    while is_quoted || !(chars.as_str().is_empty() || chars.as_str().starts_with(',')) {
        match chars.next()? {
            '"' if is_quoted => break,
            '"' | '{' | '}' if !is_quoted => return None,
            c if is_space(c) && !is_quoted => {
                text.push(c);
                continue;
            }
            '\\' => {
                text.push(chars.next()?);
                is_bare = false;
            }
            c => text.push(c),
        }
        kept = text.len();
    }
    text.truncate(kept);
    *rest = chars.as_str().trim_start_matches(is_space);
    (is_quoted || kept > 0)
        .then(|| (!is_bare || !text.eq_ignore_ascii_case("null")).then_some(text))
}

/// The array of these values of `ty`.
pub fn of(values: impl IntoIterator<Item = Value>, ty: Type) -> Result<Value, EvalError> {
    try_of(values.into_iter().map(Ok), ty)
}

pub(super) fn try_of(values: impl IntoIterator<Item = Outcome>, ty: Type) -> Outcome {
    let mut array = String::from("{");
    for value in values {
        let value = value?;
        budget::spend(1)?;
        array.extend((array.len() > 1).then_some(','));
        let is_null = value.is_null();
        let text = match value.canonical(ty) {
            Value::Boolean(flag) => if flag { "t" } else { "f" }.into(),
            Value::Text(text) => text,
            other => other.to_string(),
        };
        let is_plain = !text.is_empty()
            && !text.eq_ignore_ascii_case("null")
            && !text.contains(|c| is_space(c) || "{},\"\\".contains(c));
        match is_null || is_plain {
            true => array += &text,
            false => array += &format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        }
        check_length(array.len())?;
    }
    Ok(Value::Text(array + "}"))
}

pub(super) fn texts(array: &str) -> Outcome<Vec<Option<String>>> {
    let text = |value| if let Value::Text(text) = value { Some(text) } else { None };
    Ok(elements(array, Text)?.into_iter().map(text).collect())
}

/// `value op ANY (array)`.
pub(super) fn any(value: &Value, comparison: Comparison, array: &Value, ty: Type) -> Outcome {
    let Value::Text(array) = array else { return Ok(Value::Null) };
    let mut outcome = Value::Boolean(false);
    for element in elements(array, ty)? {
        if value.is_null() || element.is_null() {
            outcome = Value::Null;
        } else if comparison.holds(value.cmp(&element)) {
            return Ok(Value::Boolean(true));
        }
    }
    Ok(outcome)
}

/// For each element of the second array, whether the first has it.
fn shared(a: Args<'_>) -> Outcome<Vec<bool>> {
    let own = BTreeSet::from_iter(texts(a.text(0)?)?.into_iter().flatten());
    Ok(texts(a.text(1)?)?.into_iter().map(|it| it.is_some_and(|it| own.contains(&it))).collect())
}

/// An empty array has no bounds, and no array has a second dimension.
fn bound(a: Args<'_>, of_length: fn(i64) -> i64) -> Outcome {
    Ok(match (texts(a.text(0)?)?.len(), a.integer(1)?) {
        (length @ 1.., 1) => Value::Integer(of_length(length as i64)),
        _ => Value::Null,
    })
}
