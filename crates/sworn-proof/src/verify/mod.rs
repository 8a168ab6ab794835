//! The verifier. It trusts a root key and its own question, and nothing that the prover says.
//!
//! It reads a proof twice. The first pass only hashes, and must arrive at the signed root.
//! The second feeds what is now known to be the stream's own rows and summaries to the query,
//! which refuses any closed node that could hide a part of the answer.

mod authenticate;
mod describe;
mod dissect;
mod evaluate;
mod explain;
mod touch;

use std::ops::Deref;

use sworn_query::codec::Malformed;
use sworn_query::schema::same_name;
use sworn_query::{
    Asking, EvalError, Evaluation, Horizon, Program, Question, Refusal, SqlError, Statement, Table,
    Unanswered, Window,
};

pub use self::dissect::{Content, Passage, dissect};
pub use self::touch::{Route, Tally, Touch};
use crate::head::{Claim, Head};
use crate::key::PublicKey;
use crate::rejection::Rejection;
use crate::state::Shortfall;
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
    /// The states that it is true of: one for each time that the question names a stream or,
    /// for `SHOW STREAMS`, for each stream.
    pub bases: Vec<Basis>,
    /// For each of those that a query reads, the rows that `WINDOW SIZE` came to.
    pub windows: Vec<Option<Window>>,
    /// For each of those too, how the proof accounted for its rows, in their order.
    pub touches: Vec<Vec<Touch>>,
}

/// A head that passed its check, and what it says.
#[derive(Clone, Debug)]
pub struct Basis {
    /// As it was sent, with any cosignatures.
    pub head: Head,
    /// What it says.
    pub claim: Verified<Claim>,
}

impl Basis {
    /// Checks `head`.
    pub fn new(head: Head, key: &PublicKey) -> Result<Self, Rejection> {
        Ok(Self { claim: head.verify(key)?, head })
    }

    /// What `window` lacks, if it reaches past the rows that the stream has.
    pub fn shortfall(&self, window: &Window) -> Option<Shortfall> {
        match window {
            Window::Rows(rows) => self.claim.state.shortfall(true, rows.start.into()),
            Window::Time(after, _) => self.claim.state.shortfall(false, after.nanos() + 1),
        }
    }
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
    /// The head is sound, and its terms do not allow the question.
    #[error("{0}")]
    Refused(#[from] Refusal),
    #[error("the stream {0:?} has been dropped")]
    Dropped(String),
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
/// what the reader saw before, is for the caller to judge. So too for any error but a
/// rejection, which is true only of the states that [`bases`] gives.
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
    answer(question, &proof.parts, bases(&proof, &question.streams(), key)?).map(Verified)
}

/// Checks the heads of a proof about `streams` or, with none, of a list of streams.
pub fn bases(
    proof: &Proof<'_>,
    streams: &[&str],
    key: &PublicKey,
) -> Result<Vec<Basis>, Rejection> {
    if !streams.is_empty() && proof.parts.len() != streams.len() {
        return Err(Rejection::Parts { wanted: streams.len(), found: proof.parts.len() });
    }
    let mut bases: Vec<Basis> = Vec::new();
    for part in &proof.parts {
        let basis = Basis::new(part.head()?, key)?;
        let name = |basis: &Basis| basis.claim.state.name.to_ascii_lowercase();
        match streams.get(bases.len()) {
            Some(wanted) => check_stream(&basis.claim, wanted, &bases)?,
            // A list is in order of name, so that no stream comes twice.
            None if bases.last().is_none_or(|last| name(last) < name(&basis)) => {}
            None => return Err(Malformed::Invalid("list of streams").into()),
        }
        bases.push(basis);
    }
    Ok(bases)
}

fn check_stream(claim: &Claim, wanted: &str, earlier: &[Basis]) -> Result<(), Rejection> {
    let state = &claim.state;
    let differs = |other: &Basis| {
        same_name(&other.claim.state.name, wanted) && other.claim.checkpoint != claim.checkpoint
    };
    if !same_name(&state.name, wanted) {
        Err(Rejection::OtherStream { wanted: wanted.to_owned(), found: state.name.clone() })
    } else if state.partitions != 1 {
        Err(Rejection::Partitions(state.partitions))
    } else if earlier.iter().any(differs) {
        Err(Rejection::TwoStates(state.name.clone()))
    } else {
        Ok(())
    }
}

fn answer(
    question: &Question,
    parts: &[Part<'_>],
    bases: Vec<Basis>,
) -> Result<Answer, VerifyError> {
    let (mut windows, mut touches) = (Vec::new(), Vec::new());
    let table = match question.statement() {
        statement @ (Statement::Select(query) | Statement::Explain(query)) => {
            let horizons = horizons(&bases)?;
            query.admit(&horizons, Asking::Once)?;
            let program = query.plan(&horizons)?;
            let evaluations;
            (evaluations, touches) = scan(&program, parts, &bases)?;
            windows.extend(program.scans().iter().map(|plan| plan.window().cloned()));
            let table = program.finish(evaluations)?;
            match statement {
                Statement::Explain(_) => explain::table(&touches, &program, &bases),
                _ => table,
            }
        }
        _ if parts.iter().any(|part| !part.body.is_empty()) => {
            return Err(Malformed::Trailing.into());
        }
        Statement::ShowStreams => describe::streams(&bases),
        Statement::Describe(_) => {
            horizons(&bases).map(|_| describe::columns(&bases[0].claim.state))?
        }
    };
    Ok(Answer { sql: question.sql().to_owned(), table, bases, windows, touches })
}

pub(crate) fn horizons(bases: &[Basis]) -> Result<Vec<Horizon<'_>>, VerifyError> {
    match bases.iter().find(|basis| basis.claim.state.is_dropped) {
        Some(basis) => Err(VerifyError::Dropped(basis.claim.state.name.clone())),
        None => Ok(bases.iter().map(|basis| basis.claim.horizon()).collect()),
    }
}

/// Authenticates every body, and only then runs each scan over its own.
pub(crate) fn scan<'a>(
    program: &'a Program,
    parts: &[Part<'_>],
    bases: &[Basis],
) -> Result<(Vec<Evaluation<'a>>, Vec<Vec<Touch>>), VerifyError> {
    let states = bases.iter().map(|basis| &basis.claim.state);
    let bodies =
        parts.iter().zip(states.clone()).map(|(part, state)| authenticate::body(part.body, state));
    let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
    let scans = program.scans().iter().zip(states).zip(&bodies);
    scans.map(|((plan, state), pieces)| evaluate::run(plan, &state.schema, pieces)).collect()
}
