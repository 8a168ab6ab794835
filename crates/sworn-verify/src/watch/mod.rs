//! The reader's side of a continuous query, as a state machine.
//!
//! The reader sends its [`Watch::request`] to any server, has the reply
//! [verified](Watch::verify), and [advances](Watch::advance). It then takes [updates](Watch::next_update) until there are
//! none. A step that fails changes nothing, so it can be tried again elsewhere.

mod messages;
mod progress;
mod sessions;
mod taken;
mod told;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

pub use messages::{Reply, Request, Until};
use sworn_query::{Asking, Page, PageRows, Paged, Position, Query, Series, Table, Unanswered};
use sworn_types::{Timestamp, Value};

use self::progress::Progress;
use self::sessions::Sessions;
use self::taken::Taken;
use crate::body::Input;
use crate::body::{Helpers, Reading};
use crate::error::VerifyError;
use crate::head::SignedHead;
use crate::partitions::Partitions;
use crate::rejection::Rejection;
use crate::state::Shortfall;
use crate::verified::Verified;
use crate::verifier::{Context, Verifier};
use crate::wire::Preamble;

/// The most row numbers of a stream, in all its partitions, that one step takes in.
const PAGE_ROWS: u64 = 1 << 18;

/// A continuous query, and how far its reader has got.
#[derive(Debug)]
pub struct Watch {
    query: Query,
    verifier: Verifier,
    from_start: bool,
    page_rows: u64,
    /// Absent until the first step, which brings only the heads.
    progress: Option<Box<dyn Follower>>,
    /// The last window that was said to stay open.
    waiting: Option<Range<Value>>,
    /// Shared with the steps that it has verified since it last advanced.
    turn: Arc<()>,
}

/// What a watcher has been told of its windows, and what is owed to it.
trait Follower: std::fmt::Debug + Send + Sync {
    fn taken(&self) -> &Taken;

    fn request(&self, page_rows: u64) -> Request;

    fn advance(&mut self, step: Step) -> Result<(), Unanswered>;

    fn next_update(&mut self) -> Result<Option<Update>, Unanswered>;

    /// Where the windows end that an erasure may have changed, and that are too old to be checked.
    fn take_unchecked(&mut self) -> Option<Value>;

    /// The next window that holds rows, and has yet to close.
    fn next_open(&self) -> Option<Range<Position>>;
}

/// A page whose proof passed its check.
#[derive(Debug)]
pub struct Step {
    turn: Arc<()>,
    heads: Arc<[SignedHead]>,
    paged: Paged,
    page: Page,
    rows: Vec<PageRows>,
    warnings: Vec<String>,
}

/// What a watcher is told about one window.
#[derive(Clone, Debug)]
pub struct Update {
    /// How to take the rows.
    pub kind: UpdateKind,
    /// Whether the window has just closed, and so has not been told of before.
    pub is_new: bool,
    /// The window's row numbers or times.
    pub window: Range<Value>,
    /// The rows of its answer. If the query slides and is plain, a new window gives only those
    /// that the window before lacked. A correction of any plain query gives only the late rows.
    pub table: Table,
    /// If the query slides and is plain, the rows of the window before that have left.
    pub deleted: Vec<Vec<Value>>,
    /// Present if the window reaches past the rows that a stream has.
    pub shortfall: Option<Shortfall>,
    /// How many empty windows were passed over just before this one.
    pub skipped: u64,
    /// Whether windows just before this one were passed over, whose rows may have expired unseen.
    pub follows_gap: bool,
    /// Whether the rows are the window's whole answer, and replace any that were given for it.
    pub is_whole: bool,
    /// The states that it is true of.
    pub heads: Arc<[SignedHead]>,
}

/// How an update relates to those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UpdateKind {
    /// A window has closed. If a plain query slides, the rows are those that came into it, and
    /// `deleted` has those that left.
    Insert,
    /// A late row fell in a window that had closed, or an erasure changed its answer. For a plain
    /// query, the rows are just the late ones, and an erasure gives a `Reset`.
    Correct,
    /// Rows in the window expired or were erased, or its columns changed. The rows are its whole
    /// answer, and replace all that was given for it.
    Reset,
}

impl UpdateKind {
    /// Its name in a watcher's output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Correct => "correct",
            Self::Reset => "reset",
        }
    }
}

impl Step {
    /// The state of each partition of each stream that the query names.
    pub fn heads(&self) -> &[SignedHead] {
        &self.heads
    }

    /// Any history that could not be checked.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Watch {
    /// Starts at the first window that holds a row, or else at the last one to have closed.
    pub fn new(query: Query, verifier: Verifier, from_start: bool) -> Self {
        Self {
            query,
            verifier,
            from_start,
            page_rows: PAGE_ROWS,
            progress: None,
            waiting: None,
            turn: Arc::default(),
        }
    }

    /// Takes in at most this many row numbers a step.
    pub fn with_page_rows(self, page_rows: u64) -> Self {
        Self { page_rows, ..self }
    }

    /// The query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The states of the last step, if there has been one.
    pub fn heads(&self) -> &[SignedHead] {
        self.progress.as_ref().map_or(&[], |it| &it.taken().heads)
    }

    /// The windows, once there has been a step.
    pub fn series(&self) -> Option<Series> {
        self.progress.as_ref().map(|it| it.taken().paged.series())
    }

