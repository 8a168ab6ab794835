//! Uniques across a midnight and a month's end, on a clock that the test moves.

use std::time::SystemTime;

use sworn_types::Timestamp;

use super::web::{Origin, Visitor};
use crate::console::card;
use crate::console::tab::Tab;
use crate::scene::{Run, Scene, eventually};

/// Its reports' period does not divide a day.
const APP: &str = r#"
name = "shop"
purpose = "analytics"
audience = 1000
forward = "7m"

[tasks]
visitors = """SELECT count(*) AS daily, count(*) FILTER (WHERE first_this_month) AS monthly
FROM requests WHERE first_today"""
"#;
const BY_DAY: &str =
    "SELECT extract(day FROM ts), sum(daily), sum(monthly) FROM shop_visitors GROUP BY 1";

#[test]
fn a_visitor_counts_once_in_each_day_and_month_that_they_come_in() {
    let (scene, origin) = (Scene::new(), Origin::echo());
    let set_time = |time: &str| {
        let lead =
            Timestamp::parse(time).unwrap().nanos() - Timestamp::from(SystemTime::now()).nanos();
        scene.set_lead((lead / 1_000_000_000) as i64);
    };
    let by_day = || Run::of(scene.skewed("query --format csv --data pub").arg(BY_DAY)).rows();
    let start = |words: &str| {
        scene.start_with(&mut scene.skewed(&format!("{words} --data pub --listen 0")))
    };
    let (mut visitors, mut tab) = ([Visitor::default(), Visitor::default()], None);
    scene.write("shop.toml", APP);
    set_time("2031-01-30 23:56:00");
    Run::of(&mut scene.skewed("app apply shop.toml --data pub")).ok();

    for (evening, morning, before, after, uniques) in [
        ("2031-01-30", "2031-01-31", "30,2,2", "30,2,2 31,1,0", ["1", "2"]),
        ("2031-01-31", "2031-02-01", "30,2,2 31,2,0", "1,1,1 30,2,2 31,2,0", ["1", "1"]),
    ] {
        set_time(&format!("{evening} 23:56:00"));
        let edge = start(&format!("edge --app shop --origin {}", origin.url));
        for visitor in &mut visitors {
            visitor.ask(&edge, "POST /.sworn/consent?consent=1", &[]);
            ["/", "/again"].iter().for_each(|path| _ = visitor.get(&edge, path));
        }
        set_time(&format!("{morning} 00:00:05"));
        assert!(eventually(|| by_day() == before), "{}", by_day());
        ["/", "/again"].iter().for_each(|path| _ = visitors[0].get(&edge, path));
        edge.stop();
        assert_eq!(by_day(), after);

        let console = start("console");
        match &mut tab {
            None => tab = Tab::open(&scene, &console.link()),
            Some(tab) => _ = tab.add(&console.link()),
        }
        let Some(tab) = &mut tab else { continue };
        tab.click("nav a", "Audience");
        let figures = ["Uniques today", "Uniques this month"];
        assert_eq!(figures.map(|title| tab.text(&format!("{} .figure", card(title)))), uniques);
    }
}
