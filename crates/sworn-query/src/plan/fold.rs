//! The rule that says when a roll-up can stand for a node's rows, and how it then feeds a plan.
//!
//! The filter and the keys must be functions of the roll-up's keys, once the node's bounds have
//! settled what they can. Each aggregate must be one of its measures, or such a function too.

use sworn_types::time::DAY;
use sworn_types::{Batch, Outline, Type, Value};

use super::aggregate::{Aggregate, Share, Statistic};
use super::evaluation::{Evaluation, Unjustified};
use super::exact::Term;
use super::feeding::Feeder;
use super::filter::{Filter, Mark, rows_marked};
use super::inputs::{Closed, Open, places};
use super::rollup::{BoundRollup, Kept, LIMB_BITS, MeasureColumns, RollupColumns};
use super::{Plan, Shares};
use crate::expr::{Comparison, Estimate, Expr, Function, Placing, Values, Zoned};
use crate::zone::Zone;

/// The ID of the column that counts a group's rows.
const COUNT: usize = 0;
/// A zone's days are matched with a key's stretches one by one, for this many.
const MAX_DAYS: i128 = 40_000;

/// A plan, rewritten to read one node's roll-up.
#[derive(Debug)]
pub struct Fold {
    /// Has the roll-up's types, and the filter.
    rows: Plan,
    keys: Vec<Expr>,
    feeds: Vec<Feed>,
    columns: Vec<usize>,
}

/// What some of a roll-up's groups give to one aggregate.
#[derive(Debug)]
struct Feed {
    number: usize,
    statistic: Statistic,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// This value, once for each of a group's rows.
    Value(Expr),
    /// A measure, in the groups for which this is true.
    Measure(MeasureColumns, Expr),
}

/// Rewrites expressions over a node's rows as expressions over its roll-up.
struct Rewriter<'a> {
    plan: &'a Plan,
    outline: Outline<'a>,
    rollup: &'a BoundRollup,
    columns: &'a RollupColumns,
}

impl Plan {
    /// Whether a roll-up with this definition could stand for the rows behind an outline.
    pub fn fits(&self, outline: Outline<'_>, rollup: &BoundRollup) -> bool {
        let has = rollup.plan().columns();
        self.pages(outline).all.iter().all(|id| has.contains(id))
            && self.fold(outline, rollup, &rollup.least_columns()).is_some()
    }

    /// How the plan reads the roll-up of the rows behind an outline, if that can stand for them.
    pub fn fold(
        &self,
        outline: Outline<'_>,
        rollup: &BoundRollup,
        columns: &RollupColumns,
    ) -> Option<Fold> {
        let (rewriter, Filter::All(terms)) =
            (Rewriter { plan: self, outline, rollup, columns }, &self.filter)
        else {
            return None;
        };
        let mut conditions = Vec::new();
        for (condition, term) in self.conditions.iter().zip(terms) {
            let holds = |turn| term.over(&Closed { types: &self.types, outline, turn }).every;
            if !(0..self.turns).all(holds) {
                conditions.push(rewriter.rewrite(condition)?);
            }
        }
        // A watcher learns the times of rows that are past its page from those rows' own outlines.
        self.page
            .as_ref()
            .is_none_or(|page| (outline.numbers()[1] as i64) < page.end)
            .then_some(())?;

        let keys = self.grouping.as_ref()?.keys.iter().map(|key| rewriter.rewrite(key));
        let (keys, mut feeds) = (keys.collect::<Option<Vec<_>>>()?, Vec::new());
        for target @ (_, aggregate) in self.aggregates().iter().enumerate() {
            (!aggregate.statistic.follows_order()).then_some(())?;
            rewriter.feed(
                target,
                &aggregate.argument,
                &Expr::Literal(Value::Boolean(true)),
                &mut feeds,
            )?;
        }

        let rows = Plan { turns: self.turns, ..Self::filtering(&columns.types, COUNT, conditions) };
        let mut columns = [vec![COUNT], rows.filtered_columns()].concat();
        feeds.iter().for_each(|feed| columns.extend(feed.columns()));
        let exprs = keys.iter().chain(feeds.iter().map(Feed::expr));
        exprs.for_each(|expr| expr.visit_inputs(&mut |id, _| columns.push(id)));
        Some(Fold { columns: rows.tidy(columns), rows, keys, feeds })
    }
}

