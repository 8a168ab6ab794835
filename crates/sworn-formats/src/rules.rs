//! What is settled about columns before any input is read.

use sworn_query::{Field, Type};

use crate::error::Error;
use crate::names::Names;

/// What is settled about columns before any input is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Exact types, from `--type`. Some input must have each of these columns.
    pub declared: Vec<Field>,
    /// The stream's columns when appending, else empty.
    pub existing: Vec<Field>,
    /// A column that every input must have, and that must be read as a timestamp.
    pub time: Option<String>,
}

/// The type that a column must have, or widen from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) ty: Type,
    pub(crate) may_widen: bool,
    pub(crate) origin: Origin,
}

/// What binds a column to its kind of type, and so what a user could change.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    TypeFlag,
    TimeFlag,
    Stream,
}

/// [`Options`] as one rule for each column that they name.
#[derive(Debug)]
pub(crate) struct Rules {
    names: Names,
    rules: Vec<Rule>,
}

impl Rules {
    pub(crate) fn new(Options { declared, existing, time }: &Options) -> Result<Self, Error> {
        let mut this = Self { names: Names::default(), rules: Vec::new() };
        for Field { name, ty } in existing {
            this.entry(name, Rule { ty: *ty, may_widen: true, origin: Origin::Stream });
        }
        for &Field { ref name, ty } in declared {
            let rule = this.entry(name, Rule { ty, may_widen: true, origin: Origin::TypeFlag });
            if !rule.may_widen {
                return Err(Error::DeclaredTwice { column: name.clone() });
            } else if !rule.ty.widens_to(ty) {
                return Err(Error::NotWider { column: name.clone(), from: rule.ty, to: ty });
            }
            (rule.ty, rule.may_widen) = (ty, false);
        }
        if let Some(name) = time {
            let origin = Origin::TimeFlag;
            let rule = this.entry(name, Rule { ty: Type::TIMESTAMP, may_widen: true, origin });
            if !matches!(rule.ty, Type::Timestamp(_)) {
                return Err(Error::NotATime { column: name.clone(), ty: rule.ty });
            } else if let Origin::TypeFlag = rule.origin {
                rule.origin = origin;
            }
        }
        Ok(this)
    }

    /// The rule for `name`, which is `first` if it had none.
    fn entry(&mut self, name: &str, first: Rule) -> &mut Rule {
        let number = self.names.add(name);
        self.rules.resize(self.names.list().len(), first);
        &mut self.rules[number]
    }

    /// The rule for the column called `name`, unless its type is free to be inferred.
    pub(crate) fn get(&self, name: &str) -> Option<Rule> {
        self.names.find(name).map(|number| self.rules[number])
    }
}
