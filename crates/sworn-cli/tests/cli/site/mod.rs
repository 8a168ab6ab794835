//! A site's own figures: its script, its goals, its dashboard, its history and its certificate.

mod beacons;
mod certificates;
mod dashboard;
mod history;
mod visiting;

use std::time::SystemTime;

use crate::collecting::web::{BROWSER, Head, Visitor};
use crate::scene::{Run, Scene, Server};

/// A scene with the application `blog`, whose file is the preset's with some more lines, and an edge.
struct Blog {
    scene: Scene,
    edge: Server,
}

impl Blog {
    fn new(zone: &str, lines: &str, flags: &str) -> Self {
        let scene = Scene::new();
        let file =
            sworn_cookie::preset("blog", zone).replace("audience = 1000", "audience = 1000000");
        scene.write("blog.toml", file + lines);
        // No test meets a midnight unless it asks for one.
        let since_midnight = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() % 86_400;
        scene.set_lead(86_400 + 3 * 3600 - since_midnight as i64);
        Run::of(&mut scene.skewed("app apply blog.toml --data pub")).ok();
        Self { edge: Self::start(&scene, "edge --app blog", flags), scene }
    }

    fn start(scene: &Scene, command: &str, flags: &str) -> Server {
        scene.start_with(&mut scene.skewed(&format!("{command} --data pub --listen 0 {flags}")))
    }

    /// Waits until the verified answer to a query is `rows`.
    #[track_caller]
    fn has(&self, sql: &str, rows: &str) {
        let mut last = String::new();
        let is_there = crate::scene::eventually(|| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            last = self.ask(sql);
            last == rows
        });
        assert!(is_there, "{sql} gives {last:?}, and not {rows:?}\n{}", self.edge.log());
    }

    #[track_caller]
    fn ask(&self, sql: &str) -> String {
        Run::of(self.scene.skewed("query --format csv --data pub").arg(sql)).rows()
    }

    /// Puts the clock a day ahead, so that all that was held is stored.
    fn end_day(&self) {
        let lead: i64 = std::fs::read_to_string(self.scene.path("lead")).unwrap().parse().unwrap();
        self.scene.set_lead(lead + 86_400);
    }
}

/// Sends a beacon from a page of `shop.example`. Its fields are in a form, with no escapes.
fn tell(edge: &Server, visitor: &mut Visitor, page: &str, fields: &str) -> Head {
    let body = format!("u=https://shop.example{}&{fields}", page.replace('&', "%26"));
    visitor.post(edge, "/.sworn/beacon", &[BROWSER, "Origin: https://shop.example"], &body)
}
