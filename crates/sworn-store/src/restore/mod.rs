//! Bringing a restored publisher back into use, without forking its history or undoing what was
//! erased or revoked since its backup. Until then it is closed.

mod torn;

use sworn_policy::{AUDIT, Report, rules};
use sworn_types::Timestamp;

pub use self::torn::{note_taken, torn};
use crate::catalogue::Stream;
use crate::error::{Error, Result};
use crate::journal::{self, Missed};
use crate::sealing::Sealing;
use crate::transaction::WriteLock;

/// Marks every stream as restored, for a directory that was copied by other means.
pub fn mark_restored(lock: &WriteLock) -> Result<()> {
    lock.store().require_publisher()?;
    let transaction = lock.begin()?;
    transaction.catalogue.mark_restored(None)?;
    transaction.commit()
}

/// Keeps a restored directory from signing until it [resumes](resume()), by way of the
/// audit trail, which only that reconciles.
pub fn suspend(lock: &WriteLock) -> Result<()> {
    if lock.store().snapshot()?.is_restored()? {
        if lock.store().snapshot()?.find(AUDIT)?.is_none() {
            let mut sealing = Sealing::reconciling(lock)?;
            sealing.draft.logs.begin_trail()?;
            sealing.commit()?;
        }
        let transaction = lock.begin()?;
        transaction.catalogue.mark_restored(Some(AUDIT))?;
        transaction.commit()?;
    }
    Ok(())
}

/// Gives a restored stream a new origin, so that nothing it signs can conflict.
pub fn start_anew(lock: &WriteLock, name: &str) -> Result<()> {
    let mut sealing = Sealing::reconciling(lock)?;
    restart_log(&mut sealing, name)?;
    sealing.commit().map(drop)
}

/// Switches to the signing key that has this certificate, though streams are still restored.
pub fn rotate_restored(lock: &WriteLock, certificate: &[u8]) -> Result<()> {
    let mut sealing = Sealing::reconciling(lock)?;
    sealing.rotate(certificate)?;
    sealing.commit().map(drop)
}

/// Ends a restore, once every stream that takes rows is reconciled. What it missed is
/// made again, and the views and the audit trail take new origins.
pub fn resume(lock: &WriteLock, missed: &Missed) -> Result<Report> {
    let mut streams = lock.store().snapshot()?.all_streams()?;
    let mut sealing = Sealing::reconciling(lock)?;
    for Stream { claim, .. } in streams.iter().filter(|stream| stream.is_restored) {
        restart_log(&mut sealing, &claim.state.name)?;
    }
    // A stream without subjects may have taken other rows back from a mirror.
    streams.retain(|stream| !stream.is_derived() && !stream.has_subject);
    let sources = Vec::from_iter(streams.iter().map(|stream| &stream.claim));
    rules::catch_up(&mut sealing.draft, &sources, missed.since())?;
    missed.since().last().map_or(Ok(()), |last| sealing.catalogue().set_journaled(last.at()))?;
    torn::forget_taken(sealing.catalogue())?;
    journal::catch_up_with(lock.store().dir(), missed.since())?;
    let report = sealing.commit()?;
    journal::take_over(lock.store().dir())?;
    lock.purge_up_to(Timestamp::clamped(i128::MAX)).map(|()| report)
}

/// Gives a stream a new origin and a new log, and keeps its rows.
fn restart_log(sealing: &mut Sealing<'_>, name: &str) -> Result<()> {
    let (slot, Some(stream)) = sealing.transaction().open(name)? else {
        return Err(Error::NoSuchStream(name.to_owned()));
    };
    sealing.catalogue().restart_log(slot.0)?;
    Ok(sealing.draft.logs.start_anew(slot, stream.claim.state)?)
}
