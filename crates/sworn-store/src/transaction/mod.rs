//! One write to a data directory: segments first, then a single commit of the catalogue.

mod ledger;
mod lock;
mod storage;
mod sweep;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sworn_engine::{Ledger, Listing};
use sworn_policy::storage::{GrantTable, LogTable, Slot};
use sworn_policy::{HeldGrant, PUBLIC};
use sworn_query::Privilege;
use sworn_types::codec::Writer;
use sworn_types::{Partition, Timestamp};
use sworn_verify::{Address, Head, State};

use self::ledger::Role;
pub use self::ledger::StreamWrite;
pub use self::lock::{Observer, WriteLock};
pub(crate) use self::sweep::sweep;
use crate::catalogue::{Catalogue, Damage, SCHEMA, Segment, Stream, Turn, WriteMode, micros};
use crate::cluster::Effect;
use crate::error::{Error, Result};
use crate::loads::{first_places, put_load};
use crate::segments::{OpenSegment, Segments};
use crate::store::LISTING;
use crate::stored::{Stored, Views};

/// A write to any number of streams. If it is dropped before [`commit`](Self::commit), or the
/// process dies, none of it happened.
pub struct Transaction<'a> {
    pub(crate) catalogue: Catalogue,
    pub(crate) segments: Arc<Segments>,
    /// By stream, one for blocks and one for covers, which can be dropped while their blocks stay.
    filling: HashMap<(i64, bool), OpenSegment>,
    pub(crate) effect: Effect,
    pub(crate) views: Views,
    /// By stream, for those whose blocks are not simply stored.
    roles: HashMap<i64, Role>,
    /// The streams that it has opened, made or removed,
    opened: HashSet<i64>,
    /// those of them that it has removed,
    removed: Vec<i64>,
    /// and those that have new heads.
    changed: Vec<Stream>,
    /// The one stream that it may keep up, if it is confined to one.
    only: Option<String>,
    /// When the catalogue's log must be emptied of what this write removes.
    empty_by: Cell<Option<i64>>,
    /// After `catalogue`, so that it acts once that has committed or rolled back.
    sweeper: Sweeper<'a>,
}

