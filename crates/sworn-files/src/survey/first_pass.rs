//! The first pass over an input: its spellings, the evidence of its types, and its bad rows.
//!
//! It starts in haste, as if the input were all as plain as its first rows. Only if that turns
//! out wrong does it study every value and start again. If rows are wanted early, it studies
//! only enough to guess the spellings, and the rest as it goes.

use std::cell::RefCell;
use std::sync::Arc;
use std::{io, mem};

use super::account::Findings;
use super::eager::{Eager, Outlook, Progress};
use super::studying::Studying;
use super::tally::{Columns, Tally};
use crate::error::{Error, Problem};
use crate::input::Place;
use crate::names::Names;
use crate::parallel;
use crate::record::{Fault, Run};
use crate::rules::Rules;
use crate::source::{Chunk, Source};
use crate::spelling::Study;

/// How much of an input gives the types by which its first chunks are converted.
const SAMPLE_BYTES: usize = 128 << 10;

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
pub(super) struct FirstPass<'a, 'r, 'e> {
    pub(crate) rules: &'r Rules,
    pub(crate) chunk_bytes: usize,
    pub(crate) progress: &'a (dyn Fn(u64) + Sync),
    /// With none, a bad row is an error.
    pub(crate) set_aside: Option<SetAside<'a>>,
    pub(crate) eager: &'r mut Eager<'e>,
}

/// How a sweep knows the spellings by which it reads.
enum Basis<'a, 's> {
    /// This study of the first rows shows none.
    Head(&'a Study<'s>),
    /// They are those of this study so far, which the sweep carries on.
    Guess(&'a mut Studying<'s>),
    /// Every value was studied.
    Whole,
}

/// Why a sweep ended early.
enum Stop {
    Failed(Error),
    /// The input is not spelled as its first rows are.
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

impl<'r> FirstPass<'_, 'r, '_> {
    /// Reads every value of `source`, and adds what it finds to `columns`. The progress that it
    /// reports adds up to `unreported`.
    pub(crate) fn run(
        &mut self,
        source: &mut Source,
        mut unreported: u64,
        columns: &mut Columns<'r>,
    ) -> Result<Findings, Error> {
        let mut outcome = Err(Stop::Surprised);
        let (typed, custom) = (source.typed.clone(), source.custom());
        let mut whole = Studying::new(self.rules, &typed);
        let head = whole.of_head(source)?.study;
        // A bad row must be set aside once, so then there is no starting again.
        if self.set_aside.is_none() && head.is_plain(custom) {
            outcome = self.sweep(source, columns, Basis::Head(&head), &mut unreported);
        }
        let may_have_typos = |it: &Sweep<'_>| it.columns.spoiled().any(|name| !head.is_text(name));
        let is_plain = outcome.as_ref().is_ok_and(|sweep| !may_have_typos(sweep));
        if outcome.is_ok() && !is_plain {
            self.eager.pause();
            whole.advance(source, self.chunk_bytes, |_| false)?;
            if !whole.study.settle(custom).is_ok_and(|spellings| spellings.is_empty()) {
                outcome = Err(Stop::Surprised);
            }
        }
        if let Err(Stop::Surprised) = outcome {
            outcome = self.sweep_spelled(source, columns, &mut whole, &mut unreported);
        }
        let Sweep { columns: swept, names, runs, mut findings, .. } = match outcome {
            Ok(sweep) => sweep,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Surprised) => return Err(source.input.changed()),
        };
        (self.progress)(unreported);
        (*columns, source.names, source.runs) = (swept, names, runs);
        findings.add_study(if is_plain { &head } else { &whole.study }, custom);
        Ok(findings)
    }

