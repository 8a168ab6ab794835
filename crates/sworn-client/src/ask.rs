//! Asking provers a question until one, or several between them, give a sound answer.

use std::cell::RefCell;
use std::io::Cursor;
use sworn_query::Question;
use sworn_verify::VerifyError;
use sworn_verify::wire::Preamble;
use sworn_verify::{Context, Rejection, SignedHead, WriteId};

use crate::answer::Answer;
use crate::arrival::{Receiver, whole};
use crate::error::{Error, ErrorKind};
use crate::gather::{Gathered, Gathering, Share};
use crate::prover::Prover;
use crate::reader::{Expected, Reader, named};
use crate::transport::Reply;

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
    receiver: &mut Receiver<'_>,
) -> Result<Answer, Error> {
    let (streams, mut failures) = (&question.streams(), Vec::new());
    for (place, prover) in reader.provers.iter().enumerate() {
        let seen = &reader.recall(streams)?;
        let asking = Asking { question, expected: Expected { reader, streams, seen, after } };
        let outcome = match asking.alone(&**prover, receiver) {
            Ok(Alone::Answer(answer)) => Ok(*answer),
            Ok(Alone::Share(share)) => asking.together(place, share, receiver),
            Err(error) if receiver.has_rows || receiver.is_stopped() => Err(error.of(prover.url())),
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
    fn alone(self, prover: &dyn Prover, receiver: &mut Receiver<'_>) -> Result<Alone, Error> {
        let Self { question, expected: expected @ Expected { reader, streams, after, .. } } = self;
        let reply = prover.prove(question, after, None)?;
        let (lag, warning) = (reply.lag(), reply.warning(prover.url()));
        let arrival =
            receiver.begin(reply.body).map_err(|why| Error::from(why).and(lag.clone()))?;
        let seen = &self.seen_of(&arrival.preamble, prover)?[..];
        let outcome =
            Expected { seen, ..expected }.check(Some(prover), &mut Vec::new(), |context| {
                arrival.verify(&reader.verifier, Some(question), context)
            });
        let error = match outcome {
            Ok(mut answer) => {
                answer.warnings.extend(warning);
                answer.warnings.extend(reader.remember(seen, &answer.verified().heads));
                return Ok(Alone::Answer(answer.into()));
            }
            Err(error) => error,
        };
        if expected.can_gather(&error) {
            let reply = Reply { body: arrival.into_bytes()?, behind: reply.behind };
            Ok(Alone::Share(Share::check(expected, prover, reply, Vec::new())))
        } else if error.is_about_query() {
            reader.remember(seen, &expected.heads(&arrival.preamble)?);
            Err(error)
        } else if error.kind() == ErrorKind::Stale && expected.seen.is_empty() && !seen.is_empty() {
            // A list's names come with the reply, by when another query may have moved the memory
            // past it. Only a reply to a request that was made after that is sure to be stale.
            drop(arrival);
            Asking { question, expected: Expected { seen, ..expected } }.alone(prover, receiver)
        } else {
            let hint = "a query of several streams needs a server that has all their partitions";
            let is_join = error.lacks_partitions && streams.len() > 1;
            Err(error.and(is_join.then(|| hint.into())).and(lag))
        }
    }

    /// What was seen of the logs in a proof. Those in a list of streams are known only by now.
    fn seen_of(self, proof: &Preamble, prover: &dyn Prover) -> Result<Vec<SignedHead>, Error> {
        let Expected { reader, streams, seen: before, .. } = self.expected;
        let mut seen = before.to_vec();
        if streams.is_empty() && prover.server().is_some() {
            if proof.heads.is_empty() {
                return Err(Error::failed(Rejection::NothingSigned));
            }
            // A head that cannot be read is for the verifier to reject.
            for claim in proof.decoded_heads().filter_map(|head| head.ok()?.trusted_claim().ok()) {
                if named(before, &claim.state.name).is_none() {
                    seen.extend(reader.memory.recall(&claim.state.name, &reader.verifier.key)?);
                }
            }
        }
        Ok(seen)
    }

    /// Asks the provers after `place` for what its `share` lacks. Those before it have failed.
    fn together(
        self,
        place: usize,
        share: Result<Share, Error>,
        receiver: &mut Receiver<'_>,
    ) -> Result<Answer, Error> {
        let Self { question, expected: expected @ Expected { reader, seen, after, .. } } = self;
        let fetch = |prover: &dyn Prover, anchor| {
            let Reply { body, behind } = prover.prove(question, after, anchor)?;
            Share::check(expected, prover, Reply { body: whole(body)?, behind }, Vec::new())
        };
        let receiver = RefCell::new(receiver);
        let verify = |proof: &[u8], context: Context<'_>| match &mut *receiver.borrow_mut() {
            receiver if receiver.has_rows => {
                Err(VerifyError::Interrupted("some rows have been given already".into()))
            }
            receiver => receiver.begin(Cursor::new(proof.to_vec()))?.verify(
                &reader.verifier,
                Some(question),
                context,
            ),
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
