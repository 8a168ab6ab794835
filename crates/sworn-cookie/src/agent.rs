//! The kind of device behind a `User-Agent`.

/// Words by which programs that start as a browser does give themselves away, in lower case.
const BOT_WORDS: [&str; 14] = [
    "bot",
    "crawl",
    "spider",
    "slurp",
    "http",
    "headless",
    "lighthouse",
    "preview",
    "monitor",
    "fetch",
    "scan",
    "phantomjs",
    "google-",
    "googleother",
];
/// A maker of phones.
const NOT_A_BOT: &str = "cubot";
const MAX_BYTES: usize = 512;

/// As much as is kept of a `User-Agent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Device {
    Desktop,
    Mobile,
    Tablet,
    /// Whatever says that it is a program, or does not say that it is a browser.
    Bot,
}

impl Device {
    /// Classifies an agent.
    pub fn of(agent: &[u8]) -> Self {
        let agent =
            String::from_utf8_lossy(&agent[..agent.len().min(MAX_BYTES)]).to_ascii_lowercase();
        let has = |word: &str| agent.contains(word);
        let is_browser = agent.starts_with("mozilla/") || agent.starts_with("opera/");
        if !is_browser || (BOT_WORDS.into_iter().any(has) && !has(NOT_A_BOT)) {
            Self::Bot
        } else if has("ipad")
            || has("tablet;")
            || (has("android") && !has("mobi") && !has("opera mini"))
        {
            Self::Tablet
        } else if has("mobi") || has("iphone") || has("opera mini") {
            Self::Mobile
        } else {
            Self::Desktop
        }
    }

    /// Its value in a stream.
    pub fn name(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Mobile => "mobile",
            Self::Tablet => "tablet",
            Self::Bot => "bot",
        }
    }
}
