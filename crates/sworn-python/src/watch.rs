//! A continuous query as an iterator, and its updates.

use std::ops::Range;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, TryLockError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sworn_client::{Client, Error, PublicKey, Start};
use sworn_query::{Kind, Query};
use sworn_types::Value;
use sworn_types::sync::hold;

use crate::answer::{Answer, Checked};
use crate::error::{raise, warn};
use crate::frame::Frame;
use crate::job::{Job, Stop};
use crate::objects;
use crate::verdict::Verdict;

/// The updates of a continuous query. After Ctrl-C it can go on, with none lost or repeated.
#[pyclass(module = "sworn_client", frozen)]
pub(crate) struct Watch {
    state: Mutex<State>,
    warnings: Mutex<Receiver<String>>,
    stop: Stop,
}

/// What a watcher is told about one window. Its rows are an `Answer`'s.
#[pyclass(module = "sworn_client", frozen, extends = Answer, get_all)]
pub(crate) struct Update {
    /// How to take the rows: "insert", "correct" or "reset".
    kind: &'static str,
    /// The window's start and end, as times or row numbers.
    window: (Py<PyAny>, Py<PyAny>),
    /// The rows that left a plain query's sliding window.
    deleted: Py<Answer>,
    /// Whether the window has just closed. That is true once for each window, in their order.
    is_new: bool,
    /// Whether the rows are the window's whole answer, and replace any that were given for it.
    is_whole: bool,
    /// Whether windows just before this one were passed over, whose rows may have expired unread.
    follows_gap: bool,
}

enum State {
    Idle(Box<Follower>),
    /// The follower is away on a thread, until it has an update.
    Waiting(Job<Next>),
    /// That update is kept while the warnings that came before it are given.
    Ready(Next),
    Ended,
}

/// An update, and the follower that has the rest.
type Next = Result<Option<(Box<Follower>, Box<Told>)>, Error>;

struct Follower {
    updates: sworn_client::Watch,
    query: Query,
    key: PublicKey,
}

/// What an [`Update`] is made of, on a thread that cannot touch Python.
struct Told {
    rows: Checked,
    deleted: Frame,
    kind: &'static str,
    window: Range<Value>,
    is_new: bool,
    is_whole: bool,
    follows_gap: bool,
}

impl Watch {
    pub(crate) fn new(
        client: &Client,
        key: &PublicKey,
        sql: &str,
        start: Start,
    ) -> Result<Self, Error> {
        let (stop, (sender, warnings)) = (Stop::default(), mpsc::channel());
        let updates = client.watch(sql, start)?.until(stop.flag());
        let updates = updates.on_warning(move |warning| drop(sender.send(warning.to_owned())));
        let query = sworn_protocol::continuous(sql).map_err(Error::invalid)?;
        let state = State::Idle(Follower { updates, query, key: key.clone() }.into());
        Ok(Self { state: state.into(), warnings: warnings.into(), stop })
    }

    fn next_warning(&self) -> Option<String> {
        hold(&self.warnings).try_recv().ok()
    }
}

#[pymethods]
impl Watch {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Py<Update>>> {
        // To wait for the lock with the GIL would stop the thread that holds it.
        let mut state = match self.state.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(PyValueError::new_err("this watch is already being waited for"));
            }
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Ok(state) => state,
        };
        while !self.stop.is_set() {
            while let Some(warning) = self.next_warning() {
                warn(py, &warning)?;
            }
            if let State::Waiting(job) = &*state {
                job.poll(py)?.into_iter().for_each(|outcome| *state = State::Ready(outcome));
                continue;
            }
            match std::mem::replace(&mut *state, State::Ended) {
                State::Idle(follower) => *state = State::Waiting(Job::start(|| follower.next())?),
                State::Ready(outcome) => {
                    let Some((follower, told)) = outcome.map_err(raise)? else { break };
                    // If the update cannot be given, the watch ends rather than skip it.
                    let update = told.into_update(py)?;
                    *state = State::Idle(follower);
                    return Ok(Some(update));
                }
                State::Waiting(_) | State::Ended => break,
            }
        }
        *state = State::Ended;
        Ok(None)
    }

    /// Ends the watch. Another thread may call this while one waits for an update.
    fn close(&self, py: Python<'_>) {
        self.stop.set();
        // Dropping the follower saves the heads that it has seen.
        py.detach(|| self.state.try_lock().into_iter().for_each(|mut it| *it = State::Ended));
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) {
        self.close(py);
    }
}

impl Follower {
    fn next(mut self: Box<Self>) -> Next {
        let Some(update) = self.updates.next().transpose()? else { return Ok(None) };
        let it = update.verified();
        let frame = |rows| Frame::of((&self.query, &it.heads), &it.table.fields, rows);
        let (question, verdict) = (self.query.sql().into(), Verdict::of_update(&update, &self.key));
        let told = Told {
            rows: Checked { frame: frame(&it.table.rows)?, question, verdict },
            deleted: frame(&it.deleted)?,
            kind: it.kind.name(),
            window: it.window.clone(),
            is_new: it.is_new,
            is_whole: it.is_whole,
            follows_gap: it.follows_gap,
        };
        Ok(Some((self, told.into())))
    }
}

impl Told {
    fn into_update(self, py: Python<'_>) -> PyResult<Py<Update>> {
        let Self { rows, deleted, kind, window, is_new, is_whole, follows_gap } = self;
        let is_standard = [&window.start, &window.end].into_iter().all(objects::fits_standard);
        let bound = |it| objects::of_value(py, it, Kind::Plain, is_standard).map(Bound::unbind);
        let (rows, window) = (rows.into_answer(py)?, (bound(&window.start)?, bound(&window.end)?));
        let deleted = Answer::new(deleted, rows.question.clone(), rows.verdict.clone_ref(py));
        let deleted = Py::new(py, deleted)?;
        let update = Update { kind, window, deleted, is_new, is_whole, follows_gap };
        Py::new(py, PyClassInitializer::from(rows).add_subclass(update))
    }
}
