//! A roll-up's definition, as it is signed.

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::{SEQ, is_plain_name};
use sworn_types::{Schema, Type};

use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::error::{Problem, SqlError};
use super::scope::Scope;
use super::with_stack_for;
use crate::expr::Expr;
use crate::plan::{BoundMeasure, BoundRollup, Kept, Plan};

/// What a roll-up groups by and what it keeps, each expression as SQL.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rollup {
    /// In the order that its groups are sorted by.
    pub keys: Vec<String>,
    /// In order.
    pub measures: Vec<(String, Kept)>,
}

impl Rollup {
    /// The most keys.
    pub const MAX_KEYS: usize = 8;
    /// The most measures.
    pub const MAX_MEASURES: usize = 16;
    /// The longest expression.
    pub const MAX_SQL_BYTES: usize = 600;

    /// Resolves its expressions. None may rest on the rules of a zone or of Unicode, since a
    /// reader's release may have other rules than the publisher's.
    pub fn bind(&self, schema: &Schema) -> Result<BoundRollup, SqlError> {
        let keys = self.keys.iter().map(|sql| bind(sql, schema)).collect::<Result<_, _>>()?;
        let measure = |(sql, kept): &(String, Kept)| match bind(sql, schema)? {
            (expr, ty) if ty.is_number() || kept.powers == 0 => {
                Ok(BoundMeasure { expr, ty, kept: *kept })
            }
            _ => Err(Problem::from("only a number has a sum".to_owned()).within(sql)),
        };
        let measures = self.measures.iter().map(measure).collect::<Result<_, _>>()?;
        Ok(BoundRollup::new(
            Plan::filtering(schema.types(), schema.time(), Vec::new()),
            keys,
            measures,
        ))
    }

    /// Has it keep this much of a measure, too.
    pub fn keep(&mut self, sql: String, kept: Kept) {
        match self.measures.binary_search_by_key(&&sql, |(own, _)| own) {
            Ok(place) => self.measures[place].1 = self.measures[place].1.and(kept),
            Err(place) => self.measures.insert(place, (sql, kept)),
        }
    }

    /// Whether it is within the limits.
    pub fn is_small(&self) -> bool {
        (self.keys.len() <= Self::MAX_KEYS && self.measures.len() <= Self::MAX_MEASURES)
            && self.expressions().all(|sql| sql.len() <= Self::MAX_SQL_BYTES)
    }

    /// Whether it has the keys of `other` and no more, and keeps all that this does.
    pub fn has_all_of(&self, other: &Self) -> bool {
        let keeps = |(sql, kept): &(String, Kept)| {
            self.measures.iter().any(|(own, it)| own == sql && it.and(*kept) == *it)
        };
        (self.keys.len() == other.keys.len()
            && other.keys.iter().all(|key| self.keys.contains(key)))
            && other.measures.iter().all(keeps)
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().chain(self.measures.iter().map(|(sql, _)| sql))
    }

    /// The query that `CREATE ROLLUP` takes for it.
    pub fn to_sql(&self, stream: &str) -> String {
        let mut items = [&self.keys[..], &["count(*)".to_owned()]].concat();
        for (sql, Kept { powers, ends }) in &self.measures {
            let first = ["count", "sum", "variance"][usize::from(*powers).min(2)];
            let names = [first, "min", "max"].into_iter().skip(usize::from(*ends && *powers == 0));
            items.extend(
                names.filter(|name| *ends || *name == first).map(|name| format!("{name}({sql})")),
            );
        }
        let places =
            Vec::from_iter((1..=self.keys.len()).map(|place| place.to_string())).join(", ");
        let grouping = if places.is_empty() { "" } else { " GROUP BY " };
        format!("SELECT {} FROM {stream}{grouping}{places}", items.join(", "))
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.list(&self.keys, |sql, w| w.text(sql));
        w.list(&self.measures, |(sql, kept), w| {
            w.text(sql);
            w.byte(kept.powers);
            w.flag(kept.ends);
        });
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let measure = |r: &mut Reader<'_>| {
            Ok((r.text()?.to_owned(), Kept { powers: r.byte()?, ends: r.flag()? }))
        };
        let keys = r.list(Self::MAX_KEYS, |r| r.text().map(str::to_owned))?;
        let this = Self { keys, measures: r.list(Self::MAX_MEASURES, measure)? };
        let is_sound = this.is_small() && this.measures.iter().all(|(_, kept)| kept.powers <= 2);
        is_sound.then_some(this).ok_or(Malformed::Invalid("roll-up"))
    }
}

/// One expression of a roll-up.
pub(super) fn bind(sql: &str, schema: &Schema) -> Result<(Expr, Type), SqlError> {
    // Most are a column's name, which is not worth a parser.
    if let Some(id) = schema
        .names()
        .iter()
        .position(|name| name == sql && is_plain_name(name, sql.len()))
        .filter(|id| *id != SEQ)
    {
        return Ok((Expr::Input(id), schema.types()[id]));
    }
    with_stack_for(sql, || {
        let ast = Clauses::whole(tokenize(sql)?, Clauses::expr)?;
        let typed =
            Binder::new(Scope::of(schema, ""), None).scalar(&ast, "a roll-up's expression")?;
        let follows_rules =
            |part: &Expr| matches!(part, Expr::Call(function, _) if function.follows_rules());
        match typed.settled() {
            _ if typed.expr.has(&follows_rules) => Err(Problem::at(
                &ast,
                "a roll-up cannot change the case of text, match a regular expression or use a time zone",
            )),
            // A partition stores its own row numbers, which are not those that a query sees.
            _ if typed.expr.reads(|id| id == SEQ) => {
                Err(Problem::at(&ast, "a roll-up cannot use _seq"))
            }
            Type::Interval => Err(Problem::at(&ast, "an interval cannot be stored")),
            ty => Ok((typed.expr, ty)),
        }
    })
}

/// A column's name, as an expression.
pub fn column_sql(schema: &Schema, id: usize) -> String {
    let name = &schema.names()[id];
    let is_bare = |ast| matches!(ast, super::Ast::Identifier(_));
    let parsed = || Clauses::whole(tokenize(name)?, Clauses::expr);
    match is_plain_name(name.trim_start_matches('_'), name.len()) && parsed().is_ok_and(is_bare) {
        true => name.clone(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}
