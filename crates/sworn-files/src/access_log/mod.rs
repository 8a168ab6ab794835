//! A web server's access log, as columns that identify nobody unless the user asks for more.

mod json;
mod request;
mod text;
mod times;
pub(crate) mod w3c;
mod words;

use std::borrow::Cow;

use memchr::memmem;
use serde_json::Value as Json;
use sworn_cookie::{Device, mask_path, mask_value, referrer_host};
use sworn_types::Type;

pub use self::json::TIME_KEYS;
use self::request::Request;
pub use self::times::log_times;
use self::w3c::Layouts;
use crate::error::{Error, Problem};
use crate::framing::Framing;
use crate::input::Input;
use crate::names::Names;
use crate::notation::Zone;
use crate::record::{Decoded, Fault, Visitor};
use crate::rules::Rules;
use crate::value::{Datum, Hint, Raw};

/// Text is a log if one line in this many is a request. A server writes other news among them.
const LINES_A_REQUEST: usize = 10;
const UTM_KEYS: [&str; 5] = ["utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"];
/// What `--keep` can name in any log.
pub(crate) const KEEPABLE: [&str; 5] = ["address", "user", "agent", "query", "raw_path"];

/// The columns that are made of a log.
#[derive(Debug)]
pub(crate) struct Log {
    /// The usual ones and those of [`KEEPABLE`] that were asked for.
    pub(crate) columns: Vec<(String, Type)>,
    /// The log's own keys or fields that were asked for, as their columns are called.
    keys: Vec<String>,
    form: Form,
    zone: Option<Zone>,
}

#[derive(Debug)]
enum Form {
    Text,
    Json,
    W3c(Layouts),
}

impl Log {
    /// The log that `input` is, if it is one. It starts with `head`.
    pub(crate) fn detect(
        input: &Input,
        head: &Decoded<'_>,
        framing: Framing,
        rules: &Rules,
    ) -> Result<Option<Self>, Error> {
        let keep = &rules.reading.keep;
        let typed = [("time", Type::TIMESTAMP), ("method", Type::Text), ("path", Type::Text)];
        let numbers = ["status", "bytes"].map(|name| (name, Type::Integer));
        let kept = KEEPABLE.into_iter().filter(|name| keep.iter().any(|kept| kept == name));
        let texts = ["referrer", "device"].into_iter().chain(UTM_KEYS).chain(kept);
        let columns = typed.into_iter().chain(numbers).chain(texts.map(|it| (it, Type::Text)));
        let columns = Vec::from_iter(columns.map(|(name, ty)| (name.to_owned(), ty)));
        let names: Names = columns.iter().map(|(name, _)| name).chain(keep).collect();
        let keys = names.list()[columns.len()..].to_vec();

        let layouts = Layouts::find(input, head.text(), &keys)?;
        let form = layouts.map(Form::W3c).or_else(|| Form::of_records(head, framing, rules));
        Ok(form.map(|form| Self { columns, keys, form, zone: rules.reading.zone.clone() }))
    }

