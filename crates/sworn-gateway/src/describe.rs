//! The types of a query's parameters and columns, before it is asked.
//!
//! The planner has no notion of a parameter. It is shown the query with a sample in each place,
//! and a parameter has the first type whose sample it accepts.

use std::collections::HashMap;

use pgwire::api::Type as PgType;
use sworn_query::{Horizon, Query, Question, Statement};
use sworn_types::Field;
use sworn_verify::Partitions;

use super::Source;
use super::catalogue::Catalogue;
use super::error::{Error, State};
use super::settings::Settings;
use super::template::{Argument, Template};
use super::types::{self, Column};

/// A decimal comes before the other numbers, as it holds any of their values that it is compared
/// with. Arrays of these are tried last.
const CANDIDATES: [PgType; 8] = [
    PgType::TEXT,
    PgType::NUMERIC,
    PgType::INT8,
    PgType::TIMESTAMPTZ,
    PgType::INTERVAL,
    PgType::BOOL,
    PgType::BYTEA,
    PgType::JSONB,
];
/// Text for the places that take a format or a zone, and refuse the usual sample, a unit of time.
const OTHER_TEXTS: [&str; 2] = ["YYYY", "UTC"];

/// Fills in the `types` that are missing, and returns the columns of the answer.
pub(super) fn question(
    (source, settings): (&Source, &Settings),
    template: &Template,
    types: &mut [Option<PgType>],
) -> Result<Vec<Column>, Error> {
    let parse = |arguments: &[Argument]| {
        let sql = template.fill(arguments, settings)?;
        Question::parse(&sql).map_err(|why| State::SYNTAX_ERROR.because(why))
    };
    let question = parse(&samples(template, types))?;
    let (mut heads, mut answers) = (Vec::new(), HashMap::new());
    for stream in question.streams() {
        if !answers.contains_key(stream) {
            let sql = format!("DESCRIBE \"{}\"", stream.replace('"', "\"\""));
            answers.insert(stream, source.query(&sql)?);
        }
        heads.extend_from_slice(&answers[stream].verified().heads);
    }
    let horizons = Partitions::horizons(&Partitions::of(&heads));
    let plan = |arguments: &[Argument]| match parse(arguments)?.statement() {
        Statement::Select(query) | Statement::Explain(query) => {
            columns(query, query.plan(&horizons).map_err(invalid)?.fields(), &horizons)
        }
        Statement::Describe(_) | Statement::ShowStreams | Statement::ShowRollups => Ok(Vec::new()),
    };
    let open = Vec::from_iter((0..types.len()).filter(|place| types[*place].is_none()));
    let mut arguments = infer(template, types, |arguments| plan(arguments).is_ok());
    for place in open {
        let program = |time: &str| {
            let mut tried = arguments.clone();
            tried[place] = Argument { text: Some(time.into()), ty: None };
            let question = parse(&tried).ok()?;
            let Statement::Select(query) = question.statement() else { return None };
            query.plan(&horizons).ok().map(|program| format!("{program:?}"))
        };
        if types[place] == Some(PgType::TIMESTAMPTZ) {
            arguments[place] = sample(&kind_of_time(program));
            types[place] = arguments[place].ty.clone();
        }
    }
    if let Statement::Select(_) = question.statement() {
        return plan(&arguments);
    }
    let answer = source.query(parse(&arguments)?.sql())?;
    Ok(Column::all(&answer.verified().table.fields, &[]))
}

/// The same for a query of the catalogue.
pub(super) fn catalogue(
    (source, settings): (&Source, &Settings),
    template: &Template,
    types: &mut [Option<PgType>],
) -> Result<Vec<Column>, Error> {
    let mut catalogue = Catalogue::new(source, settings)?;
    let mut plan =
        |arguments: &[Argument]| catalogue.describe(&template.fill(arguments, settings)?);
    // No sample mends a server's failure, so that is not met again for each of them.
    if let Some(error) = plan(&samples(template, types)).err().filter(|it| !it.is_of_query()) {
        return Err(error);
    }
    let arguments = infer(template, types, |arguments| plan(arguments).is_ok());
    plan(&arguments)
}

