//! Streams of several partitions, through servers that each hold all or some.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use sworn_client::{Producer, Receipt};
use sworn_store::Store;
use sworn_verify::Retention;

use crate::hostile::answering;
use crate::scene::{COUNT, Run, Scene, Server, at, eventually, sales};

const RECENT: &str = "SELECT count(*), sum(total) FROM sales WINDOW SIZE INTERVAL '10 s'";

/// A publisher whose `sales` has four partitions, and these further options.
fn publisher(options: &str) -> (Scene, Server, Producer) {
    let (scene, token) = Scene::live(&format!(", partitions = 4, block = 16 {options}"));
    let server = scene.start("serve --data pub");
    let producer = Producer::new(&server.url, &token).unwrap();
    (scene, server, producer)
}

fn mirror(scene: &Scene, from: &Server, partitions: &str) -> Server {
    let (url, key) = (&from.url, scene.key());
    scene.start(&format!(
        "mirror --data m{partitions} --partition {partitions} --from {url} --key {key}"
    ))
}

/// Makes a write of each sale, so that the partitions take turns, and returns the last.
fn send_each(producer: &Producer, seconds: impl Iterator<Item = u32>) -> Receipt {
    Vec::from_iter(seconds.map(|n| producer.send("sales", &at([n])).unwrap())).pop().unwrap()
}

fn urls(servers: &[&Server]) -> String {
    Vec::from_iter(servers.iter().map(|server| server.url.as_str())).join(" --server ")
}

#[test]
fn answers_are_those_of_one_partition() {
    let [whole, spread, keyed] =
        ["", ", partitions = 3", ", partitions = 16, partition_by = total"].map(|options| {
            let (scene, _) = Scene::live(&format!(", block = 64 {options}"));
            for rows in [1000, 10, 333, 1] {
                scene.write("sales.csv", sales(rows));
                scene.ingest("");
            }
            scene
                .sql("DELETE FROM sales WHERE total = 7.25; ALTER STREAM sales ADD note TEXT")
                .ok();
            scene.run("check --data pub").ok();
            scene
        });
    for sql in [
        "SELECT count(*), count(DISTINCT _seq), median(total), min(ts) FROM sales",
        "SELECT item, sum(total) FROM sales WHERE total BETWEEN 5 AND 60 GROUP BY item",
        "SELECT * FROM sales ORDER BY total DESC, ts LIMIT 30",
        "SELECT window_start, count(*) FROM HOP(sales, ts, '1 minute', '3 minutes') GROUP BY 1",
        "SELECT count(*) FROM sales a JOIN sales b USING (ts, item)",
        "DESCRIBE sales",
        RECENT,
    ] {
        // Whether a partition has the rows for an automatic roll-up is up to a hash with a random key.
        let rows = |it: &Scene| it.query(sql, "--data pub").rows().replace("roll-up", "\"\"");
        assert_eq!([&spread, &keyed].map(rows), [&*rows(&whole); 2], "{sql}");
    }
    let homes = |scene: &Scene, sql| scene.query(sql, "--data pub").rows();
    assert_eq!(homes(&spread, "SELECT count(*) FROM sales GROUP BY _seq % 3"), "990 10 329");
    assert_eq!(
        homes(&keyed, "SELECT total FROM sales GROUP BY 1 HAVING count(DISTINCT _seq % 16) > 1"),
        ""
    );
    assert!(
        homes(&keyed, "SELECT count(DISTINCT _seq % 16) FROM sales").parse::<u8>().unwrap() > 8
    );
    let run = keyed.query("SHOW STREAMS", "--data pub");
    assert!(
        Some(run.rows()).is_some_and(|row| row.starts_with("sales,1329,") && row.ends_with(",16"))
    );
    assert!(keyed.query(COUNT, "--data pub").err.contains("1,329 rows in all 16 partitions"));
}

