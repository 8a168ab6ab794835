//! `sworn subject`: all that is held on one person, and an end to it.

use clap::{Args, Subcommand};
use sworn_console::SubjectReport;

use crate::failure::Failure;
use crate::target::{ReadFlags, WriteFlags};
use crate::{report, sql};

#[derive(Subcommand)]
pub(crate) enum Subject {
    /// Print its rows, its consents, the views that hold it and who read those, as JSON Lines
    #[command(after_help = "Example: sworn subject export c17 --data pub > c17.jsonl")]
    Export {
        #[command(flatten)]
        whom: Whom,
        #[command(flatten)]
        target: ReadFlags,
    },
    /// Erase its rows and its consents, and print a signed receipt
    #[command(after_help = "Example: sworn subject erase c18 --data pub > c18.receipt")]
    Erase {
        #[command(flatten)]
        whom: Whom,
        #[command(flatten)]
        target: WriteFlags,
    },
}

#[derive(Args)]
pub(crate) struct Whom {
    /// Its value in the subject column
    #[arg(allow_negative_numbers = true)]
    subject: String,
    /// Only in this stream [default: every one that has a subject]
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
    /// Go on though a stream has a near spelling, such as Ann for ann, and leave that alone
    #[arg(long)]
    exact: bool,
}

impl Subject {
    pub(crate) fn run(self) -> Result<(), Failure> {
        match self {
            Self::Erase { whom, target } => {
                sql::execute(&target.resolve()?, &whom.statement("ERASE")?, sql::print)
            }
            Self::Export { whom, target } => {
                let outcome = sql::execute(&target.for_writing()?, &whom.statement("SHOW")?, Ok)?;
                outcome.notices.iter().for_each(report::note);
                // No mirror holds a stream that has subjects, or the audit trail.
                let (reader, _) = target.resolve()?.at_publisher()?;
                for shown in &outcome.shown {
                    let write = &mut |line| Ok(report::line(line)?);
                    SubjectReport::parse(shown)?.export(&|sql| reader.query(sql), write)?;
                }
                Ok(())
            }
        }
    }
}

impl Whom {
    fn statement(self, verb: &str) -> Result<String, Failure> {
        let Self { subject, stream, exact } = self;
        Ok(sworn_console::Whom { subject, stream, exact }.statement(verb)?)
    }
}
