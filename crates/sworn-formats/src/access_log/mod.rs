//! A web server's access log, as columns that identify nobody unless the user asks for more.

mod json;
mod text;
mod times;

use memchr::memmem;
use serde_json::Value as Json;
use sworn_cookie::Device;
use sworn_query::{Timestamp, Type};

pub use self::json::TIME_KEYS;
pub use self::times::log_times;
use crate::datum::Datum;
use crate::error::Problem;
use crate::framing::Framing;
use crate::reading::Zone;
use crate::record::{Decoded, Fault, Hint, Raw, Visitor};
use crate::rules::Rules;

/// Text is a log if one line in this many is a request. A server writes other news among them.
const LINES_A_REQUEST: usize = 10;
const UTM_KEYS: [&str; 5] = ["utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"];
/// What `--keep` can name in any log.
pub(crate) const KEEPABLE: [&str; 4] = ["address", "user", "agent", "query"];

/// What a record says of a request, as it was written.
#[derive(Default)]
struct Request<'a> {
    time: Timestamp,
    method: Option<&'a str>,
    target: Option<&'a str>,
    /// If it is logged apart from the target.
    query: Option<&'a str>,
    status: Option<i64>,
    bytes: Option<i64>,
    referrer: Option<&'a str>,
    agent: Option<&'a str>,
    address: Option<&'a str>,
    user: Option<&'a str>,
    is_cut_off: bool,
}

/// The columns that are made of a log.
#[derive(Debug)]
pub(crate) struct Log {
    /// The usual ones and those of [`KEEPABLE`] that were asked for.
    pub(crate) columns: Vec<(String, Type)>,
    /// The keys of a JSON log that were asked for, as their columns are called.
    keys: Vec<String>,
    pub(crate) is_json: bool,
    zone: Option<Zone>,
}

impl Log {
    /// The log that `head` starts, if it starts one.
    pub(crate) fn detect(head: &Decoded<'_>, framing: Framing, rules: &Rules) -> Option<Self> {
        let has = |sign: &str| memmem::find(head.text().as_bytes(), sign.as_bytes()).is_some();
        if !has("] ") && !json::SIGNS.into_iter().any(has) {
            return None;
        }
        let (mut records, zone) = (Vec::new(), rules.reading.zone.clone());
        // The head can end anywhere, and a bad record is reported when it is read.
        let _ = framing.each(head, |record, _| {
            records.push(without_service(record));
            Ok(())
        });
        let requests = records.iter().filter(|it| text::is_request(it, zone.as_ref())).count();
        let is_json = records.iter().any(|record| json::is_request(record, rules));
        if !is_json && LINES_A_REQUEST * requests < records.len().max(1) {
            return None;
        }
        let (kept, keys): (Vec<_>, Vec<_>) =
            rules.reading.keep.iter().cloned().partition(|name| KEEPABLE.contains(&name.as_str()));
        let typed = [("time", Type::TIMESTAMP), ("method", Type::Text), ("path", Type::Text)];
        let numbers = ["status", "bytes"].map(|name| (name, Type::Integer));
        let texts = ["referrer", "device"].into_iter().chain(UTM_KEYS);
        let kept = KEEPABLE.into_iter().filter(|name| kept.iter().any(|kept| kept == name));
        let columns =
            typed.into_iter().chain(numbers).chain(texts.chain(kept).map(|it| (it, Type::Text)));
        let columns = Vec::from_iter(columns.map(|(name, ty)| (name.to_owned(), ty)));
        let mut log = Self { columns, keys: Vec::new(), is_json, zone };
        for key in keys {
            if !log
                .columns
                .iter()
                .map(|it| &it.0)
                .chain(&log.keys)
                .any(|it| it.eq_ignore_ascii_case(&key))
            {
                log.keys.push(key);
            }
        }
        Some(log)
    }