#[test]
fn what_needs_one_order_or_another_key_is_refused() {
    let (scene, _) = Scene::live(", partitions = 2, partition_by = item");
    scene.ingest("");
    for sql in ["SELECT * FROM sales WINDOW SIZE 5", "SELECT count(*) FROM TUMBLE(sales, _seq, 5)"]
    {
        scene.query(sql, "--data pub").fails(2, "the rows of 2 partitions are in no one order");
    }
    Run::of(
        scene.command("watch --data pub").arg("SELECT * FROM sales WINDOW SIZE 4, SLIDE EVERY 2"),
    )
    .fails(2, "in no one order");
    for (script, why) in [
        ("ALTER STREAM sales SET (retention = 5)", "must be an age"),
        ("ALTER STREAM sales SET (partitions = 3)", "cannot change"),
        ("ALTER STREAM sales SET (partition_by = total)", "cannot change once it has had rows"),
        ("ALTER STREAM sales SET (purposes = 'a', purposes_from = 9)", "takes only 0"),
        ("CREATE STREAM t (n INTEGER) WITH (partitions = 65)", "from 1 to 64"),
        ("CREATE STREAM t (n INTEGER) WITH (partition_by = n)", "has the option partitions"),
        ("CREATE STREAM \"t.1\" (n INTEGER)", "t.1"),
        ("DROP STREAM \"sales.1\"", "sales.1"),
        ("DELETE FROM \"sales.1\" WHERE total > 0", "sales.1"),
        ("REVOKE SELECT ON \"sales.1\" FROM PUBLIC", "sales.1"),
    ] {
        scene.sql(script).fails(2, why);
    }
    scene.run("ingest sales.csv --stream sales.1 --data pub").fails(2, "sales.1");
    scene.query("SELECT count(*) FROM \"sales.1\"", "--data pub").fails(2, "sales.1");
    assert_eq!(scene.query(COUNT, "--data pub").rows(), "1000");
}

#[test]
fn a_column_that_evolves_in_one_partition_does_in_all() {
    let (scene, _) = Scene::live(", partitions = 3, evolve = true");
    for csv in
        ["ts,total\n2026-03-01,1.5", "ts,total,a\n2026-03-01,0.125,1", "ts,b,a\n2026-03-01,x,0.5"]
    {
        scene.write("sales.csv", csv);
        scene.ingest("--new-column b");
    }
    assert_eq!(
        scene.query("SELECT total, a, b FROM sales", "--data pub").rows(),
        "1.500,, 0.125,1.0, ,0.5,x"
    );
    scene.run("check --data pub").ok();
}

#[test]
fn a_reader_gathers_partitions_and_rejects_an_answer_that_lacks_one() {
    let (scene, publisher, producer) = publisher("");
    let (low, high) = (mirror(&scene, &publisher, "0,1"), mirror(&scene, &publisher, "2,3"));
    let last = mirror(&scene, &high, "3");
    let write = send_each(&producer, (1..=6).flat_map(|n| [n * 5, n * 5 + 1]));
    let ask = |servers: &[&Server], sql| {
        scene.ask(&format!("{} --after {}", urls(servers), write.id()), sql)
    };
    assert_eq!(ask(&[&low, &high], COUNT).rows(), "12");
    assert_eq!(ask(&[&last, &high, &low], RECENT).rows(), "4,112.00");
    assert_eq!(ask(&[&low, &publisher], COUNT).rows(), "12");
    ask(&[&low], COUNT).fails(3, "withholds [2, 3] of the 4 partitions of \"sales\"");
    ask(&[&low, &last], COUNT).fails(3, "withholds [2] of the 4 partitions");

    scene
        .query(COUNT, &format!("--server {} --key {} --proof p", urls(&[&high, &low]), scene.key()))
        .ok();
    assert!(scene.run(&format!("verify p --key {}", scene.key())).ok().out.contains("12"));

    // A share whose heads are sound, and whose last body is not.
    const ALL: &str = "SELECT item FROM sales";
    let reply = high.http("POST /v1/query", ALL.as_bytes());
    let mut share =
        reply[reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4..].to_vec();
    let place = share.windows(3).rposition(|bytes| bytes == b"tea").unwrap();
    share[place] = b's';
    let with_liar = |others: &[&Server]| {
        scene.ask(&format!("{} --server {}", answering("200 OK", &share), urls(others)), ALL)
    };
    with_liar(&[&low]).fails(3, "rejected");
    let run = with_liar(&[&low, &high]);
    assert!(run.err.contains("rejected"), "{run:?}");
    assert_eq!(run.rows(), ["tea"; 12].join(" "));
}

