//! Accuracy, faithful representation and the quality of service.

use rustix::process::Signal;
use sworn_client::{Client, Producer, Value};
use sworn_store::{Delivery, Sealing, Store, User, WriteLock};

use super::shop;
use crate::scene::{COUNT, Run, Scene, eventually, sales};

#[test]
fn p07_an_answer_states_its_delay_and_its_sampling_rate() {
    let scene = Scene::new();
    scene.write("sales.csv", sales(20_000));
    scene.ingest("--public");
    scene.sql("ALTER STREAM sales SET (purposes = 'p'); CREATE VIEW tenth WITH (purpose = 'p', max_sample = 0.1) AS SELECT * FROM sales; GRANT SELECT ON tenth TO PUBLIC").ok();
    let publisher = scene.start("serve --data pub");
    scene.ask(&publisher.url, COUNT).says("accuracy: delay ").says(" s, sampling rate 100%\n");
    let run = scene
        .ask(&publisher.url, "SELECT count(*), max(total) FROM tenth")
        .says("sampling rate 10% or more; count, sum and avg are estimates");
    assert!(run.out.starts_with("count,max,count_margin\n"), "{run:?}");

    let client =
        Client::builder(scene.key().parse().unwrap()).server(&publisher.url).build().unwrap();
    let answer = client.query("SELECT count(*), sum(_weight) FROM tenth").unwrap();
    assert!(answer.quality().is_estimate() && answer.quality().sampling_rate() == 0.1);
    // Five standard errors of a binomial count.
    assert!(
        matches!(answer.rows().next().unwrap().get(0), Some(Value::Integer(count)) if (count - 20_000).abs() < 2200),
        "{answer:?}"
    );
    let plain = scene.ask(&publisher.url, "SELECT count(*) FROM tenth").ok().out;
    for wrapped in ["SELECT * FROM tenth", "SELECT * FROM tenth LIMIT 1000000"] {
        let sql = format!("SELECT count(*) FROM ({wrapped}) q");
        assert_eq!(scene.ask(&publisher.url, &sql).ok().out, plain, "{sql}");
    }
    for join in [
        "SELECT count(*) FROM tenth JOIN sales USING (ts)",
        "SELECT count(*) FROM sales WHERE ts IN (SELECT ts FROM tenth)",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT 2 FROM r, tenth) SELECT * FROM r",
    ] {
        scene.ask(&publisher.url, join).fails(5, "rule faithful_join");
    }
}

#[test]
fn p11_estimates_are_unbiased_and_their_margins_hold_as_often_as_they_say() {
    const GROUPS: usize = 200;
    let scene = Scene::new();
    scene.sql("CREATE STREAM s (g INTEGER, x INTEGER) WITH (overload = 'sample')").ok();
    let (store, draws) =
        (Store::open(&scene.path("pub")).unwrap(), std::sync::atomic::AtomicU8::new(0));
    let seed =
        move || sworn_verify::Seed([draws.fetch_add(1, std::sync::atomic::Ordering::Relaxed); 32]);
    let lock = WriteLock::try_take(&store).unwrap().unwrap().with_moments(move || {
        sworn_engine::Moment { now: std::time::SystemTime::now().into(), seed: seed() }
    });
    // The rows that are shed hardest have the greatest values, so an estimate without weights would be far off.
    for (rate, least) in [(1.0, 0), (0.5, 100), (0.125, 1000)] {
        let column = |word: &dyn Fn(usize) -> usize| {
            sworn_types::Column::from_words(
                sworn_types::Type::Integer,
                (0..GROUPS * 400).map(|row| word(row) as i64).collect(),
            )
        };
        let rows = sworn_types::Batch::new(vec![
            column(&|row| row % GROUPS),
            column(&|row| least + row / GROUPS),
        ]);
        let fields =
            ["g", "x"].map(|name| sworn_types::Field::new(name, sworn_types::Type::Integer)).into();
        let mut sealing = Sealing::begin(&lock).unwrap();
        sealing
            .deliver(&Delivery {
                notes: Default::default(),
                refuses_erased: false,
                stream: "s".into(),
                user: User::owner(),
                fields,
                batches: vec![rows],
                key: None,
                bookmark: None,
                rate,
            })
            .unwrap();
        sealing.commit().unwrap();
    }
    drop(lock);
    let rows = scene.own("SELECT count(*), sum(x), avg(x) FROM s GROUP BY g");
    let rows = Vec::from_iter(
        rows.split(' ')
            .map(|row| Vec::from_iter(row.split(',').map(|cell| cell.parse::<f64>().unwrap()))),
    );
    let mean = 1100.0 / 3.0 + 199.5;
    for (place, truth) in [1200.0, 1200.0 * mean, mean].into_iter().enumerate() {
        let held = rows.iter().filter(|row| (row[place] - truth).abs() <= row[place + 3]).count();
        let bias = rows.iter().map(|row| row[place] / truth - 1.0).sum::<f64>() / GROUPS as f64;
        assert!((180..=198).contains(&held) && bias.abs() < 0.02, "{place}: {held} {bias}");
    }
}

