//! Binding a `FROM`.

use sqlparser::ast::Ident;

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::relation::Relation;
use super::syntax::{Factor, Select, Source};

impl Binder {
    /// The rows that a `SELECT` reads.
    pub(super) fn from(&mut self, select: &Select) -> Bound<Relation> {
        if select.window_size.is_some()
            && select.names().into_iter().all(|name| self.place_of(name).is_none())
        {
            return Err(Problem::new(
                select.size_at,
                "WINDOW SIZE goes in the SELECT that names the stream",
            ));
        }
        select.from.as_ref().map_or(Ok(Relation::unit()), |source| self.source(source, select))
    }

    pub(super) fn place_of(&self, name: &Ident) -> Option<usize> {
        self.context.syntax.streams.iter().position(|own| own.span.start == name.span.start)
    }

    /// The scope is that of the sources before it, which only a lateral one can read.
    pub(super) fn source(&mut self, source: &Source, select: &Select) -> Bound<Relation> {
        let relation = match &source.factor {
            Factor::Name(_, Some(_)) | Factor::Session { .. }
                if self.context.environment.is_some() =>
            {
                Err("windows of time are only for streams".to_owned().into())
            }
            Factor::Name(name, windowing) => {
                self.table(name, select).and_then(|rows| match windowing {
                    Some(windowing) => self.windowed(rows, windowing),
                    None => Ok(rows),
                })
            }
            Factor::Session { name, time, gap, keys } => {
                self.table(name, select).and_then(|rows| self.sessions(rows, (time, gap, keys)))
            }
            Factor::Block { start, is_lateral } => {
                let hidden = (!is_lateral).then(|| std::mem::take(&mut self.scope));
                let rows = self.block(*start, true);
                self.scope = hidden.unwrap_or_else(|| std::mem::take(&mut self.scope));
                rows.map(|rows| self.settled(rows))
            }
            Factor::Function { name, args, is_numbered } => self.nested(|this| {
                this.table_function((name, args), *is_numbered, source.alias.as_ref())
            }),
            Factor::Join(sides, kind, constraint) => self.join(sides, (*kind, constraint), select),
        };
        let relation = relation.map_err(|problem| problem.or_at(|| source.span))?;
        match &source.alias {
            Some(alias) => relation.aliased(alias),
            None => Ok(relation),
        }
    }

    fn table(&mut self, name: &Ident, select: &Select) -> Bound<Relation> {
        match (self.place_of(name), self.context.syntax.references.get(&name.span.start)) {
            (_, Some(&reference)) => self.reference(reference),
            _ if self.context.environment.is_some() => self.constant_table(&name.value, select),
            (Some(place), _) => self.scan(place, &name.value, select),
            _ => Err(format!("there is no stream named {name}").into()),
        }
    }
}
