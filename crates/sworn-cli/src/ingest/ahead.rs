//! Sealing and hashing the rows of files while those are surveyed, so that they are read once.
//!
//! Nothing here fails a load. Whatever goes wrong rolls the write back, and then the second pass
//! stores the rows or reports the error as it would have anyway.

use std::ops::ControlFlow;

use sworn_files::Early;
use sworn_store::{PART_ROWS, Step, Write};
use sworn_types::{Batch, Field};

use super::intake::Intake;
use super::plan::{Compare, Hashes, Known, in_parts};
use super::shape;

/// Each change of columns takes one of a stream's versions, of which it has only so many.
const MAX_CHANGES: usize = 16;

/// A write, and whether it is to make its stream public.
pub(super) type Begun<'w> = (Write<'w>, bool);

/// What has become of the rows that a survey has handed out.
pub(super) struct Ahead<'a, 'w> {
    stream: &'a str,
    known: &'a Known,
    /// The time column that the command names.
    time: Option<String>,
    has_several_inputs: bool,
    /// Whether the plan will also read the files by flags that the stream once had.
    has_former_flags: bool,
    /// Each of these has all the rows so far, or is `None`.
    write: Option<Begun<'w>>,
    hashes: Option<Hashes>,
    /// Those of the last rows, and how often they have changed.
    fields: Vec<Field>,
    changes: usize,
    /// The input in hand, and how many of its rows have come.
    input: usize,
    rows: u64,
}

impl<'a, 'w> Ahead<'a, 'w> {
    pub(super) fn new(stream: &'a str, known: &'a Known, inputs: usize, intake: &Intake) -> Self {
        let is_compared = !intake.is_again && (known.newest_load > 0 || inputs > 1);
        Self {
            stream,
            known,
            time: intake.flags.time().map(str::to_owned),
            has_several_inputs: inputs > 1,
            has_former_flags: known.newest_load > 0 && !intake.flags.former().is_empty(),
            write: None,
            hashes: is_compared.then(Hashes::default),
            fields: Vec::new(),
            changes: 0,
            input: 0,
            rows: 0,
        }
    }

    /// Whether the first rows seem to have been loaded before, so that to seal them would be a waste.
    pub(super) fn repeats(&self, compare: Compare<'_>) -> bool {
        self.hashes.as_ref().is_some_and(|it| it.are_known(self.known, &self.fields, compare))
    }

    /// Takes what a survey hands out. With the first rows, it asks `begin` for a write of their fields.
    pub(super) fn take(
        &mut self,
        early: Early<'_>,
        begin: impl FnOnce(&Self, &[Field]) -> Option<Begun<'w>>,
    ) -> ControlFlow<()> {
        match early {
            Early::Rows { input, fields, rows } => self.take_rows(input, fields, rows, begin),
            Early::Paused => self.free_server(),
            Early::Withdrawn => (self.write, self.hashes) = (None, None),
        }
        match self.write.is_some() || self.hashes.is_some() || self.fields.is_empty() {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    fn take_rows(
        &mut self,
        input: usize,
        fields: &[Field],
        rows: Batch,
        begin: impl FnOnce(&Self, &[Field]) -> Option<Begun<'w>>,
    ) {
        let mut begin = self.fields.is_empty().then_some(begin);
        if fields != self.fields {
            self.change(fields);
        }
        if input != self.input {
            self.end_input();
            self.input = input;
        }
        for (_, first, rows) in in_parts(&mut self.rows, rows) {
            if let Some(hashes) = &mut self.hashes {
                hashes.push(self.known, (fields, &rows), first == 0, self.has_several_inputs);
            }
            if let Some(begin) = begin.take() {
                self.write = begin(self, fields);
                if self.hashes.is_some() || self.has_former_flags {
                    self.free_server();
                }
            }
            self.append(first, rows);
        }
    }

    /// A server's other writes must not wait while files are studied or compared.
    fn free_server(&mut self) {
        self.write.take_if(|(write, _)| write.is_served());
    }

    /// Once the survey has succeeded, the write of all its rows and their hashes.
    pub(super) fn finish(mut self) -> (Option<Begun<'w>>, Hashes) {
        self.end_input();
        (self.write, self.hashes.unwrap_or_default())
    }

    /// A new stream can follow a change of columns. In any other, formulas, views and policy may
    /// have gone by the old types.
    fn change(&mut self, fields: &[Field]) {
        let (old, named) =
            (std::mem::replace(&mut self.fields, fields.to_vec()), self.time.as_deref());
        if old.is_empty() {
            return;
        }
        self.changes += 1;
        let can_follow = self.known.options.existing.is_empty()
            && self.changes <= MAX_CHANGES
            && shape::event_time(&old, named).ok() == shape::event_time(fields, named).ok();
        self.write.take_if(|_| !can_follow);
        self.hashes.take_if(|_| self.known.time(&old) != self.known.time(fields));
    }

    /// Appends rows that are in one part, from its place `first` on.
    fn append(&mut self, first: u64, rows: Batch) {
        let end = first + rows.rows() as u64;
        if first == 0 {
            self.step(Step::BeginLoad(self.stream.to_owned()));
        }
        self.step(Step::Append(self.stream.to_owned(), self.fields.clone(), rows));
        if end == PART_ROWS {
            self.end_part(end);
        }
    }

    fn end_input(&mut self) {
        match std::mem::take(&mut self.rows) % PART_ROWS {
            0 => {}
            rows => self.end_part(rows),
        }
    }

    fn end_part(&mut self, rows: u64) {
        self.step(Step::EndLoad(self.stream.to_owned(), std::iter::once(0..rows).collect()));
    }

    fn step(&mut self, step: Step) {
        self.write.take_if(|(write, _)| write.take(step).is_err());
    }
}
