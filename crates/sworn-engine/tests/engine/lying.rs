//! A prover that lies is always rejected, and no proof can crash or exhaust the verifier.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use sworn_engine::{Command, Definition, RootKey, Shape, Tree, build_block, unpack_block};
use sworn_query::Unjustified;
use sworn_types::codec::{Reader, Writer};
use sworn_types::{Batch, Schema, Summary, Type, Value};
use sworn_verify::wire::{Part, Proof, marks};
use sworn_verify::{Head, LayoutKind, Rejection, Seed, State, VerifyError};

use crate::anatomy::Anatomy;
use crate::model::{Model, pick};
use crate::scan;
use crate::stream::{Stream, check, fields, now, relabelled, signer};

pub(crate) fn rejection(proof: &[u8], sql: &str) -> Rejection {
    match check(proof, sql) {
        Err(VerifyError::Rejected(rejection)) => rejection,
        other => panic!("{sql} was not rejected: {other:?}"),
    }
}

/// The same proof, with one frame in rows.
fn with_body(proof: &[u8], body: &[u8]) -> Vec<u8> {
    with_frames(proof, &[[&[marks::ROWS], body].concat()])
}

pub(crate) fn with_frames(proof: &[u8], frames: &[Vec<u8>]) -> Vec<u8> {
    let mut proof = Proof::parse(proof).unwrap();
    proof.parts[0] = proof.parts[0].with_frames(frames);
    proof.to_bytes()
}

/// What is in a proof's first frame, if that is in rows.
fn body_of(proof: &[u8]) -> Option<Vec<u8>> {
    Some(
        Proof::parse(proof).unwrap().parts[0]
            .frames()
            .next()?
            .strip_prefix(&[marks::ROWS])?
            .to_vec(),
    )
}

fn with_head(proof: &[u8], head: &Head) -> Vec<u8> {
    let (mut proof, head) = (Proof::parse(proof).unwrap(), Writer::collect(|w| head.encode(w)));
    proof.parts[0].head = head;
    proof.to_bytes()
}

/// Replacements for ranges of a body, in order.
type Edits = Vec<(Range<usize>, Vec<u8>)>;

/// Well-formed lies about one body.
struct Liar<'a> {
    body: &'a [u8],
    parts: Anatomy,
    state: &'a State,
}

