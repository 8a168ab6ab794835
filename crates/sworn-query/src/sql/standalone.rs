//! Queries of constant tables, with functions that are defined in SQL. Nothing here is proved.
//!
//! Only [`Query::over`] gives a binder an [`Environment`], and what it returns keeps its program to
//! itself. So no definition can bear on the meaning of a question that is verified.

use std::collections::BTreeMap;
use std::mem::replace;
use std::sync::Arc;

use sqlparser::ast::AccessExpr;
use sqlparser::tokenizer::Token;
use sworn_types::schema::same_name;
use sworn_types::{Batch, Field, Timestamp, Type, Value};

use super::binder::{Binder, Bound};
use super::clauses::{Clauses, tokenize};
use super::error::Problem;
use super::expression::unwrapped;
use super::forms::plain_call;
use super::relation::Relation;
use super::scope::{Named, Scope};
use super::syntax::Select;
use super::typing::Typed;
use super::{Ast, Query, SqlError, with_stack_for};
use crate::Kind;
use crate::expr::{Expr, Function};
use crate::plan::{Table, Unanswered, columns};
use crate::program::Program;
use crate::tree::{Allocator, Operator, Step};

/// What the names in a standalone query stand for.
#[derive(Clone, Default)]
pub struct Environment {
    /// By the names that [`Query::streams`] gives, with the kinds of their columns.
    pub tables: BTreeMap<String, Arc<(Table, Vec<Kind>)>>,
    /// These hide any built-in functions of the same names.
    pub macros: Macros,
    /// Functions of no arguments. Each gives its text, or fails with its message.
    pub constants: BTreeMap<&'static str, Result<String, &'static str>>,
}

/// Functions that each stand for an expression.
#[derive(Clone, Default)]
pub struct Macros(Arc<Vec<Macro>>);

struct Macro {
    name: String,
    /// Absent if it takes any arguments. One with a type takes no other.
    parameters: Option<Vec<(String, Option<Type>)>>,
    body: Ast,
}

/// A query that is bound to an [`Environment`].
pub struct Standalone {
    program: Program,
    kinds: Vec<Kind>,
}

impl Macros {
    /// Reads definitions such as `twice(n integer) = 2 * n;` or `nothing(*) = NULL;`, which have no
    /// subqueries. A call takes the first that fits. `"::t"` defines a cast, `"::t::u"` two in a
    /// row, and `".f"` a field.
    pub fn parse(sql: &str) -> Result<Self, SqlError> {
        let all = |this: &mut Clauses| {
            let mut macros = Vec::new();
            while !this.is_at_end() {
                macros.push(this.macro_definition()?);
            }
            Ok(Self(macros.into()))
        };
        with_stack_for(sql, || Clauses::whole(tokenize(sql)?, all))
    }
}

impl Clauses {
    fn macro_definition(&mut self) -> Result<Macro, Problem> {
        let parameter = |this: &mut Self| {
            let name = this.name()?.value;
            let ty = this.name().ok().map(|ty| ty.value.parse::<Type>());
            Ok((name, ty.transpose().map_err(|why| this.problem(why.to_string()))?))
        };
        let name = self.name()?.value;
        let parameters = self.enclosed(|this| match this.parser.consume_token(&Token::Mul) {
            true => Ok(None),
            false if this.is_next(&Token::RParen) => Ok(Some(Vec::new())),
            false => this.list(parameter).map(Some),
        })?;
        self.parser.expect_token(&Token::Eq)?;
        let body = self.expr()?;
        self.parser.expect_token(&Token::SemiColon)?;
        Ok(Macro { name, parameters, body })
    }
}

impl Macro {
    fn takes(&self, args: &[Typed]) -> bool {
        self.parameters.as_ref().is_none_or(|own| {
            own.len() == args.len()
                && own
                    .iter()
                    .zip(args)
                    .all(|((_, ty), arg)| ty.is_none_or(|it| it == arg.settled()))
        })
    }
}

impl Query {
    /// Binds the query to constant tables in place of streams.
    pub fn over(&self, environment: &Environment, now: Timestamp) -> Result<Standalone, SqlError> {
        with_stack_for(&self.sql, || {
            let mut binder = Binder::default();
            (binder.ids, binder.now) = (Allocator(1), Some(now));
            binder.zone = self.closing.zone.as_ref().map(|(zone, _)| *zone);
            binder.context.syntax = Arc::clone(&self.syntax);
            binder.context.environment = Some(environment.clone());
            let root = self.syntax.root.ok_or_else(|| "there is no query".to_owned())?;
            let rows = binder.block(root, false)?;
            let kinds = rows.values().map(|it| it.kind).collect();
            let (tree, streams, fields) = binder.finish(rows);
            let program = Program { lowered: tree.lower(&streams, &fields), fields };
            Ok(Standalone { program, kinds })
        })
    }
}

