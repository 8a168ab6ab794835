//! Asking for signed heads alone: which streams a server holds, and whether one has changed.

use std::time::SystemTime;

use sworn_protocol::continuous;
use sworn_query::{Page, Question};
use sworn_verify::watch::{Reply, Request, Until};
use sworn_verify::wire::Preamble;
use sworn_verify::{Context, SignedHead};

use crate::error::Error;
use crate::prover::Prover;
use crate::reader::Reader;

/// What one server holds.
#[derive(Debug)]
pub struct Holdings {
    /// The heads of each stream, and why a query of it would fail, if it would.
    pub streams: Vec<(Vec<SignedHead>, Option<Error>)>,
    /// What the server says of its own lag.
    pub lag: Option<String>,
}

/// What the first server to answer holds. Unlike `SHOW STREAMS`, it judges each stream apart.
pub(crate) fn holdings(reader: &Reader) -> Result<Holdings, Error> {
    let question = Question::parse("SHOW STREAMS").map_err(Error::invalid)?;
    first_to_answer(reader, |prover| {
        let mut reply = prover.prove(&question, None, None)?;
        let heads = reader.verifier.heads(&Preamble::read(&mut reply.body)?, &[]);
        let heads = heads.map_err(Error::rejected)?;
        let streams = heads.chunk_by(|a, b| a.claim.state.stream() == b.claim.state.stream());
        let streams = streams.map(|own| (own.to_vec(), judge(reader, own).err())).collect();
        Ok(Holdings { streams, lag: reply.lag() })
    })
}

/// Takes a step of a watch that asks for no rows. A server holds it for a few seconds, or until
/// the logs of `stream` are larger than `sizes`.
pub(crate) fn await_change(
    reader: &Reader,
    stream: &str,
    sizes: &[u64],
) -> Result<Vec<SignedHead>, Error> {
    let sql = format!("SELECT count(*) FROM \"{stream}\" WINDOW SIZE 1, SLIDE EVERY 1");
    let query = continuous(&sql).map_err(Error::invalid)?;
    let seen = if sizes.is_empty() { vec![0] } else { sizes.to_vec() };
    let request = Request {
        page: Page { rows: vec![0..0; seen.len()], again: 0..0 },
        seen,
        until: Some(Until { in_rows: true, position: 0, others: 1 }),
    };
    first_to_answer(reader, |prover| {
        let reply = prover.prove_step(&query, &request)?;
        let mut proof = Reply::parse(&reply.body).map_err(Error::rejected)?.proof;
        let heads = reader.verifier.heads(&Preamble::read(&mut proof)?, &[stream]);
        let heads = heads.map_err(Error::rejected)?;
        judge(reader, &heads).map(|()| heads)
    })
}

fn judge(reader: &Reader, heads: &[SignedHead]) -> Result<(), Error> {
    Ok(reader.verifier.judge(heads, Context::at(SystemTime::now().into())).map(drop)?)
}

fn first_to_answer<T>(
    reader: &Reader,
    ask: impl Fn(&dyn Prover) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut failures = Vec::new();
    for prover in &reader.provers {
        match ask(&**prover) {
            Err(error) => failures.push(error),
            outcome => return outcome,
        }
    }
    Err(Error::gravest(&failures))
}
