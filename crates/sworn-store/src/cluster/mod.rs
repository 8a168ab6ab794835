//! A directory that is one node of a cluster.
//!
//! Its nodes are copies of one directory, and stay so: each write is in a shared [`Log`] before
//! the node that made it commits, and the others repeat it. What travels is the write's effect,
//! as bytes of segments and rows of the catalogue, so no node seals a row twice.

mod effect;
mod key;

pub(crate) use self::effect::{Effect, Received};
pub use self::key::{LogKey, Mark, Nonce};
use crate::catalogue::Catalogue;
use crate::error::Result;

/// Which cluster a directory is in, and how much of its log it has.
#[derive(Clone)]
pub struct Membership {
    /// Drawn at random when the cluster is founded.
    pub cluster: String,
    /// The log's number for the last write that the directory has, or 0.
    pub position: u64,
    /// That of whatever comes next in the log.
    pub key: LogKey,
    /// Whether this node has yet to make the log. Only one ever does, and only once, so that nodes
    /// which reach different servers cannot each lead a log of their own.
    pub founds: bool,
}

/// A cluster's log, as the node that leads writes to it.
pub trait Log: Send + Sync {
    /// The most bytes that one write can have.
    fn most_bytes(&self) -> u64;

    /// Adds a write, which `takes_rows` from a producer or not, and then calls `commit` with where
    /// that leaves the directory. An error means that the write is not in the log. If it may be
    /// there and `commit` has not succeeded, this does not return.
    fn append(
        &self,
        write: &[u8],
        takes_rows: bool,
        commit: &dyn Fn(&Membership) -> Result<()>,
    ) -> Result<()>;
}

impl Membership {
    pub(crate) fn find(catalogue: &Catalogue) -> Result<Option<Self>> {
        let Some((cluster, position, key, founds)) = catalogue.cluster()? else { return Ok(None) };
        Ok(Some(Self { cluster, position, key: catalogue.decrypt(&key, LogKey::decode)?, founds }))
    }

    /// Overwrites the key before, which is what makes the log so far unreadable.
    pub(crate) fn store(&self, catalogue: &Catalogue) -> Result<()> {
        let key = catalogue.encrypt(|w| self.key.encode(w))?;
        catalogue.put_cluster((self.cluster.clone(), self.position, key, self.founds))
    }
}
