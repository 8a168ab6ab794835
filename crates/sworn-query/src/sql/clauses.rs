//! A cursor over a statement's tokens, with the small pieces that every statement is made of.

use std::ops::Range;

use sqlparser::ast::Ident;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::error::Problem;
use super::{Ast, MAX_SQL_BYTES, Options};

/// This bounds the depth of a syntax tree.
pub(super) const MAX_WORDS: usize = 4096;
const MAX_NESTING: usize = 32;

pub(super) struct Clauses {
    pub(super) parser: Parser<'static>,
}

impl Clauses {
    /// Reads all of `tokens` with `read`.
    pub(super) fn whole<T>(
        tokens: Vec<TokenWithSpan>,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let end =
            tokens.last().map_or(Span::empty(), |last| Span::new(last.span.end, last.span.end));
        let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(4 * MAX_NESTING);
        let mut this = Self { parser: parser.with_tokens_with_locations(tokens) };
        let read = read(&mut this).and_then(|read| {
            while this.parser.consume_token(&Token::SemiColon) {}
            if this.is_at_end() { Ok(read) } else { Err(this.unexpected("the end of the query")) }
        });
        read.map_err(|problem| problem.or_at(|| end))
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.parser.peek_token_ref().token == Token::EOF
    }

    /// What `body` reads between parentheses.
    pub(super) fn enclosed<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.parser.expect_token(&Token::LParen)?;
        let inside = body(self)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(inside)
    }

    pub(super) fn name(&mut self) -> Result<Ident, Problem> {
        match self.parser.peek_token_ref().token {
            Token::Word(_) => Ok(self.parser.parse_identifier()?),
            _ => Err(self.unexpected("a name")),
        }
    }

    pub(super) fn expr(&mut self) -> Result<Ast, Problem> {
        let expr = self.parser.parse_expr()?;
        // `sqlparser` takes any keyword for a name where it needs an operand.
        match self.parser.get_current_token() {
            last if is_keyword(&last.token, "from") => {
                Err(Problem::new(last.span, "expected an expression, found FROM"))
            }
            _ => Ok(expr),
        }
    }

    /// What `read` reads, and the span of all its tokens.
    pub(super) fn located<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<(T, Span), Problem> {
        let start = self.parser.peek_token_ref().span.start;
        read(self).map(|read| (read, Span::new(start, self.behind().end)))
    }

    /// The empty span just after the last token that was read.
    pub(super) fn behind(&self) -> Span {
        let read = (0..self.parser.index()).rev().map(|index| self.parser.token_at(index));
        let mut read = read.filter(|read| !matches!(read.token, Token::Whitespace(_) | Token::EOF));
        read.next().map_or(Span::empty(), |last| Span::new(last.span.end, last.span.end))
    }

    /// Reads these words, if the first of them is next.
    pub(super) fn has(&mut self, words: &[&str]) -> Result<bool, Problem> {
        Ok(self.clause(words, |_| Ok(()))?.is_some())
    }

    /// Text in quotes, or a number.
    pub(super) fn literal(&mut self) -> Result<String, Problem> {
        let sign = if self.parser.consume_token(&Token::Minus) { "-" } else { "" };
        let text = match &self.parser.peek_token_ref().token {
            Token::SingleQuotedString(text) if sign.is_empty() => text.clone(),
            Token::Number(digits, _) => format!("{sign}{digits}"),
            _ => return Err(self.unexpected("a value in quotes")),
        };
        self.parser.advance_token();
        Ok(text)
    }

    /// `(name = value, …)`, with the names in lower case.
    pub(super) fn options(&mut self) -> Result<Options, Problem> {
        let option = |this: &mut Self| {
            let name = this.name()?.value.to_ascii_lowercase();
            this.parser.expect_token(&Token::Eq)?;
            this.take("interval");
            Ok((name, this.name().map(|word| word.value).or_else(|_| this.literal())?))
        };
        self.enclosed(|this| this.list(option))
    }

    pub(super) fn list<T>(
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
    pub(super) fn clause<T>(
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

    pub(super) fn is_at(&self, keyword: &str) -> bool {
        is_keyword(&self.parser.peek_token_ref().token, keyword)
    }

    /// Whether it is this many tokens after the next.
    pub(super) fn is_ahead(&self, count: usize, keyword: &str) -> bool {
        is_keyword(&self.parser.peek_nth_token_ref(count).token, keyword)
    }

    pub(super) fn is_next(&self, token: &Token) -> bool {
        self.parser.peek_token_ref().token == *token
    }

    pub(super) fn take(&mut self, keyword: &str) -> bool {
        self.is_at(keyword).then(|| self.parser.advance_token()).is_some()
    }

    pub(super) fn expect(&mut self, keyword: &str) -> Result<(), Problem> {
        if self.take(keyword) {
            Ok(())
        } else {
            Err(self.unexpected(&keyword.to_ascii_uppercase()))
        }
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.parser.peek_token_ref().span, message)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Problem {
        let at_any = |words: &str| words.split(' ').any(|word| self.is_at(word));
        let found = &self.parser.peek_token_ref().token;
        self.problem(
            if at_any("where group having window order union") && wanted.starts_with("the end") {
                "clauses go in the order WHERE, GROUP BY, HAVING, WINDOW, UNION, ORDER BY, LIMIT"
                    .into()
            } else if *found == Token::EOF {
                format!("expected {wanted}, found the end of the query")
            } else {
                format!("expected {wanted}, found {found}")
            },
        )
    }
}

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>, Problem> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Problem::new(
            Span::empty(),
            format!("a query can have at most {MAX_SQL_BYTES} bytes"),
        ));
    }
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    let tokens = Vec::from_iter(tokens.into_iter().flat_map(without_signs).map(as_name));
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
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::LBrace => {
                return Err(Problem::new(*span, "maps are not supported"));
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

/// Keeps `sqlparser` from trying to read a statement or a table where a column has such a name.
fn as_name(mut read: TokenWithSpan) -> TokenWithSpan {
    use Keyword::{DELETE, INSERT, MERGE, TABLE, UPDATE};
    if let Token::Word(word) = &mut read.token
        && [DELETE, INSERT, MERGE, TABLE, UPDATE].contains(&word.keyword)
    {
        word.keyword = Keyword::NoKeyword;
    }
    read
}

/// The `>-` of `x>-1` as two tokens. PostgreSQL lets only an operator with an unusual character end
/// in a sign, and `sqlparser` lets any.
fn without_signs(read: TokenWithSpan) -> Vec<TokenWithSpan> {
    let apart = |text: &str| {
        let (operator, signs) = text.split_at(text.trim_end_matches(['+', '-']).len());
        let is_usual = !signs.is_empty() && text.chars().all(|c| "+-*/<>=".contains(c));
        let spaced =
            operator.to_owned() + &String::from_iter(signs.chars().flat_map(|it| [' ', it]));
        is_usual.then(|| Tokenizer::new(&PostgreSqlDialect {}, &spaced).tokenize().ok())?
    };
    match &read.token {
        Token::CustomBinaryOperator(text) if let Some(tokens) = apart(text) => {
            tokens.into_iter().map(|token| TokenWithSpan::new(token, read.span)).collect()
        }
        _ => vec![read],
    }
}

/// The bytes of `sql` that a span stands for.
pub(super) fn bytes_of(span: Span, sql: &str) -> Range<usize> {
    let offset = |Location { line, column }| {
        let lines = sql.split_inclusive('\n').take((line as usize).saturating_sub(1));
        let start: usize = lines.map(str::len).sum();
        let mut offsets = sql[start..].char_indices().map(|(offset, _)| start + offset);
        offsets.nth((column as usize).saturating_sub(1)).unwrap_or(sql.len())
    };
    offset(span.start)..offset(span.end)
}

pub(super) fn is_keyword(token: &Token, keyword: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(keyword))
}
