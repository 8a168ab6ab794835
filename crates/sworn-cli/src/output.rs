//! The flags that say how rows are printed.

use std::io::{self, IsTerminal};
use std::path::Path;

use clap::Args;
use sworn_files::Format;

use crate::failure::Failure;

#[derive(Args, Clone, Copy)]
pub(crate) struct Output {
    /// table (the default), csv or jsonl; for one answer, also arrow or parquet
    #[arg(long)]
    format: Option<Format>,
    /// In CSV, put no ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    raw: bool,
}

impl Output {
    /// The format for a single answer.
    pub(crate) fn format(self) -> Result<Format, Failure> {
        match self.or(Format::Table)? {
            format if format.is_binary() && io::stdout().is_terminal() => Err(Failure::invalid(
                format!("a terminal cannot show {format}; add > FILE to save it"),
            )),
            format => Ok(format),
        }
    }

    /// The format of a file, which its name gives unless a flag does.
    pub(crate) fn format_of(self, path: &Path) -> Result<Format, Failure> {
        self.or(path.extension().and_then(|it| it.to_str()?.parse().ok()).unwrap_or(Format::Table))
    }

    fn or(self, usual: Format) -> Result<Format, Failure> {
        match self.format.unwrap_or(usual) {
            Format::Csv if self.raw => Ok(Format::RawCsv),
            _ if self.raw => Err(Failure::invalid("--raw goes with --format csv")),
            format => Ok(format),
        }
    }

    /// The format for answers that follow one another.
    pub(crate) fn running_format(self) -> Result<Format, Failure> {
        match self.format.is_some_and(Format::is_binary) {
            true => {
                Err(Failure::invalid("several answers can be written only as table, csv or jsonl"))
            }
            false => self.format(),
        }
    }
}
