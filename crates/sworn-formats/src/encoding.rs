//! Text that is not UTF-8, turned into text that is.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::error::{Error, Problem};
use crate::input::{Input, Known};

const BLOCK_BYTES: usize = 256 << 10;

/// `input` in UTF-8, if the user or its first bytes say that it is in something else.
pub(crate) fn by_label(input: &Input, given: Option<&'static Encoding>) -> Result<Input, Error> {
    let head = input.read(0..4)?;
    let marked = match *head {
        // That is UTF-32.
        [0xff, 0xfe, 0, 0] => None,
        [1..=255, 0, 1..=255, 0] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
        _ => Encoding::for_bom(&head).map(|(encoding, _)| encoding),
    };
    match marked.filter(|_| input.known == Known::Nothing).or(given) {
        Some(encoding) if encoding != UTF_8 => recode(input, encoding),
        _ => Ok(input.clone()),
    }
}

/// `input` in UTF-8, if it is evidently Windows-1252: none of it is UTF-8, and its other bytes
/// stand among ASCII as accents do, not in whole words as those of other scripts do.
pub(crate) fn by_content(input: &Input) -> Result<Option<Input>, Error> {
    let (mut start, mut is_ascii) = (0, true);
    while start < input.bytes() {
        let block = input.read(start..start + BLOCK_BYTES as u64)?;
        let length = block.iter().rposition(u8::is_ascii).map_or(block.len(), |last| last + 1);
        start += length as u64;
        for word in block[..length].split(u8::is_ascii).filter(|word| !word.is_empty()) {
            let is_unassigned = |byte: &u8| b"\x81\x8d\x8f\x90\x9d".contains(byte);
            if word.len() > 3 || str::from_utf8(word).is_ok() || word.iter().any(is_unassigned) {
                return Ok(None);
            }
            is_ascii = false;
        }
    }
    let recoded = (!is_ascii).then(|| recode(input, WINDOWS_1252)).transpose()?;
    Ok(recoded.map(|input| {
        input.warning("it is not UTF-8, and was read as Windows-1252; --encoding names another")
    }))
}

fn recode(input: &Input, encoding: &'static Encoding) -> Result<Input, Error> {
    let mut decoder = encoding.new_decoder_with_bom_removal();
    let (mut copy, mut text, mut start) = (input.copy(encoding.name())?, String::new(), 0);
    loop {
        let block = input.read(start..start + BLOCK_BYTES as u64)?;
        text.clear();
        text.reserve(4 * BLOCK_BYTES);
        let (outcome, read) =
            decoder.decode_to_string_without_replacement(&block, &mut text, block.is_empty());
        copy.push(text.as_bytes())?;
        start += read as u64;
        if let DecoderResult::Malformed(..) = outcome {
            let (copy, problem) = (copy.finish()?, Problem::NotIn(encoding.name()));
            return Err(copy.bad_row(copy.bytes(), problem.at(0)));
        } else if block.is_empty() {
            return copy.finish();
        }
    }
}
