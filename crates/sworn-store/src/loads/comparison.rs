//! Whether a file repeats earlier loads, overlaps them, or only has some equal rows by chance.

use foldhash::{HashMap, HashSet};
use sworn_types::RowSet;
use sworn_types::codec::{Malformed, Reader, Writer};

use super::part::{MAX_PARTS, Part, Parts};

/// A row that comes more often than this is a common one, and no sign of a copy.
const RARE: u32 = 2;
/// So many rare rows in a row are never shared by chance.
const SURE_RUN: u64 = 16;
/// Fewer rows than this are a few, unless they are much of a file.
const MANY: u64 = 32;

/// What the earlier loads have of a part of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The places of the rows that came with the same file, or with one that it starts with.
    pub repeated: RowSet,
    /// How many of the others they have too, if that is more than chance explains.
    pub overlap: Option<u64>,
}

/// The rows of earlier loads, as far as some parts have them too.
pub(super) struct Comparison {
    /// By the hash of each row of the parts.
    occurrences: HashMap<u64, Occurrences>,
    loads: Vec<Held>,
    /// The loads by the hash of the first row that each was given, which a repeat must have.
    by_first_row: HashMap<u64, Vec<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Occurrences {
    count: u32,
    /// The last load to have the row.
    load: u32,
}

/// What is left of a load.
struct Held {
    /// The places in its part of the rows that it brought.
    places: RowSet,
    /// Whether it was stored in one log with none left out, so that each row's place is known.
    is_in_place: bool,
    /// Whether the asker may learn only that it has all of the load.
    is_private: bool,
    /// By log, each row's number within the load, and its hash. `None` if a row is not the parts'.
    rows: Option<Vec<Vec<(u64, u64)>>>,
    count: u64,
}

impl Comparison {
    pub(super) fn new<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Self {
        let mut occurrences = HashMap::default();
        for part in parts {
            occurrences.extend(part.hashes.iter().map(|hash| (*hash, Occurrences::default())));
        }
        Self { occurrences, loads: Vec::new(), by_first_row: HashMap::default() }
    }

    /// Adds a load with no rows yet, and gives its number.
    pub(super) fn add_load(
        &mut self,
        places: RowSet,
        is_in_place: bool,
        is_private: bool,
    ) -> usize {
        self.loads.push(Held { places, is_in_place, is_private, rows: Some(Vec::new()), count: 0 });
        self.loads.len() - 1
    }

    /// Adds the next row that a load has in a log, with its number among those that it put there.
    pub(super) fn add_row(&mut self, load: usize, log: usize, number: u64, hash: u64) {
        let held = &mut self.loads[load];
        held.count += 1;
        let Some(seen) = self.occurrences.get_mut(&hash) else { return self.rule_out(load) };
        if !held.is_private {
            *seen = Occurrences { count: seen.count.saturating_add(1), load: load as u32 };
        }
        if let Some(rows) = &mut held.rows {
            if rows.is_empty() {
                self.by_first_row.entry(hash).or_default().push(load);
            }
            rows.resize(rows.len().max(log + 1), Vec::new());
            rows[log].push((number, hash));
        }
    }

    /// Notes that a load has a row that none of the parts has.
    pub(super) fn rule_out(&mut self, load: usize) {
        self.loads[load].rows = None;
    }

    /// Whether a load has rows, all of which the parts have too.
    pub(super) fn may_be_repeated(&self, load: usize) -> bool {
        self.loads[load].rows.as_ref().is_some_and(|rows| !rows.is_empty())
    }

