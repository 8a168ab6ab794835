//! The shape of a query: the roll-up or the sorted cover that would make its proof small.
//!
//! Nothing here bears on an answer. What is learned from a shape is signed and shown to other
//! readers, so a shape has no text but a unit, and has each condition only as its columns.

use sqlparser::tokenizer::Token;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::{MAX_COLUMNS, SEQ};
use sworn_types::time::{MINUTE, SECOND, unit_length};
use sworn_types::{Interval, Schema, Type, Value};

use super::binder::Binder;
use super::clauses::{Clauses, tokenize};
use super::error::{Problem, SqlError};
use super::rollup::{Rollup, bind, column_sql};
use super::scope::Scope;
use super::syntax::Item;
use super::{Horizon, Query, Terms, with_stack_for};
use crate::expr::{Comparison, Expr, Function};
use crate::plan::{Aggregate, Kept, Plan};

/// Larger expressions are not learned, and are not worth spelling out for that.
pub(super) const MAX_TERMS: usize = 48;

/// What one scan of a query asks of its stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    /// The roll-up that would serve it, if one could.
    pub rollup: Option<Rollup>,
    /// The ID of the column that it would best be sorted by, if it compares any with a constant.
    pub sort_by: Option<usize>,
    /// The IDs of the columns that it reads, in order.
    pub columns: Vec<usize>,
}

/// Collects the roll-up for a plan.
struct Designer<'a> {
    schema: &'a Schema,
    /// How the query wrote each of its expressions.
    spellings: Vec<(Expr, String)>,
    /// Whether the stream's owner wrote it, so that its constants may be signed.
    is_declared: bool,
    rollup: Rollup,
}

impl Query {
    /// The shape of one of the query's scans, which has this `plan`. Of the columns
    /// that it filters on, only the `scattered` ones count: the bounds of nodes serve for the rest.
    pub fn shape(&self, (plan, schema): (&Plan, &Schema), scattered: &[usize]) -> Shape {
        let spellings = self.spellings(schema);
        let mut terms =
            Vec::from_iter(plan.conditions.iter().cloned().flat_map(Expr::into_conjuncts));
        terms.retain(|term| term.reads(|id| scattered.contains(&id)));
        // Groups that are sorted by what must be equal first leave the least to open.
        terms.sort_by_cached_key(|term| {
            let is_equality =
                |part: &Expr| matches!(part, Expr::Call(Function::Compare(Comparison::EQUAL), _));
            (
                !term.has(&is_equality),
                Vec::from_iter(scattered.iter().map(|&id| !term.reads(|own| own == id))),
            )
        });

        let mut sortable = plan.sieve(|_| true).cheap().columns();
        sortable.retain(|id| scattered.contains(id));
        let sort_by = terms
            .iter()
            .find_map(|term| sortable.iter().copied().find(|&id| term.reads(|own| own == id)));
        let designer =
            Designer { schema, spellings, is_declared: false, rollup: Rollup::default() };
        Shape { rollup: designer.design(plan, &terms), sort_by, columns: plan.columns() }
    }

    fn spellings(&self, schema: &Schema) -> Vec<(Expr, String)> {
        let mut binder = Binder::new(Scope::of(schema, ""), None);
        binder.spellings = Some(Vec::new());
        let items = self.syntax.selects().flat_map(|select| &select.items);
        let items = items
            .filter_map(|item| if let Item::Expr(ast, _) = item { Some(&**ast) } else { None });
        // What only `HAVING` has is part of a condition, and so is known by its columns.
        let clauses = self.syntax.selects().flat_map(|select| &select.grouping.keys);
        let order =
            self.syntax.blocks.values().flat_map(|block| &block.tail.order_by).map(|key| &key.expr);
        // An alias does not bind here, and is spelled where it is defined.
        let _ = with_stack_for(&self.sql, || {
            // A part of a `WHERE` can become a key, and must not bring its constants.
            let filters = self.syntax.selects().flat_map(|select| &select.filter);
            filters.for_each(|ast| drop(binder.bind(ast)));
            let is_unit = |expr: &Expr| {
                matches!(
                    (expr, expr.children()),
                    (Expr::Call(Function::Extract(_), _), [Expr::Input(_)])
                )
            };
            binder.spellings.iter_mut().for_each(|all| all.retain(|(expr, _)| is_unit(expr)));
            items.chain(clauses).chain(order).for_each(|ast| drop(binder.bind(ast)));
            Ok(())
        });
        binder.spellings.unwrap_or_default()
    }
}

