//! Which rows of a command's files go in: all but those that came with an earlier file.

use sworn_files::{Options, Survey, printable};
use sworn_store::{PART_ROWS, Part, Parts, Verdict, compare_among};
use sworn_types::schema::same_name;
use sworn_types::{Batch, Field, RowSet};

use super::shape;
use crate::failure::Failure;
use crate::report;

/// What a command knows of its stream.
#[derive(Default)]
pub(super) struct Known {
    pub(super) options: Options,
    /// The flags that it remembers.
    pub(super) flags: String,
    /// The columns whose values it may have left out.
    pub(super) unkept: Vec<String>,
    /// The number of its newest write from a file, or 0.
    pub(super) newest_load: u64,
}

/// Says what a stream's loads have of some parts, whose hashes are of some columns.
pub(super) type Compare<'a> = &'a dyn Fn(&[String], &[Part]) -> Result<Vec<Verdict>, Failure>;

pub(super) struct Plan {
    /// By input and by part, the places of the rows that go in.
    wanted: Vec<Vec<RowSet>>,
}

/// Some of the rows that go in, all of one part.
pub(super) struct Slice {
    pub(super) input: usize,
    pub(super) part: usize,
    pub(super) places: RowSet,
    pub(super) rows: Batch,
    pub(super) ends_part: bool,
}

/// The parts of a command's files, hashed while those were surveyed. A list that is empty was not.
///
/// A null adds nothing to a hash, and a wider type does not change it. So it does no harm that
/// the columns were not yet known.
#[derive(Default)]
pub(super) struct Hashes {
    /// By the columns whose values the stream has,
    old: Vec<Part>,
    /// and by all, unless that is the same.
    all: Vec<Part>,
}

impl Hashes {
    /// Adds rows, which may start a part. They `meet_others` if the command has several files.
    pub(super) fn push(
        &mut self,
        known: &Known,
        (fields, rows): (&[Field], &Batch),
        starts_part: bool,
        meet_others: bool,
    ) {
        let ([all, old, _], time) = (known.columns(fields.iter()), known.time(fields));
        let has_old = known.newest_load > 0 && !old.is_empty();
        let has_all = meet_others && !(has_old && old == all);
        if has_all && self.all.is_empty() {
            self.all.clone_from(&self.old);
        }
        for (parts, columns, is_needed) in
            [(&mut self.old, old, has_old), (&mut self.all, all, has_all)]
        {
            parts.extend((is_needed && starts_part).then(Part::default));
            parts.last_mut().into_iter().for_each(|part| part.push(fields, rows, &columns, time));
        }
    }

    /// Whether the stream seems to have some of the rows so far, which have these `fields`.
    pub(super) fn are_known(&self, known: &Known, fields: &[Field], compare: Compare<'_>) -> bool {
        let [_, old, _] = known.columns(fields.iter());
        let are_new = |verdicts: Vec<Verdict>| verdicts.iter().all(|it| *it == Verdict::default());
        !self.old.is_empty() && !compare(&old, &self.old).is_ok_and(are_new)
    }
}

impl Known {
    /// The names of all `fields`, of those whose values the stream has, and of those new to it.
    fn columns<'a>(&self, fields: impl Iterator<Item = &'a Field>) -> [Vec<String>; 3] {
        let Options { existing, untyped, .. } = &self.options;
        let all = Vec::from_iter(fields.map(|field| field.name.clone()));
        let is_stored = |name: &String| {
            existing.iter().any(|it| same_name(&it.name, name)) && !untyped.contains(name)
        };
        let (mut old, new): (Vec<_>, Vec<_>) = all.iter().cloned().partition(is_stored);
        old.retain(|name| !self.unkept.contains(name));
        [all, old, new]
    }

    /// The column by whose times the parts of files with these `fields` are told apart.
    pub(super) fn time<'a>(&'a self, fields: &'a [Field]) -> Option<&'a str> {
        match self.options.existing.is_empty() {
            true => shape::event_time(fields, None).unwrap_or_default(),
            false => self.options.time.as_deref(),
        }
    }
}

impl Plan {
    /// Every row goes in.
    pub(super) fn whole(survey: &Survey) -> Self {
        let whole = |rows| Verdict::default().wanted(rows);
        Self { wanted: inputs(survey).map(|it| sizes(survey, it).map(whole).collect()).collect() }
    }

