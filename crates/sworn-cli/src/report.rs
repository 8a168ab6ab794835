//! What commands print: verified results on standard output, and all else on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

pub(crate) use sworn_client::verdict::rows;
use sworn_files::printable;

use crate::failure::Failure;

/// Writes a message to standard error, with nothing in it that a terminal would act on.
pub(crate) fn note(message: impl Display) {
    let text: String =
        message.to_string().split('\n').map(|line| format!("{}\n", printable(line))).collect();
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes to standard output. A reader that has seen enough and closed the pipe is no failure,
/// and this returns whether the reader is still there.
pub(crate) fn output(
    write: impl FnOnce(&mut BufWriter<StdoutLock<'_>>) -> io::Result<()>,
) -> Result<bool, Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the output: {error}")))
        }
        outcome => Ok(outcome.is_ok()),
    }
}

/// Writes one line there.
pub(crate) fn line(line: impl Display) -> Result<(), Failure> {
    output(|out| writeln!(out, "{line}")).map(drop)
}

pub(crate) fn waiting() {
    note("waiting for another command to finish writing");
}

pub(crate) fn failure(failure: &Failure) {
    note(format_args!("error: {failure}"));
}
