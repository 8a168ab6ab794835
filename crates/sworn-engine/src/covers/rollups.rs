//! Building roll-ups: the lowest from rows, and each above from those below it.
//!
//! A roll-up is just the answer to a query, so all are computed as a reader computes one.

use std::collections::BTreeMap;
use std::sync::Arc;

use sworn_query::{BoundRollup, Evaluation, RollupColumns};
use sworn_types::codec::{Reader, Writer};
use sworn_types::{Batch, Schema, Summary};
use sworn_verify::{
    Address, Author, Body, Commitment, Cover, CoverKind, Hash, RollupDefinition, Seed, SpineNode,
};

use super::{NewCover, Stretch, cover_seed, levels};
use crate::block::Block;
use crate::columns::{ColumnTree, Header, LEAF_ROWS, Section, read_root};
use crate::parallel;
use crate::source::Sealed;
use crate::tree::{Blob, INVALID, StorageError};

/// The most groups of one roll-up, the most of their aggregates, and the most memory for those.
const MAX_GROUPS: usize = 1 << 18;
const MAX_AGGREGATES: usize = 1 << 20;
const MAX_BYTES: usize = 192 << 20;
/// Larger roll-ups whose halves have next to no group in common are not merged any further.
pub(crate) const SMALL_GROUPS: usize = 4096;
/// An automatic roll-up is not tried above a node of this many rows that it was of no use to.
const FAIR_TRIAL_ROWS: u64 = 1 << 15;
/// Beyond a few groups, it needs this many rows for each. Minutes, or a key that comes in runs,
/// could otherwise take as much disk as the rows, though nobody has asked for them.
const UNASKED_ROWS_PER_GROUP: u64 = 64;
const FEW_GROUPS: u64 = 512;

/// One definition, in one version of the schema.
pub(crate) struct Roller<'a> {
    definition: &'a RollupDefinition,
    kind: CoverKind,
    schema: Schema,
    pub(crate) bound: BoundRollup,
}

/// A part of a node's rows.
#[derive(Clone)]
pub(crate) enum Input {
    Block(Arc<dyn Blob>),
    /// The roll-up of rows that have this summary.
    Rollup(Arc<ColumnTree>, Summary),
}

/// Covers that are not stored yet.
type Fresh = BTreeMap<(Address, CoverKind), NewCover>;

/// Builds those that a stretch lacks.
pub(super) fn lacking(stretch: &Stretch<'_>) -> Result<Vec<NewCover>, StorageError> {
    let (sealed, [low, top], mut fresh) = (stretch.sealed, stretch.levels(), Fresh::new());
    let mut rollers = Vec::from_iter(
        sealed
            .state
            .layout
            .rollups
            .iter()
            .filter_map(|it| Roller::new(it, sealed.state.schema.clone())),
    );
    rollers.sort_by(|a, b| a.kind.cmp(&b.kind));
    rollers.dedup_by(|a, b| a.kind == b.kind);

    for level in low..=top {
        let mut jobs = Vec::new();
        for (address, node) in stretch.nodes(level)? {
            let lacks = |roller: &&Roller<'_>| {
                !node.cover(&roller.kind).is_some_and(|cover| roller.is_current(cover))
            };
            let (lacking, rows) = (Vec::from_iter(rollers.iter().filter(lacks)), node.body.rows());
            if level == low && !lacking.is_empty() {
                // Each block is read once for all of them.
                let blocks = sealed.blocks_under(address)?.into_iter().map(Input::Block);
                jobs.push((address, rows, lacking, Some(blocks.collect())));
            } else if node.body.parts().count() == 2 {
                // A proof passes through a node with one half, to the roll-up of that.
                for roller in lacking {
                    jobs.push((
                        address,
                        rows,
                        vec![roller],
                        roller.inputs(sealed, (address, &node), Some(&fresh))?,
                    ));
                }
            }
        }
        let seed = stretch.seed;
        let made =
            parallel::map(jobs, |(address, rows, rollers, inputs): (_, _, _, Option<Vec<_>>)| {
                let (most, inputs) =
                    (|roller: &Roller<'_>| roller.most_groups(rows), inputs.unwrap_or_default());
                let covers = rollers.iter().zip(evaluate(&rollers, &inputs, most)?).map(
                    |(roller, found)| {
                        let (root, blob) = roller.judge(
                            &found,
                            (rows, &inputs),
                            cover_seed(seed, address, &roller.kind),
                        )?;
                        let cover = Cover {
                            kind: roller.kind.clone(),
                            schema: roller.schema.version(),
                            root,
                        };
                        Ok((
                            (address, roller.kind.clone()),
                            NewCover { address, cover, blob: blob.into(), rows },
                        ))
                    },
                );
                covers.collect::<Result<Vec<_>, StorageError>>()
            })?;
        fresh.extend(made.into_iter().flatten());
    }
    Ok(fresh.into_values().collect())
}

