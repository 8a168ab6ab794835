//! What a request itself says, cut down to values that name no visitor.

use std::borrow::Cow;

use crate::head::{CAMPAIGN, Head};
use crate::identifier::{OTHER, mask_path, mask_value};

/// Not bytes, of which a title in Thai or Russian has two or three times as many.
pub(crate) const MAX_VALUE_CHARS: usize = 128;

/// A column of `requests` that comes from the request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// Its name.
    pub name: String,
    pub(crate) source: Source,
    /// Those that it keeps. If there are none, it keeps any that does not look like an identifier.
    pub(crate) values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// Its values are patterns.
    Path,
    Query(String),
    Referrer,
    Device,
    /// From the header with this name, in lower case.
    Country(String),
}

impl Dimension {
    /// The parameter of the query that it reads, if any.
    pub fn parameter(&self) -> Option<&str> {
        if let Source::Query(name) = &self.source { Some(name) } else { None }
    }

    /// Whether it reads a part of a campaign, which counts only on the page that it leads to.
    pub fn is_campaign(&self) -> bool {
        self.parameter().is_some_and(|name| name.starts_with(CAMPAIGN))
    }

    pub(crate) fn keeps_any_path(&self) -> bool {
        self.source == Source::Path && self.values.is_empty()
    }

    /// Its value for a request, unless that is null. A path that the origin has not found may be
    /// anything that a visitor made up, so only a pattern can stand for it.
    pub fn read<'a, 'h: 'a>(&'a self, head: &Head<'h>, is_found: bool) -> Option<Cow<'a, str>> {
        let value = match &self.source {
            Source::Path if self.keeps_any_path() && !is_found => return Some(OTHER.into()),
            Source::Path => return Some(self.path(head.path)),
            Source::Query(name) => {
                head.parameter(name).filter(|_| !(self.is_campaign() && head.repeats_campaign()))?
            }
            Source::Referrer => head.referrer()?.into(),
            Source::Device => head.device().name().into(),
            Source::Country(header) => {
                let is_code = |code: &&str| {
                    code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_alphabetic())
                };
                head.text(header).filter(is_code)?.to_ascii_uppercase().into()
            }
        };
        let is_kept = match self.values.as_slice() {
            [] if self.parameter().is_some() && mask_value(&value) != value => false,
            [] => value.chars().count() <= MAX_VALUE_CHARS,
            values => values.iter().any(|kept| *kept == value),
        };
        (!value.is_empty()).then(|| if is_kept { value } else { OTHER.into() })
    }

    fn path<'a>(&'a self, path: &'a str) -> Cow<'a, str> {
        if self.values.is_empty() {
            return masked_path(path);
        }
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let pattern = self.values.iter().find(|pattern| matches(pattern, &path));
        pattern.map_or(OTHER, String::as_str).into()
    }
}

pub(crate) fn masked_path(path: &str) -> Cow<'_, str> {
    let path = mask_path(path);
    if path.chars().count() <= MAX_VALUE_CHARS { path } else { OTHER.into() }
}

/// One of a campaign's parameters, as a dimension with no list of values would have it.
pub(crate) fn campaign_part(head: &Head<'_>, name: &str) -> Option<String> {
    head.query.contains(name).then_some(())?;
    unlisted(Source::Query(name.to_owned()), head)
}

/// Likewise the referrer's host.
pub(crate) fn referrer_part(head: &Head<'_>) -> Option<String> {
    unlisted(Source::Referrer, head)
}

fn unlisted(source: Source, head: &Head<'_>) -> Option<String> {
    Dimension { name: String::new(), source, values: Vec::new() }.read(head, true).map(String::from)
}

/// `*` stands for one segment, and `**` for all the rest.
pub(crate) fn matches(pattern: &str, path: &str) -> bool {
    let mut segments = path.trim_end_matches('/').split('/');
    for wanted in pattern.trim_end_matches('/').split('/') {
        match (wanted, segments.next()) {
            ("**", _) => return true,
            (wanted, Some(segment)) if wanted == "*" || wanted == segment => {}
            _ => return false,
        }
    }
    segments.next().is_none()
}
