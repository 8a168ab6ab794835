//! A stream of several partitions, against a plain scan and against a prover that mixes them up.

use fastrand::Rng;
use sworn_engine::{Command, Definition, Listing, RootKey, Sealer};
use sworn_query::Question;
use sworn_types::{Partition, Schema, Value};
use sworn_verify::wire::Proof;
use sworn_verify::{Claim, Head, LayoutKind, Rejection, Seed, VerifyError};

use crate::lying::rejection;
use crate::model::{self, Row, WIDE, pick, seeded};
use crate::scan;
use crate::stream::{Stream, check, fields, now, signer};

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

/// The heads of logs that the publisher lists together.
fn listed(logs: &[&Stream]) -> Vec<Head> {
    let claims = Vec::from_iter(logs.iter().map(|log| log.claim().unwrap()));
    let listing = Listing::sign(&claims, now(), Seed([7; 32]), &signer());
    let head = |(log, claim): (&&Stream, &Claim)| {
        let head = log.head.clone().unwrap();
        Head { listing: listing.prove(&head, claim), ..head }
    };
    logs.iter().zip(&claims).map(head).collect()
}

fn prove(sql: &str, logs: &[&Stream]) -> Vec<u8> {
    prove_with(sql, logs, &listed(logs))
}

fn prove_with(sql: &str, logs: &[&Stream], heads: &[Head]) -> Vec<u8> {
    let held = Vec::from_iter(logs.iter().zip(heads).map(|(log, head)| (head, log.held().1)));
    sworn_engine::prove(&Question::parse(sql).unwrap(), &held, None).unwrap()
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
        let parts =
            shares.iter().map(|share| Proof::parse(share).unwrap().parts.remove(0)).collect();
        assert_eq!(rejection(&Proof { sql: COUNT.into(), parts }.to_bytes(), COUNT), wanted);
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
            forged.parts[place] = Proof::parse(&other).unwrap().parts.remove(place);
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
fn partitions_from_before_and_after_a_write_are_no_answer() {
    let rng = &mut seeded(14);
    let old = Partitioned::new(rng, LayoutKind::Auto, 2);
    let mut new = old.clone();
    (0..2).for_each(|index| new.add(index, model::rows(rng, 1)));
    let [before, after] = [&old, &new].map(|it| listed(&[&it.logs[0], &it.logs[1]]));
    let (mixed, torn) = ([&old.logs[0], &new.logs[1]], Rejection::OutOfStep("s".into()));
    let bare = mixed.map(|log| log.head.clone().unwrap());
    let borrowed = Head { listing: after[0].listing.clone(), ..bare[0].clone() };
    for (heads, wanted) in [
        ([before[0].clone(), after[1].clone()], torn.clone()),
        ([bare[0].clone(), after[1].clone()], torn.clone()),
        (bare, torn),
        ([borrowed, after[1].clone()], Rejection::Unattested("listing")),
    ] {
        assert_eq!(rejection(&prove_with(COUNT, &mixed, &heads), COUNT), wanted);
    }
}

#[test]
fn streams_need_one_listing_and_partitions_any_that_agree() {
    const BOTH: &str = "SELECT count(*) FROM s UNION ALL SELECT count(*) FROM other";
    let Partitioned { logs, .. } = Partitioned::new(&mut seeded(15), LayoutKind::Auto, 2);
    let (mut other, mut sealer) = (Stream::default(), Sealer::new("other", None));
    let schema = Schema::new(&fields("t timestamp"), Some("t")).unwrap();
    let create = Command::Create(Definition::new(schema, LayoutKind::Auto, &[], 8).unwrap());
    let moment = other.moment();
    sealer.apply(&mut other.storage, create, moment).unwrap();
    other.head = sealer.seal(&mut other.storage, &signer(), moment).unwrap();
    let all = [&logs[0], &logs[1], &other];
    let (together, apart) = (listed(&all), [listed(&all[..2]), listed(&all[2..])].concat());

    assert!(check(&prove_with(BOTH, &all, &together), BOTH).is_ok());
    assert!(
        check(&prove_with(COUNT, &all[..2], &[&together[..1], &apart[1..2]].concat()), COUNT)
            .is_ok()
    );
    let unlisted = Rejection::NoInstant("s".into(), "other".into());
    assert_eq!(rejection(&prove_with(BOTH, &all, &apart), BOTH), unlisted);

    let claims = all.map(|log| log.claim().unwrap());
    let stranger = RootKey::new(&[9; 32]).certify(&[8; 32], 1);
    let forged = Listing::sign(&claims, now(), Seed([7; 32]), &stranger);
    let forge = |(head, claim): (&Head, &Claim)| {
        let theirs = Head { certificate: stranger.certificate().to_vec(), ..head.clone() };
        Head { listing: forged.prove(&theirs, claim), ..head.clone() }
    };
    let forged = Vec::from_iter(together.iter().zip(&claims).map(forge));
    assert_eq!(rejection(&prove_with(BOTH, &all, &forged), BOTH), Rejection::Unattested("listing"));
}
