//! Rewriting a subquery that reads the rows around it, so that it runs once for all of them.
//!
//! The distinct values that it reads, its *domain*, are joined in under the lowest operator that
//! needs them. Each operator above then keeps the rows for one of those apart from the others. This
//! is the method of Neumann and Kemper, "Unnesting Arbitrary Queries".

use sworn_types::Value;

use super::*;
use crate::plan::Statistic;

/// What could not be rewritten.
pub(crate) type Unsupported = &'static str;

const FULL_JOIN: Unsupported = "a FULL JOIN that reads an outer query's column";

struct Unnesting<'a> {
    slot: usize,
    /// The columns that the subquery reads of its input.
    free: Vec<usize>,
    ids: &'a mut Allocator,
}

/// An operator that gives its rows for each of a domain's.
struct Unnested {
    operator: Operator,
    /// The ID of the domain's number. Those of its columns follow that.
    first: usize,
}

impl Operator {
    /// Applies a subquery to its rows.
    pub(crate) fn apply(
        self,
        mut apply: Apply,
        subquery: Self,
        ids: &mut Allocator,
    ) -> Result<Self, Unsupported> {
        let mut read = subquery.free();
        if let Test::In(pairs) = &apply.test {
            let own = subquery.outputs();
            read.extend(
                reads(pairs.iter().map(|[_, value]| value))
                    .into_iter()
                    .filter(|id| !own.contains(id)),
            );
        }
        // Those of queries further out are in the domain too, so only its input is then rewritten for them.
        let free = Vec::from_iter(read);
        if free.is_empty() {
            return Ok(Self::new(Step::Apply(apply), [self, subquery]));
        }
        let slot = ids.several(1 + free.len());
        let mut unnesting = Unnesting { slot, free, ids };
        let Unnested { operator, first } = unnesting.unnest(subquery)?;
        if let Test::In(pairs) = &mut apply.test {
            unnesting.rename(pairs.iter_mut().map(|[_, value]| value), first);
        }
        let columns = (slot + 1..).zip(unnesting.free.iter().map(|&id| Expr::Input(id))).collect();
        apply.domain = Some(Domain { slot, columns, number: Expr::Input(first) });
        Ok(Self::new(Step::Apply(apply), [self, operator]))
    }
}

impl Unnesting<'_> {
    fn domain(&mut self) -> Unnested {
        let (count, slot) = (1 + self.free.len(), self.slot);
        let first = self.ids.several(count);
        let columns = (first..).zip(slot..slot + count).collect();
        Unnested { operator: Operator::new(Step::Shared(slot, columns), []), first }
    }

    fn rename<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>, first: usize) {
        let new =
            |id| self.free.iter().position(|free| *free == id).map_or(id, |at| first + 1 + at);
        exprs.into_iter().for_each(|expr| expr.renumber(&new));
    }

    fn is_dependent(&self, operator: &Operator) -> bool {
        operator.free().iter().any(|id| self.free.contains(id))
    }

    fn unnest(&mut self, operator: Operator) -> Result<Unnested, Unsupported> {
        if !self.is_dependent(&operator) {
            let Unnested { operator: domain, first } = self.domain();
            return Ok(Unnested {
                operator: Operator::new(Step::Join(Vec::new()), [domain, operator]),
                first,
            });
        }
        let Operator { mut step, inputs, .. } = operator;
        // An input that reads nothing of the domain can often do without it.
        let is_needed = |place: usize, input: &Operator| match &step {
            Step::Join(_) => {
                self.is_dependent(input)
                    || place == 0 && !inputs.iter().any(|it| self.is_dependent(it))
            }
            Step::Outer(kind, _) => kind.leader() == Some(place) || self.is_dependent(input),
            Step::Apply(_) => place == 0,
            _ => true,
        };
        let needs =
            Vec::from_iter(inputs.iter().enumerate().map(|(place, it)| is_needed(place, it)));

        let (mut unnested, mut firsts) = (Vec::new(), Vec::new());
        for (input, is_needed) in inputs.into_iter().zip(needs) {
            if is_needed {
                let Unnested { operator, first } = self.unnest(input)?;
                unnested.push(operator);
                firsts.push(first);
            } else {
                unnested.push(input);
            }
        }
        if let Step::Outer(OuterKind::Right, _) = step {
            firsts.reverse();
        }
        let first = *firsts.first().ok_or(FULL_JOIN)?;
        let number = Expr::Input(first);
        let together = firsts[1..].iter().map(|&other| equal(number.clone(), Expr::Input(other)));
        if let Step::Set(set) = &mut step {
            let own = self.ids.several(1 + self.free.len());
            set.ids.extend(own..=own + self.free.len());
            for (columns, first) in set.columns.iter_mut().zip(firsts) {
                self.rename(&mut *columns, first);
                columns.extend((first..=first + self.free.len()).map(Expr::Input));
            }
            return Ok(Unnested { operator: Operator::new(step, unnested), first: own });
        }
        self.rename(step.exprs_mut(), first);
        match &mut step {
            Step::Outer(OuterKind::Full, _) => return Err(FULL_JOIN),
            Step::Recursive(_) => return Err("a recursion that reads an outer query's column"),
            Step::Join(terms) | Step::Outer(_, terms) => terms.extend(together),
            Step::Window(Over { partition: keys, .. })
            | Step::Limit(Limit { per: keys, .. })
            | Step::Session(Session { keys, .. }) => keys.push(number),
            Step::Aggregate(aggregation) => {
                return self.regrouped(aggregation.clone(), unnested, number);
            }
            _ => {}
        }
        Ok(Unnested { operator: Operator::new(step, unnested), first })
    }

    /// The groups for each of the domain's rows. With no keys there is one, whether or not it has rows.
    fn regrouped(
        &mut self,
        mut aggregation: Aggregation,
        inputs: Vec<Operator>,
        number: Expr,
    ) -> Result<Unnested, Unsupported> {
        let (key, has_keys, mut zeros) = (self.ids.one(), !aggregation.keys.is_empty(), Vec::new());
        for set in aggregation.sets.iter_mut().flat_map(|(_, sets)| sets) {
            (!set.is_empty())
                .then_some(())
                .ok_or("a grand total that reads an outer query's column")?;
            set.insert(key);
        }
        aggregation.keys.insert(0, (key, number));
        for (id, _) in
            aggregation.aggregates.iter_mut().filter(|(_, it)| it.statistic == Statistic::Count)
        {
            let count = std::mem::replace(id, self.ids.one());
            zeros.push((
                count,
                Expr::Coalesce(vec![Expr::Input(*id), Expr::Literal(Value::Integer(0))]),
            ));
        }
        let (Unnested { operator: domain, first }, groups) =
            (self.domain(), Operator::new(Step::Aggregate(aggregation), inputs));
        let terms = vec![equal(Expr::Input(first), Expr::Input(key))];
        let join = if has_keys { Step::Join(terms) } else { Step::Outer(OuterKind::Left, terms) };
        Ok(Unnested {
            operator: Operator::new(join, [domain, groups]).then(Step::Map(zeros)),
            first,
        })
    }
}
