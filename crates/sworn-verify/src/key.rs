//! Keys: a root key that readers pin, and the replaceable signing keys that it certifies.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::VerifyingKey;
use signed_note::{StandardVerifier, Verifier as _};
use sworn_types::codec::Malformed;
use sworn_types::format::Record;

use crate::note::{self, Scheme};
use crate::rejection::Rejection;

/// The name of every root key, in the sense of C2SP signed-note.
pub const ROOT_NAME: &str = "sworn";

const INVALID: Malformed = Malformed::Invalid("certificate");

/// The public half of a root key. It is written as a signed-note verifier key.
#[derive(Clone)]
pub struct PublicKey {
    name: String,
    key: VerifyingKey,
    /// The last certificate that passed its check. Nearly every head brings the same one.
    checked: Arc<Mutex<Option<Certified>>>,
}

/// A certificate, and the signing key that it names.
type Certified = (Vec<u8>, VerifyingKey);

/// Text that is not a public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a public key; `sworn key` prints one, which looks like sworn+1a2b3c4d+AZ…")]
pub struct InvalidKey;

impl PublicKey {
    fn new(name: &str, key: VerifyingKey) -> Self {
        Self { name: name.to_owned(), key, checked: Arc::default() }
    }

    /// The root key that this is the public half of.
    pub fn root(key: VerifyingKey) -> Self {
        Self::new(ROOT_NAME, key)
    }

    /// The name and key ID: enough for a person to tell keys apart, and no more.
    pub fn label(&self) -> String {
        format!("{}+{:08x}", self.name, note::key_id(&self.name, Scheme::Plain, &self.key))
    }

    /// The text of a note, if this key signed it.
    pub fn open_note<'a>(&self, note: &'a [u8]) -> Option<&'a str> {
        note::open(note, &self.name, Scheme::Plain, &self.key).map(|(text, _)| text)
    }

    /// The signing key that `certificate` names, if this key signed it.
    pub fn certified(&self, certificate: &[u8]) -> Result<VerifyingKey, Rejection> {
        let checked = || self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, key)) = checked().as_ref().filter(|(known, _)| known == certificate) {
            return Ok(*key);
        }
        self.open_note(certificate).ok_or_else(|| Rejection::OtherKey(self.label()))?;
        let key = named_in(certificate)?;
        *checked() = Some((certificate.to_vec(), key));
        Ok(key)
    }

    /// The key under which a log's checkpoints verify as plain signed notes, if `certificate`
    /// is this key's. A witness that knows nothing of Sworn needs it.
    pub fn of_log(&self, origin: &str, certificate: &[u8]) -> Result<Self, Rejection> {
        Ok(Self::new(origin, self.certified(certificate)?))
    }

    /// A user's token with this secret. It also holds the key, so whoever has the token can tell
    /// its publisher from any other server.
    pub fn token(&self, secret: &[u8; 32]) -> String {
        format!("sworn_{}_{}", hex::encode(secret), hex::encode(self.key))
    }

    /// The key in a token. Those of format 1 have none.
    pub fn of_token(token: &str) -> Option<Self> {
        let (_, key) = token.trim().strip_prefix("sworn_")?.split_once('_')?;
        let key = VerifyingKey::try_from(hex::decode(key).ok()?.as_slice()).ok()?;
        Some(Self::root(key))
    }

    /// The key's name, which for a log's key is usually its origin.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The serial that a certificate gives its key, taken on trust.
pub fn serial(certificate: &[u8]) -> Result<u64, Malformed> {
    certificate_lines(certificate).map(|(_, serial)| serial)
}

/// The signing key that a certificate names, taken on trust.
pub fn named_in(certificate: &[u8]) -> Result<VerifyingKey, Malformed> {
    decode_key(certificate_lines(certificate)?.0, &[]).ok_or(INVALID)
}

fn certificate_lines(certificate: &[u8]) -> Result<(&str, u64), Malformed> {
    let text = str::from_utf8(certificate)
        .ok()
        .and_then(|note| note.rsplit_once("\n\n"))
        .ok_or(INVALID)?
        .0;
    match Vec::from_iter(Record::CERTIFICATE.after_first_line(text)?.lines())[..] {
        [serial, key] => Ok((key, serial.parse().or(Err(INVALID))?)),
        _ => Err(INVALID),
    }
}

pub(crate) fn decode_key(base64: &str, prefix: &[u8]) -> Option<VerifyingKey> {
    VerifyingKey::try_from(BASE64_STANDARD.decode(base64).ok()?.strip_prefix(prefix)?).ok()
}

impl FromStr for PublicKey {
    type Err = InvalidKey;

    fn from_str(text: &str) -> Result<Self, InvalidKey> {
        let text = text.trim();
        let key = text
            .splitn(3, '+')
            .nth(2)
            .and_then(|key| decode_key(key, &[Scheme::Plain as u8]))
            .ok_or(InvalidKey)?;
        Ok(Self::new(StandardVerifier::new(text).map_err(|_| InvalidKey)?.name(), key))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.key) == (&other.name, other.key)
    }
}

impl Eq for PublicKey {}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&signed_note::new_ed25519_verifier_key(&self.name, &self.key))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
