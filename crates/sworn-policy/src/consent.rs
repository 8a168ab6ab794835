//! What one subject allows, and from which row on.

use std::ops::Range;
use std::sync::Arc;

use sworn_record::Codec;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::schema::MAX_COLUMNS;
use sworn_types::{Interval, Timestamp};

use crate::purpose::Purpose;

/// The IDs of the columns that a subject releases, in order, if not all.
pub type Released = Option<Arc<[usize]>>;

/// All that is kept about one subject of one stream, apart from the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SubjectRecord {
    /// Oldest first. The newest that bears on a row and a purpose decides.
    consents: Vec<Consent>,
    /// For a purpose or, with none, for all: when it was last refused or given terms. No row that
    /// is dated up to then can consent to it.
    limits: Vec<(Option<Purpose>, Timestamp)>,
    /// The newest time of a row that stated a preference.
    stated: Option<Timestamp>,
    /// The purposes whose consent is to cover earlier rows too, once the stream has had the
    /// backfill with this number.
    awaited: Vec<(Purpose, u64)>,
    /// Whether rows have outlived a retention of its own, and so have tombstones.
    pub has_outlived: bool,
    /// Since an erasure, rows that are dated up to this are turned away.
    pub erased: Option<Timestamp>,
    /// The numbers that its rows had in each view that they have since left, by the view's name.
    pub left: Vec<(String, Range<u64>)>,
}

/// One consent, or the withdrawal of a part of an earlier one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consent {
    /// For what.
    pub purpose: Purpose,
    /// Whether it allows.
    pub is_granted: bool,
    /// The first row number that it covers.
    pub from: u64,
    /// It covers only rows that are dated after this, as it was refused then.
    pub since: Option<Timestamp>,
    /// When it ends, as if it were withdrawn.
    pub until: Option<Timestamp>,
    /// For how long after its arrival it covers a row.
    pub retention: Option<Interval>,
    /// The columns that it releases.
    pub columns: Released,
    /// What gave it.
    pub giver: Giver,
}

/// What gave a consent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Giver {
    /// A statement, or a file of consents.
    #[default]
    Statement,
    /// The row with this number.
    Row(u64),
    /// Format 1 did not say. It is taken to be the first row that it covers, if that agrees to it.
    Unknown,
}

/// What a stored row says of consent.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The row's number.
    pub row: u64,
    /// Its event time.
    pub time: Option<Timestamp>,
    /// What its consent column holds, if anything.
    pub preference: Option<Arc<Preference>>,
}

/// What a row says in its consent column: these purposes, and no others.
#[derive(Debug)]
pub struct Preference {
    pub(crate) wanted: Vec<Purpose>,
    pub(crate) refused: Vec<Purpose>,
}

/// When a row stated a preference.
#[derive(Clone, Copy, Debug)]
pub enum Stated {
    /// At its event time.
    At(Timestamp),
    /// It lacks that, so it may be older than anything.
    Undated,
    /// Its stream has no event times, so the last row to come is the newest. It may still be older
    /// than any statement.
    OnArrival,
}

impl Preference {
    /// The declared purposes that it does not want, or not whole.
    pub fn refused(&self) -> &[Purpose] {
        &self.refused
    }

    fn keeps(&self, consent: &Consent) -> bool {
        !consent.is_granted || self.wanted.iter().any(|purpose| purpose.covers(&consent.purpose))
    }

    /// Whether it could take anything from a record.
    pub fn threatens(&self, record: &SubjectRecord) -> bool {
        !record.consents.iter().all(|consent| self.keeps(consent))
    }
}

impl Consent {
    /// Consent without further terms.
    pub fn new(purpose: Purpose, from: u64) -> Self {
        let (since, until, retention, columns, giver) = Default::default();
        Self { purpose, is_granted: true, from, since, until, retention, columns, giver }
    }

