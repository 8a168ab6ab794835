//! A real browser, shopping through the edge.

use std::process::Command;

use super::web::{Origin, respond};
use super::{Site, TASKS};
use crate::scene::{Scene, Server, eventually, skip};

/// Chromium, which is asked to end, so that it takes its own processes with it.
pub(super) struct Browser(pub(super) Server);

impl Scene {
    /// The flags of a headless Chromium that can reach only loopback, unless there is none.
    pub(crate) fn chromium_flags(&self) -> Option<Vec<String>> {
        Command::new("chromium")
            .arg("--version")
            .output()
            .inspect_err(|_| skip("there is no chromium on the path"))
            .ok()?;
        let plain = "--headless --disable-gpu --no-first-run --no-proxy-server \
            --disable-background-networking --disable-component-update --disable-sync";
        let spaced = [
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--user-agent=Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0",
        ];
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let profile = format!("--user-data-dir={}", self.path("chromium").display());
        Some(
            plain
                .split(' ')
                .chain(spaced)
                .chain(as_root)
                .map(str::to_owned)
                .chain([profile])
                .collect(),
        )
    }

    /// Starts one.
    pub(super) fn chromium(&self, args: &[String]) -> Option<Browser> {
        let mut chromium = Command::new("chromium");
        chromium.args(self.chromium_flags()?).arg("--remote-debugging-port=0").args(args);
        Some(Browser(self.spawn(&mut chromium)))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.0.signal(rustix::process::Signal::TERM);
        let _ = self.0.child.wait();
    }
}

/// Each page has an image, and goes on to the next when that has loaded.
fn shop() -> Origin {
    Origin::new(|head, socket| {
        let basket = head
            .get("sworn-features")
            .split("basket=")
            .nth(1)
            .map_or(0, |rest| rest[..1].parse().unwrap());
        let (change, script) = match head.subject() {
            "/?utm_campaign=spring" => (
                String::new(),
                "fetch('/.sworn/consent', {method: 'POST', body: new URLSearchParams({consent: 1})}).then(() => location = '/join')",
            ),
            "/join" => ("gender=\"female\"".into(), "location = '/add?utm_campaign=sale'"),
            "/add?utm_campaign=sale" if basket < 2 => {
                (format!("basket={}", basket + 1), "location.reload()")
            }
            "/add?utm_campaign=sale" => {
                (String::new(), "location = '/leave?cookies=' + document.cookie.length")
            }
            "/leave?cookies=0" => ("consent=?0".into(), "location = '/done'"),
            _ => (String::new(), ""),
        };
        let page =
            format!("<link rel=icon href=data:,><body onload=\"{script}\"><img src=/pixel.png>");
        respond(
            socket,
            &format!(
                "Sworn-Set: {change}\r\nContent-Type: text/html\r\nCache-Control: no-store\r\n"
            ),
            &page,
        );
    })
}

#[test]
fn chromium_shops_in_both_modes_and_the_verified_counts_are_exact() {
    for mode in ["sealed", "blind"] {
        let tasks =
            TASKS.replace("requests GROUP BY", "requests WHERE navigation AND NOT bot GROUP BY");
        let site = Site::with(&format!("mode = '{mode}'\nmin_batch = 1\n{tasks}"), shop());
        let ((edge, _sidecar), scene) = (site.front(mode), &site.scene);
        scene.sql("GRANT SELECT ON shop_campaigns TO PUBLIC").ok();
        let mirror = scene.mirror("mir", &site.publisher.url);

        let Some(browser) = scene.chromium(&[format!("{}/?utm_campaign=spring", edge.url)]) else {
            return;
        };
        let targets =
            || Vec::from_iter(site.origin.seen().iter().map(|head| head.subject().to_owned()));
        assert!(
            eventually(|| targets().ends_with(&["/done".into(), "/pixel.png".into()])),
            "{:?} {}",
            targets(),
            browser.0.log()
        );
        drop(browser);

        let sql =
            "SELECT campaign, gender, sum(views), sum(items) FROM shop_campaigns GROUP BY 1, 2";
        let rows = "sale,female,3,3 spring,,1, ,female,1,2 ,,2,";
        scene.comes_to(sql, rows);
        assert!(eventually(|| scene.ask(&mirror.url, sql).rows() == rows));
        site.health("requests forged", &format!("{},0", targets().len()));
        assert!(site.origin.seen().iter().all(|head| head.get("cookie").is_empty()));
    }
}
