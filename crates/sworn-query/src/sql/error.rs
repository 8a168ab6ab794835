//! Errors that point at a place in the query.

use std::fmt;

use sqlparser::ast::Spanned;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Span};

/// A query that is not valid, or not in Sworn's subset of SQL.
///
/// It displays as the message, then the line at fault with marks under the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError {
    message: String,
    /// The part of the line that is shown, then the marks' offset and width in characters.
    excerpt: Option<(String, usize, usize)>,
}

/// A message and its place, before the text is at hand to quote.
#[derive(Debug)]
pub(super) struct Problem {
    message: String,
    span: Span,
}

impl Problem {
    pub(super) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span }
    }

    pub(super) fn at(node: &impl Spanned, message: impl Into<String>) -> Self {
        Self::new(node.span(), message)
    }

    /// Moves the problem to `span` if it has no place yet.
    pub(super) fn or_at(self, span: impl FnOnce() -> Span) -> Self {
        if self.span == Span::empty() { Self { span: span(), ..self } } else { self }
    }

    /// For a problem that was found in other text than the query's.
    pub(super) fn without_place(self) -> Self {
        Self { span: Span::empty(), ..self }
    }

    pub(super) fn within(self, sql: &str) -> SqlError {
        const CONTEXT: usize = 50;
        let Span { start, end } = self.span;
        let excerpt = (start.line as usize)
            .checked_sub(1)
            .and_then(|line| sql.split('\n').nth(line))
            .map(|line| {
                let column = (start.column as usize).saturating_sub(1);
                let width = if end.line == start.line {
                    end.column.saturating_sub(start.column) as usize
                } else {
                    1
                };
                let (offset, width) = (column.min(CONTEXT), width.clamp(1, CONTEXT));
                let shown = line.chars().skip(column - offset).take(offset + width + CONTEXT);
                (shown.map(harmless).collect(), offset, width)
            });
        SqlError { message: self.message.chars().take(600).map(harmless).collect(), excerpt }
    }
}

fn harmless(c: char) -> char {
    if c.is_control() { ' ' } else { c }
}

impl From<ParserError> for Problem {
    /// `sqlparser` gives the place only as the end of its message.
    fn from(error: ParserError) -> Self {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            return Self::new(Span::empty(), "the query is nested too deeply");
        };
        let placed = text.rsplit_once(" at Line: ").and_then(|(message, place)| {
            let (line, column) = place.split_once(", Column: ")?;
            let start = Location::new(line.parse().ok()?, column.parse().ok()?);
            Some((message, Span::new(start, start)))
        });
        let (message, span) = placed.unwrap_or((&text, Span::empty()));
        let message = if message.starts_with("No infix parser") {
            "this operator is not supported"
        } else {
            message
        };
        let message = message
            .replace("Expected:", "expected")
            .replace("found: EOF", "found the end of the query");
        Self::new(span, message.replace("found:", "found"))
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match &self.excerpt {
            Some((line, offset, width)) => write!(f, "\n  {line}\n  {:offset$}{:^<width$}", "", ""),
            None => Ok(()),
        }
    }
}

impl std::error::Error for SqlError {}
