//! Statements and their clauses.

use std::sync::Arc;

use sqlparser::ast::Ident;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::error::Problem;
use super::{Ast, Item, MAX_SQL_BYTES, Select, Statement, Windowing};

/// This bounds the depth of a syntax tree.
pub(super) const MAX_WORDS: usize = 4096;
const MAX_NESTING: usize = 32;

/// Words that go on with a statement, and so cannot be an alias without `AS`.
const CLAUSE_WORDS: &str = "select from where group having window order limit offset fetch for into \
    union intersect except join inner left right full cross natural on using qualify tablesample isnull";

pub(super) fn statement(sql: &str) -> Result<(Vec<Token>, Statement), Problem> {
    let tokens = tokenize(sql)?;
    let end = tokens.last().map_or(Span::empty(), |last| Span::new(last.span.end, last.span.end));
    let significant = tokens.iter().filter_map(|token| match &token.token {
        Token::Whitespace(_) | Token::SemiColon => None,
        Token::Word(word) => Some(Token::make_word(&word.value.to_lowercase(), word.quote_style)),
        other => Some(other.clone()),
    });
    let significant = significant.collect();
    let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(4 * MAX_NESTING);
    let mut clauses = Clauses { sql, parser: parser.with_tokens_with_locations(tokens) };
    Ok((significant, clauses.statement().map_err(|problem| problem.or_at(|| end))?))
}

fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>, Problem> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Problem::new(
            Span::empty(),
            format!("a query can have at most {MAX_SQL_BYTES} bytes"),
        ));
    }
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    let (mut words, mut depth) = (0, 0usize);
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, span } in &tokens {
        let follows_number = matches!(std::mem::replace(&mut previous, token), Token::Number(..));
        match token {
            Token::Word(_) if follows_number => {
                return Err(Problem::new(*span, "a number cannot run into a word"));
            }
            Token::Whitespace(_)
            | Token::Comma
            | Token::Number(..)
            | Token::SingleQuotedString(_) => {}
            Token::LParen => depth += 1,
            Token::RParen => depth = depth.saturating_sub(1),
            Token::LBracket | Token::LBrace => {
                return Err(Problem::new(*span, "arrays and maps are not supported"));
            }
            // Refused here, since a subquery's place is hard to recover from its syntax tree.
            _ if depth > 0 && is_keyword(token, "select") => {
                return Err(Problem::new(*span, "subqueries are not supported"));
            }
            _ => words += 1,
        }
        if words > MAX_WORDS {
            return Err(Problem::new(
                *span,
                format!("a query can have at most {MAX_WORDS} words and operators"),
            ));
        } else if depth > MAX_NESTING {
            return Err(Problem::new(
                *span,
                format!("parentheses can nest at most {MAX_NESTING} deep"),
            ));
        }
    }
    Ok(tokens)
}

fn is_keyword(token: &Token, keyword: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
}

struct Clauses<'a> {
    sql: &'a str,
    parser: Parser<'a>,
}

