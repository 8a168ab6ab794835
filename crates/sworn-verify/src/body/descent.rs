//! Going down from a signed root, frame by frame.
//!
//! Nothing here knows the query. Each frame is about the next node that is still owed, and must
//! hash to what that node's parent committed to. So whatever comes out is the stream's own, and once
//! nothing is owed, each row has been accounted for exactly once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use sworn_query::{BoundRollup, RollupColumns, Unjustified};
use sworn_types::codec::{Malformed, Reader};
use sworn_types::summary::ColumnSummary;
use sworn_types::{Column, Outline, Type};

use super::rows::{self, Pieces, other_covers};
use crate::columns::{Strand, branch_hash, page_hash, read_strand, read_top};
use crate::hash::{Commitment, Hash, NO_SUCH_ROWS, Salt};
use crate::page;
use crate::rejection::Rejection;
use crate::spine::{Address, BlockHeader, Body, Cover, CoverKind, covers_hash};
use crate::state::State;
use crate::wire::marks;

const UNKNOWN_MARK: Malformed = Malformed::Invalid("node");

/// One log's way down.
pub(super) struct Descent<'a> {
    state: &'a State,
    /// The next is last.
    owed: Vec<Node>,
    /// The last node whose rows were located. None under it can be again, so every proof ends.
    located: Option<Address>,
    rollups: BTreeMap<Hash, Arc<BoundRollup>>,
    /// If they are wanted, each summary that was read: the bytes left after its hash, its type and its rows.
    pub(super) summaries: Option<Vec<(usize, Type, u64)>>,
}

/// A node that a parent has committed to.
#[derive(Clone)]
pub(super) struct Node {
    /// Of just these `columns`, in their types of today.
    pub(super) commitment: Commitment,
    pub(super) columns: Arc<Columns>,
    /// Absent within a block or a cover.
    pub(super) address: Option<Address>,
}

/// The columns that a proof follows down one tree.
pub(super) struct Columns {
    /// In order.
    pub(super) ids: Vec<usize>,
    types: Vec<Type>,
    /// As the tree has them. It lacks any that came later, which are null.
    pub(super) sealed: Vec<Type>,
}

/// What a frame came to.
pub(super) enum Step<'f> {
    /// Other nodes are owed in its place.
    Opened,
    Closed(Node),
    /// The nodes up to the next one of the spine are those of this block,
    Block(Address),
    /// or of a cover of this node, which comes again afterwards if the cover only locates rows.
    Cover {
        of: Node,
        kind: CoverKind,
        rollup: Option<(Arc<BoundRollup>, RollupColumns)>,
        locates: bool,
    },
    /// Its pages are yet to be checked.
    Leaf(Leaf),
    Rows(Pieces<'f>),
}

/// A leaf, and where its pages are in its frame.
pub(super) struct Leaf {
    pub(super) node: Node,
    /// Each with the place of its column.
    pub(super) pages: Vec<(usize, Salt, Range<usize>)>,
}

impl<'a> Descent<'a> {
    pub(super) fn new(state: &'a State) -> Self {
        let types = state.schema.types();
        let columns = Columns::new((0..types.len()).collect(), types, types);
        let root = state.root.iter().map(|root| Node {
            commitment: root.commitment.clone(),
            columns: Arc::clone(&columns),
            address: Some(root.address),
        });
        Self {
            state,
            owed: root.collect(),
            located: None,
            rollups: BTreeMap::new(),
            summaries: None,
        }
    }

    /// The nodes that no frame has been about yet.
    pub(super) fn owed(&self) -> &[Node] {
        &self.owed
    }

