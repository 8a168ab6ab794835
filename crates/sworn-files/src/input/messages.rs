//! A broker's messages, as one input with a row on each line.

use serde_json::value::RawValue;

use super::{Input, Known};
use crate::limits::MAX_RECORD_BYTES;

/// Stands for a line end in a message that is not JSON. It keeps such a message on one line, and
/// cannot make JSON of it.
const LINE_END: u8 = 0x1e;

impl Input {
    /// The rows of some messages. Each has JSON objects, alone or in an array, or a line of an
    /// access log. Errors call the input `name`, and a row by its message's number.
    ///
    /// If these are not the first of their source, they are `is_later`.
    pub fn from_messages<'a>(
        name: &str,
        messages: impl IntoIterator<Item = (u64, &'a [u8])>,
        is_later: bool,
    ) -> Self {
        let (mut lines, mut numbers) = (Vec::new(), Vec::new());
        for (number, message) in messages {
            let (rows, line_end) = match values(message) {
                Some(values) => (values, b' '),
                None => (vec![message.trim_ascii()], LINE_END),
            };
            for row in rows {
                let unbroken = |&byte| if matches!(byte, b'\r' | b'\n') { line_end } else { byte };
                // That is enough for it to be refused, and lets the next row be found.
                let row = row.iter().take(MAX_RECORD_BYTES + 1);
                lines.extend(row.map(unbroken).chain([b'\n']));
                numbers.push(number);
            }
        }
        let mut input = Self::from_bytes(name, lines);
        (input.known, input.numbers) = (Known::Messages { is_later }, numbers.into());
        input
    }
}

/// The values of a message that is JSON, with the items of an array in its place.
fn values(message: &[u8]) -> Option<Vec<&[u8]>> {
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_slice(message).into_iter::<&RawValue>() {
        match value.ok()? {
            array if array.get().starts_with('[') => {
                values.extend(serde_json::from_str::<Vec<&RawValue>>(array.get()).ok()?)
            }
            value => values.push(value),
        }
    }
    Some(values.into_iter().map(|value| value.get().as_bytes()).collect())
}
