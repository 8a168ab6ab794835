//! What an aggregator must not forget: which reports it has, and which rows are still to go.

use std::collections::{BTreeMap, BTreeSet};

use sworn_cookie::Visits;
use sworn_record::fields;
use sworn_types::Timestamp;
use sworn_types::time::DAY;

use super::Parcel;
use super::pairing::Pairing;

/// A run is forgotten this long after its newest report, and an older report is not taken.
pub(super) const MEMORY: i128 = 30 * DAY;

/// One application's.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    /// Names its bookmarks.
    pub(super) id: u64,
    /// The number of the last parcels. It keeps up with the clock, so that even a ledger that was
    /// restored gives no number twice.
    pub(super) last_parcel: u64,
    /// The version that the streams were last made ready for.
    pub(super) prepared: u64,
    /// By device and run.
    pub(super) runs: BTreeMap<(u64, u64), Run>,
    /// By stream, oldest first.
    pub(super) parcels: BTreeMap<String, Vec<Parcel>>,
    /// By version, region and group.
    pub(super) pairings: BTreeMap<(u64, String, u64), Pairing>,
}

/// The reports that have come from one run of an edge.
#[derive(Debug)]
pub(super) struct Run {
    /// All those numbered below this,
    pub(super) next: u64,
    /// and these.
    later: BTreeSet<u64>,
    newest: Timestamp,
}

impl Ledger {
    /// Notes a report of a run that has had all below `floor` acknowledged. Returns whether it is new.
    pub(super) fn admit(
        &mut self,
        run: (u64, u64),
        number: u64,
        floor: u64,
        time: Timestamp,
    ) -> bool {
        let new = Run { next: floor, later: BTreeSet::new(), newest: time };
        let run = self.runs.entry(run).or_insert(new);
        (run.next, run.newest) = (run.next.max(floor), run.newest.max(time));
        let is_new = number >= run.next && run.later.insert(number);
        run.later = run.later.split_off(&run.next);
        while run.later.remove(&run.next) {
            run.next = run.next.saturating_add(1);
        }
        is_new
    }

    /// Takes one side's visits of a group, and returns those that the other has not reported.
    pub(super) fn pair(
        &mut self,
        group: (u64, String, u64),
        is_switch: bool,
        visits: &Visits,
        deadline: Timestamp,
    ) -> Option<Visits> {
        let mut pairing = self.pairings.remove(&group).unwrap_or_default();
        let news = pairing.add(is_switch, visits, deadline);
        self.pairings.extend((!pairing.is_settled()).then_some((group, pairing)));
        news
    }

    pub(super) fn forget_runs(&mut self, now: Timestamp) {
        self.runs.retain(|_, run| run.newest.nanos() + MEMORY + DAY > now.nanos());
    }

    pub(super) fn waiting_rows(&self) -> usize {
        self.parcels.values().flatten().map(|parcel| parcel.rows.rows()).sum()
    }
}

fields!(Ledger { id, last_parcel, prepared, runs, parcels, pairings });
fields!(Run { next, later, newest });
fields!(Parcel { number, fields, rows });
