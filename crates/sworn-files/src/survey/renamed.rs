//! Noticing a column that has only changed its name, which would otherwise be split in two.

use sworn_types::schema::same_name;
use sworn_types::{Field, Type};

use crate::dialect::Dialect;
use crate::error::{Error, Problem};
use crate::names::{self, Names};
use crate::rules::{Options, Suspicion};
use crate::source::Source;

/// Refuses a column that seems to be one of the stream's, or of an earlier input's, by another name.
pub(crate) fn check(sources: &[Source], fields: &[Field], options: &Options) -> Result<(), Error> {
    let mut known: Names = options.existing.iter().map(|field| &field.name).collect();
    let declared = options.declared.iter().map(|field| &field.name);
    let meant = declared.chain(&options.reading.new_columns).chain(&options.reading.clock);
    let meant: Names = meant.collect();
    let ty = |name: &str| fields.iter().find(|it| same_name(&it.name, name)).map(|it| it.ty);
    let are_of_a_kind = |a: &str, b: &str| match (ty(a), ty(b)) {
        (Some(Type::Timestamp(_)), Some(Type::Timestamp(_))) => true,
        (a, b) => a == b || [a, b].iter().all(|it| it.is_some_and(Type::is_number)),
    };
    for source in sources {
        // Nobody chooses a log's names, and a few rows need not have every key.
        let is_exempt = source.input.is_loose()
            || matches!(source.dialect(), Some(Dialect::Log(..)))
            || options.suspicion == Suspicion::None;
        let new = Vec::from_iter(source.names.list().iter().enumerate().filter(|(_, name)| {
            known.find(name).is_none()
                && meant.find(name).is_none()
                && !source.is_unnamed(name)
                && ty(name).is_some()
        }));
        let missing = known.list().iter().enumerate();
        let missing = Vec::from_iter(
            missing
                .filter(|(_, it)| !source.has(it) && ty(it).is_some() && !names::is_by_place(it)),
        );
        let by_place = options.suspicion == Suspicion::Place && source.has_header();
        let mut pairs = new.iter().flat_map(|new| missing.iter().map(move |old| (new, old)));
        let found = (!is_exempt).then(|| {
            let is_only = new.len() == 1 && missing.len() == 1;
            let alike = pairs.clone().find(|(new, old)| are_alike(new.1, old.1));
            alike.or_else(|| {
                pairs.find(|(new, old)| {
                    by_place && (new.0 == old.0 || is_only) && are_of_a_kind(new.1, old.1)
                })
            })
        });
        if let Some((&(_, new), &(_, old))) = found.flatten() {
            return Err(source.bad_header(Problem::Renamed { new: new.clone(), old: old.clone() }));
        }
        known.extend(source.names.list());
    }
    Ok(())
}

/// Whether two names differ only in punctuation, or by a slip of the fingers.
fn are_alike(a: &str, b: &str) -> bool {
    const COMPARED: usize = 48;
    let only = |keep: fn(char) -> bool| {
        [a, b].map(|name| String::from_iter(name.to_lowercase().chars().filter(|&c| keep(c))))
    };
    let ([a, b], [first, second]) = (only(char::is_alphanumeric), only(char::is_numeric));
    let slips = match a.len().max(b.len()) {
        0..4 | COMPARED.. => return !a.is_empty() && same_name(&a, &b),
        4..9 => 1,
        _ => 2,
    };
    // `q1` and `q2` are two of a series.
    first == second
        && a.len().abs_diff(b.len()) <= 2 * slips
        && strsim::osa_distance(&a, &b) <= slips
}
