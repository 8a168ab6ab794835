//! The first pass over a chunk: its columns, the evidence of their types, and its rows.

use sworn_types::{Field, Type};

use super::account::Findings;
use super::infer::Evidence;
use crate::addresses::{Counts, Look};
use crate::error::{Problem, Reason};
use crate::limits::MAX_FIELDS;
use crate::names::{self, Names};
use crate::record::{Example, Fault, Run, Slice, Visitor};
use crate::rules::{Rule, Rules};
use crate::value::words::Words;
use crate::value::{Datum, Raw};

/// The most rows in a [`Run`].
pub(crate) const RUN_ROWS: usize = 1024;
/// The most cells in a batch. A null takes no room in JSON but does in a batch, so a limit on
/// bytes is not enough.
pub(crate) const BATCH_CELLS: usize = RUN_ROWS * MAX_FIELDS;

/// Columns in order of appearance, each with the evidence of its values.
#[derive(Clone)]
pub(crate) struct Columns<'a> {
    rules: &'a Rules,
    names: Names,
    /// By the name's number.
    states: Vec<(Option<Rule>, Evidence)>,
}

impl<'a> Columns<'a> {
    pub(crate) fn new(rules: &'a Rules, first: &[Field]) -> Self {
        let names: Names = first.iter().map(|field| &field.name).collect();
        let states = names.list().iter().map(|name| (rules.get(name), Evidence::default()));
        Self { rules, states: states.collect(), names }
    }

    pub(crate) fn names(&self) -> &[String] {
        self.names.list()
    }

    /// The number of the column called `name`, which is added if it is new.
    pub(crate) fn add(&mut self, name: &str) -> Result<usize, Problem> {
        let column = self.names.add(name);
        if column == self.states.len() {
            self.states.push((self.rules.get(name), Evidence::default()));
        }
        // A fixed stream's columns are within the limit, however many objects hold them.
        if column < MAX_FIELDS || self.rules.is_fixed() {
            Ok(column)
        } else {
            Err(Problem::TooManyColumns)
        }
    }

    /// Notes that an input gives a column the type `ty`. A rule comes before that.
    pub(crate) fn suggest(&mut self, name: &str, ty: Type) {
        if let Some((None, evidence)) = self.names.find(name).map(|at| &mut self.states[at]) {
            evidence.merge(&Evidence::of_type(ty));
        }
    }

    /// These columns and `later` together, unless that breaks a rule or a limit.
    pub(crate) fn merged(&self, later: &Columns<'_>) -> Option<Self> {
        let mut merged = self.clone();
        for (name, (_, evidence)) in later.names().iter().zip(&later.states) {
            let column = merged.add(name).ok()?;
            merged.states[column].1.merge(evidence);
            merged.ty(column).ok()?;
        }
        Some(merged)
    }

    /// The columns that a stream gets. One with no value is none if it is new and `is_filler`.
    pub(crate) fn fields(&self, is_filler: impl Fn(&str) -> bool) -> Vec<Field> {
        let is_spare = |name: &String| self.is_blank(name) && !self.rules.existing().contains(name);
        let names = self.names().iter().enumerate();
        let kept = names
            .filter(|(_, name)| !(self.rules.is_merged(name) || is_spare(name) && is_filler(name)));
        // Columns that break a rule are never merged; and the second pass checks again.
        let ty = |column| self.ty(column).unwrap_or_else(|(rule, _)| rule.ty);
        kept.map(|(column, name)| Field::new(name, ty(column))).collect()
    }

    /// Whether the column called `name` has neither a rule nor any value.
    pub(crate) fn is_blank(&self, name: &str) -> bool {
        let state = self.names.find(name).map(|column| self.states[column]);
        state.is_some_and(|(rule, evidence)| rule.is_none() && evidence.is_empty())
    }

    /// The columns that have words for null and nothing else, and so no type yet.
    pub(crate) fn void(&self) -> impl Iterator<Item = &String> {
        let is_void = |(name, (rule, evidence)): &(&String, &(Option<Rule>, Evidence))| {
            rule.is_none() && evidence.is_void(names::is_of_places(name))
        };
        self.names().iter().zip(&self.states).filter(is_void).map(|it| it.0)
    }

    /// The columns that would be text, though they have fractions, times or booleans.
    pub(crate) fn spoiled(&self) -> impl Iterator<Item = &String> {
        let columns = self.names().iter().zip(&self.states);
        columns
            .filter(|(_, (rule, evidence))| rule.is_none() && evidence.is_spoiled())
            .map(|it| it.0)
    }

    fn ty(&self, column: usize) -> Result<Type, (Rule, Reason)> {
        match self.states[column] {
            (Some(rule), evidence) => evidence.obey(rule).map_err(|reason| (rule, reason)),
            (None, evidence) => Ok(evidence.infer()),
        }
    }
}

