//! Logs with a request on each line, whose format each line shows by itself.

use sworn_types::Timestamp;

use super::request::{Request, count, time, without_port};
use super::words::{Quote, Words};
use crate::notation::Zone;

/// How Apache writes a user's name that is empty.
const NO_NAME: &str = "\"\"";

/// What follows the time in a line of Heroku's router.
pub(super) const HEROKU: &str = " heroku[router]: ";

/// A line that has its time in brackets.
struct Line<'a> {
    /// A virtual host or a system log's prefix may come first.
    before: &'a str,
    time: Timestamp,
    /// From the time to the first quote, and from there on.
    between: &'a str,
    rest: Words<'a>,
}

/// Whether `line` starts as a request does, however it goes on.
pub(super) fn is_request(line: &str, zone: Option<&Zone>) -> bool {
    parse(line, zone).is_some() || Line::split(line, zone).is_some_and(|it| it.starts_as_common())
}

pub(super) fn parse<'a>(line: &'a str, zone: Option<&Zone>) -> Option<Request<'a>> {
    let Some(line) = Line::split(line, zone) else {
        return load_balancer(line, zone).or_else(|| heroku(line));
    };
    let word = |place| Words(line.between).nth(place).unwrap_or_default();
    let is_operation = |word: &str| {
        let mut parts = word.split('.');
        word.contains('.') && parts.all(|it| it.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    // rsyslog writes one such line for any number of requests.
    if line.before.contains("message repeated") {
        None
    } else if word(1).contains('/') && word(2).matches('/').count() == 4 {
        line.haproxy()
    } else if is_operation(word(3)) && line.before.contains(' ') {
        line.s3()
    } else if line.starts_as_common() {
        line.common().or_else(|| line.envoy())
    } else {
        line.envoy()
    }
}

impl<'a> Line<'a> {
    fn split(line: &'a str, zone: Option<&Zone>) -> Option<Self> {
        memchr::memchr_iter(b'[', line.as_bytes()).take(5).find_map(|open| {
            let before = if open == 0 { "" } else { line[..open].strip_suffix(' ')? };
            let (written, after) = line[open + 1..].split_once("] ")?;
            let (between, rest) = after.split_at(after.find('"')?);
            let time = time(written, zone).filter(|_| is_bare(before.trim_end_matches(NO_NAME)))?;
            Some(Self { before, time, between, rest: Words(rest) })
        })
    }

    fn starts_as_common(&self) -> bool {
        self.before.contains(' ')
            && (self.between.is_empty() || is_bare(self.between) && self.rest.0.contains(" HTTP/"))
    }

    /// Reads `address ident user [time] "request" status size`, then `"referrer" "agent"` if they
    /// are there.
    fn common(&self) -> Option<Request<'a>> {
        let mut rest = self.rest;
        let request = Request::of_line(rest.request_line()?, self.time);
        let (status, size) = (count(rest.next()?, None)?, rest.next()?);
        // Envoy has its flags there, and two sizes after them.
        if size == "-" && !self.before.contains(" - ") && self.envoy().is_some() {
            return None;
        }
        let (referrer, agent) = (rest.quote(), rest.quote());
        // Traefik ends with a duration, and has `-` for each header that it was not told to keep.
        let is_traefik = rest.next().is_some_and(|number| count(number, None).is_some())
            && rest.quote().is_some()
            && rest.0.ends_with("ms");
        let agent = agent.filter(|agent| !is_traefik || agent.text != "-");
        let mut client = self.before.split(' ').rev();
        let (user, address) = (client.next().filter(|user| *user != NO_NAME), client.nth(1));
        let bytes = count(size, Some(0))?;
        Some(Request { status, bytes, address, user, ..with_headers(request, referrer, agent) })
    }

    /// Reads `address:port [time] frontend backend/server timers status size … "request"`. Nothing
    /// says which headers its captures are.
    fn haproxy(&self) -> Option<Request<'a>> {
        let (mut words, mut rest) = (Words(self.between), self.rest);
        let status = words
            .nth(3)
            .and_then(|status| count(if status == "-1" { "-" } else { status }, None))?;
        // The request comes last, so it is what HAProxy's limit on a line cuts.
        let line = rest.quote()?;
        let mut request = Request::of_line(line.text, self.time);
        request.target = request.target.filter(|target| line.is_closed || target.contains('?'));
        Some(Request {
            status,
            bytes: count(words.next()?, Some(0))?,
            address: self.before.rsplit(' ').next().map(without_port),
            is_cut_off: !line.is_closed,
            ..request
        })
    }

    /// Reads `owner bucket [time] address requester id operation key "request" status error sent
    /// size time time "referrer" "agent"`. What S3 does of itself has `-` for its request.
    fn s3(&self) -> Option<Request<'a>> {
        let (mut words, mut rest) = (Words(self.between), self.rest);
        let (address, user, _key) = (words.next(), words.next(), words.nth(2)?);
        let (line, mut numbers) = match words.next() {
            Some(dash) => (dash, words),
            None => (rest.request_line()?, rest),
        };
        let (status, bytes) = (count(numbers.next()?, None)?, count(numbers.nth(1)?, Some(0))?);
        numbers.nth(2)?;
        let request =
            with_headers(Request::of_line(line, self.time), numbers.field(), numbers.field());
        Some(Request { status, bytes, address, user, ..request })
    }

    /// Reads `[time] "request" status flags received sent time time "forwarded" "agent"`. Istio has
    /// three more fields after the flags.
    fn envoy(&self) -> Option<Request<'a>> {
        let mut rest = Some(self.rest).filter(|_| self.between.is_empty())?;
        let request = Request::of_line(rest.request_line()?, self.time);
        let (status, flags) = (count(rest.next()?, None)?, rest.next()?);
        let mut received = rest.next()?;
        if received.parse::<u64>().is_err() {
            (_, _, received) = (rest.next()?, rest.quote()?, rest.next()?);
        }
        received.parse::<u64>().ok().filter(|_| flags.parse::<u64>().is_err())?;
        let (bytes, _times) = (count(rest.next()?, Some(0))?, rest.nth(1)?);
        let address = rest.quote()?.text.split(',').next();
        Some(Request { status, bytes, address, ..with_headers(request, None, Some(rest.quote()?)) })
    }
}

