//! Limited use: grants, masks, samples, statistics and admission.

use super::{RESEARCH, ago, shop};
use crate::scene::{Run, Scene, eventually};

#[test]
fn p04_a_reader_gets_what_it_was_granted_and_errors_name_nothing_else() {
    let scene = shop("");
    scene.sql(&format!("{RESEARCH}; GRANT CONSENT ON sales FOR 'analytics' FROM 'a'")).ok();
    scene.sell("a 1, b 2");
    let publisher = scene.start("serve --data pub");
    let [boss, lab] =
        ["boss", "lab"].map(|name| scene.reader(&format!("CREATE USER {name}"), &publisher.url));
    let (read, run) = (
        |flags: &str| scene.query("SELECT total FROM research", flags),
        |flags: &str, sql: &str| Run::of(scene.command(&format!("sql {flags}")).arg(sql)),
    );
    read(&lab).fails(5, "rule grant");
    read(&format!("{lab}0")).fails(5, "rule token");

    scene.sql("GRANT SELECT ON research TO boss WITH GRANT OPTION").ok();
    run(&boss, "GRANT SELECT ON research TO lab WITH GRANT OPTION").ok();
    run(&lab, "GRANT SELECT ON research TO boss WITH GRANT OPTION").ok();
    run(&boss, "GRANT SELECT ON research TO PUBLIC").fails(5, "rule disclosure");
    run(&boss, "GRANT INSERT ON research TO lab").fails(5, "rule grant_option");
    run(&boss, "DROP VIEW research").fails(5, "rule superuser");
    run(&boss, "GRANT CONSENT ON sales FOR 'analytics' FROM 'b' INCLUDING PAST")
        .fails(5, "rule grant");
    assert_eq!(read(&lab).rows(), "1");
    assert!(
        scene.query("SHOW STREAMS", &lab).rows().starts_with("research,1,")
            && !scene.query("SHOW STREAMS", &lab).out.contains("sales")
    );

    let alike = |hidden: &str, missing: &str, ask: &dyn Fn(&str) -> Run| {
        let [a, b] = [hidden, missing]
            .map(|name| Some(ask(name)).map(|run| (run.code, run.err.replace(name, "X"))).unwrap());
        assert!(a == b && a.0 != 0, "{a:?} {b:?}");
    };
    alike("sales", "bales", &|name| scene.query(&format!("SELECT 1 FROM {name}"), &lab));
    alike("customer", "costumer", &|name| {
        scene.query(&format!("SELECT {name} FROM research"), &lab)
    });
    alike("sales", "bales", &|name| run(&lab, &format!("GRANT SELECT ON {name} TO boss")));
    alike("sales", "bales", &|name| run(&lab, &format!("DELETE FROM {name} WHERE true")));

    scene.sql("REVOKE SELECT ON research FROM boss").ok();
    [&boss, &lab].into_iter().for_each(|flags| read(flags).fails(5, "rule grant"));
}

