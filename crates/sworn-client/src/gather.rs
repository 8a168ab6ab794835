//! Putting one proof together from servers that each hold some of a stream's partitions.
//!
//! Nothing here is trusted: what comes of it is verified like the proof of a single server.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sworn_verify::log::Extension;
use sworn_verify::wire::Preamble;
use sworn_verify::wire::Proof;
use sworn_verify::{Anchor, Context, Partitions, SignedHead, VerifyError};

use crate::error::Error;
use crate::prover::Prover;
use crate::reader::Expected;
use crate::transport::Reply;

/// Mirrors that hold some partitions all take the same states, twice a second, so they soon agree.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(70);

/// What one server sent of a proof about one stream. Its heads have been judged, and its bodies not.
pub(crate) struct Share {
    proof: Vec<u8>,
    heads: Vec<SignedHead>,
    extensions: Vec<Extension>,
    /// What it says of its own lag.
    lag: Option<String>,
}

/// Some servers, and how to ask each for its share.
pub(crate) struct Gathering<'a, F> {
    pub(crate) expected: Expected<'a>,
    pub(crate) fetch: F,
}

/// What came of a proof that had every partition, and was not rejected.
pub(crate) struct Gathered<T> {
    pub(crate) outcome: Result<T, Error>,
    pub(crate) heads: Vec<SignedHead>,
    /// The places of the servers that it came from.
    pub(crate) team: Vec<usize>,
    pub(crate) warnings: Vec<String>,
}

