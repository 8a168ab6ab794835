//! `sworn consent`: consents in bulk.

use std::path::{Path, PathBuf};

use clap::Args;
use sworn_files::{Encoding, Input, Reading, decode_text};
use sworn_protocol::OutcomeBody;
use sworn_store::{Step, Store, Writer};

use crate::failure::Failure;
use crate::report::waiting;
use crate::sql;
use crate::target::{WriteFlags, WriteTarget};

#[derive(Args)]
pub(crate) struct Consent {
    /// CSV or JSON Lines with subject and purpose, and perhaps granted, including_past, until, retention, columns and exact; - is standard input
    file: PathBuf,
    /// The stream that they are for
    #[arg(long, value_name = "NAME")]
    stream: String,
    /// The encoding of a file with no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    #[command(flatten)]
    target: WriteFlags,
}

impl Consent {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let is_piped = self.file == Path::new("-");
        let dir = match self.target.resolve()? {
            WriteTarget::Server(producer) => {
                let path = if is_piped { Path::new("/dev/stdin") } else { &self.file };
                let mut bytes = std::fs::read(path).map_err(Failure::at(&self.file))?;
                if self.encoding.is_some() {
                    bytes = decode_text(&path.display().to_string(), bytes, self.encoding)?.into();
                }
                return sql::print(producer.send_consents(&self.stream, &bytes)?.into());
            }
            WriteTarget::Data(dir) => dir,
        };
        let input = if is_piped {
            Input::spool("standard input", std::io::stdin())
        } else {
            Input::open(&self.file)
        }?;
        let store = Store::open(&dir)?;
        let writer = Writer::open(&store, waiting)?;
        let reading = Reading { encoding: self.encoding, ..Reading::default() };
        // The write begins once the file has been surveyed.
        let report = sworn_server::read_consents::<_, Failure>(input, reading, |fields, read| {
            let mut write = writer.begin()?;
            store.take_consents((&self.stream, fields), read, |part| {
                write.take(Step::Consents(part))
            })?;
            Ok(write.commit()?)
        })?;
        let printed = sql::print(OutcomeBody::from(report));
        sql::tidy(&writer);
        printed
    }
}
