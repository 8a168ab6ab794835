//! The check that what came of one archive is rows of one kind. Nobody named those inputs one by
//! one, and a summary or a manifest among them would be counted with the rows.

use crate::error::{Error, Problem};
use crate::source::Source;

/// Refuses a member whose columns are not those of its archive's first. Objects in JSON need only
/// share most of their keys.
pub(crate) fn check(sources: &[Source]) -> Result<(), Error> {
    let are_members =
        |a: &Source, b: &Source| a.input.archive.is_some() && a.input.archive == b.input.archive;
    for (first, others) in sources.chunk_by(are_members).filter_map(<[_]>::split_first) {
        for other in others {
            let columns = [lacked(other, first), lacked(first, other)].concat();
            let shared = named(first).iter().filter(|name| other.has(name)).count();
            let is_loose = !(first.has_header() && other.has_header());
            if columns.len() > if is_loose { shared.saturating_sub(1) } else { 0 } {
                return Err(other
                    .input
                    .bad_file(Problem::Unlike { other: first.input.name(), columns }));
            }
        }
    }
    Ok(())
}

fn named(source: &Source) -> Vec<String> {
    source.names.list().iter().filter(|name| !source.is_unnamed(name)).cloned().collect()
}

/// The columns of `source` that `other` lacks.
fn lacked(source: &Source, other: &Source) -> Vec<String> {
    named(source).into_iter().filter(|name| !other.has(name)).collect()
}
