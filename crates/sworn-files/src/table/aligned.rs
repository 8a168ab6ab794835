//! Tables whose columns are set apart by spaces. A record is a line.

use std::iter;
use std::ops::Range;

use super::delimited::{Token, closing_quote};
use super::sample::{SAMPLE_LINES, count_up, has_row_names, is_comment, is_rule, sample};
use super::separator::Separator;
use crate::error::Problem;
use crate::limits::MAX_FIELDS;
use crate::notation::Look;
use crate::record::line_end;

/// How far down a table can start.
const TITLE_LINES: usize = 12;

/// How the words of a line make its cells.
#[derive(Clone, Debug)]
pub(crate) enum Alignment {
    /// Each is a cell.
    Words,
    /// A cell has the words that overlap its span of characters, so it can have several or none.
    Spans(Vec<Range<usize>>),
}

/// Text between spaces, or in quotes.
struct Word {
    bytes: Range<usize>,
    characters: Range<usize>,
}

impl Alignment {
    /// The alignment of the table in `text`, if there is one, and where that table starts.
    pub(super) fn detect(text: &str) -> Option<(Self, usize)> {
        if let [header, rows @ ..] = &sample(text, &Separator::of(b' '))[..]
            && header.is_names()
            && has_row_names(header, rows)
            && !text[header.range.clone()].starts_with(' ')
            && !rows.iter().any(|row| Look::of(text[row.range.clone()].trim()).is_value())
        {
            return Some((Self::Words, 0));
        }
        let mut start = 0;
        let lines = iter::from_fn(|| {
            let end = line_end(text.as_bytes(), start).unwrap_or(text.len());
            let line = (start, text.get(start..end)?);
            start = end + 1 + usize::from(text[end..].starts_with("\r\n"));
            Some(line)
        });
        let lines = Vec::from_iter(lines.take(SAMPLE_LINES));
        let is_blank = |line: &str| line.trim_ascii().is_empty();
        (0..lines.len().min(TITLE_LINES)).find_map(|at| {
            let ((start, first), mut above) = (lines[at], lines[..at].iter().map(|it| it.1));
            let is_header = words(first).all(|word| !Look::of(&first[word.bytes]).is_value());
            let may_start = above.clone().all(|line| is_blank(line) || is_comment(line))
                || is_header && above.next_back().is_some_and(is_blank);
            let table =
                lines[at..].iter().map(|it| it.1).filter(|it| !is_blank(it) && !is_rule(it));
            let is_start = may_start && !is_blank(first) && !is_comment(first);
            Some((is_start.then(|| Self::of_table(&Vec::from_iter(table), is_header))??, start))
        })
    }

    /// Prose splits at spaces too, so a table must show a column of values or a spaced header.
    fn of_table(lines: &[&str], has_header: bool) -> Option<Self> {
        let [first, rows @ ..] = lines else { return None };
        if rows.is_empty() || rows.iter().all(|row| Look::of(row.trim()) == Look::Time) {
            return None;
        }
        let is_spaced = has_header && first.trim().contains("  ");
        let cells = |alignment: &Self, line: &str| {
            let mut tokens = Vec::new();
            alignment.split(line, &mut tokens).ok().map(|_| Token::cells(&tokens))
        };
        let fits = |alignment: &Self| {
            let Some(width) = cells(alignment, first).map(|cells| cells.len()) else {
                return false;
            };
            let rows_cells = rows.iter().filter_map(|row| cells(alignment, row));
            let alike = Vec::from_iter(rows_cells.filter(|cells| cells.len() == width));
            let holds_values = |column: usize| {
                let looks = Vec::from_iter(alike.iter().map(|cells| Look::of(&cells[column])));
                !looks.contains(&Look::Name) && looks.iter().any(|look| look.is_value())
            };
            let is_several = |cell: &String| {
                let are_numbers = || cell.split(' ').all(|word| Look::of(word) == Look::Number);
                cell.contains("  ") || !is_spaced && Look::of(cell) == Look::Name && are_numbers()
            };
            width > 1
                && 4 * alike.len() >= 3 * rows.len()
                && !alike.iter().flatten().any(is_several)
                && (is_spaced || (0..width).any(holds_values))
        };
        let spans = Self::Spans(spans(first, rows));
        let choices = if is_spaced { [spans, Self::Words] } else { [Self::Words, spans] };
        choices.into_iter().find(fits)
    }

