//! Following a continuous query through whichever server is sound.

use std::fmt;
use std::time::{Duration, Instant};

use sworn_proof::watch::{self, Reply};
use sworn_proof::{Basis, VerifyError};
use sworn_query::Query;

use crate::client::Client;
use crate::error::{Error, ErrorKind};
use crate::history::{age, check_age};
use crate::quality::Quality;
use crate::update::Update;

/// The longest continuous query, which must fit in a URL.
const MAX_WATCH_SQL_BYTES: usize = 16 << 10;

/// The least time between two steps that bring nothing.
const PAUSE: Duration = Duration::from_millis(100);
/// Another server is tried once the states from this one are this old.
const LAG: Duration = Duration::from_secs(5);
const HEARTBEAT_SLACK: Duration = Duration::from_secs(2);
/// The memory of checkpoints is moved on at most this often.
const SAVE_PERIOD: Duration = Duration::from_secs(1);

/// Where a [`Watch`] begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Start {
    /// With the last window to have closed.
    Latest,
    /// With the first window that holds one of the rows which the stream still has.
    Earliest,
}

/// The updates of a continuous query. Each call to `next` blocks until there is one.
///
/// If a server fails, it goes on through the same or another, with no window lost or repeated. It
/// gives an error, and then ends, once no server has been fresh for the client's `max_age`, or
/// every one has been rejected.
pub struct Watch {
    client: Client,
    inner: watch::Watch,
    /// The server to ask next.
    current: usize,
    /// Why each server last failed, unless it has answered since.
    failures: Vec<Option<Error>>,
    /// What the client's memory held of each stream, and since when.
    saved: (Vec<Option<Basis>>, Instant),
    warn: Box<dyn FnMut(&str) + Send>,
    /// Whether the query's promise was missed at the last step.
    is_missing: bool,
    has_ended: bool,
}

impl Watch {
    pub(crate) fn new(client: Client, sql: &str, start: Start) -> Result<Self, Error> {
        let query = continuous(sql)?;
        Ok(Self {
            saved: (client.recall(&query.streams())?, Instant::now()),
            inner: watch::Watch::new(query, client.key.0.clone(), start == Start::Earliest),
            current: 0,
            failures: vec![None; client.servers.len()],
            client,
            warn: Box::new(|_| {}),
            is_missing: false,
            has_ended: false,
        })
    }

    /// Calls `warn` as soon as a server fails, a history cannot be checked or the query's promise is
    /// missed. What it is given may quote servers, and is not verified.
    pub fn on_warning(mut self, warn: impl FnMut(&str) + Send + 'static) -> Self {
        self.warn = Box::new(warn);
        self
    }

    fn update(&mut self) -> Result<Update, Error> {
        loop {
            match self.inner.next_update().map_err(Error::unverified)? {
                Some(update) => {
                    let quality = Quality::of(&update.bases);
                    return Ok(Update(update, quality));
                }
                None => self.step_somewhere()?,
            }
        }
    }

