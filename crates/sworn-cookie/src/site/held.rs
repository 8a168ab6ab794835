//! Rows that wait at the aggregator until they can no longer be told from others.
//!
//! A row that left at once could be paired with the same second's row of `pages`. So these get the
//! time of their day's start, and leave as [`Hold`] says.

use std::collections::{BTreeMap, BTreeSet};

use sworn_record::{Codec, fields, variants};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::time::MINUTE;
use sworn_types::{Field, Timestamp, Type, Value};

use crate::identifier::OTHER;
use crate::row::Row;
use crate::task::Hold;

/// With this many groups in all, the largest day ends early.
const MAX_GROUPS: usize = 1 << 18;
/// A day waits this long past its end, or past its first report, for the rest.
const GRACE: i128 = MINUTE;
/// What waits may be this many times less than what has left, so a busy day has few rows.
const BATCH_SHARE: u64 = 64;
const CROWD_SHARE: u64 = 8;

/// One application's.
#[derive(Debug, Default)]
pub struct Held {
    days: BTreeMap<DayOf, Day>,
    /// The groups that have changed since [`write`](Self::write).
    changed: BTreeMap<DayOf, BTreeSet<Key>>,
}

/// A stream, and the start of a day.
type DayOf = (String, Timestamp);
/// The texts of a row, which come before its numbers.
type Key = Vec<Option<String>>;

#[derive(Debug)]
struct Day {
    hold: Hold,
    fields: Vec<Field>,
    due: Timestamp,
    groups: BTreeMap<Key, Group>,
}

#[derive(Clone, Debug, Default)]
struct Group {
    newer: Sums,
    /// A whole batch, which stays so that the day's last is not a small one.
    older: Sums,
    /// The weight of what has left.
    released: u64,
}

/// Empty if nothing waits.
#[derive(Clone, Debug, Default)]
struct Sums(Vec<Option<i64>>);

impl Held {
    /// Takes a row of a `day`, without its time. Its stream has these `fields`.
    pub fn add(
        &mut self,
        (stream, fields, hold): (&str, &[Field], Hold),
        [start, end]: [Timestamp; 2],
        row: Row,
        now: Timestamp,
    ) {
        let (id, due) =
            ((stream.to_owned(), start), Timestamp::clamped(end.max(now).nanos() + GRACE));
        let new = || Day { hold, fields: fields.to_vec(), due, groups: BTreeMap::new() };
        let texts = fields.iter().filter(|field| field.ty == Type::Text).count();
        let (key, numbers) = row.split_at(texts.min(row.len()));
        let key = Key::from_iter(key.iter().map(|it| (!it.is_null()).then(|| it.to_string())));
        let number = |it: &Value| if let Value::Integer(own) = *it { Some(own) } else { None };
        let day = self.days.entry(id.clone()).or_insert_with(new);
        let sums = Sums(numbers.iter().map(number).collect());
        day.groups.entry(key.clone()).or_default().newer.add(&sums);
        self.changed.entry(id).or_default().insert(key);
    }

    /// Hands `store` each row that may leave, with its stream and that one's fields. Returns
    /// whether a day has ended, which only a whole [`write`](Self::write) records.
    pub fn release(&mut self, now: Timestamp, mut store: impl FnMut(&str, &[Field], Row)) -> bool {
        let mut emit = |(stream, start): &DayOf, fields: &[Field], (key, sums): (Key, Sums)| {
            let key = key.into_iter().map(|text| text.map_or(Value::Null, Value::Text));
            let sums = sums.0.into_iter().map(|sum| sum.map_or(Value::Null, Value::Integer));
            store(
                stream,
                fields,
                [Value::Timestamp(*start)].into_iter().chain(key).chain(sums).collect(),
            );
        };
        for (id, changed) in &mut self.changed {
            let Some(day) = self.days.get_mut(id) else { continue };
            day.take_ready(changed).into_iter().for_each(|row| emit(id, &day.fields, row));
        }
        if self.len() > MAX_GROUPS {
            self.days
                .values_mut()
                .max_by_key(|day| day.groups.len())
                .into_iter()
                .for_each(|day| day.due = now);
        }
        let ended = Vec::from_iter(self.days.extract_if(.., |_, day| day.due <= now));
        for (id, day) in &ended {
            day.rest().into_iter().for_each(|row| emit(id, &day.fields, row));
        }
        !ended.is_empty()
    }