/// The columns of a query that has these fields.
pub(super) fn columns(
    query: &Query,
    fields: &[Field],
    horizons: &[Horizon<'_>],
) -> Result<Vec<Column>, Error> {
    Ok(Column::all(fields, &query.kinds(horizons).map_err(invalid)?))
}

fn invalid(why: sworn_query::SqlError) -> Error {
    State::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION.because(why)
}

/// Fills in the `types` that it can, and returns the samples that it came to.
fn infer(
    template: &Template,
    types: &mut [Option<PgType>],
    mut is_valid: impl FnMut(&[Argument]) -> bool,
) -> Vec<Argument> {
    let mut arguments = samples(template, types);
    // A place that must have a constant refuses the null that it holds until its own turn, which
    // fails those before it. They get a second turn.
    for place in (0..types.len()).cycle().take(2 * types.len()) {
        let mut fits = |own: &Argument| {
            let mut tried = arguments.clone();
            tried[place] = own.clone();
            is_valid(&tried)
        };
        let text = |text: &str, ty| Argument { text: Some(text.into()), ty };
        let texts = OTHER_TEXTS.map(|other| text(other, Some(PgType::TEXT)));
        let arrays = CANDIDATES.iter().filter_map(types::known).map(|it| &it.array).map(sample);
        let found = match &types[place] {
            None => CANDIDATES.iter().map(sample).chain(texts).chain(arrays).find(&mut fits),
            Some(ty) if types::is_text(ty) && !fits(&arguments[place]) => {
                texts.into_iter().find(&mut fits)
            }
            Some(_) => None,
        };
        let Some(mut found) = found else { continue };
        // Where a quoted number would be an integer, as in `n / $1`, a decimal would change the answer.
        if found.ty == Some(PgType::NUMERIC) && fits(&text("1", None)) && !fits(&text("1.5", None))
        {
            found = sample(&PgType::INT8);
        }
        (types[place], arguments[place]) = (found.ty.clone(), found);
    }
    arguments
}

/// A place that takes one kind of time takes them all. But a date's ignores the hour of a quoted
/// time, and a local time's its offset, so that the `program` comes out the same.
fn kind_of_time(program: impl Fn(&str) -> Option<String>) -> PgType {
    let first = program("6/15/1987 01:00 +12");
    let is_same = |time| program(time) == first;
    // The planner may have dropped the place, as it does where the other samples rule all rows out.
    if first.is_none() || is_same("6/14/1987 01:00 +12") || is_same("6/16/1987 01:00 +12") {
        PgType::TIMESTAMPTZ
    } else if is_same("6/15/1987 23:00 -12") {
        PgType::DATE
    } else if is_same("6/15/1987 01:00 -12") {
        PgType::TIMESTAMP
    } else {
        PgType::TIMESTAMPTZ
    }
}

/// A sample for each parameter. It is null if there is no type.
fn samples(template: &Template, types: &[Option<PgType>]) -> Vec<Argument> {
    let argument = |(place, ty): (usize, &Option<PgType>)| {
        let stated =
            ty.as_ref().filter(|ty| types::is_text(ty)).and_then(|_| template.stated(place));
        Argument {
            text: stated.or(ty.clone()).and_then(|meant| sample(&meant).text),
            ty: ty.clone(),
        }
    };
    types.iter().enumerate().map(argument).collect()
}

/// A value that suits as many places as one of its type can.
fn sample(ty: &PgType) -> Argument {
    let element = types::element(ty);
    let text = match *element.unwrap_or(ty) {
        ref own if types::is_text(own) || *own == PgType::BYTEA => "second",
        PgType::DATE | PgType::TIMESTAMP | PgType::TIMESTAMPTZ => "2000-01-01",
        PgType::INTERVAL => "1 day",
        _ => "1",
    };
    let text = element.map_or(text.into(), |_| format!("{{{text}}}"));
    Argument { text: Some(text), ty: Some(ty.clone()) }
}