impl Clauses<'_> {
    fn statement(&mut self) -> Result<Statement, Problem> {
        let statement = if self.take("select") {
            Statement::Select(self.select()?)
        } else if self.take("explain") {
            self.take("analyze");
            self.expect("select")?;
            Statement::Explain(self.select()?)
        } else if self.take("describe") {
            Statement::Describe(self.name()?.value)
        } else if self.take("show") {
            self.expect("streams")?;
            Statement::ShowStreams
        } else {
            return Err(self.unexpected("SELECT, EXPLAIN, DESCRIBE or SHOW STREAMS"));
        };
        while self.parser.consume_token(&Token::SemiColon) {}
        match self.parser.peek_token_ref().token {
            Token::EOF => Ok(statement),
            _ => Err(self.unexpected("the end of the query")),
        }
    }

    fn select(&mut self) -> Result<Arc<Select>, Problem> {
        let distinct = !self.take("all") && self.take("distinct");
        if distinct && self.is_at("on") {
            return Err(
                self.problem("DISTINCT ON is not supported; use GROUP BY with FIRST or LAST")
            );
        }
        let items = self.list(Self::item)?;
        self.expect("from")?;
        let (stream, windowing) = self.source()?;
        let alias = self.alias()?;
        if self.parser.peek_token_ref().token == Token::Comma {
            return Err(self.problem("a query reads one stream; joins are not supported"));
        }
        let filter = self.clause(&["where"], Self::expr)?;
        let group_by =
            self.clause(&["group", "by"], |this| this.list(Self::expr))?.unwrap_or_default();
        let having = self.clause(&["having"], Self::expr)?;
        let window = self.clause(&["window", "size"], Self::expr)?;
        if window.is_some() && self.parser.consume_token(&Token::Comma) && !self.is_at("slide") {
            return Err(self.unexpected("SLIDE EVERY"));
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
        let sql = self.sql.to_owned();
        Ok(Arc::new(Select {
            sql,
            distinct,
            items,
            stream,
            alias,
            windowing,
            filter,
            group_by,
            having,
            window,
            order_by,
            limit,
            offset,
        }))
    }

    fn item(&mut self) -> Result<Item, Problem> {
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

    fn source(&mut self) -> Result<(Ident, Option<Windowing>), Problem> {
        let name = self.name()?;
        if !self.parser.consume_token(&Token::LParen) {
            return Ok((name, None));
        }
        let usage =
            "expected TUMBLE(stream, time column, size) or HOP(stream, time column, slide, size)";
        let stream = self.name()?;
        self.parser.expect_token(&Token::Comma)?;
        let args = self.list(Self::expr)?;
        self.parser.expect_token(&Token::RParen)?;
        let (column, slide, size) =
            match (name.value.to_ascii_lowercase().as_str(), args.as_slice()) {
                ("tumble", [column, size]) => (column, size, size),
                ("hop", [column, slide, size]) => (column, slide, size),
                _ => return Err(Problem::new(name.span, usage)),
            };
        Ok((
            stream,
            Some(Windowing { column: column.clone(), slide: slide.clone(), size: size.clone() }),
        ))
    }

    fn alias(&mut self) -> Result<Option<Ident>, Problem> {
        let is_word = matches!(self.parser.peek_token_ref().token, Token::Word(_));
        let is_bare = is_word && !CLAUSE_WORDS.split(' ').any(|word| self.is_at(word));
        (self.take("as") || is_bare).then(|| self.name()).transpose()
    }

    fn name(&mut self) -> Result<Ident, Problem> {
        match self.parser.peek_token_ref().token {
            Token::Word(_) => Ok(self.parser.parse_identifier()?),
            _ => Err(self.unexpected("a name")),
        }
    }

    fn expr(&mut self) -> Result<Ast, Problem> {
        let expr = self.parser.parse_expr()?;
        // `sqlparser` takes any keyword for a name where it needs an operand.
        match self.parser.get_current_token() {
            last if is_keyword(&last.token, "from") => {
                Err(Problem::new(last.span, "expected an expression, found FROM"))
            }
            _ => Ok(expr),
        }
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

    fn list<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads the clause that `words` open, if the first of them is next.
    fn clause<T>(
        &mut self,
        words: &[&str],
        body: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        if !self.is_at(words[0]) {
            return Ok(None);
        }
        words.iter().try_for_each(|word| self.expect(word))?;
        body(self).map(Some)
    }

    fn is_at(&self, keyword: &str) -> bool {
        is_keyword(&self.parser.peek_token_ref().token, keyword)
    }

    fn take(&mut self, keyword: &str) -> bool {
        self.is_at(keyword).then(|| self.parser.advance_token()).is_some()
    }

    fn expect(&mut self, keyword: &str) -> Result<(), Problem> {
        if self.take(keyword) {
            Ok(())
        } else {
            Err(self.unexpected(&keyword.to_ascii_uppercase()))
        }
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.parser.peek_token_ref().span, message)
    }

    fn unexpected(&self, wanted: &str) -> Problem {
        let at_any = |words: &str| words.split(' ').any(|word| self.is_at(word));
        let found = &self.parser.peek_token_ref().token;
        self.problem(if at_any("join inner left right full cross natural") {
            "a query reads one stream; joins are not supported".into()
        } else if at_any("union intersect except with") {
            format!("{} is not supported", found.to_string().to_ascii_uppercase())
        } else if at_any("slide") {
            "SLIDE EVERY asks for a continuous query, and this command answers once".into()
        } else if at_any("where group having window order") && wanted.starts_with("the end") {
            "clauses go in the order WHERE, GROUP BY, HAVING, WINDOW SIZE, ORDER BY, LIMIT, once each".into()
        } else if *found == Token::EOF {
            format!("expected {wanted}, found the end of the query")
        } else {
            format!("expected {wanted}, found {found}")
        })
    }
}
