//! Text from an input, made safe for a terminal and fit for a message.

use std::borrow::Cow;
use std::fmt;

/// Text made safe for a terminal: control characters, escapes and bidi overrides are shown
/// as visible escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match steers_terminal(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

fn steers_terminal(c: char) -> bool {
    let separates_lines = matches!(c, '\u{2028}' | '\u{2029}');
    let sets_direction = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    c.is_control() || separates_lines || sets_direction
}

/// `word` as it must be typed for a shell to pass it on whole.
pub(crate) fn shell_word(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "=_-.,/+:".contains(c)) && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Text from an input, shown quoted, escaped and cut short.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 48;
        let (text, more) = match self.0.char_indices().nth(SHOWN) {
            Some((end, _)) => (&self.0[..end], "…"),
            None => (self.0, ""),
        };
        write!(f, "\"{}{more}\"", printable(&text.replace('"', "\\\"")))
    }
}

/// The first few of some names.
pub(crate) struct List<'a>(pub(crate) &'a [String]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        for (index, name) in self.0.iter().take(SHOWN).enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { ", " }, Quoted(name))?;
        }
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(
            printable("\x1b[2Ja\r\n\t\x7f\u{9b}\u{202e}b"),
            r"\u{1b}[2Ja\r\n\t\u{7f}\u{9b}\u{202e}b"
        );
        assert!(matches!(printable(r#"C:\dir "é" 東京 👩‍🔬"#), Cow::Borrowed(_)));
    }
}
