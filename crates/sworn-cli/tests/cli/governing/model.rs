//! Random histories: views against a plain model, and against histories that differ only in what
//! the view never showed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use sworn_engine::Moment;
use sworn_query::Question;
use sworn_store::{Asker, Sealing, Step, Store, WriteLock};
use sworn_types::time::SECOND;
use sworn_types::{Batch, Decimal, Field, Timestamp, Type, Value};
use sworn_verify::wire::Proof;
use sworn_verify::{Context, Seed, Verifier};

const START: i64 = 1_780_000_000;

fn seeded(seed: u64) -> Rng {
    Rng::with_seed(
        seed + 1000 * std::env::var("SWORN_SEED").map_or(0, |seed| seed.parse().unwrap()),
    )
}

fn time(second: i64) -> Timestamp {
    Timestamp::clamped(i128::from(START + second) * SECOND)
}

#[derive(Clone, Debug)]
struct Sale {
    second: i64,
    customer: Option<u8>,
    note: u32,
    /// In hundredths. The stream starts with whole numbers, and widens when a sale needs that.
    cents: i64,
}

/// A publisher on virtual time, whose every seed is the same.
struct Publisher {
    lock: WriteLock,
    second: Arc<AtomicI64>,
    dir: tempfile::TempDir,
}

impl Publisher {
    fn new(options: &str) -> Self {
        let (dir, second) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(0)));
        let clock = Arc::clone(&second);
        let lock = WriteLock::try_take(&Store::publisher(dir.path()).unwrap()).unwrap().unwrap();
        let this = Self {
            lock: lock.with_moments(move || Moment {
                now: time(clock.load(Relaxed)),
                seed: Seed([7; 32]),
            }),
            second,
            dir,
        };
        this.write(vec![Step::Script(format!(
            "CREATE STREAM s (ts TIMESTAMP, customer INTEGER, note TEXT, total DECIMAL(9, 0)) WITH (subject = 'customer', purposes = 'p, q', evolve = true, {options})"
        ))]);
        this
    }

    fn write(&self, steps: Vec<Step>) {
        let mut sealing = Sealing::begin(&self.lock).unwrap();
        steps.into_iter().for_each(|step| sealing.take(step).unwrap());
        sealing.commit().unwrap();
    }

    /// A store that has built no block yet, as another process would have.
    fn store(&self) -> Arc<Store> {
        Store::open(self.dir.path()).unwrap()
    }

    fn prove(&self, sql: &str) -> Vec<u8> {
        self.store().prove(&Question::parse(sql).unwrap(), Asker::OWNER).unwrap()
    }
}

fn append(sales: &[Sale]) -> Step {
    let scale = if sales.iter().all(|sale| sale.cents % 100 == 0) { 0 } else { 2 };
    let types =
        [Type::TIMESTAMP, Type::Integer, Type::Text, Type::decimal(9 + scale, scale).unwrap()];
    let row = |sale: &Sale| {
        let customer =
            sale.customer.map_or(Value::Null, |customer| Value::Integer(customer.into()));
        vec![
            Value::Timestamp(time(sale.second)),
            customer,
            Value::Text(sale.note.to_string()),
            Value::Decimal(Decimal::new(sale.cents, 2)),
        ]
    };
    let fields = ["ts", "customer", "note", "total"]
        .into_iter()
        .zip(types)
        .map(|(name, ty)| Field::new(name, ty));
    Step::Append(
        "s".into(),
        fields.collect(),
        Batch::from_rows(&types, &Vec::from_iter(sales.iter().map(row))).unwrap(),
    )
}

fn sql(text: String) -> Step {
    Step::Script(text)
}

