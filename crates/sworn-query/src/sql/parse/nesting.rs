//! Taking subqueries and windows out of a statement's tokens, from the innermost on.
//!
//! Each is read on its own, and leaves a stand-in that has its place: `(SELECT 0)` or a name. So
//! `sqlparser` reads the expressions around them, and never a clause.

use sqlparser::ast::Ident;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};
use sworn_types::schema::same_name;

use super::Parsed;
use crate::sql::clauses::{Clauses, is_keyword};
use crate::sql::error::Problem;
use crate::sql::syntax::{Definition, Reference, Syntax};

/// The most times that a query may name a stream.
const MAX_STREAMS: usize = 64;

#[derive(Default)]
pub(super) struct Nesting {
    syntax: Syntax,
    tokens: Vec<TokenWithSpan>,
    /// The blocks that are in no other yet.
    loose: Vec<Location>,
    /// For each open parenthesis, how many tokens and loose blocks are before what it holds.
    open: Vec<(usize, usize)>,
}

fn is_any(token: Option<&TokenWithSpan>, words: &str) -> bool {
    token.is_some_and(|it| words.split(' ').any(|word| is_keyword(&it.token, word)))
}

impl Nesting {
    pub(super) fn push(&mut self, token: TokenWithSpan) -> Parsed<()> {
        match (&token.token, self.open.last()) {
            (Token::LParen, _) => self.open.push((self.tokens.len() + 1, self.loose.len())),
            (Token::RParen, Some(&(start, loose))) => {
                self.open.pop();
                let (before, first) = (
                    start.checked_sub(2).map(|place| &self.tokens[place]),
                    self.tokens[start - 1].span,
                );
                if is_any(before, "over") {
                    let over = Clauses::whole(self.tokens.split_off(start), Clauses::over)?;
                    self.syntax.windows.insert(first.start, over);
                    self.tokens[start - 1].token = Token::make_word("…", Some('"'));
                    return Ok(());
                } else if let [.., a, b] = &self.tokens[start..]
                    && is_any(Some(a), "ignore respect")
                    && is_any(Some(b), "nulls")
                {
                    // `sqlparser` takes these words only after a call.
                    self.tokens.insert(self.tokens.len() - 2, token);
                    return Ok(());
                } else if is_query(before, &self.tokens[start..]) {
                    let [first, last] =
                        [start, self.tokens.len() - 1].map(|place| self.tokens[place].span);
                    self.take_block(start, loose, |_| Ok(()))?;
                    let stand_in = [
                        (Token::make_keyword("SELECT"), first),
                        (Token::Number("0".into(), false), last),
                    ];
                    self.tokens
                        .extend(stand_in.map(|(token, span)| TokenWithSpan::new(token, span)));
                }
            }
            _ => {}
        }
        self.tokens.push(token);
        Ok(())
    }

    /// Reads the tokens from `start` on as a block, and then what `after` reads.
    fn take_block<T>(
        &mut self,
        start: usize,
        loose: usize,
        after: impl FnOnce(&mut Clauses) -> Parsed<T>,
    ) -> Parsed<T> {
        let read = |clauses: &mut Clauses| Ok((clauses.block()?, after(clauses)?));
        let (mut block, after) = Clauses::whole(self.tokens.split_off(start), read)?;
        block.children = self.loose.split_off(loose);
        self.loose.push(block.span.start);
        self.syntax.blocks.insert(block.span.start, block);
        Ok(after)
    }

    pub(super) fn finish<T>(
        mut self,
        after: impl FnOnce(&mut Clauses) -> Parsed<T>,
    ) -> Parsed<(Syntax, T)> {
        if let Some(&(start, _)) = self.open.last() {
            return Err(Problem::new(
                self.tokens[start - 1].span,
                "this parenthesis is not closed",
            ));
        }
        let after = self.take_block(0, 0, after)?;
        let (mut names, mut syntax) = (Vec::new(), self.syntax);
        syntax.root = self.loose.pop();
        syntax.root.into_iter().for_each(|root| resolve(&syntax, root, &[], &mut names));
        names.sort_by_key(|(name, _)| name.span.start);
        for (name, reference) in names {
            match reference {
                Some(reference) => _ = syntax.references.insert(name.span.start, reference),
                None if syntax.streams.len() < MAX_STREAMS => syntax.streams.push(name),
                None => {
                    return Err(Problem::new(
                        name.span,
                        format!("a query can name at most {MAX_STREAMS} streams"),
                    ));
                }
            }
        }
        Ok((syntax, after))
    }
}

/// Whether what a pair of parentheses holds is a query.
fn is_query(before: Option<&TokenWithSpan>, inside: &[TokenWithSpan]) -> bool {
    let is_open = |place: usize| inside.get(place).is_some_and(|it| it.token == Token::LParen);
    let is_call = before.is_some_and(|it| matches!(it.token, Token::Word(_)))
        && !is_any(
            before,
            "as materialized in exists from join lateral union intersect except all",
        );
    is_any(inside.first(), "select with")
        || is_any(inside.first(), "table") && !is_call && !is_open(1)
        || is_any(inside.first(), "values") && is_open(1)
        || is_open(0)
            && is_any(inside.get(1), "select")
            && (is_any(inside.get(4), "union intersect except")
                || !is_call
                    && (inside.len() == 4 || is_any(inside.get(4), "order limit offset fetch")))
}

/// Finds each name in the `FROM`s of a block and of those within it, with any `WITH` query that it is.
fn resolve(
    syntax: &Syntax,
    start: Location,
    visible: &[(&Definition, bool)],
    names: &mut Vec<(Ident, Option<Reference>)>,
) {
    let block = &syntax.blocks[&start];
    let within = |child: Option<Location>| {
        let own = block.with.iter().position(|it| Some(it.block) == child);
        let count = own.map_or(block.with.len(), |own| own + usize::from(block.is_recursive));
        let defined = block.with[..count].iter().map(|it| (it, Some(it.block) == child));
        Vec::from_iter(visible.iter().copied().chain(defined))
    };
    let all = within(None);
    for name in block.body.selects().into_iter().flat_map(|select| select.names()) {
        let found = all.iter().rev().find(|(it, _)| same_name(&it.alias.name.value, &name.value));
        names.push((
            name.clone(),
            found.map(|&(it, is_recursive)| Reference { block: it.block, is_recursive }),
        ));
    }
    block.children.iter().for_each(|&child| resolve(syntax, child, &within(Some(child)), names));
}

impl Clauses {
    /// Where a subquery starts, if its stand-in is next.
    pub(super) fn subquery(&mut self) -> Option<Location> {
        let Span { start, .. } = self.parser.peek_nth_token_ref(1).span;
        (self.is_next(&Token::LParen) && self.is_ahead(1, "select")).then(|| {
            (0..4).for_each(|_| self.parser.advance_token());
            start
        })
    }
}
