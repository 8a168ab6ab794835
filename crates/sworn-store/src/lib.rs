//! Internal to Sworn: a data directory, and durable writes to it.
//!
//! A [`Store`] reads snapshots of a data directory. One process holds its [`WriteLock`], and a
//! [`Writer`] gets a command's steps to that process, whichever it is. There a [`Sealing`] has
//! `sworn-policy` decide and the engine seal. It then syncs the segments and commits the catalogue
//! once; only then can the new heads be seen.
//!
//! Each layer uses only those before it:
//!
//! | Layer | Modules |
//! |---|---|
//! | Files and keys | `files`, `lines`, `keys`, `cipher`, `master` |
//! | All SQL, behind typed functions | `catalogue` |
//! | What lies beside the catalogue | `segments`, `stored`, `clock`, `journal`, `spool`, `cluster` |
//! | Reading | `store` |
//! | Writing bytes | `transaction` |
//! | A publisher's write | `sealing` |
//! | Whole tasks | `writer`, `forward`, `upkeep`, `backup`, [`restore`], `repair`, `replica` |

mod backup;
mod catalogue;
mod cipher;
mod clock;
mod cluster;
mod delivery;
mod error;
mod files;
mod forward;
mod frames;
mod heartbeats;
mod journal;
mod keys;
mod lines;
mod loads;
mod master;
mod readings;
mod repair;
mod replica;
pub mod restore;
mod sealing;
mod segments;
mod socket;
mod spool;
mod step;
mod store;
mod stored;
mod transaction;
mod upkeep;
mod view_block;
mod witness;
mod writer;

pub use backup::{add_node, back_up};
pub use catalogue::{Damage, Stream};
pub use cluster::{Log, LogKey, Mark, Membership, Nonce};
pub use delivery::{Bookmark, Delivery, FileNotes, IdempotencyKey, Receipt};
pub use error::{Error, Fault};
pub use files::replace_file;
pub use forward::accept_writes;
pub use frames::{read_frame, write_frame};
pub use journal::Missed;
pub use loads::{Loading, PART_ROWS, Part, Parts, Verdict, compare_among};
pub use readings::Readings;
pub use repair::{TreeRepair, discard, repair_records};
pub use replica::Replica;
pub use sealing::Sealing;
pub use step::{Step, Swap};
pub use store::{Asker, Begun, Snapshot, Store, newest_partitions};
pub use stored::Stored;
pub use sworn_policy::storage::Slot;
pub use sworn_policy::{Audience, Report, Tally, Ticket, User};
pub use transaction::{Observer, StreamWrite, Transaction, WriteLock};
pub use upkeep::{keep_up_unless_locked, needs_ticks, run_upkeep};
pub use witness::WitnessStore;
pub use writer::{Write, Writer};
