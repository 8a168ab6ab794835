//! A visitor who sends any cookie, token or request, and a device or an origin that has the keys.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use sworn_cookie::blind::{Issuer, Sum};
use sworn_cookie::site::{Beacon, View};
use sworn_cookie::{
    App, Budget, Change, Day, Envelope, Feature, Features, Flaw, Groups, Head, Token, TokenKey,
    Visitor, describe,
};
use sworn_query::Directive;
use sworn_types::Value;

use crate::case::{Case, pick, seed};
use crate::shop::{self, BLIND, KEY, PAILLIER, SEALED};

/// What the parts of an input are.
#[derive(Clone, Copy)]
enum Kind {
    /// A cookie's text, or a token, from someone with no key.
    Outside,
    /// What is inside the seal of a sealed cookie.
    Sealed,
    /// The slots and the features of a blind one, under a true tag.
    Blind,
    /// The bits in a token.
    Token,
    /// Lines of `Sworn-Set`.
    Set,
    /// A request's path, query, and headers.
    Request,
    /// An application's file.
    File,
    /// The body of a beacon.
    Beacon,
}

const KINDS: [Kind; 8] = [
    Kind::Outside,
    Kind::Sealed,
    Kind::Blind,
    Kind::Token,
    Kind::Set,
    Kind::Request,
    Kind::File,
    Kind::Beacon,
];
/// The format and the version.
const OPENING: [u8; 2] = [1, 2];
const CIPHERTEXT_BYTES: usize = 512;
const HEADERS: [&str; 6] = ["referer", "host", "user-agent", "cc", "accept", "sec-fetch-dest"];

static TOKEN_KEY: LazyLock<TokenKey> = LazyLock::new(|| TokenKey::new(&KEY));
/// The only sealed cookie, blind cookie and token that an outsider has been given.
static ISSUED: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let token = TOKEN_KEY.issue(0b10111, [9; 6]).to_vec();
    [sealed(&[32, 78, 4, 1]).into(), blind(&[1], &[4, 1]).into(), token]
});

/// Only what was issued opens, and whatever opens is in range and counts once.
pub fn run(input: &[u8]) {
    let Some(case @ Case { dials: [kind], .. }) = Case::parse(input) else { return };
    let bytes = case.part(0);
    match pick(&KINDS, kind) {
        Kind::Outside => outside(bytes),
        Kind::Sealed => {
            let (text, schema) = (sealed(bytes), &SEALED.features);
            let cookie = Envelope::parse(text.as_bytes());
            if let Ok(visitor) = cookie.and_then(|cookie| Visitor::open(&cookie, schema, &KEY)) {
                assert_eq!(visitor.seal(OPENING[1].into(), schema, &KEY), text);
                assert!(visitor.last_seen.map(Day::month) <= visitor.last_seen);
                assert_described(&visitor.features, schema);
            }
        }
        Kind::Blind => drop(inside_blind(&blind(bytes, case.part(1)))),
        Kind::Token => {
            let Some(&packed) = bytes.first_chunk() else { return };
            let packed = u64::from_le_bytes(packed) >> 16;
            assert_eq!(TOKEN_KEY.open(&TOKEN_KEY.issue(packed, [9; 6])), Some(packed));
            let ((key, visits), mut groups) = (SEALED.packing.visit(packed), Groups::default());
            SEALED.count_visits(key, &visits, &mut groups);
            assert_eq!(shop::requests(&SEALED, groups), Value::Integer(1));
        }
        Kind::Set => {
            let mut features = Features::none(&SEALED.features);
            Change::parse(case.parts.iter().copied(), &SEALED.features).apply(&mut features);
            assert_described(&features, &SEALED.features);
        }
        Kind::Request => drop(request(&case)),
        Kind::File => drop(file(bytes)),
        Kind::Beacon => drop(beacon(bytes)),
    }
}

fn sealed(message: &[u8]) -> String {
    BASE64.encode([&OPENING[..], &KEY.seal(&OPENING, message)].concat())
}

fn blind(slots: &[u8], features: &[u8]) -> String {
    let ciphertext = shop::encrypt(slots);
    let mut bytes =
        [&OPENING[..], &vec![0; CIPHERTEXT_BYTES - ciphertext.len()], &ciphertext].concat();
    bytes.extend(KEY.derive("own").seal(&bytes, features));
    bytes.extend(KEY.derive("tag").seal(&bytes, &[]));
    BASE64.encode(bytes)
}

fn outside(bytes: &[u8]) {
    let [sealed, blind, token] = &*ISSUED;
    if let Ok(offered) = Token::try_from(bytes) {
        assert_eq!(TOKEN_KEY.open(&offered).is_some(), bytes == token);
    }
    let Ok(cookie) = Envelope::parse(bytes) else { return };
    assert_eq!(Visitor::open(&cookie, &SEALED.features, &KEY).is_ok(), bytes == sealed);
    assert_eq!(Sum::of(&cookie, &BLIND.slots, &KEY.derive("tag")).is_ok(), bytes == blind);
    // The sidecar does not check the edge's tag, so it may read the same features from other bytes.
    assert!(read_blind(&cookie).ok().is_none_or(|features| features.0 == [4, 1]));
}

