//! A publisher's background work: building covers, tuning, purging removed rows and sealing the audit trail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_engine::Command;
use sworn_engine::{Prepared, Sealed};
use sworn_store::{Error, Step, WriteLock};

use crate::committer::Committer;
use crate::latest::Latest;
use crate::lessons::Lessons;
use crate::tuner::Tuner;

const COVER_PERIOD: Duration = Duration::from_secs(1);
const COVER_TURN: Duration = Duration::from_secs(10);
/// A view's roll-ups span many blocks, so they are brought up to date on only one round in this many.
const VIEW_ROUNDS: usize = 5;
const PURGE_PERIOD: Duration = Duration::from_millis(250);
/// Events are sealed this often, or when there are this many bytes of them. Those of one reader and
/// one query between two times become one row.
const AUDIT_PERIOD: Duration = Duration::from_secs(30);
const AUDIT_BYTES: u64 = 16 << 20;

pub(crate) fn start(committer: &Committer, latest: &Arc<Latest>, lessons: Arc<Lessons>) {
    let (coverer, purger, latest) = (committer.clone(), committer.clone(), Arc::clone(latest));
    crate::survey::keep_surveying(committer.lock.store());
    std::thread::spawn(move || keep_covering(&coverer, &latest, &lessons));
    std::thread::spawn(move || {
        let mut sealed = Instant::now();
        keep_purging(&purger.lock, || {
            let bytes = purger.lock.store().spooled_bytes();
            if bytes > AUDIT_BYTES || bytes > 0 && sealed.elapsed() > AUDIT_PERIOD {
                sealed = Instant::now();
                purger.write(|sealing| sealing.take(Step::Audit))?;
            }
            Ok(())
        })
    });
}

/// Purges whatever is due, and does `more`, for good. A mirror does this too.
pub(crate) fn keep_purging(lock: &WriteLock, mut more: impl FnMut() -> Result<(), Error>) {
    let mut is_failing = false;
    loop {
        std::thread::sleep(PURGE_PERIOD);
        let failure = lock.purge().and(more()).err();
        if let (Some(error), false) = (&failure, is_failing) {
            tracing::error!("cannot purge removed rows or seal audit events: {error}");
        }
        is_failing = failure.is_some();
    }
}

fn keep_covering(committer: &Committer, latest: &Latest, lessons: &Lessons) {
    // Covers only make proofs smaller, so they give way to all else. On Linux this is per thread.
    let _ = rustix::process::nice(10);
    let mut tuner = Tuner::default();
    for round in (0..VIEW_ROUNDS).cycle() {
        std::thread::sleep(COVER_PERIOD);
        tuner.run(lessons.take(), committer, latest);
        let claims = latest.claims();
        for state in claims.iter().map(|claim| &claim.state) {
            // A backlog takes several steps. Other streams get their turn in between.
            let (start, now) = (Instant::now(), || latest.claim(&state.name));
            let mut before = None;
            while let Some(claim) =
                now().filter(|it| it.state.covered < state.rows.end && !it.state.is_dropped)
                && (round == 0 || state.view.is_none())
                && before.replace(claim.checkpoint.size) != Some(claim.checkpoint.size)
                && start.elapsed() < COVER_TURN
            {
                match cover(committer, &state.name) {
                    Ok(true) => continue,
                    // The survey logs damage, and does so once.
                    Err(error) if !error.is_damage() => {
                        tracing::warn!("cannot build covers: {error}")
                    }
                    _ => {}
                }
                break;
            }
        }
    }
}

/// Says whether there was anything to do.
fn cover(committer: &Committer, name: &str) -> Result<bool, Error> {
    let prepared = committer.lock.store().read(|snapshot| {
        let Some(stream) = snapshot.find(name)? else { return Ok(None) };
        let sealed = Sealed { state: &stream.claim.state, source: &snapshot.source(&stream) };
        Ok(Prepared::build(sealed, committer.lock.moment()?)?)
    })?;
    Ok(prepared.map(|prepared| committer.arrange(name, Command::Attach(prepared))).is_some())
}
