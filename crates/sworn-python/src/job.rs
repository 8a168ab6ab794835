//! Blocking work on a thread of its own, so that the caller stays free to hear Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use sworn_client::Error;
use sworn_types::sync::hold;

use crate::error::raise;

/// How long a signal may wait for its handler.
const TICK: Duration = Duration::from_millis(50);
/// As much as the `sworn` command's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// Work under way. It must never touch Python, as it may outlive the interpreter.
pub(crate) struct Job<T>(Mutex<Receiver<T>>);

/// Tells work to stop, at the latest when it is dropped.
#[derive(Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl<T: Send + 'static> Job<T> {
    pub(crate) fn start(work: impl FnOnce() -> T + Send + 'static) -> PyResult<Self> {
        let (sender, receiver) = mpsc::channel();
        let thread = std::thread::Builder::new().name("sworn".into()).stack_size(STACK_BYTES);
        thread.spawn(move || drop(sender.send(work())))?;
        Ok(Self(receiver.into()))
    }

    /// Waits a moment for the outcome, without the GIL. If a signal's handler raises, the work goes on.
    pub(crate) fn poll(&self, py: Python<'_>) -> PyResult<Option<T>> {
        py.check_signals()?;
        match py.detach(|| hold(&self.0).recv_timeout(TICK)) {
            Ok(outcome) => Ok(Some(outcome)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                Err(raise(Error::failed("the client panicked, which is a bug in Sworn")))
            }
        }
    }
}

/// The outcome of `work`. If a signal's handler raises first, the flag that it is given is set.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&AtomicBool) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let stop = Stop::default();
    let flag = stop.flag();
    let job = Job::start(move || work(&flag))?;
    loop {
        if let Some(outcome) = job.poll(py)? {
            return outcome.map_err(raise);
        }
    }
}

impl Stop {
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }

    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.set();
    }
}
