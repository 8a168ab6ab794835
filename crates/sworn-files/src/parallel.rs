//! Work done on all cores, with results taken in order.

use std::collections::VecDeque;
use std::iter;
use std::sync::mpsc::{self, Receiver};

use rayon::Yield;

/// Runs `work` on each job and hands the results to `take`, in order and on this thread.
///
/// A few jobs run ahead, and another is drawn for each result, so memory is bounded however slow
/// `take` is. No worker ever waits for this thread, so `take` is free to use the same pool. A
/// lone job runs on this thread, since waking a worker takes longer than reading a small input.
pub(crate) fn in_order<J: Send, T: Send, E>(
    jobs: impl Iterator<Item = J>,
    work: impl Fn(J) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let mut jobs = jobs.fuse().peekable();
    let Some(first) = jobs.next() else { return Ok(()) };
    if jobs.peek().is_none() {
        return take(work(first));
    }
    let work = &work;
    rayon::in_place_scope_fifo(|scope| {
        let mut started = iter::once(first).chain(jobs).map(|job| {
            let (sender, receiver) = mpsc::sync_channel(1);
            scope.spawn_fifo(move |_| drop(sender.send(work(job))));
            receiver
        });
        let mut ahead =
            VecDeque::from_iter(started.by_ref().take(rayon::current_num_threads() + 2));
        // A job that panics has no result, and the scope passes its panic on.
        while let Some(result) = ahead.pop_front().and_then(wait) {
            ahead.extend(started.next());
            take(result)?;
        }
        Ok(())
    })
}

/// A thread of the pool works while it waits, since it may be the only one.
fn wait<T>(receiver: Receiver<T>) -> Option<T> {
    loop {
        match receiver.try_recv() {
            Ok(result) => return Some(result),
            Err(_) if rayon::yield_now() == Some(Yield::Executed) => {}
            Err(_) => return receiver.recv().ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn a_lone_job_stays_on_this_thread() {
        let here = std::thread::current().id();
        let work = |()| std::thread::current().id();
        assert_eq!(in_order(iter::once(()), work, Err), Err(here));
    }

    #[test]
    fn results_come_in_order_until_one_is_refused_even_on_one_thread() {
        for threads in [1, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut sums = Vec::new();
            let take = |n: u32| {
                sums.push((0..=n).into_par_iter().sum::<u32>());
                if n < 8 { Ok(()) } else { Err(n) }
            };
            assert_eq!(pool.install(|| in_order(0.., |n| n * 2, take)), Err(8));
            assert_eq!(sums, [0, 3, 10, 21, 36]);
        }
    }
}