#[test]
fn a_mirror_that_is_behind_gives_no_part_of_a_write() {
    let (scene, publisher, producer) = publisher("");
    let relay = scene.mirror("relay", &publisher.url);
    let (low, high) = (mirror(&scene, &publisher, "0,1"), mirror(&scene, &relay, "2,3"));
    let send = |first: u32| send_each(&producer, first..first + 4);
    let both = urls(&[&low, &high]);
    assert_eq!(scene.ask(&format!("{both} --after {}", send(1).id()), RECENT).rows(), "4,10.00");
    drop(relay);
    let write = send(101);
    scene.ask(&format!("{} --after {}", low.url, write.id()), COUNT).fails(3, "withholds");
    scene.ask(&both, COUNT).fails(4, "from before and after a change");
    assert_eq!(scene.ask(&urls(&[&low, &high, &publisher]), COUNT).rows(), "8");
}

#[test]
fn mirrors_answer_from_whole_writes_while_those_keep_coming() {
    let scene = Scene::new();
    let script = "CREATE STREAM ledger (account TEXT, amount INTEGER) \
                  WITH (partitions = 4, partition_by = account, purposes = 'audit'); \
                  CREATE VIEW debits WITH (purpose = 'audit') AS SELECT amount FROM ledger WHERE amount < 0; \
                  GRANT SELECT ON ledger TO PUBLIC; GRANT SELECT ON debits TO PUBLIC; \
                  CREATE USER till; GRANT INSERT ON ledger TO till";
    let token = scene.sql(script).ok().out;
    let publisher = scene.start("serve --data pub");
    let whole = scene.mirror("mir", &publisher.url);
    let chained = scene.mirror("chained", &whole.url);
    let (low, high) = (mirror(&scene, &publisher, "0,1"), mirror(&scene, &publisher, "2,3"));
    let credits = String::from_iter((0..16).map(|n| format!("a{n},{}\n", 1 << n)));
    let (batch, is_done) =
        (format!("account,amount\nbank,-65535\n{credits}"), AtomicBool::new(false));
    let producer = Producer::new(&publisher.url, token.trim()).unwrap();
    const TOTAL: &str = "SELECT sum(amount), count(*) FROM ledger";
    const SIDES: &str = "SELECT sum(amount), count(*) FROM ledger WHERE amount > 0 \
                         UNION ALL SELECT sum(amount), count(*) FROM debits";
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                producer.send("ledger", batch.as_bytes()).unwrap();
            }
        });
        let cases = [
            (whole.url.clone(), TOTAL),
            (whole.url.clone(), SIDES),
            (chained.url.clone(), SIDES),
            (urls(&[&low, &high]), TOTAL),
        ];
        let outcomes = cases.map(|(servers, sql)| {
            // A reader that remembers a later state would refuse the slower mirrors.
            let _ = std::fs::remove_dir_all(scene.path("state"));
            let (mut counts, mut totals) = (BTreeSet::new(), BTreeSet::new());
            let has_enough = eventually(|| {
                let run = scene.ask(&servers, sql);
                let rows = run.out.lines().skip(1).filter_map(|line| line.split_once(','));
                totals.insert(rows.clone().map(|it| it.0.parse().unwrap_or(0)).sum::<i64>());
                counts.extend(rows.take(1).map(|(_, count)| count.to_owned()));
                counts.len() > 5
            });
            (has_enough, totals)
        });
        is_done.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(|it| *it == (true, [0].into())), "{outcomes:?}");
    });
}