impl Standalone {
    /// The columns of the answer.
    pub fn fields(&self) -> &[Field] {
        self.program.fields()
    }

    /// What each of those means, where its type does not say.
    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// The answer, computed on this thread.
    pub fn evaluate(&self) -> Result<Table, Unanswered> {
        self.program.run(&|work| work()).finish()
    }
}

impl Binder {
    /// The rows of one of the environment's tables.
    pub(super) fn constant_table(&mut self, name: &str, select: &Select) -> Bound<Relation> {
        if select.window_size.is_some() {
            return Err(Problem::new(select.size_at, "WINDOW SIZE is only for streams"));
        }
        let mut tables = self.context.environment.iter().flat_map(|it| &it.tables);
        let found = tables.find(|(own, _)| same_name(own, name)).map(|(_, it)| Arc::clone(it));
        let found = found.ok_or_else(|| format!("there is no table named {name}"))?;
        let (Table { fields, rows }, kinds) = &*found;
        let (mut ids, mut made, mut scope) = (Vec::new(), Vec::new(), Scope::default());
        for (place, (field, kind)) in fields.iter().zip(kinds).enumerate() {
            let id = self.ids.one();
            let values = rows.iter().map(|row| row.get(place).cloned().unwrap_or(Value::Null));
            made.push(columns::of_values(&Vec::from_iter(values)).map_err(|why| why.to_string())?);
            ids.push(id);
            let value = Typed::new(Expr::Input(id), field.ty).of_kind(*kind);
            scope.columns.push(Named::new(name.rsplit('.').next(), &field.name, value));
        }
        let operator = Operator::new(Step::Values(ids, Batch::new(made)), []);
        Ok(Relation { operator, scope, streams: 0 })
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.context.environment.as_ref().is_some_and(|it| {
            it.constants.contains_key(name) || it.macros.0.iter().any(|own| own.name == name)
        })
    }

    /// The value of `ast`, if it is a call, a cast or a field that the environment defines.
    pub(super) fn defined(&mut self, ast: &Ast) -> Bound<Option<Typed>> {
        let (name, args) = match ast {
            _ if self.context.environment.is_none() => return Ok(None),
            Ast::Identifier(name) if matches!(self.find(None, &name.value), Ok(None)) => {
                (name.value.clone(), Vec::new())
            }
            Ast::Cast { expr, data_type: last, .. }
                if let Ast::Cast { expr, data_type: first, .. } = unwrapped(expr)
                    && self.is_defined(&plain(&format!("::{first}::{last}"))) =>
            {
                (format!("::{first}::{last}"), vec![&**expr])
            }
            Ast::Cast { expr, data_type, .. } => (format!("::{data_type}"), vec![&**expr]),
            Ast::CompoundFieldAccess { root, access_chain }
                if let [AccessExpr::Dot(field)] = &access_chain[..] =>
            {
                (format!(".{field}"), vec![&**root])
            }
            _ => match plain_call(ast) {
                Some((name, args)) => (name, args.into_iter().map(|(_, arg)| arg).collect()),
                None => return Ok(None),
            },
        };
        let name = plain(&name);
        if !self.is_defined(&name) {
            return Ok(None);
        }
        self.bind_all(args).and_then(|args| self.expand(&name, args)).map(Some)
    }

    /// A call of a function that [`is_defined`](Self::is_defined).
    pub(super) fn expand(&mut self, name: &str, args: Vec<Typed>) -> Bound {
        let unfit = || format!("{name} does not take these arguments");
        let environment = self.context.environment.as_ref().ok_or_else(unfit)?;
        match environment.constants.get(name).filter(|_| args.is_empty()) {
            Some(Ok(text)) => return Ok(Typed::literal(Value::Text(text.clone()), Type::Text)),
            Some(Err(why)) => return Ok(Typed::call(Function::Fail(why), [], Type::Text)),
            None => {}
        }
        let Macros(macros) = environment.macros.clone();
        let found =
            macros.iter().find(|it| it.name == name && it.takes(&args)).ok_or_else(unfit)?;
        let named = found.parameters.iter().flatten().zip(args);
        let columns = named.map(|((name, _), arg)| Named::new(None, name, arg)).collect();
        let around = replace(&mut self.scope, Scope { columns, ..Scope::default() });
        let value = self.bind(&found.body);
        self.scope = around;
        value.map_err(Problem::without_place)
    }
}

/// A name as a definition has it.
fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace('"', "").replace("pg_catalog.", "")
}
