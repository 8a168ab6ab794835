//! Every update of a continuous query is the one-shot answer for its window.

use std::collections::BTreeMap;

use fastrand::Rng;
use sworn_engine::{Cause, Command, prove_step};
use sworn_query::Query;
use sworn_types::time::SECOND;
use sworn_types::{Timestamp, Value};
use sworn_verify::watch::{Request, Update, UpdateKind, Watch};
use sworn_verify::{LayoutKind, Rejection, Shortfall, Verifier, VerifyError};

use crate::model::{self, Row, WIDE, pick, seeded};
use crate::scan::literal;
use crate::stream::{Stream, end_of_time, fields, key, now, signer};

/// `{a}` and `{b}` are windowed sources, `{size}` is any `WINDOW SIZE`, and `{pair}` keeps a
/// join within one window.
const QUERIES: &[&str] = &[
    "SELECT count(*), min(i), max(x), sum(w), avg(f) FROM {a} WHERE true {size}",
    "SELECT n, sum(d), first(i), last(x), count(DISTINCT x) FROM {a} WHERE i > 100 GROUP BY n {size}",
    "SELECT b, median(n), stddev(d) FROM {a} WHERE true GROUP BY b HAVING count(*) > 2 {size}",
    "SELECT DISTINCT x FROM {a} WHERE n < 3 {size}",
    "SELECT _seq, x FROM {a} WHERE true {size} ORDER BY d DESC LIMIT 3",
    "SELECT _seq, d FROM {a} WHERE n <> 1 {size}",
    "SELECT _seq, x, t FROM {a} WHERE true {size}",
    "SELECT a.n, count(*), max(b.i) FROM {a} LEFT JOIN {b} ON a.n = b.n + 3 {pair} WHERE true GROUP BY 1 {size}",
    "SELECT a._seq, b._seq FROM {a} FULL JOIN {b} ON a.i = b.d * 10 {pair} WHERE true {size}",
    "SELECT max(n) FROM {a} WHERE true {size} UNION ALL SELECT count(*) FROM {b} WHERE b {size}",
];

struct Case {
    form: &'static str,
    is_sliding: bool,
    column: &'static str,
    slide: String,
    size: String,
}

impl Case {
    fn new(rng: &mut Rng) -> Self {
        let (slide, size) = pick(rng, &[(10, 10), (5, 20), (7, 16), (12, 5), (1, 9)]);
        let column = pick(rng, &["t", "t", "_seq"]);
        let length =
            |n: u32| if column == "t" { format!("INTERVAL '{n} s'") } else { (3 * n).to_string() };
        Self {
            form: pick(rng, QUERIES),
            is_sliding: rng.bool(),
            column,
            slide: length(slide),
            size: length(size),
        }
    }

    fn is_plain(&self) -> bool {
        self.form.starts_with("SELECT _seq") && !self.form.contains("LIMIT")
    }

    fn fill(&self, source: &str, size: &str, pair: &str) -> String {
        let sql =
            self.form.replace("{a}", &format!("{source} a")).replace("{b}", &format!("{source} b"));
        sql.replace("{size}", size).replace("{pair}", pair)
    }

    fn continuous(&self) -> String {
        let Self { column, slide, size, .. } = self;
        match self.is_sliding {
            true => self.fill("s", &format!("WINDOW SIZE {size}, SLIDE EVERY {slide}"), ""),
            false => self.fill(
                &format!("HOP(s, {column}, {slide}, {size})"),
                "",
                "AND a.window_end = b.window_end",
            ),
        }
    }

    /// The query asked once, of a stream that has only the rows which `stream` has in the window.
    fn once(&self, stream: &Stream, (start, end): &(Value, Value)) -> Vec<Row> {
        let (column, start, end) = (self.column, literal(start), literal(end));
        let rows = stream.query(&format!(
            "SELECT *, _seq FROM s WHERE {column} >= {start} AND {column} < {end}"
        ));
        let mut only =
            Stream::create(&fields(&format!("{WIDE}; seq integer")), LayoutKind::Tm, &[], 4096);
        only.add(&rows.unwrap().rows);
        only.query(&self.fill("s", "", "").replace("_seq", "seq")).unwrap().rows
    }
}

fn reply(server: &Stream, query: &Query, request: &Request) -> Vec<u8> {
    let request = Request::from_hex(&request.to_hex(), query.streams().len()).unwrap();
    prove_step(query, &request, &vec![server.held(); query.streams().len()]).unwrap()
}

