//! A column of Arrow or Parquet data, whose values are read as they are held and never as text.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use arrow_array::{BinaryArray, BinaryViewArray, LargeBinaryArray, StringArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit as Unit};
use sworn_types::{TimeUnit, Type, double_to_word};

use super::Datum;
use super::number::POWERS_OF_TEN;
use super::scalar::Time;
use super::words::Words;

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// What the values of an Arrow type stand for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Integer {
        is_signed: bool,
    },
    Float,
    Decimal {
        precision: u8,
        scale: i8,
    },
    /// A count of units since the epoch, each `unit` nanoseconds long.
    Time {
        unit: i64,
        has_zone: bool,
    },
    Text,
    Binary,
}

impl Kind {
    /// That of a type which can be read.
    pub(crate) fn of(ty: &DataType) -> Option<Self> {
        use DataType::*;
        const MILLISECOND: i64 = 1_000_000;
        Some(match *ty {
            Null => Self::Null,
            Boolean => Self::Boolean,
            _ if ty.is_integer() => Self::Integer { is_signed: ty.is_signed_integer() },
            _ if ty.is_floating() => Self::Float,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale) => {
                Some(Self::Decimal { precision, scale }).filter(|kind| kind.ty().is_some())?
            }
            Date32 => Self::Time { unit: 86_400_000 * MILLISECOND, has_zone: false },
            Date64 => Self::Time { unit: MILLISECOND, has_zone: false },
            Timestamp(unit, ref zone) => Self::Time {
                unit: match unit {
                    Unit::Second => 1000 * MILLISECOND,
                    Unit::Millisecond => MILLISECOND,
                    Unit::Microsecond => 1000,
                    Unit::Nanosecond => 1,
                },
                // Which zone it is only says how to show an instant.
                has_zone: zone.as_ref().is_some_and(|zone| !zone.is_empty()),
            },
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            _ => return None,
        })
    }

    /// The type that holds such values, or in the case of `uint64` most of them.
    pub(crate) fn ty(self) -> Option<Type> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean => Type::Boolean,
            Self::Integer { .. } => Type::Integer,
            Self::Float => Type::Double,
            Self::Decimal { precision, scale } => match scale.unsigned_abs() {
                zeros if scale < 0 => Type::decimal(precision.checked_add(zeros)?, 0)?,
                scale => Type::decimal(precision.max(scale), scale)?,
            },
            Self::Time { unit: 1, .. } => Type::Timestamp(TimeUnit::Nanos),
            Self::Time { .. } => Type::TIMESTAMP,
            Self::Text => Type::Text,
            Self::Binary => Type::Bytes,
        })
    }
}

/// One column of a batch.
pub(crate) struct Array {
    kind: Kind,
    rows: usize,
    nulls: Option<NullBuffer>,
    values: Values,
    /// What the values are keys to, if they are keys.
    dictionary: Option<Dictionary>,
    /// The length of all its strings and of the longest, once it is [`measured`](Self::measured).
    pub(crate) string_bytes: u64,
    pub(crate) longest: usize,
}

/// How the values are laid out.
enum Values {
    Flags(BooleanBuffer),
    /// Of this many bytes each.
    Fixed(Buffer, usize),
    Text(StringArray),
    Bytes(BinaryArray),
    LargeBytes(LargeBinaryArray),
    Views(BinaryViewArray),
}

