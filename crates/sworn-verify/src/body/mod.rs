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

use std::io::Read;
use std::sync::Mutex;

use sworn_query::{Evaluation, Plan};
use sworn_types::Value;
use sworn_types::codec::Malformed;
use sworn_types::sync::hold;

use self::account::{Account, Job};
pub use self::dissect::{Content, Passage, dissect};
pub use self::touch::{Route, Tally, Touch};
use crate::error::VerifyError;
use crate::state::State;
use crate::wire::next_frame;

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

/// Takes the next results of a plain scan, and can refuse more.
pub(crate) type Outlet<'a> = dyn FnMut(Vec<Vec<Value>>) -> Result<(), VerifyError> + 'a;

/// The reading of all of a proof's frames.
pub(crate) struct Reading<'a> {
    input: &'a mut (dyn Read + Send),
    accounts: Vec<Account<'a>>,
    evaluations: Vec<Evaluation<'a>>,
    rows: u64,
    /// How many cores have yet to hand in what they found.
    unfinished: usize,
    /// Set once no more frames are to be read.
    outcome: Option<Result<(), VerifyError>>,
}

impl<'a> Reading<'a> {
    /// Each of `parts` has a state, and the place among `scans` of the one that its rows are for.
    pub(crate) fn new(
        input: &'a mut (dyn Read + Send),
        scans: &[&'a Plan],
        parts: impl Iterator<Item = (&'a State, usize)>,
    ) -> Self {
        let mut rows = 0u64;
        let accounts = parts.map(|(state, scan)| {
            rows = rows.saturating_add(state.row_count());
            Account::new(state, scan, scans[scan])
        });
        let (accounts, evaluations) =
            (accounts.collect(), scans.iter().map(|plan| Evaluation::new(plan)).collect());
        Self { input, accounts, evaluations, rows, unfinished: 0, outcome: None }
    }

    /// Reads to the end. Gives each scan's evaluation of all its rows, and each part's touches.
    pub(crate) fn finish(
        mut self,
        helpers: Helpers<'_>,
        mut outlet: Option<&mut Outlet<'_>>,
    ) -> Result<(Vec<Evaluation<'a>>, Vec<Vec<Touch>>), VerifyError> {
        loop {
            for job in self.next_jobs(helpers, outlet.is_some())? {
                let scan = job.scan;
                job.run(&mut self.evaluations[scan])?;
            }
            // Results can be handed out in order only if one core finds them all.
            let (Some(outlet), None) = (&mut outlet, &self.outcome) else { break };
            if let Some(end) = self.accounts.iter().filter_map(Account::next_row).min()
                && self.evaluations[0].footprint() >= PREFIX_BYTES
            {
                outlet(self.evaluations[0].take_before(end.try_into().unwrap_or(i64::MAX)))?;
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
        Ok((this.evaluations, this.accounts.into_iter().map(|account| account.touches).collect()))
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
            let Some((part, frame)) = next_frame(self.input)? else {
                let is_whole = self.accounts.iter().all(|account| account.next_row().is_none());
                self.outcome = Some(is_whole.then_some(()).ok_or(Malformed::Truncated.into()));
                break;
            };
            let account = self.accounts.get_mut(part).ok_or(Malformed::Trailing)?;
            let before = account.rows;
            bytes += frame.len();
            jobs.extend(account.take(frame, &mut self.evaluations[account.scan])?);
            if in_steps && account.rows > before {
                break;
            }
        }
        (helpers.progress)(
            self.accounts.iter().map(|it| it.rows).fold(0, u64::saturating_add),
            self.rows,
        );
        Ok(jobs)
    }
}
