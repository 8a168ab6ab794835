//! The W3C's extended log format, which IIS and CloudFront write. A line `#Fields:` names the
//! fields of the lines below it, and its times are in UTC.

use std::borrow::Cow;

use memchr::memmem;

use super::request::{Request, count, time};
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::limits::MAX_FIELDS;
use crate::record::line_end;

pub(crate) const FIELDS: &str = "#Fields:";
/// The longest such line that is read.
pub(crate) const MAX_DIRECTIVE_BYTES: usize = 16 << 10;
const FIRST_LINES: usize = 64;
const BLOCK_BYTES: u64 = 1 << 20;

/// The names of each field that is read, in the order in which [`Layout::parse`] takes them.
const NAMES: [&[&str]; 12] = [
    &["date"],
    &["time"],
    &["timestamp(ms)", "timestamp"],
    &["cs-method"],
    &["cs-uri-stem", "cs-uri", "cs-uri-path", "cs-url"],
    &["cs-uri-query"],
    &["sc-status"],
    &["sc-bytes", "bytes"],
    &["cs(referer)", "cs(referrer)", "cs-referer"],
    &["cs(user-agent)", "cs-user-agent"],
    &["c-ip", "cs-ip"],
    &["cs-username", "c-username"],
];
const TARGET: usize = 4;

/// Where the fields of some lines are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    width: usize,
    /// For each of [`NAMES`], and then for each field that the user keeps.
    places: Vec<Option<u16>>,
    is_cloudfront: bool,
}

/// The layouts of an input, each with the offset from which it holds.
#[derive(Debug, Default)]
pub(super) struct Layouts(Vec<(u64, Layout)>);

/// Whether `line` is one of those that start such a log.
pub(crate) fn is_directive(line: &[u8]) -> bool {
    let starts = ["#Software:", "#Version:", "#Date:", "#Start-Date:", "#Remark:", FIELDS];
    starts.into_iter().any(|start| line.starts_with(start.as_bytes()))
}

impl Layouts {
    /// Those of `input`, if one of its first lines, in `head`, names a request's fields.
    /// Any chunk can then be read alone.
    pub(super) fn find(input: &Input, head: &str, kept: &[String]) -> Result<Option<Self>, Error> {
        let lines = head.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
        let mut directives = lines.take(FIRST_LINES);
        if !directives.any(|line| Layout::of(line, kept).is_some_and(|it| it.has(TARGET))) {
            return Ok(None);
        }
        let (mut layouts, finder) = (Self::default(), memmem::Finder::new(FIELDS));
        for start in (0..input.bytes()).step_by(BLOCK_BYTES as usize) {
            // The bytes before the block show whether it starts a line.
            let from = start.saturating_sub(1);
            let block = input.read(from..start + BLOCK_BYTES + MAX_DIRECTIVE_BYTES as u64)?;
            for at in finder.find_iter(&block) {
                // Files that were joined end to end may each have a byte order mark.
                let starts_line = at == 0 || b"\r\n\xbf".contains(&block[at - 1]);
                if starts_line && (start..start + BLOCK_BYTES).contains(&(from + at as u64)) {
                    let line = &block[at..block.len().min(at + MAX_DIRECTIVE_BYTES)];
                    let line =
                        String::from_utf8_lossy(&line[..line_end(line, 0).unwrap_or(line.len())]);
                    let layout = Layout::of(&line, kept).filter(Layout::has_times);
                    let undated = || input.bad_header(from + at as u64, Problem::Undated.at(0));
                    layouts.push(from + at as u64, layout.ok_or_else(undated)?);
                }
            }
        }
        Ok(Some(layouts))
    }

    fn push(&mut self, offset: u64, layout: Layout) {
        if self.0.last().is_none_or(|(_, last)| *last != layout) {
            self.0.push((offset, layout));
        }
    }

