//! Thrift's compact protocol, in which a footer and the header of each page are written.

use super::damaged;
use crate::error::Problem;
use crate::limits::MAX_DEPTH;

// The types of fields. A boolean field's value is its type.
pub(super) const TRUE: u8 = 1;
pub(super) const FALSE: u8 = 2;
pub(super) const BYTE: u8 = 3;
const I16: u8 = 4;
pub(super) const I32: u8 = 5;
pub(super) const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub(super) const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
const SET: u8 = 10;
pub(super) const STRUCT: u8 = 12;

/// What is still to be read. Nothing is allocated by a length that it states.
#[derive(Clone, Copy)]
pub(super) struct Thrift<'a>(pub(super) &'a [u8]);

impl<'a> Thrift<'a> {
    /// Reads a struct. `read` gets each field's number and type, and must take its value.
    pub(super) fn fields(
        &mut self,
        mut read: impl FnMut(&mut Self, i16, u8) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut number = 0i16;
        while let head @ 1.. = self.byte()? {
            let next = match head >> 4 {
                0 => self.signed()?.try_into().ok(),
                step => number.checked_add(step.into()),
            };
            number = next.ok_or_else(malformed)?;
            read(self, number, head & 15)?;
        }
        Ok(())
    }

    /// Reads a list. `read` gets each item's type, and must take the item.
    pub(super) fn items(
        &mut self,
        mut read: impl FnMut(&mut Self, u8) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let head = self.byte()?;
        let count = if head >> 4 == 15 { self.unsigned()? } else { (head >> 4).into() };
        // In a list, a boolean takes a byte.
        let ty = if matches!(head & 15, TRUE | FALSE) { BYTE } else { head & 15 };
        (0..count).try_for_each(|_| read(self, ty))
    }

    pub(super) fn skip(&mut self, ty: u8) -> Result<(), Problem> {
        self.skip_within(ty, MAX_DEPTH)
    }

    fn skip_within(&mut self, ty: u8, depth: usize) -> Result<(), Problem> {
        let depth = depth.checked_sub(1).ok_or_else(malformed)?;
        match ty {
            TRUE | FALSE => Ok(()),
            BYTE => self.byte().map(drop),
            I16 | I32 | I64 => self.unsigned().map(drop),
            DOUBLE => self.take(8).map(drop),
            BINARY => self.binary().map(drop),
            LIST | SET => self.items(|it, ty| it.skip_within(ty, depth)),
            STRUCT => self.fields(|it, _, ty| it.skip_within(ty, depth)),
            _ => Err(malformed()),
        }
    }

    /// A size, a count or an offset, which must not be negative.
    pub(super) fn size<T: TryFrom<i64>>(&mut self) -> Result<T, Problem> {
        self.signed()?.try_into().map_err(|_| damaged("a size or an offset is out of range"))
    }

    pub(super) fn signed(&mut self) -> Result<i64, Problem> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A varint, which the encodings of pages have too.
    pub(super) fn unsigned(&mut self) -> Result<u64, Problem> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(malformed())
    }

    pub(super) fn binary(&mut self) -> Result<&'a [u8], Problem> {
        let length = self.unsigned()?;
        self.take(length)
    }

    pub(super) fn take(&mut self, length: u64) -> Result<&'a [u8], Problem> {
        let taken = usize::try_from(length).ok().and_then(|length| self.0.split_off(..length));
        taken.ok_or_else(malformed)
    }

    fn byte(&mut self) -> Result<u8, Problem> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    /// What has been read since it was `earlier`.
    pub(super) fn since(self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }
}

pub(super) fn malformed() -> Problem {
    damaged("its footer or a page is malformed")
}
