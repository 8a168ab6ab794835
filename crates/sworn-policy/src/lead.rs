//! How far the partitions of a stream have got, so that each can be brought level.

use sworn_engine::Command;
use sworn_query::{Alteration, ColumnDefinition};
use sworn_types::{Field, Timestamp, Type};
use sworn_verify::State;

/// The furthest that any partition has got.
pub(crate) struct Lead {
    pub(crate) clock: Option<Timestamp>,
    pub(crate) last_timely: Option<Timestamp>,
    /// By ID, the widest type of each column.
    types: Vec<Type>,
    /// The columns that some partition lacks, which are the last of those. `_weight` has no name.
    added: Vec<Option<(String, Option<String>)>>,
}

impl Lead {
    pub(crate) fn of(states: &[&State]) -> Self {
        let shared = states.iter().map(|state| state.schema.types().len()).min().unwrap_or(0);
        let (mut types, mut added) = (Vec::<Type>::new(), Vec::new());
        for state @ State { schema, .. } in states {
            for (id, &ty) in schema.types().iter().enumerate() {
                if let Some(widest) = types.get_mut(id) {
                    *widest = wider(*widest, ty);
                    continue;
                }
                let column = || (schema.list(&[id]), state.formula(id).map(str::to_owned));
                types.push(ty);
                added.extend((id >= shared).then(|| (schema.weight() != Some(id)).then(column)));
            }
        }
        for (id, ty) in types.iter_mut().enumerate() {
            if let Type::Decimal { scale, .. } = *ty
                && !states.iter().all(|state| state.fits(id, *ty))
            {
                *ty = Type::Decimal { precision: Type::MAX_DIGITS, scale };
            }
        }
        Self {
            clock: states.iter().filter_map(|state| state.clock).max(),
            last_timely: states.iter().filter_map(|state| state.last_timely).max(),
            types,
            added,
        }
    }

    pub(crate) fn is_matched_by(&self, state: &State) -> bool {
        (state.clock, state.last_timely, state.schema.types())
            == (self.clock, self.last_timely, &self.types)
    }

    /// What gives a partition these columns.
    pub(crate) fn changes_for(&self, State { schema, .. }: &State) -> Vec<Command> {
        let first_added = self.types.len() - self.added.len();
        let change = |(id, &ty): (usize, &Type)| match schema.types().get(id) {
            Some(own) if *own == ty => None,
            Some(_) => Some(Command::Alter(Alteration::Widen(Field::new(schema.list(&[id]), ty)))),
            None => Some(self.added[id - first_added].clone().map_or(Command::Weigh, |column| {
                let (name, formula) = column;
                Command::Alter(Alteration::Add(ColumnDefinition { name, ty: Some(ty), formula }))
            })),
        };
        self.types.iter().enumerate().filter_map(change).collect()
    }
}

fn wider(a: Type, b: Type) -> Type {
    match (a, b) {
        (Type::Decimal { precision, scale }, Type::Decimal { precision: digits, .. }) => {
            Type::Decimal { precision: precision.max(digits), scale: scale.max(b.scale()) }
        }
        _ if a.may_become(b) => b,
        _ => a,
    }
}
