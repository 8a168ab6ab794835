//! How a view stores a block: as the numbers of its source's rows, and no value of theirs.

use std::sync::Arc;

use sworn_engine::Blueprint;
use sworn_policy::Released;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::schema::MAX_COLUMNS;
use sworn_verify::Hash;

const INVALID: Malformed = Malformed::Invalid("block of a view");

/// All that it takes to build a view's block again, byte for byte.
pub(crate) struct ViewBlock {
    pub(crate) blueprint: Blueprint,
    /// What it must come to: the digest of its root, and the size of its blob.
    pub(crate) root: Hash,
    pub(crate) size: usize,
    /// The words of each of the view's system columns in order of ID, with 0 for null. The first
    /// are its row numbers.
    pub(crate) system: Vec<Vec<i64>>,
    /// For each row, its number in the source, and the columns that its subject released.
    pub(crate) sources: Vec<i64>,
    pub(crate) released: Vec<Released>,
}

impl ViewBlock {
    pub(crate) fn encode(&self, w: &mut Writer) {
        w.version(Record::VIEW_BLOCK);
        self.blueprint.encode(w);
        self.root.encode(w);
        w.size(self.size);
        w.list(&self.system, |words, w| write_runs(words, w));
        write_runs(&self.sources, w);
        for run in self.released.chunk_by(PartialEq::eq) {
            w.size(run.len());
            w.option(run[0].as_ref(), |ids, w| w.list(ids, |&id, w| w.size(id)));
        }
    }

    pub(crate) fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        r.version(Record::VIEW_BLOCK)?;
        let (blueprint, root, size) = (Blueprint::decode(r)?, Hash::decode(r)?, r.uint()?);
        let rows = blueprint.rows();
        let (system, sources) = (r.list(3, |r| read_runs(rows, r))?, read_runs(rows, r)?);
        let mut released = Vec::with_capacity(rows);
        while released.len() < rows {
            let length = run_length(r.uint()?, rows - released.len())?;
            released.extend(std::iter::repeat_n(
                r.option(|r| r.list(MAX_COLUMNS, Reader::uint))?.map(Arc::from),
                length,
            ));
        }
        (!system.is_empty())
            .then_some(Self { blueprint, root, size, system, sources, released })
            .ok_or(INVALID)
    }
}

/// Writes a step of 0 or 1, then runs that go up by it: how far each starts from the last one's
/// end, and its length.
fn write_runs(words: &[i64], w: &mut Writer) {
    let step = i64::from(words.windows(2).any(|pair| pair[0].wrapping_add(1) == pair[1]));
    w.flag(step == 1);
    words.chunk_by(|a, b| a.wrapping_add(step) == *b).fold(0, |last: i64, run| {
        w.int(run[0].wrapping_sub(last));
        w.size(run.len());
        run[run.len() - 1]
    });
}

fn read_runs(count: usize, r: &mut Reader<'_>) -> Result<Vec<i64>, Malformed> {
    let (step, mut words) = (i64::from(r.flag()?), Vec::with_capacity(count));
    while words.len() < count {
        let first = r.int::<i64>()?.wrapping_add(words.last().copied().unwrap_or(0));
        words.extend(
            (0..)
                .take(run_length(r.uint()?, count - words.len())?)
                .map(|place| first.wrapping_add(place * step)),
        );
    }
    Ok(words)
}

fn run_length(length: usize, room: usize) -> Result<usize, Malformed> {
    (1..=room).contains(&length).then_some(length).ok_or(INVALID)
}