#[test]
fn a_view_always_holds_what_a_plain_model_says() {
    let (rng, mut seen) = (&mut seeded(1), 0);
    for round in 0..12 {
        let (kept, partitions) = [(u64::MAX, 1), (40, 1), (u64::MAX, 3), (40, 1)][round % 4];
        let retention = if kept == 40 { "40" } else { "forever" };
        let publisher = Publisher::new(&format!(
            "block = {}, retention = '{retention}', partitions = {partitions}",
            [1, 5, 64][round % 3]
        ));
        // Each consent is its first row and whether it releases the note; each view is its least total.
        let (mut sales, mut consents, mut views) =
            (BTreeMap::<u64, Sale>::new(), BTreeMap::<u8, Vec<(u64, bool)>>::new(), Vec::new());
        let (mut end, mut note) = (0, 0);
        for second in 0..14 {
            publisher.second.store(second * 10, Relaxed);
            let mut steps = Vec::new();
            for _ in 0..rng.usize(1..4) {
                let customer = rng.u8(..4);
                steps.push(match rng.u8(..10) {
                    0 if views.len() < 3 => {
                        views.push(rng.i64(0..50));
                        sql(format!("CREATE VIEW v{} WITH (purpose = 'p.part', index = 'total') AS SELECT ts, note, total FROM s WHERE total >= {}", views.len(), views[views.len() - 1]))
                    }
                    1..=3 => {
                        let (is_past, has_note) = (rng.bool(), rng.u8(..3) > 0);
                        consents.entry(customer).or_default().push((if is_past { 0 } else { end }, has_note));
                        let terms = [if is_past { "INCLUDING PAST" } else { "" }, if has_note { "" } else { "WITH (columns = 'total')" }].join(" ");
                        sql(format!("GRANT CONSENT ON s FOR 'p' FROM {customer} {terms}"))
                    }
                    4 => {
                        consents.remove(&customer);
                        sql(format!("REVOKE CONSENT ON s FOR 'p' FROM {customer}"))
                    }
                    5 => {
                        sales.retain(|_, sale| sale.note % 7 != u32::from(customer));
                        sql(format!("DELETE FROM s WHERE CAST(note AS INTEGER) % 7 = {customer}"))
                    }
                    _ => {
                        let mut sale = || {
                            note += 1;
                            let cents = rng.i64(0..100) * 100 + i64::from(rng.u8(..60) == 0);
                            Sale { second: second * 10 - rng.i64(0..30), customer: Some(rng.u8(..5)).filter(|&customer| customer < 4), note, cents }
                        };
                        let new = Vec::from_iter((0..second % 4 * 7 + 1).map(|_| sale()));
                        sales.extend((end..).zip(new.clone()));
                        end += new.len() as u64;
                        append(&new)
                    }
                });
            }
            steps.extend(
                [Step::Tick("s".into())]
                    .into_iter()
                    .chain(rng.bool().then(|| Step::Cover("s".into()))),
            );
            publisher.write(steps);
            sales.retain(|number, _| *number >= end.saturating_sub(kept));

            for (view, least) in (1..).zip(&views) {
                let shown = |(number, sale): (&u64, &Sale)| {
                    let (_, has_note) =
                        consents.get(&sale.customer?)?.iter().rfind(|(from, _)| from <= number)?;
                    let note =
                        if *has_note { Value::Text(sale.note.to_string()) } else { Value::Null };
                    (sale.cents >= least * 100).then(|| {
                        vec![
                            Value::Timestamp(time(sale.second)),
                            note,
                            Value::Decimal(Decimal::new(sale.cents, 2)),
                        ]
                    })
                };
                let mut wanted = Vec::from_iter(sales.iter().filter_map(shown));
                let mut got = Verifier::new(publisher.lock.store().key().clone())
                    .verify(
                        &publisher.prove(&format!("SELECT * FROM v{view}")),
                        None,
                        Context::at(Timestamp::clamped(i128::MAX)),
                    )
                    .unwrap()
                    .table
                    .rows
                    .clone();
                [&mut wanted, &mut got].into_iter().for_each(|rows| rows.sort());
                assert_eq!(got, wanted, "round {round}, second {second}, v{view}");
                seen += got.len();
            }
        }
        let (store, snapshot) = (publisher.store(), publisher.store().snapshot().unwrap());
        snapshot
            .streams()
            .unwrap()
            .iter()
            .for_each(|stream| snapshot.check(stream, &store).unwrap());
    }
    assert!(seen > 1000, "{seen}");
}

