//! The ways to open trees of rows.

use sworn_engine::{Rows, Sealed};
use sworn_types::codec::Writer;
use sworn_types::{Batch, Schema, Type};
use sworn_verify::wire::marks;
use sworn_verify::{Address, Body, Commitment, CoverKind, Hash, Seed, SpineNode};

use super::{Node, Way};
use crate::hashes;

fn or_closed(mut ways: Vec<Way>, commitment: &Commitment, types: &[Type]) -> Node {
    ways.push(Way::new(marks::CLOSED, |w| commitment.encode(types, w), Vec::new()));
    Node(ways)
}

pub(super) fn spine(sealed: Sealed<'_>, address: Address) -> Node {
    let schema = &sealed.state.schema;
    let Some(node) = sealed.find_node(address).unwrap() else {
        return Node(vec![Way(vec![marks::ABSENT], Vec::new())]);
    };
    // A stored node is its body and then its list of covers, which is one byte if it is empty.
    let bare = SpineNode { body: node.body.clone(), covers: Vec::new() };
    let mut body = Writer::collect(|w| bare.encode(schema, w).unwrap());
    body.pop();
    let (header, below) = match &node.body {
        Body::Block(header, root) => {
            let types = schema.types_at(header.schema).unwrap();
            let root_bytes = Writer::collect(|w| root.encode(types, w)).len();
            (&body[..body.len() - root_bytes], vec![tree(sealed, address, None)])
        }
        Body::Children(_) => (&[][..], address.children().map(|half| spine(sealed, half)).into()),
    };
    let covers = Vec::from_iter(node.covers.iter().map(hashes::cover));
    let all = (!covers.is_empty()).then(|| hashes::hash(7, |w| w.list(&covers, Hash::encode)));
    let open = |w: &mut Writer| {
        w.option(all.as_ref(), Hash::encode);
        w.raw(header);
    };
    let mut ways = vec![Way::new(marks::OPEN, open, below)];
    for (place, cover) in node.covers.iter().enumerate() {
        let opening = |w: &mut Writer| {
            hashes::hash(if address.level == 0 { 4 } else { 5 }, |w| w.raw(&body)).encode(w);
            w.list(&[&covers[..place], &covers[place + 1..]].concat(), Hash::encode);
            w.size(place);
            hashes::cover_header(cover, w);
        };
        let below = tree(sealed, address, Some(&cover.kind));
        ways.push(Way::new(marks::COVER, opening, vec![below]));
    }
    or_closed(ways, &node.commitment(address, schema).unwrap(), schema.types())
}

fn tree(sealed: Sealed<'_>, address: Address, cover: Option<&CoverKind>) -> Node {
    let (schema, tree) = (&sealed.state.schema, sealed.tree(address, cover).unwrap());
    let under = Rows::under(sealed.state, sealed.source, address).unwrap();
    let positions = if cover.is_some() { tree.cover_positions() } else { under.positions() };
    let (version, shape) = (tree.schema(), tree.shape().unwrap());
    let ids = Vec::from_iter(0..schema.types_at(version).unwrap().len());
    let rows = under.gather(&positions.unwrap(), version, &ids).unwrap();
    Walk { schema, version, seed: tree.seed(), shape: shape.bytes(), rows, row: 0, leaf: 0 }
        .node()
        .0
}

/// Goes through a tree in preorder.
struct Walk<'a> {
    schema: &'a Schema,
    version: usize,
    seed: Seed,
    /// What is still to come.
    shape: &'a [u8],
    rows: Batch,
    row: usize,
    leaf: u32,
}

impl Walk<'_> {
    fn node(&mut self) -> (Node, Commitment) {
        let types = self.schema.types_at(self.version).unwrap();
        let (way, commitment) = match usize::from(*self.shape.split_off_first().unwrap()) {
            0 => {
                let (left, right) = (self.node(), self.node());
                let commitment = hashes::branch(&left.1, &right.1, types).unwrap();
                (Way(vec![marks::BRANCH], vec![left.0, right.0]), commitment)
            }
            count => {
                let (rows, salt) = (
                    self.rows.slice(self.row..self.row + count),
                    hashes::salt(self.seed, self.leaf),
                );
                (self.row, self.leaf) = (self.row + count, self.leaf + 1);
                let (bytes, commitment) =
                    hashes::leaf(&rows, (self.schema, self.version), &salt).unwrap();
                (Way::new(marks::LEAF, |w| w.raw(&bytes), Vec::new()), commitment)
            }
        };
        (or_closed(vec![way], &commitment, types), commitment)
    }
}
