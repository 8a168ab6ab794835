//! Blind cookies, which an edge adds up and cannot read.
//!
//! The body of one is Paillier ciphertexts of its [`Slots`], then its features sealed for the
//! sidecar, then a tag for the edge. Ciphertexts are malleable, so the tag covers all the rest.

use fast_paillier::backend::Integer;
use sworn_types::codec::{Malformed, Reader, Writer};

use crate::app::App;
use crate::envelope::{Envelope, Flaw};
use crate::feature::Features;
use crate::groups::Groups;
use crate::paillier::CIPHERTEXT_BYTES;
pub use crate::paillier::{Blinding, PrivateKey, PublicKey};
use crate::row::Row;
use crate::secret::Secret;
use crate::slots::MAX_PLAINTEXTS;
pub use crate::slots::{MAX_BATCH, Slots};

/// The keys with which a sidecar makes and reads one version's cookies.
#[derive(Clone, Copy, Debug)]
pub struct Issuer<'a> {
    /// The number of the version.
    pub version: u64,
    /// What it says.
    pub app: &'a App,
    /// Its Paillier key.
    pub public: &'a PublicKey,
    /// The key of the features, which no edge has.
    pub own: &'a Secret,
    /// The key of the tag.
    pub tag: &'a Secret,
}

/// The sum of some cookies of one version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    /// The number of that version.
    pub version: u64,
    cookies: u32,
    /// Empty once it is withheld.
    ciphertexts: Vec<Integer>,
}

impl Issuer<'_> {
    /// The value of a cookie. It spends one blinding for each of the slots' plaintexts.
    pub fn issue(&self, features: &Features, blindings: Vec<Blinding>) -> String {
        Envelope::write(self.version, |w| {
            for (plaintext, blinding) in self.app.slots.fill(features).iter().zip(blindings) {
                w.raw(&self.public.encrypt(plaintext, blinding));
            }
            // The ciphertexts are the context, so these bytes too differ in every cookie.
            let features = Writer::collect(|w| features.encode(&self.app.features, w));
            w.raw(&self.own.seal(&w.0, &features));
            w.raw(&self.tag.seal(&w.0, &[]));
        })
    }

    /// The features in a cookie.
    pub fn read(&self, cookie: &Envelope) -> Result<Features, Flaw> {
        let (before, rest) = cookie.split(self.app.slots.plaintexts() * CIPHERTEXT_BYTES)?;
        let sealed = &rest[..rest.len().saturating_sub(Secret::TAG_BYTES)];
        Features::decode(&self.app.features, &self.own.open(before, sealed).ok_or(Flaw::Forged)?)
            .ok_or(Flaw::OutOfRange)
    }
}

impl Sum {
    /// That of one cookie, if its tag holds.
    pub fn of(cookie: &Envelope, slots: &Slots, tag: &Secret) -> Result<Self, Flaw> {
        let (before, own) = cookie.split(cookie.body().len().saturating_sub(Secret::TAG_BYTES))?;
        tag.open(before, own).ok_or(Flaw::Forged)?;
        let bytes =
            cookie.body().get(..slots.plaintexts() * CIPHERTEXT_BYTES).ok_or(Flaw::OutOfRange)?;
        let ciphertexts = bytes.chunks(CIPHERTEXT_BYTES).map(Integer::from_bytes_msf).collect();
        Ok(Self { version: cookie.version, cookies: 1, ciphertexts })
    }

    /// How many cookies it is the sum of.
    pub fn cookies(&self) -> u32 {
        self.cookies
    }

    /// Adds another sum of its version. If a slot could then overflow, it keeps the smaller of
    /// the two, and returns the larger.
    #[must_use]
    pub fn add(&mut self, mut other: Self, key: &PublicKey) -> Option<Self> {
        if self.cookies + other.cookies > MAX_BATCH {
            if self.cookies > other.cookies {
                std::mem::swap(self, &mut other);
            }
            return Some(other);
        }
        self.cookies += other.cookies;
        self.ciphertexts
            .iter_mut()
            .zip(&other.ciphertexts)
            .for_each(|(own, other)| key.add(own, other));
        None
    }

    /// Lets go of all but the number of cookies.
    pub fn withhold(&mut self) {
        self.ciphertexts.clear();
    }

    /// Adds the requests that brought the cookies to those of `app`'s tasks that read features.
    /// They are equal in `row`, and `source` is the cookies' own version. Returns whether the sum
    /// could be read; if not, they count with no features.
    pub fn count(
        &self,
        row: &Row,
        app: &App,
        source: Option<(&App, &PrivateKey)>,
        groups: &mut Groups,
    ) -> bool {
        let read = source.and_then(|(own, key)| {
            let plaintexts = self.ciphertexts.iter().map(|ciphertext| key.decrypt(ciphertext));
            let plaintexts = plaintexts.collect::<Option<Vec<_>>>()?;
            Some((own, own.slots.read(&plaintexts, self.cookies)?))
        });
        for (place, named) in app.tasks.iter().enumerate().filter(|(_, task)| task.reads_features) {
            let cells = read.as_ref().and_then(|(own, totals)| {
                own.slots.cells(totals, &own.features, &named.task, &app.features)
            });
            if cells.is_none() {
                groups.add(place, &named.task, row, self.cookies.into());
            }
            for mut cell in cells.into_iter().flatten() {
                cell.features.extend(row.iter().skip(app.features.len()).cloned());
                let spread = |id: usize| *cell.spreads.get(id)?;
                groups.add_spread(place, &named.task, &cell.features, cell.count, spread);
            }
        }
        read.is_some()
    }

    /// Writes it.
    pub fn encode(&self, w: &mut Writer) {
        w.uint(self.version);
        w.uint(self.cookies);
        w.list(&self.ciphertexts, |ciphertext, w| w.bytes(&ciphertext.to_bytes_msf()));
    }

    /// Reads one.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (version, cookies) = (r.uint()?, r.uint()?);
        let ciphertexts = r.list(MAX_PLAINTEXTS, |r| r.bytes().map(Integer::from_bytes_msf))?;
        (1..=MAX_BATCH)
            .contains(&cookies)
            .then_some(Self { version, cookies, ciphertexts })
            .ok_or(Malformed::Invalid("batch"))
    }
}
