//! Authenticating a frame that is in rows, by computing what it hashes to.
//!
//! Nothing here knows the query. It holds one path of commitments at a time, and notes only
//! where each piece starts, so its memory stays in proportion to the bytes that it has read.

use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::{Schema, Summary, Type};

use super::groups;
use crate::hash::{Commitment, Hash, NO_SUCH_ROWS};
use crate::leaf;
use crate::rejection::Rejection;
use crate::spine::{self, Address, BlockHeader, Body, Cover, CoverKind, MAX_COVERS};
use crate::wire::{MAX_DEPTH, marks};

/// The pieces of a frame that hashes to its node's commitment, in order. Between them they hold
/// each of that node's rows exactly once.
pub(crate) struct Pieces<'a> {
    body: &'a [u8],
    /// Five bytes each, so that the list stays smaller than the body even while it grows.
    starts: Vec<(Piece, [u8; 4])>,
    /// The spine node of each closed node, block and cover among them, packed for the same reason.
    addresses: Writer,
}

/// What a reader placed at a piece will find.
#[derive(Clone, Copy, Debug)]
pub(super) enum Piece {
    /// The commitment of a closed spine node.
    Spine,
    /// A block's header. The pieces of its tree follow.
    Block,
    /// A cover's header. The pieces of its tree, or its roll-up, follow.
    Cover,
    /// The commitment of a closed node of the current tree.
    Closed,
    /// A leaf of the current tree.
    Leaf,
    /// The groups of the current cover.
    Rollup,
}

impl<'a> Pieces<'a> {
    pub(super) fn iter(&self) -> impl Iterator<Item = (Piece, Reader<'a>)> {
        self.starts.iter().map(|&(piece, start)| {
            (piece, Reader::new(&self.body[u32::from_ne_bytes(start) as usize..]))
        })
    }

    /// One for each [`Piece::Spine`], [`Piece::Block`] and [`Piece::Cover`].
    pub(super) fn addresses(&self) -> impl Iterator<Item = Address> {
        let mut r = Reader::new(&self.addresses.0);
        std::iter::from_fn(move || Some(Address { level: r.byte().ok()?, index: r.uint().ok()? }))
    }
}

/// Checks that `body` opens the node at `address`, which has this commitment.
pub(super) fn authenticate<'a>(
    body: &'a [u8],
    (address, node): (Address, &Commitment),
    schema: &Schema,
) -> Result<Pieces<'a>, Rejection> {
    let pieces = Pieces { body, starts: Vec::new(), addresses: Writer(Vec::new()) };
    let mut pass = Pass { schema, pieces };
    // A parent in columns may have given only some of the node's summary.
    let is_node = |found: Commitment| match node.summary.columns.len() == schema.types().len() {
        true => (found.hash, &found.summary) == (node.hash, &node.summary),
        false => (found.hash, found.summary.rows) == (node.hash, node.summary.rows),
    };
    match Reader::whole(body, |r| pass.spine(address, r))?.is_some_and(is_node) {
        true => Ok(pass.pieces),
        false => Err(Rejection::WrongRoot),
    }
}

const UNKNOWN_MARK: Malformed = Malformed::Invalid("node");

struct Pass<'a, 's> {
    schema: &'s Schema,
    pieces: Pieces<'a>,
}

impl Pass<'_, '_> {
    fn note(&mut self, piece: Piece, r: &Reader<'_>) {
        let start = (self.pieces.body.len() - r.rest().len()) as u32;
        self.pieces.starts.push((piece, start.to_ne_bytes()));
    }

    /// Notes a piece that begins the account of the rows under a spine node.
    fn note_at(&mut self, address: Address, piece: Piece, r: &Reader<'_>) {
        self.pieces.addresses.byte(address.level);
        self.pieces.addresses.uint(address.index);
        self.note(piece, r);
    }

