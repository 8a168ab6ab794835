//! The times of the requests in a web server's access log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use jiff::fmt::strtime;
use serde_json::Value as Json;
use sworn_query::Timestamp;

/// The rest of a longer line is not looked at.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// The keys under which a line of JSON can have its time.
pub const TIME_KEYS: [&str; 8] =
    ["ts", "time", "time_iso8601", "time_local", "timestamp", "@timestamp", "msec", "StartUTC"];

/// Hands `visit` the time of each line. Returns how many lines have none, and the number of the
/// first that does not.
pub fn log_times(path: &Path, mut visit: impl FnMut(Timestamp)) -> io::Result<(u64, u64)> {
    let (mut file, mut line, mut unread) = (BufReader::new(File::open(path)?), Vec::new(), (0, 0));
    for number in 1.. {
        line.clear();
        if file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        } else if !line.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_start_matches('\u{feff}').trim();
        match time_of(text) {
            Some(time) => visit(time),
            None if text.is_empty() => {}
            None => unread = (unread.0 + 1, if unread.0 == 0 { number } else { unread.1 }),
        }
    }
    Ok(unread)
}

fn time_of(line: &str) -> Option<Timestamp> {
    if !line.starts_with('{') {
        // An IPv6 address or a user's name can be in brackets too.
        return line.split('[').skip(1).take(4).find_map(|rest| written(rest.split_once(']')?.0));
    }
    let object: Json = serde_json::from_str(line).ok()?;
    TIME_KEYS.iter().find_map(|key| match &object[key] {
        Json::String(text) => text.parse().map_or_else(|_| written(text), since_1970),
        number => since_1970(number.as_f64()?),
    })
}

/// A count of seconds, or of a finer unit if it is too large for that.
fn since_1970(count: f64) -> Option<Timestamp> {
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .map(|unit| count / unit)
        .into_iter()
        .find(|seconds| (1e8..1e11).contains(seconds))?;
    Timestamp::from_nanos((seconds * 1e3) as i128 * 1_000_000)
}

fn written(text: &str) -> Option<Timestamp> {
    let common = strtime::parse("%d/%b/%Y:%H:%M:%S %z", text).and_then(|time| time.to_timestamp());
    common
        .map_or_else(|_| Timestamp::parse(text), |time| Timestamp::from_nanos(time.as_nanosecond()))
}
