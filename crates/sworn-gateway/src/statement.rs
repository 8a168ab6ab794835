//! What a client's statement asks for, and of whom.

use std::rc::Rc;

use sqlparser::tokenizer::Token;
use sworn_query::script::{self, Lexeme};
use sworn_query::{MAX_SQL_BYTES, Question};

use super::catalogue;
use super::cursor::Motion;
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
    Declare(Cursor),
    /// With the name of the cursor.
    Fetch(Motion, String),
    Move(Motion, String),
    /// With the tag that says that it is done.
    Command(Command, &'static str),
}

pub(super) struct Cursor {
    pub(super) name: String,
    pub(super) is_binary: bool,
    pub(super) is_held: bool,
    pub(super) query: Rc<Statement>,
}

pub(super) enum Command {
    Begin,
    Commit,
    RollBack,
    Savepoint(String),
    Release(String),
    RollBackTo(String),
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    /// One cursor, or all.
    Close(Option<String>),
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
                (Command::Commit, "COMMIT")
            }
            ["rollback" | "abort"] | ["rollback" | "abort", "work" | "transaction"] => {
                (Command::RollBack, "ROLLBACK")
            }
            ["rollback", .., name] if words.contains(&"to") => {
                (Command::RollBackTo(name.into()), "ROLLBACK")
            }
            ["savepoint", name] => (Command::Savepoint(name.into()), "SAVEPOINT"),
            ["release", .., name] => (Command::Release(name.into()), "RELEASE"),
            ["set", "transaction", ..] | ["set", "session", "characteristics", ..] => {
                (Command::Nothing, isolation(&words).map(|()| "SET")?)
            }
            ["set", "session" | "local", ref rest @ ..] | ["set", ref rest @ ..] => {
                (set(rest, words[1..].starts_with(&["local"]))?, "SET")
            }
            ["reset", "all"] => (Command::ResetAll, "RESET"),
            ["reset", ref name @ ..] => {
                (Command::Set { name: setting(name), value: None, is_local: false }, "RESET")
            }
            ["deallocate", .., "all"] => (Command::Deallocate(None), "DEALLOCATE ALL"),
            ["deallocate", .., name] => (Command::Deallocate(Some(name.into())), "DEALLOCATE"),
            ["discard", "all"] => (Command::Discard, "DISCARD ALL"),
            ["close", "all"] => (Command::Close(None), "CLOSE CURSOR ALL"),
            ["close", name] => (Command::Close(Some(name.into())), "CLOSE CURSOR"),
            ["declare", ..] => return declare(sql, lexemes, &words).map(Self::Declare),
            ["fetch", ref motion @ .., name] => {
                return Ok(Self::Fetch(Motion::parse(motion)?, name.into()));
            }
            ["move", ref motion @ .., name] => {
                return Ok(Self::Move(Motion::parse(motion)?, name.into()));
            }
            ["unlisten", _] => (Command::Nothing, "UNLISTEN"),
            ["show", ref name @ ..] if !matches!(name, ["streams" | "rollups"]) => {
                return Ok(Self::Show(setting(name)));
            }
            [verb, ..] if WRITES.contains(&verb) => {
                let why = "the gateway only reads; make changes with `sworn sql` or `sworn ingest`";
                return Err(State::READ_ONLY_TRANSACTION.because(why));
            }
            ["with", "recursive", "typeinfo_tree", "(", "oid", ",", "ns", ..]
                if words.contains(&"pg_catalog") =>
            {
                return Ok(Self::parse_all(catalogue::ASYNCPG_TYPES)?.pop().unwrap_or(Self::Empty));
            }
            _ => return Self::query(sql, lexemes, &words),
        };
        Ok(Self::Command(command, tag))
    }

    fn query(sql: &str, lexemes: &[Lexeme], words: &[&str]) -> Result<Self, Error> {
        let template = Template::new(sql, lexemes)?;
        let is_own = |name: &&str| {
            let is_public = words.windows(3).any(|it| it == ["public", ".", name]);
            let is_in = |schema| name.to_lowercase().starts_with(schema);
            is_in("pg_catalog.")
                || is_in("information_schema.")
                || catalogue::has(name) && !is_public
        };
        // One that cannot be read fails when it is asked, with its parameters in their places.
        let is_of_catalogue = Question::parse(&template.outline()).is_ok_and(|question| {
            matches!(question.statement(), sworn_query::Statement::Select(_))
                && (question.streams().is_empty() || question.streams().iter().any(is_own))
        });
        Ok(if is_of_catalogue {
            Self::Catalogue(template.without_facts())
        } else {
            Self::Question(template)
        })
    }

    pub(super) fn template(&self) -> Option<&Template> {
        match self {
            Self::Question(template) | Self::Catalogue(template) => Some(template),
            Self::Declare(cursor) => cursor.query.template(),
            _ => None,
        }
    }
}

