//! Fetching damaged blocks and covers again: for a publisher from a mirror, and for a mirror from
//! its upstream.

use std::time::{Duration, Instant};

use sworn_client::transport::Server;
use sworn_engine::copy::Covers;
use sworn_store::{Damage, Error, TreeRepair, WriteLock};

use super::Reference;
use crate::receive::{Failure, Offer};

const REPAIR_PERIOD: Duration = Duration::from_millis(500);
/// After a failure, which may have come at the end of a large copy.
const LONG_PAUSE: Duration = Duration::from_secs(5);

impl Reference {
    /// Has `repair` take what it can of the log called `name`. Only a mirror has anything.
    pub fn repair(
        &self,
        lock: &WriteLock,
        name: &str,
        repair: &mut TreeRepair<'_>,
    ) -> Result<(), Failure> {
        let Self::Mirror(server) = self else { return Ok(()) };
        take(Offer::ask(lock, server, name, 0)?, repair)
    }
}

fn take(mut offer: Offer, repair: &mut TreeRepair<'_>) -> Result<(), Failure> {
    let claim = offer.signed.claim.clone();
    repair.take_from_copy(&claim.state, |storage| {
        Ok(offer.receive(None, Covers::Now, storage).map(drop)?)
    })
}

/// Looks for damage in a mirror's directory and makes it good, for as long as the process lives.
pub(crate) fn keep_repairing(lock: &WriteLock, upstream: &Server) {
    crate::survey::keep_surveying(lock.store());
    let mut logged = None;
    loop {
        std::thread::sleep(REPAIR_PERIOD);
        let (start, mut has_failed) = (Instant::now(), false);
        for damage in lock.store().damage().iter().filter(|damage| damage.is_confined()) {
            if lock.store().damage().contains(damage)
                && let Err(why) = mend(lock, upstream, damage)
            {
                has_failed = true;
                if logged.replace(why.to_string()) != logged {
                    tracing::warn!("cannot fetch again what is damaged: {why}");
                }
            }
        }
        if has_failed {
            std::thread::sleep(LONG_PAUSE.max(10 * start.elapsed()));
        }
    }
}

fn mend(lock: &WriteLock, upstream: &Server, damage: &Damage) -> Result<(), Failure> {
    let Some(name) = lock.store().damaged_stream(damage) else {
        return Ok(sworn_store::discard(lock, damage)?);
    };
    let held = lock.store().snapshot()?.find(&name).ok().flatten();
    // What is damaged in part is kept for as long as the upstream has nothing to put in its place.
    let offer = match (Offer::ask(lock, &upstream.copying()?.0, &name, 0), &held) {
        (Err(_), None) => return Ok(sworn_store::discard(lock, damage)?),
        (offer, _) => offer?,
    };
    let offered = offer.signed.claim.clone();
    if damage.is_to_trees() {
        let mut repair = TreeRepair::begin(lock, damage)?;
        take(offer, &mut repair)?;
        match repair.finish() {
            Err(error) if matches!(error, Error::NotInCopy(_)) || error.is_damage() => {}
            outcome => {
                let count = outcome?;
                tracing::info!("fetched {count} damaged blocks and covers of {name} again");
                return Ok(());
            }
        }
    }
    if held.is_some_and(|held| offered.as_of < held.claim.as_of) {
        return Err("its upstream has an older state than it does".into());
    }
    sworn_store::discard(lock, damage)?;
    tracing::warn!("{name} is damaged beyond its blocks, so it is copied afresh");
    Ok(())
}
