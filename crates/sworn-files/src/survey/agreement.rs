//! What the inputs of one survey must agree on, though each is sound alone.

use super::account::Findings;
use crate::error::{Error, Origin, Problem, Reason};
use crate::input::Place;
use crate::memory::Memory;
use crate::names::Names;
use crate::rules::Rule;
use crate::source::Source;

/// Refuses a word that would make text of the amounts, times or booleans of longer inputs.
pub(crate) fn check_kinds(sources: &[Source], findings: &[Findings]) -> Result<(), Error> {
    // For each such column, its kind and by how many rows the inputs of that kind are longer.
    let (mut names, mut votes) = (Names::default(), Vec::new());
    for (name, ty) in findings.iter().flat_map(|found| &found.kinds) {
        if names.add(name) == votes.len() {
            votes.push((*ty, 0));
        }
    }
    for (source, found) in sources.iter().zip(findings) {
        let (own, rows): (Names, _) = (found.kinds.iter().map(|it| &it.0).collect(), source.rows());
        for (name, (_, lead)) in names.list().iter().zip(&mut votes).filter(|it| source.has(it.0)) {
            *lead += if own.find(name).is_some() { rows as i64 } else { -(rows as i64) };
        }
    }
    for (source, found) in sources.iter().zip(findings) {
        for (column, example) in &found.words {
            let Some((ty, 1..)) = names.find(column).map(|at| votes[at]) else { continue };
            let rule = Rule::new(ty, Origin::Values);
            return Err(Error::BadRow {
                file: source.input.name(),
                line: source.number_at(&mut Place::default(), example.after)?,
                problem: rule.misfit(column, &example.text, Reason::OtherKind),
            });
        }
    }
    Ok(())
}

/// All that the inputs settle for later ones. A column's amounts must be in one unit.
pub(crate) fn precedent(sources: &[Source], findings: &[Findings]) -> Result<Memory, Error> {
    let mut all = Memory::default();
    for (source, Findings { precedent, .. }) in sources.iter().zip(findings) {
        for (column, own) in precedent.values(Memory::UNIT).filter_map(|it| it.rsplit_once('=')) {
            if let Some(other) = all.unit(column).filter(|other| *other != own) {
                let (column, units) = (column.to_owned(), [own, other].map(str::to_owned));
                return Err(source.input.bad_file(Problem::OtherUnit { column, units }));
            }
        }
        precedent.0.iter().for_each(|(name, value)| all.add(name, value));
        all.add(Memory::FORM, source.custom().name());
    }
    Ok(all)
}
