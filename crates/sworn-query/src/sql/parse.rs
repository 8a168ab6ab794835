//! The statements that ask for an answer.

use std::sync::Arc;

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Token;

use super::clauses::{Clauses, tokenize};
use super::directive::VERBS;
use super::error::Problem;
use super::{Constraint, Item, Query, Select, Source, Statement, Windowing};
use crate::plan::JoinKind;

/// The most times that a query may name a stream.
const MAX_SOURCES: usize = 16;

/// Words that go on with a statement, and so cannot be an alias without `AS`.
const CLAUSE_WORDS: &str = "select from where group having window order limit offset fetch for into \
    union intersect except join inner left right full cross natural on using qualify tablesample isnull with";

pub(super) fn statement(sql: &str) -> Result<(Vec<Token>, Statement), Problem> {
    let tokens = tokenize(sql)?;
    let significant = tokens.iter().filter_map(|token| match &token.token {
        Token::Whitespace(_) | Token::SemiColon => None,
        Token::Word(word) => Some(Token::make_word(&word.value.to_lowercase(), word.quote_style)),
        other => Some(other.clone()),
    });
    let significant = significant.collect();
    Ok((significant, Clauses::whole(tokens, |clauses| clauses.statement(sql))?))
}

pub(super) fn continuous(sql: &str) -> Result<Query, Problem> {
    Clauses::whole(tokenize(sql)?, |clauses| clauses.query(sql, true))
}

