//! What one subject allows, and from which row on.

use std::ops::Range;
use std::sync::Arc;

use sworn_query::codec::{Malformed, Reader, Writer};
use sworn_query::schema::MAX_COLUMNS;
use sworn_query::{Interval, Timestamp, Value};

use crate::policy::Policy;
use crate::purpose::Purpose;

const VERSION: u8 = 1;

/// The IDs of the columns that a subject releases, in order, if not all.
pub type Released = Option<Arc<[usize]>>;

/// All that is kept about one subject of one stream, apart from the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Oldest first. The newest that bears on a row and a purpose decides.
    consents: Vec<Consent>,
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
    /// When it ends, as if it were withdrawn.
    pub until: Option<Timestamp>,
    /// For how long after its arrival it covers a row.
    pub retention: Option<Interval>,
    /// The columns that it releases.
    pub columns: Released,
}

impl Consent {
    /// Consent without further terms.
    pub fn new(purpose: Purpose, from: u64) -> Self {
        Self { purpose, is_granted: true, from, until: None, retention: None, columns: None }
    }

    /// Whether it has any further terms.
    pub fn has_terms(&self) -> bool {
        self.until.is_some() || self.retention.is_some() || self.columns.is_some()
    }

    pub(crate) fn encode(&self, w: &mut Writer) {
        self.purpose.encode(w);
        w.flag(self.is_granted);
        w.uint(self.from);
        w.option(self.until, Timestamp::encode);
        w.option(self.retention, Interval::encode);
        w.option(self.columns.as_ref(), |ids, w| w.list(ids, |&id, w| w.size(id)));
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            purpose: Purpose::decode(r)?,
            is_granted: r.flag()?,
            from: r.uint()?,
            until: r.option(Timestamp::decode)?,
            retention: r.option(Interval::decode)?,
            columns: r.option(|r| r.list(MAX_COLUMNS, Reader::uint))?.map(Arc::from),
        })
    }
}

impl Standing {
    /// Its consents, oldest first.
    pub fn consents(&self) -> &[Consent] {
        &self.consents
    }

    /// The columns of a row that may be used for `purpose`, unless none may.
    pub fn allows(&self, purpose: &Purpose, row: u64) -> Option<Released> {
        // Whoever objects to a part of a purpose has not agreed to the whole of it.
        let bears = |consent: &&Consent| {
            consent.from <= row
                && if consent.is_granted {
                    consent.purpose.covers(purpose)
                } else {
                    consent.purpose.overlaps(purpose)
                }
        };
        self.consents
            .iter()
            .rfind(bears)
            .filter(|consent| consent.is_granted)
            .map(|consent| consent.columns.clone())
    }

    /// Adds consent. Its end date and retention also replace those given for that purpose before.
    pub fn grant(&mut self, new: Consent) {
        self.consents.retain(|old| !(new.purpose.covers(&old.purpose) && old.from >= new.from));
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
    pub fn withdraw(&mut self, purpose: Option<&Purpose>) {
        let Some(purpose) = purpose else { return self.consents.clear() };
        self.consents.retain(|old| !purpose.covers(&old.purpose));
        if self.consents.iter().any(|old| old.is_granted && old.purpose.covers(purpose)) {
            self.consents.push(Consent { is_granted: false, ..Consent::new(purpose.clone(), 0) });
        }
    }

    /// Takes the preference in a row's own column: from that row on, these purposes and no others.
    /// Returns those that it withdraws.
    pub fn prefer(&mut self, preference: &Value, row: u64, policy: &Policy) -> Vec<Purpose> {
        let wanted: Vec<Purpose> = match preference {
            Value::Boolean(agrees) => policy.asking_at(row).filter(|_| *agrees).cloned().collect(),
            Value::Text(list) if !list.trim().is_empty() => {
                let named = list.split([',', ';', '|', ' ']).filter_map(|name| name.parse().ok());
                named
                    .filter(|named| policy.asking_at(row).any(|declared| declared.overlaps(named)))
                    .collect()
            }
            _ => return Vec::new(),
        };
        let (before, mut withdrawn) = (std::mem::take(&mut self.consents), Vec::new());
        for old in before {
            if !old.is_granted || wanted.iter().any(|purpose| purpose.covers(&old.purpose)) {
                self.consents.push(old);
                continue;
            }
            let parts = wanted.iter().filter(|purpose| old.purpose.covers(purpose));
            self.consents
                .extend(parts.map(|purpose| Consent { purpose: purpose.clone(), ..old.clone() }));
            withdrawn.push(old.purpose);
        }
        for purpose in wanted {
            if self.allows(&purpose, row).is_none() {
                self.grant(Consent::new(purpose, row));
            }
        }
        withdrawn
    }

    /// Gives the consents that begin past row `first` the numbers that `new` says.
    pub fn renumber(&mut self, first: u64, new: impl Fn(u64) -> u64) {
        self.consents
            .iter_mut()
            .filter(|consent| consent.from > first)
            .for_each(|consent| consent.from = new(consent.from));
    }

    /// Ends the consents whose dates have come, and moves the others past the rows that have
    /// outlived their retention. `arrived_by` gives the number after the last row to have come by
    /// a time. Returns the number below which rows have outlived a retention.
    pub fn age<E>(
        &mut self,
        now: Timestamp,
        arrived_by: impl Fn(Timestamp) -> Result<u64, E>,
    ) -> Result<u64, E> {
        self.consents
            .iter_mut()
            .filter(|consent| consent.until.is_some_and(|until| until <= now))
            .for_each(|consent| {
                *consent = Consent { is_granted: false, ..Consent::new(consent.purpose.clone(), 0) }
            });
        if !self.consents.iter().any(|consent| consent.is_granted) {
            self.consents.clear();
        }
        let mut outlived = 0;
        for consent in &mut self.consents {
            let floor = consent.retention.map_or(Ok(0), |age| arrived_by(now.before(age)))?;
            (consent.from, outlived) = (consent.from.max(floor), outlived.max(floor));
        }
        Ok(outlived)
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

    /// Writes the standing.
    pub fn encode(&self, w: &mut Writer) {
        w.byte(VERSION);
        w.list(&self.consents, Consent::encode);
        w.option(self.erased, Timestamp::encode);
        w.list(&self.left, |(view, rows), w| {
            w.text(view);
            [rows.start, rows.end].into_iter().for_each(|row| w.uint(row));
        });
    }

    /// Reads a standing.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.version("standing", VERSION)?;
        Ok(Self {
            consents: r.list(r.rest().len(), Consent::decode)?,
            erased: r.option(Timestamp::decode)?,
            left: r.list(r.rest().len(), |r| Ok((r.text()?.to_owned(), r.uint()?..r.uint()?)))?,
        })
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
        let mut standing = Standing::default();
        let allowed = |standing: &Standing, row| {
            ["a", "a.b", "a.c", "ab"].map(|name| standing.allows(&purpose(name), row).is_some())
        };
        standing.grant(Consent::new(purpose("a"), 10));
        assert_eq!(
            (allowed(&standing, 9), allowed(&standing, 10)),
            ([false; 4], [true, true, true, false])
        );
        standing.withdraw(Some(&purpose("a.b")));
        assert_eq!(allowed(&standing, 10), [false, false, true, false]);
        standing.grant(Consent::new(purpose("a"), 20));
        assert_eq!(
            (allowed(&standing, 19), allowed(&standing, 20)),
            ([false, false, true, false], [true, true, true, false])
        );
        standing.withdraw(Some(&purpose("a")));
        assert_eq!(standing, Standing::default());
    }
}
