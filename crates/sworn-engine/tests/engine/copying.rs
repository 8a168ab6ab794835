//! A mirror checks all that it copies, against its upstream and against the publisher too.

use fastrand::Rng;
use sworn_engine::copy::{Checked, CopyError};
use sworn_engine::{Command, Life, Rows, Sealed, Shape, Storage, build_cover, log};
use sworn_types::Value;
use sworn_types::codec::Writer;
use sworn_verify::{Address, CoverKind, LayoutKind, Rejection, Seed, State};

use crate::model::Model;
use crate::stream::{Stream, fields, now, signer};

pub(crate) fn rows(numbers: std::ops::Range<i64>) -> Vec<Vec<Value>> {
    numbers.map(|n| vec![Value::Null, Value::Integer(n)]).collect()
}

pub(crate) fn stream(kind: LayoutKind, block_rows: u32) -> Stream {
    Stream::create(&fields("t timestamp; n integer"), kind, &["n"], block_rows)
}

pub(crate) fn rejection(outcome: Result<(), CopyError>) -> Rejection {
    match outcome {
        Err(CopyError::Rejected(rejection)) => rejection,
        other => panic!("the copy was not rejected: {other:?}"),
    }
}

/// Has a dishonest publisher sign `state` as the next entry of its log.
pub(crate) fn sign_next(publisher: &mut Stream, state: &State) {
    let size = publisher.claim().unwrap().checkpoint.size;
    let entry = sworn_verify::log::entry_hash(&Writer::collect(|w| state.encode(w)));
    for (index, hash) in log::append(size, entry, &publisher.storage).unwrap() {
        publisher.storage.put_log_hash(index, hash).unwrap();
    }
    publisher.head = Some(signer().head(state, size + 1, &publisher.storage, now()).unwrap());
}

#[test]
fn a_mirror_of_a_mirror_proves_the_same_bytes() {
    Model::each(6, 1, |_, model| {
        let mut second = Stream::default();
        second.follow(&model.mirror).unwrap();
        for sql in ["SELECT * FROM s", "SELECT x, sum(d) FROM s WHERE n > 1 AND i < 300 GROUP BY x"]
        {
            assert!(second.prove(sql) == model.publisher.prove(sql), "{sql}");
        }
    });
}

#[test]
fn only_what_changed_travels() {
    let (mut publisher, mut mirror) = (stream(LayoutKind::Dmkd, 64), Stream::default());
    publisher.add(&rows(0..8200));
    mirror.follow(&publisher).unwrap();
    publisher.add(&rows(0..3));
    let size = |since| publisher.frames(since).concat().len();
    assert!(size(2) * 50 < size(0), "{} of {} bytes", size(2), size(0));
    mirror.follow(&publisher).unwrap();
    assert_eq!(
        mirror.query("SELECT count(*) FROM s WHERE n < 2").unwrap().rows,
        [[Value::Integer(4)]]
    );
}

#[test]
fn a_damaged_copy_is_refused_or_does_no_harm() {
    let rng = &mut Rng::with_seed(7);
    let mut refused = 0;
    for kind in LayoutKind::ALL {
        let mut publisher = stream(kind, if kind == LayoutKind::Auto { 4096 } else { 40 });
        publisher.add(&Vec::from_iter((0..150).map(|n| vec![Value::Null, Value::Integer(n % 5)])));
        let frames = publisher.frames(0);
        for _ in 0..300 {
            let (mut damaged, mut mirror) = (frames.clone(), Stream::default());
            let frame = &mut damaged[rng.usize(..frames.len())];
            let at = rng.usize(..frame.len());
            match rng.u8(..8) {
                0 => frame.clear(),
                1 => frame.truncate(at),
                _ => frame[at] ^= 1 << rng.u8(..8),
            }
            match mirror.receive(damaged) {
                // Such as a bit of padding, which the mirror does not keep.
                Ok(()) => assert_eq!(mirror.frames(0), frames),
                Err(error) => refused += usize::from(matches!(error, CopyError::Rejected(_))),
            }
        }
    }
    assert!(refused > 1450, "{refused}");
}

#[test]
fn a_forked_log_is_refused_at_any_length() {
    let base = stream(LayoutKind::Auto, 10);
    let branch = |first: i64, states: i64| {
        let mut branch = base.clone();
        (0..states).for_each(|state| branch.add(&rows(first + state..first + state + 1)));
        branch
    };
    let mut mirror = Stream::default();
    mirror.follow(&branch(0, 2)).unwrap();
    for states in 1..4 {
        assert_eq!(rejection(mirror.follow(&branch(50, states))), Rejection::Forked(3));
    }
    mirror.follow(&branch(0, 1)).unwrap();
    assert_eq!(mirror.state().row_count(), 2, "an upstream that is behind rolls nothing back");
}