#[test]
fn a_watcher_closes_windows_though_some_partitions_get_no_rows() {
    const SQL: &str =
        "SELECT count(*), max(total) FROM TUMBLE(sales, ts, '10 s') GROUP BY window_start";
    let (scene, publisher, producer) = publisher(", partition_by = item");
    let (low, high) = (mirror(&scene, &publisher, "0,1"), mirror(&scene, &publisher, "2,3"));
    let targets = [
        "--data pub".into(),
        format!("--server {}", publisher.url),
        format!("--server {}", urls(&[&low, &high])),
    ];
    let watchers = targets.map(|target| {
        let words = format!("watch {target} --key {} --from-start --format csv", scene.key());
        scene.spawn(scene.command(&words).arg(SQL))
    });
    let mut wanted = Vec::new();
    for (seconds, line) in [
        (&[1, 5, 12][..], "2,5.00 insert"),
        (&[13, 25], "2,13.00 insert"),
        (&[19], "3,19.00 correct"),
    ] {
        producer.send("sales", &at(seconds.iter().copied())).unwrap();
        wanted.push(line);
        for watcher in &watchers {
            let brief = |line: &str| match Vec::from_iter(line.split(','))[..] {
                [count, max, _, _, op] if count != "count" => Some(format!("{count},{max} {op}")),
                _ => None,
            };
            assert!(
                eventually(|| Vec::from_iter(watcher.log().lines().filter_map(brief)) == wanted),
                "{}",
                watcher.log()
            );
        }
    }
}

#[test]
fn a_watcher_is_told_of_a_long_late_write_once_and_whole() {
    let (scene, _) = Scene::live(", partitions = 64, partition_by = item");
    let csv = |rows: &str| format!("ts,item,total\n{rows}");
    scene.write("sales.csv", csv("2024-01-01,a,0\n2024-01-02,a,0\n2024-01-04,a,0\n"));
    scene.ingest("");
    let publisher = scene.start("serve --data pub");
    let words =
        format!("watch --server {} --key {} --from-start --format csv", publisher.url, scene.key());
    let sql = "SELECT count(*), sum(total) FROM TUMBLE(sales, ts, INTERVAL '1 day') GROUP BY window_start";
    let watcher = scene.spawn(scene.command(&words).arg(sql));
    let told = || {
        let log = watcher.log();
        let lines = log.lines().filter(|line| line.contains("Z,2024-"));
        Vec::from_iter(lines.map(|line| line.split(",2024").next().unwrap().to_owned())).join(" ")
    };
    assert!(eventually(|| told() == "1,0.00 1,0.00"), "{}", watcher.log());
    // A step takes 4,096 rows of each partition.
    scene.write("sales.csv", csv(&("2024-01-01,a,1\n".repeat(9000) + "2024-01-01,b,-9000\n")));
    scene.ingest("");
    assert!(eventually(|| told().ends_with("9002,0.00")), "{}", watcher.log());
    assert_eq!(told(), "1,0.00 1,0.00 9002,0.00");
}

#[test]
fn a_later_stream_of_the_same_name_can_have_fewer_partitions() {
    let (scene, publisher, _) = publisher("");
    let mirror = scene.mirror("mir", &publisher.url);
    scene.ingest("");
    assert!(eventually(|| scene.ask(&mirror.url, COUNT).out == "count\n1000\n"));
    scene.sql("DROP STREAM sales; CREATE STREAM sales (ts TIMESTAMP, item TEXT, total DECIMAL(9, 2)) WITH (partitions = 2); GRANT SELECT ON sales TO PUBLIC").ok();
    scene.write("sales.csv", sales(7));
    let write = scene.ingest("--receipt").out;
    for server in [&publisher, &mirror] {
        assert_eq!(scene.ask(&format!("{} --after {write}", server.url), COUNT).rows(), "7");
        assert!(scene.ask(&server.url, "SHOW STREAMS").rows().starts_with("sales,7,"));
    }
}