impl Rollup {
    /// The roll-up that `CREATE ROLLUP` makes of a query.
    pub fn declare(sql: &str, schema: &Schema) -> Result<Self, SqlError> {
        let query =
            with_stack_for(sql, || Clauses::whole(tokenize(sql)?, |it| it.rollup_query(sql)))?;
        let (now, terms) = (
            sworn_types::Timestamp::default(),
            Terms { max_window: None, rate: 1.0, thin: None, delay: Interval::ZERO },
        );
        let program =
            query.plan(&[Horizon { schema, partitions: 1, end: 0, clock: None, now, terms }])?;
        let (plan, spellings) = (&program.lowered.sources[0].plan, query.spellings(schema));
        let designer = Designer { schema, spellings, is_declared: true, rollup: Self::default() };
        designer.design(plan, &[]).ok_or_else(|| {
            let why = match plan.follows_order() {
                _ if plan.grouping.is_none() => "a roll-up needs GROUP BY or an aggregate".to_owned(),
                true => "first, last and ordered aggregates depend on the order of rows, which a roll-up does not keep".into(),
                false => format!(
                    "a roll-up can have {} keys and {} expressions to aggregate, and cannot use _seq",
                    Self::MAX_KEYS,
                    Self::MAX_MEASURES
                ),
            };
            Problem::from(why).within(sql)
        })
    }

    /// Whether it could have come from a shape, and so may be learned on a stranger's word.
    pub fn is_learnable(&self, schema: &Schema) -> bool {
        self.expressions()
            .all(|sql| bind(sql, schema).is_ok_and(|(expr, _)| is_learnable(&expr, sql)))
    }
}

impl Designer<'_> {
    fn design(mut self, plan: &Plan, conditions: &[Expr]) -> Option<Rollup> {
        let grouping = plan.grouping.as_ref().filter(|_| !plan.follows_order())?;
        conditions.iter().for_each(|condition| self.add_condition(condition));
        // A watcher's last key only tells new rows from old ones, by their numbers.
        let keys = &grouping.keys[..grouping.keys.len() - usize::from(plan.page.is_some())];
        let is_of_panes = |key: &Expr| plan.page.is_some() && key.reads(|id| id == SEQ);
        keys.iter().filter(|key| !is_of_panes(key)).for_each(|key| self.add_key(key));
        grouping
            .aggregates
            .iter()
            .for_each(|aggregate| self.add_aggregate(aggregate, &aggregate.argument));
        let seq = column_sql(self.schema, SEQ);
        let is_useful = self.rollup.is_small() && self.rollup.expressions().all(|sql| *sql != seq);
        is_useful.then_some(self.rollup)
    }

    /// The SQL of an expression that reads some column, if the roll-up may have it.
    fn spell(&self, expr: &Expr) -> Option<String> {
        let columns = self.schema.types().len();
        if let Some(id) = expr.input() {
            return (id < columns).then(|| column_sql(self.schema, id));
        }
        let own =
            self.spellings.iter().filter(|(own, _)| own == expr && expr.reads(|id| id < columns));
        own.filter_map(|(_, sql)| unqualified(sql)).find(|sql| {
            (sql.len() <= Rollup::MAX_SQL_BYTES && (self.is_declared || is_learnable(expr, sql)))
                && bind(sql, self.schema).is_ok_and(|(again, _)| again == *expr)
        })
    }

    /// Adds the keys that `expr` is a function of, as coarse as they can be.
    fn add_key(&mut self, expr: &Expr) {
        match self.spell(expr).or_else(|| self.stretch(expr)) {
            Some(sql) if self.rollup.keys.contains(&sql) => {}
            Some(sql) => self.rollup.keys.push(sql),
            None => expr.children().iter().for_each(|child| self.add_key(child)),
        }
    }

    /// Does the same with none of a condition's constants, but for the units of time.
    fn add_condition(&mut self, expr: &Expr) {
        match self.stretch(expr) {
            None if expr.input().is_none() => {
                expr.children().iter().for_each(|child| self.add_condition(child))
            }
            Some(_) if !matches!(expr, Expr::Call(Function::Extract(_), _)) => {
                let spellings = std::mem::take(&mut self.spellings);
                self.add_key(expr);
                self.spellings = spellings;
            }
            _ => self.add_key(expr),
        }
    }

    /// The longest stretches of a column of times that `expr` cannot see into, as a key.
    fn stretch(&self, expr: &Expr) -> Option<String> {
        let (Expr::Call(function, _), [time]) = (expr, expr.children()) else { return None };
        let id = &time.localized().map_or(time, |(time, _)| time).input()?;
        // Every zone's offset is now a multiple of 15 minutes.
        let width = match function.local_grain() {
            Some((_, grain)) => num_integer::gcd(grain, 15 * MINUTE),
            None if matches!(function, Function::Place(..)) && function.follows_rules() => {
                15 * MINUTE
            }
            None if time.localized().is_some() => num_integer::gcd(function.grain(), 15 * MINUTE),
            None => function.grain(),
        };
        let is_time = matches!(self.schema.types().get(*id), Some(Type::Timestamp(_)));
        // Longer stretches do not all start at a multiple of their length.
        let width = num_integer::gcd(width, sworn_types::time::DAY);
        (is_time && width % SECOND == 0).then(|| {
            format!(
                "bucket({}, INTERVAL '{} seconds')",
                column_sql(self.schema, *id),
                width / SECOND
            )
        })
    }

    fn add_aggregate(&mut self, aggregate: &Aggregate, argument: &Expr) {
        let Some(kept) = Kept::for_aggregate(aggregate) else { return self.add_key(argument) };
        match (self.spell(if kept.ends { argument } else { argument.uncast() }), argument) {
            (Some(sql), _) => self.rollup.keep(sql, kept),
            (None, Expr::Case(parts)) => {
                for arm in parts.chunks(2) {
                    arm[..arm.len() - 1].iter().for_each(|condition| self.add_condition(condition));
                    self.add_aggregate(aggregate, &arm[arm.len() - 1]);
                }
            }
            (None, _) => self.add_key(argument),
        }
    }
}

