//! What the passing of time calls for.

use std::sync::Arc;

use sworn_engine::{Command, Prepared};
use sworn_policy::AUDIT;
use sworn_proof::State;

use crate::catalogue::{Catalogue, micros};
use crate::error::Error;
use crate::forward;
use crate::lock::WriteLock;
use crate::sealing::Sealing;
use crate::store::Store;

const ENDING_GRANTS: &str =
    "SELECT DISTINCT name FROM grants JOIN streams ON id = stream WHERE until <= ?";
const DUE_SUBJECTS: &str = "SELECT DISTINCT name FROM subjects INDEXED BY due_subjects CROSS JOIN streams ON id = stream WHERE due <= ? AND due IS NOT NULL";

fn names(
    catalogue: &Catalogue,
    sql: &str,
    now: sworn_query::Timestamp,
) -> Result<Vec<String>, Error> {
    catalogue.all(sql, [micros(now)], |row| row.get(0))
}

/// Whether this is the log by which a stream is known, and the time can call for something in that.
pub fn needs_ticks(state: &State) -> bool {
    state.settings.needs_ticks() && state.view.is_none() && state.origin.partition == 0
}

impl Sealing<'_> {
    /// Ends the grants and the consents whose time has come.
    pub fn keep_up(&mut self) -> Result<(), Error> {
        let now = self.moment()?.now;
        names(&self.transaction.catalogue, ENDING_GRANTS, now)?
            .iter()
            .try_for_each(|name| self.prune_grants(name))?;
        names(&self.transaction.catalogue, DUE_SUBJECTS, now)?
            .iter()
            .try_for_each(|name| self.steward(name, |steward| steward.age_subjects()))
    }

    /// Expires the rows of a stream and of its views, and moves their idle clocks.
    pub fn tick(&mut self, name: &str) -> Result<(), Error> {
        self.stewards(name, |steward| steward.tick()).map(drop)
    }

    /// Builds the covers that a stream and its views lack.
    pub(crate) fn cover(&mut self, name: &str) -> Result<(), Error> {
        self.stewards(name, |steward| steward.cover()).map(drop)
    }

    /// Takes covers that were built off the write path.
    pub fn attach(&mut self, name: &str, prepared: Prepared) -> Result<(), Error> {
        self.apply(name, Command::Attach(prepared))
    }
}

/// Does what the time calls for before these streams are read, if no other process is there to do
/// it. Returns whether the audit trail is among them, and events are waiting for another process.
pub fn keep_up_unless_locked(store: &Arc<Store>, reads: &[&str]) -> Result<bool, Error> {
    let snapshot = store.snapshot()?;
    let mut streams = snapshot.streams()?;
    if !store.is_publisher() || streams.iter().any(|stream| stream.is_restored) {
        return Ok(false);
    }
    streams.retain(|stream| needs_ticks(&stream.claim.state));
    let drains = reads.iter().any(|name| name.eq_ignore_ascii_case(AUDIT));
    let is_due = |sql| names(&snapshot.catalogue, sql, snapshot.now).map(|names| !names.is_empty());
    if streams.is_empty()
        && !drains
        && !is_due(ENDING_GRANTS)?
        && !is_due(DUE_SUBJECTS)?
        && !snapshot.is_purge_due(snapshot.now)?
    {
        return Ok(false);
    }
    let is_in_cluster = snapshot.catalogue.is_in_cluster()?;
    drop(snapshot);
    if is_in_cluster && !forward::is_served(store.dir()) {
        return Ok(false);
    }
    let Some(lock) = WriteLock::try_take(store)? else {
        return Ok(drains && store.spooled_bytes() > 0);
    };
    let mut sealing = Sealing::begin(&lock)?;
    sealing.keep_up()?;
    streams.iter().try_for_each(|stream| sealing.tick(&stream.claim.state.name))?;
    if drains {
        sealing.begin_trail().and_then(|()| sealing.drain_spool())?;
    }
    sealing.commit().and_then(|_| lock.purge()).map(|()| false)
}
