//! Keys, and deterministic authenticated encryption under them.

use std::fmt;

use aes_siv::KeyInit;
use aes_siv::siv::Aes128Siv;
use rand_core::CryptoRngCore;
use ring::hmac;
use serde::{Deserialize, Serialize};

/// A key from which others are derived, or one for AES-SIV (RFC 5297). None is used for both.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(#[serde(with = "hex")] [u8; 32]);

impl Secret {
    /// How much longer sealing makes a message.
    pub const TAG_BYTES: usize = 16;

    /// A new one.
    pub fn random(rng: &mut impl CryptoRngCore) -> Self {
        let mut bytes = [0; 32];
        rng.fill_bytes(&mut bytes);
        Self(bytes)
    }

    /// The one that [`reveal`](Self::reveal) gave this text.
    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// The key itself, as text.
    pub fn reveal(&self) -> String {
        hex::encode(self.0)
    }

    /// The key for one use.
    pub fn derive(&self, label: &str) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), label.as_bytes());
        Self(std::array::from_fn(|place| tag.as_ref()[place]))
    }

    /// A number that names the key, and tells nothing of it.
    pub fn id(&self) -> u64 {
        u64::from_be_bytes(self.derive("id").prefix())
    }

    /// Its first bytes, of which it has 32.
    pub(crate) fn prefix<const N: usize>(&self) -> [u8; N] {
        std::array::from_fn(|place| self.0[place])
    }

    /// Encrypts `message`, and binds it to `context`. Equal inputs give equal bytes.
    pub fn seal(&self, context: &[u8], message: &[u8]) -> Vec<u8> {
        // This fails only for over a hundred contexts.
        self.cipher().encrypt([context], message).unwrap_or_default()
    }

    /// The message, if this key sealed it in this context.
    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        self.cipher().decrypt([context], sealed).ok()
    }

    fn cipher(&self) -> Aes128Siv {
        Aes128Siv::new(&self.0.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
