//! Text functions. Positions count characters from 1.

use sworn_types::Value;

use super::EvalError;
use crate::budget::{self, Stopped};

/// The longest text that an expression may build, in bytes.
const MAX_BYTES: usize = 4 << 20;
const TOO_LONG: EvalError = EvalError::OutOfRange("text, which is at most 4 MiB");

pub(super) fn check_length(bytes: usize) -> Result<(), EvalError> {
    if bytes > MAX_BYTES { Err(TOO_LONG) } else { Ok(()) }
}

/// Matching takes up to the product of a pattern's length and the text's.
const MAX_PATTERN_BYTES: usize = 1000;
pub(super) const LONG_PATTERN: EvalError =
    EvalError::OutOfRange("a pattern of LIKE or trim, which is at most 1000 bytes");

pub(super) fn is_short(pattern: &Value) -> bool {
    !matches!(pattern, Value::Text(pattern) if pattern.len() > MAX_PATTERN_BYTES)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Run,
    One,
    Exactly(char),
}

/// Takes the first symbol off a `LIKE` pattern.
fn next_symbol(pattern: &mut std::str::Chars<'_>, escape: Option<char>) -> Option<Symbol> {
    Some(match pattern.next()? {
        c if Some(c) == escape => Symbol::Exactly(pattern.next().unwrap_or(c)),
        '%' => Symbol::Run,
        '_' => Symbol::One,
        c => Symbol::Exactly(c),
    })
}

/// Only the latest `%` is ever retried, so the time is at most the product of the lengths.
pub(super) fn like(
    text: &str,
    pattern: &str,
    escape: Option<char>,
    any_case: bool,
) -> Result<bool, Stopped> {
    if !any_case && !pattern.contains(|c| c == '_' || Some(c) == escape) {
        return Ok(has_parts(text, pattern));
    }
    let same =
        |a: char, b: char| a == b || any_case && a.to_lowercase().next() == b.to_lowercase().next();
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    let mut retry = None;
    loop {
        let symbol = next_symbol(&mut pattern, escape);
        if symbol == Some(Symbol::Run) {
            retry = Some((text.clone(), pattern.clone()));
            continue;
        }
        match (symbol, text.next(), &mut retry) {
            (None, None, _) => return Ok(true),
            (Some(Symbol::One), Some(_), _) => {}
            (Some(Symbol::Exactly(wanted)), Some(found), _) if same(wanted, found) => {}
            (_, Some(_), Some((from, after_run))) => {
                budget::spend(1)?;
                from.next();
                (text, pattern) = (from.clone(), after_run.clone());
            }
            _ => return Ok(false),
        }
    }
}

/// `LIKE`, for a pattern whose only special character is `%`.
fn has_parts(text: &str, pattern: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('%') else { return text == pattern };
    let (middle, last) = rest.rsplit_once('%').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    // `contains` is much faster than a search that says where, and most text has no match.
    let after = |text: &'_ str, at: usize, part: &str| {
        let rest = Some(&text[at..]).filter(|rest| rest.contains(part))?;
        Some(at + rest.find(part)? + part.len())
    };
    inside.is_some_and(|text| {
        middle.split('%').try_fold(0, |at, part| after(text, at, part)).is_some()
    })
}

/// The text before the `%` of a pattern that only tests how text starts.
pub(crate) fn literal_prefix(pattern: &str, escape: Option<char>) -> Option<String> {
    let (mut pattern, mut prefix) = (pattern.chars(), String::new());
    loop {
        match next_symbol(&mut pattern, escape)? {
            Symbol::Exactly(c) => prefix.push(c),
            Symbol::Run if pattern.as_str().is_empty() => return Some(prefix),
            _ => return None,
        }
    }
}

pub(super) fn concat(parts: &[Value]) -> Result<Value, EvalError> {
    let mut joined = String::new();
    for part in parts {
        match part {
            Value::Text(part) if joined.len() + part.len() > MAX_BYTES => return Err(TOO_LONG),
            Value::Text(part) => joined.push_str(part),
            _ => return Err(EvalError::Mistyped),
        }
    }
    Ok(Value::Text(joined))
}

