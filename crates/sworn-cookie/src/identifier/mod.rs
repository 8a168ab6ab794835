//! Guessing whether some text was made to tell one person from another, and masking it if so.

mod number;
#[cfg(test)]
mod tests;
mod token;

use std::borrow::Cow;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

/// Stands for each value that is not listed, or is not safe to keep.
pub(crate) const OTHER: &str = "other";
/// A link that has been through a mail tracker and a login page is encoded this many times over.
const ENCODINGS: usize = 3;
/// Numbers in neighbouring segments are read as one, if they have this many digits together.
const SPLIT_DIGITS: usize = 9;
/// The words that lead up to the secret in a link from a mail, as in `/password-reset/TOKEN`.
#[rustfmt::skip]
const BEFORE_SECRETS: [&str; 16] = [
    "activate", "activation", "confirm", "confirmation", "invitation", "invitations", "invite",
    "invites", "otp", "password", "recover", "reset", "token", "unsubscribe", "verification", "verify",
];
/// A segment with more words than this is a title.
const ROUTE_WORDS: usize = 3;

/// A path as it was sent, decoded and with `*` for each segment that could identify someone.
pub fn mask_path(path: &str) -> Cow<'_, str> {
    let mut expects_secret = false;
    let mut segments = Vec::from_iter(path.split('/').map(|segment| {
        let mut segment = percent_decode_str(segment).decode_utf8_lossy();
        // What follows a semicolon is a parameter, and often a session's.
        if let Some(end) = segment.find(';') {
            segment.to_mut().truncate(end);
        }
        let is_secret = expects_secret && token::may_be_within(&plain(&segment));
        expects_secret |= leads_to_secret(&segment);
        if is_secret || segment.contains(char::is_control) || could_identify(&segment) {
            "*".into()
        } else {
            segment
        }
    }));
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    for numbers in segments.chunk_by_mut(|a, b| is_number(a) && is_number(b)) {
        if numbers.len() > 1
            && numbers.iter().map(|number| number.len()).sum::<usize>() >= SPLIT_DIGITS
            && could_identify(&numbers.join("-"))
        {
            numbers.fill("*".into());
        }
    }
    match segments.iter().map(|segment| &**segment).eq(path.split('/')) {
        true => path.into(),
        false => segments.join("/").into(),
    }
}

fn leads_to_secret(segment: &str) -> bool {
    let mut words = segment.split(['-', '_']);
    words.clone().count() <= ROUTE_WORDS
        && words.any(|word| BEFORE_SECRETS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

/// A decoded value, such as a campaign's name, or `other` if it could identify someone.
pub fn mask_value(value: &str) -> &str {
    if value.contains(char::is_control) || could_identify(value) { OTHER } else { value }
}

/// The host of a referring URL, in lower case and without `www.`, or `other` if it could identify
/// someone.
pub fn referrer_host(url: &str) -> Option<String> {
    let host = site(url.split_once("://")?.1);
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    // Punycode looks random.
    let labels = Vec::from_iter(host.split('.').filter(|label| !label.starts_with("xn--")));
    let is_kept = is_name && !could_identify(&labels.join("."));
    (!host.is_empty()).then(|| if is_kept { host } else { OTHER.into() })
}

/// The host at the start of `authority`, as referrers are compared and kept.
pub fn site(authority: &str) -> String {
    let authority = authority.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let end = host.find(']').map(|end| end + 1).or_else(|| host.find(':')).unwrap_or(host.len());
    let host = host[..end].trim_end_matches('.').to_ascii_lowercase();
    host.strip_prefix("www.").map(str::to_owned).unwrap_or(host)
}

/// Whether a cookie's value could identify someone. A setting is short, so any long value counts.
pub fn cookie_could_identify(value: &[u8]) -> bool {
    value.len() >= 24 || str::from_utf8(value).map_or(true, could_identify)
}

/// Whether a piece of a URL holds an address, a personal number or a random token.
fn could_identify(text: &str) -> bool {
    let text = plain(text);
    text.split('@').skip(1).any(|after| !is_release(after))
        || ["(at)", "[at]"].iter().any(|at| text.contains(at))
        || text.split(['[', ']', '=', ' ']).any(|part| is_ipv6(part) || is_mac(part))
        || number::is_within(&text)
        || token::is_within(&text)
}

/// `text` with no escapes, and in ASCII: a letter of another script becomes `~`.
fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains('%') {
        return text.into();
    }
    let narrow = |c: char| match c {
        _ if c.is_ascii() => c,
        // The full-width forms are in ASCII's order.
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        _ if c.is_numeric() => '9',
        _ if c.is_alphabetic() => '~',
        _ => '-',
    };
    decode(text).chars().map(narrow).collect()
}

/// `text` with no escapes, even if it was encoded again within another URL.
pub(crate) fn decode(text: &str) -> String {
    let once = |text: String, _| percent_decode_str(&text).decode_utf8_lossy().into_owned();
    (0..ENCODINGS).fold(text.to_owned(), once)
}

/// Whether what follows an `@` is that of `react@18.2.0` or `logo@2x.png`, and so no mail domain.
fn is_release(after: &str) -> bool {
    let rest = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_image = ["x.png", "x.jpg", "x.webp", "x.avif", "x.gif"].contains(&rest);
    rest.len() < after.len() && (rest.is_empty() || is_image)
}

fn is_ipv6(text: &str) -> bool {
    text.contains(':') && text.contains(char::is_numeric) && text.parse::<Ipv6Addr>().is_ok()
}

fn is_mac(text: &str) -> bool {
    let is_byte = |pair: &str| pair.len() == 2 && pair.bytes().all(|it| it.is_ascii_hexdigit());
    text.len() == 17 && text.split([':', '-']).all(is_byte)
}
