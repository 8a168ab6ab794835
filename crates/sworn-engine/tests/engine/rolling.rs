//! Roll-ups change no answer and no error, stay current, and are checked by mirrors.

use fastrand::Rng;
use sworn_engine::{Cause, Command, Life, Moment, Prepared, Sealed, Source, Storage};
use sworn_query::{Alteration, Rollup};
use sworn_types::codec::Writer;
use sworn_types::time::MINUTE;
use sworn_types::{Batch, Decimal, RowSet, Timestamp, Value};
use sworn_verify::{CoverKind, LayoutKind, Rejection, Root, Seed, VerifyError};

use crate::agreement::{QUERIES, fill};
use crate::copying::{check_later, rejection, sign_next};
use crate::expiring::audit;
use crate::model::{self, WIDE, pick, seeded};
use crate::stream::{
    Stream, check, declaring, fields, now, relabelled, rows_opened, uses_a_rollup,
};

const GROUPED: &[&str] = &[
    "SELECT count(*), sum(N), avg(N), min(N), max(X) FROM s WHERE B",
    "SELECT n, b, sum(N), stddev(N), count(N) FROM s WHERE B GROUP BY 1, 2",
    "SELECT x, sum(N) FILTER (WHERE B), max(T) FILTER (WHERE b), count(*) FILTER (WHERE B) FROM s GROUP BY 1",
    "SELECT sum(CASE WHEN B THEN d WHEN b THEN i ELSE N END), min(CASE WHEN B THEN i ELSE d END) FROM s",
    "SELECT N, median(N), count(DISTINCT N), sum(DISTINCT n) FROM s GROUP BY 1",
    "SELECT date_trunc('hour', t), sum(f), var_pop(w), avg(d / 3) FROM s WHERE t >= '2026-05-31 23:00' GROUP BY 1",
    "SELECT window_start, sum(N) FROM HOP(s, t, '20 minutes', '1 hour') WHERE n < N GROUP BY 1",
    "SELECT window_end, max(d) FROM TUMBLE(s, t, '1 day', 'Asia/Kolkata') WHERE t <= T GROUP BY 1",
];
const DECLARED: &[&str] = &[
    "SELECT n, x, b, sum(d), variance(f), variance(w), min(i), sum(i), min(d), max(t), max(x) FROM s GROUP BY 1, 2, 3",
    "SELECT t, n, i, d, w, f, x, b FROM s GROUP BY 1, 2, 3, 4, 5, 6, 7, 8",
    "SELECT date_trunc('minute', t), n, sum(f), var_pop(w), sum(d / 3), max(d) FROM s GROUP BY 1, 2",
    "SELECT N, B, sum(N), max(X) FROM s GROUP BY 1, 2",
];

/// Rows that are drawn from so few that every roll-up is worth having.
fn repetitive(rng: &mut Rng, count: usize) -> Vec<Vec<Value>> {
    let pool = model::rows(rng, 24);
    (0..count).map(|_| pick(rng, &pool)).collect()
}

#[test]
fn any_mix_of_rollups_gives_the_same_answers_and_errors() {
    let (rng, mut served, mut errors) = (&mut seeded(61), 0, 0);
    for _ in 0..25 {
        let mut publisher =
            Stream::create(&fields(WIDE), LayoutKind::Auto, &[], pick(rng, &[16, 32, 4096]));
        for _ in 0..2 {
            let count = rng.usize(500..900);
            publisher.add(&repetitive(rng, count));
        }
        let (plain, schema) = (publisher.prove("SELECT * FROM s"), publisher.state().schema);
        let mut random = |forms: &[&str]| {
            let (form, depth) = (pick(rng, forms), rng.u8(..3));
            fill(rng, form, depth)
        };
        let queries =
            Vec::from_iter((0..24).map(|n| random(if n < 20 { GROUPED } else { QUERIES })));

        let advised = queries.iter().filter_map(|sql| {
            let advice =
                publisher.query(&format!("EXPLAIN {sql}")).ok()?.rows.pop()?.pop()?.to_string();
            Some(advice.strip_prefix("CREATE ROLLUP")?.split_once(" AS ")?.1.to_owned())
        });
        let advised = Vec::from_iter(advised.take(10));
        advised.iter().for_each(|sql| drop(Rollup::declare(sql, &schema).unwrap()));
        let definitions = (0..5)
            .map(|_| random(DECLARED))
            .chain(advised)
            .filter(|sql| Rollup::declare(sql, &schema).is_ok());
        let definitions = Vec::from_iter(
            definitions.enumerate().map(|(n, sql)| declaring(&format!("r{n}"), &sql)),
        );
        publisher.write(definitions.into_iter().chain([Command::Cover]));
        let mut mirror = Stream::default();
        mirror.follow(&publisher).unwrap();

        for sql in &queries {
            let proof = mirror.prove(sql);
            let (rolled, scanned) = (check(&proof, sql), check(&relabelled(&plain, sql), sql));
            assert_eq!(format!("{rolled:?}"), format!("{scanned:?}"), "{sql}");
            assert!(!matches!(rolled, Err(VerifyError::Rejected(_))), "{sql}: {rolled:?}");
            served += usize::from(uses_a_rollup(&proof));
            errors += usize::from(matches!(rolled, Err(VerifyError::Failed { .. })));

            // It hashes to the signed root, so only the rule for roll-ups can stop it.
            let other = pick(rng, &queries);
            match check(&relabelled(&proof, &other), &other) {
                Err(VerifyError::Rejected(Rejection::Unjustified(_) | Rejection::Malformed(_))) => {
                }
                got => assert_eq!(
                    format!("{got:?}"),
                    format!("{:?}", mirror.query(&other)),
                    "{sql} for {other}"
                ),
            }
        }
    }
    assert!(served > 200 && errors > 15, "{served} served and {errors} errors");
}

