//! Beacons and pixels on plain sockets: goals, countries, rare rows, and what is dropped.

use super::{Blog, tell};
use crate::collecting::web::{BROWSER, Head, Visitor, connect, send};
use crate::scene::Scene;

const HOST: &str = "--host shop.example";
const GOALS: &str = r#"currency = "EUR"
campaigns = ["spring"]

[events]
pricing = { path = "/pricing" }
signup = { properties = { plan = ["free", "pro"] } }
purchase = { revenue = true }

[funnels]
buying = ["pricing", "signup", "purchase"]
"#;

#[test]
fn events_count_for_all_and_funnels_and_credit_only_for_those_who_consent() {
    let blog = Blog::new("UTC", GOALS, HOST);
    let [mut buyer, mut twin, mut leaver, mut stranger] = [(); 4].map(|()| Visitor::default());
    let tell = |visitor: &mut Visitor, page, fields| tell(&blog.edge, visitor, page, fields);
    for (visitor, consents, steps) in [
        (&mut buyer, true, 2),
        (&mut twin, true, 2),
        (&mut leaver, true, 1),
        (&mut stranger, false, 2),
    ] {
        tell(visitor, "/pricing?utm_campaign=spring", "k=view");
        assert!(visitor.0.is_empty());
        consents.then(|| tell(visitor, "/pricing?utm_campaign=spring", "k=consent&n=1"));
        let events = [
            "k=event&n=Signup&p.plan=pro&p.email=ada@mail.example",
            "k=event&n=purchase&p.revenue=19.99",
        ];
        events[..steps].iter().for_each(|event| _ = tell(visitor, "/cart", event));
    }
    assert!(buyer.0 == twin.0 && buyer.0 != leaver.0 && stranger.0.is_empty());
    tell(&mut buyer, "/cart", "k=event&n=signup&p.plan=ada");
    tell(&mut buyer, "/cart", "k=consent&n=0");
    assert!(buyer.0.is_empty());
    assert_eq!(tell(&mut twin, "/cart", "k=event&n=ada").subject(), "400");
    for amount in ["k=event&n=purchase&p.revenue=12,50", "k=event&n=purchase&p.revenue=NaN"] {
        tell(&mut stranger, "/cart", amount);
    }

    blog.has("SELECT reason, sum(beacons) FROM blog_dropped GROUP BY 1", "event,1 revenue,2");
    blog.has(
        "SELECT event, campaign, sum(events), sum(cents), min(currency) FROM blog_events GROUP BY 1, 2",
        "pricing,spring,4,,EUR purchase,spring,2,3998,EUR purchase,,3,1999,EUR signup,spring,4,,EUR signup,,1,,EUR",
    );
    blog.has(
        "SELECT property, value, sum(events) FROM blog_properties GROUP BY 1, 2",
        "plan,other,1 plan,pro,4",
    );
    blog.has(
        "SELECT step, event, campaign, sum(visitors) FROM blog_funnels GROUP BY 1, 2, 3",
        "1,pricing,spring,3 2,signup,spring,3 3,purchase,spring,2",
    );
}

