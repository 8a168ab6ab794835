//! The layout: which trees a publisher builds, and what each of its roll-ups means.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use sworn_query::{Rollup, column_sql};
use sworn_types::Schema;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::schema::SEQ;

use crate::hash::{Hash, Tag};

const INVALID: Malformed = Malformed::Invalid("layout");

/// How a stream's rows are arranged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The scheme.
    pub kind: LayoutKind,
    /// How many row numbers each block owns.
    pub block_rows: u32,
    /// The IDs of the indexed columns.
    pub index: Vec<usize>,
    /// The sorted covers that were learned from queries.
    pub sorted: Vec<Sorting>,
    /// The roll-ups.
    pub rollups: Vec<RollupDefinition>,
}

/// A copy of some columns, in order of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sorting {
    /// The ID of the column that it is sorted by.
    pub key: usize,
    /// The IDs of its columns in order, `_seq` and the key among them, unless it has all.
    pub columns: Option<Vec<usize>>,
}

/// A roll-up that a stream's nodes get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollupDefinition {
    /// Why it is there.
    pub author: Author,
    /// What it holds.
    pub rollup: Rollup,
    /// A node gets it only if it has this many rows for each group.
    pub rows_per_group: u32,
}

/// Who asked for a roll-up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// The publisher, from the first rows.
    Automatic,
    /// The publisher, from queries.
    Learned,
    /// The owner, who gave it this name.
    Declared(String),
}

/// A scheme of trees. All but the first are from "Proof-Infused Streams".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LayoutKind {
    /// Blocks in columns, with sorted covers and roll-ups.
    #[default]
    Auto,
    /// Blocks sorted by one column.
    Tm,
    /// Blocks split on time and the indexed columns.
    Tmkd,
    /// As `Tmkd`, with a cover sorted by one column on every spine node.
    Dmkd,
    /// As `Tmkd`, with kd-tree covers on at most two nodes a level.
    Emkd,
}

impl Layout {
    /// The sizes that a block can have.
    pub const BLOCK_ROWS: RangeInclusive<u32> = 1..=1 << 16;
    /// The size of a block unless another is asked for.
    pub const DEFAULT_BLOCK_ROWS: u32 = 4096;
    /// The most indexed columns.
    pub const MAX_COLUMNS: usize = 16;
    /// The most roll-ups and learned covers together. With the indexes, they fit one node.
    pub const MAX_ROLLUPS: usize = 48;

    /// One with no roll-ups yet.
    pub fn new(kind: LayoutKind, block_rows: u32, index: Vec<usize>) -> Self {
        Self { kind, block_rows, index, sorted: Vec::new(), rollups: Vec::new() }
    }

    /// The definition that has this hash.
    pub fn rollup(&self, hash: &Hash) -> Option<&RollupDefinition> {
        self.rollups.iter().find(|it| it.hash() == *hash)
    }

    /// The IDs of the columns that have an automatic roll-up by their values.
    pub fn rolled_up(&self, schema: &Schema) -> Vec<usize> {
        let automatic = self.rollups.iter().filter(|it| it.author == Author::Automatic);
        let keys = Vec::from_iter(automatic.flat_map(|it| &it.rollup.keys));
        (0..schema.types().len())
            .filter(|&id| !keys.is_empty() && keys.contains(&&column_sql(schema, id)))
            .collect()
    }

    /// Writes the layout.
    pub fn encode(&self, w: &mut Writer) {
        w.byte(self.kind as u8);
        w.uint(self.block_rows);
        w.list(&self.index, |&id, w| w.size(id));
        w.list(&self.sorted, Sorting::encode);
        w.list(&self.rollups, |definition, w| {
            match &definition.author {
                Author::Automatic => w.byte(0),
                Author::Learned => w.byte(1),
                Author::Declared(name) => {
                    w.byte(2);
                    w.text(name);
                }
            }
            definition.encode(w);
        });
    }

    /// Reads the layout of a stream with this schema, in this `format`.
    pub fn decode(schema: &Schema, format: u8, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let kind = *LayoutKind::ALL.get(usize::from(r.byte()?)).ok_or(INVALID)?;
        let block_rows =
            Some(r.uint()?).filter(|rows| Self::BLOCK_ROWS.contains(rows)).ok_or(INVALID)?;
        let mut ids = || {
            r.list(Self::MAX_COLUMNS, |r| {
                Some(r.uint()?).filter(|&id| id < schema.types().len()).ok_or(INVALID)
            })
        };
        let this = Self::new(kind, block_rows, ids()?);
        if format == 1 {
            // The columns that were rolled up are chosen afresh.
            return ids().map(|_| this);
        }
        let sorted = r.list(Self::MAX_ROLLUPS, |r| Sorting::decode(schema.types().len(), r))?;
        let rollups = r.list(Self::MAX_ROLLUPS - sorted.len(), |r| {
            let author = match r.byte()? {
                0 => Author::Automatic,
                1 => Author::Learned,
                2 => Author::Declared(r.text()?.to_owned()),
                _ => return Err(INVALID),
            };
            Ok(RollupDefinition { author, rollup: Rollup::decode(r)?, rows_per_group: r.uint()? })
        })?;
        Ok(Self { sorted, rollups, ..this })
    }
}

impl Sorting {
    /// The IDs of its columns, in a schema that has `count`.
    pub fn ids(&self, count: usize) -> Vec<usize> {
        self.columns.clone().unwrap_or_else(|| (0..count).collect())
    }

    pub(crate) fn encode(&self, w: &mut Writer) {
        w.size(self.key);
        w.option(self.columns.as_ref(), |ids, w| w.list(ids, |&id, w| w.size(id)));
    }

    pub(crate) fn decode(count: usize, r: &mut Reader<'_>) -> Result<Self, Malformed> {
        let this = Self { key: r.uint()?, columns: r.option(|r| r.list(count, Reader::uint))? };
        let is_sound = |ids: &Vec<usize>| {
            (ids.first() == Some(&SEQ) && ids.is_sorted_by(|a, b| a < b))
                && (ids.contains(&this.key) && ids.last() < Some(&count))
        };
        (this.key < count && this.columns.as_ref().is_none_or(is_sound))
            .then_some(this)
            .ok_or(INVALID)
    }
}

impl RollupDefinition {
    /// What a cover names it by.
    pub fn hash(&self) -> Hash {
        Hash::of_encoded(Tag::Definition, |w| self.encode(w))
    }

    /// What people call it.
    pub fn name(&self) -> String {
        let number = hex::encode(&self.hash().0[..3]);
        match &self.author {
            Author::Automatic => format!("_automatic_{number}"),
            Author::Learned => format!("_learned_{number}"),
            Author::Declared(name) => name.clone(),
        }
    }

    fn encode(&self, w: &mut Writer) {
        self.rollup.encode(w);
        w.uint(self.rows_per_group);
    }
}

impl LayoutKind {
    /// Every kind, in the order of their codes.
    pub const ALL: [Self; 5] = [Self::Auto, Self::Tm, Self::Tmkd, Self::Dmkd, Self::Emkd];
}

impl fmt::Display for LayoutKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["auto", "tm", "tmkd", "dmkd", "emkd"][*self as usize])
    }
}

impl FromStr for LayoutKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let kind = Self::ALL.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(name));
        kind.ok_or("the layouts are auto, tm, tmkd, dmkd and emkd")
    }
}