#[test]
fn p11_an_overloaded_server_sheds_only_where_it_may_and_a_thin_view_is_held_back() {
    let scene = Scene::new();
    let stream = |name: &str, overload: &str| {
        format!(
            "CREATE STREAM {name} (ts TIMESTAMP, item TEXT, total DECIMAL(9, 2)) WITH (overload = '{overload}', purposes = 'p', block = 65536, max_delay = '3 s')"
        )
    };
    let view =
        "CREATE VIEW whole WITH (purpose = 'p', min_sample = 0.9) AS SELECT ts, total FROM a";
    let script = [
        &stream("a", "sample"),
        &stream("b", "sample"),
        &stream("strict", "push_back"),
        view,
        "CREATE USER root SUPERUSER",
    ]
    .join("; ");
    let token = scene.sql(&script).ok().out;
    let publisher = scene.start("serve --data pub --max-queue 1");
    let producer = &Producer::new(&publisher.url, &token).unwrap();
    let receipts = std::thread::scope(|scope| {
        // This waits in the queue for its stream's longest delay, and fills more than half of it.
        let first = scope.spawn(|| producer.send("a", sales(17_500).as_bytes()));
        assert!(eventually(|| publisher.metric("queue_bytes") > 550_000));
        let rest = ["a", "b", "strict"]
            .map(|name| scope.spawn(move || producer.send(name, sales(400).as_bytes())));
        Vec::from_iter(
            [first]
                .into_iter()
                .chain(rest)
                .map(|thread| thread.join().unwrap().unwrap().left_out()),
        )
    });
    assert!(
        receipts[0] == 0 && receipts[1] > 100 && receipts[2] > 100 && receipts[3] == 0,
        "{receipts:?}"
    );
    for name in ["a", "b"] {
        assert!(
            scene
                .own(&format!("SELECT DISTINCT _weight FROM {name} WHERE _weight > 1"))
                .parse::<u8>()
                .unwrap()
                .is_power_of_two()
        );
    }

    scene
        .query("SELECT count(*) FROM whole", "--data pub")
        .fails(5, "rule min_sample: whole is held back");
    scene.sql("ALTER STREAM a RESET (max_delay)").ok();
    producer.send("a", sales(10).as_bytes()).unwrap();
    let refused = scene.query("SELECT count(*) FROM whole", "--data pub").err;
    let offer = refused.lines().last().unwrap();
    assert_eq!(
        scene.own(offer),
        format!("{},0", offer.strip_prefix("SELECT count(*) FROM whole WINDOW SIZE ").unwrap())
    );
    scene
        .query("SELECT count(*) FROM b WITH (min_sample = 1)", "--data pub")
        .fails(5, "WITH (min_sample = 0.");
}

#[test]
fn p12_admission_weighs_promises_and_quotas_and_a_missed_promise_is_told() {
    let scene = shop(", max_delay = '1 second'");
    scene.sql("CREATE VIEW v WITH (purpose = 'essential.service') AS SELECT ts, total FROM sales; GRANT SELECT ON v TO PUBLIC").ok();
    scene.sell("a 1");
    let publisher = scene.start("serve --data pub");
    let ask =
        |promise: &str| scene.ask(&publisher.url, &format!("SELECT total FROM v WITH ({promise})"));
    ask("max_delay = '1 minute', min_sample = 1").ok();
    ask("max_delay = '10 ms'")
        .fails(5, "rule max_delay: the least delay that can be promised now is 3");
    ask("speed = 3").fails(2, "a query can ask for");

    let lab =
        scene.reader("CREATE USER lab WITH (max_queries = 3, max_watches = 1)", &publisher.url);
    let watch = |flags: &str, rest: &str| {
        let mut command = scene.command(&format!("watch {flags}"));
        command.arg(format!("SELECT total FROM v WINDOW SIZE 1, SLIDE EVERY {rest}"));
        command
    };
    let watcher = scene.spawn(&mut watch(&lab, "1"));
    watcher.wait_for_log("verified");
    Run::of(&mut watch(&lab, "2")).fails(5, "rule max_watches");
    assert_eq!([0; 3].map(|_| scene.query("SELECT total FROM v", &lab).code), [0, 0, 5]);
    scene.sql("ALTER USER lab RESET (max_queries)").ok();
    scene.query("SELECT total FROM v", &lab).ok();

    let mirror = scene.mirror("mir", &publisher.url);
    let watcher = scene.spawn(&mut watch(
        &format!("--server {} --key {}", mirror.url, scene.key()),
        "1 WITH (max_delay = '3 seconds')",
    ));
    watcher.wait_for_log("verified");
    publisher.signal(Signal::STOP);
    watcher.wait_for_log("warning: the promise of max_delay is missed");
    scene
        .ask(&mirror.url, "SELECT total FROM v WITH (max_delay = '4 seconds')")
        .says("the promise of max_delay is missed");
}
