//! Following a continuous query through whichever server is sound.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use sworn_protocol::continuous;
use sworn_verify::log::Extension;
use sworn_verify::watch::{self, Request, Step};
use sworn_verify::{Context, Quality, SignedHead};

use crate::error::{Error, ErrorKind};
use crate::gather::{Gathered, Gathering, Share};
use crate::prover::Prover;
use crate::reader::{Expected, Reader};
use crate::transport::Reply;
use crate::update::Update;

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
    reader: Reader,
    inner: watch::Watch,
    /// The server to ask next.
    current: usize,
    /// The servers that gave the last step between them, if one alone did not.
    team: Vec<usize>,
    /// Why each server last failed, unless it has answered since.
    failures: Vec<Option<Error>>,
    /// What the client's memory held of each stream, and since when.
    saved: (Vec<SignedHead>, Instant),
    warn: Box<dyn FnMut(&str) + Send>,
    /// Whether the query's promise was missed at the last step.
    is_missing: bool,
    has_ended: bool,
    stop: Arc<AtomicBool>,
}

impl Watch {
    pub(crate) fn new(reader: Reader, sql: &str, start: Start) -> Result<Self, Error> {
        let query = continuous(sql).map_err(Error::invalid)?;
        Ok(Self {
            saved: (reader.recall(&query.streams())?, Instant::now()),
            inner: watch::Watch::new(query, reader.verifier.clone(), start == Start::Earliest),
            current: 0,
            team: Vec::new(),
            failures: vec![None; reader.provers.len()],
            reader,
            warn: Box::new(|_| {}),
            is_missing: false,
            has_ended: false,
            stop: Arc::default(),
        })
    }

    /// Calls `warn` as soon as a server fails, a history cannot be checked, the query's promise is
    /// missed or a quiet feed leaves a window open. What it is given may quote servers, and is not verified.
    pub fn on_warning(mut self, warn: impl FnMut(&str) + Send + 'static) -> Self {
        self.warn = Box::new(warn);
        self
    }

