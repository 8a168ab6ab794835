//! The statements that ask for an answer.

mod nesting;
mod over;
mod select;
mod source;

use std::sync::Arc;

use sqlparser::tokenizer::{Span, Token};

use self::nesting::Nesting;
use super::Ast;
use super::clauses::{Clauses, tokenize};
use super::directive::VERBS;
use super::error::Problem;
use super::syntax::{Block, Body, Definition, Tail};
use super::{Query, Statement};
use crate::tree::SetKind;

type Parsed<T> = Result<T, Problem>;

pub(super) fn statement(sql: &str) -> Parsed<(Vec<Token>, Statement)> {
    let tokens = tokenize(sql)?;
    let significant = tokens.iter().filter_map(|token| match &token.token {
        Token::Whitespace(_) | Token::SemiColon => None,
        Token::Word(word) => Some(Token::make_word(&word.value.to_lowercase(), word.quote_style)),
        other => Some(other.clone()),
    });
    let significant = significant.collect();
    Ok((significant, Clauses::whole(tokens, |clauses| clauses.statement(sql))?))
}

pub(super) fn continuous(sql: &str) -> Parsed<Query> {
    Clauses::whole(tokenize(sql)?, |clauses| clauses.query(sql, true))
}

impl Clauses {
    fn statement(&mut self, sql: &str) -> Parsed<Statement> {
        Ok(if self.is_at_query() {
            Statement::Select(Arc::new(self.query(sql, false)?))
        } else if self.take("explain") {
            self.take("analyze");
            Statement::Explain(Arc::new(self.query(sql, false)?))
        } else if self.take("describe") {
            Statement::Describe(self.name()?.value)
        } else if self.take("show") {
            if self.is_at("policy") || self.is_at("subject") {
                return Err(self.problem("this is for the owner, so give it to `sworn sql`"));
            }
            match self.take("rollups") {
                true => Statement::ShowRollups,
                false => self.expect("streams").map(|()| Statement::ShowStreams)?,
            }
        } else if VERBS.iter().any(|word| self.is_at(word)) {
            return Err(self.problem("this makes a change, so give it to `sworn sql`"));
        } else {
            return Err(self.unexpected("SELECT, EXPLAIN, DESCRIBE or SHOW STREAMS"));
        })
    }

    pub(super) fn is_at_query(&self) -> bool {
        self.is_next(&Token::LParen)
            || ["select", "with", "values", "table"].iter().any(|word| self.is_at(word))
    }

    /// Reads the rest of the statement.
    pub(super) fn query(&mut self, sql: &str, may_slide: bool) -> Parsed<Query> {
        let mut nesting = Nesting::default();
        while !self.is_at_end() && !self.is_next(&Token::SemiColon) {
            nesting.push(self.parser.next_token())?;
        }
        let (syntax, (closing, closing_at)) = nesting
            .finish(|this| this.located(Self::closing))
            .map_err(|it| it.or_at(|| self.behind()))?;
        if let Some(slide) = syntax.selects().find(|select| select.slide.is_some() && !may_slide) {
            return Err(Problem::new(
                slide.size_at,
                "SLIDE EVERY asks for a continuous query, so give it to `sworn watch`",
            ));
        }
        Ok(Query { sql: sql.to_owned(), syntax: syntax.into(), closing, closing_at })
    }

    fn block(&mut self) -> Parsed<Block> {
        let span = self.parser.peek_token_ref().span;
        let has_with = self.take("with");
        let is_recursive = has_with && !self.is_ahead(1, "as") && self.take("recursive");
        let with = if has_with { self.list(Self::definition)? } else { Vec::new() };
        Ok(Block {
            span,
            with,
            is_recursive,
            body: self.body(false)?,
            tail: self.tail()?,
            children: Vec::new(),
        })
    }

    fn definition(&mut self) -> Parsed<Definition> {
        let alias = self.alias_proper()?;
        self.expect("as")?;
        let _ = self.has(&["not", "materialized"])? || self.take("materialized");
        Ok(Definition {
            alias,
            block: self.subquery().ok_or_else(|| self.unexpected("a query in parentheses"))?,
        })
    }

    /// `INTERSECT` binds more tightly than the other set operations.
    fn body(&mut self, is_tight: bool) -> Parsed<Body> {
        let side = |this: &mut Self| if is_tight { this.simple_body() } else { this.body(true) };
        let (mut body, words) =
            (side(self)?, if is_tight { &["intersect"][..] } else { &["union", "except"] });
        loop {
            let span = self.parser.peek_token_ref().span;
            let Some(word) = words.iter().find(|word| self.take(word)) else { return Ok(body) };
            let distinct = self.take("distinct") || !self.take("all");
            let kind = match *word {
                "union" => SetKind::Union,
                "except" => SetKind::Except { distinct },
                _ => SetKind::Intersect { distinct },
            };
            match &mut body {
                Body::Set { kind: SetKind::Union, distinct: own, sides, .. }
                    if kind == SetKind::Union && (distinct || !*own) =>
                {
                    sides.push(side(self)?);
                    *own = distinct;
                }
                _ => body = Body::Set { kind, distinct, sides: vec![body, side(self)?], span },
            }
        }
    }

    fn simple_body(&mut self) -> Parsed<Body> {
        let span = self.parser.peek_token_ref().span;
        Ok(match self.subquery() {
            Some(start) => Body::Block(start),
            None if self.take("values") => {
                Body::Values(self.list(|this| this.enclosed(|this| this.list(Self::expr)))?, span)
            }
            None => Body::Select(Box::new(self.select()?)),
        })
    }

    fn tail(&mut self) -> Parsed<Tail> {
        let mut tail = Tail { order_by: self.order_by()?, ..Tail::default() };
        let mut has_limit = false;
        loop {
            if tail.offset.is_none() && self.take("offset") {
                tail.offset = Some(self.expr()?);
                let _ = self.take("rows") || self.take("row");
            } else if !has_limit && self.take("limit") {
                (has_limit, tail.limit) =
                    (true, (!self.take("all")).then(|| self.expr()).transpose()?);
            } else if !has_limit && self.take("fetch") {
                (has_limit, tail.limit) = (true, Some(self.fetch()?));
                tail.has_ties = !tail.order_by.is_empty() && self.has(&["with", "ties"])?;
                (!tail.has_ties).then(|| self.expect("only")).transpose()?;
            } else {
                return Ok(tail);
            }
        }
    }

    fn order_by(&mut self) -> Parsed<Vec<sqlparser::ast::OrderByExpr>> {
        let key = |this: &mut Self| Ok(this.parser.parse_order_by_expr()?);
        Ok(self.clause(&["order", "by"], |this| this.list(key))?.unwrap_or_default())
    }

    /// The count in `FETCH FIRST n ROWS`.
    fn fetch(&mut self) -> Parsed<Ast> {
        if !self.take("next") {
            self.expect("first")?;
        }
        let one = sqlparser::ast::Value::Number("1".into(), false).with_span(Span::empty());
        let count =
            if self.is_at("row") || self.is_at("rows") { Ast::Value(one) } else { self.expr()? };
        let _ = self.take("rows") || self.take("row");
        Ok(count)
    }
}