#[test]
fn a_rare_combination_is_never_stored_and_each_total_is_exact_across_a_kill() {
    let mut blog = Blog::new("Asia/Kolkata", "", HOST);
    let visit = |blog: &Blog, page, fields: &str, count| {
        (0..count).for_each(|_| {
            _ = tell(&blog.edge, &mut Visitor::default(), page, &format!("k=view&{fields}"))
        });
    };
    visit(&blog, "/", "r=https://google.com/&z=Europe/Oslo", 4);
    visit(&blog, "/debts", "r=https://work.example/&z=Pacific/Nauru", 1);
    visit(&blog, "/debts", "a=1&z=Pacific/Nauru", 6);
    visit(&blog, "/gone", "m=1", 3);
    visit(&blog, "/ada-owes-me", "m=1", 1);
    visit(&blog, "/ada-owes-me", "m=1&a=1", 3);
    blog.has("SELECT sum(views), sum(visits) FROM blog_pages", "11,5");
    blog.has("SELECT page, requests FROM blog_missing", "/gone,3");
    assert_eq!(blog.ask("SELECT count(*) FROM blog_countries"), "0");
    blog.edge.signal(rustix::process::Signal::KILL);
    blog.edge.child.wait().unwrap();
    blog.edge = Blog::start(&blog.scene, "edge --app blog", HOST);
    visit(&blog, "/", "r=https://google.de/&z=Europe/Oslo", 2);
    blog.has("SELECT sum(views) FROM blog_pages", "13");

    blog.end_day();
    blog.has(
        "SELECT country, sum(views), sum(visits) FROM blog_countries GROUP BY 1",
        "NO,6,6 NR,7,1",
    );
    blog.has(
        "SELECT value, source, page, sum(views) FROM blog_mixes WHERE trait = 'country' GROUP BY 1, 2, 3",
        "NO,google,/,6 NR,other,other,1 NR,,other,6",
    );
    blog.has("SELECT page, sum(requests) FROM blog_missing GROUP BY 1", "/gone,3 other,1");
    for stream in ["countries", "browsers", "systems", "languages", "mixes"] {
        assert!(!blog.ask(&format!("DESCRIBE blog_{stream}")).contains("seconds"), "{stream}");
    }
    assert_eq!(blog.ask("SELECT DISTINCT to_char(ts, 'HH24:MI') FROM blog_mixes"), "18:30");
}

#[test]
fn one_command_collects_for_several_sites_and_a_pixel_measures_only_views() {
    let scene = Scene::new();
    scene.run("edge --data pub").fails(2, "--origin");
    scene.run("edge --host a.example --zone Europe/Atlantis --data pub").fails(2, "site.zone");
    let edge = scene.start(
        "edge --host https://www.Shop.example/ --host 9.example --zone Europe/Oslo --data pub",
    );
    let get = |path: &str, headers: &[&str]| {
        Visitor::default().fetch(&edge, path, &[&[BROWSER], headers].concat())
    };
    let (head, script) = get("/.sworn/script.js", &[]);
    assert!(head.get("content-type") == "text/javascript" && (1000..2000).contains(&script.len()));
    assert_eq!(get("/", &[]).0.subject(), "404");
    assert!(get("/.sworn/pixel.gif", &["Referer: https://9.example/a/"]).1.starts_with(b"GIF89a"));
    get("/.sworn/pixel.gif?page=https://9.example/b", &["Referer: https://9.example/"]);
    let stolen =
        get("/.sworn/pixel.gif?page=https://9.example/c", &["Referer: https://other.example/"]);
    assert_eq!(stolen.0.subject(), "403");
    let head = tell(&edge, &mut Visitor::default(), "/d", "k=view");
    assert_eq!(
        [head.get("access-control-allow-origin"), head.get("set-cookie")],
        ["https://shop.example", ""]
    );
    edge.stop();
    scene.run("edge --host shop.example --zone Asia/Tokyo --data pub").fails(2, "another zone");
    let figures = "SELECT page, zone, views, visits, scripted_views FROM";
    scene.comes_to(
        &format!("{figures} site_9_example_pages ORDER BY 1"),
        "/a,Europe/Oslo,1,, /b,Europe/Oslo,1,,",
    );
    scene.comes_to(&format!("{figures} shop_example_pages"), "/d,Europe/Oslo,1,1,1");
}