    /// Whether a row would give it, if no earlier row had.
    fn is_given_by(&self, Answer { row, time, preference }: &Answer) -> bool {
        let first = if let Giver::Row(row) = self.giver { row } else { self.from };
        *row >= first
            && (self.since.is_none() || *time > self.since)
            && preference.as_ref().is_some_and(|it| it.keeps(self))
    }

    /// Whether it may have no ground without a row.
    fn rests_on(&self, answer: &Answer) -> bool {
        match self.giver {
            Giver::Statement => false,
            // A refusal that came late may have outdated the row that first gave it.
            Giver::Row(row) => {
                row == answer.row || self.since.is_some() && self.is_given_by(answer)
            }
            Giver::Unknown => self.from == answer.row && self.is_given_by(answer),
        }
    }

    /// Whether it has any further terms.
    pub fn has_terms(&self) -> bool {
        self.until.is_some() || self.retention.is_some() || self.columns.is_some()
    }

    pub(crate) fn encode(&self, w: &mut Writer) {
        self.purpose.encode(w);
        w.flag(self.is_granted);
        w.uint(self.from);
        [self.since, self.until].into_iter().for_each(|time| w.option(time, Timestamp::encode));
        w.option(self.retention, Interval::encode);
        w.option(self.columns.as_ref(), |ids, w| w.list(ids, |&id, w| w.size(id)));
        match self.giver {
            Giver::Statement => w.byte(0),
            Giver::Row(row) => (1u8, row).encode(w),
            Giver::Unknown => w.byte(2),
        }
    }

    pub(crate) fn decode(version: u8, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut this = Self {
            purpose: Purpose::decode(r)?,
            is_granted: r.flag()?,
            from: r.uint()?,
            since: if version > 1 { r.option(Timestamp::decode)? } else { None },
            until: r.option(Timestamp::decode)?,
            retention: r.option(Interval::decode)?,
            columns: r.option(|r| r.list(MAX_COLUMNS, Reader::uint))?.map(Arc::from),
            giver: Giver::Statement,
        };
        this.giver = match (version > 1).then(|| r.byte()).transpose()? {
            None if this.is_granted && !this.has_terms() => Giver::Unknown,
            None | Some(0) => Giver::Statement,
            Some(1) => Giver::Row(r.uint()?),
            Some(2) => Giver::Unknown,
            Some(_) => return Err(Malformed::Invalid("consent")),
        };
        Ok(this)
    }
}

impl SubjectRecord {
    /// Its consents, oldest first.
    pub fn consents(&self) -> &[Consent] {
        &self.consents
    }

    /// The consent under which the row with this number may be used for `purpose`, if any.
    pub fn allows(&self, purpose: &Purpose, row: u64) -> Option<&Consent> {
        // Whoever objects to a part of a purpose has not agreed to the whole of it.
        let bears = |consent: &&Consent| {
            consent.from <= row
                && if consent.is_granted {
                    consent.purpose.covers(purpose)
                } else {
                    consent.purpose.overlaps(purpose)
                }
        };
        self.consents.iter().rfind(bears).filter(|consent| consent.is_granted)
    }

    /// Adds consent. Its end date and retention also replace those given for that purpose before.
    pub fn grant(&mut self, new: Consent, now: Timestamp) {
        if new.has_terms() {
            self.limit(Some(&new.purpose), self.latest(now));
        }
        self.add(new);
    }

    /// Has its consent to a purpose cover earlier rows too, from this backfill on.
    pub fn await_backfill(&mut self, purpose: Purpose, number: u64) {
        self.awaited.retain(|(own, _)| *own != purpose);
        self.awaited.push((purpose, number));
    }

