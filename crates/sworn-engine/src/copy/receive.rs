//! The mirror's half of a copy, which trusts neither its upstream nor the publisher's trees.

use sworn_proof::log::Checkpoint;
use sworn_proof::tree::{Rows, Shape, build_block, build_cover, unpack_block};
use sworn_proof::{
    Address, BlockHeader, Body, Claim, Commitment, Cover, CoverKind, Hash, Head, PublicKey,
    Rejection, Sealed, Seed, SpineNode, State, StorageError,
};
use sworn_query::Batch;
use sworn_query::codec::{Malformed, Reader};
use sworn_query::schema::{SEQ, same_name};

use super::{ENTRIES_PER_FRAME, VERSION};
use crate::blocks::in_seq_order;
use crate::rollups::Merger;
use crate::sealer::append_entry;
use crate::storage::{Life, Storage};

/// What a copy brought.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Received {
    /// A newer state or heartbeat. The head must be committed together with the storage.
    Newer(Head),
    /// Nothing that the mirror did not have.
    Nothing,
}

/// Why a copy was abandoned.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum CopyError {
    #[error("the copy is rejected: {0}")]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl From<Malformed> for CopyError {
    fn from(malformed: Malformed) -> Self {
        Self::Rejected(malformed.into())
    }
}

type Frames<'a> = &'a mut dyn FnMut() -> Result<Vec<u8>, StorageError>;

/// Checks a copy of the stream called `name` and puts it in `storage`, which holds the state
/// that `held` claims. After an error, the storage must be rolled back.
pub fn receive(
    name: &str,
    key: &PublicKey,
    held: Option<&Claim>,
    storage: &mut dyn Storage,
    next: Frames<'_>,
) -> Result<Received, CopyError> {
    let head =
        Reader::whole(&next()?, |r| r.version("copy", VERSION).and_then(|()| Head::decode(r)))?;
    let claim = head.verify(key)?;
    let (state, size) = (&claim.state, claim.checkpoint.size);
    if !same_name(&state.name, name) {
        return Err(
            Rejection::OtherStream { wanted: name.to_owned(), found: state.name.clone() }.into()
        );
    } else if held.is_some_and(|held| held.state.origin != state.origin) {
        return Err(Rejection::Replaced.into());
    }

    storage.stamp(size);
    let since = held.map_or(0, |held| held.checkpoint.size);
    for start in (since..size).step_by(ENTRIES_PER_FRAME) {
        let frame = next()?;
        Reader::whole(&frame, |r| {
            (start..size).take(ENTRIES_PER_FRAME).try_for_each(|entry| {
                Ok::<_, CopyError>(append_entry(storage, entry, Hash::decode(r)?)?)
            })
        })?;
    }
    if Checkpoint::at(size, storage)? != claim.checkpoint {
        return Err(Rejection::Forked(since).into());
    }
    if let Some(held) = held {
        if size <= since {
            return Ok(if size == since && claim.as_of > held.as_of {
                Received::Newer(head)
            } else {
                Received::Nothing
            });
        } else if !continues(&held.state, state) {
            return Err(Rejection::Rewritten.into());
        }
    }
    if let Some(root) = &state.root {
        Receiver { state, held: held.map(|held| &held.state), storage, next }
            .node(root.address, &root.commitment)?;
    }
    Ok(Received::Newer(head))
}

/// Whether `new` leaves room for all that `old` had.
fn continues(old: &State, new: &State) -> bool {
    let level = |state: &State| state.root.as_ref().map(|root| root.address.level);
    new.schema.extends(&old.schema)
        && new.layout.block_rows == old.layout.block_rows
        && new.rows.end >= old.rows.end
        && level(new) >= level(old)
}

fn require(holds: bool, rejection: Rejection) -> Result<(), CopyError> {
    holds.then_some(()).ok_or(rejection.into())
}

struct Receiver<'a> {
    state: &'a State,
    held: Option<&'a State>,
    storage: &'a mut dyn Storage,
    next: Frames<'a>,
}

