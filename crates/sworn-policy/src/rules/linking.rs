//! Keeping from each reader any two views whose rows, once paired, would tell more than either.
//!
//! The views of a stream have its rows in one order, at the same times and in the same partitions.
//! Nothing can hide that from someone who reads them as they grow.

use sworn_query::{Privilege, Refusal};

use super::grants::prune_grants;
use super::streams::first_partitions;
use crate::audit::Action;
use crate::draft::Draft;
use crate::enforcer::Link;
use crate::error::Result;
use crate::storage::Storage;
use crate::user::User;

/// The mark which says that the grants from format 1 have been looked at.
const SEPARATED: &str = "readers separated";

/// Fails if the grants that `by` has just made let anyone pair two views of `source`.
pub(super) fn refuse_links(draft: &mut Draft<impl Storage>, source: &str, by: &User) -> Result<()> {
    let Some(Link { reader_name, views: [a, b], .. }) = Link::find(&draft.enforcer(source)?)?
    else {
        return Ok(());
    };
    let why = match by.is_superuser {
        true => format!(
            "{reader_name} could read both {a} and {b}, and pair their rows by order, arrival time or partition; revoke one, or grant one view that has just what that reader needs"
        ),
        // The other view's name is private.
        false => {
            "that reader has another view, whose rows it could pair with this one's; ask the owner"
                .into()
        }
    };
    Err(Refusal::new("linking", why).into())
}

/// Revokes the grants that let anyone pair two views of `source`, as after a reader of both has
/// lost the source itself.
pub(super) fn separate_readers(draft: &mut Draft<impl Storage>, source: &str) -> Result<()> {
    while let Some(Link { reader, reader_name, views: [kept, lost] }) =
        Link::find(&draft.enforcer(source)?)?
    {
        end_linked_grant(draft, &lost, (reader, &reader_name), &kept)?;
    }
    Ok(())
}

/// Takes `lost` from a reader, who could pair it with `kept`.
pub(super) fn end_linked_grant(
    draft: &mut Draft<impl Storage>,
    lost: &str,
    (reader, reader_name): (i64, &str),
    kept: &str,
) -> Result<()> {
    let logs = draft.logs.logs_of(lost)?;
    for log in &logs {
        let slot = draft.logs.slot(log)?;
        draft.logs.catalogue().remove_grants(slot, Privilege::Select, Some(reader), None)?;
    }
    logs.iter().try_for_each(|log| prune_grants(draft, log))?;
    let outcome = format!(
        "the grant of {lost} to {reader_name} ended, as its rows could be paired with those of {kept}"
    );
    draft.logs.notice(format!("warning: {outcome}"));
    draft.logs.record("owner", Action::Policy, lost, outcome)
}

/// Separates the readers of every stream's views, once: format 1 allowed such grants. Meeting
/// those streams also has their statistics checked.
pub fn separate_old_readers(draft: &mut Draft<impl Storage>) -> Result<()> {
    if !draft.logs.catalogue().marks(SEPARATED)?.is_empty() {
        return Ok(());
    }
    draft.logs.catalogue().put_mark(SEPARATED)?;
    sources_of_views(draft)?.iter().try_for_each(|source| separate_readers(draft, source))
}

/// The name of each stream that has views.
pub(super) fn sources_of_views(draft: &mut Draft<impl Storage>) -> Result<Vec<String>> {
    Ok(first_partitions(draft.logs.catalogue().logs()?.into_iter().filter_map(|log| log.source)))
}
