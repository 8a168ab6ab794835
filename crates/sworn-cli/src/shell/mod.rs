//! `sworn sql` with no statement: queries and changes, one after another.

mod input;

use clap::Args;
use sqlparser::tokenizer::Token;
use sworn_files::Format;
use sworn_query::{Directive, MAX_SQL_BYTES, Question, script};

use self::input::{Input, Line};
use crate::failure::Failure;
use crate::output::Output;
use crate::printer::Printer;
use crate::target::{ReadFlags, Reader};
use crate::{report, sql};

const HELP: &str = "\
End each statement with a semicolon. Ctrl-C forgets the one being typed, and Ctrl-D or \\q leaves.
Ask:    SHOW STREAMS;  DESCRIBE stream;  SELECT …;  EXPLAIN SELECT …;
Change: CREATE, ALTER, DROP, GRANT, REVOKE, DELETE, ERASE SUBJECT;  see also SHOW POLICY;";

struct Shell {
    flags: ReadFlags,
    /// Made for the first query, as a change before it may create the directory.
    reader: Option<Reader>,
    format: Format,
    input: Input,
    /// Whether anyone still takes the output.
    is_read: bool,
    /// The first statement that failed.
    failure: Option<Failure>,
}

fn run(flags: ReadFlags, format: Format) -> Result<(), Failure> {
    flags.check()?;
    let mut shell =
        Shell { flags, reader: None, format, input: Input::open()?, is_read: true, failure: None };
    if shell.input.is_terminal() {
        report::note("Every answer is verified. Type help for more, and \\q to leave.");
    }
    let mut typed = String::new();
    while shell.is_read {
        let line = match shell.input.line(typed.is_empty())? {
            Line::Text(line) => line,
            Line::Abandoned => {
                typed.clear();
                continue;
            }
            Line::End => break,
        };
        match line.trim().trim_end_matches(';') {
            "\\q" | "exit" | "quit" if typed.is_empty() => break,
            "\\?" | "help" if typed.is_empty() => report::note(HELP),
            command if typed.is_empty() && command.starts_with('\\') => {
                shell.fail(Failure::invalid(format!(
                    "there is no command {command}; try SHOW STREAMS; DESCRIBE stream; or help"
                )))
            }
            _ => {
                typed.extend([&line, "\n"]);
                if typed.len() > MAX_SQL_BYTES {
                    // To go on would run the rest of this statement as if it were another.
                    return Err(Failure::invalid(format!(
                        "a statement can have at most {MAX_SQL_BYTES} bytes"
                    )));
                } else if is_finished(&typed) {
                    shell.run_all(&std::mem::take(&mut typed));
                }
            }
        }
    }
    if shell.input.is_terminal() {
        return Ok(());
    }
    shell.run_all(&typed);
    shell.failure.map_or(Ok(()), |first| Err(first.saying("not every statement succeeded")))
}

/// Whether no statement is left open. Text that cannot be cut into tokens may be inside a quote.
fn is_finished(typed: &str) -> bool {
    script::lexemes(typed)
        .is_ok_and(|all| all.last().is_none_or(|last| last.token == Token::SemiColon))
}

impl Shell {
    fn run_all(&mut self, typed: &str) {
        let statements = match script::lexemes(typed) {
            Ok(all) => {
                Vec::from_iter(script::statements(&all).map(|one| &typed[script::extent(one)]))
            }
            Err(_) => vec![typed],
        };
        for sql in statements {
            let outcome = if Directive::opens(sql) { self.change(sql) } else { self.ask(sql) };
            self.input.remember(sql, outcome.is_ok());
            outcome.err().into_iter().for_each(|failure| self.fail(failure));
        }
    }

    fn fail(&mut self, failure: Failure) {
        report::failure(&failure);
        self.failure.get_or_insert(failure);
    }

    fn ask(&mut self, sql: &str) -> Result<(), Failure> {
        Question::parse(sql).map_err(Failure::invalid)?;
        let reader = match &mut self.reader {
            Some(reader) => reader,
            absent => absent.insert(self.flags.clone().resolve()?),
        };
        self.is_read = Printer { format: self.format, rows: None, proof: None }
            .print(&reader.key, |outlets| reader.client.query_into(sql, None, outlets))?;
        Ok(())
    }

    fn change(&mut self, sql: &str) -> Result<(), Failure> {
        Directive::parse_all(sql).map_err(Failure::invalid)?;
        sql::execute(&self.flags.for_writing()?, sql, sql::print)
    }
}

#[derive(Args)]
#[command(mut_arg("data", |arg| arg.help("Use this data directory, as its owner [env: SWORN_DATA]")))]
#[command(mut_arg("server", |arg| arg.help("Use this publisher or mirror; changes go to the publisher [env: SWORN_SERVER]")))]
#[command(mut_arg("token", |arg| arg.help("The token that CREATE USER printed [env: SWORN_TOKEN]")))]
#[command(mut_arg("format", |arg| arg.help("How the shell prints answers: table, csv or jsonl").conflicts_with("sql")))]
#[command(mut_arg("raw", |arg| arg.conflicts_with("sql")))]
pub(crate) struct Sql {
    /// CREATE, ALTER, DROP, GRANT, REVOKE, DELETE or SHOW POLICY, with semicolons between statements [default: a shell]
    sql: Option<String>,
    #[command(flatten)]
    target: ReadFlags,
    #[command(flatten)]
    output: Output,
}

impl Sql {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let Some(sql) = self.sql else {
            return run(self.target, self.output.running_format()?);
        };
        Directive::parse_all(&sql).map_err(Failure::invalid)?;
        sql::execute(&self.target.for_writing()?, &sql, sql::print)
    }
}
