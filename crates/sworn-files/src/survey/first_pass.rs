//! The first pass over an input: its spellings, the evidence of its types, and its bad rows.
//!
//! It starts in haste, as if the input were all as plain as its first rows. Only if that turns
//! out wrong does it study every value and start again.

use std::{io, mem};

use sworn_types::Type;

use super::account::Findings;
use super::tally::{Columns, Tally};
use crate::error::{Error, Problem};
use crate::input::Place;
use crate::names::Names;
use crate::parallel;
use crate::record::{Fault, Run};
use crate::rules::Rules;
use crate::source::{Chunk, Source};
use crate::spelling::{Spellings, Study};

/// How much of an input shows whether it is plain.
const HEAD_BYTES: usize = 8 << 10;
/// A study goes on after each bad row, and checks the rest of its chunk's encoding each time.
const STUDY_BYTES: usize = 128 << 10;

/// A row that was left out.
#[derive(Debug)]
pub struct BadRow<'a> {
    /// The input's name.
    pub file: &'a str,
    /// The number of its first line, or of the row in Arrow data or Parquet.
    pub line: u64,
    /// Why.
    pub problem: &'a Problem,
    /// As it was written. Empty if the input is not text.
    pub text: &'a [u8],
}

/// Takes each row that is left out.
pub type SetAside<'a> = &'a mut dyn FnMut(BadRow<'_>) -> io::Result<()>;

/// What the first pass needs besides its input.
pub(crate) struct FirstPass<'a, 'r> {
    pub(crate) rules: &'r Rules,
    pub(crate) chunk_bytes: usize,
    pub(crate) progress: &'a (dyn Fn(u64) + Sync),
    /// With none, a bad row is an error.
    pub(crate) set_aside: Option<SetAside<'a>>,
}

/// Why a sweep ended early.
enum Stop {
    Failed(Error),
    /// The input is not as plain as its first rows.
    Surprised,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What a sweep has gathered from the chunks so far.
struct Sweep<'r> {
    columns: Columns<'r>,
    names: Names,
    runs: Vec<Run>,
    findings: Findings,
    /// The offset up to which rows have been taken or left out.
    reached: u64,
    follows_gap: bool,
    place: Place,
}

impl<'r> FirstPass<'_, 'r> {
    /// Reads every value of `source`, and adds what it finds to `columns`. The progress that it
    /// reports adds up to `unreported`.
    pub(crate) fn run(
        &mut self,
        source: &mut Source,
        mut unreported: u64,
        columns: &mut Columns<'r>,
    ) -> Result<Findings, Error> {
        let mut outcome = Err(Stop::Surprised);
        let typed = source.typed.clone();
        let mut study = self.study(source, &typed, true)?;
        // A bad row must be set aside once, so then there is no starting again.
        if self.set_aside.is_none() && study.is_plain(source.custom()) {
            outcome = self.sweep(source, columns, Some(&study), &mut unreported).and_then(|it| {
                let may_have_typos = it.columns.spoiled().any(|name| !study.is_text(name));
                if may_have_typos { Err(Stop::Surprised) } else { Ok(it) }
            });
        }
        if let Err(Stop::Surprised) = outcome {
            study = self.study(source, &typed, false)?;
            source.spellings = study.settle(source.custom()).map_err(|it| source.ask(it))?;
            outcome = self.sweep(source, columns, None, &mut unreported);
        }
        let Sweep { columns: swept, names, runs, mut findings, .. } = match outcome {
            Ok(sweep) => sweep,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Surprised) => return Err(source.input.changed()),
        };
        (self.progress)(unreported);
        (*columns, source.names, source.runs) = (swept, names, runs);
        findings.add_study(&study, source.custom());
        Ok(findings)
    }

    /// The clues in the first rows, or in all. It passes over bad rows, which a sweep will find.
    fn study<'s>(
        &self,
        source: &Source,
        typed: &'s [(String, Type)],
        is_brief: bool,
    ) -> Result<Study<'s>, Error>
    where
        'r: 's,
    {
        let (size, count) = if is_brief { (HEAD_BYTES, 1) } else { (STUDY_BYTES, usize::MAX) };
        let (rules, mut whole) = (self.rules, Study::new(self.rules, typed));
        let study_alone = |chunk: Result<Chunk<'_>, Error>| {
            let (chunk, mut study) = (chunk?, Study::new(rules, typed));
            let mut rest = chunk.range.clone();
            loop {
                study.resume(rest.start);
                let part = chunk.slice(rest.clone());
                match part.scan(rules, &Spellings::default(), &mut study) {
                    Err(fault) if source.can_skip(&fault) => {
                        rest.start = part.bad_record(&fault).0.end
                    }
                    outcome => return Ok((study, outcome.is_ok())),
                }
            }
        };
        let outcome = parallel::in_order(source.chunks(size).take(count), study_alone, |studied| {
            let (study, goes_on): (Study<'_>, bool) = studied.map_err(Some)?;
            whole.merge(study);
            if goes_on { Ok(()) } else { Err(None) }
        });
        outcome.err().flatten().map_or(Ok(whole), Err)
    }

    /// Tallies all the rows. It is hasty if it has the study of the `first` ones to go by.
    fn sweep(
        &mut self,
        source: &Source,
        columns: &Columns<'r>,
        first: Option<&Study<'_>>,
        unreported: &mut u64,
    ) -> Result<Sweep<'r>, Stop> {
        let rules = self.rules;
        let mut sweep = Sweep::new(source, columns.clone())?;
        let tally_alone = |chunk| {
            let chunk: Chunk<'_> = chunk?;
            let (tally, is_sound) = tally(source, rules, &chunk);
            Ok::<_, Error>((chunk, tally, is_sound))
        };
        parallel::in_order(source.chunks(self.chunk_bytes), tally_alone, |tallied| {
            let (chunk, tally, is_sound) = tallied?;
            let mut strays = tally.findings.strays.iter();
            if first.is_some_and(|first| strays.any(|(name, it)| first.is_surprised_by(name, it))) {
                return Err(Stop::Surprised);
            }
            if !(is_sound && sweep.reached <= chunk.range.start && sweep.take(&chunk, tally)) {
                self.mend(source, &chunk, &mut sweep)?;
            }
            let bytes = chunk.bytes().min(*unreported);
            (self.progress)(bytes);
            *unreported -= bytes;
            Ok(())
        })?;
        Ok(sweep)
    }

    /// Goes slowly through a chunk that cannot be taken whole, since which row is a bad one can
    /// depend on all those before it.
    fn mend(
        &mut self,
        source: &Source,
        chunk: &Chunk<'_>,
        sweep: &mut Sweep<'r>,
    ) -> Result<(), Error> {
        sweep.reached = sweep.reached.max(chunk.range.start);
        while sweep.reached < chunk.range.end {
            let part = chunk.part(sweep.reached)?;
            let mut checking = Tally::checking(sweep.columns.clone(), sweep.reached);
            let fault = part.scan(self.rules, &source.spellings, &mut checking).err();
            let end = fault.as_ref().map_or(part.range.end, |it| sweep.reached + it.offset as u64);
            let good = part.slice(sweep.reached..end);
            let (tally, is_sound) = tally(source, self.rules, &good);
            if !(is_sound && sweep.take(&good, tally)) {
                return Err(source.input.changed());
            }
            if let Some(fault) = fault {
                self.leave_out(source, &part, fault, sweep)?;
            }
        }
        Ok(())
    }

    fn leave_out(
        &mut self,
        source: &Source,
        part: &Chunk<'_>,
        fault: Fault,
        sweep: &mut Sweep<'_>,
    ) -> Result<(), Error> {
        let Some(set_aside) = self.set_aside.as_mut().filter(|_| source.can_skip(&fault)) else {
            return Err(part.bad_row(fault));
        };
        let ((range, text), file) = (part.bad_record(&fault), source.input.name());
        let line = source.number_at(&mut sweep.place, range.start)?;
        let text = text.strip_suffix(b"\n").or(text.strip_suffix(b"\r")).unwrap_or(text);
        set_aside(BadRow { file: &file, line, problem: &fault.problem, text })
            .map_err(Error::SetAside)?;
        (sweep.reached, sweep.follows_gap) = (range.end, true);
        Ok(())
    }
}

