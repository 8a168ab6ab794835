//! A reader's time zone, written into each query, so that a proof holds all that its answer rests on.

use sworn_client::Error;
use sworn_query::script::{Lexeme, extent, lexemes, quoted, statements};
use sworn_query::{Question, Statement};

/// The option of a query's closing `WITH` that names a zone.
pub(crate) struct Zone(String);

impl Zone {
    pub(crate) fn new(name: &str) -> Result<Self, Error> {
        sworn_query::Zone::named(name).map_err(Error::invalid)?;
        Ok(Self(format!("timezone = {}", quoted(name))))
    }

    /// `sql` is first read as it was given, so that an error quotes the caller's own text.
    pub(crate) fn in_question(&self, sql: &str) -> Result<String, Error> {
        match Question::parse(sql).map_err(Error::invalid)?.statement() {
            Statement::Select(_) | Statement::Explain(_) => self.added_to(sql),
            _ => Ok(sql.into()),
        }
    }

    pub(crate) fn in_continuous(&self, sql: &str) -> Result<String, Error> {
        sworn_protocol::continuous(sql).map_err(Error::invalid)?;
        self.added_to(sql)
    }

    /// It goes first among the options, so any zone that the query names wins.
    fn added_to(&self, sql: &str) -> Result<String, Error> {
        let all = lexemes(sql).map_err(Error::invalid)?;
        let tokens = statements(&all).next().unwrap_or_default();
        let is = |lexeme: &Lexeme, text: &str| sql[lexeme.at.clone()].eq_ignore_ascii_case(text);
        let last_open = tokens.windows(2).rfind(|pair| is(&pair[1], "("));
        let (place, added) = match last_open.filter(|pair| is(&pair[0], "with")) {
            Some(closing) => (closing[1].at.end, format!("{}, ", self.0)),
            None => (extent(tokens).end, format!(" WITH ({})", self.0)),
        };
        Ok([&sql[..place], &added, &sql[place..]].concat())
    }
}
