//! `FROM`: streams, subqueries, functions and their joins.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Token;

use super::Parsed;
use crate::sql::clauses::Clauses;
use crate::sql::error::Problem;
use crate::sql::syntax::{Alias, Constraint, Factor, Source, Windowing};
use crate::tree::OuterKind;

/// Words that go on with a statement, and so cannot be an alias without `AS`.
const CLAUSE_WORDS: &str = "select from where group having window order limit offset fetch for into \
    union intersect except join inner left right full cross natural on using qualify tablesample isnull with";
/// The most that one `FROM` can join. Finding their order takes time in the cube of this.
const MAX_JOINED: usize = 100;

impl Clauses {
    pub(super) fn sources(&mut self) -> Parsed<Source> {
        let mut sources = self.list(|this| this.joins(0))?.into_iter();
        let first =
            sources.next().filter(|_| sources.len() < MAX_JOINED).ok_or_else(|| self.too_many())?;
        Ok(sources.fold(first, |left, right| joined([left, right], None, Constraint::None)))
    }

    fn too_many(&self) -> Problem {
        self.problem(format!("a query can join at most {MAX_JOINED} tables"))
    }

    /// `depth` counts the joins whose `ON` is still to come.
    fn joins(&mut self, depth: usize) -> Parsed<Source> {
        let mut left = self.factor()?;
        for _ in depth..MAX_JOINED {
            let (is_natural, is_cross) = (self.take("natural"), self.take("cross"));
            let is_as_of = !is_natural && !is_cross && self.is_as_of() && self.take("asof");
            let side = ["inner", "left", "right", "full"]
                .into_iter()
                .find(|side| !is_cross && self.take(side));
            if is_as_of && matches!(side, Some("right" | "full")) {
                return Err(self.problem("an ASOF join is INNER or LEFT"));
            }
            let kind = match (side, is_as_of) {
                (None, false) if !is_natural && !is_cross && !self.is_at("join") => {
                    return Ok(left);
                }
                (None | Some("inner"), false) => None,
                (_, true) => Some(OuterKind::AsOf { keeps_left: side == Some("left") }),
                (Some("left"), _) => Some(OuterKind::Left),
                (Some("right"), _) => Some(OuterKind::Right),
                _ => Some(OuterKind::Full),
            };
            let _ = side.is_some_and(|side| side != "inner") && self.take("outer");
            self.expect("join")?;
            let (right, constraint) = match (is_natural, is_cross) {
                (true, _) => (self.factor()?, Constraint::Natural),
                (_, true) => (self.factor()?, Constraint::None),
                _ => (self.joins(depth + 1)?, self.constraint()?),
            };
            left = joined([left, right], kind, constraint);
        }
        Err(self.too_many())
    }

    fn is_as_of(&self) -> bool {
        self.is_at("asof") && ["join", "left", "inner"].iter().any(|word| self.is_ahead(1, word))
    }

    fn constraint(&mut self) -> Parsed<Constraint> {
        if self.take("using") {
            return self.enclosed(|this| this.list(Self::name)).map(Constraint::Using);
        }
        self.expect("on")?;
        Ok(Constraint::On(Box::new(self.expr()?)))
    }

    pub(super) fn factor(&mut self) -> Parsed<Source> {
        let is_open = |ahead| self.parser.peek_nth_token_ref(ahead).token == Token::LParen;
        let is_lateral = (is_open(1) || is_open(2) || is_open(4))
            && !self.is_ahead(1, "on")
            && self.take("lateral");
        let span = self.parser.peek_token_ref().span;
        let factor = match self.subquery() {
            Some(start) => Factor::Block { start, is_lateral },
            None if self.is_next(&Token::LParen) => {
                let inner = self.enclosed(|this| this.joins(0))?;
                return Ok(Source { alias: self.alias()?.or(inner.alias), ..inner });
            }
            None => {
                let name = self.table_name()?;
                if self.is_next(&Token::LParen) {
                    self.function(name)?
                } else {
                    Factor::Name(name, None)
                }
            }
        };
        Ok(Source { factor, alias: self.alias()?, span })
    }

    /// Streams are in no schema, so the one that PostgreSQL's clients assume is left out.
    fn table_name(&mut self) -> Parsed<Ident> {
        let first = self.name()?;
        if !self.parser.consume_token(&Token::Period) {
            return Ok(first);
        }
        let name = self.name()?;
        Ok(match first.value.to_ascii_lowercase().as_str() {
            "public" => name,
            schema => Ident {
                value: format!("{schema}.{}", name.value),
                span: first.span.union(&name.span),
                ..name
            },
        })
    }

    fn function(&mut self, function: Ident) -> Parsed<Factor> {
        let word = function.value.to_ascii_lowercase();
        if !["tumble", "hop", "session"].contains(&word.as_str()) {
            let args = self.enclosed(|this| {
                if this.is_next(&Token::RParen) { Ok(Vec::new()) } else { this.list(Self::expr) }
            })?;
            let is_numbered =
                self.is_ahead(1, "ordinality") && self.has(&["with", "ordinality"])?;
            return Ok(Factor::Function {
                name: word.trim_start_matches("pg_catalog.").into(),
                args,
                is_numbered,
            });
        }
        let (name, args) = self.enclosed(|this| {
            let stream = this.table_name()?;
            this.parser.expect_token(&Token::Comma)?;
            Ok((stream, this.list(|this| this.located(Self::expr))?))
        })?;
        let (column, slide, size, zone) = match (word.as_str(), args.as_slice()) {
            ("tumble", [column, size, zone @ ..]) if zone.len() < 2 => (column, size, size, zone),
            ("hop", [column, slide, size, zone @ ..]) if zone.len() < 2 => {
                (column, slide, size, zone)
            }
            ("session", [(time, _), gap, keys @ ..]) => {
                let keys = keys.iter().map(|(key, _)| key.clone()).collect();
                return Ok(Factor::Session {
                    name,
                    time: time.clone().into(),
                    gap: gap.clone().into(),
                    keys,
                });
            }
            _ => {
                let usage = "expected TUMBLE(stream, time column, size), HOP(stream, time column, slide, size) or SESSION(stream, time column, gap, key, …)";
                return Err(Problem::new(function.span, usage));
            }
        };
        let (size_at, zone) = (size.1, zone.first().map(|(zone, _)| zone.clone()));
        let [column, slide, size] = [column, slide, size].map(|(ast, _)| ast.clone());
        Ok(Factor::Name(name, Some(Box::new(Windowing { column, slide, size, size_at, zone }))))
    }

    /// Reads any `AS`, and says whether an alias is next.
    pub(super) fn has_alias(&mut self) -> bool {
        let is_word = matches!(self.parser.peek_token_ref().token, Token::Word(_));
        self.take("as")
            || is_word && !self.is_as_of() && !CLAUSE_WORDS.split(' ').any(|word| self.is_at(word))
    }

    fn alias(&mut self) -> Parsed<Option<Alias>> {
        self.has_alias().then(|| self.alias_proper()).transpose()
    }

    /// A name, and any names of columns after it.
    pub(super) fn alias_proper(&mut self) -> Parsed<Alias> {
        let name = self.name()?;
        let columns =
            self.is_next(&Token::LParen).then(|| self.enclosed(|this| this.list(Self::name)));
        Ok(Alias { name, columns: columns.transpose()?.unwrap_or_default() })
    }
}

fn joined(sides: [Source; 2], kind: Option<OuterKind>, constraint: Constraint) -> Source {
    Source {
        span: sides[1].span,
        factor: Factor::Join(Box::new(sides), kind, constraint),
        alias: None,
    }
}
