//! One write to one stream: commands in, and a signed head out.

use sworn_types::codec::Writer;
use sworn_types::schema::is_plain_name;
use sworn_types::{Batch, Field, RowSet, Timestamp};
use sworn_verify::{Claim, Expired, Head, OpenBlock, Origin, Retention, Settings, State};

use crate::admit::{admit, changes_for, complete};
use crate::amend::Taking;
use crate::clock::move_clock;
use crate::command::Command;
use crate::definition::{Definition, check_layout};
use crate::error::{MAX_NAME_BYTES, SealError};
use crate::expiry::Cut;
use crate::fill::Tail;
use crate::log;
use crate::moment::Moment;
use crate::sign::Signer;
use crate::spine::Draft;
use crate::storage::{Ledger, Storage};
use crate::tree::StorageError;
use crate::tune::Tuning;

/// Applies commands to a stream. Nothing is signed until [`seal`](Self::seal), and after an
/// error the write must be abandoned.
pub struct Sealer {
    name: String,
    /// The size of the log when the write began,
    size: u64,
    /// and its last entry.
    before: Option<State>,
    state: Option<State>,
    tail: Tail,
}

/// Checks that `name` can name a stream or a user. Such a name is safe in SQL, URLs and file names.
pub fn check_name(name: &str) -> Result<(), SealError> {
    is_plain_name(name, MAX_NAME_BYTES)
        .then_some(())
        .ok_or_else(|| SealError::Name(name.chars().take(2 * MAX_NAME_BYTES).collect()))
}

impl Sealer {
    /// Begins a write to the stream called `name`, whose newest head claims `current`.
    pub fn new(name: &str, current: Option<Claim>) -> Self {
        let (size, before) =
            current.map_or((0, None), |claim| (claim.checkpoint.size, Some(claim.state)));
        Self { name: name.to_owned(), size, state: before.clone(), before, tail: Tail::default() }
    }

    /// Begins a new log for a stream that has `state`, and whose old log is gone from storage.
    /// Readers take it for a new stream, so it conflicts with nothing that was signed before.
    pub fn anew(mut state: State, moment: Moment) -> Self {
        let created = moment.now.max(Timestamp::clamped(state.created.nanos() + 1));
        (state.origin, state.created, state.log_floor) =
            (new_origin(moment, state.origin.partition), created, 0);
        Self {
            name: state.name.clone(),
            size: 0,
            before: None,
            state: Some(state),
            tail: Tail::default(),
        }
    }

    /// The stream as the commands so far have left it, unless it does not exist.
    pub fn state(&self) -> Option<&State> {
        self.state.as_ref().filter(|state| !state.is_dropped)
    }

    /// Whether the write has taken a time in the state back, which other partitions may share.
    pub fn has_rewound(&self) -> bool {
        self.state().zip(self.before.as_ref()).is_some_and(|(state, before)| {
            state.erased > before.erased || state.clock < before.clock
        })
    }

    /// Applies one command.
    pub fn apply(
        &mut self,
        storage: &mut dyn Ledger,
        command: Command,
        moment: Moment,
    ) -> Result<(), SealError> {
        if let (None, Command::Create(definition)) = (&self.state, &command) {
            self.state = Some(first_state(&self.name, definition.clone(), moment));
            return Ok(());
        } else if let Command::Append(fields, rows) = command {
            let rows = self.complete(storage, &fields, rows, moment)?;
            return self.admit(storage, rows, moment).map(drop);
        } else if let Command::Admit(rows) = command {
            return self.admit(storage, rows, moment).map(drop);
        }
        let (mut draft, tail) = self.draft(storage)?;
        if !matches!(command, Command::Follow(..)) {
            draft.seal_tail(tail, matches!(command, Command::Cover), moment)?;
        }
        match command {
            Command::Create(_) => return Err(SealError::Exists(draft.state.name.clone())),
            Command::Alter(alteration) => {
                let before = draft.state.layout.clone();
                draft.alter(&alteration)?;
                draft.follow_layout(&before)?;
            }
            Command::Tune(Tuning { before, after }) if draft.state.layout == before => {
                draft.state.layout = after;
                draft.follow_layout(&before)?;
            }
            Command::Tune(_) => {}
            Command::Append(..) | Command::Admit(_) | Command::Flush => {}
            Command::Weigh => draft.adopt(draft.state.schema.weighted()?)?,
            Command::Configure(settings) => {
                draft.state.settings = settings;
                draft.follow_layout(&draft.state.layout.clone())?;
            }
            Command::Declare(view) => draft.state.view = Some(view),
            Command::Remove(numbers, cause) => {
                draft.amend(Taking::Listed(&numbers, cause), moment)?
            }
            Command::Publish(is_public) => draft.state.public = is_public,
            Command::Cover => draft.cover(moment.seed)?,
            Command::Attach(prepared) => draft.attach_prepared(prepared, moment.seed)?,
            Command::Tick => {
                draft.keep_time(moment.now)?;
                draft
                    .due_cut(moment.now)?
                    .map_or(Ok(()), |cut| draft.amend(Taking::Cut(cut), moment))?;
            }
            Command::Follow(clock, last_timely) => {
                draft.state.last_timely = draft.state.last_timely.max(last_timely);
                move_clock(draft.state, clock);
            }
            Command::Rewind => draft.rewind(moment.now)?,
            Command::Drop => {
                draft.amend(Taking::Cut(Cut::below(u64::MAX)), moment)?;
                let settings =
                    Settings { grace: draft.state.settings.grace, ..Settings::default() };
                (draft.state.is_dropped, draft.state.settings) = (true, settings);
            }
        }
        Ok(())
    }

