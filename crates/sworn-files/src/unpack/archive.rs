//! The members of a zip or a tar archive, each as an input of its own.

use std::io::{BufReader, Read};

use zip::{CompressionMethod, ZipArchive};

use super::parts::Parts;
use super::{Unpacker, damaged};
use crate::error::{Error, Problem};
use crate::input::{Input, Reader, read_blocks};
use crate::printable::List;

/// An archive may hold archives, but those may not.
const MAX_DEPTH: usize = 2;
/// What systems and tools leave beside data, besides their hidden files.
const LITTER: [&str; 8] = [
    "__macosx",
    "thumbs.db",
    "desktop.ini",
    "_success",
    "_metadata",
    "_common_metadata",
    "_committed",
    "_started",
];
/// What people put beside it.
const PAPERS: [&str; 6] = ["readme", "license", "licence", "copying", "notice", "changelog"];

pub(super) type Zip = ZipArchive<BufReader<Reader>>;

pub(super) fn open_zip(input: &Input) -> Result<Zip, Error> {
    let zip = ZipArchive::new(BufReader::new(input.reader(0)));
    let zip = zip.map_err(|cause| damaged(input, "zip", cause))?;
    match zip.has_duplicate_names() {
        true => Err(damaged(input, "zip", "two of its members have the same name")),
        false => Ok(zip),
    }
}

pub(super) fn unzip(input: &Input, mut zip: Zip, outer: Unpacker<'_>) -> Result<Vec<Input>, Error> {
    // The sizes that an archive states may be lies, but most bombs need none.
    let stated = zip.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX);
    if !outer.budget.allows(stated) {
        return Err(input.bad_file(Problem::Inflates));
    }
    let mut members = Members::new(input, "zip", outer)?;
    for index in 0..zip.len() {
        let failed = |cause| damaged(input, "zip", cause);
        let entry = zip.by_index_data(index).map_err(failed)?;
        let path = entry.name().map_err(failed)?;
        if !entry.is_file() || !members.admits(&path) {
            continue;
        }
        let member = members.called(&path);
        if entry.encrypted() {
            return Err(member.bad_file(Problem::Encrypted));
        } else if ![CompressionMethod::STORE, CompressionMethod::DEFLATE]
            .contains(&entry.compression())
        {
            return Err(member.unsupported(
                "compressed by another method than Deflate",
                "unpack the archive first",
            ));
        }
        members
            .add(&member, zip.by_index(index).map_err(|cause| damaged(&member, "zip", cause))?)?;
    }
    members.finish()
}

pub(super) fn untar(input: &Input, outer: Unpacker<'_>) -> Result<Vec<Input>, Error> {
    let failed = |cause| damaged(input, "tar", cause);
    let (mut tar, mut members) =
        (tar::Archive::new(input.reader(0)), Members::new(input, "tar", outer)?);
    for entry in tar.entries_with_seek().map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let (path, kind) = (
            String::from_utf8_lossy(&entry.path_bytes()).into_owned(),
            entry.header().entry_type(),
        );
        if kind.is_dir() || kind.is_pax_global_extensions() || !members.admits(&path) {
            continue;
        }
        let member = members.called(&path);
        if !kind.is_file() {
            return Err(member.unsupported("a link or a special file", "unpack the archive first"));
        } else if entry.raw_file_position().saturating_add(entry.size()) > input.bytes() {
            return Err(damaged(&member, "tar", "it is cut short"));
        }
        members.add(&member, entry)?;
    }
    members.finish()
}

/// The members of an archive, as far as they have been unpacked.
struct Members<'a> {
    archive: &'a Input,
    format: &'static str,
    unpacker: Unpacker<'a>,
    parts: Parts,
    papers: Vec<String>,
}

impl<'a> Members<'a> {
    fn new(archive: &'a Input, format: &'static str, outer: Unpacker<'a>) -> Result<Self, Error> {
        if outer.depth == MAX_DEPTH {
            return Err(
                archive.unsupported("an archive inside two others", "unpack the outer one first")
            );
        }
        let unpacker = Unpacker { depth: outer.depth + 1, ..outer };
        Ok(Self { archive, format, unpacker, parts: Parts::new(archive)?, papers: Vec::new() })
    }

    /// Whether the file at `path` may be data.
    fn admits(&mut self, path: &str) -> bool {
        let lower = path.to_ascii_lowercase();
        let steps = || lower.split(['/', '\\']).filter(|step| !["", ".", ".."].contains(step));
        let is_litter = |step: &str| {
            // Excel's lock on an open workbook, and Spark's marks with the number of their job.
            step.starts_with('.')
                || step.starts_with("~$")
                || LITTER.contains(&step.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
        };
        if steps().any(is_litter) {
            return false;
        }
        let name = steps().next_back().unwrap_or_default();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_paper =
            PAPERS.contains(&stem) && ["", "txt", "md", "pdf", "html"].contains(&extension);
        self.papers.extend(is_paper.then(|| path.to_owned()));
        !is_paper
    }

    /// The member at `path`, but for its content.
    fn called(&self, path: &str) -> Input {
        let path = path.strip_prefix("./").unwrap_or(path);
        self.archive.clone().called(format!("{}/{path}", self.archive.name()))
    }

    fn add(&mut self, member: &Input, content: impl Read) -> Result<(), Error> {
        let bad = |problem| self.archive.bad_file(problem);
        let budget = &self.unpacker.budget.next_member().map_err(bad)?;
        let mut copy = member.copy(self.format)?;
        read_blocks(
            content,
            |cause| damaged(member, self.format, cause),
            |block| copy.push(block).and_then(|()| budget.check(copy.bytes).map_err(bad)),
        )?;
        let inputs = Unpacker { budget, ..self.unpacker }.unpack(copy.finish()?)?;
        inputs.into_iter().filter(|input| input.bytes() > 0).try_for_each(|it| self.parts.push(it))
    }

    fn finish(self) -> Result<Vec<Input>, Error> {
        let mut inputs = self.parts.finish()?;
        let first = inputs.first_mut().ok_or_else(|| self.archive.bad_file(Problem::Empty))?;
        if !self.papers.is_empty() {
            first.warnings.push(format!("left out {} beside it, as no data", List(&self.papers)));
        }
        inputs.iter_mut().for_each(|input| input.archive = Some(self.archive.name()));
        Ok(inputs)
    }
}
