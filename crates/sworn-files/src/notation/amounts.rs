//! Numbers with a currency or a percent sign, or in an accountant's brackets.

pub(crate) const PERCENT: &str = "%";

/// The ways to write each unit, the usual one first.
const SYNONYMS: [&[&str]; 15] = [
    &[PERCENT, "％"],
    &["$", "US$", "USD"],
    &["€", "EUR"],
    &["£", "GBP"],
    &["¥", "￥", "JP¥", "JPY", "円"],
    &["CNY", "CN¥", "RMB", "元"],
    &["₹", "INR", "Rs", "Rs."],
    &["₩", "KRW", "원"],
    &["₽", "RUB", "руб", "руб."],
    &["CHF", "Fr.", "SFr."],
    &["zł", "PLN"],
    &["Kč", "CZK"],
    &["kr", "kr.", "Kr"],
    &["R$", "BRL"],
    &["₺", "TRY", "TL"],
];
const OTHERS: &str = "¢ ₪ ₫ ₴ ₦ ₱ ฿ ₿ ₸ ₡ ₲ ₵ ₾ ₼ ৳ A$ AU$ C$ CA$ HK$ MX$ NT$ NZ$ S$ Ft lei Rp RM \
    AED ARS AUD BGN BTC CAD CLP COP DKK EGP HKD HUF IDR ILS ISK KES MXN MYR NGN NOK NZD PEN PHP \
    PKR RON SAR SEK SGD THB TWD UAH VND ZAR";

/// A number that has been taken out of its unit and its sign.
#[derive(Clone, Copy)]
pub(crate) struct Amount<'a> {
    /// In its usual spelling.
    pub(crate) unit: Option<&'static str>,
    pub(crate) is_negative: bool,
    pub(crate) digits: &'a str,
}

impl<'a> Amount<'a> {
    /// Reads `$5`, `-$5`, `$-5`, `($5)`, `$(5)`, `5 €`, `USD 5`, `5%` or `(5)`, but no bare number.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if text.len() > 64 || !text.contains(|c: char| c.is_ascii_digit() || c == '-') {
            return None;
        }
        let (outer, rest) = split_sign(text);
        let is_in_unit =
            |c: char| !c.is_ascii_digit() && !c.is_whitespace() && !"+-−(),".contains(c);
        let mut prefix = &rest[..rest.len() - rest.trim_start_matches(is_in_unit).len()];
        if unit(prefix).is_none() {
            // As in `$.50`.
            prefix = prefix.trim_end_matches('.');
        }
        let inside = rest[prefix.len()..].trim_end_matches(is_in_unit);
        let suffix = &rest[prefix.len() + inside.len()..];
        let unit = match (prefix, suffix) {
            ("", "") => None,
            (written, "") | ("" | "$", written) => Some(unit(written)?),
            _ => return None,
        };
        // Letters against a whole number, as in `EUR100`, are as likely a code.
        let is_code = [prefix, suffix].concat().bytes().all(|it| it.is_ascii_alphabetic())
            && inside.bytes().all(|it| it.is_ascii_digit());
        let (inner, digits) = match inside.trim() {
            // That is a spreadsheet's zero.
            "-" if unit.is_some() => (false, "0"),
            inside => split_sign(inside),
        };
        let is_amount = if unit.is_some() { !is_code } else { text.starts_with('(') };
        let is_unsigned = digits.starts_with(|c: char| c.is_ascii_digit() || ".,".contains(c));
        (is_amount && is_unsigned && !(outer && inner)).then_some(Self {
            unit,
            is_negative: outer || inner,
            digits,
        })
    }
}

/// The usual spelling of a unit.
pub(crate) fn unit(written: &str) -> Option<&'static str> {
    let usual = SYNONYMS.iter().find(|all| all.contains(&written)).map(|all| all[0]);
    usual.or_else(|| OTHERS.split(' ').find(|known| *known == written))
}

fn split_sign(text: &str) -> (bool, &str) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed
        .or(text.strip_prefix(['-', '−']))
        .or(text.strip_suffix('-').filter(|it| it.ends_with(|c: char| c.is_ascii_digit())))
    {
        Some(rest) => (true, rest.trim()),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}