#[test]
fn hostile_beacons_are_dropped_and_counted() {
    let blog = Blog::new("UTC", "", HOST);
    let post = |origin: &str, body: &str| {
        let head = Visitor::default().post(
            &blog.edge,
            "/.sworn/beacon",
            &[BROWSER, &format!("Origin: {origin}")],
            body,
        );
        head.subject().to_owned()
    };
    assert_eq!(post("https://other.example", "k=view&u=https://other.example/"), "403");
    assert_eq!(post("https://other.example", "k=consent&n=1&u=https://shop.example/"), "403");
    assert_eq!(post("null", "k=view&u=https://shop.example/"), "403");
    for body in ["", "{}", "k=view&u=javascript:1", "k=time&n=-1&u=https://shop.example/"] {
        assert_eq!(post("https://shop.example", body), "400");
    }
    let mut socket = connect(&blog.edge);
    send(
        &mut socket,
        &format!(
            "POST /.sworn/beacon HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000000\r\n\r\n{}",
            "a".repeat(17_000)
        ),
    );
    assert_eq!(Head::read(&mut socket).unwrap().subject(), "413");

    let view = || tell(&blog.edge, &mut Visitor::default(), "/", "k=view").subject().to_owned();
    assert_eq!(view(), "200");
    // A program's pages go into no stream, so this is quick. Each beacon has eight new values.
    let (mut socket, mut refused) = (connect(&blog.edge), 0);
    let word = |number: u32| {
        String::from_iter(number.to_string().bytes().map(|it| format!("{}o", char::from(it + 50))))
    };
    for own in (0..8300).map(word) {
        let tags = ["campaign", "source", "medium", "term", "content"]
            .map(|it| format!("utm_{it}={it}-{own}"))
            .join("%26");
        let body = format!(
            "k=link&n=https://to.example/{own}&r=https://{own}.example/&u=https://shop.example/{own}?{tags}"
        );
        send(
            &mut socket,
            &format!(
                "POST /.sworn/beacon HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        );
        let head = Head::read(&mut socket).unwrap();
        std::io::Read::read_exact(
            &mut socket,
            &mut vec![0; head.get("content-length").parse().unwrap()],
        )
        .unwrap();
        refused += u32::from(head.subject() == "429");
    }
    assert_eq!(refused, 8300 - 65_536 / 8);
    assert_eq!(view(), "200");
    blog.has("SELECT sum(views) FROM blog_pages", "2");
    blog.has(
        "SELECT reason, sum(beacons) FROM blog_dropped GROUP BY 1",
        &format!("form,4 host,3 size,1 variety,{refused}"),
    );
}

/// An MMDB file of one node, in which addresses below 128.0.0.0 are in Norway.
fn mmdb() -> Vec<u8> {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let map = |pairs: &[(&str, Vec<u8>)]| {
        let entries = pairs.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
        Vec::from_iter([0xe0 | pairs.len() as u8].into_iter().chain(entries))
    };
    let short = |number: u8| vec![0xa1, number];
    let metadata = map(&[
        ("binary_format_major_version", short(2)),
        ("binary_format_minor_version", short(0)),
        ("build_epoch", vec![1, 2, 1]),
        ("database_type", text("Country")),
        ("description", map(&[])),
        ("ip_version", short(4)),
        ("languages", vec![0, 4]),
        ("node_count", vec![0xc1, 1]),
        ("record_size", short(24)),
    ]);
    let norway = map(&[("country", map(&[("iso_code", text("NO"))]))]);
    [&[0, 0, 17, 0, 0, 1][..], &[0; 16], &norway, b"\xab\xcd\xefMaxMind.com", &metadata].concat()
}

#[test]
fn an_mmdb_file_gives_the_country_of_an_address_that_a_trusted_proxy_tells() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, mmdb()).unwrap();
    let blog = Blog::new(
        "UTC",
        "",
        &format!("{HOST} --trusted-proxy 127.0.0.1 --countries {}", file.path().display()),
    );
    blog.scene
        .run("edge --host a.example --countries sales.csv --data pub")
        .fails(2, "no MMDB file");
    for address in ["10.1.2.3", "10.1.2.3", "203.0.113.9"] {
        let headers = [BROWSER, &format!("X-Forwarded-For: {address}")];
        Visitor::default().post(
            &blog.edge,
            "/.sworn/beacon",
            &headers,
            "k=view&z=Asia/Tokyo&u=https://shop.example/",
        );
    }
    blog.has("SELECT sum(views) FROM blog_pages", "3");
    blog.end_day();
    blog.has("SELECT country, sum(visits) FROM blog_countries GROUP BY 1", "NO,2 ,1");
}
