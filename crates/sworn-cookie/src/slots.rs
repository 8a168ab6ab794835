//! Packing what the tasks need of a cookie into a few plaintexts, so that sums stay apart.
//!
//! Each task has a table, with a cell for each combination of the features that it filters or
//! groups by. A cookie puts 1 in the count of its own cell, and its numbers beside that.

use sworn_query::{Partial, Task, Use};
use sworn_types::Value;

use crate::feature::{Code, Domain, Feature, Features};
use crate::paillier::PLAINTEXT_BITS;
use crate::task::NamedTask;

const COUNT_BITS: usize = 16;
/// The most cookies in one sum. Every slot has room for as many of its greatest value.
pub const MAX_BATCH: u32 = (1 << COUNT_BITS) - 1;
/// One more would take a cookie past the 4,096 bytes that a browser keeps.
pub(crate) const MAX_PLAINTEXTS: usize = 5;
const MAX_SLOTS: usize = MAX_PLAINTEXTS * (PLAINTEXT_BITS / COUNT_BITS);

/// The layout of one version's blind cookies.
#[derive(Debug, Default)]
pub struct Slots {
    /// Each with the place of its first slot.
    tables: Vec<(Table, usize)>,
    slots: Vec<Slot>,
}

#[derive(Debug, PartialEq, Eq)]
struct Table {
    /// The features that tell its cells apart, each with the number of its codes.
    by: Vec<(usize, usize)>,
    measures: Vec<Measure>,
}

/// A number in a cell: a slot for its sum above the least value, then one to count each bucket.
#[derive(Debug, PartialEq, Eq)]
struct Measure {
    feature: usize,
    using: Use,
    min: i64,
    values: Code,
    bucket: Code,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    plaintext: usize,
    start: usize,
    bits: usize,
}

/// The cookies of a sum that fall in one cell, in terms of the newest version's features.
pub(crate) struct Cell {
    pub(crate) features: Vec<Value>,
    pub(crate) count: u64,
    pub(crate) spreads: Vec<Option<Partial>>,
}

impl Slots {
    pub(crate) fn new(features: &[Feature], tasks: &[NamedTask]) -> Result<Self, String> {
        let mut tables = Vec::from_iter(
            tasks
                .iter()
                .filter(|task| task.reads_features)
                .map(|task| (task, Table::new(features, &task.task))),
        );
        // A small table can often be read from a large one.
        tables.sort_by_key(|(_, table)| std::cmp::Reverse(table.size()));
        let mut layout = Self::default();
        for (task, table) in tables {
            if layout
                .tables
                .iter()
                .any(|(other, _)| other.lack(features, &task.task, features) == 0)
            {
                continue;
            }
            let first = layout.slots.len();
            let widths = Vec::from_iter(table.widths().take(MAX_SLOTS + 1));
            widths
                .iter()
                .cycle()
                .take(table.size().min(MAX_SLOTS + 1))
                .for_each(|&bits| layout.push(bits));
            if layout.plaintexts() > MAX_PLAINTEXTS {
                return Err(format!(
                    "the task of {} needs {} slots, and a blind cookie has about {MAX_SLOTS} for all its tasks; group by fewer or coarser features, or widen a bucket",
                    task.stream,
                    table.size()
                ));
            }
            layout.tables.push((table, first));
        }
        Ok(layout)
    }

    fn push(&mut self, bits: usize) {
        let (plaintext, start) =
            self.slots.last().map_or((0, 0), |last| (last.plaintext, last.start + last.bits));
        let (plaintext, start) =
            if start + bits > PLAINTEXT_BITS { (plaintext + 1, 0) } else { (plaintext, start) };
        self.slots.push(Slot { plaintext, start, bits });
    }

    /// How many ciphertexts a cookie has.
    pub fn plaintexts(&self) -> usize {
        self.slots.last().map_or(0, |last| last.plaintext + 1)
    }

    /// The plaintexts of one cookie, each from its lowest byte.
    pub(crate) fn fill(&self, Features(codes): &Features) -> Vec<Vec<u8>> {
        let mut plaintexts = vec![vec![0; PLAINTEXT_BITS.div_ceil(8)]; self.plaintexts()];
        let mut put = |slot: usize, value: Code| {
            let Slot { plaintext, start, .. } = self.slots[slot];
            for bit in (0..Code::BITS as usize).filter(|bit| value >> bit & 1 == 1) {
                plaintexts[plaintext][(start + bit) / 8] |= 1 << ((start + bit) % 8);
            }
        };
        for (table, first) in &self.tables {
            let narrow =
                |cell, &(feature, size): &(usize, usize)| cell * size + codes[feature] as usize;
            let cell = table.by.iter().rfold(0, narrow);
            let mut slot = first + cell * table.cell_size();
            put(slot, 1);
            for measure in &table.measures {
                if let Some(above) = codes[measure.feature].checked_sub(1) {
                    put(slot + 1, above);
                    put(slot + 2 + (above / measure.bucket) as usize, 1);
                }
                slot += 1 + measure.buckets();
            }
        }
        plaintexts
    }

