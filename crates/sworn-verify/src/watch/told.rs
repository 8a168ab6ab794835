//! What a watcher was told of each window, so that it can find those that have changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use sworn_query::{FAR, Table};

/// Older windows than this many are forgotten, which bounds the memory at about 10 MB.
pub(super) const MAX_WINDOWS: usize = 1 << 18;

#[derive(Debug, Default)]
pub(super) struct Told {
    /// The sum of the hashes of each one's rows, to which late rows can be added.
    digests: BTreeMap<i128, u64>,
    /// These may have changed. The newest are checked first.
    suspects: Range<i128>,
    /// The last that was forgotten for lack of room,
    forgotten: Option<i128>,
    /// and whether any window may have changed since the watcher was last told of that.
    has_unchecked: bool,
}

impl Told {
    pub(super) fn replace(&mut self, window: i128, table: &Table) {
        self.digests.remove(&window);
        self.add(window, table);
    }

    pub(super) fn add(&mut self, window: i128, table: &Table) {
        let sum = self.digests.entry(window).or_default();
        *sum = sum.wrapping_add(digest(table));
        if self.digests.len() > MAX_WINDOWS {
            self.forgotten = self.forgotten.max(self.digests.pop_first().map(|(old, _)| old));
        }
    }

    pub(super) fn forget(&mut self, window: i128) {
        self.digests.remove(&window);
    }

    /// Suspects those of these windows that have been told of.
    pub(super) fn suspect(&mut self, windows: Range<i128>) {
        let end = self.digests.last_key_value().map_or(-FAR, |(last, _)| windows.end.min(last + 1));
        match self.suspects(0) {
            _ if end <= windows.start => {}
            None => self.suspects = windows.start..end,
            Some(_) => {
                self.suspects = self.suspects.start.min(windows.start)..self.suspects.end.max(end)
            }
        }
    }

    pub(super) fn suspect_all(&mut self) {
        self.suspect(-FAR..FAR);
        self.has_unchecked = self.forgotten.is_some();
    }

    /// The first and the last of the suspects that are within `reach` of the newest.
    pub(super) fn suspects(&self, reach: i128) -> Option<[i128; 2]> {
        let (&last, _) = self.digests.range(self.suspects.clone()).next_back()?;
        self.digests
            .range(self.suspects.start.max(last - reach)..)
            .next()
            .map(|(&first, _)| [first, last])
    }

    /// Takes the newest suspect's present answer, and says whether that is news.
    pub(super) fn recheck(&mut self, window: i128, table: &Table) -> bool {
        self.suspects.end = window;
        self.digests.insert(window, digest(table)) != Some(digest(table))
    }

    pub(super) fn take_unchecked(&mut self) -> Option<i128> {
        self.forgotten.filter(|_| std::mem::take(&mut self.has_unchecked))
    }
}

pub(super) fn digest(table: &Table) -> u64 {
    let hash = |row: &Vec<_>| {
        let mut hasher = DefaultHasher::new();
        row.hash(&mut hasher);
        hasher.finish()
    };
    table.rows.iter().map(hash).fold(0, u64::wrapping_add)
}
