//! Whether to believe the wall clock, before any row is let go by it.
//!
//! A publisher keeps a [`Mark`] of a time that it believed. A later time that the monotonic clock
//! does not explain is in doubt. Streams that lose rows with time are then neither read nor
//! written, until the clock is put right or the owner confirms it.

use sworn_types::Timestamp;
use sworn_types::time::{DAY, MINUTE};
use sworn_verify::{Retention, State};

use crate::audit::AUDIT;

/// A process that sees a longer step than this keeps its own time at first, in case the step is
/// taken back.
const NOTICED_STEP: i128 = MINUTE;
/// A longer step than this is not believed,
const DOUBTED_STEP: i128 = 10 * MINUTE;
/// and neither is a machine that was off for longer than this.
const DOUBTED_GAP: i128 = DAY;
const MARK_PERIOD: i128 = 10 * MINUTE;

/// The wall clock and the monotonic one, read together.
#[derive(Default)]
pub struct Mark {
    /// The wall clock.
    pub wall: Timestamp,
    /// Uptimes compare only within one boot of one machine.
    pub boot: String,
    /// In nanoseconds.
    pub uptime: i128,
    /// How much of `wall` nothing had explained, and nobody confirmed.
    pub lead: i128,
}

/// What to make of the wall clock. A step is how far it is ahead of where it should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is taken to be right.
    Believed {
        /// Whether the last mark will do for a while yet.
        is_marked: bool,
        /// The step that was believed only because no row could be lost by it.
        lead: i128,
    },
    /// The process goes by the time without this step.
    Ignored(i128),
    /// Nothing explains this step.
    Doubted(i128),
}

impl Mark {
    /// Judges this reading by the `last` mark, and says whether it shows no step. A process that
    /// `was_steady` of late ignores one.
    pub fn judge(&self, last: Option<&Self>, was_steady: bool) -> (Verdict, bool) {
        let step = last.map_or(0, |last| last.step_to(self));
        let is_steady = step.abs() <= NOTICED_STEP;
        let lead = step + last.map_or(0, |last| last.lead);
        let lead = if lead.abs() > DOUBTED_STEP { lead } else { 0 };
        let verdict = if !is_steady && was_steady {
            Verdict::Ignored(step)
        } else if step.abs() > DOUBTED_STEP && lead != 0 {
            Verdict::Doubted(lead)
        } else {
            let is_recent = |last: &Self| self.wall.nanos() - last.wall.nanos() < MARK_PERIOD;
            Verdict::Believed { is_marked: is_steady && last.is_some_and(is_recent), lead }
        };
        (verdict, is_steady)
    }

    /// How much of the time until `later` nothing explains.
    fn step_to(&self, later: &Self) -> i128 {
        let gap = later.wall.nanos() - self.wall.nanos();
        match self.boot == later.boot && !self.boot.is_empty() {
            true => gap - (later.uptime - self.uptime),
            false if (0..=later.uptime + DOUBTED_GAP).contains(&gap) => 0,
            false => gap,
        }
    }
}

impl Verdict {
    /// The step by which the log called `name` is closed, if it [`ages`]. The audit trail only
    /// waits for its ticks, as most writes add to it.
    pub fn closes(self, name: &str) -> Option<i128> {
        match self {
            Self::Doubted(step) if name != AUDIT => Some(step),
            _ => None,
        }
    }

    /// The step that must be confirmed before a log that has rows may begin to age.
    pub fn unconfirmed(self) -> Option<i128> {
        match self {
            Self::Believed { lead, .. } | Self::Doubted(lead) if lead != 0 => Some(lead),
            _ => None,
        }
    }
}

/// Whether time takes rows from a log, by its retention or its window, or by a consent that ends.
pub fn ages(state: &State, has_ending_consent: bool) -> bool {
    let has_limit = matches!(state.settings.retention, Retention::Age(_))
        || state.view.as_ref().is_some_and(|view| view.max_window.is_some());
    has_limit && !state.is_dropped || has_ending_consent
}
