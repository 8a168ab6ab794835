//! Building a view's blocks from its source's rows, when they are read.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use sworn_engine::{Blob, Sealed, Source, Stamped, StorageError, StoredBlob, read_blocks};
use sworn_policy::{BoundView, Policy, View, assemble};
use sworn_types::codec::Malformed;
use sworn_types::schema::SEQ;
use sworn_types::sync::hold;
use sworn_types::{Batch, Schema};
use sworn_verify::{Address, CoverKind, Hash, State};

use super::Stored;
use crate::catalogue::Catalogue;
use crate::cipher::SALT_BYTES;
use crate::error::{Error, Result};
use crate::view_block::ViewBlock;

/// Blocks that were built lately are kept in two generations of this many bytes.
const GENERATION_BYTES: usize = 32 << 20;
const MAX_BOUND_VIEWS: usize = 1024;
/// A sparse view's block is gathered from this many of its source's at a time.
const WAVE: usize = 64;
const INVALID: Malformed = Malformed::Invalid("block of a view");

/// What a process keeps of views from one transaction to the next.
#[derive(Default)]
pub(crate) struct Cache {
    /// By the salt of each one's stored definition.
    definitions: HashMap<Vec<u8>, Arc<BoundView>>,
    /// By the hash of each one's root, the newer generation first.
    blocks: [HashMap<Hash, Arc<Vec<u8>>>; 2],
    newer_bytes: usize,
}

/// The views of one transaction.
pub(crate) struct Views {
    cache: Arc<Mutex<Cache>>,
    /// By the view's ID.
    sources: Mutex<HashMap<i64, Arc<ViewSource>>>,
}

/// A view, and the stream that it looks at.
pub(crate) struct ViewSource {
    pub(crate) bound: Arc<BoundView>,
    pub(crate) schema: Schema,
    pub(crate) source: i64,
    /// Only its schema, its layout and where its blocks are matter.
    pub(crate) source_state: State,
}

impl Cache {
    fn keep(&mut self, root: Hash, blob: Arc<Vec<u8>>) {
        if self.newer_bytes > GENERATION_BYTES {
            (self.blocks[1], self.newer_bytes) = (std::mem::take(&mut self.blocks[0]), 0);
        }
        self.newer_bytes += blob.len();
        self.blocks[0].insert(root, blob);
    }
}

impl Views {
    pub(crate) fn new(cache: &Arc<Mutex<Cache>>) -> Self {
        Self { cache: Arc::clone(cache), sources: Mutex::default() }
    }

    /// The bound view of the view with this stored definition.
    pub(crate) fn bound(
        &self,
        catalogue: &Catalogue,
        definition: &[u8],
        source: &Schema,
        policy: &Policy,
    ) -> Result<Arc<BoundView>> {
        let salt = definition.get(..SALT_BYTES).ok_or(INVALID)?;
        if let Some(bound) =
            hold(&self.cache).definitions.get(salt).filter(|bound| bound.schema == *source)
        {
            return Ok(Arc::clone(bound));
        }
        let bound =
            Arc::new(BoundView::new(catalogue.decrypt(definition, View::decode)?, source, policy)?);
        let definitions = &mut hold(&self.cache).definitions;
        if definitions.len() == MAX_BOUND_VIEWS {
            definitions.clear();
        }
        definitions.insert(salt.to_vec(), Arc::clone(&bound));
        Ok(bound)
    }

    /// Whether a view has a source that passes `test`.
    pub(crate) fn has_source(&self, view: i64, test: impl Fn(&ViewSource) -> bool) -> bool {
        hold(&self.sources).get(&view).is_some_and(|from| test(from))
    }

    /// Says how a view stands within a write, where the catalogue's heads are out of date.
    pub(crate) fn set_source(&self, view: i64, from: ViewSource) {
        hold(&self.sources).insert(view, from.into());
    }

    /// Keeps a block that was just built, in place of the one with the root `old`.
    pub(crate) fn keep(&self, old: Option<Hash>, root: Hash, blob: Arc<Vec<u8>>) {
        let mut cache = hold(&self.cache);
        if let Some(old) = old {
            cache.newer_bytes -= cache.blocks[0].remove(&old).map_or(0, |blob| blob.len());
            cache.blocks[1].remove(&old);
        }
        cache.keep(root, blob);
    }

