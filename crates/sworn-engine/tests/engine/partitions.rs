//! A stream of several partitions, against a plain scan and against a prover that mixes them up.

use fastrand::Rng;
use sworn_engine::{Command, Definition, Sealer};
use sworn_proof::wire::Proof;
use sworn_proof::{LayoutKind, Rejection, VerifyError};
use sworn_query::{Partition, Question, Schema, Value};

use crate::lying::rejection;
use crate::model::{self, Row, WIDE, pick, seeded};
use crate::scan;
use crate::stream::{Stream, check, fields, signer};

const COUNT: &str = "SELECT count(*) FROM s";

#[derive(Clone)]
struct Partitioned {
    logs: Vec<Stream>,
    /// In order of `_seq`.
    rows: Vec<Row>,
}

impl Partitioned {
    fn new(rng: &mut Rng, kind: LayoutKind, count: u32) -> Self {
        let schema = Schema::new(&fields(WIDE), Some("t")).unwrap();
        let index = [pick(rng, &["n", "d", "x"]).to_owned()];
        let definition = Definition::new(schema, kind, &index, pick(rng, &[1, 7, 150])).unwrap();
        let moment = Stream { moments: rng.u32(..).into(), ..Stream::default() }.moment();
        let create = |partition: Partition| {
            let (mut log, mut sealer) =
                (Stream::default(), Sealer::new(&partition.log_of("s"), None));
            let create = Command::Create(definition.clone().for_partition(partition));
            sealer.apply(&mut log.storage, create, moment).unwrap();
            Stream { head: sealer.seal(&mut log.storage, &signer(), moment).unwrap(), ..log }
        };
        let mut this = Self { logs: Partition::all(count).map(create).collect(), rows: Vec::new() };
        for index in 0..count {
            let count = pick(rng, &[0, 3, 60, 200]);
            this.add(index as usize, model::rows(rng, count));
        }
        this
    }

    /// Adds rows to one partition, and has the others keep time with it.
    fn add(&mut self, index: usize, rows: Vec<Row>) {
        let before = self.logs[index].state();
        self.logs[index].add(&rows);
        let numbers = (before.rows.end..).map(|row| before.partition().seq(row) as i64);
        self.rows.extend(
            rows.into_iter()
                .zip(numbers)
                .map(|(row, seq)| [row, vec![Value::Integer(seq)]].concat()),
        );
        self.rows.sort_by(|a, b| a.last().cmp(&b.last()));
        let lead = self.logs[index].state();
        self.logs
            .iter_mut()
            .for_each(|log| log.write([Command::Follow(lead.clock, lead.last_timely)]));
    }

    fn prove(&self, sql: &str) -> Vec<u8> {
        prove(sql, &Vec::from_iter(&self.logs))
    }
}

fn prove(sql: &str, logs: &[&Stream]) -> Vec<u8> {
    let held = Vec::from_iter(logs.iter().map(|log| log.held()));
    sworn_proof::prove(&Question::parse(sql).unwrap(), &held, None).unwrap()
}

