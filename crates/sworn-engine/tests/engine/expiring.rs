//! Retention removes exactly the rows that it should, on mirrors too, and the log is pruned.

use sworn_engine::Moment;
use sworn_engine::copy::{self, CopyError};
use sworn_engine::{Command, Memory, Prepared, Sealed};
use sworn_types::time::SECOND;
use sworn_types::{Timestamp, Value};
use sworn_verify::fork::Evidence;
use sworn_verify::{LayoutKind, Rejection, Seed, SignedHead, VerifyError};

use crate::copying::{rows, sign_next, stream};
use crate::model::{self, Row, WIDE, pick, seeded};
use crate::stream::{Stream, fields, key, now};

pub(crate) fn audit(stream: &Stream) {
    copy::audit(&SignedHead::new(stream.head.clone().unwrap(), &key()).unwrap(), &stream.storage)
        .unwrap();
}

#[test]
fn exactly_the_expired_rows_go_on_publisher_and_mirror() {
    type Stays = fn(&Row, i128, i64, i128) -> bool;
    let rules: [(&[&str], Stays); 3] = [
        (&["retention = 150 rows"], |row, _, end, _| row[8] >= Value::Integer(end - 150)),
        (&["retention = 20 minutes"], |_, arrived, _, now| arrived > now - 1200 * SECOND),
        (&["retention = 2 hours", "retention_by = event"], |row, arrived, _, now| match row[0] {
            Value::Timestamp(time) => time.nanos() >= now - 7200 * SECOND,
            _ => arrived > now - 7200 * SECOND,
        }),
    ];
    let (rng, mut expired) = (&mut seeded(31), 0);
    for round in 0..30 {
        let (options, stays) = rules[round % 3];
        let mut publisher = Stream::create(
            &fields(WIDE),
            LayoutKind::ALL[round % 5],
            &["i"],
            pick(rng, &[1, 7, 64, 4096]),
        );
        let (mut mirror, mut held, mut end) = (Stream::default(), Vec::new(), 0);
        publisher.set(&[options, &["checkpoints = 3"]].concat());
        for _ in 0..12 {
            publisher.elapsed += pick(rng, &[1, 500, 500, 2000]) * SECOND;
            let (now, count) = (now().nanos() + publisher.elapsed, pick(rng, &[0, 5, 60, 200]));
            let new = model::rows(rng, count);
            publisher.write([publisher.appending(&new), Command::Cover, Command::Tick]);
            held.extend(
                (end..).zip(new).map(|(seq, row)| ([row, vec![Value::Integer(seq)]].concat(), now)),
            );
            end += count as i64;
            held.retain(|(row, arrived)| stays(row, *arrived, end, now));

            let is_copied = rng.u8(..3) == 0 && mirror.follow(&publisher).map(|()| true).unwrap();
            let (server, wanted) = (
                if is_copied { &mirror } else { &publisher },
                held.iter().map(|(row, _)| row.clone()),
            );
            assert_eq!(server.query("SELECT *, _seq FROM s").unwrap().rows, Vec::from_iter(wanted));
            let small = held
                .iter()
                .filter(|(row, _)| !row[2].is_null() && row[2] < Value::Integer(99))
                .count();
            assert_eq!(
                server.query("SELECT count(*) FROM s WHERE i < 99").unwrap().rows,
                [[Value::Integer(small as i64)]]
            );
            assert!(!is_copied || mirror.storage.counts() == publisher.storage.counts());
            audit(server);
        }
        expired += end as u64 - publisher.state().row_count();
    }
    assert!(expired > 5000, "{expired}");
}

#[test]
fn storage_stays_flat_and_a_dropped_stream_keeps_nothing() {
    let (mut publisher, mut mirror) = (stream(LayoutKind::Dmkd, 8), Stream::default());
    publisher.set(&["retention = 100", "checkpoints = 10"]);
    for _ in 0..300 {
        publisher.write([publisher.appending(&rows(0..10)), Command::Tick, Command::Cover]);
        mirror.follow(&publisher).unwrap();
        assert!(
            mirror.storage.counts().iter().all(|&count| count < 50),
            "{:?}",
            mirror.storage.counts()
        );
    }
    publisher.write([Command::Drop]);
    mirror.follow(&publisher).unwrap();
    assert_eq!(mirror.storage.counts()[..2], [0, 0]);
    assert_eq!(mirror.query("SELECT count(*) FROM s"), Err(VerifyError::Dropped("s".into())));
}

