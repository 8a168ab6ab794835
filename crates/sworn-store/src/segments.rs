//! Segments: immutable files of blobs, read by offset.
//!
//! A segment opens with one chunk of header: a magic string, the format version, the cipher
//! (0 for none), the chunk size, the ID of its key (zero without a cipher) and its own number.
//! A blob's offset counts from the end of that chunk, and the file is a whole number of
//! chunks, so that each can be encrypted and read on its own.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use sworn_proof::{Blob, StorageError};
use sworn_query::codec::{Malformed, Reader, Writer};

use crate::error::{Error, at};
use crate::files;

pub(crate) const DIRECTORY: &str = "segments";
const EXTENSION: &str = "seg";
const MAGIC: &[u8] = b"sworn segment\n";
const VERSION: u8 = 1;
const NO_CIPHER: u8 = 0;
const CHUNK_BYTES: u64 = 1024;
/// A segment takes no blob that would make it larger than this, except as its first.
const MAX_BYTES: u64 = 64 << 20;
const MAX_OPEN_FILES: usize = 64;

/// The segments of a data directory.
pub(crate) struct Segments {
    dir: PathBuf,
    open: Mutex<HashMap<i64, Arc<File>>>,
}

impl Segments {
    pub(crate) fn new(dir: PathBuf) -> Arc<Self> {
        Arc::new(Self { dir, open: Mutex::default() })
    }

    /// The blob of `size` bytes at `offset` in segment number `segment`.
    pub(crate) fn blob(self: &Arc<Self>, segment: i64, offset: u64, size: usize) -> Arc<dyn Blob> {
        Arc::new(Extent { segments: Arc::clone(self), segment, offset, size })
    }

    /// Starts segment number `id`, in place of any file that a failed write left.
    pub(crate) fn create(&self, id: i64) -> Result<NewSegment, Error> {
        let path = self.path(id);
        let file = files::open_private(&path)?;
        file.set_len(0).and_then(|()| file.write_all_at(&header(id), 0)).map_err(at(&path))?;
        Ok(NewSegment { id, path, file, size: 0 })
    }

    /// Deletes each segment for which `keep` is false.
    pub(crate) fn sweep(&self, keep: impl Fn(i64) -> bool) -> Result<(), Error> {
        for entry in std::fs::read_dir(&self.dir).map_err(at(&self.dir))? {
            let path = entry.map_err(at(&self.dir))?.path();
            let id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if id.is_some_and(|id| path == self.path(id) && !keep(id)) {
                std::fs::remove_file(&path).map_err(at(&path))?;
            }
        }
        Ok(())
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        files::sync_dir(&self.dir)
    }

    fn path(&self, id: i64) -> PathBuf {
        self.dir.join(format!("{id:010}.{EXTENSION}"))
    }

    fn file(&self, id: i64) -> Result<Arc<File>, Error> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = open.get(&id) {
            return Ok(Arc::clone(file));
        } else if open.len() == MAX_OPEN_FILES {
            open.clear();
        }
        let (path, expected) = (self.path(id), header(id));
        let (file, mut found) = (File::open(&path).map_err(at(&path))?, vec![0; expected.len()]);
        file.read_exact_at(&mut found, 0).map_err(at(&path))?;
        if found != expected {
            Reader::new(found.strip_prefix(MAGIC).unwrap_or(&[VERSION]))
                .version("segment", VERSION)?;
            return Err(Malformed::Invalid("segment header").into());
        }
        Ok(Arc::clone(open.entry(id).or_insert(Arc::new(file))))
    }
}

fn header(id: i64) -> Vec<u8> {
    Writer::collect(|w| {
        w.raw(MAGIC);
        w.raw(&[VERSION, NO_CIPHER]);
        w.raw(&(CHUNK_BYTES as u32).to_le_bytes());
        w.raw(&[0; 16]);
        w.raw(&id.to_le_bytes());
    })
}

struct Extent {
    segments: Arc<Segments>,
    segment: i64,
    offset: u64,
    size: usize,
}

impl Blob for Extent {
    fn size(&self) -> usize {
        self.size
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, StorageError> {
        if range.end > self.size {
            return Err(Malformed::Truncated.into());
        }
        let mut bytes = vec![0; range.len()];
        let read = self
            .segments
            .file(self.segment)?
            .read_exact_at(&mut bytes, CHUNK_BYTES + self.offset + range.start as u64);
        read.map_err(|source| Error::Io { path: self.segments.path(self.segment), source })?;
        Ok(bytes)
    }
}

/// A segment that a write is still filling.
pub(crate) struct NewSegment {
    pub(crate) id: i64,
    path: PathBuf,
    file: File,
    size: u64,
}

impl NewSegment {
    pub(crate) fn has_room_for(&self, blob: &[u8]) -> bool {
        self.size + blob.len() as u64 <= MAX_BYTES
    }

    /// Adds a blob, and returns its offset.
    pub(crate) fn append(&mut self, blob: &[u8]) -> Result<u64, Error> {
        let offset = self.size;
        self.file.write_all_at(blob, CHUNK_BYTES + offset).map_err(at(&self.path))?;
        self.size += blob.len() as u64;
        Ok(offset)
    }

    /// Makes the contents durable. They never change again.
    pub(crate) fn finish(self) -> Result<(), Error> {
        let length = CHUNK_BYTES + self.size.next_multiple_of(CHUNK_BYTES);
        self.file.set_len(length).and_then(|()| self.file.sync_all()).map_err(at(&self.path))
    }
}
