//! The definition of a window for `OVER`.

use sqlparser::tokenizer::Token;

use super::Parsed;
use crate::sql::clauses::Clauses;
use crate::sql::error::Problem;
use crate::sql::syntax::{Edge, Frame, Over, Unit};
use crate::tree::Exclusion;

impl Clauses {
    pub(super) fn over(&mut self) -> Parsed<Over> {
        let is_word = matches!(self.parser.peek_token_ref().token, Token::Word(_));
        let is_base = is_word
            && !["partition", "order", "rows", "range", "groups"]
                .iter()
                .any(|word| self.is_at(word));
        Ok(Over {
            base: is_base.then(|| self.name()).transpose()?,
            partition_by: self
                .clause(&["partition", "by"], |this| this.list(Self::expr))?
                .unwrap_or_default(),
            order_by: self.order_by()?,
            frame: self.frame()?,
        })
    }

    fn frame(&mut self) -> Parsed<Option<Frame>> {
        let units = [("rows", Unit::Rows), ("range", Unit::Range), ("groups", Unit::Groups)];
        let Some((_, unit)) = units.into_iter().find(|(word, _)| self.take(word)) else {
            return Ok(None);
        };
        let (edges, span) = self.located(|this| match this.take("between") {
            true => Ok([
                this.edge("preceding")?,
                this.expect("and").and_then(|()| this.edge("following"))?,
            ]),
            false => Ok([this.edge("preceding")?, Edge::Current]),
        })?;
        let lead = |edge: &Edge| match edge {
            Edge::Unbounded => None,
            Edge::Current => Some(0),
            Edge::Offset { is_ahead, .. } => Some(if *is_ahead { 1 } else { -1 }),
        };
        if lead(&edges[0]).zip(lead(&edges[1])).is_some_and(|(start, end)| start > end) {
            return Err(Problem::new(span, "a frame cannot end before it starts"));
        }
        let exclusion = self.clause(&["exclude"], |this| {
            let ways: [(&[&str], _); 4] = [
                (&["current", "row"], Exclusion::Row),
                (&["group"], Exclusion::Group),
                (&["ties"], Exclusion::Ties),
                (&["no", "others"], Exclusion::Nothing),
            ];
            let way = ways.into_iter().find(|(words, _)| this.is_at(words[0]));
            let (words, exclusion) =
                way.ok_or_else(|| this.unexpected("CURRENT ROW, GROUP, TIES or NO OTHERS"))?;
            this.has(words).map(|_| exclusion)
        })?;
        Ok(Some(Frame { unit, edges, exclusion: exclusion.unwrap_or_default() }))
    }

    /// `outward` is the way in which it can be unbounded.
    fn edge(&mut self, outward: &str) -> Parsed<Edge> {
        if self.has(&["unbounded", outward])? {
            return Ok(Edge::Unbounded);
        } else if self.has(&["current", "row"])? {
            return Ok(Edge::Current);
        }
        let ((by, at), is_ahead) = (self.located(Self::expr)?, self.take("following"));
        (!is_ahead).then(|| self.expect("preceding")).transpose()?;
        Ok(Edge::Offset { by: by.into(), at, is_ahead })
    }
}
