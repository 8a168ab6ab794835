//! What policy needs of whatever keeps a write: a directory, or memory in a test.
//!
//! Nothing behind these traits decides anything, and each reads back what it was given.

use std::sync::Arc;

use sworn_engine::{Ledger, Life, Moment, Signer};
use sworn_query::Privilege;
use sworn_types::{Column, RowSet, Schema, Timestamp};
use sworn_verify::{Claim, State};

use crate::bound_view::BoundView;
use crate::consent::{Released, SubjectRecord};
use crate::error::Result;
use crate::grants::HeldGrant;
use crate::policy::Policy;
use crate::revision::Revision;
use crate::secret::{Secret, Tag};
use crate::subject::FoldedHash;
use crate::user::{Account, User};
use crate::view::{Progress, View};

/// A log's place in a write, which it has whether or not it exists yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub i64);

/// What is known of a log without opening it.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// Its place.
    pub slot: Slot,
    /// Its name.
    pub name: String,
    /// Whether its rows are about subjects.
    pub has_subject: bool,
    /// If it is a view's, the name of its source's log.
    pub source: Option<String>,
}

/// A view's log by name and slot, its definition, and how far it has got.
pub type StoredView = (String, Slot, Arc<BoundView>, Progress);
/// A subject's folded hash, its record, and when that is due.
pub type StoredSubject = (Option<FoldedHash>, SubjectRecord, Option<Timestamp>);
/// A row that a view holds: its number in the source and in the view, and what is released of it.
pub type ViewRow = (u64, u64, Released);

/// The logs of one write.
pub trait Storage {
    /// The records about them.
    fn catalogue(&self) -> &dyn Catalogue;
    /// The time, and fresh randomness.
    fn moment(&self) -> Result<Moment>;
    /// The publisher's signing key.
    fn signer(&self) -> Result<Arc<Signer>>;
    /// The slot of the log called `name`, and what its newest head says.
    fn open_log(&mut self, name: &str) -> Result<(Slot, Option<Claim>)>;
    /// Whether a log that has not been opened is known to be dropped, or absent.
    fn is_gone(&self, name: &str) -> bool;
    /// An empty slot for the name. Any log that had it goes.
    fn replace_log(&mut self, name: &str) -> Result<Slot>;
    /// Lends a log's trees to the engine.
    fn with_ledger<T>(&mut self, log: Slot, work: impl FnOnce(&mut dyn Ledger) -> T) -> T;
    /// Has what was removed from a log, which is in `state`, leave the disk within its grace.
    fn purge_soon(&self, log: Slot, state: &State) -> Result<()>;

    /// Keeps the hints of the subjects in this column with each block that is sealed from now on.
    fn keep_hints(&mut self, log: Slot, column: usize);
    /// Keeps them with a block that is sealed already.
    fn put_hints(&mut self, log: Slot, block: u64, subjects: &Column, life: Life) -> Result<()>;
    /// A block's hints, if it has a list.
    fn hints(&self, log: Slot, block: u64) -> Result<Option<Vec<u16>>>;

    /// The views of a log, oldest first, bound to its schema.
    fn views(&self, source: Slot, schema: &Schema, policy: &Policy) -> Result<Vec<StoredView>>;
    /// Says what the blocks of a view of rows, which has this schema, are built from just now.
    fn set_source(&mut self, view: (Slot, &Schema), bound: &Arc<BoundView>, source: (Slot, &State));
    /// Says which of its source's rows a view is about to admit, and what is released of each.
    fn note_sources(&mut self, view: Slot, rows: impl Iterator<Item = (i64, Released)>);
    /// Those of the source's rows in `sources` that a view's sealed blocks hold.
    fn view_rows(&self, view: Slot, sources: &RowSet) -> Result<Vec<ViewRow>>;
    /// Deletes a view's trees and its log.
    fn empty_view(&mut self, view: Slot) -> Result<()>;
}

/// All the records that policy keeps.
pub trait Catalogue: LogTable + UserTable + GrantTable + SubjectTable + ViewTable {}

impl<T: LogTable + UserTable + GrantTable + SubjectTable + ViewTable> Catalogue for T {}

/// Each log's policy, and what belongs to no log.
pub trait LogTable {
    /// Every log, oldest first.
    fn logs(&self) -> Result<Vec<LogEntry>>;
    /// The slot of the one with this name.
    fn slot_of(&self, name: &str) -> Result<Option<Slot>>;
    /// Waits until no other write has any log, for a statement that is about to open them all.
    fn await_all_logs(&self) -> Result<()>;
    /// Fails if damage could hide a log.
    fn check_logs(&self) -> Result<()>;
    /// A log's policy.
    fn policy(&self, log: Slot) -> Result<Policy>;
    /// Replaces it.
    fn put_policy(&self, log: Slot, policy: &Policy) -> Result<()>;
    /// Notes that a log's rows are about subjects.
    fn note_subject(&self, log: Slot) -> Result<()>;
    /// Holds a column that has had no value to its type.
    fn fix_type(&self, log: Slot, column: &str) -> Result<()>;
    /// Deletes all the records of a dropped log, but its last state.
    fn clear_log(&self, log: Slot) -> Result<()>;
    /// The secret from which the keys of all tags come.
    fn secret(&self) -> Result<Secret>;
    /// Remembers a name in lower case.
    fn put_mark(&self, name: &str) -> Result<()>;
    /// The rest of each such name that starts with `prefix`.
    fn marks(&self, prefix: &str) -> Result<Vec<String>>;
}