    /// The block that a stored block of the view in `stored` stands for.
    pub(crate) fn block(&self, stored: Stored<'_>, view_block: ViewBlock) -> Result<Arc<dyn Blob>> {
        if let Some(blob) =
            hold(&self.cache).blocks.iter().find_map(|blocks| blocks.get(&view_block.root))
        {
            return Ok(blob.clone());
        }
        let (from, mut blocks) = (self.source_of(stored)?, BTreeMap::new());
        let source = Stored { stream: from.source, ..stored };
        let (sealed, mut numbers) =
            (Sealed { state: &from.source_state, source: &source }, view_block.sources.clone());
        numbers.sort_unstable();
        // Finding a row's block can take a walk down the spine, so few rows are asked about.
        let mut runs = vec![numbers.as_slice()];
        while let Some(run) = runs.pop() {
            let (Some(&first), Some(&last)) = (run.first(), run.last()) else { continue };
            let block = sealed.block_of(first as u64)?;
            if block != sealed.block_of(last as u64)? {
                runs.extend(<[_; 2]>::from(run.split_at(run.len() / 2)));
            } else if let Entry::Vacant(place) = blocks.entry(block) {
                let blob = source.blob(Address::block(block), None)?;
                place.insert(blob.ok_or(StorageError::Missing("source of a view's row"))?);
            }
        }
        Ok(Arc::new(Unbuilt {
            view_block,
            from,
            blocks,
            cache: Arc::clone(&self.cache),
            built: OnceLock::new(),
        }))
    }

    fn source_of(&self, Stored { catalogue, stream, .. }: Stored<'_>) -> Result<Arc<ViewSource>> {
        if let Some(from) = hold(&self.sources).get(&stream) {
            return Ok(Arc::clone(from));
        }
        let (own, source, definition) = catalogue.view(stream)?.ok_or(INVALID)?;
        let [own, source] =
            [own, source].map(|name| catalogue.stream(&name)?.ok_or(Error::from(INVALID)));
        let (schema, source) = (own?.claim.state.schema, source?);
        // Policy bears only on a view of statistics, and that stores its own rows.
        let bound =
            self.bound(catalogue, &definition, &source.claim.state.schema, &Policy::default())?;
        let from = Arc::new(ViewSource {
            bound,
            schema,
            source: source.id,
            source_state: source.claim.state,
        });
        Ok(Arc::clone(hold(&self.sources).entry(stream).or_insert(from)))
    }
}

/// A view's block, which is built when it is first read, on whichever thread.
struct Unbuilt {
    view_block: ViewBlock,
    from: Arc<ViewSource>,
    /// The source's blocks that have its rows, by number.
    blocks: BTreeMap<u64, StoredBlob>,
    cache: Arc<Mutex<Cache>>,
    built: OnceLock<Arc<Vec<u8>>>,
}

impl Unbuilt {
    fn build(&self) -> Result<Vec<u8>, StorageError> {
        let (ViewBlock { blueprint, root, system, released, .. }, ViewSource { bound, schema, .. }) =
            (&self.view_block, &*self.from);
        let rows = assemble(
            schema,
            schema.types_at(blueprint.schema)?,
            system.clone(),
            bound.show(&self.gather()?, released),
        )
        .ok_or(INVALID)?;
        let built = blueprint.build(&rows, schema)?;
        if built.root.digest(schema.types_at(blueprint.schema)?) == *root {
            Ok(built.blob)
        } else {
            Err(INVALID.into())
        }
    }

    /// The source's rows, in the view's order.
    fn gather(&self) -> Result<Batch, StorageError> {
        let (state, wanted) = (&self.from.source_state, &self.view_block.sources);
        let (mut sorted, mut parts) = (wanted.clone(), Vec::new());
        sorted.sort_unstable();
        let mut next = sorted.iter().peekable();
        for wave in Vec::from_iter(self.blocks.keys().copied()).chunks(WAVE) {
            for rows in read_blocks(
                Sealed { state, source: self },
                wave,
                &self.from.bound.projection.reads(),
            )? {
                let numbers = rows.columns()[SEQ].words().iter();
                parts.push(rows.filter(&Vec::from_iter(
                    numbers.map(|number| next.next_if_eq(&number).is_some()),
                )));
            }
        }
        if next.peek().is_some() {
            return Err(INVALID.into());
        }
        let rows = Batch::concat(state.schema.types(), &parts);
        Ok(if sorted == *wanted {
            rows
        } else {
            rows.take(&Vec::from_iter(
                wanted.iter().map(|number| sorted.partition_point(|other| other < number) as u32),
            ))
        })
    }
}

impl Source for Unbuilt {
    fn blob(
        &self,
        address: Address,
        _: Option<&CoverKind>,
    ) -> Result<Option<StoredBlob>, StorageError> {
        Ok(self.blocks.get(&address.index).cloned())
    }

    fn node(&self, _: Address) -> Result<Option<Stamped<Vec<u8>>>, StorageError> {
        Ok(None)
    }

    fn log_hash(&self, _: u64) -> Result<Option<Hash>, StorageError> {
        Ok(None)
    }
}

impl Blob for Unbuilt {
    fn size(&self) -> usize {
        self.view_block.size
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, StorageError> {
        // Not `get_or_init` alone: while it builds, this thread can be handed work that reads it.
        if self.built.get().is_none() {
            let built = Arc::new(self.build()?);
            hold(&self.cache)
                .keep(self.view_block.root, Arc::clone(self.built.get_or_init(|| built)));
        }
        self.built.get().ok_or(INVALID)?.read(range)
    }
}
