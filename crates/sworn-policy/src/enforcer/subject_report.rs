//! `SHOW SUBJECT`: where a subject's rows are, and what it has consented to.

use std::ops::Range;

use serde_json::{Value, json};
use sworn_types::schema::SEQ;
use sworn_types::{Partition, RowSet};

use super::Enforcer;
use super::spellings::named;
use crate::error::Result;
use crate::policy::Verdict;
use crate::report::counted;
use crate::storage::Storage;

const ALL_ROWS: u64 = 1 << 53;

/// One line of JSON. The manual describes it. A partition that is not the subject's has
/// none, unless a restore has left it some of their rows.
pub(crate) fn subject_report(
    enforcer: &mut Enforcer<'_, impl Storage>,
    subject: &str,
) -> Result<Option<String>> {
    let (subject, mut numbers) = (named(subject)?, Vec::new());
    let tag = enforcer.hold_subject(&subject)?;
    enforcer.settle_subjects()?;
    let sought = [(tag, Some(subject.folded_hash()))].into_iter().collect();
    enforcer.scan_subjects(&sought, &[], |_, rows| {
        numbers.extend(rows.columns()[SEQ].words().iter().map(|&number| number as u64));
        Ok(())
    })?;
    if numbers.is_empty() && !enforcer.is_home_of(&subject)? {
        return Ok(None);
    }
    let record = enforcer.hold(tag)?.record.clone();
    let numbers = RowSet::from_iter(numbers);
    let schema = enforcer.state()?.schema.clone();
    let partition = enforcer.own.partition;
    let ranges = |numbers: &RowSet| ranges(&numbers.iter().map(|it| partition.seq(it)).collect());
    let consents = record.consents().iter().map(|consent| {
        json!({
            "purpose": consent.purpose.to_string(),
            "granted": consent.is_granted,
            "from_seq": partition.seq(consent.from),
            "dated_after": consent.since.map(|since| since.to_string()),
            "until": consent.until.map(|until| until.to_string()),
            "retention": consent.retention.map(|age| age.to_string()),
            "columns": consent.columns.as_ref().map(|ids| Vec::from_iter(ids.iter().map(|&id| &schema.names()[id]))),
        })
    });
    let (mut views, mut formerly) = (Vec::new(), record.left.clone());
    // What a view held before it was dropped, or before its window moved on, is no longer known.
    formerly.extend(enforcer.own.policy.dropped.iter().map(|name| (name.clone(), 0..ALL_ROWS)));
    for view in 0..enforcer.own.views.len() {
        let (held, view) = (enforcer.view_rows(view, &numbers)?, &enforcer.own.views[view]);
        let (purpose, is_statistics) = (&view.bound.view.purpose, view.bound.statistics.is_some());
        let may_use = |row| {
            matches!(enforcer.own.policy.verdict(purpose, row, Some(&record)), Verdict::Allowed(..))
        };
        let expired = enforcer.logs.state(&view.name)?.expired.below;
        if view.bound.view.max_window.is_some() && expired > 0 && numbers.iter().any(may_use) {
            formerly.push((view.name.clone(), 0..expired));
        }
        if !held.is_empty() || is_statistics && numbers.iter().any(may_use) {
            let rows = ranges(&held.iter().map(|(_, number, _)| *number).collect());
            views.push(json!({ "view": Partition::stream_of(&view.name), "purpose": purpose.to_string(), "statistics": is_statistics, "rows": rows }));
        }
    }
    let left = formerly.iter().map(|(log, rows)| {
        let Range { start, end } = partition.seqs(rows.clone());
        json!({ "stream": Partition::stream_of(log), "rows": [[start, end.min(ALL_ROWS) - 1]] })
    });
    let warning = if numbers.is_empty() { "; warning: no row has that subject" } else { "" };
    enforcer.notice(format!("the subject matched {}{warning}", counted(numbers.len(), "row")));
    let subject_report = json!({
        "stream": Partition::stream_of(&enforcer.own.name),
        "rows": ranges(&numbers),
        "consents": Vec::from_iter(consents),
        "views": views,
        "formerly": Vec::from_iter(left),
        "erased": record.erased.map(|time| time.to_string()),
    });
    Ok(Some(subject_report.to_string()))
}

/// The first and the last of each run of numbers.
fn ranges(numbers: &RowSet) -> Value {
    numbers.ranges().iter().map(|range| json!([range.start, range.end - 1])).collect()
}
