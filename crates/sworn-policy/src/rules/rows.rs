//! Rows as they come to a stream: which partition each goes to, and what their subjects refuse.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sworn_types::{Batch, Field};

use crate::draft::Draft;
use crate::enforcer::MAX_NAMED;
use crate::error::Result;
use crate::report::Tally;
use crate::storage::Storage;

/// A long load is checked whenever it has this many subjects that refuse.
const MAX_REFUSING: usize = 1 << 17;

/// Appends rows, each to the partition of its key. Those with none go together to one.
pub fn append(
    draft: &mut Draft<impl Storage>,
    name: &str,
    fields: &[Field],
    rows: Batch,
    rate: f64,
) -> Result<Tally> {
    let logs = draft.logs.logs_of(name)?;

    if let [only] = logs.as_slice() {
        return draft.enforcer(only)?.append(fields, rows, rate);
    }
    // The emptiest would tell a view's readers of the rows that the view does not show.
    let spare = if draft.logs.state(name)?.public {
        let ends = draft.logs.ends(name)?;
        (0..ends.len()).min_by_key(|&index| ends[index]).unwrap_or_default()
    } else {
        let random = draft.logs.moment()?.seed.derive(b"partition").0;
        usize::from(u16::from_be_bytes([random[0], random[1]])) % logs.len()
    };
    let pieces = match draft.enforcer(name)?.route(fields, &rows)? {
        Some(homes) => {
            let mut places = vec![Vec::new(); logs.len()];
            (0..).zip(homes).for_each(|(row, home)| places[home.unwrap_or(spare)].push(row));
            let filled = places.iter().enumerate().filter(|(_, places)| !places.is_empty());
            filled.map(|(index, places)| (index, rows.take(places))).collect()
        }
        None => vec![(spare, rows)],
    };
    let mut tally = Tally::default();
    for (index, rows) in pieces {
        tally.add(draft.enforcer(&logs[index])?.append(fields, rows, rate)?);
    }
    for log in &logs {
        let refusals = std::mem::take(&mut draft.enforcer(log)?.own.unshared);
        let mut others = logs.iter().filter(|other| !refusals.is_empty() && *other != log);
        others.try_for_each(|other| draft.enforcer(other)?.apply_refusals(&refusals))?;
    }
    // An erased row may come again to another partition, which must know how it was stored.
    if draft.enforcer(name)?.own.policy.collects_needed {
        let all = draft.enforcers(name, |it| Ok(it.own.policy.left_out.clone()))?.concat();
        let all = Vec::from_iter(BTreeSet::from_iter(all));
        for log in &logs {
            draft.enforcer(log)?.own.policy.left_out.clone_from(&all);
        }
    }
    draft.align(name).map(|_| tally)
}

/// Bounds the memory of a long load.
pub fn limit_refusals(draft: &mut Draft<impl Storage>, name: &str) -> Result<()> {
    let counts = draft.enforcers(name, |enforcer| Ok(enforcer.own.refusals.len()))?;
    if counts.iter().sum::<usize>() < MAX_REFUSING { Ok(()) } else { check_refusals(draft, name) }
}

/// Warns of each near spelling that still consents to what a row of this write has refused. It
/// names subjects, so it is only for the owner.
pub fn check_refusals(draft: &mut Draft<impl Storage>, name: &str) -> Result<()> {
    let refusals = draft.enforcers(name, |it| Ok(std::mem::take(&mut it.own.refusals)))?;
    let mut by_fold = HashMap::<_, Vec<_>>::default();
    for refusal in refusals.into_iter().flatten() {
        by_fold.entry(refusal.0.folded()).or_default().push(refusal);
    }
    if by_fold.is_empty() {
        return Ok(());
    }
    let missed = draft.enforcers(name, |enforcer| enforcer.missed_by(&by_fold))?;
    let missed = BTreeSet::from_iter(missed.into_iter().flatten());
    for (refusing, near) in missed.iter().take(MAX_NAMED) {
        let (refusing, near) = (refusing.as_str(), near.as_str());
        draft.logs.notice(format!(
            "{name}: warning: a row of {refusing:?} refuses consent that {near:?} still gives; if they are one subject, run REVOKE CONSENT for both"
        ));
    }
    if missed.len() > MAX_NAMED {
        let more = missed.len() - MAX_NAMED;
        draft.logs.notice(format!("{name}: warning: and so for {more} more spellings"));
    }
    Ok(())
}