#[test]
fn a_mirror_refuses_a_removal_that_the_state_does_not_declare() {
    let (mut honest, mut mirror) = (stream(LayoutKind::Auto, 10), Stream::default());
    honest.add(&rows(0..35));
    mirror.follow(&honest).unwrap();
    // Part of a block, a whole one, and all that the mirror has, from under a taller spine.
    for (kept, more) in [("retention = 32", 0), ("retention = 25", 0), ("retention = 5", 150)] {
        let mut liar = honest.clone();
        liar.add(&rows(0..more));
        liar.set(&[kept]);
        liar.write([Command::Tick]);
        let (truth, mut uncounted, mut unbounded) = (liar.state(), liar.state(), liar.state());
        (uncounted.amendments, unbounded.rows.start, unbounded.expired.below) = (0, 0, 0);
        for state in [uncounted, unbounded] {
            sign_next(&mut liar, &state);
            assert!(
                matches!(mirror.clone().follow(&liar), Err(CopyError::Rejected(_))),
                "{state:?}"
            );
        }
        sign_next(&mut liar, &truth);
        mirror.clone().follow(&liar).unwrap();
    }
}

#[test]
fn a_pruned_log_proves_every_size_from_its_floor_and_keeps_what_a_witness_needs() {
    let mut publisher = stream(LayoutKind::Auto, 10);
    publisher.set(&["checkpoints = 5"]);
    let mut seen = vec![publisher.claim().unwrap().checkpoint];
    for round in 0..70 {
        publisher.storage.witnessed = (30..50).contains(&round).then_some(30);
        publisher.add(&rows(0..1));
        let (claim, floor) = (publisher.claim().unwrap(), publisher.state().log_floor);
        seen.push(claim.checkpoint);
        assert_eq!(
            floor,
            claim
                .checkpoint
                .size
                .saturating_sub(5)
                .min(publisher.storage.witnessed.unwrap_or(u64::MAX))
        );
        for older in seen.iter().filter(|older| older.size >= floor) {
            let extension =
                sworn_engine::log::extension(older.size, claim.checkpoint.size, &publisher.storage)
                    .unwrap();
            assert!(
                extension.root == older.root && claim.checkpoint.extends(older, &extension.proof)
            );
        }
    }
}

#[test]
fn only_two_checkpoints_that_conflict_are_evidence() {
    let branch = |first: i64, states: i64| {
        let mut branch = stream(LayoutKind::Auto, 10);
        (0..states).for_each(|state| branch.add(&rows(first + state..first + state + 1)));
        branch
    };
    let evidence = |shorter: &Stream, longer: &Stream, storage: &Memory| {
        let [from, to] = [shorter, longer].map(|stream| stream.claim().unwrap().checkpoint.size);
        let checkpoints = [shorter, longer].map(|stream| stream.held().0.into());
        let bytes = Evidence {
            checkpoints,
            extension: sworn_engine::log::extension(from, to, storage).unwrap(),
        }
        .to_bytes();
        Evidence::parse(&bytes).unwrap().verify(&key()).map(|fork| fork.logs.map(|log| log.size))
    };
    for (short, long) in [(1, 1), (1, 4), (2, 2), (3, 9), (5, 6)] {
        let (shorter, honest, forked) = (branch(0, short), branch(0, long), branch(50, long));
        assert_eq!(
            evidence(&shorter, &forked, &forked.storage),
            Ok([short as u64 + 1, long as u64 + 1])
        );
        assert_eq!(evidence(&shorter, &honest, &honest.storage), Err(Rejection::NoConflict));
        assert_eq!(evidence(&shorter, &honest, &forked.storage), Err(Rejection::NoConflict));
    }
}

#[test]
fn a_prepared_cover_is_left_out_if_its_rows_changed_meanwhile() {
    let mut publisher = stream(LayoutKind::Dmkd, 8);
    publisher.write([publisher.appending(&rows(0..64))]);
    let prepared = Prepared::build(
        Sealed { state: &publisher.state(), source: &publisher.storage },
        Moment { now: now(), seed: Seed([9; 32]) },
    );
    publisher.set(&["retention = 70"]);
    let future = vec![Value::Timestamp(Timestamp::parse("2999-01-01").unwrap()), Value::Null];
    publisher.write([
        publisher.appending(&vec![future; 9]),
        Command::Tick,
        Command::Attach(prepared.unwrap().unwrap()),
    ]);
    audit(&publisher);
    assert_eq!((publisher.state().covered, publisher.storage.counts()[1]), (64, 10 + 7 + 3 + 1));
}
