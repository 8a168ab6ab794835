//! A proof's frames, which are checked and evaluated as they arrive.
//!
//! Hashes come before the bytes that they cover, so the query sees only what is known to be the
//! stream's own. It refuses any closed node, missing page or roll-up that could hide a part of the
//! answer.

mod account;
mod descent;
mod dissect;
mod groups;
mod pieces;
mod rows;
mod touch;

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::Mutex;

use sworn_query::{Evaluation, Plan};
use sworn_types::Value;
use sworn_types::codec::Malformed;
use sworn_types::sync::hold;

use self::account::{Account, Job};
pub use self::dissect::{Content, Passage, dissect};
pub use self::touch::{Route, Tally, Touch};
use crate::Rejection;
use crate::error::VerifyError;
use crate::state::State;
use crate::wire::next_frame;
use crate::wire::{MAX_PARTS, MAX_PROOF_BYTES};

/// A core takes leaves of about this many bytes at a time. A smaller proof is left to one.
const JOB_BYTES: usize = 128 << 10;
const MAX_JOBS: usize = 64;
/// A core hands in what it has found once that takes this much memory.
const SHARE_BYTES: usize = 32 << 20;
/// The results of a plain scan are handed out once they take this much.
const PREFIX_BYTES: usize = 4 << 20;

/// What a reader lends the verifier for a long proof.
#[derive(Clone, Copy)]
pub struct Helpers<'a> {
    /// Calls its argument on each core, and returns when all have.
    pub on_all_cores: &'a (dyn Fn(&(dyn Fn() + Sync)) + Sync),
    /// Is told now and then how many rows have been accounted for, and how many there are.
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

impl Default for Helpers<'_> {
    fn default() -> Self {
        Self { on_all_cores: &|work| work(), progress: &|_, _| {} }
    }
}

/// By the number of their part.
pub(crate) type Touches = BTreeMap<usize, Vec<Touch>>;

/// Takes the next results of a plain scan, and can refuse more.
pub(crate) type Outlet<'a> = dyn FnMut(Vec<Vec<Value>>) -> Result<(), VerifyError> + 'a;

/// A proof's frames, with those that came before their parts could be read.
pub(crate) struct Input<'a> {
    bytes: &'a mut (dyn Read + Send),
    early: BTreeMap<usize, VecDeque<Vec<u8>>>,
    /// How many more bytes those may have.
    room: usize,
}

/// The reading of the frames of some parts.
pub(crate) struct Reading<'a, 'i> {
    input: &'a mut Input<'i>,
    /// By the number of its part.
    accounts: BTreeMap<usize, Account<'a>>,
    /// How many of those are not yet whole.
    open: usize,
    evaluations: Vec<Evaluation<'a>>,
    /// How many cores have yet to hand in what they found.
    unfinished: usize,
    /// Set once no more frames are to be read.
    outcome: Option<Result<(), VerifyError>>,
}

impl<'a> Input<'a> {
    pub(crate) fn new(bytes: &'a mut (dyn Read + Send)) -> Self {
        Self { bytes, early: BTreeMap::new(), room: MAX_PROOF_BYTES }
    }

    /// The next frame of any part that `is_read`.
    fn next(&mut self, is_read: impl Fn(usize) -> bool) -> Result<(usize, Vec<u8>), VerifyError> {
        let mut early = self.early.iter_mut().filter(|(part, _)| is_read(**part));
        if let Some(found) = early.find_map(|(part, frames)| Some((*part, frames.pop_front()?))) {
            return Ok(found);
        }
        loop {
            match next_frame(self.bytes)?.ok_or(Malformed::Truncated)? {
                (part, frame) if is_read(part) => return Ok((part, frame)),
                (part @ ..MAX_PARTS, frame) => {
                    self.room =
                        self.room.checked_sub(frame.len() + 128).ok_or(Rejection::TooLarge)?;
                    self.early.entry(part).or_default().push_back(frame);
                }
                _ => return Err(Malformed::Trailing.into()),
            }
        }
    }

    /// Checks that no frame is left.
    pub(crate) fn finish(self) -> Result<(), VerifyError> {
        let is_done =
            self.early.values().all(VecDeque::is_empty) && next_frame(self.bytes)?.is_none();
        is_done.then_some(()).ok_or(Malformed::Trailing.into())
    }
}

