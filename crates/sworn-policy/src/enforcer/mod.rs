//! Policy in one partition of a stream. Every row comes and goes through its [`Enforcer`], which
//! keeps the same partition of each view in step.
//!
//! A view's blocks are built from its source's rows. So a row enters the source before any view,
//! and leaves every view before it leaves the source.

mod append;
mod consents;
mod corrections;
mod erase;
mod governed;
mod linking;
mod open_view;
mod partition;
mod release;
mod replay;

mod review;
mod spellings;
mod subject_report;
mod subjects;
mod tombstones;
mod views;

use std::sync::Arc;

use sworn_engine::{Cause, Command, Sealer, blocks_where, read_blocks};
use sworn_query::{Alteration, Privilege, Refusal};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Field, Interval, Outline, Partition, RowSet, Type};
use sworn_verify::{Retention, State};

pub(crate) use self::erase::Removed;
pub(crate) use self::governed::Governed;
pub(crate) use self::linking::Link;
use self::open_view::OpenView;
pub(crate) use self::replay::replay;
pub(crate) use self::spellings::{MAX_NAMED, named};
pub(crate) use self::subject_report::subject_report;
use self::tombstones::Tombstones;
use crate::bound_view::BoundView;
use crate::erasure::Forgotten;
use crate::error::{Error, Result};
use crate::logs::Logs;
use crate::secret::Secret;
use crate::storage::{Slot, Storage};

/// This many blocks are read together, on all cores.
const WAVE: usize = 64;

/// One partition of a stream, with its policy and the same partition of each view, within a write.
pub(crate) struct Enforcer<'s, S> {
    pub(crate) logs: &'s mut Logs<S>,
    pub(crate) own: &'s mut Governed,
}

