//! One column of a batch.
//!
//! Every type is held as 64-bit words that sort as its values do, with text as places in a sorted
//! dictionary. So one set of integer routines sorts, splits, filters and groups them all.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::types::Type;
use crate::value::{Cell, Value};

/// The cells of one column, each as a word that sorts as its value does.
///
/// The word of a byte string is its place in a sorted dictionary, so sorting, splitting,
/// filtering and grouping handle every type with the same integer code.
#[derive(Clone, Debug)]
pub struct Column {
    ty: Type,
    /// Zero where the cell is null.
    words: Arc<Vec<i64>>,
    /// Empty when no cell is null.
    nulls: Arc<Vec<bool>>,
    dictionary: Arc<Dictionary>,
}

impl Column {
    /// A column without nulls, of a type that is stored in words.
    pub fn from_words(ty: Type, words: Vec<i64>) -> Self {
        debug_assert!(!ty.is_bytes());
        Self::new(ty, words, Vec::new(), Dictionary::default())
    }

    /// A column of `rows` nulls.
    pub fn all_null(ty: Type, rows: usize) -> Self {
        Self::new(ty, vec![0; rows], vec![true; rows], Dictionary::default())
    }

    /// A column of these words. `nulls` is empty or has a flag for each, and a null's word is zero.
    /// The words of byte strings are places in `dictionary`.
    pub fn new(ty: Type, words: Vec<i64>, nulls: Vec<bool>, dictionary: Dictionary) -> Self {
        debug_assert!(nulls.is_empty() || nulls.len() == words.len());
        Self { ty, words: words.into(), nulls: nulls.into(), dictionary: dictionary.into() }
    }

    /// A column that has `cell` in each of its `rows`.
    pub fn repeat(ty: Type, cell: Cell<'_>, rows: usize) -> Self {
        match cell {
            Cell::Null => Self::all_null(ty, rows),
            Cell::Word(word) => Self::from_words(ty, vec![word; rows]),
            Cell::Bytes(bytes) => {
                let entries = Vec::from([Range { start: 0, end: bytes.len() }]);
                Self::new(
                    ty,
                    vec![0; rows],
                    Vec::new(),
                    Dictionary { bytes: bytes.into(), entries },
                )
            }
        }
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// One word a row, which is zero for a null.
    pub fn words(&self) -> &[i64] {
        &self.words
    }

    /// The words of those of `rows` that are not null.
    pub fn present(&self, rows: Range<usize>) -> Cow<'_, [i64]> {
        let words = &self.words[rows.clone()];
        let Some(nulls) = self.nulls() else { return words.into() };
        // Whether a cell is null is hard to predict, so nothing here branches on it.
        let (mut present, mut count) = (vec![0; words.len()], 0);
        for (&word, &is_null) in words.iter().zip(&nulls[rows]) {
            present[count] = word;
            count += usize::from(!is_null);
        }
        present.truncate(count);
        present.into()
    }

    /// The byte strings that its words can stand for.
    pub fn dictionary(&self) -> &Dictionary {
        &self.dictionary
    }

    /// One flag a row, unless no cell is null.
    pub fn nulls(&self) -> Option<&[bool]> {
        (!self.nulls.is_empty()).then_some(&self.nulls)
    }

    /// The word in `row`, unless the cell is null.
    #[inline]
    pub fn word(&self, row: usize) -> Option<i64> {
        (self.nulls.get(row) != Some(&true)).then(|| self.words[row])
    }

