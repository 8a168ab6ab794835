//! Who may read and add to each stream, on whose word, and until when.

use sworn_engine::Command;
use sworn_query::{Grant, Privilege, Refusal};
use sworn_types::Timestamp;

use super::applications::{refuse_public_links, require_writer};
use super::linking::{refuse_links, separate_readers};
use super::users::find_user;
use crate::audit::Action;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::grants::{HeldGrant, PUBLIC, lasting};
use crate::storage::{Catalogue, Slot, Storage};
use crate::user::User;

/// The longest of a user's grants, unless it has none. A superuser needs none.
pub fn held_grant(
    catalogue: &dyn Catalogue,
    slot: Slot,
    privilege: Privilege,
    user: &User,
    now: Timestamp,
) -> Result<Option<HeldGrant>> {
    if user.is_superuser {
        let exists = user.id == 0 || catalogue.user(user.id)?.is_some();
        let all = HeldGrant { user: user.id, grantor: None, until: None, may_grant: true };
        return Ok(exists.then_some(all));
    }
    let mut own = lasting(&catalogue.grants(slot, privilege)?, now);
    own.retain(|grant| grant.user == user.id);
    let may_grant = own.iter().any(|grant| grant.may_grant);
    let longest = own.iter().max_by_key(|grant| (grant.until.is_none(), grant.until));
    Ok(longest.map(|longest| HeldGrant { may_grant, ..*longest }))
}

/// Checks that `user` may add rows to a stream. To any other, there is no such stream.
pub fn require_producer(draft: &mut Draft<impl Storage>, name: &str, user: &User) -> Result<()> {
    let (slot, now) = (draft.logs.slot(name)?, draft.logs.now()?);
    let grant = held_grant(draft.logs.catalogue(), slot, Privilege::Insert, user, now)?;
    grant.map(drop).ok_or_else(|| Error::NoSuchStream(name.to_owned()))
}

/// Whether `user` may read a stream, and so be told which of its rows others have loaded.
pub fn may_read(draft: &mut Draft<impl Storage>, name: &str, user: &User) -> Result<bool> {
    let (slot, now) = (draft.logs.slot(name)?, draft.logs.now()?);
    Ok(draft.logs.state(name)?.public
        || held_grant(draft.logs.catalogue(), slot, Privilege::Select, user, now)?.is_some())
}

/// Carries out `GRANT` or `REVOKE` in the name of `by`.
pub(super) fn change_grant(
    draft: &mut Draft<impl Storage>,
    grant: &Grant,
    by: &User,
) -> Result<()> {
    let Grant { is_granted, stream: name, until, may_grant, .. } = grant;
    let now = draft.logs.now()?;
    // One refusal for a stream that is missing and one that is another's, so that names stay private.
    let unauthorised = || {
        let why = format!("this user holds no such grant on {name} WITH GRANT OPTION");
        Error::from(Refusal::new("grant_option", why))
    };
    let logs = match draft.logs.logs_of(name) {
        Err(Error::NoSuchStream(_)) if !by.is_superuser => return Err(unauthorised()),
        found => found?,
    };
    let slots = logs.iter().map(|log| draft.logs.slot(log)).collect::<Result<Vec<_>>>()?;
    for &privilege in &grant.privileges {
        let own = held_grant(draft.logs.catalogue(), slots[0], privilege, by, now)?;
        if !own.is_some_and(|own| own.may_grant) {
            return Err(unauthorised());
        } else if *is_granted {
            check_grantable(draft, name, privilege)?;
        }
        for user in &grant.users {
            let catalogue = draft.logs.storage.catalogue();
            let user = user.as_ref().map(|name| find_user(catalogue, name)).transpose()?;
            if !by.is_superuser && user.as_ref().is_none_or(|user| user.account.mirror.is_some()) {
                let why = "only the owner can hand a stream to a mirror or to the public";
                return Err(Refusal::new("disclosure", why).into());
            } else if until.is_some_and(|until| until <= now) {
                return Err(Error::Invalid("that grant would already have ended".into()));
            }
            let grantee = user.as_ref().map_or(PUBLIC, |user| user.id);
            let grantor = (!by.is_superuser).then_some(by.id);
            let new = HeldGrant { user: grantee, grantor, until: *until, may_grant: *may_grant };
            let mut changed = 0;
            for &slot in &slots {
                changed += match is_granted {
                    true => catalogue.put_grant(slot, privilege, &new).map(|()| 1)?,
                    false => catalogue.remove_grants(slot, privilege, Some(grantee), grantor)?,
                };
            }
            let user = user.map_or("the public".into(), |user| user.name);
            if changed == 0 {
                draft.logs.notice(format!("warning: {user} had no such grant on {name}"));
            }
        }
    }
    if *is_granted && grant.privileges.contains(&Privilege::Select) {
        let source = draft.logs.source_of(name)?;
        refuse_links(draft, &source, by)?;
        refuse_public_links(draft, &source)?;
    }
    logs.iter().try_for_each(|log| prune_grants(draft, log))
}

fn check_grantable(
    draft: &mut Draft<impl Storage>,
    name: &str,
    privilege: Privilege,
) -> Result<()> {
    if privilege == Privilege::Insert {
        return require_writer(draft, name, false);
    } else if draft.logs.state(name)?.view.is_some() || !draft.enforcer(name)?.own.has_subject() {
        return Ok(());
    }
    let why =
        format!("{name} has a subject, so it can be granted or made public only through views");
    Err(Refusal::new("subject", why).into())
}

/// Deletes a log's grants that no longer hold, and has all that rests on them follow.
pub fn prune_grants(draft: &mut Draft<impl Storage>, name: &str) -> Result<()> {
    let (now, (slot, state)) = (draft.logs.now()?, draft.logs.stream(name)?);
    let (name, was_public, mut is_public) = (state.name.clone(), state.public, false);
    let is_first = state.origin.partition == 0;
    for privilege in [Privilege::Select, Privilege::Insert] {
        let recorded = draft.logs.catalogue().grants(slot, privilege)?;
        let lasting = lasting(&recorded, now);
        is_public |= lasting.iter().any(|grant| grant.user == PUBLIC);
        for ended in recorded.iter().filter(|old| {
            !lasting.iter().any(|grant| (grant.user, grant.grantor) == (old.user, old.grantor))
        }) {
            let grantor = Some(ended.grantor.unwrap_or(0));
            draft.logs.catalogue().remove_grants(slot, privilege, Some(ended.user), grantor)?;
            if is_first {
                let user = name_of(draft.logs.catalogue(), ended.user)?;
                let outcome = format!("the grant of {} to {user} ended", privilege.word());
                draft.logs.record("owner", Action::Policy, &name, outcome)?;
            }
        }
    }
    let source = draft.logs.source_of(&name)?;
    let mut enforcer = draft.enforcer(&source)?;
    if is_public != was_public {
        enforcer.apply_to(&name, Command::Publish(is_public))?;
    }
    if is_first && source == name { separate_readers(draft, &source) } else { Ok(()) }
}

/// What a message calls the holder of a grant.
pub(super) fn name_of(catalogue: &dyn Catalogue, user: i64) -> Result<String> {
    Ok(catalogue.user(user)?.map_or_else(|| "the public".to_owned(), |user| user.name))
}
