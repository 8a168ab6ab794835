//! One entry of a cluster's log.
//!
//! ```text
//! stored = number:8 bytes entry
//! entry  = 01 mark:16 bytes message | 00 "halt"
//! record = leader:text (number:uint part:bytes nonce:32 bytes?)?
//! write  = 01 (segment:int start:uint bytes)* erasure* spent:flag changes:bytes
//! ```
//!
//! The number is big-endian. Whatever JetStream has stored at another sequence number than its own
//! is void, and so is an entry under another key than the writes before it lead to. An entry's
//! message holds a record: a beat, or a part of a write. The last part has the nonce. With `k` the
//! log's key and `H` HMAC-SHA256 under it, the message is under `H("cipher")`, and a write replaces
//! `k` with `H("next" nonce)`. The mark is the start of `H("mark")` under the key that follows the
//! entry.
//!
//! A write has the bytes that it added to segments, its entries in the journal, whether it deleted
//! a segment, and the catalogue's rows that it put and removed.

use sworn_store::{LogKey, Mark, Nonce};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format;

/// More than an entry takes besides its part's bytes, with the headers that NATS adds.
const OVERHEAD_BYTES: usize = 1024;

/// An entry that no node goes past.
pub(super) const HALT: &[u8] = b"\0halt";

/// A beat, or a part of a write.
pub(super) struct Record {
    /// Where the node that added it listens.
    pub(super) leader: String,
    pub(super) part: Option<WritePart>,
}

/// A write counts only once its last part is in the log.
pub(super) struct WritePart {
    /// Counted from 0 within its write.
    pub(super) number: u64,
    pub(super) bytes: Vec<u8>,
    /// Present in the last.
    pub(super) nonce: Option<Nonce>,
}

impl Record {
    /// The most bytes of a part whose entry must fit in `message_bytes`.
    pub(super) fn part_bytes(message_bytes: usize) -> usize {
        (message_bytes.saturating_sub(OVERHEAD_BYTES) / 32 * 31).max(1)
    }

    /// The key of what follows it, if it is under `key`.
    pub(super) fn key_after(&self, key: &LogKey) -> LogKey {
        self.part.as_ref().and_then(|part| part.nonce).map_or(key.clone(), |it| key.after(&it))
    }

    pub(super) fn seal(&self, key: &LogKey) -> Result<Vec<u8>, sworn_store::Error> {
        let plain = Writer::collect(|w| {
            w.text(&self.leader);
            w.option(self.part.as_ref(), |part, w| {
                w.uint(part.number);
                w.bytes(&part.bytes);
                w.option(part.nonce, |nonce, w| w.raw(&nonce));
            });
        });
        let version = [format::Record::CLUSTER_ENTRY.version()];
        Ok([&version[..], &self.key_after(key).mark(), &key.encrypt(&plain)?].concat())
    }

    pub(super) fn open(entry: &[u8], key: &LogKey) -> Result<Self, Malformed> {
        let (_, sealed) = split(entry)?;
        Reader::whole(&key.decrypt(sealed)?, |r| {
            let leader = r.text()?.to_owned();
            let part = r.option(|r| {
                let (number, bytes) = (r.uint()?, r.bytes()?.to_vec());
                Ok(WritePart { number, bytes, nonce: r.option(Reader::array)? })
            })?;
            Ok(Self { leader, part })
        })
    }

    /// Whether `key` is that of what follows `entry`. So a node knows an entry that it has taken,
    /// though it can no longer read it.
    pub(super) fn leads_to(entry: &[u8], key: &LogKey) -> bool {
        split(entry).is_ok_and(|(mark, _)| mark == key.mark())
    }
}

fn split(entry: &[u8]) -> Result<(Mark, &[u8]), Malformed> {
    let mut r = Reader::new(entry);
    r.version(format::Record::CLUSTER_ENTRY)?;
    Ok((r.array()?, r.rest()))
}