    /// The cell that one of this column's words stands for.
    #[inline]
    pub fn cell_of(&self, word: i64) -> Cell<'_> {
        if self.ty.is_bytes() { Cell::Bytes(self.bytes_of(word)) } else { Cell::Word(word) }
    }

    /// The byte string that one of this column's words stands for.
    #[inline]
    pub fn bytes_of(&self, word: i64) -> &[u8] {
        self.dictionary.get(word as usize)
    }

    /// The cell in `row`.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        self.word(row).map_or(Cell::Null, |word| self.cell_of(word))
    }

    /// The value in `row`.
    pub fn value(&self, row: usize) -> Value {
        Value::from_cell(self.ty, self.cell(row))
    }

    /// About how many bytes the cells would take in a column of their own.
    pub fn footprint(&self) -> usize {
        let strings = (0..self.words.len()).filter(|_| self.ty.is_bytes());
        let strings = strings.filter_map(|row| Some(self.bytes_of(self.word(row)?).len()));
        size_of::<Self>() + size_of_val(self.words.as_slice()) + strings.sum::<usize>()
    }

    /// The same values as `ty`, unless it cannot hold one exactly.
    pub fn convert(self, ty: Type) -> Option<Self> {
        if self.ty == ty {
            return Some(self);
        }
        let mut builder = ColumnBuilder::new(ty, self.words.len());
        (0..self.words.len()).try_for_each(|row| builder.push_from(self.ty, self.cell(row)))?;
        Some(builder.finish())
    }

    /// The least word whose byte string is not below `bytes`.
    pub fn first_word_from(&self, bytes: &[u8]) -> i64 {
        let Dictionary { bytes: all, entries } = &*self.dictionary;
        entries.partition_point(|entry| &all[entry.clone()] < bytes) as i64
    }

    /// The cells of `rows`, in that order.
    pub fn take(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(from: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| from[row as usize]).collect()
        }
        self.like(
            pick(&self.words, rows),
            self.nulls().map_or(Vec::new(), |nulls| pick(nulls, rows)),
        )
    }

    /// Like [`take`](Self::take), with a null for each row past the end.
    pub fn take_or_null(&self, rows: &[u32]) -> Self {
        let word = |&row: &u32| self.words.get(row as usize).and_then(|_| self.word(row as usize));
        let nulls = rows.iter().map(|row| word(row).is_none()).collect();
        self.like(rows.iter().map(|row| word(row).unwrap_or(0)).collect(), nulls)
    }

    fn like(&self, words: Vec<i64>, nulls: Vec<bool>) -> Self {
        let dictionary = Arc::clone(&self.dictionary);
        Self { ty: self.ty, words: words.into(), nulls: nulls.into(), dictionary }
    }

    /// The cells of all `parts`, which must be of type `ty`.
    pub fn concat<'a>(ty: Type, parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut builder = ColumnBuilder::new(ty, parts.clone().map(|part| part.words.len()).sum());
        parts.for_each(|part| builder.append(part));
        builder.finish()
    }

    /// The same cells, but null in each row that `hides`.
    pub fn hiding(&self, hides: impl Fn(usize) -> bool) -> Self {
        let row = |row| if hides(row) { u32::MAX } else { row as u32 };
        self.take_or_null(&Vec::from_iter((0..self.words.len()).map(row)))
    }

    /// The cells of consecutive rows.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let nulls = self.nulls().map_or(Vec::new(), |nulls| nulls[rows.clone()].to_vec());
        self.like(self.words[rows].to_vec(), nulls)
    }
}

/// Distinct byte strings in one allocation.
#[derive(Debug, Default)]
pub struct Dictionary {
    bytes: Vec<u8>,
    entries: Vec<Range<usize>>,
}

impl Dictionary {
    /// An empty one, with room for this many strings and bytes.
    pub fn with_capacity(strings: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), entries: Vec::with_capacity(strings) }
    }

    /// Adds the first `shared` bytes of the last string and then `rest`, if that sorts after it.
    #[inline]
    #[must_use]
    pub fn push(&mut self, shared: usize, rest: &[u8]) -> Option<()> {
        let (last, start) = (self.entries.last().cloned().unwrap_or(0..0), self.bytes.len());
        let unshared = self.bytes[last.clone()].get(shared..)?;
        (self.entries.is_empty() || rest.iter().gt(unshared)).then_some(())?;
        self.bytes.extend_from_within(last.start..last.start + shared);
        self.bytes.extend_from_slice(rest);
        self.entries.push(start..self.bytes.len());
        Some(())
    }

    /// How many strings it has.
    pub fn strings(&self) -> usize {
        self.entries.len()
    }

    /// Their total size.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn get(&self, entry: usize) -> &[u8] {
        &self.bytes[self.entries[entry].clone()]
    }
}

/// Collects the cells of a [`Column`].
#[derive(Debug)]
pub struct ColumnBuilder {
    ty: Type,
    words: Vec<i64>,
    /// Stops at the last null.
    nulls: Vec<bool>,
    /// In order of first appearance, until `finish` sorts it.
    dictionary: Dictionary,
    entries: HashTable<usize>,
    hasher: RandomState,
}

