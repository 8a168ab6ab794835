//! Auditing a data directory against its signatures.

use sworn_engine::copy::{self, CopyError};
use sworn_proof::Basis;

use crate::error::Error;
use crate::snapshot::{Snapshot, Stream};
use crate::store::Store;

impl Snapshot {
    /// Checks the catalogue's own structure, and that a publisher has its signing key.
    pub fn check_directory(&self, store: &Store) -> Result<(), Error> {
        match self.catalogue.value::<String>("PRAGMA integrity_check(1)", [])? {
            Some(verdict) if verdict != "ok" => Err(Error::Damaged(verdict)),
            _ if store.is_publisher() => store.signer(&self.catalogue).map(drop),
            _ => Ok(()),
        }
    }

    /// Checks a stream's signatures, its log, and every stored tree against its rows.
    pub fn check(&self, stream: &Stream, store: &Store) -> Result<(), Error> {
        let basis = Basis::new(stream.head.clone(), store.key()).map_err(CopyError::from);
        basis.and_then(|basis| copy::audit(&basis, &self.source(stream))).map_err(|error| {
            match error {
                CopyError::Rejected(why) => Error::Damaged(why.to_string()),
                CopyError::Storage(error) => error.into(),
            }
        })
    }
}
