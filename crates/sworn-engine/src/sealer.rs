//! One write to one stream: commands in, and a signed head out.

use sworn_proof::{
    Claim, Head, Origin, Retention, Sampling, Seed, Signer, State, StorageError, log,
};
use sworn_query::codec::Writer;
use sworn_query::schema::SchemaError;
use sworn_query::{Field, Timestamp};

use crate::blocks::Tail;
use crate::command::{Command, Definition};
use crate::spine::Draft;
use crate::storage::Storage;

const MAX_NAME_BYTES: usize = 64;

/// All that sealing takes from outside. The same commands at the same moments give the same bytes.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// The time.
    pub now: Timestamp,
    /// Fresh randomness, which is not kept: each tree's seed derives from it one way.
    pub seed: Seed,
}

/// Applies commands to a stream. Nothing is signed until [`seal`](Self::seal), and after an
/// error the write must be abandoned.
pub struct Sealer {
    name: String,
    /// The size of the log when the write began,
    size: u64,
    /// and its last entry.
    before: Option<State>,
    state: Option<State>,
    tail: Option<Tail>,
}

/// Why a command was refused, or could not be carried out.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum SealError {
    #[error(
        "{0:?} cannot name a stream; use up to {MAX_NAME_BYTES} letters, digits and underscores, and start with a letter"
    )]
    Name(String),
    #[error("a stream named {0:?} already exists")]
    Exists(String),
    #[error("there is no stream named {0:?}")]
    NoSuchStream(String),
    #[error("{0}")]
    Layout(&'static str),
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error("the stream holds a value that does not fit the wider type")]
    DoesNotFit,
    #[error("the rows do not have the stream's columns, which may have just changed; try again")]
    OtherColumns,
    #[error("a block would be larger than {0} MiB; use a new stream with a smaller --block")]
    BlockTooLarge(usize),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// Checks that `name` can name a stream. Such a name is safe in SQL, URLs and file names.
pub fn check_name(name: &str) -> Result<(), SealError> {
    let is_valid = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_valid
        .then_some(())
        .ok_or_else(|| SealError::Name(name.chars().take(2 * MAX_NAME_BYTES).collect()))
}

impl Sealer {
    /// Begins a write to the stream called `name`, whose newest head claims `current`.
    pub fn new(name: &str, current: Option<Claim>) -> Self {
        let (size, before) =
            current.map_or((0, None), |claim| (claim.checkpoint.size, Some(claim.state)));
        Self { name: name.to_owned(), size, state: before.clone(), before, tail: None }
    }

    /// Applies one command.
    pub fn apply(
        &mut self,
        storage: &mut dyn Storage,
        command: Command,
        moment: Moment,
    ) -> Result<(), SealError> {
        let (state, command) = match (&mut self.state, command) {
            (None, Command::Create(definition)) => {
                self.state = Some(first_state(&self.name, definition, moment)?);
                return Ok(());
            }
            (None, _) => return Err(SealError::NoSuchStream(self.name.clone())),
            (Some(state), command) => (state, command),
        };
        storage.stamp(self.size + 1);
        let mut draft = Draft { state, storage };
        match command {
            Command::Create(_) => return Err(SealError::Exists(self.name.clone())),
            Command::Publish => draft.state.public = true,
            Command::Append(rows) if rows.rows() == 0 => {}
            Command::Append(rows) => draft.append(&mut self.tail, rows, moment)?,
            Command::Evolve(fields) => {
                draft.seal_tail(self.tail.take(), moment.seed)?;
                draft.evolve(&fields)?;
            }
            Command::Cover if draft.state.covered == draft.state.rows.end => {}
            Command::Cover => {
                draft.seal_tail(self.tail.take(), moment.seed)?;
                draft.cover_with_trees(moment.seed)?;
                draft.cover_with_rollups(moment.seed)?;
                draft.state.covered = draft.state.rows.end;
            }
        }
        Ok(())
    }

    /// Ends the write with a new state in the log, unless the commands changed nothing.
    ///
    /// The head must not leave the process before it is durable together with `storage`.
    pub fn seal(
        self,
        storage: &mut dyn Storage,
        signer: &Signer,
        moment: Moment,
    ) -> Result<Option<Head>, SealError> {
        let mut state = self.state.ok_or(SealError::NoSuchStream(self.name))?;
        if self.before.as_ref() == Some(&state) {
            return Ok(None);
        }
        Draft { state: &mut state, storage }.seal_tail(self.tail, moment.seed)?;
        state.sealed = state.sealed.max(moment.now);
        append_entry(storage, self.size, log::entry_hash(&Writer::collect(|w| state.encode(w))))?;
        Ok(Some(Head::sign(&state, self.size + 1, storage, signer, moment.now)?))
    }
}

/// Adds an entry to a checkpoint log that has `size` of them.
pub(crate) fn append_entry(
    storage: &mut dyn Storage,
    size: u64,
    entry: sworn_proof::Hash,
) -> Result<(), StorageError> {
    log::append(size, entry, storage)?
        .into_iter()
        .try_for_each(|(index, hash)| storage.put_log_hash(index, hash))
}

fn first_state(name: &str, definition: Definition, moment: Moment) -> Result<State, SealError> {
    check_name(name)?;
    let (schema, layout) = definition.into_parts();
    let random = moment.seed.derive(b"stream ID").0;
    Ok(State {
        name: name.to_owned(),
        origin: Origin { stream: std::array::from_fn(|index| random[index]), partition: 0 },
        partitions: 1,
        public: false,
        view: None,
        schema,
        layout,
        root: None,
        rows: 0..0,
        covered: 0,
        started: moment.now,
        sealed: moment.now,
        last_arrival: None,
        clock: None,
        watermark: None,
        retention: Retention::Forever,
        floor: None,
        amendments: 0,
        sampling: Sampling::ALL,
    })
}

impl Draft<'_> {
    fn evolve(&mut self, fields: &[Field]) -> Result<(), SealError> {
        let new = self.state.schema.evolve(fields)?;
        let old = std::mem::replace(&mut self.state.schema, new);
        let Some(mut root) = self.state.root.clone().filter(|_| old != self.state.schema) else {
            return Ok(());
        };
        root.commitment
            .summary
            .widen(old.types(), self.state.schema.types())
            .ok_or(SealError::DoesNotFit)?;
        root.commitment = self.rewrite(root.address, &old)?;
        self.state.root = Some(root);
        Ok(())
    }
}
