//! What counts as a page view, by what was asked and what the origin answered.

use super::web::{BROWSER, Head, Origin, Socket, Visitor, connect, send};
use crate::console::tab::Tab;
use crate::scene::{Scene, Server, eventually};

const ACCEPT: &str = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const TAB: [&str; 4] = [BROWSER, ACCEPT, "Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate"];
const HTML: &str = "Content-Type: text/html; charset=utf-8";
const PAGES: &str = "SELECT page, sum(views) FROM blog_pages GROUP BY 1";
const CAMPAIGNS: &str =
    "SELECT campaign, source, medium, sum(views) FROM blog_campaigns GROUP BY 1, 2, 3";
const REFERRERS: &str = "SELECT referrer, sum(views) FROM blog_referrers GROUP BY 1";

fn answer(socket: &mut Socket, status: &str, headers: &str, body: &str) {
    let length = body.len();
    send(
        socket,
        &format!("HTTP/1.1 {status} -\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}"),
    );
}

/// Answers with the status in `X-Status` and the header in `X-Add`, or else with a page.
fn obliging() -> Origin {
    Origin::new(|head, socket| {
        let said = |name, usual| head.all(name).first().map_or(usual, |it| it.to_string());
        match said("x-status", "200".into()).as_str() {
            "none" => drop(socket.get_ref().shutdown(std::net::Shutdown::Both)),
            "late" => drop(Head::read(socket)),
            status => answer(socket, status, &said("x-add", HTML.into()).replace('|', "\r\n"), ""),
        }
    })
}

pub(super) fn preset(origin: &Origin) -> (Scene, Server) {
    let scene = Scene::new();
    scene.run("app apply --preset blog --data pub").ok();
    let edge = scene.start(&format!("edge --app blog --origin {} --data pub", origin.url));
    (scene, edge)
}

pub(super) fn open(edge: &Server, line: &str, more: &[&str]) -> Head {
    Visitor::default().ask(edge, line, &[&TAB, more].concat()).0
}

#[test]
fn only_an_answer_that_a_tab_shows_as_a_page_is_a_view() {
    let origin = obliging();
    let (scene, edge) = preset(&origin);
    for status in "204 205 206 301 302 303 307 308 401 403 404 410 425 500 503 none".split(' ') {
        open(&edge, &format!("GET /no/{status}"), &[&format!("X-Status: {status}")]);
    }
    for (line, status, header) in [
        ("GET /yes", "200", "Content-Type: Application/XHTML+xml"),
        ("GET /yes", "200", "Content-Type: text/html|Content-Disposition: inline"),
        ("GET /yes", "304", "ETag: \"1\""),
        ("POST /yes", "200", HTML),
        ("GET /yes/v1.2", "304", "ETag: \"1\""),
        ("GET /no/terms.pdf", "304", "ETag: \"1\""),
        ("GET /no/terms", "200", "Content-Type: application/pdf"),
        ("GET /no/feed", "200", "Content-Type: application/json"),
        ("GET /no/export", "200", "Content-Type: text/html|Content-Disposition: attachment; a=b"),
        ("HEAD /no/head", "200", HTML),
        ("POST /no/form", "303", "Location: /thanks"),
    ] {
        open(&edge, line, &[&format!("X-Status: {status}"), &format!("X-Add: {header}")]);
    }
    edge.stop();
    scene.comes_to(PAGES, "/yes,4 /yes/v1.2,1");
    scene.comes_to("SELECT sum(requests), sum(lost) FROM blog_health", "27,0");
}

#[test]
fn scripts_frames_and_guesses_are_no_views_with_or_without_fetch_metadata() {
    let origin = obliging();
    let (scene, edge) = preset(&origin);
    let ask = |path: &str, headers: &str| {
        let headers =
            Vec::from_iter(headers.split('|').map(|it| if it == "*" { ACCEPT } else { it }));
        Visitor::default()
            .ask(&edge, &format!("GET {path}"), &[&[BROWSER], &headers[..]].concat())
            .0
    };
    for headers in [
        "*",
        "*|Referer: http://shop.example/|X-Requested-With: com.example.app",
        "*|Sec-Fetch-Dest: empty|Sec-Fetch-Mode: navigate",
        "*|Sec-Fetch-Dest: empty|Sec-Fetch-Mode: same-origin",
    ] {
        ask("/yes", headers);
    }
    for headers in [
        "*|Sec-Fetch-Dest: iframe|Sec-Fetch-Mode: navigate",
        "*|Sec-Fetch-Dest: empty|Sec-Fetch-Mode: cors",
        "Accept: */*|Sec-Fetch-Dest: empty|Sec-Fetch-Mode: same-origin",
        "Accept: */*",
        "Accept: text/html|Referer: http://shop.example/",
        "Accept: text/html|Origin: http://other.example|Referer: http://other.example/",
        "Accept: text/html, */*; q=0.01|X-Requested-With: XMLHttpRequest",
        "Accept: text/html, application/xhtml+xml|Turbo-Frame: cart",
        "Upgrade: websocket|Connection: Upgrade",
    ] {
        assert_eq!(ask("/no", headers).subject(), "200");
    }
    for why in [
        "Sec-Purpose: prefetch;prerender",
        "Purpose: prefetch",
        "X-Moz: prefetch",
        "X-Purpose: preview",
    ] {
        let page = open(&edge, "GET /no", &[why, &format!("X-Add: {HTML}|Set-Cookie: a=b")]);
        assert_eq!([page.subject(), &page.get("set-cookie")], ["503", "a=b"]);
        let script = ask("/app.js", &format!("{why}|X-Add: Content-Type: text/javascript"));
        assert_eq!(script.subject(), "200");
    }
    edge.stop();
    scene.comes_to(PAGES, "/yes,4");
}

