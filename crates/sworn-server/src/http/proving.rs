//! Proving within a query's allowance, and sending a long proof as fast as its reader takes it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use futures_util::{StreamExt, stream};
use sworn_engine::ProveError;
use sworn_store::{Asker, Audience, Begun, Error, Store};
use sworn_types::sync::hold;

use super::Shared;
use super::callers::Caller;
use super::lanes::{Class, Counted};
use crate::refusal::{Refusal, unavailable};

/// The rest of a proof that is being sent.
struct Sending {
    shared: Arc<Shared>,
    class: Class,
    proof: Arc<Mutex<Counted<Begun>>>,
    headers: HeaderMap,
    audience: Audience,
    /// When it was last seen to have no row left to send that has been removed since.
    current: Instant,
}

impl Shared {
    /// Has `prove` answer a watcher, within what one query may take.
    pub(crate) async fn prove_step(
        self: &Arc<Self>,
        caller: Caller,
        prove: impl Fn(&Arc<Store>, Asker<'_>) -> Result<Begun, Error> + Send + Sync + 'static,
    ) -> Result<Bytes, Refusal> {
        let class = Class { is_step: true, is_public: caller.user.is_none() };
        self.lanes.unsent(self.begin(caller, class, prove).await?.map(|proof| proof.start.into()))
    }

    /// The same for a query, of whose proof each further chunk may take as much again.
    pub(crate) async fn prove(
        self: &Arc<Self>,
        (caller, headers): (Caller, HeaderMap),
        prove: impl Fn(&Arc<Store>, Asker<'_>) -> Result<Begun, Error> + Send + Sync + 'static,
    ) -> Result<Body, Refusal> {
        let class = Class { is_step: false, is_public: caller.user.is_none() };
        let (audience, current) = (caller.audience.clone(), Instant::now());
        let mut proof = self.begin(caller, class, prove).await?;
        if proof.value.rest.is_done() {
            return self.lanes.unsent(proof.map(|proof| proof.start.into())).map(Body::from);
        }

        let (start, bytes) =
            (Vec::from(std::mem::take(&mut proof.value.start)), proof.value.rest.footprint());
        self.lanes.count(&mut proof, bytes)?;
        let sending = Sending {
            shared: Arc::clone(self),
            class,
            proof: Mutex::new(proof).into(),
            headers,
            audience,
            current,
        };
        let rest = stream::try_unfold(sending, async |mut sending| match sending.next().await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, sending))),
            // The reader sees only that the proof breaks off.
            Err((_, why)) => {
                Err(why).inspect_err(|why| tracing::warn!("a proof was cut short: {why}"))
            }
        });
        Ok(Body::from_stream(stream::iter([Ok(start)]).chain(rest)))
    }

    async fn begin(
        self: &Arc<Self>,
        caller: Caller,
        class: Class,
        prove: impl Fn(&Arc<Store>, Asker<'_>) -> Result<Begun, Error> + Send + Sync + 'static,
    ) -> Result<Counted<Begun>, Refusal> {
        let (this, since) = (Arc::clone(self), Instant::now());
        let proof = self.lanes.run(class, move || {
            let asker = Asker {
                audience: &caller.audience,
                load: this.node.load.delay(since.elapsed()),
                anchor: None,
                finish: &|stream| this.cosign(stream),
            };
            prove(&this.node.store, asker).map_err(|error| this.unproved(error))
        });
        let mut proof = proof.await?;
        self.node.lessons.note(std::mem::take(&mut proof.value.rest.lessons));
        self.node.metrics.proofs.add(1);
        self.node.metrics.proof_bytes.add(proof.value.start.len());
        Ok(proof)
    }

    fn unproved(&self, error: Error) -> Refusal {
        match error {
            // Its lane says why, in place of this.
            Error::Prove(stopped @ ProveError::Stopped(_)) => unavailable(stopped),
            error => self.refusal(error),
        }
    }
}

impl Sending {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        if hold(&self.proof).value.rest.is_done() {
            return Ok(None);
        }
        self.check()?;
        let (shared, proof) = (Arc::clone(&self.shared), Arc::clone(&self.proof));
        let make =
            move || hold(&proof).value.rest.chunk().map_err(|error| shared.unproved(error.into()));
        let chunk = self.shared.lanes.run(self.class, make).await?.value;
        self.shared.node.metrics.proof_bytes.add(chunk.bytes.len());
        Ok(Some(hold(&self.proof).value.rest.pass(chunk)))
    }

    /// Its reader must still be allowed each stream, and a removed row is sent for no longer than
    /// its bytes may stay on disk. A ticket counts for the whole of an answer.
    fn check(&mut self) -> Result<(), Refusal> {
        let Shared { node, .. } = &*self.shared;
        if node.committer().is_some() {
            self.audience = self.shared.caller(&self.headers, &[])?.audience;
        }
        let (Begun { rest, states, .. }, mut grace) = (&hold(&self.proof).value, None);
        for then in states {
            let offered = node.store.read(|snapshot| snapshot.offer(&then.name, &self.audience));
            let now = offered.map_err(|error| self.shared.refusal(error))?.claim.state;
            let has_expired = now.expired.rows > then.expired.rows
                && rest.next_row().is_some_and(|row| row < now.partition().seq(now.expired.below));
            if now.erased > then.erased
                || now.origin != then.origin
                || now.is_dropped
                || has_expired
            {
                grace = grace.into_iter().chain([now.settings.grace.nanos()]).min();
            }
        }
        match grace {
            None => self.current = Instant::now(),
            Some(grace) if (self.current.elapsed().as_nanos() as i128) < grace => {}
            Some(_) => return Err(unavailable("rows have been removed since it began")),
        }
        Ok(())
    }
}
