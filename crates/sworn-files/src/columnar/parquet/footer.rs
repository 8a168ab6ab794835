//! A Parquet file's footer: its schema, and where the pages of each row group are.

use std::ops::Range;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::codec::Codec;
use super::thrift::{BINARY, BYTE, FALSE, I32, I64, LIST, STRUCT, TRUE, Thrift, malformed};
use super::{calendar, damaged, read};
use crate::error::Problem;
use crate::input::Input;
use crate::limits::{MAX_DEPTH, MAX_FIELDS};
use crate::names;

const INT96: i64 = 3;
/// Fields that make a column one of twelve plain bytes, with the field id [`INT96_ID`]. The crate
/// would turn INT96 into 64 bits of nanoseconds, and let those wrap around.
const AS_TWELVE_BYTES: &[u8] = b"\x05\x02\x0e\x05\x04\x18\x05\x12\xfe\xff\xff\xff\x0f";
pub(super) const INT96_ID: i32 = i32::MAX;
/// The root, and for each column the two groups of a list and one more.
const MAX_ELEMENTS: usize = 4 * MAX_FIELDS + 1;

#[derive(Debug)]
pub(super) struct Footer {
    /// The schema alone.
    pub(super) metadata: ParquetMetaData,
    pub(super) groups: Vec<RowGroup>,
    pub(super) is_julian: bool,
}

#[derive(Debug, Default)]
pub(super) struct RowGroup {
    pub(super) rows: u64,
    /// One for each column.
    pub(super) chunks: Vec<ColumnChunk>,
    /// How many rows can be decoded at a time, once `cost` has looked at the pages.
    pub(super) batch_rows: usize,
    /// The most memory that it takes to decode them all.
    pub(super) bytes: u64,
}

#[derive(Clone, Debug)]
pub(super) struct ColumnChunk {
    pub(super) codec: Codec,
    pub(super) pages: Range<u64>,
    /// Whether `cost` found all its values to be in its dictionary.
    pub(super) has_only_keys: bool,
}

impl Footer {
    pub(super) fn read(input: &Input) -> Result<Self, Problem> {
        let end = input.bytes().saturating_sub(8);
        let length = match read(input, end..end + 8)?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
            _ => return Err(damaged("it has no footer, so it may be cut short")),
        };
        let footer = read(input, end.checked_sub(length.into()).ok_or_else(malformed)?..end)?;
        let (mut schema, mut rows, mut groups, mut is_julian) = (Vec::new(), 0, Vec::new(), false);
        Thrift(&footer).fields(|it, number, ty| match (number, ty) {
            (2, LIST) => read_schema(it).map(|read| schema = read),
            (3, I32 | I64) => it.size::<u64>().map(|read| rows = read),
            (4, LIST) => it.items(|it, _| RowGroup::read(it).map(|group| groups.push(group))),
            (5, LIST) => it.items(|it, _| {
                read_note(it).map(|[key, value]| is_julian |= calendar::is_julian(key, value))
            }),
            (8, STRUCT) => Err(Problem::Encrypted),
            _ => it.skip(ty),
        })?;
        // Some writers leave the count at 0. One that is too high may count rows that are lost.
        if rows > groups.iter().map(|group| group.rows).fold(0, u64::saturating_add) {
            return Err(damaged("its footer counts more rows than its row groups do"));
        }
        // A version, the schema, no rows and no row groups.
        let bare = [b"\x15\x02\x19", &schema[..], b"\x16\x00\x19\x0c\x00"].concat();
        let metadata = ParquetMetaDataReader::decode_metadata(&bare).map_err(damaged)?;
        match metadata.file_metadata().schema_descr().num_columns() {
            count if count > MAX_FIELDS => Err(Problem::TooManyColumns),
            count if groups.iter().any(|group| group.chunks.len() != count) => {
                Err(damaged("a row group does not match the schema"))
            }
            _ => Ok(Self { metadata, groups, is_julian }),
        }
    }
}

impl RowGroup {
    /// The number of rows in each of its batches.
    pub(super) fn batches(&self) -> impl Iterator<Item = usize> + use<> {
        let (rows, most) = (self.rows as usize, self.batch_rows);
        (0..rows).step_by(most).map(move |start| most.min(rows - start))
    }

    fn read(thrift: &mut Thrift<'_>) -> Result<Self, Problem> {
        let mut group = Self::default();
        thrift.fields(|it, number, ty| match (number, ty) {
            (1, LIST) => it.items(|it, _| ColumnChunk::read(it).map(|it| group.chunks.push(it))),
            (3, I32 | I64) => it.size().map(|rows| group.rows = rows),
            _ => it.skip(ty),
        })?;
        if group.chunks.is_empty() { Err(malformed()) } else { Ok(group) }
    }
}

