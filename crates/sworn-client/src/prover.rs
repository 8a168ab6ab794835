//! Whatever gives a reader proofs: a server, or a data directory in the same process.

use std::fmt;

use sworn_query::{Query, Question};
use sworn_verify::log::Extension;
use sworn_verify::watch::Request;
use sworn_verify::{Anchor, Gap, WriteId};

use crate::error::Error;
use crate::transport::Arriving;
use crate::transport::{Reply, Server};

/// A source of proofs. Nothing that it gives is trusted.
pub trait Prover: fmt::Debug + Send + Sync {
    /// Proves an answer, perhaps after waiting a little for a write. A prover that has only some
    /// partitions may be told the `anchor` of them all.
    fn prove(
        &self,
        question: &Question,
        after: Option<&WriteId>,
        anchor: Option<Anchor>,
    ) -> Result<Arriving, Error>;

    /// Proves one step of a continuous query, perhaps after waiting a little for news.
    fn prove_step(&self, query: &Query, request: &Request) -> Result<Reply, Error>;

    /// Proves how one log of these streams has grown.
    fn prove_growth(&self, streams: &[&str], gap: &Gap) -> Result<Extension, Error>;

    /// The server that it is, if it is one.
    fn server(&self) -> Option<&Server> {
        None
    }
}

impl dyn Prover + '_ {
    /// What messages call it.
    pub(crate) fn url(&self) -> Option<&str> {
        self.server().map(Server::url)
    }
}

impl Prover for Server {
    fn prove(
        &self,
        question: &Question,
        after: Option<&WriteId>,
        anchor: Option<Anchor>,
    ) -> Result<Arriving, Error> {
        self.reading(&question.streams()).query(question.sql(), after, anchor)
    }

    fn prove_step(&self, query: &Query, request: &Request) -> Result<Reply, Error> {
        self.reading(&query.streams()).step(query.sql(), request)
    }

    fn prove_growth(&self, streams: &[&str], gap: &Gap) -> Result<Extension, Error> {
        self.reading(streams).consistency(&gap.log, gap.from, gap.to)
    }

    fn server(&self) -> Option<&Server> {
        Some(self)
    }
}
