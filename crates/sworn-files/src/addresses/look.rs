//! Whether a value is a network address, or a list of them.

use std::net::Ipv6Addr;

/// What a value looks like, from the least like an address to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Look {
    Dash,
    /// A word that stands where an address is not known.
    Unknown,
    Other,
    /// A number or some bytes that may stand for an address.
    Packed,
    /// Other text with an address in it, such as a line of a log.
    Line,
    /// Four numbers that are as likely a version, such as `10.2.0.1` or `140.0.0.0`.
    Dotted,
    /// Four numbers that are not.
    Quad,
    /// IPv6, or an address with a port or a prefix.
    Address,
}

/// Whether `text` is an address and no more, and so is no column's name.
pub(crate) fn is_address(text: &str) -> bool {
    Look::of(text) > Look::Line
}

/// Whether a column's name has an address in it, as the path of a key in JSON can.
pub(crate) fn is_in_name(name: &str) -> bool {
    let parts = Vec::from_iter(name.split(['.', ' ']));
    let mut candidates = parts.windows(4).map(|it| it.join(".")).filter(|it| name.contains(it));
    candidates.any(|it| Look::of_item(it.trim_matches([',', ':'])) >= Look::Quad)
        || parts.iter().any(|it| it.matches(':').count() > 2 && Look::of_item(it) == Look::Address)
}

impl Look {
    /// For a column that is named for addresses, which databases also keep as numbers or bytes.
    pub(super) fn in_any_form(text: &str) -> Self {
        let is_packed = matches!(text.parse::<u32>(), Ok(0x0100_0000..))
            || text.strip_prefix(r"\x").is_some_and(|hex| hex.len() >= 8);
        if is_packed { Self::Packed } else { Self::closely(text) }
    }

    /// As [`of`](Self::of), but also finds an address among words. There, four small numbers are
    /// likelier a version.
    pub(super) fn among_words(text: &str) -> Self {
        let is_address = |word| Self::closely(word) >= Self::Quad;
        match Self::of(text) {
            Self::Other if text.contains(' ') && text.split(' ').any(is_address) => Self::Line,
            look => look,
        }
    }

    /// For any value of any file, so it looks further only if the first five bytes give cause.
    #[inline]
    pub(super) fn of(text: &str) -> Self {
        match text.as_bytes() {
            [b'0'..=b'9', b'.', _, _, _, _, _, ..]
            | [b'0'..=b'9', _, b'.', _, _, _, _, _, ..]
            | [b'0'..=b'9', _, _, b'.', _, _, _, _, _, ..]
            | [b':' | b'[' | b'{' | b'"' | b' ', ..]
            | [b'/', b'0'..=b'9', ..]
            | [_, b':', ..]
            | [_, _, b':', ..]
            | [_, _, _, b':' | b'=', ..]
            | [b'-', b',', ..]
            | [b'u', b'n', b'k', b'n', b'o', b'w', b'n', b',', ..] => Self::closely(text),
            // Not `http:`, whose URLs are long and many.
            [_, _, _, last, b':', ..] if last.is_ascii_hexdigit() => Self::closely(text),
            _ => Self::of_word(text),
        }
    }

    /// Finds addresses anywhere in `text`, as `X-Forwarded-For`, `Forwarded` and arrays have them.
    pub(super) fn closely(text: &str) -> Self {
        let count = |mark: u8| text.bytes().filter(|byte| *byte == mark).count();
        if count(b'.') < 3 && count(b':') < 7 && !text.contains("::") {
            return Self::of_word(text.trim_matches([' ', '[', ']', '{', '}', '"']));
        }
        let items = text.split([' ', ',', ';', '|', '"', '\'', '{', '}', '(', ')', '@']);
        let (most, has_others) =
            items.map(Self::of_item).fold((Self::Dash, false), |seen, look| {
                (seen.0.max(look), seen.1 || look == Self::Other)
            });
        if most > Self::Other && has_others && !text.starts_with("for=") {
            Self::Line
        } else {
            most
        }
    }

    #[inline]
    fn of_word(text: &str) -> Self {
        match text {
            "" | "-" => Self::Dash,
            "?" | "unknown" | "Unknown" | "UNKNOWN" | "localhost" | "null" | "NULL" | "none"
            | "None" | "n/a" | "N/A" | "NA" => Self::Unknown,
            _ => Self::Other,
        }
    }

    fn of_item(item: &str) -> Self {
        let item = item.rsplit_once('=').map_or(item, |(_, value)| value);
        let item = item.split_once("://").map_or(item, |(_, rest)| rest);
        let item = item.trim_start_matches(['/', '[']).trim_end_matches(']');
        match octets(item) {
            Some([..100, ..] | [_, 0, 0, 0]) => return Self::Dotted,
            Some(_) => return Self::Quad,
            None => {}
        }
        // `a::b` and `::` are more often a program's names.
        let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
        let is_host = |text: &str| {
            octets(text).is_some() || text.parse::<Ipv6Addr>().is_ok() && has_digit(text)
        };
        // A prefix, a zone or a port may follow. Some servers put no brackets around IPv6.
        let bare = item.split(['/', '%', ']']).next().unwrap_or(item);
        let with_port = bare.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        match is_host(bare) || with_port.is_some_and(|(host, _)| is_host(host)) {
            true => Self::Address,
            false => Self::of_word(item),
        }
    }
}

/// Those of an IPv4 address, which some programs pad with zeros.
fn octets(text: &str) -> Option<[u8; 4]> {
    let mut parts = text.split('.');
    let mut next = || parts.next().filter(|part| part.len() <= 3)?.parse().ok();
    let octets = [next()?, next()?, next()?, next()?];
    parts.next().is_none().then_some(octets)
}
