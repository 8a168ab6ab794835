//! The shell's lines: from a terminal, with editing and history, or else as they come.

use std::fs::DirBuilder;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustyline::config::Behavior;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{Config, DefaultEditor};
use sworn_query::{MAX_SQL_BYTES, redact};

use crate::failure::Failure;
use crate::report;
use crate::target::state_dir;

const HISTORY_FILE: &str = "sql_history";
const HISTORY_LENGTH: usize = 1000;

pub(super) enum Input {
    /// With what later sessions may recall, which is less than this one can.
    Terminal(Box<DefaultEditor>, FileHistory),
    /// With the number of lines that have been read.
    Pipe(Box<dyn BufRead>, u64),
}

pub(super) enum Line {
    Text(String),
    /// Ctrl-C.
    Abandoned,
    End,
}

impl Input {
    pub(super) fn open() -> Result<Self, Failure> {
        if !io::stdin().is_terminal() {
            let mut decoder = DecodeReaderBytesBuilder::new();
            let text = decoder.utf8_passthru(true).strip_bom(true).build(io::stdin());
            return Ok(Self::Pipe(Box::new(BufReader::new(text)), 0));
        }
        let config = Config::builder().max_history_size(HISTORY_LENGTH).map_err(unreadable)?;
        // The prompt then stays out of results that go to a file.
        let config = config.behavior(Behavior::PreferTerm).build();
        let kept = FileHistory::with_config(&config);
        let mut editor = DefaultEditor::with_config(config.clone()).map_err(unreadable)?;
        if let Some(path) =
            state_dir().map(|dir| dir.join(HISTORY_FILE)).filter(|path| path.exists())
            && let Err(why) = scrub(&path, &config).and_then(|()| editor.load_history(&path))
        {
            report::note(format_args!("warning: {}: {why}", path.display()));
        }
        Ok(Self::Terminal(editor.into(), kept))
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal(..))
    }

    pub(super) fn line(&mut self, is_first: bool) -> Result<Line, Failure> {
        let editor = match self {
            Self::Terminal(editor, _) => editor,
            Self::Pipe(text, lines) => {
                let mut line = String::new();
                let length = text.take(MAX_SQL_BYTES as u64 + 1).read_line(&mut line);
                *lines += 1;
                if length.as_ref().is_err_and(|why| why.kind() == io::ErrorKind::InvalidData) {
                    let why = "the text is not UTF-8; save the script as UTF-8";
                    return Err(Failure::invalid(format!("standard input:{lines}: {why}")));
                }
                line.truncate(line.strip_suffix('\n').unwrap_or(&line).len());
                let is_end = length.map_err(unreadable)? == 0;
                return Ok(if is_end { Line::End } else { Line::Text(line) });
            }
        };
        match editor.readline(if is_first { "sworn> " } else { "  ...> " }) {
            Ok(line) => Ok(Line::Text(line)),
            Err(ReadlineError::Interrupted) => Ok(Line::Abandoned),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(why) => Err(unreadable(why)),
        }
    }

    /// Lets this session recall `sql`, and later ones its form if it `has_run`.
    pub(super) fn remember(&mut self, sql: &str, has_run: bool) {
        let Self::Terminal(editor, kept) = self else { return };
        let mut outcome = editor.add_history_entry(format!("{sql};")).map(drop);
        if let Some(dir) = state_dir().filter(|_| has_run) {
            outcome = outcome.and_then(|()| append(kept, sql, &dir));
        }
        if let Err(why) = outcome {
            report::note(format_args!("warning: cannot keep the history: {why}"));
        }
    }
}

/// Only its owner can read the file that this makes.
fn append(kept: &mut FileHistory, sql: &str, dir: &Path) -> rustyline::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    kept.add(&without_values(&format!("{sql};")))?;
    kept.append(&dir.join(HISTORY_FILE))
}

/// Takes any values out of a history's file, such as those that an earlier release kept.
fn scrub(path: &Path, config: &Config) -> rustyline::Result<()> {
    let [mut found, mut clean] = [(); 2].map(|()| FileHistory::with_config(config));
    found.load(path)?;
    found.iter().try_for_each(|sql| clean.add(&without_values(sql)).map(drop))?;
    if found.iter().eq(clean.iter()) { Ok(()) } else { clean.save(path) }
}

/// Any row can be erased, and no erasure reaches a history's file. So no value goes into it.
fn without_values(sql: &str) -> String {
    redact(sql, &|_| true)
}

fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::failed(format!("cannot read the input: {why}"))
}
