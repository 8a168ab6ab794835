//! From a parsed query to its program.

use sworn_types::{Field, Timestamp, Value};

use super::binder::{Binder, Bound};
use super::error::Problem;
use super::expression::unwrapped;
use super::from::Joined;
use super::scan::Scan;
use super::select::{Output, Tail, named_output, sort_key};
use super::typing::{Typed, common_type};
use super::{Horizon, Page, Query, Select, SqlError, parse, with_stack_for};
use crate::expr::Expr;
use crate::plan::{Branch, Join, Plan, Program, Series, Union};

impl Query {
    /// Reads a query that is to be answered for each of its windows.
    pub fn continuous(sql: &str) -> Result<Self, SqlError> {
        with_stack_for(sql, || parse::continuous(sql))
    }

    /// The text, as it was given.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The streams that it reads, once for each time that they are named.
    pub fn streams(&self) -> Vec<&str> {
        let sources = self.selects.iter().flat_map(|select| &select.sources);
        sources.map(|source| source.stream.value.as_str()).collect()
    }

    /// Binds the query to one state of each of its [`streams`](Self::streams).
    pub fn plan(&self, horizons: &[Horizon<'_>]) -> Result<Program, SqlError> {
        with_stack_for(&self.sql, || {
            let (now, mut rest) = (horizons.iter().map(|horizon| horizon.now).min(), horizons);
            let scans = |select: &Select| {
                let own = rest.split_off(..select.sources.len()).ok_or_else(misnumbered)?;
                // The sides of a join share one time window, which ends at the earliest clock.
                let clock = own.iter().filter_map(|horizon| horizon.clock).min();
                let sources = select.sources.iter().zip(own);
                sources
                    .map(|(source, &own)| Scan::once(select, source, Horizon { clock, ..own }))
                    .collect()
            };
            self.bind(self.selects.iter().map(scans).collect::<Bound<_>>()?, now)
        })
    }

    /// Binds one page of a continuous query.
    pub fn plan_page(
        &self,
        horizons: &[Horizon<'_>],
        page: &Page,
    ) -> Result<(Program, Series), SqlError> {
        with_stack_for(&self.sql, || {
            let (mut streams, mut first) = (horizons.iter().zip(&page.rows), None);
            let mut scan = |select: &Select, source| {
                let (horizon, rows) = streams.next().ok_or_else(misnumbered)?;
                let scan = Scan::continuous(select, source, *horizon, (rows, page))?;
                let own = (scan.series.ok_or_else(misnumbered)?, select.slide.is_some());
                match *first.get_or_insert(own) == own {
                    true => Ok(scan),
                    false => Err(Problem::new(
                        source.stream.span,
                        "every stream of a continuous query must have the same windows",
                    )),
                }
            };
            let scans = self
                .selects
                .iter()
                .map(|select| select.sources.iter().map(|source| scan(select, source)).collect());
            let program = self.bind(scans.collect::<Bound<_>>()?, None)?;
            let (windows, is_sliding) = first.ok_or_else(misnumbered)?;
            let is_plain = matches!(program.branches.as_slice(), [Branch::Panes(plan)] if is_plain(plan, is_sliding));
            Ok((program, Series { windows, is_sliding, is_plain }))
        })
    }

    fn bind(&self, scans: Vec<Vec<Scan>>, now: Option<Timestamp>) -> Bound<Program> {
        let is_union = self.selects.len() > 1;
        let tail = match is_union {
            true => Tail::default(),
            false => Tail { order_by: &self.order_by, limit: self.limit, offset: self.offset },
        };
        let mut program = Program { scans: Vec::new(), branches: Vec::new(), union: None };
        for (select, scans) in self.selects.iter().zip(scans) {
            let (scans, branch) = match <[Scan; 1]>::try_from(scans) {
                Ok([scan]) => {
                    select.single(scan, tail, now).map(|(scan, branch)| (vec![scan], branch))?
                }
                Err(scans) => select.joined(scans, tail, now)?,
            };
            program.scans.extend(scans);
            program.branches.push(branch);
        }
        program.union = is_union.then(|| self.union(&program)).transpose()?;
        Ok(program)
    }

    fn union(&self, program: &Program) -> Bound<Union> {
        let mut scans = program.scans.iter();
        let mut branches: Vec<Vec<Typed>> = Vec::new();
        let mut names = Vec::new();
        for (select, branch) in self.selects.iter().zip(&program.branches) {
            let plan = match branch {
                Branch::Scan => scans.next(),
                Branch::Panes(plan) => scans.next().and(Some(plan)),
                Branch::Join(join) => scans.nth(join.sides.len() - 1).and(Some(&join.plan)),
            };
            let Plan { outputs, fields, .. } = plan.ok_or_else(misnumbered)?;
            if branches.is_empty() {
                names = fields.iter().map(|field| field.name.clone()).collect();
            } else if fields.len() != names.len() {
                return Err(Problem::new(
                    select.span,
                    "each SELECT of UNION ALL must have as many columns",
                ));
            }
            let typed = |(place, (output, field)): (usize, (&Expr, &Field))| match output {
                Expr::Literal(Value::Null) => Typed::untyped(output.clone()),
                _ => Typed::new(Expr::Input(place), field.ty),
            };
            branches.push(outputs.iter().zip(fields).enumerate().map(typed).collect());
        }

        let span = self.selects[1].span;
        let mut outputs = Vec::new();
        for (place, name) in names.into_iter().enumerate() {
            let ty = common_type(branches.iter().map(|branch| &branch[place]));
            let ty = ty.map_err(|why| Problem::new(span, format!("in column {name:?}, {why}")))?;
            outputs.push(Output { expr: Expr::Input(place), field: Field::new(name, ty), span });
        }
        let convert = |branch: Vec<Typed>| {
            branch
                .into_iter()
                .zip(&outputs)
                .map(|(typed, output)| typed.coerce(output.field.ty))
                .collect()
        };
        let order = self.order_by.iter().map(|key| {
            let unnamed = || {
                Problem::at(
                    key,
                    "after UNION ALL, ORDER BY takes the names or positions of columns",
                )
            };
            sort_key(key, named_output(unwrapped(&key.expr), &outputs)?.ok_or_else(unnamed)?)
        });
        Ok(Union {
            conversions: branches.into_iter().map(convert).collect::<Result<_, String>>()?,
            order: order.collect::<Bound<_>>()?,
            fields: outputs.into_iter().map(|output| output.field).collect(),
            offset: self.offset,
            limit: self.limit,
        })
    }
}

impl Select {
    fn single(
        &self,
        mut scan: Scan,
        tail: Tail<'_>,
        now: Option<Timestamp>,
    ) -> Bound<(Plan, Branch)> {
        let mut binder = Binder::new(scan.scope.clone(), now);
        let terms = self.conditions(&mut binder, tail)?;
        let Some(position) = scan.position() else {
            scan.conditions.extend(terms);
            return Ok((self.complete(scan.plan(), binder, tail)?, Branch::Scan));
        };
        let (types, time) = (&scan.scope.types, scan.scope.time);
        let (of_window, of_rows): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| term.reads(|input| input == types.len()));
        let is_foldable = of_window.is_empty();
        let whole = Plan::filtering(types, time, of_window);
        let whole = Plan { also_reads: Some(position), ..self.complete(whole, binder, tail)? };
        scan.conditions.extend(of_rows);
        let scan = match scan.folding(&whole).filter(|_| is_foldable) {
            Some(grouping) => Plan { grouping: Some(grouping), ..scan.plan() },
            None => scan.keeping(whole.columns()),
        };
        Ok((scan, Branch::Panes(whole)))
    }

    fn joined(
        &self,
        mut scans: Vec<Scan>,
        tail: Tail<'_>,
        now: Option<Timestamp>,
    ) -> Bound<(Vec<Plan>, Branch)> {
        let mut joined = Joined::new(self, &scans, now)?;
        let terms = self.conditions(&mut joined.binder, tail)?;
        let terms = joined.push_down(terms, &mut scans);
        let Joined { binder, sides, joinings } = joined;
        let plan = Plan::filtering(&binder.scope.types, binder.scope.time, terms);
        let positions = scans.iter().map(Scan::position).collect();
        let join = Join { sides, positions, joinings, plan: self.complete(plan, binder, tail)? };
        let scans =
            scans.into_iter().enumerate().map(|(side, scan)| scan.keeping(join.keeps(side)));
        Ok((scans.collect(), Branch::Join(join)))
    }

    fn conditions(&self, binder: &mut Binder, tail: Tail<'_>) -> Bound<Vec<Expr>> {
        let mut terms =
            self.filter.as_ref().map_or(Ok(Vec::new()), |ast| binder.conjuncts(ast, "WHERE"))?;
        terms.extend((tail.limit == Some(0)).then_some(Expr::Literal(Value::Boolean(false))));
        Ok(terms)
    }
}

/// Whether each row gives one result on its own and, if windows slide, the same in each.
fn is_plain(plan: &Plan, is_sliding: bool) -> bool {
    let mut reads_window =
        plan.outputs.iter().any(|output| output.reads(|input| input == plan.types.len()));
    plan.filter.visit_inputs(&mut |input, _| reads_window |= input == plan.types.len());
    plan.grouping.is_none()
        && plan.limit.is_none()
        && plan.offset == 0
        && !(is_sliding && reads_window)
}

fn misnumbered() -> Problem {
    "the query was given another number of streams than it names".to_owned().into()
}
