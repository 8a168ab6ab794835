//! Why an input cannot be read, and what to do about it.

use std::{fmt, io};

use sworn_types::Type;
use sworn_types::schema::MAX_NAME_BYTES;

use crate::limits::{
    FREE_BYTES, MAX_DEPTH, MAX_EXPANSION, MAX_FIELDS, MAX_HELD_BYTES, MAX_INFLATED_BYTES,
    MAX_MEMBERS, MAX_PAGES_BYTES, MAX_RATIO,
};
use crate::printable::{List, Quoted, printable, shell_word};

/// Why inputs cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("{}: {cause}", printable(file))]
    Io { file: String, cause: io::Error },
    #[error("{}: cannot keep a temporary copy: {cause}; check TMPDIR", printable(file))]
    Spool { file: String, cause: io::Error },
    #[error("cannot keep a bad row: {0}")]
    SetAside(io::Error),
    #[error("{}: the file changed while it was being read; try again", printable(file))]
    Changed { file: String },
    #[error("{}:{line}: {problem}", printable(file))]
    BadRow { file: String, line: u64, problem: Problem },
    #[error("{}: row {row}: {problem}", printable(file))]
    BadArrowRow { file: String, row: u64, problem: Problem },
    #[error("{}: {problem}", printable(file))]
    BadFile { file: String, problem: Problem },
    #[error(
        "{flag} names {}, which no input has; the columns are {}",
        Quoted(column),
        List(columns)
    )]
    NoSuchColumn { flag: &'static str, column: String, columns: Vec<String> },
    #[error("--type names {} twice", Quoted(column))]
    DeclaredTwice { column: String },
    #[error("column {} is {from} in the stream, and --type cannot make it {to}", Quoted(column))]
    NotWider { column: String, from: Type, to: Type },
    #[error("column {} is {ty}, and --time needs a timestamp", Quoted(column))]
    NotATime { column: String, ty: Type },
    #[error(
        "the stream's columns are fixed, and {} is not one of type {ty}; change them with ALTER \
         STREAM",
        Quoted(column)
    )]
    Fixed { column: String, ty: Type },
    #[error(
        "{name}: it has no header, and the rotated file that had one is gone; save that header \
         line as {name}.header",
        name = printable(file)
    )]
    LostHeader { file: String },
}

impl Error {
    /// Whether the fault lies in what the user gave, and not in the system that reads it.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            Self::Io { .. } | Self::Spool { .. } | Self::SetAside(_) | Self::Changed { .. }
        )
    }
}

