//! A write in the making: its logs, and an enforcer for each partition that it has met.

use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, BTreeSet};

use sworn_engine::{Command, Sealer};
use sworn_types::Partition;

use crate::enforcer::{Enforcer, Governed};
use crate::error::Result;
use crate::lead::Lead;
use crate::logs::{Logs, Outcome};
use crate::storage::Storage;

/// Changes that take effect together or not at all. The [`rules`](crate::rules) add to it, and
/// after an error it can only be dropped.
pub struct Draft<S> {
    /// The logs that it has opened.
    pub logs: Logs<S>,
    /// By name in lower case.
    pub(crate) governed: BTreeMap<String, Governed>,
}

impl<S: Storage> Draft<S> {
    /// An empty write to `storage`.
    pub fn new(storage: S) -> Self {
        Self { logs: Logs::new(storage), governed: BTreeMap::new() }
    }

    /// Has the views catch up with all that it changed, stores policy, and seals. It `aligns` the
    /// partitions of each stream first, unless some may sign nothing yet.
    pub fn finish(mut self, aligns: bool) -> Result<(S, Outcome)> {
        self.settle()?;
        if aligns && self.align_all()? {
            self.settle()?;
        }
        self.logs.seal()
    }

    /// Expires the rows of a stream and of its views, and moves their clocks. `name` can be that of
    /// any of their logs.
    pub fn tick(&mut self, name: &str) -> Result<()> {
        let source = self.logs.source_of(Partition::stream_of(name))?;
        self.enforcers(&source, |enforcer| enforcer.tick()).map(drop)
    }

    /// Ends the consents in a log whose time has come.
    pub fn age_subjects(&mut self, log: &str) -> Result<()> {
        self.enforcer(log)?.age_subjects()
    }

    /// The IDs of the columns that were ever left out of a stream's rows as not needed.
    pub fn left_out(&mut self, name: &str) -> Result<Vec<usize>> {
        Ok(self.enforcer(name)?.own.policy.left_out.concat())
    }

    /// The enforcer of the log called `name`.
    pub(crate) fn enforcer(&mut self, name: &str) -> Result<Enforcer<'_, S>> {
        let own = match self.governed.entry(name.to_ascii_lowercase()) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => entry.insert(Governed::load(&mut self.logs, name)?),
        };
        Ok(Enforcer { logs: &mut self.logs, own })
    }

    /// Hands `work` the enforcer of each partition of a stream in turn.
    pub(crate) fn enforcers<T>(
        &mut self,
        name: &str,
        mut work: impl FnMut(&mut Enforcer<'_, S>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.logs.logs_of(name)?.iter().map(|log| work(&mut self.enforcer(log)?)).collect()
    }

    /// Aligns each stream of several partitions that the write has met, and says whether that
    /// changed any.
    pub(crate) fn align_all(&mut self) -> Result<bool> {
        let states = self.logs.states();
        let names = states.filter(|it| it.partitions > 1).map(|it| it.stream().to_owned());
        let sources = BTreeSet::from_iter(names).into_iter().map(|name| self.logs.source_of(&name));
        let sources = sources.collect::<Result<BTreeSet<_>, _>>()?;
        sources.iter().try_fold(false, |has_changed, name| Ok(self.align(name)? || has_changed))
    }

    /// Gives every partition of a stream the same columns and the same clock, and so too those of
    /// each of its views. A partition that gets no rows then holds up no window.
    pub(crate) fn align(&mut self, stream: &str) -> Result<bool> {
        let (sources, mut has_changed) = (self.logs.logs_of(stream)?, false);
        for name in self.enforcer(stream)?.own.names() {
            let logs = self.logs.logs_of(&name)?;
            logs.iter().try_for_each(|log| self.logs.stream(log).map(drop))?;
            // An erased row's time must leave the clock of every partition.
            let sealer = |log: &String| self.logs.sealer(log);
            if logs.iter().filter_map(sealer).any(Sealer::has_rewound) {
                for (source, log) in sources.iter().zip(&logs) {
                    self.enforcer(source)?.apply_to(log, Command::Rewind)?;
                }
            }
            let state = |log: &String| self.logs.sealer(log)?.state();
            let lead = Lead::of(&Vec::from_iter(logs.iter().filter_map(state)));
            for (source, log) in sources.iter().zip(&logs) {
                if !lead.is_matched_by(self.logs.state(log)?) {
                    self.enforcer(source)?.follow(log, &lead)?;
                    has_changed = true;
                }
            }
        }
        Ok(has_changed)
    }

    fn settle(&mut self) -> Result<()> {
        let logs = Vec::from_iter(self.governed.keys().cloned());
        logs.iter().try_for_each(|log| self.enforcer(log)?.settle())
    }

    /// Builds the covers that a stream and its views lack.
    pub fn cover(&mut self, name: &str) -> Result<()> {
        self.enforcers(name, |enforcer| enforcer.cover()).map(drop)
    }

    /// Applies a command about covers to one log of a stream or a view. It may seal blocks again,
    /// which for a view takes its source.
    pub fn arrange(&mut self, log: &str, command: Command) -> Result<()> {
        match self.logs.source_of(log)? {
            source if source == log => self.logs.apply(log, command),
            source => self.enforcer(&source)?.apply_to(log, command),
        }
    }
}
