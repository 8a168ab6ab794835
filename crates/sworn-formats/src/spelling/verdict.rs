//! From the clues of a whole input to the spelling of each column, or to a question.

use super::clues::{
    AMBIGUOUS_DATE, COMMA, Clues, DOUBTFUL_COMMA, DOUBTFUL_POINT, FOREIGN, NOT_CLOCK, NOT_DOTTED,
    NOT_HOURLY, NOT_PATTERN, NUMBER, PATTERN, POINT, TIME, UNLIKELY, Wanted,
};
use super::counts::Count;
use super::dates::Order;
use super::numbers::Mark;
use super::study::Study;
use super::times::{TimeFormat, Times};
use super::{Spelling, Spellings};
use crate::error::Doubt;
use crate::record::Example;

/// What an input's syntax says of its decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Custom {
    /// A program wrote its numbers, with points.
    Points,
    /// Commas separate its fields, so a comma in a number most likely separates thousands.
    CommaDelimited,
    /// Spreadsheets write semicolons where the comma is the decimal mark.
    SemicolonDelimited,
    Unknown,
}

/// A column that can be read in two ways.
pub(crate) struct Question {
    pub(crate) column: String,
    pub(crate) example: Example,
    pub(crate) doubt: Doubt,
}

impl Study<'_> {
    /// Whether the input can be read as it stands, if the rest of it is like these rows.
    pub(crate) fn is_plain(&self, custom: Custom) -> bool {
        !self.rules.reading.changes_values()
            && (custom != Custom::SemicolonDelimited || self.shows(POINT))
            && self.settle(custom).is_ok_and(|spellings| spellings.is_empty())
    }

    pub(crate) fn settle(&self, custom: Custom) -> Result<Spellings, Question> {
        let mut spellings = Spellings::default();
        for (name, (wanted, clues)) in self.names.list().iter().zip(&self.columns) {
            let spelling = if self.holds_times(*wanted, clues) {
                self.times(*wanted, clues).map(|times| times.map(Spelling::Times))
            } else if holds_numbers(*wanted, clues) {
                self.mark(*wanted, clues, custom).map(|mark| mark.map(Spelling::Numbers))
            } else {
                Ok(None)
            };
            let spelling = spelling.map_err(|doubt| {
                let example = clues.first_doubt.as_ref().or(clues.first_short_date.as_ref());
                let example = example.cloned().unwrap_or_default();
                Question { column: name.clone(), example, doubt }
            })?;
            spellings.0.extend(spelling.map(|spelling| (name.clone(), spelling)));
        }
        Ok(spellings)
    }

    /// The first time in each column that a change of the clocks skipped or repeated.
    pub(crate) fn clock_changes(&self) -> impl Iterator<Item = &Example> {
        let times = self.columns.iter().filter(|(wanted, clues)| self.holds_times(*wanted, clues));
        times.filter_map(|(_, clues)| clues.first_clock_change.as_ref())
    }

    /// The columns that hold times of day alone.
    pub(crate) fn clocks(&self) -> impl Iterator<Item = &String> {
        let columns = self.names.list().iter().zip(&self.columns);
        columns.filter(|(_, (_, clues))| clues.texts > 0 && !clues.has(NOT_CLOCK)).map(|it| it.0)
    }

    /// The user's unit, for a column that must hold times or is the only one that may. Any other
    /// could be a `day` of 5, and has to show its own.
    fn given_count(&self, wanted: Wanted) -> Option<Count> {
        let Some(TimeFormat::Count(count)) = self.rules.reading.time_format else { return None };
        let candidates = self.columns.iter().filter(|(wanted, clues)| {
            matches!(wanted, Wanted::Times | Wanted::LikelyTimes) && clues.has(NUMBER)
        });
        (wanted == Wanted::Times || candidates.count() == 1).then_some(count)
    }

    fn holds_times(&self, wanted: Wanted, clues: &Clues) -> bool {
        let are_counts = || match self.given_count(wanted) {
            Some(_) => !clues.has(FOREIGN),
            None => clues.counts().len() == 1 && !clues.has(UNLIKELY) && clues.has(NOT_HOURLY),
        };
        match wanted {
            Wanted::Times => true,
            _ if clues.texts > 0 => false,
            _ if clues.has(PATTERN) && !clues.has(NOT_PATTERN) => true,
            Wanted::LikelyTimes if clues.has(NUMBER) => are_counts(),
            _ => clues.has(TIME) && !clues.has(NUMBER),
        }
    }

    fn times(&self, wanted: Wanted, clues: &Clues) -> Result<Option<Times>, Doubt> {
        let count = match (self.given_count(wanted), &clues.counts()[..]) {
            _ if !clues.has(NUMBER) => None,
            (Some(count), _) => Some(count),
            // Then a number that the pattern does not match is a bad row.
            _ if clues.has(PATTERN) => None,
            (None, &[count]) if clues.has(NOT_HOURLY) => Some(count),
            (None, []) if clues.has(TIME) => None,
            (None, [] | [_]) => return Err(Doubt::Unit),
            (None, _) => return Err(Doubt::MixedUnits),
        };
        let (uses_pattern, order) = (clues.has(PATTERN), self.order(wanted, clues)?);
        let is_local = clues.has(TIME) && self.rules.reading.zone.is_some();
        let is_plain = !(clues.has(FOREIGN) || uses_pattern || is_local || count.is_some());
        Ok((!is_plain).then_some(Times { uses_pattern, count, order }))
    }

    /// The column's own dates decide, then those of the others. Year-first is also the order
    /// of a column that does not need one.
    fn order(&self, wanted: Wanted, clues: &Clues) -> Result<Order, Doubt> {
        let usual = &Order::ALL[..if clues.first_short_date.is_some() { 2 } else { 3 }];
        let possible = Vec::from_iter(usual.iter().copied().filter(|&order| clues.allows(order)));
        let is_told = matches!(self.rules.reading.time_format, Some(TimeFormat::Order(_)));
        let given = self.rules.reading.time_format.as_ref().and_then(TimeFormat::order);
        let suits_all = |order: &Order| {
            let mut times = self.columns.iter().filter(|it| self.holds_times(it.0, &it.1));
            times.all(|(_, other)| other.allows(*order))
        };
        let shared = Vec::from_iter(possible.iter().copied().filter(suits_all));
        match (given, &possible[..], &shared[..]) {
            (_, [_, _, _], _) if !clues.has(AMBIGUOUS_DATE) => Ok(Order::YearFirst),
            (Some(order), ..) if is_told || wanted == Wanted::Times => Ok(order),
            (Some(order), ..) if possible.is_empty() || clues.allows(order) => Ok(order),
            _ if clues.may_start_with_years() => Err(Doubt::OrderWithYear),
            (None, [], _) => Err(Doubt::MixedOrders),
            (_, &[order], _) | (_, _, &[order]) => Ok(order),
            (_, &[order, ..], _) if !clues.has(NOT_DOTTED) => Ok(order),
            _ if possible.contains(&Order::YearFirst) => Err(Doubt::OrderWithYear),
            _ => Err(Doubt::Order),
        }
    }

    /// The column's own numbers decide, then the user, then the other columns and the custom.
    fn mark(&self, wanted: Wanted, clues: &Clues, custom: Custom) -> Result<Option<Mark>, Doubt> {
        let (given, is_free) = (self.rules.reading.decimal, wanted != Wanted::Numbers);
        let (points, commas) = (self.shows(POINT) || custom == Custom::Points, self.shows(COMMA));
        let has_semicolons = custom == Custom::SemicolonDelimited;
        let mark = match (clues.has(POINT), clues.has(COMMA), given) {
            (true, false, _) => Mark::Point,
            // Among numbers with points, `1,2` is likelier a list.
            (false, true, None) if is_free && points && !has_semicolons => return Ok(None),
            (false, true, None) => Mark::Comma,
            (_, _, Some(mark)) => mark,
            (true, true, None) if is_free => return Ok(None),
            (true, true, None) => Mark::Point,
            _ if !clues.has(DOUBTFUL_POINT | DOUBTFUL_COMMA) => Mark::Point,
            _ if points && !(commas && has_semicolons) => Mark::Point,
            _ if commas && !points && (has_semicolons || !clues.has(DOUBTFUL_POINT)) => Mark::Comma,
            _ if commas || has_semicolons => return Err(Doubt::Mark),
            _ if custom == Custom::CommaDelimited || !clues.has(DOUBTFUL_COMMA) => Mark::Point,
            _ => return Err(Doubt::Mark),
        };
        let is_plain = !clues.has(FOREIGN) && (mark == Mark::Point || !clues.has(DOUBTFUL_POINT));
        Ok((!is_plain).then_some(mark))
    }

    /// Whether a column of numbers has this clue.
    fn shows(&self, clue: u32) -> bool {
        self.columns.iter().any(|(wanted, clues)| holds_numbers(*wanted, clues) && clues.has(clue))
    }
}

fn holds_numbers(wanted: Wanted, clues: &Clues) -> bool {
    clues.has(NUMBER) && (wanted == Wanted::Numbers || clues.texts == 0 && !clues.has(TIME))
}
