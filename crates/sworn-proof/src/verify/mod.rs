//! The verifier. It trusts a root key and its own question, and nothing that the prover says.
//!
//! It reads a proof twice. The first pass only hashes, and must arrive at the signed root.
//! The second feeds what is now known to be the stream's own rows and summaries to the query,
//! which refuses any closed node that could hide a part of the answer.

mod authenticate;
mod describe;
mod evaluate;
mod explain;

use std::ops::Deref;

use sworn_query::codec::Malformed;
use sworn_query::schema::same_name;
use sworn_query::{EvalError, Question, SqlError, Statement, Table, Unanswered, Window};

use crate::head::Claim;
use crate::key::PublicKey;
use crate::rejection::Rejection;
use crate::state::Sampling;
use crate::wire::{Part, Proof};

/// Something that passed every check. Only this crate can make one.
#[derive(Clone, Debug)]
pub struct Verified<T>(T);

impl<T> Verified<T> {
    pub(crate) fn assume(checked: T) -> Self {
        Self(checked)
    }
}

impl<T> Deref for Verified<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The answer to a question, and what it rests on.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The question that was answered.
    pub sql: String,
    /// The answer itself.
    pub table: Table,
    /// The state that it is true of: one, or for `SHOW STREAMS`, one for each stream.
    pub claims: Vec<Verified<Claim>>,
    /// The rows that `WINDOW SIZE` came to.
    pub window: Option<Window>,
}

/// Why a proof gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum VerifyError {
    #[error("the proof is rejected: {0}")]
    Rejected(#[from] Rejection),
    /// The head is sound, and the question does not fit its schema.
    #[error("{0}")]
    Sql(#[from] SqlError),
    /// The proof is sound, and the query has no value on its rows.
    #[error("{error}{}", row.map(|row| format!(" (in the row with _seq = {row})")).unwrap_or_default())]
    Failed { error: EvalError, row: Option<i64> },
}

impl From<Malformed> for VerifyError {
    fn from(malformed: Malformed) -> Self {
        Self::Rejected(malformed.into())
    }
}

impl From<Unanswered> for VerifyError {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Unjustified(closure) => Self::Rejected(closure.into()),
            Unanswered::Failed(error, row) => Self::Failed { error, row },
        }
    }
}

/// Checks that `proof` answers `question` about a stream that `key` signed. Without a
/// question, it answers the one that the proof holds.
///
/// The answer was true as of its claim's time. Whether that is recent enough, and continues
/// what the reader saw before, is for the caller to judge.
pub fn verify(
    proof: &[u8],
    key: &PublicKey,
    question: Option<&Question>,
) -> Result<Verified<Answer>, VerifyError> {
    let proof = Proof::parse(proof)?;
    let stated;
    let question = match question {
        Some(question) if question.sql() == proof.sql => question,
        _ => {
            stated = Question::parse(proof.sql).map_err(|_| Malformed::Invalid("question"))?;
            Some(question.unwrap_or(&stated))
                .filter(|asked| **asked == stated)
                .ok_or(Rejection::OtherQuestion)?
        }
    };
    let claims =
        proof.parts.iter().map(|part| part.head()?.verify(key)).collect::<Result<Vec<_>, _>>()?;
    let (table, window) = match question.stream() {
        Some(name) => answer(question.statement(), only_partition(name, &proof.parts, &claims)?)?,
        None if proof.parts.iter().all(|part| part.body.is_empty()) => {
            (describe::streams(&claims), None)
        }
        None => return Err(Malformed::Trailing.into()),
    };
    Ok(Verified(Answer { sql: question.sql().to_owned(), table, claims, window }))
}

/// The body and the claim of a proof about the stream called `name`.
fn only_partition<'a>(
    name: &str,
    parts: &[Part<'a>],
    claims: &'a [Verified<Claim>],
) -> Result<(&'a [u8], &'a Claim), Rejection> {
    match (parts, claims) {
        (_, [claim, ..]) if !same_name(&claim.state.name, name) => {
            Err(Rejection::OtherStream { wanted: name.to_owned(), found: claim.state.name.clone() })
        }
        (_, [claim]) if claim.state.sampling != Sampling::ALL => Err(Rejection::Sampled),
        ([part], [claim]) if claim.state.partitions == 1 => Ok((part.body, claim)),
        _ => Err(Rejection::Partitions {
            wanted: claims.first().map_or(1, |claim| claim.state.partitions),
            found: parts.len(),
        }),
    }
}

fn answer(
    statement: &Statement,
    (body, claim): (&[u8], &Claim),
) -> Result<(Table, Option<Window>), VerifyError> {
    let (Statement::Select(select) | Statement::Explain(select)) = statement else {
        return if body.is_empty() {
            Ok((describe::columns(&claim.state), None))
        } else {
            Err(Malformed::Trailing.into())
        };
    };
    let plan = select.plan(&claim.state.schema, claim.horizon())?;
    let pieces = authenticate::body(body, &claim.state)?;
    let (table, usage) = evaluate::run(&plan, &claim.state.schema, &pieces)?;
    let table = if matches!(statement, Statement::Explain(_)) {
        usage.explain(&plan, &claim.state)
    } else {
        table
    };
    Ok((table, plan.window().cloned()))
}
