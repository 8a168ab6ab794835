//! Asking provers a question until one, or several between them, give a sound answer.

use sworn_query::Question;
use sworn_verify::wire::Proof;
use sworn_verify::{Context, Rejection, SignedHead, WriteId};

use crate::answer::Answer;
use crate::error::{Error, ErrorKind};
use crate::gather::{Gathered, Gathering, Share};
use crate::prover::Prover;
use crate::reader::{Expected, Reader, named};

#[derive(Clone, Copy)]
struct Asking<'a> {
    question: &'a Question,
    expected: Expected<'a>,
}

/// What came of asking one prover.
enum Alone {
    Answer(Box<Answer>),
    /// It has only some of the partitions.
    Share(Result<Share, Error>),
}

pub(crate) fn ask(
    reader: &Reader,
    question: &Question,
    after: Option<&WriteId>,
) -> Result<Answer, Error> {
    let (streams, mut failures) = (&question.streams(), Vec::new());
    for (place, prover) in reader.provers.iter().enumerate() {
        let seen = &reader.recall(streams)?;
        let asking = Asking { question, expected: Expected { reader, streams, seen, after } };
        let outcome = match asking.alone(&**prover) {
            Ok(Alone::Answer(answer)) => Ok(*answer),
            Ok(Alone::Share(share)) => asking.together(place, share),
            Err(error) if error.kind() == ErrorKind::Invalid => Err(error),
            Err(error) => {
                failures.push(error.of(prover.url()));
                continue;
            }
        };
        match outcome {
            Ok(mut answer) => {
                answer.warnings.extend(failures.iter().map(Error::to_string));
                return Ok(answer);
            }
            // This was verified and is fresh, so no other server would say otherwise.
            Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
            // All the other servers were asked together with this one.
            Err(error) => {
                failures.push(error);
                break;
            }
        }
    }
    Err(Error::gravest(&failures))
}

impl Asking<'_> {
    fn alone(self, prover: &dyn Prover) -> Result<Alone, Error> {
        let Self { question, expected: expected @ Expected { reader, streams, after, .. } } = self;
        let reply = prover.prove(question, after, None)?;
        let (lag, seen) = (reply.lag(), &self.seen_of(&reply.body, prover)?[..]);
        let outcome =
            Expected { seen, ..expected }.check(Some(prover), &mut Vec::new(), |context| {
                reader.verifier.verify(&reply.body, Some(question), context)
            });
        let error = match outcome {
            Ok(verified) => {
                let warning = reply.warning(prover.url());
                let mut answer = Answer::new(verified, reply.body);
                answer.warnings.extend(warning);
                answer.warnings.extend(reader.remember(seen, &answer.verified().heads));
                return Ok(Alone::Answer(answer.into()));
            }
            Err(error) => error,
        };
        if expected.can_gather(&error) {
            Ok(Alone::Share(Share::check(expected, prover, reply, Vec::new())))
        } else if error.is_about_query() {
            reader.remember(seen, &expected.heads(&reply.body)?);
            Err(error)
        } else if error.kind() == ErrorKind::Stale && expected.seen.is_empty() && !seen.is_empty() {
            // A list's names come with the reply, by when another query may have moved the memory
            // past it. Only a reply to a request that was made after that is sure to be stale.
            Asking { question, expected: Expected { seen, ..expected } }.alone(prover)
        } else {
            let hint = "a query of several streams needs a server that has all their partitions";
            let is_join = error.lacks_partitions && streams.len() > 1;
            Err(error.and(is_join.then(|| hint.into())).and(lag))
        }
    }

    /// What was seen of the logs in a proof. Those in a list of streams are known only by now.
    fn seen_of(self, proof: &[u8], prover: &dyn Prover) -> Result<Vec<SignedHead>, Error> {
        let Expected { reader, streams, seen: before, .. } = self.expected;
        let mut seen = before.to_vec();
        if streams.is_empty() && prover.server().is_some() {
            let parts = Proof::parse(proof).map_err(Error::rejected)?.parts;
            if parts.is_empty() {
                return Err(Error::failed(Rejection::NothingSigned));
            }
            // A head that cannot be read is for the verifier to reject.
            for claim in parts.iter().filter_map(|part| part.head().ok()?.trusted_claim().ok()) {
                if named(before, &claim.state.name).is_none() {
                    seen.extend(reader.memory.recall(&claim.state.name, &reader.verifier.key)?);
                }
            }
        }
        Ok(seen)
    }

    /// Asks the provers after `place` for what its `share` lacks. Those before it have failed.
    fn together(self, place: usize, share: Result<Share, Error>) -> Result<Answer, Error> {
        let Self { question, expected: expected @ Expected { reader, seen, after, .. } } = self;
        let fetch = |prover: &dyn Prover, anchor| {
            Share::check(expected, prover, prover.prove(question, after, anchor)?, Vec::new())
        };
        let verify = |proof: &[u8], context: Context<'_>| {
            let verified = reader.verifier.verify(proof, Some(question), context)?;
            Ok(Answer::new(verified, proof.to_vec()))
        };
        let others = place + 1..reader.provers.len();
        let Gathered { outcome, heads, warnings, .. } =
            Gathering { expected, fetch }.run(Some((place, share)), others, &verify)?;
        let unsaved = reader.remember(seen, &heads);
        let mut answer = outcome?;
        answer.warnings.extend(warnings.into_iter().chain(unsaved));
        Ok(answer)
    }
}
