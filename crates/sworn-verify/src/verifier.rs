//! The verifier. It trusts a root key and its own question, and nothing that the prover says.

use std::collections::HashMap;
use std::time::Duration;

use sworn_query::{Question, Statement};
use sworn_types::codec::Malformed;
use sworn_types::schema::same_name;
use sworn_types::{Partition, Timestamp};

use crate::answer::{Answer, Frames};
use crate::error::{Stale, VerifyError};
use crate::head::{Claim, MAX_LEAD, SignedHead};
use crate::history;
use crate::key::PublicKey;
use crate::log::Extension;
use crate::partitions::Partitions;
use crate::quality::Quality;
use crate::quorum::Quorum;
use crate::rejection::Rejection;
use crate::verified::Verified;
use crate::wire::Preamble;
use crate::write::WriteId;

/// What a reader trusts, and what it demands of an answer.
#[derive(Clone, Debug)]
pub struct Verifier {
    /// The publisher's.
    pub key: PublicKey,
    /// How long ago the publisher, and any witnesses, may have vouched for an answer. A saved proof
    /// has no limit.
    pub max_age: Option<Duration>,
    /// The witnesses that must have cosigned.
    pub quorum: Quorum,
    /// Whether the prover is the reader's own. Only then is it believed to have no streams.
    pub is_own: bool,
}

/// What a reader knows when a proof arrives.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// By its own clock.
    pub now: Timestamp,
    /// The newest head that it has seen of each log.
    pub seen: &'a [SignedHead],
    /// Consistency proofs from those, in any order. They are checked here.
    pub extensions: &'a [Extension],
    /// A write that the answer must hold.
    pub after: Option<&'a WriteId>,
}

impl Context<'_> {
    /// That of a reader which has seen nothing.
    pub fn at(now: Timestamp) -> Self {
        Self { now, seen: &[], extensions: &[], after: None }
    }
}

impl Verifier {
    /// One that takes a proof of any age, with no witness.
    pub fn new(key: PublicKey) -> Self {
        Self { key, max_age: None, quorum: Quorum::default(), is_own: false }
    }

    /// Checks that `proof` answers `asked`. Without a question, it answers the one that it holds.
    pub fn verify(
        &self,
        proof: &[u8],
        asked: Option<&Question>,
        context: Context<'_>,
    ) -> Result<Verified<Answer>, VerifyError> {
        let input = &mut { proof };
        self.verify_frames((&Preamble::read(input)?, &mut Frames::new(input)), asked, context)
    }

    /// The same for a proof that is still arriving. No frame is read until the heads have passed, so
    /// a reader can try again with the consistency proofs that it lacked.
    pub fn verify_frames(
        &self,
        (proof, frames): (&Preamble, &mut Frames<'_>),
        asked: Option<&Question>,
        context: Context<'_>,
    ) -> Result<Verified<Answer>, VerifyError> {
        let stated;
        let question = match asked {
            Some(question) if question.sql() == proof.sql => question,
            _ => {
                stated = Question::parse(&proof.sql).map_err(|_| Malformed::Invalid("question"))?;
                Some(asked.unwrap_or(&stated))
                    .filter(|question| **question == stated)
                    .ok_or(Rejection::OtherQuestion)?
            }
        };
        let streams = question.streams();
        let heads = self.heads(proof, &streams)?;
        let mut warnings = Vec::new();
        if !streams.is_empty() {
            warnings.extend(self.check_whole(&heads)?);
        }
        warnings.extend(self.judge(&heads, context)?);
        let quality = Quality::of(&heads, context.now);
        if let Some(Statement::Select(query)) = asked.map(Question::statement) {
            warnings.extend(quality.misses(query.promise(), Duration::ZERO));
        }
        Answer::new(question, (proof, frames), heads, quality, warnings).map(Verified::assume)
    }

    /// Checks that the publisher signed each head, and that they are of `streams` or, with none, a
    /// list of streams. One server's share of a proof passes, though it lacks partitions.
    pub fn heads(&self, proof: &Preamble, streams: &[&str]) -> Result<Vec<SignedHead>, Rejection> {
        if !streams.is_empty() && proof.heads.len() > streams.len() * Partition::MAX as usize {
            return Err(Malformed::Invalid("list of parts").into());
        }
        let mut heads: Vec<SignedHead> = Vec::new();
        for head in proof.decoded_heads() {
            let signed = SignedHead::new(head?, &self.key)?;
            // A list is in order, so that no log comes twice.
            let place = |signed: &SignedHead| signed.claim.state.place_in_list();
            if streams.is_empty() && heads.last().is_some_and(|last| place(last) >= place(&signed))
            {
                return Err(Malformed::Invalid("list of streams").into());
            }
            heads.push(signed);
        }
        if streams.is_empty() {
            return Ok(heads);
        }
        let found = Partitions::of(&heads);
        if found.len() != streams.len() {
            return Err(Rejection::Parts { wanted: streams.len(), found: found.len() });
        }
        for (found, &wanted) in found.iter().map(|stream| stream.first().stream()).zip(streams) {
            if !same_name(found, wanted) {
                return Err(Rejection::OtherStream { wanted: wanted.into(), found: found.into() });
            }
        }
        let mut checkpoints = HashMap::new();
        for Claim { state, checkpoint, .. } in heads.iter().map(|signed| &signed.claim) {
            if *checkpoints.entry(state.place_in_list()).or_insert(checkpoint) != checkpoint {
                return Err(Rejection::TwoStates(state.name.clone()));
            }
        }
        Ok(heads)
    }

    /// Checks that no partition is missing, and that all were the newest at one instant.
    fn check_whole(&self, heads: &[SignedHead]) -> Result<Option<String>, Rejection> {
        let streams = Partitions::of(heads);
        streams.iter().try_for_each(Partitions::check)?;
        let is_saved_in_format_1 =
            || self.max_age.is_none() && heads.iter().all(|signed| signed.head.is_format_1());
        match Partitions::check_instant(&streams) {
            Err(_) if is_saved_in_format_1() => Ok(Some(
                "a proof in format 1 does not show that its states were the newest together".into(),
            )),
            outcome => outcome.map(|()| None),
        }
    }

    /// Checks that the heads hold any write that was waited for, follow those seen before, are
    /// witnessed and are fresh. Returns what could not be checked.
    pub fn judge(
        &self,
        heads: &[SignedHead],
        context: Context<'_>,
    ) -> Result<Vec<String>, VerifyError> {
        if heads.is_empty() && !self.is_own {
            return Err(Rejection::NothingSigned.into());
        }
        let states = heads.iter().map(|signed| &signed.claim.state);
        if let Some(write) = context.after.filter(|write| !write.is_in(states)) {
            return Err(Stale::LacksWrite(write.clone()).into());
        }
        let unchecked = history::check(heads, context.seen, context.extensions, &self.key)?;
        heads.iter().try_for_each(|signed| self.quorum.check(signed, context.now, self.max_age))?;
        self.check_age(heads, context.now)?;
        Ok(unchecked)
    }

    /// Checks that the publisher vouched for each head recently enough, and not for a time to come.
    pub fn check_age(&self, heads: &[SignedHead], now: Timestamp) -> Result<(), Stale> {
        let mut times = heads.iter().map(|signed| signed.claim.as_of);
        if let Some(time) = times.find(|time| time.since(now) > MAX_LEAD) {
            return Err(Stale::Future(time));
        }
        match (Quality::of(heads, now).delay(), self.max_age) {
            (age, Some(limit)) if age > limit => Err(Stale::Old { age, limit }),
            _ => Ok(()),
        }
    }
}
