//! `DELETE` and `ERASE SUBJECT`: which streams are searched, and the signed receipt.

use sha2::{Digest, Sha256};
use sworn_query::Privilege;
use sworn_types::schema::same_name;
use sworn_types::{Partition, Timestamp};
use sworn_verify::{Attestation, State};

use super::consents::check_spellings;
use super::receipts;
use super::streams::by_name;
use crate::audit::AUDIT;
use crate::draft::Draft;
use crate::enforcer::Removed;
use crate::error::{Error, Result};
use crate::grants::{HeldGrant, PUBLIC};
use crate::report::counted;
use crate::restriction::Restriction;
use crate::storage::{LogEntry, Storage};
use crate::subject::Subject;

/// The start of the mark that each dropped stream with a subject leaves. A restore brings the
/// stream back, and must not bring an erased subject too.
const DROPPED: &str = "dropped ";

/// Carries out `DELETE`, and says what it came to.
pub(super) fn delete(
    draft: &mut Draft<impl Storage>,
    name: &str,
    condition: &str,
    script: &str,
) -> Result<String> {
    draft.logs.require_source(name)?;
    let now = draft.logs.now()?;
    let removed = match draft.enforcer(name)?.listed_subjects(condition)? {
        Some(subjects) => {
            let subjects = Vec::from_iter(subjects.iter().map(String::as_str));
            check_spellings(draft, name, &subjects, true).map_err(|error| match error {
                why @ (Error::NearSpelling { .. } | Error::AmbiguousSubject { .. }) => {
                    Error::Invalid(format!("{why}; for a DELETE, that statement is ERASE SUBJECT"))
                }
                error => error,
            })?;
            draft.enforcers(name, |enforcer| enforcer.erase_named(&subjects))?
        }
        None => draft.enforcers(name, |enforcer| enforcer.delete(condition, now))?,
    };
    give_receipt(draft, [condition, script], vec![removed], Vec::new())
}

/// Erases a subject from these streams.
pub(super) fn erase_subject(
    draft: &mut Draft<impl Storage>,
    subject: &str,
    names: &[String],
    script: &str,
) -> Result<String> {
    // Every partition is searched, so that nothing rests on where the rows should be.
    let erase = |name: &String| draft.enforcers(name, |enforcer| enforcer.erase_named(&[subject]));
    let removed = names.iter().map(erase).collect::<Result<Vec<_>, _>>()?;
    let total = |logs: &Vec<Removed>| logs.iter().flatten().map(|(_, rows)| rows).sum();
    let totals: Vec<u64> = removed.iter().map(total).collect();
    let unsearched = report_unsearched(draft, names)?;
    let outcome = give_receipt(draft, [subject, script], removed, unsearched)?;
    if let Some(receipt) = draft.logs.outcome.report.receipts.last() {
        for (name, rows) in names.iter().zip(totals) {
            receipts::keep(draft, (name, subject), receipt, rows)?;
        }
    }
    Ok(outcome)
}

/// `removed` has, for each stream, what left each of its partitions. The hash of the whole
/// script lets its sender tell this receipt from an earlier one.
fn give_receipt(
    draft: &mut Draft<impl Storage>,
    [request, script]: [&str; 2],
    removed: Vec<Vec<Removed>>,
    unsearched: Vec<String>,
) -> Result<String> {
    let moment = draft.logs.moment()?;
    let salt = hex::encode(&moment.seed.derive(b"receipt").0[..16]);
    let salted = |text| format!("{salt} {}", hex::encode(Sha256::digest(format!("{salt} {text}"))));
    let mut lines = vec![
        ("at", moment.now.to_string()),
        ("request", salted(request)),
        ("script", salted(script)),
    ];
    let (mut grace, mut total) = (0, 0);
    for partitions in &removed {
        let mut totals: Vec<(&str, u64)> = Vec::new();
        for (log, rows) in partitions.iter().flatten() {
            let (name, state) = (Partition::stream_of(log), draft.logs.state(log)?);
            let State { amendments, origin, settings, .. } = state;
            let line = format!("{rows} from {name} by amendment {amendments} of {origin}");
            lines.push(("erased", line));
            grace = grace.max(settings.grace.nanos());
            match totals.iter_mut().find(|(own, _)| *own == name) {
                Some((_, sum)) => *sum += rows,
                None => totals.push((name, *rows)),
            }
        }
        report_erased(draft, &totals)?;
        total += totals[0].1;
    }
    lines.extend(unsearched.into_iter().map(|stream| ("not-searched", stream)));
    lines.push(("purged-by", Timestamp::clamped(moment.now.nanos() + grace).to_string()));
    let signer = draft.logs.storage.signer()?;
    draft.logs.outcome.report.receipts.push(signer.attest(Attestation::Receipt, &lines));
    Ok(format!("erased {}", counted(total, "row")))
}