    /// Each slot of the sum of this many cookies, unless it cannot be one.
    pub(crate) fn read(&self, plaintexts: &[Vec<u8>], cookies: u32) -> Option<Vec<u64>> {
        let read = |&Slot { plaintext, start, bits }: &Slot| {
            let bytes = plaintexts.get(plaintext)?;
            let bit =
                |bit: usize| u64::from(bytes.get(bit / 8).map_or(0, |byte| byte >> (bit % 8) & 1));
            Some((start..start + bits).rfold(0, |total, place| total << 1 | bit(place)))
        };
        let totals = self.slots.iter().map(read).collect::<Option<Vec<_>>>()?;
        let adds_up = |(table, first): &(Table, usize)| {
            totals[*first..][..table.size()].iter().step_by(table.cell_size()).sum::<u64>()
                == u64::from(cookies)
        };
        self.tables.iter().all(adds_up).then_some(totals)
    }

    /// The cells from which a task over `wanted` is best counted, if these slots, which are for the
    /// features `own`, have any. What their version's tasks did not need is null.
    pub(crate) fn cells(
        &self,
        totals: &[u64],
        own: &[Feature],
        task: &Task,
        wanted: &[Feature],
    ) -> Option<Vec<Cell>> {
        let (table, first) =
            self.tables.iter().min_by_key(|(table, _)| table.lack(own, task, wanted))?;
        let place = |feature: usize| {
            wanted.iter().position(|other| {
                other.name == own[feature].name && other.ty() == own[feature].ty()
            })
        };
        let cell = |(mut number, mut totals): (usize, &[u64])| {
            let (mut codes, mut spreads) = (Features::none(own), vec![None; wanted.len()]);
            for &(feature, size) in &table.by {
                (codes.0[feature], number) = ((number % size) as Code, number / size);
            }
            let count = totals.split_off_first().copied().filter(|&count| count > 0)?;
            for measure in &table.measures {
                let partial = measure.partial(totals.split_off(..1 + measure.buckets())?);
                let place =
                    place(measure.feature).filter(|&place| task.use_of(place) < Some(Use::Values));
                place.into_iter().for_each(|place| spreads[place] = Some(partial));
            }
            let codes = codes.carry(own, wanted).0.0;
            let features = wanted.iter().zip(codes).map(|(feature, code)| feature.value(code));
            Some(Cell { features: features.collect(), count, spreads })
        };
        let cells = totals[*first..][..table.size()].chunks(table.cell_size());
        Some(cells.enumerate().filter_map(cell).collect())
    }
}

impl Table {
    fn new(features: &[Feature], task: &Task) -> Self {
        let (mut by, mut measures) = (Vec::new(), Vec::new());
        for (id, feature) in features.iter().enumerate() {
            let values = feature.values();
            match (task.use_of(id), &feature.domain) {
                (None, _) => {}
                (Some(using @ (Use::Total | Use::Bounds)), &Domain::Number { min, bucket, .. }) => {
                    let bucket = if using == Use::Total { values } else { bucket };
                    measures.push(Measure { feature: id, using, min, values, bucket });
                }
                _ => by.push((id, values as usize + 1)),
            }
        }
        Self { by, measures }
    }

    /// How far it falls short of what `task` reads. Features that its version lacks do not count.
    fn lack(&self, own: &[Feature], task: &Task, wanted: &[Feature]) -> usize {
        let rank = |using: Option<Use>| using.map_or(0, |using| 1 + using as usize);
        let lack = |(id, feature): (usize, &Feature)| {
            let place = own.iter().position(|own| own.name == feature.name)?;
            let measure = self.measures.iter().find(|measure| measure.feature == place);
            let by = self.by.iter().any(|&(by, _)| by == place).then_some(Use::Values);
            rank(task.use_of(id)).checked_sub(rank(by.or(measure.map(|measure| measure.using))))
        };
        wanted.iter().enumerate().filter_map(lack).sum()
    }

    /// The bits of each slot of a cell.
    fn widths(&self) -> impl Iterator<Item = usize> {
        let widths = |measure: &Measure| {
            let sum = COUNT_BITS + measure.values.next_power_of_two().ilog2() as usize;
            std::iter::once(sum).chain(std::iter::repeat_n(COUNT_BITS, measure.buckets()))
        };
        std::iter::once(COUNT_BITS).chain(self.measures.iter().flat_map(widths))
    }

    fn cell_size(&self) -> usize {
        1 + self.measures.iter().map(|measure| 1 + measure.buckets()).sum::<usize>()
    }

    fn size(&self) -> usize {
        self.by.iter().fold(self.cell_size(), |slots, (_, size)| slots.saturating_mul(*size))
    }
}

impl Measure {
    fn buckets(&self) -> usize {
        self.values.div_ceil(self.bucket) as usize
    }

    /// The bounds are the outer ends of the buckets that have any.
    fn partial(&self, totals: &[u64]) -> Partial {
        let (above, buckets) = (totals[0], &totals[1..]);
        let count = buckets.iter().sum::<u64>();
        let start = |bucket: usize| self.min + bucket as i64 * i64::from(self.bucket);
        let is_used = |count: &u64| *count > 0;
        let used = buckets.iter().position(is_used).zip(buckets.iter().rposition(is_used));
        Partial {
            count,
            sum: i128::from(above) + i128::from(self.min) * i128::from(count),
            bounds: used.filter(|_| self.using == Use::Bounds).map(|(first, last)| {
                (start(first), start(last + 1).min(self.min + i64::from(self.values)) - 1)
            }),
        }
    }
}