    /// How many groups it has.
    #[expect(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.days.values().map(|day| day.groups.len()).sum()
    }

    /// Writes all of it if it `is_whole`, and otherwise what has changed since the last time.
    pub fn write(&mut self, is_whole: bool, w: &mut Writer) {
        let changed = std::mem::take(&mut self.changed);
        let part = |(id, keys): (DayOf, BTreeSet<Key>)| {
            let day = self.days.get(&id)?;
            let groups =
                keys.into_iter().filter_map(|key| day.groups.get(&key).map(|it| (key, it.clone())));
            Some((id, Day { fields: day.fields.clone(), groups: groups.collect(), ..*day }))
        };
        match is_whole {
            true => self.days.encode(w),
            false => BTreeMap::from_iter(changed.into_iter().filter_map(part)).encode(w),
        }
    }

    /// Takes in what one [`write`](Self::write) gave.
    pub fn read(&mut self, r: &mut Reader<'_>) -> Result<(), Malformed> {
        for (id, mut day) in BTreeMap::<DayOf, Day>::decode(r)? {
            let changes = std::mem::take(&mut day.groups);
            self.days.entry(id).or_insert(day).groups.extend(changes);
        }
        Ok(())
    }
}

impl Day {
    /// The rows that can leave before it ends. Those that it touches join the `changed`.
    fn take_ready(&mut self, changed: &mut BTreeSet<Key>) -> Vec<(Key, Sums)> {
        let (weight, mut rows) = (self.hold.weight(), Vec::new());
        match self.hold {
            Hold::Batches(least) => {
                let total = |of: &dyn Fn(&Group) -> u64| {
                    self.groups.values().map(of).fold(0, u64::saturating_add)
                };
                let (newer, released) =
                    (total(&|it| it.newer.at(weight)), total(&|it| it.released));
                if newer >= least.max(released / BATCH_SHARE) {
                    for (key, group) in &mut self.groups {
                        let batch =
                            std::mem::replace(&mut group.older, std::mem::take(&mut group.newer));
                        group.released = group.released.saturating_add(batch.at(weight));
                        rows.extend((!batch.0.is_empty()).then(|| (key.clone(), batch)));
                        changed.insert(key.clone());
                    }
                }
            }
            Hold::Crowds(least, _) => {
                for key in &*changed {
                    let Some(group) = self.groups.get_mut(key) else { continue };
                    if group.newer.at(weight) >= least.max(group.released / CROWD_SHARE) {
                        group.released = group.released.saturating_add(group.newer.at(weight));
                        rows.push((key.clone(), std::mem::take(&mut group.newer)));
                    }
                }
            }
        }
        rows
    }

    /// All that has not left. A rare group loses its last column, or else the one before that, or
    /// else all that it can lose: whichever first puts it in a crowd.
    fn rest(&self) -> BTreeMap<Key, Sums> {
        let (mut rows, mut rare) = (BTreeMap::<Key, Sums>::new(), Vec::new());
        let (least, kept) = match self.hold {
            Hold::Batches(_) => (0, 0),
            Hold::Crowds(least, kept) => (least, kept),
        };
        for (key, Group { newer, older, released }) in &self.groups {
            let mut sums = newer.clone();
            sums.add(older);
            match released.saturating_add(sums.at(self.hold.weight())) >= least {
                _ if sums.0.is_empty() => {}
                true => rows.entry(key.clone()).or_default().add(&sums),
                false => rare.push((key, sums)),
            }
        }
        let width = rare.first().map_or(0, |(key, _)| key.len());
        let alone = (kept..width).rev().map(|place| (place..place + 1, least));
        for (lost, least) in alone.chain([(kept..width, 0)]) {
            let masked = |key: &Key| {
                let mut key = key.clone();
                key.iter_mut()
                    .take(lost.end)
                    .skip(lost.start)
                    .flatten()
                    .for_each(|it| *it = OTHER.into());
                key
            };
            let mut merged = BTreeMap::<Key, Sums>::new();
            rare.iter().for_each(|(key, sums)| merged.entry(masked(key)).or_default().add(sums));
            merged.retain(|_, sums| sums.at(self.hold.weight()) >= least);
            rare.retain(|(key, _)| !merged.contains_key(&masked(key)));
            merged.into_iter().for_each(|(key, sums)| rows.entry(key).or_default().add(&sums));
        }
        rows
    }
}

impl Hold {
    /// The place of the number that says how many a row hides among.
    fn weight(self) -> usize {
        usize::from(matches!(self, Self::Batches(_)))
    }
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), None);
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            *own = own.iter().chain(other).copied().reduce(i64::saturating_add);
        }
    }

    fn at(&self, place: usize) -> u64 {
        self.0.get(place).copied().flatten().unwrap_or(0).try_into().unwrap_or(0)
    }
}

fields!(Day { hold, fields, due, groups });
fields!(Group { newer, older, released });
sworn_record::codec!(Sums, |Sums(sums), w| sums.encode(w), |r| Codec::decode(r).map(Self));
variants!(Hold, "hold", { 0 => Batches(least), 1 => Crowds(least, kept) });