/// What is wrong with an input, its header or a row.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Problem {
    #[error(transparent)]
    Misfit(Box<Misfit>),
    #[error("there is no such file")]
    NotFound,
    #[error("this is a directory; name the files in it")]
    Directory,
    #[error("the input is empty")]
    Empty,
    #[error("this is {content}; {remedy}")]
    Unsupported { content: &'static str, remedy: &'static str },
    #[error("no object has a key, so there are no columns")]
    NoColumns,
    #[error("it has no header and only nulls, so there are no columns")]
    OnlyNulls,
    #[error("none of its columns is in the stream; check the header, or use another stream")]
    NoSharedColumn,
    #[error("the time column {} is missing; the columns are {}", Quoted(column), List(columns))]
    NoTimeColumn { column: String, columns: Vec<String> },
    #[error(
        "column {} is in {}, and in {} in an earlier input; use two streams, or pass --type {}",
        Quoted(column),
        units[0],
        units[1],
        shell_word(&format!("{}=text", printable(column)))
    )]
    OtherUnit { column: String, units: [String; 2] },
    #[error("the stored position is not one that following a file gives")]
    BadPosition,
    #[error(
        "the row has {found} field{} and the header has {expected}; fix the row, or pass \
         --skip-bad, --header, --footer or --delimiter",
        if *found == 1 { "" } else { "s" }
    )]
    FieldCount { found: usize, expected: usize },
    #[error("a quote is not closed within 1 MiB; close it, or quote the field and double it")]
    UnclosedQuote,
    #[error("text follows a closing quote; inside a quoted field, write each quote twice")]
    TextAfterQuote,
    #[error("the row is longer than 1 MiB, which is the limit")]
    TooLong,
    #[error("the row is not aligned with the columns; fix it, or pass --skip-bad")]
    Misaligned,
    #[error(
        "the line is not a request, as others in this log are; pass --skip-bad, or --delimiter \
         if the file is a table"
    )]
    NotARequest,
    #[error("the text is not UTF-8; name its encoding with --encoding")]
    NotUtf8,
    #[error("the text is not {0}; name its encoding with --encoding")]
    NotIn(&'static str),
    #[error("the row holds a zero byte, which text does not; the file may be damaged")]
    ZeroByte,
    #[error("there is no table here; check the file, or --header")]
    NoTable,
    #[error(
        "this may be a row, or a second line of the header; say which with --header N or \
         --header N-M, where N is the line of the names and M this one"
    )]
    SecondHeader,
    #[error(
        "this may be the header, or only follow the table above it; pass --header N with the line \
         of the names, and --footer N to leave out the last N lines"
    )]
    SecondTable,
    #[error(
        "this may be a row, or the totals of the others; pass --footer 0 to keep it, or --footer 1"
    )]
    Totals,
    #[error(
        "this may be a subtotal, which would count its rows twice; remove such rows, or pass \
         --footer 0 to keep them"
    )]
    Subtotal,
    #[error(
        "this looks like a row, where earlier files had a footer; pass --footer 0 to keep it, or \
         --footer {0}"
    )]
    NoFooter(usize),
    #[error(
        "this may be the header or a row, as its words come again below; pass --header none, or \
         --header N with this line's number"
    )]
    MayBeRow,
    #[error(
        "each row has one field more than the header; if those are row names, start the header \
         with a delimiter, and if not, put quotes around the fields that hold one"
    )]
    RowNames,
    #[error("--footer names more lines than there are rows, or than the last 256 KiB hold")]
    LongFooter,
    #[error("live input must start with its header, and this is none; if it is, pass --header 1")]
    LiveHeader,
    #[error("column {}: {} {doubt}", Quoted(column), Quoted(value))]
    Ambiguous { column: String, value: String, doubt: Doubt },
    #[error("the JSON array is not closed; the file may be cut short")]
    UnclosedArray,
    #[error("this is one JSON object around an array; take the array out, as `jq .data` does")]
    Wrapped,
    #[error("{} appears twice; give each column a name of its own", Quoted(.0))]
    RepeatedName(String),
    #[error("too many keys differ only by case, as {} and {} do; rename them", Quoted(&.0[0]), Quoted(&.0[1]))]
    Twins([String; 2]),
    #[error(
        "column {} is new and {} is missing; if they are one, fix the name or pass --rename {}, \
         and if not, pass --new-column {}",
        Quoted(new),
        Quoted(old),
        shell_word(&printable(&format!("{new}={old}"))),
        shell_word(&printable(new))
    )]
    Renamed { new: String, old: String },
    #[error("the name {} must have from 1 to {MAX_NAME_BYTES} bytes", Quoted(.0))]
    NameLength(String),
    #[error("there are more than {MAX_FIELDS} columns, which is the limit")]
    TooManyColumns,
    #[error("the row is nested more than {MAX_DEPTH} deep, which is the limit")]
    TooDeep,
    #[error("{0}; each row must be one whole JSON object")]
    Json(String),
    #[error("{0} is not JSON; write null in its place, or pass --skip-bad")]
    NotJson(&'static str),
    #[error(
        "column {} is not in the stream; leave it out, or add it with ALTER STREAM … ADD COLUMN",
        Quoted(.0)
    )]
    UnknownColumn(String),
    #[error("column {} is computed by the stream, so it cannot be given; leave it out", Quoted(.0))]
    Computed(String),
    #[error("the Arrow data is damaged: {0}; write it again")]
    Damaged(&'static str),
    #[error("column {}: {why}; fix the row", Quoted(column))]
    BadValue { column: String, why: &'static str },
    #[error(
        "column {} has the Arrow type {ty}, which cannot be read; cast it to a number, a \
         timestamp or a string, or leave it out",
        Quoted(column)
    )]
    ArrowType { column: String, ty: String },
    #[error("the {format} data is damaged: {}", printable(cause))]
    Unreadable { format: &'static str, cause: String },
    #[error(
        "it unpacks to more than {} MiB plus {MAX_RATIO} times its size, which is the limit; \
         unpack it yourself if that is right",
        FREE_BYTES >> 20
    )]
    Inflates,
    #[error(
        "the Arrow data stands for more than {MAX_EXPANSION} times its size, or a compressed batch \
         for more than {} MiB, which is the limit; write it without compression, dictionaries, \
         views or columns of the null type",
        MAX_INFLATED_BYTES >> 20
    )]
    Expands,
    #[error(
        "an Arrow file, or a batch with its dictionaries, is over {} GiB, which is the limit for \
         live input; write a stream of smaller batches",
        MAX_HELD_BYTES >> 30
    )]
    TooMuchToHold,
    #[error("it has more than {MAX_MEMBERS} members, which is the limit; unpack it first")]
    TooManyMembers,
    #[error(
        "#Fields lacks date or time, so its requests cannot be dated; have the server log both"
    )]
    Undated,
    #[error("it is encrypted; save a copy without the password or the key")]
    Encrypted,
    #[error(
        "its columns are not those of {}, as only one has {}; unpack the archive and name the \
         files to read, or choose sheets with --sheet",
        printable(other),
        List(columns)
    )]
    Unlike { other: String, columns: Vec<String> },
    #[error(
        "several sheets have data: {0}; choose with --sheet NAME or --sheet NUMBER, which can be \
         repeated, or read them all with --sheet '*'"
    )]
    SeveralSheets(String),
    #[error(
        "--sheet names {}, and the sheets with data are {sheets}; name one of those",
        Quoted(wanted)
    )]
    NoSuchSheet { wanted: String, sheets: String },
    #[error(
        "column {0} has a number that is merged over several rows; pass --merged {0}=once if it is \
         an amount that counts once, or --merged {0}=each if it holds for each row"
    )]
    MergedNumber(String),
    #[error("a formula has no saved result; open the workbook in a spreadsheet and save it again")]
    Uncalculated,
    #[error("it is Parquet with LZO or an unknown compression; write it with Snappy or zstd")]
    Codec,
    #[error(
        "a row group's dictionaries and a page of each column take more than {} GiB, which is the \
         limit; write it with smaller row groups",
        MAX_PAGES_BYTES >> 30
    )]
    LargePages,
    #[error(
        "column {} has INT96 times with nanoseconds and times outside the years 1678 to 2261, and \
         no type holds both; write it with microseconds",
        Quoted(.0)
    )]
    FarNanos(String),
    #[error(
        "column {} has days before 1582-10-15 in the Julian calendar of Hive or an older Spark; \
         write it with Spark's rebase mode CORRECTED",
        Quoted(.0)
    )]
    Julian(String),
    #[error(
        "column {} may hold network addresses; pass --keep {flag} to store it, or --drop {flag} to \
         leave it out",
        Quoted(.0),
        flag = shell_word(&printable(.0))
    )]
    MaybeAddresses(String),
    #[error(
        "it has only network addresses, which are left out; pass --keep {} to store them",
        shell_word(&printable(.0))
    )]
    OnlyAddresses(String),
    #[error(
        "column {} is new and seems to hold network addresses; leave it out, or add it with ALTER \
         STREAM … ADD COLUMN",
        Quoted(.0)
    )]
    Addresses(String),
    #[error(
        "the name of column {} has a network address; pass --keep {} to store it, or --header \
         none if it is no name",
        Quoted(.0),
        shell_word(&printable(.0))
    )]
    AddressInName(String),
    #[error(
        "it seems to be a log of requests, in a format whose paths cannot be masked; have the \
         server write the Combined format, or pass --header none to store it as a table"
    )]
    UnknownLog,
}

