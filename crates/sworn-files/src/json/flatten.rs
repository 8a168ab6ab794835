//! The members of JSON objects, as the values of dotted columns.

use std::borrow::Cow;
use std::{fmt, mem};

use serde::de::{self, Deserializer as _};
use serde_json::value::RawValue;

use super::stencil::Stencil;
use crate::error::Problem;
use crate::limits::MAX_DEPTH;
use crate::names::{self, Names};
use crate::record::Visitor;
use crate::rules::Rules;
use crate::value::{Hint, Raw};

/// Turns the objects of one chunk into values of columns.
pub(super) struct Flattener<'a> {
    rules: &'a Rules,
    /// The members of all the open objects, outermost first.
    members: Vec<(Cow<'a, str>, &'a str)>,
    /// The keys that lead to the current member, joined by dots.
    path: String,
    paths: Names,
    /// By the path's number.
    uses: Vec<Use>,
    /// The path that comes next if this row has the same keys as the first.
    expected: usize,
    /// Counted from 1.
    row: usize,
    /// Of the last row that was parsed in full.
    pub(super) stencil: Stencil<'a>,
}

/// What is known of a path.
#[derive(Clone, Default)]
struct Use {
    /// `None` while the path has only led to other paths.
    column: Option<usize>,
    last_row: usize,
    /// How that row had it, if in another case than the first did.
    variant: Option<String>,
}

impl<'a> Flattener<'a> {
    pub(super) fn new(rules: &'a Rules) -> Self {
        let (members, path, paths, uses, stencil) = Default::default();
        Self { rules, members, path, paths, uses, expected: 0, row: 0, stencil }
    }

    pub(super) fn row(&mut self, json: &'a str, visitor: &mut impl Visitor) -> Result<(), Problem> {
        if !json.starts_with('{') {
            return Err(Problem::Json("this is not an object".to_owned()));
        }
        self.stencil.trace(json);
        self.path.clear();
        self.expected = 0;
        self.row += 1;
        self.object(json, 1, visitor)
    }

    fn object(
        &mut self,
        json: &'a str,
        depth: usize,
        visitor: &mut impl Visitor,
    ) -> Result<(), Problem> {
        let outer = self.members.len();
        let mut parser = serde_json::Deserializer::from_str(json);
        let parsed = parser.deserialize_map(Members(&mut self.members)).and_then(|()| parser.end());
        parsed.map_err(|error| explain(json, error))?;

        let prefix = self.path.len();
        for index in outer..self.members.len() {
            let (key, value) = mem::take(&mut self.members[index]);
            self.path.truncate(prefix);
            self.path.push_str(&key);
            self.member(value, depth, visitor)?;
        }
        self.members.truncate(outer);
        Ok(())
    }

    /// Visits the value at the current path, which lies inside `depth` objects.
    fn member(
        &mut self,
        json: &'a str,
        depth: usize,
        visitor: &mut impl Visitor,
    ) -> Result<(), Problem> {
        let path = self.claim_path()?;
        let value = match json.as_bytes() {
            [b'{' | b'[', ..] if depth + nesting(json) > MAX_DEPTH => return Err(Problem::TooDeep),
            [b'{', inside @ .., b'}'] if !inside.trim_ascii().is_empty() => {
                self.path.push('.');
                return self.object(json, depth + 1, visitor);
            }
            [b'{', ..] | b"null" => None,
            [b'"', ..] => Some((unquote(json)?, Hint::String)),
            [b'[', ..] => Some((Cow::Borrowed(json), Hint::String)),
            _ => Some((Cow::Borrowed(json), Hint::Typed)),
        };
        let column = match self.uses[path].column {
            Some(column) => column,
            None => {
                *self.uses[path].column.insert(visitor.column(self.rules.column_of(&self.path))?)
            }
        };
        self.stencil.cut(json, column);
        value.map_or(Ok(()), |(text, hint)| visitor.value(column, Raw { text: &text, hint }))
    }

    /// The number of the current path, unless this row has had it already.
    fn claim_path(&mut self) -> Result<usize, Problem> {
        let (mut path, name, mut variant) = (self.expected, self.rules.column_of(&self.path), None);
        if self.paths.list().get(path).is_none_or(|expected| expected != name) {
            names::check_length(name)?;
            path = self.paths.add(name);
            self.uses.resize(self.paths.list().len(), Use::default());
            variant = (self.paths.list()[path] != name).then(|| name.to_owned());
        }
        self.expected = path + 1;
        let earlier = mem::replace(&mut self.uses[path].variant, variant);
        if mem::replace(&mut self.uses[path].last_row, self.row) != self.row {
            return Ok(path);
        }
        Err(match earlier.unwrap_or_else(|| self.paths.list()[path].clone()) {
            earlier if earlier == name => Problem::RepeatedName(earlier),
            earlier => Problem::Twins([earlier, name.to_owned()]),
        })
    }
}

/// The text of a JSON string.
fn unquote(json: &str) -> Result<Cow<'_, str>, Problem> {
    Ok(match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if !text.contains('\\') => Cow::Borrowed(text),
        _ => Cow::Owned(serde_json::from_str(json)?),
    })
}

/// The most objects and arrays that are open at once in valid JSON.
fn nesting(json: &str) -> usize {
    let (mut open, mut most, mut in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) => open += 1,
            (b'}' | b']', false) => open -= 1,
            _ => {}
        }
        most = most.max(open);
    }
    most
}

/// Python writes `NaN` and `Infinity`, of which the parser says only that it expected a value.
fn explain(json: &str, error: serde_json::Error) -> Problem {
    let line = json.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
        Some(word) => Problem::NotJson(word),
        None => error.into(),
    }
}

impl From<serde_json::Error> for Problem {
    /// Drops the parser's position, which counts from the start of a value and not of the file.
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            return Self::Json("the object is not closed".to_owned());
        }
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Self::Json(format!("invalid JSON: {cause}"))
    }
}

/// Collects an object's keys, and its values as JSON text, so that no number is rounded.
struct Members<'m, 'a>(&'m mut Vec<(Cow<'a, str>, &'a str)>);

/// Borrows from the line, unless it has escapes.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> de::Visitor<'a> for Members<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: de::MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(())
    }
}
