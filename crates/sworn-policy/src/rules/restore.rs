//! Catching a restored backup up with what was erased, withdrawn or revoked since.

use std::collections::BTreeSet;

use sworn_engine::Command;
use sworn_query::Privilege;
use sworn_types::schema::same_name;
use sworn_types::{Partition, Timestamp};
use sworn_verify::{Claim, Retention, State};

use super::grants::{name_of, prune_grants};
use super::linking::sources_of_views;
use super::users::find_user;
use crate::draft::Draft;
use crate::enforcer::replay;
use crate::erasure::{Erasure, Forgotten};
use crate::error::Result;
use crate::journal::Entry;
use crate::report::counted;
use crate::restriction::Restriction;
use crate::secret::Tag;
use crate::storage::{LogEntry, Storage};
use crate::user::Account;

/// Why a backup's stream in `state`, and its views, may not be read yet, unless it surely has no
/// row that has gone since. `missed` is none if no journal is known to be complete. `arrived_by`
/// gives the number after that of the last row to have come by a time.
pub fn why_closed<E>(
    state: &State,
    missed: Option<&[Entry]>,
    has_due_subject: bool,
    arrived_by: impl FnOnce(Timestamp) -> Result<u64, E>,
    now: Timestamp,
) -> Result<Option<&'static str>, E> {
    let Some(missed) = missed else {
        return Ok(Some("no journal says what has been erased since"));
    };
    if missed.iter().any(|entry| entry.bears_on(state.stream())) {
        return Ok(Some("rows or consents have been taken from it since"));
    }
    let has_aged = match state.settings.retention {
        Retention::Age(_) if state.settings.ages_by_event => state.row_count() > 0,
        Retention::Age(age) => arrived_by(now.before(age))? > state.rows.start,
        _ => false,
    };
    Ok((has_aged || has_due_subject).then_some("it has rows or consents that have run out since"))
}

/// Makes views afresh and makes the `missed` entries again. `sources` are the newest heads of
/// the logs without subjects that take rows, as those may have got rows back from a mirror.
pub fn catch_up(
    draft: &mut Draft<impl Storage>,
    sources: &[&Claim],
    missed: &[Entry],
) -> Result<()> {
    let is_same = |a: &&Claim, b: &&Claim| {
        (a.state.stream(), a.state.started) == (b.state.stream(), b.state.started)
    };
    sources.chunk_by(is_same).try_for_each(|partitions| reunite(draft, partitions))?;
    let moment = draft.logs.moment()?;
    for name in sources.iter().map(|claim| &claim.state.name) {
        if draft.logs.exists(name)? {
            draft.enforcer(name)?.remake_views(moment)?;
        }
    }
    freeze_statistics(draft)?;
    let (mut rows, mut erasures, mut restricted) = (0, 0, BTreeSet::new());
    for entry in missed {
        match entry {
            Entry::Erasure(entry) => {
                erasures += u64::from(!matches!(entry.forgotten, Forgotten::SubjectColumn(_)));
                // A later stream of the same name may have had other partitions.
                let name = Partition::stream_of(&entry.stream);
                if draft.logs.exists(name)? {
                    let taken = draft.enforcers(name, |enforcer| replay(enforcer, entry))?;
                    rows += taken.iter().sum::<u64>();
                }
            }
            Entry::Restriction(at, Restriction::Subject(name, tag)) => {
                let taken = erase_from_revived(draft, name, *tag, *at)?;
                (erasures, rows) = (erasures + u64::from(taken > 0), rows + taken);
            }
            Entry::Restriction(at, Restriction::Options(name))
                if has_options(draft, sources, name, *at)? => {}
            Entry::Restriction(_, restriction) => {
                restricted.extend(repeat_restriction(draft, restriction)?)
            }
        }
    }
    for log in restricted {
        if draft.logs.exists(&log)? {
            prune_grants(draft, &log)?;
        }
    }
    draft.align_all()?;
    if erasures > 0 {
        let (erasures, rows) = (counted(erasures, "erasure"), counted(rows, "row"));
        let notice = format!("caught up with {erasures} from after the backup, which took {rows}");
        draft.logs.notice(notice);
    }
    Ok(())
}

/// Gives the partitions of a restored stream, which may each be from another moment, the options
/// of the one that got furthest.
fn reunite(draft: &mut Draft<impl Storage>, partitions: &[&Claim]) -> Result<()> {
    // A log that has just begun anew has the backup's state, whenever it was sealed.
    let progress = |claim: &&&Claim| (claim.checkpoint.size > 1, claim.state.sealed);
    let Some(lead) = partitions.iter().max_by_key(progress).map(|it| &it.state) else {
        return Ok(());
    };
    let is_dropped = partitions.iter().any(|it| it.state.is_dropped);
    for own in partitions.iter().map(|it| &it.state).filter(|own| !own.is_dropped) {
        if is_dropped {
            draft.logs.apply(&own.name, Command::Drop)?;
        } else if (own.settings, own.public) != (lead.settings, lead.public) {
            draft.logs.apply(&own.name, Command::Configure(lead.settings))?;
            draft.logs.apply(&own.name, Command::Publish(lead.public))?;
        }
    }
    Ok(())
}

