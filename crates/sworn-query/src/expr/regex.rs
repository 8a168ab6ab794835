//! The functions that match regular expressions. A search takes time linear in the text.
//!
//! `regex-lite` gives the first match that it comes to, and PostgreSQL the longest or the shortest.
//! Where those can differ, a second search finds out whether they do.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use regex_lite::{Captures, Regex, RegexBuilder};
use sworn_types::Type::{Boolean, Integer, Text};
use sworn_types::Value;

use super::builtin::{Args, Builtin, Outcome, append, text, text_or_null};
use super::pattern::{TOO_LARGE, Translator, of_similar};
use super::{EvalError, array};
use crate::budget;

const MAX_PATTERN_BYTES: usize = 2000;
const MAX_CACHE_BYTES: usize = 8 << 20;
/// The most text that the second searches of one call may read, as each reads all that is left.
const MAX_REREAD_BYTES: usize = 16 << 20;
const AMBIGUOUS: EvalError = EvalError::Other(
    "this regular expression matches some text in several ways; put longer alternatives first, and do not mix * with *?",
);

pub(super) const ALL: &[Builtin] = &[
    Builtin::new("regexp_count", &[Text, Text, Integer, Text], Integer, |a| {
        let mut search = Search::new(a, a.optional_text(3), a.optional_integer(2))?;
        let mut count = 0;
        while search.next()?.is_some() {
            count += 1;
        }
        Ok(Value::Integer(count))
    })
    .optional(2)
    .by_rules(),
    // This is DuckDB's, which takes the first match, and gives empty text for none.
    Builtin::new("regexp_extract", &[Text, Text, Integer], Text, |a| {
        let search = Search::new(a, None, None)?;
        let group = usize::try_from(a.optional_integer(2).unwrap_or(0)).ok();
        let group = group.filter(|group| *group < search.pattern.regex.captures_len());
        let group = group.ok_or(EvalError::Other("the regular expression has no such group"))?;
        let found = search.pattern.regex.captures(search.text).and_then(|all| all.get(group));
        text(found.map_or("", |found| found.as_str()))
    })
    .optional(1)
    .by_rules(),
    Builtin::new("regexp_like", &[Text; 3], Boolean, |a| {
        let search = Search::new(a, a.optional_text(2), None)?;
        Ok(Value::Boolean(search.pattern.regex.is_match(search.text)))
    })
    .optional(1)
    .by_rules(),
    Builtin::new("regexp_match", &[Text; 3], Text, |a| {
        let Some(found) = Search::new(a, a.optional_text(2), None)?.next()? else {
            return Ok(Value::Null);
        };
        let groups =
            (found.first_group()..found.captures.len()).map(|at| text_or_null(found.group(at)?));
        array::try_of(groups, Text)
    })
    .optional(1)
    .giving_null()
    .of_kind(array::OF_TEXT)
    .by_rules(),
    Builtin::new("regexp_replace", &[Text; 4], Text, replace).optional(1).by_rules(),
    Builtin::new("regexp_split_to_array", &[Text; 3], Text, |a| {
        let mut search = Search::new(a, a.optional_text(2), None)?;
        let (whole, mut parts, mut done) = (search.text, Vec::new(), 0);
        while let Some(Found { range, .. }) = search.next()? {
            if range.start < whole.len() && range.end > done {
                parts.push(&whole[done..range.start]);
                done = range.end;
            }
        }
        array::try_of(parts.into_iter().chain([&whole[done..]]).map(text), Text)
    })
    .optional(1)
    .of_kind(array::OF_TEXT)
    .by_rules(),
    Builtin::new("regexp_substr", &[Text, Text, Integer, Integer, Text, Integer], Text, |a| {
        let mut search = Search::new(a, a.optional_text(4), a.optional_integer(2))?;
        let (nth @ 1.., Ok(group)) = (
            a.optional_integer(3).unwrap_or(1),
            usize::try_from(a.optional_integer(5).unwrap_or(0)),
        ) else {
            return Err(EvalError::Undefined("regexp_substr"));
        };
        let mut passed = 1;
        while let Some(found) = search.next()? {
            if passed == nth {
                return text_or_null(found.group(if group == 1 {
                    found.first_group()
                } else {
                    group
                })?);
            }
            passed += 1;
        }
        Ok(Value::Null)
    })
    .optional(4)
    .giving_null()
    .by_rules(),
    Builtin::new("similar_to_escape", &[Text; 2], Text, |a| {
        (a.text(0)?.len() <= MAX_PATTERN_BYTES).then_some(()).ok_or(TOO_LARGE)?;
        text(of_similar(a.text(0)?, a.optional_text(1).unwrap_or("\\").chars().next())?)
    })
    .optional(1),
];

