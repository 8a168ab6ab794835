//! What a verified proof touched: each tree that it went through, and what it did with the rows.

use std::ops::AddAssign;

use crate::layout::{Author, RollupDefinition};
use crate::spine::{Address, CoverKind};
use crate::state::State;

/// How a proof accounted for the rows under one spine node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The node.
    pub address: Address,
    /// The way that it took to them.
    pub route: Route,
    /// What it did with them.
    pub tally: Tally,
    /// How many bytes of the proof that took, with those that led to it.
    pub bytes: u64,
    /// By the ID of each column that had any pages sent, their bytes.
    pub pages: Vec<(usize, u64)>,
}

impl Touch {
    pub(super) fn new(address: Address, route: Route) -> Self {
        Self { address, route, tally: Tally::default(), bytes: 0, pages: Vec::new() }
    }

    pub(super) fn add_page(&mut self, id: usize, bytes: usize) {
        match self.pages.iter_mut().find(|(own, _)| *own == id) {
            Some((_, total)) => *total += bytes as u64,
            None => self.pages.push((id, bytes as u64)),
        }
    }
}

/// A way to the rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// The node stayed closed.
    Spine,
    /// One of its covers.
    Cover(CoverKind),
    /// The tree of its block.
    Block,
}

/// Counts of rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// A summary showed that these do not matter.
    pub skipped: u64,
    /// A summary stood in for these.
    pub summarised: u64,
    /// These were sent.
    pub opened: u64,
}

impl Route {
    /// What trees of this sort are called.
    pub fn describe(&self, State { schema, layout, .. }: &State) -> String {
        match self {
            Self::Spine => "spine nodes".into(),
            Self::Block => "blocks".into(),
            Self::Cover(CoverKind::Groups(id)) => format!("roll-ups by {}", schema.list(&[*id])),
            Self::Cover(CoverKind::Rollup(hash)) => match layout.rollup(hash) {
                Some(RollupDefinition { author: Author::Declared(name), .. }) => {
                    format!("roll-up {name}")
                }
                Some(it) if !it.rollup.keys.is_empty() => {
                    format!("roll-ups by {}", it.rollup.keys.join(", "))
                }
                _ => "roll-ups with no key".into(),
            },
            Self::Cover(CoverKind::Sorted(sorting)) => {
                format!("covers sorted by {}", schema.list(&[sorting.key]))
            }
            Self::Cover(CoverKind::Tree(ids)) if ids.len() == 1 => {
                format!("covers sorted by {}", schema.list(ids))
            }
            Self::Cover(CoverKind::Tree(ids)) => format!("kd-tree covers on {}", schema.list(ids)),
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.summarised = self.summarised.saturating_add(other.summarised);
        self.opened = self.opened.saturating_add(other.opened);
    }
}
