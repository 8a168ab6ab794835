//! What a write holds of the policy of one partition.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sworn_query::{ConsentChange, Refusal, Statistics};
use sworn_types::schema::same_name;
use sworn_types::{Partition, Schema};

use super::open_view::OpenView;
use super::release::sampled;
use super::subjects::SubjectCache;
use crate::bound_view::BoundView;
use crate::consent::Released;
use crate::error::{Error, Result};
use crate::logs::Logs;
use crate::policy::{Policy, Spelling};
use crate::purpose::Purpose;
use crate::secret::Tag;
use crate::storage::{Slot, Storage};
use crate::subject::Subject;
use crate::view::Progress;

/// What a write holds of the policy of one partition of a stream, until it commits.
pub(crate) struct Governed {
    /// Of its log.
    pub(super) name: String,
    pub(super) slot: Slot,
    pub(super) partition: Partition,
    /// That of the stream's first partition.
    pub(super) first: Slot,
    pub(crate) policy: Policy,
    /// As the catalogue has it.
    pub(super) stored_policy: Policy,
    pub(super) views: Vec<OpenView>,
    pub(super) subjects: SubjectCache,
    /// What rows have withdrawn here that the other partitions have yet to hear of.
    pub(crate) unshared: Vec<(Tag, Purpose)>,
    /// What each subject's rows have refused here, until its near spellings have been looked for.
    pub(crate) refusals: HashMap<Subject, Vec<Purpose>>,
}

impl Governed {
    pub(crate) fn load(logs: &mut Logs<impl Storage>, name: &str) -> Result<Self> {
        let first = logs.stream(Partition::stream_of(name))?.0;
        let (slot, state) = logs.stream(name)?;
        if state.view.is_some() {
            return Err(Error::IsView(name.to_owned()));
        }
        let (name, partition, schema) =
            (state.name.clone(), state.partition(), state.schema.clone());
        let policy = logs.catalogue().policy(slot)?;
        let views =
            logs.storage.views(slot, &schema, &policy)?.into_iter().map(OpenView::new).collect();
        policy.subject.into_iter().for_each(|id| logs.storage.keep_hints(slot, id));
        Ok(Self {
            name,
            slot,
            partition,
            first,
            stored_policy: policy.clone(),
            policy,
            views,
            subjects: SubjectCache::default(),
            unshared: Vec::new(),
            refusals: HashMap::default(),
        })
    }

    pub(crate) fn has_subject(&self) -> bool {
        self.policy.subject.is_some()
    }

    pub(crate) fn subject_column(&self) -> Result<usize> {
        self.policy.subject.ok_or_else(|| Error::NoSubject(self.name.clone()))
    }

    pub(super) fn find_view(&self, name: &str) -> Option<usize> {
        self.views.iter().position(|view| same_name(&view.name, name))
    }

    /// The name of its log, and of each of its views'.
    pub(crate) fn names(&self) -> Vec<String> {
        let views = self.views.iter().map(|view| &view.name);
        [&self.name].into_iter().chain(views).cloned().collect()
    }

    /// Whether `name` is a view that shows whole windows, and no group of one.
    pub(crate) fn withholds_groups(&self, name: &str) -> bool {
        self.find_view(name).is_some_and(|view| self.views[view].bound.view.min_group > Some(1))
    }

    /// The purposes and the columns that a change names.
    pub(crate) fn resolve(
        &self,
        change: &ConsentChange,
        schema: &Schema,
    ) -> Result<(Vec<Purpose>, Released)> {
        let purposes = change.purposes.iter().map(|purpose| purpose.parse());
        let purposes = purposes.collect::<Result<Vec<Purpose>, _>>()?;
        purposes
            .iter()
            .try_for_each(|it| self.policy.require(&self.name, it, Purpose::overlaps))?;
        let ids = |list: &String| {
            let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.map(|name| schema.require(name)).collect()
        };
        let columns: Option<BTreeSet<usize>> =
            change.columns.as_ref().map(ids).transpose().map_err(Error::from)?;
        Ok((purposes, columns.map(|ids| ids.into_iter().collect())))
    }

    /// Whether the spellings of one subject can be in several partitions, as format 1 left them.
    pub(super) fn scatters_spellings(&self) -> bool {
        self.partition.count > 1 && self.policy.spelling != Spelling::Canonical
    }

    /// Whether the subject with this tag can have rows in its partition.
    pub(super) fn may_be_home_of(&self, tag: Tag) -> bool {
        self.scatters_spellings() || self.place_of(tag) == self.partition.index as usize
    }

    pub(super) fn place_of(&self, tag: Tag) -> usize {
        (u128::from_be_bytes(tag) % u128::from(self.partition.count)) as usize
    }

    /// Each partition draws its sample from a stretch of its own of the view's series.
    pub(super) fn first_progress(&self) -> Progress {
        Progress { offered: u64::from(self.partition.index) << 56, ..Progress::default() }
    }

    /// Admits a new view of statistics, and gives its first window if it cannot have them all.
    pub(super) fn first_window(&self, bound: &BoundView) -> Result<Option<i128>> {
        let Some(windows) = bound.statistics.as_ref().map(Statistics::windows) else {
            return Ok(None);
        };
        if let Some(why) = bound.statistics.as_ref().and_then(Statistics::objection) {
            return Err(Refusal::new("min_group", why).into());
        }
        let other = self.views.iter().find(|view| view.bound.statistics.is_some());
        let overlap = |whose: &str| {
            let why = format!(
                "its windows would overlap {whose}, and subtracting them could single a subject out; the owner can say overlap = 'allow'"
            );
            Err(Refusal::new("overlap", why).into())
        };
        match other {
            _ if self.policy.sheds || bound.schema.weight().is_some() => Err(sampled().into()),
            _ if bound.view.may_overlap()? => Ok(None),
            _ if windows.overlap() > 1 => overlap("each other"),
            Some(other) => overlap(&format!("those of {}", other.name)),
            None => Ok(self.policy.released.map(|end| windows.holding(end - 1).end() + 1)),
        }
    }
}