    /// The verdict on one of the parts, whose rows at `known` are no longer in question.
    pub(super) fn judge(&self, part: &Part, known: &RowSet) -> Verdict {
        let mut is_repeated = vec![false; part.hashes.len()];
        known.iter().for_each(|place| is_repeated[place as usize] = true);
        let firsts = part.hashes.iter().filter(|hash| self.by_first_row.contains_key(hash));
        let loads = HashSet::from_iter(firsts).into_iter().flat_map(|it| &self.by_first_row[it]);
        let mut loads = Vec::from_iter(loads.copied());
        loads.sort_by_key(|&load| (self.loads[load].first(), load));
        let mut follows = !known.is_empty();
        for held in loads.into_iter().map(|load| &self.loads[load]) {
            let Some(places) = held.find_in(part) else { continue };
            // The few rows by which another file grew may be in the same places by chance.
            let kinds = || HashSet::from_iter(places.iter().map(|&at| part.hashes[at])).len();
            if follows || held.first() == 0 || part.times.is_some() || kinds() > 2 {
                places.into_iter().for_each(|place| is_repeated[place] = true);
                follows = true;
            }
        }
        let mut start = 0;
        let runs = is_repeated.chunk_by(|a, b| a == b).filter_map(|run| {
            start += run.len() as u64;
            run[0].then_some(start - run.len() as u64..start)
        });
        Verdict { repeated: runs.collect(), overlap: self.overlap(part, &is_repeated) }
    }

    /// How many of the other rows the loads have too, if that shows a copy.
    ///
    /// A copied row comes as often in both. Where rows are equal by chance, many do not.
    fn overlap(&self, part: &Part, is_repeated: &[bool]) -> Option<u64> {
        let rows = || part.hashes.iter().zip(is_repeated);
        let others = || rows().filter(|(_, is_repeated)| !**is_repeated).map(|(hash, _)| hash);
        others().find(|hash| self.occurrences[hash].count > 0)?;
        let mut counts = HashMap::<u64, [u32; 2]>::default();
        for hash in others() {
            counts.entry(*hash).or_insert([0, self.occurrences[hash].count])[0] += 1;
        }
        for (hash, _) in rows().filter(|(_, is_repeated)| **is_repeated) {
            counts.entry(*hash).and_modify(|[_, held]| *held = held.saturating_sub(1));
        }

        let (mut shared, mut rare, mut kinds, mut unlike) = (0, 0, 0u64, 0);
        let mut loads = HashSet::default();
        for (hash, &[own, held]) in &counts {
            shared += u64::from(own.min(held));
            unlike += u64::from(own != held && own.max(held) > 1);
            if held > 0 && own.max(held) <= RARE {
                (rare, kinds) = (rare + u64::from(own.min(held)), kinds + 1);
                loads.insert(self.occurrences[hash].load);
            }
        }
        let runs = others().scan(0, |run, hash| {
            let [own, held] = counts[hash];
            *run = if own == held && own <= RARE { *run + 1 } else { 0 };
            Some(*run)
        });
        let run = runs.max().unwrap_or(0);
        let theirs = loads.into_iter().map(|load| self.loads[load as usize].count).sum();
        let (smaller, is_dated) = ((others().count() as u64).min(theirs), part.times.is_some());
        // Rows that have times are less often equal by chance.
        let is_unlikely = kinds >= if is_dated { 2 * unlike.max(1) } else { 3 * (unlike + 1) };
        let is_much = rare == smaller || rare > 2 && 2 * rare >= smaller || 2 * run >= SURE_RUN;
        let are_many = rare >= MANY && kinds >= 4 * unlike && (is_dated || 4 * rare >= smaller);
        (run >= SURE_RUN || are_many || is_much && is_unlikely).then_some(shared)
    }
}

impl Held {
    fn first(&self) -> u64 {
        self.places.ranges().first().map_or(0, |range| range.start)
    }

