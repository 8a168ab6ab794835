//! The streams that an application's edges fill: who may add to them, and what the public may pair.
//!
//! One request gives a row to several of them, with one `ts`, in one commit. A reader of two could
//! match their rows by that time, by their order, or by when their signed heads change.

use sworn_query::{Privilege, Refusal};
use sworn_types::schema::same_name;

use super::linking::end_linked_grant;
use super::streams::by_name;
use crate::draft::Draft;
use crate::error::Result;
use crate::grants::PUBLIC;
use crate::storage::{LogEntry, Storage};
use crate::user::User;

/// A stream or a view in which the public sees single requests.
struct Exposed {
    name: String,
    source: String,
}

/// Whether rows that move this bookmark are an aggregator's. Only a superuser can be one.
pub fn is_aggregator(user: &User, bookmark: Option<&str>) -> bool {
    user.is_superuser && bookmark.is_some_and(|name| name.starts_with("aggregator-"))
}

/// Checks that rows come from an aggregator if their stream is an application's, and only then.
pub fn require_writer(
    draft: &mut Draft<impl Storage>,
    name: &str,
    is_aggregator: bool,
) -> Result<()> {
    draft.logs.require_source(name)?;
    let why = match (application_of(draft, name)?, is_aggregator) {
        (Some(application), false) => format!(
            "{name} holds what the edges of {application} count, and takes no other rows; load these into another stream"
        ),
        (None, true) => format!("{name} is no application's, and takes no aggregator's rows"),
        _ => return Ok(()),
    };
    Err(Refusal::new("application", why).into())
}

/// Fails if the public can now pair the rows of `source` with those of another stream.
pub(super) fn refuse_public_links(draft: &mut Draft<impl Storage>, source: &str) -> Result<()> {
    let Some([own, other]) = public_link(draft, source)? else { return Ok(()) };
    let why = format!(
        "the public could read both {own} and {other}, and pair what one visit added to each; \
         publish at most one of an application's streams, and the others by the hour or the day: \
         CREATE VIEW … WITH (min_group = 10, counted_by = 'views', purpose = …) AS SELECT … FROM TUMBLE({source}, ts, INTERVAL '1 day') …"
    );
    Err(Refusal::new("linking", why).into())
}

/// Ends the grants by which it can, as a stream may have from before it was an application's.
pub(super) fn end_public_links(draft: &mut Draft<impl Storage>, source: &str) -> Result<()> {
    while let Some([lost, kept]) = public_link(draft, source)? {
        end_linked_grant(draft, &lost, (PUBLIC, "the public"), &kept)?;
    }
    Ok(())
}

fn application_of(draft: &mut Draft<impl Storage>, name: &str) -> Result<Option<String>> {
    Ok(draft.logs.state(name)?.application.as_ref().map(|own| own.name.clone()))
}

/// A public stream or view with the rows of `source`, and one with those of another stream of
/// the same application.
fn public_link(draft: &mut Draft<impl Storage>, source: &str) -> Result<Option<[String; 2]>> {
    let Some(application) = application_of(draft, source)? else { return Ok(None) };
    let exposed = exposed(draft, &application)?.into_iter();
    let (own, others): (Vec<_>, Vec<_>) = exposed.partition(|it| same_name(&it.source, source));
    Ok(own.into_iter().zip(others).next().map(|(own, other)| [own.name, other.name]))
}

fn exposed(draft: &mut Draft<impl Storage>, application: &str) -> Result<Vec<Exposed>> {
    // Only streams that are named after it are opened, as others may be damaged or in use.
    let (prefix, mut exposed) = (application.to_ascii_lowercase(), Vec::new());
    for LogEntry { slot, name, source, .. } in by_name(draft.logs.catalogue().granted_to(PUBLIC)?) {
        let source = source.unwrap_or_else(|| name.clone());
        let grants = draft.logs.catalogue().grants(slot, Privilege::Select)?;
        let is_own = grants.iter().any(|grant| grant.user == PUBLIC)
            && source.to_ascii_lowercase().starts_with(&prefix)
            && application_of(draft, &source)?.is_some_and(|own| own == application);
        if is_own && !draft.enforcer(&source)?.own.withholds_groups(&name) {
            exposed.push(Exposed { name, source });
        }
    }
    Ok(exposed)
}
