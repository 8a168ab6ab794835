//! PostgreSQL's regular expressions, put in the syntax of `regex-lite`.
//!
//! Nothing of a pattern is passed on as it is. What has no translation is an error.

use std::sync::OnceLock;

use super::EvalError;
use super::builtin::Outcome;

const MALFORMED: EvalError = EvalError::Other("this regular expression is malformed");
const UNSUPPORTED: EvalError = EvalError::Other(
    "a regular expression cannot look around, refer back or have this escape; \\y is the edge of a word",
);
pub(super) const TOO_LARGE: EvalError = EvalError::Other("this regular expression is too large");
const MAX_SIZE: usize = 1 << 20;
const MAX_DEPTH: usize = 20;

/// A pattern, or a part of one.
#[derive(Default)]
pub(super) struct Translation {
    pub(super) forward: String,
    /// What matches the same text from its end, with no captures.
    pub(super) backward: String,
    /// About how many bytes it compiles to.
    pub(super) size: usize,
    /// Whether it wants the longest match or the shortest, if it has a choice.
    pub(super) is_greedy: Option<bool>,
    /// Whether it has alternatives, a repeated group, or both kinds of repetition. Otherwise the
    /// first match that a search comes to is the one that is wanted.
    pub(super) branches: bool,
}

pub(super) struct Translator<'a> {
    rest: &'a str,
    any_case: bool,
    by_line: bool,
    /// Whether it tests for the edge of a word, which `regex-lite` knows only in ASCII.
    pub(super) has_edges: bool,
    /// For each group, whether it is repeated. PostgreSQL then shares text among the turns otherwise.
    pub(super) repeats: Vec<bool>,
}

/// What an escape or a member of a bracket stands for.
enum Member {
    One(char),
    Class(&'static str),
}

impl<'a> Translator<'a> {
    pub(super) fn new(pattern: &'a str, flags: &str) -> Outcome<Self> {
        let embedded = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
        let is_flags =
            |(own, _): &(&str, _)| !own.is_empty() && own.bytes().all(|c| c.is_ascii_alphabetic());
        let (own, rest) = embedded.filter(is_flags).unwrap_or(("", pattern));
        let mut this =
            Self { rest, any_case: false, by_line: false, has_edges: false, repeats: vec![false] };
        for flag in flags.chars().chain(own.chars()) {
            match flag {
                'i' | 'c' => this.any_case = flag == 'i',
                'n' | 'm' | 's' => this.by_line = flag != 's',
                _ => {
                    return Err(EvalError::Other(
                        "the flags are i, c, n, m and s, and g for regexp_replace",
                    ));
                }
            }
        }
        Ok(this)
    }

    pub(super) fn translate(&mut self) -> Outcome<Translation> {
        let whole = self.alternatives(0)?;
        if self.rest.is_empty() { Ok(whole) } else { Err(MALFORMED) }
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Outcome<char> {
        let next = self.rest.chars().next().ok_or(MALFORMED)?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn until(&mut self, end: &str) -> Outcome<&'a str> {
        let (taken, rest) = self.rest.split_once(end).ok_or(MALFORMED)?;
        self.rest = rest;
        Ok(taken)
    }

    fn alternatives(&mut self, depth: usize) -> Outcome<Translation> {
        let mut all = Translation::default();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let next = match self.take("|") {
                true => {
                    (all.is_greedy, all.branches) = (Some(true), true);
                    Translation::of("|", "|")
                }
                false => self.piece(depth)?,
            };
            all.forward += &next.forward;
            all.backward.insert_str(0, &next.backward);
            all.size += next.size;
            all.branches |=
                next.branches || all.is_greedy.zip(next.is_greedy).is_some_and(|(a, b)| a != b);
            all.is_greedy = all.is_greedy.or(next.is_greedy);
            (all.size <= MAX_SIZE).then_some(()).ok_or(TOO_LARGE)?;
        }
        Ok(all)
    }

