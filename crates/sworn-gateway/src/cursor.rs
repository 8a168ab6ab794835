//! How `FETCH` and `MOVE` go through an answer.

use std::ops::Range;

use super::error::{Error, State};

#[derive(Clone, Copy)]
pub(super) enum Motion {
    /// Over this many rows, and backward if it is below zero.
    Over(i64),
    /// To the row with this number, from the end if it is below zero.
    Absolute(i64),
    /// To the row that is this far away.
    Relative(i64),
}

impl Motion {
    /// Reads the words between the verb and the cursor's name.
    pub(super) fn parse(words: &[&str]) -> Result<Self, Error> {
        let count = |words: &[&str]| match words {
            [] => Some(1),
            ["all"] => Some(i64::MAX),
            _ => words.concat().parse().ok(),
        };
        let ([words @ .., "from" | "in"] | words) = words;
        let motion = match words {
            ["next"] => Some(Self::Over(1)),
            ["prior"] => Some(Self::Over(-1)),
            ["first"] => Some(Self::Absolute(1)),
            ["last"] => Some(Self::Absolute(-1)),
            ["absolute", rest @ ..] => rest.concat().parse().ok().map(Self::Absolute),
            ["relative", rest @ ..] => rest.concat().parse().ok().map(Self::Relative),
            ["backward", rest @ ..] => count(rest).map(|it| Self::Over(it.saturating_neg())),
            ["forward", rest @ ..] | rest => count(rest).map(Self::Over),
        };
        motion.ok_or_else(|| State::SYNTAX_ERROR.because("write FETCH FORWARD count FROM cursor"))
    }

    /// Moves a `position`, which is 0 before the first of some `rows` and one more than their
    /// count after the last. Returns the places of the rows that it meets, in that order.
    pub(super) fn apply(self, position: &mut usize, rows: usize) -> Vec<usize> {
        let (from, end) = (*position as i64, rows as i64 + 1);
        let to = match self {
            Self::Over(count) | Self::Relative(count) => from.saturating_add(count),
            Self::Absolute(number @ 0..) => number,
            Self::Absolute(number) => end + number,
        };
        *position = to.clamp(0, end) as usize;
        let places = |numbers: Range<i64>| {
            (numbers.start.max(1)..numbers.end.min(end)).map(|number| number as usize - 1)
        };
        match self {
            Self::Over(1..) => places(from + 1..to.saturating_add(1)).collect(),
            Self::Over(..=-1) => places(to..from).rev().collect(),
            _ => places(to..to.saturating_add(1)).collect(),
        }
    }
}
