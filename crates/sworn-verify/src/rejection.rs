//! Each way in which what a server sent can fail its check.

use sworn_query::Unjustified;
use sworn_types::codec::Malformed;

/// Exactly how a proof, a head or a copy is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Rejection {
    #[error("{0}")]
    Malformed(#[from] Malformed),
    #[error("it is not a Sworn proof")]
    NotAProof,
    #[error("it has a piece that is larger than 1 GiB")]
    TooLarge,
    #[error("its signing key is not certified by {0}")]
    OtherKey(String),
    #[error("its checkpoint is not signed by the certified key")]
    Unsigned,
    #[error("its checkpoint has no valid heartbeat")]
    NoHeartbeat,
    #[error("its state is not the last entry of the signed log")]
    NotLastEntry,
    #[error("its state belongs to another log than its checkpoint")]
    OtherLog,
    #[error("it answers another question")]
    OtherQuestion,
    #[error("it is about the stream {found:?}, not {wanted:?}")]
    OtherStream { wanted: String, found: String },
    #[error("it withholds {missing:?} of the {count} partitions of {stream:?}")]
    Withheld { stream: String, missing: Vec<u32>, count: u32 },
    /// Honest mirrors that each hold some partitions can be so for a moment.
    #[error("its partitions of {0:?} are from before and after a change to that stream")]
    OutOfStep(String),
    /// An honest mirror is so while it is behind with one of them.
    #[error("it does not show that its states of {0:?} and {1:?} were ever the newest together")]
    NoInstant(String, String),
    /// A witness that is away for a moment leaves a state so.
    #[error("the checkpoint of {log} has {found} of the {needed} cosignatures that are demanded")]
    Unwitnessed { log: String, found: usize, needed: usize },
    #[error("it is not a {0} that the certified key signed")]
    Unattested(&'static str),
    #[error("its rows and summaries do not hash to the signed root")]
    WrongRoot,
    #[error("{0}")]
    Unjustified(#[from] Unjustified),
    #[error(
        "its log does not continue the one seen before, at {0} entries: the history was forked"
    )]
    Forked(u64),
    #[error("it does not show that its log continues the one seen before, at {0} entries")]
    Unproved(u64),
    #[error("it is of an earlier stream than the one of that name that is already held")]
    Replaced,
    #[error("its signing key has been replaced by a newer one")]
    RetiredKey,
    #[error("it answers from two states of {0:?}")]
    TwoStates(String),
    #[error("it is about {found} streams, and the question names {wanted}")]
    Parts { wanted: usize, found: usize },
    #[error("its checkpoints do not conflict")]
    NoConflict,
    #[error("it lists no streams, and so holds nothing that is signed")]
    NothingSigned,
    #[error("a {0} does not match the rows under it")]
    Inconsistent(&'static str),
    #[error("it changes rows that were already sealed, or removes them without saying so")]
    Rewritten,
}
