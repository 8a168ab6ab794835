//! Frames on a byte stream: each is its length, in four bytes from the highest, then its bytes.

use std::io::{self, Read, Write};

use sworn_engine::copy::MAX_FRAME_BYTES;

/// Writes one frame.
pub fn write_frame(out: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    let length =
        Some(frame.len()).filter(|&length| length <= MAX_FRAME_BYTES).ok_or_else(too_large)?;
    out.write_all(&(length as u32).to_be_bytes())?;
    out.write_all(frame)
}

/// Reads one frame. Memory grows with the bytes that arrive, not with the length that is claimed.
pub fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = Some(u32::from_be_bytes(length) as usize)
        .filter(|&length| length <= MAX_FRAME_BYTES)
        .ok_or_else(too_large)?;
    let mut frame = Vec::new();
    match input.take(length as u64).read_to_end(&mut frame)? == length {
        true => Ok(frame),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a frame is larger than the limit")
}
