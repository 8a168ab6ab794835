//! Guessing whether some text was made to tell one person from another.

/// Whether a piece of a URL looks like an address, a long number or a random token.
pub fn could_identify(text: &str) -> bool {
    let is_token = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let shifts =
            word.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
        digits >= 5 || (word.len() >= 12 && 5 * shifts >= 2 * word.len()) || word.len() >= 32
    };
    let is_uuid =
        text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid
        || text.contains('@')
        || text.contains("%40")
        || text.parse::<std::net::IpAddr>().is_ok()
        || text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_token)
}

/// Whether a cookie's value does. A setting is short, so any long value counts too.
pub fn cookie_could_identify(value: &[u8]) -> bool {
    value.len() >= 24 || str::from_utf8(value).map_or(true, could_identify)
}

fn class(byte: u8) -> (bool, bool) {
    (byte.is_ascii_digit(), byte.is_ascii_uppercase())
}