pub(super) fn substring(text: &str, from: i64, count: Option<i64>) -> Result<Value, EvalError> {
    let end = match count {
        Some(..0) => return Err(EvalError::Undefined("substring with a negative length")),
        Some(count) => from.saturating_add(count),
        None => i64::MAX,
    };
    Ok(Value::Text(
        (1..end).zip(text.chars()).filter(|(at, _)| *at >= from).map(|(_, c)| c).collect(),
    ))
}

/// `left` and `right`: `count` characters from one side, or all but `-count`.
pub(super) fn keep(text: &str, side: Side, count: i64) -> String {
    let length = text.chars().count() as i64;
    let kept = if count < 0 { length + count } else { count }.clamp(0, length);
    let skipped = if side == Side::Left { 0 } else { length - kept };
    text.chars().skip(skipped as usize).take(kept as usize).collect()
}

/// `lpad` and `rpad`: the text cut or filled to `length` characters.
pub(super) fn pad(text: &str, side: Side, length: i64, fill: &str) -> Result<Value, EvalError> {
    let length =
        usize::try_from(length.max(0)).ok().filter(|&it| it <= MAX_BYTES).ok_or(TOO_LONG)?;
    let kept: String = text.chars().take(length).collect();
    let padding: String = fill.chars().cycle().take(length - kept.chars().count()).collect();
    (kept.len() + padding.len() <= MAX_BYTES).then_some(()).ok_or(TOO_LONG)?;
    Ok(Value::Text(if side == Side::Left { padding + &kept } else { kept + &padding }))
}

pub(super) fn trim<'a>(text: &'a str, side: Option<Side>, set: &str) -> &'a str {
    let in_set = |c| set.contains(c);
    match side {
        Some(Side::Left) => text.trim_start_matches(in_set),
        Some(Side::Right) => text.trim_end_matches(in_set),
        None => text.trim_matches(in_set),
    }
}

pub(super) fn replace(text: &str, from: &str, to: &str) -> Result<Value, EvalError> {
    if from.is_empty() {
        return Ok(Value::Text(text.into()));
    }
    let count = text.matches(from).count();
    match (text.len() - count * from.len()).saturating_add(count.saturating_mul(to.len())) {
        ..=MAX_BYTES => Ok(budget::spend(count / 8).map(|()| Value::Text(text.replace(from, to)))?),
        _ => Err(TOO_LONG),
    }
}

pub(super) fn position(text: &str, part: &str) -> i64 {
    text.find(part).map_or(0, |at| text[..at].chars().count() as i64 + 1)
}

/// Field number `part`, which counts from the end if it is negative.
pub(super) fn split_part(text: &str, by: &str, part: i64) -> Result<Value, EvalError> {
    let mut fields = if by.is_empty() { vec![text] } else { text.split(by).collect() };
    if part < 0 {
        fields.reverse();
    }
    let index =
        part.unsigned_abs().checked_sub(1).ok_or(EvalError::Undefined("split_part of field 0"))?;
    let field = usize::try_from(index).ok().and_then(|index| fields.get(index));
    Ok(Value::Text(field.copied().unwrap_or_default().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition of `LIKE`, which takes exponential time.
    fn by_definition(text: &[u8], pattern: &[u8]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            ([b'%', rest @ ..], _) => {
                (0..=text.len()).any(|skip| by_definition(&text[skip..], rest))
            }
            ([symbol, rest @ ..], [c, text @ ..]) => {
                (*symbol == b'_' || symbol == c) && by_definition(text, rest)
            }
            _ => false,
        }
    }

    #[test]
    fn like_agrees_with_its_definition() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut word = |from: &str| {
            (0..rng.usize(..7))
                .filter_map(|_| rng.choice(from.as_bytes()))
                .map(|&b| b as char)
                .collect::<String>()
        };
        for _ in 0..20_000 {
            let (text, pattern) = (word("ab"), word("ab%_"));
            assert_eq!(
                like(&text, &pattern, None, false).unwrap(),
                by_definition(text.as_bytes(), pattern.as_bytes()),
                "{text} {pattern}"
            );
        }
    }
}
