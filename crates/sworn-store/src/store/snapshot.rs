//! A data directory as one commit left it.

use std::path::PathBuf;
use std::sync::Arc;

use sworn_policy::storage::{Slot, ViewTable};
use sworn_policy::{AUDIT, Audience, HeldGrant, User, has_outlived_window, rules};
use sworn_query::Privilege;
use sworn_types::schema::same_name;
use sworn_types::sync::hold;
use sworn_types::time::SECOND;
use sworn_types::{Partition, Timestamp};
use sworn_verify::{Address, State};

use super::Store;
use crate::catalogue::{Catalogue, Stream};
use crate::error::{Error, Result};
use crate::journal::Missed;
use crate::segments::Segments;
use crate::stored::{Stored, Views};

/// Every stream at one state, whatever is written while this is held.
pub struct Snapshot {
    pub(crate) store: Arc<Store>,
    /// Read before the catalogue: a state that is the newest later on was not outdated then.
    pub(crate) now: Timestamp,
    /// Read before it too. A node of a cluster can vouch for no later time.
    pub(crate) vouched: Option<Timestamp>,
    pub(crate) catalogue: Catalogue,
    pub(crate) segments: Arc<Segments>,
    views: Views,
}

impl Snapshot {
    pub(crate) fn new(store: &Arc<Store>) -> Result<Self> {
        let this = Self::despite_damage(store)?;
        this.catalogue.require_sound("directory", 0).map(|()| this)
    }

    pub(crate) fn despite_damage(store: &Arc<Store>) -> Result<Self> {
        let (now, segments) = (store.now(), Segments::new(store.dir()));
        let vouched = *hold(&store.vouched);
        Ok(Self {
            store: Arc::clone(store),
            now,
            vouched,
            catalogue: store.pool.read()?,
            segments,
            views: Views::new(&store.cache),
        })
    }

    /// The partitions that are here of the stream called `name`, in order.
    pub fn partitions(&self, name: &str) -> Result<Vec<Stream>> {
        let logs = self.catalogue.names_like(name)?;
        let logs = logs.iter().filter(|log| same_name(Partition::stream_of(log), name));
        let found = logs.filter_map(|log| self.find(log).transpose());
        Ok(newest_partitions(found.collect::<Result<_, _>>()?, |stream| &stream.claim.state))
    }

    /// Those of them that may be shown to `audience`, if there are any.
    pub fn offer_partitions(&self, name: &str, audience: &Audience) -> Result<Vec<Stream>> {
        let offered = self.offer_each(self.partitions(name)?, audience)?;
        Some(offered).filter(|it| !it.is_empty()).ok_or_else(|| self.absence_of(name))
    }

    /// A mirror would take the word that there is no such stream as a reason to delete its copy.
    fn absence_of(&self, name: &str) -> Error {
        let grants = self.catalogue.pool.findings.first(|it| it.table.as_deref() == Some("grants"));
        let damage = self.catalogue.require_sound_names().err().or(grants.map(Error::from));
        damage.unwrap_or_else(|| Error::NoSuchStream(name.into()))
    }

    /// Every log in order of name, with its head as it is stored, but for those whose heads are
    /// damaged.
    pub fn streams(&self) -> Result<Vec<Stream>> {
        // The key is every stream's, so its failure is not to be passed over.
        self.catalogue.master()?;
        self.list(|found| {
            found.or_else(|error| if error.is_damage() { Ok(None) } else { Err(error) })
        })
    }

    /// Like [`streams`](Self::streams), where none may be left out.
    pub fn all_streams(&self) -> Result<Vec<Stream>> {
        self.list(|found| found)
    }

    fn list(
        &self,
        sift: impl Fn(Result<Option<Stream>>) -> Result<Option<Stream>>,
    ) -> Result<Vec<Stream>> {
        let names = self.catalogue.names()?;
        let found = names.iter().filter_map(|name| sift(self.find(name)).transpose());
        let mut streams = found.collect::<Result<Vec<_>, _>>()?;
        streams.sort_by_cached_key(|stream| stream.claim.state.place_in_list());
        Ok(streams)
    }

    /// The log called `name`, to be shown to `audience`.
    pub fn offer(&self, name: &str, audience: &Audience) -> Result<Stream> {
        match self.find(name)? {
            Some(stream) if self.is_for(&stream, audience)? => self.vouch_for(stream),
            _ => Err(self.absence_of(name)),
        }
    }

    /// Every stream that `audience` may be shown, in order of name, but for the audit trail.
    pub fn offer_all(&self, audience: &Audience) -> Result<Vec<Stream>> {
        let mut streams = self.streams()?;
        streams.retain(|stream| stream.claim.state.name != AUDIT);
        self.offer_each(streams, audience)
    }

    fn offer_each(&self, streams: Vec<Stream>, audience: &Audience) -> Result<Vec<Stream>> {
        let offer = |stream: Stream| {
            self.is_for(&stream, audience)?.then(|| self.vouch_for(stream)).transpose()
        };
        streams.into_iter().filter_map(|stream| offer(stream).transpose()).collect()
    }

