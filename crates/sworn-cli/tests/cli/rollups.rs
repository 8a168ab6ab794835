//! Roll-ups that are declared, and those that are learned through a mirror.

use std::fmt::Write;

use crate::scene::{Scene, eventually};

const ROWS: u64 = 70_000;
const REVENUE: &str =
    "SELECT shop, sum(price * units) FROM sales WHERE land = 'secret1' GROUP BY 1 ORDER BY 1";

/// A row's land, shop, price and units.
fn sale(n: u64) -> [u64; 4] {
    let mixed = n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
    [mixed % 5, mixed / 5 % 3, mixed / 15 % 9973, 1 + mixed / 150_000 % 7]
}

fn shop() -> Scene {
    let (scene, mut csv) = (Scene::new(), String::from("id,land,shop,price,units\n"));
    for (n, [land, shop, price, units]) in (0..ROWS).map(|n| (n, sale(n))) {
        writeln!(csv, "{n},secret{land},{shop},{price},{units}").unwrap();
    }
    scene.write("sales.csv", csv);
    scene.ingest("--public");
    scene
}

/// The answer to [`REVENUE`] for a land, over the rows from `first` on.
fn revenue(land: u64, first: u64) -> String {
    let mut sums = [0; 3];
    let sales = (first..ROWS).map(sale).filter(|sale| sale[0] == land);
    sales.for_each(|[_, shop, price, units]| sums[shop as usize] += price * units);
    format!("0,{} 1,{} 2,{}", sums[0], sums[1], sums[2])
}

/// The rows of an answer, and the bytes of its proof.
fn proved(scene: &Scene, sql: &str, target: &str) -> (String, u64) {
    (scene.query(sql, &format!("{target} --proof p")).rows(), scene.disk("p"))
}

#[test]
fn the_statement_that_explain_gives_shrinks_the_proof_until_it_is_dropped() {
    let scene = shop();
    let ask = || proved(&scene, REVENUE, "--data pub");
    let (rows, whole) = ask();
    assert_eq!(rows, revenue(1, 0));

    let plan = scene.query(&format!("EXPLAIN {REVENUE}"), "--data pub").ok().out;
    let statement =
        &plan[plan.find("CREATE ROLLUP").expect(&plan)..].trim_end().trim_end_matches('"');
    let name = statement.split(' ').nth(2).unwrap();
    assert!(plan.contains("price") && !statement.contains("secret"), "{plan}");
    scene.sql(statement).ok();
    scene.sql(statement).fails(2, "already");
    assert!(scene.sql("SHOW ROLLUPS").ok().out.contains(statement.trim_end_matches(';')));
    let (rows, small) = ask();
    assert!(rows == revenue(1, 0) && small * 20 < whole, "{rows}: {small} and {whole} bytes");

    scene.sql("DELETE FROM sales WHERE id < 1234").ok();
    let (rows, erased) = ask();
    assert!(rows == revenue(1, 1234) && erased * 20 < whole, "{rows}: {erased} bytes");

    scene.sql(&format!("DROP ROLLUP {name}")).ok();
    scene.sql(&format!("DROP ROLLUP {name}")).fails(2, name);
    scene.sql(&format!("DROP ROLLUP IF EXISTS {name}")).ok();
    let (rows, again) = ask();
    assert!(rows == revenue(1, 1234) && again * 2 > whole, "{rows}: {again} bytes");
    scene.run("check --data pub").ok();
}

#[test]
fn a_publisher_learns_from_its_mirror_and_keeps_no_value_of_a_query() {
    let scene = shop();
    let publisher = scene.start("serve --data pub");
    let mirror = scene.mirror("mir", &publisher.url);
    let target = format!("--server {} --key {}", mirror.url, scene.key());
    assert!(eventually(|| scene.query(REVENUE, &target).code == 0));

    let whole = proved(&scene, "SELECT sum(price % 10 + units) FROM sales", &target).1;
    assert!(eventually(|| proved(&scene, REVENUE, &target).1 * 10 < whole), "{}", publisher.log());
    let (rows, bytes) = proved(&scene, &REVENUE.replace("secret1", "secret4"), &target);
    assert!(rows == revenue(4, 0) && bytes * 10 < whole, "{rows}: {bytes} and {whole} bytes");
    let shown = scene.query("SHOW ROLLUPS", &target).ok().out;
    assert!(shown.contains("learned") && shown.contains("sum(price * units)"), "{shown}");
    assert!(!shown.contains("secret"), "{shown}");

    scene.sql("ALTER STREAM sales SET (tuning = 'off')").ok();
    assert!(eventually(|| !scene.query("SHOW ROLLUPS", &target).ok().out.contains("learned")));
    assert_eq!(proved(&scene, REVENUE, &target).0, revenue(1, 0));
}

#[test]
fn a_report_of_shapes_that_is_too_long_or_no_report_is_refused() {
    let scene = Scene::published();
    let publisher = scene.start("serve --data pub");
    let status = |body: &[u8]| {
        String::from_utf8_lossy(&publisher.http("POST /v1/streams/sales/shapes", body)[9..12])
            .into_owned()
    };
    assert_eq!([status(&[2, 0]), status(&[2, 1, 9]), status(&[0; 70_000])], ["200", "400", "413"]);
}

#[test]
fn a_view_has_roll_ups_of_the_rows_that_it_shows() {
    let scene = shop();
    scene
        .sql(
            "ALTER STREAM sales SET (purposes = 'analytics (contract)'); \
             CREATE VIEW later WITH (purpose = 'analytics') AS SELECT land, shop, price, units FROM sales WHERE id >= 500",
        )
        .ok();
    let sql = REVENUE.replace("sales", "later");
    let (_, whole) = proved(&scene, &sql, "--data pub");
    scene
        .sql("CREATE ROLLUP r AS SELECT land, shop, sum(price * units) FROM later GROUP BY 1, 2")
        .ok();
    let (rows, small) = proved(&scene, &sql, "--data pub");
    assert!(rows == revenue(1, 500) && small * 20 < whole, "{rows}: {small} and {whole} bytes");

    scene.sql("DELETE FROM sales WHERE id < 900").ok();
    assert_eq!(proved(&scene, &sql, "--data pub").0, revenue(1, 900));
    scene.run("check --data pub").ok();
}
