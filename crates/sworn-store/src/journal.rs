//! The journal of erasures, withdrawals and revocations, which a restored backup must catch up with.
//!
//! A directory adds each entry to its own `erasures.log`, and to that of each of its backups that
//! is still where it was made. The file `journals` lists the directory and those backups, each with
//! an identity that no copy has. So a restored directory can tell a journal that was kept up to
//! date from a copy that has been put in its place. A backup that may have been away, and so have
//! missed an entry, is not relied on either.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use sworn_policy::{Entry, Restriction};
use sworn_types::codec::{Malformed, Reader, Writer};

use crate::catalogue::{Catalogue, micros};
use crate::error::{Error, Result, at};
use crate::{clock, files, lines};

const JOURNAL: &str = "erasures.log";
const MEMBERS: &str = "journals";
/// An empty file, whose inode and time of change are a directory's identity.
const MARK: &str = "journal.id";
/// In a backup, its [`location`] when it was last brought up to date.
const SEEN: &str = "journal.seen";

/// A directory that keeps the journal.
#[derive(Clone, PartialEq, Eq)]
struct Member {
    journal: PathBuf,
    is_backup: bool,
    /// Empty if format 1 listed it.
    identity: Vec<u8>,
}

impl Member {
    fn new(dir: &Path, is_backup: bool) -> Result<Self> {
        let journal = dir.canonicalize().map_err(at(dir))?.join(JOURNAL);
        lines::append(&journal, &[])?;
        begin(dir)?;
        Ok(Self { identity: identity(&journal).unwrap_or_default(), journal, is_backup })
    }

    /// Whether it is where it was, and is no copy.
    fn is_in_place(&self) -> bool {
        self.journal.exists() && identity(&self.journal).as_ref() == Some(&self.identity)
    }

    /// Whether it has had every entry.
    fn is_current(&self) -> bool {
        let has_stayed = || {
            let seen = std::fs::read_to_string(self.journal.with_file_name(SEEN)).ok();
            seen.is_some() && seen == location(&self.journal)
        };
        self.is_in_place() && (!self.is_backup || !was_moved(self.dir()) && has_stayed())
    }

    fn note_seen(&self) -> Result<()> {
        let seen = location(&self.journal).unwrap_or_default();
        files::replace(&self.journal.with_file_name(SEEN), seen.as_bytes())
    }

    fn dir(&self) -> &Path {
        self.journal.parent().unwrap_or(&self.journal)
    }

    fn is_reachable(&self) -> bool {
        self.is_in_place() || self.identity.is_empty() && self.journal.exists()
    }

    fn is_at(&self, dir: &Path) -> bool {
        dir.canonicalize().is_ok_and(|dir| dir.join(JOURNAL) == self.journal)
    }

    fn bytes(&self) -> Vec<u8> {
        Writer::collect(|w| {
            w.flag(self.is_backup);
            w.bytes(&self.identity);
            w.raw(self.journal.as_os_str().as_bytes());
        })
    }

    fn decode(line: &[u8]) -> Option<Self> {
        let r = &mut Reader::new(line);
        let (is_backup, identity) = match line.starts_with(b"/") {
            true => (true, Vec::new()),
            false => (r.flag().ok()?, r.bytes().ok()?.to_vec()),
        };
        Some(Self { journal: OsStr::from_bytes(r.rest()).into(), is_backup, identity })
    }
}

fn identity(journal: &Path) -> Option<Vec<u8>> {
    let mark = journal.with_file_name(MARK).metadata().ok()?;
    Some([mark.ino() as i64, mark.ctime(), mark.ctime_nsec()].map(i64::to_le_bytes).concat())
}

/// The boot and the mount in which a journal is, which change if its disk is taken away, and its length.
fn location(journal: &Path) -> Option<String> {
    /// Asks for a number that no later mount gets, on Linux 6.8 and later.
    const UNIQUE_MOUNT: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let status = statx(CWD, journal, AtFlags::empty(), StatxFlags::SIZE | UNIQUE_MOUNT).ok()?;
    Some(format!("{} {} {}\n", clock::boot(), status.stx_mnt_id, status.stx_size))
}

/// A new name changes one of a directory's times, and a new file in it changes both.
fn was_moved(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|it| (it.ctime(), it.ctime_nsec()) != (it.mtime(), it.mtime_nsec()))
}

/// Keeps it known that a backup was moved, before a new file in it hides that.
pub(crate) fn note_move(dir: &Path) {
    if was_moved(dir) {
        let _ = std::fs::remove_file(dir.join(SEEN));
    }
}

/// Those that the directory with this journal lists.
fn members(journal: &Path) -> Vec<Member> {
    let lines = lines::read(&journal.with_file_name(MEMBERS)).unwrap_or_default();
    lines.whole.iter().filter_map(|line| Member::decode(line)).collect()
}

fn enlist(journal: &Path, new: &[Member]) -> Result<()> {
    let known = members(journal);
    let new = Vec::from_iter(new.iter().filter(|it| !known.contains(it)).map(Member::bytes));
    lines::append(&journal.with_file_name(MEMBERS), &new)
}

