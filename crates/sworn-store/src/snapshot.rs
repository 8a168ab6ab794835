//! A data directory as one commit left it.

use std::sync::Arc;
use std::time::SystemTime;

use sworn_proof::tree::UNCHECKED;
use sworn_proof::{
    Address, Blob, Claim, CoverKind, Hash, Head, Source, Stamped, StorageError, StoredBlob,
};
use sworn_query::Timestamp;
use sworn_query::codec::{Malformed, Reader, Writer};
use sworn_query::time::SECOND;

use crate::catalogue::Catalogue;
use crate::error::Error;
use crate::segments::Segments;
use crate::store::Store;

/// Every stream at one state, whatever is written while this is held.
pub struct Snapshot {
    store: Arc<Store>,
    /// Read before the catalogue: a state that is the newest later on was not outdated then.
    now: Timestamp,
    pub(crate) catalogue: Catalogue,
    pub(crate) segments: Arc<Segments>,
}

/// One stream of a snapshot.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The signed head.
    pub head: Head,
    /// What it says.
    pub claim: Claim,
    /// Whether it came from a backup, and has yet to be reconciled.
    pub is_restored: bool,
    pub(crate) id: i64,
}

/// Who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Someone who can read the directory, and so sees every stream.
    Owner,
    /// Anyone, to whom a stream that is not public does not exist.
    Public,
}

impl Snapshot {
    pub(crate) fn new(store: &Arc<Store>) -> Result<Self, Error> {
        let (now, segments) = (SystemTime::now().into(), Segments::new(store.dir()));
        Ok(Self { store: Arc::clone(store), now, catalogue: store.pool.read()?, segments })
    }

    /// The stream called `name`, with its head as it is stored.
    pub fn find(&self, name: &str) -> Result<Option<Stream>, Error> {
        Stream::find(&self.catalogue, name)
    }

    /// Every stream in order of name, with its head as it is stored.
    pub fn streams(&self) -> Result<Vec<Stream>, Error> {
        let names: Vec<String> =
            self.catalogue.all("SELECT name FROM streams ORDER BY name", [], |row| row.get(0))?;
        names.iter().filter_map(|name| self.find(name).transpose()).collect()
    }

    /// The stream called `name`, to be shown to `audience`.
    pub fn offer(&self, name: &str, audience: Audience) -> Result<Stream, Error> {
        let stream = self.find(name)?.filter(|stream| stream.is_for(audience));
        self.vouch_for(stream.ok_or_else(|| Error::NoSuchStream(name.to_owned()))?)
    }

    /// Every stream that `audience` may be shown, in order of name.
    pub fn offer_all(&self, audience: Audience) -> Result<Vec<Stream>, Error> {
        let streams = self.streams()?.into_iter().filter(|stream| stream.is_for(audience));
        streams.map(|stream| self.vouch_for(stream)).collect()
    }

    /// All that a stream's head commits to.
    pub fn source(&self, stream: &Stream) -> Stored<'_> {
        Stored { catalogue: &self.catalogue, segments: &self.segments, stream: stream.id }
    }

    /// The nodes that have a cover which a mirror has yet to check, the smallest first.
    pub fn unchecked(&self, stream: &Stream) -> Result<Vec<Address>, Error> {
        let sql = "SELECT DISTINCT level, place FROM blobs INDEXED BY blobs_by_segment JOIN loose ON id = start \
                   WHERE segment IS NULL AND stream = ? AND cover <> x'' AND substr(bytes, 1, 1) = ? ORDER BY level, place";
        self.catalogue.all(sql, (stream.id, [UNCHECKED]), |row| {
            Ok(Address { level: row.get(0)?, index: row.get(1)? })
        })
    }

    /// On a publisher, gives the head a heartbeat of this second.
    fn vouch_for(&self, stream: Stream) -> Result<Stream, Error> {
        let is_current = stream.claim.as_of.nanos() / SECOND >= self.now.nanos() / SECOND;
        if is_current || stream.is_restored || !self.store.is_publisher() {
            return Ok(stream);
        }
        // Damage to the stored head must not be signed as if it were a new checkpoint.
        stream.head.verify(self.store.key()).map_err(|_| Malformed::Invalid("head"))?;
        let head = stream.head.with_heartbeat(&*self.store.signer(&self.catalogue)?, self.now)?;
        Ok(Stream { claim: head.trusted_claim()?, head, ..stream })
    }
}

impl Stream {
    pub(crate) fn find(catalogue: &Catalogue, name: &str) -> Result<Option<Self>, Error> {
        let sql = "SELECT id, head, restored FROM streams WHERE name = ? AND head <> x''";
        let row = catalogue
            .one(sql, [name], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?, row.get(2)?)))?;
        let Some((id, head, is_restored)) = row else { return Ok(None) };
        let head = Reader::whole(&head, Head::decode)?;
        Ok(Some(Self { claim: head.trusted_claim()?, head, is_restored, id }))
    }

    fn is_for(&self, audience: Audience) -> bool {
        audience == Audience::Owner || self.claim.state.public
    }
}

/// The nodes, blobs and log of one stream.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) segments: &'a Arc<Segments>,
    pub(crate) stream: i64,
}

/// How the catalogue names a cover, or a block.
pub(crate) fn cover_key(cover: Option<&CoverKind>) -> Vec<u8> {
    Writer::collect(|w| cover.into_iter().for_each(|cover| cover.encode(w)))
}

impl Source for Stored<'_> {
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
