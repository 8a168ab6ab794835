//! A statement that waits for its parameters.

use std::cell::OnceCell;
use std::rc::Rc;

use bytes::Bytes;
use pgwire::api::Type as PgType;

use super::error::{Error, State};
use super::settings::Settings;
use super::statement::Statement;
use super::template::{Argument, Template};
use super::types::{self, Column};
use super::values::{self, Formats};
use super::{Source, describe};

/// Finding their types takes time in the square of this.
const MAX_PARAMETERS: usize = 1024;

pub(super) struct Prepared {
    pub(super) statement: Rc<Statement>,
    /// For each parameter, any type that the client gave it.
    declared: Vec<Option<PgType>>,
    /// Once a client has been told this, it must stay true.
    pub(super) description: OnceCell<Description>,
}

pub(super) struct Description {
    pub(super) parameters: Vec<PgType>,
    /// Absent for a command.
    pub(super) columns: Option<Vec<Column>>,
}

impl Prepared {
    pub(super) fn new(statement: Rc<Statement>, oids: &[u32]) -> Result<Self, Error> {
        let declare = |&oid: &u32| match PgType::from_oid(oid) {
            Some(ty) if types::known(&ty).is_some() => Ok(Some(ty)),
            ty if oid == 0 || ty == Some(PgType::UNKNOWN) => Ok(None),
            ty => {
                let name = ty.map_or(oid.to_string(), |ty| ty.name().into());
                Err(State::FEATURE_NOT_SUPPORTED
                    .because(format!("a parameter cannot be of the type {name}")))
            }
        };
        let mut declared = oids.iter().map(declare).collect::<Result<Vec<_>, _>>()?;
        let count = statement.template().map_or(0, Template::parameters).max(declared.len());
        if count > MAX_PARAMETERS {
            let why = format!("a statement can have at most {MAX_PARAMETERS} parameters");
            return Err(State::PROGRAM_LIMIT_EXCEEDED.because(why));
        }
        declared.resize(count, None);
        Ok(Self { statement, declared, description: OnceCell::new() })
    }

    pub(super) fn describe(
        &self,
        source: &Source,
        settings: &Settings,
    ) -> Result<&Description, Error> {
        if let Some(description) = self.description.get() {
            return Ok(description);
        }
        let known = |(place, declared): (usize, &Option<PgType>)| {
            declared.clone().or_else(|| self.statement.template()?.stated(place))
        };
        let mut known = Vec::from_iter(self.declared.iter().enumerate().map(known));
        let columns = columns(&self.statement, (source, settings), &mut known)?;
        let settle = |(declared, known): (&Option<PgType>, Option<PgType>)| {
            declared.clone().or(known).unwrap_or(PgType::TEXT)
        };
        let parameters = self.declared.iter().zip(known).map(settle).collect();
        Ok(self.description.get_or_init(|| Description { parameters, columns }))
    }

    /// Reads the values that a client sent for the parameters.
    pub(super) fn arguments(
        &self,
        values: &[Option<Bytes>],
        formats: &Formats,
        source: &Source,
        settings: &Settings,
    ) -> Result<Vec<Argument>, Error> {
        formats.check(values.len())?;
        if values.len() != self.declared.len() {
            let (wanted, given) = (self.declared.len(), values.len());
            let why = format!("the statement has {wanted} parameters, and was given {given}");
            return Err(State::PROTOCOL_VIOLATION.because(why));
        }
        // Text without a type is read as a quoted literal is, but binary cannot be.
        let is_opaque = |place: usize| {
            formats.is_binary(place) && self.declared[place].is_none() && values[place].is_some()
        };
        if (0..values.len()).any(is_opaque) {
            self.describe(source, settings)?;
        }
        let read = |(place, value): (usize, &Option<Bytes>)| {
            let described = self.description.get().map(|told| &told.parameters[place]);
            let ty = described.or(self.declared[place].as_ref());
            let text = |bytes: &Bytes| {
                let form = ty.filter(|_| formats.is_binary(place)).unwrap_or(&PgType::TEXT);
                let text = values::from_binary(form, bytes);
                let why = || format!("${} is no {} that Sworn can hold", place + 1, form.name());
                text.ok_or_else(|| State::DATA_EXCEPTION.because(why()))
            };
            // Drivers call any string text, so it may still stand for a time or a number.
            let ty = ty.filter(|ty| !types::is_text(ty)).cloned();
            Ok(Argument { text: value.as_ref().map(text).transpose()?, ty })
        };
        values.iter().enumerate().map(read).collect()
    }
}

/// Fills in the types of a statement's parameters, and returns any columns of its own.
fn columns(
    statement: &Statement,
    session: (&Source, &Settings),
    types: &mut [Option<PgType>],
) -> Result<Option<Vec<Column>>, Error> {
    Ok(match statement {
        Statement::Question(template) => Some(describe::question(session, template, types)?),
        Statement::Catalogue(template) => Some(describe::catalogue(session, template, types)?),
        Statement::Show(name) => Some(vec![session.1.show(name)?.0]),
        Statement::Declare(cursor) => columns(&cursor.query, session, types).map(|_| None)?,
        Statement::Empty | Statement::Command(..) | Statement::Fetch(..) | Statement::Move(..) => {
            None
        }
    })
}
