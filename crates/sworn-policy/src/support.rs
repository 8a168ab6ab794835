//! Whether enough subjects stand behind each group of a view of statistics.

use foldhash::{HashMap, HashSet};
use sworn_query::statistics::{Group, Part};

/// How many must stand behind anything that a view of statistics releases.
#[derive(Clone, Copy, Debug)]
pub struct MinGroup {
    /// The view's `min_group`.
    pub least: u64,
    /// Whether subjects are counted, or else rows.
    pub counts_subjects: bool,
}

/// Who is in each part of some groups, as far as `min_group`.
pub struct Support {
    min_group: MinGroup,
    parts: HashMap<(Group, u64), Members>,
}

#[derive(Default)]
struct Members {
    is_case: bool,
    rows: u64,
    /// In order.
    subjects: Vec<u64>,
}

impl Support {
    /// That of no rows.
    pub fn new(min_group: MinGroup) -> Self {
        Self { min_group, parts: HashMap::default() }
    }

    /// Adds a row.
    pub fn add(&mut self, group: Group, subject: Option<u64>, parts: &[Part]) {
        for part in parts {
            let Members { is_case, rows, subjects } =
                self.parts.entry((group, part.id)).or_default();
            (*is_case, *rows) = (part.is_case, *rows + 1);
            if let Some(subject) =
                subject.filter(|_| (subjects.len() as u64) < self.min_group.least)
                && let Err(place) = subjects.binary_search(&subject)
            {
                subjects.insert(place, subject);
            }
        }
    }

    /// The groups with a part that is too small. A view that `has_counter` counts by that in
    /// place of rows, though it cannot tell how many meet a condition, and never in place of subjects.
    pub(crate) fn lacking(self, has_counter: bool) -> HashSet<Group> {
        let MinGroup { least, counts_subjects } = self.min_group;
        let is_small = |members: &Members| match counts_subjects {
            true => least > 1 && (members.subjects.len() as u64) < least,
            false => members.rows < least && (members.is_case || !has_counter),
        };
        self.parts.iter().filter(|(_, it)| is_small(it)).map(|((group, _), _)| *group).collect()
    }
}
