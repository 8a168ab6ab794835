//! How deep a Parquet file's schema goes, found before the `parquet` crate recurses through it.

use sworn_query::codec::{Malformed, Reader};

use crate::error::{Error, Problem};
use crate::input::Input;
use crate::record::MAX_DEPTH;

const UNUSUAL: Malformed = Malformed::Invalid("footer");

/// Refuses a schema that is too deep. Any other fault is left for the crate to name.
pub(super) fn check_depth(input: &Input) -> Result<(), Error> {
    let end = input.bytes().saturating_sub(8);
    let length = input.read(end..end + 4)?.first_chunk().copied().map_or(0, u32::from_le_bytes);
    let footer = input.read(end.saturating_sub(length.into())..end)?;
    match is_too_deep(&mut Reader::new(&footer)) {
        Ok(true) => Err(input.bad_file(Problem::TooDeep)),
        _ => Ok(()),
    }
}

/// In Thrift's compact protocol, a footer starts with a version, and then its schema in preorder.
fn is_too_deep(r: &mut Reader<'_>) -> Result<bool, Malformed> {
    let (0x15, _, 0x19) = (r.byte()?, r.int::<i32>()?, r.byte()?) else { return Err(UNUSUAL) };
    let elements: u32 = match r.byte()? >> 4 {
        15 => r.uint()?,
        few => few.into(),
    };
    // For each group that is open, how many of its children are still to begin.
    let mut open = Vec::<i64>::new();
    for _ in 0..elements {
        while open.pop_if(|children| *children <= 0).is_some() {}
        if open.len() > MAX_DEPTH {
            return Ok(true);
        }
        open.last_mut().into_iter().for_each(|children| *children -= 1);
        open.push(count_of_children(r, 0)?);
    }
    Ok(false)
}

/// Reads a struct that has no list, and gives its fifth field.
fn count_of_children(r: &mut Reader<'_>, depth: usize) -> Result<i64, Malformed> {
    let (mut field, mut children) = (0, 0);
    while let head @ 1.. = r.byte()? {
        field = match head >> 4 {
            0 => r.int()?,
            step => i16::saturating_add(field, step.into()),
        };
        match head & 15 {
            1 | 2 => {}
            3 => _ = r.byte()?,
            4..=6 if field == 5 => children = r.int()?,
            4..=6 => _ = r.int::<i64>()?,
            8 => _ = r.bytes()?,
            12 if depth < MAX_DEPTH => _ = count_of_children(r, depth + 1)?,
            _ => return Err(UNUSUAL),
        }
    }
    Ok(children)
}
