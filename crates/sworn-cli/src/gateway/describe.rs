//! The types of a question's parameters and columns, before it is asked.
//!
//! The planner has no notion of a parameter. It is shown the query with a sample in each place,
//! and a parameter has the first type whose sample it accepts.

use sworn_client::internal;
use sworn_query::{Field, Question, Statement, Type};

use super::Source;
use super::error::{Error, State};
use super::template::{Argument, Template};
use super::types::NUMERIC;

/// A decimal comes before the other numbers, as it holds any of their values that it is compared with.
const CANDIDATES: [Type; 7] = [
    Type::Text,
    NUMERIC,
    Type::Integer,
    Type::TIMESTAMP,
    Type::Interval,
    Type::Boolean,
    Type::Bytes,
];

/// Fills in the `types` that are missing, and returns the columns of the answer.
pub(super) fn question(
    source: &Source,
    template: &Template,
    types: &mut [Option<Type>],
) -> Result<Vec<Field>, Error> {
    let parse = |types: &[Option<Type>]| {
        let sql = template.fill(&samples(template, types))?;
        Question::parse(&sql).map_err(|why| State::SyntaxError.because(why))
    };
    let question = parse(types)?;
    let mut bases = Vec::new();
    for stream in question.streams() {
        let answer = source.query(&format!("DESCRIBE \"{}\"", stream.replace('"', "\"\"")))?;
        bases.extend_from_slice(&internal::verified(&answer).bases);
    }
    let horizons = Vec::from_iter(bases.iter().map(|basis| basis.claim.horizon()));
    let plan = |types: &[Option<Type>]| match parse(types)?.statement() {
        Statement::Select(query) | Statement::Explain(query) => match query.plan(&horizons) {
            Ok(program) => Ok(program.fields().to_vec()),
            Err(why) => Err(State::SyntaxErrorOrAccessRuleViolation.because(why)),
        },
        Statement::Describe(_) | Statement::ShowStreams => Ok(Vec::new()),
    };
    // A place that must have a constant refuses the null that it holds until its own turn, which
    // fails those before it. They get a second turn.
    for place in (0..types.len()).cycle().take(2 * types.len()) {
        if types[place].is_none() {
            types[place] = CANDIDATES.into_iter().find(|ty| {
                types[place] = Some(*ty);
                plan(types).is_ok()
            });
        }
    }
    if let Statement::Select(_) = question.statement() {
        return plan(types);
    }
    let answer = source.query(parse(types)?.sql())?;
    Ok(internal::verified(&answer).table.fields.clone())
}

/// A value of each type, which suits as many places as one can. It is null if there is no type.
pub(super) fn samples(template: &Template, types: &[Option<Type>]) -> Vec<Argument> {
    let sample = |ty| match ty {
        Type::Text | Type::Bytes => "second",
        Type::Timestamp(_) => "2000-01-01",
        Type::Interval => "1 day",
        Type::Boolean | Type::Integer | Type::Decimal { .. } | Type::Double => "1",
    };
    let argument = |(place, &ty): (usize, &Option<Type>)| {
        let meant = if ty == Some(Type::Text) { template.stated(place).or(ty) } else { ty };
        Argument { text: meant.map(|ty| sample(ty).into()), ty }
    };
    types.iter().enumerate().map(argument).collect()
}
