//! Rewriting a continuous query: which rows of each stream bear on a window, and how they are kept.
//!
//! A window's answer is the query over the window's own rows of each stream that has windows, and
//! over all the rows of any other.

use std::ops::Range;

use sworn_types::schema::SEQ;
use sworn_types::{Interval, Value};

use super::separation::{Objection, check};
use super::*;
use crate::expr::{Arithmetic, Function};
use crate::plan::{Grouping, Plan};
use crate::windows::{FAR, Position, Windows};

/// Which rows of a stream bear on a window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those in it.
    Window,
    /// Those whose times are near it.
    Near {
        /// By this much before its start, which can be without limit,
        before: Position,
        /// and this much after its end.
        after: Position,
        /// Of earlier rows that are equal in these columns, only the last matters.
        latest_by: Option<Vec<usize>>,
    },
    /// All of them.
    Whole,
}

impl Reach {
    /// The panes that bear on the windows in `span`.
    pub fn widen(&self, windows: &Windows, span: Range<Position>) -> Range<Position> {
        let Self::Near { before, after, .. } = *self else {
            return if *self == Self::Window { span } else { -FAR..FAR };
        };
        let is_near = |position: &Position| position.abs() < FAR / 2;
        let start =
            Some(span.start - before.max(0)).filter(is_near).map_or(-FAR, |it| windows.pane(it));
        let next = |position| windows.span(windows.holding(position).end() + 1).start;
        if span.is_empty() {
            span
        } else {
            start..Some(span.end + after.max(0)).filter(is_near).map_or(FAR, next)
        }
    }

    /// The panes to fetch again for them. Of early rows only the latest are kept, so those go as a whole.
    pub fn refetched(&self, windows: &Windows, span: Range<Position>) -> Range<Position> {
        match self {
            Self::Whole => 0..0,
            Self::Near { latest_by: Some(_), .. } if !span.is_empty() => -FAR..FAR,
            _ => self.widen(windows, span),
        }
    }
}

/// How a continuous query's streams were named.
pub(crate) struct Windowed<'a> {
    pub(crate) windows: Windows,
    /// Those that have the windows, as bits.
    pub(crate) places: u64,
    /// Whether a window's bounds are in the rows, as with `TUMBLE`, `HOP` and `SESSION`.
    pub(crate) has_bounds: bool,
    pub(crate) are_sessions: bool,
    pub(crate) streams: &'a [Stream],
}

/// A rewritten continuous query. Its plans are yet to be narrowed to a page.
pub(crate) struct Continuous {
    pub(crate) lowered: Lowered,
    pub(crate) reaches: Vec<Reach>,
    /// For each scan that keeps groups by pane, the groups that those add up to.
    pub(crate) merges: Vec<Option<Plan>>,
    pub(crate) session: Option<(usize, Session)>,
}

impl Tree {
    pub(crate) fn into_continuous(
        mut self,
        windowed: &Windowed<'_>,
    ) -> Result<Continuous, Objection> {
        self.push_filters();
        self.prune();
        if windowed.has_bounds {
            check(&self, windowed.places)?;
        }
        let own = |place: usize| {
            if windowed.places >> place & 1 == 1 { Reach::Window } else { Reach::Whole }
        };
        let mut continuous = Continuous {
            reaches: (0..windowed.streams.len()).map(own).collect(),
            merges: vec![None; windowed.streams.len()],
            session: None,
            lowered: Lowered {
                tree: self,
                sources: Source::unread(windowed.streams),
                passed: Vec::new(),
                direct: None,
            },
        };
        let mut tree = std::mem::take(&mut continuous.lowered.tree);
        tree.parts().flat_map(Operator::all).for_each(|it| _ = continuous.find_reach(it, windowed));
        tree.rewrite(|operator, _| continuous.lower(operator, windowed));
        continuous.lowered.tree = tree;
        Ok(continuous)
    }
}