impl Problem {
    /// As the error of the whole input called `file`.
    pub(crate) fn of(self, file: &str) -> Error {
        Error::BadFile { file: file.to_owned(), problem: self }
    }

    /// The message without its advice, which follows the last semicolon.
    pub fn cause(&self) -> String {
        let message = self.to_string();
        message.rsplit_once("; ").map_or(&*message, |(cause, _)| cause).to_owned()
    }

    /// The [`cause`](Self::cause), with nothing that is quoted from the row.
    pub fn cause_without_values(&self) -> String {
        let hiding = |text: &str, stand_in: &str| {
            let (cause, quoted) = (self.cause(), Quoted(text).to_string());
            let parts = cause.rsplit_once(&quoted);
            parts
                .map_or(stand_in.to_owned(), |(before, after)| format!("{before}{stand_in}{after}"))
        };
        match self {
            Self::Misfit(misfit) => hiding(&misfit.value, "the value"),
            Self::Ambiguous { value, .. } => hiding(value, "the value"),
            // The keys of a JSON object can be values too.
            Self::RepeatedName(name) => hiding(name, "a name"),
            Self::NameLength(name) => hiding(name, "of a column"),
            Self::UnknownColumn(_) => "a column is not in the stream".into(),
            Self::Json(_) => "the row is not one whole JSON object".into(),
            _ => self.cause(),
        }
    }

