//! One page of a continuous query: its scans, and each window's answer from the panes that they fill.

use std::collections::BTreeMap;
use std::ops::Range;

use sworn_types::schema::SEQ;
use sworn_types::{Batch, Field, Value};

use crate::expr::{Comparison, EvalError, Expr, Function, Placing};
use crate::plan::{Classes, Evaluation, PageRows, Panes, Plan, Table, Unanswered, columns};
use crate::program::Program;
use crate::run::{Executor, Rows, sessions};
use crate::tree::{Continuous, Lowered, Reach, Session, Step, reads, truth};
use crate::windows::{FAR, Position, Windows, position};

/// A continuous query, bound to one state of each of its streams and to some of their rows.
#[derive(Debug)]
pub struct Paged {
    program: Program,
    series: Series,
    reaches: Vec<Reach>,
    merges: Vec<Option<Plan>>,
    session: Option<(usize, Session)>,
}

/// The windows of a continuous query, and how their answers relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series {
    /// The windows. For sessions, these are as long as the gap.
    pub windows: Windows,
    /// Whether the query says `SLIDE EVERY`, so that a window without rows has an answer too.
    pub is_sliding: bool,
    /// Whether each matching row gives one result, whatever other rows there are.
    pub is_plain: bool,
}

impl Paged {
    /// For each stream's rows with these `numbers`, and for earlier ones that bear on the positions `again`.
    pub(crate) fn new(
        continuous: Continuous,
        fields: Vec<Field>,
        (windows, is_sliding): (Windows, bool),
        numbers: &[Range<u64>],
        again: Range<Position>,
    ) -> Self {
        let Continuous { mut lowered, reaches, merges, session } = continuous;
        for ((source, reach), numbers) in lowered.sources.iter_mut().zip(&reaches).zip(numbers) {
            let windows = Some(windows).filter(|_| *reach != Reach::Whole);
            source.plan = paged(
                &source.plan,
                numbers,
                windows.map(|it| (it, reach.refetched(&it, again.clone()))),
            );
        }
        let series = Series { windows, is_sliding, is_plain: is_plain(&lowered, is_sliding) };
        Self { program: Program { lowered, fields }, series, reaches, merges, session }
    }

    /// What to prove of each stream that the query names.
    pub fn scans(&self) -> impl ExactSizeIterator<Item = &Plan> {
        self.program.scans()
    }

    /// That of the stream at one place.
    pub fn scan(&self, place: usize) -> &Plan {
        &self.program.lowered.sources[place].plan
    }

    /// The columns of each answer.
    pub fn fields(&self) -> &[Field] {
        self.program.fields()
    }

    /// Its windows.
    pub fn series(&self) -> Series {
        self.series
    }

    /// For each stream, which of its rows bear on a window.
    pub fn reaches(&self) -> &[Reach] {
        &self.reaches
    }

    /// The place of the stream whose sessions are the windows, if they are.
    pub fn sessions_of(&self) -> Option<usize> {
        self.session.as_ref().map(|(place, _)| *place)
    }

    /// The outcome of a complete scan.
    pub fn page(&self, place: usize, evaluation: Evaluation<'_>) -> Result<PageRows, Unanswered> {
        evaluation
            .into_page(Some(&self.series.windows).filter(|_| self.reaches[place] != Reach::Whole))
    }

    /// The answer for window `number`, over the part of it in `span`, from each scan's panes.
    pub fn window(
        &self,
        number: i128,
        span: Range<Position>,
        panes: &[Panes],
    ) -> Result<Table, Unanswered> {
        let turn = i64::try_from(number).map_err(|_| EvalError::OutOfRange("a window"))?;
        self.answer(turn, |place| {
            let span = self.reaches[place].widen(&self.series.windows, span.clone());
            match &self.merges[place] {
                Some(whole) => panes[place].groups(whole, span, turn),
                None => Ok(self.rows(place, &panes[place], span)?),
            }
        })
    }

    /// The rows of each session that these panes have any of, by its end and then its start.
    pub fn sessions(
        &self,
        panes: &[Panes],
    ) -> Result<BTreeMap<(Position, Position), Batch>, Unanswered> {
        let Some((place, session)) = &self.session else { return Ok(BTreeMap::new()) };
        let Lowered { tree, sources, .. } = &self.program.lowered;
        let (batch, mut found) =
            (self.rows(*place, &panes[*place], -FAR..FAR)?, BTreeMap::<_, Vec<u32>>::new());
        let spans = sessions(
            &Executor::new(tree, &|work| work()),
            &Rows::of(&sources[*place].gives, batch.clone()),
            session,
        )?;
        (0..)
            .zip(spans)
            .for_each(|(row, span)| found.entry((span.end, span.start)).or_default().push(row));
        Ok(found.into_iter().map(|(bounds, rows)| (bounds, batch.take(&rows))).collect())
    }

    /// The answer for the rows of one of those.
    pub fn session(&self, rows: &Batch, panes: &[Panes]) -> Result<Table, Unanswered> {
        self.answer(0, |place| match Some(place) == self.sessions_of() {
            true => Ok(rows.clone()),
            false => Ok(self.rows(place, &panes[place], -FAR..FAR)?),
        })
    }

