//! Encryption at rest: AES-256-GCM in chunks, under a key of its own for each message.
//!
//! A message is a random salt, then its chunks, each with its tag. HKDF makes the message's key
//! from the salt, and a chunk's number is its nonce. So any chunk can be read alone, and no nonce
//! comes twice even when a write is rolled back and made again.
//!
//! # Bytes
//!
//! ```text
//! message = salt:16 bytes chunk…
//! chunk   = AES-256-GCM of up to 1,024 bytes, then its 16-byte tag
//! ```
//!
//! A message's key is HKDF-Expand with SHA-256, of the master key or a segment's key, with the salt
//! as its info. A chunk's nonce is its number from 0, as 12 bytes, big-endian. Each blob in a
//! segment is one message, and so is each encrypted value in the catalogue. A segment's key is the
//! message in its row of the table `segments`.

use std::ops::Range;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk};
use sworn_types::codec::Malformed;

use crate::error::Result;
use crate::keys;

pub(crate) const SALT_BYTES: usize = 16;
pub(crate) const CHUNK_BYTES: usize = 1024;
const TAG_BYTES: usize = 16;
const STORED_CHUNK_BYTES: usize = CHUNK_BYTES + TAG_BYTES;
const INVALID: Malformed = Malformed::Invalid("ciphertext");

/// A master key, or a segment's.
pub(crate) struct Key(Prk);

/// The key of one message.
pub(crate) struct MessageKey(LessSafeKey);

impl Key {
    pub(crate) fn new(secret: &[u8]) -> Self {
        Self(Prk::new_less_safe(HKDF_SHA256, secret))
    }

    pub(crate) fn encrypt(&self, plain: &[u8]) -> Result<Vec<u8>> {
        let mut stored = Vec::with_capacity(stored_range(0..plain.len(), plain.len()).end);
        stored.extend(&keys::random()?[..SALT_BYTES]);
        let MessageKey(key) = self.of_message(&stored)?;
        for (number, chunk) in plain.chunks(CHUNK_BYTES).enumerate() {
            let start = stored.len();
            stored.extend(chunk);
            let tag = key
                .seal_in_place_separate_tag(nonce(number), Aad::empty(), &mut stored[start..])
                .or(Err(INVALID))?;
            stored.extend(tag.as_ref());
        }
        Ok(stored)
    }

    pub(crate) fn decrypt(&self, stored: &[u8]) -> Result<Vec<u8>, Malformed> {
        let (salt, chunks) = stored.split_at_checked(SALT_BYTES).ok_or(INVALID)?;
        self.of_message(salt)?.decrypt(chunks.to_vec(), 0..plain_size(stored.len()))
    }

    pub(crate) fn of_message(&self, salt: &[u8]) -> Result<MessageKey, Malformed> {
        let info = [salt];
        Ok(MessageKey(LessSafeKey::new(UnboundKey::from(
            self.0.expand(&info, &AES_256_GCM).or(Err(INVALID))?,
        ))))
    }
}

impl MessageKey {
    /// The plain bytes in `range`, from the stored ones in its [`stored_range`].
    pub(crate) fn decrypt(
        &self,
        mut bytes: Vec<u8>,
        range: Range<usize>,
    ) -> Result<Vec<u8>, Malformed> {
        let (first, stored, mut done) = (range.start / CHUNK_BYTES, bytes.len(), 0);
        for (number, start) in (first..).zip((0..stored).step_by(STORED_CHUNK_BYTES)) {
            // Each chunk moves up against the one before as it is decrypted.
            let chunk = &mut bytes[done..stored.min(start + STORED_CHUNK_BYTES)];
            done += self
                .0
                .open_within(nonce(number), Aad::empty(), chunk, start - done..)
                .or(Err(INVALID))?
                .len();
        }
        let skipped = range.start % CHUNK_BYTES;
        if !range.is_empty() && skipped + range.len() > done {
            return Err(Malformed::Truncated);
        }
        bytes.drain(..skipped.min(done));
        bytes.truncate(range.len());
        Ok(bytes)
    }
}

/// Where the chunks are that hold `range` of a message whose plain size is `size`.
pub(crate) fn stored_range(range: Range<usize>, size: usize) -> Range<usize> {
    let end = SALT_BYTES + size + TAG_BYTES * size.div_ceil(CHUNK_BYTES);
    let at = |chunk: usize| end.min(SALT_BYTES + chunk * STORED_CHUNK_BYTES);
    at(range.start / CHUNK_BYTES)..at(range.end.div_ceil(CHUNK_BYTES))
}

pub(crate) fn plain_size(stored: usize) -> usize {
    let chunks = stored.saturating_sub(SALT_BYTES);
    chunks.saturating_sub(TAG_BYTES * chunks.div_ceil(STORED_CHUNK_BYTES))
}

fn nonce(chunk: usize) -> Nonce {
    let mut bytes = [0; 12];
    bytes[4..].copy_from_slice(&(chunk as u64).to_be_bytes());
    Nonce::assume_unique_for_key(bytes)
}
