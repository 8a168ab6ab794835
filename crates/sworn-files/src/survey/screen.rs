//! Which columns of a survey are left out for holding network addresses.

use sworn_types::schema::same_name;
use sworn_types::{Field, Type};

use crate::addresses::{Census, Verdict, is_in_name, names_addresses};
use crate::dialect::Dialect;
use crate::error::{Error, Problem};
use crate::rules::Rules;
use crate::source::Source;

/// The columns whose values are not stored.
#[derive(Debug, Default)]
pub(crate) struct Screened {
    pub(crate) left_out: Vec<String>,
    pub(crate) waiting: Vec<String>,
}

/// Finds the columns of addresses among `fields`, and takes out those that are new. Each source
/// is judged by its own census.
pub(crate) fn screen<'a>(
    fields: &mut Vec<Field>,
    sources: impl Iterator<Item = (&'a Source, &'a Census)> + Clone,
    rules: &Rules,
) -> Result<Screened, Error> {
    let (reading, mut screened) = (&rules.reading, Screened::default());
    let sources = sources.filter(|(source, _)| match source.dialect() {
        Some(dialect) => !matches!(dialect, Dialect::Log(..)),
        // A program that sends Arrow has declared its columns.
        None => !reading.is_unattended,
    });
    let is_free = |Field { name, .. }: &&Field| {
        let is_kept = reading.keep.iter().any(|kept| same_name(kept, name));
        rules.get(name).is_none() && !is_kept && !reading.drops(name)
    };
    let mut culprit = None;
    for Field { name, ty } in fields.iter().filter(is_free) {
        let having =
            sources.clone().filter(|(source, census)| source.has(name) || census.has(name));
        if let Some((source, _)) = having.clone().next().filter(|_| is_in_name(name)) {
            return Err(source.input.bad_file(Problem::AddressInName(name.clone())));
        } else if *ty != Type::Text && !names_addresses(name) {
            continue;
        }
        let verdicts = having.map(|(Source { input, .. }, census)| {
            (census.of(name).verdict(input.is_loose() || input.is_headed_piece()), input)
        });
        match verdicts.max_by_key(|(verdict, _)| *verdict) {
            None | Some((Verdict::Keep, _)) => {}
            Some((Verdict::Wait, _)) => screened.waiting.push(name.clone()),
            Some((_, input)) if reading.is_unattended => {
                return Err(input.bad_file(Problem::Addresses(name.clone())));
            }
            Some((Verdict::Ask, input)) => {
                return Err(input.bad_file(Problem::MaybeAddresses(name.clone())));
            }
            Some((Verdict::LeaveOut, input)) => {
                screened.left_out.push(name.clone());
                culprit = Some((input, name.clone()));
            }
        }
    }
    let is_screened = |name| screened.left_out.contains(name) || screened.waiting.contains(name);
    let kept =
        fields.iter().filter(|it| !is_screened(&it.name) || rules.existing().contains(&it.name));
    *fields = kept.cloned().collect();
    match culprit.filter(|_| fields.is_empty()) {
        Some((input, name)) => Err(input.bad_file(Problem::OnlyAddresses(name))),
        None => Ok(screened),
    }
}
