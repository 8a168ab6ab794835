//! Answering a reader: admission, the proof, and its entry in the audit trail.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use sworn_engine::{Held, ProveError, Proving, Source};
use sworn_policy::{Action, Asked, Audience, Event};
use sworn_query::{Query, Question, Statement};
use sworn_types::Interval;
use sworn_verify::watch::{Reply, Request};
use sworn_verify::{Anchor, Partitions, State};

use super::Store;
use super::snapshot::Snapshot;
use crate::catalogue::Stream;
use crate::error::{Error, Result};
use crate::spool;
use crate::stored::Exempt;

/// One reader's request.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    /// Who it is.
    pub audience: &'a Audience,
    /// How much the server's load adds to a row's delay at present.
    pub load: Interval,
    /// What it has found of the partitions that other servers hold.
    pub anchor: Option<Anchor>,
    /// Adds to a stream's head, before it is sent, what the catalogue does not keep.
    pub finish: &'a dyn Fn(&mut Stream),
}

impl Asker<'static> {
    /// Someone who reads the directory itself.
    pub const OWNER: Self =
        Self { audience: &Audience::Owner, load: Interval::ZERO, anchor: None, finish: &|_| {} };
}

/// A proof that has been admitted and audited.
pub struct Begun {
    /// Its first bytes, which for most proofs are all.
    pub start: VecDeque<u8>,
    /// The rest, which needs no snapshot.
    pub rest: Proving,
    /// The states that it is about, if there is any rest.
    pub states: Vec<State>,
}

impl Begun {
    fn new(mut rest: Proving) -> Result<Self, ProveError> {
        Ok(Self { start: rest.pass(rest.chunk()?).into(), rest, states: Vec::new() })
    }
}

impl Read for Begun {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.start.is_empty() && !self.rest.is_done() {
            self.start = self.rest.pass(self.rest.chunk().map_err(io::Error::other)?).into();
        }
        self.start.read(buffer)
    }
}

impl Store {
    /// The whole proof of the answer to `question`.
    pub fn prove(self: &Arc<Self>, question: &Question, asker: Asker<'_>) -> Result<Vec<u8>> {
        let Begun { start, mut rest, .. } = self.begin_proof(question, asker)?;
        Ok([Vec::from(start), rest.finish()?].concat())
    }

    /// Begins that proof.
    pub fn begin_proof(self: &Arc<Self>, question: &Question, asker: Asker<'_>) -> Result<Begun> {
        let query = match question.statement() {
            Statement::Select(query) | Statement::Explain(query) if !query.streams().is_empty() => {
                Some(&**query)
            }
            Statement::Describe(_) => None,
            _ => {
                let mut streams = self.read(|snapshot| {
                    let mut streams = snapshot.offer_all(asker.audience)?;
                    snapshot.list_together(&mut streams).map(|()| streams)
                })?;
                streams.iter_mut().for_each(asker.finish);
                return Ok(Begun::new(Proving::of_heads(
                    question.sql(),
                    streams.iter().map(|it| &it.head),
                ))?);
            }
        };
        let asked = Asked { sql: question.sql(), names: question.streams(), query, step: None };
        self.read(|snapshot| {
            snapshot.answer(&asked, asker, |streams| {
                Begun::new(Proving::new(question, streams, asker.anchor)?)
            })
        })
    }

    /// Proves one step of a continuous query, all at once.
    pub fn prove_step(
        self: &Arc<Self>,
        query: &Query,
        request: &Request,
        asker: Asker<'_>,
    ) -> Result<Begun> {
        let asked = Asked {
            sql: query.sql(),
            names: query.streams(),
            query: Some(query),
            step: Some(request),
        };
        self.read(|snapshot| {
            snapshot.answer(&asked, asker, |streams| {
                let (extensions, mut proving) = Proving::step(query, request, streams)?;
                let start = Reply::wrap(&extensions, proving.finish()?).into();
                Ok(Begun { start, rest: proving, states: Vec::new() })
            })
        })
    }
}

