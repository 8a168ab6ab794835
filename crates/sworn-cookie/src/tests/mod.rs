//! Files, cookies and reports, without a network.

mod site;

use std::sync::LazyLock;

use rand_core::{CryptoRng, RngCore};
use sworn_query::Partial;
use sworn_types::{Timestamp, Value};

use crate::blind::{Issuer, MAX_BATCH, PrivateKey, Sum};
use crate::*;

const FEATURES: &str = r#"gender = ["female", "male", "öther"]
basket = { min = -3, max = 20, bucket = 5 }"#;
const TASKS: &str = r#"by = "SELECT gender, count(*) AS n, sum(basket) AS s, min(basket) AS lo, max(basket) AS hi, avg(basket) AS mean FROM requests GROUP BY 1"
big = "SELECT count(*) FILTER (WHERE gender = 'male') AS men, sum(2 * basket) AS twice FROM requests WHERE basket > 10""#;

static KEY: LazyLock<PrivateKey> = LazyLock::new(|| PrivateKey::generate(&mut Seeded::new()));

/// Predictable, and so only for tests.
struct Seeded(fastrand::Rng);

impl Seeded {
    fn new() -> Self {
        Self(fastrand::Rng::with_seed(7))
    }
}

impl CryptoRng for Seeded {}

impl RngCore for Seeded {
    fn next_u32(&mut self) -> u32 {
        self.0.u32(..)
    }

