//! The two passes over a set of inputs.
//!
//! `first_pass` keeps a `tally` of each chunk, from which `infer` gives the types. Then `alike`,
//! `agreement`, `screen` and `renamed` judge the inputs together, and `account` tells the user
//! what was decided. The second pass is `convert`, which `eager` can run ahead, in `both`.

mod account;
mod agreement;
mod alike;
mod both;
mod convert;
mod eager;
mod first_pass;
mod infer;
mod known;
mod recent;
mod renamed;
mod screen;
mod studying;
mod tally;

use std::sync::atomic::{AtomicU64, Ordering};

use sworn_types::schema::same_name;
use sworn_types::{Batch, Column, Field, Type, Value};

pub use self::account::Account;
use self::convert::Converter;
use self::eager::Eager;
pub use self::eager::{Early, TakeEarly};
use self::first_pass::FirstPass;
pub use self::first_pass::{BadRow, SetAside};
use self::screen::Screened;
use self::tally::{BATCH_CELLS, Columns};
use crate::error::{Error, Problem};
use crate::input::Input;
use crate::memory::Memory;
use crate::names::{self, Names};
use crate::parallel;
use crate::rules::{Options, Rules};
use crate::source::{Chunk, Source};

/// Small chunks share a short input among the cores, and large ones make for fewer dictionaries.
const CHUNK_BYTES: [u64; 2] = [2 << 20, 6 << 20];
/// Each key that has a twin in another case starts the first pass again.
const MAX_TWINS: usize = 32;

/// The first pass: the dialects and column types of all the inputs together.
#[derive(Debug)]
pub struct Survey {
    sources: Vec<Source>,
    rules: Rules,
    fields: Vec<Field>,
    missing: Vec<String>,
    /// The columns that have only words for null, such as `N/A`.
    void: Vec<String>,
    left_out: Vec<String>,
    accounts: Vec<Account>,
    precedent: Memory,
    /// The inputs' sizes as they were given.
    sizes: Vec<u64>,
    chunk_bytes: usize,
}

impl Survey {
    /// Reads every value of `inputs`, and fails at the first bad row.
    ///
    /// `progress` gets counts of bytes, which add up to the inputs' sizes.
    pub fn new(
        inputs: Vec<Input>,
        options: &Options,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Self, Error> {
        Self::sifting(inputs, options, progress, None)
    }

    /// As [`new`](Self::new), but a bad row goes to `set_aside`, if there is one, and is left out.
    pub fn sifting<'a>(
        inputs: Vec<Input>,
        options: &'a Options,
        progress: &'a (dyn Fn(u64) + Sync),
        set_aside: Option<SetAside<'a>>,
    ) -> Result<Self, Error> {
        Self::eagerly(inputs, options, progress, set_aside, None)
    }

