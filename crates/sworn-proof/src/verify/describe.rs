//! `DESCRIBE` and `SHOW STREAMS`: tables made from signed states alone.

use sworn_query::{Field, Table, Type, Value};

use super::Basis;
use crate::state::State;

pub(super) fn columns(state: &State) -> Table {
    let State { schema, layout, .. } = state;
    let row = |(id, (name, ty)): (usize, (&String, &Type))| {
        let formula = state.formula(id).map(|sql| format!("as {sql}"));
        let roles = [
            (schema.is_system(id), "system"),
            (id == schema.time(), "time"),
            (layout.index.contains(&id), "index"),
            (layout.rollups.contains(&id), "roll-up"),
            (formula.is_some(), formula.as_deref().unwrap_or_default()),
        ];
        let roles: Vec<&str> =
            roles.into_iter().filter_map(|(has, role)| has.then_some(role)).collect();
        [name.clone(), ty.to_string(), roles.join(", ")].map(Value::Text).into()
    };
    let fields = ["column", "type", "role"].map(|name| (name, Type::Text));
    table(&fields, schema.names().iter().zip(schema.types()).enumerate().map(row))
}

pub(super) fn streams(bases: &[Basis]) -> Table {
    let row = |state: &State| {
        vec![
            Value::Text(state.name.clone()),
            count(state.row_count()),
            Value::Text(state.layout.kind.to_string()),
            Value::Boolean(state.public),
            state.last_arrival.map_or(Value::Null, Value::Timestamp),
            state.watermark.map_or(Value::Null, Value::Timestamp),
            Value::Text(state.settings.to_string()),
            state.view.as_ref().map_or(Value::Null, |view| Value::Text(view.purpose.clone())),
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
    ];
    let states = bases.iter().map(|basis| &basis.claim.state);
    table(&fields, states.filter(|state| !state.is_dropped).map(row))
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