    /// Hands `visitor` the rows of a chunk.
    pub(crate) fn scan(
        &self,
        chunk: &Decoded<'_>,
        framing: Framing,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        let columns = self.columns.iter().map(|(name, _)| visitor.column(name));
        let columns = columns.collect::<Result<Vec<_>, _>>().map_err(|problem| problem.at(0))?;
        framing.each(chunk, |record, end| {
            let (record, zone) = (without_service(record), self.zone.as_ref());
            let (prefix, object) = match json::split(record) {
                Some((prefix, object)) => (prefix, serde_json::from_str(object)?),
                None => ("", Json::Null),
            };
            let request = match object.is_null() {
                true => text::parse(record, zone),
                false if json::is_error(prefix, &object) => None,
                false => json::parse(prefix, &object, zone),
            };
            self.visit(&request.ok_or(Problem::NotARequest)?, &columns, visitor)?;
            for (key, value) in
                self.keys.iter().filter_map(|key| Some((key, json::find(&object, key)?)))
            {
                let column = visitor.column(key)?;
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                // Such logs put their numbers in quotes too.
                visitor.value(column, Raw { text: &text, hint: Hint::None })?;
            }
            visitor.end_row(end)
        })
    }

    fn visit(
        &self,
        request: &Request<'_>,
        columns: &[usize],
        visitor: &mut impl Visitor,
    ) -> Result<(), Problem> {
        let Request { time, method, status, bytes, referrer, agent, address, user, .. } = *request;
        let target = request.target.map(|target| target.split('#').next().unwrap_or(target));
        let (path, query) = target.and_then(|it| it.split_once('?')).unzip();
        let query = query.or(request.query);
        let path = path.or(target).map(|path| split_url(path).map_or(path, |(_, path)| path));
        let pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        let campaign = Vec::from_iter(pairs.filter(|(key, _)| key.starts_with("utm_")));
        let referrer = referrer.and_then(split_url).map(|(host, _)| host.to_lowercase());
        for ((name, _), &column) in self.columns.iter().zip(columns) {
            let exact = |units: i64| Datum::Exact { units: units.into(), scale: 0 };
            let (datum, text) = match name.as_str() {
                "time" => (Some(Datum::Time(time.into())), None),
                "status" => (status.map(exact), None),
                "bytes" => (bytes.map(exact), None),
                "method" => (None, method),
                "path" => (None, path),
                "referrer" => (None, referrer.as_deref()),
                "device" => (None, agent.map(|agent| Device::of(agent.as_bytes()).name())),
                "address" => (None, address),
                "user" => (None, user),
                "agent" => (None, agent),
                "query" => (None, query),
                key => (None, campaign.iter().find(|it| it.0 == key).map(|(_, value)| &**value)),
            };
            datum.map_or(Ok(()), |datum| visitor.datum(column, datum))?;
            if let Some(text) = text.filter(|text| !["", "-"].contains(text)) {
                visitor.value(column, Raw { text, hint: Hint::String })?;
            }
        }
        if request.is_cut_off {
            visitor.cut_off();
        }
        Ok(())
    }
}

/// Whether `line` is one of a log that is not JSON.
pub(crate) fn is_log_line(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let line = without_service(&line);
    text::is_request(line, None) || json::split(line).is_some()
}

/// `line` without the `web-1  | ` that Docker Compose puts before it.
fn without_service(line: &str) -> &str {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let rest = rest.strip_prefix(' ').and_then(|rest| rest.trim_start().strip_prefix("| "));
    rest.unwrap_or(line)
}

/// The host and the path of an absolute URL, without a user, a password or a port.
fn split_url(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next()?;
    let host = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |it| it.0);
    (!scheme.contains('/')).then_some((host, if path.is_empty() { "/" } else { path }))
}

/// The method and the target in `GET /path HTTP/1.1`. Scanners send anything at all.
fn split_request_line(line: &str) -> (Option<&str>, Option<&str>) {
    let line = line.rsplit_once(" HTTP/").map_or(line, |(line, _)| line);
    let is_method = |word: &str| word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    line.split_once(' ').filter(|(method, _)| is_method(method)).unzip()
}

/// Reads a status or a size, where `-` is `dash`.
fn count(text: &str, dash: Option<i64>) -> Option<Option<i64>> {
    if text == "-" { Some(dash) } else { text.parse::<u64>().ok()?.try_into().ok().map(Some) }
}

/// Reads a time, to the microsecond: the digits past that are a double's noise.
fn time(text: &str, zone: Option<&Zone>) -> Option<Timestamp> {
    let nanos = crate::spelling::evident_time(text, zone)?.nanos();
    Timestamp::from_nanos(nanos - nanos.rem_euclid(1000))
}
