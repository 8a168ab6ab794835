//! The logs that a write has opened. Policy's commands reach the engine here, and nowhere else.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use sworn_engine::{
    Command, Definition, Ledger, Moment, SealError, Sealed, Sealer, StorageError, check_name,
};
use sworn_query::Refusal;
use sworn_types::codec::Malformed;
use sworn_types::{Partition, Schema, Timestamp};
use sworn_verify::{Head, Layout, LayoutKind, State};

use crate::audit::{AUDIT, Action, Event};
use crate::bound_view::BoundView;
use crate::erasure::Forgotten;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::restriction::Restriction;
use crate::storage::{Catalogue, Slot, Storage};

/// A view's times are rounded up to this many nanoseconds, so that they say little of how long
/// the publisher spent on rows that the view does not show.
pub(crate) const VIEW_TICK: i128 = 10_000_000;

/// What a write comes to, for the store to commit.
#[derive(Default)]
pub struct Outcome {
    /// The names of the logs that it opened, in lower case,
    pub opened: Vec<String>,
    /// and the signed head of each that it changed.
    pub heads: Vec<(Slot, Head)>,
    /// For whoever made it.
    pub report: Report,
    /// For the audit trail,
    pub events: Vec<Event>,
    /// where a statement that was refused goes even though the write fails.
    pub refusal: Option<Event>,
    /// For the journal: what was erased or withdrawn in each stream,
    pub forgotten: Vec<(String, Forgotten)>,
    /// and the access that was taken away.
    pub restrictions: Vec<Restriction>,
}

/// A sealer for each log that a write has opened.
pub struct Logs<S> {
    /// Where they are.
    pub storage: S,
    /// What the write has come to so far.
    pub outcome: Outcome,
    /// By name in lower case.
    sealers: BTreeMap<String, (Slot, Sealer)>,
}

impl<S: Storage> Logs<S> {
    pub(crate) fn new(storage: S) -> Self {
        Self { storage, outcome: Outcome::default(), sealers: BTreeMap::new() }
    }

    /// The time, and fresh randomness.
    pub fn moment(&self) -> Result<Moment> {
        self.storage.moment()
    }

    /// The time.
    pub fn now(&self) -> Result<Timestamp> {
        Ok(self.moment()?.now)
    }

    pub(crate) fn catalogue(&self) -> &dyn Catalogue {
        self.storage.catalogue()
    }

    pub(crate) fn notice(&mut self, text: String) {
        self.outcome.report.notices.push(text);
    }

    /// Has the audit trail say what came of something that was done to a stream.
    pub(crate) fn record(
        &mut self,
        who: &str,
        action: Action,
        stream: &str,
        outcome: String,
    ) -> Result<()> {
        let event = Event::new(who, action, self.now()?);
        let (stream, outcome) = (Some(stream.to_owned()), Some(outcome));
        self.outcome.events.push(Event { stream, outcome, ..event });
        Ok(())
    }

    /// The sealer of a log, if that has been opened.
    pub(crate) fn sealer(&self, name: &str) -> Option<&Sealer> {
        self.sealers.get(&name.to_ascii_lowercase()).map(|(_, sealer)| sealer)
    }

    /// The states of the logs that have been opened.
    pub(crate) fn states(&self) -> impl Iterator<Item = &State> {
        self.sealers.values().filter_map(|(_, sealer)| sealer.state())
    }

    /// Has a log go on from `state` under a new origin.
    pub fn start_anew(&mut self, slot: Slot, state: State) -> Result<()> {
        self.sealers
            .insert(state.name.to_ascii_lowercase(), (slot, Sealer::anew(state, self.moment()?)));
        Ok(())
    }

    /// Tells the storage what the blocks of a view of rows are built from just now.
    pub(crate) fn set_source(
        &mut self,
        view: &str,
        bound: &Arc<BoundView>,
        source: &str,
    ) -> Result<()> {
        let slots = [self.slot(view)?, self.slot(source)?];
        let state = |name: &str| self.sealers.get(&name.to_ascii_lowercase())?.1.state();
        if let Some((view, source)) = state(view).zip(state(source)) {
            self.storage.set_source((slots[0], &view.schema), bound, (slots[1], source));
        }
        Ok(())
    }

