//! What the script tells an edge, as a form.
//!
//! | Field | Holds |
//! |---|---|
//! | `k` | The kind: `view`, `cached`, `time`, `engage`, `link`, `download`, `event` or `consent` |
//! | `u`, `r`, `z` | The page's address, its referrer, and the browser's time zone |
//! | `a` | `1` if the page was reloaded or come back to |
//! | `m` | `1` if the page is one that says that it is missing |
//! | `s` | For a view, `2` if the page has a proxy's stamp, and `1` if it was fetched and could not show one |
//! | `n` | The seconds, the link, the event's name, or `1` for a consent |
//! | `p.NAME` | An event's property, or its `revenue` |

use std::borrow::Cow;

use super::Action;
use super::software::country_of_zone;
use super::view::{Approach, page_name};
use crate::dimension::MAX_VALUE_CHARS;
use crate::head::Head;
use crate::identifier::{referrer_host, site};

/// The most that a beacon's body can have.
pub const MAX_BEACON_BYTES: usize = 16 << 10;
/// A page that is in sight for longer at a stretch has been left on a screen.
const MAX_SECONDS: u32 = 1800;
/// In whole units, so that no day's sum can overflow.
const MAX_REVENUE: f64 = 1e9;

/// The endings of what is downloaded, and not shown.
const FILES: &str = "7z apk avi csv deb dmg doc docx epub exe gz iso key mov mp3 mp4 msi odt ods pdf pkg \
    ppt pptx rar rpm rtf tgz txt wav xls xlsx xz zip";

/// One beacon, or one request for the pixel.
#[derive(Debug, PartialEq, Eq)]
pub struct Beacon {
    /// The page's host, in lower case and without a port or `www.`.
    pub host: String,
    /// What happened.
    pub action: Action,
    /// For a view, what the script knows of a proxy. Without this, it has told of the view before.
    pub proxied: Option<Proxied>,
    /// That of the browser's time zone.
    pub country: Option<&'static str>,
    path: String,
    query: String,
    referrer: String,
    /// Unless the referrer decides.
    approach: Option<Approach>,
}

/// Whether a page came through a proxy that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proxied {
    /// It has the proxy's stamp. If that proves to be old, the script will say so.
    Yes,
    /// It came over the network, from the page's own host.
    IfThereIsOne,
    /// It has no stamp, or was never fetched.
    No,
}

/// Why a beacon was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    /// It is from a site that the edge does not collect for.
    Host,
    /// It is too large, or did not come in time.
    Size,
    /// It is not one that the script sends.
    Form,
    /// Its event is not in `[events]`.
    Event,
    /// It has a new value, and too many others have.
    Variety,
    /// Its revenue is no number. Its event counts without that.
    Revenue,
}

impl Dropped {
    /// Its value in the stream `dropped`.
    pub fn name(self) -> &'static str {
        ["host", "size", "form", "event", "variety", "revenue"][self as usize]
    }
}

impl Beacon {
    /// Reads a body, which the browser says is from `origin`.
    pub fn parse(body: &[u8], origin: Option<&str>) -> Result<Self, Dropped> {
        let fields = Vec::from_iter(form_urlencoded::parse(body));
        let field = |name: &str| fields.iter().find(|it| it.0 == name).map_or("", |it| &*it.1);
        let (kind, subject) = (field("k"), field("n"));
        let page = Self::of_pixel(field("u"))?;
        let action = match kind {
            "view" | "cached" if field("m") != "1" => Action::View,
            "view" | "cached" => Action::Missing,
            "time" => Action::Time(subject.parse::<u32>().or(Err(Dropped::Form))?.min(MAX_SECONDS)),
            "engage" => Action::Engage,
            "link" | "download" => match link(subject, &page.host)? {
                to if kind == "download" || is_file(subject) => Action::Download(to),
                to if to.starts_with('/') => Action::Nothing,
                to => Action::Outbound(to),
            },
            "event" => event(subject, &fields),
            "consent" if ["0", "1"].contains(&subject) => Action::Consent(subject == "1"),
            _ => return Err(Dropped::Form),
        };
        let proxied = (kind == "view").then(|| match field("s") {
            "2" => Proxied::Yes,
            "1" => Proxied::IfThereIsOne,
            _ => Proxied::No,
        });
        // A visit that is reloaded and then goes on is still one from its source.
        let is_repeat = field("a") == "1" && action != Action::Engage;
        if origin.is_some_and(|origin| parts(origin).is_none_or(|own| site(own.0) != page.host)) {
            return Err(Dropped::Host);
        }
        Ok(Self {
            country: country_of_zone(field("z")),
            referrer: field("r").to_owned(),
            approach: is_repeat.then_some(Approach::Repeat),
            action,
            proxied,
            ..page
        })
    }

