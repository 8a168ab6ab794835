//! A dishonest publisher, who signs any state over any leaves and summaries.

use sworn_engine::copy::audit;
use sworn_engine::{Shape, unpack_block};
use sworn_query::Question;
use sworn_types::codec::{Reader, Writer};
use sworn_types::summary::{ColumnSummary, MAX_ROWS};
use sworn_types::{Column, Summary};
use sworn_verify::columns::page_hash;
use sworn_verify::wire::{Part, Proof, marks};
use sworn_verify::{
    Address, BlockHeader, Body, Commitment, Hash, Rejection, Root, SpineNode, State, VerifyError,
};

use crate::case::{Case, pick, seed};
use crate::hashes;
use crate::log::{Log, now};
use crate::questions::{QUESTIONS, continuous};
use crate::samples::{SAMPLES, Sample};
use crate::stream::{Stream, assert_same, is_rejected};

/// Who meets the state.
#[derive(Clone, Copy)]
enum Victim {
    /// A prover that holds the true trees, and then a reader,
    Reader,
    /// or a watcher.
    Watcher,
    /// A mirror that has nothing,
    NewMirror,
    /// or has half the stream.
    OldMirror,
    /// A reader whose proof is of the further parts: each a leaf or a summary after its mark,
    Dupe,
    /// or a number of rows, and then each column's summary and page.
    DupeInColumns,
}

const VICTIMS: [Victim; 6] = [
    Victim::Reader,
    Victim::Watcher,
    Victim::NewMirror,
    Victim::OldMirror,
    Victim::Dupe,
    Victim::DupeInColumns,
];

/// A state has one encoding, and can make no two verified answers differ.
pub fn run(input: &[u8]) {
    let Some(case @ Case { dials: [victim, sample, asked], .. }) = Case::parse(input) else {
        return;
    };
    let Ok(state) = Reader::whole(case.part(0), State::decode) else { return };
    assert_eq!(Writer::collect(|w| state.encode(w)), case.part(0), "{state:?}");
    let (sample, question) = (pick(&SAMPLES, sample), pick(&QUESTIONS, asked));
    match pick(&VICTIMS, victim) {
        Victim::Reader => {
            let stream = signing(sample, &state);
            let Ok(proof) = stream.prove(question) else { return };
            let opened = sample.openings.reopen(&proof, &mut &[][..]);
            let [outcome, opened] = [proof, opened].map(|proof| stream.verify(&proof, question));
            // Under other types, the same summaries are not those of the same rows.
            let is_true = state.schema == sample.stream.last().state().schema;
            if is_true && !is_rejected(&outcome) && !is_rejected(&opened) {
                assert_same(question.sql(), &opened, &outcome);
            }
        }
        Victim::Watcher => {
            signing(sample, &state).watch(continuous(asked), <[u8]>::to_vec);
        }
        Victim::NewMirror => mirror(sample, &Log::default(), &state),
        Victim::OldMirror => mirror(sample, &sample.behind, &state),
        Victim::Dupe => drop(dupe(sample, state, &case.parts[1..], question)),
        Victim::DupeInColumns => drop(dupe_in_columns(sample, state, &case.parts[1..], question)),
    }
}

fn signing(Sample { stream, .. }: &Sample, state: &State) -> Stream {
    let mut log = stream.last().clone();
    log.sign(state, &stream.keys);
    stream.with_last(log)
}

/// What a mirror accepts, it can prove from and pass on.
fn mirror(sample: &Sample, mirror: &Log, state: &State) {
    let publisher = signing(sample, state);
    let Ok(mirror) = mirror.follow(publisher.last(), &publisher.keys) else { return };
    audit(&mirror.signed(&publisher.keys).unwrap(), &mirror.storage).unwrap();
    publisher.with_last(mirror).prove(&QUESTIONS[0]).unwrap();
}

/// Has the state commit to one block of `pieces`, which need be true of no rows.
fn dupe(sample: &Sample, mut state: State, pieces: &[&[u8]], question: &Question) -> Option<()> {
    let (schema, version) = (&state.schema, state.schema.version());
    let piece = |piece: &&[u8]| match piece.split_first()? {
        (&marks::LEAF, bytes) => {
            let shape = Shape::parse(vec![*bytes.first()?]).ok()?;
            let rows = unpack_block(bytes, &shape, schema.types()).ok()?;
            let (bytes, commitment) = hashes::leaf(&rows, (schema, version), &[0; 16])?;
            Some(([vec![marks::LEAF], bytes].concat(), commitment))
        }
        (_, bytes) => {
            let summary = Reader::whole(bytes, |r| Summary::decode(schema.types(), r)).ok()?;
            let hash = Hash([0; 32]);
            Some(([&[marks::CLOSED], &hash.0[..], bytes].concat(), Commitment::new(hash, summary)))
        }
    };
    let mut pieces = pieces.iter().take(sworn_verify::wire::MAX_DEPTH).map(piece);
    let (mut tree, mut root) = pieces.next()??;
    for piece in pieces {
        let (bytes, commitment) = piece?;
        tree = [vec![marks::BRANCH], tree, bytes].concat();
        root = hashes::branch(&root, &commitment, schema.types())?;
    }
    let header = BlockHeader { schema: version, first_arrival: now(), last_arrival: now() };
    let (node, address) =
        (SpineNode { body: Body::Block(header, root), covers: Vec::new() }, Address::block(0));
    state.root = Some(Root { address, commitment: node.commitment(address, schema).ok()? });
    let body = Writer::collect(|w| {
        w.raw(&[marks::ROWS, marks::OPEN, 0]);
        w.size(version);
        now().encode(w);
        w.int(0);
        w.raw(&tree);
    });

    present(sample, &state, &[body], question);
    Some(())
}