impl<S: Storage> Enforcer<'_, S> {
    pub(crate) fn state(&self) -> Result<&State> {
        let state = self.logs.sealer(&self.own.name).and_then(Sealer::state);
        state.ok_or_else(|| Error::NoSuchStream(self.own.name.clone()))
    }

    fn tombstones(&self) -> Result<Tombstones<'_>> {
        let (catalogue, secret) = (self.logs.catalogue(), self.secret("row")?);
        Ok(Tombstones { catalogue, slot: self.own.first, state: self.state()?, secret })
    }

    fn notice(&mut self, text: String) {
        self.logs.notice(format!("{}: {text}", self.own.name));
    }

    fn secret(&self, label: &str) -> Result<Secret> {
        Ok(self.logs.catalogue().secret()?.of_stream(label, Partition::stream_of(&self.own.name)))
    }

    /// Applies a command that neither adds nor removes rows, to the stream or one of its views.
    pub(crate) fn apply_to(&mut self, name: &str, command: Command) -> Result<()> {
        match self.own.find_view(name) {
            Some(view) => self.command(view, command),
            None => self.logs.apply(name, command),
        }
    }

    /// Hands `visit` the rows of each of some blocks, with values in the columns `ids`.
    fn scan(
        &mut self,
        blocks: &[u64],
        ids: &[usize],
        mut visit: impl FnMut(&mut Self, Batch) -> Result<()>,
    ) -> Result<()> {
        for wave in blocks.chunks(WAVE) {
            let batches =
                self.logs.read(&self.own.name, |sealed| read_blocks(sealed, wave, ids))?;
            batches.into_iter().try_for_each(|rows| visit(self, rows))?;
        }
        Ok(())
    }

    /// Hands `visit` the rows with these numbers, whole.
    fn scan_numbered(
        &mut self,
        numbers: &RowSet,
        mut visit: impl FnMut(&mut Self, &Batch) -> Result<()>,
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let blocks = self.logs.read(&self.own.name, |sealed| {
            blocks_where(sealed, &|summary| {
                let [first, last] = Outline::from(summary).numbers();
                numbers.meets(first, last).0
            })
        })?;
        let ids = Vec::from_iter(0..self.state()?.schema.types().len());
        self.scan(&blocks, &ids, |this, rows| {
            let is_meant =
                rows.columns()[SEQ].words().iter().map(|&it| numbers.contains(it as u64));
            visit(this, &rows.filter(&Vec::from_iter(is_meant)))
        })
    }

    /// The blocks that may have rows numbered from `first` on.
    fn blocks_from(&mut self, first: u64) -> Result<Vec<u64>> {
        self.logs.read(&self.own.name, |sealed| {
            blocks_where(sealed, &|summary| Outline::from(summary).numbers()[1] >= first)
        })
    }

    fn is_granted(&self, slot: Slot) -> Result<bool> {
        Ok(!self.logs.catalogue().grants(slot, Privilege::Select)?.is_empty())
    }

    /// The places of the views that someone may read, unless someone may read the whole stream.
    fn granted_views(&self) -> Result<Option<Vec<usize>>> {
        let granted = |(place, view): (usize, &OpenView)| {
            self.is_granted(view.slot).map(|is_granted| is_granted.then_some(place)).transpose()
        };
        (!self.is_granted(self.own.slot)?)
            .then(|| self.own.views.iter().enumerate().filter_map(granted).collect())
            .transpose()
    }

    pub(crate) fn alter(&mut self, alteration: Alteration) -> Result<()> {
        self.own.policy.retains_needed &=
            !matches!(&alteration, Alteration::Set(option, _) if option == "retention");
        if let Alteration::Widen(Field { name, .. }) = &alteration {
            self.logs.fix_type(Partition::stream_of(&self.own.name), name)?;
        }
        self.logs.apply(&self.own.name, Command::Alter(alteration))?;
        self.rebind_views()
    }

    /// Binds the views to the stream's schema again, if that has changed.
    fn rebind_views(&mut self) -> Result<()> {
        let schema = &self.logs.state(&self.own.name)?.schema;
        if self.own.views.iter().all(|view| view.bound.schema.version() == schema.version()) {
            return Ok(());
        }

        for OpenView { name, bound, .. } in &mut self.own.views {
            // More digits change no value. Another scale can change a quotient, or a number as text.
            let computes = |ty: Type| {
                let unit = matches!(ty, Type::Timestamp(_)).then_some(ty);
                (ty == Type::Text, matches!(ty, Type::Decimal { .. }), ty.scale(), unit)
            };
            let mut types = bound.schema.types().iter().zip(schema.types()).enumerate();
            if let Some((id, _)) = types.find(|(id, (old, new))| {
                computes(**old) != computes(**new) && bound.projection.computes_with(*id)
            }) {
                return Err(Error::InUse { column: schema.list(&[id]), view: name.clone() });
            }
            let again = BoundView::new(bound.view.clone(), schema, &self.own.policy);
            // A filter may compare an empty column with text.
            let was_text = |&id: &usize| {
                bound.schema.types()[id] == Type::Text && schema.types()[id] != Type::Text
            };
            *bound = match (again, bound.reads.iter().copied().find(was_text)) {
                (Err(error), Some(id)) if !matches!(error, Error::Refused(_)) => {
                    return Err(Error::InUse { column: schema.list(&[id]), view: name.clone() });
                }
                (again, _) => Arc::new(again?),
            };
        }
        Ok(())
    }

    /// Sets the options that are policy.
    pub(crate) fn set_policy(&mut self, options: &[(String, Option<String>)]) -> Result<()> {
        self.settle_subjects()?;
        let (retention, options): (Vec<_>, Vec<_>) =
            options.iter().cloned().partition(|(option, _)| option == "retention");
        let (before, (_, state)) = (self.own.policy.clone(), self.logs.stream(&self.own.name)?);
        let end = state.rows.end;
        let from = self.own.policy.set(&options, &state.schema, (self.own.partition, end))?;
        self.check_key(before.key())?;
        self.own.policy.retains_needed |= !retention.is_empty();
        if self.own.policy.sheds
            && self.own.views.iter().any(|view| view.bound.statistics.is_some())
        {
            return Err(release::sampled().into());
        }
        if let (None, Some(id)) = (before.subject, self.own.policy.subject) {
            self.adopt_subject(id)?;
        }
        if let Some(from) = from {
            let changes =
                if from < end { self.review_purposes(from, &before)? } else { String::new() };
            // Row 0 stands for the start of every partition.
            if from > 0 || self.own.partition.index == 0 || !changes.is_empty() {
                let from = self.own.partition.seq(from);
                self.notice(format!("the purposes apply from _seq {from} on{changes}"));
            }
        }
        Ok(())
    }

    fn adopt_subject(&mut self, id: usize) -> Result<()> {
        if !self.own.views.is_empty() || self.is_granted(self.own.slot)? {
            let why = "a stream with a subject is read only through views that heed consent; first revoke SELECT on it, and drop its views";
            return Err(Refusal::new("subject", why).into());
        }
        self.logs.catalogue().note_subject(self.own.slot)?;
        self.logs.storage.keep_hints(self.own.slot, id);
        let state = self.state()?;
        let column = Field::new(state.schema.list(&[id]), state.schema.types()[id]);
        // A file gives its column this type only if it has whole numbers such as `1e3`.
        if Some(column.ty) == Type::decimal(Type::NARROW_DIGITS, 0) && state.row_count() > 0 {
            return Err(Error::AmbiguousColumn(column.name));
        }
        self.logs.outcome.forgotten.push((self.own.name.clone(), Forgotten::SubjectColumn(column)));
        self.write_hints(|this, rows| this.check_subjects(id, &rows.columns()[id]))
    }

    /// Does what the time calls for, in the stream and its views.
    pub(crate) fn tick(&mut self) -> Result<()> {
        self.follow_grants()?;
        // A window that has closed is released before any of its rows can expire.
        self.release()?;
        let moment = self.logs.moment()?;
        if !self.own.views.is_empty() {
            let expiring = self
                .logs
                .with_sealer(&self.own.name, |sealer, storage| sealer.expiring(storage, moment))?;
            (0..self.own.views.len()).try_for_each(|view| {
                self.note_expiring(view, &expiring)?;
                self.take_out(view, &expiring, Cause::Expiry).map(drop)
            })?;
        }
        self.logs.apply_at(&self.own.name, Command::Tick, moment)?;
        self.configure_views()?;
        (0..self.own.views.len()).try_for_each(|view| self.command(view, Command::Tick))
    }

    /// Under `retention = 'needed'`, sets the retention to the longest granted window. Returns
    /// whether that changed it.
    fn follow_grants(&mut self) -> Result<bool> {
        if !self.own.policy.retains_needed {
            return Ok(false);
        }
        let mut settings = self.state()?.settings;
        let reach = |view: usize| match &self.own.views[view].bound.statistics {
            Some(statistics) => {
                let window = statistics.windows().span(0);
                Interval::from_nanos(2 * (window.end - window.start) + settings.lateness.nanos())
            }
            None => self.own.views[view].bound.view.max_window,
        };
        let reaches = self
            .granted_views()?
            .and_then(|views| views.into_iter().map(reach).collect::<Option<Vec<_>>>());
        let retention = reaches.map_or(Retention::Forever, |reaches| {
            Retention::Age(reaches.into_iter().max().unwrap_or_default())
        });
        if std::mem::replace(&mut settings.retention, retention) == retention {
            return Ok(false);
        }
        let outdated = format!("{}: rows are now", self.own.name);
        self.logs.outcome.report.notices.retain(|notice| !notice.starts_with(&outdated));
        let notice = match retention {
            Retention::Age(Interval::ZERO) => {
                "rows are now not kept at all, as no view is granted".into()
            }
            Retention::Age(age) => {
                format!("rows are now kept for {age}, the longest granted window")
            }
            _ => "rows are now kept for good, as something is granted without a max_window".into(),
        };
        if self.own.partition.index == 0 {
            self.notice(notice);
        }
        self.logs.apply(&self.own.name, Command::Configure(settings)).map(|()| true)
    }

    pub(crate) fn cover(&mut self) -> Result<()> {
        self.logs.apply(&self.own.name, Command::Cover)?;
        (0..self.own.views.len()).try_for_each(|view| self.command(view, Command::Cover))
    }

    /// Ends a write: the views catch up with all that it changed, and policy is stored.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.settle_subjects()?;
        if self.follow_grants()? {
            self.tick()?;
        }
        self.release()?;
        // Reading rows can unsettle more subjects, and none of those would be stored.
        while self.own.subjects.is_unsettled() {
            self.settle_subjects()?;
            self.release()?;
        }
        self.configure_views()?;
        for view in 0..self.own.views.len() {
            // No reader gets a state that holds a row from beyond the longest window.
            let OpenView { has_grown, bound, .. } = &self.own.views[view];
            if *has_grown && bound.view.max_window.is_some() {
                self.command(view, Command::Tick)?;
            }
        }
        self.store_subjects()?;
        let Governed { slot, policy, stored_policy, views, .. } = &*self.own;
        let catalogue = self.logs.storage.catalogue();
        for view in views.iter().filter(|view| view.progress != view.stored_progress) {
            catalogue.put_progress(view.slot, &view.progress)?;
        }
        if policy != stored_policy {
            catalogue.put_policy(*slot, policy)?;
        }
        Ok(())
    }

    pub(crate) fn drop_stream(&mut self) -> Result<()> {
        if let Some(view) = self.own.views.first() {
            return Err(Error::HasView { stream: self.own.name.clone(), view: view.name.clone() });
        }
        self.logs.apply(&self.own.name, Command::Drop)?;
        self.logs.catalogue().clear_log(self.own.slot)
    }

    /// The statements that would give the stream its policy, or make the view called `name`, and
    /// how many rows that view has left out for having no subject.
    pub(crate) fn describe(&mut self, name: &str) -> Result<(Vec<String>, u64)> {
        let log = self.own.partition.log_of(name);
        if let Some(OpenView { bound, progress, .. }) =
            self.own.find_view(&log).map(|view| &self.own.views[view])
        {
            return Ok((vec![format!("{};", bound.view.describe(name))], progress.without_subject));
        }
        let options = self.own.policy.describe(&self.logs.state(&log)?.schema, self.own.partition);
        let statement = |options| format!("ALTER STREAM {name} SET ({options});");
        Ok((options.into_iter().map(statement).collect(), 0))
    }
}