/// What each of `rollers` makes of the same inputs. It stops once it has more groups than its `most`.
pub(crate) fn evaluate<'r>(
    rollers: &[&'r Roller<'_>],
    inputs: &[Input],
    most: impl Fn(&Roller<'_>) -> usize,
) -> Result<Vec<Evaluation<'r>>, StorageError> {
    let mut evaluations =
        Vec::from_iter(rollers.iter().map(|roller| Evaluation::new(roller.bound.plan())));
    for input in inputs {
        let all = rollers.iter().copied().zip(&mut evaluations);
        add(
            all.filter(|(roller, found)| {
                found.groups() <= most(roller) && found.footprint() <= MAX_BYTES
            })
            .collect(),
            input,
        )?;
    }
    Ok(evaluations)
}

/// Adds one input to some evaluations.
pub(crate) fn add(
    mut evaluations: Vec<(&Roller<'_>, &mut Evaluation<'_>)>,
    input: &Input,
) -> Result<(), StorageError> {
    match (input, evaluations.first().map(|(roller, _)| &roller.schema)) {
        (_, None) => {}
        (Input::Block(blob), Some(schema)) => {
            let mut ids = Vec::from_iter(
                evaluations.iter().flat_map(|(roller, _)| roller.bound.plan().columns()),
            );
            ids.sort_unstable();
            ids.dedup();
            let rows = Block::open(Arc::clone(blob))?.read(schema, schema.version(), &ids)?;
            evaluations
                .iter_mut()
                .for_each(|(_, evaluation)| evaluation.add_wider_rows(&rows, &ids));
        }
        (Input::Rollup(tree, summary), _) => {
            for (Roller { bound, .. }, evaluation) in evaluations {
                let (columns, _) = describe(tree, bound)?;
                let fold = bound.plan().fold(summary.into(), bound, &columns).ok_or(INVALID)?;
                let leaves = tree.header.root().leaves;
                for start in leaves.clone().step_by(8) {
                    let cells = |&place: &usize| {
                        tree.cells(place, columns.types()[place], start..leaves.end.min(start + 8))
                    };
                    let groups =
                        Batch::new(fold.columns().iter().map(cells).collect::<Result<_, _>>()?);
                    evaluation.add_groups(&fold, &groups).or(Err(INVALID))?;
                }
            }
        }
    }
    Ok(())
}

/// The columns of a stored roll-up, and its root.
pub(crate) fn describe(
    tree: &ColumnTree,
    bound: &BoundRollup,
) -> Result<(RollupColumns, Commitment), StorageError> {
    Reader::whole(&tree.trailer()?, |r| {
        let columns = RollupColumns::decode(bound, r)?;
        Ok(read_root(columns.types(), r).map(|root| (columns, root))?)
    })
}

impl<'a> Roller<'a> {
    /// There is none if a change of some column's type has left the definition with no meaning.
    pub(crate) fn new(definition: &'a RollupDefinition, schema: Schema) -> Option<Self> {
        let bound = definition.rollup.bind(&schema).ok()?;
        Some(Self { definition, kind: CoverKind::Rollup(definition.hash()), schema, bound })
    }

    fn is_current(&self, cover: &Cover) -> bool {
        self.schema.types_at(cover.schema).is_ok_and(|types| self.bound.holds_for(types))
    }

    /// The most groups that it has on any node.
    pub(crate) fn max_groups(&self) -> usize {
        MAX_GROUPS.min(MAX_AGGREGATES / self.bound.width())
    }

