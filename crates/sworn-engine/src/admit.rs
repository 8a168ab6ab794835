//! Letting rows in: fitting them to the schema, and numbering them.

use sworn_query::Thin;
use sworn_types::schema::{SEQ, same_name};
use sworn_types::{Batch, Column, Field, Timestamp, Type, Value};
use sworn_verify::State;

use crate::SealError;
use crate::clock::note_times;
use crate::definition::formulas;
use crate::scan::place_of;

/// The columns that the stream must gain or widen to take rows with these `fields`.
pub(crate) fn changes_for(state: &State, fields: &[Field]) -> Result<Vec<Field>, SealError> {
    let (schema, mut changes) = (&state.schema, Vec::new());
    for field in fields {
        let id = schema.find(&field.name).filter(|&id| !schema.is_system(id));
        match id.map(|id| (id, schema.types()[id])) {
            _ if state.formula(id).is_some() => {
                return Err(SealError::IsComputed(field.name.clone()));
            }
            Some((_, held)) if field.ty.widens_to(held) && !has_more_digits(field.ty, held) => {}
            _ if !state.settings.evolves => return Err(SealError::IsFixed(field.name.clone())),
            Some((id, _)) => {
                changes.push(Field::new(&field.name, holding_stored(state, id, field.ty)))
            }
            None => changes.push(field.clone()),
        }
    }
    Ok(changes)
}

fn has_more_digits(a: Type, b: Type) -> bool {
    matches!((a, b), (Type::Decimal { precision: a, .. }, Type::Decimal { precision: b, .. }) if a > b)
}

/// A type like `ty` for a column, with more digits if its stored values would not fit otherwise.
fn holding_stored(state: &State, id: usize, ty: Type) -> Type {
    let (Type::Decimal { scale, .. }, held) = (ty, state.schema.types()[id]) else { return ty };
    match held.may_become(ty) && state.fits(id, ty) {
        true => ty,
        false => Type::Decimal { precision: Type::MAX_DIGITS, scale: scale.max(held.scale()) },
    }
}

/// Gives rows every column of the schema, and the numbers that they would get now.
pub(crate) fn complete(
    state: &State,
    fields: &[Field],
    rows: Batch,
    now: Timestamp,
) -> Result<Batch, SealError> {
    let (schema, count, formulas) = (&state.schema, rows.rows(), formulas(state)?);
    let mut given = Vec::from_iter(fields.iter().zip(rows.into_columns()));
    // A formula sees `_seq` as a query does.
    let mut columns = vec![next_numbers(state, count)];
    let numbers = (!formulas.is_empty()).then(|| {
        let seen = state.partition().column(columns[SEQ].words());
        std::mem::replace(&mut columns[SEQ], seen)
    });
    for (id, (name, &ty)) in schema.names().iter().zip(schema.types()).enumerate().skip(1) {
        let place = given.iter().position(|(field, _)| same_name(&field.name, name));
        let column = match (formulas.iter().find(|(own, _)| *own == id), place) {
            _ if schema.weight() == Some(id) => Column::all_null(ty, count),
            _ if schema.is_system(id) => {
                Column::from_words(ty, vec![now.nanos().div_euclid(1000) as i64; count])
            }
            (Some((_, formula)), _) => formula.fill(&columns).map_err(|(row, why)| {
                SealError::Computing { column: name.clone(), row: row + 1, why }
            })?,
            (None, Some(place)) => given
                .remove(place)
                .1
                .convert(ty)
                .ok_or_else(|| SealError::Misfit(name.clone(), ty))?,
            (None, None) => Column::all_null(ty, count),
        };
        columns.push(column);
    }
    numbers.into_iter().for_each(|numbers| columns[SEQ] = numbers);
    Ok(Batch::new(columns))
}

fn next_numbers(state: &State, count: usize) -> Column {
    let first = state.rows.end as i64;
    Column::from_words(Type::Integer, (first..first + count as i64).collect())
}

/// Numbers rows that have every column, and moves the state's counters and clock past them.
pub(crate) fn admit(state: &mut State, mut rows: Batch, now: Timestamp) -> Batch {
    let count = rows.rows();
    rows.replace(SEQ, next_numbers(state, count));
    note_thin(state, &rows);
    note_times(state, &rows, now);
    state.rows.end += count as u64;
    state.last_arrival = Some(now);
    rows
}

/// Has a view declare which of its rows were sampled below its minimum rate.
fn note_thin(state: &mut State, rows: &Batch) {
    let (Some(mut view), Some(id)) = (state.view.clone(), state.schema.weight()) else { return };
    for row in 0..rows.rows() {
        if matches!(rows.columns()[id].value(row), Value::Double(weight) if view.is_too_thin(weight))
        {
            let (number, time) = place_of(rows, row, state);
            view.thin = Some(Thin {
                below: number + 1,
                latest: time.max(view.thin.and_then(|thin| thin.latest)),
            });
        }
    }
    state.view = Some(view);
}
