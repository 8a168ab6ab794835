//! Internal to Sworn: SQL, from text to answer.
//!
//! A [`Question`] is bound to one state of each of its streams as a [`Program`]: a tree of operators
//! whose leaves scan the streams, each with a [`Plan`]. A plan judges each summary by what the query
//! still [`Need`]s from the rows behind it, and an [`Evaluation`] folds summaries and batches of rows.
//! A [`Run`] takes those through the rest of the tree to a [`Table`].
//!
//! | Module | Job |
//! |---|---|
//! | `expr` | Scalar functions, on one row and on bounds |
//! | `plan` | One scan, and the rules for what its proof may leave closed |
//! | `tree` | The operators, and the rewriting that moves work into the scans |
//! | `run` | Running the operators |
//! | `sql` | Parsing, names and types |
//!
//! To add a function, name and type it in `sql/functions`, and compute it in `expr`. To add an
//! aggregate, name and type it in `sql/aggregates.rs`, and compute it in `plan/aggregate.rs`.
//!
//! This crate is pure, and a part of the trusted base.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

pub mod budget;
mod expr;
mod months;
mod paged;
mod plan;
mod program;
mod run;
pub mod script;
mod sql;
mod tree;
mod windows;
mod zone;

pub use expr::Kind;
pub use expr::array::{elements as array_elements, of as array_of};
pub use expr::{EvalError, parse_value};
pub use paged::{Paged, Series};
pub use plan::{
    BoundRollup, Ends, Evaluation, Fold, Kept, Need, PageRows, Pages, Panes, Plan, Rank,
    RollupColumns, Sieve, Table, Unanswered, Unjustified, Window,
};
pub use program::{Program, Run};
pub use sql::statistics;
pub use sql::{
    Alteration, Asking, ColumnDefinition, Condition, ConsentChange, Dialect, Directive,
    Environment, Formula, FormulaError, Grant, Horizon, MAX_SQL_BYTES, Macros, Mask, Options, Page,
    Partial, Privilege, Projection, Promise, Query, Question, Refusal, Rollup, Shape, SqlError,
    Standalone, Statement, Statistics, Task, Terms, Thin, Use, ViewQuery, column_sql, redact,
};
pub use tree::Reach;
pub use windows::{FAR, Position, Windows};
pub use zone::Zone;
