//! Consent that is given or withdrawn by statement, or in bulk.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sworn_query::{ConsentChange, Refusal};

use super::grants::require_producer;
use crate::draft::Draft;
use crate::enforcer::{MAX_NAMED, named};
use crate::error::{Error, Result};
use crate::report::Matched;
use crate::storage::Storage;
use crate::subject::Subject;
use crate::user::User;

/// Makes a change in the name of `user`, and says what it matched.
pub(super) fn change_consent(
    draft: &mut Draft<impl Storage>,
    name: &str,
    change: ConsentChange,
    user: &User,
) -> Result<String> {
    let changes = [change];
    require_consenter(draft, name, user)?;
    check_consents(draft, name, &changes, user)?;
    let subjects = changes[0].subjects.iter().map(|subject| named(subject));
    let mut matched = match_subjects(draft, name, &subjects.collect::<Result<Vec<_>, _>>()?)?;
    matched.add(store_consents(draft, name, &changes, false)?);
    report_consents(draft, name, matched, user)
}

/// Tells `user` what some changes came to, and returns what the audit trail should say.
pub(super) fn report_consents(
    draft: &mut Draft<impl Storage>,
    name: &str,
    matched: Matched,
    user: &User,
) -> Result<String> {
    let notice = format!("{}: {}", draft.logs.state(name)?.name, matched.describe(user));
    draft.logs.notice(notice);
    Ok(matched.outcome())
}

pub(super) fn require_consenter(
    draft: &mut Draft<impl Storage>,
    name: &str,
    user: &User,
) -> Result<()> {
    // Whoever may add rows may bring consent in them, and so may bring it alone.
    if !user.is_superuser && require_producer(draft, name, user).is_err() {
        let why =
            format!("this user may add consents to no stream named {name:?}; see GRANT INSERT");
        return Err(Refusal::new("grant", why).into());
    }
    draft.logs.require_source(name)?;
    draft.enforcer(name)?.own.subject_column().map(drop)
}

/// Fails if any of these changes would, or if a withdrawal could miss a spelling of its subject.
pub(super) fn check_consents(
    draft: &mut Draft<impl Storage>,
    name: &str,
    changes: &[ConsentChange],
    user: &User,
) -> Result<()> {
    let enforcer = draft.enforcer(name)?;
    for change in changes {
        enforcer.own.resolve(change, &enforcer.state()?.schema)?;
    }
    let doubted = changes.iter().filter(|change| !change.is_granted && !change.is_exact);
    let doubted = doubted.flat_map(|change| &change.subjects).map(String::as_str);
    check_spellings(draft, name, &Vec::from_iter(doubted), user.is_superuser)
}

/// Counts some subjects, and their rows.
pub(super) fn match_subjects(
    draft: &mut Draft<impl Storage>,
    name: &str,
    subjects: &[Subject],
) -> Result<Matched> {
    let hashes = subjects.iter().map(Subject::folded_hash).collect();
    let mut counts = HashMap::from_iter(subjects.iter().map(|it| (it.canonical().into_owned(), 0)));
    draft.enforcers(name, |enforcer| {
        let id = enforcer.own.subject_column()?;
        enforcer.scan_alike(Some(&hashes), &[], |_, rows| {
            for subject in Subject::all(&rows.columns()[id]) {
                counts.get_mut(&*subject.canonical()).into_iter().for_each(|count| *count += 1);
            }
            Ok(())
        })
    })?;
    Ok(Matched {
        subjects: counts.len() as u64,
        known: counts.values().filter(|&&count| count > 0).count() as u64,
        rows: counts.values().sum(),
        ..Matched::default()
    })
}

/// Gives the views the earlier rows of the consents that deferred that.
pub(super) fn backfill(draft: &mut Draft<impl Storage>, name: &str) -> Result<Matched> {
    let mut matched = Matched::default();
    draft.enforcers(name, |it| it.backfill().map(|review| matched.note(review.moved())))?;
    Ok(matched)
}

/// Makes changes in their order. With `defers_past`, earlier rows may wait for a backfill.
pub(super) fn store_consents(
    draft: &mut Draft<impl Storage>,
    name: &str,
    changes: &[ConsentChange],
    defers_past: bool,
) -> Result<Matched> {
    let now = Some(draft.logs.now()?);
    let count = |test: &dyn Fn(&&ConsentChange) -> bool| changes.iter().filter(test).count() as u64;
    let mut matched = Matched {
        of_past: count(&|change| change.includes_past || !change.is_granted),
        ended: count(&|change| change.until.is_some() && change.until <= now),
        ..Matched::default()
    };
    let moves = draft.enforcers(name, |enforcer| enforcer.change_consents(changes, defers_past))?;
    moves.into_iter().for_each(|moved| matched.note(moved));
    Ok(matched)
}

/// Fails if a stream has a near spelling of one of `subjects` that is not among them. Only
/// someone who `may_read` the stream is told what it is.
pub(super) fn check_spellings(
    draft: &mut Draft<impl Storage>,
    name: &str,
    subjects: &[&str],
    may_read: bool,
) -> Result<()> {
    let subjects = subjects.iter().map(|text| named(text)).collect::<Result<Vec<_>, _>>()?;
    if subjects.is_empty() {
        return Ok(());
    }
    let near = draft.enforcers(name, |enforcer| enforcer.near_spellings(&subjects))?;
    let near = BTreeSet::from_iter(near.into_iter().flatten());
    let Some((named, _)) = near.first() else { return Ok(()) };
    let own = near.iter().filter(|(of, _)| of == named).take(MAX_NAMED);
    let own = Vec::from_iter(own.map(|(_, near)| format!("\"{}\"", near.as_str())));
    Err(Error::NearSpelling {
        stream: name.to_owned(),
        named: named.as_str().to_owned(),
        near: if may_read { own.join(" and ") } else { "another subject".into() },
    })
}
