//! The bytes of a file as it grows, and then those of each file that takes its place.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::backlog::{BLOCK_BYTES, Backlog, Flow};
use super::directive;
use super::position::{HeaderMark, Position, Trail};
use super::rotation::{self, Sibling};
use super::text::{Form, Text};
use crate::dialect::BYTE_ORDER_MARK;
use crate::error::{Error, Problem};

const POLL: Duration = Duration::from_millis(10);
/// How long a file that was rotated away must be quiet. Its writers add to it until they reopen.
const GRACE: Duration = Duration::from_millis(if cfg!(test) { 150 } else { 1000 });

/// Reads one file at a time, through an open handle, whatever becomes of its name.
pub(super) struct Follower {
    path: PathBuf,
    /// `None` until there is one at `path`.
    file: Option<File>,
    /// The file to read once the backlog of this one is taken.
    next: Option<File>,
    generation: u64,
    inode: u64,
    /// What has been read of `file`.
    read: Trail,
    /// When `file` was written, at the last read that gave bytes.
    modified: Option<SystemTime>,
    /// Since when `file` has neither been at `path` nor grown.
    quiet_since: Option<Instant>,
    block: Vec<u8>,
}

impl Follower {
    pub(super) fn new(path: &Path) -> Result<Self, Error> {
        let (file, directory) = (path.display().to_string(), rotation::directory(path));
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => return Err(Problem::Directory.of(&file)),
            Ok(metadata) if !metadata.is_file() => {
                let (content, remedy) = ("a pipe or a device", "read it without following it");
                return Err(Problem::Unsupported { content, remedy }.of(&file));
            }
            Err(_) if !directory.is_dir() => return Err(Problem::NotFound.of(&file)),
            _ => {}
        }
        Ok(Self {
            path: path.to_owned(),
            file: rotation::open(path).map_err(|cause| Error::Io { file, cause })?,
            next: None,
            generation: 0,
            inode: 0,
            read: Trail::default(),
            modified: None,
            quiet_since: None,
            block: vec![0; BLOCK_BYTES],
        })
    }

    /// Goes to `position` if its file can be found, and else stays at the start of the new one.
    pub(super) fn resume(&mut self, at: &Position, backlog: &mut Backlog) -> Result<bool, Error> {
        let mut siblings = self.siblings()?;
        siblings.retain(|sibling| sibling.metadata.ino() == at.inode || sibling.is_namesake());
        // The very file comes before any copy of it, and a copy at `path` before the others.
        siblings.sort_by_cached_key(|Sibling { metadata, .. }| {
            (metadata.ino() == at.inode, rotation::is_at(&self.path, metadata))
        });
        let Some((file, trail)) = last_with(&siblings, at.offset, at.fingerprint) else {
            self.generation = at.generation + 1;
            backlog.warn(
                "the file that was being followed is gone, so any rows that were added to it since \
                 are missing, and so are those of any file that was rotated after it; going on from \
                 the start of the new one",
            );
            return Ok(false);
        };
        backlog.taken = trail.clone();
        (self.file, self.read, self.generation) = (Some(file), trail, at.generation);
        Ok(true)
    }

    /// How the rows at `position` are written, unless no file has their header any more.
    pub(super) fn recover_form(&self, position: &Position) -> Result<Option<Form>, Error> {
        let Some(mark) = &position.header else { return Ok(Some(Form::Lines)) };
        let at_start_of = |sibling: &Sibling| {
            let (mut head, length) = (Vec::new(), BYTE_ORDER_MARK.len() + mark.length);
            sibling.open().ok()??.take(length as u64).read_to_end(&mut head).ok()?;
            mark.find_in(head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head))
        };
        let is_ours = |it: &&Sibling| it.is_namesake() || it.metadata.ino() == position.inode;
        let header = match mark.find_in(&mark.text) {
            None => self.siblings()?.iter().filter(is_ours).rev().find_map(at_start_of),
            header => header,
        };
        Ok(header.map(Form::Delimited))
    }

    /// The line that names the fields at `offset`, if the file is a W3C log.
    pub(super) fn fields_before(&self, offset: u64) -> Result<Option<Vec<u8>>, Error> {
        let found = self.file.as_ref().map_or(Ok(None), |it| directive::last_before(it, offset));
        found.map_err(|cause| Error::Io { file: self.path.display().to_string(), cause })
    }

    fn siblings(&self) -> Result<Vec<Sibling>, Error> {
        let file = rotation::directory(&self.path).display().to_string();
        Sibling::all(&self.path).map_err(|cause| Error::Io { file, cause })
    }

    /// Adds what is new to `backlog`. The flow ends with each file.
    pub(super) fn read(&mut self, backlog: &mut Backlog) -> io::Result<Flow> {
        let Some(file) = &self.file else {
            self.file = rotation::open(&self.path)?;
            return Ok(if self.file.is_some() { Flow::More } else { Flow::Dry });
        };
        let (now, metadata) = (Instant::now(), file.metadata()?);
        self.inode = metadata.ino();
        let read = file.read_at(&mut self.block, self.read.offset)?;
        // Checking after the read shows that the block too is of the old content.
        if Trail::read(file, self.read.offset)?.as_ref() != Some(&self.read) {
            return self.turn_to_copy(backlog);
        } else if read > 0 {
            backlog.bytes.extend(&self.block[..read]);
            self.read.extend(&self.block[..read]);
            (self.modified, self.quiet_since) = (metadata.modified().ok(), None);
            return Ok(Flow::More);
        }

        // A file that a longer copy of itself has replaced, as rsync leaves it, goes on in the copy.
        if let Some(copy) = rotation::open(&self.path)?.filter(|_| metadata.nlink() == 0)
            && Trail::read(&copy, self.read.offset)?.as_ref() == Some(&self.read)
        {
            self.file = Some(copy);
            return Ok(Flow::More);
        }
        self.next = self.successor(&metadata, now)?;
        Ok(if self.next.is_some() { Flow::End } else { Flow::Dry })
    }

    /// The next file, if the `old` one, which had nothing new at `now`, can be left.
    fn successor(&mut self, old: &Metadata, now: Instant) -> io::Result<Option<File>> {
        if rotation::is_at(&self.path, old) {
            self.quiet_since = None;
            return Ok(None);
        }
        let has_waited = match self.quiet_since {
            Some(since) if now - since < GRACE => return Ok(None),
            since => since.is_some(),
        };
        self.quiet_since = Some(now);
        // While the new file is empty, the writer may still have the old one.
        let Some(next) = rotation::successor(&self.path, old)? else { return Ok(None) };
        // To wait for each of several old files would be to fall behind quick rotations.
        let is_long_quiet = old.modified()?.elapsed().is_ok_and(|quiet| quiet >= GRACE);
        let is_behind = is_long_quiet && !rotation::is_at(&self.path, &next.metadata()?);
        Ok((has_waited || is_behind).then_some(next))
    }

    /// The file was truncated, so the rest of its content is in a copy if it is anywhere.
    fn turn_to_copy(&mut self, backlog: &mut Backlog) -> io::Result<Flow> {
        let mut siblings = Sibling::all(&self.path)?;
        // If no more than a header has been read, older files match too.
        siblings.retain(|it| it.is_namesake() && it.metadata.modified().ok() >= self.modified);
        self.file = last_with(&siblings, self.read.offset, self.read.fingerprint()).map(|it| it.0);
        if self.file.is_some() {
            return Ok(Flow::More);
        }
        backlog.warn(
            "the file was truncated and there is no copy beside it, so rows that were added just \
             before may be missing; going on from its start",
        );
        Ok(Flow::End)
    }

    /// Moves to the next file, once the flow has ended and the backlog is taken.
    pub(super) fn advance(&mut self, backlog: &mut Backlog) {
        (self.file, self.read, self.quiet_since) = (self.next.take(), Trail::default(), None);
        self.generation += 1;
        backlog.start_next_file();
    }

    /// The position after what has been `taken` of this file.
    pub(super) fn position(&self, taken: &Trail, text: &Text) -> Position {
        Position {
            generation: self.generation,
            inode: self.inode,
            offset: taken.offset,
            lines: text.lines(),
            fingerprint: taken.fingerprint(),
            header: text.form().and_then(Form::header).map(HeaderMark::new),
        }
    }
}

/// Waits until it is time to look at the file again.
pub(super) fn wait() {
    thread::sleep(POLL);
}

/// The last of `siblings` that can be read and whose trail at `offset` has this fingerprint.
fn last_with(siblings: &[Sibling], offset: u64, fingerprint: u64) -> Option<(File, Trail)> {
    siblings.iter().rev().find_map(|sibling| {
        let file = sibling.open().ok()??;
        let trail = Trail::read(&file, offset).ok()??;
        (trail.fingerprint() == fingerprint).then_some((file, trail))
    })
}
