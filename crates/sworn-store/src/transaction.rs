//! One write to a data directory: new segments first, then a single commit of the catalogue.

use std::collections::HashSet;
use std::path::Path;
use std::sync::MutexGuard;

use sworn_engine::{Life, Storage};
use sworn_proof::{
    Address, Claim, CoverKind, Hash, Head, Source, Stamped, StorageError, StoredBlob,
};
use sworn_query::codec::Writer;

use crate::catalogue::Catalogue;
use crate::error::Error;
use crate::segments::{self, NewSegment, Segments};
use crate::snapshot::{Stored, cover_key};
use crate::store::find_stream;

/// A write to one stream. If it is dropped before [`commit`](Self::commit), or the process
/// dies, none of it happened.
pub struct Transaction<'a> {
    stored: Stored,
    held: Option<Claim>,
    stamp: u64,
    /// One for blocks and one for covers, which can be dropped while their blocks stay.
    filling: [Option<NewSegment>; 2],
    /// After `stored`, so that it acts once the catalogue has committed or rolled back.
    sweeper: Sweeper<'a>,
}

/// Deletes the segments that a write orphaned, whichever way it ended.
struct Sweeper<'a> {
    data: &'a Path,
    is_needed: bool,
    _turn: MutexGuard<'a, ()>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(
        data: &'a Path,
        name: &str,
        turn: MutexGuard<'a, ()>,
    ) -> Result<Self, Error> {
        let catalogue = Catalogue::write(data)?;
        let (stream, held) = match find_stream(&catalogue, name)? {
            Some((id, head)) => (id, Some(head.trusted_claim()?)),
            None => (
                catalogue.insert("INSERT INTO streams (name, head) VALUES (?, x'')", [name])?,
                None,
            ),
        };
        let sweeper = Sweeper { data, is_needed: false, _turn: turn };
        Ok(Self {
            stored: Stored::new(data, catalogue, stream),
            held,
            stamp: 0,
            filling: [None, None],
            sweeper,
        })
    }

    /// What the stream's head said when the write began, if the stream existed.
    pub fn held(&self) -> Option<&Claim> {
        self.held.as_ref()
    }

    /// Makes the write durable and visible, with `head` as the stream's newest.
    pub fn commit(mut self, head: &Head) -> Result<(), Error> {
        let Stored { catalogue, segments, stream } = &self.stored;
        if self.sweeper.is_needed {
            self.filling.iter_mut().filter_map(Option::take).try_for_each(NewSegment::finish)?;
            segments.sync()?;
        }
        catalogue.run(
            "UPDATE streams SET head = ? WHERE id = ?",
            (Writer::collect(|w| head.encode(w)), stream),
        )?;
        self.sweeper.is_needed = true;
        let emptied = catalogue.run("DELETE FROM segments WHERE blobs = 0", [])?;
        catalogue.commit()?;
        self.sweeper.is_needed = emptied > 0;
        Ok(())
    }

    /// Writes a blob to a segment, and returns that segment's number and the blob's offset.
    fn append(&mut self, is_cover: bool, blob: &[u8]) -> Result<(i64, u64), Error> {
        self.sweeper.is_needed = true;
        let slot = &mut self.filling[usize::from(is_cover)];
        slot.take_if(|segment| !segment.has_room_for(blob)).map(NewSegment::finish).transpose()?;
        let segment = match slot {
            Some(segment) => segment,
            None => slot.insert(self.stored.segments.create(
                self.stored.catalogue.insert("INSERT INTO segments DEFAULT VALUES", [])?,
            )?),
        };
        Ok((segment.id, segment.append(blob)?))
    }

    fn remove_blob(&self, address: Address, cover: Option<&CoverKind>) -> Result<(), Error> {
        let sql = "DELETE FROM blobs WHERE stream = ? AND cover = ? AND level = ? AND place = ?";
        self.stored
            .catalogue
            .run(sql, (self.stored.stream, cover_key(cover), address.level, address.index))
            .map(drop)
    }
}

impl Source for Transaction<'_> {
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        self.stored.node(address)
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        self.stored.blob(address, cover)
    }

    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError> {
        self.stored.log_hash(index)
    }
}

impl Storage for Transaction<'_> {
    fn stamp(&mut self, stamp: u64) {
        self.stamp = stamp;
    }

    fn put_node(&mut self, address: Address, node: Vec<u8>) -> Result<(), StorageError> {
        let row = (self.stored.stream, address.level, address.index, self.stamp, node);
        Ok(self
            .stored
            .catalogue
            .run("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?)", row)
            .map(drop)?)
    }

    fn put_blob(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        blob: Vec<u8>,
        life: Life,
    ) -> Result<(), StorageError> {
        self.remove_blob(address, cover)?;
        let (segment, start) = match life {
            Life::Long => self
                .append(cover.is_some(), &blob)
                .map(|(segment, offset)| (Some(segment), offset))?,
            Life::Short => (
                None,
                self.stored.catalogue.insert("INSERT INTO loose (bytes) VALUES (?)", [&blob])?
                    as u64,
            ),
        };
        let row = (
            self.stored.stream,
            cover_key(cover),
            address.level,
            address.index,
            self.stamp,
            segment,
            start,
            blob.len(),
        );
        Ok(self
            .stored
            .catalogue
            .run("INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            .map(drop)?)
    }

    fn remove_cover(&mut self, address: Address, cover: &CoverKind) -> Result<(), StorageError> {
        Ok(self.remove_blob(address, Some(cover))?)
    }

    fn put_log_hash(&mut self, index: u64, hash: Hash) -> Result<(), StorageError> {
        Ok(self
            .stored
            .catalogue
            .run("INSERT INTO log VALUES (?, ?, ?)", (self.stored.stream, index, hash.0))
            .map(drop)?)
    }
}

impl Drop for Sweeper<'_> {
    fn drop(&mut self) {
        if self.is_needed {
            // If this fails, the files only take space until the lock is next taken.
            let _ = sweep(self.data);
        }
    }
}

/// Deletes every segment that the catalogue does not list. The write lock must be held.
pub(crate) fn sweep(data: &Path) -> Result<(), Error> {
    let listed: HashSet<i64> = Catalogue::read(data)?
        .all("SELECT id FROM segments", |row| row.get(0))?
        .into_iter()
        .collect();
    Segments::new(data.join(segments::DIRECTORY)).sweep(|id| listed.contains(&id))
}