/// Reads `type time balancer address:port target time time time status status received sent
/// "request" "agent"`, as AWS writes it. A classic load balancer has no type.
fn load_balancer<'a>(line: &'a str, zone: Option<&Zone>) -> Option<Request<'a>> {
    let mut words = Words(line);
    let written = match words.next()? {
        "http" | "https" | "h2" | "grpcs" | "ws" | "wss" => words.next()?,
        written => written,
    };
    let (client, status, sent) = (words.nth(1)?, words.nth(4)?, words.nth(2)?);
    let line = words.request_line().filter(|_| client.contains(':') && written.contains('T'))?;
    Some(Request {
        status: count(status, None)?,
        bytes: count(sent, Some(0))?,
        address: Some(without_port(client)),
        ..with_headers(Request::of_line(line, time(written, zone)?), None, words.quote())
    })
}

/// Reads `time heroku[router]: key=value …`. A request that failed may have no status or size.
fn heroku(line: &str) -> Option<Request<'_>> {
    let (written, pairs) = line.split_once(HEROKU)?;
    let value = |key: &str| {
        let value = Words(pairs).find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim_matches(['"', ','])).filter(|value| !value.is_empty())
    };
    let number = |key| value(key).map_or(Some(None), |text| count(text, None));
    Some(Request {
        time: time(written, None)?,
        method: value("method"),
        target: Some(value("path")?.into()),
        status: number("status")?,
        bytes: number("bytes")?,
        address: value("fwd"),
        ..Request::default()
    })
}

fn with_headers<'a>(
    request: Request<'a>,
    referrer: Option<Quote<'a>>,
    agent: Option<Quote<'a>>,
) -> Request<'a> {
    Request {
        // Half a host would be another host.
        referrer: referrer.filter(|referrer| referrer.is_closed).map(|referrer| referrer.text),
        agent: agent.map(|agent| agent.text.into()),
        is_cut_off: [referrer, agent].into_iter().flatten().any(|header| !header.is_closed),
        ..request
    }
}

/// With a quote or a delimiter beside the time, it is a table that has a log's line in a cell.
fn is_bare(text: &str) -> bool {
    !text.contains(['"', '\t', '|', '{'])
}