    /// Checks the next frame.
    pub(super) fn step<'f>(&mut self, frame: &'f [u8]) -> Result<Step<'f>, Rejection> {
        let node = self.owed.pop().ok_or(Malformed::Trailing)?;
        Reader::whole(frame, |r| match (r.byte()?, node.address) {
            (marks::CLOSED, _) => Ok(Step::Closed(node)),
            (marks::COLUMNS, Some(_)) => self.columns(node, r),
            (marks::OPEN, Some(address @ Address { level: 0, .. })) => {
                self.block(address, &node, r)
            }
            (marks::OPEN, Some(address)) => {
                let covers = r.option(Hash::decode)?;
                self.halves(&node, |body| address.hash(&body, covers.as_ref()), r)
            }
            (marks::BRANCH, None) => self.halves(&node, |hash| hash, r),
            (marks::BRANCH, Some(address @ Address { level: 1.., .. })) => {
                self.halves_in_rows(address, &node, r)
            }
            (mark @ (marks::COVER | marks::LOCATE), Some(address)) => {
                self.cover(address, node, mark == marks::LOCATE, r)
            }
            (marks::LEAF, None) => {
                let mut pages = Vec::new();
                for place in 0..node.columns.sealed.len() {
                    if let Some((salt, page)) = r.option(|r| Ok((r.array()?, r.bytes()?)))? {
                        let end = frame.len() - r.rest().len();
                        pages.push((place, salt, end - page.len()..end));
                    }
                }
                Ok(Step::Leaf(Leaf { node, pages }))
            }
            (marks::ROWS, Some(address)) => {
                let body = r.take(r.rest().len())?;
                rows::authenticate(body, (address, &node.commitment), &self.state.schema)
                    .map(Step::Rows)
            }
            _ => Err(UNKNOWN_MARK.into()),
        })
    }

    fn strand(&mut self, ty: Type, rows: u64, r: &mut Reader<'_>) -> Result<Strand, Malformed> {
        let left = r.rest().len().saturating_sub(size_of::<Hash>());
        self.summaries.iter_mut().for_each(|summaries| summaries.push((left, ty, rows)));
        read_strand(ty, rows, r)
    }

    fn columns<'f>(&mut self, root: Node, r: &mut Reader<'_>) -> Result<Step<'f>, Rejection> {
        let types = self.state.schema.types();
        let (ids, commitment, top) =
            read_top(types, r, &mut |ty, rows, r| self.strand(ty, rows, r))?;
        require(top == root.commitment.hash && commitment.summary.rows == root.rows())?;
        self.owed.push(Node { commitment, columns: Columns::new(ids, types, types), ..root });
        Ok(Step::Opened)
    }

    /// The first column's hash has more in it than its halves, which `finish` adds.
    fn halves<'f>(
        &mut self,
        node: &Node,
        finish: impl Fn(Hash) -> Hash,
        r: &mut Reader<'_>,
    ) -> Result<Step<'f>, Rejection> {
        let (rows, Columns { types, sealed, .. }): ([u64; 2], _) =
            ([r.uint()?, r.uint()?], &*node.columns);
        require(rows[0].checked_add(rows[1]) == Some(node.rows()))?;

        let mut halves = [Vec::new(), Vec::new()];
        for (place, &ty) in sealed.iter().enumerate() {
            let record = r.rest();
            for (half, rows) in halves.iter_mut().zip(rows).filter(|(_, rows)| *rows > 0) {
                half.push(self.strand(ty, rows, r)?);
            }
            let hash = branch_hash(rows, &record[..record.len() - r.rest().len()]);
            require(
                *node.commitment.hash_of(place) == if place == 0 { finish(hash) } else { hash },
            )?;
        }
        for (side, strands) in
            halves.into_iter().enumerate().rev().filter(|(side, _)| rows[*side] > 0)
        {
            let mut commitment = Commitment::of_strands(rows[side], strands);
            commitment.summary = commitment.summary.widen(sealed, types).ok_or(NO_SUCH_ROWS)?;
            let address = node.address.map(|address| address.children()[side]);
            self.owed.push(Node { commitment, columns: Arc::clone(&node.columns), address });
        }
        Ok(Step::Opened)
    }

    fn halves_in_rows<'f>(
        &mut self,
        address: Address,
        node: &Node,
        r: &mut Reader<'_>,
    ) -> Result<Step<'f>, Rejection> {
        let (covers, schema) = (r.option(Hash::decode)?, &self.state.schema);
        let mut half = || r.option(|r| Commitment::decode(schema.types(), r));
        let halves = [half()?, half()?];
        let body = Body::Children(halves.clone()).commitment(schema)?;
        require(
            address.hash(&body.hash, covers.as_ref()) == node.commitment.hash
                && body.summary.rows == node.rows(),
        )?;

        let columns =
            Columns::new((0..schema.types().len()).collect(), schema.types(), schema.types());
        for (half, address) in halves.into_iter().zip(address.children()).rev() {
            let node = |commitment| Node {
                commitment,
                columns: Arc::clone(&columns),
                address: Some(address),
            };
            self.owed.extend(half.map(node));
        }
        Ok(Step::Opened)
    }

    /// A block's other columns have the hashes of its tree's root.
    fn block<'f>(
        &mut self,
        address: Address,
        node: &Node,
        r: &mut Reader<'_>,
    ) -> Result<Step<'f>, Rejection> {
        let (covers, header, hash) =
            (r.option(Hash::decode)?, BlockHeader::decode(r)?, Hash::decode(r)?);
        require(address.hash(&header.hash(&hash), covers.as_ref()) == node.commitment.hash)?;
        // The state's own commitment has one hash over all its columns, and so never gets this far.
        let (schema, ids) = (&self.state.schema, node.columns.ids.clone());
        let columns = match header.schema == schema.version() {
            true => Arc::clone(&node.columns),
            false => Columns::new(ids, schema.types(), schema.types_at(header.schema)?),
        };
        self.owed.push(Node {
            commitment: Commitment { hash, ..node.commitment.clone() },
            columns,
            address: None,
        });
        Ok(Step::Block(address))
    }

    fn cover<'f>(
        &mut self,
        address: Address,
        of: Node,
        locates: bool,
        r: &mut Reader<'_>,
    ) -> Result<Step<'f>, Rejection> {
        let (body, (mut covers, place), schema) =
            (Hash::decode(r)?, other_covers(r)?, &self.state.schema);
        let (kind, version) = Cover::decode_header(schema, r)?;
        let sealed = schema.types_at(version)?;

        let (mut rollup, mut described) = (None, &[][..]);
        let (table, types): (Vec<usize>, Vec<Type>) = match &kind {
            CoverKind::Sorted(sorting) => {
                sorting.ids(sealed.len()).into_iter().map(|id| (id, sealed[id])).unzip()
            }
            CoverKind::Rollup(definition) if !locates => {
                let (bound, start) = (self.rollup(definition, sealed)?, r.rest());
                let columns = RollupColumns::decode(&bound, r)?;
                described = &start[..start.len() - r.rest().len()];
                rollup.insert((bound, columns)).1.types().iter().copied().enumerate().unzip()
            }
            _ => return Err(Malformed::Invalid("cover").into()),
        };
        let (places, mut commitment, top) =
            read_top(&types, r, &mut |ty, rows, r| self.strand(ty, rows, r))?;
        covers.insert(
            place,
            Cover { kind: kind.clone(), schema: version, root: Cover::root(described, &top) }
                .hash(),
        );
        require(address.hash(&body, Some(&covers_hash(&covers))) == of.commitment.hash)?;

        let mut ids = Vec::from_iter(places.iter().map(|&place| table[place]));
        let (columns, rows) = match (&kind, commitment.summary.columns[0]) {
            (CoverKind::Sorted(sorting), _) => {
                let later = of
                    .columns
                    .ids
                    .iter()
                    .filter(|&&id| id >= sealed.len() && sorting.columns.is_none());
                ids.extend(later);
                (Columns::new(ids, schema.types(), sealed), commitment.summary.rows.into())
            }
            (_, ColumnSummary { sum, .. }) => {
                (Columns::new(ids, &types, &types), sum.map_or(0, |sum| sum.mantissa))
            }
        };
        require(rows == i128::from(of.rows()))?;
        commitment.summary =
            commitment.summary.widen(&columns.sealed, &columns.types).ok_or(NO_SUCH_ROWS)?;

        if locates {
            let is_again =
                self.located.replace(address).is_some_and(|before| before.holds(address));
            (!is_again).then_some(()).ok_or(UNKNOWN_MARK)?;
            self.owed.push(of.clone());
        }
        self.owed.push(Node { commitment, columns, address: None });
        Ok(Step::Cover { of, kind, rollup, locates })
    }

    /// The signed definition that has this hash, if it means today what it did over `sealed` types.
    fn rollup(&mut self, hash: &Hash, sealed: &[Type]) -> Result<Arc<BoundRollup>, Rejection> {
        let bound = match self.rollups.entry(*hash) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let bound = self
                    .state
                    .layout
                    .rollup(hash)
                    .and_then(|it| it.rollup.bind(&self.state.schema).ok());
                place.insert(bound.ok_or(Unjustified::Misfit)?.into())
            }
        };
        Ok(bound.holds_for(sealed).then(|| Arc::clone(bound)).ok_or(Unjustified::Misfit)?)
    }
}

