//! Encoding pages.
//!
//! Any encoding verifies. But views and covers are built again from their rows and must come to the
//! same bytes, so the choices that are made here without compression are a part of the format.

use std::ops::Range;

use foldhash::HashMap;
use sworn_types::codec::Writer;
use sworn_types::summary::{Bounds, ColumnSummary, ends};
use sworn_types::{Column, Type, word_to_double};
use sworn_verify::bits;
use sworn_verify::page::{MAX_DIGITS, MAX_INFLATED_BYTES, MAX_SHARED_BYTES, double, encodings};

use super::packing::Packing;

/// Fewer bytes of strings are not worth compressing.
const MIN_COMPRESSED_BYTES: usize = 512;
/// A dictionary is tried if this many of the first words suggest that it would help.
const SAMPLE: usize = 64;
/// What a second list of words takes before its first, in bits.
const OVERHEAD: usize = 64;

/// Writes the page of some consecutive `rows` of a column, and returns their summary.
pub fn encode(
    column: &Column,
    rows: Range<usize>,
    may_compress: bool,
    w: &mut Writer,
) -> ColumnSummary {
    let present = column.present(rows.clone());
    let nulls = rows.len() - present.len();
    w.size(nulls);
    if let Some(flags) = column.nulls().filter(|_| nulls > 0 && !present.is_empty()) {
        runs_or_packed(&Vec::from_iter(flags[rows].iter().map(|&is_null| i64::from(is_null))), w);
    }

    if column.ty().is_bytes() && !present.is_empty() {
        let all = Some(column.dictionary().strings()).filter(|&all| all <= 2 * present.len());
        let bounds = all.map(|all| (0, all as i64 - 1)).or_else(|| ends(&present));
        let (distinct, places) = dictionary(&present, bounds.unwrap_or_default());
        strings(
            &Vec::from_iter(distinct.iter().map(|&word| column.bytes_of(word))),
            may_compress,
            w,
        );
        write_places(&places, distinct.len(), w);
        // Only a sum depends on how often each comes.
        let summarised = if column.ty().is_number() { &present[..] } else { &distinct };
        return ColumnSummary::of_column(column, nulls as u64, summarised);
    }

    let summary = ColumnSummary::of_column(column, nulls as u64, &present);
    if present.is_empty() {
    } else if let Some((digits, units)) =
        (column.ty() == Type::Double).then(|| decimals(&present)).flatten()
    {
        w.raw(&[encodings::DECIMALS, digits]);
        words(&units, Packing::of(&units), true, w);
    } else {
        let packing = match summary.bounds {
            Bounds::Words(least, most) => Packing::within(&present, (least, most)),
            _ => Packing::of(&present),
        };
        words(&present, packing, true, w);
    }
    summary
}

fn strings(sorted: &[&[u8]], may_compress: bool, w: &mut Writer) {
    let [mut shared, mut lengths] = [(); 2].map(|()| Vec::with_capacity(sorted.len()));
    let mut bytes = Vec::with_capacity(sorted.iter().map(|string| string.len()).sum());
    for (string, before) in sorted.iter().zip([&[][..]].iter().chain(sorted)) {
        let same = common_start(string, before).min(MAX_SHARED_BYTES);
        shared.push(same as i64);
        lengths.push((string.len() - same) as i64);
        bytes.extend_from_slice(&string[same..]);
    }
    w.size(sorted.len());
    [shared, lengths].iter().for_each(|list| runs_or_packed(list, w));

    let is_worth_trying =
        may_compress && (MIN_COMPRESSED_BYTES..=MAX_INFLATED_BYTES).contains(&bytes.len());
    let compressed = is_worth_trying.then(|| lz4_flex::block::compress(&bytes));
    let compressed = compressed.filter(|compressed| compressed.len() < bytes.len() / 8 * 7);
    w.option(compressed.as_ref(), |compressed, w| w.bytes(compressed));
    if compressed.is_none() {
        w.raw(&bytes);
    }
}

/// How many bytes two strings start with alike. It compares eight at once.
fn common_start(a: &[u8], b: &[u8]) -> usize {
    let mut same = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => same += 8,
            difference => return same + difference.trailing_zeros() as usize / 8,
        }
    }
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
}

/// Doubles as whole numbers of the largest power of a tenth that gives each back exactly.
fn decimals(words: &[i64]) -> Option<(u8, Vec<i64>)> {
    let units = |word: i64, digits: u8| {
        let (value, power) = (word_to_double(word), 10i64.pow(digits.into()) as f64);
        let units = (value * power + 0.5f64.copysign(value)) as i64;
        (double(units, power) == word).then_some(units)
    };
    let more =
        |least: u8, &word: &i64| (least..=MAX_DIGITS).find(|&digits| units(word, digits).is_some());
    let digits = words.iter().try_fold(0, more)?;
    Some((digits, words.iter().map(|&word| units(word, digits)).collect::<Option<_>>()?))
}

