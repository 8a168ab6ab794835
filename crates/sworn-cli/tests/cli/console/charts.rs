//! The pictures of answers.

use serde_json::json;

use super::tab::Tab;
use crate::scene::Scene;

const HOURLY: &str = "FROM TUMBLE(shops, ts, INTERVAL '1 hour') GROUP BY window_start";

#[test]
fn a_picture_is_true_to_empty_windows_and_to_every_key_and_its_axes_can_be_chosen() {
    let scene = Scene::new();
    let rows = [
        (0, 7, "tea", 1),
        (0, 9, "cake", 2),
        (2, 7, "tea", 4),
        (8, 7, "cake", 8),
        (8, 9, "tea", 16),
    ];
    let rows =
        rows.map(|(hour, shop, item, n)| format!("2026-03-01 0{hour}:30:00,{shop},{item},{n}\n"));
    scene.write("shops.csv", format!("ts,shop,item,n\n{}", rows.concat()));
    scene.run("ingest shops.csv --stream shops --data pub").ok();
    scene.ingest("");
    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Query");

    let hours = "plot.data[0].map(time => time / 3600 % 24)";
    tab.run(&format!("SELECT window_start, count(*) AS sales {HOURLY}"));
    tab.gives("lines()", json!({ "sales": "2 0 1 0 0 2" }));
    tab.gives(hours, json!([0, 1, 2, 3, 7, 8]));
    tab.run(&format!("SELECT window_start, avg(n) {HOURLY}"));
    tab.gives("lines()", json!({ "avg": "1.5 null 4 null null 12" }));
    // Here a window that is missing may have had rows.
    tab.run(&format!("SELECT window_start, count(*) {HOURLY} HAVING count(*) > 1"));
    tab.gives("lines()", json!({ "count": "2 null null 2" }));
    tab.run("SELECT date_trunc('month', ts + n * INTERVAL '20 days') AS month, count(*) FROM shops GROUP BY 1");
    let months =
        "plot.data[0].map(time => new Date(time * 1000).toISOString().slice(5, 10)).join(' ')";
    tab.gives(months, json!("03-01 04-01 05-01 06-01 07-01 08-01 09-01 12-01 01-01"));

    // Points that no line reaches leave ink, even among hundreds.
    tab.run(
        "SELECT window_start, max(total) AS lone FROM TUMBLE(sales, ts, INTERVAL '1 second') \
         WHERE _seq % 4 = 0 GROUP BY window_start",
    );
    tab.until(
        "'lone' in lines() && plot.data[1].every((y, place) => y === null || \
         plot.ctx.getImageData(plot.valToPos(plot.data[0][place], 'x', true), plot.valToPos(y, 'y', true), 1, 1).data[2] > 200)",
    );

    tab.run(&format!("SELECT window_start, shop, item, sum(n) {HOURLY}, shop, item"));
    tab.gives(
        "Object.keys(lines())",
        json!(["shop 7 · cake", "shop 7 · tea", "shop 9 · cake", "shop 9 · tea"]),
    );
    tab.gives("lines()['shop 7 · tea']", json!("1 null 4 null null null"));
    tab.run("SELECT item, shop, sum(n), max(ts), min(item) FROM shops GROUP BY 1, 2");
    tab.shows(".bars", "cake · shop 7 8 cake · shop 9 2 tea · shop 7 5 tea · shop 9 16");
    tab.choose("X", "shop");
    tab.shows(".bars", "7 · cake 8 7 · tea 5 9 · cake 2 9 · tea 16");
    tab.run("SELECT sum(n), shop FROM shops GROUP BY shop");
    tab.shows(".bars", "7 13 9 18");

    tab.run("SELECT item, sum(n), sum(shop) FROM shops GROUP BY item");
    tab.shows(".bars", "cake 10 tea 21");
    tab.choose("Y", "sum (column 3)");
    tab.shows(".bars", "cake 16 tea 23");
    tab.reload();
    tab.shows(".bars", "cake 16 tea 23");
    tab.assert_sound();
}