/// Ends a restore for the views of statistics. Any window up to now may have been released or
/// corrected since the backup, and a reader could subtract a second figure from that one.
fn freeze_statistics(draft: &mut Draft<impl Storage>) -> Result<()> {
    sources_of_views(draft)?.iter().try_for_each(|name| draft.enforcer(name)?.freeze())
}

/// Makes such an erasure in a restored stream. Returns how many rows it took.
fn erase_from_revived(
    draft: &mut Draft<impl Storage>,
    name: &str,
    tag: Tag,
    at: Timestamp,
) -> Result<u64> {
    if !draft.logs.exists(name)? || draft.logs.state(name)?.view.is_some() {
        return Ok(0);
    }
    let (stream, forgotten) = (name.to_owned(), Forgotten::Subjects(vec![tag]));
    let erasure = Erasure { at, stream, forgotten };
    let taken = draft.enforcers(name, |enforcer| match enforcer.own.has_subject() {
        true => replay(enforcer, &erasure),
        false => Ok(0),
    })?;
    Ok(taken.iter().sum())
}

/// Whether a mirror gave back the options that a stream had at `time`. It has no purposes, but
/// only views go by those.
fn has_options(
    draft: &mut Draft<impl Storage>,
    logs: &[&Claim],
    name: &str,
    time: Timestamp,
) -> Result<bool> {
    // A log that has just begun anew has the backup's state, whenever it was sealed.
    let is_later = |claim: &&&Claim| {
        same_name(claim.state.stream(), name)
            && claim.checkpoint.size > 1
            && claim.state.sealed >= time
    };
    let Some(log) = logs.iter().find(is_later) else { return Ok(false) };
    Ok(draft.logs.catalogue().logs()?.iter().all(|it| it.source.as_ref() != Some(&log.state.name)))
}

/// Puts a restriction again that a restored backup missed. Returns the logs whose grants it
/// changed.
fn repeat_restriction(
    draft: &mut Draft<impl Storage>,
    restriction: &Restriction,
) -> Result<Vec<String>> {
    let catalogue = draft.logs.storage.catalogue();
    let notices = &mut draft.logs.outcome.report.notices;
    match restriction {
        Restriction::User(name, None) => {
            if let Ok(user) = find_user(catalogue, name) {
                catalogue.reserve_user(name).and_then(|()| catalogue.remove_user(user.id))?;
                notices.push(format!("dropped the user {name}, as was done after the backup"));
            }
        }
        Restriction::User(name, Some(account)) => {
            if let Some(url) = &account.mirror
                && let Some(other) = catalogue.mirror_at(url)?
            {
                catalogue.put_account(other.id, &Account { mirror: None, ..other.account })?;
            }
            catalogue
                .user_named(name)?
                .map_or(Ok(()), |it| catalogue.put_account(it.id, account))?;
        }
        &Restriction::Grant(ref log, privilege, grant, has_ended) => {
            let (user, grantor) = (Some(grant.user), Some(grant.grantor.unwrap_or(0)));
            if let Some(slot) = catalogue.slot_of(log)?
                && catalogue.remove_grants(slot, privilege, user, grantor)? > 0
            {
                if !has_ended {
                    catalogue.put_grant(slot, privilege, &grant)?;
                } else if !log.contains('.') {
                    let (privilege, whose) = (privilege.word(), name_of(catalogue, grant.user)?);
                    notices.push(format!("{log}: ended the grant of {privilege} to {whose}, as was done after the backup"));
                }
            }
            // A mirror may have given back a state from while the stream was public.
            return Ok(vec![log.clone()]);
        }
        Restriction::Options(stream) => {
            let mut logs = Vec::new();
            for LogEntry { slot, name, source, .. } in catalogue.logs()? {
                let is_own = |log: &String| same_name(Partition::stream_of(log), stream);
                if (is_own(&name) || source.iter().any(is_own))
                    && catalogue.remove_grants(slot, Privilege::Select, None, None)? > 0
                {
                    logs.push(name);
                }
            }
            let ended = match logs.is_empty() {
                true => "",
                false => ", so nobody may read it or its views until you grant that again",
            };
            notices.push(format!("warning: {stream}: its purposes or its retention changed after the backup and must be set again{ended}"));
            return Ok(logs);
        }
        Restriction::Dropped(name) => {
            if draft.logs.exists(name)? {
                draft.logs.notice(format!(
                    "warning: {name} was dropped after the backup, and is back with its rows"
                ));
            }
        }
        Restriction::SigningKey(_) | Restriction::Lost | Restriction::Subject(..) => {}
    }
    Ok(Vec::new())
}