/// Gathers what a chunk shows.
pub(crate) struct Tally<'a> {
    pub(crate) columns: Columns<'a>,
    pub(crate) runs: Vec<Run>,
    pub(crate) findings: Findings,
    /// For the columns that have no rule, by their numbers.
    pub(crate) addresses: Vec<Counts>,
    start: u64,
    /// How far the row of the value in hand is past those that have ended.
    ahead: u64,
    checks_rules: bool,
    scratch: Vec<u8>,
}

impl<'a> Tally<'a> {
    /// A tally of the chunk at `start` alone, which leaves rules to [`Columns::merged`].
    pub(crate) fn new(rules: &'a Rules, start: u64) -> Self {
        Self { checks_rules: false, ..Self::checking(Columns::new(rules, &[]), start) }
    }

    /// A slower tally that goes on from `earlier` and stops at the very value that breaks a
    /// rule, even if it does so only together with values of other chunks.
    pub(crate) fn checking(earlier: Columns<'a>, start: u64) -> Self {
        let (runs, findings, addresses, scratch) = Default::default();
        Self {
            columns: earlier,
            runs,
            findings,
            addresses,
            start,
            ahead: 0,
            checks_rules: true,
            scratch,
        }
    }

    /// Takes a value that is written as most of type `ty` are, and gives its word.
    #[inline(always)]
    pub(crate) fn usual(&mut self, column: usize, text: &str, ty: Type) -> Option<i64> {
        let counts = Some(&mut self.addresses[column]).filter(|it| !it.takes_any_type())?;
        let word = self.columns.states[column].1.observe_usual(text, ty)?;
        counts.add(Look::Other);
        Some(word)
    }

    /// The evidence of a column whose values of type `ty` can be taken in bulk, by observing them
    /// there and counting them as [`Look::Other`]. For text, those that had that memo need only the count.
    #[inline(always)]
    pub(crate) fn in_bulk(&mut self, column: usize, ty: Type) -> Option<&mut Evidence> {
        let (counts, evidence) = (&self.addresses[column], &mut self.columns.states[column].1);
        match ty {
            Type::Text => counts.is_settled(),
            _ => !counts.takes_any_type() && !evidence.is_text(),
        }
        .then_some(evidence)
    }

    /// Notes that the next values are of the row after one that has not ended yet, and will at
    /// the offset `end`. With none, they are of the next row to end.
    #[inline]
    pub(crate) fn skip_to(&mut self, end: Option<usize>) {
        self.ahead = end.map_or(0, |end| self.start + end as u64 - self.end());
    }

    /// Takes a value by the `memo` that [`text`](Self::text) gave for it, if that is enough.
    #[inline(always)]
    pub(crate) fn again(&mut self, column: usize, memo: Option<Look>) -> bool {
        memo.is_some_and(|look| self.addresses[column].again(look))
    }

    /// Takes a value, and gives a memo by which to take it [`again`](Self::again).
    #[inline]
    pub(crate) fn text(&mut self, column: usize, raw: Raw<'_>) -> Result<Option<Look>, Problem> {
        let (rule, evidence) = &mut self.columns.states[column];
        let look = match rule {
            Some(_) => Some(Look::Other),
            None if self.columns.rules.is_fixed() => {
                return Err(Problem::UnknownColumn(self.columns.names()[column].clone()));
            }
            None => self.addresses[column].observe(raw.text),
        };
        let memo = look.filter(|_| evidence.is_text());
        if evidence.observe(raw, rule.map(|rule| rule.ty), &mut self.scratch) {
            self.note_stray(column, raw);
        }
        if self.checks_rules { self.check(column, raw.text).and(Ok(None)) } else { Ok(memo) }
    }

    /// Takes all the values of `slice`, which are `words` if it has them.
    pub(crate) fn take(
        &mut self,
        column: usize,
        slice: Slice<'_>,
        words: Option<&Words>,
    ) -> Result<(), Fault> {
        let (rule, evidence) = &mut self.columns.states[column];
        let are_counted = rule.is_none() && self.addresses[column].takes_any_type();
        match words {
            Some(keys) if keys.ty == Type::Text => self.take_keys(column, slice, keys)?,
            Some(words)
                if !are_counted
                    && evidence.observe_words(words, rule.map(|it| it.ty)).is_some() => {}
            _ => {
                for place in 0..slice.rows {
                    self.ahead = place as u64;
                    slice.visit(place, column, self)?;
                }
            }
        }
        self.ahead = 0;
        Ok(())
    }

