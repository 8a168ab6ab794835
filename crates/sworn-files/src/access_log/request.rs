//! What every format of log says of a request, and the reading of its fields.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use sworn_types::Timestamp;

use crate::notation::Zone;

/// What a record says of a request, as the client sent it.
#[derive(Default)]
pub(super) struct Request<'a> {
    pub(super) time: Timestamp,
    pub(super) method: Option<&'a str>,
    pub(super) target: Option<Cow<'a, str>>,
    /// If it is logged apart from the target.
    pub(super) query: Option<Cow<'a, str>>,
    pub(super) status: Option<i64>,
    pub(super) bytes: Option<i64>,
    pub(super) referrer: Option<&'a str>,
    /// `None` if the log does not say, and `-` or empty if the client sent none.
    pub(super) agent: Option<Cow<'a, str>>,
    pub(super) address: Option<&'a str>,
    pub(super) user: Option<&'a str>,
    pub(super) is_cut_off: bool,
}

impl<'a> Request<'a> {
    /// From a line such as `GET /path HTTP/1.1`. Scanners send anything at all.
    pub(super) fn of_line(line: &'a str, time: Timestamp) -> Self {
        let line = line.rsplit_once(" HTTP/").map_or(line, |(line, _)| line);
        let is_method = |word: &str| {
            word != "-" && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-')
        };
        let (method, target) = line.split_once(' ').filter(|(method, _)| is_method(method)).unzip();
        Self { time, method, target: target.map(Cow::from), ..Self::default() }
    }

    /// Undoes the percent-encoding that CloudFront adds to the client's own.
    pub(super) fn without_cloudfront_escapes(self) -> Self {
        let once = |text: Cow<'a, str>| match text.contains("%25") {
            true => text.replace("%25", "%").into(),
            false => text,
        };
        let decoded =
            |text| percent_decode_str(&once(text)).decode_utf8_lossy().into_owned().into();
        let (target, query) = (self.target.map(once), self.query.map(once));
        Self { target, query, agent: self.agent.map(decoded), ..self }
    }

    /// The path and the query string.
    pub(super) fn path_and_query(&self) -> (Option<&str>, Option<&str>) {
        let target = self.target.as_deref().map(|it| it.split_once('#').map_or(it, |it| it.0));
        let (path, query) = target.and_then(|it| it.split_once('?')).unzip();
        (path.or(target).map(without_origin), query.or(self.query.as_deref()))
    }
}

/// The path of a target, which proxies log as a whole URL.
fn without_origin(target: &str) -> &str {
    match target.split_once("://").filter(|(scheme, _)| !scheme.contains('/')) {
        Some((_, rest)) => rest.find('/').map_or("/", |start| &rest[start..]),
        None => target,
    }
}

/// The address in `192.0.2.7:4100`, where one of IPv6 may have brackets or not.
pub(super) fn without_port(client: &str) -> &str {
    client.rsplit_once(':').map_or(client, |(address, _)| address).trim_matches(['[', ']'])
}

/// Reads a status or a size, where `-` is `dash`.
pub(super) fn count(text: &str, dash: Option<i64>) -> Option<Option<i64>> {
    if text == "-" { Some(dash) } else { text.parse::<u64>().ok()?.try_into().ok().map(Some) }
}

/// Reads a time, to the microsecond: the digits past that are a double's noise.
pub(super) fn time(text: &str, zone: Option<&Zone>) -> Option<Timestamp> {
    let nanos = crate::notation::evident_time(text, zone)?.nanos();
    Timestamp::from_nanos(nanos - nanos.rem_euclid(1000))
}
