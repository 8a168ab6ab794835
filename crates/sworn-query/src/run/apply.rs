//! Subqueries. Each runs once, for all the distinct values that it reads of its input.

use std::collections::BTreeMap;

use sworn_types::{Column, Dictionary, Type};

use super::keys::Buckets;
use super::pairs::Pairs;
use super::rows::NO_ROW;
use super::{Executor, Outcome, Rows, classes};
use crate::expr::Expr;
use crate::plan::columns::{integers, nulls};
use crate::tree::{Apply, Operator, Test};

impl Executor<'_> {
    pub(super) fn apply(
        &mut self,
        rows: Rows,
        Apply { test, result, domain }: &Apply,
        operator: &Operator,
    ) -> Outcome {
        if rows.count() == 0 {
            return Ok(Rows::none(0).with(operator.keeps.iter().map(|&id| (id, nulls(0)))));
        }
        let read =
            self.columns(&rows, domain.iter().flat_map(|it| &it.columns).map(|(_, expr)| expr))?;
        let groups = classes(&read, rows.count());
        if let Some(domain) = domain {
            let values = domain
                .columns
                .iter()
                .zip(&read)
                .map(|((id, _), it)| (*id, it.take(&groups.firsts)));
            let numbers = (domain.slot, integers(0..groups.count() as u32));
            self.slots
                .insert(domain.slot, Rows::none(groups.count()).with(values.chain([numbers])));
        }
        let found = self.run(&operator.inputs[1])?;
        let numbers = match domain {
            Some(domain) => {
                self.column(&found, &domain.number)?.words().iter().map(|&it| it as u32).collect()
            }
            None => vec![0; found.count()],
        };
        let (buckets, own) = (Buckets::of(&numbers, groups.count()), groups.of.iter());
        match test {
            Test::In(pairs) => Ok(rows.with([(
                *result,
                self.contains([(&found, &numbers), (&rows, &groups.of)], pairs)?,
            )])),
            Test::Count => {
                let firsts = Vec::from_iter(
                    own.clone().map(|&it| buckets.get(it).first().copied().unwrap_or(NO_ROW)),
                );
                let counts = integers(own.map(|&it| buckets.get(it).len() as u32));
                Ok(rows.with(
                    self.take(&found, &firsts, &operator.keeps)?.iter().chain([(*result, counts)]),
                ))
            }
            Test::Lateral { keeps_left } => {
                self.reserve(
                    own.clone()
                        .map(|&it| buckets.get(it).len() * 16)
                        .fold(0, usize::saturating_add),
                )?;
                let mut pairs = Pairs::default();
                for (row, &number) in (0..).zip(own) {
                    let matches = buckets.get(number);
                    pairs[1].extend(if matches.is_empty() && *keeps_left {
                        &[NO_ROW]
                    } else {
                        matches
                    });
                    let count = pairs[1].len();
                    pairs[0].resize(count, row);
                }
                self.paired([&rows, &found], &pairs, &operator.keeps)
            }
        }
    }

    /// `IN`, given the subquery's rows and then the input's, each with the numbers of their domain.
    ///
    /// It is true if a row is equal in every column, and otherwise null if one is equal wherever
    /// neither is null. So the rows of each side are taken by which of their columns are null.
    fn contains(&self, sides: [(&Rows, &Vec<u32>); 2], pairs: &[[Expr; 2]]) -> Outcome<Column> {
        let mut columns = [Vec::new(), Vec::new()];
        let mut patterns = [BTreeMap::<u64, Vec<u32>>::new(), BTreeMap::new()];
        for (side, (rows, numbers)) in sides.into_iter().enumerate() {
            columns[side] = self.columns(rows, pairs.iter().map(|pair| &pair[1 - side]))?;
            for row in 0..rows.count() {
                let pattern = columns[side]
                    .iter()
                    .rev()
                    .fold(0, |bits, it| bits << 1 | u64::from(it.word(row).is_none()));
                patterns[side].entry(pattern).or_default().push(row as u32);
            }
            columns[side].push(integers(numbers.iter().copied()));
        }
        let (mut words, mut unknown) =
            (vec![0; sides[1].0.count()], vec![false; sides[1].0.count()]);
        for ((a, found), (b, own)) in
            patterns[0].iter().flat_map(|a| patterns[1].iter().map(move |b| (a, b)))
        {
            let compared = (0..=pairs.len()).filter(|place| (a | b) >> place & 1 == 0);
            let keys = compared
                .map(|place| ([columns[0][place].take(found), columns[1][place].take(own)], false));
            let matched = self.matched(keys.collect(), [found.len(), own.len()])?;
            for (&row, _) in own.iter().zip(matched.probed).filter(|(_, key)| *key != NO_ROW) {
                words[row as usize] |= i64::from(a | b == 0);
                unknown[row as usize] = words[row as usize] == 0;
            }
        }
        Ok(Column::new(Type::Boolean, words, unknown, Dictionary::default()))
    }
}