/// About how many bits `words` take as runs.
fn run_bits(words: &[i64], packing: Packing) -> usize {
    let is_change = |(before, word): (&i64, &i64)| usize::from(before != word);
    let runs = 1 + words.iter().zip(&words[words.len().min(1)..]).map(is_change).sum::<usize>();
    packing.bits(runs) + runs * usize::from(bits::width(words.len() as u64)) + 2 * OVERHEAD
}

fn runs_or_packed(words: &[i64], w: &mut Writer) {
    runs_or_packed_as(words, Packing::of(words), w);
}

/// Writes the places of words among this many distinct ones.
fn write_places(places: &[i64], distinct: usize, w: &mut Writer) {
    runs_or_packed_as(places, Packing::below(distinct), w);
}

fn runs_or_packed_as(words: &[i64], packing: Packing, w: &mut Writer) {
    if run_bits(words, packing) < packing.bits(words.len()) {
        runs(words, w)
    } else {
        packing.write(words, w)
    }
}

fn runs(all: &[i64], w: &mut Writer) {
    let (values, lengths): (Vec<_>, Vec<_>) =
        all.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as i64)).unzip();
    w.byte(encodings::RUNS);
    w.size(values.len());
    deltas_or_packed(&values, w);
    Packing::of(&lengths).write(&lengths, w);
}

fn deltas_or_packed(list: &[i64], w: &mut Writer) {
    words(list, Packing::of(list), false, w);
}