    pub(crate) fn description(&self) -> &'static str {
        match self.form {
            Form::Text => "an access log",
            Form::Json => "an access log in JSON",
            Form::W3c(_) => "an access log in the W3C's format",
        }
    }

    /// Hands `visitor` the rows of a chunk, which is at the offset `start`.
    pub(crate) fn scan(
        &self,
        chunk: &Decoded<'_>,
        start: u64,
        framing: Framing,
        visitor: &mut impl Visitor,
    ) -> Result<(), Fault> {
        let columns = visitor.columns(self.columns.iter().map(|(name, _)| name))?;
        framing.each(chunk, |record, end| {
            let Form::W3c(layouts) = &self.form else {
                self.visit_record(&unwrapped(record), &columns, visitor)?;
                return visitor.end_row(end);
            };
            if record.trim_start_matches('\u{feff}').starts_with('#') {
                return Ok(());
            }
            let layout = layouts.at(start + end as u64).ok_or(Problem::NotARequest)?;
            let values = layout.split(record).ok_or(Problem::NotARequest)?;
            self.visit(&layout.parse(&values).ok_or(Problem::NotARequest)?, &columns, visitor)?;
            for (key, value) in self.keys.iter().zip(layout.kept(&values)) {
                value.map_or(Ok(()), |text| visit_kept(key, text, visitor))?;
            }
            visitor.end_row(end)
        })
    }

    /// For a record that shows its own format.
    fn visit_record(
        &self,
        record: &str,
        columns: &[usize],
        visitor: &mut impl Visitor,
    ) -> Result<(), Problem> {
        let (prefix, object) = match json::split(record) {
            Some((prefix, object)) => (prefix, serde_json::from_str(object)?),
            None => ("", Json::Null),
        };
        let request = match object.is_null() {
            true => text::parse(record, self.zone.as_ref()),
            false if json::is_error(prefix, &object) => None,
            false => json::parse(prefix, &object, self.zone.as_ref()),
        };
        self.visit(&request.ok_or(Problem::NotARequest)?, columns, visitor)?;
        self.keys.iter().try_for_each(|key| match json::find(&object, key) {
            Some(Json::String(text)) => visit_kept(key, text, visitor),
            Some(value) => visit_kept(key, &value.to_string(), visitor),
            None => Ok(()),
        })
    }

    fn visit(
        &self,
        request: &Request<'_>,
        columns: &[usize],
        visitor: &mut impl Visitor,
    ) -> Result<(), Problem> {
        let Request { time, method, status, bytes, referrer, address, user, .. } = *request;
        let ((path, query), agent) = (request.path_and_query(), request.agent.as_deref());
        let pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        let campaign = Vec::from_iter(pairs.filter(|(key, _)| key.starts_with("utm_")));
        let (masked, referrer) = (path.map(mask_path), referrer.and_then(referrer_host));
        for ((name, _), &column) in self.columns.iter().zip(columns) {
            let exact = |units: i64| Datum::Exact { units: units.into(), scale: 0 };
            let (datum, text) = match name.as_str() {
                "time" => (Some(Datum::Time(time.into())), None),
                "status" => (status.map(exact), None),
                "bytes" => (bytes.map(exact), None),
                "method" => (None, method),
                "path" => (None, masked.as_deref()),
                "referrer" => (None, referrer.as_deref()),
                "device" => (None, agent.map(|agent| Device::of(agent.as_bytes()).name())),
                "address" => (None, address),
                "user" => (None, user),
                "agent" => (None, agent),
                "query" => (None, query),
                "raw_path" => (None, path),
                key => (None, campaign.iter().find(|it| it.0 == key).map(|it| mask_value(&it.1))),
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

impl Form {
    /// That of the records in `head`, if enough of them are requests.
    fn of_records(head: &Decoded<'_>, framing: Framing, rules: &Rules) -> Option<Self> {
        let has = |sign: &str| memmem::find(head.text().as_bytes(), sign.as_bytes()).is_some();
        if !["] ", " HTTP/", "\"- ", DOCKER, text::HEROKU].into_iter().chain(json::SIGNS).any(has) {
            return None;
        }
        let (mut records, zone) = (Vec::new(), rules.reading.zone.as_ref());
        // The head can end anywhere, and a bad record is reported when it is read.
        let _ = framing.each(head, |record, _| {
            records.push(unwrapped(record));
            Ok(())
        });
        if records.iter().any(|record| json::is_request(record, rules)) {
            return Some(Self::Json);
        }
        let requests = records.iter().filter(|record| text::is_request(record, zone)).count();
        (LINES_A_REQUEST * requests >= records.len().max(1)).then_some(Self::Text)
    }
}

/// Logs put their numbers in quotes too.
fn visit_kept(key: &str, text: &str, visitor: &mut impl Visitor) -> Result<(), Problem> {
    let column = visitor.column(key)?;
    if text == "-" { Ok(()) } else { visitor.value(column, Raw { text, hint: Hint::None }) }
}

/// Whether `line` is one of a log that is not JSON.
pub(crate) fn is_log_line(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let line = unwrapped(&line);
    text::is_request(&line, None) || json::split(&line).is_some()
}

/// Whether `head`, which is in none of the known formats, starts with a method and its target, and
/// nobody has said that it is a table.
pub(crate) fn is_unknown_log(head: &str, rules: &Rules) -> bool {
    let line = head.trim_start().split(['\r', '\n']).next().unwrap_or_default();
    let words = line.split([' ', '\t', ',', '|', '"']).filter(|word| !word.is_empty());
    let is_request = |(method, target): (&str, &str)| {
        ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"].contains(&method)
            && (target.starts_with('/') || target.contains("://"))
    };
    rules.reading.header.is_none()
        && rules.existing().is_empty()
        && !line.starts_with('#')
        && words.clone().zip(words.skip(1)).any(is_request)
}

/// How each line starts in the files in which Docker keeps what a container writes.
const DOCKER: &str = "{\"log\":\"";

/// `line` without Docker's object around it, or the `web-1  | ` that Compose puts before it.
fn unwrapped(line: &str) -> Cow<'_, str> {
    let object =
        line.starts_with(DOCKER).then(|| serde_json::from_str::<Json>(line).ok()).flatten();
    if let Some(text) =
        object.as_ref().filter(|it| it["stream"].is_string()).and_then(|it| it["log"].as_str())
    {
        return text.trim().to_owned().into();
    }
    let rest = line.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let rest = rest.strip_prefix(' ').and_then(|rest| rest.trim_start().strip_prefix("| "));
    rest.unwrap_or(line).into()
}
