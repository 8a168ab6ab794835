//! Running a plan over open rows and closed nodes, in any order.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::aggregate::Accumulator;
use super::filter::Mark;
use super::inputs::Open;
use super::{Aggregate, Grouping, Need, Plan, Rank, Shares};
use crate::batch::Batch;
use crate::expr::{EvalError, eval_all};
use crate::schema::Field;
use crate::summary::Outline;
use crate::types::Type;
use crate::value::Value;

/// The most memory that a query's results or groups may take, by their footprints.
const MAX_BYTES: usize = 1 << 30;

/// A plan part of the way through its rows.
///
/// Each row of the stream must be added exactly once, open or closed. The outcome is then
/// the same whichever way each came, and in whatever order.
#[derive(Debug)]
pub struct Evaluation<'a> {
    plan: &'a Plan,
    places: Vec<usize>,
    /// The best results so far of a plan without groups, worst on top.
    results: BinaryHeap<Ranked>,
    result_bytes: usize,
    groups: Groups,
    /// The least rank of a node that was closed on the promise of enough better results.
    outranked: Option<Rank>,
    failure: Failure,
}

/// The columns and rows of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Names can repeat.
    pub fields: Vec<Field>,
    /// One value a field.
    pub rows: Vec<Vec<Value>>,
}

/// How a closed node could hide a part of the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Unjustified {
    #[error("it leaves closed some rows that the query needs")]
    Needed,
    #[error("it leaves closed some rows that could sort within the LIMIT")]
    WithinLimit,
    #[error("it leaves closed some rows that could be the FIRST or LAST of their group")]
    AtEnd,
}

/// Why an evaluation gave no table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The proof is at fault.
    Unjustified(Unjustified),
    /// The query is at fault, on the row with this number if it failed on one.
    Failed(EvalError, Option<i64>),
}

impl From<EvalError> for Unanswered {
    fn from(error: EvalError) -> Self {
        Self::Failed(error, None)
    }
}

impl<'a> Evaluation<'a> {
    /// Starts with no rows.
    pub fn new(plan: &'a Plan) -> Self {
        let mut places = vec![usize::MAX; plan.types.len()];
        plan.columns().into_iter().enumerate().for_each(|(place, id)| places[id] = place);
        Self {
            plan,
            places,
            results: BinaryHeap::new(),
            result_bytes: 0,
            groups: Groups::default(),
            outranked: None,
            failure: Failure::default(),
        }
    }

    /// Adds rows by their outline, if the plan allows that, and says whether they count
    /// toward the answer.
    pub fn add_closed(&mut self, outline: Outline<'_>) -> Result<bool, Unjustified> {
        let mut parts = Vec::new();
        match self.plan.judge(outline, &mut |shares| parts.push(shares)) {
            Need::Some | Need::Every => return Err(Unjustified::Needed),
            Need::Unless(rank) if self.outranked.as_ref().is_none_or(|least| rank < *least) => {
                self.outranked = Some(rank)
            }
            _ => {}
        }
        let counts = !parts.is_empty();
        for Shares { key, shares } in parts {
            let mut shares = shares.into_iter();
            self.groups.update(key, self.plan, |accumulator, aggregate| {
                shares.next().into_iter().for_each(|share| accumulator.add_share(aggregate, share));
            });
        }
        Ok(counts)
    }

    /// Adds open rows, given as the columns that [`Plan::columns`] names.
    pub fn add_rows(&mut self, batch: &Batch) {
        let (plan, places) = (self.plan, std::mem::take(&mut self.places));
        for turn in 0..plan.turns {
            if self.is_too_large() {
                break;
            }
            let open = Open { batch, places: &places, turn };
            let mut marks = vec![Mark::Kept; batch.rows()];
            plan.filter.narrow(&open, &mut marks);
            let marked = |wanted| {
                marks
                    .iter()
                    .enumerate()
                    .filter(move |(_, mark)| **mark == wanted)
                    .map(|(row, _)| row)
            };
            if let Some(row) = marked(Mark::Failed).min_by_key(|&row| open.seq(row)) {
                self.failure.note(
                    &open,
                    row,
                    plan.filter.failure(&open, row).unwrap_or(EvalError::Mistyped),
                );
            }
            match &plan.grouping {
                Some(grouping) => self.add_to_groups(grouping, &open, marked(Mark::Kept)),
                None => marked(Mark::Kept).for_each(|row| self.add_result(&open, row)),
            }
        }
        self.places = places;
    }

