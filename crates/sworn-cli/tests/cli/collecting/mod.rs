//! Edges, sidecars, aggregators and their controller, from a request to a verified count.

mod browsing;
mod consenting;
mod controlling;
mod counting;
mod days;
mod fixtures;
mod kernel;
mod proxying;
mod publishing;
mod reporting;
mod switching;
mod viewing;
pub(crate) mod web;

use self::web::Origin;
use crate::scene::{Run, Scene, Server, eventually};

const TASKS: &str = r#"
[features]
gender = ["female", "male", "other"]
basket = { min = 0, max = 20 }

[request]
campaign = { query = "utm_campaign", values = ["spring", "sale"] }

[tasks]
campaigns = "SELECT campaign, gender, count(*) AS views, sum(basket) AS items FROM requests GROUP BY campaign, gender"
"#;
const BY_GENDER: &str = "SELECT gender, sum(views), sum(items) FROM shop_campaigns GROUP BY gender";

/// A publisher with the application `shop`, and an origin.
struct Site {
    scene: Scene,
    publisher: Server,
    origin: Origin,
}

impl Scene {
    /// Applies the file of `shop` that has these lines after the usual ones.
    fn apply(&self, lines: &str, flags: &str) -> Run {
        let forward = if lines.contains("forward =") { "" } else { "forward = '20ms'" };
        self.write(
            "shop.toml",
            format!("name = 'shop'\npurpose = 'analytics'\naudience = 1000000\n{forward}\n{lines}"),
        );
        self.run(&format!("app apply shop.toml {flags}"))
    }

    fn enrol(&self, flags: &str) -> String {
        self.run(&format!("app enrol shop {flags}")).ok().out.trim().to_owned()
    }

    /// Waits until the verified answer to a query is `rows`.
    #[track_caller]
    pub(crate) fn comes_to(&self, sql: &str, rows: &str) {
        let mut last = String::new();
        let is_there = eventually(|| {
            last = self.query(sql, "--data pub").rows();
            last == rows || (std::thread::sleep(std::time::Duration::from_millis(50)), false).1
        });
        assert!(is_there, "{sql} gives {last:?}, and not {rows:?}");
    }
}

impl Site {
    fn new(lines: &str) -> Self {
        Self::with(lines, Origin::echo())
    }

    fn with(lines: &str, origin: Origin) -> Self {
        let scene = Scene::new();
        scene.apply(lines, "--data pub").ok();
        let publisher =
            scene.start(&format!("serve --data pub --listen {}", crate::scene::own_address()));
        Self { scene, publisher, origin }
    }

    /// The command of a new device in front of `origin`.
    fn device(&self, role: &str, origin: &str, flags: &str) -> String {
        let token = self.scene.enrol(&format!("--role {role} --data pub"));
        format!(
            "{role} --app shop --origin {origin} --server {} --token {token} {flags}",
            self.publisher.url
        )
    }

    fn edge(&self, flags: &str) -> Server {
        self.scene.start(&self.device("edge", &self.origin.url, flags))
    }

    /// An edge, and the sidecar that it needs if the application is blind.
    fn front(&self, mode: &str) -> (Server, Option<Server>) {
        let sidecar = (mode == "blind")
            .then(|| self.scene.start(&self.device("sidecar", &self.origin.url, "")));
        let next = sidecar.as_ref().map_or(&self.origin.url, |sidecar| &sidecar.url);
        (self.scene.start(&self.device("edge", next, "")), sidecar)
    }

    #[track_caller]
    fn health(&self, columns: &str, sums: &str) {
        let sums_of = Vec::from_iter(columns.split(' ').map(|column| format!("sum({column})")));
        self.scene.comes_to(&format!("SELECT {} FROM shop_health", sums_of.join(", ")), sums);
    }
}

impl Server {
    #[track_caller]
    fn reaches(&self, metric: &str, value: u64) {
        let is_there = eventually(|| self.metric(metric) == value);
        assert!(is_there, "{metric} is {}, and not {value}: {}", self.metric(metric), self.log());
    }

    /// Stops it as an operator would.
    #[track_caller]
    pub(crate) fn stop(mut self) -> String {
        self.signal(rustix::process::Signal::TERM);
        assert_eq!(self.end(), 0, "{}", self.log());
        self.log()
    }
}
