//! PostgreSQL's catalogue, in which clients look streams up as tables.
//!
//! Their queries use much of PostgreSQL, but nearly all of it on tables that are empty here, such
//! as those of indexes and constraints. So this is a small interpreter that looks at an expression
//! only when a row reaches it. All that it knows of streams is from a verified `SHOW STREAMS`.

mod datum;
mod expression;
mod functions;
mod select;
mod tables;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::rc::Rc;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use sworn_query::Table;
use sworn_types::{Field, Type, Value};

use self::datum::Datum;
pub(super) use self::tables::has;
use super::Source;
use super::error::{Error, State};
use super::settings::Settings;

/// What one query may spend, in expressions, rows and bytes of text.
const MAX_WORK: usize = 50_000_000;
const MAX_DEPTH: usize = 200;

/// The run of one query.
struct Catalogue<'a> {
    source: &'a Source,
    settings: &'a Settings,
    /// Those that it has read so far.
    tables: RefCell<HashMap<String, Rc<Relation>>>,
    work: Cell<usize>,
    depth: Cell<usize>,
}

/// Rows, with the names of their columns. A table that is always empty names none, and has any.
#[derive(Default)]
struct Relation {
    names: Vec<String>,
    rows: Vec<Vec<Datum>>,
}

pub(super) fn query(sql: &str, source: &Source, settings: &Settings) -> Result<Table, Error> {
    let parsed = Parser::new(&PostgreSqlDialect {}).try_with_sql(sql).and_then(|mut parser| {
        parser.parse_query().and_then(|query| parser.expect_token(&Token::EOF).map(|_| query))
    });
    let query = parsed.map_err(|why| State::SYNTAX_ERROR.because(why))?;
    let (tables, work, depth) = Default::default();
    let Relation { names, rows } =
        Catalogue { source, settings, tables, work, depth }.query(&query, None)?;
    if names.len() > sworn_types::schema::MAX_COLUMNS {
        return Err(State::PROGRAM_LIMIT_EXCEEDED.because("the query has too many columns"));
    }
    let rows = Vec::from_iter(
        rows.into_iter().map(|row| Vec::from_iter(row.into_iter().map(Datum::into_value))),
    );
    let field = |(place, name): (usize, String)| {
        Field::new(
            name,
            rows.iter().find_map(|row| datum::type_of(&row[place])).unwrap_or(Type::Text),
        )
    };
    let fields = Vec::from_iter(names.into_iter().enumerate().map(field));
    Ok(conform(Table { fields, rows }, &[]))
}

/// Makes text of each column that the client was `told` is text, or whose values differ in type.
/// A type comes from the values here, so a description, which has only samples, can lack one.
pub(super) fn conform(mut table: Table, told: &[Field]) -> Table {
    for (place, field) in table.fields.iter_mut().enumerate() {
        let ty = told.get(place).map_or(field.ty, |told| told.ty);
        let fits =
            table.rows.iter().all(|row| datum::type_of(&row[place]).is_none_or(|own| own == ty));
        field.ty = if fits { ty } else { Type::Text };
        for row in table.rows.iter_mut().filter(|row| !fits && !row[place].is_null()) {
            row[place] = Value::Text(row[place].to_string());
        }
    }
    table
}

impl Catalogue<'_> {
    fn spend(&self, work: usize) -> Result<(), Error> {
        self.work.set(self.work.get() + work);
        match self.work.get() <= MAX_WORK && self.depth.get() <= MAX_DEPTH {
            true => Ok(()),
            false => {
                Err(State::PROGRAM_LIMIT_EXCEEDED
                    .because("the query of the catalogue is too large"))
            }
        }
    }

    /// Takes a step of any recursion.
    fn deeper<T>(&self, step: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.depth.update(|depth| depth + 1);
        let outcome = self.spend(1).and_then(|()| step());
        self.depth.update(|depth| depth - 1);
        outcome
    }
}

fn unsupported(what: impl Display) -> Error {
    State::FEATURE_NOT_SUPPORTED.because(format!("the gateway's catalogue does not have {what}"))
}
