//! The kind of device behind a `User-Agent`.
//!
//! These guesses, and the masking of paths, were tried on some samples:
//!
//! | Sample | Wrong |
//! |---|---|
//! | 2,118 bots of `crawler-user-agents` 1.60 | 3 count as people. |
//! | 981 current browsers of `user-agents` 2.1 and `top-user-agents` 2.1 | None counts as a bot. |
//! | 19,897 browsers of all ages from `iscrawl` 1.2 | 210 count as bots. |
//! | 10,000 random tokens of each kind, in a path | Masking misses none of 32 base64 characters, 1% of 16, and 24% of 20 small letters. |

/// Words by which a program that is on no list yet gives itself away, in lower case.
const BOT_WORDS: [&str; 13] = [
    "bot",
    "crawl",
    "spider",
    "scrape",
    "http",
    "headless",
    "preview",
    "monitor",
    "fetch",
    "scan",
    "checker",
    "synthetic",
    "jsdom",
];
/// Programs start with `Mozilla/` too, and go on to name a product that is none of these.
const BROWSER_WORDS: [&str; 11] = [
    "webkit",
    "gecko",
    "msie",
    "trident",
    "konqueror",
    "ucbrowser",
    "opera",
    "firefox/",
    "chrome/",
    "safari/",
    "mobile/",
];
/// A maker of phones.
const NOT_A_BOT: &str = "cubot";
/// The list's patterns that are also in the agents of phones, and of browsers within apps.
const AMBIGUOUS: [&str; 6] = ["Butterfly", "Daum", "Sogou", "Sonic", "Viber", "WhatsApp"];
const MAX_BYTES: usize = 512;

/// As much as is kept of a `User-Agent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Device {
    Desktop,
    Mobile,
    Tablet,
    /// Whatever is a known bot, says that it is a program, or does not say that it is a browser.
    Bot,
}

impl Device {
    /// Classifies an agent.
    pub fn of(agent: &[u8]) -> Self {
        let written = String::from_utf8_lossy(&agent[..agent.len().min(MAX_BYTES)]);
        let mut agent = written.to_ascii_lowercase();
        if agent.contains(NOT_A_BOT) {
            agent = agent.replace(NOT_A_BOT, "");
        }
        let has = |word: &str| agent.contains(word);
        let is_browser = (agent.starts_with("mozilla/") || agent.starts_with("opera/"))
            && (BROWSER_WORDS.into_iter().any(has) || agent.matches('/').count() == 1);
        let is_listed = || {
            iscrawl::crawler_info(&written)
                .is_some_and(|bot| !(AMBIGUOUS.contains(&bot.pattern.as_str()) && has("webkit")))
        };
        if !is_browser || BOT_WORDS.into_iter().any(has) || is_listed() {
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

    /// Builds the list of bots, which would otherwise hold up the first agent.
    pub fn prepare() {
        iscrawl::crawler_info("");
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
