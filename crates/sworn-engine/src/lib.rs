//! Internal to Sworn: sealing and proving.
//!
//! A publisher's [`Sealer`] turns [`Command`]s into trees and a signed head. A mirror gets the
//! same trees through [`copy`], and checks each against its rows. Either can [`prove`] from them.
//!
//! This crate is pure: storage is a trait, and time and randomness arrive in a [`Moment`]. Readers
//! trust none of it.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod admit;
mod amend;
mod arrange;
mod block;
mod build;
mod clock;
mod columns;
mod command;
pub mod copy;
mod covers;
mod definition;
mod error;
mod expiry;
mod fill;
pub mod log;
mod moment;
mod parallel;
mod prove;
mod rows;
mod scan;
mod sealer;
mod sign;
mod source;
mod spine;
mod storage;
mod tree;
mod tune;

pub use amend::Cause;
pub use block::{Block, Blueprint};
pub use build::{build_block, build_cover};
pub use clock::{is_clock_due, latest_timely};
pub use columns::page::encode as encode_page;
pub use command::Command;
pub use covers::Prepared;
pub use definition::Definition;
pub use error::SealError;
pub use moment::Moment;
pub use prove::{Chunk, Held, ProveError, Proving, prove, prove_step};
pub use rows::Rows;
pub use scan::{blocks_where, read_blocks};
pub use sealer::{Sealer, check_name};
pub use sign::{Cosigner, Listing, RootKey, Signer};
pub use source::{Sealed, Source, Stamped, StoredBlob};
pub use storage::{Ledger, Life, Memory, NewBlock, Storage};
pub use tree::{Blob, Built, Shape, StorageError, Tree, UNCHECKED, unpack_block};
pub use tune::{Lesson, Tuning, learned_kinds};
