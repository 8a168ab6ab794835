//! Taking a frame in rows apart, by the grammar in `docs/design/formats.md`, so that tests can alter it.

use std::ops::Range;

use sworn_types::codec::{Malformed, Reader};
use sworn_types::summary::Bounds;
use sworn_types::{Summary, Type};
use sworn_verify::wire::marks;
use sworn_verify::{Hash, State};

/// Where the parts of a body are.
#[derive(Default)]
pub(crate) struct Anatomy {
    /// Each node of the spine that is not absent.
    pub(crate) spine: Vec<Range<usize>>,
    /// Each node of a block's or a cover's tree.
    pub(crate) subtrees: Vec<Range<usize>>,
    /// The two children of each open node.
    pub(crate) siblings: Vec<[Range<usize>; 2]>,
    /// The rows of each leaf, with their types.
    pub(crate) leaves: Vec<(Range<usize>, Vec<Type>)>,
    /// The summary of each closed node and group, with its types.
    pub(crate) summaries: Vec<(Range<usize>, Vec<Type>)>,
    /// The count and the groups of each roll-up.
    pub(crate) rollups: Vec<(Range<usize>, Vec<Range<usize>>)>,
}

impl Anatomy {
    pub(crate) fn of(body: &[u8], state: &State) -> Self {
        let mut walk =
            Walk { state, size: body.len(), r: Reader::new(body), found: Self::default() };
        if let Some(root) = &state.root {
            walk.spine(root.address.level).unwrap();
        }
        assert!(walk.r.rest().is_empty());
        walk.found
    }
}

struct Walk<'a> {
    state: &'a State,
    size: usize,
    r: Reader<'a>,
    found: Anatomy,
}

impl Walk<'_> {
    fn at(&self) -> usize {
        self.size - self.r.rest().len()
    }

    fn spine(&mut self, level: u8) -> Result<Range<usize>, Malformed> {
        let (start, schema) = (self.at(), &self.state.schema);
        match self.r.byte()? {
            marks::ABSENT => return Ok(start..self.at()),
            marks::CLOSED => self.closed(schema.types())?,
            marks::OPEN if level > 0 => {
                self.r.option(Hash::decode)?;
                let children = [self.spine(level - 1)?, self.spine(level - 1)?];
                self.found.siblings.push(children);
            }
            marks::OPEN => {
                self.r.option(Hash::decode)?;
                let types = schema.types_at(self.r.uint()?)?;
                (0..2).try_for_each(|_| self.r.uint::<u128>().map(drop))?;
                self.tree(types)?;
            }
            mark => {
                assert_eq!(mark, marks::COVER);
                Hash::decode(&mut self.r)?;
                self.r.list(64, Hash::decode)?;
                self.r.uint::<usize>()?;
                let rollup = if self.r.flag()? {
                    Some(self.r.uint()?)
                } else {
                    self.r.list(1024, Reader::uint::<usize>).map(|_| None)?
                };
                let types = schema.types_at(self.r.uint()?)?;
                match rollup {
                    Some(column) => self.rollup(types, column)?,
                    None => self.tree(types).map(|_| ())?,
                }
            }
        }
        self.found.spine.push(start..self.at());
        Ok(start..self.at())
    }

    fn tree(&mut self, types: &[Type]) -> Result<Range<usize>, Malformed> {
        let start = self.at();
        match self.r.byte()? {
            marks::CLOSED => self.closed(types)?,
            marks::LEAF => self.leaf(types)?,
            mark => {
                assert_eq!(mark, marks::BRANCH);
                let children = [self.tree(types)?, self.tree(types)?];
                self.found.siblings.push(children);
            }
        }
        self.found.subtrees.push(start..self.at());
        Ok(start..self.at())
    }

    fn closed(&mut self, types: &[Type]) -> Result<(), Malformed> {
        Hash::decode(&mut self.r)?;
        self.summary(types).map(drop)
    }

    fn summary(&mut self, types: &[Type]) -> Result<Summary, Malformed> {
        let (start, summary) = (self.at(), Summary::decode(types, &mut self.r)?);
        self.found.summaries.push((start..self.at(), types.to_vec()));
        Ok(summary)
    }

    fn leaf(&mut self, types: &[Type]) -> Result<(), Malformed> {
        self.r.take(16)?;
        let (start, rows) = (self.at(), usize::from(self.r.byte()?));
        for ty in types {
            let opening = usize::from(self.r.byte()?);
            let nulls = self.r.take(if opening & 0x80 == 0 { 0 } else { rows.div_ceil(8) })?;
            let (values, figure) = (
                rows - nulls.iter().map(|byte| byte.count_ones() as usize).sum::<usize>(),
                opening & 0x7f,
            );
            let width = match ty.is_bytes() {
                _ if values == 0 => 0,
                false => self.r.int::<i64>().map(|_| figure)?,
                true => {
                    (0..figure).try_for_each(|_| self.r.bytes().map(drop))?;
                    if figure == values { 0 } else { figure.next_power_of_two().ilog2() as usize }
                }
            };
            self.r.take((values * width).div_ceil(8))?;
        }
        self.found.leaves.push((start..self.at(), types.to_vec()));
        Ok(())
    }

    fn rollup(&mut self, types: &[Type], column: usize) -> Result<(), Malformed> {
        self.r.take(16)?;
        let (start, count) = (self.at(), self.r.uint::<usize>()?);
        let (count_at, mut groups) = (start..self.at(), Vec::new());
        for _ in 0..count {
            let start = self.at();
            if matches!(self.summary(types)?.columns[column].bounds, Bounds::Bytes(min, _) if min.is_cut())
            {
                self.r.bytes()?;
            }
            groups.push(start..self.at());
        }
        self.found.rollups.push((count_at, groups));
        Ok(())
    }
}
