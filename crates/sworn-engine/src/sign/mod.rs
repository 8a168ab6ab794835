//! Secret keys, and all that they sign.

mod listing;

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ed25519_dalek::{Signer as _, SigningKey};
pub use listing::Listing;
use sworn_types::Timestamp;
use sworn_types::codec::{Malformed, Writer};
use sworn_types::format::Record;
use sworn_types::time::SECOND;
use sworn_verify::key::{self, ROOT_NAME};
use sworn_verify::log::Checkpoint;
use sworn_verify::note::{self, Scheme};
use sworn_verify::{Attestation, Head, InvalidWitness, PublicKey, State, WitnessKey};

use crate::log;
use crate::source::Source;
use crate::tree::StorageError;

/// The secret half of a root key. It signs nothing but certificates.
#[derive(Debug)]
pub struct RootKey(SigningKey);

impl RootKey {
    /// The key with this secret, which must be random.
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(secret))
    }

    /// What readers pin.
    pub fn public(&self) -> PublicKey {
        PublicKey::root(self.0.verifying_key())
    }

    /// Certifies the signing key with this secret. Each new one takes a higher `serial`.
    pub fn certify(&self, secret: &[u8; 32], serial: u64) -> Signer {
        let key = SigningKey::from_bytes(secret);
        let text = format!(
            "{}{serial}\n{}\n",
            Record::CERTIFICATE.first_line(),
            BASE64_STANDARD.encode(key.verifying_key())
        );
        let certificate = format!("{text}\n{}", signature_line(&text, ROOT_NAME, None, &self.0));
        Signer { key, certificate: certificate.into_bytes() }
    }
}

/// A signing key and its certificate. It signs checkpoints and heartbeats.
#[derive(Debug)]
pub struct Signer {
    key: SigningKey,
    certificate: Vec<u8>,
}

impl Signer {
    /// The signer with this secret, and the certificate that [`RootKey::certify`] gave it.
    pub fn new(secret: &[u8; 32], certificate: Vec<u8>) -> Self {
        Self { key: SigningKey::from_bytes(secret), certificate }
    }

    /// Whether the certificate is for this secret.
    pub fn is_certified(&self) -> bool {
        key::named_in(&self.certificate) == Ok(self.key.verifying_key())
    }

    /// The certificate: a note signed by the root key.
    pub fn certificate(&self) -> &[u8] {
        &self.certificate
    }

    /// Signs the stored log at `size`, whose last entry is `state`, as the newest at `now`.
    pub fn head(
        &self,
        state: &State,
        size: u64,
        source: &dyn Source,
        now: Timestamp,
    ) -> Result<Head, StorageError> {
        Ok(Head {
            certificate: self.certificate.clone(),
            checkpoint: self.checkpoint(
                &state.origin.to_string(),
                log::checkpoint(size, source)?,
                now,
            ),
            state: Writer::collect(|w| state.encode(w)),
            inclusion: log::prove_last(size, source)?,
            listing: None,
        })
    }

    /// Signs the checkpoint of `head` again, as the newest at `now`.
    pub fn heartbeat(&self, head: Head, now: Timestamp) -> Result<Head, Malformed> {
        let (origin, checkpoint) = Checkpoint::from_note(&head.checkpoint)?;
        let checkpoint = self.checkpoint(&origin, checkpoint, now);
        Ok(Head { certificate: self.certificate.clone(), checkpoint, listing: None, ..head })
    }

    /// Signs a statement of these lines.
    pub fn attest(&self, kind: Attestation, lines: &[(&str, String)]) -> String {
        let mut text = kind.header();
        for (name, value) in lines {
            let _ = writeln!(text, "{name} {}", value.replace(char::is_control, " "));
        }
        let signature = signature_line(&text, Attestation::KEY_NAME, None, &self.key);
        format!("{text}\n{signature}{}", String::from_utf8_lossy(&self.certificate))
    }

    fn checkpoint(
        &self,
        origin: &str,
        Checkpoint { size, root }: Checkpoint,
        now: Timestamp,
    ) -> Vec<u8> {
        let text = format!("{origin}\n{size}\n{}\n", BASE64_STANDARD.encode(root.0));
        let [signature, heartbeat] =
            [None, Some(seconds(now))].map(|time| signature_line(&text, origin, time, &self.key));
        format!("{text}\n{signature}{heartbeat}").into_bytes()
    }
}

/// A witness's secret key.
#[derive(Debug)]
pub struct Cosigner {
    public: WitnessKey,
    key: SigningKey,
}

impl Cosigner {
    /// The witness of this name and secret, which must be random.
    pub fn new(name: &str, secret: &[u8; 32]) -> Result<Self, InvalidWitness> {
        let key = SigningKey::from_bytes(secret);
        Ok(Self { public: WitnessKey::new(name, key.verifying_key())?, key })
    }

    /// What readers and publishers know it by.
    pub fn public(&self) -> WitnessKey {
        self.public.clone()
    }

    /// The line that cosigns a checkpoint's text.
    pub fn cosign(&self, text: &str, now: Timestamp) -> String {
        // The protocol forbids a time of zero.
        signature_line(text, self.public.name(), Some(seconds(now).max(1)), &self.key)
    }
}

fn seconds(time: Timestamp) -> u64 {
    u64::try_from(time.nanos() / SECOND).unwrap_or(0)
}

/// The line that signs `text`, as a cosignature if there is a `time`.
fn signature_line(text: &str, name: &str, time: Option<u64>, key: &SigningKey) -> String {
    let scheme = if time.is_some() { Scheme::Timestamped } else { Scheme::Plain };
    let mut bytes = note::key_id(name, scheme, &key.verifying_key()).to_be_bytes().to_vec();
    bytes.extend(time.iter().flat_map(|time| time.to_be_bytes()));
    bytes.extend(key.sign(&note::message(text.as_bytes(), time)).to_bytes());
    format!("— {name} {}\n", BASE64_STANDARD.encode(bytes))
}