struct Pattern {
    regex: Regex,
    wanted: Wanted,
    has_edges: bool,
    repeats: Vec<bool>,
    size: usize,
}

/// Which of the matches that start at one place PostgreSQL takes.
enum Wanted {
    First,
    Shortest,
    /// With what finds it in reversed text: up to the end, and up to one character before that.
    Longest([Regex; 2]),
}

impl Pattern {
    fn compile(pattern: &str, flags: &str) -> Outcome<Self> {
        let mut translator = Translator::new(pattern, flags)?;
        let whole = translator.translate()?;
        budget::spend(whole.size)?;
        let build = |source: &str| {
            RegexBuilder::new(source).size_limit(4 << 20).nest_limit(100).build().or(Err(TOO_LARGE))
        };
        let backward = |end| build(&format!("(?:{}){end}", whole.backward));
        let wanted = match whole.is_greedy.filter(|_| whole.branches) {
            None => Wanted::First,
            Some(false) => Wanted::Shortest,
            Some(true) => Wanted::Longest([backward(r"\z")?, backward(r"(?s:.)\z")?]),
        };
        let regex = build(&whole.forward)?;
        // A search keeps each group's place for each state.
        let size = whole.size.saturating_mul(regex.captures_len());
        (size <= MAX_CACHE_BYTES).then_some(()).ok_or(TOO_LARGE)?;
        Ok(Self {
            regex,
            wanted,
            has_edges: translator.has_edges,
            repeats: translator.repeats,
            size,
        })
    }

    fn cached(pattern: &str, flags: &str) -> Outcome<Rc<Self>> {
        type Cache = (BTreeMap<(String, String), Rc<Pattern>>, usize);
        thread_local!(static CACHE: RefCell<Cache> = RefCell::default());
        (pattern.len() + flags.len() <= MAX_PATTERN_BYTES).then_some(()).ok_or(TOO_LARGE)?;
        let key = (pattern.to_owned(), flags.to_owned());
        if let Some(known) = CACHE.with_borrow(|(known, _)| known.get(&key).cloned()) {
            return Ok(known);
        }
        let compiled = Rc::new(Self::compile(pattern, flags)?);
        CACHE.with_borrow_mut(|cache| {
            if cache.1 > MAX_CACHE_BYTES {
                *cache = Cache::default();
            }
            cache.1 += compiled.size + 2 * MAX_PATTERN_BYTES;
            cache.0.insert(key, compiled.clone());
        });
        Ok(compiled)
    }
}

/// The matches of a call's second argument in its first.
struct Search<'a> {
    text: &'a str,
    pattern: Rc<Pattern>,
    /// Where the next may start, unless the text is used up.
    from: Option<usize>,
    reread: usize,
}

struct Found<'a> {
    text: &'a str,
    range: Range<usize>,
    /// Those of the first match, which may end elsewhere.
    captures: Captures<'a>,
    pattern: Rc<Pattern>,
}