impl Liar<'_> {
    fn bytes(&self, range: &Range<usize>) -> Vec<u8> {
        self.body[range.clone()].to_vec()
    }

    fn lies(&self, rng: &mut Rng) -> Vec<(&'static str, Edits)> {
        let mut lies = Vec::new();
        if let Some((leaf, types)) = rng.choice(&self.parts.leaves) {
            let change = |edit: &dyn Fn(&mut Vec<Vec<Value>>)| {
                vec![(leaf.clone(), self.repacked(leaf, types, edit))]
            };
            lies.extend([
                ("drop a row", change(&|rows| rows.truncate((rows.len() - 1).max(1)))),
                ("repeat a row", change(&|rows| rows.insert(0, rows[0].clone()))),
                (
                    "add a row",
                    change(&|rows| {
                        rows.insert(
                            0,
                            [vec![Value::Integer(1 << 40)], vec![Value::Null; types.len() - 1]]
                                .concat(),
                        )
                    }),
                ),
                ("change a row", change(&|rows| rows[0][3] = Value::Integer(4242))),
                ("reorder rows", change(&|rows| rows.reverse())),
            ]);
        }
        if let Some([left, right]) = rng.choice(&self.parts.siblings) {
            lies.push((
                "reorder siblings",
                vec![(left.clone(), self.bytes(right)), (right.clone(), self.bytes(left))],
            ));
            lies.push(("repeat a sibling", vec![(right.clone(), self.bytes(left))]));
            if self.parts.subtrees.contains(left) {
                lies.push(("drop a subtree", vec![(left.start - 1..right.end, self.bytes(left))]));
            }
        }
        if let Some(subtree) = rng.choice(&self.parts.subtrees) {
            let twice = [vec![marks::BRANCH], self.bytes(subtree), self.bytes(subtree)].concat();
            lies.push(("add a subtree", vec![(subtree.clone(), twice)]));
        }
        if let (Some(node), Some(other)) =
            (rng.choice(&self.parts.spine), rng.choice(&self.parts.spine))
        {
            lies.push(("drop a tree", vec![(node.clone(), vec![marks::ABSENT])]));
            lies.push(("put another tree in its place", vec![(node.clone(), self.bytes(other))]));
        }
        if let Some((count, groups)) =
            rng.choice(&self.parts.rollups).filter(|(_, groups)| groups.len() > 1)
        {
            let counting = |groups: usize| (count.clone(), Writer::collect(|w| w.size(groups)));
            let (first, second) = (&groups[0], &groups[1]);
            lies.extend([
                ("drop a group", vec![counting(groups.len() - 1), (first.clone(), Vec::new())]),
                (
                    "repeat a group",
                    vec![counting(groups.len() + 1), (first.clone(), self.bytes(first).repeat(2))],
                ),
                (
                    "reorder groups",
                    vec![(first.clone(), self.bytes(second)), (second.clone(), self.bytes(first))],
                ),
            ]);
        }
        if let Some(pair) = rng.choice(Vec::from_iter(self.parts.summaries.windows(2))) {
            lies.push(("change a sum", vec![self.shifted(&pair[0], 1)]));
            // The paper's hash, over the parent's sum alone, would let this one through.
            lies.push((
                "shift a sum between neighbours",
                vec![self.shifted(&pair[0], 1), self.shifted(&pair[1], -1)],
            ));
        }
        lies
    }

    fn repacked(
        &self,
        leaf: &Range<usize>,
        types: &[Type],
        edit: &dyn Fn(&mut Vec<Vec<Value>>),
    ) -> Vec<u8> {
        let one_leaf = |rows: usize| Shape::parse(vec![rows as u8]).unwrap();
        let batch =
            unpack_block(&self.body[leaf.clone()], &one_leaf(self.body[leaf.start].into()), types)
                .unwrap();
        let mut rows = Vec::from_iter((0..batch.rows()).map(|row| batch.row(row)));
        edit(&mut rows);
        // In a full leaf, a new row takes the place of the last.
        rows.truncate(64);
        let schema = &self.state.schema;
        let version =
            (0..=schema.version()).find(|&version| schema.types_at(version) == Ok(types)).unwrap();
        let built = build_block(
            &Batch::from_rows(types, &rows).unwrap(),
            &one_leaf(rows.len()),
            schema,
            version,
            Seed([0; 32]),
        );
        Tree::open(Arc::new(built.unwrap().blob)).unwrap().block_leaves().unwrap()
    }

    fn shifted(
        &self,
        (range, types): &(Range<usize>, Vec<Type>),
        by: i128,
    ) -> (Range<usize>, Vec<u8>) {
        let mut summary =
            Reader::whole(&self.body[range.clone()], |r| Summary::decode(types, r)).unwrap();
        summary.columns[0].sum.as_mut().unwrap().mantissa += by;
        (range.clone(), Writer::collect(|w| summary.encode(types, w)))
    }
}

#[test]
fn every_lie_about_rows_subtrees_trees_and_groups_is_rejected() {
    let mut told = BTreeMap::<&str, usize>::new();
    let mut lie_about = |rng: &mut Rng, proof: &[u8], sql: &str| {
        let Some(body) = &body_of(proof) else { return };
        let state =
            Proof::parse(proof).unwrap().parts[0].head().unwrap().trusted_claim().unwrap().state;
        let liar = Liar { body, parts: Anatomy::of(body, &state), state: &state };
        for (name, edits) in liar.lies(rng) {
            let mut forged = body.to_vec();
            edits.into_iter().rev().for_each(|(range, bytes)| drop(forged.splice(range, bytes)));
            if forged != *body {
                let rejection = rejection(&with_body(proof, &forged), sql);
                // A lie counts only if it was well-formed enough to reach the hashes.
                *told.entry(name).or_default() += usize::from(rejection == Rejection::WrongRoot);
            }
        }
    };
    Model::each(4, 3, |rng, model| {
        let grouped =
            ["x", "n", "b"].map(|column| format!("SELECT {column}, count(*) FROM s GROUP BY 1"));
        let random = Vec::from_iter((0..10).map(|_| scan::query(rng, &model.rows).0));
        grouped
            .iter()
            .chain(&random)
            .for_each(|sql| lie_about(rng, &model.publisher.prove(sql), sql));
        let (proof, sql) = crate::vectors::old_rollup();
        lie_about(rng, &proof, sql);
    });
    assert!(told.len() == 16 && told.values().all(|&count| count >= 2), "{told:?}");
}

