//! Making and dropping views, and moving rows in and out of them.

use std::sync::Arc;

use sworn_engine::{Cause, Command, Definition, Moment};
use sworn_query::{Alteration, ColumnDefinition, Options};
use sworn_types::codec::Malformed;
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Column, Field, Partition, RowSet, Value, double_to_word};
use sworn_verify::{Retention, Settings};

use super::Enforcer;
use super::open_view::OpenView;
use crate::bound_view::{BoundView, assemble};
use crate::consent::Released;
use crate::error::{Error, Result};
use crate::logs::{VIEW_TICK, on_tick};
use crate::purpose::Purpose;
use crate::storage::{Storage, ViewRow};
use crate::view::{Progress, View};

impl<S: Storage> Enforcer<'_, S> {
    /// Makes this partition of a view, and returns how many rows there are, how many it may use, and
    /// how many have no subject. Every partition must be given the same `moment`, as the view's
    /// identity and the key of its masks come from that.
    pub(crate) fn create_view(
        &mut self,
        name: &str,
        (options, sql): (Options, String),
        moment: Moment,
    ) -> Result<[u64; 3]> {
        let (key, schema) = (moment.seed.derive(name.as_bytes()).0, self.state()?.schema.clone());
        let view = View::new(sql, options, schema.types().len(), key)?;
        let name = &self.own.partition.log_of(name);
        if view.min_group.is_some() && self.own.partition.count > 1 {
            let why = "a view of statistics needs all of a group's rows, so its source cannot have several partitions";
            return Err(Error::Invalid(why.into()));
        }
        self.own.policy.require(&self.own.name, &view.purpose, Purpose::covers)?;
        let bound = Arc::new(BoundView::new(view, &schema, &self.own.policy)?);
        let next_window = self.own.first_window(&bound)?.max(self.first_whole_window(&bound)?);
        let progress =
            Progress { next_window, first_window: next_window, ..self.own.first_progress() };

        let declared = self.define(&bound)?;
        self.logs.apply_at(name, Command::Create(declared), moment)?;
        let slot = self.logs.slot(name)?;
        self.logs.catalogue().add_view(slot, self.own.slot, &bound.view, &progress)?;
        self.own.views.push(OpenView::new((name.to_owned(), slot, bound, progress)));
        let view = self.own.views.len() - 1;
        let (seen, taken) = self.fill(view)?;
        Ok([seen, taken, self.own.views[view].progress.without_subject])
    }

    /// The stream that a view is to its readers.
    fn define(&mut self, bound: &BoundView) -> Result<Definition> {
        let (view, state) = (&bound.view, self.state()?);
        let fields =
            bound.statistics.as_ref().map_or_else(|| bound.projection.fields(), |it| it.fields());
        let own_time = view.option("time").or(bound.projection.name_of_time(state.schema.time()));
        let time = match &bound.statistics {
            Some(_) => &fields[0].name,
            None => own_time.unwrap_or("_arrival"),
        };
        let block = state.layout.block_rows.to_string();
        let index = view.option("index").unwrap_or_default();
        let options = [("time", time), ("block", &block), ("index", index)];
        let options = options.map(|(option, value)| (option.to_owned(), value.to_owned()));
        let columns = fields.iter().cloned();
        let columns = columns.map(|Field { name, ty }| ColumnDefinition {
            name,
            ty: Some(ty),
            formula: None,
        });
        let definition = Definition::declare(&Vec::from_iter(columns), &options)?;
        let least_rate = (view.min_sample * 1e6).round() as u32;
        Ok(definition.for_partition(state.partition()).into_view(sworn_verify::View {
            purpose: view.purpose.to_string(),
            max_window: view.max_window,
            least_rate,
            thin: None,
            incomplete_before: None,
        }))
    }

    pub(crate) fn drop_view(&mut self, name: &str) -> Result<()> {
        let missing = || Error::Invalid(format!("{name} is no view; see DROP STREAM"));
        let view = self.own.find_view(&self.own.partition.log_of(name)).ok_or_else(missing)?;
        self.command(view, Command::Drop)?;
        let OpenView { name, slot, .. } = self.own.views.remove(view);
        self.own.policy.dropped.retain(|other| *other != name);
        self.own.policy.dropped.push(name);
        self.logs.catalogue().clear_log(slot)
    }

    /// Makes each view of rows afresh, under a new origin, as after its source was replaced. Every
    /// partition must be given the same `moment`.
    pub(crate) fn remake_views(&mut self, moment: Moment) -> Result<()> {
        for view in 0..self.own.views.len() {
            let OpenView { name, slot, bound, .. } = &self.own.views[view];
            let (name, slot, bound) = (name.clone(), *slot, Arc::clone(bound));
            if bound.statistics.is_some() {
                continue;
            }
            self.logs.storage.empty_view(slot)?;
            let seed = moment.seed.derive(Partition::stream_of(&name).as_bytes());
            let is_public = self.logs.state(&name)?.public;
            let definition = self.define(&bound)?;
            let moment = on_tick(Moment { seed, ..moment });
            self.logs.with_sealer(&name, |sealer, storage| {
                *sealer = sworn_engine::Sealer::new(&name, None);
                sealer.apply(storage, Command::Create(definition), moment)?;
                sealer.apply(storage, Command::Publish(is_public), moment)
            })?;
            self.own.views[view].progress = self.own.first_progress();
            self.fill(view)?;
        }
        Ok(())
    }

    /// Gives each view those of its source's options that bear on it.
    pub(super) fn configure_views(&mut self) -> Result<()> {
        let source = self.state()?.settings;
        for view in 0..self.own.views.len() {
            let OpenView { name, bound, .. } = &self.own.views[view];
            let retention = bound.view.max_window.map_or(source.retention, Retention::Age);
            let checkpoints = Settings { retention, ..source }.checkpoints_kept();
            let idle = source.idle.filter(|_| bound.statistics.is_none());
            let settings = Settings {
                retention: Retention::Forever,
                ages_by_event: false,
                evolves: false,
                checkpoints,
                idle,
                ..source
            };
            if self.logs.state(name)?.settings != settings {
                self.command(view, Command::Configure(settings))?;
            }
        }
        Ok(())
    }

    /// Applies a command to a view, which may then read any of its blocks back.
    pub(super) fn command(&mut self, view: usize, command: Command) -> Result<()> {
        // Admitting reads only the view's last block, all of whose rows the source has stored.
        if !matches!(command, Command::Admit(_)) {
            self.logs.apply(&self.own.name, Command::Flush)?;
        }
        self.set_source(view)?;
        self.logs.apply(&self.own.views[view].name, command)
    }

    fn set_source(&mut self, view: usize) -> Result<()> {
        let OpenView { name, bound, .. } = &self.own.views[view];
        match bound.statistics {
            Some(_) => Ok(()),
            None => self.logs.set_source(name, bound, &self.own.name),
        }
    }

    /// Gives a view those of the source's `rows` that it may show, or its sample of them. Returns
    /// how many of them were not too old for it.
    pub(super) fn offer(
        &mut self,
        view: usize,
        rows: &Batch,
        mut shown: Vec<(u32, Released)>,
    ) -> Result<u64> {
        let bound = Arc::clone(&self.own.views[view].bound);
        if bound.statistics.is_some() {
            self.own.views[view].note_times(rows, &shown, self.logs.now()?);
            return Ok(shown.len() as u64);
        }
        // A view that does not show its source's time could not tell that a row is too old.
        if let Some(age) = bound.view.max_window {
            let oldest = self.logs.now()?.before(age);
            let first = self.logs.catalogue().arrived_by(self.own.slot, oldest)?;
            shown.retain(|&(row, _)| {
                rows.columns()[SEQ].words()[row as usize] as u64 >= first
                    && bound.time_of(rows, row as usize).is_none_or(|time| time > oldest)
            });
        }
        let (count, mut weights) = (shown.len() as u64, Vec::new());
        if bound.view.max_sample < 1.0 || bound.schema.weight().is_some() {
            let column = bound.schema.weight().map(|id| &rows.columns()[id]);
            let weight = |(row, _): &(u32, _)| match column.map(|it| it.value(*row as usize)) {
                Some(Value::Double(weight)) => weight,
                _ => 1.0,
            };
            let offered = &mut self.own.views[view].progress.offered;
            let drawn = Vec::from_iter(bound.sample(shown.iter().map(weight), *offered));
            *offered += drawn.len() as u64;
            let kept = shown.into_iter().zip(drawn).filter_map(|(row, it)| Some((row, it?)));
            (shown, weights) = kept.unzip();
        }
        if shown.is_empty() {
            return Ok(count);
        }
        let name = self.own.views[view].name.clone();
        if weights.iter().any(|&weight| weight > 1.0)
            && self.logs.state(&name)?.schema.weight().is_none()
        {
            self.command(view, Command::Weigh)?;
        }

        let (places, released): (Vec<_>, Vec<_>) = shown.into_iter().unzip();
        let is_read = |id| id == SEQ || id == bound.schema.time() || bound.reads.contains(&id);
        let read = |(id, column): (usize, &Column)| match is_read(id) {
            true => column.take(&places),
            false => Column::all_null(column.ty(), places.len()),
        };
        let rows = Batch::new(rows.columns().iter().enumerate().map(read).collect());
        let mut system = vec![vec![0; places.len()]];
        let schema = &self.logs.state(&name)?.schema;
        let has_arrival = schema.is_system(schema.time());
        let has_weight = schema.weight().is_some();
        if has_arrival {
            const TICK: i64 = (VIEW_TICK / 1000) as i64;
            let on_tick = |micros: &i64| micros + (-micros).rem_euclid(TICK);
            let now = self.logs.now()?.nanos().div_euclid(1000) as i64;
            system.push(match bound.schema.is_system(bound.schema.time()) {
                true => rows.columns()[bound.schema.time()].words().iter().map(on_tick).collect(),
                false => vec![on_tick(&now); places.len()],
            });
        }
        system.extend(has_weight.then(|| weights.into_iter().map(double_to_word).collect()));
        let shown = self.fit(view, system, bound.show(&rows, &released))?;
        self.set_source(view)?;
        let sources = rows.columns()[SEQ].words().iter().copied().zip(released);
        self.logs.storage.note_sources(self.own.views[view].slot, sources);
        self.own.views[view].has_grown = true;
        self.command(view, Command::Admit(shown)).map(|()| count)
    }

    /// A view's next rows. A column is widened only when a row that the view shows needs that.
    pub(super) fn fit(
        &mut self,
        view: usize,
        system: Vec<Vec<i64>>,
        own: Vec<Column>,
    ) -> Result<Batch> {
        let name = self.own.views[view].name.clone();
        let fields = Vec::from_iter(self.logs.state(&name)?.schema.fields());
        for (field, column) in fields.into_iter().zip(&own) {
            if column.ty() != field.ty && column.clone().convert(field.ty).is_none() {
                let wider = Field { ty: column.ty(), ..field };
                self.command(view, Command::Alter(Alteration::Widen(wider)))?;
            }
        }
        let schema = &self.logs.state(&name)?.schema;
        Ok(assemble(schema, schema.types(), system, own).ok_or(Malformed::Invalid("view"))?)
    }

    /// Each of the source's rows in `sources` that a view holds.
    pub(super) fn view_rows(&mut self, view: usize, sources: &RowSet) -> Result<Vec<ViewRow>> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        self.command(view, Command::Flush)?;
        self.logs.storage.view_rows(self.own.views[view].slot, sources)
    }

    /// Takes some of the source's rows out of a view, and returns those that it held.
    pub(super) fn take_out(
        &mut self,
        view: usize,
        sources: &RowSet,
        cause: Cause,
    ) -> Result<Vec<ViewRow>> {
        let held = self.view_rows(view, sources)?;
        if !held.is_empty() {
            let numbers = held.iter().map(|(_, number, _)| *number).collect();
            self.command(view, Command::Remove(numbers, cause))?;
        }
        Ok(held)
    }
}