/// The tally of a chunk alone, and whether that reached its end.
fn tally<'r>(source: &Source, rules: &'r Rules, chunk: &Chunk<'_>) -> (Tally<'r>, bool) {
    let mut tally = Tally::new(rules, chunk.range.start);
    let is_sound = chunk.scan(rules, &source.spellings, &mut tally).is_ok();
    (tally, is_sound)
}

impl<'r> Sweep<'r> {
    fn new(source: &Source, mut columns: Columns<'r>) -> Result<Self, Error> {
        for name in source.names.list() {
            columns.add(name).map_err(|problem| source.bad_header(problem))?;
        }
        let typed = source.typed.iter().filter(|(name, _)| source.spellings.get(name).is_none());
        typed.for_each(|(name, ty)| columns.suggest(name, *ty));
        let (runs, findings, place) = Default::default();
        let names = source.names.clone();
        Ok(Self { columns, names, runs, findings, reached: 0, follows_gap: false, place })
    }

    /// Takes the rows of `chunk`, unless their tally breaks a rule or a limit.
    fn take(&mut self, chunk: &Chunk<'_>, mut tally: Tally<'_>) -> bool {
        let Some(merged) = self.columns.merged(&tally.columns) else { return false };
        (self.columns, self.reached) = (merged, chunk.range.end);
        self.names.extend(tally.columns.names());
        if let Some(first) = tally.runs.first_mut() {
            first.follows_gap = mem::take(&mut self.follows_gap);
        }
        self.runs.extend(tally.runs);
        self.findings.merge(tally.findings);
        self.findings.census.add(tally.columns.names(), &tally.addresses);
        true
    }
}