    /// As [`sifting`](Self::sifting), but `take` gets the rows as they are checked, on this thread.
    ///
    /// If the survey succeeds, and `take` has neither broken off nor been told that they are
    /// [withdrawn](Early::Withdrawn), they had the values that [`read`](Self::read) gives, and the
    /// last had its [`fields`](Self::fields). Until then, none may be stored for good.
    pub fn eagerly<'a>(
        inputs: Vec<Input>,
        options: &'a Options,
        progress: &'a (dyn Fn(u64) + Sync),
        set_aside: Option<SetAside<'a>>,
        take: Option<TakeEarly<'_>>,
    ) -> Result<Self, Error> {
        let longest = inputs.iter().map(Input::bytes).max().unwrap_or(0);
        let chunk_bytes = (longest / 4).clamp(CHUNK_BYTES[0], CHUNK_BYTES[1]) as usize;
        Self::in_chunks(inputs, options, progress, set_aside, take, chunk_bytes)
    }

    pub(crate) fn in_chunks<'a>(
        inputs: Vec<Input>,
        options: &'a Options,
        progress: &'a (dyn Fn(u64) + Sync),
        mut set_aside: Option<SetAside<'a>>,
        take: Option<TakeEarly<'_>>,
        chunk_bytes: usize,
    ) -> Result<Self, Error> {
        let eager = &mut Eager::new(take);
        // An attempt reports only what lies beyond the place where the last one stopped.
        let (mut twins, reported, mut listed) = (Vec::new(), AtomicU64::new(0), 0);
        loop {
            let (done, mut found) = (AtomicU64::new(0), 0);
            let progress = |bytes| {
                let done = done.fetch_add(bytes, Ordering::Relaxed) + bytes;
                progress(done.saturating_sub(reported.fetch_max(done, Ordering::Relaxed)));
            };
            let mut list = set_aside.as_mut().map(|set_aside| {
                |row: BadRow<'_>| {
                    found += 1;
                    if found > listed { set_aside(row) } else { Ok(()) }
                }
            });
            let (rules, list) = (Rules::new(options, &twins)?, list.as_mut().map(|it| it as _));
            match Self::attempt(inputs.clone(), options, rules, &progress, list, eager, chunk_bytes)
            {
                Err(Error::BadRow { problem: Problem::Twins([first, second]), .. })
                    if twins.len() < MAX_TWINS =>
                {
                    let is_second_known = options.existing.iter().any(|it| it.name == second);
                    twins.push(if is_second_known { first } else { second });
                }
                outcome => return outcome,
            }
            listed = found.max(listed);
            eager.rewind(0);
        }
    }

    fn attempt<'a>(
        inputs: Vec<Input>,
        options: &Options,
        mut rules: Rules,
        progress: &'a (dyn Fn(u64) + Sync),
        set_aside: Option<SetAside<'a>>,
        eager: &mut Eager<'_>,
        chunk_bytes: usize,
    ) -> Result<Self, Error> {
        let sizes = Vec::from_iter(inputs.iter().map(Input::bytes));
        let mut columns = Columns::new(&rules, &options.existing);
        // Headers come first, so that a wrong file is refused before a long one is read.
        let sources = inputs.into_iter().map(|input| Source::new(input, options, &rules));
        let mut sources = sources.collect::<Result<Vec<_>, _>>()?;
        if sources.iter().all(Source::has_header) && options.reading.keep.is_empty() {
            check_flags(&sources, options)?;
        }
        let mut pass = FirstPass { rules: &rules, chunk_bytes, progress, set_aside, eager };
        let mut findings = Vec::new();
        for (source, &size) in sources.iter_mut().zip(&sizes) {
            pass.eager.input = findings.len();
            findings.push(pass.run(source, size, &mut columns)?);
            if source.is_typical() {
                source.check_names(options)?;
            }
        }
        if sources.iter().all(Source::is_typical) {
            check_flags(&sources, options)?;
        }

        alike::check(&sources)?;
        agreement::check_kinds(&sources, &findings)?;
        let precedent = agreement::precedent(&sources, &findings)?;

        let existing = options.existing.iter().map(|field| &field.name);
        let missing = existing.filter(|name| is_missing(name, &sources)).cloned().collect();
        let mut fields = columns.fields(|name| is_filler(name, columns.names(), &sources));
        let censuses = sources.iter().zip(findings.iter().map(|found| &found.census));
        let Screened { left_out, waiting } = screen::screen(&mut fields, censuses, &rules)?;
        renamed::check(&sources, &fields, options)?;
        let void = Vec::from_iter(columns.void().filter(|it| !waiting.contains(it)).cloned());
        eager.confirm(&fields, &void, |Field { name, ty }| {
            let is_spelled = || sources.iter().any(|source| source.spellings.get(name).is_some());
            left_out.contains(name) || waiting.contains(name) || *ty == Type::Text && is_spelled()
        });
        rules.reading.drop.extend(left_out.iter().cloned().chain(waiting));
        if let Some(source) = sources.iter().find(|it| fields.is_empty() && it.rows() > 0) {
            return Err(source.input.bad_file(Problem::OnlyNulls));
        }
        // A column that turned out to be text keeps its values as they were written.
        let is_typed =
            |name: &str| fields.iter().any(|it| same_name(&it.name, name) && it.ty != Type::Text);
        sources.iter_mut().for_each(|source| source.spellings.0.retain(|(name, _)| is_typed(name)));
        let accounts = sources.iter().zip(&findings);
        let accounts =
            accounts.map(|(source, found)| Account::new(source, found, &fields, &left_out, &rules));
        let mut accounts: Vec<Account> = accounts.collect::<Result<_, _>>()?;
        for (account, source) in accounts.iter_mut().zip(&sources) {
            void.iter().filter(|name| source.has(name)).for_each(|name| account.note_void(name));
        }
        Ok(Self {
            sources,
            rules,
            fields,
            missing,
            void,
            left_out,
            accounts,
            precedent,
            sizes,
            chunk_bytes,
        })
    }

    /// How each input was read.
    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    /// What the inputs' content settled that a later input may leave in doubt, as flags.
    pub fn precedent(&self) -> &Memory {
        &self.precedent
    }

    /// The number of rows in the input at `place`.
    pub fn rows_of(&self, place: usize) -> u64 {
        self.sources[place].rows()
    }

    /// Whether some input has the column called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.sources.iter().any(|source| source.has(name))
    }

    /// The existing columns, widened where the data needs it, then the new ones in order of
    /// first appearance.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The existing columns that some header lacks, or that no JSON line has. They
    /// are read as null.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// The columns that were left out for holding network addresses.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// The number of rows in all the inputs.
    pub fn rows(&self) -> u64 {
        self.sources.iter().map(Source::rows).sum()
    }

    /// The second pass: every row, in file order, as batches whose columns are exactly
    /// [`fields`](Self::fields).
    ///
    /// `sink` runs on the calling thread, and never gets an empty batch. `progress` gets counts
    /// of bytes, which add up to the inputs' sizes.
    pub fn read<E: From<Error>>(
        &self,
        progress: &(dyn Fn(u64) + Sync),
        mut sink: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        (0..self.sources.len()).try_for_each(|place| self.read_input(place, progress, &mut sink))
    }

    /// Up to `count` rows from the start.
    pub fn first_rows(&self, count: usize) -> Result<Vec<Vec<Value>>, Error> {
        let mut rows = Vec::new();
        let outcome = self.read(&|_| {}, |batch| {
            rows.extend((0..batch.rows().min(count - rows.len())).map(|row| batch.row(row)));
            if rows.len() < count { Ok(()) } else { Err(None) }
        });
        outcome.err().flatten().map_or(Ok(rows), Err)
    }

    /// As [`read`](Self::read), for the input at `place` alone.
    pub fn read_input<E: From<Error>>(
        &self,
        place: usize,
        progress: &(dyn Fn(u64) + Sync),
        mut sink: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let names: Names = self.fields.iter().map(|field| &field.name).collect();
        let most_rows = BATCH_CELLS / self.fields.len().max(1);
        let (source, mut unreported) = (&self.sources[place], self.sizes[place]);
        let convert = |planned: Result<(usize, Chunk<'_>), Error>| {
            let (rows, mut chunk) = planned?;
            let mut converter = Converter::new(&self.fields, &names, rows);
            chunk.load()?;
            let scanned = chunk.scan(&self.rules, &source.spellings, &mut converter);
            scanned.map_err(|fault| chunk.bad_row(fault))?;
            let batch = (!converter.has_stray_value).then(|| converter.finish());
            let batch = batch.filter(|batch| batch.rows() == rows);
            let mut batch = batch.ok_or_else(|| source.input.changed())?;
            for place in self.void.iter().filter_map(|name| names.find(name)) {
                batch.replace(place, Column::all_null(Type::Text, rows));
            }
            Ok::<_, Error>((batch, chunk.bytes()))
        };
        parallel::in_order(source.plan(self.chunk_bytes, most_rows), convert, |converted| {
            let (batch, bytes) = converted?;
            sink(batch)?;
            let bytes = bytes.min(unreported);
            progress(bytes);
            unreported -= bytes;
            Ok::<_, E>(())
        })?;
        progress(unreported);
        Ok(())
    }
}

