//! All that is kept of a page's request.

use super::software::{browser, language, system};
use super::source::{channel, source_name, source_of_host};
use crate::agent::Device;
use crate::dimension::{campaign_part, masked_path, referrer_part};
use crate::head::Head;

/// The parameters by which ad networks mark a paid click. Their values are never read.
const PAID_CLICKS: [&str; 4] = ["gclid", "gbraid", "wbraid", "msclkid"];

/// A page, and how and by what it was reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    /// Its masked path, with no slash at the end.
    pub page: String,
    /// How it was reached.
    pub approach: Approach,
    /// For an arrival, its source and its channel.
    pub source: Option<(String, &'static str)>,
    /// The campaign, source, medium, term and content of its address.
    pub utm: [Option<String>; 5],
    /// The kind of device.
    pub device: Device,
    /// The browser's family, without a version.
    pub browser: &'static str,
    /// That of the operating system.
    pub system: &'static str,
    /// The first that the browser asks for, without a region.
    pub language: Option<String>,
    /// Two capital letters.
    pub country: Option<String>,
}

/// How a page was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approach {
    /// From elsewhere, which begins a visit.
    Arrival,
    /// From another of the site's pages.
    Within,
    /// By a reload, or by Back or Forward.
    Repeat,
    /// A pixel cannot tell.
    Unknown,
}

impl Approach {
    /// What a navigation's own headers say.
    pub fn of(head: &Head<'_>) -> Self {
        let caching = head.text("cache-control").unwrap_or_default();
        if caching.contains("max-age=0") || caching.contains("no-cache") {
            Self::Repeat
        } else if head.is_from_own_site() || head.text("sec-fetch-site") == Some("same-origin") {
            Self::Within
        } else {
            Self::Arrival
        }
    }
}

impl View {
    /// The view of a request.
    pub fn of(head: &Head<'_>, approach: Approach, country: Option<String>) -> Self {
        let part = |name| campaign_part(head, name);
        let utm = [
            part("utm_campaign"),
            part("utm_source").map(|source| source_name(&source)),
            part("utm_medium").map(|medium| medium.to_lowercase()),
            part("utm_term"),
            part("utm_content"),
        ];
        let source = (approach == Approach::Arrival).then(|| {
            let source =
                utm[1].clone().or_else(|| referrer_part(head).map(|it| source_of_host(&it)));
            let is_paid = PAID_CLICKS.iter().any(|name| head.parameter(name).is_some());
            let channel = channel(source.as_deref(), utm[2].as_deref(), is_paid);
            (source.unwrap_or_else(|| "direct".into()), channel)
        });
        let agent = head.text("user-agent").unwrap_or_default();
        Self {
            page: page_name(head.path),
            device: head.device(),
            browser: browser(agent),
            system: system(agent),
            language: head.text("accept-language").and_then(language),
            approach,
            source,
            utm,
            country,
        }
    }

    /// Whether a program asked for it.
    pub fn is_bot(&self) -> bool {
        self.device == Device::Bot
    }
}

/// `/guide` and `/guide/` are one page.
pub fn page_name(path: &str) -> String {
    match path.trim_end_matches('/') {
        "" => "/".into(),
        path => masked_path(path).into(),
    }
}