/// Whether an expression is cheap, and neither it nor its `sql` has a condition or any text but a unit.
fn is_learnable(expr: &Expr, sql: &str) -> bool {
    use Function::*;
    let is_barred = |part: &Expr| match part {
        Expr::Input(_) | Expr::Coalesce(_) => false,
        Expr::Literal(value) => {
            matches!(value, Value::Text(_) | Value::Bytes(_) | Value::Timestamp(_))
        }
        Expr::Call(function, _) => !matches!(
            function,
            Arithmetic(_)
                | Negate
                | Abs
                | Sign
                | Round(_)
                | Real(_)
                | Power
                | Raise(..=4)
                | Extreme(_)
                | Cast { .. }
                | Length
                | OctetLength
                | Keep(_)
                | Bucket { .. }
                | StartOf(_)
                | Extract(_)
                | AddMonths(_)
                | FromEpoch
        ),
        Expr::Junction { .. } | Expr::Case(_) => true,
    };
    let is_unit = |text: &str| {
        let word = text.to_ascii_lowercase();
        let periods = ["month", "quarter", "year", "dow", "isodow", "doy", "epoch"];
        unit_length(&word).is_some()
            || periods.contains(&word.as_str())
            || Interval::parse_with_months(text).is_some()
    };
    let is_allowed = |token: &Token| match token {
        Token::SingleQuotedString(text) => is_unit(text),
        Token::Whitespace(space) => space.to_string() == " ",
        Token::Word(_)
        | Token::Number(..)
        | Token::LParen
        | Token::RParen
        | Token::Comma
        | Token::DoubleColon => true,
        token => [Token::Plus, Token::Minus, Token::Mul, Token::Div, Token::Mod, Token::Caret]
            .contains(token),
    };
    (expr.size() <= MAX_TERMS && !expr.has(&is_barred))
        && tokenize(sql).is_ok_and(|tokens| tokens.iter().all(|it| is_allowed(&it.token)))
}

/// The same expression with no stream's name before its columns.
fn unqualified(sql: &str) -> Option<String> {
    let (tokens, mut kept) = (tokenize(sql).ok()?, sql.to_owned());
    for pair in tokens.windows(2).rev().filter(|pair| pair[1].token == Token::Period) {
        kept.replace_range(super::clauses::bytes_of(pair[0].span.union(&pair[1].span), sql), "");
    }
    Some(kept)
}

impl Shape {
    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.option(self.rollup.as_ref(), Rollup::encode);
        w.option(self.sort_by, |id, w| w.size(id));
        w.list(&self.columns, |&id, w| w.size(id));
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (rollup, sort_by) = (r.option(Rollup::decode)?, r.option(Reader::uint)?);
        let columns = r.list(MAX_COLUMNS, Reader::uint)?;
        let is_sound = columns.first() == Some(&SEQ)
            && columns.is_sorted_by(|a, b| a < b)
            && sort_by.is_none_or(|id| columns.contains(&id));
        is_sound.then_some(Self { rollup, sort_by, columns }).ok_or(Malformed::Invalid("shape"))
    }
}
