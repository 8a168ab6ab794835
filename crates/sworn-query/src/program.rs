//! A whole query: a scan of each stream that it names, and the operators above them.

use sworn_types::schema::SEQ;
use sworn_types::{Batch, Field, Value};

use crate::expr::{EvalError, Expr};
use crate::plan::{Evaluation, MAX_BYTES, Plan, SortKey, Table, Unanswered, too_large};
use crate::run::{Cores, Executor, Rows};
use crate::tree::{Lowered, Passed, equal};

/// A join passes down at most this many keys.
const MAX_KEYS: usize = 1 << 14;

/// A query bound to one state of each of its streams.
#[derive(Debug)]
pub struct Program {
    pub(crate) lowered: Lowered,
    pub(crate) fields: Vec<Field>,
}

/// A program part of the way through its scans.
///
/// It is given them [stage](Program::stages) by stage, since one scan's plan can rest on what
/// another found.
pub struct Run<'a> {
    program: &'a Program,
    executor: Executor<'a>,
    /// The answer, if a scan gave it.
    table: Option<Table>,
}

impl Program {
    /// What to prove of each stream that the query names, but for what other scans pass to it.
    pub fn scans(&self) -> impl ExactSizeIterator<Item = &Plan> {
        self.lowered.sources.iter().map(|source| &source.plan)
    }

    /// The columns of the answer.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The places of the scans, in groups. Each waits only for those in earlier groups.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let (sources, mut done, mut stages) = (&self.lowered.sources, 0u64, Vec::new());
        loop {
            let is_ready =
                |place: &usize| done >> place & 1 == 0 && sources[*place].waits & !done == 0;
            let stage = Vec::from_iter((0..sources.len()).filter(is_ready));
            if stage.is_empty() {
                return stages;
            }
            done = stage.iter().fold(done, |done, place| done | 1 << place);
            stages.push(stage);
        }
    }

    /// Whether another scan's plan rests on what this one finds, so that a prover must run it too.
    pub fn is_awaited(&self, place: usize) -> bool {
        self.lowered.sources.iter().any(|source| source.waits >> place & 1 == 1)
    }

    /// The place of the scan whose matching rows, in order of arrival, are the whole answer. The
    /// start of that is known before its end.
    pub fn plain_scan(&self) -> Option<usize> {
        let is_by_number = |key: &SortKey| key.expr.input() == Some(SEQ) && !key.descending;
        self.lowered.direct.filter(|&place| {
            let plan = &self.lowered.sources[place].plan;
            plan.limit.is_none() && plan.offset == 0 && plan.order.first().is_some_and(is_by_number)
        })
    }

    /// Begins. `on_all_cores` calls its argument on each core, and returns when all have.
    pub fn run<'a>(&'a self, on_all_cores: Cores<'a>) -> Run<'a> {
        Run {
            program: self,
            executor: Executor::new(&self.lowered.tree, on_all_cores),
            table: None,
        }
    }

    pub(crate) fn table(&self, batch: &Batch) -> Result<Table, EvalError> {
        let mut bytes = 0;
        let row = |row| {
            let cells = batch.columns().iter().zip(&self.fields);
            let row =
                Vec::from_iter(cells.map(|(column, field)| column.value(row).canonical(field.ty)));
            bytes += row.iter().map(Value::footprint).sum::<usize>();
            (bytes <= MAX_BYTES).then_some(row).ok_or(too_large("the answer"))
        };
        Ok(Table {
            fields: self.fields.clone(),
            rows: (0..batch.rows()).map(row).collect::<Result<_, _>>()?,
        })
    }
}

impl Run<'_> {
    /// The plan of a scan, once those of the stages before it have been added.
    pub fn plan(&mut self, place: usize) -> Result<Plan, Unanswered> {
        let Lowered { sources, passed, .. } = &self.program.lowered;
        let source = &sources[place];
        let mut terms = source
            .later
            .iter()
            .map(|term| self.executor.resolved(term))
            .collect::<Result<Vec<_>, _>>()?;
        for Passed { column, from, key, .. } in passed.iter().filter(|it| it.place == place) {
            let test = |value| equal(Expr::Input(*column), Expr::Literal(value));
            let keys = self.executor.distinct(from, key, MAX_KEYS)?;
            terms.extend(keys.map(|keys| Expr::Junction {
                decider: true,
                terms: keys.into_iter().map(test).collect(),
            }));
        }
        Ok(match terms.is_empty() {
            true => source.plan.clone(),
            false => source.plan.narrowed(terms.iter().map(|term| source.local(term)).collect()),
        })
    }

    /// Takes a complete evaluation of that plan.
    pub fn add(&mut self, place: usize, evaluation: Evaluation<'_>) -> Result<(), Unanswered> {
        let Lowered { sources, direct, .. } = &self.program.lowered;
        if *direct == Some(place) {
            return evaluation.finish().map(|table| self.table = Some(table));
        }
        Ok(self.executor.add(place, Rows::of(&sources[place].gives, evaluation.into_batch()?))?)
    }

    /// The answer, once every scan has been added.
    pub fn finish(self) -> Result<Table, Unanswered> {
        match self.table {
            Some(table) => Ok(table),
            None => Ok(self.program.table(&self.executor.finish()?)?),
        }
    }
}
