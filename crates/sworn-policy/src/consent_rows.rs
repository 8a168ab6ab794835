//! Consents in bulk, as the rows of a file.

use sworn_query::ConsentChange;
use sworn_types::schema::same_name;
use sworn_types::{Batch, Field, Interval, Timestamp};

use crate::error::{Error, Result};

/// The columns that such a file can have. It needs the first two.
pub const CONSENT_COLUMNS: [&str; 8] =
    ["subject", "purpose", "granted", "including_past", "until", "retention", "columns", "exact"];

/// Gives the change that a row asks for. This many rows came `before` these in their file.
pub fn read_consents<'a>(
    fields: &[Field],
    rows: &'a Batch,
    before: u64,
) -> Result<impl Fn(usize) -> Result<ConsentChange> + use<'a>> {
    let places =
        CONSENT_COLUMNS.map(|name| fields.iter().position(|field| same_name(&field.name, name)));
    if places.iter().flatten().count() < fields.len() || places[..2].contains(&None) {
        let (needed, rest) = CONSENT_COLUMNS.split_at(2);
        return Err(Error::Invalid(format!(
            "consents have the columns {}, and perhaps {}",
            needed.join(" and "),
            rest.join(", ")
        )));
    }
    Ok(move |row: usize| {
        let text = |place: Option<usize>| {
            Some(rows.columns()[place?].value(row))
                .filter(|value| !value.is_null())
                .map(|value| value.to_string())
        };
        let [subject, purpose, granted, past, until, retention, columns, exact] = places.map(text);
        let wrong =
            |what: &str| Error::Invalid(format!("consent {}: {what}", before + row as u64 + 1));
        let yes = |text: Option<String>, name: &str| {
            let word = text.map_or(Some(false), |text| flag(&text));
            word.ok_or_else(|| wrong(&format!("{name} must be true or false")))
        };
        // A blank must not pass for a yes.
        let is_granted = places[2].is_none() || yes(granted.or(Some(String::new())), "granted")?;
        let subject = subject.filter(|it| !it.trim().is_empty());
        let subject = subject.ok_or_else(|| wrong("it has no subject"))?;
        let purposes = purpose.ok_or_else(|| wrong("it has no purpose"))?;
        let time = |it: String| Timestamp::parse(&it).ok_or_else(|| wrong("until must be a time"));
        let age = |text: String| {
            let age = Interval::parse(&text).filter(|age| age.nanos() > 0);
            age.ok_or_else(|| wrong("retention must be a length, such as 30 days"))
        };
        Ok(ConsentChange {
            is_granted,
            subjects: vec![subject],
            purposes: purposes.split(',').map(str::to_owned).collect(),
            includes_past: yes(past, "including_past")?,
            until: until.map(time).transpose()?,
            retention: retention.map(age).transpose()?,
            columns,
            is_exact: yes(exact, "exact")?,
        })
    })
}

fn flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}