    /// Fills `tokens` with the cells of `line`, and gives their number.
    pub(super) fn split<'a>(
        &self,
        line: &'a str,
        tokens: &mut Vec<Token<'a>>,
    ) -> Result<usize, Problem> {
        let Self::Spans(spans) = self else {
            let mut words = words(line);
            tokens.extend(words.by_ref().take(MAX_FIELDS).map(|word| token(&line[word.bytes])));
            return Ok(tokens.len() + words.count());
        };
        let mut cells = vec![None::<Range<usize>>; spans.len()];
        for Word { bytes, characters } in words(line) {
            let first = spans.partition_point(|span| span.end <= characters.start);
            let cell = match spans.partition_point(|span| span.start < characters.end) - first {
                1 => first,
                // It goes on from the word before, past where any line of the sample did.
                0 if first > 0
                    && cells[first - 1].as_ref().is_some_and(|it| it.end + 1 == bytes.start) =>
                {
                    first - 1
                }
                _ => return Err(Problem::Misaligned),
            };
            cells[cell].get_or_insert(bytes.clone()).end = bytes.end;
        }
        tokens.extend(cells.into_iter().map(|cell| token(&line[cell.unwrap_or_default()])));
        Ok(tokens.len())
    }
}

/// The stretches between the gutters that run through all the lines.
fn spans(first: &str, rows: &[&str]) -> Vec<Range<usize>> {
    /// A stretch, and whether the first line and any other have words in it.
    type Span = (Range<usize>, [bool; 2]);
    let stretches = iter::once(&first).chain(rows).enumerate().flat_map(|(number, line)| {
        words(line).take(MAX_FIELDS).map(move |word| (word.characters, [number == 0, number > 0]))
    });
    let join = |spans: Vec<Span>, belong: &dyn Fn(&Span, &Span) -> bool| {
        spans.into_iter().fold(Vec::<Span>::new(), |mut joined, next| {
            match joined.last_mut().filter(|last| belong(last, &next)) {
                Some((span, has)) => {
                    span.end = span.end.max(next.0.end);
                    *has = [has[0] | next.1[0], has[1] | next.1[1]];
                }
                None => joined.push(next),
            }
            joined
        })
    };
    let mut stretches = Vec::from_iter(stretches);
    stretches.sort_by_key(|(span, _)| span.start);
    let spans = join(stretches, &|last, next| next.0.start <= last.0.end);
    // One space is inside a name or a value, unless both sides are whole columns. The numbers of
    // the rows are one, though they have no name.
    let is_numbered = count_up(rows.iter().filter_map(|row| row.split(' ').next()));
    let is_whole = |(span, has): &Span| *has == [true; 2] || is_numbered && span.start == 0;
    let spans = join(spans, &|last, next| {
        next.0.start == last.0.end + 1 && !(is_whole(last) && is_whole(next))
    });
    spans.into_iter().map(|(span, _)| span).take(MAX_FIELDS + 1).collect()
}

fn words(line: &str) -> impl Iterator<Item = Word> {
    let (bytes, mut end, mut last) = (line.as_bytes(), 0, 0);
    iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        let quoted = (bytes[start] == b'"').then(|| closing_quote(bytes, start)).flatten();
        let inside = quoted.map_or(start, |(close, _)| close);
        let first = last + (start - end);
        end = bytes[inside..]
            .iter()
            .position(u8::is_ascii_whitespace)
            .map_or(bytes.len(), |it| inside + it);
        last = first + line[start..end].chars().count();
        Some(Word { bytes: start..end, characters: first..last })
    })
}

fn token(cell: &str) -> Token<'_> {
    match cell.starts_with('"').then(|| closing_quote(cell.as_bytes(), 0)).flatten() {
        Some((close, is_escaped)) if close + 1 == cell.len() => {
            Token::quoted(&cell[1..close], is_escaped)
        }
        _ => Token::Bare(cell),
    }
}
