//! Deciding when a publisher learns from its queries.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use sworn_engine::{Command, Lesson, Sealed, Tuning, learned_kinds};
use sworn_query::Shape;
use sworn_store::Error;
use sworn_verify::{CoverKind, State};

use crate::committer::Committer;
use crate::latest::Latest;

/// A shape that was tried is not tried again for this long, and sizes are checked this often.
const REVIEW_PERIOD: Duration = Duration::from_secs(10 * 60);
/// A shape that is seen just once is forgotten after this long.
const MEMORY: Duration = Duration::from_secs(24 * 60 * 60);
/// The most shapes that are remembered of one stream, and tried in one go.
const MAX_SHAPES: usize = 256;
const MAX_TRIED: usize = 32;
/// It rests for this many times as long as it has worked.
const REST: u32 = 3;

/// What a publisher remembers of its streams' queries.
#[derive(Default)]
pub(crate) struct Tuner {
    /// By name in lower case.
    streams: BTreeMap<String, Memory>,
    resting_until: Option<Instant>,
}

#[derive(Default)]
struct Memory {
    shapes: HashMap<Shape, Sightings>,
    /// When each learned cover was last used, or first known of.
    used: HashMap<CoverKind, Instant>,
    /// When its covers were last reviewed, and under what budget.
    reviewed: Option<(Instant, u16)>,
}

struct Sightings {
    last: Instant,
    /// Since it was last tried.
    count: u32,
    bytes: u64,
    tried: Option<Instant>,
}

impl Tuner {
    /// Takes in the latest lessons, and tunes each stream that is due.
    pub(crate) fn run(
        &mut self,
        lessons: BTreeMap<String, Vec<Lesson>>,
        committer: &Committer,
        latest: &Latest,
    ) {
        for (stream, lessons) in lessons {
            let memory = self.streams.entry(stream).or_default();
            lessons.into_iter().for_each(|lesson| memory.note(lesson));
        }
        let (start, claims) = (Instant::now(), latest.claims());
        if self.resting_until.is_some_and(|until| start < until) {
            return;
        }

        let mut logs = BTreeMap::<_, Vec<&State>>::new();
        for state in claims
            .iter()
            .map(|claim| &claim.state)
            .filter(|it| !it.is_dropped && it.settings.tuning > 0)
        {
            logs.entry(state.stream().to_ascii_lowercase()).or_default().push(state);
        }
        self.streams.retain(|stream, _| logs.contains_key(stream));
        for (stream, states) in logs {
            let has_learned =
                states.iter().any(|state| learned_kinds(&state.layout).next().is_some());
            if has_learned || self.streams.contains_key(&stream) {
                match self.streams.entry(stream).or_default().tune(&states, committer) {
                    // The survey logs damage, and does so once.
                    Err(error) if !error.is_damage() => {
                        tracing::warn!("cannot learn from queries: {error}")
                    }
                    _ => {}
                }
            }
        }
        self.resting_until = Some(Instant::now() + REST * start.elapsed());
    }
}

impl Memory {
    fn note(&mut self, Lesson { shape, used, .. }: Lesson) {
        let now = Instant::now();
        used.iter()
            .for_each(|kind| self.used.get_mut(kind).into_iter().for_each(|last| *last = now));
        let Some((shape, bytes)) = shape else { return };
        if self.shapes.len() >= MAX_SHAPES && !self.shapes.contains_key(&shape) {
            let oldest = self.shapes.values().map(|it| it.last).min();
            self.shapes.retain(|_, it| Some(it.last) > oldest && it.last.elapsed() < MEMORY);
        }
        let seen = self.shapes.entry(shape).or_insert(Sightings {
            last: now,
            count: 0,
            bytes: 0,
            tried: None,
        });
        (seen.last, seen.count, seen.bytes) =
            (now, seen.count.saturating_add(1), seen.bytes.saturating_add(bytes));
    }

    /// Tunes each partition of one stream.
    fn tune(&mut self, states: &[&State], committer: &Committer) -> Result<(), Error> {
        let (now, budget) = (Instant::now(), states[0].settings.tuning);
        let kinds = states.iter().flat_map(|state| learned_kinds(&state.layout));
        self.used = kinds
            .map(|kind| (kind.clone(), self.used.get(&kind).copied().unwrap_or(now)))
            .collect();
        if self.reviewed.take_if(|(_, before)| *before != budget).is_some() {
            self.shapes.values_mut().for_each(|seen| seen.tried = None);
        }
        // What was learned last must be built before its size is known.
        if states.iter().any(|state| state.covered == 0 && state.row_count() > 0) {
            return Ok(());
        }

        let is_old = |time: Instant| time.elapsed() > REVIEW_PERIOD;
        let ripe = self
            .shapes
            .iter_mut()
            .filter(|(_, seen)| seen.count >= 2 && seen.tried.is_none_or(is_old));
        let shapes = Vec::from_iter(ripe.take(MAX_TRIED).map(|(shape, seen)| {
            (seen.count, seen.tried) = (0, Some(now));
            (shape.clone(), std::mem::take(&mut seen.bytes))
        }));
        if shapes.is_empty() && !self.reviewed.is_none_or(|(time, _)| is_old(time)) {
            return Ok(());
        }
        self.reviewed = Some((now, budget));

        let idle = |kind: &CoverKind| self.used.get(kind).map_or(Duration::ZERO, Instant::elapsed);
        for State { name, .. } in states {
            let tuning = committer.lock.store().read(|snapshot| {
                let Some(stream) = snapshot.find(name)? else { return Ok(None) };
                let sealed =
                    Sealed { state: &stream.claim.state, source: &snapshot.source(&stream) };
                Ok(Tuning::choose(sealed, &shapes, &idle, committer.lock.moment()?.seed)?)
            })?;
            tuning.into_iter().for_each(|tuning| committer.arrange(name, Command::Tune(tuning)));
        }
        Ok(())
    }
}