impl<'a> Search<'a> {
    fn new(a: Args<'a>, flags: Option<&str>, start: Option<i64>) -> Outcome<Self> {
        let (text, pattern) = (a.text(0)?, Pattern::cached(a.text(1)?, flags.unwrap_or_default())?);
        budget::spend(text.len().saturating_mul(pattern.size) / 256)?;
        if pattern.has_edges && text.contains(|c: char| !c.is_ascii() && c.is_alphabetic()) {
            return Err(EvalError::Other(
                "\\y, \\m and \\M work only in text whose letters are ASCII",
            ));
        }
        let skipped = usize::try_from(start.unwrap_or(1).saturating_sub(1));
        let skipped = skipped.or(Err(EvalError::Other("a search starts at 1 or later")))?;
        let from = text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(skipped);
        Ok(Self { text, pattern, from, reread: 0 })
    }

    fn next(&mut self) -> Outcome<Option<Found<'a>>> {
        let (text, regex) = (self.text, &self.pattern.regex);
        let Some(captures) = self.from.and_then(|from| regex.captures_at(text, from)) else {
            return Ok(None);
        };
        let mut range = captures.get(0).ok_or(EvalError::Mistyped)?.range();
        budget::spend(1 + (text.len() - range.start) / 16)?;
        match &self.pattern.wanted {
            Wanted::Shortest if regex.shortest_match_at(text, range.start) != Some(range.end) => {
                return Err(AMBIGUOUS);
            }
            Wanted::Longest(backward) if range.end < text.len() => {
                self.reread += text.len() - range.start;
                if self.reread > MAX_REREAD_BYTES {
                    return Err(EvalError::Other(
                        "this text has too many matches of a regular expression with groups or |",
                    ));
                }
                let before = text[..range.start].chars().next_back();
                let reversed = String::from_iter(text[range.start..].chars().rev().chain(before));
                let longest = backward[usize::from(before.is_some())].find(&reversed);
                range.end = text.len() - longest.ok_or(AMBIGUOUS)?.start();
            }
            _ => {}
        }
        self.from = match range.is_empty() {
            true => text[range.end..].chars().next().map(|next| range.end + next.len_utf8()),
            false => Some(range.end),
        };
        Ok(Some(Found { text, range, captures, pattern: self.pattern.clone() }))
    }
}

impl<'a> Found<'a> {
    /// The first group, or the whole match if there is none.
    fn first_group(&self) -> usize {
        usize::from(self.captures.len() > 1)
    }

    fn group(&self, index: usize) -> Outcome<Option<&'a str>> {
        let is_first = self.captures.get(0).is_some_and(|whole| whole.end() == self.range.end);
        match index {
            0 => Ok(Some(&self.text[self.range.clone()])),
            _ if self.pattern.repeats.get(index) == Some(&true) => {
                Err(EvalError::Other("a repeated group cannot be captured; write it as (?:…)"))
            }
            _ if is_first => Ok(self.captures.get(index).map(|group| group.as_str())),
            _ => Err(AMBIGUOUS),
        }
    }
}

fn replace(a: Args<'_>) -> Outcome {
    let flags = a.optional_text(3).unwrap_or_default();
    let mut search = Search::new(a, Some(&flags.replace('g', "")), None)?;
    let (mut result, mut done) = (String::new(), 0);
    while let Some(found) = search.next()? {
        append(&mut result, &search.text[done..found.range.start])?;
        done = found.range.end;
        let mut rest = a.text(2)?;
        budget::spend(rest.len() / 16)?;
        while let Some((before, after)) = rest.split_once('\\') {
            let (part, used) = match after.bytes().next() {
                Some(digit @ b'1'..=b'9') => (found.group(usize::from(digit - b'0'))?, 1),
                Some(b'&') => (found.group(0)?, 1),
                next => (Some("\\"), usize::from(next == Some(b'\\'))),
            };
            append(&mut result, before)?;
            append(&mut result, part.unwrap_or_default())?;
            rest = &after[used..];
        }
        append(&mut result, rest)?;
        if !flags.contains('g') {
            break;
        }
    }
    text(result + &search.text[done..])
}
