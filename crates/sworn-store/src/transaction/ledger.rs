//! One stream's storage within a transaction, as the engine uses it.

use std::collections::VecDeque;
use std::sync::Arc;

use sworn_engine::{
    Block, Ledger, Life, NewBlock, Source, Stamped, Storage, StorageError, StoredBlob, UNCHECKED,
};
use sworn_policy::{Released, Subjects};
use sworn_types::codec::Malformed;
use sworn_types::schema::SEQ;
use sworn_types::{Column, Timestamp};
use sworn_verify::{Address, CoverKind, Hash};

use super::Transaction;
use crate::catalogue::Catalogue;
use crate::error::Result;
use crate::stored::{HINTS, Stored, cover_key};
use crate::view_block::ViewBlock;

/// What else happens when a stream's block is stored.
pub(crate) enum Role {
    /// The stream has subjects in this column, and each block gets a list of their hints.
    Subjects(usize),
    /// It is a view, and stores blocks as row numbers.
    View {
        /// The IDs of its system columns.
        system: Vec<usize>,
        /// For each row that no stored block has yet, its number in the source and what is
        /// released.
        unsealed: VecDeque<(i64, Released)>,
    },
}

/// Reads and writes one stream. It reads back what it was given.
pub struct StreamWrite<'t, 'a> {
    pub(crate) transaction: &'t mut Transaction<'a>,
    pub(crate) stream: i64,
    pub(crate) stamp: u64,
}

impl StreamWrite<'_, '_> {
    fn catalogue(&self) -> &Catalogue {
        &self.transaction.catalogue
    }

    fn stored(&self) -> Stored<'_> {
        self.transaction.stored(self.stream)
    }

    fn put(
        &mut self,
        address: Address,
        key: &[u8],
        blob: &[u8],
        life: Life,
    ) -> Result<(), StorageError> {
        self.catalogue().remove_blob(self.stream, address, key)?;
        let place = match life {
            Life::Long => {
                let (segment, offset, size) =
                    self.transaction.append(self.stream, !key.is_empty(), blob)?;
                (Some(segment), offset, size)
            }
            Life::Short => {
                let is_unchecked = key != HINTS && blob.starts_with(&[UNCHECKED]);
                let (id, size) = self.catalogue().add_loose(blob, is_unchecked)?;
                (None, id, size)
            }
        };
        Ok(self.catalogue().add_blob((self.stream, address, key), self.stamp, place)?)
    }

    /// Stores the hints of a block's subjects, in order and as two bytes each.
    pub(crate) fn put_hints(
        &mut self,
        address: Address,
        subjects: &Column,
        life: Life,
    ) -> Result<(), StorageError> {
        let mut hints = Vec::from_iter(
            Subjects::of(subjects).distinct.iter().map(|subject| subject.hint().to_be_bytes()),
        );
        hints.sort_unstable();
        hints.dedup();
        self.put(address, HINTS, hints.as_flattened(), life)
    }

    fn put_view_block(
        &mut self,
        NewBlock { address, built, batch, rows, .. }: NewBlock<'_>,
    ) -> Result<()> {
        const INVALID: Malformed = Malformed::Invalid("block of a view");
        let old =
            self.catalogue().view_block(self.stream, address.index)?.map(|stored| stored.value);
        let Some(Role::View { system, unsealed }) = self.transaction.roles.get_mut(&self.stream)
        else {
            return Err(INVALID.into());
        };
        let words = |id: usize| batch.columns()[id].words()[rows.clone()].to_vec();
        let system = Vec::from_iter(
            system.iter().filter(|&&id| id < batch.columns().len()).map(|&id| words(id)),
        );
        // The block has some of the rows that it had, and then the oldest that were unsealed.
        let mut held = old
            .iter()
            .flat_map(|old| old.system[SEQ].iter().zip(&old.sources).zip(&old.released))
            .fuse();
        let origin = |number: &i64| match held.find(|((own, _), _)| *own == number) {
            Some(((_, source), released)) => Some((*source, released.clone())),
            None => unsealed.pop_front(),
        };
        let mut origins = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        origins.extend(system[SEQ].iter().map_while(origin));
        let (sources, released) =
            Some(origins).filter(|it| it.0.len() == rows.len()).ok_or(INVALID)?;

        let types = Vec::from_iter(batch.columns().iter().map(Column::ty));
        let (root, blob) = (built.root.digest(&types), Arc::new(built.blob));
        let (blueprint, size) = (Block::open(blob.clone())?.blueprint()?, blob.len());

        let view_block = ViewBlock { blueprint, root, size, system, sources, released };
        self.transaction.views.keep(old.map(|old| old.root), root, blob);
        self.catalogue().put_view_block(self.stream, address.index, self.stamp, &view_block)
    }
}