    /// That of the line which ends at `offset`.
    pub(super) fn at(&self, offset: u64) -> Option<&Layout> {
        let count = self.0.partition_point(|(start, _)| *start < offset);
        self.0[..count].last().map(|(_, layout)| layout)
    }
}

impl Layout {
    /// That which `directive` gives, if it is a list of fields.
    pub(super) fn of(directive: &str, kept: &[String]) -> Option<Self> {
        let names =
            Vec::from_iter(directive.strip_prefix(FIELDS)?.split_whitespace().take(MAX_FIELDS));
        let place =
            |name: &str| Some(names.iter().position(|it| it.eq_ignore_ascii_case(name))? as u16);
        let usual = NAMES.iter().map(|spellings| spellings.iter().find_map(|name| place(name)));
        Some(Self {
            width: names.len(),
            places: usual.chain(kept.iter().map(|name| place(name))).collect(),
            is_cloudfront: names.iter().any(|name| name.starts_with("x-edge-")),
        })
    }

    fn has(&self, field: usize) -> bool {
        self.places[field].is_some()
    }

    fn has_times(&self) -> bool {
        self.has(0) && self.has(1) || self.has(2)
    }

    /// The values in `line`, unless they are too few or too many.
    pub(super) fn split<'a>(&self, line: &'a str) -> Option<Vec<&'a str>> {
        let (mut values, mut rest) = (Vec::with_capacity(self.width), line);
        let gap = if line.contains('\t') { '\t' } else { ' ' };
        while !rest.is_empty() && values.len() <= self.width {
            // Some servers put their strings in quotes. IIS writes a client's quotes as they come.
            let quoted = rest.strip_prefix('"').and_then(|inside| {
                let ends =
                    |(at, _): &(usize, _)| inside[at + 1..].chars().next().is_none_or(|c| c == gap);
                inside
                    .match_indices('"')
                    .find(ends)
                    .map(|(at, _)| (&inside[..at], &inside[at + 1..]))
            });
            let value;
            (value, rest) =
                quoted.unwrap_or_else(|| rest.split_at(rest.find(gap).unwrap_or(rest.len())));
            values.push(value);
            rest = if gap == ' ' { rest.trim_start() } else { rest.get(1..).unwrap_or_default() };
        }
        let plain = || Vec::from_iter(line.split(gap).take(self.width + 1));
        Some(if values.len() == self.width { values } else { plain() })
            .filter(|it| it.len() == self.width)
    }

    pub(super) fn parse<'a>(&self, values: &[&'a str]) -> Option<Request<'a>> {
        let [
            date,
            clock,
            epoch,
            method,
            target,
            query,
            status,
            bytes,
            referrer,
            agent,
            address,
            user,
        ] = std::array::from_fn(|field| self.places[field].map(|place| values[usize::from(place)]));
        let number = |text: Option<&str>, dash| text.map_or(Some(None), |text| count(text, dash));
        let request = Request {
            time: match (epoch, date.zip(clock)) {
                (Some(epoch), _) => time(epoch, None)?,
                (None, both) => {
                    both.and_then(|(date, clock)| time(&format!("{date} {clock}"), None))?
                }
            },
            method,
            target: target.map(Cow::from),
            query: query.map(Cow::from),
            status: number(status, None)?,
            bytes: number(bytes, Some(0))?,
            referrer,
            agent: agent.map(Cow::from),
            address,
            user,
            is_cut_off: false,
        };
        Some(match agent {
            _ if self.is_cloudfront => request.without_cloudfront_escapes(),
            // IIS writes each space as a plus sign.
            Some(agent) if !agent.contains(' ') => {
                Request { agent: Some(agent.replace('+', " ").into()), ..request }
            }
            _ => request,
        })
    }

    /// The value of each field that the user keeps.
    pub(super) fn kept<'a>(&self, values: &[&'a str]) -> impl Iterator<Item = Option<&'a str>> {
        self.places[NAMES.len()..].iter().map(|place| place.map(|place| values[usize::from(place)]))
    }
}
