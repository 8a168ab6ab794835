//! Short statements that a publisher signs: receipts, tickets, and where it can be reached.
//!
//! One is a C2SP signed note, followed by the certificate of its key. Its first line names its
//! kind, and is no checkpoint's origin. Each further line is a name, a space and a value.
//!
//! # Bytes
//!
//! Each is a C2SP signed note under the name `sworn-publisher`, followed by the certificate of its
//! signing key. Its first line gives its kind, and each further line is a name, a space and a
//! value.
//!
//! | First line | Further lines |
//! |---|---|
//! | `sworn erasure receipt v1` | `at`, `request`, `script`, an `erased` for each stream and view, a `not-searched` for each stream that was not, `purged-by` |
//! | `sworn ticket v1` | A `log` with each origin, `user`, `mirror`, `holder` (the SHA-256 of that mirror's token), `until`, any quotas |
//! | `sworn publisher address v1` | A `url` for each, `at`. A reader takes one that is up to ten minutes old. |
//!
//! `request` and `script` each have a salt, then the SHA-256 of that salt, a space and some text:
//! the subject or the condition, and the whole script. A client ends a script that erases with a
//! random comment, so that no earlier receipt fits it.
//!
//! A token is `sworn_`, 64 hex digits of secret, `_`, and the root key's 32 bytes in hex.

use std::time::Duration;

use sha2::{Digest, Sha256};
use sworn_types::Timestamp;
use sworn_types::codec::Malformed;
use sworn_types::format::Record;

use crate::error::{Stale, VerifyError};
use crate::key::{self, PublicKey};
use crate::note::{self, Scheme};
use crate::rejection::Rejection;
use crate::verified::Verified;

/// An address that was signed longer ago may be someone else's by now.
pub const ADDRESS_LIFETIME: Duration = Duration::from_secs(600);

/// The kinds of statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attestation {
    /// Rows were erased.
    Receipt,
    /// A reader may use one mirror for a while.
    Ticket,
    /// The addresses to which a token can safely be sent.
    PublisherAddress,
}

/// What a statement says.
#[derive(Clone, Debug)]
pub struct Attested {
    /// Each line's name and value.
    pub lines: Vec<(String, String)>,
    /// Of the key that signed it.
    pub serial: u64,
}

impl Attestation {
    /// The name under which a signing key signs them.
    pub const KEY_NAME: &str = "sworn-publisher";

    fn record(self) -> Record {
        match self {
            Self::Receipt => Record::RECEIPT,
            Self::Ticket => Record::TICKET,
            Self::PublisherAddress => Record::PUBLISHER_ADDRESS,
        }
    }

    /// Its first line.
    pub fn header(self) -> String {
        self.record().first_line()
    }

    /// Whether `bytes` claim to be of this kind.
    pub fn is_claimed_by(self, bytes: &[u8]) -> bool {
        bytes.starts_with(self.record().opening().as_bytes())
    }

    /// Checks one statement of this kind.
    pub fn open(self, text: &str, key: &PublicKey) -> Result<Verified<Attested>, Rejection> {
        let unattested = || Rejection::Unattested(self.record().name());
        let split =
            text.find(&format!("\n{}", Record::CERTIFICATE.opening())).ok_or_else(unattested)? + 1;
        let certificate = format!("{}\n", text[split..].trim_end());
        let signing_key = key.certified(certificate.as_bytes())?;
        let signed =
            note::open(&text.as_bytes()[..split], Self::KEY_NAME, Scheme::Plain, &signing_key);
        let body = match self.record().after_first_line(signed.ok_or_else(unattested)?.0) {
            Err(later @ Malformed::Later(_)) => return Err(later.into()),
            body => body.map_err(|_| unattested())?,
        };
        let lines = body.lines().filter_map(|line| line.split_once(' '));
        Ok(Verified::assume(Attested {
            lines: lines.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            serial: key::serial(certificate.as_bytes())?,
        }))
    }
}

/// The addresses at which the publisher has lately said that it is, from a note that any server gave.
pub fn publisher_addresses(
    note: &str,
    key: &PublicKey,
    now: Timestamp,
) -> Result<Vec<String>, VerifyError> {
    let signed = Attestation::PublisherAddress.open(note, key)?;
    match signed.values("at").find_map(Timestamp::parse) {
        Some(at) if now.since(at) <= ADDRESS_LIFETIME => {
            Ok(signed.values("url").map(str::to_owned).collect())
        }
        _ => Err(Stale::OldAddress.into()),
    }
}

impl Attested {
    /// Whether a line of this name has a salt, and the digest of that salt with `text`.
    pub fn has_digest(&self, name: &str, text: &str) -> bool {
        let mut lines = self.values(name).filter_map(|line| line.split_once(' '));
        lines.any(|(salt, digest)| digest == hex::encode(Sha256::digest(format!("{salt} {text}"))))
    }

    /// The value of each line that has this name.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}