/// The backups that a directory can reach.
fn backups(data: &Path) -> Vec<Member> {
    let mut members = members(&data.join(JOURNAL));
    members.retain(|it| it.is_backup && it.is_reachable() && !it.is_at(data));
    members
}

/// Marks a directory as one whose journal has revocations too, which that of format 1 did not.
pub(crate) fn begin(data: &Path) -> Result<()> {
    files::open_private(&data.join(MARK)).and_then(|_| files::sync_dir(data))
}

/// Gives checksums to the entries that format 1 wrote.
pub(crate) fn upgrade(data: &Path) -> Result<()> {
    let path = data.join(JOURNAL);
    match path.exists().then(|| read(&path)) {
        Some(Ok(entries)) => write(&path, entries),
        _ => Ok(()),
    }
}

/// Makes entries durable in the directory's own journal. This comes before their commit.
pub(crate) fn append(data: &Path, entries: &[Entry]) -> Result<()> {
    lines::append(&data.join(JOURNAL), &Vec::from_iter(entries.iter().map(Entry::bytes)))?;
    files::sync_dir(data)
}

/// Passes the last entries on to the backups that can be reached, and any that one has missed.
pub(crate) fn pass_on(data: &Path, entries: &[Entry]) {
    let (own, last) = (data.join(JOURNAL), Vec::from_iter(entries.iter().map(Entry::bytes)));
    for backup in backups(data) {
        let passed = match lines::lacks_only(&backup.journal, &own, &last) {
            true => lines::append(&backup.journal, &last),
            false => catch_up(&backup.journal, &own)
                .or_else(|error| lines::append(&backup.journal, &last).and(Err(error))),
        };
        // A journal that has missed an entry must not be relied on.
        if passed.and_then(|()| backup.note_seen()).is_err() {
            let _ = files::replace(&backup.journal.with_file_name(MARK), &[]);
        }
    }
}

/// Adds to one journal the entries that only another has.
fn catch_up(journal: &Path, other: &Path) -> Result<()> {
    let known = HashSet::<Vec<u8>>::from_iter(lines::read(journal)?.whole);
    let all = read(other)?.into_iter().map(|entry| entry.bytes());
    lines::append(journal, &Vec::from_iter(all.filter(|line| !known.contains(line))))
}

/// Gives a new backup the entries so far, and has later ones passed on to it. Unless the directory
/// `sees_all`, which a cluster's node may not, the backup is told of no journal to rely on.
pub(crate) fn link(data: &Path, backup: &Path, sees_all: bool) -> Result<()> {
    let (own, copy) = (Member::new(data, false)?, Member::new(backup, true)?);
    let mut all = backups(data);
    all.extend([own.clone(), copy.clone()]);
    enlist(&own.journal, &all)?;
    if sees_all {
        enlist(&copy.journal, &all)?;
        // If an older backup is restored, it must pass later entries on to this one.
        all.iter().for_each(|member| drop(enlist(&member.journal, &all)));
    }
    catch_up(&copy.journal, &own.journal).and_then(|()| copy.note_seen())
}

/// Gives a cluster's new node the entries so far.
pub(crate) fn copy(data: &Path, node: &Path) -> Result<()> {
    let own = data.join(JOURNAL);
    begin(node)?;
    if own.exists() { append(node, &read(&own)?) } else { Ok(()) }
}

/// The entries that a restored directory can find, with those in the files that are `named`, in
/// order, and whether those are known to be all that there are.
fn gather(data: &Path, named: &[PathBuf]) -> Result<(Vec<Entry>, bool)> {
    let (own, mut entries) = (data.join(JOURNAL), BTreeMap::new());
    // A directory that has gone back in time has taken its own journal with it.
    let mut members = members(&own);
    members.retain(|it| it.is_reachable() && (it.is_backup || !it.is_at(data)));
    let listed = members.iter().map(|member| (&member.journal, member.is_current()));
    let (mut is_complete, mut failure) = (false, None);
    for (path, is_current) in listed.chain(own.exists().then_some((&own, false))) {
        match read(path) {
            Ok(read) => {
                entries.extend(read.into_iter().map(|entry| ((entry.at(), entry.bytes()), entry)));
                is_complete |= is_current;
            }
            Err(error) => failure = Some(error),
        }
    }
    for path in named {
        entries.extend(read(path)?.into_iter().map(|entry| ((entry.at(), entry.bytes()), entry)));
        is_complete = true;
    }
    match failure {
        Some(error) if !is_complete => Err(error),
        _ => Ok((entries.into_values().collect(), is_complete && data.join(MARK).exists())),
    }
}

/// Adds to a restored directory's journal the entries that it missed.
pub(crate) fn catch_up_with(data: &Path, missed: &[Entry]) -> Result<()> {
    let own = data.join(JOURNAL);
    let mut entries = readable(&own)?;
    entries.extend_from_slice(missed);
    write(&own, entries)
}

