//! What a publisher learns from queries, and what it never does.

use std::time::Duration;

use sworn_engine::{Command, Proving, Sealed, Tuning, learned_kinds};
use sworn_query::{Kept, Question, Rollup, Shape};
use sworn_verify::Seed;

use crate::rolling::{sale, sales};
use crate::stream::{Stream, rows_opened};

fn shapes(stream: &Stream, queries: &[&str]) -> Vec<(Shape, u64)> {
    let lessons = |sql: &&str| {
        Proving::new(&Question::parse(sql).unwrap(), &[stream.held()], None).unwrap().lessons
    };
    queries.iter().flat_map(lessons).filter_map(|lesson| lesson.shape).collect()
}

fn tune(stream: &mut Stream, shapes: &[(Shape, u64)], idle: Duration) {
    let sealed = Sealed { state: &stream.state(), source: &stream.storage };
    let tuning = Tuning::choose(sealed, shapes, &|_| idle, Seed([7; 32])).unwrap();
    stream.write(tuning.map(Command::Tune).into_iter().chain([Command::Cover]));
}

pub(crate) fn learn(stream: &mut Stream, queries: &[&str]) {
    tune(stream, &shapes(stream, queries), Duration::ZERO);
}

fn learned(stream: &Stream) -> usize {
    learned_kinds(&stream.state().layout).count()
}

#[test]
fn a_shape_has_no_value_from_a_condition() {
    let stream = sales(1024, 40_000);
    for (sql, wanted) in [
        (
            "SELECT sum(e.price * (1 - size)) FROM s e WHERE size < 4 AND place = 'secret' AND t > '2020-01-01' OR size = 1",
            "SELECT size, place, t, count(*), sum(price * (1 - size)) FROM s GROUP BY 1, 2, 3",
        ),
        (
            "SELECT avg(price) FILTER (WHERE size = 3), sum(CASE WHEN place = 'secret' THEN 2 END) FROM s WHERE t > '2026-05-25 02:00'",
            "SELECT size, place, count(*), sum(price) FROM s GROUP BY 1, 2",
        ),
        (
            "SELECT place || 'secret', size > 3, sum(price * length('secret')) FROM s GROUP BY 1, 2",
            "SELECT place, size, price, count(*) FROM s GROUP BY 1, 2, 3",
        ),
        (
            "SELECT date_trunc('day', t) /* secret */, floor(price / 10), median(size) FROM s GROUP BY 1, 2",
            "SELECT date_trunc('day', t), FLOOR(price / 10), size, count(*) FROM s GROUP BY 1, 2, 3",
        ),
        (
            "SELECT place, size FROM s GROUP BY 1, 2 HAVING max(abs(price - 98765)) > 0",
            "SELECT place, size, price, count(*) FROM s GROUP BY 1, 2, 3",
        ),
        (
            "SELECT v.name, count(*) FROM s, (VALUES (1, 'a'), (2, 'b')) v(k, name) WHERE least(size, 4242) = v.k GROUP BY 1, place",
            "SELECT size, place, count(*) FROM s GROUP BY 1, 2",
        ),
        (
            "SELECT window_start, place, max(price) FROM TUMBLE(s, t, '1 hour') GROUP BY 1, 2",
            "SELECT bucket(t, INTERVAL '3600 seconds'), place, count(*), min(price), max(price) FROM s GROUP BY 1, 2",
        ),
    ] {
        let rollup = shapes(&stream, &[sql]).pop().expect(sql).0.rollup.unwrap();
        assert_eq!(rollup.to_sql("s"), wanted);
        assert!(rollup.is_learnable(&stream.state().schema), "{sql}");
    }
}

#[test]
fn what_is_learned_serves_new_constants_within_the_budget() {
    let mut stream = sales(1024, 40_000);
    let (plain, before) = (stream.clone(), stream.storage.blob_bytes());
    let asked = |place: &str, row| {
        [
            format!("SELECT size, sum(price * size) FROM s WHERE place = '{place}' GROUP BY 1"),
            format!("SELECT place, count(*) FROM s WHERE basket = {} GROUP BY 1", sale(row)[4]),
        ]
    };
    let [grouped, lookup] = asked("north", 1);
    learn(&mut stream, &[&grouped, &lookup]);
    assert_eq!(learned(&stream), 1, "a cover by basket is over a quarter of the stream");
    assert!(stream.storage.blob_bytes() < before / 4 * 5);

    stream.set(&["tuning = 100%"]);
    learn(&mut stream, &[&grouped, &lookup]);
    assert!(learned(&stream) == 2 && stream.storage.blob_bytes() < 2 * before);
    for sql in asked("south", 2) {
        assert_eq!(stream.query(&sql), plain.query(&sql));
        assert!(
            rows_opened(&stream.prove(&sql)) < 3000 && rows_opened(&plain.prove(&sql)) > 30_000,
            "{sql}"
        );
    }

    let (mut unused, mut smaller) = (stream.clone(), stream.clone());
    tune(&mut unused, &[], Duration::from_secs(30 * 24 * 3600));
    smaller.set(&["tuning = 10%"]);
    tune(&mut smaller, &[], Duration::ZERO);
    assert!(smaller.storage.blob_bytes() < before / 10 * 11);
    stream.set(&["tuning = off"]);
    assert_eq!(
        [&unused, &stream].map(|it| (learned(it), it.storage.blob_bytes())),
        [(0, before); 2]
    );
    assert!(shapes(&stream, &[&grouped]).is_empty());
}

#[test]
fn a_false_report_gets_no_text_signed() {
    let mut stream = sales(1024, 40_000);
    let keys = [
        "place = 'hello'",
        "size /* hello */",
        "size + length('hello')",
        "lpad(place, 9999999)",
        "nope",
        "size) --",
        "size > 2",
    ];
    let shape = |rollup| {
        (Shape { rollup: Some(rollup), sort_by: Some(900), columns: vec![0, 900] }, u64::MAX)
    };
    let mut false_ones =
        Vec::from(keys.map(|key| shape(Rollup { keys: vec![key.into()], measures: Vec::new() })));
    false_ones.push(shape(Rollup {
        keys: Vec::new(),
        measures: vec![("place".into(), Kept { powers: 2, ends: true })],
    }));
    tune(&mut stream, &false_ones, Duration::ZERO);
    assert_eq!(learned(&stream), 0);
}