    /// Studies and tallies all the rows of an input that is not plain.
    fn sweep_spelled(
        &mut self,
        source: &mut Source,
        columns: &Columns<'r>,
        whole: &mut Studying<'_>,
        unreported: &mut u64,
    ) -> Result<Sweep<'r>, Stop> {
        let custom = source.custom();
        self.eager.rewind(self.eager.input);
        self.eager.pause();
        if self.eager.is_wanted() {
            whole.advance(source, self.chunk_bytes, |study| study.settle(custom).is_ok())?;
            if let Ok(guess) = whole.study.settle(custom) {
                source.spellings = guess;
                // What stops this may be only the guess's fault.
                if let Ok(sweep) = self.sweep(source, columns, Basis::Guess(whole), unreported) {
                    return Ok(sweep);
                }
                self.eager.rewind(self.eager.input);
            }
        }
        whole.advance(source, self.chunk_bytes, |_| false)?;
        source.spellings = whole.study.settle(custom).map_err(|it| source.ask(it))?;
        self.sweep(source, columns, Basis::Whole, unreported)
    }

    /// Tallies all the rows.
    fn sweep(
        &mut self,
        source: &Source,
        columns: &Columns<'r>,
        mut basis: Basis<'_, '_>,
        unreported: &mut u64,
    ) -> Result<Sweep<'r>, Stop> {
        let rules = self.rules;
        let mut sweep = Sweep::new(source, columns.clone())?;
        if self.eager.needs_outlook() {
            self.foresee(source, columns)?;
        }
        let unstudied = match &basis {
            Basis::Guess(whole) => Some((whole.blank(), whole.end)),
            _ => None,
        };
        let outlook = RefCell::new(self.eager.outlook());
        let jobs = source.chunks(self.chunk_bytes).map(|chunk| (chunk, outlook.borrow().clone()));
        let tally_alone = |(chunk, outlook): (_, Option<Arc<Outlook>>)| {
            let chunk: Chunk<'_> = chunk?;
            let ((tally, is_sound), rows) =
                match outlook.and_then(|it| it.scan(source, rules, &chunk)) {
                    Some((tally, rows)) => ((tally, true), Some(rows)),
                    None => (tally(source, rules, &chunk), None),
                };
            let unstudied = unstudied.as_ref().filter(|(_, start)| chunk.range.start >= *start);
            let study = unstudied.map(|(blank, _)| blank.of_chunk(source, &chunk));
            Ok::<_, Error>((chunk, tally, is_sound, rows, study))
        };
        parallel::in_order(jobs, tally_alone, |tallied| {
            let (chunk, tally, is_sound, rows, study) = tallied?;
            if basis.is_surprised(source, &tally, study) {
                return Err(Stop::Surprised);
            }
            let before = sweep.runs.len();
            if is_sound && sweep.reached <= chunk.range.start && sweep.take(&chunk, tally) {
                self.eager.give(sweep.progress(source, rules, before), &chunk, rows);
            } else if let Basis::Guess(_) = basis {
                return Err(Stop::Surprised);
            } else {
                self.eager.withdraw();
                self.mend(source, &chunk, &mut sweep)?;
            }
            outlook.replace(self.eager.outlook());
            let bytes = chunk.bytes().min(*unreported);
            (self.progress)(bytes);
            *unreported -= bytes;
            Ok(())
        })?;
        Ok(sweep)
    }

    /// Finds the types of the first rows. Whatever is wrong with those, a sweep will report.
    fn foresee(&mut self, source: &Source, columns: &Columns<'r>) -> Result<(), Error> {
        let mut sample = Sweep::new(source, columns.clone())?;
        if let Some(Ok(chunk)) = source.chunks(SAMPLE_BYTES.min(self.chunk_bytes)).next()
            && sample.take(&chunk, tally(source, self.rules, &chunk).0)
        {
            self.eager.foresee(sample.progress(source, self.rules, 0));
        }
        Ok(())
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

impl<'s> Basis<'_, 's> {
    /// Whether the next chunk, which has this `tally` and perhaps a `study`, shows other spellings.
    fn is_surprised(
        &mut self,
        source: &Source,
        tally: &Tally<'_>,
        study: Option<Studying<'s>>,
    ) -> bool {
        match (self, study) {
            (Self::Head(head), _) => {
                tally.findings.strays.iter().any(|(name, it)| head.is_surprised_by(name, it))
            }
            (Self::Guess(whole), Some(study)) => {
                whole.merge(study);
                !whole.study.settle(source.custom()).is_ok_and(|it| it == source.spellings)
            }
            _ => false,
        }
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

    /// What is known after a chunk, which had this many runs `before` it.
    fn progress<'a>(&'a self, source: &'a Source, rules: &'a Rules, before: usize) -> Progress<'a> {
        let (columns, census, runs) = (&self.columns, &self.findings.census, &self.runs[before..]);
        Progress { source, rules, columns, census, runs }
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
