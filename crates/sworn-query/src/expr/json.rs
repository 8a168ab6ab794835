//! JSON, held as text. A part of a document keeps its spelling, so no number loses a digit.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use sworn_types::Type::{Boolean, Integer, Text};
use sworn_types::{Decimal, Value};

use super::builtin::{Args, Builtin, Outcome, join, text, text_or_null};
use super::{EvalError, array};
use crate::{Kind, budget};

const MALFORMED: EvalError =
    EvalError::Other("this text is not JSON; CASE WHEN x IS JSON THEN … END passes over such text");
/// Each level is read again, so this bounds time as well as the stack.
const MAX_DEPTH: usize = 64;
const TOO_DEEP: EvalError = EvalError::Other("JSON can be followed at most 64 levels deep");

pub(super) const ALL: &[Builtin] = &[
    Builtin::new("as json", &[Text], Text, |a| checked(a.text(0)?).and(text(a.text(0)?)))
        .of_kind(Kind::Json),
    Builtin::new("as jsonb", &[Text], Text, |a| text(canonical(checked(a.text(0)?)?, 0)?))
        .of_kind(Kind::Jsonb),
    Builtin::new("json as text", &[Text], Text, |a| unquoted(a.text(0)?)).giving_null(),
    Builtin::new("json at index", &[Text, Integer], Text, |a| match Node::of(a.text(0)?)? {
        Node::Array(items) => text_or_null(item(&items, a.integer(1)?)),
        _ => Ok(Value::Null),
    })
    .giving_null(),
    Builtin::new("json at key", &[Text, Text], Text, |a| match Node::of(a.text(0)?)? {
        Node::Object(members) => text_or_null(members.get(a.text(1)?).map(|it| it.get())),
        _ => Ok(Value::Null),
    })
    .giving_null(),
    Builtin::new("json at path", &[Text, Text], Text, at_path).giving_null(),
    Builtin::new("json contains", &[Text, Text], Boolean, |a| {
        contains(a.text(0)?, a.text(1)?, 0).map(Value::Boolean)
    }),
    Builtin::new("json is", &[Text, Text], Boolean, |a| {
        let wanted = a.text(1)?;
        Ok(Value::Boolean(checked(a.text(0)?).is_ok_and(|json| match type_of(json) {
            found @ ("array" | "object") => wanted == found || wanted == "value",
            _ => wanted == "scalar" || wanted == "value",
        })))
    }),
    Builtin::new("json names", &[Text], Text, |a| {
        let names = match Node::of(a.text(0)?)? {
            Node::Object(members) => return array::of(members.into_keys().map(Value::Text), Text),
            Node::Array(items) => items.into_iter().map(RawValue::get).collect(),
            Node::Scalar(json) => vec![json],
        };
        let strings = names.into_iter().filter(|json| json.starts_with('"'));
        array::of(strings.map(unquoted).collect::<Outcome<Vec<_>>>()?, Text)
    })
    .of_kind(array::OF_TEXT),
    Builtin::new("json of array", &[Text, Text], Text, |a| {
        let form = a.text(1)?;
        let items = array::texts(a.text(0)?)?.into_iter().map(|item| match item {
            Some(item) => written(&item, form),
            None => "null".into(),
        });
        text(format!("[{}]", join(items, ",")?))
    })
    .of_kind(Kind::Json),
    Builtin::new("json of scalar", &[Text, Text], Text, |a| text(written(a.text(0)?, a.text(1)?)))
        .of_kind(Kind::Json),
    Builtin::new("json_array_elements", &[Text], Text, |a| {
        array::of(items(a.text(0)?)?.into_iter().map(|it| Value::Text(it.get().into())), Text)
    })
    .of_kind(Kind::Array(Text, &Kind::Json)),
    Builtin::new("json_array_elements_text", &[Text], Text, |a| {
        let items = items(a.text(0)?)?.into_iter().map(|it| unquoted(it.get()));
        array::of(items.collect::<Outcome<Vec<_>>>()?, Text)
    })
    .of_kind(array::OF_TEXT),
    Builtin::new("json_array_length", &[Text], Integer, |a| {
        Ok(Value::Integer(items(a.text(0)?)?.len() as i64))
    }),
    Builtin::new("json_build_array", &[Text], Text, |a| {
        let items = (0..a.0.len()).map(|at| a.optional_text(at).unwrap_or("null"));
        text(format!("[{}]", join(items, ", ")?))
    })
    .variadic()
    .taking_null()
    .of_kind(Kind::Json),
    Builtin::new("json_build_object", &[Text], Text, |a| {
        let member = |at| {
            let key =
                a.optional_text(at).ok_or(EvalError::Other("a key of JSON cannot be null"))?;
            Ok(format!("{} : {}", quoted(key), a.optional_text(at + 1).unwrap_or("null")))
        };
        let members = (0..a.0.len()).step_by(2).map(member).collect::<Outcome<Vec<_>>>()?;
        text(format!("{{{}}}", join(members, ", ")?))
    })
    .variadic()
    .taking_null()
    .of_kind(Kind::Json),
    Builtin::new("json_object_keys", &[Text], Text, |a| {
        let Node::Object(members) = Node::of(a.text(0)?)? else {
            return Err(EvalError::Other("this JSON is not an object"));
        };
        // Each value is a slice of the document, so this is the order in which they are written.
        let mut members = Vec::from_iter(members);
        members.sort_by_key(|(_, value)| value.get().as_ptr());
        array::of(members.into_iter().map(|(key, _)| Value::Text(key)), Text)
    })
    .of_kind(array::OF_TEXT),
    Builtin::new("json_typeof", &[Text], Text, |a| text(type_of(checked(a.text(0)?)?))),
];

