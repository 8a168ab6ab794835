//! Internal to Sworn: all that makes an answer verified.
//!
//! A [`Verifier`] takes a proof's bytes, a question, a key, the heads that its reader has seen and
//! the time. It gives a [`Verified`] answer, or says exactly what is wrong. Nothing else can make a
//! `Verified<T>`. With `sworn-types` and `sworn-query`, this crate is all that a reader trusts. It
//! is pure: it does no I/O, reads no clock and holds no secret key.
//!
//! ```text
//! root key ─► signing key ─► checkpoint ─► log ─► state ─► spine ─┬► block ─► leaves
//!                            + heartbeat   (last entry)           └► covers
//! ```
//!
//! # A reading order
//!
//! `docs/design/formats.md` gives the same bytes in prose. Each step says what to convince yourself of.
//!
//! | Step | Read | To see that |
//! |---|---|---|
//! | 1 | `verifier.rs`, `quality.rs`, `verified.rs`, `error.rs`, `rejection.rs` | An answer becomes `Verified` only at the end of one list of checks. The four other calls of `Verified::assume` are in the files of steps 5, 8, 9 and 10. |
//! | 2 | `wire.rs`, and `codec.rs` in `sworn-types` | Bytes have one reading, and no length drives an allocation. |
//! | 3 | `note.rs`, `key.rs`, `log.rs`, `head.rs`, `state.rs`, `layout.rs` | The reader's key leads to a state that was its log's newest at a signed time. |
//! | 4 | `listing.rs`, `partitions.rs` | No partition is missing, and all the states were the newest at one instant. |
//! | 5 | `history.rs`, `fork.rs`, `quorum.rs`, `write.rs` | The states follow those seen before, are witnessed, and hold a write that was waited for. |
//! | 6 | `hash.rs`, `columns.rs`, `spine.rs`, `body/descent.rs`, `page.rs`, `bits.rs` | Frames that hash to the signed root account for each row exactly once. |
//! | 7 | `body/rows.rs`, `leaf.rs`, `body/groups.rs`, `body/pieces.rs` | So does a frame in rows, which is how format 1 and the paper's layouts are proved. |
//! | 8 | `body/account.rs`, `body/mod.rs`, `answer/mod.rs`, and `Plan::need`, `Plan::pages` and `Plan::fold` in `sworn-query` | A node stays closed, a page is left out or a roll-up is used only if that settles the reader's own query. A long scan's first rows are handed out only once nothing can come before them. |
//! | 9 | `watch/` | Each step of a continuous query passes the same checks, and skips no row. |
//! | 10 | `answer/describe.rs`, `answer/explain.rs`, `attestation.rs` | `SHOW`, `DESCRIBE` and `EXPLAIN` repeat only what was signed or proved, and so do receipts and tickets. |
//!
//! The rest changes no answer. `settings.rs` and `view.rs` are parts of a state, `body/touch.rs`
//! counts what a proof opened, and `body/dissect.rs` serves tests that forge proofs.
//!
//! The public modules hold what a prover and a signer must do in the same way.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod answer;
mod attestation;
pub mod bits;
mod body;
pub mod columns;
mod error;
pub mod fork;
mod hash;
mod head;
mod history;
pub mod key;
mod layout;
pub mod leaf;
pub mod listing;
pub mod log;
pub mod note;
pub mod page;
mod partitions;
#[cfg(test)]
mod public_vectors;
mod quality;
mod quorum;
mod rejection;
mod settings;
pub mod spine;
mod state;
mod verified;
mod verifier;
mod view;
pub mod watch;
pub mod wire;
mod write;

pub use answer::{Answer, Frames, Prefix, rollups};
pub use attestation::{ADDRESS_LIFETIME, Attestation, Attested, publisher_addresses};
pub use body::{Content, Helpers, Passage, Route, Tally, Touch, dissect};
pub use error::{ErrorKind, Gap, Stale, VerifyError};
pub use hash::{Commitment, Hash, NO_SUCH_ROWS, Salt, Seed};
pub use head::{Claim, Head, SignedHead};
pub use key::{InvalidKey, PublicKey};
pub use layout::{Author, Layout, LayoutKind, RollupDefinition, Sorting};
pub use partitions::{Anchor, Partitions};
pub use quality::Quality;
pub use quorum::{InvalidQuorum, InvalidWitness, Quorum, WitnessKey};
pub use rejection::Rejection;
pub use settings::{Retention, Settings};
pub use spine::{Address, BlockHeader, Body, Cover, CoverKind, SpineNode};
pub use state::{Application, Expired, OpenBlock, Origin, Root, Shortfall, State};
pub use verified::Verified;
pub use verifier::{Context, Verifier};
pub use view::View;
pub use write::{InvalidWriteId, WriteId};
