//! Making sure that a restored publisher has all that it ever signed, before it signs again.

mod later;
mod repair;

use std::path::Path;

use sworn_client::transport::Server;
use sworn_engine::copy::Covers;
use sworn_store::{Stream, WriteLock, restore};

pub use self::later::take_back_later_streams;
pub(crate) use self::repair::keep_repairing;
use crate::cosigning::WitnessAddress;
use crate::receive::{Failure, Offer};

/// What a restored stream is reconciled with, or a damaged one repaired from.
#[derive(Debug)]
pub enum Reference {
    /// A mirror, from which it takes whatever is newer.
    Mirror(Server),
    /// A witness, which must have seen nothing newer.
    Witness(Box<WitnessAddress>),
    /// Nothing: it takes a new origin.
    NewOrigin,
}

/// Reconciles one restored stream, and says what that came to. If the mirror shows that the
/// signing key has been replaced, a new one is certified with the root key in the file `root`.
pub fn reconcile(
    lock: &WriteLock,
    stream: &Stream,
    reference: &Reference,
    root: Option<&Path>,
) -> Result<String, Failure> {
    let (name, held) = (&stream.claim.state.name, &stream.claim);
    let accept = |outcome: &str| {
        let mut transaction = lock.begin()?;
        let (slot, _) = transaction.open(name)?;
        transaction.reconcile(slot, stream.head.clone())?;
        Ok(transaction.commit().map(|()| outcome.to_owned())?)
    };
    restore::note_taken(lock, held, held)?;
    let upstream = match reference {
        // Nothing can have been signed after the last state of a log.
        _ if held.state.is_dropped => return accept("stays dropped"),
        Reference::NewOrigin => {
            return Ok(restore::start_anew(lock, name).map(|()| "has a new origin".into())?);
        }
        Reference::Witness(_) if !held.state.public => {
            return Err("it is private, so no witness has seen it".into());
        }
        Reference::Witness(witness) => {
            witness
                .cosign(lock.store(), stream, 0)
                .map_err(|why| format!("the witness does not agree: {why}"))?;
            return accept("has all that the witness saw");
        }
        Reference::Mirror(upstream) => upstream,
    };

    let mut offer = Offer::ask(lock, upstream, name, held.checkpoint.size)?;
    let offered = offer.signed.claim.clone();
    if offered.checkpoint.size < held.checkpoint.size {
        return Err(
            "the mirror is behind the backup, so it cannot tell what was signed since".into()
        );
    } else if offered.serial > lock.store().serial()? {
        restore::rotate_restored(lock, &lock.store().certify_new_key(root)?)?;
    }
    restore::note_taken(lock, held, &offered)?;
    let mut transaction = lock.begin()?;
    let (slot, _) = transaction.open(name)?;
    let is_newer = offer.receive(Some(stream), Covers::Now, &mut transaction.storage(slot))?;
    let head = if is_newer { offer.signed.head } else { stream.head.clone() };
    transaction.reconcile(slot, head)?;
    transaction.note_regained(&offered.state, held.state.rows.end)?;
    transaction.commit()?;
    Ok(format!("took back {} rows from the mirror", offered.state.rows.end - held.state.rows.end))
}