    fn is_at_bound(&self) -> bool {
        self.rest.strip_prefix('{').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// A constraint, or an atom with its quantifier.
    fn piece(&mut self, depth: usize) -> Outcome<Translation> {
        let (start, end) = if self.by_line { ("(?m:^)", "(?m:$)") } else { (r"\A", r"\z") };
        let (opens, closes) = (r"\b{start}", r"\b{end}");
        for (written, forward, backward) in [
            ("^", start, end),
            ("$", end, start),
            (r"\A", r"\A", r"\z"),
            (r"\Z", r"\z", r"\A"),
            (r"\y", r"\b", r"\b"),
            (r"\Y", r"\B", r"\B"),
            (r"\m", opens, closes),
            (r"\M", closes, opens),
        ] {
            if self.take(written) {
                self.has_edges |= forward.contains(['b', 'B']);
                return Ok(Translation::of(forward, backward));
            }
        }
        let (is_group, first_group) = (self.rest.starts_with('('), self.repeats.len());
        let mut atom = self.atom(depth)?;
        let (quantifier, times, is_fixed) = if self.is_at_bound() {
            let bounds = &self.until("}")?[1..];
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
            let count = |digits: &str| digits.parse::<u8>().or(Err(MALFORMED));
            let times = count(if most.is_empty() { least } else { most })?;
            (count(least)? <= times && !bounds.contains('+')).then_some(()).ok_or(MALFORMED)?;
            (format!("{{{bounds}}}"), usize::from(times.max(1)), !bounds.contains(','))
        } else if self.rest.starts_with(['*', '+', '?']) {
            (self.next()?.into(), 1, false)
        } else {
            return Ok(atom);
        };
        let is_greedy = !self.take("?");
        if quantifier != "?" || !is_greedy {
            self.repeats[first_group..].fill(true);
        }
        atom.backward += &quantifier;
        atom.forward += &(quantifier + if is_greedy { "" } else { "?" });
        let is_greedy = if is_fixed { atom.is_greedy } else { Some(is_greedy) };
        Ok(Translation { size: atom.size * times, is_greedy, branches: is_group, ..atom })
    }

    fn atom(&mut self, depth: usize) -> Outcome<Translation> {
        if self.is_at_bound() {
            return Err(MALFORMED);
        }
        let set = match self.next()? {
            '(' if depth == MAX_DEPTH => return Err(TOO_LARGE),
            '(' => {
                let open = if self.take("?:") { "(?:" } else { "(" };
                if open == "(" && self.rest.starts_with('?') {
                    return Err(UNSUPPORTED);
                }
                self.repeats.extend((open == "(").then_some(false));
                let inner = self.alternatives(depth + 1)?;
                self.take(")").then_some(()).ok_or(MALFORMED)?;
                let (forward, backward) =
                    (format!("{open}{})", inner.forward), format!("(?:{})", inner.backward));
                return Ok(Translation { forward, backward, size: inner.size + 64, ..inner });
            }
            '*' | '+' | '?' => return Err(MALFORMED),
            '.' => if self.by_line { "." } else { "(?s:.)" }.into(),
            '[' => self.bracket()?,
            '\\' => {
                let member = self.escape()?;
                format!("[{}]", self.spell(&member))
            }
            c => format!("[{}]", self.spell(&Member::One(c))),
        };
        Ok(Translation::of(&set, &set))
    }

    fn bracket(&mut self) -> Outcome<String> {
        let mut set = String::from(match self.take("^") {
            true if self.by_line => r"[^\n",
            true => "[^",
            false => "[",
        });
        loop {
            let member = self.member()?;
            if !self.rest.starts_with("-]") && self.take("-") {
                let (Member::One(from), Member::One(to)) = (member, self.member()?) else {
                    return Err(MALFORMED);
                };
                if from > to || self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                    return Err(MALFORMED);
                }
                set += &format!("{}-{}", code(from), code(to));
                if self.any_case {
                    (u32::from(to) - u32::from(from) < 2000).then_some(()).ok_or(TOO_LARGE)?;
                    set.extend((from..=to).flat_map(other_cases).map(code));
                }
            } else {
                set += &self.spell(&member);
            }
            (set.len() <= MAX_SIZE).then_some(()).ok_or(TOO_LARGE)?;
            if self.take("]") {
                return Ok(set + "]");
            }
        }
    }

    fn member(&mut self) -> Outcome<Member> {
        match self.next()? {
            '[' if self.take(":") => match self.until(":]")? {
                "upper" | "lower" if self.any_case => class("alpha", false),
                name => class(name, false),
            },
            '[' if self.rest.starts_with(['.', '=']) => Err(UNSUPPORTED),
            '\\' => self.escape(),
            c => Ok(Member::One(c)),
        }
    }