/// Says how many rows left a stream and then its views, and who has copies of those.
fn report_erased(draft: &mut Draft<impl Storage>, totals: &[(&str, u64)]) -> Result<()> {
    let (name, rows) = totals[0];
    let views = totals[1..].iter().map(|(view, rows)| format!(", {rows} from {view}"));
    let warning = if rows == 0 { "; warning: no row matched" } else { "" };
    let views = String::from_iter(views);
    draft.logs.notice(format!("{name}: erased {}{views}{warning}", counted(rows, "row")));
    for (name, _) in totals.iter().filter(|(_, rows)| *rows > 0) {
        let slot = draft.logs.slot(name)?;
        let (catalogue, mut given) = (draft.logs.catalogue(), Vec::new());
        let mut grants = catalogue.grants(slot, Privilege::Select)?;
        grants.dedup_by_key(|grant| grant.user);
        for HeldGrant { user, .. } in grants {
            given.extend((user == PUBLIC).then(|| "the public".to_owned()));
            given.extend(catalogue.user(user)?.and_then(|user| user.account.mirror));
        }
        if !given.is_empty() {
            draft.logs.notice(format!("{name} is copied to {}", given.join(", ")));
        }
    }
    Ok(())
}

/// The stream that is named, or else every one that has a subject. Unless the request
/// `is_exact`, none may have a near spelling of this one.
pub(super) fn streams_to_search(
    draft: &mut Draft<impl Storage>,
    subject: &str,
    named: Option<String>,
    is_exact: bool,
) -> Result<Vec<String>> {
    let all = || {
        draft.logs.catalogue().await_all_logs()?;
        // Damage must not hide a stream from the search.
        draft.logs.catalogue().check_logs()?;
        let streams = by_name(draft.logs.catalogue().logs()?).filter(|it| it.has_subject);
        Ok::<_, Error>(streams.map(|stream| stream.name).collect())
    };
    let names = named.map_or_else(all, |name| Ok(vec![name]))?;
    for name in names.iter().filter(|_| !is_exact) {
        check_spellings(draft, name, &[subject], true)?;
    }
    if names.is_empty() { Err(Error::NoSubject("any stream".into())) } else { Ok(names) }
}

/// Names the streams that take rows, other than those that were `searched` for a subject.
pub(super) fn report_unsearched(
    draft: &mut Draft<impl Storage>,
    searched: &[String],
) -> Result<Vec<String>> {
    let all = by_name(draft.logs.catalogue().logs()?);
    let mut unsearched = Vec::new();
    for LogEntry { name, has_subject, .. } in
        all.filter(|it| it.source.is_none() && it.name != AUDIT)
    {
        // To open one that is closed, damaged or in use would fail a request that does not need it.
        let exists = match draft.logs.sealer(&name) {
            Some(sealer) => sealer.state().is_some(),
            None => !draft.logs.storage.is_gone(&name),
        };
        if exists && !searched.iter().any(|own| same_name(own, &name)) {
            let why = if has_subject { "was not asked for" } else { "declares no subject" };
            unsearched.push(format!("{name}, which {why}"));
        }
    }
    let warning = |stream| format!("warning: did not search {stream}");
    draft.logs.outcome.report.notices.extend(unsearched.iter().map(warning));
    Ok(unsearched)
}

/// Notes that this stream is about to be dropped.
pub(super) fn note_dropping(draft: &mut Draft<impl Storage>, name: &str) -> Result<()> {
    if draft.enforcer(name)?.own.has_subject() {
        draft.logs.catalogue().put_mark(&(DROPPED.to_owned() + &name.to_ascii_lowercase()))?;
        draft.logs.catalogue().forget_erasure_receipts(&name.to_ascii_lowercase())?;
    }
    draft.logs.outcome.restrictions.push(Restriction::Dropped(name.to_owned()));
    Ok(())
}

/// Journals a subject's erasure from every stream for the dropped ones. A stream that was
/// `searched` has an entry of its own, which holds for any earlier one of its name.
pub(super) fn erase_from_dropped(
    draft: &mut Draft<impl Storage>,
    subject: &str,
    searched: &[String],
) -> Result<()> {
    let Some(subject) = Subject::parse(subject) else { return Ok(()) };
    let catalogue = draft.logs.storage.catalogue();
    for name in catalogue.marks(DROPPED)? {
        if !searched.iter().any(|own| same_name(own, &name)) {
            let secret = catalogue.secret()?.of_stream("subject", &name);
            let tag = secret.tag(subject.canonical().as_bytes());
            draft.logs.outcome.restrictions.push(Restriction::Subject(name, tag));
        }
    }
    Ok(())
}