/// One step, and the updates that it brings.
fn step(watch: &mut Watch, server: &Stream) -> Vec<Update> {
    let reply = reply(server, watch.query(), &watch.request());
    let step = watch.verify_reply(&reply, end_of_time());
    watch.advance(step.unwrap_or_else(|error| panic!("{error}"))).unwrap();
    std::iter::from_fn(|| watch.next_update().unwrap().map(|update| (*update).clone())).collect()
}

/// Steps until the watcher would rather wait.
pub(crate) fn catch_up(watch: &mut Watch, server: &Stream) -> Vec<Update> {
    let mut updates = step(watch, server);
    while watch.request().until.is_none() {
        updates.extend(step(watch, server));
    }
    updates.extend(step(watch, server));
    updates
}

/// Rows from about the publisher's present. A few are late, very late, undated or far ahead.
pub(crate) fn arrivals(rng: &mut Rng, publisher: &mut Stream) -> Vec<Row> {
    publisher.elapsed += i128::from(pick(rng, &[1, 3, 8, 40])) * SECOND;
    let count = rng.usize(..25);
    let mut rows = model::rows(rng, count);
    for row in &mut rows {
        let age = pick(rng, &[2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 30, 300, -1_000_000]) * SECOND;
        let time = now().nanos() + publisher.elapsed - age * rng.i128(0..=4) / 4;
        row[0] = if rng.u8(..30) == 0 {
            Value::Null
        } else {
            Value::Timestamp(Timestamp::clamped(time))
        };
    }
    rows
}

/// What a program makes of the updates: the answer of each window that it has been told of.
#[derive(Default)]
struct Consumer {
    windows: BTreeMap<(Value, Value), Vec<Row>>,
    newest: Option<(Value, Value)>,
    kinds: [usize; 3],
}