/// The users.
pub trait UserTable {
    /// All of them, in order of name.
    fn users(&self) -> Result<Vec<User>>;
    /// The one with this name.
    fn user_named(&self, name: &str) -> Result<Option<User>>;
    /// The one with this ID.
    fn user(&self, id: i64) -> Result<Option<User>>;
    /// The one that is the mirror at `url`.
    fn mirror_at(&self, url: &str) -> Result<Option<User>>;
    /// Comes before any change to the user called `name`.
    fn reserve_user(&self, name: &str) -> Result<()>;
    /// Adds one, and returns its token.
    fn add_user(&self, name: &str, is_superuser: bool) -> Result<String>;
    /// Replaces one's options.
    fn put_account(&self, id: i64, account: &Account) -> Result<()>;
    /// Removes one, with the grants that it holds.
    fn remove_user(&self, id: i64) -> Result<()>;
}

/// The grants, as they were made.
pub trait GrantTable {
    /// Those of one privilege on one log, in order of user and grantor.
    fn grants(&self, log: Slot, privilege: Privilege) -> Result<Vec<HeldGrant>>;
    /// The logs on which a user has any, oldest first.
    fn granted_to(&self, user: i64) -> Result<Vec<LogEntry>>;
    /// Adds one, in place of any from the same grantor to the same user.
    fn put_grant(&self, log: Slot, privilege: Privilege, grant: &HeldGrant) -> Result<()>;
    /// Removes and counts those to a user, or to any, from a grantor, or from any. The owner is 0.
    fn remove_grants(
        &self,
        log: Slot,
        privilege: Privilege,
        user: Option<i64>,
        grantor: Option<i64>,
    ) -> Result<usize>;
}

/// Subjects' consents, when their rows came, and the tombstones of those that were erased.
pub trait SubjectTable {
    /// What is kept under a tag.
    fn subject(&self, log: Slot, tag: Tag) -> Result<Option<StoredSubject>>;
    /// Replaces that or, with nothing, deletes it.
    fn put_subject(&self, log: Slot, tag: Tag, subject: Option<&StoredSubject>) -> Result<()>;
    /// The receipts that are kept under a tag, for the stream with this name in lower case.
    fn erasure_receipts(&self, stream: &str, tag: Tag) -> Result<Vec<String>>;
    /// Replaces them.
    fn put_erasure_receipts(&self, stream: &str, tag: Tag, receipts: &[String]) -> Result<()>;
    /// Deletes all of that stream's.
    fn forget_erasure_receipts(&self, stream: &str) -> Result<()>;
    /// The subjects that are due by `now`.
    fn due_subjects(&self, log: Slot, now: Timestamp) -> Result<Vec<Tag>>;
    /// The number after that of the last row to have come by `time`.
    fn arrived_by(&self, log: Slot, time: Timestamp) -> Result<u64>;
    /// The second since 1970 by which a row had come.
    fn arrival(&self, log: Slot, row: u64) -> Result<Option<i64>>;
    /// Keeps a fingerprint, under the hour of its row's event time.
    fn add_tombstone(&self, log: Slot, hour: i64, tag: Tag) -> Result<()>;
    /// Whether an hour has this fingerprint or, with none, any.
    fn has_tombstone(&self, log: Slot, hour: i64, tag: Option<Tag>) -> Result<bool>;
}

/// The views, and the windows that those of statistics have released.
pub trait ViewTable {
    /// Adds one.
    fn add_view(&self, slot: Slot, source: Slot, view: &View, progress: &Progress) -> Result<()>;
    /// The name of the source of a log that is a view's.
    fn source_of(&self, log: Slot) -> Result<Option<String>>;
    /// Says how far one has got.
    fn put_progress(&self, view: Slot, progress: &Progress) -> Result<()>;
    /// What has changed in a window since its release.
    fn revision(&self, view: Slot, window: i128) -> Result<Revision>;
    /// Replaces that.
    fn put_revision(&self, view: Slot, window: i128, revision: &Revision) -> Result<()>;
    /// Forgets it for the windows up to the `last`.
    fn forget_revisions(&self, view: Slot, last: i128) -> Result<()>;
    /// The last window whose revision is behind.
    fn last_behind(&self, view: Slot) -> Result<Option<i128>>;
}
