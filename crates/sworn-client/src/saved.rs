//! Checking saved proofs.

use std::io::{self, Read};
use std::time::SystemTime;

use sworn_query::Question;
use sworn_verify::{Context, Verifier};

use crate::answer::Answer;
use crate::arrival::{Outlets, Receiver};
use crate::error::Error;
use crate::key::PublicKey;

/// Checks a saved proof, offline and whatever its age.
///
/// With `sql`, the proof must answer that question. Without, it answers the one that it holds,
/// so read [`Answer::question`] before you rely on the rows.
pub fn verify(proof: Vec<u8>, key: &PublicKey, sql: Option<&str>) -> Result<Answer, Error> {
    verify_from(io::Cursor::new(proof), &Verifier::new(key.0.clone()), sql, None)
}

/// Like [`verify`], with any other demands, such as a quorum of witnesses. With `outlets` the proof
/// can have any size, and without any the answer keeps it.
pub fn verify_from<'a>(
    proof: impl Read + Send + 'a,
    verifier: &Verifier,
    sql: Option<&str>,
    outlets: impl Into<Option<Outlets<'a>>>,
) -> Result<Answer, Error> {
    let question = sql.map(Question::parse).transpose().map_err(Error::invalid)?;
    let context = Context::at(SystemTime::now().into());
    Ok(Receiver::new(outlets.into()).begin(proof)?.verify(verifier, question.as_ref(), context)?)
}
