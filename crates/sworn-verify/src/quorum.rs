//! The witnesses that a reader demands. Each cosigns only one history of a log.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::VerifyingKey;
use sworn_types::Timestamp;
use sworn_types::time::SECOND;

use crate::error::{Stale, VerifyError};
use crate::head::{MAX_LEAD, SignedHead};
use crate::key::decode_key;
use crate::note::{self, Scheme};
use crate::rejection::Rejection;

/// Some witnesses, of which a number must have cosigned a checkpoint. The default demands none.
#[derive(Clone, Debug, Default)]
pub struct Quorum {
    witnesses: Vec<WitnessKey>,
    needed: usize,
}

/// A quorum that would count one witness twice, or could never be met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum InvalidQuorum {
    #[error("one witness is named twice")]
    Repeated,
    #[error("a quorum of {0} needs as many witnesses")]
    TooFew(usize),
}

impl Quorum {
    /// Demands `needed` of `witnesses`.
    pub fn new(witnesses: Vec<WitnessKey>, needed: usize) -> Result<Self, InvalidQuorum> {
        let is_repeat = |(place, key): (usize, &WitnessKey)| {
            witnesses[..place].iter().any(|other| other.is_same(key))
        };
        if witnesses.iter().enumerate().any(is_repeat) {
            Err(InvalidQuorum::Repeated)
        } else if needed > witnesses.len() {
            Err(InvalidQuorum::TooFew(needed))
        } else {
            Ok(Self { witnesses, needed })
        }
    }

    /// Its witnesses, and how many of them it demands.
    pub fn demands(&self) -> (&[WitnessKey], usize) {
        (&self.witnesses, self.needed)
    }

    /// A publisher can show one reader an old state under a new heartbeat, but cannot make the
    /// witnesses say that it is still the newest. So their times count against `max_age` too.
    pub fn check(
        &self,
        SignedHead { head, claim }: &SignedHead,
        now: Timestamp,
        max_age: Option<Duration>,
    ) -> Result<(), VerifyError> {
        let times = self.witnesses.iter().filter_map(|it| it.time_of(&head.checkpoint));
        self.check_times(&claim.state.name, times.collect(), now, max_age)
    }

    fn check_times(
        &self,
        log: &str,
        mut times: Vec<Timestamp>,
        now: Timestamp,
        max_age: Option<Duration>,
    ) -> Result<(), VerifyError> {
        let Some(place) = self.needed.checked_sub(1) else { return Ok(()) };
        let (log, found, needed) = (log.to_owned(), times.len(), self.needed);
        if found < needed {
            return Err(Rejection::Unwitnessed { log, found, needed }.into());
        }
        times.retain(|time| time.since(now) <= MAX_LEAD);
        times.sort_by(|a, b| b.cmp(a));
        match (times.get(place).map(|&time| now.since(time)), max_age) {
            (None, _) => Err(Stale::FutureCosignature(log).into()),
            (Some(age), Some(limit)) if age > limit => {
                Err(Stale::OldCosignature { log, age, limit }.into())
            }
            _ => Ok(()),
        }
    }
}

/// A witness's public key. It is written as a signed-note verifier key for `cosignature/v1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WitnessKey {
    name: String,
    key: VerifyingKey,
}

/// Text that is not a witness's key, or not a name for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a witness's key looks like NAME+1a2b3c4d+BA…, with no space or plus in the name")]
pub struct InvalidWitness;

impl WitnessKey {
    /// The key of the witness that has this name.
    pub fn new(name: &str, key: VerifyingKey) -> Result<Self, InvalidWitness> {
        let is_barred = |c: char| c == '+' || c.is_whitespace() || c.is_control();
        let is_name = (1..=256).contains(&name.len()) && !name.contains(is_barred);
        is_name.then(|| Self { name: name.to_owned(), key }).ok_or(InvalidWitness)
    }

    /// The name under which it cosigns.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether both are one key, whatever their names.
    pub fn is_same(&self, other: &Self) -> bool {
        self.key == other.key
    }

    /// Whether this witness cosigned the checkpoint in `note`.
    pub fn has_cosigned(&self, note: &[u8]) -> bool {
        self.time_of(note).is_some()
    }

    /// When it did, by its own clock.
    pub fn time_of(&self, note: &[u8]) -> Option<Timestamp> {
        let (_, seconds) = note::open(note, &self.name, Scheme::Timestamped, &self.key)?;
        Some(Timestamp::clamped(i128::from(seconds?) * SECOND))
    }
}

impl FromStr for WitnessKey {
    type Err = InvalidWitness;

    fn from_str(text: &str) -> Result<Self, InvalidWitness> {
        let [name, _, key] = Vec::from_iter(text.trim().splitn(3, '+'))[..] else {
            return Err(InvalidWitness);
        };
        let key = decode_key(key, &[Scheme::Timestamped as u8]).ok_or(InvalidWitness)?;
        let key = Self::new(name, key)?;
        (key.to_string() == text.trim()).then_some(key).ok_or(InvalidWitness)
    }
}

impl fmt::Display for WitnessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = note::key_id(&self.name, Scheme::Timestamped, &self.key);
        let key = [&[Scheme::Timestamped as u8], &self.key.as_bytes()[..]].concat();
        write!(f, "{}+{id:08x}+{}", self.name, BASE64_STANDARD.encode(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cosignatures_of_the_right_age_make_a_quorum() {
        let at = |seconds: i128| Timestamp::clamped((1_000_000 + seconds) * SECOND);
        let judge = |times: &[i128], limit: Option<u64>| {
            let (quorum, times) =
                (Quorum { witnesses: Vec::new(), needed: 2 }, times.iter().copied().map(at));
            let limit = limit.map(Duration::from_secs);
            quorum.check_times("s", times.collect(), at(0), limit)
        };
        assert_eq!(judge(&[-900, -60, 60], Some(60)), Ok(()));
        assert!(matches!(judge(&[0, -61], Some(60)), Err(VerifyError::Stale(_))));
        assert!(matches!(judge(&[0, 61], Some(60)), Err(VerifyError::Stale(_))));
        assert!(matches!(judge(&[0], Some(60)), Err(VerifyError::Rejected(_))));
        assert_eq!(judge(&[-900, -900], None), Ok(()));
    }
}