/// The same, for a block of one leaf in columns.
fn dupe_in_columns(
    sample: &Sample,
    mut state: State,
    pieces: &[&[u8]],
    question: &Question,
) -> Option<()> {
    let (schema, (rows, columns)) = (&state.schema, pieces.split_first()?);
    let (rows, mut leaf) = (Reader::whole(rows, Reader::uint).ok()?, Writer(vec![marks::LEAF]));
    (columns.len() == schema.types().len() && (1..=MAX_ROWS).contains(&rows)).then_some(())?;
    let strands = schema.types().iter().zip(columns).map(|(&ty, bytes)| {
        let r = &mut Reader::new(bytes);
        let summary = ColumnSummary::decode(ty, rows, r).ok()?;
        leaf.flag(true);
        leaf.raw(&[0; 16]);
        leaf.bytes(r.rest());
        Some((page_hash(&[0; 16], r.rest()), summary))
    });
    let root = Commitment::of_strands(rows, strands.collect::<Option<Vec<_>>>()?);
    let header =
        BlockHeader { schema: schema.version(), first_arrival: now(), last_arrival: now() };
    let open = Writer::collect(|w| {
        w.raw(&[marks::OPEN, 0]);
        header.encode(w);
        root.hash.encode(w);
    });
    let (node, address) =
        (SpineNode { body: Body::Block(header, root), covers: Vec::new() }, Address::block(0));
    let (commitment, mut top) =
        (node.commitment(address, schema).ok()?, Writer(vec![marks::COLUMNS]));
    commitment.open_top(schema.types(), &Vec::from_iter(0..columns.len()), &mut top);
    state.root = Some(Root::new(address, commitment, schema.types()));
    present(sample, &state, &[top.0, open, leaf.0], question);
    Some(())
}

/// Signs `state`, and gives a reader frames that hash to its root.
fn present(sample: &Sample, state: &State, frames: &[Vec<u8>], question: &Question) {
    let stream = signing(sample, state);
    let part =
        Part { head: Writer::collect(|w| stream.last().held().0.encode(w)), body: Vec::new() };
    let part = if question.sql().starts_with("SELECT") { part.with_frames(frames) } else { part };
    let proof =
        Proof { sql: question.sql().into(), parts: vec![part; question.streams().len().max(1)] };
    let outcome = stream.verify(&proof.to_bytes(), question);
    assert_ne!(outcome, Err(VerifyError::Rejected(Rejection::WrongRoot)));
}

/// True pieces for either kind of dupe: of the first rows that a stream has.
fn pieces(stream: &Stream) -> [Vec<Vec<u8>>; 2] {
    let (schema, all) = (&stream.last().state().schema, stream.last().rows());
    let rows = all.slice(0..all.rows().min(64));
    let (leaf, Commitment { summary, .. }) =
        hashes::leaf(&rows, (schema, schema.version()), &[]).unwrap();
    let closed = Writer::collect(|w| summary.encode(schema.types(), w));
    let column = |(column, own): (&Column, &ColumnSummary)| {
        Writer::collect(|w| {
            own.encode(column.ty(), summary.rows, w);
            sworn_engine::encode_page(column, 0..rows.rows(), true, w);
        })
    };
    let columns = rows.columns().iter().zip(&summary.columns).map(column);
    [
        vec![[vec![marks::LEAF], leaf].concat(), [vec![marks::CLOSED], closed].concat()],
        [vec![rows.rows() as u8]].into_iter().chain(columns).collect(),
    ]
}

/// Each sample's true state, also as a view, and true pieces of its rows.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (sample, Sample { stream, .. }) in SAMPLES.iter().enumerate() {
        let state = stream.last().state();
        let view = sworn_verify::View {
            purpose: "analytics".into(),
            max_window: sworn_types::Interval::parse("1 day"),
            least_rate: 500_000,
            thin: Some(sworn_query::Thin { below: 3, latest: Some(now()) }),
            incomplete_before: Some(now()),
        };
        let [bytes, view] = [state.clone(), State { view: Some(view), ..state.clone() }]
            .map(|state| Writer::collect(|w| state.encode(w)));
        let [in_rows, in_columns] =
            pieces(stream).map(|pieces| [vec![bytes.clone()], pieces].concat());
        for asked in 0..QUESTIONS.len() {
            let dials = |victim: Victim| [victim as usize, sample, asked];
            seeds.extend(VICTIMS.map(|victim| seed(dials(victim), &[&bytes])));
            seeds.push(seed(dials(Victim::Reader), &[&view]));
            seeds.push(seed(dials(Victim::Dupe), &in_rows));
            seeds.push(seed(dials(Victim::DupeInColumns), &in_columns));
        }
    }
    seeds
}
