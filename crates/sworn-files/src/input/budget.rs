//! How much may come of a packed file, with all that is packed inside it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::error::Problem;
use crate::limits::{FREE_BYTES, MAX_MEMBERS, MAX_RATIO};

/// One member's or sheet's part in the limit of a whole file. Each counts with its largest form.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    limit: u64,
    peak: Arc<AtomicU64>,
    /// The sum of all the peaks, and their number.
    spent: Arc<AtomicU64>,
    members: Arc<AtomicUsize>,
}

impl Budget {
    pub(crate) fn new(packed_bytes: u64) -> Self {
        let (peak, spent, members) = Default::default();
        Self { limit: Self::limit(packed_bytes), peak, spent, members }
    }

    /// The most that may come of `packed_bytes`.
    pub(crate) fn limit(packed_bytes: u64) -> u64 {
        FREE_BYTES.saturating_add(packed_bytes.saturating_mul(MAX_RATIO))
    }

    /// Whether this member may grow to `unpacked_bytes`.
    pub(crate) fn allows(&self, unpacked_bytes: u64) -> bool {
        let growth = unpacked_bytes.saturating_sub(self.peak.load(Relaxed));
        self.spent.load(Relaxed).saturating_add(growth) <= self.limit
    }

    /// Notes how large this member has become, in one of its forms.
    pub(crate) fn check(&self, unpacked_bytes: u64) -> Result<(), Problem> {
        self.allows(unpacked_bytes).then_some(()).ok_or(Problem::Inflates)?;
        let peak = self.peak.fetch_max(unpacked_bytes, Relaxed);
        self.spent.fetch_add(unpacked_bytes.saturating_sub(peak), Relaxed);
        Ok(())
    }

    /// The part of another member or sheet.
    pub(crate) fn next_member(&self) -> Result<Self, Problem> {
        match self.members.fetch_add(1, Relaxed) < MAX_MEMBERS {
            true => Ok(Self { peak: Arc::default(), ..self.clone() }),
            false => Err(Problem::TooManyMembers),
        }
    }
}