    pub(crate) fn is_for(&self, stream: &Stream, audience: &Audience) -> Result<bool> {
        audience.may_read(&stream.claim.state, stream.is_restored, |user| {
            match self.catalogue.require_sound("grants", stream.id) {
                // Whoever may not read the stream must not learn of it from its damage either.
                Err(error) if error.is_damage() && !user.is_superuser => Ok(false),
                _ => Ok(self.access(stream, user)?.is_some()),
            }
        })
    }

    /// All that a stream's head commits to.
    pub fn source(&self, stream: &Stream) -> Stored<'_> {
        self.stored(stream.id)
    }

    pub(crate) fn stored(&self, stream: i64) -> Stored<'_> {
        Stored { catalogue: &self.catalogue, segments: &self.segments, views: &self.views, stream }
    }

    /// The nodes that have a cover which a mirror has yet to check, the smallest first.
    pub fn unchecked(&self, stream: &Stream) -> Result<Vec<Address>> {
        self.catalogue.unchecked(stream.id)
    }

    /// On a publisher, gives the head a heartbeat of this second or, in a cluster, of the last one
    /// in which the log showed that this node led.
    fn vouch_for(&self, stream: Stream) -> Result<Stream> {
        self.require_caught_up(&stream)?;
        let is_later =
            |time: &Timestamp| time.nanos() / SECOND > stream.claim.as_of.nanos() / SECOND;
        if !is_later(&self.now) || stream.is_restored || !self.store.is_publisher() {
            return Ok(stream);
        }
        let time = if self.catalogue.is_in_cluster()? { self.vouched } else { Some(self.now) };
        let Some(time) = time.filter(is_later) else { return Ok(stream) };
        let signer = self.store.signer(&self.catalogue)?;
        let head = self.store.heartbeats.renew(stream.head, self.store.key(), &signer, time)?;
        Ok(Stream { claim: head.trusted_claim()?, head, ..stream })
    }

    /// The log called `name`, with its head as it is stored.
    pub fn find(&self, name: &str) -> Result<Option<Stream>> {
        self.catalogue.stream(name)
    }

    /// Checks a stream's signatures, its log, and every stored tree against its rows.
    pub fn check(&self, stream: &Stream, store: &Store) -> Result<()> {
        self.source(stream).audit(stream, store.key())
    }

    /// The user that has this token.
    pub fn user(&self, token: &str) -> Result<Option<User>> {
        self.catalogue.user_with(token)
    }

    /// The grant by which `user` may read a stream, if there is one.
    pub(super) fn access(&self, stream: &Stream, user: &User) -> Result<Option<HeldGrant>> {
        Ok(rules::held_grant(&self.catalogue, Slot(stream.id), Privilege::Select, user, self.now)?)
    }

    /// The names of the applications, in order.
    pub fn applications(&self) -> Result<Vec<String>> {
        self.catalogue.applications()
    }

    /// One's record.
    pub fn application(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.catalogue.application(name)
    }

    /// Refuses to give out a log that may have rows which the time has taken, or should have.
    pub(super) fn require_timely(&self, state: &State) -> Result<()> {
        self.store.clock.require_sure_time(&self.catalogue, &state.name)?;
        match !self.store.is_publisher() && has_outlived_window(state, self.now) {
            true => Err(Error::Outlived(state.name.clone())),
            false => Ok(()),
        }
    }

    /// What a restored directory must catch up with: the entries of the journals that it can find,
    /// and of the files that are `named`.
    pub fn missed(&self, named: &[PathBuf]) -> Result<Missed> {
        Missed::find(&self.catalogue, named)
    }

    /// Whether it came from a backup, and has yet to be reconciled in full.
    pub fn is_restored(&self) -> Result<bool> {
        Ok(self.catalogue.first_restored()?.is_some())
    }

    /// Refuses a stream of a backup, unless the journal shows that it has no row which has gone since.
    fn require_caught_up(&self, stream: &Stream) -> Result<()> {
        let name = &stream.claim.state.name;
        let closed = |why| Err(Error::Closed { stream: name.clone(), why });
        if !self.store.is_publisher() {
            return if stream.is_restored { closed("it has yet to catch up") } else { Ok(()) };
        } else if !self.is_restored()? {
            return Ok(());
        }
        let source = self.catalogue.source_of(Slot(stream.id))?;
        let source = source.map(|name| self.find(&name)).transpose()?.flatten();
        let Stream { claim, id, .. } = source.as_ref().unwrap_or(stream);
        let missed = self.missed(&[])?;
        let missed = missed.is_complete.then(|| missed.since());
        let is_due = self.catalogue.has_due_subject(*id, Some(self.now))?;
        let arrived_by = |time| self.catalogue.rows_by(*id, time);
        rules::why_closed(&claim.state, missed, is_due, arrived_by, self.now)?
            .map_or(Ok(()), closed)
    }
}

/// Of the logs that have one stream's name, those of the last stream to have had it, in order. An
/// earlier one may have had more partitions.
pub fn newest_partitions<T>(mut logs: Vec<T>, state: impl Fn(&T) -> &State) -> Vec<T> {
    let newest = logs.iter().map(|log| (!state(log).is_dropped, state(log).started)).max();
    logs.retain(|log| newest.is_some_and(|(_, started)| state(log).started == started));
    logs.sort_by_key(|log| state(log).origin.partition);
    logs
}
