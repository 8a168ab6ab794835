//! SQL, from text to a [`Plan`](crate::Plan).
//!
//! `sqlparser` reads tokens and expressions. The clauses are read here, one by one, so that
//! a clause outside the subset is an error at its place and can never be silently ignored.

mod call;
mod error;
mod expression;
mod functions;
mod operators;
mod parse;
mod select;
mod typing;

use std::sync::Arc;

use error::Problem;
pub use error::SqlError;
use sqlparser::ast::{Expr as Ast, Ident, OrderByExpr};
use sqlparser::tokenizer::{Span, Token};

use crate::time::Timestamp;

/// The longest query, in bytes.
pub const MAX_SQL_BYTES: usize = 64 << 10;

/// A statement that asks for an answer, with the text that it was read from.
#[derive(Clone, Debug)]
pub struct Question {
    sql: String,
    /// Without spaces or comments, and with every name in lower case.
    tokens: Vec<Token>,
    statement: Statement,
}

/// What a [`Question`] asks.
#[derive(Clone, Debug)]
pub enum Statement {
    /// The rows of a query.
    Select(Arc<Select>),
    /// How a query is proved.
    Explain(Arc<Select>),
    /// The columns of the named stream.
    Describe(String),
    /// The streams that there are.
    ShowStreams,
}

impl Question {
    /// Reads one statement.
    pub fn parse(sql: &str) -> Result<Self, SqlError> {
        let (tokens, statement) = with_stack_for(sql, || parse::statement(sql))?;
        Ok(Self { sql: sql.to_owned(), tokens, statement })
    }

    /// The text, as it was given.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// What is asked.
    pub fn statement(&self) -> &Statement {
        &self.statement
    }

    /// The stream that is asked about, unless the question is about all of them.
    pub fn stream(&self) -> Option<&str> {
        match &self.statement {
            Statement::Select(select) | Statement::Explain(select) => Some(&select.stream.value),
            Statement::Describe(stream) => Some(stream),
            Statement::ShowStreams => None,
        }
    }
}

/// Runs `work` on the syntax tree of `sql`. A chain such as `a OR b OR …` is as deep as it is
/// long, and `sqlparser` walks it by recursion, so a long query gets a stack of its own.
fn with_stack_for<T>(sql: &str, work: impl FnOnce() -> Result<T, Problem>) -> Result<T, SqlError> {
    const BYTES_PER_LEVEL: usize = 16 << 10;
    let needed = BYTES_PER_LEVEL * (sql.len() / 2).clamp(16, parse::MAX_WORDS);
    stacker::maybe_grow(needed, needed, work).map_err(|problem| problem.within(sql))
}

impl PartialEq for Question {
    /// Spacing, comments and the case of keywords and names make no difference.
    fn eq(&self, other: &Self) -> bool {
        self.tokens == other.tokens
    }
}

/// The facts about a stream's state, other than its schema, that a query's meaning rests on.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    /// The number that the next row will get.
    pub end: u64,
    /// The stream's clock, once it has one.
    pub clock: Option<Timestamp>,
    /// The value of `now()`.
    pub now: Timestamp,
}

/// A query whose names are not yet resolved.
#[derive(Debug)]
pub struct Select {
    /// The text that the spans below point into.
    sql: String,
    distinct: bool,
    items: Vec<Item>,
    stream: Ident,
    alias: Option<Ident>,
    windowing: Option<Windowing>,
    filter: Option<Ast>,
    group_by: Vec<Ast>,
    having: Option<Ast>,
    window: Option<Ast>,
    order_by: Vec<OrderByExpr>,
    limit: Option<usize>,
    offset: usize,
}

#[derive(Debug)]
enum Item {
    /// `*`, or `name.*`.
    Wildcard(Option<Ident>, Span),
    Expr(Box<Ast>, Option<Ident>),
}

/// The arguments of `HOP`, or those of `TUMBLE` with its size as the slide too.
#[derive(Debug)]
struct Windowing {
    column: Ast,
    slide: Ast,
    size: Ast,
}
