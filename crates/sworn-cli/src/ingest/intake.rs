//! Checking inputs before any row of them is stored, and telling the user how they were read.

use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sworn_files::{Account, Input, Options, SetAside, Survey, Suspicion, TakeEarly};
use sworn_types::schema::same_name;

use super::flags::Flags;
use super::plan::{Compare, Hashes, Known, Plan};
use super::rejects::Rejects;
use crate::failure::Failure;
use crate::report;

/// What holds for all the inputs of one command.
pub(super) struct Intake {
    pub(super) flags: Flags,
    rejects: Option<Rejects>,
    /// Whether rows that had been erased are left out. Otherwise they fail the load.
    pub(super) skips_erased: bool,
    /// Whether files go in whole, whatever came before them.
    pub(super) is_again: bool,
    /// Each piece of a live input would make the same remarks.
    said: HashSet<String>,
    /// The columns of addresses in the pieces so far.
    left_out: Vec<String>,
    pub(super) bar: ProgressBar,
}

impl Intake {
    pub(super) fn new(
        flags: Flags,
        rejects: Option<Rejects>,
        skips_erased: bool,
        is_again: bool,
    ) -> Self {
        let ((said, left_out), bar) = (Default::default(), ProgressBar::hidden());
        Self { flags, rejects, skips_erased, is_again, said, left_out, bar }
    }

    /// Which rows of a `survey` of `inputs` go into a stream.
    pub(super) fn plan(
        &mut self,
        (inputs, survey): (&[Input], &Survey),
        known: &Known,
        compare: Compare<'_>,
        hashes: Hashes,
    ) -> Result<Plan, Failure> {
        if known.newest_load > 0 {
            self.flags.outlive_stored();
        }
        if self.is_again {
            return Ok(Plan::whole(survey));
        }
        let plan = Plan::new(survey, known, compare, hashes)?;
        // Another zone, say, makes other rows of the same file.
        for reading in self.flags.former().into_iter().filter(|_| known.newest_load > 0) {
            let options = Options { reading, ..known.options.clone() };
            let new = Vec::from_iter(plan.whole_inputs(survey).map(|at| inputs[at].clone()));
            let Ok(survey) = Survey::new(new, &options, &|_| {}) else { continue };
            if let Some(file) = Plan::first_known(&survey, known, compare)? {
                return Err(Failure::invalid(format!(
                    "{file}: it was loaded before, whole or in part, with other flags; leave it \
                     out, DELETE its rows to replace them, or pass --again to have them twice"
                )));
            }
        }
        Ok(plan)
    }

    /// Notes that `stream` has stored the flags, and tells the user if they have changed.
    pub(super) fn saved(&mut self, stream: &str) {
        let note = match self.flags.saved().as_deref() {
            None => return,
            Some("") => format!("{stream} now remembers no flags"),
            Some(flags) => format!("{stream} will read later files with {flags}"),
        };
        self.bar.suspend(|| report::note(note));
    }

    /// Shows a bar for both passes over `inputs`.
    pub(super) fn show_bar(&mut self, inputs: &[Input]) {
        let style = ProgressStyle::with_template("{msg:9} {wide_bar} {percent:>3}% {elapsed}");
        self.bar = ProgressBar::new(2 * inputs.iter().map(Input::bytes).sum::<u64>())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message("checking")
            .with_finish(ProgressFinish::AndClear);
    }

    /// Surveys inputs that have ended.
    pub(super) fn survey_whole(
        &mut self,
        inputs: Vec<Input>,
        stream: Options,
        take: Option<TakeEarly<'_>>,
    ) -> Result<Survey, Failure> {
        match self.survey(inputs, stream, take)? {
            (survey, 1..) if survey.rows() == 0 => Err(Failure::invalid("every row is a bad one")),
            (survey, _) => Ok(survey),
        }
    }

    /// Surveys inputs for a `stream` with these options. Also gives how many rows were set aside.
    pub(super) fn survey(
        &mut self,
        inputs: Vec<Input>,
        stream: Options,
        take: Option<TakeEarly<'_>>,
    ) -> Result<(Survey, u64), Failure> {
        let time = match (self.flags.time(), stream.time) {
            (Some(named), kept)
                if !stream.existing.is_empty()
                    && !kept.as_ref().is_some_and(|it| same_name(it, named)) =>
            {
                return Err(Failure::invalid(format!(
                    "--time can name another column only for a new stream, and this one has {}",
                    kept.as_deref().unwrap_or("the arrival time")
                )));
            }
            (named, kept) => named.map(str::to_owned).or(kept),
        };
        let (reading, suspicion) = (self.flags.reading(), Suspicion::Place);
        let (mut options, bar) = (Options { time, reading, suspicion, ..stream }, &self.bar);
        options.left_out.clone_from(&self.left_out);
        let mut add =
            self.rejects.as_mut().map(|rejects| |row: sworn_files::BadRow<'_>| rejects.add(row));
        let progress = |bytes| bar.inc(bytes);
        let survey = Survey::eagerly(
            inputs,
            &options,
            &progress,
            add.as_mut().map(|add| add as SetAside<'_>),
            take,
        )?;
        self.left_out.extend_from_slice(survey.left_out());
        self.flags.learn(survey.precedent())?;
        bar.suspend(|| {
            for Account { file, remarks, warnings, .. } in survey.accounts() {
                let remarks = remarks.iter().map(|remark| format!("{file}: {remark}"));
                let warnings = warnings.iter().map(|warning| format!("warning: {file}: {warning}"));
                remarks
                    .chain(warnings)
                    .filter(|line| self.said.insert(line.clone()))
                    .for_each(report::note);
            }
            // Those that name a line never come again.
            if self.said.len() > 1000 {
                self.said.clear();
            }
            let set_aside = self.rejects.as_mut().map_or(Ok(0), Rejects::settle)?;
            Ok((survey, set_aside))
        })
    }
}