#[test]
fn what_a_view_never_showed_changes_nothing_that_its_reader_receives() {
    const VIEWS: &str = "GRANT CONSENT ON s FOR 'p' FROM 0, 1, 2; GRANT CONSENT ON s FOR 'q' FROM 5; \
        CREATE VIEW plain WITH (purpose = 'p', index = 'total') AS SELECT ts, hash(customer), total FROM s WHERE total < 50; \
        CREATE VIEW sampled WITH (purpose = 'p', max_sample = 0.5, max_window = '1 minute') AS SELECT ts, total FROM s WHERE total < 50; \
        CREATE VIEW undated WITH (purpose = 'p') AS SELECT total FROM s WHERE total < 50; \
        CREATE VIEW counts WITH (purpose = 'p', min_group = 2) AS SELECT count(*) AS total FROM TUMBLE(s, ts, INTERVAL '20 seconds') WHERE total < 50 GROUP BY window_start";
    // The same visible history, among hidden rows and values that `noise` draws.
    let history = |round: u64, noise: &mut Rng, is_perturbed: bool| {
        let (rng, publisher, mut received) =
            (&mut seeded(round), Publisher::new("block = 8"), Vec::new());
        publisher.write(vec![sql(VIEWS.into())]);
        for second in (0..120).step_by(10) {
            publisher.second.store(second, Relaxed);
            let hidden = |noise: &mut Rng| {
                let (customer, cents) = noise
                    .choice([(None, 100), (Some(5), 100), (Some(0), 5000), (Some(1), 7001)])
                    .unwrap();
                Sale { second: second + noise.i64(-500..5), customer, note: noise.u32(..), cents }
            };
            publisher.write(Vec::from_iter(noise.bool().then(|| append(&[hidden(noise)]))));
            let mut sales = Vec::new();
            for _ in 0..rng.usize(..25) {
                sales.extend(Vec::from_iter((0..noise.usize(..3)).map(|_| hidden(noise))));
                sales.push(Sale {
                    second: second - rng.i64(0..15),
                    customer: Some(rng.u8(..3)),
                    note: noise.u32(..),
                    cents: rng.i64(1..50) * 100 - 100 * i64::from(is_perturbed),
                });
            }
            let mut steps = vec![append(&sales), Step::Cover("s".into())];
            steps.extend(
                noise.bool().then(|| sql("DELETE FROM s WHERE total > 60; ERASE SUBJECT 5".into())),
            );
            steps.extend((second == 60).then(|| sql("REVOKE CONSENT ON s FROM 2".into())));
            publisher.write(steps);
            for view in ["plain", "sampled", "undated", "counts"] {
                for sql in
                    ["SELECT * FROM ?", "SELECT sum(total) FROM ? WHERE total > 20 WINDOW SIZE 30"]
                {
                    let proof = publisher.prove(&sql.replace('?', view));
                    let part = Proof::parse(&proof).unwrap().parts.remove(0);
                    let head = part.head().unwrap();
                    // All of it but the keys and their signatures.
                    received.push((
                        view,
                        second,
                        head.state.clone(),
                        head.trusted_claim().unwrap().checkpoint,
                        head.inclusion,
                        part.body.to_vec(),
                    ));
                }
            }
        }
        received
    };
    for round in 0..4 {
        let [first, second] =
            [100, 200].map(|noise| history(round, &mut seeded(round + noise), false));
        first
            .iter()
            .zip(&second)
            .for_each(|(a, b)| assert!(a == b, "round {round}: {} differs at second {}", a.0, a.1));
        assert!(
            round > 0 || first != history(round, &mut seeded(100), true),
            "a visible change does show"
        );
    }
}

