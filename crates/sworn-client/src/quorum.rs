//! The witnesses that a reader demands.

use std::fmt;
use std::str::FromStr;

use sworn_proof::Basis;

use crate::error::{Error, ErrorKind};

/// A witness's public key, as `sworn key` prints it for the witness's directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WitnessKey(sworn_proof::witness::WitnessKey);

/// Some witnesses, of which a number must have cosigned a checkpoint. A publisher can then show
/// two histories only if enough of them lie too. The default demands none.
#[derive(Clone, Debug, Default)]
pub struct Quorum {
    witnesses: Vec<WitnessKey>,
    needed: usize,
}

impl Quorum {
    /// Demands `needed` of `witnesses`.
    pub fn new(
        witnesses: impl IntoIterator<Item = WitnessKey>,
        needed: usize,
    ) -> Result<Self, Error> {
        let witnesses = Vec::from_iter(witnesses);
        let is_repeat = |(place, key): (usize, &WitnessKey)| {
            witnesses[..place].iter().any(|other| other.0.is_same(&key.0))
        };
        if witnesses.iter().enumerate().any(is_repeat) {
            Err(Error::new(ErrorKind::Invalid, "one witness is named twice"))
        } else if needed > witnesses.len() {
            Err(Error::new(
                ErrorKind::Invalid,
                format!("a quorum of {needed} needs as many witnesses"),
            ))
        } else {
            Ok(Self { witnesses, needed })
        }
    }

    /// Refuses an answer that too few of the witnesses have cosigned, as from a saved proof.
    pub fn check(&self, answer: &crate::Answer) -> Result<(), Error> {
        answer.verified.bases.iter().try_for_each(|basis| self.check_basis(basis))
    }

    pub(crate) fn check_basis(&self, Basis { head, claim }: &Basis) -> Result<(), Error> {
        let cosigners =
            self.witnesses.iter().filter(|witness| witness.0.has_cosigned(&head.checkpoint));
        match cosigners.take(self.needed).count() {
            found if found < self.needed => Err(Error::new(
                ErrorKind::Rejected,
                format!(
                    "the proof is rejected: the checkpoint of {} has {found} of the {} cosignatures that are demanded",
                    claim.state.name, self.needed
                ),
            )),
            _ => Ok(()),
        }
    }
}

impl FromStr for WitnessKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|error| Error::new(ErrorKind::Invalid, error))
    }
}

impl fmt::Display for WitnessKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