#[test]
fn a_campaign_and_a_referrer_count_once_whatever_a_redirect_keeps() {
    let origin = obliging();
    let (scene, edge) = preset(&origin);
    let from = "Referer: https://news.example/";
    let follow = |hops: &[(&str, &str)], end: &str, status: &str| {
        for (target, location) in hops {
            let location = format!("X-Add: Location: {location}");
            open(&edge, &format!("GET {target}"), &[from, "X-Status: 302", &location]);
        }
        // Someone who is on the site already does not take the campaign of one who is arriving.
        let own = ["Referer: https://shop.example/", "X-Status: 404"];
        open(&edge, &format!("GET {end}"), &own);
        open(&edge, &format!("GET {end}"), &[from, &format!("X-Status: {status}")]);
    };
    follow(&[("/a?utm_campaign=kept", "/a/?utm_campaign=kept")], "/a/?utm_campaign=kept", "200");
    follow(&[("/a?utm_campaign=dropped", "a/")], "/a/", "200");
    follow(&[("/b?utm_campaign=twice", "https://shop.example/c#top"), ("/c", "/a/")], "/a/", "200");
    follow(
        &[("/a/?utm_source=half&utm_medium=mail", "?utm_source=half")],
        "/a/?utm_source=half",
        "200",
    );
    follow(&[("/tv", "/a/?utm_medium=tv")], "/a/?utm_medium=tv", "200");
    follow(&[("/old?utm_campaign=gone", "/gone")], "/gone", "404");
    follow(&[("/out?utm_campaign=away", "https://partner.example/a/")], "/a/", "200");
    // After this policy, a browser sends no referrer on any later hop.
    let hiding = "X-Add: Location: /next|Referrer-Policy: same-origin";
    open(&edge, "GET /first", &["Referer: https://blog.example/", "X-Status: 301", hiding]);
    open(&edge, "GET /next", &["X-Status: 301", "X-Add: Location: /last"]);
    open(&edge, "GET /last", &[]);
    open(&edge, "GET /last", &[]);
    edge.stop();
    scene.comes_to(CAMPAIGNS, "dropped,,,1 kept,,,1 twice,,,1 ,half,mail,1 ,,tv,1");
    scene.comes_to(REFERRERS, "blog.example,1 news.example,6");
    scene.comes_to(PAGES, "/a,6 /last,2");
}

#[test]
fn a_campaign_that_the_site_hands_on_is_not_counted_again() {
    let origin = obliging();
    let (scene, edge) = preset(&origin);
    let step = |line: &str, from: &str, to: &str| {
        let (from, to) =
            (format!("Referer: https://shop.example{from}"), format!("X-Add: Location: {to}"));
        let redirect = ["X-Status: 303", &to];
        open(&edge, line, &[&[&*from], &redirect[..if to.contains('/') { 2 } else { 0 }]].concat());
    };
    // A form is shown again, and then thanked for.
    let form = "/join?utm_campaign=form";
    open(&edge, &format!("GET {form}"), &[]);
    step(&format!("POST {form}"), form, "");
    step(&format!("POST {form}"), form, "/thanks");
    step("GET /thanks", form, "");
    // A link keeps the query, and a banner has a campaign of its own.
    let list = "/list?utm_campaign=big+sale&utm_source=mail";
    open(&edge, &format!("GET {list}"), &[]);
    step("GET /list?page=2&utm_source=mail&utm_campaign=big%20sale", list, "");
    step("GET /list?utm_campaign=big&utm_source=mail", list, "");
    // A login has the way back in its address, or in its session.
    for (back, login) in [
        ("/club?utm_campaign=next", "/login?next=%2Fclub%3Futm_campaign%3Dnext"),
        ("/club?utm_campaign=session", "/login"),
    ] {
        open(
            &edge,
            &format!("GET {back}"),
            &["X-Status: 302", &format!("X-Add: Location: {login}")],
        );
        open(&edge, &format!("GET {login}"), &[]);
        let last = back.replace('?', "/?");
        step("POST /login", login, back);
        step(&format!("GET {back}"), login, &last);
        step(&format!("GET {last}"), login, "");
    }
    edge.stop();
    scene.comes_to(PAGES, "/club,2 /join,2 /list,3 /login,2 /thanks,1");
    let sql =
        "SELECT replace(campaign, ' ', '_'), source, sum(views) FROM blog_campaigns GROUP BY 1, 2";
    scene.comes_to(sql, "big,mail,1 big_sale,mail,1 form,,1 next,,1 session,,1");
}

