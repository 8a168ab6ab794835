//! Copying a stream to a mirror, as a series of frames.
//!
//! The first frame is the head, and the next hold the log's new entries. Then comes the spine
//! in preorder: a node, its block or its children, and last its covers. A frame is empty where
//! the mirror already has the part. Only rows, pages, shapes, positions and seeds travel: the mirror
//! computes every hash and summary again, and so proves nothing that it has not checked.

mod audit;
mod blocks;
mod covers;
mod receive;
mod send;
mod trees;

pub use audit::audit;
pub use covers::{Checked, Covers};
pub use receive::{CopyError, Frames, open, receive};
pub use send::Sender;

/// The most entries of the log in one frame.
const ENTRIES_PER_FRAME: usize = 1 << 14;
/// No frame is larger than this.
pub const MAX_FRAME_BYTES: usize = 257 << 20;