fn small_stream() -> Stream {
    let mut stream = Stream::create(&fields("t timestamp; n integer"), LayoutKind::Auto, &[], 100);
    let row = |n: i64| {
        vec![
            Value::Timestamp(sworn_types::Timestamp::clamped(i128::from(n) * 1000)),
            Value::Integer(n),
        ]
    };
    stream.add(&Vec::from_iter((0..250).map(row)));
    stream
}

#[test]
fn each_kind_of_closure_must_be_justified() {
    let stream = small_stream();
    for (proved, asked, why) in [
        ("SELECT count(*) FROM s", "SELECT count(*) FROM s WHERE n > 7", Unjustified::Needed),
        (
            "SELECT sum(n) FROM s WHERE n > 7",
            "SELECT max(t) FROM s WHERE n > 7",
            Unjustified::Column,
        ),
        ("SELECT * FROM s WHERE n < 0", "SELECT * FROM s", Unjustified::Needed),
        ("SELECT sum(n) FROM s", "SELECT median(n) FROM s", Unjustified::Needed),
        ("SELECT * FROM s LIMIT 1", "SELECT * FROM s LIMIT 180", Unjustified::WithinLimit),
        (
            "SELECT * FROM s LIMIT 1",
            "SELECT * FROM s ORDER BY n DESC LIMIT 1",
            Unjustified::WithinLimit,
        ),
        ("SELECT first(n) FROM s", "SELECT last(n) FROM s", Unjustified::AtEnd),
    ] {
        assert_eq!(
            rejection(&relabelled(&stream.prove(proved), asked), asked),
            why.into(),
            "{asked}"
        );
    }
}

#[test]
fn an_answer_for_another_question_stream_or_key_is_rejected() {
    const SQL: &str = "SELECT count(*) FROM s";
    let stream = small_stream();
    let (proof, state) = (stream.prove(SQL), stream.state());
    assert_eq!(check(&proof, "select COUNT( * ) from S;").unwrap().rows, [[Value::Integer(250)]]);
    assert_eq!(rejection(&proof, "SELECT sum(n) FROM s"), Rejection::OtherQuestion);

    let elsewhere = "SELECT count(*) FROM other";
    assert!(matches!(
        rejection(&relabelled(&proof, elsewhere), elsewhere),
        Rejection::OtherStream { .. }
    ));

    let stranger = RootKey::new(&[9; 32]).certify(&[8; 32], 1);
    let resigned = stranger.head(&state, 2, &stream.storage, now()).unwrap();
    assert!(matches!(rejection(&with_head(&proof, &resigned), SQL), Rejection::OtherKey(_)));
    let borrowed = Head { certificate: signer().certificate().to_vec(), ..resigned };
    assert_eq!(rejection(&with_head(&proof, &borrowed), SQL), Rejection::Unsigned);

    let mut head = stream.head.clone().unwrap();
    let last_line = head.checkpoint[..head.checkpoint.len() - 1]
        .iter()
        .rposition(|&byte| byte == b'\n')
        .unwrap();
    head.checkpoint.truncate(last_line + 1);
    assert_eq!(rejection(&with_head(&proof, &head), SQL), Rejection::NoHeartbeat);

    assert_eq!(rejection(&with_body(&proof, &[marks::ABSENT]), SQL), Rejection::WrongRoot);
    assert!(matches!(rejection(&with_frames(&proof, &[]), SQL), Rejection::Malformed(_)));
    assert!(matches!(
        rejection(&Proof { sql: SQL.into(), parts: Vec::new() }.to_bytes(), SQL),
        Rejection::Parts { found: 0, .. }
    ));
}

#[test]
fn a_list_cannot_hold_a_stream_twice() {
    const SQL: &str = "SHOW STREAMS";
    let head = small_stream().head.unwrap();
    let list =
        |heads: &[Head]| sworn_engine::Proving::of_heads(SQL, heads.iter()).finish().unwrap();
    assert_eq!(check(&list(std::slice::from_ref(&head)), SQL).unwrap().rows.len(), 1);
    assert!(matches!(rejection(&list(&[head.clone(), head]), SQL), Rejection::Malformed(_)));
}

