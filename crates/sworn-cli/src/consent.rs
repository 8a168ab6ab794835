//! `sworn consent`: consents in bulk.

use std::path::{Path, PathBuf};

use clap::Args;
use sworn_client::internal;
use sworn_formats::Input;
use sworn_store::{Step, Store, Writer};

use crate::failure::Failure;
use crate::report::waiting;
use crate::sql;
use crate::target::{WriteFlags, WriteTarget};

#[derive(Args)]
pub(crate) struct Consent {
    /// CSV or JSON Lines with subject and purpose, and perhaps granted, including_past, until, retention and columns; - is standard input
    file: PathBuf,
    /// The stream that they are for
    #[arg(long, value_name = "NAME")]
    stream: String,
    #[command(flatten)]
    target: WriteFlags,
}

impl Consent {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let path = if self.file == Path::new("-") { Path::new("/dev/stdin") } else { &self.file };
        let bytes = std::fs::read(path).map_err(Failure::at(&self.file))?;
        let dir = match self.target.resolve()? {
            WriteTarget::Server(producer) => {
                return sql::print(internal::outcome(
                    producer.send_consents(&self.stream, &bytes)?,
                ));
            }
            WriteTarget::Data(dir) => dir,
        };
        let input = Input::from_bytes(&self.file.display().to_string(), bytes);
        let (fields, rows) = sworn_node::read_consents(input)?;
        let writer = Writer::open(&Store::open(&dir)?, waiting)?;
        let printed =
            sql::print(sql::outcome(writer.write(Step::Consents(self.stream, fields, rows))?));
        sql::tidy(&writer);
        printed
    }
}