impl Rewriter<'_> {
    /// An expression over a group that has the value which `expr` has in each of its rows.
    fn rewrite(&self, expr: &Expr) -> Option<Expr> {
        let (types, mut keys) = (&self.plan.types, self.rollup.keys.iter());
        if let Some(key) = keys.position(|(key, _)| key == expr) {
            return Some(Expr::Input(1 + key));
        } else if expr.input() == Some(types.len()) {
            return Some(Expr::Input(self.columns.types.len()));
        } else if let Some(value) = self.constant(expr) {
            return Some(Expr::Literal(value));
        }

        let mut rewritten = expr.clone();
        for child in rewritten.children_mut() {
            *child = self.rewrite(child).or_else(|| self.stretch(expr, child))?;
        }
        rewritten.input().is_none().then_some(rewritten)
    }

    fn constant(&self, expr: &Expr) -> Option<Value> {
        let closed = Closed { types: &self.plan.types, outline: self.outline, turn: 0 };
        (!expr.reads(|id| id == self.plan.types.len())).then_some(())?;
        closed.estimate(expr).constant().cloned()
    }

    /// A key that has the start of a stretch of the column `time`, if `call` cannot tell the times
    /// within such a stretch apart.
    fn stretch(&self, call: &Expr, time: &Expr) -> Option<Expr> {
        let (time, zone) = time.localized().map_or((time, None), |(time, zone)| (time, Some(zone)));
        let (Expr::Call(function, args), id) = (call, time.input()?) else { return None };
        let Type::Timestamp(unit) = *self.plan.types.get(id)? else { return None };
        let is_aligned = |zone: Zone, width: i128| {
            self.outline.times(id, Type::Timestamp(unit)).is_some_and(|[first, last]| {
                let (first, last) = (first.nanos() - 4 * DAY, last.nanos() + 4 * DAY);
                DAY % width == 0
                    && last - first < MAX_DAYS * DAY
                    && zone.is_aligned(width, first, last)
            })
        };
        let is_blind = |width: i128| match (function, args.as_slice()) {
            (Function::IsNull, _) => true,
            (Function::Compare(test), [Expr::Input(_), Expr::Literal(Value::Timestamp(edge))]) => {
                match *test {
                    Comparison::LESS | Comparison::AT_LEAST => edge.nanos() % width == 0,
                    Comparison::AT_MOST | Comparison::GREATER => {
                        (edge.nanos() + i128::from(unit.nanos())) % width == 0
                    }
                    _ => false,
                }
            }
            (Function::Place(Placing::Number | Placing::Pane, windows), [_])
                if windows.zone().is_some() =>
            {
                let days = self
                    .outline
                    .times(id, Type::Timestamp(unit))
                    .map(|ends| ends.map(|it| it.nanos() / DAY));
                days.zip(windows.zone()).is_some_and(|([first, last], zone)| {
                    last - first < MAX_DAYS
                        && (first - 3..=last + 3).all(|day| zone.midnight(day) % width == 0)
                })
            }
            (function, [_]) => match function.local_grain() {
                Some((zone, grain)) => grain % width == 0 && is_aligned(zone, width),
                None => function.grain() % width == 0,
            },
            _ => false,
        };
        let serves = |(key, _): &(Expr, Type)| match key {
            Expr::Call(Function::Bucket { width, origin }, args) => {
                args.first() == Some(time)
                    && origin % width == 0
                    && is_blind(*width)
                    && zone.is_none_or(|zone| is_aligned(zone, *width))
            }
            _ => false,
        };
        let key = Expr::Input(1 + self.rollup.keys.iter().position(serves)?);
        Some(match zone {
            Some(zone) => Expr::Call(Function::Zoned(Zoned::ToLocal, zone), vec![key]),
            None => key,
        })
    }

    /// Adds to `feeds` what gives an aggregate the values of `argument`, where `guard` holds.
    fn feed(
        &self,
        target @ (number, aggregate): (usize, &Aggregate),
        argument: &Expr,
        guard: &Expr,
        feeds: &mut Vec<Feed>,
    ) -> Option<()> {
        let always = Expr::Literal(Value::Boolean(true));
        let mut measures = self.rollup.measures.iter().zip(&self.columns.measures);
        let measure = Kept::for_aggregate(aggregate).and_then(|needed| {
            // The least of some integers is not a decimal, though it equals one.
            let forms = [argument, if needed.ends { argument } else { argument.uncast() }];
            measures.find(|(own, _)| forms.contains(&&own.expr) && own.kept.and(needed) == own.kept)
        });
        let source = match (measure, self.rewrite(argument), argument) {
            (Some((_, columns)), ..) => Source::Measure(columns.clone(), guard.clone()),
            (_, Some(value), _) if *guard == always => Source::Value(value),
            (_, Some(value), _) => Source::Value(Expr::Case(vec![guard.clone(), value])),
            (_, _, Expr::Case(parts)) => {
                // An arm is reached when the conditions before it are not true.
                let never = Expr::Literal(Value::Boolean(false));
                let mut before =
                    vec![Expr::Call(Function::Not, vec![guard.clone()]), never.clone()];
                for arm in parts.chunks(2) {
                    let condition = if let [condition, _] = arm {
                        self.rewrite(condition)?
                    } else {
                        always.clone()
                    };
                    let own =
                        [&before[..], &[condition.clone(), always.clone(), never.clone()]].concat();
                    self.feed(target, arm.last()?, &Expr::Case(own), feeds)?;
                    before.extend([condition, never.clone()]);
                }
                return Some(());
            }
            _ => return None,
        };
        const MAX_FEEDS: usize = 256;
        feeds.push(Feed { number, statistic: aggregate.statistic, source });
        (feeds.len() <= MAX_FEEDS).then_some(())
    }
}