    fn next_u64(&mut self) -> u64 {
        self.0.u64(..)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.fill(bytes);
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand_core::Error> {
        self.0.fill(bytes);
        Ok(())
    }
}

fn parse(top: &str, features: &str, tasks: &str) -> Result<App, InvalidApp> {
    App::parse(&format!(
        "name = 'shop'\npurpose = 'a'\naudience = 100000\n{top}\n[features]\n{features}\n[tasks]\n{tasks}"
    ))
}

fn set(app: &App, header: &str) -> Features {
    let mut features = Features::none(&app.features);
    Change::parse([header.as_bytes()], &app.features).apply(&mut features);
    features
}

fn results(app: &App, groups: Groups) -> Vec<String> {
    let line = |group: Group| {
        let values = app.tasks[group.task].task.finish(&group.key, &group.partials).unwrap();
        Vec::from_iter(values.iter().map(Value::to_string)).join(" ")
    };
    groups.finish().map(line).collect()
}

#[test]
fn a_file_that_is_wrong_says_where() {
    let task = |sql: &str| parse("", FEATURES, &format!("t = \"SELECT {sql}\"")).map(drop);
    for (outcome, message) in [
        (task("gender FROM requests"), "tasks.t: a task needs an aggregate"),
        (task("count(*) FROM sales"), "FROM requests"),
        (task("count(*) FROM requests LIMIT 1"), "only WHERE and GROUP BY"),
        (task("count(DISTINCT gender) FROM requests"), "without DISTINCT"),
        (task("max(gender) FROM requests"), "whole numbers"),
        (task("count(*) + 1 AS n FROM requests"), "\"n\" must be one aggregate"),
        (task("count(*) FROM requests GROUP BY gender"), "select each term"),
        (task("count(*) AS ts FROM requests"), "another name"),
        (task("count(_seq) FROM requests"), "no column named"),
        (parse("", "age = { min = 5, max = 1 }", TASKS).map(drop), "features.age: min must not"),
        (parse("", "bot = ['a']", TASKS).map(drop), "every request has"),
        (parse("", "g = ['a', 'a']", TASKS).map(drop), "must differ"),
        (parse("forward = 'soon'", FEATURES, TASKS).map(drop), "forward: give a length"),
        (parse("rotate = '1 hour'", FEATURES, TASKS).map(drop), "rotate: give a length"),
        (parse("audiense = 1", FEATURES, TASKS).map(drop), "unknown field `audiense`"),
        (
            parse(
                "mode = 'blind'",
                "n = { min = 0, max = 999 }",
                "t = 'SELECT n, count(*) FROM requests GROUP BY n'",
            )
            .map(drop),
            "needs 1001 slots",
        ),
    ] {
        assert!(
            outcome.as_ref().is_err_and(|why| why.to_string().contains(message)),
            "{message}: {outcome:?}"
        );
    }
}

#[test]
fn the_budget_names_the_features_that_could_single_a_visitor_out() {
    let check =
        |more: &str| Budget::of(&parse("", &format!("{FEATURES}\n{more}"), TASKS).unwrap()).check();
    assert!(check("age = { min = 1, max = 49 }").is_ok());
    let why = check("age = { min = 1, max = 50 }").unwrap_err().to_string();
    assert!(why.ends_with("coarsen or drop age (50 values)"), "{why}");
    let why = check("age = { min = 1, max = 100 }\npostcode = { min = 1, max = 9999 }")
        .unwrap_err()
        .to_string();
    assert!(why.ends_with("postcode (9999 values), age (100 values)"), "{why}");
    assert!(Budget::of(&App::parse(&preset("blog", "UTC")).unwrap()).check().is_ok());
}

#[test]
fn equal_visitors_hold_equal_cookies_and_no_bit_can_change() {
    let (app, key) = (parse("", FEATURES, TASKS).unwrap(), Secret::random(&mut Seeded::new()));
    let visitor =
        |header: &str| Visitor { features: set(&app, header), last_seen: Some(Day(20_000)) };
    let seal = |header: &str| visitor(header).seal(1, &app.features, &key);
    let open = |text: &[u8]| Visitor::open(&Envelope::parse(text)?, &app.features, &key);
    let cookie = seal("gender=%\"%c3%b6ther\", basket=-3");
    assert_eq!(
        describe(&open(cookie.as_bytes()).unwrap().features, &app.features),
        "consent=?1, basket=-3, gender=%\"%c3%b6ther\""
    );
    assert_eq!(seal("gender=male, basket=1"), seal("basket=1, gender=\"male\""));
    assert_eq!(seal("").len(), cookie.len());
    for (place, bit) in (0..cookie.len()).flat_map(|place| (0..7).map(move |bit| (place, bit))) {
        let mut forged = cookie.clone().into_bytes();
        forged[place] ^= 1 << bit;
        assert_eq!(open(&forged), Err(Flaw::Forged));
    }
    let wild = Visitor { features: Features(vec![25, 1]), last_seen: None };
    assert_eq!(open(wild.seal(1, &app.features, &key).as_bytes()), Err(Flaw::OutOfRange));
    for header in ["basket=21", "gender=\"x\"", "basket=1.5", "colour=1", "basket=", "consent=1"] {
        assert!(Change::parse([header.as_bytes()], &app.features).is_invalid, "{header}");
    }
}

#[test]
fn a_cookie_of_this_format_keeps_its_bytes() {
    let app = parse("", FEATURES, TASKS).unwrap();
    let key = Secret::parse(&"07".repeat(32)).unwrap();
    let visitor =
        Visitor { features: set(&app, "gender=male, basket=3"), last_seen: Some(Day(20_000)) };
    assert_eq!(visitor.seal(2, &app.features, &key), "AQKJFDjQHZVddEP3iEPBQcghiMkz7A");
}

#[test]
fn a_sum_of_blind_cookies_counts_as_its_features_would() {
    let (app, rng) = (parse("mode = 'blind'", FEATURES, TASKS).unwrap(), &mut Seeded::new());
    let (public, own, tag) = (KEY.public(), Secret::random(rng), Secret::random(rng));
    let issuer = Issuer { version: 1, app: &app, public: &public, own: &own, tag: &tag };
    let mut issue = |header: &str| {
        let blindings =
            (0..app.slots.plaintexts()).map(|_| public.blinding(rng).unwrap()).collect();
        issuer.issue(&set(&app, header), blindings)
    };
    let sum_of = |cookie: &str| Sum::of(&Envelope::parse(cookie.as_bytes())?, &app.slots, &tag);
    let count = |sum: &Sum, by: &App| {
        let mut groups = Groups::default();
        assert!(sum.count(
            &vec![Value::Null; by.is_read.len()],
            by,
            Some((&app, &KEY)),
            &mut groups
        ));
        results(by, groups)
    };

    let cookie = issue("gender=male, basket=20");
    assert_ne!(cookie, issue("gender=male, basket=20"));
    assert_eq!(
        issuer.read(&Envelope::parse(cookie.as_bytes()).unwrap()),
        Ok(set(&app, "gender=male, basket=20"))
    );
    let forged = format!(
        "{}{}{}",
        &cookie[..99],
        if &cookie[99..100] == "A" { "B" } else { "A" },
        &cookie[100..]
    );
    assert_eq!(sum_of(&forged), Err(Flaw::Forged));
    let mut sum = sum_of(&cookie).unwrap();
    for header in ["gender=male, basket=-2", "gender=female", "basket=11"] {
        assert_eq!(sum.add(sum_of(&issue(header)).unwrap(), &public), None);
    }
    // One task needs each basket's own value, so the other's bounds are exact too.
    assert_eq!(
        count(&sum, &app),
        [
            "1 62",
            "female 1 NULL NULL NULL NULL NULL 0",
            "male 2 18 -2 20 9 18 2",
            "NULL 1 11 11 11 11 11 1"
        ]
    );
    let later = parse(
        "mode = 'blind'",
        "gender = ['male']\nage = ['old']",
        "t = 'SELECT gender, age, count(*) FROM requests GROUP BY 1, 2'",
    )
    .unwrap();
    assert_eq!(count(&sum, &later), ["male NULL 2", "NULL NULL 2"]);
}

#[test]
fn no_slot_overflows_and_bounds_are_to_a_bucket() {
    let app = parse("mode = 'blind'", FEATURES, TASKS.lines().next().unwrap()).unwrap();
    let rng = &mut Seeded::new();
    let (public, key) = (KEY.public(), Secret::random(rng));
    let issuer = Issuer { version: 1, app: &app, public: &public, own: &key, tag: &key };
    let cookie =
        issuer.issue(&set(&app, "gender=male, basket=20"), vec![public.blinding(rng).unwrap()]);
    let one = Sum::of(&Envelope::parse(cookie.as_bytes()).unwrap(), &app.slots, &key).unwrap();
    let mut sum = one.clone();
    while sum.cookies() < MAX_BATCH {
        assert_eq!([sum.add(sum.clone(), &public), sum.add(one.clone(), &public)], [None, None]);
    }
    let (full, mut groups) = (sum.add(one.clone(), &public).unwrap(), Groups::default());
    assert!(
        sum == one
            && full.count(
                &vec![Value::Null; app.is_read.len()],
                &app,
                Some((&app, &KEY)),
                &mut groups
            )
    );
    assert_eq!(results(&app, groups), ["male 65535 1310700 17 20 20 1310700 65535"]);
}

#[test]
fn dimensions_keep_nothing_that_names_a_visitor() {
    let request = "[request]\na = { path = [] }\nb = { path = ['/', '/p/*', '/docs/**'] }\nc = { query = 'c' }\nd = { referrer = 'host' }\ne = { country = 'CC' }";
    let app = parse(request, FEATURES, TASKS).unwrap();
    for (target, referrer, country, values) in [
        (
            "/?c=spring+2026",
            "https://www.News.example:8/a?b",
            "de",
            "/ / spring 2026 news.example DE",
        ),
        ("/p/1234567/?c=ann%40mail.example", "http://shop.example/", "DEU", "/p/*/ /p/* other - -"),
        (
            "/docs/a/9f86d081884c7d65;jsessionid=1?c=",
            "http://192.0.2.7/",
            "",
            "/docs/a/* /docs/** - other -",
        ),
        ("/p/1/2?x=1", "", "", "/p/1/2 other - - -"),
        ("/p/caf%C3%A9?x=1", "", "", "/p/café /p/* - - -"),
    ] {
        let (path, query) = target.split_once('?').unwrap();
        let headers = [("referer", referrer), ("cc", country), ("host", "shop.example:443")];
        let header = |name: &str| {
            headers.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_bytes())
        };
        let head = Head { method: "GET", path, query, header: &header };
        assert_eq!(
            Vec::from_iter(
                app.dimensions
                    .iter()
                    .map(|dimension| dimension.read(&head, true).unwrap_or("-".into()))
            )
            .join(" "),
            values
        );
    }
    for (agent, device) in [
        ("Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", Device::Desktop),
        (
            "Mozilla/5.0 (Linux; Android 12; CUBOT X50) Chrome/120.0 Mobile Safari/537.36",
            Device::Mobile,
        ),
        ("Mozilla/5.0 (Linux; Android 10; K) Chrome/120.0 Safari/537.36", Device::Tablet),
        ("Mozilla/5.0 (iPhone) Mobile Safari/604.1 (compatible; Googlebot/2.1)", Device::Bot),
        ("curl/8.5.0", Device::Bot),
        ("Mozilla/5.0 (iPhone) AppleWebKit/605.1 Mobile/15E148 Viber/20.0", Device::Mobile),
        ("Mozilla/5.0 (Linux; Debian 13) SomeTool/2.0", Device::Bot),
        ("Mozilla/5.0 (Linux; Android 12; CUBOT X50) Mobile (compatible; Newbot)", Device::Bot),
        ("Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 Safari/537.36 PTST/240201", Device::Bot),
        (
            "Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 Safari/537.36 Chrome-Lighthouse",
            Device::Bot,
        ),
        ("Mozilla/5.0 (compatible; Google-InspectionTool/1.0)", Device::Bot),
        ("Mozilla/5.0 (iPhone) Mobile/15E148 [FBAN/FBIOS;FBAV/440.0;FBLC/en_GB]", Device::Mobile),
    ] {
        assert_eq!(Device::of(agent.as_bytes()), device, "{agent}");
    }
}

