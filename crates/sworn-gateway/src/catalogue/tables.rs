//! The catalogue's tables: a few that are filled, views of those, and many that are empty.

use std::collections::HashMap;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use sworn_query::{Kind, Question, Statement, Table};
use sworn_types::{Field, Type, Value};
use sworn_verify::Partitions;

use super::{Catalogue, evaluate};
use crate::error::{Error, State};
use crate::types::{self, TYPES};

/// The query of each view.
static VIEWS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let views = include_str!("views.sql").split("CREATE VIEW ");
    views.filter_map(|view| view.split_once(" AS\n")).collect()
});

/// The columns of each table, as `columns.txt` marks them.
static COLUMNS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let text = include_str!("columns.txt").replace("\n ", " ");
    let tables = text.lines().filter(|line| !line.starts_with('#'));
    tables.filter_map(|line| line.split_once(' ')).map(|(a, b)| (a.into(), b.into())).collect()
});

type Constant = (Table, Vec<Kind>);

/// Whether this is the name of one of the catalogue's tables.
pub(crate) fn has(name: &str) -> bool {
    let name = unqualified(name);
    VIEWS.contains_key(&*name) || COLUMNS.contains_key(&name)
}

fn unqualified(name: &str) -> String {
    name.to_lowercase().trim_start_matches("pg_catalog.").into()
}

/// A table's number, which must be the same from one query to the next. It is above those that
/// PostgreSQL keeps for itself, and fits the signed 32 bits in which some drivers hold it.
fn oid(name: &str) -> i64 {
    let hash = Sha256::digest(name.to_lowercase());
    i64::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 2 | 1 << 30)
}

impl Catalogue<'_> {
    pub(super) fn table(&mut self, name: &str) -> Result<Constant, Error> {
        let name = unqualified(name);
        Ok(match &*name {
            "_streams" => declared("oid:i name is_view:b size:i width:i", self.stream_rows()?),
            "_columns" => {
                let columns = "stream_oid:i stream name place:i type_oid:i digits:i scale:i";
                declared(columns, self.column_rows()?)
            }
            "_types" => {
                let rows = TYPES.iter().map(|it| {
                    let numbers = [it.own.oid().into(), it.array.oid().into(), it.size.into()];
                    let names = [it.own.name(), it.category].map(text);
                    numbers.map(Value::Integer).into_iter().chain(names).collect()
                });
                declared("oid:i array_oid:i size:i name category", rows.collect())
            }
            "_settings" => {
                let rows = self.settings.all().map(|(name, value)| vec![text(name), text(value)]);
                declared("name setting", rows.collect())
            }
            _ => {
                let view = VIEWS.get(&*name).map(|sql| self.view(sql)).transpose()?;
                match (view, COLUMNS.get(&name)) {
                    (Some(view), None) => view,
                    (Some((view, _)), Some(columns)) => widened(&view, columns),
                    (None, columns) => declared(columns.map_or("", String::as_str), Vec::new()),
                }
            }
        })
    }

    fn view(&mut self, sql: &str) -> Result<Constant, Error> {
        let question = Question::parse(sql).map_err(|why| State::SYSTEM_ERROR.because(why))?;
        let Statement::Select(query) = question.statement() else {
            return Err(State::SYSTEM_ERROR.because("a view of the catalogue is not a query"));
        };
        let plan = self.bind(query)?;
        Ok((Table { fields: plan.fields().into(), rows: evaluate(&plan)? }, plan.kinds().into()))
    }

    /// Each signed state in the list holds its stream's schema.
    fn streams(&self) -> Result<Vec<Partitions<'_>>, Error> {
        let answer = match self.listing.get() {
            Some(answer) => answer,
            None => self.source.query("SHOW STREAMS").map(|it| self.listing.get_or_init(|| it))?,
        };
        Ok(Partitions::listed(&answer.verified().heads))
    }

    /// The number and the name of each stream, and of each of the catalogue's tables.
    pub(super) fn classes(&self) -> Result<Vec<(String, String)>, Error> {
        let own = VIEWS.keys().copied().chain(COLUMNS.keys().map(String::as_str));
        let names = self.streams()?.into_iter().map(|it| it.first().stream().to_owned());
        Ok(names.chain(own.map(String::from)).map(|name| (oid(&name).to_string(), name)).collect())
    }

    fn stream_rows(&self) -> Result<Vec<Vec<Value>>, Error> {
        let row = |listed: Partitions<'_>| {
            let state = listed.first();
            vec![
                Value::Integer(oid(state.stream())),
                text(state.stream()),
                Value::Boolean(state.view.is_some()),
                Value::Integer(listed.total(|state| state.row_count()) as i64),
                Value::Integer(state.schema.fields().count() as i64),
            ]
        };
        Ok(self.streams()?.into_iter().map(row).collect())
    }

    fn column_rows(&self) -> Result<Vec<Vec<Value>>, Error> {
        let mut rows = Vec::new();
        for state in self.streams()?.iter().map(Partitions::first) {
            for (place, Field { name, ty }) in (1..).zip(state.schema.fields()) {
                let figures = match ty {
                    Type::Decimal { precision, scale } => {
                        [precision, scale].map(|n| Value::Integer(n.into()))
                    }
                    _ => [Value::Null, Value::Null],
                };
                let names =
                    [Value::Integer(oid(state.stream())), text(state.stream()), text(&name)];
                let numbers = [place, types::postgres(ty, Kind::Plain).oid().into()];
                rows.push([&names[..], &numbers.map(Value::Integer), &figures].concat());
            }
        }
        Ok(rows)
    }
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn declared(columns: &str, rows: Vec<Vec<Value>>) -> Constant {
    let column = |column: &str| {
        let (name, mark) = column.split_once(':').unwrap_or((column, ""));
        let (ty, kind) = match mark {
            "i" => (Type::Integer, Kind::Plain),
            "b" => (Type::Boolean, Kind::Plain),
            "f" => (Type::Double, Kind::Plain),
            "I" => (Type::Text, Kind::Array(Type::Integer, &Kind::Plain)),
            "T" => (Type::Text, Kind::Array(Type::Text, &Kind::Plain)),
            _ => (Type::Text, Kind::Plain),
        };
        (Field::new(name, ty), kind)
    };
    let (fields, kinds) = columns.split_whitespace().map(column).unzip();
    (Table { fields, rows }, kinds)
}

/// The rows of a view, with all of its table's columns.
fn widened(view: &Table, columns: &str) -> Constant {
    let (mut table, kinds) = declared(columns, vec![Vec::new(); view.rows.len()]);
    for field in &table.fields {
        let place = view.fields.iter().position(|own| own.name == field.name);
        for (row, own) in table.rows.iter_mut().zip(&view.rows) {
            row.push(match (place, field.ty) {
                (Some(place), _) => own[place].clone(),
                (None, Type::Integer) => Value::Integer(0),
                (None, Type::Boolean) => Value::Boolean(false),
                (None, _) => Value::Null,
            });
        }
    }
    (table, kinds)
}