impl Receiver<'_> {
    /// Takes the node at `address`, whose parent has been checked and commits to `expected`.
    fn node(&mut self, address: Address, expected: &Commitment) -> Result<(), CopyError> {
        let schema = &self.state.schema;
        let held = self
            .held
            .map(|state| Sealed { state, source: self.storage }.find_node(address))
            .transpose()?
            .flatten();
        let frame = (self.next)()?;
        if frame.is_empty() {
            // Only a block's node reads the same under a newer schema.
            let held = held.filter(|_| {
                address.level == 0 || self.held.is_some_and(|held| held.schema == *schema)
            });
            return require(
                held.map(|held| held.commitment(address, schema)).transpose()?.as_ref()
                    == Some(expected),
                Rejection::WrongRoot,
            );
        }
        let node = Reader::whole(&frame, |r| SpineNode::decode(address, schema, r))?;
        require(node.commitment(address, schema)? == *expected, Rejection::WrongRoot)?;

        match &node.body {
            Body::Block(header, root) => self.block(address, header, root, held.as_ref())?,
            Body::Children(children) => {
                for (child, address) in children.iter().zip(address.children()) {
                    match child {
                        Some(child) => self.node(address, child)?,
                        None => require(!self.holds_rows_under(address), Rejection::Rewritten)?,
                    }
                }
            }
        }

        // Rows are only ever added, so a node with as many as before has the same ones.
        let kept = held
            .as_ref()
            .filter(|held| held.body.rows() == expected.summary.rows)
            .map_or(&[][..], |held| &held.covers);
        for cover in held
            .iter()
            .flat_map(|held| &held.covers)
            .filter(|cover| node.cover(&cover.kind).is_none())
        {
            self.storage.remove_cover(address, &cover.kind)?;
        }
        for cover in &node.covers {
            require(node.cover(&cover.kind) == Some(cover), Rejection::Inconsistent("cover"))?;
            match (self.next)()?.as_slice() {
                [] => require(kept.contains(cover), Rejection::Inconsistent("cover"))?,
                frame => self.cover(address, &node.body, cover, frame)?,
            }
        }
        Ok(self.storage.put_node(address, frame)?)
    }

    fn holds_rows_under(&self, address: Address) -> bool {
        self.held.is_some_and(|held| {
            address.blocks().start < held.rows.end.div_ceil(held.layout.block_rows.into())
        })
    }

    fn block(
        &mut self,
        address: Address,
        header: &BlockHeader,
        root: &Commitment,
        held: Option<&SpineNode>,
    ) -> Result<(), CopyError> {
        const WRONG: Rejection = Rejection::Inconsistent("block");
        let (state, frame) = (self.state, (self.next)()?);
        if frame.is_empty() {
            return require(
                held.is_some_and(|held| held.body == Body::Block(*header, root.clone())),
                WRONG,
            );
        }
        let r = &mut Reader::new(&frame);
        let (seed, shape) = (Seed(r.array()?), Shape::parse(r.bytes()?.to_vec())?);
        require(shape.rows() <= state.layout.block_rows as usize, WRONG)?;
        let rows = unpack_block(r.rest(), &shape, state.schema.types_at(header.schema)?)?;
        let built = build_block(&rows, &shape, &state.schema, header.schema, seed)?;
        require(built.root == *root, WRONG)?;

        let rows = in_seq_order(&rows);
        let first = address.index.saturating_mul(state.layout.block_rows.into());
        let owned = first..first.saturating_add(state.layout.block_rows.into()).min(state.rows.end);
        let numbers = &rows.columns()[SEQ];
        require(
            (0..rows.rows()).map(|row| numbers.word(row)).eq(owned.map(|seq| Some(seq as i64))),
            WRONG,
        )?;
        if held.is_some() {
            let before = Rows::under(state, self.storage, address)?
                .all(header.schema)
                .map_err(blame(Rejection::Rewritten))?;
            require(starts_with(&rows, &in_seq_order(&before)), Rejection::Rewritten)?;
        }
        Ok(self.storage.put_blob(address, None, built.blob, Life::of(address, state))?)
    }

    /// Builds a cover again from the rows under it, which have all been checked.
    fn cover(
        &mut self,
        address: Address,
        body: &Body,
        cover: &Cover,
        frame: &[u8],
    ) -> Result<(), CopyError> {
        const WRONG: Rejection = Rejection::Inconsistent("cover");
        let (root, blob) = Reader::whole(frame, |r| {
            let seed = Seed(r.array()?);
            if let CoverKind::Rollup(column) = cover.kind {
                let sealed = Sealed { state: self.state, source: self.storage };
                let merger = Merger { sealed, column, version: cover.schema, reads_rows: true };
                return Ok(merger
                    .roll_up(address, body)
                    .map_err(blame(WRONG))?
                    .ok_or(WRONG)?
                    .seal(seed));
            }
            let shape = Shape::parse(r.bytes()?.to_vec())?;
            require(shape.rows() as u64 == body.rows(), WRONG)?;
            let positions: Vec<u32> =
                (0..shape.rows()).map(|_| r.uint()).collect::<Result<_, _>>()?;
            let rows = Rows::under(self.state, self.storage, address).map_err(blame(WRONG))?;
            let mut sorted = positions.clone();
            sorted.sort_unstable();
            require(sorted == rows.positions()?, WRONG)?;
            let built =
                build_cover(&rows, &positions, &shape, cover.schema, seed).map_err(blame(WRONG))?;
            Ok::<_, CopyError>((built.root.hash, built.blob))
        })?;
        require(root == cover.root, WRONG)?;
        Ok(self.storage.put_blob(
            address,
            Some(&cover.kind),
            blob,
            Life::of(address, self.state),
        )?)
    }
}

/// Stored rows were checked, so if they cannot be read as the copy says, the copy is at fault.
fn blame(rejection: Rejection) -> impl FnOnce(StorageError) -> CopyError {
    |error| if matches!(error, StorageError::Damaged(_)) { rejection.into() } else { error.into() }
}

fn starts_with(rows: &Batch, start: &Batch) -> bool {
    start.rows() <= rows.rows()
        && rows
            .columns()
            .iter()
            .zip(start.columns())
            .all(|(new, old)| (0..start.rows()).all(|row| new.cell(row) == old.cell(row)))
}
