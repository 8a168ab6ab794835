//! The Common and Combined log formats, with whatever a server adds before and after them.

use sworn_query::Timestamp;

use super::{Request, count, split_request_line, time};

/// Whether `line` starts as a request does, however it goes on.
pub(super) fn is_request(line: &str) -> bool {
    split_at_time(line).is_some()
}

/// Reads `address ident user [time] "request" status size`, then `"referrer" "agent"` if they
/// are there.
pub(super) fn parse(line: &str) -> Option<Request<'_>> {
    let (client, time, mut rest) = split_at_time(line)?;
    let (request_line, true) = take_quoted(&mut rest)? else { return None };
    let (method, target) = split_request_line(request_line);
    let (status, bytes) =
        (count(take_word(&mut rest), None)?, count(take_word(&mut rest), Some(0))?);
    let (referrer, agent) = (take_quoted(&mut rest), take_quoted(&mut rest));
    // A virtual host or a system log's prefix may come first.
    let mut words = client.split(' ').rev();
    let (user, address) = (words.next(), words.nth(1));
    Some(Request {
        time,
        method,
        target,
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
fn split_at_time(line: &str) -> Option<(&str, Timestamp, &str)> {
    let close = line.find("] \"")?;
    let (client, written) = line[..close].rsplit_once(" [")?;
    // With a quote or a delimiter there, it is a table that has a log line in a cell.
    let is_client = !client.contains(['"', '\t', '|', '{']) && client.contains(' ');
    Some((client, time(written)?, &line[close + 2..])).filter(|_| is_client)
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