    /// Whether it awaits any backfill.
    pub fn is_awaiting(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// Extends the consents that awaited a backfill up to this one.
    pub fn backfill(&mut self, last: u64) {
        for (purpose, _) in Vec::from_iter(self.awaited.extract_if(.., |(_, own)| *own <= last)) {
            self.add(Consent::new(purpose, 0));
        }
    }

    fn add(&mut self, new: Consent) {
        // What a statement said must be there again if the row is deleted.
        let outlasts = |old: &Consent| old.giver == Giver::Statement && new.giver != old.giver;
        self.consents.retain(|old| {
            outlasts(old) || !(new.purpose.covers(&old.purpose) && old.from >= new.from)
        });
        for old in
            self.consents.iter_mut().filter(|old| old.is_granted && old.purpose == new.purpose)
        {
            (old.until, old.retention) = (new.until, new.retention);
        }
        if self.consents.last().is_none_or(|last| Consent { from: new.from, ..last.clone() } != new)
        {
            self.consents.push(new);
        }
    }

    /// Withdraws consent for a purpose or, with none, for all. That holds for past rows too.
    pub fn withdraw(&mut self, purpose: Option<&Purpose>, now: Timestamp) {
        self.limit(purpose, self.latest(now));
        let Some(purpose) = purpose else { return self.consents.clear() };
        self.consents.retain(|old| !purpose.covers(&old.purpose));
        if self.consents.iter().any(|old| old.is_granted && old.purpose.covers(purpose)) {
            self.consents.push(Consent { is_granted: false, ..Consent::new(purpose.clone(), 0) });
        }
    }

    /// Ends its consents, and turns away its rows that are dated up to `now`.
    pub fn erase(&mut self, now: Timestamp) {
        // The times of its rows go with them.
        (self.limits, self.stated, self.awaited) = Default::default();
        self.withdraw(None, now);
        self.erased = self.erased.max(Some(now));
    }

    /// The time of what is said `now`. That follows every row so far, even from a clock that is fast.
    fn latest(&self, now: Timestamp) -> Timestamp {
        self.stated.map_or(now, |stated| stated.max(now))
    }

    fn limit(&mut self, purpose: Option<&Purpose>, time: Timestamp) {
        match self.limits.iter_mut().find(|(own, _)| own.as_ref() == purpose) {
            Some((_, own)) => *own = time.max(*own),
            None => self.limits.push((purpose.cloned(), time)),
        }
    }

    fn limit_of(&self, purpose: &Purpose) -> Option<Timestamp> {
        let bears = |own: &Option<Purpose>| own.as_ref().is_none_or(|own| own.overlaps(purpose));
        self.limits.iter().filter(|(own, _)| bears(own)).map(|(_, time)| *time).max()
    }

    /// Takes the preference of the row with this number, from that row on. Returns the purposes
    /// that it takes anything from.
    pub fn prefer(
        &mut self,
        preference: &Preference,
        (row, stated): (u64, Stated),
        now: Timestamp,
    ) -> Vec<Purpose> {
        let time = if let Stated::At(time) = stated { Some(time) } else { None };
        // A row from the future must not make every withdrawal look old.
        let is_outdated = time.is_some() && time < self.stated && self.stated <= Some(now);
        let withdrawn = match preference.threatens(self) {
            true if is_outdated => self.refuse_up_to(time, preference),
            true => self.keep_only(preference),
            false => Vec::new(),
        };
        for purpose in &preference.wanted {
            let since = self.limit_of(purpose);
            if (since.is_none() || time > since) && self.allows(purpose, row).is_none() {
                self.add(Consent {
                    since,
                    giver: Giver::Row(row),
                    ..Consent::new(purpose.clone(), row)
                });
            }
        }
        let refused_at = match time {
            Some(time) if is_outdated || withdrawn.is_empty() => Some(time),
            None if matches!(stated, Stated::OnArrival) => None,
            time => Some(self.latest(time.unwrap_or(now))),
        };
        for (purpose, time) in preference.refused.iter().filter_map(|it| Some(it).zip(refused_at)) {
            self.limit(Some(purpose), time);
        }
        self.stated = self.stated.max(time);
        withdrawn
    }

    fn keep_only(&mut self, preference: &Preference) -> Vec<Purpose> {
        let mut withdrawn = Vec::new();
        for old in std::mem::take(&mut self.consents) {
            if preference.keeps(&old) {
                self.consents.push(old);
                continue;
            }
            let parts = preference.wanted.iter().filter(|purpose| old.purpose.covers(purpose));
            self.consents
                .extend(parts.map(|purpose| Consent { purpose: purpose.clone(), ..old.clone() }));
            withdrawn.push(old.purpose);
        }
        withdrawn
    }

    /// A refusal that comes after a newer consent takes only the rows that it would have taken in time.
    fn refuse_up_to(&mut self, time: Option<Timestamp>, preference: &Preference) -> Vec<Purpose> {
        let is_hit = |old: &&mut Consent| {
            let is_refused = preference.refused.iter().any(|own| own.overlaps(&old.purpose));
            is_refused && !preference.keeps(old) && old.since < time
        };
        let narrow = |old: &mut Consent| {
            old.since = time;
            old.purpose.clone()
        };
        self.consents.iter_mut().filter(is_hit).map(narrow).collect()
    }

    /// Whether it could change if a row were deleted.
    pub fn rests_on(&self, answer: &Answer) -> bool {
        answer.time.is_some() && answer.time == self.stated
            || self.consents.iter().any(|consent| consent.rests_on(answer))
    }

    /// Takes back the consent that `deleted` rows gave, up to the first of the `remaining` that gives
    /// it too. Refusals stay. Returns whether any consent ended.
    pub fn retract(&mut self, deleted: &[Answer], remaining: &[Answer]) -> bool {
        let count = self.consents.len();
        self.consents.retain_mut(|consent| {
            if !deleted.iter().any(|answer| consent.rests_on(answer)) {
                return true;
            }
            let givers = remaining.iter().filter(|answer| consent.is_given_by(answer));
            let Some(row) = givers.map(|answer| answer.row).min() else { return false };
            (consent.from, consent.giver) = (consent.from.max(row), Giver::Row(row));
            true
        });
        if !self.consents.iter().any(|consent| consent.is_granted) {
            self.consents.clear();
        }
        // A deleted row must not make a refusal in the corrected file look outdated.
        if deleted.iter().any(|answer| answer.time == self.stated) {
            let stating = remaining.iter().filter(|answer| answer.preference.is_some());
            self.stated = stating.filter_map(|answer| answer.time).max();
        }
        self.consents.len() < count
    }

    /// Dates what format 1, which kept no such times, may have withdrawn before the `upgrade`.
    pub fn date_withdrawals(&mut self, upgrade: Timestamp) {
        if self.limits.is_empty() && (!self.left.is_empty() || self.erased.is_some()) {
            self.limit(None, self.erased.filter(|_| self.consents.is_empty()).unwrap_or(upgrade));
        }
    }

    /// Takes in what format 1 kept under another spelling. Nothing says which of two is the newer,
    /// so a withdrawal in either holds. Returns the record with the consents of both.
    pub fn merge(&mut self, other: Self) -> Self {
        let both =
            Self { consents: [&other.consents[..], &self.consents].concat(), ..self.clone() };
        let spared = |own: &Self, by: &Self| {
            let is_spared = |Consent { purpose, is_granted, .. }: &&Consent| {
                !is_granted
                    || by.limit_of(purpose).is_none()
                    || by.allows(purpose, u64::MAX).is_some()
            };
            Vec::from_iter(own.consents.iter().filter(is_spared).cloned())
        };
        // An erased spelling is met only when it comes again, perhaps long after a new consent.
        let own = if other.erased.is_some() { self.consents.clone() } else { spared(self, &other) };
        self.consents = [spared(&other, self), own].concat();
        other.limits.iter().for_each(|(purpose, time)| self.limit(purpose.as_ref(), *time));
        self.erased = self.erased.max(other.erased);
        self.left.extend(other.left);
        both
    }

    /// Gives the consents that begin past row `first` the numbers that `new` says.
    pub fn renumber(&mut self, first: u64, new: impl Fn(u64) -> u64) {
        for Consent { from, giver, .. } in &mut self.consents {
            let giver = if let Giver::Row(row) = giver { Some(row) } else { None };
            giver.into_iter().chain([from]).filter(|it| **it > first).for_each(|it| *it = new(*it));
        }
    }

    /// Ends the consents whose dates have come, and moves the others past the rows that have
    /// outlived their retention. `arrived_by` gives the number after the last row to have come by
    /// a time. Returns the numbers of the rows that have newly outlived one.
    pub fn age<E>(
        &mut self,
        now: Timestamp,
        arrived_by: impl Fn(Timestamp) -> Result<u64, E>,
    ) -> Result<Range<u64>, E> {
        for place in 0..self.consents.len() {
            let Consent { purpose, until, .. } = self.consents[place].clone();
            if let Some(until) = until.filter(|until| *until <= now) {
                self.limit(Some(&purpose), until);
                self.consents[place] = Consent { is_granted: false, ..Consent::new(purpose, 0) };
            }
        }
        if !self.consents.iter().any(|consent| consent.is_granted) {
            self.consents.clear();
        }
        let (mut first, mut end) = (u64::MAX, 0);
        for consent in &mut self.consents {
            let Some(age) = consent.retention else { continue };
            let floor = arrived_by(now.before(age))?;
            (first, end) = (first.min(consent.from), end.max(floor));
            consent.from = consent.from.max(floor);
        }
        Ok(first.min(end)..end)
    }

    /// When [`age`](Self::age) next has work. `arrival` gives the time at which the subject's first
    /// row from some number on arrived, or the present if there is none.
    pub fn due<E>(
        &self,
        arrival: impl Fn(u64) -> Result<Timestamp, E>,
    ) -> Result<Option<Timestamp>, E> {
        let mut times = Vec::new();
        for consent in &self.consents {
            times.extend(consent.until);
            if let Some(age) = consent.retention {
                times.push(Timestamp::clamped(arrival(consent.from)?.nanos() + age.nanos()));
            }
        }
        Ok(times.into_iter().min())
    }

    /// Writes the record.
    pub fn encode(&self, w: &mut Writer) {
        w.version(Record::CONSENTS);
        w.list(&self.consents, Consent::encode);
        w.option(self.erased, Timestamp::encode);
        self.left.encode(w);
        self.limits.encode(w);
        (self.stated, self.has_outlived).encode(w);
        self.awaited.encode(w);
    }

    /// Reads a record.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let version = r.version(Record::CONSENTS)?;
        let mut this = Self {
            consents: r.list(r.rest().len(), |r| Consent::decode(version, r))?,
            erased: r.option(Timestamp::decode)?,
            left: Codec::decode(r)?,
            ..Self::default()
        };
        if version > 1 {
            this.limits = Codec::decode(r)?;
            (this.stated, this.has_outlived, this.awaited) = Codec::decode(r)?;
        }
        Ok(this)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn purpose(name: &str) -> Purpose {
        name.parse().unwrap()
    }

    #[test]
    fn consent_covers_the_parts_of_a_purpose_until_one_is_withdrawn() {
        let (mut record, now) = (SubjectRecord::default(), Timestamp::default());
        let allowed = |record: &SubjectRecord, row| {
            ["a", "a.b", "a.c", "ab"].map(|name| record.allows(&purpose(name), row).is_some())
        };
        record.grant(Consent::new(purpose("a"), 10), now);
        assert_eq!(
            (allowed(&record, 9), allowed(&record, 10)),
            ([false; 4], [true, true, true, false])
        );
        record.withdraw(Some(&purpose("a.b")), now);
        assert_eq!(allowed(&record, 10), [false, false, true, false]);
        record.grant(Consent::new(purpose("a"), 20), now);
        assert_eq!(
            (allowed(&record, 19), allowed(&record, 20)),
            ([false, false, true, false], [true, true, true, false])
        );
        record.withdraw(Some(&purpose("a")), now);
        assert_eq!(record.consents(), []);
    }
}
