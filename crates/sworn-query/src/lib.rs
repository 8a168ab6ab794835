//! Internal to Sworn: SQL, from text to answer.
//!
//! A [`Question`] is bound to one state of each of its streams as a [`Program`], which scans each
//! with a [`Plan`]. A plan judges each summary by what the query still [`Need`]s from the rows
//! behind it, and an [`Evaluation`] folds summaries and batches of rows into a [`Table`].
//!
//! To add a function, name and type it in `sql/functions.rs`, and compute it in `expr`. To add an
//! aggregate, name and type it in `sql/call.rs`, and compute it in `plan/aggregate.rs`.
//!
//! This crate is pure, and a part of the trusted base.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

pub mod budget;
mod expr;
mod plan;
pub mod script;
mod sql;
mod windows;
mod zone;

pub use expr::{EvalError, parse_value};
pub use plan::{
    BoundRollup, Ends, Evaluation, Fold, Kept, Need, PageRows, Pages, Panes, Plan, Program, Rank,
    RollupColumns, Series, Sieve, Table, Unanswered, Unjustified, Window,
};
pub use sql::statistics;
pub use sql::{
    Alteration, Asking, ColumnDefinition, Condition, ConsentChange, Dialect, Directive, Formula,
    FormulaError, Grant, Horizon, Kind, MAX_SQL_BYTES, Mask, Options, Page, Partial, Privilege,
    Projection, Promise, Query, Question, Refusal, Rollup, Shape, SqlError, Statement, Statistics,
    Task, Terms, Thin, Use, ViewQuery, column_sql, redact,
};
pub use windows::{Position, Windows};