/// Clears away the bytes of a write that did not commit.
struct Sweeper<'a> {
    lock: &'a WriteLock,
    is_needed: bool,
    turn: Arc<Turn>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn begin(lock: &'a WriteLock, mode: WriteMode) -> Result<Self> {
        let (store, turn, is_shared) =
            (lock.store(), Arc::new(lock.take_turn()), lock.log.get().is_some());
        // Only a server has other writes to give way to.
        let mode = if lock.observer.get().is_some() { mode } else { WriteMode::Exclusive };
        store.pool.unstage_abandoned(&turn, false)?;
        let catalogue = Catalogue::write(&store.pool, &turn, mode, is_shared)?;
        catalogue.require_sound(SCHEMA, 0)?;
        catalogue.require_sound("directory", 0)?;
        if !is_shared && catalogue.is_in_cluster()? {
            return Err(Error::InCluster(store.dir().to_owned()));
        }
        Ok(Self {
            catalogue,
            segments: Segments::new(lock.store().dir()),
            filling: HashMap::new(),
            effect: Effect::default(),
            views: Views::new(&lock.store().cache),
            roles: HashMap::new(),
            opened: HashSet::new(),
            removed: Vec::new(),
            changed: Vec::new(),
            only: None,
            empty_by: Cell::new(None),
            sweeper: Sweeper { lock, is_needed: false, turn },
        })
    }

    pub(crate) fn lock(&self) -> &'a WriteLock {
        self.sweeper.lock
    }

    /// What a write reserves for the log called `name`: its stream, and first any source of that.
    /// So no two writes wait for each other over a stream and its views.
    pub(crate) fn family(&self, name: &str) -> Result<Vec<String>> {
        let source = self.catalogue.source_named(name)?;
        let names = source.as_deref().into_iter().chain([name]);
        Ok(names.map(|log| Partition::stream_of(log).to_ascii_lowercase()).collect())
    }

    /// Keeps other writes from the log called `name`, until this one ends.
    pub(crate) fn reserve(&self, name: &str) -> Result<()> {
        self.family(name)?.iter().try_for_each(|name| self.catalogue.reserve(name))
    }

    /// Makes the stream of the log called `name` the only one that is available, damaged or not.
    pub(crate) fn confine_to(&mut self, name: &str) -> Result<()> {
        self.only = self.family(name)?.into_iter().next();
        Ok(())
    }

    /// Whether upkeep in passing can have the log called `name`: no other write has it, and nothing
    /// in it or its views is known to be damaged.
    pub(crate) fn is_available(&self, name: &str) -> Result<bool> {
        if let Some(only) = &self.only {
            return Ok(self.family(name)?.contains(only));
        }
        let family = self.catalogue.family(name)?;
        let is_own = |damage: &Damage| family.iter().any(|(id, _)| *id == damage.stream);
        Ok(self.family(name)?.iter().all(|name| self.catalogue.is_free(name))
            && self.catalogue.pool.findings.first(is_own).is_none())
    }

    /// The slot of the stream called `name`, and what is in it.
    pub fn open(&mut self, name: &str) -> Result<(Slot, Option<Stream>)> {
        self.reserve(name)?;
        // The write that was waited for may have failed to take back its rows.
        if !self.catalogue.pool.abandoned().is_empty() {
            return Err(Error::Conflict);
        }
        let Some(stream) = self.catalogue.stream(name)? else {
            self.catalogue.require_sound_names()?;
            return Ok((self.replace(name)?, None));
        };
        if !self.opened.contains(&stream.id) {
            self.catalogue.require_sound_stream(stream.id, || self.check_log(&stream))?;
            self.opened.insert(stream.id);
        }
        Ok((Slot(stream.id), Some(stream)))
    }

    /// To add to a log whose stored hashes are not those that were signed would fork it.
    fn check_log(&self, Stream { claim, id, .. }: &Stream) -> Result<()> {
        match sworn_engine::log::checkpoint(claim.checkpoint.size, &self.stored(*id))
            .map_err(Error::from)
        {
            Ok(checkpoint) if checkpoint == claim.checkpoint => Ok(()),
            Err(error) if !error.is_damage() => Err(error),
            _ => {
                Err(self.catalogue.pool.findings.note(Damage::of_rows(&self.catalogue, "log", *id)))
            }
        }
    }

    /// An empty slot for the name. Any stream that had it goes, with all that it held.
    pub fn replace(&mut self, name: &str) -> Result<Slot> {
        self.remove(name)?;
        let id = self.catalogue.add_stream(name)?;
        self.opened.insert(id);
        Ok(Slot(id))
    }

    /// Lets go of the stream called `name`, with all that it held.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.reserve(name)?;
        self.catalogue.slot_of(name)?.map_or(Ok(()), |Slot(id)| self.remove_stream(id))
    }

    pub(crate) fn remove_stream(&mut self, id: i64) -> Result<()> {
        if self.catalogue.remove_stream(id)? {
            self.empty_log_by(0);
            self.removed.push(id);
        }
        Ok(())
    }

    /// Has whatever is dead in a stream's files, and in the catalogue's log, purged by `time`.
    pub(crate) fn purge_by(&self, Slot(id): Slot, time: Timestamp) -> Result<()> {
        self.empty_log_by(micros(time));
        self.catalogue.purge_segments_by(id, time)
    }

    fn empty_log_by(&self, micros: i64) {
        self.empty_by.set(Some(self.empty_by.get().map_or(micros, |other| other.min(micros))));
    }

    /// Gives up a segment that is due to be purged.
    pub(crate) fn purge(&mut self, segment: i64) -> Result<()> {
        if let Some((_, stream, _)) = self.catalogue.segment(segment)?
            && let Some(name) = self.catalogue.name_of(stream)?
        {
            self.open(&name)?;
        }
        self.empty_log_by(0);
        self.rewrite(Vec::from_iter(self.catalogue.segment(segment)?))
    }

    pub(crate) fn stored(&self, stream: i64) -> Stored<'_> {
        Stored { catalogue: &self.catalogue, segments: &self.segments, views: &self.views, stream }
    }

    /// The storage of one stream.
    pub fn storage(&mut self, slot: Slot) -> StreamWrite<'_, 'a> {
        StreamWrite { transaction: self, stream: slot.0, stamp: 0 }
    }

    /// Makes `head` the stream's newest. A stream that was restored no longer counts as such.
    pub fn set_head(&mut self, Slot(id): Slot, head: Head) -> Result<()> {
        let claim = head.trusted_claim()?;
        let (is_amended, has_subject) =
            self.catalogue.put_head(id, &head, claim.state.amendments)?;
        if is_amended {
            self.purge_by(Slot(id), deadline(self.lock().moment()?.now, &claim.state))?;
        }
        self.changed.retain(|stream| stream.id != id);
        self.changed.push(Stream { claim, head, is_restored: false, has_subject, id });
        Ok(())
    }

    /// Makes the segments durable. That can be slow, and other writes can go on meanwhile.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        self.catalogue.headless_streams()?.into_iter().try_for_each(|id| self.remove_stream(id))?;
        for stream in std::mem::take(&mut self.removed) {
            self.effect.spent.extend(self.catalogue.remove_segments_of(stream)?);
            self.filling.retain(|(own, _), _| *own != stream);
            self.catalogue.forget_digests(stream)?;
        }
        self.rewrite(self.catalogue.spent_segments()?)?;
        std::mem::take(&mut self.filling)
            .into_values()
            .try_for_each(|segment| self.finish(segment))?;
        if self.effect.extents.iter().any(|(_, range)| range.start == 0) {
            self.segments.sync()?;
        }
        Ok(())
    }

    /// Makes the write durable and visible.
    pub fn commit(mut self) -> Result<()> {
        self.prepare()?;
        self.conclude()
    }

    /// Commits a write that is [prepared](Self::prepare).
    pub(crate) fn conclude(mut self) -> Result<()> {
        if let Some(time) = self.empty_by.get() {
            self.catalogue.pin().and_then(|()| self.catalogue.empty_log_by(time))?;
        }
        match self.lock().log.get() {
            Some(log) => self.effect.commit(&self.catalogue, &self.segments, &**log)?,
            None => self.catalogue.commit()?.into_iter().for_each(|it| self.lock().note_commit(it)),
        }
        // If a file cannot be deleted, the sweep tries again.
        self.sweeper.is_needed =
            self.effect.spent.iter().try_for_each(|&id| self.segments.cut(id, None)).is_err();
        if let Some(observer) = self.lock().observer.get().filter(|_| !self.changed.is_empty()) {
            observer.committed(&self.changed);
        }
        Ok(())
    }

    /// Writes a blob to a segment, and returns that segment's number, and the blob's offset and size there.
    pub(crate) fn append(
        &mut self,
        stream: i64,
        is_cover: bool,
        blob: &[u8],
    ) -> Result<(i64, u64, usize)> {
        let filling = self.filling.remove(&(stream, is_cover));
        let mut segment = filling.map_or_else(|| self.reopen(stream, is_cover), Ok)?;
        if !segment.has_room_for(blob) {
            self.catalogue.close_segment(segment.id)?;
            self.finish(segment)?;
            segment = self.reopen(stream, is_cover)?;
        }
        let stored = self.segments.key(&self.catalogue, segment.id)?.encrypt(blob)?;
        let place = (segment.id, segment.append(&stored)?, stored.len());
        self.filling.insert((stream, is_cover), segment);
        Ok(place)
    }

    /// The stream's open segment of this kind, which is started if there is none that is whole.
    fn reopen(&mut self, stream: i64, is_cover: bool) -> Result<OpenSegment> {
        match self.catalogue.open_segment(stream, is_cover)? {
            Some((id, size)) if !self.segments.is_truncated(id, size) => {
                return self.extend(id, size);
            }
            Some((id, _)) => self.catalogue.close_segment(id)?,
            None => {}
        }
        self.extend(self.catalogue.add_segment(stream, is_cover)?, 0)
    }

    fn extend(&mut self, id: i64, size: u64) -> Result<OpenSegment> {
        self.sweeper.is_needed = true;
        self.sweeper.turn.spare(id);
        self.segments.extend(id, size)
    }

    fn finish(&mut self, segment: OpenSegment) -> Result<()> {
        let (id, start, size) = (segment.id, segment.start, segment.finish()?);
        self.effect.extents.push((id, start..size));
        self.catalogue.set_segment_size(id, size)
    }

    /// Gives up the `spent` segments, after moving what lives in them. Those of streams
    /// that this write has not opened are left, whatever damage may make them seem.
    fn rewrite(&mut self, mut spent: Vec<Segment>) -> Result<()> {
        spent.retain(|(_, stream, _)| self.opened.contains(stream));
        for &(id, ..) in &spent {
            self.filling.retain(|_, segment| segment.id != id);
            self.catalogue.close_segment(id)?;
            self.effect.spent.push(id);
        }
        for &(id, stream, is_cover) in &spent {
            for (cover, level, index, start, size) in
                self.catalogue.blobs_in((id, stream, is_cover))?
            {
                let blob = self.segments.blob(&self.catalogue, stream, id, start, size)?;
                let (segment, start) = match blob.read(0..blob.size()) {
                    Ok(blob) => self.append(stream, is_cover, &blob).map(|(id, at, _)| (id, at))?,
                    Err(_) => self.move_unread(id, start..start + size as u64)?,
                };
                let blob = (stream, Address { level, index }, &cover[..]);
                self.catalogue.move_blob(blob, segment, start)?;
            }
            self.catalogue.remove_segment(id)?;
        }
        Ok(())
    }

    /// Moves a damaged blob as it is stored, to a segment of its own under the same key. What can
    /// still be read of it is kept, and the removed rows beside it can go.
    fn move_unread(&mut self, from: i64, range: std::ops::Range<u64>) -> Result<(i64, u64)> {
        let stored = self.segments.stored(from, range)?;
        let id = self.catalogue.add_segment_like(from)?;
        let mut segment = self.extend(id, 0)?;
        let start = segment.append(&stored)?;
        self.finish(segment).map(|()| (id, start))
    }

    /// Stores the listing of the heads that a mirror holds once this commits.
    pub fn put_listing(&self, listing: &Listing) -> Result<()> {
        self.catalogue.put_record(LISTING, &Writer::collect(|w| listing.encode(w)))
    }

    /// Takes the rows that a restored log has got back, from the number `start` on, for those of
    /// one file. Nothing says how they came.
    pub fn note_regained(&mut self, state: &State, start: u64) -> Result<()> {
        let Some(slot) = self.catalogue.slot_of(state.stream())?.filter(|_| state.view.is_none())
        else {
            return Ok(());
        };
        let mut numbers = vec![0..0; state.partition().index as usize];
        numbers.push(start..state.rows.end);
        put_load(&self.catalogue, slot, ("", 0), &first_places(&numbers), &numbers)
    }

    /// Records the grant by which a stream that came back from a mirror is public.
    pub fn grant_to_public(&self, slot: Slot) -> Result<()> {
        let grant = HeldGrant { user: PUBLIC, grantor: None, until: None, may_grant: false };
        Ok(self.catalogue.put_grant(slot, Privilege::Select, &grant)?)
    }

    /// Takes `head` as the newest that a restored stream's publisher ever signed.
    pub fn reconcile(&mut self, slot: Slot, head: Head) -> Result<()> {
        let state = head.trusted_claim()?.state;
        // Rows that came back from a mirror must expire too.
        if let Some(arrival) = state.last_arrival {
            self.storage(slot).note_arrival(state.rows.end, arrival)?;
        }
        // Signing it again drops a key that is no longer this directory's, and any cosignatures.
        let signer = self.lock().store().signer(&self.catalogue)?;
        self.set_head(slot, signer.heartbeat(head, self.lock().moment()?.now)?)
    }
}

impl Drop for Sweeper<'_> {
    fn drop(&mut self) {
        // What fails here the next write does first, unless it only takes space.
        let store = self.lock.store();
        if self.is_needed || store.pool.is_in_doubt.load(std::sync::atomic::Ordering::Relaxed) {
            self.turn.retake();
            let _ = sweep(store, &self.turn, false);
        }
        let _ = store.pool.unstage(&self.turn);
    }
}

/// When the purge of an amendment that is made `now` must start. Half of the grace gathers further
/// amendments, and the other half is for the work.
fn deadline(now: Timestamp, state: &State) -> Timestamp {
    Timestamp::clamped(now.nanos() + state.settings.grace.nanos() / 2)
}
