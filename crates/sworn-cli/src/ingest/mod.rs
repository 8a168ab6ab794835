//! `sworn ingest`: files, pipes and growing files into a stream.

mod local;
mod remote;
mod source;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use sworn_proof::LayoutKind;
use sworn_query::{Field, Type};

use self::source::Source;
use crate::failure::Failure;
use crate::report;
use crate::target::{WriteFlags, WriteTarget};

#[derive(Args)]
pub(crate) struct Ingest {
    /// CSV, JSON Lines or Arrow IPC files; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The stream to create or append to
    #[arg(long, value_name = "NAME")]
    stream: String,
    #[command(flatten)]
    target: WriteFlags,
    /// Keep reading one file as it grows and rotates, from where the last run stopped
    #[arg(long)]
    follow: bool,
    /// With --server: running the same command again with this key adds nothing
    #[arg(long, value_name = "KEY", conflicts_with = "follow")]
    idempotency_key: Option<String>,
    /// Print the write's name, which `query --after` takes
    #[arg(long)]
    receipt: bool,
    #[command(flatten)]
    shape: Shape,
}

/// What only a directory's owner can say of a stream.
#[derive(Args, Default, PartialEq)]
struct Shape {
    /// The column of event times [default: the only timestamp column, or else the arrival time]
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// Set a column's type instead of inferring it; repeat for more
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = field)]
    types: Vec<Field>,
    /// Columns that queries will filter on
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    index: Vec<String>,
    /// The trees to build: auto, tm, tmkd, dmkd or emkd [default: auto]
    #[arg(long, value_name = "L")]
    layout: Option<LayoutKind>,
    /// Rows in a block [default: 4096]
    #[arg(long, value_name = "N")]
    block: Option<u32>,
    /// Let anyone read the stream through a server
    #[arg(long)]
    public: bool,
}

fn field(text: &str) -> Result<Field, String> {
    let (name, ty) =
        text.rsplit_once('=').ok_or("write a column and its type as price=decimal(9,2)")?;
    Ok(Field::new(name.trim(), ty.parse::<Type>().map_err(|why| why.to_string())?))
}

impl Ingest {
    pub(crate) fn run(self) -> Result<(), Failure> {
        sworn_engine::check_name(&self.stream)?;
        let (Self { stream, shape, idempotency_key: key, .. }, target) =
            (&self, self.target.resolve()?);
        let source = Source::new(&self.files, self.follow)?;
        let write = match target {
            WriteTarget::Data(_) if key.is_some() => {
                return Err(Failure::invalid("--idempotency-key goes with --server"));
            }
            WriteTarget::Data(dir) => local::Local { dir: &dir, stream, shape }.ingest(source)?,
            WriteTarget::Server(_) if *shape != Shape::default() => {
                return Err(Failure::invalid(
                    "a producer only adds rows; give the stream its columns and options with `sworn sql \"CREATE STREAM …\"`",
                ));
            }
            WriteTarget::Server(producer) => {
                remote::Remote::new(&producer, stream, key.as_deref()).ingest(source)?
            }
        };
        match write.filter(|_| self.receipt) {
            Some(write) => report::output(|out| writeln!(out, "{write}")).map(drop),
            None => Ok(()),
        }
    }
}
