//! The functions that give rows, in a `FROM` or among a `SELECT`'s columns.

use sworn_types::{Type, Value};

use super::Ast;
use super::binder::{Binder, Bound};
use super::functions::{self, exactly};
use super::relation::Relation;
use super::scope::Named;
use super::syntax::Alias;
use super::typing::{Typed, unify};
use crate::Kind;
use crate::expr::{Arithmetic, Expr};
use crate::tree::{Generator, Step};

/// The function that gives as an array what this one gives as rows.
fn array_form(name: &str) -> Option<&str> {
    Some(match name {
        "regexp_split_to_table" => "regexp_split_to_array",
        "string_to_table" => "string_to_array",
        "json_array_elements"
        | "jsonb_array_elements"
        | "json_array_elements_text"
        | "jsonb_array_elements_text"
        | "json_object_keys"
        | "jsonb_object_keys" => name,
        _ => return None,
    })
}

pub(super) fn is_generator(name: &str) -> bool {
    ["generate_series", "generate_subscripts", "unnest"].contains(&name)
        || array_form(name).is_some()
}

impl Binder {
    /// One among a `SELECT`'s columns.
    pub(super) fn generated(&mut self, name: &str, args: Vec<&Ast>) -> Bound {
        let place = self.scalar_only.or(self.level.before_windows).or(self
            .context
            .syntax
            .root
            .is_none()
            .then_some("this kind of statement"));
        if let Some(place) = place {
            return Err(format!("{name} gives rows, which is not allowed in {place}").into());
        }
        let args = args
            .into_iter()
            .map(|ast| self.unwindowed(ast, "another such function"))
            .collect::<Bound<_>>()?;
        self.generator(name, args)
    }

    fn generator(&mut self, name: &str, mut args: Vec<Typed>) -> Bound {
        let one = Typed::literal(Value::Integer(1), Type::Integer);
        let (generator, like) = match name {
            "generate_subscripts" => {
                return self.generator(
                    "generate_series",
                    vec![one, functions::call("array_upper", args)?],
                );
            }
            "generate_series" => {
                args.extend((args.len() == 2).then_some(one));
                self.series(exactly(name, args)?)?
            }
            _ => {
                let [array] = array_form(name).map_or_else(
                    || exactly(name, args.clone()),
                    |form| functions::call(form, args.clone()).map(|it| [it]),
                )?;
                let like = array.element().ok_or_else(|| "unnest takes an array".to_owned())?;
                (Generator::Unnest(array.expr, like.settled()), like)
            }
        };
        let id = self.ids.one();
        self.level.generators.push((id, generator));
        Ok(like.with(Expr::Input(id)))
    }

    fn series(&self, args: [Typed; 3]) -> Result<(Generator, Typed), String> {
        let is_of_times =
            args.iter().any(|arg| matches!(arg.ty, Some(Type::Timestamp(_) | Type::Interval)));
        let [start, end, step] = args;
        let [start, end, step] = exactly(
            "generate_series",
            match is_of_times {
                false => unify(vec![start, end, step])?,
                true => {
                    // A date with an interval added is a time, and that gives an untyped end its type too.
                    let step = Typed {
                        ty: Some(Type::Interval),
                        ..step.with(step.clone().coerce(Type::Interval)?)
                    };
                    let like = if start.ty.or(end.ty).is_none() {
                        Typed::new(Expr::Input(0), Type::TIMESTAMP)
                    } else {
                        [&end, &start][usize::from(start.ty.is_some())].with(Expr::Input(0))
                    };
                    // As in PostgreSQL, a series of dates is of their midnights in the query's zone.
                    let is_dates = like.kind == Kind::Date && end.kind != Kind::Local;
                    let like = if is_dates { like.of_kind(Kind::Plain) } else { like };
                    let time = self.scope.dialect.add(Arithmetic::Add, like, step.clone())?;
                    unify(vec![start, end, time])?.into_iter().take(2).chain([step]).collect()
                }
            },
        )?;
        let next = self.scope.dialect.add(
            Arithmetic::Add,
            start.with(Expr::Input(0)),
            if matches!(step.expr, Expr::Literal(_)) {
                step.clone()
            } else {
                step.with(Expr::Input(1))
            },
        )?;
        Ok((Generator::Series([start.expr.clone(), end.expr, step.expr].into(), next.expr), start))
    }

    /// Any function in a `FROM`. One that gives a single value gives one row.
    pub(super) fn table_function(
        &mut self,
        (name, args): (&str, &[Ast]),
        is_numbered: bool,
        alias: Option<&Alias>,
    ) -> Bound<Relation> {
        let args = args.iter().map(|ast| self.scalar(ast, "FROM")).collect::<Bound<Vec<_>>>()?;
        let values = match name {
            "unnest" if args.len() > 1 => args
                .into_iter()
                .map(|array| self.generator(name, vec![array]))
                .collect::<Bound<_>>()?,
            _ if is_generator(name) => vec![self.generator(name, args)?],
            _ if self.is_defined(name) => vec![self.expand(name, args)?],
            _ => vec![functions::call(name, args)?],
        };
        let own = match alias {
            _ if name.contains("_array_elements") => "value",
            Some(alias) if values.len() == 1 => &alias.name.value,
            _ => name,
        };
        let (generators, number) = (std::mem::take(&mut self.level.generators), self.ids.one());
        let step = match generators.is_empty() {
            true => Step::Map(vec![(number, Expr::Literal(Value::Integer(1)))]),
            false => Step::Expand(generators, number),
        };
        let rows = self.with_step(Relation::unit(), step)?;
        let mut rows = self.attach(rows, values.iter().map(|it| &it.expr))?;
        let numbers = is_numbered.then(|| {
            Named::new(Some(name), "ordinality", Typed::new(Expr::Input(number), Type::Integer))
        });
        rows.scope.columns = values
            .into_iter()
            .map(|value| Named::new(Some(name), own, value))
            .chain(numbers)
            .collect();
        Ok(rows)
    }
}