/// Has a restored directory pass entries on to the backups from now on, unless the directory that
/// made them is still there, as it is when a restore is only rehearsed.
pub(crate) fn take_over(data: &Path) -> Result<()> {
    let own = data.join(JOURNAL);
    let mut known = members(&own);
    known.extend(backups(data).iter().flat_map(|backup| members(&backup.journal)));
    known.retain(|it| it.is_reachable() && !it.is_at(data));
    if known.iter().any(|it| !it.is_backup) {
        known.clear();
    }
    files::replace(&data.join(MARK), &[])?;
    known.push(Member::new(data, false)?);
    let lines = HashSet::<Vec<u8>>::from_iter(known.iter().map(Member::bytes));
    lines::replace(&data.join(MEMBERS), &Vec::from_iter(lines))?;
    known.iter().for_each(|member| drop(enlist(&member.journal, &known)));
    pass_on(data, &[]);
    Ok(())
}

/// Checks that the journal and the list beside it are whole.
pub(crate) fn check(catalogue: &Catalogue) -> Result<()> {
    let (last, path) = (catalogue.journaled()?, catalogue.dir().join(JOURNAL));
    let entries = if path.exists() { read(&path)? } else { Vec::new() };
    if micros(last) != 0 && !entries.iter().any(|entry| entry.at() == last) {
        return Err(Error::damaged(&path, "it has lost entries"));
    }
    let list = path.with_file_name(MEMBERS);
    match list.exists() && lines::read(&list)?.require_whole(&list)?.is_empty() {
        true => Err(Error::damaged(&list, "it has lost its lines")),
        false => Ok(()),
    }
}

/// Writes the journal again, with what is damaged taken from the backups that can be reached and
/// from `other`. If they lack it, an entry says so to whoever restores an older backup.
pub(crate) fn repair(catalogue: &Catalogue, other: Option<&Path>) -> Result<()> {
    let (data, last) = (catalogue.dir(), catalogue.journaled()?);
    let own = data.join(JOURNAL);
    let mut known = members(&own);
    known.extend(backups(data).iter().flat_map(|backup| members(&backup.journal)));
    known.extend(other.into_iter().flat_map(|other| members(&other.join(JOURNAL))));
    known.push(Member::new(data, false)?);
    let lines = HashSet::<Vec<u8>>::from_iter(known.iter().map(Member::bytes));
    lines::replace(&data.join(MEMBERS), &Vec::from_iter(lines))?;

    let mut entries = readable(&own)?;
    let others =
        backups(data).into_iter().map(|it| it.journal).chain(other.map(|it| it.join(JOURNAL)));
    let whole = Vec::from_iter(others.chain([own.clone()]).filter_map(|path| read(&path).ok()));
    if micros(last) != 0 && !whole.iter().flatten().any(|entry| entry.at() == last) {
        entries.push(Entry::Restriction(last, Restriction::Lost));
    }
    entries.extend(whole.into_iter().flatten().filter(|entry| entry.at() <= last));
    write(&own, entries)
}

/// The entries that damage has spared.
fn readable(path: &Path) -> Result<Vec<Entry>> {
    lines::decodable(&lines::read(path).unwrap_or_default().whole, Entry::decode)
}

fn write(path: &Path, mut entries: Vec<Entry>) -> Result<()> {
    entries.sort_by_cached_key(|entry| (entry.at(), entry.bytes()));
    entries.dedup();
    lines::replace(path, &Vec::from_iter(entries.iter().map(Entry::bytes)))
}

fn read(path: &Path) -> Result<Vec<Entry>> {
    let lines = lines::read(path)?;
    let unchecked = lines.unchecked;
    let decode = |(place, line): (usize, Vec<u8>)| match Reader::whole(&line, Entry::decode) {
        // In format 1, such a line is of an erasure that a crash kept from its commit.
        Err(_) if place < unchecked => None,
        Err(Malformed::Later(later)) => Some(Err(later.into())),
        entry => Some(entry.map_err(|_| Error::NotAJournal(path.to_owned()))),
    };
    lines.require_whole(path)?.into_iter().enumerate().filter_map(decode).collect()
}

/// What the journals know, of which a restored directory has missed a part.
pub struct Missed {
    entries: Vec<Entry>,
    /// Where that part begins.
    from: usize,
    /// Whether it is known to be all that the directory has missed.
    pub is_complete: bool,
}

impl Missed {
    /// What the catalogue has missed of the journals that it can find, and of those that are
    /// `named`.
    pub(crate) fn find(catalogue: &Catalogue, named: &[PathBuf]) -> Result<Self> {
        let position = catalogue.journaled()?;
        let (entries, is_complete) = gather(catalogue.dir(), named)?;
        let from = entries.partition_point(|entry| entry.at() <= position);
        let has_gap =
            entries[from..].iter().any(|it| matches!(it, Entry::Restriction(_, Restriction::Lost)));
        Ok(Self { entries, from, is_complete: is_complete && !has_gap })
    }

    pub(crate) fn since(&self) -> &[Entry] {
        &self.entries[self.from..]
    }

    /// Whether the signing key with this serial has been replaced.
    pub fn retires(&self, serial: u64) -> bool {
        self.since().iter().any(
            |it| matches!(it, Entry::Restriction(_, Restriction::SigningKey(new)) if *new > serial),
        )
    }
}