    fn most_groups(&self, rows: u64) -> usize {
        let most =
            (self.max_groups() as u64).min(rows / u64::from(self.definition.rows_per_group.max(1)));
        match self.definition.author {
            Author::Automatic => most.min(FEW_GROUPS.max(rows / UNASKED_ROWS_PER_GROUP)) as usize,
            Author::Learned | Author::Declared(_) => most as usize,
        }
    }

    /// The largest parts that a node's rows are in. A publisher, which has `fresh` covers, gets none
    /// if the roll-up was abandoned below.
    pub(crate) fn inputs(
        &self,
        sealed: Sealed<'_>,
        (address, node): (Address, &SpineNode),
        fresh: Option<&Fresh>,
    ) -> Result<Option<Vec<Input>>, StorageError> {
        let (true, Body::Children(halves)) =
            (address.level > levels(&sealed.state.layout)[0], &node.body)
        else {
            return Ok(Some(sealed.blocks_under(address)?.into_iter().map(Input::Block).collect()));
        };
        let mut inputs = Vec::new();
        for (half, address) in halves.iter().zip(address.children()) {
            let Some(Commitment { summary, .. }) = half else { continue };
            let (node, new) =
                (sealed.node(address)?, fresh.and_then(|it| it.get(&(address, self.kind.clone()))));
            let cover = new
                .map(|new| &new.cover)
                .or(node.cover(&self.kind))
                .filter(|it| self.is_current(it));
            // The summary is of today's types, and so serves only a roll-up of those.
            let blob: Option<Arc<dyn Blob>> = match (cover, new) {
                (Some(cover), _) if cover.root == Cover::ABANDONED && fresh.is_some() => {
                    return Ok(None);
                }
                (cover, _)
                    if !cover.is_some_and(Cover::is_built)
                        || !self.bound.holds_for(sealed.state.schema.types()) =>
                {
                    None
                }
                (_, Some(new)) => Some(new.blob.clone()),
                (_, None) => Some(sealed.blob(address, Some(&self.kind))?),
            };
            match blob.map(ColumnTree::open_if_checked).transpose()?.flatten() {
                Some(tree) => inputs.push(Input::Rollup(tree.into(), summary.clone())),
                None => match self.inputs(sealed, (address, &node), fresh)? {
                    Some(below) => inputs.extend(below),
                    None => return Ok(None),
                },
            }
        }
        Ok(Some(inputs))
    }

    /// The root and the stored form of a node's roll-up, or the mark that says why it has none.
    fn judge(
        &self,
        found: &Evaluation<'_>,
        (rows, inputs): (u64, &[Input]),
        seed: Seed,
    ) -> Result<(Hash, Vec<u8>), StorageError> {
        let groups = found.groups();
        let is_disjoint = match inputs {
            [Input::Rollup(left, _), Input::Rollup(right, _)] => {
                let [left, right] = [left, right].map(|half| half.header.rows);
                groups > SMALL_GROUPS
                    && (left + right).saturating_sub(groups) < left.min(right) / 10
            }
            _ => false,
        };
        let is_sparse = groups > self.most_groups(rows);
        let was_tried = self.definition.author == Author::Automatic && rows >= FAIR_TRIAL_ROWS;
        let built = match is_sparse {
            true if groups <= self.max_groups() && !was_tried && !is_disjoint => {
                Some((Cover::SPARSE, Vec::new()))
            }
            false if !is_disjoint => self.seal(found, seed)?,
            _ => None,
        };
        Ok(built.unwrap_or((Cover::ABANDONED, Vec::new())))
    }

    /// The root and the stored form of what an evaluation found, if that can be a roll-up.
    pub(crate) fn seal(
        &self,
        found: &Evaluation<'_>,
        seed: Seed,
    ) -> Result<Option<(Hash, Vec<u8>)>, StorageError> {
        let is_whole =
            (1..=self.max_groups()).contains(&found.groups()) && found.footprint() <= MAX_BYTES;
        let Some((columns, table)) = is_whole.then(|| self.bound.tabulate(found)).flatten() else {
            return Ok(None);
        };
        let header = Header {
            schema: self.schema.version(),
            seed,
            rows: table.rows(),
            leaf_rows: LEAF_ROWS,
        };
        let section = |(place, column)| Section::encode((header, place), (column, 0), false);
        let sections =
            table.columns().iter().enumerate().map(section).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(header.cover(&sections, &Writer::collect(|w| columns.encode(&self.bound, w)))?))
    }
}
