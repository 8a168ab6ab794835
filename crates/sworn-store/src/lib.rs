//! Internal to Sworn: durable writes, segments, the catalogue and keys.
//!
//! A [`Store`] reads snapshots of a data directory. One process holds its [`WriteLock`], and a
//! [`Writer`] gets a command's steps to that process, whichever it is. A write adds its blobs to
//! segments and syncs them, then commits the catalogue once; only then can its heads be seen.

mod backup;
mod catalogue;
mod check;
mod delivery;
mod error;
mod files;
mod forward;
mod frames;
mod keys;
mod lock;
mod sealing;
mod segments;
mod snapshot;
mod step;
mod store;
mod stream_write;
mod transaction;
mod users;
mod witness;
mod writer;

pub use delivery::{Bookmark, Delivery, IdempotencyKey, Receipt};
pub use error::Error;
pub use forward::accept_writes;
pub use frames::{read_frame, write_frame};
pub use lock::{Observer, WriteLock};
pub use sealing::{Sealing, moment};
pub use snapshot::{Audience, Snapshot, Stored, Stream};
pub use step::Step;
pub use store::{Finisher, Store};
pub use stream_write::StreamWrite;
pub use transaction::{Slot, Transaction};
pub use users::User;
pub use witness::WitnessStore;
pub use writer::{Write, Writer, tick_unless_locked};
