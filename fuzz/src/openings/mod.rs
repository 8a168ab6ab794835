//! Every body that hashes to a stream's root, so that a fuzzer can choose what stays closed.

mod columns;
mod rows;

use sworn_engine::Sealed;
use sworn_types::codec::Writer;
use sworn_verify::wire::marks;

use crate::stream::{Stream, with_bodies};

/// The root of each partition that has rows.
pub(crate) struct Openings(Vec<Option<Root>>);

enum Root {
    /// All that is chosen makes one frame.
    Rows(Node),
    /// Each choice makes a frame, after the one that names the columns.
    Columns(Vec<u8>, Node),
}

/// The ways to account for some rows. The first opens them, and the last keeps them closed.
#[derive(Clone)]
struct Node(Vec<Way>);

/// Some bytes, and the nodes that follow them.
#[derive(Clone)]
struct Way(Vec<u8>, Vec<Node>);

impl Openings {
    pub(crate) fn of(stream: &Stream) -> Self {
        let roots = stream.logs.iter().map(|log| {
            let sealed = Sealed { state: &log.state(), source: &log.storage };
            let address = sealed.state.root.as_ref()?.address;
            Some(match sealed.node(address).unwrap().body.is_in_columns() {
                true => {
                    Root::Columns(columns::top(sealed, address), columns::spine(sealed, address))
                }
                false => Root::Rows(rows::spine(sealed, address)),
            })
        });
        Self(roots.collect())
    }

    /// `proof` with other bodies, in which each node takes the way that the next choice names.
    /// Once the choices run out, everything is opened.
    pub(crate) fn reopen(&self, proof: &[u8], choices: &mut &[u8]) -> Vec<u8> {
        with_bodies(proof, |place| {
            Writer::collect(|w| match &self.0[place % self.0.len()] {
                None => {}
                Some(Root::Rows(root)) => {
                    let mut frame = vec![marks::ROWS];
                    root.choose(choices, &mut |bytes| frame.extend(bytes));
                    w.bytes(&frame);
                }
                Some(Root::Columns(top, root)) => {
                    w.bytes(top);
                    root.choose(choices, &mut |frame| w.bytes(frame));
                }
            })
        })
    }
}

impl Node {
    fn choose(&self, choices: &mut &[u8], write: &mut dyn FnMut(&[u8])) {
        let choice = choices.split_off_first().copied().unwrap_or(0);
        let Way(bytes, below) = crate::case::pick(&self.0, choice);
        write(bytes);
        below.iter().for_each(|node| node.choose(choices, write));
    }
}

impl Way {
    fn new(mark: u8, encode: impl FnOnce(&mut Writer), below: Vec<Node>) -> Self {
        Self([vec![mark], Writer::collect(encode)].concat(), below)
    }
}
