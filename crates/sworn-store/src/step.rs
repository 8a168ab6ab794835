//! What a command can ask of the process that holds the write lock.

use std::path::PathBuf;

use sworn_engine::Definition;
use sworn_policy::rules::Consents;
use sworn_record::{fields, variants};
use sworn_types::{Batch, Field, RowSet};

use crate::delivery::Bookmark;
use crate::loads::places;

/// A change to an application's record, which holds only if nobody else has changed that meanwhile.
#[derive(Clone)]
pub struct Swap {
    /// The application's name.
    pub name: String,
    /// The record that it must have, if any,
    pub old: Option<Vec<u8>>,
    /// and the one that it gets.
    pub new: Option<Vec<u8>>,
}

impl std::fmt::Debug for Swap {
    /// A record holds keys.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Swap").field("name", &self.name).finish_non_exhaustive()
    }
}

/// One part of a write. A first field that is text names a stream, except in a script.
#[derive(Clone, Debug)]
pub enum Step {
    /// Starts a stream, with a definition that was inferred.
    Create(String, Box<Definition>),
    /// Appends rows, whose columns have these names and types.
    Append(String, Vec<Field>, Batch),
    /// Appends rows that edges have counted.
    Counted(String, Vec<Field>, Batch),
    /// Says that the rows of a file come next,
    BeginLoad(String),
    /// and that they were those at these places of its part.
    EndLoad(String, RowSet),
    /// Sets the flags by which the owner's later inputs are read.
    Remember(String, String),
    /// Holds a column that has had no value to its type.
    FixType(String, String),
    /// Takes a part of a file of consents. See [`Store::take_consents`](crate::Store::take_consents).
    Consents(Consents),
    /// Fails if any row so far was left out as erased.
    RefuseErased,
    /// Warns of near spellings that the refusals of consent in the rows so far may have missed.
    CheckRefusals(String),
    /// Builds the covers that a stream and its views lack.
    Cover(String),
    /// Does what the time calls for.
    Tick(String),
    /// Moves a bookmark of the directory's owner.
    Bookmark(String, Bookmark),
    /// SQL statements.
    Script(String),
    /// Switches to the signing key that has this certificate.
    Rotate(Vec<u8>),
    /// Switches to the master key in this file.
    RotateMaster(PathBuf),
    /// Seals the audit events that are waiting.
    Audit,
    /// Changes the record of an application.
    Application(Swap),
}

variants!(Step, "step", {
    0 => Create(stream, definition via Definition),
    1 => Append(stream, fields, rows),
    2 => Consents(consents),
    3 => Cover(stream),
    4 => Tick(stream),
    5 => Bookmark(stream, bookmark),
    6 => Script(sql),
    7 => Rotate(certificate),
    8 => RotateMaster(path via path),
    9 => Audit,
    10 => Application(swap),
    11 => Counted(stream, fields, rows),
    20 => RefuseErased,
    21 => CheckRefusals(stream),
    22 => BeginLoad(stream),
    23 => EndLoad(stream, rows via places),
    24 => Remember(stream, flags),
    25 => FixType(stream, column),
});
fields!(Swap { name, old, new });
fields!(Bookmark { name, from, to });

/// A path is its bytes, which need not be text.
mod path {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use sworn_record::{Malformed, Reader, Writer};

    pub(super) fn encode(path: &Path, w: &mut Writer) {
        w.bytes(path.as_os_str().as_bytes());
    }

    pub(super) fn decode<'a>(r: &mut Reader<'a>) -> Result<&'a OsStr, Malformed> {
        r.bytes().map(OsStr::from_bytes)
    }
}
