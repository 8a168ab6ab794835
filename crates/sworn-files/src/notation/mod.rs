//! The ways in which people write one number, amount or time. Which of them a column uses is
//! for `spelling` to settle.

pub(crate) mod amounts;
pub(crate) mod counts;
mod dates;
mod numbers;
mod times;
pub(crate) mod written;

pub use self::counts::Count;
pub use self::dates::Order;
pub use self::numbers::Mark;
pub use self::times::{TimeFormat, Zone};
pub(crate) use self::times::{Times, evident_time, names_a_time};
use self::written::Written;
use crate::value::scalar;

/// What a cell of a table looks like, whichever way it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Look {
    Null,
    Number,
    /// A number with a currency or a percent sign.
    Amount,
    Time,
    Name,
}

impl Look {
    pub(crate) fn of(cell: &str) -> Self {
        let is_number = |mark: Mark| mark.respell(cell, &mut String::new()).is_some();
        let is_amount = |mark: Mark| {
            mark.respell_amount(cell, &mut String::new()).is_some_and(|(unit, _)| unit.is_some())
        };
        if scalar::is_null(cell) {
            Self::Null
        } else if is_number(Mark::Point) || is_number(Mark::Comma) {
            Self::Number
        } else if is_amount(Mark::Point) || is_amount(Mark::Comma) {
            Self::Amount
        } else if written::is_clock(cell)
            || Written::parse(cell).is_some_and(|it| !it.day.may_be_code)
        {
            Self::Time
        } else {
            Self::Name
        }
    }

    /// Whether it is a number or a time, as few names are.
    pub(crate) fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Amount | Self::Time)
    }
}