    fn spine(
        &mut self,
        address: Address,
        r: &mut Reader<'_>,
    ) -> Result<Option<Commitment>, Malformed> {
        Ok(Some(match r.byte()? {
            marks::ABSENT => return Ok(None),
            marks::CLOSED => {
                self.note_at(address, Piece::Spine, r);
                Commitment::decode(self.schema.types(), r)?
            }
            marks::OPEN => {
                let covers = r.option(Hash::decode)?;
                let Commitment { hash, summary, .. } =
                    self.open(address, r)?.commitment(self.schema)?;
                Commitment { rest: Vec::new(), hash: address.hash(&hash, covers.as_ref()), summary }
            }
            marks::COVER => {
                let body = Hash::decode(r)?;
                let (mut covers, place) = other_covers(r)?;
                let Commitment { hash, summary, .. } = self.cover(address, r)?;
                covers.insert(place, hash);
                Commitment {
                    rest: Vec::new(),
                    hash: address.hash(&body, Some(&spine::covers_hash(&covers))),
                    summary,
                }
            }
            _ => return Err(UNKNOWN_MARK),
        }))
    }

    fn open(&mut self, address: Address, r: &mut Reader<'_>) -> Result<Body, Malformed> {
        if address.level > 0 {
            let [left, right] = address.children();
            return Ok(Body::Children([self.spine(left, r)?, self.spine(right, r)?]));
        }
        self.note_at(address, Piece::Block, r);
        let header = BlockHeader::decode(r)?;
        Ok(Body::Block(header, self.tree(self.schema.types_at(header.schema)?, 0, r)?))
    }

    /// The hash of a cover, and the summary of its rows under the newest schema.
    fn cover(&mut self, address: Address, r: &mut Reader<'_>) -> Result<Commitment, Malformed> {
        self.note_at(address, Piece::Cover, r);
        let (kind, version) = Cover::decode_header(self.schema, r)?;
        let types = self.schema.types_at(version)?;
        let Commitment { hash: root, summary, .. } = match kind {
            CoverKind::Tree(_) => self.tree(types, 0, r)?,
            CoverKind::Groups(column) => self.rollup(types, column, r)?,
            CoverKind::Sorted(_) | CoverKind::Rollup(_) => return Err(Malformed::Invalid("cover")),
        };
        Ok(Commitment {
            rest: Vec::new(),
            hash: Cover { kind, schema: version, root }.hash(),
            summary: spine::widen(summary, version, self.schema)?,
        })
    }

    fn tree(
        &mut self,
        types: &[Type],
        depth: usize,
        r: &mut Reader<'_>,
    ) -> Result<Commitment, Malformed> {
        match r.byte()? {
            marks::CLOSED => {
                self.note(Piece::Closed, r);
                Commitment::decode(types, r)
            }
            marks::LEAF => {
                let salt = r.array()?;
                self.note(Piece::Leaf, r);
                let (bytes, summary) = leaf::summarize(types, r)?;
                Ok(Commitment { rest: Vec::new(), hash: leaf::hash(&salt, bytes), summary })
            }
            marks::BRANCH if depth < MAX_DEPTH => {
                let (left, right) =
                    (self.tree(types, depth + 1, r)?, self.tree(types, depth + 1, r)?);
                Commitment::branch(&left, &right, types)
            }
            _ => Err(UNKNOWN_MARK),
        }
    }

    fn rollup(
        &mut self,
        types: &[Type],
        column: usize,
        r: &mut Reader<'_>,
    ) -> Result<Commitment, Malformed> {
        let salt = r.array()?;
        self.note(Piece::Rollup, r);
        let (start, mut total) = (r.rest(), None::<Summary>);
        for group in groups::read_groups(types, column, r)? {
            let (summary, _) = group?;
            total = Some(match total {
                Some(total) => total.merge(&summary, types).ok_or(NO_SUCH_ROWS)?,
                None => summary,
            });
        }
        let hash = groups::hash(&salt, &start[..start.len() - r.rest().len()]);
        Ok(Commitment { rest: Vec::new(), hash, summary: total.ok_or(NO_SUCH_ROWS)? })
    }
}

/// The hashes of a node's covers but one, and the place of that one.
pub(super) fn other_covers(r: &mut Reader<'_>) -> Result<(Vec<Hash>, usize), Malformed> {
    let (covers, place) = (r.list(MAX_COVERS - 1, Hash::decode)?, r.uint()?);
    (place <= covers.len()).then_some((covers, place)).ok_or(Malformed::Invalid("cover"))
}
