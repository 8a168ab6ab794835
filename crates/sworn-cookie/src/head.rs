//! The heads of a request and of its answer, and whether they make a page view.

use std::borrow::Cow;

use crate::agent::Device;
use crate::identifier::{decode, referrer_host, site};

/// Finds a header by its name in lower case.
type Headers<'a> = &'a dyn Fn(&str) -> Option<&'a [u8]>;

/// The headers by which Chromium, Firefox and Safari, old and new, say that nobody has asked yet.
const PURPOSES: [&str; 4] = ["sec-purpose", "purpose", "x-moz", "x-purpose"];
/// Those by which libraries of scripts give their requests away, whatever they accept.
const SCRIPTED: [&str; 5] = ["hx-request", "turbo-frame", "x-pjax", "x-inertia", "x-up-version"];
/// The start of the names of a campaign's parameters.
pub(crate) const CAMPAIGN: &str = "utm_";
const HTML: [&str; 2] = ["text/html", "application/xhtml+xml"];
const PAGE_EXTENSIONS: [&str; 9] =
    ["html", "htm", "xhtml", "shtml", "php", "asp", "aspx", "jsp", "cgi"];

/// The head of a request.
pub struct Head<'a> {
    /// Its method.
    pub method: &'a str,
    /// Its path, as it was sent.
    pub path: &'a str,
    /// Its query string.
    pub query: &'a str,
    /// Finds a header by its name in lower case.
    pub header: Headers<'a>,
}

/// The head of a response.
pub struct Answer<'a> {
    /// Its status code.
    pub status: u16,
    /// Finds a header by its name in lower case.
    pub header: Headers<'a>,
}

impl<'a> Head<'a> {
    /// Whether a tab is on its way to another page: not a script, a frame, an asset or a guess.
    pub fn is_navigation(&self) -> bool {
        ["GET", "POST"].contains(&self.method)
            && match (self.text("sec-fetch-dest"), self.text("sec-fetch-mode")) {
                (Some("document"), _) => true,
                // A service worker that passes a navigation on loses its destination, and its mode
                // too if it changes anything. A script cannot choose the mode `navigate`.
                (Some("empty") | None, Some("navigate")) => true,
                (Some("empty"), Some("same-origin")) => self.accepts_as_a_tab(),
                (None, None) => self.is_plain_navigation(),
                _ => false,
            }
            && !self.is_speculative()
    }

    /// Browsers send no `Sec-Fetch-` headers over plain HTTP, and other clients never do.
    fn is_plain_navigation(&self) -> bool {
        let is_scripted = SCRIPTED.iter().chain(&["upgrade"]).any(|name| self.text(name).is_some())
            // A tab names its origin only when it sends a form.
            || (self.method == "GET" && self.text("origin").is_some())
            // Android's web views put their app's name here.
            || self.text("x-requested-with").is_some_and(|it| it.eq_ignore_ascii_case("XMLHttpRequest"));
        !is_scripted
            && match self.text("accept") {
                Some(_) if self.accepts_as_a_tab() => true,
                Some(types) if types.contains(HTML[0]) => !self.is_from_own_site(),
                Some("*/*") => self.method == "GET" && self.device() == Device::Bot,
                Some(_) => false,
                None => self.method == "GET",
            }
    }

    /// Every browser's own `Accept` for a page has these three, and a script's has fewer.
    fn accepts_as_a_tab(&self) -> bool {
        let types = self.text("accept").unwrap_or_default();
        HTML.iter().chain(&["*/*"]).all(|wanted| types.contains(wanted))
    }

    /// Whether it is a prefetch or a prerender, whose answer may be shown later or never.
    pub fn is_speculative(&self) -> bool {
        let mut purposes = PURPOSES.iter().filter_map(|name| self.text(name));
        purposes.any(|why| ["prefetch", "prerender", "preview"].iter().any(|it| why.contains(it)))
    }

    /// The kind of device that sent it.
    pub fn device(&self) -> Device {
        Device::of((self.header)("user-agent").unwrap_or_default())
    }

    /// The host that the visitor asked for.
    pub fn host(&self) -> Option<&'a str> {
        self.text("x-forwarded-host").or_else(|| self.text("host"))?.split(',').next()
    }

    /// A header's value.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        str::from_utf8((self.header)(name)?).ok()
    }

    /// The host of the other site that it came from.
    pub fn referrer(&self) -> Option<String> {
        referrer_host(self.text("referer").filter(|_| !self.is_from_own_site())?)
    }

    /// The first value of a parameter of its query.
    pub fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        Some(form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name)?.1)
    }

    /// Whether it sends a form from one of the site's own pages.
    pub fn is_own_form(&self) -> bool {
        self.method == "POST"
            && (self.is_from_own_site() || self.text("sec-fetch-site") == Some("same-origin"))
    }

    /// Whether a page that was counted with its campaign has only handed that on: by a form, or
    /// from its own address, where a login page has it within the address to return to.
    pub(crate) fn repeats_campaign(&self) -> bool {
        let is_in_referrer = || {
            let from = self.text("referer").unwrap_or_default();
            // A script's reload counts as any other does, and may follow a challenge that did not.
            let target = from.splitn(4, '/').nth(3).and_then(|target| target.split_once('?'));
            if target == self.path.strip_prefix('/').map(|path| (path, self.query)) {
                return false;
            }
            let from = decode(from).replace('+', " ");
            let pairs = form_urlencoded::parse(self.query.as_bytes());
            pairs.filter(|(key, _)| key.starts_with(CAMPAIGN)).all(|(key, value)| {
                let pair = format!("{key}={}", decode(&value).replace('+', " "));
                from.split(&pair).skip(1).any(|rest| rest.is_empty() || rest.starts_with('&'))
            })
        };
        (self.is_own_form() || (self.is_from_own_site() && is_in_referrer()))
            && self.is_navigation()
    }

    pub(crate) fn is_from_own_site(&self) -> bool {
        let from = self.text("referer").and_then(|url| url.split_once("://"));
        from.zip(self.host()).is_some_and(|((_, from), host)| site(from) == site(host))
    }
}

impl Answer<'_> {
    /// Whether a browser that asked for `path` shows it as a page of the site: not a redirect, an
    /// error, a download or a file of another type.
    pub fn is_page(&self, path: &str) -> bool {
        let first_word = |name| {
            let mut parts = (self.header)(name)?.split(|&byte| byte == b';' || byte == b',');
            parts.next().map(<[u8]>::trim_ascii)
        };
        let is = |word: &[u8], wanted: &str| word.eq_ignore_ascii_case(wanted.as_bytes());
        matches!(self.status, 200..=203 | 304)
            && !first_word("content-disposition").is_some_and(|word| is(word, "attachment"))
            && match first_word("content-type") {
                Some(word) => HTML.iter().any(|html| is(word, html)),
                None => names_a_page(path),
            }
    }

    /// Whether the origin knew what was asked for, so that the path is not one that was made up.
    pub fn is_found(&self) -> bool {
        self.status < 400
    }
}

/// All that there is to go by in a 304, which seldom has a type. What follows the dot of `v1.2` or
/// of `mr.holmes-returns` is no extension.
fn names_a_page(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.').is_none_or(|(_, end)| {
        let is_extension = (1..=5).contains(&end.len())
            && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && end.bytes().any(|byte| byte.is_ascii_alphabetic());
        !is_extension || PAGE_EXTENSIONS.iter().any(|page| end.eq_ignore_ascii_case(page))
    })
}
