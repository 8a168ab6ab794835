//! Every lie that a proof in columns leaves room for is rejected.

use std::collections::BTreeMap;

use fastrand::Rng;
use sworn_engine::{Command, encode_page};
use sworn_query::Unjustified;
use sworn_types::Column;
use sworn_types::codec::Writer;
use sworn_verify::wire::{Proof, marks};
use sworn_verify::{Content, Passage, Rejection, VerifyError, dissect};

use crate::lying::{rejection, with_frames};
use crate::model::{pick, seeded};
use crate::rolling::{BY_PLACE, REVENUE, sales};
use crate::stream::{Stream, check, declaring, relabelled, uses_a_rollup};
use crate::tuning::learn;

type Frames = Vec<Vec<u8>>;

pub(crate) fn frames_of(proof: &[u8]) -> Frames {
    Proof::parse(proof).unwrap().parts[0].frames().map(<[u8]>::to_vec).collect()
}

fn lies(rng: &mut Rng, frames: &Frames, passages: &[Passage]) -> Vec<(&'static str, Frames)> {
    let with = |passage: &Passage, bytes: Vec<u8>| {
        let mut frames = frames.clone();
        frames[passage.frame].splice(passage.span.clone(), bytes);
        frames
    };
    let bytes = |passage: &Passage| frames[passage.frame][passage.span.clone()].to_vec();
    let edited = |edit: &dyn Fn(&mut Frames)| {
        let mut frames = frames.clone();
        edit(&mut frames);
        frames
    };
    let (pages, summaries): (Vec<_>, Vec<_>) =
        passages.iter().partition(|it| matches!(it.content, Content::Page(_)));
    let (at, other) = (rng.usize(..frames.len()), rng.usize(..frames.len()));
    let mut lies = vec![
        ("leave a frame out", edited(&|frames| drop(frames.remove(at)))),
        ("repeat a frame", edited(&|frames| frames.insert(at, frames[at].clone()))),
        ("exchange two frames", edited(&|frames| frames.swap(at, other))),
        ("stop short", edited(&|frames| frames.truncate(at))),
    ];

    if let Some(passage @ Passage { content: Content::Page(cells), .. }) =
        rng.choice(pages.iter().copied())
    {
        let page = |cells: Column| {
            let page =
                Writer::collect(|w| _ = encode_page(&cells, 0..cells.words().len(), false, w));
            with(passage, Writer::collect(|w| w.bytes(&page)))
        };
        let rows = Vec::from_iter(0..cells.words().len() as u32);
        let unlike = rows.iter().copied().find(|&row| cells.word(row as usize) != cells.word(0));
        lies.extend(
            unlike.map(|unlike| {
                ("change a cell", page(cells.take(&[&[unlike], &rows[1..]].concat())))
            }),
        );
        lies.extend(
            (rows.len() > 1)
                .then(|| ("leave a row out of one column", page(cells.take(&rows[1..])))),
        );
        lies.push(("repeat a row in one column", page(cells.take(&[&rows[..], &[0]].concat()))));
        lies.push((
            "reorder one column",
            page(cells.take(&Vec::from_iter(rows.iter().rev().copied()))),
        ));
        let (near, far): (Vec<&Passage>, Vec<_>) =
            pages.iter().partition(|it| it.frame == passage.frame);
        lies.push(("give another column's page", with(passage, bytes(pick(rng, &near)))));
        lies.extend(
            rng.choice(far).map(|other| ("give another leaf's page", with(passage, bytes(other)))),
        );
        if let Some(at) = bytes(passage).windows(5).position(|it| it == b"north") {
            let mut wrong = bytes(passage);
            wrong[at + 4] = b'e';
            lies.push(("change a dictionary", with(passage, wrong)));
        }
    }
    let summed = summaries
        .iter()
        .filter(|it| matches!(it.content, Content::Summary(own, ..) if own.sum.is_some()));
    if let Some(passage @ &&Passage { content: Content::Summary(mut summary, ty, rows), .. }) =
        rng.choice(Vec::from_iter(summed))
    {
        summary.sum.as_mut().unwrap().mantissa += 1;
        lies.push((
            "change a sum or a weight",
            with(passage, Writer::collect(|w| summary.encode(ty, rows, w))),
        ));
    }
    lies
}

fn stream() -> Stream {
    let mut stream = sales(256, 9000);
    stream.set(&["index = price"]);
    let fine = "SELECT size, basket % 200, count(*), sum(price) FROM s GROUP BY 1, 2";
    stream.write([declaring("r", BY_PLACE), declaring("fine", fine), Command::Cover]);
    stream
}

