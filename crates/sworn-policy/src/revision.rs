//! When a released figure may be corrected.
//!
//! A reader can subtract any two versions of a figure. So each part of a group must differ from
//! each earlier version in no subject, or in `min_group` of them.

use std::collections::{BTreeMap, BTreeSet};

use sworn_query::statistics::{Group, Part, digest_of};
use sworn_record::fields;
use sworn_types::format::Record;

use crate::support::MinGroup;

/// A new version is compared with the first, and with the newest of the others.
const MAX_VERSIONS: usize = 8;
/// A sketch has this many buckets for each subject of `min_group`, once it has had more subjects.
const BUCKETS_PER_SUBJECT: u64 = 8;

/// What rows that came and went have changed in the groups with one label.
#[derive(Clone, Debug, Default)]
pub struct Change {
    /// Zero if they cancel out.
    sum: i64,
    parts: BTreeMap<u64, Sketch>,
}

/// A sum for each subject or, without subjects, a count for each value. Those that cancel out are
/// gone. Past some number of them several share a bucket, which can only make them seem fewer.
#[derive(Clone, Debug, Default)]
struct Sketch {
    is_shared: bool,
    /// Of the rows that lack a subject, and so speak for nobody.
    nameless: i64,
    buckets: BTreeMap<u32, i64>,
}

/// What has changed in one window since its figures were released.
#[derive(Debug, Default)]
pub struct Revision {
    /// Whether the window could not be computed.
    pub is_withheld: bool,
    /// Whether it may have changed by who knows how few, so that it can never be corrected.
    is_stale: bool,
    /// By label.
    histories: BTreeMap<u64, History>,
}

#[derive(Debug, Default)]
struct History {
    /// The change since each version, oldest first.
    since: Vec<Change>,
    is_behind: bool,
}

impl Change {
    /// Adds a row that came, with a `sign` of 1, or that went, with -1.
    pub fn add(&mut self, sign: i64, row: (Group, Option<u64>, &[Part]), min_group: MinGroup) {
        let (group, subject, parts) = row;
        for part in parts {
            let id = digest_of([group.id, part.id]);
            let amount =
                (digest_of([id, part.digest, subject.unwrap_or(0)]) as i64).wrapping_mul(sign);
            self.sum = self.sum.wrapping_add(amount);
            let sketch = self.parts.entry(id).or_default();
            match subject {
                Some(subject) => sketch.add(subject as u32, amount, min_group),
                None if min_group.counts_subjects => {
                    sketch.nameless = sketch.nameless.wrapping_add(amount)
                }
                None => sketch.add(digest_of([part.digest]) as u32, sign, min_group),
            }
        }
    }

    fn absorb(&mut self, other: &Self, min_group: MinGroup) {
        self.sum = self.sum.wrapping_add(other.sum);
        for (id, other) in &other.parts {
            let own = self.parts.entry(*id).or_default();
            if other.is_shared {
                own.share(min_group);
            }
            own.nameless = own.nameless.wrapping_add(other.nameless);
            other.buckets.iter().for_each(|(&bucket, &amount)| own.add(bucket, amount, min_group));
        }
        self.parts.retain(|_, sketch| sketch.nameless != 0 || !sketch.buckets.is_empty());
    }

    fn is_safe(&self, min_group: MinGroup) -> bool {
        let has_enough = |sketch: &Sketch| sketch.size(min_group) >= min_group.least;
        self.sum == 0 || min_group.least == 1 || self.parts.values().all(has_enough)
    }
}

impl Sketch {
    fn add(&mut self, member: u32, amount: i64, min_group: MinGroup) {
        let width = min_group.least.saturating_mul(BUCKETS_PER_SUBJECT);
        let bucket = if self.is_shared { (u64::from(member) % width) as u32 } else { member };
        let sum = self.buckets.remove(&bucket).unwrap_or(0).wrapping_add(amount);
        self.buckets.extend((sum != 0).then_some((bucket, sum)));
        if self.buckets.len() as u64 > width {
            self.share(min_group);
        }
    }