#[test]
fn p04_masks_hide_values_and_a_view_keeps_its_columns() {
    let scene = shop("");
    let masked = "hash(customer), truncate(item, 2) AS item, bucket(total - 20, 10) AS total, truncate(ts, 'hour') AS ts, total / 3.0 AS third";
    let create = |name: &str, columns: &str| {
        scene.sql(&format!(
            "CREATE VIEW {name} WITH (purpose = 'essential.service') AS SELECT {columns} FROM sales"
        ))
    };
    [("a", masked), ("b", "hash(customer)"), ("everything", "*")]
        .into_iter()
        .for_each(|(name, columns)| drop(create(name, columns).ok()));
    scene.sell("17.0 3, 17 27, x 30");
    assert_eq!(
        scene.own("SELECT item, total, ts, third FROM a WHERE _seq < 2"),
        "te,-20,2026-03-01T09:00:00Z,1 te,0,2026-03-01T09:00:00Z,9"
    );
    assert_eq!(scene.own("SELECT count(DISTINCT customer), min(length(customer)) FROM a"), "2,32");
    assert_eq!(
        scene.own("SELECT count(*) FROM a JOIN b USING (customer)"),
        "0",
        "each view has its own key"
    );

    create("c", "_seq AS n").fails(2, "_seq");
    create("c", "upper(hash(customer)) AS h").fails(2, "whole column");
    create("c", "count(*)").fails(2, "TUMBLE");
    scene
        .sql("ALTER STREAM sales ALTER COLUMN total TYPE DECIMAL(19, 1)")
        .fails(2, "the view a computes with it");
    scene.sql("DROP STREAM sales").fails(2, "has the view");
    scene
        .sql("DROP VIEW a; ALTER STREAM sales ADD secret TEXT, ALTER total TYPE DECIMAL(19, 1)")
        .ok();
    scene.write("sales.csv", "ts,total,secret\n,1.5,hush\n");
    scene.ingest("");
    assert_eq!(
        scene.own("SELECT * FROM everything WHERE _seq > 1"),
        "2026-03-01T09:30:00Z,x,tea,30.0, ,,,1.5,"
    );
    scene.run("ingest sales.csv --stream everything --data pub").fails(2, "");
    scene.run("check --data pub").ok();
}

#[test]
fn p04_a_window_that_is_too_long_is_negotiated_and_older_rows_are_not_in_the_view() {
    let scene = shop("");
    scene.sql("CREATE VIEW v WITH (purpose = 'essential.service', max_window = '10 minutes') AS SELECT ts, total FROM sales").ok();
    scene
        .load(&format!("{},a,1, {},a,11, {},a,12, {},a,21,", ago(1200), ago(601), ago(500), ago(0)))
        .ok();
    assert_eq!(scene.totals("v"), "12 21");
    for (asked, offered) in [
        (
            "SELECT 'é', sum(total) FROM v\n WINDOW SIZE INTERVAL '1' DAY ORDER BY 1",
            "SELECT 'é', sum(total) FROM v\n WINDOW SIZE INTERVAL '10 minutes' ORDER BY 1",
        ),
        (
            "SELECT count(*) FROM TUMBLE(v, ts, INTERVAL '1 hour')",
            "SELECT count(*) FROM TUMBLE(v, ts, INTERVAL '10 minutes')",
        ),
        (
            "SELECT (SELECT count(*) FROM TUMBLE(v, ts, INTERVAL '1 hour'))",
            "SELECT (SELECT count(*) FROM TUMBLE(v, ts, INTERVAL '10 minutes'))",
        ),
    ] {
        scene.query(asked, "--data pub").fails(5, &format!("rule max_window: v allows windows of up to 10 minutes\nthe nearest query that would be accepted is:\n{offered}\n"));
        scene.query(offered, "--data pub").ok();
    }
    let watch =
        "SELECT count(*) FROM v WINDOW SIZE INTERVAL '11 minutes', SLIDE EVERY INTERVAL '1 minute'";
    Run::of(scene.command("watch --data pub").arg(watch))
        .fails(5, "WINDOW SIZE INTERVAL '10 minutes', SLIDE EVERY");
}