    /// Takes one step, through the first server that can be made to give it.
    fn step_somewhere(&mut self) -> Result<(), Error> {
        loop {
            for _ in 0..self.failures.len() {
                if !self.failures[self.current].as_ref().is_some_and(is_lasting) {
                    let Err(error) = self.step() else { return Ok(()) };
                    // This was verified and is fresh, so no other server would say otherwise.
                    if error.kind() == ErrorKind::Invalid {
                        return Err(error);
                    }
                    self.note(error);
                }
                self.current = (self.current + 1) % self.failures.len();
            }
            let failures = Vec::from_iter(self.failures.iter().flatten().cloned());
            if self.inner.bases().is_empty() || failures.iter().all(is_lasting) {
                return Err(Error::gravest(&failures));
            } else if let Err(stale) = check_age(self.inner.bases(), self.client.max_age) {
                return Err(Error::gravest(&[failures, vec![stale]].concat()));
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Records why the current server failed, and warns if that is news and there is hope.
    fn note(&mut self, error: Error) {
        let error = error.of(&self.client.servers[self.current]);
        let has_hope =
            self.failures.len() > 1 || !is_lasting(&error) && !self.inner.bases().is_empty();
        if has_hope
            && self.failures[self.current].as_ref().is_none_or(|last| last.kind() != error.kind())
        {
            (self.warn)(&error.to_string());
        }
        self.failures[self.current] = Some(error);
    }

    fn step(&mut self) -> Result<(), Error> {
        let server = &self.client.servers[self.current].reading(&self.inner.query().streams());
        let (request, start) = (self.inner.request(), Instant::now());
        let reply = server.step(self.inner.query().sql(), &request)?;
        let Reply { extensions, proof } = Reply::parse(&reply.body).map_err(Error::rejected)?;
        let outcome = self.inner.verify(proof);
        let bases = match &outcome {
            Ok(step) => step.bases().to_vec(),
            Err(VerifyError::Rejected(rejection)) => {
                return Err(Error::rejected(rejection.clone()));
            }
            Err(_) => self.client.bases(proof, &self.inner.query().streams())?,
        };
        let (seen, given) = match self.inner.bases() {
            [] => (self.saved.0.clone(), &[][..]),
            last => (last.iter().cloned().map(Some).collect(), &extensions[..]),
        };
        let behind = reply.behind.map(|why| format!("it says that it is behind: {why}"));
        let unchecked =
            self.client.judge(server, &bases, &seen, given).map_err(|error| error.and(behind))?;
        check_same_logs(self.inner.bases(), &bases)?;
        let is_first = self.inner.bases().is_empty();
        outcome.and_then(|step| self.inner.advance(step)).map_err(Error::unverified)?;

        self.failures[self.current] = None;
        unchecked.iter().for_each(|warning| (self.warn)(warning));
        if is_first || self.saved.1.elapsed() > SAVE_PERIOD {
            self.save();
        }
        let has_news = request.has_news(bases.iter().map(|basis| &*basis.claim));
        // A quiet stream is vouched for only by heartbeats, which count whole seconds.
        let is_timed = has_news && !is_first && request.until.is_some() && bases.len() == 1;
        let missed = Quality::of(&bases).misses(
            self.inner.query().promise(),
            if is_timed { Duration::ZERO } else { HEARTBEAT_SLACK },
        );
        self.note_promise(missed);
        if age(&bases) > LAG {
            self.current = (self.current + 1) % self.failures.len();
        }
        // A server that does not wait, or a cache, must not keep the reader spinning.
        if request.until.is_some() && !has_news {
            std::thread::sleep(PAUSE.saturating_sub(start.elapsed()));
        }
        Ok(())
    }

    /// Warns when a promise begins to be missed.
    fn note_promise(&mut self, missed: Option<String>) {
        if !std::mem::replace(&mut self.is_missing, missed.is_some()) {
            missed.into_iter().for_each(|warning| (self.warn)(&warning));
        }
    }

    fn save(&mut self) {
        let bases = self.inner.bases();
        self.client
            .remember(&self.saved.0, bases)
            .into_iter()
            .for_each(|warning| (self.warn)(&warning));
        self.saved = (bases.iter().cloned().map(Some).collect(), Instant::now());
    }
}

/// Reads a continuous query.
pub fn continuous(sql: &str) -> Result<Query, Error> {
    match sql.len() {
        ..=MAX_WATCH_SQL_BYTES => Query::continuous(sql).map_err(Error::sql),
        _ => Err(Error::new(
            ErrorKind::Invalid,
            format!("a continuous query can have at most {MAX_WATCH_SQL_BYTES} bytes"),
        )),
    }
}

/// Checks that no stream of a continuous query has given way to another of its name.
pub fn check_same_logs(before: &[Basis], now: &[Basis]) -> Result<(), Error> {
    let mut states = before.iter().zip(now).map(|(old, new)| (&old.claim.state, &new.claim.state));
    match states.find(|(old, new)| old.origin != new.origin) {
        Some((old, _)) => Err(Error::new(
            ErrorKind::Invalid,
            format!("{} has begun anew; watch it afresh", old.name),
        )),
        None => Ok(()),
    }
}

/// Whether a server that failed so is not worth asking again.
fn is_lasting(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Refused) && !error.is_passing
}

impl Iterator for Watch {
    type Item = Result<Update, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let outcome = (!self.has_ended).then(|| self.update());
        self.has_ended = !matches!(outcome, Some(Ok(_)));
        outcome
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.save();
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("sql", &self.inner.query().sql()).finish_non_exhaustive()
    }
}