#[test]
fn a_report_is_cut_to_fit_datagrams_that_only_its_key_opens() {
    let key = Secret::random(&mut Seeded::new());
    let address = Address { app: u64::MAX, device: u64::MAX, version: 3 };
    let entry = |n: i64| {
        Entry::Group(Group {
            task: 1,
            key: vec![Value::Text(format!("/page/{n}"))],
            partials: vec![Partial::of(&Value::Integer(-n), 9)],
        })
    };
    let whole = Report {
        run: u64::MAX,
        number: 5,
        time: Timestamp::clamped(1 << 60),
        version: 2,
        counters: Counters([1 << 20; 9]),
        entries: (0..500).map(entry).collect(),
    };
    let parts = whole.clone().split();
    assert_eq!(Vec::from_iter(parts.iter().flat_map(|part| part.entries.clone())), whole.entries);
    assert_eq!(parts.iter().map(|part| part.counters[Counter::Requests]).sum::<u64>(), 1 << 20);
    for (number, part) in (5..).zip(parts) {
        let datagram = part.seal(4, address, &key);
        assert!(
            part.number == number
                && datagram.len() <= 1200
                && Address::of(&datagram) == Some(address)
        );
        assert_eq!(Report::open(&datagram, &key), Some((part, 4)));
        assert!(
            Report::open(&datagram, &key.derive("other")).is_none()
                && Ack::open(&datagram, &key).is_none()
        );
    }
}

