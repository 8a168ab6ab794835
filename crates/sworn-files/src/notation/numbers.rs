//! Numbers as people write them: with a decimal comma, grouped digits or an accountant's minus.

use std::str::FromStr;

use super::amounts::Amount;
use crate::value::number::Number;

/// What may separate thousands under either mark.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// What comes before a number's fraction. The other of the two may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

impl FromStr for Mark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("write point or comma"),
        }
    }
}

impl Mark {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    /// The value of a number or an amount under this mark, if it is one.
    pub(crate) fn approximate(self, text: &str) -> Option<f64> {
        self.respell_amount(text, &mut String::new())?.1.parse().ok()
    }

    /// As [`respell`](Self::respell), for a number that may have a unit, which it also gives.
    pub(crate) fn respell_amount<'a>(
        self,
        text: &str,
        plain: &'a mut String,
    ) -> Option<(Option<&'static str>, &'a str)> {
        if self.respell(text, plain).is_some() {
            return Some((None, plain));
        }
        let Amount { unit, is_negative, digits } = Amount::parse(text)?;
        if self.respell(digits, plain)?.starts_with('-') {
            return None;
        } else if is_negative {
            plain.insert(0, '-');
        }
        Some((unit, plain))
    }

    /// Writes `text` into `plain` as [`Number::parse`] reads it, if it is a number under this mark.
    pub(crate) fn respell<'a>(self, text: &str, plain: &'a mut String) -> Option<&'a str> {
        let (mark, other) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (is_negative, unsigned) = split_sign(text);
        let (digits, exponent) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = digits.split_at(digits.find(mark).unwrap_or(digits.len()));
        let gap = whole.chars().find(|c| !c.is_ascii_digit());
        let may_group = |gap| (gap == other || GAPS.contains(&gap)) && is_grouped(whole, gap);
        let has_plus = text.starts_with('+');
        let is_telephone = has_plus && gap == Some(' ') && fraction.is_empty();
        if fraction == "," || is_telephone || is_address(digits) || !gap.is_none_or(may_group) {
            return None;
        }
        plain.clear();
        plain.extend(is_negative.then_some('-').or((has_plus && gap.is_none()).then_some('+')));
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        if let Some(fraction) = fraction.strip_prefix(mark) {
            plain.extend([".", fraction]);
        }
        plain.push_str(exponent);
        Number::parse(plain).map(|_| plain.as_str())
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    // Without a fraction or thousands, `(1)` and `1-` are more often a note and a range.
    let owed =
        bracketed.or_else(|| text.strip_suffix('-')).filter(|rest| rest.contains(['.', ',']));
    match text.strip_prefix(['-', '−']).or(owed) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Whether `gap` cuts `whole` into thousands, or into lakhs and crores as in `12,34,567`.
fn is_grouped(whole: &str, gap: char) -> bool {
    let Some((first, rest)) = whole.split_once(gap) else { return false };
    let (middle, last) = rest.rsplit_once(gap).unwrap_or(("", rest));
    let has_groups_of = |width: usize| {
        (1..=width).contains(&first.len())
            && (middle.len() + last.len() == rest.len()
                || middle.split(gap).all(|group| group.len() == width))
    };
    whole.chars().all(|c| c.is_ascii_digit() || c == gap)
        && !first.starts_with('0')
        && last.len() == 3
        && (has_groups_of(3) || gap == ',' && has_groups_of(2))
}

/// Whether it is like `192.168.100.200`.
fn is_address(digits: &str) -> bool {
    digits.len() >= 13 && digits.parse::<std::net::Ipv4Addr>().is_ok()
}
