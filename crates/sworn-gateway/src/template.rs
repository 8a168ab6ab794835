//! A query with holes for its parameters and for the session's facts, which are filled with
//! literals and nothing else.

use pgwire::api::Type as PgType;
use sqlparser::tokenizer::Token;
use sworn_query::script::{Lexeme, extent, quoted};
use sworn_query::{MAX_SQL_BYTES, Question};

use super::error::{Error, State};
use super::settings::{FACTS, Settings};
use super::types;

/// A number of rows follows one of these.
const BEFORE_COUNTS: [&str; 4] = ["limit", "offset", "first", "next"];
const QUERY_WORDS: [&str; 6] = ["select", "with", "values", "table", "explain", "("];

pub(super) struct Template {
    /// Each hole, after the text that leads up to it.
    holes: Vec<(String, Hole)>,
    end: String,
}

enum Hole {
    Parameter {
        /// From 0.
        place: usize,
        is_count: bool,
        /// What the query casts it to.
        cast: Option<PgType>,
    },
    /// One of [`FACTS`], by its place, as it was written.
    Fact(usize, String),
    /// The session's zone, as the query's last clause or as the first option of that. Any that the
    /// query names comes later, and so wins.
    Zone { is_clause: bool },
}

/// A parameter's value as text, and any type that it has.
#[derive(Clone, Default)]
pub(super) struct Argument {
    pub(super) text: Option<String>,
    pub(super) ty: Option<PgType>,
}

/// A statement's tokens. Those past either end are empty.
struct Tokens<'a>(&'a [Lexeme]);

impl Template {
    pub(super) fn new(sql: &str, lexemes: &[Lexeme]) -> Result<Self, Error> {
        let tokens = Tokens(lexemes);
        let is_query = QUERY_WORDS.contains(&tokens.text(0).as_str());
        let closing = tokens.closing().filter(|_| is_query);
        let (mut holes, mut text, mut rest) = (Vec::new(), String::new(), extent(lexemes));
        for (place, lexeme) in lexemes.iter().enumerate() {
            let (own, before) = (tokens.text(place), tokens.text(place.wrapping_sub(1)));
            let is_call = tokens.are(place + 1, &["(", ")"]);
            let (hole, last) = match &lexeme.token {
                _ if lexeme.at.start < rest.start => continue,
                Token::Placeholder(name) => (Some(tokens.parameter(name, place)?), place),
                _ if closing == Some(place) => (Some(Hole::Zone { is_clause: false }), place),
                // The evaluator knows a column by its table alone.
                Token::Word(_) if tokens.is_schema(place) && tokens.are(place + 3, &["."]) => {
                    (None, place + 1)
                }
                // The catalogue has this function's rows as a table.
                Token::LParen if before == "pg_get_keywords" && tokens.are(place + 1, &[")"]) => {
                    (None, place + 1)
                }
                Token::Word(_) if !["as", "."].contains(&before.as_str()) => {
                    let is_it =
                        |(name, is_bare): &(&str, bool)| *name == own && (is_call || *is_bare);
                    let Some(fact) = FACTS.iter().position(is_it) else { continue };
                    let last = if is_call { place + 2 } else { place };
                    let written = &sql[lexeme.at.start..lexemes[last].at.end];
                    (Some(Hole::Fact(fact, written.into())), last)
                }
                _ => continue,
            };
            text += &sql[rest.start..lexeme.at.start];
            text.push(' ');
            rest.start = lexemes[last].at.end;
            holes.extend(hole.map(|hole| (std::mem::take(&mut text), hole)));
        }
        text += &sql[rest];
        if is_query && closing.is_none() {
            holes.push((std::mem::take(&mut text), Hole::Zone { is_clause: true }));
        }
        Ok(Self { holes, end: text })
    }

    /// For the catalogue, which has functions of its own for the session's facts.
    pub(super) fn without_facts(self) -> Self {
        let (mut holes, mut text) = (Vec::new(), String::new());
        for (before, hole) in self.holes {
            text += &before;
            match hole {
                Hole::Fact(_, written) => text += &written,
                hole => holes.push((std::mem::take(&mut text), hole)),
            }
        }
        Self { holes, end: text + &self.end }
    }

    pub(super) fn parameters(&self) -> usize {
        let count =
            |hole: &Hole| if let Hole::Parameter { place, .. } = hole { place + 1 } else { 0 };
        self.holes.iter().map(|(_, hole)| count(hole)).max().unwrap_or(0)
    }

    /// The type that the query's own words give a parameter.
    pub(super) fn stated(&self, parameter: usize) -> Option<PgType> {
        self.holes.iter().find_map(|(_, hole)| match hole {
            Hole::Parameter { place, is_count, cast } if *place == parameter => {
                is_count.then_some(PgType::INT8).or(cast.clone())
            }
            _ => None,
        })
    }

