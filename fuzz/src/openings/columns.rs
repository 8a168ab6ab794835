//! The ways to open trees in columns, which follow all of those. It reads their stored form afresh.

use std::ops::Range;

use sworn_engine::Sealed;
use sworn_query::RollupColumns;
use sworn_types::Type;
use sworn_types::codec::{Reader, Writer};
use sworn_verify::columns::{halves, read_strand, write_strand};
use sworn_verify::wire::marks;
use sworn_verify::{Address, Body, Commitment, Cover, CoverKind, Hash, Seed};

use super::{Node, Way};
use crate::hashes;

pub(super) fn top(sealed: Sealed<'_>, address: Address) -> Vec<u8> {
    let schema = &sealed.state.schema;
    let root = sealed.node(address).unwrap().commitment(address, schema).unwrap();
    Way::new(marks::COLUMNS, |w| open_top(&root, schema.types(), w), Vec::new()).0
}

fn open_top(root: &Commitment, types: &[Type], w: &mut Writer) {
    root.open_top(types, &Vec::from_iter(0..types.len()), w);
}

fn or_closed(ways: impl IntoIterator<Item = Way>) -> Node {
    Node(ways.into_iter().chain([Way(vec![marks::CLOSED], Vec::new())]).collect())
}

pub(super) fn spine(sealed: Sealed<'_>, address: Address) -> Node {
    let (schema, node) = (&sealed.state.schema, sealed.node(address).unwrap());
    let mut w = Writer(vec![marks::OPEN]);
    w.option(node.covers_hash().as_ref(), Hash::encode);
    let below = match &node.body {
        Body::Block(header, root) => {
            header.encode(&mut w);
            root.hash.encode(&mut w);
            vec![Tree::read(sealed, address, None).root(schema.types_at(header.schema).unwrap())]
        }
        Body::Children(children) => {
            children.iter().for_each(|it| w.uint(it.as_ref().map_or(0, |it| it.summary.rows)));
            for (id, &ty) in schema.types().iter().enumerate() {
                node.body
                    .parts()
                    .for_each(|it| write_strand(&it.strand(id), ty, it.summary.rows, &mut w));
            }
            let present =
                address.children().into_iter().zip(children).filter(|(_, it)| it.is_some());
            present.map(|(half, _)| spine(sealed, half)).collect()
        }
    };

    let mut ways = vec![Way(w.0, below)];
    let again = or_closed(ways.clone());
    for (place, cover) in node.covers.iter().enumerate().filter(|(_, cover)| cover.is_built()) {
        let mut others = Vec::from_iter(node.covers.iter().map(hashes::cover));
        others.remove(place);
        let mut w = Writer::default();
        node.body.commitment(schema).unwrap().hash.encode(&mut w);
        w.list(&others, Hash::encode);
        w.size(place);
        hashes::cover_header(cover, &mut w);
        let root = open_cover(sealed, address, cover, &mut w);
        if matches!(cover.kind, CoverKind::Sorted(_)) {
            ways.push(Way::new(
                marks::LOCATE,
                |it| it.raw(&w.0),
                vec![root.clone(), again.clone()],
            ));
        }
        ways.push(Way::new(marks::COVER, |it| it.raw(&w.0), vec![root]));
    }
    or_closed(ways)
}

/// Writes what is described of a cover's columns, and their top.
fn open_cover(sealed: Sealed<'_>, address: Address, cover: &Cover, w: &mut Writer) -> Node {
    let (schema, tree) = (&sealed.state.schema, Tree::read(sealed, address, Some(&cover.kind)));
    let (all, trailer) =
        (schema.types_at(cover.schema).unwrap(), &tree.bytes[tree.section(tree.columns).0..]);
    let r = &mut Reader::new(trailer);
    let types = match &cover.kind {
        CoverKind::Sorted(sorting) => {
            sorting.ids(all.len()).into_iter().map(|id| all[id]).collect()
        }
        CoverKind::Rollup(hash) => {
            let bound = sealed.state.layout.rollup(hash).unwrap().rollup.bind(schema).unwrap();
            RollupColumns::decode(&bound, r).unwrap().types().to_vec()
        }
        CoverKind::Tree(_) | CoverKind::Groups(_) => unreachable!(),
    };
    w.raw(&trailer[..trailer.len() - r.rest().len()]);
    let mut root = Commitment::decode(&types, r).unwrap();
    root.rest = types[1..].iter().map(|_| Hash::decode(r).unwrap()).collect();
    open_top(&root, &types, w);
    tree.root(&types)
}

struct Tree {
    bytes: Vec<u8>,
    rows: usize,
    leaf_rows: usize,
    columns: usize,
}

fn number(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize
}

impl Tree {
    fn read(sealed: Sealed<'_>, address: Address, cover: Option<&CoverKind>) -> Self {
        let blob = sealed.blob(address, cover).unwrap();
        let bytes = blob.read(0..blob.size()).unwrap();
        let [rows, leaf_rows, columns] = [37, 41, 45].map(|at| number(&bytes, at));
        Self { bytes, rows, leaf_rows, columns }
    }

    fn leaves(&self) -> usize {
        self.rows.div_ceil(self.leaf_rows)
    }

    /// Where a column starts, and the width of its records.
    fn section(&self, place: usize) -> (usize, usize) {
        let at = 49 + 5 * place;
        (number(&self.bytes, at), self.bytes.get(at + 4).map_or(0, |&width| width.into()))
    }

    fn root(&self, types: &[Type]) -> Node {
        self.node(0..self.leaves(), 0, types)
    }

    fn node(&self, leaves: Range<usize>, branch: usize, types: &[Type]) -> Node {
        let Some([left, right]) = halves(&leaves) else {
            // With all its pages, then without each in turn.
            let lacking = [None].into_iter().chain((0..self.columns).map(Some));
            return or_closed(lacking.map(|lacking| self.leaf(leaves.start, lacking)));
        };
        let rows = [&left, &right]
            .map(|it| (self.rows.min(it.end * self.leaf_rows) - it.start * self.leaf_rows) as u64);
        let mut w = Writer(vec![marks::BRANCH]);
        rows.into_iter().for_each(|rows| w.uint(rows));
        for (place, &ty) in types.iter().enumerate() {
            let (start, width) = self.section(place);
            let r = &mut Reader::new(&self.bytes[start + branch * width..]);
            rows.into_iter().for_each(|rows| {
                write_strand(&read_strand(ty, rows, r).unwrap(), ty, rows, &mut w)
            });
        }
        let after = branch + left.len();
        or_closed([Way(
            w.0,
            vec![self.node(left, branch + 1, types), self.node(right, after, types)],
        )])
    }

    fn leaf(&self, leaf: usize, lacking: Option<usize>) -> Way {
        let (seed, branches) = (Seed(*self.bytes[1..].first_chunk().unwrap()), self.leaves() - 1);
        let mut w = Writer(vec![marks::LEAF]);
        for place in 0..self.columns {
            let (start, width) = self.section(place);
            let (offsets, first) = (start + branches * width, start + branches * (width + 4));
            let edge = |leaf: usize| match leaf {
                0 => first,
                _ if leaf > branches => self.section(place + 1).0,
                _ => first + number(&self.bytes, offsets + 4 * (leaf - 1)),
            };
            w.option((lacking != Some(place)).then_some(&()), |(), w| {
                w.raw(&hashes::salt(seed, (place * self.leaves() + leaf) as u32));
                w.bytes(&self.bytes[edge(leaf)..edge(leaf + 1)]);
            });
        }
        Way(w.0, Vec::new())
    }
}