#[test]
fn every_lie_about_pages_summaries_groups_and_frames_is_rejected() {
    let (rng, stream, mut told) = (&mut seeded(71), stream(), BTreeMap::<_, usize>::new());
    for sql in [
        "SELECT place, sum(basket * price) FROM s WHERE _seq < 1000 GROUP BY 1",
        "SELECT place, size FROM s WHERE price BETWEEN 10 AND 10.50",
        REVENUE,
        "SELECT basket % 200, sum(price) FROM s WHERE size > 0 GROUP BY 1",
    ] {
        let proof = stream.prove(sql);
        let passages = dissect(&Proof::parse(&proof).unwrap().parts[0], &stream.state()).unwrap();
        let (frames, is_rolled_up) = (frames_of(&proof), uses_a_rollup(&proof));
        for (name, forged) in Vec::from_iter((0..25).flat_map(|_| lies(rng, &frames, &passages))) {
            if forged != frames {
                rejection(&with_frames(&proof, &forged), sql);
                *told.entry((name, is_rolled_up)).or_default() += 1;
            }
        }
    }
    assert!(told.len() == 24, "{told:?}");
}

#[test]
fn no_page_can_be_left_out_and_no_leaf_closed() {
    let (stream, mut tried) = (stream(), 0);
    for sql in ["SELECT sum(basket * price) FROM s WHERE size < 3 AND _seq < 700", REVENUE] {
        let proof = stream.prove(sql);
        let passages = dissect(&Proof::parse(&proof).unwrap().parts[0], &stream.state()).unwrap();
        for Passage { frame, span, .. } in
            passages.into_iter().filter(|it| matches!(it.content, Content::Page(_)))
        {
            let mut frames = frames_of(&proof);
            // Its flag and its salt come before it.
            frames[frame].splice(span.start - 17..span.end, [0]);
            assert_eq!(rejection(&with_frames(&proof, &frames), sql), Unjustified::Column.into());
            frames[frame] = vec![marks::CLOSED];
            assert_eq!(rejection(&with_frames(&proof, &frames), sql), Unjustified::Needed.into());
            tried += 1;
        }
    }
    assert!(tried > 10, "{tried}");
}

#[test]
fn a_rollup_that_does_not_fit_the_query_is_rejected() {
    let stream = stream();
    let proof = stream.prove(REVENUE);
    for sql in [
        "SELECT place, sum(price * size) FROM s WHERE price > 1 GROUP BY 1",
        "SELECT price, sum(price * size) FROM s WHERE size > 1 GROUP BY 1",
        "SELECT place, sum(price + size) FROM s WHERE size > 1 GROUP BY 1",
        "SELECT place, max(price * size) FROM s WHERE size > 1 GROUP BY 1",
        "SELECT place, sum(DISTINCT price * size) FROM s WHERE size > 1 GROUP BY 1",
        "SELECT place, sum(price * size) FROM s GROUP BY 1, 1 / size",
        "SELECT place, size FROM s",
    ] {
        assert_eq!(rejection(&relabelled(&proof, sql), sql), Unjustified::Misfit.into(), "{sql}");
    }
}

#[test]
fn a_cover_that_locates_rows_can_hide_none() {
    let mut stream = sales(1024, 40_000);
    let lookup = |row| {
        format!("SELECT t, place, price FROM s WHERE basket = {}", crate::rolling::sale(row)[4])
    };
    stream.set(&["tuning = 70%"]);
    learn(&mut stream, &[&lookup(5)]);
    let (sql, proof) = (lookup(5), stream.prove(&lookup(5)));
    let frames = frames_of(&proof);
    let start = frames.iter().position(|frame| frame[0] == marks::LOCATE).unwrap();
    assert!(!check(&proof, &sql).unwrap().rows.is_empty());

    let end = start + frames[start..].iter().position(|frame| frame[0] == marks::OPEN).unwrap();
    let next = end + frames[end..].iter().position(|frame| frame[0] == marks::LOCATE).unwrap();
    let closed = [&frames[..end], &[vec![marks::CLOSED]], &frames[next..]].concat();
    assert_eq!(rejection(&with_frames(&proof, &closed), &sql), Unjustified::Needed.into());
    let twice = [&frames[..end], &frames[start..]].concat();
    assert!(matches!(rejection(&with_frames(&proof, &twice), &sql), Rejection::Malformed(_)));
    for other in (6..200).map(lookup) {
        match check(&relabelled(&proof, &other), &other) {
            Err(VerifyError::Rejected(Rejection::Unjustified(_))) => {}
            answer => assert_eq!(answer, stream.query(&other)),
        }
    }
}