    fn share(&mut self, min_group: MinGroup) {
        if !std::mem::replace(&mut self.is_shared, true) {
            let all = std::mem::take(&mut self.buckets);
            all.into_iter().for_each(|(member, amount)| self.add(member, amount, min_group));
        }
    }

    /// At least this many subjects or rows have changed. A row that was replaced counts once.
    fn size(&self, min_group: MinGroup) -> u64 {
        let total = |sign: i64| {
            let counts = self.buckets.values().filter(|count| count.signum() == sign);
            counts.map(|count| count.unsigned_abs()).sum::<u64>()
        };
        if min_group.counts_subjects { self.buckets.len() as u64 } else { total(1).max(total(-1)) }
    }
}

impl History {
    fn is_safe(&self, min_group: MinGroup) -> bool {
        self.since.iter().all(|change| change.is_safe(min_group))
    }

    fn is_as_released(&self) -> bool {
        self.since.last().is_none_or(|change| change.sum == 0)
    }
}

impl Revision {
    /// That of a window which could not be computed when it closed.
    pub fn withheld() -> Self {
        Self { is_withheld: true, ..Self::default() }
    }

    /// That of a window which changed under format 1, or may have since a backup.
    pub fn stale() -> Self {
        Self { is_stale: true, ..Self::default() }
    }

    /// Takes the changes to some labels, of which the view has rows for those that are `shown`.
    /// Returns whether the window must be computed again.
    pub fn note(
        &mut self,
        changes: BTreeMap<u64, Change>,
        shown: &BTreeSet<u64>,
        min_group: MinGroup,
    ) -> bool {
        if self.is_stale {
            return false;
        }
        let mut is_due = false;
        for (label, change) in changes.into_iter().filter(|(_, change)| change.sum != 0) {
            let is_shown = shown.contains(&label);
            is_due |= !is_shown;
            if is_shown || self.histories.contains_key(&label) {
                let first = || History { since: vec![Change::default()], is_behind: false };
                let history = self.histories.entry(label).or_insert_with(first);
                history.since.iter_mut().for_each(|since| since.absorb(&change, min_group));
                history.is_behind = !is_shown || !history.is_as_released();
                is_due |= history.is_behind && history.is_safe(min_group);
            }
        }
        is_due
    }

    /// Given the labels that the window has when it is computed `afresh`, returns those whose rows
    /// in the view are to be replaced with what it has now, which may be nothing.
    pub fn conclude(
        &mut self,
        shown: &BTreeSet<u64>,
        afresh: &BTreeSet<u64>,
        min_group: MinGroup,
    ) -> BTreeSet<u64> {
        self.is_withheld = false;
        let is_new = |label: &&u64| !self.histories.contains_key(label);
        let mut replaced = BTreeSet::from_iter(afresh.difference(shown).filter(is_new).copied());
        for (label, history) in self.histories.iter_mut().filter(|(_, it)| it.is_behind) {
            if !history.is_safe(min_group) {
                history.is_behind = shown.contains(label) || afresh.contains(label);
                continue;
            }
            replaced.insert(*label);
            history.is_behind = false;
            if afresh.contains(label) && !history.is_as_released() {
                history.since.push(Change::default());
            }
            if history.since.len() > MAX_VERSIONS {
                history.since.remove(1);
            }
        }
        replaced
    }

    /// Whether the view differs from what computing the window would give.
    pub fn is_behind(&self) -> bool {
        self.is_withheld
            || self.is_stale
            || self.histories.values().any(|history| history.is_behind)
    }

    /// Whether there is nothing to remember.
    pub fn is_empty(&self) -> bool {
        !self.is_behind() && self.histories.is_empty()
    }
}

fields!(Revision as Record::CORRECTION { is_withheld, is_stale, histories });
fields!(History { since, is_behind });
fields!(Change { sum, parts });
fields!(Sketch { is_shared, nameless, buckets });