    fn add_result(&mut self, open: &Open<'_>, row: usize) {
        let input = |id| open.value(id, row);
        let rank = match Rank::of(&self.plan.order, &input) {
            Ok(rank) => rank,
            Err(error) => return self.failure.note(open, row, error),
        };
        match self.threshold() {
            _ if self.is_too_large() => return,
            Some(last) if rank > *last => return,
            Some(_) => self.result_bytes -= self.results.pop().map_or(0, |last| last.footprint()),
            None => {}
        }
        // An output that fails matters only if its row ends up in the answer.
        let values =
            eval_all(&self.plan.outputs, &input).map_err(|error| Box::new((error, open.seq(row))));
        let result = Ranked { rank, values };
        self.result_bytes += result.footprint();
        self.results.push(result);
    }

    fn add_to_groups(
        &mut self,
        grouping: &Grouping,
        open: &Open<'_>,
        rows: impl Iterator<Item = usize>,
    ) {
        for rows in rows_by_key(grouping, open, rows) {
            let key = match eval_all(&grouping.keys, &|id| open.value(id, rows[0])) {
                Ok(key) => key,
                Err(error) => {
                    rows.iter().for_each(|&row| self.failure.note(open, row, error.clone()));
                    continue;
                }
            };
            if self.is_too_large() {
                return;
            }
            let mut fail = |row, error| self.failure.note(open, row, error);
            self.groups.update(key, self.plan, |accumulator, aggregate| {
                accumulator.add_rows(aggregate, open, self.plan.time, &rows, &mut fail)
            });
        }
    }

    /// The rank of the last result that `LIMIT` allows, once there are that many.
    pub fn threshold(&self) -> Option<&Rank> {
        let wanted = self.plan.limit?.saturating_add(self.plan.offset);
        self.results.peek().filter(|_| self.results.len() >= wanted).map(|last| &last.rank)
    }

    fn is_too_large(&self) -> bool {
        self.result_bytes + self.groups.bytes > MAX_BYTES
    }

    /// The answer, once every row has been added.
    pub fn finish(mut self) -> Result<Table, Unanswered> {
        let plan = self.plan;
        if self.is_too_large() {
            return Err(EvalError::TooLarge(MAX_BYTES >> 20).into());
        } else if let Some(((seq, _), error)) = self.failure.0 {
            return Err(Unanswered::Failed(error, Some(seq)));
        } else if self
            .outranked
            .as_ref()
            .is_some_and(|least| self.threshold().is_none_or(|last| last >= least))
        {
            return Err(Unanswered::Unjustified(Unjustified::WithinLimit));
        }
        let mut results = match &plan.grouping {
            Some(grouping) => {
                if grouping.keys.is_empty() {
                    self.groups.update(Vec::new(), plan, |_, _| {});
                }
                self.groups.finish(plan, grouping)?
            }
            None => self.results.into_vec(),
        };
        results.sort_unstable();

        let mut seen = HashSet::default();
        let rows = results
            .into_iter()
            .map(|result| result.values)
            .filter(|values| {
                !plan.distinct
                    || values.as_ref().ok().is_none_or(|values| seen.insert(values.clone()))
            })
            .skip(plan.offset)
            .take(plan.limit.unwrap_or(usize::MAX))
            .map(|values| match values {
                Ok(values) => Ok(values
                    .into_iter()
                    .zip(&plan.fields)
                    .map(|(v, field)| v.canonical(field.ty))
                    .collect()),
                Err(failure) => Err(Unanswered::Failed(failure.0, Some(failure.1))),
            });
        Ok(Table { fields: plan.fields.clone(), rows: rows.collect::<Result<_, _>>()? })
    }
}

