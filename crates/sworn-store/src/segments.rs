//! Segments: files of blobs, read by offset. They only grow, and a committed byte never changes.
//!
//! A segment opens with a header of 1,024 bytes: a magic string, the format version, the cipher,
//! the chunk size, and its own number, under which the catalogue files its key. A blob's offset
//! counts from the end of the header, and each blob is one message of [`cipher`].

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};

use sworn_engine::{Blob, StorageError};
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::sync::hold;

use crate::catalogue::{Catalogue, Damage, Findings};
use crate::cipher::{self, Key, MessageKey, SALT_BYTES};
use crate::error::{Error, Result, at};
use crate::files;

pub(crate) const DIRECTORY: &str = "segments";
const EXTENSION: &str = "seg";
const MAGIC: &[u8] = b"sworn segment\n";
const AES_GCM: u8 = 1;
const HEADER_BYTES: u64 = 1024;
/// A segment takes no blob that would make it larger than this, except as its first.
const MAX_BYTES: u64 = 64 << 20;
/// Each commit ends on a page of the disk, so that a torn write cannot reach an earlier one.
const PAGE_BYTES: u64 = 4096;
/// A long write has the disk take its bytes meanwhile, whenever this many are waiting.
const FLUSH_BYTES: u64 = 4 << 20;
const MAX_OPEN_FILES: usize = 64;
const MAX_PINNED_FILES: usize = 256;

/// The segments of a data directory.
pub(crate) struct Segments {
    dir: PathBuf,
    open: Mutex<HashMap<i64, Arc<File>>>,
    keys: Mutex<HashMap<i64, Arc<Key>>>,
    /// Whether no file is closed again.
    is_pinned: AtomicBool,
}

impl Segments {
    pub(crate) fn new(data: &Path) -> Arc<Self> {
        Arc::new(Self {
            dir: data.join(DIRECTORY),
            open: Mutex::default(),
            keys: Mutex::default(),
            is_pinned: false.into(),
        })
    }

    /// The blob that takes `stored` bytes at `offset` in segment number `segment`.
    pub(crate) fn blob(
        self: &Arc<Self>,
        catalogue: &Catalogue,
        stream: i64,
        segment: i64,
        offset: u64,
        stored: usize,
    ) -> Result<Arc<dyn Blob>> {
        let (key, size) = (self.key(catalogue, segment)?, cipher::plain_size(stored));
        Ok(Arc::new(Extent {
            segments: Arc::clone(self),
            findings: Arc::clone(&catalogue.pool.findings),
            stream,
            segment,
            offset,
            size,
            key,
            own_key: OnceLock::new(),
        }))
    }

