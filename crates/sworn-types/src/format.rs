//! The version of every kind of record that is stored, signed or sent.
//!
//! Formats are numbered by release. A record opens with the number of the format that last changed
//! its kind, and its reader takes that or any earlier one. To change a kind, give it [`CURRENT`].

/// The format that this release writes.
pub const CURRENT: u8 = 2;

/// A kind of record: its name in messages, and the format that last changed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record(pub(crate) &'static str, pub(crate) u8);

#[expect(missing_docs, reason = "each has its name beside it")]
impl Record {
    // What readers check and keep.
    pub const PROOF: Self = Self("proof", 2);
    pub const STATE: Self = Self("stream's state", 2);
    pub const EVIDENCE: Self = Self("evidence of a fork", 1);
    pub const REMEMBERED_HEAD: Self = Self("remembered checkpoint", 1);

    // Signed notes, whose first line has the name and the version.
    pub const CERTIFICATE: Self = Self("signing key", 1);
    pub const RECEIPT: Self = Self("erasure receipt", 1);
    pub const TICKET: Self = Self("ticket", 1);
    pub const PUBLISHER_ADDRESS: Self = Self("publisher address", 1);

    // What processes send each other.
    pub const WATCH_REQUEST: Self = Self("watcher's request", 1);
    pub const COPY_REQUEST: Self = Self("mirror's request", 1);
    pub const FORWARDED_WRITE: Self = Self("forwarded write", 2);
    pub const COPY: Self = Self("copy", 2);
    pub const SHAPES: Self = Self("report of shapes", 2);
    pub const CLUSTER_ENTRY: Self = Self("entry of a cluster's log", 1);
    pub const CLUSTER_WRITE: Self = Self("write in a cluster's log", 1);

    // What a data directory holds. The catalogue's tables have the number of its last migration.
    pub const SEGMENT: Self = Self("segment", 1);
    pub const TREE: Self = Self("tree", 2);
    pub const VIEW_BLOCK: Self = Self("block of a view", 2);
    pub const POLICY: Self = Self("stream's policy", 2);
    pub const VIEW: Self = Self("view", 2);
    pub const VIEW_PROGRESS: Self = Self("view's progress", 2);
    pub const CORRECTION: Self = Self("pending correction", 1);
    pub const CONSENTS: Self = Self("subject's consents", 2);
    pub const ERASURE: Self = Self("erasure", 2);
    pub const RESTRICTION: Self = Self("restriction", 2);
    pub const AUDIT_EVENT: Self = Self("audit event", 1);
    pub const COSIGNED: Self = Self("cosigned checkpoint", 1);
    pub const APPLICATION: Self = Self("application's record", 1);
    pub const SECRET_KEY: Self = Self("file of a secret key", 1);

    // What visitors and edges hold and send.
    pub const COOKIE: Self = Self("cookie", 1);
    pub const REPORT: Self = Self("report", 1);
    pub const DEVICE_STATE: Self = Self("device's state", 2);

    /// The byte that opens such a record.
    pub const fn version(self) -> u8 {
        self.1
    }

    /// What messages call it.
    pub const fn name(self) -> &'static str {
        self.0
    }

    /// How a signed note of this kind opens, in any format.
    pub fn opening(self) -> String {
        format!("sworn {} v", self.0)
    }

    /// The first line of such a note.
    pub fn first_line(self) -> String {
        format!("{}{}\n", self.opening(), self.1)
    }
}

/// A record that a later release made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {what} is in format {format}, from a later release; upgrade Sworn")]
pub struct Later {
    /// Its kind.
    pub what: &'static str,
    /// Above [`CURRENT`].
    pub format: u8,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Malformed;

    #[test]
    fn a_note_of_a_later_format_is_told_from_one_of_another_kind() {
        let read = |text| Record::RECEIPT.after_first_line(text);
        assert_eq!(read("sworn erasure receipt v1\nrows 3\n"), Ok("rows 3\n"));
        let later = Later { what: "erasure receipt", format: 3 };
        assert_eq!(read("sworn erasure receipt v3\nrows 3\n"), Err(Malformed::Later(later)));
        assert_eq!(read("sworn ticket v1\nrows 3\n"), Err(Malformed::Invalid("erasure receipt")));
    }
}