/// Refuses a flag that names a column which no input has.
fn check_flags(sources: &[Source], options: &Options) -> Result<(), Error> {
    let declared = options.declared.iter().map(|field| ("--type", &field.name));
    let kept = options.reading.keep.iter().map(|name| ("--keep", name));
    let mut named =
        declared.chain(kept).chain(options.reading.drop.iter().map(|it| ("--drop", it)));
    let absent = named.find(|(flag, name)| {
        !options.reading.is_recalled(&flag[2..]) && !sources.iter().any(|source| source.has(name))
    });
    let Some((flag, column)) = absent else { return Ok(()) };
    let names: Names = sources.iter().flat_map(|source| source.names.list()).collect();
    Err(Error::NoSuchColumn { flag, column: column.clone(), columns: names.list().to_vec() })
}

fn is_missing(name: &str, sources: &[Source]) -> bool {
    let (headed, json): (Vec<_>, Vec<_>) = sources.iter().partition(|s| s.has_header());
    headed.iter().any(|source| !source.has(name))
        || !json.is_empty() && !json.iter().any(|source| source.has(name))
}

/// Whether a column without values is only a spare delimiter, or the `null` of a JSON object
/// that other rows have.
fn is_filler(name: &str, all: &[String], sources: &[Source]) -> bool {
    let is_object = || all.iter().any(|other| names::is_member(other, name));
    let mut having = sources.iter().filter(|source| source.has(name));
    having.all(|source| if source.has_header() { source.is_unnamed(name) } else { is_object() })
}