    /// Some bytes of segment number `id`, as they are stored.
    pub(crate) fn stored(&self, id: i64, range: Range<u64>) -> Result<Vec<u8>> {
        let (file, size) = (self.file(id)?, range.end.saturating_sub(range.start));
        let cut_short = || Error::damaged(&self.path(id), "it is cut short");
        // A damaged size must not be allocated.
        if size > MAX_BYTES && !file.metadata().is_ok_and(|file| file.len() >= range.end) {
            return Err(cut_short());
        }
        let mut bytes = vec![0; size as usize];
        match file.read_exact_at(&mut bytes, range.start.saturating_add(HEADER_BYTES)) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(cut_short()),
            Err(error) => Err(at(&self.path(id))(error)),
        }
    }

    /// The key of segment number `id`.
    pub(crate) fn key(&self, catalogue: &Catalogue, id: i64) -> Result<Arc<Key>> {
        let mut keys = hold(&self.keys);
        if let Some(key) = keys.get(&id) {
            return Ok(Arc::clone(key));
        }
        let key = catalogue.segment_key(id)?;
        Ok(Arc::clone(keys.entry(id).or_insert(key.into())))
    }

    /// Whether segment number `id` has lost its header or some of its `size` bytes.
    pub(crate) fn is_truncated(&self, id: i64, size: u64) -> bool {
        let length = self.file(id).and_then(|file| file.metadata().map_err(at(&self.dir)));
        size > 0 && length.map_or_else(|error| error.is_damage(), |it| it.len() < file_bytes(size))
    }

    /// Opens segment number `id` to add to its `size` committed bytes. Whatever a failed write
    /// left beyond them goes.
    pub(crate) fn extend(&self, id: i64, size: u64) -> Result<OpenSegment> {
        let path = self.path(id);
        let file = files::open_private(&path)?;
        if size == 0 {
            file.set_len(0).and_then(|()| file.write_all_at(&header(id), 0)).map_err(at(&path))?;
        }
        Ok(OpenSegment { id, start: size, path, file, size, flushed: size, flush: None })
    }

    /// The segments whose files have more than their `committed` sizes, each with that size.
    pub(crate) fn leftovers(
        &self,
        committed: &HashMap<i64, u64>,
    ) -> Result<Vec<(i64, Option<u64>)>> {
        let mut leftovers = Vec::new();
        for entry in std::fs::read_dir(&self.dir).map_err(at(&self.dir))? {
            let path = entry.map_err(at(&self.dir))?.path();
            let id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            let Some(id) = id.filter(|&id| path == self.path(id)) else { continue };
            let (size, length) = (committed.get(&id), path.metadata().map_err(at(&path))?.len());
            if size.is_none_or(|&size| length > file_bytes(size)) {
                leftovers.push((id, size.copied()));
            }
        }
        Ok(leftovers)
    }

    /// Cuts a segment back to `size` or, with none, deletes it.
    pub(crate) fn cut(&self, id: i64, size: Option<u64>) -> Result<()> {
        let path = self.path(id);
        match size {
            Some(size) => files::open_private(&path)?.set_len(file_bytes(size)),
            None => std::fs::remove_file(&path),
        }
        .map_err(at(&path))
    }

    /// Opens the file of each blob that it has given out, so that a purge does not cut a long read short.
    pub(crate) fn pin(&self) -> Result<()> {
        let ids = Vec::from_iter(hold(&self.keys).keys().copied());
        self.is_pinned.store(ids.len() <= MAX_PINNED_FILES, Ordering::Relaxed);
        ids.into_iter().take(MAX_PINNED_FILES).try_for_each(|id| self.file(id).map(drop))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        files::sync_dir(&self.dir)
    }

    pub(crate) fn path(&self, id: i64) -> PathBuf {
        self.dir.join(format!("{id:010}.{EXTENSION}"))
    }

    pub(crate) fn file(&self, id: i64) -> Result<Arc<File>> {
        let mut open = hold(&self.open);
        if let Some(file) = open.get(&id) {
            return Ok(Arc::clone(file));
        } else if open.len() == MAX_OPEN_FILES && !self.is_pinned.load(Ordering::Relaxed) {
            open.clear();
        }
        let (path, expected) = (self.path(id), header(id));
        let (file, mut found) = (File::open(&path).map_err(at(&path))?, vec![0; expected.len()]);
        file.read_exact_at(&mut found, 0).map_err(at(&path))?;
        if let Some(Err(Malformed::Later(later))) =
            found.strip_prefix(MAGIC).map(|rest| Reader::new(rest).version(Record::SEGMENT))
        {
            return Err(later.into());
        } else if found != expected {
            return Err(Error::damaged(&path, "its header is wrong"));
        }
        Ok(Arc::clone(open.entry(id).or_insert(Arc::new(file))))
    }
}

/// The length of the file of a segment with `size` committed bytes.
pub(crate) fn file_bytes(size: u64) -> u64 {
    HEADER_BYTES + size
}

fn header(id: i64) -> Vec<u8> {
    Writer::collect(|w| {
        w.raw(MAGIC);
        w.raw(&[Record::SEGMENT.version(), AES_GCM]);
        w.raw(&(cipher::CHUNK_BYTES as u32).to_le_bytes());
        w.raw(&id.to_le_bytes());
    })
}