    /// The earliest time among some panes of a stream's rows.
    pub fn earliest(&self, place: usize, panes: &Panes) -> Option<Position> {
        let plan = self.scan(place);
        let time = plan.keeps.iter().flatten().position(|id| *id == plan.time)?;
        let times = panes
            .batches(-FAR..FAR)
            .flat_map(|it| (0..it.rows()).map(|row| it.columns()[time].value(row)));
        times.filter_map(|time| position(&time)).min()
    }

    /// Drops the rows of a stream that bear on no window from `from` on.
    pub fn forget(
        &self,
        place: usize,
        panes: &mut Panes,
        from: Position,
    ) -> Result<(), Unanswered> {
        let (windows, source) = (&self.series.windows, &self.program.lowered.sources[place]);
        let Reach::Near { latest_by: Some(keys), .. } = &self.reaches[place] else {
            panes.remove(-FAR..self.reaches[place].widen(windows, from..FAR).start);
            return Ok(());
        };
        if panes.positions(-FAR + 1).next().is_some_and(|first| first < windows.pane(from)) {
            let rows = Rows::of(&source.gives, self.rows(place, panes, -FAR..windows.pane(from))?);
            let keys = keys
                .iter()
                .map(|&id| rows.get(id).map(|column| (column, 1)))
                .collect::<Result<Vec<_>, _>>()?;
            let (classes, times) = (
                Classes::by(&keys, rows.batch.rows()),
                rows.get(source.base + source.plan.time)?.words(),
            );
            let mut latest = classes.firsts;
            for (row, class) in (0..).zip(classes.of) {
                let best = &mut latest[class as usize];
                *best = if times[row as usize] >= times[*best as usize] { row } else { *best };
            }
            panes.remove(-FAR..windows.pane(from));
            panes.add(-FAR, rows.batch.take(&latest));
        }
        Ok(())
    }

    fn rows(&self, place: usize, panes: &Panes, span: Range<Position>) -> Result<Batch, EvalError> {
        let batches = panes.batches(span).map(|batch| (batch.clone(), 0)).collect();
        columns::in_order(batches, self.scan(place).keeps.as_ref().map_or(1, Vec::len), false)
    }

    fn answer(
        &self,
        turn: i64,
        rows: impl Fn(usize) -> Result<Batch, Unanswered>,
    ) -> Result<Table, Unanswered> {
        let Lowered { tree, sources, .. } = &self.program.lowered;
        let mut executor = Executor::new(tree, &|work| work());
        for (place, source) in sources.iter().enumerate().filter(|(_, source)| source.base > 0) {
            executor.fix(source.base + source.plan.types.len(), Value::Integer(turn));
            executor.add(place, Rows::of(&source.gives, rows(place)?))?;
        }
        Ok(self.program.table(&executor.finish()?)?)
    }
}

/// A plan of only the rows with these numbers and, if it has panes, the earlier ones in some of those.
fn paged(plan: &Plan, numbers: &Range<u64>, panes: Option<(Windows, Range<Position>)>) -> Plan {
    let compare = |id, test, value| {
        Expr::call(Function::Compare(test), [Expr::Input(id), Expr::Literal(value)])
    };
    let [from, to] = [numbers.start, numbers.end].map(|row| i64::try_from(row).unwrap_or(i64::MAX));
    let is_fresh = compare(SEQ, Comparison::AT_LEAST, Value::Integer(from));
    let (mut wanted, mut terms, mut keys) = (
        vec![is_fresh.clone()],
        vec![compare(SEQ, Comparison::LESS, Value::Integer(to))],
        Vec::new(),
    );
    if let Some((windows, again)) = panes {
        let id = if windows.are_rows() { SEQ } else { plan.time };
        let ends = [(Comparison::AT_LEAST, again.start), (Comparison::AT_MOST, again.end - 1)];
        wanted.extend((!again.is_empty()).then(|| {
            Expr::and(ends.map(|(test, end)| compare(id, test, windows.value(end))).into())
        }));
        terms.push(Expr::call(Function::Not, [Expr::call(Function::IsNull, [Expr::Input(id)])]));
        keys = vec![
            Expr::call(Function::Place(Placing::Pane, windows), [Expr::Input(id)]),
            if again.is_empty() { truth(true) } else { is_fresh },
        ];
    }
    terms.push(Expr::Junction { decider: true, terms: wanted });
    let mut plan = Plan { page: Some(from..to), ..plan.narrowed(terms) };
    plan.grouping.iter_mut().for_each(|grouping| grouping.keys.append(&mut keys));
    plan
}

/// Whether each row gives one result on its own and, if windows slide, the same in each.
fn is_plain(Lowered { tree, sources, .. }: &Lowered, is_sliding: bool) -> bool {
    let [source] = &sources[..] else { return false };
    let turn = source.base + source.plan.types.len();
    let mut reads_window = reads(&tree.outputs).contains(&turn);
    let is_by_row = tree.root.all().into_iter().all(|operator| {
        reads_window |= operator.step.reads().contains(&turn);
        matches!(operator.step, Step::Scan(_) | Step::Filter(_) | Step::Map(_) | Step::Sort(_))
    });
    is_by_row && source.plan.grouping.is_none() && !(is_sliding && reads_window)
}