    /// The stream called `name` as the write has left it so far, with its slot.
    pub fn stream(&mut self, name: &str) -> Result<(Slot, &State)> {
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.storage, name)?;
        Ok((*slot, sealer.state().ok_or_else(|| Error::NoSuchStream(name.to_owned()))?))
    }

    /// Its slot alone.
    pub fn slot(&mut self, name: &str) -> Result<Slot> {
        Ok(self.stream(name)?.0)
    }

    /// Its state alone.
    pub fn state(&mut self, name: &str) -> Result<&State> {
        Ok(self.stream(name)?.1)
    }

    fn open<'s>(
        sealers: &'s mut BTreeMap<String, (Slot, Sealer)>,
        storage: &mut S,
        name: &str,
    ) -> Result<&'s mut (Slot, Sealer)> {
        Ok(match sealers.entry(name.to_ascii_lowercase()) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => {
                if entry.key() != AUDIT {
                    check_name(Partition::stream_of(name))?;
                }
                let (slot, claim) = storage.open_log(name)?;
                entry.insert((slot, Sealer::new(name, claim)))
            }
        })
    }

    pub(crate) fn exists(&mut self, name: &str) -> Result<bool> {
        Ok(Self::open(&mut self.sealers, &mut self.storage, name)?.1.state().is_some())
    }

    /// Applies a command to the stream called `name`. Whatever adds or removes the rows of a
    /// user's stream goes through its enforcer instead.
    pub fn apply(&mut self, name: &str, command: Command) -> Result<()> {
        let moment = self.moment()?;
        self.apply_at(name, command, moment)
    }

    pub(crate) fn apply_at(&mut self, name: &str, command: Command, moment: Moment) -> Result<()> {
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.storage, name)?;
        let is_view = matches!(&command, Command::Create(definition) if definition.is_view())
            || is_view(sealer);
        if matches!(command, Command::Create(_)) && sealer.state().is_none() {
            // The last state of a dropped stream gives way.
            (*slot, *sealer) = (self.storage.replace_log(name)?, Sealer::new(name, None));
        }
        let moment = if is_view { on_tick(moment) } else { moment };
        Ok(self.storage.with_ledger(*slot, |ledger| sealer.apply(ledger, command, moment))?)
    }

    /// Hands `work` a stream's sealer and its storage.
    pub(crate) fn with_sealer<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Sealer, &mut dyn Ledger) -> Result<T, SealError>,
    ) -> Result<T> {
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.storage, name)?;
        Ok(self.storage.with_ledger(*slot, |ledger| work(sealer, ledger))?)
    }

    /// Hands `read` a stream whose last block has been flushed.
    pub fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Sealed<'_>) -> Result<T, StorageError>,
    ) -> Result<T> {
        self.apply(name, Command::Flush)?;
        let (slot, sealer) = Self::open(&mut self.sealers, &mut self.storage, name)?;
        let state = sealer.state().ok_or_else(|| Error::NoSuchStream(name.to_owned()))?;
        Ok(self.storage.with_ledger(*slot, |source| read(Sealed { state, source }))?)
    }

    /// The names of the logs of the stream or the view called `name`. No user can name one of those.
    pub fn logs_of(&mut self, name: &str) -> Result<Vec<String>> {
        match self.state(name)? {
            state if state.origin.partition > 0 => Err(Error::NoSuchStream(name.to_owned())),
            state => {
                Ok(Partition::all(state.partitions).map(|it| it.log_of(&state.name)).collect())
            }
        }
    }

    /// How many row numbers each partition of a stream has given out.
    pub fn ends(&mut self, name: &str) -> Result<Vec<u64>> {
        self.logs_of(name)?.iter().map(|log| Ok(self.state(log)?.rows.end)).collect()
    }

    /// Checks that `name` is a stream that takes its own rows.
    pub(crate) fn require_source(&mut self, name: &str) -> Result<()> {
        if name.eq_ignore_ascii_case(AUDIT) {
            let why = "the audit trail can be read and given a retention, and nothing else";
            return Err(Refusal::new("audit", why).into());
        }
        self.logs_of(name)?;
        self.state(name)?.view.as_ref().map_or(Ok(()), |_| Err(Error::IsView(name.to_owned())))
    }

    /// The name of a view's source, or else of the stream itself.
    pub(crate) fn source_of(&mut self, name: &str) -> Result<String> {
        let slot = self.slot(name)?;
        Ok(self.catalogue().source_of(slot)?.unwrap_or_else(|| name.to_owned()))
    }

    /// Holds a column to the type that it has.
    pub fn fix_type(&mut self, stream: &str, column: &str) -> Result<()> {
        let (slot, state) = self.stream(stream)?;
        let name = state.schema.find(column).map(|id| state.schema.list(&[id]));
        name.map_or(Ok(()), |name| self.catalogue().fix_type(slot, &name))
    }

    /// Starts the audit trail, unless there is one.
    pub fn begin_trail(&mut self) -> Result<()> {
        if self.exists(AUDIT)? {
            return Ok(());
        }
        let schema = Schema::new(&Event::fields(), Some(&Event::fields()[0].name))
            .map_err(SealError::from)?;
        let trail = Definition::new(schema, LayoutKind::Auto, &[], Layout::DEFAULT_BLOCK_ROWS)?;
        self.apply(AUDIT, Command::Create(trail))
    }

    fn seal_events(&mut self) -> Result<()> {
        if self.outcome.events.is_empty() {
            return Ok(());
        }
        self.begin_trail()?;
        self.outcome.events.sort_by_key(|event| event.period[0]);
        let rows = Event::batch(&self.outcome.events).ok_or(Malformed::Invalid("event"))?;
        self.apply(AUDIT, Command::Append(Event::fields(), rows))
    }

    /// Seals the audit events, and signs a head for each log that has changed.
    pub(crate) fn seal(mut self) -> Result<(S, Outcome)> {
        self.seal_events()?;
        let Self { mut storage, mut outcome, sealers } = self;
        let signer = storage.signer()?;
        for (name, (slot, sealer)) in sealers {
            let moment =
                if is_view(&sealer) { on_tick(storage.moment()?) } else { storage.moment()? };
            let head = storage.with_ledger(slot, |ledger| sealer.seal(ledger, &signer, moment))?;
            outcome.heads.extend(head.map(|head| (slot, head)));
            outcome.opened.push(name);
        }
        Ok((storage, outcome))
    }
}

fn is_view(sealer: &Sealer) -> bool {
    sealer.state().is_some_and(|state| state.view.is_some())
}

pub(crate) fn on_tick(moment: Moment) -> Moment {
    let nanos = moment.now.nanos();
    Moment { now: Timestamp::clamped(nanos + (-nanos).rem_euclid(VIEW_TICK)), ..moment }
}