    /// Ends the watch once `stop` is set, as another thread may do while `next` blocks. That then
    /// returns as soon as the server has replied, which it does within seconds.
    pub fn until(mut self, stop: Arc<AtomicBool>) -> Self {
        self.stop = stop;
        self
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn update(&mut self) -> Result<Option<Update>, Error> {
        while !self.is_stopped() {
            match self.inner.next_update()? {
                Some(update) => {
                    let quality = Quality::of(&update.heads, SystemTime::now().into());
                    return Ok(Some(Update(update, quality)));
                }
                None => {
                    self.inner.next_warning().into_iter().for_each(|it| (self.warn)(&it));
                    self.step_somewhere()?
                }
            }
        }
        Ok(None)
    }

    /// Takes one step, through the first server that can be made to give it.
    fn step_somewhere(&mut self) -> Result<(), Error> {
        if !self.team.is_empty() {
            match self.step() {
                Err(error) if error.kind() != ErrorKind::Invalid => (self.warn)(&error.to_string()),
                outcome => return outcome,
            }
        }
        while !self.is_stopped() {
            for _ in 0..self.failures.len() {
                if !self.failures[self.current].as_ref().is_some_and(is_lasting) {
                    let Err(error) = self.step() else { return Ok(()) };
                    // This was verified and is fresh, so no other server would say otherwise.
                    if error.kind() == ErrorKind::Invalid || self.reader.verifier.is_own {
                        return Err(error);
                    }
                    self.note(error);
                }
                self.current = (self.current + 1) % self.failures.len();
            }
            let failures = Vec::from_iter(self.failures.iter().flatten().cloned());
            if self.inner.heads().is_empty() || failures.iter().all(is_lasting) {
                return Err(Error::gravest(&failures));
            } else if let Err(stale) =
                self.reader.verifier.check_age(self.inner.heads(), SystemTime::now().into())
            {
                let stale = Error::new(ErrorKind::Stale, stale);
                return Err(Error::gravest(&[failures, vec![stale]].concat()));
            }
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// Records why the current server failed, and warns if that is news and there is hope.
    fn note(&mut self, error: Error) {
        let error = error.of(self.reader.provers[self.current].url());
        let has_hope =
            self.failures.len() > 1 || !is_lasting(&error) && !self.inner.heads().is_empty();
        if has_hope
            && self.failures[self.current].as_ref().is_none_or(|last| last.kind() != error.kind())
        {
            (self.warn)(&error.to_string());
        }
        self.failures[self.current] = Some(error);
    }

    fn step(&mut self) -> Result<(), Error> {
        let (request, start, team) =
            (self.inner.request(), Instant::now(), std::mem::take(&mut self.team));
        let (streams, seen) = (&self.inner.query().streams(), self.inner.seen(&self.saved.0));
        let expected = Expected { reader: &self.reader, streams, seen, after: None };
        let stepping = Stepping { watch: &self.inner, request: &request, expected };
        let Gathered { outcome, heads, team, warnings } = match team.is_empty() {
            true => stepping.beginning_at(self.current)?,
            false => stepping.together(None, team)?,
        };
        let (step, is_first) = (outcome?, self.inner.heads().is_empty());
        let warnings = [step.warnings(), &warnings].concat();
        self.inner.advance(step)?;

        (self.failures[self.current], self.team) = (None, team);
        warnings.iter().for_each(|warning| (self.warn)(warning));
        if is_first || self.saved.1.elapsed() > SAVE_PERIOD {
            self.save();
        }
        let has_news = request.has_news(heads.iter().map(|signed| &signed.claim));
        // A quiet stream is vouched for only by heartbeats, which count whole seconds.
        let is_timed = has_news && !is_first && request.until.is_some() && heads.len() == 1;
        let quality = Quality::of(&heads, SystemTime::now().into());
        let missed = quality.misses(
            self.inner.query().promise(),
            if is_timed { Duration::ZERO } else { HEARTBEAT_SLACK },
        );
        self.note_promise(missed);
        if quality.delay() > LAG {
            self.current = (self.current + 1) % self.failures.len();
            self.team.clear();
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
        let heads = self.inner.heads();
        self.reader
            .remember(&self.saved.0, heads)
            .into_iter()
            .for_each(|warning| (self.warn)(&warning));
        self.saved = (heads.to_vec(), Instant::now());
    }
}

/// The asking for one step.
struct Stepping<'a> {
    watch: &'a watch::Watch,
    request: &'a Request,
    expected: Expected<'a>,
}

impl Stepping<'_> {
    /// Asks the prover at `place`, and the others for any partitions that it lacks.
    fn beginning_at(&self, place: usize) -> Result<Gathered<Step>, Error> {
        let (expected, provers) = (self.expected, &self.expected.reader.provers);
        let prover = &*provers[place];
        let (reply, mut extensions) = self.fetch(prover)?;
        let verify = |context: Context<'_>| self.watch.verify(&reply.body, context);
        let outcome = expected.check(Some(prover), &mut extensions, verify);
        let heads = match &outcome {
            Ok(step) => step.heads().to_vec(),
            Err(error) if expected.can_gather(error) => {
                let others = (0..provers.len()).filter(|&other| other != place);
                let given = Some((place, Share::check(expected, prover, reply, extensions)));
                return self.together(given, others.collect()).map_err(Error::passing);
            }
            Err(error) if error.is_about_query() => return Err(error.clone()),
            Err(error) => return Err(error.clone().and(reply.lag())),
        };
        Ok(Gathered { outcome, heads, team: Vec::new(), warnings: Vec::new() })
    }

    fn together(
        &self,
        given: Option<(usize, Result<Share, Error>)>,
        places: Vec<usize>,
    ) -> Result<Gathered<Step>, Error> {
        let fetch = |prover: &dyn Prover, _| {
            let (reply, extensions) = self.fetch(prover)?;
            Share::check(self.expected, prover, reply, extensions)
        };
        let verify = |proof: &[u8], context: Context<'_>| self.watch.verify(proof, context);
        Gathering { expected: self.expected, fetch }.run(given, places, &verify)
    }

    /// The proof of the step, and the consistency proofs that came before it.
    fn fetch(&self, prover: &dyn Prover) -> Result<(Reply, Vec<Extension>), Error> {
        let mut reply = prover.prove_step(self.watch.query(), self.request)?;
        let watch::Reply { extensions, proof } =
            watch::Reply::parse(&reply.body).map_err(Error::rejected)?;
        reply.body.drain(..reply.body.len() - proof.len());
        Ok((reply, extensions.into_iter().flatten().collect()))
    }
}

/// Whether a server that failed so is not worth asking again.
fn is_lasting(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Refused) && !error.is_passing
}

impl Iterator for Watch {
    type Item = Result<Update, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let outcome = (!self.has_ended).then(|| self.update().transpose()).flatten();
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