/// The top level of a document. Of members with one key, the last counts.
enum Node<'a> {
    Object(BTreeMap<String, &'a RawValue>),
    Array(Vec<&'a RawValue>),
    Scalar(&'a str),
}

impl<'a> Node<'a> {
    fn of(json: &'a str) -> Outcome<Self> {
        budget::spend(1 + json.len() / 16)?;
        match type_of(json.trim_start()) {
            "object" => serde_json::from_str(json).map(Self::Object).or(Err(MALFORMED)),
            "array" => serde_json::from_str(json).map(Self::Array).or(Err(MALFORMED)),
            _ => checked(json).map(Self::Scalar),
        }
    }
}

/// The document without the space around it, if it is one.
fn checked(json: &str) -> Outcome<&str> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get).or(Err(MALFORMED))
}

fn type_of(json: &str) -> &'static str {
    match json.bytes().next() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

fn items(json: &str) -> Outcome<Vec<&RawValue>> {
    match Node::of(json)? {
        Node::Array(items) => Ok(items),
        _ => Err(EvalError::Other("this JSON is not an array")),
    }
}

/// An index counts from 0, or from the end if it is negative.
fn item<'a>(items: &[&'a RawValue], index: i64) -> Option<&'a str> {
    let index = if index < 0 { index + items.len() as i64 } else { index };
    items.get(usize::try_from(index).ok()?).map(|item| item.get())
}

fn at_path(a: Args<'_>) -> Outcome {
    let (mut json, path) = (checked(a.text(0)?)?, array::texts(a.text(1)?)?);
    (path.len() <= MAX_DEPTH).then_some(()).ok_or(TOO_DEEP)?;
    for step in path {
        let found = match (Node::of(json)?, step) {
            (Node::Object(members), Some(key)) => members.get(&key).map(|it| it.get()),
            (Node::Array(items), Some(index)) => index.parse().ok().and_then(|at| item(&items, at)),
            _ => None,
        };
        let Some(found) = found else { return Ok(Value::Null) };
        json = found;
    }
    text(json)
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn unquoted(json: &str) -> Outcome {
    match type_of(json) {
        "null" => Ok(Value::Null),
        "string" => serde_json::from_str(json).map(Value::Text).or(Err(MALFORMED)),
        _ => text(json),
    }
}

/// The JSON of an SQL value, from its text and the `form` that its type has in JSON.
fn written(value: &str, form: &str) -> String {
    match form {
        "boolean" => value.starts_with('t').to_string(),
        "json" => value.into(),
        "number" if checked(value).is_ok() => value.into(),
        _ => quoted(value),
    }
}

/// As PostgreSQL writes `jsonb`.
fn canonical(json: &str, depth: usize) -> Outcome<String> {
    (depth <= MAX_DEPTH).then_some(()).ok_or(TOO_DEEP)?;
    let mut length = 0;
    let mut inner = |json: &RawValue| {
        let part = canonical(json.get(), depth + 1)?;
        length += part.len();
        super::text::check_length(length).map(|()| part)
    };
    Ok(match (Node::of(json)?, type_of(json)) {
        (Node::Object(members), _) => {
            let mut members = Vec::from_iter(members);
            members.sort_by_key(|(key, _)| key.len());
            let member =
                |(key, value): (String, _)| Ok(format!("{}: {}", quoted(&key), inner(value)?));
            format!(
                "{{{}}}",
                members.into_iter().map(member).collect::<Outcome<Vec<_>>>()?.join(", ")
            )
        }
        (Node::Array(items), _) => {
            format!("[{}]", items.into_iter().map(inner).collect::<Outcome<Vec<_>>>()?.join(", "))
        }
        (_, "string") => quoted(&unquoted(json)?.to_string()),
        (_, "number") => {
            Decimal::parse(json).ok_or(EvalError::OutOfRange("a decimal"))?.to_string()
        }
        _ => json.into(),
    })
}

/// `@>`, of two documents that are canonical.
fn contains(whole: &str, part: &str, depth: usize) -> Outcome<bool> {
    const MAX_WORK: usize = 1 << 26;
    (depth <= MAX_DEPTH).then_some(()).ok_or(TOO_DEEP)?;
    if whole.len().saturating_mul(part.len()) > MAX_WORK {
        return Err(EvalError::Other("these documents are too long for @>"));
    }
    let inside = |whole: &RawValue, part: &str| contains(whole.get(), part, depth + 1);
    let in_any = |items: &[&RawValue], part: &str| {
        items.iter().try_fold(false, |found, item| Ok(found || inside(item, part)?))
    };
    match (Node::of(whole)?, Node::of(part)?) {
        (Node::Object(members), Node::Object(wanted)) => {
            wanted.iter().try_fold(true, |so_far, (key, part)| {
                Ok(so_far && members.get(key).map_or(Ok(false), |it| inside(it, part.get()))?)
            })
        }
        (Node::Array(items), Node::Array(wanted)) => {
            wanted.iter().try_fold(true, |so_far, part| Ok(so_far && in_any(&items, part.get())?))
        }
        (Node::Array(items), Node::Scalar(part)) if depth == 0 => in_any(&items, part),
        (Node::Scalar(a), Node::Scalar(b)) => {
            Ok(a == b || Decimal::parse(a).is_some_and(|a| Some(a) == Decimal::parse(b)))
        }
        _ => Ok(false),
    }
}