impl ColumnBuilder {
    /// An empty column with room for `rows` cells.
    pub fn new(ty: Type, rows: usize) -> Self {
        Self {
            ty,
            words: Vec::with_capacity(rows),
            nulls: Vec::new(),
            dictionary: Dictionary::default(),
            entries: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Adds a cell, which must be of the kind that [`Type::is_bytes`] names.
    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        let word = match cell {
            Cell::Word(word) => word,
            Cell::Bytes(bytes) => self.intern(bytes),
            Cell::Null => {
                self.nulls.resize(self.words.len(), false);
                self.nulls.push(true);
                0
            }
        };
        self.words.push(word);
    }

    /// Adds `value`, unless the column cannot hold it exactly.
    #[must_use]
    pub fn push_value(&mut self, value: &Value) -> Option<()> {
        value.with_cell(self.ty, |cell| self.push(cell))
    }

    /// Adds a cell of type `from`, unless the column cannot hold its value exactly.
    #[inline]
    #[must_use]
    pub fn push_from(&mut self, from: Type, cell: Cell<'_>) -> Option<()> {
        if from != self.ty {
            return self.push_value(&Value::from_cell(from, cell));
        }
        self.push(cell);
        Some(())
    }

    /// Adds cells that are not null: words, or what [`intern`](Self::intern) returned.
    #[inline]
    pub fn extend(&mut self, words: impl IntoIterator<Item = i64>) {
        self.words.extend(words);
    }

    /// Adds every cell of a column of the same type.
    pub fn append(&mut self, column: &Column) {
        let entries = column.dictionary.entries.len();
        match column.nulls() {
            None if !self.ty.is_bytes() => self.words.extend(column.words()),
            // Each string is looked up once, unless the dictionary is mostly another column's.
            None if entries <= column.words.len() => {
                let mut known = vec![None; entries];
                for &word in column.words() {
                    let word = *known[word as usize]
                        .get_or_insert_with(|| self.intern(column.bytes_of(word)));
                    self.words.push(word);
                }
            }
            Some(nulls) if !self.ty.is_bytes() || entries == 0 => {
                self.nulls.resize(self.words.len(), false);
                self.nulls.extend(nulls);
                self.words.extend(column.words());
            }
            Some(nulls) if entries <= column.words.len() => {
                self.nulls.resize(self.words.len(), false);
                self.nulls.extend(nulls);
                let mut known = vec![None; entries];
                for (&word, &is_null) in column.words.iter().zip(nulls) {
                    let intern = || self.intern(column.bytes_of(word));
                    let word =
                        if is_null { 0 } else { *known[word as usize].get_or_insert_with(intern) };
                    self.words.push(word);
                }
            }
            _ => (0..column.words.len()).for_each(|row| self.push(column.cell(row))),
        }
    }

    /// The word that stands for `bytes` until the column is finished.
    #[inline]
    pub fn intern(&mut self, bytes: &[u8]) -> i64 {
        let Self { dictionary, entries, hasher, .. } = self;
        let hash = hasher.hash_one(bytes);
        if let Some(&entry) = entries.find(hash, |&entry| dictionary.get(entry) == bytes) {
            return entry as i64;
        }
        let (entry, start) = (dictionary.entries.len(), dictionary.bytes.len());
        dictionary.bytes.extend_from_slice(bytes);
        dictionary.entries.push(start..start + bytes.len());
        entries.insert_unique(hash, entry, |&entry| hasher.hash_one(dictionary.get(entry)));
        entry as i64
    }

    /// The column.
    pub fn finish(self) -> Column {
        let Self { ty, mut words, mut nulls, mut dictionary, .. } = self;
        if !nulls.is_empty() {
            nulls.resize(words.len(), false);
        }
        if !dictionary.entries.is_empty() {
            let mut sorted: Vec<usize> = (0..dictionary.entries.len()).collect();
            sorted.sort_unstable_by_key(|&entry| dictionary.get(entry));
            let mut places = vec![0; sorted.len()];
            (0..).zip(&sorted).for_each(|(place, &entry)| places[entry] = place);
            words.iter_mut().for_each(|word| *word = places[*word as usize]);
            words.iter_mut().zip(&nulls).filter(|(_, null)| **null).for_each(|(word, _)| *word = 0);
            dictionary.entries =
                sorted.iter().map(|&entry| dictionary.entries[entry].clone()).collect();
        }
        Column::new(ty, words, nulls, dictionary)
    }
}