    /// Refuses an input that overlaps an earlier one in any other way than by starting with it.
    pub(super) fn new(
        survey: &Survey,
        known: &Known,
        compare: Compare<'_>,
        hashes: Hashes,
    ) -> Result<Self, Failure> {
        let made = |parts: Vec<Part>| (!parts.is_empty()).then_some(parts);
        let (files, [all, old, new]) = (files(survey), columns(survey, known));
        let (mut verdicts, mut hashed) = (vec![Verdict::default(); files.len()], None);
        if known.newest_load > 0 && !old.is_empty() {
            let parts = made(hashes.old).map_or_else(|| hash(survey, known, &old), Ok)?;
            let parts = hashed.insert(parts);
            let runs = Parts::runs(parts).map(|run| compare(&old, run));
            verdicts = runs.collect::<Result<Vec<_>, _>>()?.concat();
            Self::of(survey, &files, &verdicts).check_skipped(survey, &new)?;
        }
        if files.first() != files.last() {
            let parts = made(hashes.all).or(hashed.filter(|_| old == all));
            let parts = parts.map_or_else(|| hash(survey, known, &all), Ok)?;
            compare_among(&parts, &files, &mut verdicts);
        }
        let overlaps =
            || files.iter().zip(&verdicts).filter_map(|(at, it)| Some((*at, it.overlap?)));
        let Some((input, _)) = overlaps().next() else {
            return Ok(Self::of(survey, &files, &verdicts));
        };
        let shared = overlaps().filter(|(own, _)| *own == input).map(|(_, rows)| rows).sum();
        Err(Failure::invalid(format!(
            "{}: it overlaps an earlier file, which already brought {} of its {}; take those out of \
             the file or DELETE them from the stream, or pass --again to have them twice",
            name(survey, input),
            indicatif::HumanCount(shared),
            report::rows(survey.rows_of(input)),
        )))
    }

    fn of(survey: &Survey, files: &[usize], verdicts: &[Verdict]) -> Self {
        let wanted = |input| {
            let own = verdicts[files.partition_point(|file| *file < input)..].iter();
            own.zip(sizes(survey, input)).map(|(verdict, rows)| verdict.wanted(rows)).collect()
        };
        Self { wanted: inputs(survey).map(wanted).collect() }
    }

    /// Refuses to skip a row that has a value in one of the `new` columns, which would be lost.
    fn check_skipped(&self, survey: &Survey, new: &[String]) -> Result<(), Failure> {
        let fields = survey.fields().iter().enumerate();
        let new = Vec::from_iter(fields.filter(|(_, field)| new.contains(&field.name)));
        for input in inputs(survey).filter(|&it| !new.is_empty() && self.skipped(survey, it) > 0) {
            read_parts(survey, input, &|_| {}, |part, first, rows| {
                let is_skipped =
                    |row: &usize| !self.wanted[input][part].contains(first + *row as u64);
                let has_value = |place: usize| {
                    (0..rows.rows())
                        .filter(is_skipped)
                        .any(|it| rows.columns()[place].word(it).is_some())
                };
                let Some((_, field)) = new.iter().find(|it| has_value(it.0)) else { return Ok(()) };
                Err(Failure::invalid(format!(
                    "{}: an earlier file already brought some of its rows, without column {:?}; DELETE \
                     those from the stream to replace them, or pass --again to have them twice",
                    name(survey, input),
                    field.name
                )))
            })?;
        }
        Ok(())
    }

    /// How many rows go in.
    pub(super) fn rows(&self) -> u64 {
        self.wanted.iter().flatten().map(RowSet::len).sum()
    }

    fn skipped(&self, survey: &Survey, input: usize) -> u64 {
        survey.rows_of(input) - self.wanted[input].iter().map(RowSet::len).sum::<u64>()
    }

    /// The places of the inputs whose every row goes in.
    pub(super) fn whole_inputs(&self, survey: &Survey) -> impl Iterator<Item = usize> {
        inputs(survey).filter(|&input| self.skipped(survey, input) == 0)
    }

    /// The name of the first input that repeats or overlaps what the stream has.
    pub(super) fn first_known(
        survey: &Survey,
        known: &Known,
        compare: Compare<'_>,
    ) -> Result<Option<String>, Failure> {
        let [_, old, _] = columns(survey, known);
        let parts = if old.is_empty() { Vec::new() } else { hash(survey, known, &old)? };
        let verdicts = Parts::runs(&parts).map(|run| compare(&old, run));
        let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?.concat();
        let part = verdicts.iter().position(|it| !it.repeated.is_empty() || it.overlap.is_some());
        Ok(part.map(|part| name(survey, files(survey)[part])))
    }