impl Clauses {
    fn statement(&mut self, sql: &str) -> Result<Statement, Problem> {
        Ok(if self.is_at("select") {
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

    pub(super) fn query(&mut self, sql: &str, may_slide: bool) -> Result<Query, Problem> {
        let mut selects = vec![self.select(may_slide)?];
        while self.take("union") {
            if !self.take("all") {
                return Err(self.problem("only UNION ALL is supported"));
            }
            selects.push(self.select(may_slide)?);
        }
        if let Some(source) = selects.iter().flat_map(|select| &select.sources).nth(MAX_SOURCES) {
            let message = format!("a query can name at most {MAX_SOURCES} streams");
            return Err(Problem::new(source.stream.span, message));
        }
        let order_key = |this: &mut Self| Ok(this.parser.parse_order_by_expr()?);
        let order_by =
            self.clause(&["order", "by"], |this| this.list(order_key))?.unwrap_or_default();
        let early_offset = self.clause(&["offset"], Self::rows)?;
        let limit = self
            .clause(&["limit"], |this| (!this.take("all")).then(|| this.count()).transpose())?
            .flatten();
        let offset = match early_offset {
            Some(offset) => offset,
            None => self.clause(&["offset"], Self::rows)?.unwrap_or(0),
        };
        let limit = if limit.is_none() { self.clause(&["fetch"], Self::fetch)? } else { limit };
        let (promise, promise_at) = self.located(Self::promise)?;
        Ok(Query { sql: sql.to_owned(), selects, order_by, limit, offset, promise, promise_at })
    }

    /// The query of `CREATE ROLLUP`.
    pub(super) fn rollup_query(&mut self, sql: &str) -> Result<Query, Problem> {
        let query = self.query(sql, false)?;
        let Select { span, sources, filter, having, window_size, .. } = &query.selects[0];
        let why = if query.selects.len() > 1 || sources.len() > 1 {
            "a roll-up is of one stream, with no JOIN or UNION"
        } else if filter.is_some() {
            "a roll-up has no WHERE; put the columns that queries filter on in its GROUP BY"
        } else if having.is_some()
            || window_size.is_some()
            || query.limit.is_some()
            || query.offset > 0
        {
            "a roll-up has all its groups, with no HAVING, WINDOW SIZE or LIMIT"
        } else {
            return Ok(query);
        };
        Err(Problem::new(*span, why))
    }

    fn select(&mut self, may_slide: bool) -> Result<Select, Problem> {
        let span = self.parser.peek_token_ref().span;
        self.expect("select")?;
        let distinct = !self.take("all") && self.take("distinct");
        if distinct && self.is_at("on") {
            return Err(
                self.problem("DISTINCT ON is not supported; use GROUP BY with FIRST or LAST")
            );
        }
        let items = self.list(Self::item)?;
        self.expect("from")?;
        let (mut sources, mut joins) = (vec![self.source()?], Vec::new());
        while let Some(kind) = self.join_kind()? {
            sources.push(self.source()?);
            joins.push((kind, self.constraint()?));
        }
        if self.parser.peek_token_ref().token == Token::Comma {
            return Err(self.problem("write a join as a JOIN b ON a.key = b.key"));
        }
        let filter = self.clause(&["where"], Self::expr)?;
        let group_by =
            self.clause(&["group", "by"], |this| this.list(Self::expr))?.unwrap_or_default();
        let having = self.clause(&["having"], Self::expr)?;
        let (window_size, size_at) =
            match self.clause(&["window", "size"], |this| this.located(Self::expr))? {
                Some((size, span)) => (Some(size), span),
                None => (None, self.behind()),
            };
        let mut slide = None;
        if window_size.is_some()
            && (self.parser.consume_token(&Token::Comma) || self.is_at("slide"))
        {
            if self.is_at("slide") && !may_slide {
                return Err(self.problem(
                    "SLIDE EVERY asks for a continuous query, so give it to `sworn watch`",
                ));
            }
            self.expect("slide").and_then(|()| self.expect("every"))?;
            slide = Some(self.expr()?);
        }
        Ok(Select {
            span,
            distinct,
            items,
            sources,
            joins,
            filter,
            group_by,
            having,
            window_size,
            size_at,
            slide,
        })
    }

    pub(super) fn item(&mut self) -> Result<Item, Problem> {
        let [first, second, third] = self.parser.peek_tokens_with_location();
        let (qualifier, length) = match (first.token, second.token, third.token) {
            (Token::Mul, ..) => (None, 1),
            (Token::Word(word), Token::Period, Token::Mul) => {
                (Some(word.into_ident(first.span)), 3)
            }
            _ => return Ok(Item::Expr(Box::new(self.expr()?), self.alias()?)),
        };
        (0..length).for_each(|_| self.parser.advance_token());
        Ok(Item::Wildcard(qualifier, first.span))
    }

    fn source(&mut self) -> Result<Source, Problem> {
        let name = self.name()?;
        if self.parser.peek_token_ref().token != Token::LParen {
            return Ok(Source { stream: name, alias: self.alias()?, windowing: None });
        }
        let (stream, args) = self.enclosed(|this| {
            let stream = this.name()?;
            this.parser.expect_token(&Token::Comma)?;
            Ok((stream, this.list(|this| this.located(Self::expr))?))
        })?;
        let (column, slide, size, zone) = match (
            name.value.to_ascii_lowercase().as_str(),
            args.as_slice(),
        ) {
            ("tumble", [column, size, zone @ ..]) if zone.len() < 2 => (column, size, size, zone),
            ("hop", [column, slide, size, zone @ ..]) if zone.len() < 2 => {
                (column, slide, size, zone)
            }
            _ => {
                let usage = "expected TUMBLE(stream, time column, size) or HOP(stream, time column, slide, size)";
                return Err(Problem::new(name.span, usage));
            }
        };
        let (size_at, zone) = (size.1, zone.first().map(|(zone, _)| zone.clone()));
        let [column, slide, size] = [column, slide, size].map(|(ast, _)| ast.clone());
        let windowing = Some(Windowing { column, slide, size, size_at, zone });
        Ok(Source { stream, alias: self.alias()?, windowing })
    }

    fn join_kind(&mut self) -> Result<Option<JoinKind>, Problem> {
        let outer = ["left", "right", "full"].into_iter().find(|side| self.take(side));
        if outer.is_some() {
            self.take("outer");
        } else if !self.take("inner") && !self.is_at("join") {
            return Ok(None);
        }
        self.expect("join")?;
        Ok(Some(JoinKind {
            keeps_left: matches!(outer, Some("left" | "full")),
            keeps_right: matches!(outer, Some("right" | "full")),
        }))
    }

    fn constraint(&mut self) -> Result<Constraint, Problem> {
        if self.take("using") {
            return self.enclosed(|this| this.list(Self::name)).map(Constraint::Using);
        }
        self.expect("on")?;
        Ok(Constraint::On(Box::new(self.expr()?)))
    }

    fn alias(&mut self) -> Result<Option<Ident>, Problem> {
        let is_word = matches!(self.parser.peek_token_ref().token, Token::Word(_));
        let is_bare = is_word && !CLAUSE_WORDS.split(' ').any(|word| self.is_at(word));
        (self.take("as") || is_bare).then(|| self.name()).transpose()
    }

    fn count(&mut self) -> Result<usize, Problem> {
        let count = match &self.parser.peek_token_ref().token {
            Token::Number(digits, false) => digits.parse().ok(),
            _ => None,
        };
        let count = count.ok_or_else(|| self.unexpected("a whole number of rows"))?;
        self.parser.advance_token();
        Ok(count)
    }

    /// A count, which `ROW` or `ROWS` may follow.
    fn rows(&mut self) -> Result<usize, Problem> {
        self.count().inspect(|_| _ = self.take("rows") || self.take("row"))
    }

    /// The rest of `FETCH FIRST n ROWS ONLY`.
    fn fetch(&mut self) -> Result<usize, Problem> {
        if !self.take("next") {
            self.expect("first")?;
        }
        let rows = if self.take("row") { 1 } else { self.rows()? };
        self.expect("only").map(|()| rows)
    }
}