#[test]
fn p04_statistics_hide_small_groups_and_small_changes() {
    let scene = shop("");
    let create = |name: &str, options: &str, rest: &str| {
        scene.sql(&format!("CREATE VIEW {name} WITH (purpose = 'essential.service', min_group = 2 {options}) AS SELECT {rest}"))
    };
    let hourly = "count(*) AS n, avg(total) AS mean FROM TUMBLE(sales, ts, INTERVAL '1 hour') GROUP BY window_start";
    create("hours", "", hourly).ok();
    let released = |view: &str| {
        scene.own(&format!("SELECT extract(hour FROM window_start), n, mean FROM {view}"))
    };
    scene.sell("a 1, b 2, 7 61, 7.0 62, 7 63");
    assert_eq!(released("hours"), "9,2,1.5");
    scene.sell("c 3, a 121, b 122, c 181");
    assert_eq!(released("hours"), "9,2,1.5 11,2,121.5", "one late row changes no window");
    scene.run("subject erase a --data pub").ok();
    assert_eq!(
        released("hours"),
        "11,2,121.5 9,2,2.5",
        "two subjects have changed the first window, and one the other"
    );

    create("again", "", hourly).fails(5, "rule overlap");
    scene.sql("DROP VIEW hours").ok();
    create("hop", "", "count(*) AS n FROM HOP(sales, ts, INTERVAL '1 hour', INTERVAL '2 hours') GROUP BY window_start").fails(5, "overlap each other");
    create("bad", "", &hourly.replace("avg(total)", "max(item)")).fails(2, "one row's own words");
    create("bad", "", &format!("customer, {hourly}, customer"))
        .fails(2, "can only count its subjects");
    create("again", "", hourly).ok();
    create("overridden", ", overlap = 'allow'", hourly).ok();
    assert_eq!([released("again"), released("overridden")], ["", "9,2,2.5"]);

    let counts = Scene::new();
    counts.sell("a 1, b 3, a 61, b 62, c 121");
    let view = "SELECT sum(total) AS views FROM TUMBLE(sales, ts, INTERVAL '1 hour') GROUP BY window_start";
    counts.sql(&format!("ALTER STREAM sales SET (purposes = 'a'); CREATE VIEW v WITH (purpose = 'a', counted_by = 'views') AS {view}")).ok();
    assert_eq!(counts.own("SELECT views FROM v"), "123");
}

#[test]
fn p04_statistics_are_withheld_if_rows_expired_or_too_few_subjects_have_a_value() {
    let hourly = "CREATE VIEW hours WITH (purpose = 'analytics', min_group = 2) AS SELECT count(*) AS n, sum(total) AS sum \
                  FROM TUMBLE(sales, ts, INTERVAL '1 hour') GROUP BY window_start; GRANT CONSENT ON sales FOR 'analytics' FROM 'a', 'b'";
    let scene = shop(", retention = '4 rows'");
    scene.sql(hourly).ok();
    for sales in ["a 1, b 2, a 3", "a 4, b 5", "x 61, a 62, b 63", "x 64, x 65", "a 121"] {
        scene.sell(sales);
    }
    assert_eq!(scene.own("SELECT n, sum FROM hours"), "2,125", "rows that it may not use can go");
    let outcomes =
        scene.own("SELECT outcome FROM _audit WHERE stream = 'hours' AND action = 'refusal'");
    assert!(outcomes.contains("09:00:00Z is withheld, as some of its rows expired"), "{outcomes}");

    let scene = shop("");
    scene
        .sql(&format!(
            "{hourly}; GRANT CONSENT ON sales FOR 'analytics' FROM 'c', 'd' WITH (columns = 'item')"
        ))
        .ok();
    scene.sell("a 1, c 2, c 61, d 62, a 121, b 122, c 123, a 181");
    assert_eq!(scene.own("SELECT n, sum FROM hours"), "2, 3,243");
}

#[test]
fn p04_max_window_goes_by_the_wall_clock() {
    let scene = shop("");
    let view = |name: &str, window: &str, columns: &str| {
        let options = format!("purpose = 'essential.service', max_window = '{window}'");
        scene
            .sql(&format!("CREATE VIEW {name} WITH ({options}) AS SELECT {columns} FROM sales"))
            .ok();
    };
    view("brief", "2 seconds", "ts, total");
    scene.load(&format!("{},a,1, {},a,2, 2999-01-01,a,3, ,a,4,", ago(7200), ago(0))).ok();
    view("timeless", "1 hour", "total");
    assert_eq!(scene.totals("timeless"), "2 3 4");
    assert!(eventually(|| scene.totals("brief").is_empty()));
}
