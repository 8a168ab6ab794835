//! Arrays of one dimension. Each is held as its literal, `{a,"b c",NULL}`, in one spelling, so that
//! equal arrays of one type are equal text.

use sworn_types::{Type, Value};

use super::{EvalError, parse_value, text};
use crate::budget;

const MALFORMED: EvalError =
    EvalError::Other("an array has one dimension, and is written as '{a,\"b c\",NULL}'");

fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// The elements of an array of `ty`.
pub(crate) fn elements(array: &str, ty: Type) -> Result<Vec<Value>, EvalError> {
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
pub(crate) fn of(values: impl IntoIterator<Item = Value>, ty: Type) -> Result<Value, EvalError> {
    let mut array = String::from("{");
    for value in values {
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
        text::check_length(array.len())?;
    }
    Ok(Value::Text(array + "}"))
}