/// What a row of an array holds.
pub(crate) enum Entry<'a> {
    Null,
    Text(&'a str),
    Datum(Datum<'a>),
}

impl Array {
    /// `array` holds values of this `kind`. Text may come as bytes, and is then checked row by row.
    pub(crate) fn new(kind: Kind, array: &dyn arrow_array::Array) -> Self {
        let fixed = |width| {
            Values::Fixed(array.to_data().buffers().first().cloned().unwrap_or_default(), width)
        };
        let values = match array.data_type() {
            DataType::Boolean => Values::Flags(array.as_boolean().values().clone()),
            DataType::Utf8 => Values::Text(array.as_string().clone()),
            DataType::Binary => Values::Bytes(array.as_binary().clone()),
            DataType::LargeBinary => Values::LargeBytes(array.as_binary().clone()),
            DataType::BinaryView => Values::Views(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(width) => fixed(*width as usize),
            ty => fixed(ty.primitive_width().unwrap_or(0)),
        };
        let (rows, nulls) = (array.len(), array.nulls().cloned());
        Self { kind, rows, nulls, values, dictionary: None, string_bytes: 0, longest: 0 }
    }

    /// The values in `dictionary` that these `keys` stand for. Only the parts that they reach are
    /// kept, so that a batch costs no more after many deltas than after one.
    pub(crate) fn of_keys(keys: &dyn arrow_array::Array, dictionary: &Dictionary) -> Self {
        let keys =
            Self::new(Kind::Integer { is_signed: keys.data_type().is_signed_integer() }, keys);
        let mut parts = Vec::from_iter(dictionary.parts.first().cloned());
        if dictionary.parts.len() > 1 {
            parts.extend((0..keys.rows).filter_map(|row| dictionary.part(keys.key(row)?)).cloned());
            parts.sort_unstable_by_key(|(first, _)| *first);
            parts.dedup_by_key(|(first, _)| *first);
            parts.shrink_to_fit();
        }
        Self { dictionary: Some(Dictionary { parts }), ..keys }
    }

    /// How many keys there can be, if the values are keys to text and these `rows` can use many.
    fn key_count(&self, rows: usize) -> Option<usize> {
        let dictionary = self.dictionary.as_ref()?;
        let is_text = matches!(dictionary.parts.first()?.1.kind, Kind::Text);
        Some(dictionary.len()).filter(|&keys| is_text && keys <= 16 * rows)
    }

    /// The values in `rows` all at once, unless one needs more than a word or cannot be read.
    pub(crate) fn words(&self, rows: Range<usize>) -> Option<Words> {
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(rows.start, rows.len()));
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        if self.dictionary.is_some() {
            let keys = self.key_count(rows.len())?;
            return Some(Words::of_keys(self.integers(rows)?, nulls, keys));
        }
        let ty = self.kind.ty().filter(|_| !self.has_strings())?;
        let words = Words::new(ty, self.integers(rows)?, nulls);
        let [low, high] = words.bounds;
        match (self.kind, &self.values) {
            _ if high == i64::MAX => None,
            (Kind::Boolean | Kind::Integer { .. }, _) => Some(words),
            (Kind::Float, Values::Fixed(_, 4)) => {
                Some(words.map(|bits| double_to_word(f32::from_bits(bits as u32).into())))
            }
            (Kind::Float, Values::Fixed(_, 8)) => {
                Some(words.map(|bits| double_to_word(f64::from_bits(bits as u64))))
            }
            (Kind::Decimal { precision, scale: 0.. }, _) => {
                words.has_at_most(precision).then_some(words)
            }
            (Kind::Time { unit, .. }, _) => {
                Time::from_count(low, unit).and(Time::from_count(high, unit))?;
                Some(if unit > 1000 { words.map(|count| count * (unit / 1000)) } else { words })
            }
            _ => None,
        }
    }

    /// The cells in `rows` as integers, with the greatest in place of any that a word cannot hold.
    fn integers(&self, rows: Range<usize>) -> Option<Vec<i64>> {
        fn read<const WIDTH: usize>(all: &[u8], rows: Range<usize>, is_signed: bool) -> Vec<i64> {
            let cells = all.as_chunks::<WIDTH>().0[rows].iter();
            let word = |cell: i128| cell.try_into().unwrap_or(i64::MAX);
            match is_signed {
                true => cells.map(|cell| word(little_endian(cell, true))).collect(),
                false => cells.map(|cell| word(little_endian(cell, false))).collect(),
            }
        }
        let is_signed = !matches!(self.kind, Kind::Integer { is_signed: false });
        Some(match &self.values {
            Values::Flags(flags) => rows.map(|row| flags.value(row).into()).collect(),
            Values::Fixed(all, 1) => read::<1>(all, rows, is_signed),
            Values::Fixed(all, 2) => read::<2>(all, rows, is_signed),
            Values::Fixed(all, 4) => read::<4>(all, rows, is_signed),
            Values::Fixed(all, 8) => read::<8>(all, rows, is_signed),
            Values::Fixed(all, 16) => read::<16>(all, rows, is_signed),
            _ => return None,
        })
    }

    /// The key in `row`, unless it is null.
    #[inline(always)]
    fn key(&self, row: usize) -> Option<usize> {
        let is_signed = matches!(self.kind, Kind::Integer { is_signed: true });
        let key = || little_endian(self.bytes(row), is_signed).try_into().unwrap_or(usize::MAX);
        (!self.is_null(row)).then(key)
    }

    /// What `row` holds, or why it cannot be read.
    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Result<Entry<'_>, &'static str> {
        let Some((array, row)) = self.locate(row)? else { return Ok(Entry::Null) };
        let bytes = match &array.values {
            Values::Text(texts) => return Ok(Entry::Text(texts.value(row))),
            Values::Flags(flags) => return Ok(Entry::Datum(Datum::Boolean(flags.value(row)))),
            _ => array.bytes(row),
        };
        Ok(Entry::Datum(match array.kind {
            Kind::Null | Kind::Boolean => return Ok(Entry::Null),
            Kind::Text => {
                return str::from_utf8(bytes).map(Entry::Text).or(Err("the text is not UTF-8"));
            }
            Kind::Binary => Datum::Bytes(bytes),
            Kind::Integer { is_signed } => {
                Datum::Exact { units: little_endian(bytes, is_signed), scale: 0 }
            }
            Kind::Float => Datum::Double(match (bytes.len(), little_endian(bytes, false)) {
                (2, bits) => Half::from_bits(bits as u16).into(),
                (4, bits) => f32::from_bits(bits as u32).into(),
                (_, bits) => f64::from_bits(bits as u64),
            }),
            Kind::Decimal { precision, scale } => {
                let units = little_endian(bytes, true);
                if units.unsigned_abs() >= POWERS_OF_TEN[usize::from(precision)] {
                    return Err("the decimal has more digits than its Arrow type");
                }
                let zeros = POWERS_OF_TEN[usize::from(scale.min(0).unsigned_abs())];
                Datum::Exact { units: units * zeros as i128, scale: scale.max(0).unsigned_abs() }
            }
            Kind::Time { unit, has_zone } => {
                let time = Time::from_count(little_endian(bytes, true) as i64, unit);
                let time = time.ok_or("the time is not in the years 0 to 9999")?;
                if has_zone { Datum::Time(time) } else { Datum::Local(time) }
            }
        }))
    }

    /// The length of the string in `row`. Other values take no room beyond their cell, and one
    /// that cannot be read is refused by [`get`](Self::get).
    #[inline]
    pub(crate) fn length(&self, row: usize) -> usize {
        let place = self.locate(row).ok().flatten().filter(|(array, _)| array.has_strings());
        place.map_or(0, |(array, row)| array.bytes(row).len())
    }

    /// Notes the lengths of its strings.
    pub(crate) fn measured(mut self) -> Self {
        let rows = if self.has_strings() || self.dictionary.is_some() { self.rows } else { 0 };
        let (mut all, mut longest) = (0u64, 0);
        let mut add = |length: usize| {
            (all, longest) = (all.saturating_add(length as u64), longest.max(length));
        };
        match (self.dictionary.as_ref().map(|it| &it.parts[..]), self.key_count(rows)) {
            (Some([(0, values)]), Some(keys)) => {
                let lengths = Vec::from_iter((0..keys).map(|key| values.length(key)));
                let length = |key: i64| lengths.get(key as usize).copied().unwrap_or(0);
                for keys in self.words(0..rows).iter().flat_map(Words::runs) {
                    keys.1.iter().for_each(|&key| add(length(key)));
                }
            }
            _ => (0..rows).for_each(|row| add(self.length(row))),
        }
        (self.string_bytes, self.longest) = (all, longest);
        self
    }

    fn has_strings(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Binary)
    }

    /// The array that has the value of `row`, and its row there, unless it is null.
    #[inline(always)]
    fn locate(&self, row: usize) -> Result<Option<(&Self, usize)>, &'static str> {
        let Some(dictionary) = &self.dictionary else {
            return Ok((!self.is_null(row)).then_some((self, row)));
        };
        let Some(key) = self.key(row) else { return Ok(None) };
        let (first, values) =
            dictionary.part(key).ok_or("the key is not in its Arrow dictionary")?;
        Ok((!values.is_null(key - first)).then_some((values, key - first)))
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    fn bytes(&self, row: usize) -> &[u8] {
        match &self.values {
            Values::Flags(_) => &[],
            Values::Fixed(all, width) => &all[row * width..][..*width],
            Values::Text(texts) => texts.value(row).as_bytes(),
            Values::Bytes(strings) => strings.value(row),
            Values::LargeBytes(strings) => strings.value(row),
            Values::Views(strings) => strings.value(row),
        }
    }
}

/// The values that keys stand for: an array, and one more for each delta.
#[derive(Default)]
pub(crate) struct Dictionary {
    /// Each with the key of its first value, in that order. None is empty.
    parts: Vec<(usize, Arc<Array>)>,
}

impl Dictionary {
    pub(crate) fn push(&mut self, values: Array) {
        if values.rows > 0 {
            self.parts.push((self.len(), Arc::new(values)));
        }
    }

    fn len(&self) -> usize {
        self.parts.last().map_or(0, |(first, last)| first + last.rows)
    }

    #[inline]
    fn part(&self, key: usize) -> Option<&(usize, Arc<Array>)> {
        let part = self.parts[..self.parts.partition_point(|(first, _)| *first <= key)].last();
        part.filter(|(first, values)| key - first < values.rows)
    }
}

/// An integer of 1, 2, 4, 8 or 16 bytes.
#[inline(always)]
fn little_endian(bytes: &[u8], is_signed: bool) -> i128 {
    let unsigned = match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => return bytes.try_into().map_or(0, i128::from_le_bytes),
    };
    let spare = 64 - 8 * bytes.len();
    if is_signed { ((unsigned << spare) as i64 >> spare).into() } else { unsigned.into() }
}