#[test]
fn a_publisher_that_rewrites_its_rows_is_caught() {
    for (held, rewritten) in [
        (rows(0..25), rows(100..130)),
        (rows(0..25), rows(0..20)),
        (rows(0..5), [rows(0..4), rows(9..12)].concat()),
    ] {
        let (mut honest, mut mirror) = (stream(LayoutKind::Auto, 10), Stream::default());
        let mut liar = honest.clone();
        honest.add(&held);
        mirror.follow(&honest).unwrap();

        // Other rows, under a log that does continue the honest one.
        liar.write([Command::Publish(true)]);
        liar.add(&rewritten);
        let state = liar.state();
        for (index, hash) in
            (0..3).map(|index| (index, sworn_engine::Source::log_hash(&honest.storage, index)))
        {
            liar.storage.put_log_hash(index, hash.unwrap().unwrap()).unwrap();
        }
        liar.head = honest.head;
        sign_next(&mut liar, &state);
        assert_eq!(rejection(mirror.follow(&liar)), Rejection::Rewritten);
    }
}

/// Such a cover would let a publisher give two readers different answers from one state.
#[test]
fn a_cover_of_other_rows_than_its_block_is_caught() {
    let (block, kind) = (Address::block(0), CoverKind::Tree(vec![2]));
    let mut other = stream(LayoutKind::Dmkd, 4);
    other.add(&rows(7..11));
    let mut liar = stream(LayoutKind::Dmkd, 4);
    liar.add(&rows(0..4));

    let (mut state, other_state) = (liar.state(), other.state());
    let other_rows = Rows::under(&other_state, &other.storage, block).unwrap();
    let built =
        build_cover(&other_rows, &[0, 1, 2, 3], &Shape::parse(vec![4]).unwrap(), 0, Seed([5; 32]))
            .unwrap();
    let mut node = Sealed { state: &state, source: &liar.storage }.node(block).unwrap();
    node.covers[0].root = built.root.hash;
    liar.storage.put_blob(block, Some(&kind), built.blob, Life::Long).unwrap();
    liar.storage
        .put_node(block, Writer::collect(|w| node.encode(&state.schema, w).unwrap()))
        .unwrap();
    state.root.as_mut().unwrap().commitment = node.commitment(block, &state.schema).unwrap();
    sign_next(&mut liar, &state);

    assert_eq!(rejection(Stream::default().follow(&liar)), Rejection::Inconsistent("cover"));

    let mut hurried = Stream { postpones: true, ..Stream::default() };
    hurried.follow(&liar).unwrap();
    assert_eq!(
        hurried.query("SELECT sum(n) FROM s WHERE n > 1").unwrap().rows,
        [[Value::Integer(5)]]
    );
    assert_eq!(rejection(check_later(&mut hurried, block)), Rejection::Inconsistent("cover"));
}

pub(crate) fn check_later(mirror: &mut Stream, address: Address) -> Result<(), CopyError> {
    let state = mirror.state();
    let checked = Checked::at(Sealed { state: &state, source: &mirror.storage }, address)?;
    Ok(checked.into_iter().try_for_each(|cover| cover.store(&state, &mut mirror.storage))?)
}

#[test]
fn a_cover_is_passed_on_but_not_used_until_it_is_checked() {
    const SQL: &str = "SELECT count(*) FROM s WHERE n < 300";
    let (mut publisher, mut mirror) =
        (stream(LayoutKind::Dmkd, 1024), Stream { postpones: true, ..Stream::default() });
    publisher
        .add(&Vec::from_iter((0..2048).map(|n| vec![Value::Null, Value::Integer(n * 7 % 2048)])));
    mirror.follow(&publisher).unwrap();
    assert!(
        mirror.query(SQL) == publisher.query(SQL)
            && mirror.prove(SQL).len() > publisher.prove(SQL).len()
    );
    assert!(mirror.frames(0) == publisher.frames(0));
    for address in [Address::block(0), Address::block(1), Address { level: 1, index: 0 }] {
        check_later(&mut mirror, address).unwrap();
    }
    assert!(mirror.prove(SQL) == publisher.prove(SQL) && mirror.frames(1) == publisher.frames(1));
}
