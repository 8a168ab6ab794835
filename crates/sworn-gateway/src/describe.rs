//! The types of a question's parameters and columns, before it is asked.
//!
//! The planner has no notion of a parameter. It is shown the query with a sample in each place,
//! and a parameter has the first type whose sample it accepts.

use sworn_query::{Question, Statement};
use sworn_types::{Field, Type};
use sworn_verify::Partitions;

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
/// Text for a place that takes a format, where the usual sample, a unit of time, is refused.
const FORMAT: &str = "YYYY";

/// Fills in the `types` that are missing, and returns the columns of the answer.
pub(super) fn question(
    source: &Source,
    template: &Template,
    types: &mut [Option<Type>],
) -> Result<Vec<Field>, Error> {
    let parse = |arguments: &[Argument]| {
        Question::parse(&template.fill(arguments)?).map_err(|why| State::SYNTAX_ERROR.because(why))
    };
    let mut arguments = samples(template, types);
    let question = parse(&arguments)?;
    let mut heads = Vec::new();
    for stream in question.streams() {
        let answer = source.query(&format!("DESCRIBE \"{}\"", stream.replace('"', "\"\"")))?;
        heads.extend_from_slice(&answer.verified().heads);
    }
    let horizons = Partitions::horizons(&Partitions::of(&heads));
    let plan = |arguments: &[Argument]| match parse(arguments)?.statement() {
        Statement::Select(query) | Statement::Explain(query) => match query.plan(&horizons) {
            Ok(program) => Ok(program.fields().to_vec()),
            Err(why) => Err(State::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION.because(why)),
        },
        Statement::Describe(_) | Statement::ShowStreams | Statement::ShowRollups => Ok(Vec::new()),
    };
    // A place that must have a constant refuses the null that it holds until its own turn, which
    // fails those before it. They get a second turn.
    for place in (0..types.len()).cycle().take(2 * types.len()) {
        let fits = |own: &Argument| {
            let mut tried = arguments.clone();
            tried[place] = own.clone();
            plan(&tried).is_ok()
        };
        let format = Argument { text: Some(FORMAT.into()), ty: Some(Type::Text) };
        let found = match types[place] {
            None => CANDIDATES.map(sample).into_iter().chain([format]).find(fits),
            Some(Type::Text) if !fits(&arguments[place]) => Some(format).filter(fits),
            Some(_) => None,
        };
        // Where a quoted number would be an integer, as in `n / $1`, a decimal would change the answer.
        let quoted = |text: &str| fits(&Argument { text: Some(text.into()), ty: None });
        let is_whole =
            |found: &Argument| found.ty == Some(NUMERIC) && quoted("1") && !quoted("1.5");
        if let Some(found) = found {
            arguments[place] = if is_whole(&found) { sample(Type::Integer) } else { found };
            types[place] = arguments[place].ty;
        }
    }
    if let Statement::Select(_) = question.statement() {
        return plan(&arguments);
    }
    let answer = source.query(parse(&arguments)?.sql())?;
    Ok(answer.verified().table.fields.clone())
}

/// A sample for each parameter. It is null if there is no type.
pub(super) fn samples(template: &Template, types: &[Option<Type>]) -> Vec<Argument> {
    let argument = |(place, &ty): (usize, &Option<Type>)| {
        let meant = if ty == Some(Type::Text) { template.stated(place).or(ty) } else { ty };
        Argument { text: meant.and_then(|meant| sample(meant).text), ty }
    };
    types.iter().enumerate().map(argument).collect()
}

/// A value that suits as many places as one of its type can.
fn sample(ty: Type) -> Argument {
    let text = match ty {
        Type::Text | Type::Bytes => "second",
        Type::Timestamp(_) => "2000-01-01",
        Type::Interval => "1 day",
        Type::Boolean | Type::Integer | Type::Decimal { .. } | Type::Double => "1",
    };
    Argument { text: Some(text.into()), ty: Some(ty) }
}
