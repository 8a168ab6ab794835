//! Checking a cover by building it again from the rows under it, at once or afterwards.

use sworn_types::codec::Reader;
use sworn_verify::{Address, Cover, CoverKind, Hash, Rejection, Seed, SpineNode, State};

use super::receive::{CopyError, require};
use crate::build::build_cover;
use crate::covers::rollups::{Roller, evaluate};
use crate::covers::{levels, sorted};
use crate::rows::Rows;
use crate::source::Sealed;
use crate::storage::{Life, Storage};
use crate::tree::{Shape, StorageError, UNCHECKED};

/// When a copy's covers are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covers {
    /// Before the copy is accepted.
    Now,
    /// By [`Checked::at`], so that a large one does not hold up the rows behind it. Until then
    /// no proof uses them.
    Later,
}

/// A cover whose check was put off, and has now passed.
#[derive(Debug)]
pub struct Checked {
    address: Address,
    kind: CoverKind,
    /// Tells the unchecked cover from any that has replaced it since.
    stamp: u64,
    blob: Vec<u8>,
}

impl Checked {
    /// Checks each unchecked cover of the node at `address`.
    pub fn at(sealed: Sealed<'_>, address: Address) -> Result<Vec<Self>, CopyError> {
        let (node, mut checked) = (sealed.node(address)?, Vec::new());
        for cover in node
            .covers
            .iter()
            .filter(|it| it.is_built() && !matches!(it.kind, CoverKind::Groups(_)))
        {
            let stored = sealed
                .source
                .blob(address, Some(&cover.kind))?
                .ok_or(StorageError::Missing("tree"))?;
            if stored.value.read(0..1)? == [UNCHECKED] {
                let blob = rebuild(
                    sealed,
                    (address, &node),
                    cover,
                    &stored.value.read(1..stored.value.size())?,
                )?;
                checked.push(Self { address, kind: cover.kind.clone(), stamp: stored.stamp, blob });
            }
        }
        Ok(checked)
    }

    /// Stores the cover for proofs to use, unless a later copy has dropped or replaced it.
    pub fn store(self, state: &State, storage: &mut dyn Storage) -> Result<(), StorageError> {
        let Self { address, kind, stamp, blob } = self;
        if storage.blob(address, Some(&kind))?.is_some_and(|stored| stored.stamp == stamp) {
            storage.stamp(stamp);
            storage.put_blob(address, Some(&kind), blob, Life::of(address, state))?;
        }
        Ok(())
    }
}

/// The stored form of the cover in `frame`, if the rows under it, which are checked, do give it.
pub(super) fn rebuild(
    sealed: Sealed<'_>,
    (address, node): (Address, &SpineNode),
    cover: &Cover,
    frame: &[u8],
) -> Result<Vec<u8>, CopyError> {
    const WRONG: Rejection = Rejection::Inconsistent("cover");
    let (root, blob) = Reader::whole(frame, |r| {
        let seed = Seed(r.array()?);
        if !matches!(cover.kind, CoverKind::Tree(_)) {
            return Ok(in_columns(sealed, (address, node), cover, seed)
                .map_err(blame(WRONG))?
                .ok_or(WRONG)?);
        }
        let shape = Shape::parse(r.bytes()?.to_vec())?;
        require(shape.rows() as u64 == node.body.rows(), WRONG)?;
        let positions: Vec<u32> = (0..shape.rows()).map(|_| r.uint()).collect::<Result<_, _>>()?;
        let rows = Rows::under(sealed.state, sealed.source, address).map_err(blame(WRONG))?;
        let mut sorted = positions.clone();
        sorted.sort_unstable();
        require(sorted == rows.positions()?, WRONG)?;
        let built =
            build_cover(&rows, &positions, &shape, cover.schema, seed).map_err(blame(WRONG))?;
        Ok::<_, CopyError>((built.root.hash, built.blob))
    })?;
    require(root == cover.root, WRONG).map(|()| blob)
}

fn in_columns(
    sealed: Sealed<'_>,
    (address, node): (Address, &SpineNode),
    cover: &Cover,
    seed: Seed,
) -> Result<Option<(Hash, Vec<u8>)>, StorageError> {
    let State { schema, layout, .. } = sealed.state;
    match &cover.kind {
        CoverKind::Sorted(sorting) if address.level <= levels(layout)[1] => {
            sorted::build(&sealed.blocks_under(address)?, (schema, cover.schema), sorting, seed)
        }
        CoverKind::Rollup(hash) => {
            let schema = schema.at(cover.schema)?;
            let Some(roller) = layout.rollup(hash).and_then(|it| Roller::new(it, schema)) else {
                return Ok(None);
            };
            let inputs = roller.inputs(sealed, (address, node), None)?.unwrap_or_default();
            roller.seal(&evaluate(&[&roller], &inputs, |it| it.max_groups())?[0], seed)
        }
        _ => Ok(None),
    }
}

/// Stored rows were checked, so if they cannot be read as the copy says, the copy is at fault.
pub(super) fn blame(rejection: Rejection) -> impl FnOnce(StorageError) -> CopyError {
    |error| if matches!(error, StorageError::Damaged(_)) { rejection.into() } else { error.into() }
}
