//! Evidence that a publisher signed two histories of one stream.
//!
//! # Bytes
//!
//! ```text
//! fork = "sworn fork\n" 01 certificate:bytes checkpoint:bytes certificate:bytes checkpoint:bytes extension
//! ```
//!
//! Both checkpoints have one origin, and the shorter comes first. The extension proves that the
//! longer log had `old_root` at the shorter one's size, and that is not the shorter one's root. An
//! extension carries its old root because a proof that merely fails shows nothing about the
//! publisher.

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;

use crate::head::Head;
use crate::key::PublicKey;
use crate::log::{Checkpoint, Extension};
use crate::rejection::Rejection;
use crate::verified::Verified;

const MAGIC: &[u8] = b"sworn fork\n";

/// Two checkpoints that are said to conflict. Nothing in it is checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// The shorter log's first.
    pub checkpoints: [Signed; 2],
    /// What the longer log was at the shorter one's size.
    pub extension: Extension,
}

/// A checkpoint's note, with the certificate of the key that signed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signed {
    /// As in a [`Head`].
    pub certificate: Vec<u8>,
    /// As in a [`Head`].
    pub note: Vec<u8>,
}

/// Two logs of one origin, of which neither starts with the other.
#[derive(Clone, Debug)]
pub struct Fork {
    /// The origin line of both.
    pub origin: String,
    /// The shorter first.
    pub logs: [Checkpoint; 2],
}

impl From<&Head> for Signed {
    fn from(head: &Head) -> Self {
        Self { certificate: head.certificate.clone(), note: head.checkpoint.clone() }
    }
}

impl Evidence {
    /// Sets a head against one of a log that is at least as long.
    pub fn new(shorter: &Head, longer: &Head, extension: Extension) -> Self {
        Self { checkpoints: [shorter.into(), longer.into()], extension }
    }

    /// Checks that keys which `key` certified signed both, and that they conflict. A failed
    /// consistency proof would show nothing, so the extension must prove *another* root.
    pub fn verify(&self, key: &PublicKey) -> Result<Verified<Fork>, Rejection> {
        let open = |Signed { certificate, note }: &Signed| {
            let (origin, log) = Checkpoint::from_note(note)?;
            key.of_log(&origin, certificate)?.open_note(note).ok_or(Rejection::Unsigned)?;
            Ok::<_, Rejection>((origin, log))
        };
        let ((origin, shorter), (other, longer)) =
            (open(&self.checkpoints[0])?, open(&self.checkpoints[1])?);
        let prefix = Checkpoint { size: shorter.size, root: self.extension.root };
        match origin == other && prefix != shorter && longer.extends(&prefix, &self.extension.proof)
        {
            true => Ok(Verified::assume(Fork { origin, logs: [shorter, longer] })),
            false => Err(Rejection::NoConflict),
        }
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        Writer::collect(|w| {
            w.raw(MAGIC);
            w.version(Record::EVIDENCE);
            for Signed { certificate, note } in &self.checkpoints {
                w.bytes(certificate);
                w.bytes(note);
            }
            self.extension.encode(w);
        })
    }

    /// Reads its file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        Reader::whole(bytes.strip_prefix(MAGIC).ok_or(Malformed::Invalid("heading"))?, |r| {
            r.version(Record::EVIDENCE)?;
            let mut signed =
                || Ok(Signed { certificate: r.bytes()?.to_vec(), note: r.bytes()?.to_vec() });
            Ok(Self { checkpoints: [signed()?, signed()?], extension: Extension::decode(r)? })
        })
    }
}

impl Fork {
    /// A name for its evidence, which is the same for every fork from the shorter log.
    pub fn file_name(&self) -> String {
        let origin = self.origin.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        format!("{:.64}-{}.fork", origin, self.logs[0].size)
    }
}
