//! SQL, from text to a [`Program`](crate::Program).
//!
//! `sqlparser` reads tokens and expressions. The clauses are read here, one by one, so that
//! a clause that Sworn lacks is an error at its place and can never be silently ignored.

mod admission;
mod aggregates;
mod arrays;
mod binder;
mod block;
mod call;
mod casts;
mod clauses;
mod comparisons;
mod condition;
mod dates;
mod directive;
mod error;
mod estimates;
mod expression;
mod flat;
mod forms;
mod formula;
mod from;
mod functions;
mod generators;
mod governing;
mod join;
mod json;
mod literals;
mod operators;
mod outputs;
mod over;
mod parse;
mod query;
mod redact;
mod relation;
mod rollup;
mod scan;
mod scope;
mod select;
mod shape;
mod standalone;
pub mod statistics;
mod subquery;
mod syntax;
mod task;
mod times;
mod typing;
mod view;
mod windowing;

use std::ops::Range;
use std::sync::Arc;

pub use admission::{Asking, Promise, Refusal, Terms, Thin};
pub use condition::Condition;
pub use dates::Dialect;
pub use directive::{Alteration, ColumnDefinition, Directive, Options};
use error::Problem;
pub use error::SqlError;
pub use formula::{Formula, FormulaError};
pub use governing::{ConsentChange, Grant, Privilege};
pub use redact::redact;
pub use rollup::{Rollup, column_sql};
pub use shape::Shape;
use sqlparser::ast::Expr as Ast;
use sqlparser::tokenizer::{Span, Token};
pub use standalone::{Environment, Macros, Standalone};
pub use statistics::Statistics;
use sworn_types::{Schema, Timestamp};
pub use task::{Partial, Task, Use};
pub use view::{Mask, Projection, ViewQuery};

use self::admission::Closing;
use self::syntax::Syntax;
use crate::windows::Position;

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
    Select(Arc<Query>),
    /// How a query is proved.
    Explain(Arc<Query>),
    /// The columns of the named stream.
    Describe(String),
    /// The streams that there are.
    ShowStreams,
    /// Their roll-ups.
    ShowRollups,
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

    /// The streams that are asked about, once for each time that they are named. There are none
    /// if the question is about all of them.
    pub fn streams(&self) -> Vec<&str> {
        match &self.statement {
            Statement::Select(query) | Statement::Explain(query) => query.streams(),
            Statement::Describe(stream) => vec![stream],
            Statement::ShowStreams | Statement::ShowRollups => Vec::new(),
        }
    }
}

/// Runs `work` on the syntax tree of `sql`. A chain such as `a OR b OR …` is as deep as it is
/// long, and `sqlparser` walks it by recursion, so a long query gets a stack of its own.
fn with_stack_for<T>(sql: &str, work: impl FnOnce() -> Result<T, Problem>) -> Result<T, SqlError> {
    const BYTES_PER_LEVEL: usize = 16 << 10;
    let needed = BYTES_PER_LEVEL * (sql.len() / 2).clamp(16, clauses::MAX_WORDS);
    stacker::maybe_grow(needed, needed, work).map_err(|problem| problem.within(sql))
}

impl PartialEq for Question {
    /// Spacing, comments and the case of keywords and names make no difference.
    fn eq(&self, other: &Self) -> bool {
        self.tokens == other.tokens
    }
}

/// The facts about a stream's state that a query's meaning rests on.
#[derive(Clone, Copy, Debug)]
pub struct Horizon<'a> {
    /// The stream's columns.
    pub schema: &'a Schema,
    /// How many partitions it has.
    pub partitions: u32,
    /// How many row numbers it has given out.
    pub end: u64,
    /// The stream's clock, once it has one.
    pub clock: Option<Timestamp>,
    /// The value of `now()`.
    pub now: Timestamp,
    /// What the stream allows and offers.
    pub terms: Terms,
}

/// The rows that one step of a continuous query is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Page {
    /// Some row numbers for each stream that the query names, or for each of their partitions.
    pub rows: Vec<Range<u64>>,
    /// The rows before those numbers are wanted too, if they are at these positions.
    pub again: Range<Position>,
}

/// A query whose names are not yet resolved.
#[derive(Debug)]
pub struct Query {
    /// The text that the spans of its syntax point into.
    sql: String,
    syntax: Arc<Syntax>,
    closing: Closing,
    /// Where that is written, if it is.
    closing_at: Span,
}
