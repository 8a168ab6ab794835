//! A lying mirror, which has true heads and sends anything with them, and a reader who asks anything.

use std::sync::LazyLock;

use sworn_engine::prove_step;
use sworn_query::{Page, Query, Statement};
use sworn_types::codec::Malformed;
use sworn_verify::watch::{Reply, Request, Until};
use sworn_verify::wire::Proof;
use sworn_verify::{Rejection, VerifyError};

use crate::case::{Case, pick, seed};
use crate::questions::{CONTINUOUS, QUESTIONS, continuous};
use crate::samples::{SAMPLES, Sample};
use crate::stream::{Outcome, assert_same, is_rejected, with_bodies};

/// What the parts of an input are.
#[derive(Clone, Copy)]
enum Lie {
    /// A whole proof.
    Envelope,
    /// The bodies under true heads.
    Bodies,
    /// Choices of what to open, which always hash to the root,
    Opening,
    /// and the same in the steps of a continuous query.
    Steps,
    /// A step that is asked of an honest server.
    Request,
}

const LIES: [Lie; 5] = [Lie::Envelope, Lie::Bodies, Lie::Opening, Lie::Steps, Lie::Request];

type Proved = (Vec<u8>, Outcome);

/// For each sample and question, the honest proof and its outcome.
static HONEST: LazyLock<Vec<Vec<Proved>>> = LazyLock::new(|| {
    let answers = |Sample { stream, .. }: &Sample| {
        let proofs = QUESTIONS.iter().map(|question| (stream.prove(question).unwrap(), question));
        proofs.map(|(proof, question)| (proof.clone(), stream.verify(&proof, question))).collect()
    };
    SAMPLES.iter().map(answers).collect()
});

/// Whatever is not rejected must give what the honest proof gives.
pub fn run(input: &[u8]) {
    let Some(case @ Case { dials: [lie, sample, asked], .. }) = Case::parse(input) else { return };
    let (proof, honest) = pick(pick(&HONEST, sample).as_slice(), asked);
    let (sample, question) = (pick(&SAMPLES, sample), pick(&QUESTIONS, asked));
    let forged = match pick(&LIES, lie) {
        // A server may leave any stream out of a list.
        Lie::Envelope if matches!(question.statement(), Statement::ShowStreams) => return,
        Lie::Envelope => case.part(0).to_vec(),
        Lie::Bodies => with_bodies(proof, |place| case.part(place).to_vec()),
        Lie::Opening => sample.openings.reopen(proof, &mut case.part(0)),
        Lie::Steps => return steps(sample, continuous(asked), case.part(0)),
        Lie::Request => return request(sample, continuous(asked), case.part(0)),
    };
    let outcome = sample.stream.verify(&forged, question);
    if matches!(pick(&LIES, lie), Lie::Opening) {
        assert_hashed(&outcome);
    }
    if !is_rejected(&outcome) {
        assert_same(question.sql(), honest, &outcome);
    }
}

fn steps(Sample { stream, openings, .. }: &Sample, sql: &str, mut choices: &[u8]) {
    let outcome = stream.watch(sql, |proof| openings.reopen(proof, &mut choices)).unwrap();
    assert_hashed(&outcome);
    if !is_rejected(&outcome) {
        assert_same(sql, &stream.watch(sql, <[u8]>::to_vec).unwrap(), &outcome);
    }
}

/// The verifier accepts any opening, so only a closed node or a body that it did not want is a fault.
fn assert_hashed<T>(outcome: &Outcome<T>) {
    if let Err(VerifyError::Rejected(why)) = outcome {
        let is_fair =
            matches!(why, Rejection::Unjustified(_) | Rejection::Malformed(Malformed::Trailing));
        assert!(is_fair, "{why}");
    }
}

fn request(Sample { stream, .. }: &Sample, sql: &str, bytes: &[u8]) {
    let Ok(request) = Request::from_hex(&hex::encode(bytes), 1) else { return };
    assert_eq!(request.to_hex(), hex::encode(bytes));
    let reply = prove_step(&Query::continuous(sql).unwrap(), &request, &stream.held(1)).unwrap();
    let extensions = Reply::parse(&reply).unwrap().extensions;
    for ((log, extension), &size) in stream.logs.iter().zip(extensions).zip(&request.seen) {
        let Some(extension) = extension else { continue };
        let older = sworn_verify::log::Checkpoint { size, root: extension.root };
        assert!(log.claim().unwrap().checkpoint.extends(&older, &extension.proof));
    }
}

/// Honest proofs, a few openings of each sample, and steps from its middle.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (sample, answers) in HONEST.iter().enumerate() {
        for (asked, (proof, outcome)) in answers.iter().enumerate() {
            assert!(!is_rejected(outcome), "{outcome:?}");
            let dials = |lie: Lie| [lie as usize, sample, asked];
            let bodies =
                Vec::from_iter(Proof::parse(proof).unwrap().parts.into_iter().map(|it| it.body));
            seeds.extend([
                seed(dials(Lie::Envelope), &[proof]),
                seed(dials(Lie::Bodies), &bodies),
                seed(dials(Lie::Opening), &[[0; 24]]),
                seed(dials(Lie::Opening), &[[1, 0, 1, 0, 0, 1]]),
                seed(dials(Lie::Opening), &[[2, 0, 0, 3, 0, 1]]),
            ]);
        }
        let logs = SAMPLES[sample].stream.logs.len();
        let request = Request {
            page: Page { rows: vec![3..90; logs], again: 0..1 << 70 },
            seen: vec![1; logs],
            until: Some(Until { in_rows: true, position: 16, others: 0 }),
        };
        for asked in 0..CONTINUOUS.len() {
            let dials = |lie: Lie| [lie as usize, sample, asked];
            seeds.push(seed(dials(Lie::Steps), &[[0; 48]]));
            seeds.push(seed(dials(Lie::Request), &[hex::decode(request.to_hex()).unwrap()]));
        }
    }
    seeds
}
