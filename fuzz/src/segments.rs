//! Damaged storage, a lying upstream, and a publisher who seals any block.

use std::sync::LazyLock;
use std::time::Duration;

use sworn_engine::copy::{Covers, audit};
use sworn_engine::{
    Cause, Command, Lesson, Life, Proving, Sealed, Shape, Source, Storage, Tuning, UNCHECKED,
    build_block, unpack_block,
};
use sworn_query::Question;
use sworn_types::codec::{Reader, Writer};
use sworn_verify::{Address, Body, Cover, CoverKind, Root, Seed, SignedHead, State};

use crate::case::{Case, pick, seed};
use crate::log::Log;
use crate::openings::Openings;
use crate::questions::QUESTIONS;
use crate::samples::{SAMPLES, Sample, appending};
use crate::stream::{assert_same, is_rejected};

/// What the parts of an input are.
#[derive(Clone, Copy)]
enum Fault {
    /// One stored node, tree or roll-up, which is then proved from,
    Proved,
    /// or audited,
    Audited,
    /// or written over.
    Written,
    /// The frames of a copy, after its true head.
    Copy,
    /// A state, and the shape and leaves of a block that the publisher seals under it.
    Block,
    /// What a mirror reports of its readers' queries.
    Lesson,
}

const FAULTS: [Fault; 6] =
    [Fault::Proved, Fault::Audited, Fault::Written, Fault::Copy, Fault::Block, Fault::Lesson];

/// Something that storage holds at an address.
enum Item {
    Node,
    Blob(Option<CoverKind>),
}

/// What is known of a sample's last partition before it is damaged.
struct Sound {
    signed: SignedHead,
    items: Vec<(Address, Item, Vec<u8>)>,
    blocks: Vec<Address>,
}

static SOUND: LazyLock<Vec<Sound>> = LazyLock::new(|| SAMPLES.iter().map(Sound::of).collect());

impl Sound {
    fn of(Sample { stream, .. }: &Sample) -> Self {
        let (log, mut items, mut blocks) = (stream.last(), Vec::new(), Vec::new());
        for (address, node) in log.nodes() {
            items.push((address, Item::Node, log.storage.node(address).unwrap().unwrap().value));
            let block = (address.level == 0).then_some(None);
            blocks.extend(block.as_ref().map(|_| address));
            for kind in block
                .into_iter()
                .chain(node.covers.into_iter().filter(Cover::is_built).map(|it| Some(it.kind)))
            {
                let blob = log.storage.blob(address, kind.as_ref()).unwrap().unwrap().value;
                items.push((address, Item::Blob(kind), blob.read(0..blob.size()).unwrap()));
            }
        }
        Self { signed: log.signed(&stream.keys).unwrap(), items, blocks }
    }
}

/// Damage is noticed or does no harm, and a mirror holds only what gives one answer.
pub fn run(input: &[u8]) {
    let Some(case @ Case { dials: [fault, sample, place, asked], .. }) = Case::parse(input) else {
        return;
    };
    let (sample, sound) = (pick(&SAMPLES, sample), pick(&SOUND, sample));
    let (stream, question) = (&sample.stream, pick(&QUESTIONS, asked));
    let (bytes, (address, item, original)) = (case.part(0), pick(&sound.items, place));
    let damaged = || {
        let (mut log, bytes) = (stream.last().clone(), bytes.to_vec());
        match item {
            Item::Node => log.storage.put_node(*address, bytes).unwrap(),
            Item::Blob(kind) => {
                log.storage.put_blob(*address, kind.as_ref(), bytes, Life::Long).unwrap()
            }
        }
        log
    };
    match pick(&FAULTS, fault) {
        Fault::Proved => {
            let Ok(proof) = stream.with_last(damaged()).prove(question) else { return };
            let outcome = stream.verify(&proof, question);
            if !is_rejected(&outcome) {
                let honest = stream.verify(&stream.prove(question).unwrap(), question);
                assert_same(question.sql(), &honest, &outcome);
            }
        }
        Fault::Audited => {
            let is_unchecked =
                matches!(item, Item::Blob(Some(_))) && bytes.starts_with(&[UNCHECKED]);
            if audit(&sound.signed, &damaged().storage).is_ok() && !is_unchecked {
                assert_eq!(bytes, original);
            }
        }
        Fault::Written => {
            let (mut log, erased) = (damaged(), [u64::from(asked)].into_iter().collect());
            let commands =
                [appending(&log, 0..3), Command::Remove(erased, Cause::Erasure), Command::Cover];
            let _ = log.write(&sound.signed.claim.state.name, &stream.keys, commands);
        }
        Fault::Copy => {
            let covers = *pick(&[Covers::Now, Covers::Later], place);
            if let Ok(copy) = mirror(sample, asked).receive(&sound.signed, covers, &case.parts) {
                assert!(copy.frames(0).unwrap() == stream.last().frames(0).unwrap());
            }
        }
        Fault::Block => {
            let Some(publisher) = reseal(sample, *pick(&sound.blocks, place), &case) else {
                return;
            };
            let before = mirror(sample, asked >> 7);
            if let Ok(after) = before.follow(&publisher, &stream.keys) {
                assert_binding(sample, before, after, question);
            }
        }
        Fault::Lesson => drop(learn(sample, bytes, question)),
    }
}