fn require(holds: bool) -> Result<(), Rejection> {
    holds.then_some(()).ok_or(Rejection::WrongRoot)
}

impl Columns {
    fn new(ids: Vec<usize>, types: &[Type], sealed: &[Type]) -> Arc<Self> {
        let [types, sealed] =
            [types, sealed].map(|all| ids.iter().filter_map(|&id| all.get(id).copied()).collect());
        Arc::new(Self { ids, types, sealed })
    }
}

impl Node {
    pub(super) fn rows(&self) -> u64 {
        self.commitment.summary.rows
    }

    pub(super) fn outline(&self) -> Outline<'_> {
        Outline { summary: &self.commitment.summary, ids: Some(&self.columns.ids), shared: None }
    }

    /// Checks that it has each of the columns that are `needed`.
    pub(super) fn require(&self, needed: &[usize]) -> Result<(), Unjustified> {
        let has = |id| self.columns.ids.binary_search(id).is_ok();
        needed.iter().all(has).then_some(()).ok_or(Unjustified::Column)
    }
}

impl Leaf {
    /// Checks each of its pages, which are in `frame`, and gives those that are `wanted`, by ID.
    pub(super) fn open(
        &self,
        frame: &[u8],
        wanted: &[usize],
    ) -> Result<BTreeMap<usize, Column>, Rejection> {
        let (Node { commitment, columns, .. }, mut opened) = (&self.node, BTreeMap::new());
        let rows =
            Some(self.node.rows() as usize).filter(|_| self.node.rows() <= page::MAX_ROWS as u64);
        let rows = rows.ok_or(Malformed::Invalid("leaf"))?;
        for (place, salt, span) in &self.pages {
            let (page, id) = (&frame[span.clone()], columns.ids[*place]);
            require(page_hash(salt, page) == *commitment.hash_of(*place))?;
            if wanted.contains(&id) {
                let column = page::decode(columns.sealed[*place], rows, page)?
                    .convert(columns.types[*place]);
                opened.insert(id, column.ok_or(Malformed::Invalid("page"))?);
            }
        }
        // With no page at all, nothing has shown that it is a leaf. Its outline is as true as ever.
        Ok(opened)
    }
}