impl Consumer {
    fn take(&mut self, case: &Case, update: Update) -> (Value, Value) {
        let window = (update.window.start, update.window.end);
        self.kinds[update.kind as usize] += 1;
        assert_eq!(
            update.is_new,
            self.newest.as_ref() < Some(&window) && update.kind != UpdateKind::Correct
        );
        let mut rows = match (update.kind, case.is_plain(), case.is_sliding) {
            (UpdateKind::Insert, true, true) => {
                self.windows.pop_last().map_or(Vec::new(), |(_, rows)| rows)
            }
            (UpdateKind::Correct, true, true) if self.newest.as_ref() != Some(&window) => {
                return window;
            }
            (UpdateKind::Correct, true, _) => self.windows.remove(&window).unwrap_or_default(),
            (UpdateKind::Reset, true, true) => {
                self.windows.pop_last().map(|_| Vec::new()).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        for deleted in update.deleted {
            rows.remove(rows.iter().position(|row| *row == deleted).unwrap());
        }
        rows.extend(update.table.rows);
        if case.is_plain() {
            rows.sort();
        }
        self.newest = self.newest.take().max(update.is_new.then(|| window.clone()));
        self.windows.insert(window.clone(), rows);
        window
    }
}

fn follow(
    seed: u64,
    retentions: &[&[&str]],
    erases: bool,
    check: impl Fn(&Case, &Stream, &Consumer, bool),
) -> [usize; 3] {
    let (rng, mut kinds) = (&mut seeded(seed), [0; 3]);
    for _ in 0..60 {
        let (kind, block_rows) = (pick(rng, &LayoutKind::ALL), pick(rng, &[5, 32, 4096]));
        let (mut publisher, mut mirror) =
            (Stream::create(&fields(WIDE), kind, &["i"], block_rows), Stream::default());
        publisher.set(
            &[pick(rng, retentions), pick(rng, &[&[][..], &["lateness = 3s", "idle = 5s"]])]
                .concat(),
        );
        let (case, from_start, joins_at) = (Case::new(rng), rng.bool(), rng.usize(..8));
        let (sql, mut consumer) = (case.continuous(), Consumer::default());
        let query = Query::continuous(&sql).unwrap_or_else(|error| panic!("{error}"));
        let mut watch = Watch::new(query, Verifier::new(key()), from_start)
            .with_page_rows(pick(rng, &[9, 1000, 1000]));
        for round in 0..16 {
            let rows = arrivals(rng, &mut publisher);
            publisher.write([publisher.appending(&rows), Command::Tick, Command::Cover]);
            if erases && rng.bool() {
                let end = publisher.state().rows.end;
                let doomed = (0..3).map(|_| rng.u64(..=end)).collect();
                publisher.write([Command::Remove(doomed, Cause::Erasure)]);
            }
            if round < joins_at || round < 15 && rng.u8(..4) == 0 {
                continue;
            }
            mirror.follow(&publisher).unwrap();
            let updates = catch_up(&mut watch, if rng.bool() { &mirror } else { &publisher });
            let mut told =
                Vec::from_iter(updates.into_iter().map(|update| consumer.take(&case, update)));
            told.retain(|window| consumer.windows.contains_key(window));
            for window in told.iter().rev().take(4) {
                // An earlier part of a plain answer may have expired since it was given.
                if !case.is_plain() || retentions.len() == 1 || case.is_sliding {
                    assert_eq!(
                        consumer.windows[window],
                        case.once(&publisher, window),
                        "{sql}\n{window:?}"
                    );
                }
            }
        }
        check(&case, &publisher, &consumer, from_start);
        kinds = std::array::from_fn(|kind| kinds[kind] + consumer.kinds[kind]);
    }
    kinds
}

#[test]
fn every_window_ends_up_as_its_one_shot_answer_and_none_is_lost() {
    let kinds = follow(11, &[&[]], false, |case, publisher, consumer, from_start| {
        for (window, rows) in &consumer.windows {
            assert_eq!(*rows, case.once(publisher, window), "{}\n{window:?}", case.continuous());
        }
        if case.is_plain() && case.is_sliding
            || case.form.matches("WHERE true").count() != 1
            || case.form.contains("UNION")
        {
            return;
        }
        let Case { column, slide, size, .. } = case;
        let state = publisher.state();
        let closed = if *column == "t" {
            Value::Timestamp(state.watermark.unwrap())
        } else {
            Value::Integer(state.rows.end as i64)
        };
        let sql = format!(
            "SELECT DISTINCT window_start, window_end FROM HOP(s, {column}, {slide}, {size}) WHERE window_end <= {}",
            literal(&closed)
        );
        for row in publisher.query(&sql).unwrap().rows {
            let window = (row[0].clone(), row[1].clone());
            let is_owed =
                from_start || consumer.windows.keys().next().is_some_and(|first| *first <= window);
            assert!(
                !is_owed || consumer.windows.contains_key(&window),
                "{}\n{window:?}",
                case.continuous()
            );
        }
    });
    assert!(kinds[0] > 500 && kinds[1] > 100 && kinds[2] == 0, "{kinds:?}");
}

#[test]
fn every_window_that_was_told_of_ends_up_right_after_erasures() {
    let kinds = follow(13, &[&[]], true, |case, publisher, consumer, _| {
        for (window, rows) in &consumer.windows {
            assert_eq!(*rows, case.once(publisher, window), "{}\n{window:?}", case.continuous());
        }
    });
    assert!(kinds.iter().all(|&count| count > 100), "{kinds:?}");
}

#[test]
fn an_erasure_corrects_only_the_windows_that_it_changed() {
    let (mut stream, mut watch) = watched("SELECT sum(n) FROM TUMBLE(s, t, INTERVAL '1 s')");
    stream.add(&timed(&[-3000, -3000, -1500, 1, 2]));
    assert_eq!(told(&mut watch, &stream), "Insert -6000; Insert -1500; Insert 1");
    stream.write([Command::Remove([0].into_iter().collect(), Cause::Erasure)]);
    assert_eq!(told(&mut watch, &stream), "Reset 1; Correct -3000");
}

#[test]
fn a_watcher_is_told_once_why_the_last_window_of_a_quiet_feed_stays_open() {
    let (mut stream, mut watch) = watched("SELECT sum(n) FROM TUMBLE(s, t, INTERVAL '10 s')");
    stream.add(&timed(&[3599, 3600]));
    let mut warning = |elapsed: i128| {
        let now = Timestamp::clamped(now().nanos() + elapsed * SECOND);
        stream.head = stream.head.take().map(|it| signer().heartbeat(it, now).unwrap());
        catch_up(&mut watch, &stream);
        watch.next_warning()
    };
    assert_eq!(warning(3609), None);
    assert!(warning(3612).unwrap().contains("to 2026-06-01T01:00:10Z is still open"));
    assert_eq!(warning(3620), None);
}

#[test]
fn updates_stay_right_while_rows_expire() {
    let retentions: [&[&str]; 4] = [
        &["retention = 30"],
        &["retention = 70"],
        &["retention = 25s"],
        &["retention = 60s", "retention_by = event"],
    ];
    let kinds = follow(12, &retentions, false, |_, _, _, _| {});
    assert!(kinds.iter().all(|&count| count > 50), "{kinds:?}");
}

pub(crate) fn timed(seconds: &[i128]) -> Vec<Row> {
    let row = |second: &i128| {
        vec![
            Value::Timestamp(Timestamp::clamped(now().nanos() + second * SECOND)),
            Value::Integer(*second as i64),
        ]
    };
    seconds.iter().map(row).collect()
}

/// A stream whose wall clock is an hour on, and a watcher of it from the start.
pub(crate) fn watched(sql: &str) -> (Stream, Watch) {
    let mut stream = Stream::create(&fields("t timestamp; n integer"), LayoutKind::Auto, &[], 64);
    stream.elapsed = 3600 * SECOND;
    (stream, Watch::new(Query::continuous(sql).unwrap(), Verifier::new(key()), true))
}

pub(crate) fn told(watch: &mut Watch, stream: &Stream) -> String {
    let line = |update: Update| {
        format!(
            "{:?} {}",
            update.kind,
            Vec::from_iter(update.table.rows.concat().iter().map(Value::to_string)).join(",")
        )
    };
    Vec::from_iter(catch_up(watch, stream).into_iter().map(line)).join("; ")
}

#[test]
fn a_window_closes_after_its_lateness_and_not_for_a_row_from_the_future() {
    let (mut stream, mut watch) = watched("SELECT sum(n) FROM TUMBLE(s, t, INTERVAL '10 s')");
    stream.set(&["lateness = 5s"]);
    for (seconds, expected) in
        [(&[1, 14, 999_999][..], ""), (&[2], ""), (&[15], "Insert 3"), (&[4], "Correct 7")]
    {
        stream.add(&timed(seconds));
        assert_eq!(told(&mut watch, &stream), expected);
    }
    stream.set(&["idle = 1 minute"]);
    for (wait, expected) in [(59, ""), (1, "Insert 29")] {
        stream.elapsed += wait * SECOND;
        stream.write([stream.appending(&timed(&[999_999])), Command::Tick]);
        assert_eq!(told(&mut watch, &stream), expected);
    }
}

#[test]
fn an_amendment_brings_a_marked_answer_that_says_what_it_lacks() {
    let (mut stream, mut watch) = watched("SELECT count(*) FROM s WINDOW SIZE 4, SLIDE EVERY 2");
    stream.add(&timed(&[1, 2, 3, 4, 5, 6]));
    let shortfalls = |updates: Vec<Update>| {
        Vec::from_iter(updates.iter().map(|update| (update.kind, update.shortfall)))
    };
    let insert = (UpdateKind::Insert, None);
    assert_eq!(
        shortfalls(catch_up(&mut watch, &stream)),
        [(UpdateKind::Insert, Some(Shortfall::BeforeCollection)), insert, insert]
    );
    for (retention, expected) in [
        ("retention = 4", vec![]),
        ("retention = 3", vec![(UpdateKind::Reset, Some(Shortfall::Expired))]),
    ] {
        stream.set(&[retention]);
        stream.write([Command::Tick]);
        assert_eq!(shortfalls(catch_up(&mut watch, &stream)), expected);
    }
}

#[test]
fn a_long_run_of_empty_windows_is_passed_over() {
    let (mut stream, mut watch) =
        watched("SELECT count(*) FROM s WINDOW SIZE INTERVAL '1 s', SLIDE EVERY INTERVAL '1 s'");
    stream.add(&timed(&[-1_000_000_000, 0, 2, 3]));
    assert_eq!(told(&mut watch, &stream), "Insert 1; Insert 0; Insert 1; Insert 0; Insert 1");
}

#[test]
fn what_may_depend_on_the_window_is_computed_for_each() {
    let (mut stream, mut watch) = watched(
        "SELECT sum(extract(epoch FROM window_end - t)) FROM HOP(s, t, '5 s', '10 s') WHERE t > window_start GROUP BY window_end",
    );
    stream.add(&timed(&[0, 1, 6, 20]));
    assert_eq!(told(&mut watch, &stream), "Insert 9; Insert 13; Insert 9");
}

#[test]
fn a_day_in_a_zone_has_as_many_hours_as_its_clocks_give_it() {
    for from in [
        "TUMBLE(s, t, '1 day', 'Europe/London')",
        "s WINDOW SIZE INTERVAL '1 day', SLIDE EVERY INTERVAL '1 day' AT TIME ZONE 'Europe/London'",
    ] {
        let (mut stream, mut watch) = watched(&format!("SELECT count(*) FROM {from}"));
        let start = (Timestamp::parse("2026-03-28").unwrap().nanos() - now().nanos()) / SECOND;
        stream.add(&timed(&Vec::from_iter((0..80).map(|hour| start + 3600 * hour))));
        assert_eq!(told(&mut watch, &stream), "Insert 24; Insert 23; Insert 24");
    }
}

#[test]
fn windows_of_local_hours_and_of_months_follow_the_calendar() {
    for (size, first, hours, wanted) in [
        ("'6 hours', 'Europe/London'", "2026-03-28 18:00", 18, "Insert 6; Insert 5; Insert 6"),
        ("'1 hour', 'Europe/London'", "2025-10-26", 4, "Insert 1; Insert 1; Insert 1"),
        ("'1 month'", "2026-02-01", 1420, "Insert 672; Insert 744"),
        ("'1 month', 'Europe/London'", "2026-02-01", 1420, "Insert 672; Insert 743"),
    ] {
        let (mut stream, mut watch) =
            watched(&format!("SELECT count(*) FROM TUMBLE(s, t, {size})"));
        let start = (Timestamp::parse(first).unwrap().nanos() - now().nanos()) / SECOND;
        stream.add(&timed(&Vec::from_iter((0..hours).map(|hour| start + 3600 * hour + 1800))));
        assert_eq!(told(&mut watch, &stream), wanted, "{size}");
    }
}

#[test]
fn an_update_does_not_grow_with_the_window_even_for_min_and_max() {
    let size = |window: u32| {
        let (mut stream, _) = watched("SELECT * FROM s");
        let sql = format!("SELECT min(n), max(n) FROM s WINDOW SIZE {window}, SLIDE EVERY 10");
        let mut watch = Watch::new(Query::continuous(&sql).unwrap(), Verifier::new(key()), false);
        stream.add(&timed(&Vec::from_iter(-5000..0)));
        catch_up(&mut watch, &stream);
        stream.add(&timed(&[0; 10]));
        reply(&stream, watch.query(), &watch.request()).len()
    };
    assert_eq!(size(1000), size(4000));
}

#[test]
fn a_step_that_leaves_out_new_rows_is_rejected() {
    let (mut stream, mut watch) = watched("SELECT n FROM s WINDOW SIZE 10, SLIDE EVERY 10");
    catch_up(&mut watch, &stream);
    stream.add(&timed(&Vec::from_iter(0..200)));
    let mut later = watch.request();
    later.page.rows[0].start += 64;
    let reply = reply(&stream, watch.query(), &later);
    let outcome = watch.verify_reply(&reply, end_of_time());
    assert!(matches!(outcome, Err(VerifyError::Rejected(Rejection::Unjustified(_)))));
    assert_eq!(catch_up(&mut watch, &stream).len(), 20);
}

#[test]
fn a_query_that_cannot_be_followed_says_why() {
    for (sql, message) in [
        ("SELECT n FROM s", "needs either WINDOW SIZE with SLIDE EVERY"),
        ("SELECT n FROM s WINDOW SIZE 5", "add SLIDE EVERY"),
        ("SELECT n FROM s WINDOW SIZE 5, SLIDE EVERY INTERVAL '1 s'", "both be rows"),
        ("SELECT n FROM TUMBLE(s, n, 5)", "only windows on t or on _seq"),
        ("SELECT n FROM TUMBLE(s, t, '1 s') WHERE t > now()", "no one value"),
        (
            "SELECT 1 FROM TUMBLE(s, t, '1 s') a JOIN TUMBLE(s, t, '1 s') b USING (n)",
            "equate the sides' window_start",
        ),
        (
            "SELECT n FROM TUMBLE(s, t, '1 s') UNION ALL SELECT n FROM TUMBLE(s, t, '2 s')",
            "the same windows",
        ),
    ] {
        let (stream, watch) = watched(sql);
        let reply = reply(&stream, watch.query(), &watch.request());
        let error = watch.verify_reply(&reply, end_of_time()).unwrap_err().to_string();
        assert!(error.contains(message), "{sql}: {error}");
    }
}
