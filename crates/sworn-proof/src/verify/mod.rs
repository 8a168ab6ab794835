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
    let (table, window, claims) = match question.stream() {
        Some(name) => {
            let (body, claim) = only_partition(name, &proof.parts, key)?;
            let (table, window) = answer(question.statement(), body, &claim)?;
            (table, window, vec![claim])
        }
        None => {
            listed(&proof.parts, key).map(|claims| (describe::streams(&claims), None, claims))?
        }
    };
    Ok(Verified(Answer { sql: question.sql().to_owned(), table, claims, window }))
}

/// The body and the claim of a proof about the stream called `name`.
fn only_partition<'a>(
    name: &str,
    parts: &[Part<'a>],
    key: &PublicKey,
) -> Result<(&'a [u8], Verified<Claim>), Rejection> {
    let first = parts.first().ok_or(Rejection::Partitions { wanted: 1, found: 0 })?;
    let claim = first.head()?.verify(key)?;
    let state = &claim.state;
    if !same_name(&state.name, name) {
        Err(Rejection::OtherStream { wanted: name.to_owned(), found: state.name.clone() })
    } else if (state.partitions, parts.len()) != (1, 1) {
        Err(Rejection::Partitions { wanted: state.partitions, found: parts.len() })
    } else if state.sampling != Sampling::ALL {
        Err(Rejection::Sampled)
    } else {
        Ok((first.body, claim))
    }
}

/// The claims of a list of streams, which must be in order of name so that none comes twice.
fn listed(parts: &[Part<'_>], key: &PublicKey) -> Result<Vec<Verified<Claim>>, Rejection> {
    let mut claims: Vec<Verified<Claim>> = Vec::new();
    for part in parts {
        let claim = part.head()?.verify(key)?;
        let name = |claim: &Claim| claim.state.name.to_ascii_lowercase();
        if !part.body.is_empty() || claims.last().is_some_and(|last| name(last) >= name(&claim)) {
            return Err(Malformed::Invalid("list of streams").into());
        }
        claims.push(claim);
    }
    Ok(claims)
}

fn answer(
    statement: &Statement,
    body: &[u8],
    claim: &Claim,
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
