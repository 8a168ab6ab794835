//! Turning one period's tables into reports.

use std::collections::BTreeMap;

use sworn_cookie::blind::Sum;
use sworn_cookie::{Counters, Entry, Groups, Report, Row, Visits, decode_row, encode_row};
use sworn_types::{Timestamp, Value};

use super::meter::{Seen, Tally};
use super::outbox::{Change, Held, Outbox, Place};
use crate::config::Rules;

/// Past this many, a sum of too few cookies is given up at once.
const MAX_HELD: usize = 1 << 14;

/// What a device has to say at the end of a period.
pub(super) struct Cut<'a> {
    outbox: &'a Outbox<'a>,
    now: Timestamp,
    /// By the version whose tasks they are for.
    drafts: BTreeMap<u64, Draft>,
    /// The sums that this period has touched, each with the fewest cookies that may leave.
    sums: BTreeMap<Place, (Held, u32)>,
}

#[derive(Default)]
struct Draft {
    counters: Counters,
    groups: Groups,
    sums: Vec<(Row, Sum)>,
    visits: BTreeMap<u64, Visits>,
}

impl<'a> Cut<'a> {
    pub(super) fn new(outbox: &'a Outbox<'a>, now: Timestamp) -> Self {
        Self { outbox, now, drafts: BTreeMap::new(), sums: BTreeMap::new() }
    }

    pub(super) fn count(&mut self, version: u64, counters: &Counters) {
        if *counters != Counters::default() {
            self.drafts.entry(version).or_default().counters.merge(counters);
        }
    }

    /// Runs the tasks of `rules` on a table.
    pub(super) fn add(&mut self, rules: &Rules, tally: Tally) {
        let (version, app) = (rules.live.number, &rules.live.app);

        for ((version, key), visits) in &tally.visits {
            self.drafts.entry(*version).or_default().visits.entry(*key).or_default().merge(visits);
        }
        for (bytes, count) in tally.hits {
            let (hit, draft) =
                (decode_row(&bytes).unwrap_or_default(), self.drafts.entry(version).or_default());
            for (place, named) in app.all_tasks().enumerate().skip(app.tasks.len()) {
                draft.groups.add(place, &named.task, &hit, count);
            }
        }
        for (bytes, Seen { plain, sums }) in tally.rows {
            let mut row = decode_row(&bytes).unwrap_or_default();
            let blind = sums.iter().map(|sum| u64::from(sum.cookies())).sum::<u64>();
            let groups = &mut self.drafts.entry(version).or_default().groups;
            let token = match row.pop() {
                Some(Value::Integer(number)) => rules.version(number as u64).ok(),
                _ => None,
            };
            let has_token = |stream: &str| {
                token.is_some_and(|own| {
                    own.app.packing.tasks.iter().any(|&place| own.app.tasks[place].stream == stream)
                })
            };
            for (place, named) in app.tasks.iter().enumerate().filter(|it| !has_token(&it.1.stream))
            {
                let count = plain + if named.reads_features { 0 } else { blind };
                groups.add(place, &named.task, &row, count);
            }
            // Each cookie goes into one sum alone, so that no two can be subtracted.
            let needed = |(id, value): (usize, &Value)| {
                let mut tasks = app.tasks.iter().filter(|named| named.reads_features);
                if tasks.any(|named| named.task.use_of(id).is_some()) {
                    value.clone()
                } else {
                    Value::Null
                }
            };
            for sum in sums {
                self.gather(rules, row.iter().enumerate().map(needed).collect(), sum);
            }
        }
    }

    fn gather(&mut self, rules: &Rules, row: Row, sum: Sum) {
        let (app, place) = (&rules.live.app, (rules.live.number, sum.version, encode_row(&row)));
        let earlier = self.sums.remove(&place).map(|(held, _)| held);
        let earlier = earlier.or_else(|| self.outbox.held.get(&place).cloned());
        let key = rules.version(sum.version).ok().and_then(|version| version.keys.public());
        let held = match earlier.zip(key) {
            Some((mut held, key)) => {
                let full = held.sum.add(sum, key).map(|full| (row, full));
                self.drafts.entry(place.0).or_default().sums.extend(full);
                held
            }
            None if self.outbox.held.len() + self.sums.len() >= MAX_HELD => {
                Held { sum, due: self.now }
            }
            None => Held {
                sum,
                due: Timestamp::clamped(self.now.nanos() + app.hold.as_nanos() as i128),
            },
        };
        self.sums.insert(place, (held, app.min_batch));
    }

    /// The reports of the period that began at `time`, and the sums that stay behind.
    pub(super) fn finish(mut self, time: Timestamp) -> Change {
        let mut change = Change::default();
        for (place, held) in self.outbox.held.iter().filter(|(_, held)| held.due <= self.now) {
            self.sums.entry(place.clone()).or_insert((held.clone(), u32::MAX));
        }
        for (place, (mut held, least)) in self.sums {
            let is_small = held.sum.cookies() < least;
            if is_small && held.due > self.now {
                change.held.insert(place, Some(held));
                continue;
            }
            let draft = self.drafts.entry(place.0).or_default();
            if is_small {
                held.sum.withhold();
            }
            draft.sums.push((decode_row(&place.2).unwrap_or_default(), held.sum));
            change.held.insert(place, None);
        }
        for (version, Draft { counters, groups, sums, visits }) in self.drafts {
            let mut entries = Vec::from_iter(groups.finish().map(Entry::Group));
            entries.extend(sums.into_iter().map(|(row, sum)| Entry::Blind(row, sum)));
            entries.extend(visits.into_iter().map(|(key, visits)| Entry::Visits(key, visits)));
            let (run, number) = (self.outbox.run, self.outbox.next + change.reports.len() as u64);
            change.reports.extend(Report { run, number, time, version, counters, entries }.split());
        }
        change
    }
}
