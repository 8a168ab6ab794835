//! Pages: the cells of one column in one leaf. The same bytes are hashed, stored and sent.

use std::borrow::Cow;

use sworn_types::codec::{Malformed, Reader};
use sworn_types::{Column, Dictionary, Type, double_to_word};

use crate::bits;

/// The most rows of a page.
pub const MAX_ROWS: usize = 1 << 16;
/// The most bytes that a string takes over from the one before it.
pub const MAX_SHARED_BYTES: usize = 255;
/// Strings are compressed only up to this many bytes.
pub const MAX_INFLATED_BYTES: usize = 16 << 20;
/// The most digits after the point of doubles that are written as decimals.
pub const MAX_DIGITS: u8 = 15;
const MAX_DEPTH: usize = 4;
const INVALID: Malformed = Malformed::Invalid("page");

/// The byte that opens a list of words.
pub mod encodings {
    /// A base, a step, and each word's packed count of steps from the base.
    pub const PACKED: u8 = 0;
    /// The first word, and each later one's difference from the one before.
    pub const DELTAS: u8 = 1;
    /// The distinct words, and each word's place among them.
    pub const DICTIONARY: u8 = 2;
    /// The word of each run, and its length.
    pub const RUNS: u8 = 3;
    /// Doubles, as whole numbers of some power of a tenth.
    pub const DECIMALS: u8 = 4;
}

/// Reads a whole page of this many rows.
pub fn decode(ty: Type, rows: usize, page: &[u8]) -> Result<Column, Malformed> {
    (1..=MAX_ROWS).contains(&rows).then_some(()).ok_or(INVALID)?;
    Reader::whole(page, |r| {
        let values = rows.checked_sub(r.uint()?).ok_or(INVALID)?;
        if values == 0 {
            return Ok(Column::all_null(ty, rows));
        }
        let nulls = if values < rows { words(rows, 0, r)? } else { Vec::new() };
        let nulls = Vec::from_iter(nulls.iter().map(|&flag| flag != 0));
        let dictionary = if ty.is_bytes() { strings(values, r)? } else { Dictionary::default() };
        let mut words = words(values, 0, r)?;
        let is_sound = nulls.iter().filter(|&&is_null| is_null).count() == rows - values
            && (!ty.is_bytes() || are_below(&words, dictionary.strings()));
        is_sound.then_some(()).ok_or(INVALID)?;

        if values < rows {
            // Whether a cell is null is hard to predict, so nothing here branches on it.
            let mut next = 0;
            words.push(0);
            let spread = nulls.iter().map(|&is_null| {
                let word = std::hint::select_unpredictable(is_null, 0, words[next]);
                next += usize::from(!is_null);
                word
            });
            words = spread.collect();
        }
        Ok(Column::new(ty, words, nulls, dictionary))
    })
}

/// The double that a whole number of units stands for, given ten to the power of its digits.
pub fn double(units: i64, power: f64) -> i64 {
    double_to_word(units as f64 / power)
}

/// Distinct strings in order, each as what it adds to the start of the one before.
fn strings(most: usize, r: &mut Reader<'_>) -> Result<Dictionary, Malformed> {
    let count = count(most, r)?;
    let (shared, lengths) = (words(count, 0, r)?, words(count, 0, r)?);
    (are_below(&shared, MAX_SHARED_BYTES + 1) && are_below(&lengths, 1 << 30))
        .then_some(())
        .ok_or(INVALID)?;
    let total = usize::try_from(lengths.iter().sum::<i64>()).or(Err(INVALID))?;
    let bytes = match r.flag()? {
        false => Cow::Borrowed(r.take(total)?),
        true if total > MAX_INFLATED_BYTES => return Err(INVALID),
        true => Cow::Owned(lz4_flex::block::decompress(r.bytes()?, total).or(Err(INVALID))?),
    };

    let mut dictionary =
        Dictionary::with_capacity(count, bytes.len() + shared.iter().sum::<i64>() as usize);
    Reader::whole(&bytes, |r| {
        shared.iter().zip(&lengths).try_for_each(|(&shared, &length)| {
            dictionary.push(shared as usize, r.take(length as usize)?).ok_or(INVALID)
        })
    })?;
    Ok(dictionary)
}

fn count(most: usize, r: &mut Reader<'_>) -> Result<usize, Malformed> {
    Some(r.uint()?).filter(|count| (1..=most).contains(count)).ok_or(INVALID)
}

fn are_below(words: &[i64], limit: usize) -> bool {
    // A word that is negative or too large sets the sign bit, and the test has no branch.
    words.iter().fold(0, |signs, &word| signs | word | (limit as i64 - 1).wrapping_sub(word)) >= 0
}

/// Exactly `rows` words. All arithmetic wraps.
fn words(rows: usize, depth: usize, r: &mut Reader<'_>) -> Result<Vec<i64>, Malformed> {
    let inner = |rows, r: &mut Reader<'_>| words(rows, depth + 1, r);
    match r.byte()? {
        encodings::PACKED => {
            let (base, step, width) = (r.int()?, r.uint::<u64>()? as i64, r.byte()?);
            let bytes =
                r.take(bits::packed_len(rows, Some(width).filter(|it| *it <= 64).ok_or(INVALID)?))?;
            let mut words = vec![[0; 8]; rows.div_ceil(8)];
            bits::unpack(bytes, if step == 1 { base } else { 0 }, width, &mut words);
            let mut words = words.into_flattened();
            words.truncate(rows);
            if step != 1 {
                words
                    .iter_mut()
                    .for_each(|word| *word = word.wrapping_mul(step).wrapping_add(base));
            }
            Ok(words)
        }
        _ if depth == MAX_DEPTH => Err(INVALID),
        encodings::DELTAS if rows > 1 => {
            let (mut last, mut words) = (r.int::<i64>()?, inner(rows - 1, r)?);
            for word in &mut words {
                (*word, last) = (last, last.wrapping_add(*word));
            }
            words.push(last);
            Ok(words)
        }
        encodings::DICTIONARY => {
            let (distinct, mut words) = (inner(count(rows, r)?, r)?, inner(rows, r)?);
            are_below(&words, distinct.len()).then_some(()).ok_or(INVALID)?;
            words.iter_mut().for_each(|word| *word = distinct[*word as usize]);
            Ok(words)
        }
        encodings::RUNS => {
            let runs = count(rows, r)?;
            let (values, lengths) = (inner(runs, r)?, inner(runs, r)?);
            let is_sound =
                are_below(&lengths, rows + 1) && lengths.iter().sum::<i64>() == rows as i64;
            is_sound.then_some(()).ok_or(INVALID)?;
            let mut words = Vec::with_capacity(rows);
            for (value, length) in values.into_iter().zip(lengths) {
                words.resize(words.len() + length as usize, value);
            }
            Ok(words)
        }
        encodings::DECIMALS => {
            let digits = Some(r.byte()?).filter(|it| *it <= MAX_DIGITS).ok_or(INVALID)?;
            let (power, mut words) = (10i64.pow(digits.into()) as f64, inner(rows, r)?);
            words.iter_mut().for_each(|word| *word = double(*word, power));
            Ok(words)
        }
        _ => Err(INVALID),
    }
}