    /// Where `part` has all of its rows, if those are where its own file had them.
    fn find_in(&self, part: &Part) -> Option<Vec<usize>> {
        let logs = self.rows.as_ref().filter(|_| !self.is_private || self.count > 1)?;
        self.places.ranges().last().filter(|last| last.end <= part.rows())?;
        let places = || self.places.iter().map(|place| place as usize);
        if self.is_in_place {
            let mut places = (0..).zip(places());
            let find = |&(number, hash): &(u64, u64)| {
                let (_, place) = places.find(|(own, _)| *own == number)?;
                (part.hashes[place] == hash).then_some(place)
            };
            return logs.iter().flatten().map(find).collect();
        }
        let mut wanted = HashMap::<u64, u64>::default();
        for rows in logs {
            let mut places = places();
            for (_, hash) in rows {
                places.find(|&place| part.hashes[place] == *hash)?;
                *wanted.entry(*hash).or_default() += 1;
            }
        }
        let take = |place: &usize| {
            let left = wanted.get_mut(&part.hashes[*place]).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        };
        Some(Vec::from_iter(places().filter(take))).filter(|it| it.len() as u64 == self.count)
    }
}

/// Adds to the `verdicts` on the parts of one command what each repeats of those before it.
/// `files` has the number of each part's file, within which equal rows are real.
pub fn compare_among(parts: &[Part], files: &[usize], verdicts: &mut [Verdict]) {
    let mut first = 0;
    for run in Parts::runs(parts) {
        let own = first..first + run.len();
        first = own.end;
        let may_meet =
            |a: usize, b: usize| files[a] != files[b] && parts[a].may_meet_part(&parts[b]);
        let judged = Vec::from_iter(own.filter(|&at| (0..at).any(|other| may_meet(at, other))));
        // The end of a long file must not be compared with the rest of it.
        let is_rest = |at: usize| at > 0 && files[at - 1] == files[at];
        for judged in judged.chunk_by(|&a, _| !is_rest(a)) {
            let mut comparison = Comparison::new(judged.iter().map(|&at| &parts[at]));
            let mut end = 0;
            for &at in judged {
                for earlier in (end..at).filter(|&it| judged.iter().any(|&at| may_meet(at, it))) {
                    let places = verdicts[earlier].wanted(parts[earlier].rows());
                    let load = comparison.add_load(places.clone(), true, false);
                    for (number, place) in (0..).zip(places.iter()) {
                        comparison.add_row(load, 0, number, parts[earlier].hashes[place as usize]);
                    }
                }
                end = at;
                let Verdict { repeated, overlap } =
                    comparison.judge(&parts[at], &verdicts[at].repeated);
                verdicts[at] = Verdict { repeated, overlap: overlap.or(verdicts[at].overlap) };
            }
        }
    }
}

impl Verdict {
    /// The places of the other rows, in a part of this many.
    pub fn wanted(&self, rows: u64) -> RowSet {
        let ranges = self.repeated.ranges();
        let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
        let ends = ranges.iter().map(|range| range.start).chain([rows]);
        starts.zip(ends).map(|(start, end)| start..end.min(rows)).collect()
    }

    /// Counts the rows before the first repeated one as repeated too, if that many have `expired`
    /// and fewer were `deleted`. Otherwise each new export would bring them back.
    #[must_use]
    pub(crate) fn past_expired(self, expired: u64, deleted: u64) -> Self {
        let first = self.repeated.iter().next();
        let start = first.filter(|first| (deleted + 1..=expired).contains(first)).map(|it| 0..it);
        Self { repeated: self.repeated.ranges().iter().cloned().chain(start).collect(), ..self }
    }

    /// Writes some verdicts.
    pub fn encode_all(verdicts: &[Self], w: &mut Writer) {
        w.list(verdicts, |Self { repeated, overlap }, w| {
            super::places::encode(repeated, w);
            w.option(*overlap, |count, w| w.uint(count));
        });
    }

    /// Reads those on `parts`.
    pub fn decode_all(parts: &[Part], r: &mut Reader<'_>) -> Result<Vec<Self>, Malformed> {
        let verdicts = r.list(MAX_PARTS, |r| {
            Ok(Self { repeated: super::places::decode(r)?, overlap: r.option(Reader::uint)? })
        })?;
        let fits = |(it, part): (&Self, &Part)| !it.repeated.meets(part.rows(), u64::MAX).0;
        let is_sound = verdicts.len() == parts.len() && verdicts.iter().zip(parts).all(fits);
        is_sound.then_some(verdicts).ok_or(Malformed::Invalid("verdict"))
    }
}
