//! What is settled about columns before any input is read.

use sworn_types::schema::same_name;
use sworn_types::{Field, Type};

use crate::error::{Error, Misfit, Origin, Problem, Reason};
use crate::names::{self, Names};
use crate::reading::Reading;

/// What is settled about columns before any input is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Exact types, from `--type`. Some input must have each of these columns.
    pub declared: Vec<Field>,
    /// The stream's columns when appending, else empty.
    pub existing: Vec<Field>,
    /// Those of `existing` that are text only because they have had no value yet.
    pub untyped: Vec<String>,
    /// The columns of addresses in earlier pieces of the input, which this one may not show to be such.
    pub left_out: Vec<String>,
    /// When a new column is refused as an old one by another name.
    pub suspicion: Suspicion,
    /// A column that every input must have, and that must be read as a timestamp.
    pub time: Option<String>,
    /// The column that says whom each row is about. If it holds numbers, each must be written plainly.
    pub subject: Option<String>,
    /// Whether the columns are exactly `existing`, so that none may be added or widened.
    pub fixed: bool,
    /// The stream's computed columns, which are not in `existing`. No input may have one.
    pub computed: Vec<String>,
    /// How the inputs are written.
    pub reading: Reading,
}

/// The type that a column must have, or widen from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) ty: Type,
    pub(crate) may_widen: bool,
    pub(crate) origin: Origin,
    /// Whether its values name subjects, so that `007` or `7e0` must not pass for 7.
    pub(crate) is_subject: bool,
}

impl Rule {
    /// That of a column which may widen.
    pub(crate) fn new(ty: Type, origin: Origin) -> Self {
        Self { ty, may_widen: true, origin, is_subject: false }
    }

    /// The problem of a `value` that breaks it.
    #[cold]
    pub(crate) fn misfit(self, column: &str, value: &str, reason: Reason) -> Problem {
        let (column, value, Self { ty, origin, .. }) = (column.into(), value.into(), self);
        Problem::Misfit(Box::new(Misfit { column, value, reason, ty, origin }))
    }
}

/// [`Options`] as one rule for each column that they name.
#[derive(Debug)]
pub(crate) struct Rules {
    names: Names,
    rules: Vec<Option<Rule>>,
    /// The keys of JSON objects that differ from another only by case, each with its column.
    twins: Vec<(String, String)>,
    computed: Names,
    is_fixed: bool,
    /// How many of the names, from the first, are the stream's.
    existing: usize,
    time: Option<String>,
    pub(crate) reading: Reading,
}

impl Rules {
    /// `twins` are keys that were found beside others of the same name in another case.
    pub(crate) fn new(options: &Options, twins: &[String]) -> Result<Self, Error> {
        let Options {
            declared, existing, time, subject, fixed, computed, reading, untyped, ..
        } = options;
        let (names, computed) = (Names::default(), computed.iter().collect());
        let mut this = Self {
            names,
            rules: Vec::new(),
            twins: names::of_twins(existing, twins),
            computed,
            is_fixed: *fixed,
            existing: existing.len(),
            time: time.clone(),
            reading: reading.clone(),
        };
        this.reading.drop.extend_from_slice(&options.left_out);
        for Field { name, ty } in existing {
            let is_subject = subject.as_ref().is_some_and(|subject| same_name(subject, name));
            let is_free = untyped.contains(name) && !fixed;
            *this.entry(name) =
                (!is_free).then_some(Rule { is_subject, ..Rule::new(*ty, Origin::Stream) });
        }
        for &Field { ref name, ty } in declared {
            let rule = this.entry(name).get_or_insert(Rule::new(ty, Origin::TypeFlag));
            if !rule.may_widen {
                return Err(Error::DeclaredTwice { column: name.clone() });
            } else if !rule.ty.widens_to(ty) {
                return Err(Error::NotWider { column: name.clone(), from: rule.ty, to: ty });
            }
            (rule.ty, rule.may_widen) = (ty, false);
        }
        if let Some(name) = time {
            let origin = Origin::TimeFlag;
            let rule = this.entry(name).get_or_insert(Rule::new(Type::TIMESTAMP, origin));
            if !matches!(rule.ty, Type::Timestamp(_)) {
                return Err(Error::NotATime { column: name.clone(), ty: rule.ty });
            } else if let Origin::TypeFlag = rule.origin {
                rule.origin = origin;
            }
        }
        if *fixed {
            this.fix(existing)?;
        }
        Ok(this)
    }

    /// Holds each column to its type in `existing`, whose rules are the first.
    fn fix(&mut self, existing: &[Field]) -> Result<(), Error> {
        let rules = self.names.list().iter().zip(self.rules.iter_mut().flatten());
        for (number, (name, rule)) in rules.enumerate() {
            if existing.get(number).is_none_or(|field| field.ty != rule.ty) {
                return Err(Error::Fixed { column: name.clone(), ty: rule.ty });
            }
            (rule.may_widen, rule.origin) = (false, Origin::FixedStream);
        }
        Ok(())
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    /// The names of the stream's columns, in order.
    pub(crate) fn existing(&self) -> &[String] {
        &self.names.list()[..self.existing]
    }

    /// The time column, and that of the times of day which are merged into it.
    pub(crate) fn halves(&self) -> Option<[&str; 2]> {
        Some([self.time.as_deref()?, self.reading.clock.as_deref()?])
    }

    /// Whether the column called `name` is dropped or merged into the time column, and so is none
    /// itself.
    pub(crate) fn is_merged(&self, name: &str) -> bool {
        let is_clock = self.halves().is_some_and(|[_, clock]| same_name(clock, name));
        (is_clock || self.reading.drops(name)) && self.names.find(name).is_none()
    }

    /// Refuses a column that no input may have.
    pub(crate) fn admit(&self, name: &str) -> Result<(), Problem> {
        if !self.computed.list().is_empty() && self.computed.find(name).is_some() {
            Err(Problem::Computed(name.to_owned()))
        } else if self.is_fixed && self.names.find(name).is_none() && !self.is_merged(name) {
            Err(Problem::UnknownColumn(name.to_owned()))
        } else {
            Ok(())
        }
    }

    /// Whether `name` is that of a JSON object whose members are columns, as `user` of `user.id`.
    pub(crate) fn is_object(&self, name: &str) -> bool {
        self.names.list().iter().any(|column| names::is_member(column, name))
    }

    /// Whether the stream or a flag has a column that an input would call `name`.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.names.find(self.reading.renamed(name)).is_some()
    }

    /// The column of a JSON object's member.
    pub(crate) fn column_of<'a>(&'a self, path: &'a str) -> &'a str {
        let twin = self.twins.iter().find(|(key, _)| key == path);
        twin.map_or_else(|| self.reading.renamed(path), |(_, column)| column)
    }

    fn entry(&mut self, name: &str) -> &mut Option<Rule> {
        let number = self.names.add(name);
        self.rules.resize(self.names.list().len(), None);
        &mut self.rules[number]
    }

    /// The rule for the column called `name`, unless its type is free to be inferred.
    pub(crate) fn get(&self, name: &str) -> Option<Rule> {
        self.names.find(name).and_then(|number| self.rules[number])
    }
}

/// When a new column is taken for one that its input lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Suspicion {
    /// Never.
    #[default]
    None,
    /// If their names are alike.
    Spelling,
    /// Also if it has the other's place in a header, and the same kind of values.
    Place,
}