/// Whatever a stream learns changes no answer, and a mirror takes it.
fn learn(Sample { stream, .. }: &Sample, report: &[u8], question: &Question) -> Option<()> {
    let shape = Reader::whole(report, |r| Lesson::decode("s", r)).ok()?.shape?;
    let (mut log, state) = (stream.last().clone(), stream.last().state());
    let sealed = Sealed { state: &state, source: &log.storage };
    let tuning = Tuning::choose(sealed, &[shape], &|_| Duration::ZERO, Seed([5; 32])).unwrap()?;
    log.write(&state.name, &stream.keys, [Command::Tune(tuning), Command::Cover]).unwrap();
    let tuned = stream.with_last(Log::default().follow(&log, &stream.keys).unwrap());
    let [before, after] =
        [stream, &tuned].map(|it| it.verify(&it.prove(question).unwrap(), question));
    assert_same(question.sql(), &before, &after);
    Some(())
}

fn mirror(sample: &Sample, dial: u8) -> Log {
    if dial.is_multiple_of(2) { Log::default() } else { sample.behind.clone() }
}

/// The log of a publisher who puts another block at `address`, and makes every hash above it fit.
fn reseal(sample: &Sample, mut address: Address, case: &Case<'_, 4>) -> Option<Log> {
    let mut log = sample.stream.last().clone();
    let (true_state, mut state) = (log.state(), Reader::whole(case.part(0), State::decode).ok()?);
    let (schema, top) = (&true_state.schema, true_state.root.as_ref()?.address);
    let sealed = Sealed { state: &true_state, source: &sample.stream.last().storage };
    let mut node = sealed.node(address).unwrap();
    let Body::Block(header, root) = &mut node.body else { unreachable!() };
    let shape = Shape::parse(case.part(1).to_vec()).ok()?;
    let rows = unpack_block(case.part(2), &shape, schema.types_at(header.schema).unwrap()).ok()?;
    let built = build_block(&rows, &shape, schema, header.schema, Seed([5; 32])).ok()?;
    log.storage.stamp(log.size() + 1);
    log.storage.put_blob(address, None, built.blob, Life::Long).unwrap();
    *root = built.root;
    loop {
        // With a fourth part, the covers of the old rows stay.
        node.covers.retain(|_| case.parts.len() > 3);
        log.storage
            .put_node(address, Writer::collect(|w| node.encode(schema, w).unwrap()))
            .unwrap();
        let commitment = node.commitment(address, schema).ok()?;
        if address == top {
            (state.root, state.schema) =
                (Some(Root::new(address, commitment, schema.types())), schema.clone());
            Reader::whole(&Writer::collect(|w| state.encode(w)), State::decode).ok()?;
            log.sign(&state, &sample.stream.keys);
            return Some(log);
        }
        let half = address.index as usize % 2;
        address = address.ancestor(address.level + 1);
        node = sealed.node(address).unwrap();
        let Body::Children(children) = &mut node.body else { unreachable!() };
        children[half] = Some(commitment);
    }
}

/// What a mirror has accepted gives one answer, and lacks no row of `before` without saying so.
fn assert_binding(sample: &Sample, before: Log, after: Log, question: &Question) {
    let is_unamended =
        before.claim().is_some_and(|old| old.state.amendments == after.state().amendments);
    let (before, after) = (sample.stream.with_last(before), sample.stream.with_last(after));
    let proof = after.prove(question).unwrap();
    let opened = Openings::of(&after).reopen(&proof, &mut &[][..]);
    if let opened @ Ok(_) = after.verify(&opened, question) {
        assert_same(question.sql(), &opened, &after.verify(&proof, question));
    }
    if is_unamended {
        let all = Question::parse("SELECT _seq, item, qty, weight, paid FROM s").unwrap();
        let [old, new] = [before, after].map(|it| it.verify(&it.prove(&all).unwrap(), &all));
        if let (Ok(old), Ok(new)) = (old, new) {
            assert!(old.rows.iter().all(|row| new.rows.contains(row)), "{old:?} became {new:?}");
        }
    }
}

/// All that each sample stores, and sends.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (place, (sample, sound)) in SAMPLES.iter().zip(&*SOUND).enumerate() {
        let (log, dials) = (sample.stream.last(), |fault: Fault, item, asked| {
            [fault as usize, place, item, asked]
        });
        for (item, (_, _, bytes)) in sound.items.iter().enumerate() {
            seeds.extend(
                [Fault::Audited, Fault::Written].map(|it| seed(dials(it, item, 0), &[bytes])),
            );
            let questions = 0..QUESTIONS.len();
            seeds.extend(questions.map(|asked| seed(dials(Fault::Proved, item, asked), &[bytes])));
        }
        for (covers, held) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let frames = log.frames(mirror(sample, held as u8).size()).unwrap();
            seeds.push(seed(dials(Fault::Copy, covers, held), &frames));
        }
        for (asked, question) in QUESTIONS.iter().enumerate() {
            let held = sample.stream.held(question.streams().len());
            for lesson in Proving::new(question, &held, None).unwrap().lessons {
                seeds.push(seed(
                    dials(Fault::Lesson, 0, asked),
                    &[Writer::collect(|w| lesson.encode(w))],
                ));
            }
        }
        let state = &sound.signed.claim.state;
        for (block, &address) in sound.blocks.iter().enumerate() {
            let Ok(tree) = (Sealed { state, source: &log.storage }).tree(address, None) else {
                continue;
            };
            let parts = [
                Writer::collect(|w| state.encode(w)),
                tree.shape().unwrap().bytes().to_vec(),
                tree.block_leaves().unwrap(),
                Vec::new(),
            ];
            for (asked, count) in [(1, 3), (7, 4), (129, 3), (130, 4)] {
                seeds.push(seed(dials(Fault::Block, block, asked), &parts[..count]));
            }
        }
    }
    seeds
}
