//! The operators that make rows of others', or of nothing: set operations, recursion and series.

use foldhash::HashSet;
use sworn_types::{Column, Value};

use super::{Executor, Outcome, Rows, classes};
use crate::budget;
use crate::expr::{EvalError, array};
use crate::plan::columns;
use crate::tree::{Defined, Generator, Operator, Recursion, Set, SetKind};

const MAX_ROUNDS: usize = 100_000;

impl Executor<'_> {
    pub(super) fn combine(&self, inputs: &[Rows], set: &Set) -> Outcome {
        let parts = inputs.iter().enumerate().map(|(side, rows)| self.side(rows, set, side));
        let all = self.stack(&set.ids, &parts.collect::<Outcome<Vec<_>>>()?)?;
        let (is_kept_by_match, distinct) = match set.kind {
            SetKind::Union => return Ok(all),
            SetKind::Intersect { distinct } => (true, distinct),
            SetKind::Except { distinct } => (false, distinct),
        };
        let groups = classes(all.batch.columns(), all.count());
        let ((left, right), mut matches) =
            (groups.of.split_at(inputs[0].count()), vec![0u32; groups.count()]);
        right.iter().for_each(|&group| matches[group as usize] += 1);
        let is_kept = |&row: &u32| {
            let group = left[row as usize] as usize;
            let is_matched = matches[group] > 0;
            matches[group] -= u32::from(is_matched);
            is_matched == is_kept_by_match && (!distinct || groups.firsts[group] == row)
        };
        self.take(&all, &Vec::from_iter((0..left.len() as u32).filter(is_kept)), &set.ids)
    }

    fn side(&self, rows: &Rows, set: &Set, side: usize) -> Outcome {
        Ok(Rows::none(rows.count())
            .with(set.ids.iter().copied().zip(self.columns(rows, &set.columns[side])?)))
    }

    fn stack(&self, ids: &[usize], parts: &[Rows]) -> Outcome {
        let count = parts.iter().map(Rows::count).sum::<usize>();
        self.reserve(count.saturating_mul(ids.len().max(1) * size_of::<i64>()))?;
        let column = |place: usize| {
            columns::concat(parts.iter().map(|it| it.batch.columns()[place].clone()).collect())
        };
        Ok(Rows::none(count).with(
            ids.iter().copied().zip((0..ids.len()).map(column).collect::<Outcome<Vec<_>>>()?),
        ))
    }

    pub(super) fn recurse(
        &mut self,
        first: &Rows,
        Recursion { slot, union, distinct }: &Recursion,
        next: &Operator,
    ) -> Outcome {
        let was_last = std::mem::replace(&mut self.is_last, false);
        let (mut rows, mut parts, mut seen, mut bytes) =
            (self.side(first, union, 0)?, Vec::new(), HashSet::default(), 0);
        loop {
            if *distinct {
                let is_new = |row: &u32| seen.insert(rows.batch.row(*row as usize));
                rows = self.take(
                    &rows,
                    &Vec::from_iter((0..rows.count() as u32).filter(is_new)),
                    &union.ids,
                )?;
            }
            bytes += rows.bytes() * if *distinct { 8 } else { 2 };
            self.reserve(bytes)?;
            if rows.count() == 0 {
                self.is_last = was_last;
                return self.stack(&union.ids, &parts);
            } else if parts.len() == MAX_ROUNDS {
                return Err(EvalError::Other("WITH RECURSIVE has not ended after 100,000 rounds"));
            }
            parts.push(rows.clone());
            self.slots.insert(*slot, rows);
            let found = self.run(next)?;
            rows = self.side(&found, union, 1)?;
        }
    }

    pub(super) fn expand(
        &self,
        rows: &Rows,
        generators: &Defined<Generator>,
        number: usize,
        keeps: &[usize],
    ) -> Outcome {
        let args = generators.iter().map(|(_, it)| self.columns(rows, &*it.clone().args_mut()));
        let args = args.collect::<Outcome<Vec<_>>>()?;
        let (mut picks, mut numbers, mut values) =
            (Vec::new(), Vec::new(), vec![Vec::new(); args.len()]);
        for row in 0..rows.count() {
            for (((_, generator), args), values) in generators.iter().zip(&args).zip(&mut values) {
                self.generate(generator, args, row, values)?;
            }
            let count = values.iter().map(Vec::len).max().unwrap_or(0);
            self.reserve(count * values.len() * 2 * size_of::<Value>())?;
            values.iter_mut().for_each(|values| values.resize(count, Value::Null));
            numbers.extend(1..=(count - picks.len()) as u32);
            picks.resize(count, row as u32);
        }
        let made = generators
            .iter()
            .zip(values)
            .map(|((id, _), values)| Ok((*id, columns::of_values(&values)?)));
        let made = made.collect::<Outcome<Vec<_>>>()?;
        Ok(self.take(rows, &picks, keeps)?.with(made).with([(number, columns::integers(numbers))]))
    }

    fn generate(
        &self,
        generator: &Generator,
        args: &[Column],
        row: usize,
        values: &mut Vec<Value>,
    ) -> Outcome<()> {
        match (generator, &Vec::from_iter(args.iter().map(|it| it.value(row)))[..]) {
            (_, args) if args.iter().any(Value::is_null) => {}
            (Generator::Unnest(_, ty), [Value::Text(text)]) => {
                values.extend(array::elements(text, *ty)?)
            }
            (Generator::Series(_, add), [start, end, step]) => {
                let after = |value: &Value| {
                    add.eval(&|input| if input == 0 { value } else { step }.clone())
                };
                // A step that overflows has passed the end.
                let direction =
                    after(start).map_or_else(|_| end.cmp(start), |next| next.cmp(start));
                if after(start).is_ok_and(|next| next == *start) {
                    return Err(EvalError::Other("the step of generate_series cannot be zero"));
                }
                let mut next = Some(start.clone());
                while let Some(value) =
                    next.filter(|it| it == end || it.cmp(end) == direction.reverse())
                {
                    budget::spend(1)?;
                    self.reserve(values.len() * 2 * size_of::<Value>())?;
                    next = after(&value).ok().filter(|next| next.cmp(&value) == direction);
                    values.push(value);
                }
            }
            _ => return Err(EvalError::Mistyped),
        }
        Ok(())
    }
}