struct Extent {
    segments: Arc<Segments>,
    findings: Arc<Findings>,
    stream: i64,
    segment: i64,
    offset: u64,
    size: usize,
    key: Arc<Key>,
    own_key: OnceLock<MessageKey>,
}

impl Extent {
    fn read_stored(&self, range: Range<usize>) -> Result<Vec<u8>> {
        self.segments
            .stored(self.segment, self.offset + range.start as u64..self.offset + range.end as u64)
    }

    fn decrypt(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let chunks = cipher::stored_range(range.clone(), self.size);
        let (key, stored) = match self.own_key.get() {
            Some(key) => (key, self.read_stored(chunks)?),
            None => {
                // Most first reads are from the start, where one call brings the salt too.
                let is_next = chunks.start == SALT_BYTES;
                let mut first =
                    self.read_stored(0..if is_next { chunks.end } else { SALT_BYTES })?;
                let key = self.key.of_message(&first[..SALT_BYTES])?;
                first.drain(..SALT_BYTES);
                (
                    self.own_key.get_or_init(|| key),
                    if is_next { first } else { self.read_stored(chunks)? },
                )
            }
        };
        let what =
            format_args!("the tree at byte {} fails its checksum", HEADER_BYTES + self.offset);
        key.decrypt(stored, range)
            .map_err(|_| Error::damaged(&self.segments.path(self.segment), what))
    }
}

impl Blob for Extent {
    fn size(&self) -> usize {
        self.size
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>, StorageError> {
        if range.end > self.size {
            return Err(Malformed::Truncated.into());
        }
        let note = |error: &Error| {
            if let Error::DamagedFile { path, what } = error {
                self.findings.note(Damage::of_file(self.stream, path, what));
            }
        };
        Ok(self.decrypt(range).inspect_err(note)?)
    }
}

/// A segment that a write is still filling.
pub(crate) struct OpenSegment {
    pub(crate) id: i64,
    /// Its size before the write.
    pub(crate) start: u64,
    path: PathBuf,
    file: File,
    size: u64,
    /// Its size when the last flush began, and that flush until its outcome is known.
    flushed: u64,
    flush: Option<JoinHandle<io::Result<()>>>,
}

impl OpenSegment {
    pub(crate) fn has_room_for(&self, blob: &[u8]) -> bool {
        self.size == 0 || self.size + blob.len() as u64 <= MAX_BYTES
    }

    /// Adds a blob, and returns its offset.
    pub(crate) fn append(&mut self, blob: &[u8]) -> Result<u64> {
        let offset = self.size;
        self.file.write_all_at(blob, HEADER_BYTES + offset).map_err(at(&self.path))?;
        self.size += blob.len() as u64;
        if self.size - self.flushed >= FLUSH_BYTES
            && self.flush.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.end_flush()?;
            // If no flush can begin, `finish` only has more to do.
            let begin = |file: File| thread::Builder::new().spawn(move || file.sync_data());
            (self.flushed, self.flush) = (self.size, self.file.try_clone().and_then(begin).ok());
        }
        Ok(offset)
    }

    /// The system reports a failure to one sync only, so that of a flush must fail the write.
    fn end_flush(&mut self) -> Result<()> {
        let Some(flush) = self.flush.take() else { return Ok(()) };
        flush.join().unwrap_or_else(|_| Err(ErrorKind::Other.into())).map_err(at(&self.path))
    }

    /// Makes the contents durable, and returns their size.
    pub(crate) fn finish(mut self) -> Result<u64> {
        self.end_flush()?;
        let length = file_bytes(self.size).next_multiple_of(PAGE_BYTES);
        self.file.set_len(length).and_then(|()| self.file.sync_data()).map_err(at(&self.path))?;
        Ok(length - HEADER_BYTES)
    }
}