/// Writes a list in whichever way is likely to be smallest. Unless it `may_repeat`, that is packed or as deltas.
fn words(list: &[i64], packing: Packing, may_repeat: bool, w: &mut Writer) {
    let count = list.len();
    let sample = &list[..count.min(SAMPLE)];
    let deltas =
        |list: &[i64]| Vec::from_iter(list.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
    let deltas =
        (count > 1 && Packing::of(&deltas(sample)).width < packing.width).then(|| deltas(list));
    let deltas = deltas.map(|deltas| (Packing::of(&deltas), deltas));

    let delta_bits =
        deltas.as_ref().map_or(usize::MAX, |(packing, _)| packing.bits(count) + OVERHEAD);
    // Where no step from a word to the next is zero, runs are longer than the words themselves.
    let is_strict = |(steps, _): &(Packing, _)| steps.ends.0 > 0 || steps.ends.1 < 0;
    let has_runs = may_repeat && !deltas.as_ref().is_some_and(is_strict);
    let run_bits = if has_runs { run_bits(list, packing) } else { usize::MAX };
    let least = packing.bits(count).min(delta_bits).min(run_bits);
    if may_repeat && is_repetitive(sample, least / count) {
        let (distinct, places) = dictionary(list, packing.ends);
        let place_bits = count * usize::from(bits::width(distinct.len() as u64 - 1));
        if packing.bits(distinct.len()) + place_bits + 2 * OVERHEAD < least {
            w.byte(encodings::DICTIONARY);
            w.size(distinct.len());
            deltas_or_packed(&distinct, w);
            return write_places(&places, distinct.len(), w);
        }
    }

    match deltas {
        _ if least == packing.bits(count) => packing.write(list, w),
        Some((packing, deltas)) if least == delta_bits => {
            w.byte(encodings::DELTAS);
            w.int(list[0]);
            packing.write(&deltas, w);
        }
        _ => runs(list, w),
    }
}

/// Whether a sample has so few distinct words that their places could take under this many bits.
fn is_repetitive(sample: &[i64], bits: usize) -> bool {
    let are_few = |distinct: usize| {
        distinct <= SAMPLE / 8 * 7 && usize::from(bits::width(distinct as u64)) + 1 < bits
    };
    // There are no more distinct hashes than words, which mostly settles it without a sort.
    let mut hashes = [0u64; 32];
    for &word in sample {
        let mixed = (word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 53;
        hashes[mixed as usize / 64] |= 1 << (mixed % 64);
    }
    are_few(hashes.iter().map(|it| it.count_ones() as usize).sum()) && {
        let mut distinct = sample.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        are_few(distinct.len())
    }
}

/// The distinct words in order, and each word's place among them. None is outside these bounds.
fn dictionary(words: &[i64], (least, most): (i64, i64)) -> (Vec<i64>, Vec<i64>) {
    if most.abs_diff(least) < 8 * words.len() as u64 {
        let mut places = vec![0u32; most.abs_diff(least) as usize + 1];
        words.iter().for_each(|word| places[(word - least) as usize] = 1);
        let (mut distinct, mut count) = (vec![0; words.len().min(places.len()) + 1], 0);
        // Whether a word was used is hard to predict, so nothing here branches on it.
        for (offset, place) in places.iter_mut().enumerate() {
            distinct[count] = least + offset as i64;
            count += std::mem::replace(place, count as u32) as usize;
        }
        distinct.truncate(count);
        return (
            distinct,
            words.iter().map(|word| places[(word - least) as usize].into()).collect(),
        );
    }

    let mut numbers = HashMap::default();
    let mut number = |&word: &i64| {
        let next = numbers.len() as i64;
        *numbers.entry(word).or_insert(next)
    };
    let mut places = Vec::from_iter(words.iter().map(&mut number));
    let mut sorted = Vec::from_iter(numbers);
    sorted.sort_unstable();
    let mut ranks = vec![0; sorted.len()];
    (0..).zip(&sorted).for_each(|(rank, (_, number))| ranks[*number as usize] = rank);
    places.iter_mut().for_each(|place| *place = ranks[*place as usize]);
    (sorted.into_iter().map(|(word, _)| word).collect(), places)
}

#[cfg(test)]
mod tests {
    use sworn_types::{Cell, ColumnBuilder, double_to_word};
    use sworn_verify::page::decode;

    use super::*;

    fn column(
        ty: Type,
        rows: usize,
        mut cell: impl FnMut(usize) -> Option<Result<i64, String>>,
    ) -> Column {
        let mut column = ColumnBuilder::new(ty, rows);
        for row in 0..rows {
            match cell(row) {
                None => column.push(Cell::Null),
                Some(Ok(word)) => column.push(Cell::Word(word)),
                Some(Err(text)) => column.push(Cell::Bytes(text.as_bytes())),
            }
        }
        column.finish()
    }

    fn page(column: &Column) -> Vec<u8> {
        Writer::collect(|w| _ = encode(column, 0..column.words().len(), true, w))
    }

    fn random_column(rng: &mut fastrand::Rng) -> Column {
        let (kind, nulls, step) =
            (rng.u8(..10), [0, 0, 10, 95, 100][rng.usize(..5)], rng.i64(1..1000));
        let (rows, run) = ([1, 2, 9, 65, 700, 4096][rng.usize(..6)], rng.usize(1..300));
        let ty = [Type::Text, Type::Text, Type::Double, Type::Double].get(kind as usize);
        column(ty.copied().unwrap_or(Type::Integer), rows, |row| {
            (rng.u8(..100) >= nulls).then(|| match kind {
                0 => Err("shared ".repeat(rng.usize(..60)) + &rng.u16(..).to_string()),
                1 => Err(format!("{}", row / run).repeat(run % 3)),
                2 => Ok(double_to_word(rng.i64(-99_999..99_999) as f64 / 100.0)),
                3 => Ok(double_to_word([f64::NAN, 1e300, -0.1, 5e-324, 9.3e18][rng.usize(..5)])),
                4 => Ok(rng.i64(..)),
                5 => Ok([i64::MIN, i64::MAX, 0][rng.usize(..3)]),
                6 => Ok(row as i64 * step + rng.i64(0..3)),
                7 => Ok((row / run) as i64 * step),
                8 => Ok(i64::MAX.wrapping_add(row as i64 * step)),
                _ => Ok(rng.i64(-9..9) * step),
            })
        })
    }

    #[test]
    fn every_page_reads_back_as_its_cells() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..1500 {
            let column = random_column(rng);
            let rows = column.words().len();
            let read = decode(column.ty(), rows, &page(&column)).unwrap();
            assert!((0..rows).all(|row| read.cell(row) == column.cell(row)), "{column:?}");
        }
    }

    #[test]
    fn a_damaged_page_is_refused_or_is_a_sound_column() {
        let (rng, mut refused) = (&mut fastrand::Rng::with_seed(2), 0);
        for _ in 0..4000 {
            let column = random_column(rng);
            let (rows, mut page) = (column.words().len(), page(&column));
            let at = rng.usize(..page.len().min(40));
            page[at] = [0, 1, 2, 3, 4, 0x7f, 0xff, rng.u8(..)][rng.usize(..8)];
            let Ok(read) = decode(column.ty(), rows, &page) else {
                refused += 1;
                continue;
            };
            let mut cells =
                Vec::from_iter((0..rows).filter_map(|row| Some((read.word(row)?, read.cell(row)))));
            cells.sort();
            assert!(read.words().len() == rows && cells.is_sorted_by_key(|(_, cell)| *cell));
        }
        assert!(refused > 1000, "{refused}");
    }

    #[test]
    fn common_columns_take_few_bits() {
        let rng = &mut fastrand::Rng::with_seed(3);
        let bits = |ty, cell: &mut dyn FnMut(usize) -> Result<i64, String>| {
            page(&column(ty, 4096, |row| Some(cell(row)))).len() as f64 / 512.0
        };
        assert!(bits(Type::Integer, &mut |row| Ok(1 << 40 | row as i64)) < 0.1);
        assert!(bits(Type::Integer, &mut |_| Ok([200, 404, 503][rng.usize(..3)])) < 2.1);
        assert!(bits(Type::TIMESTAMP, &mut |_| Ok(rng.i64(20_000..20_256) * 86_400_000_000)) < 8.1);
        assert!(
            bits(Type::Double, &mut |_| Ok(double_to_word(rng.i64(0..1000) as f64 / 100.0))) < 10.1
        );
        assert!(bits(Type::Text, &mut |row| Err(format!("region {}", row / 1000))) < 0.2);
    }
}