#[test]
fn a_long_title_is_kept_in_any_script_and_a_synthetic_check_is_no_view() {
    let origin = obliging();
    let (scene, edge) = preset(&origin);
    for length in [127, 128] {
        open(&edge, &format!("GET /{}", "%E6%A3%AE".repeat(length)), &[]);
    }
    for tool in ["CloudWatchSynthetics/arn", "Elastic/Synthetics", "jsdom/22.1.0"] {
        Visitor::default().ask(&edge, "GET /no", &[&format!("{BROWSER} {tool}"), ACCEPT]);
    }
    edge.stop();
    scene.comes_to(PAGES, &format!("/{},1 other,1", "森".repeat(127)));
}

#[test]
fn a_request_that_finds_nothing_or_is_given_up_counts_without_its_path() {
    let tasks = "[request]\npage = { path = [] }\n[tasks]\n\
        all = 'SELECT page, navigation, first_today, count(*) AS n FROM requests GROUP BY 1, 2, 3'";
    let site = super::Site::with(tasks, obliging());
    let (edge, mut visitor) = (site.edge(""), Visitor::default());
    visitor.ask(&edge, "POST /.sworn/consent?consent=1", &[]);
    for (line, status) in [("GET /bo-is-a-thief", "X-Status: 404"), ("GET /", "X-Status: 200")] {
        visitor.ask(&edge, line, &[&TAB[..], &[status]].concat());
    }
    let mut leaver = connect(&edge);
    send(
        &mut leaver,
        &format!("GET /slow HTTP/1.1\r\nHost: a\r\nX-Status: late\r\n{ACCEPT}\r\n\r\n"),
    );
    assert!(eventually(|| site.origin.seen().len() == 3));
    site.scene.run("app rotate shop --data pub").ok();
    edge.reaches("edge_version", 2);
    drop(leaver);
    let sql = "SELECT page, navigation, first_today, sum(n) FROM shop_all GROUP BY 1, 2, 3";
    site.scene.comes_to(sql, "/,true,true,1 other,false,false,2");
}

/// A site with each thing that makes a browser ask for more, or less, than it shows.
fn busy() -> Origin {
    const HOME: &str = r#"<iframe src=/frame></iframe><link rel=prefetch href=/hinted>
        <link rel=prefetch href=/unopened><script type=speculationrules>
        {"prefetch": [{"urls": ["/fetched"]}], "prerender": [{"urls": ["/rendered"]}]}</script>
        <script>fetch("/part"); fetch("/part", {headers: {Accept: "text/html"}})</script>"#;
    const WORKER: &str = "onfetch = event => event.respondWith(fetch(event.request))";
    Origin::new(|head, socket| match head.subject().split('?').next().unwrap() {
        "/offers" => answer(socket, "302", "Location: /offers/", ""),
        "/missing" => answer(socket, "404", HTML, "<link rel=icon href=data:,>Missing"),
        "/worker.js" => answer(socket, "200", "Content-Type: text/javascript", WORKER),
        path => {
            let more = if path == "/" { HOME } else { "" };
            answer(socket, "200", HTML, &format!("<link rel=icon href=data:,>{more}"))
        }
    })
}

#[test]
fn chromium_s_views_are_those_that_it_shows() {
    let origin = busy();
    let (scene, edge) = preset(&origin);
    let Some(mut tab) = Tab::open(&scene, "about:blank") else { return };
    let go = |tab: &mut Tab, url: &str, lands: &str| {
        tab.eval(&format!("location = '{url}'"));
        tab.until(&format!(
            "location.href.endsWith('{lands}') && document.readyState == 'complete'"
        ));
    };
    let count = |path: &str| origin.seen().iter().filter(|head| head.subject() == path).count();
    for (round, path) in ["/hinted", "/fetched", "/rendered"].into_iter().enumerate() {
        go(&mut tab, &format!("{}/?{round}", edge.url), &format!("/?{round}"));
        // Chromium may not prerender while it is being driven.
        assert!(path == "/rendered" || eventually(|| count(path) > 0), "{path} was not prefetched");
        go(&mut tab, path, path);
    }
    go(&mut tab, "/offers?utm_campaign=spring", "/offers/");
    go(&mut tab, "/missing", "/missing");
    tab.eval("navigator.serviceWorker.register('/worker.js').then(() => navigator.serviceWorker.ready).then(() => 1)");
    go(&mut tab, "/through", "/through");
    assert_eq!(tab.eval("navigator.serviceWorker.controller !== null"), true);
    drop(tab);
    edge.stop();
    scene.comes_to(PAGES, "/,3 /fetched,1 /hinted,1 /offers,1 /rendered,1 /through,1");
    scene.comes_to(CAMPAIGNS, "spring,,,1");

    let console = scene.start("console --data pub");
    let Some(mut tab) = Tab::open(&scene, &console.link()) else { return };
    tab.click("nav a", "Audience");
    tab.shows("header", "Counted at the edge");
    scene.sql("DELETE FROM blog_pages WHERE page = '/hinted'").ok();
    tab.shows("header", "may have been loaded or erased by hand");
}
