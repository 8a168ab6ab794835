//! What a client's statement asks for, and of whom.

use sqlparser::tokenizer::Token;
use sworn_query::MAX_SQL_BYTES;
use sworn_query::script::{self, Lexeme};

use super::catalogue;
use super::error::{Error, State};
use super::template::Template;

/// The words that open a change.
const WRITES: [&str; 11] = [
    "insert", "update", "delete", "merge", "truncate", "create", "alter", "drop", "grant",
    "revoke", "erase",
];

pub(super) enum Statement {
    Empty,
    /// A question about streams, which only a verified answer can meet.
    Question(Template),
    /// A query of PostgreSQL's own tables, or of none.
    Catalogue(Template),
    Show(String),
    /// With the tag that says that it is done.
    Command(Command, &'static str),
}

pub(super) enum Command {
    Begin,
    End,
    /// With nothing to undo, this only ends a failure.
    RollBackToSavepoint,
    Set(String, Option<String>),
    ResetAll,
    /// One prepared statement, or all.
    Deallocate(Option<String>),
    Discard,
    Nothing,
}

impl Statement {
    /// The statements of `sql`. If one cannot be read, none is to be run.
    pub(super) fn parse_all(sql: &str) -> Result<Vec<Self>, Error> {
        if sql.len() > MAX_SQL_BYTES {
            let why = format!("a query can have at most {MAX_SQL_BYTES} bytes");
            return Err(State::PROGRAM_LIMIT_EXCEEDED.because(why));
        }
        let lexemes = script::lexemes(sql).map_err(|why| State::SYNTAX_ERROR.because(why))?;
        script::statements(&lexemes).map(|lexemes| Self::parse(sql, lexemes)).collect()
    }

    fn parse(sql: &str, lexemes: &[Lexeme]) -> Result<Self, Error> {
        let words = Vec::from_iter(lexemes.iter().map(|lexeme| match &lexeme.token {
            Token::SingleQuotedString(text) => text.clone(),
            token => lexeme.word().unwrap_or_else(|| token.to_string()),
        }));
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let (command, tag) = match words[..] {
            ["begin", ..] => (Command::Begin, isolation(&words).map(|()| "BEGIN")?),
            ["start", "transaction", ..] => {
                (Command::Begin, isolation(&words).map(|()| "START TRANSACTION")?)
            }
            ["commit" | "end"] | ["commit" | "end", "work" | "transaction"] => {
                (Command::End, "COMMIT")
            }
            ["rollback" | "abort"] | ["rollback" | "abort", "work" | "transaction"] => {
                (Command::End, "ROLLBACK")
            }
            ["rollback", ..] if words.contains(&"to") => (Command::RollBackToSavepoint, "ROLLBACK"),
            ["savepoint", _] => (Command::Nothing, "SAVEPOINT"),
            ["release", _, ..] => (Command::Nothing, "RELEASE"),
            ["set", "transaction", ..] | ["set", "session", "characteristics", ..] => {
                (Command::Nothing, isolation(&words).map(|()| "SET")?)
            }
            ["set", "session" | "local", ref rest @ ..] | ["set", ref rest @ ..] => {
                (set(rest)?, "SET")
            }
            ["reset", "all"] => (Command::ResetAll, "RESET"),
            ["reset", ref name @ ..] => (Command::Set(setting(name), None), "RESET"),
            ["deallocate", .., "all"] => (Command::Deallocate(None), "DEALLOCATE ALL"),
            ["deallocate", .., name] => (Command::Deallocate(Some(name.into())), "DEALLOCATE"),
            ["discard", "all"] => (Command::Discard, "DISCARD ALL"),
            ["close", "all"] => (Command::Nothing, "CLOSE CURSOR ALL"),
            ["unlisten", _] => (Command::Nothing, "UNLISTEN"),
            ["show", ref name @ ..] if name != ["streams"] => return Ok(Self::Show(setting(name))),
            [verb, ..] if WRITES.contains(&verb) => {
                let why = "the gateway only reads; make changes with `sworn sql` or `sworn ingest`";
                return Err(State::READ_ONLY_TRANSACTION.because(why));
            }
            ["select", ..] if !reads_streams(lexemes) => {
                return Template::new(sql, lexemes).map(Self::Catalogue);
            }
            _ => return Template::new(sql, lexemes).map(Self::Question),
        };
        Ok(Self::Command(command, tag))
    }

    pub(super) fn template(&self) -> Option<&Template> {
        match self {
            Self::Question(template) | Self::Catalogue(template) => Some(template),
            _ => None,
        }
    }
}

/// Whether a `SELECT` has a `FROM`, and none of PostgreSQL's own tables follows one.
fn reads_streams(lexemes: &[Lexeme]) -> bool {
    let (mut depth, mut has_from) = (0, false);
    for (place, lexeme) in lexemes.iter().enumerate() {
        match &lexeme.token {
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            _ if lexeme.word().is_some_and(|word| word == "from") => {
                let next = lexemes.get(place + 1).and_then(Lexeme::word).unwrap_or_default();
                if catalogue::has(&next) {
                    return false;
                }
                has_from |= depth == 0;
            }
            _ => {}
        }
    }
    has_from
}

/// Refuses the levels that promise one snapshot for a whole transaction.
fn isolation(words: &[&str]) -> Result<(), Error> {
    match words.iter().any(|word| ["serializable", "repeatable"].contains(word)) {
        true => Err(State::FEATURE_NOT_SUPPORTED
            .because("each query reads the newest state, so the isolation is READ COMMITTED")),
        false => Ok(()),
    }
}

fn set(words: &[&str]) -> Result<Command, Error> {
    let (name, value) = match *words {
        [name, "=" | "to", ref value @ ..] => (name, value),
        ["time", "zone", ref value @ ..] => ("timezone", value),
        ["names", ref value @ ..] => ("client_encoding", value),
        _ => return Err(State::SYNTAX_ERROR.because("write SET name TO value")),
    };
    Ok(Command::Set(name.into(), (value != ["default"]).then(|| value.concat())))
}

fn setting(words: &[&str]) -> String {
    match words {
        ["time", "zone"] => "timezone".into(),
        ["transaction", "isolation", "level"] => "transaction_isolation".into(),
        _ => words.join(" "),
    }
}
