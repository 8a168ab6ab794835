//! One stream as one transaction sees it.

use std::path::Path;
use std::sync::Arc;

use sworn_proof::{
    Address, Blob, Claim, CoverKind, Hash, Head, Source, Stamped, StorageError, StoredBlob,
};
use sworn_query::codec::Writer;

use crate::catalogue::Catalogue;
use crate::segments::{self, Segments};

/// A stream at one state, for as long as this is held.
pub struct Snapshot {
    /// The signed head.
    pub head: Head,
    /// What it says.
    pub claim: Claim,
    /// All that it commits to.
    pub source: Stored,
}

/// The nodes, blobs and log of one stream in a data directory.
pub struct Stored {
    pub(crate) catalogue: Catalogue,
    pub(crate) segments: Arc<Segments>,
    pub(crate) stream: i64,
}

impl Stored {
    pub(crate) fn new(data: &Path, catalogue: Catalogue, stream: i64) -> Self {
        Self { catalogue, segments: Segments::new(data.join(segments::DIRECTORY)), stream }
    }
}

/// How the catalogue names a cover, or a block.
pub(crate) fn cover_key(cover: Option<&CoverKind>) -> Vec<u8> {
    Writer::collect(|w| cover.into_iter().for_each(|cover| cover.encode(w)))
}

impl Source for Stored {
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        let sql = "SELECT node, stamp FROM nodes WHERE stream = ? AND level = ? AND place = ?";
        Ok(self.catalogue.one(sql, (self.stream, address.level, address.index), |row| {
            Ok(Stamped { value: row.get(0)?, stamp: row.get(1)? })
        })?)
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        let sql = "SELECT stamp, segment, start, size, (SELECT bytes FROM loose WHERE segment IS NULL AND id = start) \
                   FROM blobs WHERE stream = ? AND cover = ? AND level = ? AND place = ?";
        let found = self.catalogue.one(
            sql,
            (self.stream, cover_key(cover), address.level, address.index),
            |row| {
                let value: Arc<dyn Blob> = match row.get(1)? {
                    Some(segment) => self.segments.blob(segment, row.get(2)?, row.get(3)?),
                    None => Arc::new(row.get::<_, Vec<u8>>(4)?),
                };
                Ok(Stamped { value, stamp: row.get(0)? })
            },
        );
        Ok(found?)
    }

    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError> {
        let sql = "SELECT hash FROM log WHERE stream = ? AND place = ?";
        Ok(self.catalogue.one(sql, (self.stream, index), |row| row.get(0).map(Hash))?)
    }
}
