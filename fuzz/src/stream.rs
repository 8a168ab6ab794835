//! A stream called `s`, with a server's and a reader's halves of each question about it.

use std::sync::Arc;

use sworn_engine::{Command, Definition, Held, Listing, ProveError, SealError};
use sworn_query::{EvalError, Query, Question, Table};
use sworn_types::{Partition, Timestamp};
use sworn_verify::watch::{Reply, Watch};
use sworn_verify::wire::Proof;
use sworn_verify::{Context, Seed, Verifier, VerifyError};

use crate::log::{Keys, Log, now};

/// Enough for the heads, a page, and a page that carries on from it.
const STEPS: usize = 3;
const PAGE_ROWS: u64 = 200;
/// One step can close any number of windows.
const MAX_UPDATES: usize = 40;

/// All the partitions of a stream.
#[derive(Clone)]
pub(crate) struct Stream {
    pub(crate) keys: Arc<Keys>,
    pub(crate) logs: Vec<Log>,
}

/// What a reader makes of a proof.
pub(crate) type Outcome<T = Table> = Result<T, VerifyError>;

impl Stream {
    pub(crate) fn create(definition: &Definition, keys: Arc<Keys>) -> Result<Self, SealError> {
        let create = |partition: Partition| {
            let (mut log, definition) =
                (Log::default(), definition.clone().for_partition(partition));
            log.write(&partition.log_of("s"), &keys, [Command::Create(definition)]).map(|()| log)
        };
        let logs = Partition::all(definition.partitions()).map(create).collect::<Result<_, _>>()?;
        Ok(Self { keys, logs })
    }

    /// Makes the same write to each partition.
    pub(crate) fn write(&mut self, commands: &[Command]) -> Result<(), SealError> {
        let mut logs = self.logs.iter_mut();
        logs.try_for_each(|log| log.write(&log.state().name, &self.keys, commands.to_vec()))?;
        self.list();
        Ok(())
    }

    /// Has the publisher vouch that the heads of its partitions are the newest together.
    fn list(&mut self) {
        let claims = Vec::from_iter(self.logs.iter().filter_map(Log::claim));
        if claims.len() > 1 {
            let listing = Listing::sign(&claims, now(), Seed([4; 32]), &self.keys.signer);
            for (head, claim) in self.logs.iter_mut().flat_map(|log| &mut log.head).zip(&claims) {
                head.listing = listing.prove(head, claim);
            }
        }
    }

    /// The same stream, with another log in place of its last.
    pub(crate) fn with_last(&self, log: Log) -> Self {
        let others = self.logs[..self.logs.len() - 1].iter().cloned();
        let mut this = Self { keys: Arc::clone(&self.keys), logs: others.chain([log]).collect() };
        this.list();
        this
    }

    pub(crate) fn last(&self) -> &Log {
        self.logs.last().unwrap()
    }

    /// Each partition, this many times over.
    pub(crate) fn held(&self, times: usize) -> Vec<Held<'_>> {
        Vec::from_iter(self.logs.iter().map(Log::held)).repeat(times.max(1))
    }

    pub(crate) fn prove(&self, question: &Question) -> Result<Vec<u8>, ProveError> {
        sworn_engine::prove(question, &self.held(question.streams().len()), None)
    }

    pub(crate) fn verify(&self, proof: &[u8], question: &Question) -> Outcome {
        let answer = Verifier::new(self.keys.public.clone()).verify(
            proof,
            Some(question),
            Context::at(Timestamp::clamped(i128::MAX)),
        )?;
        Ok(answer.table.clone())
    }

    /// The first updates that a watcher gets, unless `sql` is not continuous or the prover fails.
    /// Each proof goes through `alter` on its way.
    pub(crate) fn watch(
        &self,
        sql: &str,
        mut alter: impl FnMut(&[u8]) -> Vec<u8>,
    ) -> Option<Outcome<Vec<String>>> {
        let mut watch =
            Watch::new(Query::continuous(sql).ok()?, Verifier::new(self.keys.public.clone()), true)
                .with_page_rows(PAGE_ROWS);
        let (held, mut updates) = (self.held(watch.query().streams().len()), Vec::new());
        for _ in 0..STEPS {
            let reply = sworn_engine::prove_step(watch.query(), &watch.request(), &held).ok()?;
            let reply = Reply::parse(&reply).unwrap();
            let reply = Reply { proof: &alter(reply.proof), ..reply }.to_bytes();
            match take_step(&mut watch, &reply, &mut updates) {
                Ok(()) if updates.len() < MAX_UPDATES => {}
                Ok(()) => break,
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(updates))
    }
}

fn take_step(watch: &mut Watch, reply: &[u8], updates: &mut Vec<String>) -> Outcome<()> {
    let step = watch.verify_reply(reply, Timestamp::clamped(i128::MAX))?;
    watch.advance(step)?;
    while updates.len() < MAX_UPDATES
        && let Some(update) = watch.next_update()?
    {
        updates
            .push(format!("{:?}", (update.kind, &update.window, &update.table, &update.deleted)));
    }
    Ok(())
}

/// The same question and heads, with the frames that `body` gives for each part's place.
pub(crate) fn with_bodies(proof: &[u8], mut body: impl FnMut(usize) -> Vec<u8>) -> Vec<u8> {
    let mut proof = Proof::parse(proof).unwrap();
    proof.parts.iter_mut().enumerate().for_each(|(place, part)| part.body = body(place));
    proof.to_bytes()
}

/// To claim a later format is as good as to send nothing.
pub(crate) fn is_rejected<T>(outcome: &Outcome<T>) -> bool {
    matches!(outcome, Err(VerifyError::Rejected(_) | VerifyError::Later(_)))
}

/// No choice of a prover may change an outcome, except to reach the reader's limit on memory.
#[track_caller]
pub(crate) fn assert_same<T: PartialEq + std::fmt::Debug>(
    sql: &str,
    honest: &Outcome<T>,
    other: &Outcome<T>,
) {
    let is_full = |outcome: &Outcome<T>| {
        matches!(outcome, Err(VerifyError::Failed { error: EvalError::TooLarge(..), .. }))
    };
    if !is_full(honest) && !is_full(other) {
        assert_eq!(honest, other, "{sql}");
    }
}