#[test]
fn answers_agree_with_a_plain_scan_of_all_the_partitions() {
    let (rng, mut refused) = (&mut seeded(11), 0);
    for (kind, count) in LayoutKind::ALL.into_iter().flat_map(|kind| [(kind, 2), (kind, 5)]) {
        let stream = Partitioned::new(rng, kind, count);
        for _ in 0..80 {
            let (sql, wanted) = scan::query(rng, &stream.rows);
            let is_of_rows = sql.contains("WINDOW SIZE") && !sql.contains("SIZE INTERVAL");
            match check(&stream.prove(&sql), &sql) {
                Ok(got) => assert!(
                    !is_of_rows && scan::agrees(&got.rows, &wanted),
                    "{sql}\n{got:?}\n{wanted:?}"
                ),
                Err(error) => {
                    assert!(
                        is_of_rows && error.to_string().contains("in no one order"),
                        "{sql}: {error}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 0);
}

#[test]
fn no_other_choice_of_partitions_is_an_answer() {
    let rng = &mut seeded(12);
    let [stream, namesake] = [(); 2].map(|()| Partitioned::new(rng, LayoutKind::Auto, 3));
    let ([a, b, c], other) = ([0, 1, 2].map(|index| &stream.logs[index]), &namesake.logs[1]);
    let withheld = |missing: &[u32]| Rejection::Withheld {
        stream: "s".into(),
        missing: missing.into(),
        count: 3,
    };
    for (logs, wanted) in [
        (&[a, c][..], withheld(&[1])),
        (&[c], withheld(&[0, 1])),
        (&[a, a, c], Rejection::Parts { wanted: 1, found: 2 }),
        (&[a, b, c, c], Rejection::Parts { wanted: 1, found: 2 }),
        (&[b, a, c], Rejection::Parts { wanted: 1, found: 2 }),
        (&[a, other, c], Rejection::OutOfStep("s".into())),
    ] {
        let shares = Vec::from_iter(logs.iter().map(|log| prove(COUNT, &[log])));
        let parts = shares.iter().map(|share| Proof::parse(share).unwrap().parts[0]).collect();
        assert_eq!(rejection(&Proof { sql: COUNT, parts }.to_bytes(), COUNT), wanted);
    }
    const JOIN: &str = "SELECT count(*) FROM s a JOIN s b USING (n)";
    assert_eq!(rejection(&prove(JOIN, &[a, b, c, a, c]), JOIN), withheld(&[1]));
}

#[test]
fn a_body_from_another_query_is_rejected_or_changes_nothing() {
    let (rng, mut rejected) = (&mut seeded(13), 0);
    for kind in LayoutKind::ALL {
        let stream = Partitioned::new(rng, kind, 3);
        for _ in 0..60 {
            let [sql, other] = [(); 2].map(|()| scan::query(rng, &stream.rows).0);
            let ([honest, other], place) =
                ([&sql, &other].map(|sql| stream.prove(sql)), rng.usize(..3));
            let mut forged = Proof::parse(&honest).unwrap();
            forged.parts[place] = Proof::parse(&other).unwrap().parts[place];
            match (check(&forged.to_bytes(), &sql), check(&honest, &sql)) {
                (Err(VerifyError::Rejected(_)), _) => rejected += 1,
                (Ok(got), Ok(wanted)) => assert!(scan::agrees(&got.rows, &wanted.rows), "{sql}"),
                (got, wanted) => assert!(got.is_err() && wanted.is_err(), "{sql}"),
            }
        }
    }
    assert!(rejected > 30, "{rejected}");
}

#[test]
fn a_time_window_ends_at_the_clock_of_the_slowest_partition() {
    const SQL: &str = "SELECT count(*), max(t) FROM s WINDOW SIZE INTERVAL '10 seconds'";
    let rng = &mut seeded(14);
    let dated = |rng: &mut Rng, time: &str| {
        let time = Value::Timestamp(sworn_query::Timestamp::parse(time).unwrap());
        vec![[&[time], &model::rows(rng, 1)[0][1..]].concat()]
    };
    let mut old = Partitioned::new(rng, LayoutKind::Auto, 2);
    old.logs.iter_mut().for_each(|log| log.elapsed = 3600 * sworn_query::time::SECOND);
    old.add(0, dated(rng, "2026-06-01T00:10:00Z"));
    let mut new = old.clone();
    (0..2).for_each(|index| new.add(index, dated(rng, "2026-06-01T00:20:00Z")));
    let answer = |a: &Partitioned, b: &Partitioned| {
        check(&prove(SQL, &[&a.logs[0], &b.logs[1]]), SQL).unwrap().rows[0].clone()
    };
    assert_eq!([&old, &new].map(|it| answer(it, it)[0].clone()), [1, 2].map(Value::Integer));
    assert_eq!([answer(&new, &old), answer(&old, &new)], [(); 2].map(|()| answer(&old, &old)));
}