/// The whole answer is at hand, so every cursor can scroll.
fn declare(sql: &str, lexemes: &[Lexeme], words: &[&str]) -> Result<Cursor, Error> {
    let usage = || State::SYNTAX_ERROR.because("write DECLARE name CURSOR FOR query");
    let start = words.iter().skip(2).position(|word| *word == "for").ok_or_else(usage)? + 3;
    let (options, is_held) = match &words[2..start - 1] {
        [options @ .., "cursor", "with", "hold"] => (options, true),
        [options @ .., "cursor", "without", "hold"] | [options @ .., "cursor"] => (options, false),
        _ => return Err(usage()),
    };
    let is_known = |word| ["binary", "asensitive", "insensitive", "no", "scroll"].contains(word);
    if !options.iter().all(is_known) {
        return Err(usage());
    }
    let query = Statement::query(sql, &lexemes[start..], &words[start..])?.into();
    Ok(Cursor { name: words[1].into(), is_binary: options.contains(&"binary"), is_held, query })
}

/// The name, the value and the `is_local` of each `set_config` in a query that has its arguments.
pub(super) fn configured(sql: &str) -> Result<Vec<(String, String, bool)>, Error> {
    let lexemes = script::lexemes(sql).map_err(|why| State::SYNTAX_ERROR.because(why))?;
    let words =
        Vec::from_iter(lexemes.iter().map(|it| it.word().unwrap_or_else(|| it.token.to_string())));
    let read = |place: usize| {
        let text = |ahead: usize| match &lexemes.get(place + ahead)?.token {
            Token::SingleQuotedString(text) => Some(text.clone()),
            _ => None,
        };
        let is_local =
            match Vec::from_iter(words.get(place..place + 8)?.iter().map(String::as_str))[1..] {
                ["(", _, ",", _, ",", flag, ")"] => flag.parse().ok()?,
                _ => return None,
            };
        Some((text(2)?, text(4)?, is_local)).filter(|_| !words.iter().any(|word| word == "case"))
    };
    let calls = (0..words.len()).filter(|place| words[*place] == "set_config");
    let why = "set_config takes only constants, and cannot stand in a CASE; use SET";
    calls.map(read).collect::<Option<_>>().ok_or_else(|| State::FEATURE_NOT_SUPPORTED.because(why))
}

/// Refuses the levels that promise one snapshot for a whole transaction.
fn isolation(words: &[&str]) -> Result<(), Error> {
    match words.iter().any(|word| ["serializable", "repeatable"].contains(word)) {
        true => Err(State::FEATURE_NOT_SUPPORTED
            .because("each query reads the newest state, so the isolation is READ COMMITTED")),
        false => Ok(()),
    }
}

fn set(words: &[&str], is_local: bool) -> Result<Command, Error> {
    let (name, value) = match *words {
        [name, "=" | "to", ref value @ ..] => (name, value),
        ["time", "zone", "local"] => ("timezone", &["default"][..]),
        ["time", "zone", ref value @ ..] => ("timezone", value),
        ["names", ref value @ ..] => ("client_encoding", value),
        _ => return Err(State::SYNTAX_ERROR.because("write SET name TO value")),
    };
    Ok(Command::Set {
        name: name.into(),
        value: (value != ["default"]).then(|| value.concat()),
        is_local,
    })
}

fn setting(words: &[&str]) -> String {
    match words {
        ["time", "zone"] => "timezone".into(),
        ["transaction", "isolation", "level"] => "transaction_isolation".into(),
        _ => words.join(" "),
    }
}