impl Feed {
    fn expr(&self) -> &Expr {
        let (Source::Value(expr) | Source::Measure(_, expr)) = &self.source;
        expr
    }

    /// The column of a measure that has what `MIN` or `MAX` needs.
    fn end(&self, measure: &MeasureColumns) -> Option<usize> {
        let is_end = matches!(self.statistic, Statistic::Min | Statistic::Max);
        measure
            .ends
            .filter(|_| is_end)
            .map(|least| least + usize::from(self.statistic == Statistic::Max))
    }

    /// Each limb of a measure that is needed: its column, its power and its unit.
    fn limbs(&self, measure: &MeasureColumns) -> impl Iterator<Item = (usize, usize, Term)> {
        let powers = match self.statistic {
            Statistic::Sum | Statistic::Average => 1,
            Statistic::Spread { .. } => 2,
            _ => 0,
        };
        (1..=powers).zip(&measure.sums).flat_map(|(power, sum)| {
            let exponents = (sum.exponent..).step_by(LIMB_BITS as usize);
            sum.limbs.clone().zip(exponents).map(move |(id, exponent)| {
                (id, power, Term { mantissa: 0, exponent, scale: sum.scale })
            })
        })
    }

    fn columns(&self) -> Vec<usize> {
        let Source::Measure(measure, _) = &self.source else { return Vec::new() };
        self.limbs(measure).map(|(id, ..)| id).chain(self.end(measure).or(measure.nulls)).collect()
    }

    /// Hands `take` the shares of a measure in some groups, given the sum of each of their columns
    /// and the value at this feed's end of each.
    fn shares(
        &self,
        measure: &MeasureColumns,
        (sum, end): (impl Fn(usize) -> Option<i128>, impl Fn(usize) -> Option<Value>),
        mut take: impl FnMut(Share),
    ) -> Option<()> {
        if let Some(id) = self.end(measure) {
            return end(id).map(|value| take(Share::Repeated(value, 1)));
        }
        let values = sum(COUNT)?.checked_sub(measure.nulls.map_or(Some(0), &sum)?)?;
        take(Share::Total(values.try_into().ok()?, None));
        self.limbs(measure).try_for_each(|(id, power, unit)| {
            sum(id).map(|mantissa| take(Share::Power(power, Term { mantissa, ..unit })))
        })
    }
}

impl Fold {
    /// The columns of the roll-up that it reads, in order.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Whether some groups can stay closed behind their outline.
    pub fn closes(&self, outline: Outline<'_>) -> bool {
        self.judge(outline).is_some()
    }

    /// Whether an expression could fail on some groups, so that only trying them can tell.
    pub fn may_fail(&self, outline: Outline<'_>) -> bool {
        self.turns(outline).any(|closed| {
            let mut exprs = self.keys.iter().chain(self.feeds.iter().map(Feed::expr));
            self.rows.filter.over(&closed).may_fail || exprs.any(|expr| closed.estimate(expr).fails)
        })
    }

