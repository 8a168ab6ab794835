//! A verifier with what it cannot have itself: provers, a clock and a memory.

use std::sync::Arc;
use std::time::SystemTime;

use sworn_types::Partition;
use sworn_types::schema::same_name;
use sworn_verify::log::Extension;
use sworn_verify::wire::Preamble;
use sworn_verify::{Context, SignedHead, Verifier, VerifyError, WriteId};

use crate::error::Error;
use crate::memory::{Memory, save_evidence};
use crate::prover::Prover;

#[derive(Clone, Debug)]
pub(crate) struct Reader {
    pub(crate) verifier: Verifier,
    pub(crate) provers: Vec<Arc<dyn Prover>>,
    pub(crate) memory: Arc<Memory>,
}

/// What a request's reply is checked against.
#[derive(Clone, Copy)]
pub(crate) struct Expected<'a> {
    pub(crate) reader: &'a Reader,
    pub(crate) streams: &'a [&'a str],
    /// Read before the request: another query may move the memory past what this one is sent.
    pub(crate) seen: &'a [SignedHead],
    pub(crate) after: Option<&'a WriteId>,
}

impl Reader {
    /// What was last seen of the partitions of these streams.
    pub(crate) fn recall(&self, streams: &[&str]) -> Result<Vec<SignedHead>, Error> {
        let (mut seen, key) = (Vec::new(), &self.verifier.key);
        for stream in streams {
            let first = self.memory.recall(stream, key)?;
            let count = first.as_ref().map_or(Partition::MAX, |it| it.claim.state.partitions);
            for partition in Partition::all(count).skip(1) {
                seen.extend(self.memory.recall(&partition.log_of(stream), key)?);
            }
            seen.extend(first);
        }
        Ok(seen)
    }

    /// Moves the memory on, and says why if it cannot.
    pub(crate) fn remember(&self, seen: &[SignedHead], heads: &[SignedHead]) -> Option<String> {
        let advance = |now: &SignedHead| {
            self.memory.advance(named(seen, &now.claim.state.name), now, &self.verifier.key)
        };
        heads.iter().try_for_each(advance).err().map(|error| error.to_string())
    }
}

impl Expected<'_> {
    /// Runs one of the verifier's checks, and keeps the evidence of any fork. If the check lacks
    /// consistency proofs, it is run again with those of `prover`.
    pub(crate) fn check<T>(
        self,
        prover: Option<&dyn Prover>,
        extensions: &mut Vec<Extension>,
        check: impl Fn(Context<'_>) -> Result<T, VerifyError>,
    ) -> Result<T, Error> {
        let Self { reader, streams, seen, after } = self;
        let run = |extensions: &[Extension]| {
            check(Context { now: SystemTime::now().into(), seen, extensions, after })
        };
        let outcome = match (run(extensions), prover) {
            (Err(VerifyError::Unproved(gaps)), Some(prover)) => {
                for gap in &gaps {
                    extensions.push(prover.prove_growth(streams, gap)?);
                }
                run(extensions)
            }
            (outcome, _) => outcome,
        };
        outcome.map_err(Error::from).map_err(|error| {
            let saved = match (&*reader.memory, error.evidence()) {
                (Memory::Directory(dir), Some(evidence)) => {
                    Some(save_evidence(dir, evidence, &reader.verifier.key))
                }
                _ => None,
            };
            error.and(saved)
        })
    }

    /// The signed heads of a proof, or of a share of one.
    pub(crate) fn heads(self, proof: &Preamble) -> Result<Vec<SignedHead>, Error> {
        self.reader.verifier.heads(proof, self.streams).map_err(Error::rejected)
    }

    /// Whether other servers could make up for what one has failed in.
    pub(crate) fn can_gather(self, error: &Error) -> bool {
        error.lacks_partitions && self.reader.provers.len() > 1 && self.streams.len() == 1
    }
}

/// The head of the log that has this name.
pub(crate) fn named<'a>(heads: &'a [SignedHead], log: &str) -> Option<&'a SignedHead> {
    heads.iter().find(|signed| same_name(&signed.claim.state.name, log))
}