    /// The query with a null in each hole, which is enough to tell what it reads.
    pub(super) fn outline(&self) -> String {
        let filler = |hole: &Hole| match hole {
            Hole::Zone { is_clause: true } => "",
            Hole::Zone { is_clause: false } => "(",
            _ => "NULL ",
        };
        String::from_iter(self.holes.iter().flat_map(|(text, hole)| [text, filler(hole)]))
            + &self.end
    }

    pub(super) fn fill(
        &self,
        arguments: &[Argument],
        settings: &Settings,
    ) -> Result<String, Error> {
        let (mut sql, zone) = (String::new(), quoted(&settings.zone().name));
        for (text, hole) in &self.holes {
            sql += text;
            sql += &match hole {
                Hole::Parameter { place, is_count, .. } => {
                    let unbound =
                        || State::SYNTAX_ERROR.because(format!("${} has no value", place + 1));
                    let argument = arguments.get(*place).ok_or_else(unbound)?;
                    (if *is_count { argument.count()? } else { argument.literal() }) + " "
                }
                Hole::Fact(place, _) => {
                    format!("CAST({} AS text) ", quoted(&settings.facts()[*place].1))
                }
                Hole::Zone { is_clause: false } => format!("(timezone = {zone}, "),
                // A query that stops short must not take the clause for its own next words.
                Hole::Zone { is_clause: true } => Question::parse(&sql)
                    .map(|_| format!("\nWITH (timezone = {zone})"))
                    .map_err(|why| State::SYNTAX_ERROR.because(why))?,
            };
            if sql.len() > MAX_SQL_BYTES {
                let why =
                    format!("with its parameters, a query can have at most {MAX_SQL_BYTES} bytes");
                return Err(State::PROGRAM_LIMIT_EXCEEDED.because(why));
            }
        }
        Ok(sql + &self.end)
    }
}

impl Tokens<'_> {
    /// As it is written, and in lower case unless it is in quotes.
    fn text(&self, place: usize) -> String {
        self.0.get(place).map_or(String::new(), |lexeme| match &lexeme.token {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_lowercase(),
            token => token.to_string(),
        })
    }

    fn are(&self, place: usize, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(ahead, text)| self.text(place.wrapping_add(ahead)) == *text)
    }

    fn is_schema(&self, place: usize) -> bool {
        let word = self.0.get(place).and_then(Lexeme::word).unwrap_or_default();
        ["public", "pg_catalog", "information_schema"].contains(&word.as_str())
            && self.are(place + 1, &["."])
    }

    /// The place of the parenthesis after a closing `WITH`.
    fn closing(&self) -> Option<usize> {
        let open = self.0.iter().rposition(|lexeme| lexeme.token == Token::LParen)?;
        self.are(open.checked_sub(1)?, &["with"]).then_some(open)
    }

    fn parameter(&self, name: &str, at: usize) -> Result<Hole, Error> {
        let number = name.strip_prefix('$').and_then(|n| n.parse::<u16>().ok());
        let unnumbered = || State::SYNTAX_ERROR.because("parameters are $1, $2 and so on");
        let place = number.and_then(|number| number.checked_sub(1)).ok_or_else(unnumbered)?.into();
        let is_count = BEFORE_COUNTS.contains(&self.text(at.wrapping_sub(1)).as_str());
        let is_cast = self.are(at + 1, &["::"])
            || self.are(at.wrapping_sub(2), &["cast"]) && self.are(at + 1, &["as"]);
        Ok(Hole::Parameter { place, is_count, cast: self.type_at(at + 2).filter(|_| is_cast) })
    }

    fn type_at(&self, place: usize) -> Option<PgType> {
        let place = if self.is_schema(place) { place + 2 } else { place };
        let (mut name, mut next) = (self.text(place), place + 1);
        if self.are(next, &["("]) {
            next = (next..self.0.len()).find(|place| self.are(*place, &[")"]))? + 1;
        }
        let rests: [&[&str]; 4] =
            [&["with", "time", "zone"], &["without", "time", "zone"], &["precision"], &["varying"]];
        if let Some(rest) = rests.into_iter().find(|rest| self.are(next, rest)) {
            (name, next) = (format!("{name} {}", rest.join(" ")), next + rest.len());
        }
        types::named(&name, self.are(next, &["[", "]"]))
    }
}

impl Argument {
    /// Even a number is quoted, so that it cannot be a column's position in `ORDER BY`.
    fn literal(&self) -> String {
        let text = self.text.as_deref().map_or("NULL".into(), quoted);
        match &self.ty {
            None => text,
            Some(ty) => format!("({text}::{})", types::cast_name(ty)),
        }
    }

    fn count(&self) -> Result<String, Error> {
        let count = self.text.as_ref().and_then(|text| text.parse::<u64>().ok());
        let why = "LIMIT and OFFSET take a whole number of rows";
        count.map(|count| count.to_string()).ok_or_else(|| State::DATA_EXCEPTION.because(why))
    }
}