/// Sorts rows into lists whose keys are sure to be equal, by the words that the keys read.
/// Each key is then computed once a list, and not once a row.
fn rows_by_key(
    grouping: &Grouping,
    open: &Open<'_>,
    rows: impl Iterator<Item = usize>,
) -> Vec<Vec<usize>> {
    let mut reads = Vec::new();
    for key in &grouping.keys {
        key.visit_inputs(&mut |id, grain| {
            let Some(column) = open.column(id) else { return };
            let words = match column.ty() {
                Type::Timestamp(unit) if grain % i128::from(unit.nanos()) == 0 => {
                    grain / i128::from(unit.nanos())
                }
                _ => 1,
            };
            reads.push((column, i64::try_from(words).unwrap_or(1)));
        });
    }
    let mut lists: Vec<Vec<usize>> = Vec::new();
    let mut known: HashMap<Vec<Option<i64>>, usize> = HashMap::default();
    let mut words = vec![None; reads.len()];
    for row in rows {
        for (word, &(column, grain)) in words.iter_mut().zip(&reads) {
            *word =
                column.word(row).map(|word| if grain == 1 { word } else { word.div_euclid(grain) });
        }
        match known.get(&words) {
            Some(&list) => lists[list].push(row),
            None => {
                known.insert(words.clone(), lists.len());
                lists.push(vec![row]);
            }
        }
    }
    lists
}

#[derive(Debug, Default)]
struct Groups {
    by_key: HashMap<Vec<Value>, Vec<Accumulator>>,
    bytes: usize,
}

impl Groups {
    /// Hands `add` each aggregate of the group with this key, which is started if it is new.
    fn update(
        &mut self,
        key: Vec<Value>,
        plan: &Plan,
        mut add: impl FnMut(&mut Accumulator, &Aggregate),
    ) {
        let footprint = |accumulators: &[Accumulator]| {
            accumulators.iter().map(Accumulator::footprint).sum::<usize>()
        };
        let accumulators = self.by_key.entry(key).or_insert_with_key(|key| {
            let start = Vec::from_iter(
                plan.aggregates().iter().map(|a| Accumulator::new(a.statistic, a.distinct)),
            );
            self.bytes += 2 * size_of::<Vec<Value>>() + values_footprint(key) + footprint(&start);
            start
        });
        self.bytes -= footprint(accumulators);
        accumulators
            .iter_mut()
            .zip(plan.aggregates())
            .for_each(|(accumulator, aggregate)| add(accumulator, aggregate));
        self.bytes += footprint(accumulators);
    }

    fn finish(self, plan: &Plan, grouping: &Grouping) -> Result<Vec<Ranked>, Unanswered> {
        let mut groups: Vec<_> = self.by_key.into_iter().collect();
        let mut all = groups
            .iter()
            .flat_map(|(_, accumulators)| accumulators.iter().zip(&grouping.aggregates));
        if !all.all(|(accumulator, aggregate)| accumulator.is_justified(aggregate)) {
            return Err(Unanswered::Unjustified(Unjustified::AtEnd));
        }
        // In order of their keys, so that the same group is the first to fail each time.
        groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (mut results, mut bytes) = (Vec::new(), 0);
        for (mut inputs, accumulators) in groups {
            for (accumulator, aggregate) in accumulators.into_iter().zip(&grouping.aggregates) {
                inputs.push(accumulator.finish(aggregate)?);
            }
            let input = |index: usize| inputs[index].clone();
            if grouping.having.eval(&input)? == Value::Boolean(true) {
                let result = Ranked {
                    rank: Rank::of(&plan.order, &input)?,
                    values: Ok(eval_all(&plan.outputs, &input)?),
                };
                bytes += result.footprint();
                results.push(result);
            }
            if bytes > MAX_BYTES {
                return Err(EvalError::TooLarge(MAX_BYTES >> 20).into());
            }
        }
        Ok(results)
    }
}

/// The error of the earliest row that had one, so that it does not depend on their order.
#[derive(Debug, Default)]
struct Failure(Option<((i64, i64), EvalError)>);

impl Failure {
    fn note(&mut self, open: &Open<'_>, row: usize, error: EvalError) {
        let place = (open.seq(row), open.turn);
        if self.0.as_ref().is_none_or(|(earliest, _)| place < *earliest) {
            self.0 = Some((place, error));
        }
    }
}

/// A result, which sorts by its rank alone.
#[derive(Debug)]
struct Ranked {
    rank: Rank,
    values: Result<Vec<Value>, Box<(EvalError, i64)>>,
}

impl Ranked {
    fn footprint(&self) -> usize {
        size_of::<Self>()
            + self.rank.footprint()
            + self.values.as_deref().map_or(0, values_footprint)
    }
}

fn values_footprint(values: &[Value]) -> usize {
    values.iter().map(Value::footprint).sum()
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Ranked {}