#[test]
fn each_partition_is_reconciled_after_a_restore() {
    let (scene, publisher, producer) = publisher("");
    let low = mirror(&scene, &publisher, "0,1");
    let send = || send_each(&producer, 0..4);
    send();
    scene.run("backup backup --data pub").ok();
    scene.sql("ALTER STREAM sales SET (retention = '9 days')").ok();
    let write = send();
    scene.ask(&format!("{} --after {}", low.url, write.id()), COUNT).fails(3, "withholds");
    drop(publisher);
    std::fs::remove_dir_all(scene.path("pub")).unwrap();
    scene.copy("backup", "pub");
    scene
        .run(&format!("reconcile --data pub --mirror {}", low.url))
        .fails(1, "--new-origin: sales.2, sales.3");
    scene.run("reconcile --data pub --new-origin").fails(1, "sales are from different instants");
    scene.run("serve --data pub --listen 0").fails(1, "run `sworn reconcile` first");
    scene.run("reconcile --data pub --new-origin --keep-torn-writes").ok();
    scene.ingest("");
    assert_eq!(scene.ask(&scene.start("serve --data pub").url, COUNT).rows(), "1006");
    let logs =
        Store::open(&scene.path("pub")).unwrap().snapshot().unwrap().partitions("sales").unwrap();
    assert!(logs.iter().all(|log| matches!(log.claim.state.settings.retention, Retention::Age(_))));
}

#[test]
fn a_restore_takes_partitions_only_from_mirrors_that_are_in_step() {
    for is_in_step in [true, false] {
        let (scene, publisher, producer) = publisher(", partition_by = total");
        scene.run("backup backup --data pub").ok();
        let [low, high] = ["0,1", "2,3"].map(|partitions| mirror(&scene, &publisher, partitions));
        producer.send("sales", &at(0..40)).unwrap();
        let count = |servers: &[&Server]| scene.ask(&urls(servers), COUNT).out;
        assert!(eventually(|| count(&[&low, &high]) == "count\n40\n"));
        let high = if is_in_step {
            high
        } else {
            drop(high);
            producer.send("sales", &at(40..80)).unwrap();
            let again = scene.start(&format!(
                "mirror --data later --partition 2,3 --from {} --key {}",
                publisher.url,
                scene.key()
            ));
            assert!(eventually(|| count(&[&low, &again]) == "count\n80\n"));
            again
        };
        let from = format!("--from {} --key {}", publisher.url, scene.key());
        drop(publisher);
        let behind = (!is_in_step)
            .then(|| scene.start(&format!("mirror --data m2,3 --partition 2,3 {from}")));
        std::fs::remove_dir_all(scene.path("pub")).unwrap();
        scene.copy("backup", "pub");
        let reconcile =
            |it: &Server| scene.run(&format!("reconcile --data pub --mirror {}", it.url));
        reconcile(&low).fails(1, "still to reconcile");
        match behind {
            Some(behind) => reconcile(&behind).fails(1, "from different instants"),
            None => {
                reconcile(&high).says("can sign again");
                assert_eq!(scene.query(COUNT, "--data pub").rows(), "40");
            }
        }
    }
}

#[test]
fn a_reader_remembers_a_partition_though_it_never_saw_the_first() {
    let (scene, _) = Scene::live(", partitions = 2, partition_by = total");
    scene.copy("pub", "old");
    scene.ingest("");
    let publisher = scene.start("serve --data pub");
    scene.ask(&mirror(&scene, &publisher, "1").url, "SHOW STREAMS").ok();
    scene
        .ask(&scene.start("serve --data old").url, COUNT)
        .fails(4, "before a checkpoint that this reader saw");
}