impl ColumnChunk {
    fn read(thrift: &mut Thrift<'_>) -> Result<Self, Problem> {
        let (mut codec, mut bytes, mut offsets) = (None, None::<u64>, [0, 0]);
        thrift.fields(|it, number, ty| match (number, ty) {
            (3, STRUCT) => it.fields(|it, number, ty| match (number, ty) {
                (4, I32 | I64) => Codec::numbered(it.signed()?).map(|read| codec = Some(read)),
                (7, I32 | I64) => it.size().map(|read| bytes = Some(read)),
                (9, I32 | I64) => it.signed().map(|data| offsets[0] = data),
                (11, I32 | I64) => it.signed().map(|dictionary| offsets[1] = dictionary),
                _ => it.skip(ty),
            }),
            _ => it.skip(ty),
        })?;
        let (codec, bytes) = codec.zip(bytes).ok_or_else(malformed)?;
        // Writers give 0 for a kind of page that the chunk lacks.
        let start = offsets.into_iter().filter(|offset| *offset > 0).min().map(i64::unsigned_abs);
        Ok(Self {
            codec,
            pages: start.map_or(0..0, |start| start..start + bytes),
            has_only_keys: false,
        })
    }
}

/// A key and its value.
fn read_note<'a>(thrift: &mut Thrift<'a>) -> Result<[&'a [u8]; 2], Problem> {
    let mut note = [&[][..]; 2];
    thrift.fields(|it, number, ty| match (number, ty) {
        (1 | 2, BINARY) => it.binary().map(|text| note[number as usize - 1] = text),
        _ => it.skip(ty),
    })?;
    Ok(note)
}

/// The list of a schema's elements, once it is known that the crate can recurse through it.
fn read_schema(thrift: &mut Thrift<'_>) -> Result<Vec<u8>, Problem> {
    let (mut elements, mut count) = (Vec::new(), 0);
    // For each group that is open, how many of its children are still to begin.
    let mut open = Vec::<u32>::new();
    thrift.items(|it, _| {
        while open.pop_if(|children| *children == 0).is_some() {}
        count += 1;
        if open.len() > MAX_DEPTH {
            return Err(Problem::TooDeep);
        } else if count > MAX_ELEMENTS {
            return Err(Problem::TooManyColumns);
        }
        open.last_mut().into_iter().for_each(|children| *children -= 1);
        let (start, mut children, mut is_int96) = (*it, 0, false);
        it.fields(|it, number, ty| match (number, ty) {
            (1, I32 | I64) => it.signed().map(|physical| is_int96 = physical == INT96),
            (4, BINARY) => match String::from_utf8_lossy(it.binary()?) {
                name if name.is_empty() => Ok(()),
                name => names::check_length(&name),
            },
            (5, I32 | I64) => it.size().map(|read| children = read),
            _ => skip_checked(it, &[number], ty),
        })?;
        open.push(children);
        elements.extend(it.since(start));
        if is_int96 {
            elements.splice(elements.len() - 1..elements.len() - 1, AS_TWELVE_BYTES.to_vec());
        }
        Ok(())
    })?;
    // A list of structs, with its length as a varint of two bytes.
    Ok([&[0xf0 | STRUCT, count as u8 | 0x80, (count >> 7) as u8], &elements[..]].concat())
}

/// Skips the field of a schema's element that `path` leads to. The crate reads a field that it
/// knows by the type that it should have, so one of another type could hide more elements.
fn skip_checked(thrift: &mut Thrift<'_>, path: &[i16], ty: u8) -> Result<(), Problem> {
    let expected = match path {
        [1..=3 | 5..=9] | [10, 5, 1 | 2] | [10, 18, 2] => I32,
        [4] | [10, 17 | 18, 1] => BINARY,
        [10] | [10, _] | [10, 7 | 8, 2] | [10, 7 | 8, 2, _] => STRUCT,
        [10, 7 | 8, 1] | [10, 10, 2] => TRUE,
        [10, 10 | 16, 1] => BYTE,
        _ => return thrift.skip(ty),
    };
    match (expected, ty) {
        (STRUCT, STRUCT) => {
            thrift.fields(|it, number, ty| skip_checked(it, &[path, &[number]].concat(), ty))
        }
        (TRUE, FALSE) => Ok(()),
        _ if ty == expected => thrift.skip(ty),
        _ => Err(malformed()),
    }
}
