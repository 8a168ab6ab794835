//! An answer as a terminal and a notebook show it. No text in it can pass for markup or a verdict.

use sworn_client::verdict;

use crate::verdict::Verdict;

/// How many rows are shown, and how many characters of a value.
pub(crate) const MOST_ROWS: usize = 20;
const MOST_CHARS: usize = 80;

/// The start of an answer.
pub(crate) struct Preview<'a> {
    pub(crate) question: &'a str,
    pub(crate) verdict: &'a Verdict,
    pub(crate) names: Vec<&'a str>,
    pub(crate) rows: Vec<Vec<Option<String>>>,
    pub(crate) all_rows: usize,
}

impl Preview<'_> {
    pub(crate) fn to_text(&self) -> String {
        let names = Vec::from_iter(self.names.iter().map(|name| cut(name)));
        let value = |value: &Option<String>| value.as_deref().map_or("NULL".into(), cut);
        let rows = self.rows.iter().map(|row| Vec::from_iter(row.iter().map(value)));
        let table = Vec::from_iter([names].into_iter().chain(rows));
        let width = |place: usize| table.iter().map(|row| row[place].chars().count()).max();
        let widths = Vec::from_iter((0..self.names.len()).filter_map(width));
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} "));
            String::from_iter(cells) + "|"
        };
        let lines = self.verdict.lines().map(printable).chain(self.notes());
        Vec::from_iter(lines.chain(table.iter().map(line)).chain([self.count()])).join("\n")
    }

    pub(crate) fn to_html(&self) -> String {
        let names = String::from_iter(self.names.iter().map(|name| element("th", &cut(name))));
        let cell = |value: &Option<String>| match value {
            Some(value) => element("td", &cut(value)),
            None => "<td><i>NULL</i></td>".into(),
        };
        let row = |row: &Vec<_>| format!("<tr>{}</tr>", String::from_iter(row.iter().map(cell)));
        let mut lines = self.verdict.lines().map(printable);
        let headline = element("b", &lines.next().unwrap_or_default());
        let lines = String::from_iter(lines.chain(self.notes()).map(|line| element("div", &line)));
        // Without these classes, a notebook would typeset what stands between two dollar signs.
        format!(
            "<div class=\"tex2jax_ignore mathjax_ignore\">\
            <div style=\"border-left: 4px solid #2a8a4a; padding-left: 8px\">{headline}{lines}</div>\
            <table><thead><tr>{names}</tr></thead><tbody>{}</tbody></table>{}</div>",
            String::from_iter(self.rows.iter().map(row)),
            element("div", &self.count()),
        )
    }

    /// A saved proof chooses its own question, so that is shown whole.
    fn notes(&self) -> impl Iterator<Item = String> {
        let question = self.question.trim().lines().map(|line| format!("question: {line}"));
        let warnings =
            self.verdict.warnings.iter().map(|it| format!("warning, not verified: {it}"));
        question.chain(warnings).map(|line| printable(&line))
    }

    fn count(&self) -> String {
        match (self.rows.len(), verdict::rows(self.all_rows as u64)) {
            (shown, all) if shown < self.all_rows => format!("the first {shown} of {all}"),
            (_, all) => all,
        }
    }
}

fn element(tag: &str, text: &str) -> String {
    format!(
        "<{tag}>{}</{tag}>",
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    )
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// With escapes in place of whatever would begin a line, steer a terminal or turn text around.
fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
