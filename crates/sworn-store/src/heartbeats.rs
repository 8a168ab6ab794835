//! The heartbeats of one second, so that each is signed once however many readers ask.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use sworn_engine::Signer;
use sworn_types::Timestamp;
use sworn_types::codec::Malformed;
use sworn_types::sync::hold;
use sworn_types::time::SECOND;
use sworn_verify::{Head, PublicKey};

#[derive(Default)]
pub(crate) struct Heartbeats {
    signed: Mutex<Signed>,
}

#[derive(Default)]
struct Signed {
    second: i128,
    certificate: Vec<u8>,
    /// Each stored checkpoint, and the same as it was signed again.
    checkpoints: HashMap<Vec<u8>, Vec<u8>>,
}

impl Heartbeats {
    /// A stored head of the publisher that has `key`, signed again as the newest at `now`.
    pub(crate) fn renew(
        &self,
        head: Head,
        key: &PublicKey,
        signer: &Signer,
        now: Timestamp,
    ) -> Result<Head, Malformed> {
        let known = self.at(now, signer).checkpoints.get(&head.checkpoint).cloned();
        if let Some(checkpoint) = known {
            let certificate = signer.certificate().to_vec();
            return Ok(Head { certificate, checkpoint, listing: None, ..head });
        }
        // Damage to the stored head must not be signed as if it were a new checkpoint.
        head.verify(key).map_err(|_| Malformed::Invalid("head"))?;
        let (stored, head) = (head.checkpoint.clone(), signer.heartbeat(head, now)?);
        self.at(now, signer).checkpoints.insert(stored, head.checkpoint.clone());
        Ok(head)
    }

    /// Forgets what was signed in another second, or with another key.
    fn at(&self, now: Timestamp, signer: &Signer) -> MutexGuard<'_, Signed> {
        let mut signed = hold(&self.signed);
        let (second, certificate) = (now.nanos() / SECOND, signer.certificate());
        if (signed.second, &*signed.certificate) != (second, certificate) {
            *signed = Signed { second, certificate: certificate.to_vec(), ..Signed::default() };
        }
        signed
    }
}
