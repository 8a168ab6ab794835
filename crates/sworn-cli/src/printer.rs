//! Printing an answer as it is verified, and saving it or its proof.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use sworn_client::{Answer, Error, Outlets, PublicKey, verdict};
use sworn_files::{Format, RowWriter};
use sworn_query::Table;
use sworn_verify::{Prefix, Verified};
use tempfile::TempPath;

use crate::failure::Failure;
use crate::report;

/// A query that takes less time shows no progress.
const QUICK: Duration = Duration::from_millis(500);

/// Where an answer goes.
pub(crate) struct Printer<'a> {
    pub(crate) format: Format,
    /// The file for its rows, in place of standard output.
    pub(crate) rows: Option<&'a Path>,
    pub(crate) proof: Option<&'a Path>,
}

/// A file that gets its name only once it is whole.
struct Pending {
    file: File,
    /// A device or a pipe has none.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl Printer<'_> {
    /// Prints the rows of the answer that `ask` gets, then its verdict. Returns whether anyone is
    /// still reading.
    pub(crate) fn print(
        self,
        key: &PublicKey,
        ask: impl FnOnce(Outlets<'_>) -> Result<Answer, Error>,
    ) -> Result<bool, Failure> {
        let [saved, proof] =
            [self.rows, self.proof].map(|path| path.map(Pending::create).transpose());
        let (saved, proof, start, bar) = (saved?, proof?, Instant::now(), progress_bar());
        let mut out = BufWriter::new(match &saved {
            Some(saved) => Box::new(&saved.file) as Box<dyn Write>,
            None => Box::new(io::stdout().lock()),
        });
        let (mut writer, mut printed, mut written) = (RowWriter::new(self.format), 0, Ok(()));
        let is_on_screen = saved.is_none() && io::stdout().is_terminal();

        let progress = |done, all| {
            if start.elapsed() > QUICK && !bar.is_finished() {
                if bar.length().is_none() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    bar.set_length(all);
                }
                bar.set_position(done);
            }
        };
        let mut rows = |prefix: Verified<Prefix>| {
            let Prefix(Table { fields, rows }) = &*prefix;
            if is_on_screen {
                bar.finish_and_clear();
            }
            (printed, written) =
                (printed + rows.len() as u64, writer.write(&mut out, fields, rows));
            written.as_ref().copied().map_err(ToString::to_string)
        };
        let answer = ask(Outlets {
            proof: proof.as_ref().map(|it| &it.file),
            rows: Some(&mut rows),
            progress: Some(&progress),
            ..Outlets::default()
        });
        bar.finish_and_clear();

        let answer = match answer {
            Err(_) if written.is_err() => return self.is_read(written),
            Err(error) if printed > 0 && saved.is_none() => {
                let rows = report::rows(printed);
                return Err(Failure::from(error).and(format!(
                    "the {rows} that were printed are only the start of the answer"
                )));
            }
            answer => answer?,
        };
        proof.map(Pending::keep).transpose()?;
        let Table { fields, rows } = &answer.verified().table;
        let written = writer.write(&mut out, fields, rows).and_then(|()| writer.finish(&mut out));
        let is_read = self.is_read(written.and_then(|()| out.flush()))?;
        drop(out);
        saved.map(Pending::keep).transpose()?;

        answer
            .warnings()
            .iter()
            .for_each(|warning| report::note(format_args!("warning: {warning}")));
        report::note(verdict::of_answer(&answer, key));
        Ok(is_read)
    }

    fn is_read(&self, written: io::Result<()>) -> Result<bool, Failure> {
        match self.rows {
            Some(path) => written.map(|()| true).map_err(Failure::at(path)),
            None => report::output(|_| written),
        }
    }
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("checking {wide_bar} {human_pos} of {human_len} rows");
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Pending {
    fn create(named: &Path) -> Result<Self, Failure> {
        let path = named.canonicalize().unwrap_or_else(|_| named.to_owned());
        let opened = match named.metadata() {
            Ok(found) if !found.is_file() => File::create(named).map(|file| (file, None)),
            found => {
                let permissions =
                    found.map_or(Permissions::from_mode(0o666), |found| found.permissions());
                let folder =
                    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
                let file = tempfile::Builder::new()
                    .prefix(".sworn-")
                    .permissions(permissions)
                    .tempfile_in(folder);
                file.map(|file| file.into_parts()).map(|(file, temporary)| (file, Some(temporary)))
            }
        };
        let (file, temporary) =
            opened.map_err(|error| io::Error::from(error.kind())).map_err(Failure::at(named))?;
        Ok(Self { file, temporary, path })
    }

    fn keep(self) -> Result<(), Failure> {
        self.temporary
            .map_or(Ok(()), |it| it.persist(&self.path))
            .map_err(|it| Failure::at(&self.path)(it.error))
    }
}