#[test]
fn an_answer_from_an_older_entry_of_the_newest_log_is_rejected() {
    const SQL: &str = "SELECT count(*) FROM s";
    let old = Stream::create(&fields("t timestamp; n integer"), LayoutKind::Auto, &[], 100);
    let mut new = old.clone();
    new.add(&[vec![Value::Null, Value::Integer(1)]]);
    let (old_head, new_head) = (old.head.clone().unwrap(), new.head.clone().unwrap());

    // The old state really is in the new log, as its first entry.
    let inclusion = vec![sworn_verify::log::entry_hash(&new_head.state)];
    assert!(new.claim().unwrap().checkpoint.includes(
        0,
        sworn_verify::log::entry_hash(&old_head.state),
        &inclusion
    ));
    let forged = Head { state: old_head.state, inclusion, ..new_head };
    assert_eq!(rejection(&with_head(&old.prove(SQL), &forged), SQL), Rejection::NotLastEntry);
}

#[test]
fn no_damaged_proof_panics_or_changes_the_answer() {
    Model::each(5, 2, |rng, model| {
        let sql = scan::query(rng, &model.rows).0;
        let proof = model.publisher.prove(&sql);
        let honest = check(&proof, &sql);
        for _ in 0..if proof.len() < 20_000 { 600 } else { 60 } {
            let (mut damaged, at) = (proof.clone(), rng.usize(..proof.len()));
            match rng.u8(..4) {
                0 => damaged[at] ^= 1 << rng.u8(..8),
                1 => damaged[at] = pick(rng, &[0, 1, 0x7f, 0x80, 0xff]),
                2 => damaged[at..].iter_mut().take(rng.usize(..20)).for_each(|byte| *byte = 0xff),
                _ => damaged.truncate(at),
            }
            let outcome = check(&damaged, &sql);
            assert!(
                matches!(outcome, Err(VerifyError::Rejected(_))) || outcome == honest,
                "{sql}, byte {at}: {outcome:?}"
            );
        }
    });
}

#[test]
fn a_forged_proof_takes_memory_in_proportion_to_its_size() {
    const SQL: &str = "SELECT * FROM s LIMIT 5";
    let schema = Schema::new(&fields("t timestamp"), Some("t")).unwrap();
    let mut stream = Stream::default();
    stream.write([Command::Create(Definition::new(schema, LayoutKind::Tm, &[], 100).unwrap())]);
    stream.add(&[vec![Value::Null]]);
    let proof = stream.prove(SQL);
    let (part, body) = (Proof::parse(&proof).unwrap().parts.remove(0), &body_of(&proof).unwrap());
    let opening = &body[..Anatomy::of(body, &stream.state()).subtrees[0].start];

    // 64 rows in 22 bytes, doubled 16 times: four million rows, were they ever unpacked.
    let leaf = [&[marks::LEAF][..], &[0; 16], &[64, 0, 0, 0, 0]].concat();
    let bomb = (0..16).fold(leaf, |tree, _| [&[marks::BRANCH], &tree[..], &tree[..]].concat());
    let huge_length = [&proof[..13], &[0xff; 9], &[1]].concat();
    let many_parts =
        Proof { sql: SQL.into(), parts: vec![Part { body: Vec::new(), ..part }; 2000] }.to_bytes();
    let endless = with_body(&proof, &[opening, &vec![marks::BRANCH; 1 << 20]].concat());
    let bomb = with_body(&proof, &[opening, &bomb].concat());
    assert_eq!(rejection(&bomb, SQL), Rejection::WrongRoot);

    // What it takes to read the question and check one head, whatever the proof.
    let floor = allocation_counter::measure(|| drop(check(&proof, SQL))).bytes_max;
    for forged in [bomb, huge_length, many_parts, endless] {
        let peak = allocation_counter::measure(|| drop(rejection(&forged, SQL))).bytes_max;
        assert!(
            // The reader holds the frame that it is checking, which a stream does not let it borrow.
            peak <= floor + 2 * forged.len() as u64,
            "{peak} bytes for a proof of {}",
            forged.len()
        );
    }
}