#[test]
fn quarters_of_an_hour_serve_the_calendar_of_any_zone_and_hours_only_of_some() {
    for (minutes, zone, is_served) in [
        (15, "Australia/Lord_Howe", true),
        (60, "Australia/Lord_Howe", false),
        (60, "Pacific/Auckland", true),
    ] {
        // Both zones turn their clocks back in these two days.
        let start = Timestamp::parse("2026-04-04").unwrap().nanos();
        let row = |n| vec![Value::Timestamp(Timestamp::clamped(start + n * MINUTE))];
        let mut stream = Stream::create(&fields("t timestamp"), LayoutKind::Auto, &[], 4096);
        stream.add(&Vec::from_iter((0..2880).map(row)));
        let rollup =
            format!("SELECT bucket(t, INTERVAL '{minutes} minutes'), count(*) FROM s GROUP BY 1");
        stream.write([declaring("r", &rollup), Command::Cover]);
        for (key, from) in [
            (format!("extract(hour FROM t AT TIME ZONE '{zone}')"), "s".into()),
            (format!("date_trunc('hour', t, '{zone}')"), "s".into()),
            (format!("date_trunc('day', t, '{zone}')"), "s".into()),
            ("window_start".into(), format!("TUMBLE(s, t, '2 hours', '{zone}')")),
        ] {
            let sql = format!("SELECT {key}, count(*) FROM {from} GROUP BY 1");
            assert_eq!(uses_a_rollup(&agrees_with_a_scan(&stream, &sql)), is_served, "{sql}");
        }
    }
}