    /// What to ask for next, once every update has been taken.
    pub fn request(&self) -> Request {
        let streams = self.query.streams().len();
        let opening = || Request {
            page: Page { rows: vec![0..0; streams], again: 0..0 },
            seen: vec![0; streams],
            until: None,
        };
        self.progress.as_ref().map_or_else(opening, |progress| progress.request(self.page_rows))
    }

    /// The heads that a step must follow: those of the last one or, before any, those `seen`.
    pub fn seen<'a>(&'a self, seen: &'a [SignedHead]) -> &'a [SignedHead] {
        self.progress.as_ref().map_or(seen, |it| &it.taken().heads)
    }

    /// Checks the proof in a reply to [`request`](Self::request).
    pub fn verify(&self, proof: &[u8], context: Context<'_>) -> Result<Step, VerifyError> {
        let input = &mut { proof };
        let proof = Preamble::read(input)?;
        let heads = self.verifier.heads(&proof, &self.query.streams())?;
        let streams = Partitions::of(&heads);
        streams.iter().try_for_each(Partitions::check)?;
        Partitions::check_instant(&streams)?;
        let context = Context { seen: self.seen(context.seen), ..context };
        let warnings = self.verifier.judge(&heads, context)?;
        let mut states =
            self.heads().iter().zip(&heads).map(|(a, b)| (&a.claim.state, &b.claim.state));
        if let Some((old, _)) = states.find(|(old, new)| old.origin != new.origin) {
            return Err(VerifyError::BegunAnew(old.name.clone()));
        }
        let (page, horizons) =
            (self.request().about(&streams).page, Partitions::live_horizons(&streams)?);
        self.query.admit(&horizons, Asking::of(&page))?;
        // Each partition has a page of its own, and the programs differ in nothing else.
        let plan =
            |index| self.query.plan_page(&horizons, &Partitions::page_of(&streams, &page, index));
        let paged = plan(0)?;
        let parts = Partitions::parts(&streams);
        let own = parts
            .iter()
            .map(|(_, partition)| (partition.index > 0).then(|| plan(partition.index)).transpose());
        let own = own.collect::<Result<Vec<_>, _>>()?;
        let scans = parts
            .iter()
            .zip(&own)
            .map(|((stream, _), own)| own.as_ref().unwrap_or(&paged).scan(*stream));
        let states =
            heads.iter().enumerate().map(|(part, signed)| (part, &signed.claim.state, part));
        let bytes = &mut proof.frames.as_slice().chain(input);
        let mut input = Input::new(bytes);
        let (evaluations, _) = Reading::new(&mut input, &Vec::from_iter(scans), states)
            .finish(Helpers::default(), None)?;

        let mut rows = Vec::from_iter(streams.iter().map(|_| PageRows::default()));
        for ((stream, partition), evaluation) in parts.iter().zip(evaluations) {
            match paged.page(*stream, evaluation)? {
                first if partition.index == 0 => rows[*stream] = first,
                further => rows[*stream].merge(further, paged.scan(*stream))?,
            }
        }
        input.finish()?;
        Ok(Step { turn: Arc::clone(&self.turn), heads: heads.into(), paged, page, rows, warnings })
    }

    /// Checks a whole reply, with the consistency proofs that it brings, for a reader that has seen
    /// nothing but this watch.
    pub fn verify_reply(&self, reply: &[u8], now: Timestamp) -> Result<Step, VerifyError> {
        let Reply { extensions, proof } = Reply::parse(reply)?;
        let extensions = &Vec::from_iter(extensions.into_iter().flatten());
        self.verify(proof, Context { extensions, ..Context::at(now) })
    }

    /// Takes in a step. It must have verified that itself, and have taken in none since.
    pub fn advance(&mut self, step: Step) -> Result<(), VerifyError> {
        if !Arc::ptr_eq(&self.turn, &step.turn) {
            return Err(Rejection::OtherQuestion.into());
        }
        self.turn = Arc::default();
        match &mut self.progress {
            Some(progress) => progress.advance(step)?,
            None if step.paged.sessions_of().is_some() => {
                self.progress = Some(Box::new(Sessions::new(step, self.from_start)))
            }
            None => self.progress = Some(Box::new(Progress::new(step, self.from_start))),
        }
        Ok(())
    }

    /// What the watcher should know that no update says, once every update has been taken.
    pub fn next_warning(&mut self) -> Option<String> {
        let progress = self.progress.as_mut()?;
        if let Some(end) = progress.take_unchecked() {
            return Some(format!(
                "rows were erased, and the windows up to {end} are too old to be checked for that; watch afresh to have them"
            ));
        }
        let window = progress
            .taken()
            .overdue(progress.next_open()?)
            .filter(|window| self.waiting.as_ref() != Some(window))?;
        let Range { start, end } = self.waiting.insert(window);
        Some(format!(
            "the window from {start} to {end} is still open, as no later row has come; \
            to close windows when the feed is quiet, ALTER STREAM … SET (idle = '5 seconds')"
        ))
    }

    /// The next update, unless it takes another step to have one.
    pub fn next_update(&mut self) -> Result<Option<Verified<Update>>, VerifyError> {
        let update = self.progress.as_mut().map(|it| it.next_update()).transpose()?;
        Ok(update.flatten().map(Verified::assume))
    }
}