impl Snapshot {
    fn answer(
        &self,
        asked: &Asked<'_>,
        asker: Asker<'_>,
        prove: impl Fn(&[Held<'_>]) -> Result<Begun, ProveError>,
    ) -> Result<Begun> {
        let mut streams = Vec::new();
        for name in &asked.names {
            match self.offer_partitions(name, asker.audience) {
                Err(error @ Error::NoSuchStream(_)) if *asker.audience != Audience::Owner => {
                    return self
                        .record_refusal(asker.audience, Some(name), Some(asked.sql), "grant")
                        .and(Err(error));
                }
                partitions => streams.extend(partitions?),
            }
        }
        for stream in &streams {
            self.require_timely(&stream.claim.state)?;
        }
        self.list_together(&mut streams)?;
        streams.iter_mut().for_each(asker.finish);
        let named = Partitions::group(streams.iter().map(|stream| &stream.claim));
        // The reader comes to any other refusal by itself, from the heads, and needs no server's word.
        let refusal = match asked.refusal(&named, asker.anchor, asker.load) {
            Some(refusal) if refusal.rule == "max_delay" => {
                return self
                    .record_refusal(
                        asker.audience,
                        Some(asked.names[0]),
                        Some(asked.sql),
                        refusal.rule,
                    )
                    .and(Err(refusal.into()));
            }
            refusal => refusal,
        };

        let sources = Vec::from_iter(streams.iter().map(|stream| self.source(stream)));
        let views = Vec::from_iter(sources.iter().map(|source| Exempt(*source)));
        let held = streams.iter().zip(&sources).zip(&views).map(|((stream, own), view)| {
            let source: &dyn Source = if stream.claim.state.view.is_some() { view } else { own };
            (&stream.head, source)
        });
        let mut proof = prove(&Vec::from_iter(held))?;
        let mut bytes = proof.start.len();
        if !proof.rest.is_done() {
            self.segments.pin()?;
            proof.states = streams.iter().map(|it| it.claim.state.clone()).collect();
            // The event must be recorded before any byte is sent.
            bytes = bytes.max(proof.rest.likely_bytes());
        }
        if self.store.is_publisher() {
            let logs = Vec::from_iter(streams.iter().map(|it| (&it.claim, it.has_subject)));
            let conditions = (asker.anchor, asker.load);
            for event in asked.events(asker.audience, &logs, conditions, refusal.as_ref(), self.now)
            {
                self.record(&Event { proof_bytes: bytes as u64, ..event })?;
            }
        }
        Ok(proof)
    }

    /// Puts a refusal in a publisher's trail.
    pub fn record_refusal(
        &self,
        audience: &Audience,
        name: Option<&str>,
        sql: Option<&str>,
        rule: &str,
    ) -> Result<()> {
        if !self.store.is_publisher() {
            return Ok(());
        }
        let stream = name.map(|name| self.find(name)).transpose()?.flatten();
        self.record(&audience.refusal(stream.as_ref().map(|it| &it.claim), sql, rule, self.now))
    }

    /// The stream called `name`, to be copied by a mirror that has `since` entries of its log.
    pub fn disclose(&self, name: &str, audience: &Audience, since: u64) -> Result<Stream> {
        let stream = self.offer(name, audience.as_copier())?;
        self.require_timely(&stream.claim.state)?;
        if self.store.is_publisher()
            && audience.is_audited(&stream.claim.state, stream.has_subject)
            && since != stream.claim.checkpoint.size
        {
            let mirror = if let Audience::User(user) = audience {
                user.account.mirror.clone()
            } else {
                None
            };
            self.record(&Event {
                mirror,
                outcome: Some("copied".into()),
                ..audience.event(Action::Disclosure, &stream.claim, self.now)
            })?;
        }
        Ok(stream)
    }

    pub(super) fn record(&self, event: &Event) -> Result<()> {
        spool::record(self.store.dir(), event)
    }
}
