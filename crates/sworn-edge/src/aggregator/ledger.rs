//! What an aggregator must not forget: which reports it has, and which rows are still to go.

use std::collections::{BTreeMap, BTreeSet};

use sworn_cookie::Visits;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::MAX_COLUMNS;
use sworn_types::time::DAY;
use sworn_types::{Batch, Field, Timestamp};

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

    pub(super) fn encode(&self, w: &mut Writer) {
        [self.id, self.last_parcel, self.prepared].into_iter().for_each(|number| w.uint(number));
        w.list(&Vec::from_iter(&self.runs), |((device, number), run), w| {
            [*device, *number, run.next].into_iter().for_each(|number| w.uint(number));
            w.list(&Vec::from_iter(&run.later), |&&number, w| w.uint(number));
            run.newest.encode(w);
        });
        w.list(&Vec::from_iter(&self.parcels), |(stream, parcels), w| {
            w.text(stream);
            w.list(parcels, |Parcel { number, fields, rows }, w| {
                w.uint(*number);
                w.list(fields, Field::encode);
                rows.encode(w);
            });
        });
        w.list(&Vec::from_iter(&self.pairings), |((version, region, key), pairing), w| {
            w.uint(*version);
            w.text(region);
            w.uint(*key);
            pairing.encode(w);
        });
    }

    pub(super) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let most = r.rest().len();
        let run = |r: &mut Reader<'_>| {
            let (key, next) = ((r.uint()?, r.uint()?), r.uint()?);
            Ok((
                key,
                Run {
                    next,
                    later: r.list(most, Reader::uint)?.into_iter().collect(),
                    newest: Timestamp::decode(r)?,
                },
            ))
        };
        let parcel = |r: &mut Reader<'_>| {
            Ok(Parcel {
                number: r.uint()?,
                fields: r.list(MAX_COLUMNS, Field::decode)?,
                rows: Batch::decode(r)?,
            })
        };
        Ok(Self {
            id: r.uint()?,
            last_parcel: r.uint()?,
            prepared: r.uint()?,
            runs: r.list(most, run)?.into_iter().collect(),
            parcels: r
                .list(most, |r| Ok((r.text()?.to_owned(), r.list(most, parcel)?)))?
                .into_iter()
                .collect(),
            pairings: r
                .list(most, |r| {
                    Ok(((r.uint()?, r.text()?.to_owned(), r.uint()?), Pairing::decode(r)?))
                })?
                .into_iter()
                .collect(),
        })
    }
}
