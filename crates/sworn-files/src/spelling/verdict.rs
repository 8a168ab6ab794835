//! From the clues of a whole input to the spelling of each column, or to a question.

use sworn_types::Type;

use super::clues::{
    AMBIGUOUS_DATE, AMOUNT, CODE, COMMA, Clues, DOUBTFUL_COMMA, DOUBTFUL_POINT, FOREIGN, NOT_CLOCK,
    NOT_DOTTED, NOT_HOURLY, NOT_PATTERN, NOT_SERIAL, NUMBER, PATTERN, POINT, TELLING_DATE, TIME,
    UNLIKELY, Wanted,
};
use super::study::Study;
use super::{Spelling, Spellings};
use crate::error::Doubt;
use crate::memory::Memory;
use crate::notation::amounts::{self, PERCENT};
use crate::notation::{Count, Mark, Order, TimeFormat, Times};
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

impl Custom {
    /// As a [`Memory`] has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Points => "typed",
            Self::CommaDelimited => "commas",
            Self::SemicolonDelimited => "semicolons",
            Self::Unknown => "other",
        }
    }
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
                self.numbers(name, *wanted, clues, custom)
            } else {
                let has_others = clues.booleans < clues.texts + clues.values;
                Ok((holds_booleans(clues) && has_others).then_some(Spelling::Booleans))
            };
            let spelling = spelling.map_err(|doubt| {
                let example = clues.doubt().or(clues.first_short_date.as_ref());
                let example = example.cloned().unwrap_or_default();
                Question { column: name.clone(), example, doubt }
            })?;
            spellings.0.extend(spelling.map(|spelling| (name.clone(), spelling)));
        }
        Ok(spellings)
    }

    /// What these rows settle that a later input may leave in doubt.
    pub(crate) fn precedent(&self, custom: Custom) -> Memory {
        let mut memory = Memory::default();
        for (name, (wanted, clues)) in self.names.list().iter().zip(&self.columns) {
            if self.holds_times(*wanted, clues) {
                let order = self.order(*wanted, clues).ok().filter(|_| clues.has(TELLING_DATE));
                order.iter().for_each(|order| memory.add("time-format", order.name()));
            } else if holds_numbers(*wanted, clues) {
                clues.unit.iter().for_each(|it| memory.add(Memory::UNIT, &format!("{name}={it}")));
                match self.mark(*wanted, clues, custom) {
                    Ok(Some(mark)) if clues.has(POINT | COMMA) => {
                        memory.add("decimal", mark.name())
                    }
                    _ => {}
                }
            }
        }
        memory
    }

    /// The columns that mostly hold amounts, times or booleans, each with a type of that kind.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = (String, Type)> {
        self.names.list().iter().zip(&self.columns).filter_map(|(name, (wanted, clues))| {
            let ty = match self.holds_times(*wanted, clues) {
                true => Type::TIMESTAMP,
                false if holds_numbers(*wanted, clues) && are_amounts(clues) => Type::Double,
                false => holds_booleans(clues).then_some(Type::Boolean)?,
            };
            Some((name.clone(), ty))
        })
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
    fn given_count(&self, wanted: Wanted, clues: &Clues) -> Option<Count> {
        let Some(TimeFormat::Count(count)) = self.rules.reading.time_format else { return None };
        let shows_another =
            !clues.has(UNLIKELY) && matches!(clues.counts()[..], [own] if own != count);
        if shows_another && self.rules.reading.is_recalled("time-format") {
            return None;
        }
        let candidates = self.columns.iter().filter(|(wanted, clues)| {
            matches!(wanted, Wanted::Times | Wanted::LikelyTimes) && clues.has(NUMBER)
        });
        (wanted == Wanted::Times || candidates.count() == 1).then_some(count)
    }

    fn holds_times(&self, wanted: Wanted, clues: &Clues) -> bool {
        let are_counts = || match self.given_count(wanted, clues) {
            Some(_) => !clues.has(FOREIGN),
            // Nothing says that they are days, so the user is asked.
            None if !clues.has(NOT_SERIAL) => true,
            None => clues.counts().len() == 1 && !clues.has(UNLIKELY) && clues.has(NOT_HOURLY),
        };
        match wanted {
            Wanted::Times => true,
            _ if clues.texts >= clues.values => false,
            _ if clues.has(PATTERN) && !clues.has(NOT_PATTERN) => true,
            _ if 2 * clues.times > clues.values + clues.texts => wanted != Wanted::Numbers,
            Wanted::LikelyTimes if clues.has(NUMBER) => are_counts(),
            _ => false,
        }
    }

    fn times(&self, wanted: Wanted, clues: &Clues) -> Result<Option<Times>, Doubt> {
        let count = match (self.given_count(wanted, clues), &clues.counts()[..]) {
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
        let has_strays = wanted != Wanted::Times && clues.times < clues.values + clues.texts;
        let is_plain =
            !(clues.has(FOREIGN) || uses_pattern || is_local || count.is_some() || has_strays);
        Ok((!is_plain).then_some(Times { uses_pattern, count, order }))
    }

    /// The column's own dates decide, then those of the others. Year-first is also the order
    /// of a column that does not need one.
    fn order(&self, wanted: Wanted, clues: &Clues) -> Result<Order, Doubt> {
        let usual = &Order::ALL[..if clues.first_short_date.is_some() { 2 } else { 3 }];
        let possible = Vec::from_iter(usual.iter().copied().filter(|&order| clues.allows(order)));
        let is_told = matches!(self.rules.reading.time_format, Some(TimeFormat::Order(_)));
        let mut given = self.rules.reading.time_format.as_ref().and_then(TimeFormat::order);
        let recalled = given.take_if(|_| is_told && self.rules.reading.is_recalled("time-format"));
        let suits_all = |order: &Order| {
            let mut times = self.columns.iter().filter(|it| self.holds_times(it.0, &it.1));
            times.all(|(_, other)| other.allows(*order))
        };
        let shared = Vec::from_iter(possible.iter().copied().filter(suits_all));
        if let Some(order) = recalled.filter(|_| clues.has(AMBIGUOUS_DATE) && !possible.is_empty())
        {
            let is_against_custom = order == Order::MonthFirst && !clues.has(NOT_DOTTED);
            return match clues.allows(order) && suits_all(&order) && !is_against_custom {
                true => Ok(order),
                false => Err(Doubt::OtherOrder),
            };
        }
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

    /// The spelling of a column of numbers, unless they are all plain or it is text after all.
    fn numbers(
        &self,
        name: &str,
        wanted: Wanted,
        clues: &Clues,
        custom: Custom,
    ) -> Result<Option<Spelling>, Doubt> {
        let Some(mark) = self.mark(wanted, clues, custom)? else { return Ok(None) };
        let unit = self.rules.reading.recalled.unit(name).and_then(amounts::unit).or(clues.unit);
        let has_strays = wanted != Wanted::Numbers && clues.texts + clues.times > 0;
        let is_plain = !(clues.has(FOREIGN) || has_strays || unit == Some(PERCENT))
            && (mark == Mark::Point || !clues.has(DOUBTFUL_POINT));
        Ok((!is_plain).then_some(Spelling::Numbers(mark, unit)))
    }

    /// The column's own numbers decide, then the user, the other columns, earlier files and custom.
    fn mark(&self, wanted: Wanted, clues: &Clues, custom: Custom) -> Result<Option<Mark>, Doubt> {
        let (reading, is_free) = (&self.rules.reading, wanted != Wanted::Numbers);
        let mut given = reading.decimal;
        let recalled = given.take_if(|_| reading.is_recalled("decimal"));
        let (points, commas) = (self.shows(POINT) || custom == Custom::Points, self.shows(COMMA));
        let has_semicolons = custom == Custom::SemicolonDelimited;
        // Among numbers with points, `1,2` is likelier a list.
        let may_be_lists = is_free && points && !has_semicolons && clues.unit.is_none();
        let own = match (clues.has(POINT), clues.has(COMMA), given) {
            (true, false, _) => Some(Mark::Point),
            (false, true, None) if may_be_lists && recalled != Some(Mark::Comma) => {
                return Ok(None);
            }
            (false, true, None) => Some(Mark::Comma),
            (_, _, Some(mark)) => Some(mark),
            // Those with a decimal comma are then bad rows.
            (true, true, None) => Some(Mark::Point),
            _ => (!clues.has(DOUBTFUL_POINT | DOUBTFUL_COMMA)).then_some(Mark::Point),
        };
        // Few prices have three decimals, and `1.100 €` has none.
        let is_foreign_money = clues.has(DOUBTFUL_POINT)
            && clues.unit.is_some_and(|unit| !["$", "£", PERCENT].contains(&unit));
        let usual = match custom {
            _ if points && !(commas && has_semicolons) => Some(Mark::Point),
            _ if commas && !points && (has_semicolons || !clues.has(DOUBTFUL_POINT)) => {
                Some(Mark::Comma)
            }
            _ if commas || has_semicolons || is_foreign_money => None,
            Custom::CommaDelimited => Some(Mark::Point),
            _ => (!clues.has(DOUBTFUL_COMMA)).then_some(Mark::Point),
        };
        let is_same_form = reading.recalled.values(Memory::FORM).any(|it| it == custom.name());
        let is_contradicted = |mark| self.shows(if mark == Mark::Point { COMMA } else { POINT });
        let mark = own.or(match recalled {
            Some(mark) if is_contradicted(mark) => usual,
            Some(mark) => (is_same_form || usual.is_none_or(|it| it == mark)).then_some(mark),
            None => usual,
        });
        mark.map(Some).ok_or(Doubt::Mark)
    }

    /// Whether a column of numbers has this clue.
    fn shows(&self, clue: u32) -> bool {
        self.columns.iter().any(|(wanted, clues)| holds_numbers(*wanted, clues) && clues.has(clue))
    }
}

/// A few words among amounts are typos, but among whole numbers they may be codes.
fn holds_numbers(wanted: Wanted, clues: &Clues) -> bool {
    let (numbers, others) = (clues.values - clues.times, clues.texts + clues.times);
    match wanted {
        Wanted::Numbers => clues.has(NUMBER | AMOUNT),
        _ => clues.has(NUMBER) && (others == 0 || numbers >= others && are_amounts(clues)),
    }
}

fn are_amounts(clues: &Clues) -> bool {
    clues.has(AMOUNT) && !clues.has(CODE)
}

fn holds_booleans(clues: &Clues) -> bool {
    2 * clues.booleans > clues.texts + clues.values
}
