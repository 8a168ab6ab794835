//! `docs/design/vectors.txt`, the test vectors of `docs/design/formats.md`. A change to that file is a change
//! of format. `SWORN_BLESS=1` rewrites it.

use std::fmt::Write;
use std::path::Path;

use sworn_engine::Sealed;
use sworn_types::codec::Writer;
use sworn_types::{Decimal, Timestamp, Value};
use sworn_verify::wire::Proof;
use sworn_verify::{Address, Body, LayoutKind};

use crate::stream::{Stream, check, fields, key, relabelled};

const OPEN: &str = "SELECT item, price FROM s WHERE _seq = 1";
const CLOSED: &str = "SELECT count(*), sum(price) FROM s";
const COVERED: &str = "SELECT count(*) FROM s WHERE price < 4";
const ROLLED_UP: &str = "SELECT item, count(*) FROM s GROUP BY item";

fn stream(kind: LayoutKind, block_rows: u32, rows: usize) -> Stream {
    let row = |n: usize| {
        let time =
            Timestamp::parse(&format!("2026-01-01T00:{:02}:{:02}Z", n / 60, n % 60)).unwrap();
        let price =
            if n == 2 { Value::Null } else { Value::Decimal(Decimal::new(425 - 75 * (n % 2), 2)) };
        vec![Value::Timestamp(time), Value::Text(["tea", "cake"][n % 2].into()), price]
    };
    let mut stream = Stream::create(
        &fields("ts timestamp; item text; price decimal(6,2)"),
        kind,
        &["price"],
        block_rows,
    );
    stream.add(&Vec::from_iter((0..rows).map(row)));
    stream
}

fn vectors() -> String {
    let (small, rolled_up) = (stream(LayoutKind::Dmkd, 2, 5), stream(LayoutKind::Auto, 4096, 40));
    let (state, head) = (small.state(), small.head.clone().unwrap());
    let sealed = Sealed { state: &state, source: &small.storage };
    let (tree, node) =
        (sealed.tree(Address::block(0), None).unwrap(), sealed.node(Address::block(0)).unwrap());
    let Body::Block(_, leaf) = &node.body else { panic!("level 0 holds blocks") };

    let mut text =
        String::from("# Test vectors for formats.md, which says how they were made.\n\n");
    writeln!(text, "key = {}", key()).unwrap();
    for (name, bytes) in [
        ("block_0.seed", tree.seed().0.to_vec()),
        ("block_0.leaf", tree.block_leaves().unwrap()),
        ("block_0.leaf_hash", leaf.hash.0.to_vec()),
        ("block_0.summary", Writer::collect(|w| leaf.summary.encode(state.schema.types(), w))),
        ("block_0.cover_root", node.covers[0].root.0.to_vec()),
        (
            "block_0.node_hash",
            node.commitment(Address::block(0), &state.schema).unwrap().hash.0.to_vec(),
        ),
        ("root_hash", state.root.as_ref().unwrap().commitment.hash.0.to_vec()),
        ("state", head.state),
        ("certificate", head.certificate),
        ("checkpoint", head.checkpoint),
    ] {
        writeln!(text, "{name} = {}", hex::encode(bytes)).unwrap();
    }
    let mut proofs = Vec::from([OPEN, CLOSED, COVERED].map(|sql| small.prove(sql)));
    proofs.push(rolled_up.prove(ROLLED_UP));
    let long = stream(LayoutKind::Auto, 4096, 1200);
    proofs.extend([OPEN, COVERED].map(|sql| long.prove(sql)));
    proofs.push(relabelled(&proofs[3], "SELECT count(*) FROM s GROUP BY price"));
    proofs.push(relabelled(&proofs[1], OPEN));
    let mut flipped = proofs[4].clone();
    flipped[proofs[4].len() - 40] ^= 1;
    proofs.push(flipped);
    proofs.push([&proofs[1][..], &[0]].concat());
    for proof in proofs {
        let sql = &Proof::parse(&proof).map_or(CLOSED.into(), |proof| proof.sql);
        writeln!(
            text,
            "\nquestion = {sql}\nproof = {}\noutcome = {}",
            hex::encode(&proof),
            outcome(&proof, sql)
        )
        .unwrap();
    }
    text
}

fn outcome(proof: &[u8], sql: &str) -> String {
    let row = |row: &Vec<Value>| {
        format!("({})", Vec::from_iter(row.iter().map(Value::to_string)).join(", "))
    };
    check(proof, sql).map_or_else(
        |error| error.to_string(),
        |table| Vec::from_iter(table.rows.iter().map(row)).join(" "),
    )
}

fn published() -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/design/vectors.txt");
    if std::env::var_os("SWORN_BLESS").is_some() {
        std::fs::write(&path, vectors()).unwrap();
    }
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn the_published_vectors_are_what_is_built_and_verify_as_they_say() {
    let published = published();
    assert_eq!(vectors(), published);
    assert_eq!(verify_each(&published), 10);
}

#[test]
fn the_vectors_of_format_1_still_verify_as_they_said() {
    assert_eq!(verify_each(include_str!("format1.txt")), 7);
}

/// The proof of format 1 that has a roll-up.
pub(crate) fn old_rollup() -> (Vec<u8>, &'static str) {
    let mut proofs =
        include_str!("format1.txt").lines().filter_map(|line| line.strip_prefix("proof = "));
    (hex::decode(proofs.nth(3).unwrap()).unwrap(), ROLLED_UP)
}

fn verify_each(published: &str) -> usize {
    let values = |name: &str| {
        Vec::from_iter(
            published.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")),
        )
    };

    for ((sql, proof), expected) in
        values("question").into_iter().zip(values("proof")).zip(values("outcome"))
    {
        assert_eq!(outcome(&hex::decode(proof).unwrap(), sql), expected);
    }
    values("proof").len()
}