    fn turns<'a>(&'a self, outline: Outline<'a>) -> impl Iterator<Item = Closed<'a>> {
        (0..self.rows.turns).map(move |turn| Closed { types: &self.rows.types, outline, turn })
    }

    /// What closed groups add to the plan's, if their outline shows it.
    fn judge(&self, outline: Outline<'_>) -> Option<Vec<Shares>> {
        let sum = |id| Some(outline.column(id).sum?.mantissa);
        let mut parts = Vec::new();
        for closed in self.turns(outline) {
            match self.rows.filter.over(&closed) {
                matches if !matches.is_settled() => return None,
                matches if !matches.some => continue,
                _ => {}
            }
            let key = self.keys.iter().map(|key| closed.estimate(key).constant().cloned());
            let (key, mut shares) = (key.collect::<Option<_>>()?, Vec::new());
            for feed in &self.feeds {
                let (estimate, take) =
                    (closed.estimate(feed.expr()), |share| shares.push((feed.number, share)));
                let end = |id| match outline
                    .ends(id)
                    .map(|ends| ends[usize::from(feed.statistic == Statistic::Max)])
                {
                    None => Some(Value::Null),
                    Some((cell, is_cut)) => {
                        (!is_cut).then(|| Value::from_cell(self.rows.types[id], cell))
                    }
                };
                match (&feed.source, &estimate) {
                    (_, Estimate { values: Values::None, fails: false, .. }) => {}
                    (Source::Measure(..), guard) if guard.is(false) => {}
                    (Source::Measure(measure, _), guard) if guard.is(true) => {
                        feed.shares(measure, (sum, end), take)?
                    }
                    (Source::Measure(..), _) => return None,
                    (Source::Value(_), value) => {
                        let share = Share::Repeated(
                            value.constant()?.clone(),
                            sum(COUNT)?.try_into().ok()?,
                        );
                        shares.push((feed.number, share));
                    }
                }
            }
            parts.push(Shares { key, shares });
        }
        Some(parts)
    }
}

impl Evaluation<'_> {
    /// Adds some groups of a roll-up by their outline, and says whether they count.
    pub fn add_closed_groups(
        &mut self,
        fold: &Fold,
        outline: Outline<'_>,
    ) -> Result<bool, Unjustified> {
        Ok(self.add_shares(fold.judge(outline).ok_or(Unjustified::Needed)?))
    }

    /// Adds some groups of a roll-up, given as the columns that [`Fold::columns`] names. If an
    /// expression fails on one, only the rows themselves can say where.
    pub fn add_groups(&mut self, fold: &Fold, batch: &Batch) -> Result<(), Unjustified> {
        let (plan, places) = (self.plan, places(&fold.columns, fold.rows.types.len()));
        let mut has_failed = batch.columns()[COUNT].words().iter().any(|&count| count < 1);
        for turn in 0..fold.rows.turns {
            if has_failed || self.is_too_large() {
                break;
            }
            let (open, mut marks) =
                (Open { batch, places: &places, turn }, vec![Mark::Kept; batch.rows()]);
            fold.rows.filter.narrow(&open, &mut marks);
            has_failed |= marks.contains(&Mark::Failed);
            let Some(batch) = open.selection(&rows_marked(&marks, |mark| mark == Mark::Kept))
            else {
                continue;
            };

            let (open, weights) = (Open { batch: &batch, ..open }, batch.columns()[COUNT].words());
            let fail = &mut |_, error| has_failed |= error != super::TOO_LARGE;
            let mut feeder = Feeder::new(
                (open, Some(weights)),
                (plan, &fold.keys),
                (&mut self.groups, None),
                fail,
            );
            for feed in &fold.feeds {
                let target = (feed.number, &plan.aggregates()[feed.number]);
                let Source::Measure(measure, guard) = &feed.source else {
                    feeder.feed(target, feed.expr(), COUNT, fail);
                    continue;
                };
                let guard = open.vector(guard).ok_or(Unjustified::Misfit)?;
                for row in (0..open.rows()).filter(|&row| guard.word(row) == Some(1)) {
                    let cells = (
                        |id| Some(open.column(id)?.word(row)?.into()),
                        |id| Some(open.value(id, row)),
                    );
                    let take = |share| feeder.add_for_row(row, target, share);
                    feed.shares(measure, cells, take).ok_or(Unjustified::Misfit)?;
                }
            }
        }
        if has_failed { Err(Unjustified::Misfit) } else { Ok(()) }
    }
}