fn read_blind(cookie: &Envelope) -> Result<Features, Flaw> {
    let (own, tag, public) = (&KEY.derive("own"), &KEY.derive("tag"), &PAILLIER.public());
    Issuer { version: OPENING[1].into(), app: &BLIND, public, own, tag }.read(cookie)
}

fn inside_blind(text: &str) -> Option<()> {
    let cookie = Envelope::parse(text.as_bytes()).ok()?;
    read_blind(&cookie).iter().for_each(|features| assert_described(features, &BLIND.features));
    let (sum, mut groups) =
        (Sum::of(&cookie, &BLIND.slots, &KEY.derive("tag")).unwrap(), Groups::default());
    let row = vec![Value::Null; BLIND.is_read.len()];
    sum.count(&row, &BLIND, Some((&BLIND, &PAILLIER)), &mut groups);
    assert_eq!(shop::requests(&BLIND, groups), Value::Integer(1));
    Some(())
}

/// An origin that sets what it was told changes nothing.
fn assert_described(features: &Features, schema: &[Feature]) {
    let header = describe(features, schema);
    let (change, mut again) = (Change::parse([header.as_bytes()], schema), Features::none(schema));
    change.apply(&mut again);
    assert!(!change.is_invalid && again == *features, "{features:?} became {header}");
}

/// No dimension keeps a long value or a control character.
fn request(case: &Case<'_, 1>) -> Option<()> {
    let [path, query] = [0, 1].map(|place| str::from_utf8(case.part(place)).ok());
    let header =
        |name: &str| case.parts.get(2 + HEADERS.iter().position(|it| *it == name)?).copied();
    let head = Head { method: "GET", path: path?, query: query?, header: &header };
    head.is_navigation();
    for value in SEALED.dimensions.iter().filter_map(|dimension| dimension.read(&head, true)) {
        assert!(value.len() <= 128 && !value.contains(char::is_control), "{value:?}");
    }
    Some(())
}

/// Nor does a view.
fn beacon(body: &[u8]) -> Option<()> {
    let beacon = Beacon::parse(body, None).ok()?;
    let view = beacon.with_head(|_| None, |head, approach| View::of(head, approach, None));
    let source = view.source.map(|(source, _)| source);
    for value in view.utm.into_iter().chain([source, Some(view.page)]).flatten() {
        assert!(value.len() <= 1024 && !value.contains(char::is_control), "{value:?}");
    }
    Some(())
}

/// An application that is accepted can make its streams, and carry its greatest values.
fn file(bytes: &[u8]) -> Option<()> {
    let app = App::parse(str::from_utf8(bytes).ok()?).ok()?;
    let _ = Budget::of(&app).check();
    Directive::parse_all(&app.script(Some(&SEALED))).unwrap();
    let features = Features(app.features.iter().map(Feature::values).collect());
    let visitor = Visitor { features, last_seen: None };
    let cookie = Envelope::parse(visitor.seal(1, &app.features, &KEY).as_bytes()).ok()?;
    assert_eq!(Visitor::open(&cookie, &app.features, &KEY).as_ref(), Ok(&visitor));
    let ((key, visits), mut groups) =
        (app.packing.visit(app.packing.pack(&visitor.features)), Groups::default());
    app.count_visits(key, &visits, &mut groups);
    shop::finish(&app, groups);
    Some(())
}

/// One or two of each kind, as honest parties make them.
pub fn seeds() -> Vec<Vec<u8>> {
    let request = [
        "/p/1234567/caf%C3%A9;jsessionid=1",
        "c=spring+2026&x=ann%40mail.example",
        "https://u@www.News.example:8/a?b",
        "shop.example:443",
        "Mozilla/5.0 (Linux; Android 12) Chrome/120.0 Mobile Safari/537.36",
        "de",
        "text/html",
        "document",
    ];
    let mut seeds = Vec::from_iter(ISSUED.iter().map(|it| seed([Kind::Outside as usize], &[it])));
    seeds.extend([
        seed([Kind::Sealed as usize], &[[32, 78, 4, 1]]),
        seed([Kind::Blind as usize], &[&[1, 0, 3, 0, 32, 0, 0, 0, 0, 0, 0, 0, 0, 0][..], &[4, 0]]),
        seed([Kind::Token as usize], &[[0, 0, 0b10111, 0, 0, 0, 0, 0]]),
        seed(
            [Kind::Set as usize],
            &["gender=%\"%c3%b6ther\", basket=-3", "consent=?1, gender=female"],
        ),
        seed([Kind::Request as usize], &request),
        seed(
            [Kind::Beacon as usize],
            &["k=event&n=a&p.revenue=1.5&r=http://b.c/&u=http://d.e/f%3Futm_source=g"],
        ),
        seed([Kind::File as usize], &[shop::FILE]),
        seed([Kind::File as usize], &[format!("mode = 'blind'\nmin_batch = 5\n{}", shop::FILE)]),
        seed([Kind::File as usize], &[sworn_cookie::preset("blog", "Europe/Oslo")]),
    ]);
    seeds
}
