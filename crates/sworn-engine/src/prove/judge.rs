//! Deciding which nodes to open.

use sworn_query::{Ends, Need, Plan, Rank};
use sworn_types::{Outline, Partition};

/// Judges the nodes of one log for one plan.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) plan: &'a Plan,
    pub(super) partition: Partition,
    /// The rank of the last result under a `LIMIT`, if there are that many.
    pub(super) threshold: Option<&'a Rank>,
}

/// What to do with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Close,
    /// Open it, and judge its children.
    Open,
    /// Open it only to reach these ends of its group.
    Reach(Ends),
    /// Open all of it.
    Dump,
}

impl Judge<'_> {
    /// Shows `read` an outline of the log's rows as a query sees them.
    pub(super) fn seen<T>(&self, outline: Outline<'_>, read: impl FnOnce(Outline<'_>) -> T) -> T {
        read(Outline { summary: &self.partition.summary(outline.summary), ..outline })
    }

    /// The verdict on a node that may hold the `owed` ends of its group.
    pub(super) fn verdict(&self, outline: Outline<'_>, owed: Ends) -> Verdict {
        match self.seen(outline, |outline| self.plan.need(outline)) {
            Need::Nothing | Need::Summary => Verdict::Close,
            Need::Ends if owed.any() => Verdict::Reach(owed),
            Need::Ends => Verdict::Close,
            Need::Unless(rank) if self.threshold.is_some_and(|last| *last < rank) => Verdict::Close,
            Need::Unless(_) | Need::Some => Verdict::Open,
            Need::Every => Verdict::Dump,
        }
    }

    /// The verdict on a `child`, given the one on its parent.
    pub(super) fn child(
        &self,
        parent: Verdict,
        child: Outline<'_>,
        sibling: Option<Outline<'_>>,
    ) -> Verdict {
        match (parent, sibling) {
            (Verdict::Dump, _) | (_, None) => parent,
            (Verdict::Reach(owed), Some(sibling)) => {
                let owed = self.seen(child, |child| {
                    self.seen(sibling, |sibling| self.plan.ends_owed(owed, child, sibling))
                });
                self.verdict(child, owed)
            }
            _ => self.verdict(child, self.plan.ends()),
        }
    }
}
