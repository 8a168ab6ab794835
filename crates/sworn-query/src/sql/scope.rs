//! The names that an expression can use.

use sworn_types::schema::same_name;
use sworn_types::{Schema, Type};

use super::dates::Dialect;
use super::typing::Typed;
use crate::expr::Expr;

/// The columns of a stream, a subquery or a join.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    /// In the order that `*` gives them.
    pub(super) columns: Vec<Named>,
    /// What `FIRST` and `LAST` go by, if not the order of the rows.
    pub(super) time: Option<Expr>,
    /// How many rows each one stands for, if they are a sample.
    pub(super) weight: Option<Expr>,
    pub(super) dialect: Dialect,
}

#[derive(Clone, Debug)]
pub(super) struct Named {
    /// The stream's name or alias. A column that `USING` merged has none.
    pub(super) qualifier: Option<String>,
    pub(super) name: String,
    pub(super) value: Typed,
    /// Whether `*` leaves it out.
    pub(super) is_system: bool,
    /// Whether it gave way to a merged column, and can be reached only through its qualifier.
    pub(super) is_merged: bool,
}

impl Scope {
    /// A stream's columns, with their own IDs.
    pub(super) fn of(schema: &Schema, qualifier: &str) -> Self {
        Self::from(schema, qualifier, 0)
    }

    /// The same, with IDs from `base` on.
    pub(super) fn from(schema: &Schema, qualifier: &str, base: usize) -> Self {
        let column = |(id, (name, &ty)): (usize, (&String, &Type))| Named {
            is_system: schema.is_system(id),
            ..Named::new(Some(qualifier), name, Typed::new(Expr::Input(base + id), ty))
        };
        Self {
            columns: schema.names().iter().zip(schema.types()).enumerate().map(column).collect(),
            time: Some(Expr::Input(base + schema.time())),
            weight: schema.weight().map(|id| Expr::Input(base + id)),
            dialect: Dialect::Current,
        }
    }

    /// The columns that `qualifier.*`, or with none `*`, could reach.
    pub(super) fn under(&self, qualifier: Option<&str>) -> impl Iterator<Item = &Named> {
        self.columns.iter().filter(move |column| match qualifier {
            Some(wanted) => column.qualifier.as_ref().is_some_and(|own| same_name(own, wanted)),
            None => !column.is_merged,
        })
    }

    /// The column of this name, if there is one. It is an error if there are more.
    pub(super) fn find(
        &self,
        qualifier: Option<&str>,
        name: &str,
    ) -> Result<Option<&Named>, String> {
        let mut found = self.under(qualifier).filter(|column| same_name(&column.name, name));
        match (found.next(), found.next()) {
            (Some(first), Some(Named { qualifier: Some(stream), .. }))
                if first.qualifier.as_ref() != Some(stream) =>
            {
                Err(format!("more than one stream has {name:?}; say which, as in {stream}.{name}"))
            }
            (_, Some(_)) => {
                Err(format!("more than one column is named {name:?}; rename one with AS"))
            }
            (first, None) => Ok(first),
        }
    }

    /// The name of the column that is exactly `expr`.
    pub(super) fn name_of(&self, expr: &Expr) -> Option<&str> {
        self.columns
            .iter()
            .find(|column| column.value.expr == *expr)
            .map(|column| column.name.as_str())
    }

    pub(super) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.columns
            .iter_mut()
            .map(|it| &mut it.value.expr)
            .chain(&mut self.time)
            .chain(&mut self.weight)
    }
}

impl Named {
    pub(super) fn new(qualifier: Option<&str>, name: &str, value: Typed) -> Self {
        let (qualifier, name) = (qualifier.map(str::to_owned), name.to_owned());
        Self { qualifier, name, value, is_system: false, is_merged: false }
    }
}
