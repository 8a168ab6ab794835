//! A data directory as its owner's prover, so that `--data` is read as `--server` is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sworn_client::transport::Arriving;
use sworn_client::transport::Reply;
use sworn_client::{Error, ErrorKind, Prover};
use sworn_query::{Query, Question};
use sworn_store::{Asker, Step, Store, Writer};
use sworn_verify::log::Extension;
use sworn_verify::watch::Request;
use sworn_verify::{Anchor, Gap, WriteId};

use crate::failure::Failure;
use crate::report;

/// How often a directory is looked at for a new state, and ticked if no server does that.
const POLL_PERIOD: Duration = Duration::from_millis(10);
const TICK_PERIOD: Duration = Duration::from_millis(250);
const TICKS_PER_HEARTBEAT: u32 = 4;

pub(crate) struct Directory(pub(crate) Arc<Store>);

impl Directory {
    /// With no server running, rows expire and idle clocks move only when a command comes by.
    pub(crate) fn tick(&self, streams: &[&str]) {
        let store = &self.0;
        let ask_server = |is_owed: bool| {
            is_owed.then(|| Writer::open(store, report::waiting)?.write(Step::Audit)).transpose()
        };
        if let Err(error) = sworn_store::keep_up_unless_locked(store, streams).and_then(ask_server)
        {
            report::note(format_args!(
                "warning: cannot expire rows, move an idle clock or seal audit events: {error}"
            ));
        }
    }

    /// Waits for a new state, if the request would rather, or else for a new heartbeat.
    fn wait(&self, names: &[&str], request: &Request) -> Result<(), sworn_store::Error> {
        for _ in 0..TICKS_PER_HEARTBEAT {
            let start = Instant::now();
            self.tick(names);
            while start.elapsed() < TICK_PERIOD {
                let snapshot = self.0.snapshot()?;
                let logs = names.iter().map(|name| snapshot.partitions(name));
                let logs = logs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
                let sizes = logs.map(|log| log.claim.checkpoint.size);
                if request.until.is_none() || !sizes.eq(request.seen.iter().copied()) {
                    return Ok(());
                }
                drop(snapshot);
                std::thread::sleep(POLL_PERIOD);
            }
        }
        Ok(())
    }
}

impl Prover for Directory {
    fn prove(
        &self,
        question: &Question,
        _: Option<&WriteId>,
        _: Option<Anchor>,
    ) -> Result<Arriving, Error> {
        self.tick(&question.streams());
        let proof = self.0.begin_proof(question, Asker::OWNER).map_err(Failure::from)?;
        Ok(Reply { body: Box::new(proof), behind: None })
    }

    fn prove_step(&self, query: &Query, request: &Request) -> Result<Reply, Error> {
        let waited = self.wait(&query.streams(), request);
        let step = waited.and_then(|()| self.0.prove_step(query, request, Asker::OWNER));
        Ok(Reply { body: step.map_err(Failure::from)?.start.into(), behind: None })
    }

    /// A query is checked against no earlier one, and a step comes with its own.
    fn prove_growth(&self, _: &[&str], gap: &Gap) -> Result<Extension, Error> {
        Err(Error::new(ErrorKind::Rejected, sworn_verify::Rejection::Unproved(gap.from)))
    }
}

impl std::fmt::Debug for Directory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.dir().fmt(f)
    }
}
