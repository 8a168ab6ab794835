//! What commands print: verified results on standard output, and all else on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use sworn_client::{Answer, PublicKey, internal};
use sworn_formats::{Format, printable, write_rows};
use sworn_query::{Question, Window};

use crate::failure::Failure;

/// Writes a message to standard error, with nothing in it that a terminal would act on.
pub(crate) fn note(message: impl Display) {
    let text: String =
        message.to_string().split('\n').map(|line| format!("{}\n", printable(line))).collect();
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes to standard output. A reader that has seen enough and closed the pipe is no failure.
pub(crate) fn output(
    write: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints an answer's rows, then its verdict.
pub(crate) fn answer(answer: &Answer, key: &PublicKey, format: Format) -> Result<(), Failure> {
    let table = &internal::verified(answer).table;
    output(|out| write_rows(out, format, &table.fields, &table.rows))?;
    answer.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
    note(verdict(answer, key));
    Ok(())
}

fn verdict(answer: &Answer, key: &PublicKey) -> String {
    const UNPROVED: &str = "no proof can show that a list of streams is complete";
    let verified = internal::verified(answer);
    let Some(claim) = verified.claims.iter().min_by_key(|claim| claim.as_of) else {
        return format!("not verified: nothing was listed, and {UNPROVED}");
    };
    let mut lines =
        vec![format!("verified: signed by {}, as of {}", internal::key(key).label(), claim.as_of)];
    lines.extend(verified.window.as_ref().map(|window| match window {
        Window::Rows(rows) if rows.is_empty() => "window: no rows yet".into(),
        Window::Rows(rows) => format!("window: _seq {} to {}", rows.start, rows.end - 1),
        Window::Time(after, until) => format!("window: after {after}, up to {until}"),
    }));
    let rows = match (
        Question::parse(&verified.sql).is_ok_and(|question| question.stream().is_some()),
        claim.state.last_arrival,
    ) {
        (false, _) => UNPROVED.into(),
        (true, Some(last)) => {
            format!("{} in the stream, last arrival {last}", rows(claim.state.row_count()))
        }
        (true, None) => "no rows have arrived".into(),
    };
    lines.push(format!("{rows}; proof {}", bytes(answer.proof().len())));
    lines.join("\n          ")
}

/// `14,842 rows`.
pub(crate) fn rows(count: u64) -> String {
    format!("{} row{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn bytes(count: usize) -> String {
    indicatif::DecimalBytes(count as u64).to_string()
}
