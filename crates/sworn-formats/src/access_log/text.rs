//! The Common and Combined log formats, with whatever a server adds before and after them.

use sworn_query::Timestamp;

use super::{Request, count, split_request_line, time};
use crate::reading::Zone;

/// How Apache writes a user's name that is empty.
const NO_NAME: &str = "\"\"";

/// Whether `line` starts as a request does, however it goes on.
pub(super) fn is_request(line: &str, zone: Option<&Zone>) -> bool {
    split_at_time(line, zone).is_some()
}

/// Reads `address ident user [time] "request" status size`, then `"referrer" "agent"` if they
/// are there.
pub(super) fn parse<'a>(line: &'a str, zone: Option<&Zone>) -> Option<Request<'a>> {
    let (client, time, mut rest) = split_at_time(line, zone)?;
    let request_line = take_request_line(&mut rest)?;
    let (method, target) = split_request_line(request_line);
    let (status, bytes) =
        (count(take_word(&mut rest), None)?, count(take_word(&mut rest), Some(0))?);
    let (referrer, agent) = (take_quoted(&mut rest), take_quoted(&mut rest));
    // A virtual host or a system log's prefix may come first.
    let mut words = client.split(' ').rev();
    let (user, address) = (words.next().filter(|user| *user != NO_NAME), words.nth(1));
    Some(Request {
        time,
        method,
        target,
        query: None,
        status,
        bytes,
        // Half a host would be another host.
        referrer: referrer.filter(|(_, is_closed)| *is_closed).map(|(text, _)| text),
        agent: agent.map(|(text, _)| text),
        address,
        user,
        is_cut_off: [referrer, agent].into_iter().flatten().any(|(_, is_closed)| !is_closed),
    })
}

/// What is before the time in brackets, that time, and the rest, which starts with a quote.
fn split_at_time<'a>(line: &'a str, zone: Option<&Zone>) -> Option<(&'a str, Timestamp, &'a str)> {
    memchr::memchr_iter(b'[', line.as_bytes()).take(4).find_map(|open| {
        let client = line[..open].strip_suffix(' ')?;
        let (written, after) = line[open + 1..].split_once("] ")?;
        let (between, rest) = after.split_at(after.find('"')?);
        // With a quote or a delimiter there, it is a table that has a log line in a cell.
        let is_bare = |text: &str| !text.contains(['"', '\t', '|', '{']);
        let is_client = is_bare(client.trim_end_matches(NO_NAME)) && client.contains(' ');
        let is_request = between.is_empty() || is_bare(between) && rest.contains(" HTTP/");
        Some((client, time(written, zone)?, rest)).filter(|_| is_client && is_request)
    })
}

/// Takes the request in quotes. Some servers leave a quote in its target unescaped.
fn take_request_line<'a>(text: &mut &'a str) -> Option<&'a str> {
    let whole = *text;
    let (line, true) = take_quoted(text)? else { return None };
    if text.starts_with(' ') {
        return Some(line);
    }
    let version = whole.find(" HTTP/")?;
    let close = version + whole[version..].find('"')?;
    *text = &whole[close + 1..];
    Some(&whole[1..close])
}

fn take_word<'a>(text: &mut &'a str) -> &'a str {
    let word;
    (word, *text) = text.trim_start().split_once(' ').unwrap_or((text.trim_start(), ""));
    word
}

/// Takes a field in quotes, with its escapes left as they are, and says whether it is closed.
fn take_quoted<'a>(text: &mut &'a str) -> Option<(&'a str, bool)> {
    let (inside, mut is_escaped) = (text.trim_start().strip_prefix('"')?, false);
    let close = inside.bytes().position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    *text = close.map_or("", |close| &inside[close + 1..]);
    Some((&inside[..close.unwrap_or(inside.len())], close.is_some()))
}