    fn take_keys(&mut self, column: usize, slice: Slice<'_>, keys: &Words) -> Result<(), Fault> {
        let mut memos = vec![None; keys.bounds[1] as usize];
        for (first, run) in keys.runs() {
            let mut keys = (first..).zip(run);
            loop {
                // Most values need only be counted, and that is quicker in a register.
                let (counts, mut others) = (&mut self.addresses[column], 0);
                let is_other = |key: i64| memos.get(key as usize) == Some(&Some(Look::Other));
                let next = keys.find(|&(_, &key)| {
                    let is_plain = counts.is_settled() && is_other(key);
                    others += usize::from(is_plain);
                    !is_plain
                });
                counts.add_others(others);
                let Some((place, &key)) = next else { break };
                let memo = memos.get_mut(key as usize);
                if self.again(column, memo.as_deref().copied().flatten()) {
                    continue;
                }
                self.ahead = place as u64;
                match memo.zip(slice.text(place)) {
                    Some((memo, raw)) => {
                        *memo = self.text(column, raw).map_err(|it| it.at(place))?
                    }
                    None => slice.visit(place, column, self)?,
                }
            }
        }
        Ok(())
    }

    /// Ends `count` rows, where `end` gives the offset of each one's end.
    #[inline]
    pub(crate) fn end_rows(&mut self, count: usize, end: impl Fn(usize) -> usize) {
        let mut ended = 0;
        while ended < count {
            let last = self.runs.pop_if(|run| run.rows < RUN_ROWS);
            let mut run = last.unwrap_or(Run { range: self.end()..0, rows: 0, follows_gap: false });
            let rows = (RUN_ROWS - run.rows).min(count - ended);
            ended += rows;
            (run.range.end, run.rows) = (self.start + end(ended - 1) as u64, run.rows + rows);
            self.runs.push(run);
        }
    }

    /// The offset at which the last row ended.
    fn end(&self) -> u64 {
        self.runs.last().map_or(self.start, |run| run.range.end)
    }

    #[cold]
    fn note_stray(&mut self, column: usize, Raw { text, hint }: Raw<'_>) {
        if self.columns.states[column].0.is_none_or(|rule| rule.ty != Type::Text) {
            let (after, name) = (self.end() + self.ahead, self.columns.names()[column].clone());
            let place = self.findings.strays.partition_point(|(_, other)| other.after <= after);
            self.findings
                .strays
                .insert(place, (name, Example { after, text: text.to_owned(), hint }));
        }
    }

    #[cold]
    fn check(&self, column: usize, value: &str) -> Result<(), Problem> {
        let Err((rule, reason)) = self.columns.ty(column) else { return Ok(()) };
        Err(rule.misfit(&self.columns.names()[column], value, reason))
    }
}

impl Visitor for Tally<'_> {
    fn column(&mut self, name: &str) -> Result<usize, Problem> {
        let rules = self.columns.rules;
        match rules.admit(name) {
            // `{"user": null}` only says that `user.id` is null.
            Err(Problem::UnknownColumn(_)) if rules.is_object(name) => {}
            admitted => admitted?,
        }
        let column = self.columns.add(name)?;
        let added = &self.columns.names()[self.addresses.len()..];
        self.addresses.extend(added.iter().map(|name| Counts::new(name)));
        Ok(column)
    }

    #[inline]
    fn value(&mut self, column: usize, raw: Raw<'_>) -> Result<(), Problem> {
        self.text(column, raw).map(drop)
    }

    #[inline(always)]
    fn datum(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Problem> {
        let (rule, evidence) = &mut self.columns.states[column];
        if rule.is_none() && self.addresses[column].takes_any_type() {
            datum.as_text(|raw| self.addresses[column].observe(raw.text));
        }
        match evidence.observe_datum(datum, rule.map(|rule| rule.ty)) {
            None => datum.as_text(|raw| self.value(column, raw)),
            Some(()) if self.checks_rules => datum.as_text(|raw| self.check(column, raw.text)),
            Some(()) => Ok(()),
        }
    }

    fn slice(&mut self, column: usize, slice: Slice<'_>) -> Result<bool, Fault> {
        if self.checks_rules {
            return Ok(false);
        }
        self.take(column, slice, slice.words().as_ref()).and(Ok(true))
    }

    fn cut_off(&mut self) {
        let after = self.end();
        self.findings.cut_off.get_or_insert((0, after)).0 += 1;
    }

    #[inline]
    fn end_row(&mut self, end: usize) -> Result<(), Problem> {
        let end = self.start + end as u64;
        match self.runs.last_mut() {
            Some(run) if run.rows < RUN_ROWS => (run.range.end, run.rows) = (end, run.rows + 1),
            _ => self.runs.push(Run { range: self.end()..end, rows: 1, follows_gap: false }),
        }
        Ok(())
    }
}