pub(crate) fn sale(n: i64) -> Vec<Value> {
    let mixed = (n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
    vec![
        Value::Timestamp(Timestamp::clamped(
            now().nanos() - 10_000 * MINUTE + i128::from(n) * MINUTE / 100,
        )),
        Value::Text(["north", "south", "a place with a long name"][mixed as usize % 3].into()),
        Value::Integer((mixed / 3 % 5) as i64),
        Value::Decimal(Decimal::new(mixed / 15 % 9000, 2)),
        Value::Integer((mixed >> 24) as i64),
    ]
}

pub(crate) fn sales(block_rows: u32, rows: i64) -> Stream {
    let fields =
        fields("t timestamp; place text; size integer; price decimal(6,2); basket integer");
    let mut stream = Stream::create(&fields, LayoutKind::Auto, &[], block_rows);
    stream.add(&Vec::from_iter((0..rows).map(sale)));
    stream
}

pub(crate) const BY_PLACE: &str =
    "SELECT place, size, count(*), stddev(price * size) FROM s GROUP BY 1, 2";
pub(crate) const REVENUE: &str = "SELECT place, sum(price * size) FROM s WHERE size > 1 GROUP BY 1";

fn agrees_with_a_scan(stream: &Stream, sql: &str) -> Vec<u8> {
    let proof = stream.prove(sql);
    assert_eq!(
        check(&proof, sql),
        check(&relabelled(&stream.prove("SELECT * FROM s"), sql), sql),
        "{sql}"
    );
    proof
}

#[test]
fn one_rollup_serves_each_kind_of_question_with_no_row() {
    let mut stream = sales(32, 5000);
    stream.write([declaring("r", BY_PLACE), Command::Cover]);
    for sql in [
        REVENUE,
        "SELECT upper(place), avg(price * size) FILTER (WHERE size = 2) FROM s GROUP BY 1",
        "SELECT sum(CASE WHEN place LIKE '%th' THEN price * size ELSE 0 END), variance(price * size) FROM s",
        "SELECT place, median(size), count(DISTINCT size / 2), max(size) FROM s WHERE t > '2020-01-01' GROUP BY 1",
    ] {
        let proof = agrees_with_a_scan(&stream, sql);
        assert!(uses_a_rollup(&proof) && rows_opened(&proof) == 0, "{sql}");
    }
    for sql in [
        "SELECT place, first(size) FROM s GROUP BY 1",
        "SELECT place, sum(price * price) FROM s GROUP BY 1",
    ] {
        assert!(!uses_a_rollup(&agrees_with_a_scan(&stream, sql)), "{sql}");
    }
}

#[test]
fn a_rollup_follows_writes_erasure_expiry_and_wider_types() {
    let (mut publisher, mut mirror) = (sales(32, 3000), Stream::default());
    publisher.write([declaring("r", BY_PLACE)]);
    let wider = fields("t timestamp; size decimal(9,1)");
    let types = Vec::from_iter(wider.iter().map(|field| field.ty));
    for change in [
        publisher.appending(&Vec::from_iter((3000..4321).map(sale))),
        Command::Remove(RowSet::from_iter([7, 2000, 4300]), Cause::Erasure),
        Command::Append(wider.clone(), Batch::from_rows(&types, &[]).unwrap()),
        Command::Alter(Alteration::Set("retention".into(), Some("3500".into()))),
    ] {
        publisher.write([change, Command::Tick]);
        agrees_with_a_scan(&publisher, REVENUE);
        publisher.write([Command::Cover]);
        mirror.follow(&publisher).unwrap();
        let proof = agrees_with_a_scan(&mirror, REVENUE);
        assert!(uses_a_rollup(&proof) && rows_opened(&proof) < 512);
        assert_eq!(mirror.storage.counts(), publisher.storage.counts());
        audit(&publisher);
    }

    let blobs = publisher.storage.counts()[1];
    publisher.write([Command::Alter(Alteration::Rollup("R".into(), None))]);
    mirror.follow(&publisher).unwrap();
    assert!(
        mirror.storage.counts()[1] < blobs && !uses_a_rollup(&agrees_with_a_scan(&mirror, REVENUE))
    );
}

#[test]
fn an_erased_value_leaves_every_dictionary_rollup_and_cover() {
    let mut stream = sales(32, 3000);
    stream.set(&["index = place"]);
    stream.write([declaring("r", BY_PLACE)]);
    stream.add(&[[&sale(0)[..1], &[Value::Text("0canary".into())], &sale(0)[2..]].concat()]);
    let holds_it = |stream: &Stream| {
        let state = stream.state();
        let (sealed, mut found) = (Sealed { state: &state, source: &stream.storage }, 0);
        for address in (0..8)
            .flat_map(|level| (0..100).map(move |index| sworn_verify::Address { level, index }))
        {
            let covers = sealed.find_node(address).unwrap().map_or(Vec::new(), |node| node.covers);
            for kind in covers.iter().map(|cover| Some(&cover.kind)).chain([None]) {
                let blob = stream
                    .storage
                    .blob(address, kind)
                    .unwrap()
                    .map(|it| it.value.read(0..it.value.size()).unwrap());
                found += usize::from(
                    blob.is_some_and(|blob| blob.windows(7).any(|it| it == b"0canary")),
                );
            }
        }
        found
    };
    assert!(holds_it(&stream) > 3);
    stream.write([Command::Remove(RowSet::from_iter([3000]), Cause::Erasure)]);
    assert_eq!(holds_it(&stream), 0);
    stream.write([Command::Cover]);
    assert_eq!(holds_it(&stream), 0);
}

/// Such a cover would let a publisher give two readers different answers from one state.
#[test]
fn a_mirror_refuses_a_rollup_or_a_sorted_cover_that_disagrees_with_the_rows() {
    let of = |rows: &[Vec<Value>]| {
        let mut stream = sales(4096, 0);
        stream.set(&["index = price"]);
        stream.write([declaring("r", BY_PLACE)]);
        stream.add(rows);
        stream
    };
    let mut rows = Vec::from_iter((0..2000).map(sale));
    let honest = of(&rows);
    rows[77][3] = Value::Decimal(Decimal::new(1, 2));
    let other = of(&rows);

    let (state, other_state) = (honest.state(), other.state());
    let address = state.root.as_ref().unwrap().address;
    let covers =
        Sealed { state: &other_state, source: &other.storage }.node(address).unwrap().covers;
    assert!(
        covers.iter().any(|cover| matches!(cover.kind, CoverKind::Sorted(_))) && covers.len() > 2
    );
    for (place, cover) in covers.into_iter().enumerate().filter(|(_, cover)| cover.is_built()) {
        let (mut liar, mut state) = (honest.clone(), state.clone());
        let blob = other.storage.blob(address, Some(&cover.kind)).unwrap().unwrap().value;
        liar.storage
            .put_blob(address, Some(&cover.kind), blob.read(0..blob.size()).unwrap(), Life::Long)
            .unwrap();
        let mut node = Sealed { state: &state, source: &liar.storage }.node(address).unwrap();
        node.covers[place] = cover;
        liar.storage
            .put_node(address, Writer::collect(|w| node.encode(&state.schema, w).unwrap()))
            .unwrap();
        state.root = Some(Root::new(
            address,
            node.commitment(address, &state.schema).unwrap(),
            state.schema.types(),
        ));
        sign_next(&mut liar, &state);
        assert_eq!(rejection(Stream::default().follow(&liar)), Rejection::Inconsistent("cover"));

        let mut hurried = Stream { postpones: true, ..Stream::default() };
        hurried.follow(&liar).unwrap();
        assert_eq!(hurried.query(REVENUE), honest.query(REVENUE));
        assert_eq!(rejection(check_later(&mut hurried, address)), Rejection::Inconsistent("cover"));
    }
}

#[test]
fn a_definition_that_cannot_be_kept_says_why() {
    let schema = sales(32, 0).state().schema;
    for (sql, why) in [
        ("SELECT place FROM s", "needs GROUP BY"),
        ("SELECT count(*) FROM s WHERE size > 1", "has no WHERE"),
        ("SELECT last(price) FROM s", "order of rows"),
        ("SELECT _seq, count(*) FROM s GROUP BY 1", "cannot use _seq"),
        ("SELECT sum(cost) FROM s", "no column named"),
        ("SELECT place, count(*) FROM s GROUP BY 1 LIMIT 3", "all its groups"),
    ] {
        let error = Rollup::declare(sql, &schema).unwrap_err().to_string();
        assert!(error.contains(why), "{sql}: {error}");
    }
    let sql = "SELECT lower(a.place), median(size), count(*) FILTER (WHERE place = 'x') FROM s a GROUP BY 1";
    assert_eq!(
        Rollup::declare(sql, &schema).unwrap().to_sql("s"),
        "SELECT place, size, count(*), count(CASE WHEN place = 'x' THEN 1 END) FROM s GROUP BY 1, 2"
    );
}

#[test]
fn a_rollup_is_not_attached_after_as_many_rows_have_come_as_have_expired() {
    let mut stream = sales(64, 3000);
    stream.write([Command::Alter(Alteration::Set("retention".into(), Some("3000 rows".into())))]);
    stream.write([declaring("r", BY_PLACE)]);
    let sealed = Sealed { state: &stream.state(), source: &stream.storage };
    let later = Timestamp::clamped(now().nanos() + MINUTE);
    let prepared =
        Prepared::build(sealed, Moment { now: later, seed: Seed([9; 32]) }).unwrap().unwrap();

    let (fields, types) = (stream.state().inputs(), stream.state().schema.types()[1..].to_vec());
    let rows = Batch::from_rows(&types, &[sale(3000)]).unwrap();
    stream.write([Command::Append(fields, rows), Command::Tick]);
    assert_eq!(stream.state().row_count(), 3000);
    stream.write([Command::Attach(prepared)]);
    agrees_with_a_scan(&stream, REVENUE);
    Stream::default().follow(&stream).unwrap();
}

#[test]
fn no_rollup_uses_row_numbers_which_a_partition_stores_otherwise() {
    let schema = sales(64, 1).state().schema;
    for sql in ["_seq", "\"_seq\"", "_seq % 2", "size + _seq"] {
        let keyed = Rollup { keys: vec![sql.into()], measures: Vec::new() };
        assert!(keyed.bind(&schema).is_err() && !keyed.is_learnable(&schema), "{sql}");
        for query in
            [format!("SELECT max({sql}) FROM s"), format!("SELECT {sql} FROM s GROUP BY 1")]
        {
            assert!(Rollup::declare(&query, &schema).unwrap_err().to_string().contains("_seq"));
        }
    }
}

#[test]
fn an_error_is_that_of_a_term_which_failed_whichever_pages_were_sent() {
    let mut stream = Stream::create(
        &fields("t timestamp; x integer; y integer; c text"),
        LayoutKind::Auto,
        &[],
        64,
    );
    stream.add(&[2, 0].map(|y| {
        vec![Value::Null, Value::Integer(y + 1), Value::Integer(y), Value::Text("us".into())]
    }));
    let sql = "SELECT count(*) FROM s WHERE (x >= 0 OR 1 / y > 0) AND CAST(c AS BIGINT) > 0";
    let error = check(&agrees_with_a_scan(&stream, sql), sql).unwrap_err().to_string();
    assert!(error.contains("cannot convert"), "{error}");
}
