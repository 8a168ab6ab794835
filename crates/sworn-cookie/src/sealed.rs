//! Sealed cookies, which an edge can read. Visitors with equal features hold equal bytes.

use sworn_types::Timestamp;
use sworn_types::codec::Writer;
use sworn_types::time::DAY;

use crate::envelope::{Envelope, Flaw};
use crate::feature::{Feature, Features};
use crate::secret::Secret;

/// All that a sealed cookie holds. That it exists is the consent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visitor {
    /// What the origin has set.
    pub features: Features,
    /// The day of the last visit, if some task counts visitors.
    pub last_seen: Option<Day>,
}

/// A day, counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub u16);

impl Day {
    /// The one that has this time in UTC.
    pub fn of(time: Timestamp) -> Self {
        Self((time.nanos() / DAY).clamp(1, u16::MAX.into()) as u16)
    }

    /// The first of its month.
    pub fn month(self) -> Self {
        let day = Timestamp::clamped(i128::from(self.0) * DAY).civil().day();
        Self(self.0.saturating_sub(day as u16 - 1))
    }
}

impl Visitor {
    /// The value of its cookie, under one version's schema and key.
    pub fn seal(&self, version: u64, schema: &[Feature], key: &Secret) -> String {
        let message = Writer::collect(|w| {
            w.raw(&self.last_seen.map_or(0, |day| day.0).to_le_bytes());
            self.features.encode(schema, w);
        });
        Envelope::write(version, |w| w.raw(&key.seal(&w.0, &message)))
    }

    /// Opens a cookie with the schema and key of the version that it names.
    pub fn open(cookie: &Envelope, schema: &[Feature], key: &Secret) -> Result<Self, Flaw> {
        let (head, body) = cookie.split(0)?;
        let message = key.open(head, body).ok_or(Flaw::Forged)?;
        let (day, features) = message.split_first_chunk().ok_or(Flaw::OutOfRange)?;
        Ok(Self {
            features: Features::decode(schema, features).ok_or(Flaw::OutOfRange)?,
            last_seen: Some(Day(u16::from_le_bytes(*day))).filter(|day| day.0 > 0),
        })
    }
}