    /// Tells the user of the rows that do not go in.
    pub(super) fn describe(&self, survey: &Survey) {
        for input in inputs(survey).filter(|&input| self.skipped(survey, input) > 0) {
            let (rows, skipped) = (survey.rows_of(input), self.skipped(survey, input));
            let parts = self.wanted[input].iter().zip(sizes(survey, input));
            let holes =
                parts.flat_map(|(it, rows)| it.ranges().iter().filter(move |it| it.end < rows));
            let what = match holes.map(|range| range.end - range.start).sum() {
                _ if skipped == rows => {
                    format!("skipped, as its {} came before", report::rows(rows))
                }
                0 => format!("skipped {} that came before", report::rows(skipped)),
                gone => format!(
                    "skipped {} that came before, but not {} that the stream no longer has",
                    report::rows(skipped),
                    report::rows(gone)
                ),
            };
            report::note(format_args!("{}: {what}; --again loads every row", name(survey, input)));
        }
    }

    /// The most ranges of places in any part.
    pub(super) fn most_ranges(&self) -> usize {
        self.wanted.iter().flatten().map(|places| places.ranges().len()).max().unwrap_or(0)
    }

    /// Hands `take` the rows that go in, in order.
    pub(super) fn read(
        &self,
        survey: &Survey,
        progress: &(dyn Fn(u64) + Sync),
        mut take: impl FnMut(Slice) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        for input in inputs(survey).filter(|&it| self.skipped(survey, it) < survey.rows_of(it)) {
            read_parts(survey, input, progress, |part, first, mut rows| {
                let (wanted, end) = (self.wanted[input][part].ranges(), first + rows.rows() as u64);
                let later = &wanted[wanted.partition_point(|range| range.end <= first)..];
                let own = later.iter().take_while(|range| range.start < end);
                let places = RowSet::from_iter(own.map(|it| it.start.max(first)..it.end.min(end)));
                if places.is_empty() {
                    return Ok(());
                } else if places.len() < end - first {
                    rows = rows.take(&Vec::from_iter(places.iter().map(|it| (it - first) as u32)));
                }
                let ends_part = wanted.last().is_some_and(|last| last.end <= end);
                take(Slice { input, part, places, rows, ends_part })
            })?;
        }
        Ok(())
    }
}

fn inputs(survey: &Survey) -> std::ops::Range<usize> {
    0..survey.accounts().len()
}

/// The place of each part's input.
fn files(survey: &Survey) -> Vec<usize> {
    inputs(survey).flat_map(|input| sizes(survey, input).map(move |_| input)).collect()
}

/// All the inputs' columns, those whose values the stream has, and those that are new to it.
fn columns(survey: &Survey, known: &Known) -> [Vec<String>; 3] {
    known.columns(survey.fields().iter().filter(|field| survey.has(&field.name)))
}

fn name(survey: &Survey, input: usize) -> String {
    printable(&survey.accounts()[input].file).into_owned()
}

/// How many rows each part of an input has.
fn sizes(survey: &Survey, input: usize) -> impl Iterator<Item = u64> + use<> {
    let rows = survey.rows_of(input);
    (0..rows).step_by(PART_ROWS as usize).map(move |first| PART_ROWS.min(rows - first))
}

/// Hands `take` an input's rows, with the number of their part and the first one's place in that.
fn read_parts(
    survey: &Survey,
    input: usize,
    progress: &(dyn Fn(u64) + Sync),
    mut take: impl FnMut(usize, u64, Batch) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut next = 0;
    survey.read_input(input, progress, |rows| {
        in_parts(&mut next, rows).try_for_each(|(part, first, rows)| take(part, first, rows))
    })
}

/// Cuts an input's rows, from its `next` on, where a part ends. Each piece comes after the number
/// of its part and its first row's place in that.
pub(super) fn in_parts(
    next: &mut u64,
    rows: Batch,
) -> impl Iterator<Item = (usize, u64, Batch)> + use<> {
    let (part, first) = ((*next / PART_ROWS) as usize, *next % PART_ROWS);
    let (room, count) = ((PART_ROWS - first) as usize, rows.rows());
    *next += count as u64;
    // A batch has fewer rows than a part.
    let rest = (count > room).then(|| (part + 1, 0, rows.slice(room..count)));
    let rows = if rest.is_some() { rows.slice(0..room) } else { rows };
    [(part, first, rows)].into_iter().chain(rest)
}

/// The parts of all the inputs, by their values in `columns`.
fn hash(survey: &Survey, known: &Known, columns: &[String]) -> Result<Vec<Part>, Failure> {
    let (mut parts, time) = (Vec::new(), known.time(survey.fields()));
    for input in inputs(survey) {
        let first = parts.len();
        parts.extend(sizes(survey, input).map(|_| Part::default()));
        read_parts(survey, input, &|_| {}, |part, _, rows| {
            parts[first + part].push(survey.fields(), &rows, columns, time);
            Ok(())
        })?;
    }
    Ok(parts)
}