    /// Whether the rows below can be read without this one. Input past a limit cannot.
    pub(crate) fn can_be_skipped(&self) -> bool {
        !matches!(self, Self::TooLong | Self::TooManyColumns | Self::TooDeep | Self::Twins(_))
    }
}

/// Two ways to read a column, and the flag that picks one.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Doubt {
    #[error(
        "may have a decimal mark or separate thousands; pass --decimal point or --decimal comma"
    )]
    Mark,
    #[error(
        "may be day-first or month-first; pass --time-format day-first or --time-format month-first"
    )]
    Order,
    #[error(
        "may start with the day, the month or the year; pass --time-format day-first, month-first or year-first"
    )]
    OrderWithYear,
    #[error(
        "is among dates that are day-first and dates that are month-first; pass --time-format day-first or month-first, and the others will be bad rows"
    )]
    MixedOrders,
    #[error(
        "is among dates in another order than those of earlier files; pass --time-format day-first or --time-format month-first"
    )]
    OtherOrder,
    #[error(
        "does not show its unit; pass --time-format epoch-s, epoch-ms, epoch-us, epoch-ns, spreadsheet or a pattern, or --type if it is no time"
    )]
    Unit,
    #[error(
        "is among numbers too unlike in size to share a unit; pass --time-format epoch-s, epoch-ms, epoch-us, epoch-ns or a pattern"
    )]
    MixedUnits,
}

/// A value that its column cannot hold.
#[derive(Debug, thiserror::Error)]
pub struct Misfit {
    pub(crate) column: String,
    pub(crate) value: String,
    pub(crate) reason: Reason,
    pub(crate) ty: Type,
    pub(crate) origin: Origin,
}

/// How a value fails its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    OtherKind,
    Code,
    OutOfRange,
    /// The column's amounts are in this currency, or are percentages.
    OtherUnit(&'static str),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { column, value, reason, ty, origin } = self;
        write!(f, "column {}: {} ", Quoted(column), Quoted(value))?;
        match (reason, ty) {
            (Reason::OtherUnit(unit), _) => {
                write!(f, "is not in {unit}, and cannot be added to the amounts that are")
            }
            (Reason::OutOfRange, _) => write!(f, "does not fit {ty}"),
            (Reason::Code, _) if value.starts_with('+') => f.write_str("would lose its plus sign"),
            (Reason::Code, _) => f.write_str("would lose its leading zeros"),
            (Reason::OtherKind, Type::Boolean) => f.write_str("is not true or false"),
            (Reason::OtherKind, Type::Bytes) => f.write_str(r"is not \x and pairs of hex digits"),
            (Reason::OtherKind, Type::Timestamp(_)) => f.write_str("is not a time"),
            (Reason::OtherKind, _) => f.write_str("is not a number"),
        }?;
        f.write_str("; fix the row")?;
        let flag = |ty: Type| shell_word(&format!("{}={ty}", printable(column)));
        match (reason, origin) {
            (Reason::Code, _) => write!(f, " or pass --type {}", flag(*ty)),
            (Reason::OtherUnit(_), Origin::Stream | Origin::FixedStream) => {
                f.write_str(", use another stream, or pass --forget unit")
            }
            (Reason::OtherUnit(_), _) => write!(f, " or pass --type {}", flag(Type::Text)),
            (_, Origin::Values) => {
                write!(f, " or pass --skip-bad, --null or --type {}", flag(Type::Text))
            }
            (_, Origin::TypeFlag) => {
                write!(f, " or pass --skip-bad or --type {}", flag(Type::Text))
            }
            (_, Origin::TimeFlag) => f.write_str(" or pass --skip-bad or --time-format"),
            (_, Origin::Stream) => {
                write!(f, " or pass --skip-bad, as the column is {ty} in the stream")
            }
            (_, Origin::FixedStream) => write!(
                f,
                " or pass --skip-bad, as the column is {ty} in the stream, or change that with ALTER STREAM"
            ),
        }
    }
}

/// What binds a column to its kind of type, and so what a user could change.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    TypeFlag,
    TimeFlag,
    Stream,
    FixedStream,
    /// Most of its values are of that kind.
    Values,
}
