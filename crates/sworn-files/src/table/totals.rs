//! Rows that only add up other rows.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::sample::Line;
use crate::notation::{Look, Mark};

const TOTALS: &str = "total totals totale totaal totalt sum summe summa suma gesamt gesamtsumme \
    gesamtergebnis razem celkem toplam yhteensä итого всего 合計 合计 总计 합계";
const SUBTOTALS: &str = "subtotal subtotals subtotale subtotaal zwischensumme 小計 小计";
const QUALIFIERS: [&str; 6] = ["grand", "overall", "general", "général", "geral", "generale"];

fn words(cell: &str) -> Vec<String> {
    let cell = cell.to_lowercase().replace("sub-", "sub").replace("sub ", "sub");
    cell.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(Into::into).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_number(cell: &str) -> bool {
    matches!(Look::of(cell), Look::Number | Look::Amount)
}

/// Whether `text` has a word such as "Total" or "Subtotal".
pub(super) fn mentions(text: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| TOTALS.split(' ').chain(SUBTOTALS.split(' ')).collect());
    text.to_lowercase()
        .split(|c: char| !c.is_alphabetic())
        .any(|it| it.len() > 2 && WORDS.contains(it))
}

/// Whether the cells are just a word such as "Total", then numbers alone.
pub(super) fn is_labelled(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| Look::of(cell) != Look::Null).peekable();
    let is_label = |cell: &String| {
        let mut words = words(cell);
        words.retain(|word| !QUALIFIERS.contains(&word.as_str()));
        matches!(&words[..], [word] if is_in(TOTALS, word))
    };
    filled.next().is_some_and(is_label) && filled.peek().is_some() && filled.all(|it| is_number(it))
}

/// Whether a row that [`mentions`] a total seems to be one, of the `group` of rows above it.
/// "Total Recall" is a film, so the word is not enough.
pub(super) fn is_subtotal(cells: &[String], group: &[Vec<String>], rows: &[Line]) -> bool {
    let Some(label) = cells.iter().map(|cell| (cell, words(cell))).find(|it| mentions(it.0)) else {
        return false;
    };
    let is_bare = cells.iter().filter(|cell| Look::of(cell) == Look::Name).count() == 1;
    let is_named = label.1.iter().any(|word| is_in(SUBTOTALS, word));
    cells.iter().any(|cell| is_number(cell))
        && label.1.len() <= 5
        && (is_bare && (is_named || has_gap(cells, rows)) || adds_up(cells, group))
}

/// Whether a last row has numbers and at most one word, and may be the sum of `all` the others.
pub(super) fn is_unlabelled(cells: &[String], all: Option<&[Vec<String>]>, rows: &[Line]) -> bool {
    let Some((first, rest)) = cells.split_first() else { return false };
    let numbers = Vec::from_iter(rest.iter().filter(|cell| Look::of(cell) != Look::Null));
    if !numbers.iter().all(|cell| is_number(cell)) {
        return false;
    } else if first.is_empty() {
        return has_gap(&cells[..1], rows) && all.is_none_or(|all| adds_up(cells, all));
    }
    // A short number is often the sum of a few others by chance.
    let is_long = numbers.iter().any(|cell| cell.bytes().filter(u8::is_ascii_digit).count() > 2);
    is_long && all.is_some_and(|all| all.len() > 2 && adds_up(cells, all))
}

/// Whether a cell is empty whose column has words or times in all the ordinary `rows`.
fn has_gap(cells: &[String], rows: &[Line]) -> bool {
    let rows = Vec::from_iter(rows.iter().filter(|row| !row.cells.iter().any(|it| mentions(it))));
    let is_usual =
        |column: usize| rows.iter().all(|row| matches!(row.look(column), Look::Name | Look::Time));
    !rows.is_empty() && cells.iter().enumerate().any(|(at, cell)| cell.is_empty() && is_usual(at))
}

/// Whether most of the numbers in `cells` are the sums of those in several `rows`.
pub(super) fn adds_up(cells: &[String], rows: &[Vec<String>]) -> bool {
    let is_sum = |&(column, cell): &(usize, &String)| {
        [Mark::Point, Mark::Comma].into_iter().any(|mark| {
            let parts = rows.iter().filter_map(|row| mark.approximate(row.get(column)?));
            let sum: f64 = parts.sum();
            mark.approximate(cell).is_some_and(|it| it != 0.0 && (it - sum).abs() < 1e-6 * it.abs())
        })
    };
    let numbers = Vec::from_iter(cells.iter().enumerate().filter(|(_, cell)| is_number(cell)));
    let sums = numbers.iter().filter(|it| is_sum(it)).count();
    rows.len() > 1 && sums > 0 && 2 * sums >= numbers.len()
}