    fn escape(&mut self) -> Outcome<Member> {
        Ok(Member::One(match self.next()? {
            c @ ('d' | 'D') => return class("digit", c == 'D'),
            c @ ('s' | 'S') => return class("space", c == 'S'),
            c @ ('w' | 'W') => return class("word", c == 'W'),
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            c @ ('x' | 'u' | 'U') => {
                let run = self.rest.bytes().take_while(u8::is_ascii_hexdigit).count();
                let length = match c {
                    'u' => 4,
                    'U' => 8,
                    _ => run,
                };
                (length <= run).then_some(()).ok_or(MALFORMED)?;
                let (digits, rest) = self.rest.split_at(length);
                self.rest = rest;
                u32::from_str_radix(digits, 16).ok().and_then(char::from_u32).ok_or(MALFORMED)?
            }
            c if c.is_alphanumeric() => return Err(UNSUPPORTED),
            c => c,
        }))
    }

    /// A member, as it is written between brackets.
    fn spell(&self, member: &Member) -> String {
        match *member {
            Member::One(c) => {
                other_cases(c).filter(|_| self.any_case).chain([c]).map(code).collect()
            }
            Member::Class(ranges) => ranges.into(),
        }
    }
}

impl Translation {
    fn of(forward: &str, backward: &str) -> Self {
        let size = 32 + forward.len();
        Self { forward: forward.into(), backward: backward.into(), size, ..Self::default() }
    }
}

fn code(c: char) -> String {
    if c.is_ascii() || c.is_whitespace() { format!("\\x{{{:x}}}", u32::from(c)) } else { c.into() }
}

fn other_cases(c: char) -> impl Iterator<Item = char> {
    let (lower, upper) = (c.to_lowercase(), c.to_uppercase());
    let (has_lower, has_upper) = (lower.len() == 1, upper.len() == 1);
    let both = lower.filter(move |_| has_lower).chain(upper.filter(move |_| has_upper));
    both.filter(move |other| *other != c)
}

/// The ranges of a named class, or of all that is not in it, by the rules of Unicode.
fn class(name: &str, is_negated: bool) -> Outcome<Member> {
    fn is_alnum(c: char) -> bool {
        c.is_alphabetic() || c.is_ascii_digit()
    }
    fn is_space(c: char) -> bool {
        c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
    }
    type Test = fn(char) -> bool;
    const CLASSES: [(&str, Test); 14] = [
        ("alnum", is_alnum),
        ("alpha", char::is_alphabetic),
        ("ascii", |c| c.is_ascii()),
        ("blank", |c| c == ' ' || c == '\t'),
        ("cntrl", char::is_control),
        ("digit", |c| c.is_ascii_digit()),
        ("graph", |c| !c.is_control() && !is_space(c)),
        ("lower", char::is_lowercase),
        ("print", |c| !c.is_control()),
        ("punct", |c| !c.is_control() && !is_space(c) && !is_alnum(c)),
        ("space", is_space),
        ("upper", char::is_uppercase),
        ("word", |c| is_alnum(c) || c == '_'),
        ("xdigit", |c| c.is_ascii_hexdigit()),
    ];
    static RANGES: [[OnceLock<String>; 2]; 14] = [const { [const { OnceLock::new() }; 2] }; 14];
    let index = CLASSES.iter().position(|(own, _)| *own == name).ok_or(MALFORMED)?;
    Ok(Member::Class(RANGES[index][usize::from(is_negated)].get_or_init(|| {
        let mut ranges: Vec<(char, char)> = Vec::new();
        for c in ('\0'..=char::MAX).filter(|c| CLASSES[index].1(*c) != is_negated) {
            match ranges.last_mut() {
                Some((_, last)) if u32::from(*last) + 1 == u32::from(c) => *last = c,
                _ => ranges.push((c, c)),
            }
        }
        ranges.into_iter().map(|(from, to)| format!("{}-{}", code(from), code(to))).collect()
    })))
}

/// The regular expression that a pattern of `SIMILAR TO` stands for.
pub(super) fn of_similar(pattern: &str, escape: Option<char>) -> Outcome<String> {
    let (mut regex, mut chars, mut in_bracket) = (String::from("^(?:"), pattern.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => {
                regex.extend(['\\', chars.next().filter(|c| *c != '"').ok_or(MALFORMED)?])
            }
            ']' if regex.ends_with(":") && regex.rfind("[:") > regex.rfind(']') => regex.push(c),
            '[' | ']' => {
                in_bracket = c == '[';
                regex.push(c);
            }
            '%' if !in_bracket => regex += ".*",
            '_' if !in_bracket => regex.push('.'),
            '(' if !in_bracket => regex += "(?:",
            '\\' => regex += r"\\",
            '.' | '^' | '$' if !in_bracket => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
    }
    Ok(regex + ")$")
}
