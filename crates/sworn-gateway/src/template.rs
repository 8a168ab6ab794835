//! A query with holes for its parameters, which are filled with literals and nothing else.

use sqlparser::tokenizer::Token;
use sworn_query::MAX_SQL_BYTES;
use sworn_query::script::{Lexeme, extent};
use sworn_types::Type;

use super::error::{Error, State};
use super::types;

/// Only digits can follow one of these.
const BEFORE_COUNTS: [&str; 4] = ["limit", "offset", "first", "next"];

pub(super) struct Template {
    /// Each hole, after the text that leads up to it.
    holes: Vec<(String, Hole)>,
    end: String,
}

struct Hole {
    /// From 0.
    parameter: usize,
    is_count: bool,
    /// What the query casts it to.
    cast: Option<Type>,
}

/// A parameter's value as text, and any type that it has.
#[derive(Clone, Default)]
pub(super) struct Argument {
    pub(super) text: Option<String>,
    pub(super) ty: Option<Type>,
}

impl Template {
    /// Streams have no schema, so this also takes the `public.` off their names.
    pub(super) fn new(sql: &str, lexemes: &[Lexeme]) -> Result<Self, Error> {
        let token = |place: usize| lexemes.get(place).map_or(&Token::EOF, |lexeme| &lexeme.token);
        let word = |place: usize| lexemes.get(place).and_then(Lexeme::word).unwrap_or_default();
        let is_schema = |place: usize| {
            let follows_from = ["from", "join"].contains(&word(place.wrapping_sub(1)).as_str());
            let has_period = |ahead| *token(place + ahead) == Token::Period;
            word(place) == "public" && has_period(1) && (follows_from || has_period(3))
        };
        let (mut holes, mut text, mut rest) = (Vec::new(), String::new(), extent(lexemes));
        for (place, lexeme) in lexemes.iter().enumerate() {
            let before = word(place.wrapping_sub(1));
            let (hole, last) = match &lexeme.token {
                Token::Placeholder(name) => {
                    let number = name.strip_prefix('$').and_then(|n| n.parse::<u16>().ok());
                    let parameter = number.and_then(|number| number.checked_sub(1));
                    let unnumbered =
                        || State::SYNTAX_ERROR.because("parameters are $1, $2 and so on");
                    let is_count = BEFORE_COUNTS.contains(&before.as_str());
                    let is_cast = *token(place + 1) == Token::DoubleColon
                        || word(place.wrapping_sub(2)) == "cast" && word(place + 1) == "as";
                    let cast = types::named(&word(place + 2)).filter(|_| is_cast);
                    let parameter = parameter.ok_or_else(unnumbered)?.into();
                    let last =
                        if is_count && cast == Some(Type::Integer) { place + 2 } else { place };
                    (Some(Hole { parameter, is_count, cast }), last)
                }
                _ if is_schema(place) => (None, place + 1),
                _ => continue,
            };
            text += &sql[rest.start.min(lexeme.at.start)..lexeme.at.start];
            text.push(' ');
            rest.start = lexemes[last].at.end;
            holes.extend(hole.map(|hole| (std::mem::take(&mut text), hole)));
        }
        Ok(Self { holes, end: text + &sql[rest] })
    }

    pub(super) fn parameters(&self) -> usize {
        self.holes.iter().map(|(_, hole)| hole.parameter + 1).max().unwrap_or(0)
    }

    /// The type that the query's own words give a parameter.
    pub(super) fn stated(&self, parameter: usize) -> Option<Type> {
        let mut holes = self.holes.iter().filter(|(_, hole)| hole.parameter == parameter);
        holes.find_map(|(_, hole)| hole.is_count.then_some(Type::Integer).or(hole.cast))
    }

    pub(super) fn fill(&self, arguments: &[Argument]) -> Result<String, Error> {
        let mut sql = String::new();
        for (text, Hole { parameter, is_count, .. }) in &self.holes {
            let unbound =
                || State::SYNTAX_ERROR.because(format!("${} has no value", parameter + 1));
            let argument = arguments.get(*parameter).ok_or_else(unbound)?;
            sql += text;
            sql += &if *is_count { argument.count()? } else { argument.literal() };
            sql.push(' ');
            if sql.len() > MAX_SQL_BYTES {
                let why =
                    format!("with its parameters, a query can have at most {MAX_SQL_BYTES} bytes");
                return Err(State::PROGRAM_LIMIT_EXCEEDED.because(why));
            }
        }
        Ok(sql + &self.end)
    }
}

impl Argument {
    /// Even a number is quoted, so that it cannot be a column's position in `ORDER BY`.
    fn literal(&self) -> String {
        let quoted = self.text.as_ref().map(|text| format!("'{}'", text.replace('\'', "''")));
        let quoted = quoted.unwrap_or("NULL".into());
        match self.ty {
            None => quoted,
            Some(ty) => format!("{quoted}::{}", types::postgres(ty).1),
        }
    }

    fn count(&self) -> Result<String, Error> {
        let count = self.text.as_ref().and_then(|text| text.parse::<u64>().ok());
        let why = "LIMIT and OFFSET take a whole number of rows";
        count.map(|count| count.to_string()).ok_or_else(|| State::DATA_EXCEPTION.because(why))
    }
}