#[test]
fn tokens_carry_the_features_that_fit_and_no_two_are_alike() {
    let wide = "a = { min = 0, max = 1000000000 }\nb = { min = 0, max = 1000000000 }";
    let more = "c = 'SELECT sum(a) FROM requests'\nd = 'SELECT sum(b) FROM requests'\ne = 'SELECT count(*) FROM requests WHERE bot'";
    let app = parse("", &format!("{FEATURES}\n{wide}"), &format!("{TASKS}\n{more}")).unwrap();
    assert_eq!((&app.packing.tasks, app.packing.features()), (&vec![0, 1, 2], vec![0, 2, 3]));

    let key = TokenKey::new(&Secret::random(&mut Seeded::new()));
    let mut rng = fastrand::Rng::with_seed(3);
    let packed = app.packing.pack(&set(&app, "gender=male, basket=11, a=1000000000, b=1"));
    let ((group, visit), mut groups) = (app.packing.visit(packed), Groups::default());
    app.count_visits(group, &visit, &mut groups);
    assert_eq!(results(&app, groups), ["1 22", "male 1 11 11 11 11 11 1", "1000000000"]);

    let tokens =
        Vec::from_iter((0..4000).map(|_| key.issue(packed, std::array::from_fn(|_| rng.u8(..)))));
    assert!(tokens.iter().all(|token| key.open(token) == Some(packed)));
    for bit in 32..160 {
        let ones = tokens.iter().filter(|token| token[bit / 8] >> (bit % 8) & 1 == 1).count();
        assert!((1850..2150).contains(&ones), "one visitor's tokens lean in bit {bit}");
    }
    let mut random = tokens[0];
    assert!((0..1_000_000).all(|_| (rng.fill(&mut random[4..]), key.open(&random)).1.is_none()));
}
