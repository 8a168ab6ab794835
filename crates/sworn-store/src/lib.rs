//! Internal to Sworn: durable writes, segments, the catalogue and keys.
//!
//! A [`Store`] reads snapshots of a data directory. One process holds its [`WriteLock`], and a
//! [`Writer`] gets commands to that process, whichever it is. A write puts its blobs in new
//! segments and syncs them, then commits the catalogue once; only then can its head be seen.

mod catalogue;
mod error;
mod files;
mod forward;
mod frames;
mod keys;
mod lock;
mod segments;
mod snapshot;
mod store;
mod transaction;
mod writer;

pub use error::Error;
pub use forward::accept_writes;
pub use frames::{read_frame, write_frame};
pub use lock::WriteLock;
pub use snapshot::{Snapshot, Stored};
pub use store::{Audience, Store};
pub use transaction::Transaction;
pub use writer::{Write, Writer};