#[test]
fn statistics_are_right_or_say_that_they_are_not_and_no_change_is_one_subjects() {
    const VIEW: &str = "CREATE VIEW v WITH (purpose = 'p', min_group = 2) AS SELECT note, sum(total) AS total \
        FROM TUMBLE(s, ts, INTERVAL '20 seconds') GROUP BY window_start, note; GRANT CONSENT ON s FOR 'p' FROM 9";
    let (rng, mut seen) = (&mut seeded(2), [0; 3]);
    for _ in 0..12 {
        let publisher = Publisher::new("block = 4");
        publisher.second.store(1000, Relaxed);
        // Each customer's sales are worth its own power of 100, so a total says who is in it.
        let sale = |second, customer: u8, note| Sale {
            second,
            customer: Some(customer),
            note,
            cents: 100 * 100i64.pow(customer.into()),
        };
        publisher.write(vec![
            sql(VIEW.into()),
            append(&[Sale { customer: Some(9), ..sale(100, 0, 0) }]),
        ]);
        let (mut sales, mut willing, mut last) =
            (Vec::<Sale>::new(), BTreeSet::new(), BTreeMap::new());
        for _ in 0..25 {
            let mut steps = Vec::new();
            for customer in Vec::from_iter((0..rng.usize(1..5)).map(|_| rng.u8(..4))) {
                let is_own = |sale: &Sale| sale.customer == Some(customer);
                steps.push(match rng.u8(..10) {
                    0..=2 => {
                        willing.insert(customer);
                        sql(format!("GRANT CONSENT ON s FOR 'p' FROM {customer} INCLUDING PAST"))
                    }
                    3 => {
                        willing.remove(&customer);
                        sql(format!("REVOKE CONSENT ON s FROM {customer}"))
                    }
                    4 => {
                        sales.retain(|sale| !is_own(sale) || sale.note > 0);
                        sql(format!("DELETE FROM s WHERE customer = {customer} AND note = '0'"))
                    }
                    _ => {
                        sales.push(sale(rng.i64(0..40), customer, rng.u32(..2)));
                        append(&sales[sales.len() - 1..])
                    }
                });
            }
            publisher.write(steps);

            let mut wanted = BTreeMap::<_, i64>::new();
            for sale in
                sales.iter().filter(|sale| sale.customer.is_some_and(|it| willing.contains(&it)))
            {
                let key = vec![
                    Value::Timestamp(time(sale.second / 20 * 20)),
                    Value::Text(sale.note.to_string()),
                ];
                *wanted.entry(key).or_default() += sale.cents / 100;
            }
            let differing = |a: i64, b: i64| {
                (0..4).filter(|&it| a / 100i64.pow(it) % 100 != b / 100i64.pow(it) % 100).count()
            };
            wanted.retain(|_, total| differing(*total, 0) > 1);
            let proof = publisher.prove("SELECT window_start, note, CAST(total AS INTEGER) FROM v");
            let answer = Verifier::new(publisher.lock.store().key().clone())
                .verify(&proof, None, Context::at(Timestamp::clamped(i128::MAX)))
                .unwrap();
            let figure =
                |row: &Vec<Value>| (row[..2].to_vec(), row[2].to_string().parse().unwrap());
            let got = BTreeMap::from_iter(answer.table.rows.iter().map(figure));
            let is_incomplete =
                answer.heads[0].claim.state.view.as_ref().unwrap().incomplete_before.is_some();
            assert_eq!(
                (got.len(), is_incomplete),
                (answer.table.rows.len(), got != wanted),
                "{got:?} {wanted:?}"
            );
            for (key, total) in got {
                let old = last.insert(key, total).unwrap_or(0);
                assert_ne!(differing(old, total), 1);
                seen[2] += usize::from(old != 0 && old != total);
            }
            seen[usize::from(is_incomplete)] += 1;
        }
    }
    assert!(seen.iter().all(|&count| count > 20), "{seen:?}");
}
