//! `DESCRIBE`, `SHOW STREAMS` and `SHOW ROLLUPS`: tables made from signed states alone.

use sworn_query::Table;
use sworn_query::column_sql;
use sworn_types::{Field, Type, Value};

use crate::layout::Author;
use crate::partitions::Partitions;
use crate::state::State;

pub(super) fn columns(state: &State) -> Table {
    let State { schema, layout, .. } = state;
    let rolled_up = layout.rolled_up(schema);
    let row = |(id, (name, ty)): (usize, (&String, &Type))| {
        let formula = state.formula(id).map(|sql| format!("as {sql}"));
        let roles = [
            (schema.is_system(id), "system"),
            (id == schema.time(), "time"),
            (layout.index.contains(&id), "index"),
            (rolled_up.contains(&id), "roll-up"),
            (formula.is_some(), formula.as_deref().unwrap_or_default()),
        ];
        let roles: Vec<&str> =
            roles.into_iter().filter_map(|(has, role)| has.then_some(role)).collect();
        [name.clone(), ty.to_string(), roles.join(", ")].map(Value::Text).into()
    };
    let fields = ["column", "type", "role"].map(|name| (name, Type::Text));
    table(&fields, schema.names().iter().zip(schema.types()).enumerate().map(row))
}

/// What would take every partition to tell is null if some are missing.
pub(super) fn streams(streams: &[Partitions<'_>], is_format_1: bool) -> Table {
    let row = |stream: &Partitions<'_>| {
        let is_whole = stream.check().is_ok() && (is_format_1 || stream.are_of_one_instant());
        let (state, whole) = (stream.first(), is_whole.then_some(stream));
        let watermark = whole.and_then(|it| it.states().map(|state| state.watermark).min()?);
        vec![
            Value::Text(state.stream().to_owned()),
            whole.map_or(Value::Null, |stream| count(stream.total(State::row_count))),
            Value::Text(state.layout.kind.to_string()),
            Value::Boolean(state.public),
            whole.and_then(Partitions::last_arrival).map_or(Value::Null, Value::Timestamp),
            watermark.map_or(Value::Null, Value::Timestamp),
            Value::Text(options(state)),
            state.view.as_ref().map_or(Value::Null, |view| Value::Text(view.purpose.clone())),
            count(state.partitions.into()),
        ]
    };
    let fields = [
        ("stream", Type::Text),
        ("rows", Type::Integer),
        ("layout", Type::Text),
        ("public", Type::Boolean),
        ("last_arrival", Type::TIMESTAMP),
        ("watermark", Type::TIMESTAMP),
        ("options", Type::Text),
        ("purpose", Type::Text),
        ("partitions", Type::Integer),
    ];
    table(&fields, streams.iter().map(row))
}

/// The roll-ups and learned covers of the streams that have these states.
pub fn rollups<'a>(states: impl Iterator<Item = &'a State>) -> Table {
    let rows = states.flat_map(|state @ State { layout, schema, .. }| {
        let rollups = layout.rollups.iter().map(|it| {
            let kind = match it.author {
                Author::Automatic => "automatic",
                Author::Learned => "learned",
                Author::Declared(_) => "declared",
            };
            (it.name(), kind, it.rollup.to_sql(state.stream()))
        });
        let sorted = layout.sorted.iter().map(|it| {
            let columns = Vec::from_iter(
                it.ids(schema.types().len()).into_iter().map(|id| column_sql(schema, id)),
            );
            let sql = format!(
                "SELECT {} FROM {} ORDER BY {}",
                columns.join(", "),
                state.stream(),
                column_sql(schema, it.key)
            );
            (format!("_sorted_by_{}", schema.list(&[it.key])), "learned", sql)
        });
        rollups.chain(sorted).map(|(name, kind, sql)| {
            [name, state.stream().into(), kind.into(), sql].map(Value::Text).into()
        })
    });
    table(&["rollup", "stream", "kind", "definition"].map(|name| (name, Type::Text)), rows)
}

fn options(state: &State) -> String {
    let application = state.application.iter().map(|own| format!("application = '{}'", own.name));
    let options = application.chain([state.settings.to_string()]).filter(|it| !it.is_empty());
    Vec::from_iter(options).join(", ")
}

pub(super) fn table(fields: &[(&str, Type)], rows: impl Iterator<Item = Vec<Value>>) -> Table {
    Table {
        fields: fields.iter().map(|&(name, ty)| Field::new(name, ty)).collect(),
        rows: rows.collect(),
    }
}

/// A number of rows, which is always below 2^62.
pub(super) fn count(rows: u64) -> Value {
    Value::Integer(rows as i64)
}
