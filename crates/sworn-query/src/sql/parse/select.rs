//! The clauses of one `SELECT`.

use sqlparser::tokenizer::Token;

use super::Parsed;
use crate::sql::Ast;
use crate::sql::clauses::Clauses;
use crate::sql::syntax::{Grouping, Item, Select};

const MAX_SETS: usize = 4096;

/// Grouping sets, each as the places of its keys.
type Sets = Vec<Vec<usize>>;

impl Clauses {
    pub(super) fn select(&mut self) -> Parsed<Select> {
        let mut select = Select::all(self.parser.peek_token_ref().span);
        if self.take("table") {
            return Ok(Select { from: Some(self.factor()?), size_at: self.behind(), ..select });
        }
        self.expect("select")?;
        select.distinct = !self.take("all") && self.take("distinct");
        if select.distinct && self.take("on") {
            (select.distinct, select.distinct_on) =
                (false, self.enclosed(|this| this.list(Self::expr))?);
        }
        select.items = self.list(Self::item)?;
        select.from = self.clause(&["from"], Self::sources)?;
        select.filter = self.clause(&["where"], Self::expr)?;
        select.grouping = self.clause(&["group", "by"], Self::grouping)?.unwrap_or_default();
        select.having = self.clause(&["having"], Self::expr)?;
        loop {
            let is_size = self.is_ahead(1, "size") && !self.is_ahead(2, "as");
            if select.qualify.is_none() && self.take("qualify") {
                select.qualify = Some(self.expr()?);
            } else if !is_size && select.windows.is_empty() && self.take("window") {
                select.windows = self.list(|this| {
                    Ok((this.name()?, this.expect("as").and_then(|()| this.enclosed(Self::over))?))
                })?;
            } else if is_size && select.window_size.is_none() && self.has(&["window", "size"])? {
                let (size, span) = self.located(Self::expr)?;
                (select.window_size, select.size_at) = (Some(size), span);
                if self.parser.consume_token(&Token::Comma) || self.is_at("slide") {
                    self.expect("slide").and_then(|()| self.expect("every"))?;
                    select.slide = Some(self.expr()?);
                }
            } else {
                let size_at =
                    if select.window_size.is_some() { select.size_at } else { self.behind() };
                return Ok(Select { size_at, ..select });
            }
        }
    }

    pub(in crate::sql) fn item(&mut self) -> Parsed<Item> {
        let [first, second, third] = self.parser.peek_tokens_with_location();
        let (qualifier, length) = match (first.token, second.token, third.token) {
            (Token::Mul, ..) => (None, 1),
            (Token::Word(word), Token::Period, Token::Mul) => {
                (Some(word.into_ident(first.span)), 3)
            }
            _ => {
                return Ok(Item::Expr(
                    Box::new(self.expr()?),
                    self.has_alias().then(|| self.name()).transpose()?,
                ));
            }
        };
        (0..length).for_each(|_| self.parser.advance_token());
        Ok(Item::Wildcard(qualifier, first.span))
    }

    fn grouping(&mut self) -> Parsed<Grouping> {
        let mut grouping = Grouping { is_all: self.take("all"), ..Grouping::default() };
        if grouping.is_all {
            return Ok(grouping);
        }
        grouping.distinct = self.take("distinct");
        let mut sets = vec![Vec::new()];
        loop {
            let own = self.sets(&mut grouping.keys)?;
            self.check_sets(sets.len() * own.len())?;
            sets = sets
                .iter()
                .flat_map(|set| own.iter().map(move |own| [&set[..], own].concat()))
                .collect();
            if !self.parser.consume_token(&Token::Comma) {
                let is_plain = sets.len() == 1 && !grouping.keys.is_empty();
                return Ok(Grouping { sets: (!is_plain).then_some(sets), ..grouping });
            }
        }
    }

    /// One element of `GROUP BY`. Its expressions are added to `keys`.
    fn sets(&mut self, keys: &mut Vec<Ast>) -> Parsed<Sets> {
        let is_call = self.parser.peek_nth_token_ref(1).token == Token::LParen;
        let is_cube = is_call && self.take("cube");
        let is_list = !is_cube && self.is_ahead(1, "sets") && self.has(&["grouping", "sets"])?;
        if !(is_cube || is_list || is_call && self.take("rollup")) {
            return Ok(vec![self.set(keys)?]);
        }
        let mut parts = Vec::new();
        self.enclosed(|this| {
            loop {
                parts.extend(if is_list { this.sets(keys)? } else { vec![this.set(keys)?] });
                this.check_sets(if is_cube { 1 << parts.len() } else { parts.len() })?;
                if !this.parser.consume_token(&Token::Comma) {
                    return Ok(());
                }
            }
        })?;
        let chosen = |bits: usize| {
            (0..parts.len())
                .filter(|place| bits >> (parts.len() - 1 - place) & 1 == 1)
                .flat_map(|place| parts[place].clone())
                .collect()
        };
        Ok(match (is_list, is_cube) {
            (true, _) => parts,
            (_, true) => (0..1 << parts.len()).rev().map(chosen).collect(),
            _ => (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect(),
        })
    }

    /// An expression, or any number of them in parentheses.
    fn set(&mut self, keys: &mut Vec<Ast>) -> Parsed<Vec<usize>> {
        let start = keys.len();
        if !self.parser.consume_tokens(&[Token::LParen, Token::RParen]) {
            keys.extend(match self.expr()? {
                Ast::Tuple(all) => all,
                one => vec![one],
            });
        }
        Ok((start..keys.len()).collect())
    }

    fn check_sets(&self, count: usize) -> Parsed<()> {
        (count <= MAX_SETS).then_some(()).ok_or_else(|| {
            self.problem(format!("a query can have at most {MAX_SETS} grouping sets"))
        })
    }
}
