//! One spelling for each source of visits, and the channel that it belongs to.

const SEARCH: &str = "search";
const SOCIAL: &str = "social";
const VIDEO: &str = "video";
const EMAIL: &str = "email";
const ASSISTANT: &str = "assistant";

/// A source's name, its channel, and its hosts and other spellings. The first match decides. A host
/// includes those below it, and one that ends in a dot has any country's ending and none below.
const KNOWN: [(&str, &str, &str); 37] = [
    ("gmail", EMAIL, "mail.google.com com.google.android.gm"),
    ("outlook", EMAIL, "outlook.live.com outlook.office.com outlook.office365.com"),
    ("yahoo mail", EMAIL, "mail.yahoo.com"),
    ("proton mail", EMAIL, "mail.proton.me"),
    ("newsletter", EMAIL, ""),
    ("email", EMAIL, "e-mail"),
    ("chatgpt", ASSISTANT, "chatgpt.com chat.openai.com"),
    ("claude", ASSISTANT, "claude.ai"),
    ("copilot", ASSISTANT, "copilot.microsoft.com copilot.com"),
    ("gemini", ASSISTANT, "gemini.google.com"),
    ("perplexity", ASSISTANT, "perplexity.ai"),
    ("google", SEARCH, "google. com.google.android.googlequicksearchbox adwords"),
    ("bing", SEARCH, "bing.com"),
    ("duckduckgo", SEARCH, "duckduckgo.com"),
    ("yahoo", SEARCH, "search.yahoo.com search.yahoo.co.jp yahoo. yahoo!"),
    ("yandex", SEARCH, "yandex. ya.ru"),
    ("baidu", SEARCH, "baidu.com"),
    ("brave", SEARCH, "search.brave.com"),
    ("ecosia", SEARCH, "ecosia.org"),
    ("kagi", SEARCH, "kagi.com"),
    ("naver", SEARCH, "search.naver.com"),
    ("qwant", SEARCH, "qwant.com"),
    ("startpage", SEARCH, "startpage.com"),
    ("facebook", SOCIAL, "facebook.com fb.com fb.me fb"),
    ("instagram", SOCIAL, "instagram.com ig"),
    ("x", SOCIAL, "x.com t.co twitter.com twitter"),
    ("linkedin", SOCIAL, "linkedin.com lnkd.in com.linkedin.android"),
    ("reddit", SOCIAL, "reddit.com com.reddit.frontpage"),
    ("hacker news", SOCIAL, "news.ycombinator.com hackernews hn"),
    ("bluesky", SOCIAL, "bsky.app bsky"),
    ("threads", SOCIAL, "threads.net threads.com"),
    ("pinterest", SOCIAL, "pinterest.com pinterest."),
    ("tiktok", SOCIAL, "tiktok.com"),
    ("telegram", SOCIAL, "t.me telegram.org org.telegram.messenger"),
    ("whatsapp", SOCIAL, "whatsapp.com"),
    ("youtube", VIDEO, "youtube.com youtu.be yt"),
    ("github", "referral", "github.com"),
];
/// What sites put before their name for phones, and for the pages that their links pass through.
const PREFIXES: [&str; 4] = ["www.", "m.", "l.", "lm."];
const PAID_MEDIA: [&str; 8] =
    ["cpc", "ppc", "cpm", "cpv", "cpa", "display", "banner", "retargeting"];

/// The one spelling of a source as someone typed it, in `utm_source` or in another tool.
pub fn source_name(typed: &str) -> String {
    source_of_host(&typed.trim().to_lowercase())
}

pub(super) fn source_of_host(host: &str) -> String {
    let bare = PREFIXES.iter().find_map(|it| host.strip_prefix(it).filter(|it| it.contains('.')));
    let host = bare.unwrap_or(host);
    let is_it = |spelling: &str| match spelling.ends_with('.') {
        true => host.strip_prefix(spelling).is_some_and(is_ending),
        false => host.strip_suffix(spelling).is_some_and(|start| {
            start.is_empty() || (start.ends_with('.') && spelling.contains('.'))
        }),
    };
    let known = KNOWN.iter().find(|(_, _, spellings)| spellings.split_whitespace().any(is_it));
    known.map_or(host, |(name, ..)| name).to_owned()
}

/// Whether it is like `de`, `com` or `co.uk`.
fn is_ending(text: &str) -> bool {
    let last = text.strip_prefix("co.").or(text.strip_prefix("com.")).unwrap_or(text);
    last == "com" || (last.len() == 2 && !last.contains('.'))
}

/// The channel of a visit. Its medium overrules what its source is known as.
pub fn channel(source: Option<&str>, medium: Option<&str>, is_paid: bool) -> &'static str {
    let medium = medium.unwrap_or_default();
    let known = KNOWN.iter().find(|(name, ..)| Some(*name) == source).map(|(_, kind, _)| *kind);
    if is_paid || medium.starts_with("paid") || PAID_MEDIA.contains(&medium) {
        return match known {
            Some(SEARCH) => "paid search",
            Some(SOCIAL) => "paid social",
            _ => "paid other",
        };
    }
    match medium {
        "email" | "e-mail" | "newsletter" => EMAIL,
        "social" | "social-media" | "social_media" => SOCIAL,
        "affiliate" => "affiliate",
        "organic" => SEARCH,
        "" if source.is_none() => "direct",
        _ => known.unwrap_or("referral"),
    }
}