impl Continuous {
    /// Bounds the times of a stream that is joined with a windowed one by comparing them.
    fn find_reach(&mut self, join: &Operator, windowed: &Windowed<'_>) -> Option<()> {
        let (terms, first) = match &join.step {
            _ if windowed.windows.are_rows() || windowed.are_sessions => return None,
            Step::Join(terms) => (terms, 0),
            Step::Outer(OuterKind::Left | OuterKind::AsOf { .. }, terms) => (terms, 1),
            _ => return None,
        };
        let time = |scan: &Scan| scan.ids.start + windowed.streams[scan.place].time;
        let is_windowed = |scan: &&Scan| windowed.places >> scan.place & 1 == 1;
        let times = Vec::from_iter(join.scans().filter(is_windowed).map(time));
        for input in &join.inputs[first..] {
            let Step::Scan(scan) = &input.step else { continue };
            let (mut before, mut after) = (FAR, FAR);
            for Link { sides: [own, other], test, joins_nulls } in
                terms.iter().filter_map(|it| Link::of(it, &[time(scan)], &times))
            {
                let Some(gap) = offset(other)
                    .zip(offset(own))
                    .map(|(other, own)| other - own)
                    .filter(|_| !joins_nulls)
                else {
                    continue;
                };
                before = if test.less { before } else { before.min(-gap) };
                after = if test.greater { after } else { after.min(gap) };
            }
            let is_latest =
                matches!(join.step, Step::Outer(OuterKind::AsOf { .. }, _)) && after == 0;
            let links =
                terms.iter().map(|it| Link::of(it, &input.outputs(), &join.inputs[0].outputs()));
            let keys = links.filter(|it| it.as_ref().is_none_or(Link::is_key));
            let latest_by = keys
                .map(|it| it?.sides[0].input())
                .collect::<Option<_>>()
                .filter(|_| is_latest && scan.conditions.iter().all(|it| scan.owns(it)));
            if !is_windowed(&scan) && after < FAR / 2 {
                self.reaches[scan.place] = Reach::Near { before, after, latest_by };
            }
        }
        Some(())
    }

    fn lower(&mut self, operator: Operator, windowed: &Windowed<'_>) -> Operator {
        let read = |scan: &Scan| Step::Scan(Scan { conditions: Vec::new(), ..scan.clone() });
        match (&operator.step, operator.inputs.first().map(|it| &it.step)) {
            (Step::Aggregate(aggregation), Some(Step::Scan(scan)))
                if self.fold(aggregation, scan, windowed).is_some() =>
            {
                self.lowered.sources[scan.place].gives = operator.step.defines();
                return Operator { step: read(scan), inputs: Vec::new(), ..operator };
            }
            (Step::Session(session), Some(Step::Scan(scan))) => {
                self.session = Some((scan.place, session.clone()))
            }
            (Step::Scan(scan), _) => {
                let (of_window, source) = self.filter(scan, windowed);
                let position =
                    source.base + if windowed.windows.are_rows() { SEQ } else { source.plan.time };
                source.keep(
                    operator.keeps.iter().copied().chain(reads(&of_window)).chain([position]),
                );
                let (keeps, rows) = (source.gives.clone(), Operator::new(read(scan), []));
                let rows = Operator { keeps, ..rows }.then(Step::Filter(of_window));
                return Operator {
                    keeps: operator
                        .keeps
                        .into_iter()
                        .filter(|id| *id != scan.ids.end - 1)
                        .collect(),
                    ..rows
                };
            }
            _ => {}
        }
        operator.map_inputs(|input| self.lower(input, windowed))
    }

    /// The turn of a continuous scan is a window's number. The terms that read it are returned.
    fn filter(&mut self, scan: &Scan, windowed: &Windowed<'_>) -> (Vec<Expr>, &mut Source) {
        let (of_window, conditions) =
            scan.conditions.iter().cloned().partition(|it| it.reads(|id| id == scan.ids.end - 1));
        let source = &mut self.lowered.sources[scan.place];
        source.filter(&Scan { conditions, ..scan.clone() }, &windowed.streams[scan.place]);
        (of_window, source)
    }

    /// Keeps the groups of an aggregation by pane, unless what a row adds to one depends on the window.
    fn fold(
        &mut self,
        aggregation: &Aggregation,
        scan: &Scan,
        windowed: &Windowed<'_>,
    ) -> Option<()> {
        (self.reaches[scan.place] == Reach::Window).then_some(())?;
        let (of_window, source) = self.filter(scan, windowed);
        let (whole, turn) = (
            source.grouping(aggregation).filter(|_| of_window.is_empty())?,
            source.plan.types.len(),
        );
        let (of_window, keys): (Vec<_>, Vec<_>) =
            whole.keys.iter().cloned().partition(|key| key.reads(|id| id == turn));
        let is_mixed = of_window.iter().any(|key| key.reads(|id| id != turn))
            || whole
                .aggregates
                .iter()
                .flat_map(|it| it.exprs())
                .any(|it| it.reads(|id| id == turn));
        (!is_mixed).then_some(())?;
        let merge = Plan { grouping: Some(whole.clone()), ..source.plan.clone() };
        source.plan.grouping = Some(Grouping { keys, ..whole });
        self.merges[scan.place] = Some(merge);
        Some(())
    }
}

/// How far a time is after the one column that it is made from, if that is fixed.
fn offset(time: &Expr) -> Option<Position> {
    let fixed = |length: &Interval| (length.months() == 0).then(|| length.nanos());
    match (time, time.children()) {
        (Expr::Input(_), _) => Some(0),
        (
            Expr::Call(Function::Arithmetic(op), _),
            [time, Expr::Literal(Value::Interval(length))],
        ) => match op {
            Arithmetic::Add => Some(offset(time)? + fixed(length)?),
            Arithmetic::Subtract => Some(offset(time)? - fixed(length)?),
            _ => None,
        },
        _ => None,
    }
}