impl<'a, 'i> Reading<'a, 'i> {
    /// Each of `parts` has its number, its state, and the place among `scans` of the one that its rows are for.
    pub(crate) fn new(
        input: &'a mut Input<'i>,
        scans: &[&'a Plan],
        parts: impl Iterator<Item = (usize, &'a State, usize)>,
    ) -> Self {
        let accounts = BTreeMap::from_iter(
            parts.map(|(part, state, scan)| (part, Account::new(state, scan, scans[scan]))),
        );
        let open = accounts.values().filter(|account| !account.is_whole()).count();
        let evaluations = scans.iter().map(|plan| Evaluation::new(plan)).collect();
        Self { input, accounts, open, evaluations, unfinished: 0, outcome: None }
    }

    /// Reads until each part is whole. Gives each scan's evaluation of all its rows, and each part's
    /// touches. An `outlet` comes with the place of its scan.
    pub(crate) fn finish(
        mut self,
        helpers: Helpers<'_>,
        mut outlet: Option<(usize, &mut Outlet<'_>)>,
    ) -> Result<(Vec<Evaluation<'a>>, Touches), VerifyError> {
        loop {
            for job in self.next_jobs(helpers, outlet.is_some())? {
                let scan = job.scan;
                job.run(&mut self.evaluations[scan])?;
            }
            // Results can be handed out in order only if one core finds them all.
            let (Some((scan, outlet)), None) = (&mut outlet, &self.outcome) else { break };
            let own = self.accounts.values().filter(|account| account.scan == *scan);
            if let Some(end) = own.filter_map(Account::next_row).min()
                && self.evaluations[*scan].footprint() >= PREFIX_BYTES
            {
                outlet(self.evaluations[*scan].take_before(end.try_into().unwrap_or(i64::MAX)))?;
            }
        }

        let is_long = self.outcome.is_none();
        let shared = Mutex::new(self);
        if is_long {
            (helpers.on_all_cores)(&|| {
                if let Err(error) = Self::work(&shared, helpers) {
                    hold(&shared).outcome = Some(Err(error));
                }
            });
        }
        // A core that panicked has left rows out.
        let lost = || VerifyError::Interrupted("its reader gave up".into());
        let this = shared.into_inner().map_err(|_| lost())?;
        this.outcome.ok_or_else(lost)??;
        (this.unfinished == 0).then_some(()).ok_or_else(lost)?;
        Ok((
            this.evaluations,
            this.accounts.into_iter().map(|(part, account)| (part, account.touches)).collect(),
        ))
    }

    /// One core's share: it takes leaves while there are any, and then hands in what it made of them.
    fn work(shared: &Mutex<Self>, helpers: Helpers<'_>) -> Result<(), VerifyError> {
        let blank = |this: &Self| {
            Vec::from_iter(this.evaluations.iter().map(|it| Evaluation::new(it.plan())))
        };
        let mut own = blank(&hold(shared));
        hold(shared).unfinished += 1;
        loop {
            let jobs = hold(shared).next_jobs(helpers, false)?;
            let is_last = jobs.is_empty();
            for job in jobs {
                let scan = job.scan;
                job.run(&mut own[scan])?;
            }
            if is_last || own.iter().map(Evaluation::footprint).sum::<usize>() > SHARE_BYTES {
                let this = &mut *hold(shared);
                let found = std::mem::replace(&mut own, blank(this));
                this.evaluations.iter_mut().zip(found).for_each(|(all, found)| all.absorb(found));
                Evaluation::check_room(&this.evaluations)?;
                if is_last {
                    this.unfinished -= 1;
                    return Ok(());
                }
            }
        }
    }

    /// Takes frames until they have given some jobs or, `in_steps`, until they have given any rows.
    fn next_jobs(&mut self, helpers: Helpers<'_>, in_steps: bool) -> Result<Vec<Job>, VerifyError> {
        let (mut jobs, mut bytes) = (Vec::new(), 0);
        while self.outcome.is_none()
            && jobs.len() < MAX_JOBS
            && (bytes < JOB_BYTES || jobs.is_empty())
        {
            if self.open == 0 {
                self.outcome = Some(Ok(()));
                break;
            }
            let (part, frame) = self.input.next(|part| self.accounts.contains_key(&part))?;
            let account = self.accounts.get_mut(&part).ok_or(Malformed::Trailing)?;
            let before = account.rows;
            bytes += frame.len();
            jobs.extend(account.take(frame, &mut self.evaluations[account.scan])?);
            self.open -= usize::from(account.is_whole());
            if in_steps && account.rows > before {
                break;
            }
        }
        let total = |figure: fn(&Account<'_>) -> u64| {
            self.accounts.values().map(figure).fold(0, u64::saturating_add)
        };
        (helpers.progress)(total(|it| it.rows), total(|it| it.state.row_count()));
        Ok(jobs)
    }
}
