//! From a parsed query to its program.

use std::sync::Arc;

use sworn_types::Field;

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::relation::{Context, Form, Mention, Relation};
use super::{Horizon, Page, Query, SqlError, parse, with_stack_for};
use crate::Kind;
use crate::paged::Paged;
use crate::program::Program;
use crate::tree::{Allocator, Stream, Tree, Windowed};

impl Query {
    /// Reads a query that is to be answered for each of its windows.
    pub fn continuous(sql: &str) -> Result<Self, SqlError> {
        with_stack_for(sql, || parse::continuous(sql))
    }

    /// The text, as it was given.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The streams that it reads, once for each time that they are named.
    pub fn streams(&self) -> Vec<&str> {
        self.syntax.streams.iter().map(|name| name.value.as_str()).collect()
    }

    /// Binds the query to one state of each of its [`streams`](Self::streams). One that names none
    /// takes its `now()` from whatever states it is given.
    pub fn plan(&self, horizons: &[Horizon<'_>]) -> Result<Program, SqlError> {
        with_stack_for(&self.sql, || {
            let (binder, rows) = self.bind(horizons, false)?;
            let windows =
                Vec::from_iter(binder.context.mentions.iter().map(|it| it.window.clone()));
            let (tree, streams, fields) = binder.finish(rows);
            let mut lowered = tree.lower(&streams, &fields);
            lowered
                .sources
                .iter_mut()
                .zip(windows)
                .for_each(|(source, window)| source.plan.window = window);
            Ok(Program { lowered, fields })
        })
    }

    /// What each column of the answer means, where its type does not say.
    pub fn kinds(&self, horizons: &[Horizon<'_>]) -> Result<Vec<Kind>, SqlError> {
        // Only a continuous query slides, and only then does it have its window's bounds.
        let slides = self.syntax.selects().any(|select| select.slide.is_some());
        with_stack_for(&self.sql, || {
            Ok(self.bind(horizons, slides)?.1.values().map(|it| it.kind).collect())
        })
    }

    /// Binds one page of a continuous query.
    pub fn plan_page(&self, horizons: &[Horizon<'_>], page: &Page) -> Result<Paged, SqlError> {
        with_stack_for(&self.sql, || {
            let (binder, rows) = self.bind(horizons, true)?;
            let at =
                |place: usize| self.syntax.streams.get(place).map_or(self.span(), |name| name.span);
            let unwindowed = || {
                Problem::new(
                    at(0),
                    "a continuous query needs either WINDOW SIZE with SLIDE EVERY, or TUMBLE, HOP or SESSION",
                )
            };
            let (windows, form, places) = binder
                .context
                .series
                .filter(|_| page.rows.len() == horizons.len())
                .ok_or_else(unwindowed)?;
            let (tree, streams, fields) = binder.finish(rows);
            let windowed = Windowed {
                windows,
                places,
                has_bounds: form != Form::Sliding,
                are_sessions: form == Form::Sessions,
                streams: &streams,
            };
            let continuous = tree
                .into_continuous(&windowed)
                .map_err(|(why, place)| Problem::new(at(place), why))?;
            Ok(Paged::new(
                continuous,
                fields,
                (windows, form == Form::Sliding),
                &page.rows,
                page.again.clone(),
            ))
        })
    }

    pub(super) fn bind(
        &self,
        horizons: &[Horizon<'_>],
        is_continuous: bool,
    ) -> Bound<(Binder, Relation)> {
        let (count, root) = (self.syntax.streams.len(), self.syntax.root);
        let (Some(root), true) = (root, count == 0 || count == horizons.len()) else {
            return Err("the query was given another number of streams than it names"
                .to_owned()
                .into());
        };
        let mention = |&Horizon { schema, partitions, end, clock, .. }: &Horizon<'_>| Mention {
            schema: schema.clone(),
            partitions,
            end,
            clock,
            is_bound: false,
            turns: None,
            newest: None,
            window: None,
            size_at: self.span(),
            lengths: Vec::new(),
        };
        let mut binder = Binder::default();
        // The ID 0 is kept for the numbers that an operator gives its own rows.
        binder.ids = Allocator(1);
        binder.now = horizons.iter().map(|horizon| horizon.now).min().filter(|_| !is_continuous);
        binder.zone = self.closing.zone.as_ref().map(|(zone, _)| *zone);
        let mentions = horizons[..count].iter().map(mention).collect();
        binder.context = Context {
            syntax: Arc::clone(&self.syntax),
            mentions,
            is_continuous,
            ..Context::default()
        };
        let rows = binder.block(root, true)?;
        Ok((binder, rows))
    }
}

impl Binder {
    pub(super) fn finish(self, rows: Relation) -> (Tree, Vec<Stream>, Vec<Field>) {
        let Context { mentions, shared, .. } = self.context;
        let stream = |Mention { schema, end, turns, .. }: &Mention| Stream {
            types: schema.types().to_vec(),
            time: schema.time(),
            // A mirror that has some of one stream's partitions must come to the same plan as its reader.
            rows: if mentions.len() == 1 { u64::MAX } else { *end },
            turns: turns.unwrap_or(1),
        };
        let fields =
            rows.scope.columns.iter().map(|it| Field::new(&it.name, it.value.settled())).collect();
        let outputs = rows.scope.columns.into_iter().map(|it| it.value.expr).collect();
        (
            Tree { root: rows.operator, outputs, shared, constants: Vec::new(), ids: self.ids },
            mentions.iter().map(stream).collect(),
            fields,
        )
    }
}