/// The verifier's check of a whole proof.
type Verify<'a, T> = &'a dyn Fn(&[u8], Context<'_>) -> Result<T, VerifyError>;

/// By the place of its server.
type Shares = BTreeMap<usize, Share>;

impl<F: Fn(&dyn Prover, Option<Anchor>) -> Result<Share, Error> + Sync> Gathering<'_, F> {
    /// Asks the servers at `places`, and has `verify` check what their shares come to, with any that
    /// is `given`. While those are from different instants, it asks them all again.
    pub(crate) fn run<T>(
        &self,
        mut given: Option<(usize, Result<Share, Error>)>,
        places: impl IntoIterator<Item = usize>,
        verify: Verify<'_, T>,
    ) -> Result<Gathered<T>, Error> {
        let (mut places, start) = (Vec::from_iter(places), Instant::now());
        loop {
            let first = given.as_ref().map(|(place, _)| *place);
            match self.attempt(given.take(), places.clone(), verify) {
                Err(error) if error.is_torn && start.elapsed() < PATIENCE => {
                    std::thread::sleep(PAUSE)
                }
                outcome => return outcome,
            }
            places.extend(first);
        }
    }

    /// If the shares are rejected, this tries to do without each server in turn.
    fn attempt<T>(
        &self,
        given: Option<(usize, Result<Share, Error>)>,
        places: Vec<usize>,
        verify: Verify<'_, T>,
    ) -> Result<Gathered<T>, Error> {
        let (mut shares, mut failures) = (Shares::new(), Vec::new());
        for (place, share) in given.into_iter().chain(self.fetch_all(places, None)) {
            match share {
                Ok(share) => _ = shares.insert(place, share),
                Err(error) => failures.push(error.of(self.prover(place).url())),
            }
        }
        let team = cover(&shares, None);
        let mut gathered = match team.is_empty() {
            true => return Err(Error::gravest(&failures)),
            false => self.try_team(&shares, &team, verify),
        };
        if gathered.as_ref().is_err_and(|error| !error.lacks_partitions) {
            for &suspect in &team {
                let others = cover(&shares, Some(suspect));
                if let Ok(without) = self.try_team(&shares, &others, verify) {
                    let error = std::mem::replace(&mut gathered, Ok(without)).err();
                    failures.extend(error.map(|error| error.of(self.prover(suspect).url())));
                    break;
                }
            }
        }
        match gathered {
            Ok(mut gathered) => {
                gathered.warnings.extend(failures.iter().map(Error::to_string));
                Ok(gathered)
            }
            Err(error) => {
                let urls = team.iter().filter_map(|&place| self.prover(place).url());
                let is_torn = error.is_torn;
                failures.push(error.of(urls));
                let mut error = Error::gravest(&failures);
                error.is_torn = is_torn;
                Err(error)
            }
        }
    }

    fn prover(&self, place: usize) -> &(dyn Prover + 'static) {
        &*self.expected.reader.provers[place]
    }

    fn fetch_all(
        &self,
        places: impl IntoIterator<Item = usize>,
        anchor: Option<Anchor>,
    ) -> Vec<(usize, Result<Share, Error>)> {
        std::thread::scope(|scope| {
            let ask =
                |place| scope.spawn(move || (place, (self.fetch)(self.prover(place), anchor)));
            let threads = Vec::from_iter(places.into_iter().map(ask));
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    /// A query that looks at the time must be proved from one anchor, that of the slowest share.
    /// Most do not, so the others are asked again only if their first proofs will not do.
    fn try_team<T>(
        &self,
        shares: &Shares,
        team: &[usize],
        verify: Verify<'_, T>,
    ) -> Result<Gathered<T>, Error> {
        let mut team = team.to_vec();
        team.sort_by_cached_key(|place| shares[place].anchor());
        let anchor = team.first().and_then(|slowest| shares[slowest].anchor());
        let ahead = team.iter().copied().filter(|place| shares[place].anchor() > anchor);
        let ahead = Vec::from_iter(ahead);
        match join(self.expected, &team, |place| &shares[&place], verify) {
            Err(error) if !error.lacks_partitions && !error.is_torn && !ahead.is_empty() => {
                let again = self.fetch_all(ahead, anchor).into_iter();
                let again = again.map(|(place, share)| Ok((place, share?)));
                let again = again.collect::<Result<Shares, Error>>()?;
                join(
                    self.expected,
                    &team,
                    |place| again.get(&place).unwrap_or(&shares[&place]),
                    verify,
                )
            }
            gathered => gathered,
        }
    }
}

impl Share {
    /// Judges the heads of a proof that `prover` sent, with any consistency proofs that came too.
    pub(crate) fn check(
        expected: Expected<'_>,
        prover: &dyn Prover,
        reply: Reply,
        mut extensions: Vec<Extension>,
    ) -> Result<Self, Error> {
        let (heads, lag) = (
            expected.heads(&Preamble::read(&mut reply.body.as_slice())?)?,
            reply.warning(prover.url()),
        );
        let judge = |context: Context<'_>| expected.reader.verifier.judge(&heads, context);
        expected.check(Some(prover), &mut extensions, judge).map_err(|it| it.and(reply.lag()))?;
        Ok(Self { proof: reply.body, heads, extensions, lag })
    }

    fn anchor(&self) -> Option<Anchor> {
        Partitions::of(&self.heads).first().map(Partitions::anchor)
    }

    fn partitions(&self) -> impl Iterator<Item = u32> {
        self.heads.iter().map(|signed| signed.claim.state.origin.partition)
    }
}

/// The places of a few shares that between them have every partition that any has.
fn cover(shares: &Shares, without: Option<usize>) -> Vec<usize> {
    let (mut team, mut covered) = (Vec::new(), Vec::new());
    loop {
        let gain = |(&place, share): (&usize, &Share)| {
            (share.partitions().filter(|index| !covered.contains(index)).count(), Reverse(place))
        };
        match shares.iter().filter(|(place, _)| Some(**place) != without).map(gain).max() {
            Some((1.., Reverse(place))) => {
                covered.extend(shares[&place].partitions());
                team.push(place);
            }
            _ => return team,
        }
    }
}

/// Verifies the proof that takes each partition from the first of the `team` to have it.
fn join<'a, T>(
    expected: Expected<'_>,
    team: &[usize],
    share: impl Fn(usize) -> &'a Share,
    verify: Verify<'_, T>,
) -> Result<Gathered<T>, Error> {
    let (mut sql, mut found) = (String::new(), BTreeMap::new());
    for share in team.iter().rev().map(|&place| share(place)) {
        let proof = Proof::parse(&share.proof)?;
        found.extend(share.partitions().zip(proof.parts.into_iter().zip(share.heads.clone())));
        sql = proof.sql;
    }
    let (parts, heads) = found.into_values().unzip();
    let (proof, shares) = (Proof { sql, parts }.to_bytes(), team.iter().map(|&place| share(place)));
    let mut extensions = shares.clone().flat_map(|share| share.extensions.clone()).collect();
    match expected.check(None, &mut extensions, |context| verify(&proof, context)) {
        Err(error) if !error.is_about_query() => Err(error),
        outcome => {
            let warnings = shares.filter_map(|share| share.lag.clone()).collect();
            Ok(Gathered { outcome, heads, team: team.to_vec(), warnings })
        }
    }
}
