//! Scripted visits in Chromium, through the proxy, the script or both, against the test's own tally.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Blog;
use crate::collecting::web::{Origin, send};
use crate::console::tab::Tab;

const VISITS: usize = 80;
const SOURCES: [(&str, &str); 4] = [
    ("", "direct"),
    ("https://www.google.com/", "google"),
    ("https://google.de/", "google"),
    ("https://news.example/", "news.example"),
];
/// A time zone and its country, a language, and a platform and its system.
const PEOPLE: [[&str; 5]; 3] = [
    ["Europe/Oslo", "NO", "nb", "Windows NT 10.0", "Windows"],
    ["Asia/Kolkata", "IN", "hi", "Linux; Android 10; K", "Android"],
    ["America/Lima", "PE", "es", "Macintosh", "macOS"],
];
/// It shows a page of its own from its cache, once it has seen it.
const WORKER: &str = "oninstall = () => skipWaiting(); onfetch = event => void (event.request.mode == 'navigate' && \
    event.respondWith(caches.open('pages').then(async cache => await cache.match(event.request) ?? \
    fetch(event.request).then(page => cache.put(event.request, page.clone()).then(() => page)))))";

/// A site whose pages have `tag`, and count the beacons that are on their way.
fn site(tag: Arc<OnceLock<String>>) -> Origin {
    Origin::new(move |head, socket| {
        let (path, query) = head.subject().split_once('?').unwrap_or((head.subject(), ""));
        let hint = match path {
            "/eager" => {
                r#"<link rel=prefetch href=/never><script type=speculationrules>{"prefetch":[{"urls":["/guessed"]}]}</script>"#
            }
            "/later" => {
                r#"<script type=speculationrules>{"prerender":[{"urls":["/never", "/guessed"]}]}</script>"#
            }
            _ => "",
        };
        let page = format!(
            "<link rel=icon href=data:,><script>busy = 0; plain = fetch; \
            fetch = (...all) => (busy++, plain(...all).finally(() => setTimeout(() => busy--, 20))); \
            go = href => document.body.appendChild(Object.assign(document.createElement('a'), {{ href }})).click()</script>{hint}{}<body>",
            tag.wait()
        );
        let (status, header, body) = match path {
            "/old" => (301, format!("Location: /guide/?{query}"), ""),
            "/app/worker.js" => (200, "Content-Type: text/javascript".into(), WORKER),
            "/gone" => (404, "Content-Type: text/html".into(), &*page),
            _ => (200, "Content-Type: text/html\r\nCache-Control: no-cache".into(), &*page),
        };
        send(
            socket,
            &format!(
                "HTTP/1.1 {status} -\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        );
    })
}

/// Drives a browser, and keeps what the figures should then be.
struct Driver {
    tab: Tab,
    url: String,
    has_script: bool,
    source: &'static str,
    person: [&'static str; 5],
    /// The visit's first page, until it goes on.
    entry: Option<&'static str>,
    /// Views, visits and visits that did not bounce, by a column and its value.
    tally: BTreeMap<(&'static str, &'static str), [u32; 3]>,
}

impl Driver {
    fn count(&mut self, page: &'static str, figures: [u32; 3]) {
        let [_, country, language, _, system] = self.person;
        let source = (figures[1] + figures[2] > 0).then_some(("source", self.source));
        for key in
            [("page", page), ("country", country), ("language", language), ("system", system)]
                .into_iter()
                .chain(source)
        {
            self.tally
                .entry(key)
                .or_default()
                .iter_mut()
                .zip(figures)
                .for_each(|(sum, more)| *sum += more);
        }
    }

    fn settle(&mut self, page: &str) {
        self.tab.until(&format!(
            "(location.pathname.replace(/(.)\\/$/, '$1') == '{page}') && document.readyState == 'complete' && busy == 0"
        ));
    }

    fn arrive(&mut self, target: &str, page: &'static str, referrer: &str) {
        self.tab.add("about:blank");
        let [zone, _, language, platform, _] = self.person;
        let agent =
            format!("Mozilla/5.0 ({platform}) AppleWebKit/537.36 Chrome/140.0 Safari/537.36");
        self.tab.send("Emulation.setTimezoneOverride", json!({ "timezoneId": zone }));
        self.tab.send(
            "Emulation.setUserAgentOverride",
            json!({ "userAgent": agent, "acceptLanguage": language }),
        );
        let url = format!("{}{target}", self.url);
        self.tab.send(
            "Page.navigate",
            json!({ "url": url, "referrer": referrer, "referrerPolicy": "unsafeUrl" }),
        );
        self.settle(page);
        self.entry = (page != "/gone").then_some(page);
        self.entry.into_iter().for_each(|page| self.count(page, [1, 1, 0]));
    }

    fn engage(&mut self) {
        self.entry.take().into_iter().for_each(|page| self.count(page, [0, 0, 1]));
    }

    /// Runs a script that leads to `page`. A proxy sees that only if it `is_fetched`.
    fn step(&mut self, script: &str, page: &'static str, is_fetched: bool) {
        self.tab.send("Runtime.evaluate", json!({ "expression": script, "userGesture": true }));
        self.settle(page);
        self.count(page, [(is_fetched || self.has_script).into(), 0, 0]);
    }

    fn follow(&mut self, href: &str, page: &'static str, is_fetched: bool) {
        self.engage();
        self.step(&format!("go('{href}')"), page, is_fetched);
    }

    fn visit(&mut self, number: usize, referrer: &str) {
        match number % 10 {
            0 => {
                self.arrive("/guide", "/guide", referrer);
                self.tab.eval("history.replaceState(0, '', '/guide/start'); go('#more')");
                self.settle("/guide/start");
            }
            1 => {
                self.arrive("/old?utm_campaign=spring&utm_term=tea", "/guide", referrer);
                self.follow("/prices/", "/prices", true);
                self.follow("/", "/", true);
            }
            2 => {
                self.arrive("/", "/", referrer);
                self.tab.reload();
                self.step("", "/", true);
                self.follow("/guide/", "/guide", true);
            }
            3 => {
                self.arrive("/", "/", referrer);
                self.follow("/prices", "/prices", true);
                self.step("history.back()", "/", false);
                self.follow("/guide", "/guide", true);
            }
            4 => {
                self.arrive("/shop", "/shop", referrer);
                self.tab.eval("history.pushState(0, '', '?sort=price')");
                self.engage();
                self.step("history.pushState(0, '', '/shop/tea')", "/shop/tea", false);
                self.step("history.back()", "/shop", false);
            }
            kind @ (5 | 6) => {
                let page = ["/eager", "/later"][kind - 5];
                self.arrive(page, page, referrer);
                std::thread::sleep(Duration::from_millis(200));
                self.follow("/guessed", "/guessed", true);
            }
            7 => {
                self.arrive("/", "/", referrer);
                self.tab.eval("navigator.serviceWorker.register('/app/worker.js').then(async own => { while (own.active?.state != 'activated') await new Promise(go => setTimeout(go, 10)) })");
                self.follow(&format!("/app/inbox?{number}"), "/app/inbox", true);
                self.follow("/prices", "/prices", true);
                self.follow(&format!("/app/inbox?{number}"), "/app/inbox", false);
            }
            8 => {
                self.arrive("/guide/", "/guide", referrer);
                self.tab.eval("addEventListener('click', click => click.preventDefault()); go('https://www.other.example/a/?who=ada'); go('/terms.pdf')");
                self.settle("/guide");
            }
            _ => self.arrive("/gone", "/gone", referrer),
        }
        self.tab.send("Page.close", json!({}));
    }
}

fn figures_equal_the_tally(has_proxy: bool, has_script: bool) {
    let tag = Arc::new(OnceLock::new());
    let origin = site(Arc::clone(&tag));
    let flags =
        if has_proxy { format!("--origin {}", origin.url) } else { "--host 127.0.0.1".into() };
    let blog = Blog::new("Europe/Oslo", "", &flags);
    let script = format!("<script defer src={}/.sworn/script.js></script>", blog.edge.url);
    tag.set(if has_script { script } else { String::new() }).unwrap();
    let Some(tab) = Tab::open(&blog.scene, "about:blank") else { return };
    let url = if has_proxy { blog.edge.url.clone() } else { origin.url.clone() };
    let (mut rng, tally) = (fastrand::Rng::with_seed(21), BTreeMap::new());
    let mut driver =
        Driver { tab, url, has_script, source: "", person: PEOPLE[0], entry: None, tally };
    for number in 0..VISITS {
        let (referrer, source) = SOURCES[rng.usize(..SOURCES.len())];
        // What a worker or a prerender asks for has the browser's own agent, and not the tab's.
        let is_disguised = ![5, 6, 7].contains(&(number % 10));
        let person = if is_disguised {
            PEOPLE[rng.usize(..PEOPLE.len())]
        } else {
            ["Etc/UTC", "", "en", "X11; Linux", "Linux"]
        };
        (driver.source, driver.person) = (source, person);
        driver.visit(number, referrer);
    }
    let start = Instant::now();
    driver.source = "direct";
    driver.arrive("/timed", "/timed", "");
    std::thread::sleep(Duration::from_secs(2));
    let kept = "localStorage.length + sessionStorage.length + document.cookie + history.state";
    assert_eq!(driver.tab.eval(kept), "0null");
    driver.tab.send("Page.close", json!({}));
    if has_script {
        let seconds = "SELECT sum(seconds) FROM blog_pages WHERE page = '/timed'";
        blog.has(&format!("SELECT ({seconds}) >= 2"), "true");
        assert!(blog.ask(seconds).parse::<u64>().unwrap() <= start.elapsed().as_secs() + 1);
    }

    let rows = |column: &str| {
        let own =
            driver.tally.iter().filter(|((key, _), [views, ..])| *key == column && *views > 0);
        let mut rows =
            Vec::from_iter(own.map(|((_, value), [views, visits, engaged])| match has_script {
                true => format!("{value},{views},{visits},{visits},{engaged}"),
                false => format!("{value},{views},{visits},,"),
            }));
        rows.sort_by_key(|row| row.starts_with(','));
        rows.join(" ")
    };
    let sums = "sum(views), sum(visits), sum(scripted_visits), sum(engaged_visits)";
    let by = |column: &str, stream: &str| {
        format!("SELECT {column}, {sums} FROM blog_{stream} GROUP BY 1")
    };
    blog.has(&by("page", "pages"), &rows("page"));
    blog.has(&by("source", "sources"), &rows("source"));
    let each = VISITS / 10;
    let unseen = "SELECT count(*) FROM (SELECT page FROM blog_pages GROUP BY 1 HAVING sum(views) <> sum(scripted_views)) p";
    assert_eq!(blog.ask(unseen), "0");
    blog.has(
        "SELECT campaign, term, sum(visits) FROM blog_campaigns GROUP BY 1, 2",
        &format!("spring,tea,{each}"),
    );
    let links = format!("download,/terms.pdf,{each} outbound,other.example/a,{each}");
    blog.has(
        "SELECT kind, link, sum(clicks) FROM blog_links GROUP BY 1, 2",
        if has_script { &links } else { "" },
    );
    blog.end_day();
    blog.has(&by("language", "languages"), &rows("language"));
    blog.has(&by("system", "systems"), &rows("system"));
    blog.has(
        &by("country", "countries"),
        &if has_script { rows("country") } else { String::new() },
    );
    blog.has("SELECT page, sum(requests) FROM blog_missing GROUP BY 1", &format!("/gone,{each}"));
    assert_eq!(blog.ask("SELECT count(*) FROM blog_dropped"), "0");
}

#[test]
fn through_the_script() {
    figures_equal_the_tally(false, true);
}

#[test]
fn through_the_proxy() {
    figures_equal_the_tally(true, false);
}

#[test]
fn through_both_each_page_counts_once() {
    figures_equal_the_tally(true, true);
}