impl Source for StreamWrite<'_, '_> {
    fn node(&self, address: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        self.stored().node(address)
    }

    fn blob(
        &self,
        address: Address,
        cover: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        self.stored().blob(address, cover)
    }

    fn log_hash(&self, index: u64) -> Result<Option<Hash>, StorageError> {
        self.stored().log_hash(index)
    }
}

impl Storage for StreamWrite<'_, '_> {
    fn stamp(&mut self, stamp: u64) {
        self.stamp = stamp;
    }

    fn put_node(&mut self, address: Address, node: Vec<u8>) -> Result<(), StorageError> {
        Ok(self.catalogue().put_node(self.stream, address, self.stamp, &node)?)
    }

    fn put_blob(
        &mut self,
        address: Address,
        cover: Option<&CoverKind>,
        blob: Vec<u8>,
        life: Life,
    ) -> Result<(), StorageError> {
        self.put(address, &cover_key(cover), &blob, life)
    }

    fn remove_cover(&mut self, address: Address, cover: &CoverKind) -> Result<(), StorageError> {
        Ok(self.catalogue().remove_blob(self.stream, address, &cover_key(Some(cover)))?)
    }

    fn put_log_hash(&mut self, index: u64, hash: Hash) -> Result<(), StorageError> {
        Ok(self.catalogue().put_log_hash(self.stream, index, hash)?)
    }

    fn remove_under(&mut self, top: Address) -> Result<(), StorageError> {
        Ok(self.catalogue().remove_under(self.stream, top)?)
    }

    fn remove_log_hash(&mut self, index: u64) -> Result<(), StorageError> {
        Ok(self.catalogue().remove_log_hash(self.stream, index)?)
    }

    fn clear_log(&mut self) -> Result<(), StorageError> {
        Ok(self.catalogue().remove_log_hashes(self.stream)?)
    }
}

impl Ledger for StreamWrite<'_, '_> {
    fn put_block(&mut self, block: NewBlock<'_>) -> Result<(), StorageError> {
        match self.transaction.roles.get(&self.stream) {
            Some(Role::View { .. }) => return Ok(self.put_view_block(block)?),
            Some(&Role::Subjects(id)) => {
                let subjects = block.batch.columns()[id].slice(block.rows);
                self.put_hints(block.address, &subjects, block.life)?
            }
            None => {}
        }
        self.put_blob(block.address, None, block.built.blob, block.life)
    }

    fn witnessed(&self) -> Result<Option<u64>, StorageError> {
        let (name, recorded) = self.catalogue().witnessed(self.stream)?;
        // A command that writes while no server runs goes by what the last one recorded.
        let Some(observer) = self.transaction.lock().observer.get() else { return Ok(recorded) };
        let size = observer.witnessed(&name, recorded);
        self.catalogue().set_witnessed(self.stream, size)?;
        Ok(size)
    }

    fn note_arrival(&mut self, end: u64, time: Timestamp) -> Result<(), StorageError> {
        Ok(self.catalogue().note_arrival(self.stream, end, time)?)
    }

    fn arrived_by(&self, time: Timestamp) -> Result<u64, StorageError> {
        Ok(self.catalogue().rows_by(self.stream, time)?)
    }

    fn forget_arrivals(&mut self, end: u64) -> Result<(), StorageError> {
        Ok(self.catalogue().forget_arrivals(self.stream, end)?)
    }
}