    /// The first half of [`Command::Append`]: the stream evolves as the rows need, and they get
    /// all its columns. [`Command::Admit`] takes those that are to be kept.
    pub fn complete(
        &mut self,
        storage: &mut dyn Ledger,
        fields: &[Field],
        rows: Batch,
        moment: Moment,
    ) -> Result<Batch, SealError> {
        let (mut draft, tail) = self.draft(storage)?;
        let changes = changes_for(draft.state, fields)?;
        if !changes.is_empty() {
            draft.seal_tail(
                tail,
                false,
                Moment { seed: moment.seed.derive(b"before"), ..moment },
            )?;
            draft.evolve(&changes)?;
        }
        complete(draft.state, fields, rows, moment.now)
    }

    /// Applies [`Command::Admit`], and gives the rows back with their numbers.
    pub fn admit(
        &mut self,
        storage: &mut dyn Ledger,
        mut rows: Batch,
        moment: Moment,
    ) -> Result<Batch, SealError> {
        let (mut draft, tail) = self.draft(storage)?;
        if rows.rows() > 0 {
            rows = admit(draft.state, rows, moment.now);
            draft.storage.note_arrival(draft.state.rows.end, moment.now)?;
            draft.append(tail, &rows, moment)?;
        }
        Ok(rows)
    }

    /// The numbers of the rows that [`Command::Tick`] would expire at this moment.
    pub fn expiring(
        &mut self,
        storage: &mut dyn Ledger,
        moment: Moment,
    ) -> Result<RowSet, SealError> {
        self.apply(storage, Command::Flush, moment)?;
        let (draft, _) = self.draft(storage)?;
        Ok(draft.due_cut(moment.now)?.map_or(Ok(RowSet::default()), |cut| draft.taken_by(cut))?)
    }

    fn draft<'a>(
        &'a mut self,
        storage: &'a mut dyn Ledger,
    ) -> Result<(Draft<'a>, &'a mut Tail), SealError> {
        let state = self.state.as_mut().filter(|state| !state.is_dropped);
        let state = state.ok_or_else(|| SealError::NoSuchStream(self.name.clone()))?;
        storage.stamp(self.size + 1);
        Ok((Draft { state, storage }, &mut self.tail))
    }

    /// Ends the write with a new state in the log, unless the commands changed nothing.
    ///
    /// The head must not leave the process before it is durable together with `storage`.
    pub fn seal(
        mut self,
        storage: &mut dyn Ledger,
        signer: &Signer,
        moment: Moment,
    ) -> Result<Option<Head>, SealError> {
        let Some(mut state) = self.state.filter(|state| self.before.as_ref() != Some(state)) else {
            return Ok(None);
        };
        check_layout(&state.layout)?;
        if state.partitions > 1 && matches!(state.settings.retention, Retention::Rows(_)) {
            return Err(SealError::Layout(
                "the rows of several partitions are in no one order, so their retention must be an age",
            ));
        }
        storage.stamp(self.size + 1);
        Draft { state: &mut state, storage }.seal_tail(&mut self.tail, true, moment)?;
        // A shorter lateness takes effect at once.
        move_clock(&mut state, None);
        state.sealed = state.sealed.max(moment.now);
        if let Some(kept) = state.settings.checkpoints_kept() {
            let wanted = (self.size + 1).saturating_sub(kept);
            let floor =
                storage.witnessed()?.map_or(wanted, |size| size.min(wanted)).max(state.log_floor);
            log::prunable(state.log_floor..floor)
                .try_for_each(|index| storage.remove_log_hash(index))?;
            state.log_floor = floor;
        }
        append_entry(
            storage,
            self.size,
            sworn_verify::log::entry_hash(&Writer::collect(|w| state.encode(w))),
        )?;
        Ok(Some(signer.head(&state, self.size + 1, storage, moment.now)?))
    }
}

/// Adds an entry to a checkpoint log that has `size` of them.
pub(crate) fn append_entry(
    storage: &mut dyn Storage,
    size: u64,
    entry: sworn_verify::Hash,
) -> Result<(), StorageError> {
    log::append(size, entry, storage)?
        .into_iter()
        .try_for_each(|(index, hash)| storage.put_log_hash(index, hash))
}

/// Partitions that begin at one moment share their ID.
fn new_origin(moment: Moment, partition: u32) -> Origin {
    let random = moment.seed.derive(b"stream ID").0;
    Origin { stream: std::array::from_fn(|index| random[index]), partition }
}

fn first_state(name: &str, definition: Definition, moment: Moment) -> State {
    let Definition { schema, formulas, layout, settings, view, partition } = definition;
    State {
        name: name.to_owned(),
        origin: new_origin(moment, partition.index),
        partitions: partition.count,
        public: false,
        view,
        application: None,
        schema,
        formulas,
        settings,
        layout,
        root: None,
        rows: 0..0,
        open: OpenBlock::default(),
        covered: 0,
        created: moment.now,
        started: moment.now,
        sealed: moment.now,
        last_arrival: None,
        last_timely: None,
        clock: None,
        watermark: None,
        ahead: None,
        expired: Expired::default(),
        amendments: 0,
        erased: 0,
        log_floor: 0,
        is_dropped: false,
    }
}