    /// The view of the page at `url`, of which nothing more is known.
    pub fn of_pixel(url: &str) -> Result<Self, Dropped> {
        let (authority, path, query) = parts(url).ok_or(Dropped::Form)?;
        // A single-page app may keep its route in the fragment.
        let route = url.split_once("#/").and_then(|(_, route)| route.split('?').next());
        let route = route.filter(|it| !it.is_empty()).map(|it| format!("#/{it}"));
        Ok(Self {
            host: site(authority),
            action: Action::View,
            proxied: Some(Proxied::IfThereIsOne),
            country: None,
            path: path.to_owned() + &route.unwrap_or_default(),
            query: query.to_owned(),
            referrer: String::new(),
            approach: Some(Approach::Unknown),
        })
    }

    /// Whether the script sent it, and not a pixel.
    pub fn is_scripted(&self) -> bool {
        self.approach != Some(Approach::Unknown)
    }

    /// Hands `read` the request for its page, as that would have been, and how it came about.
    /// `header` finds the beacon's own headers.
    pub fn with_head<'a, T>(
        &'a self,
        header: impl Fn(&str) -> Option<&'a [u8]>,
        read: impl FnOnce(&Head<'_>, Approach) -> T,
    ) -> T {
        let header = |name: &str| match name {
            "host" => Some(self.host.as_bytes()),
            "referer" => Some(self.referrer.as_bytes()),
            "sec-fetch-dest" => Some(&b"document"[..]),
            "x-forwarded-host" | "cache-control" | "sec-fetch-site" => None,
            name => header(name),
        };
        let head = Head { method: "GET", path: &self.path, query: &self.query, header: &header };
        read(&head, self.approach.unwrap_or_else(|| Approach::of(&head)))
    }
}

/// The authority, the path and the query of an address on the web.
fn parts(url: &str) -> Option<(&str, &str, &str)> {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"))?.split('#').next()?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.find('/').map_or((rest, "/"), |start| rest.split_at(start));
    (!authority.is_empty()).then_some((authority, path, query))
}

fn is_file(url: &str) -> bool {
    let ending = parts(url).and_then(|(_, path, _)| path.rsplit_once('.'));
    ending.is_some_and(|(_, ending)| FILES.split(' ').any(|it| it.eq_ignore_ascii_case(ending)))
}

/// A link's masked path, after its host unless that is the site's `own`.
fn link(url: &str, own: &str) -> Result<String, Dropped> {
    let ((authority, path, _), host) = parts(url).zip(referrer_host(url)).ok_or(Dropped::Form)?;
    if host.len() > MAX_VALUE_CHARS {
        return Err(Dropped::Form);
    }
    Ok(match page_name(path) {
        path if site(authority) == own => format!("/{}", path.trim_start_matches('/')),
        path if path == "/" => host,
        path => format!("{host}/{}", path.trim_start_matches('/')),
    })
}

fn event(name: &str, fields: &[(Cow<'_, str>, Cow<'_, str>)]) -> Action {
    let own =
        fields.iter().filter_map(|it| Some((it.0.strip_prefix("p.")?.into(), it.1.to_string())));
    let properties: Vec<(String, String)> = own.collect();
    let amount = properties.iter().find(|it| it.0 == "revenue").and_then(|it| it.1.parse().ok());
    let cents =
        amount.filter(|it: &f64| it.abs() <= MAX_REVENUE).map(|it| (it * 100.0).round() as i64);
    Action::Event { name: name.to_owned(), cents, properties }
}
