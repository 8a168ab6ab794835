//! A file's rows as hashes, by which they are compared with a stream's.

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::{MAX_COLUMNS, same_name};
use sworn_types::{Batch, Cell, Column, Field, Timestamp, Type, Value};
use twox_hash::XxHash64;

/// A longer file is compared, and remembered, as several parts. One fits in a request.
pub const PART_ROWS: u64 = 4_000_000;
/// The most parts that are compared at once.
pub(super) const MAX_PARTS: usize = 10_000;

/// Consecutive rows of one file.
#[derive(Clone, Debug, Default)]
pub struct Part {
    pub(crate) hashes: Vec<u64>,
    /// The first and last event times, if any row has one,
    pub(crate) times: Option<[Timestamp; 2]>,
    /// and whether any has none.
    pub(crate) has_undated: bool,
}

/// Some parts, and the columns that their hashes are of.
#[derive(Debug)]
pub struct Parts {
    /// The columns' names.
    pub columns: Vec<String>,
    /// At most [`PART_ROWS`] rows in all.
    pub parts: Vec<Part>,
}

impl Part {
    /// Adds rows that have these `fields`, by their values in `columns`.
    pub fn push(&mut self, fields: &[Field], rows: &Batch, columns: &[String], time: Option<&str>) {
        let find = |name: &str| {
            let place = fields.iter().position(|field| same_name(&field.name, name))?;
            rows.columns().get(place)
        };
        let found = columns.iter().filter_map(|name| Some((name.as_str(), find(name)?)));
        self.hashes.extend(hash_rows(rows.rows(), found));

        let times = time.and_then(find);
        self.has_undated |= times.is_none_or(|it| it.nulls().is_some_and(|it| it.contains(&true)));
        let Some(times) = times else { return };
        let words = || (0..rows.rows()).filter_map(|row| times.word(row));
        for word in [words().min(), words().max()].into_iter().flatten() {
            if let Value::Timestamp(time) = Value::from_cell(times.ty(), Cell::Word(word)) {
                let [first, last] = self.times.unwrap_or([time; 2]);
                self.times = Some([first.min(time), last.max(time)]);
            }
        }
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.hashes.len() as u64
    }

    /// Whether it could share a row with others that have these `times`, or some with none.
    pub(super) fn may_meet(&self, times: Option<[Timestamp; 2]>, has_undated: bool) -> bool {
        self.has_undated && has_undated
            || self.times.zip(times).is_some_and(|([a, b], [c, d])| a <= d && c <= b)
    }

    pub(super) fn may_meet_part(&self, other: &Self) -> bool {
        self.may_meet(other.times, other.has_undated)
    }
}

impl Parts {
    /// Writes `parts`, whose hashes are of `columns`.
    pub fn encode(columns: &[String], parts: &[Part], w: &mut Writer) {
        w.list(columns, |name, w| w.text(name));
        w.list(parts, |Part { hashes, times, has_undated }, w| {
            w.option(*times, |times, w| times.iter().for_each(|time| time.encode(w)));
            w.flag(*has_undated);
            w.size(8 * hashes.len());
            hashes.iter().for_each(|hash| w.raw(&hash.to_le_bytes()));
        });
    }

    /// Reads them.
    pub fn decode(r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let columns = r.list(MAX_COLUMNS, |r| r.text().map(str::to_owned))?;
        let parts = r.list(MAX_PARTS, |r| {
            let times = r.option(|r| Ok([Timestamp::decode(r)?, Timestamp::decode(r)?]))?;
            let has_undated = r.flag()?;
            let hashes = r.bytes()?.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it));
            Ok(Part { hashes: hashes.collect(), times, has_undated })
        })?;
        Ok(Self { columns, parts })
    }

    /// Cuts `parts` into runs that can each be compared at once.
    pub fn runs(mut parts: &[Part]) -> impl Iterator<Item = &[Part]> {
        std::iter::from_fn(move || {
            let totals = parts.iter().take(MAX_PARTS).scan(0, |total, part| {
                *total += part.rows();
                Some(*total)
            });
            parts.split_off(..totals.take_while(|total| *total <= PART_ROWS).count().max(1))
        })
    }
}

/// A hash of each row's values and their columns' names. It stays the same when columns are
/// reordered or widened, or when one is added in which the row has null.
pub(super) fn hash_rows<'a>(
    rows: usize,
    columns: impl Iterator<Item = (&'a str, &'a Column)>,
) -> Vec<u64> {
    let mut hashes = vec![0u64; rows];
    for (name, column) in columns {
        let seed = XxHash64::oneshot(0, name.to_lowercase().as_bytes());
        // Each string is hashed once, unless the dictionary is mostly of other rows.
        let mut known = vec![None; if column.ty().is_bytes() { rows } else { 0 }];
        for (row, hash) in hashes.iter_mut().enumerate() {
            let Some(word) = column.word(row) else { continue };
            let own = || hash_cell(seed, column.ty(), column.cell_of(word));
            let own =
                known.get_mut(word as usize).map_or_else(own, |it| *it.get_or_insert_with(own));
            *hash = hash.wrapping_add(own);
        }
    }
    hashes
}

#[inline]
fn hash_cell(seed: u64, ty: Type, cell: Cell<'_>) -> u64 {
    let (number, scale) = match (cell, ty) {
        (Cell::Null, _) => return 0,
        // These are stored as null until their column has had other text.
        (Cell::Bytes(b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"<NA>"), Type::Text)
        | (Cell::Bytes(b"NaN" | b"nan" | b"null" | b"-" | b"--" | b"?" | b"."), Type::Text) => {
            return 0;
        }
        (Cell::Bytes(bytes), Type::Text | Type::Bytes) => return XxHash64::oneshot(seed, bytes),
        (Cell::Word(word), Type::Timestamp(unit)) => {
            (i128::from(word) * i128::from(unit.nanos()), 0)
        }
        (Cell::Word(mut word), _) => {
            let mut scale = ty.scale();
            while scale > 0 && word % 10 == 0 {
                (word, scale) = (word / 10, scale - 1);
            }
            (word.into(), scale)
        }
        (Cell::Bytes(_), _) => {
            let Some(exact) = Value::from_cell(ty, cell).to_decimal() else { return 0 };
            let exact = exact.trimmed(0);
            (exact.to_units(exact.scale()).unwrap_or_default(), exact.scale() as u8)
        }
    };
    XxHash64::oneshot(seed.wrapping_add(scale.into()), &number.to_le_bytes())
}
