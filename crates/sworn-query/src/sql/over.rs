//! Window functions, and the frames that they look at.

use sqlparser::ast::{Ident, NullTreatment, WindowType};
use sworn_types::schema::same_name;
use sworn_types::{Type, Value};

use super::binder::{Binder, Bound};
use super::call::Call;
use super::error::Problem;
use super::functions::exactly;
use super::outputs::sort_key;
use super::syntax::{self, Unit};
use super::typing::{Typed, unify};
use crate::expr::{Arithmetic, Expr};
use crate::plan::SortKey;
use crate::tree::{Edge, Exclusion, Frame, Over, WindowCall, WindowFunction};

const INSIDE: &str = "another window function";

fn window_function(name: &str) -> Option<WindowFunction> {
    Some(match name {
        "row_number" => WindowFunction::RowNumber,
        "rank" => WindowFunction::Rank,
        "dense_rank" => WindowFunction::DenseRank,
        "percent_rank" => WindowFunction::PercentRank,
        "cume_dist" => WindowFunction::CumeDist,
        "ntile" => WindowFunction::Ntile,
        "lag" | "lead" => WindowFunction::Shift { ahead: name == "lead" },
        "first_value" | "last_value" | "nth_value" => {
            WindowFunction::Nth { from_end: name == "last_value" }
        }
        _ => return None,
    })
}

pub(super) fn is_window_function(name: &str) -> bool {
    window_function(name).is_some()
}

impl Binder {
    pub(super) fn over(&mut self, call: &Call<'_>, window: &WindowType) -> Bound {
        let syntax = &self.context.syntax;
        let place = self
            .scalar_only
            .or(self.level.before_windows)
            .or(syntax.root.is_none().then_some("this kind of statement"));
        let written = match (place, window) {
            (None, WindowType::NamedWindow(name)) => match syntax.windows.get(&name.span.start) {
                Some(own) => self.extended(own, self.level.named_windows.len())?,
                None => self.named(name, self.level.named_windows.len())?,
            },
            _ => {
                return Err(format!(
                    "a window function is not allowed in {}",
                    place.unwrap_or("this place")
                )
                .into());
            }
        };
        let partition = written
            .partition_by
            .iter()
            .map(|ast| Ok(self.unwindowed(ast, INSIDE)?.expr))
            .collect::<Bound<_>>()?;
        let values = written
            .order_by
            .iter()
            .map(|key| self.unwindowed(&key.expr, INSIDE))
            .collect::<Bound<Vec<_>>>()?;
        let order = written
            .order_by
            .iter()
            .zip(&values)
            .map(|(key, value)| sort_key(key, value.clone()))
            .collect::<Bound<Vec<_>>>()?;
        let frame = match &written.frame {
            None => {
                Frame { edges: [Edge::Unbounded, Edge::Groups(0)], exclusion: Exclusion::Nothing }
            }
            Some(syntax::Frame { unit, edges: [start, end], exclusion }) => Frame {
                edges: [
                    self.edge(*unit, start, (&values, &order))?,
                    self.edge(*unit, end, (&values, &order))?,
                ],
                exclusion: *exclusion,
            },
        };
        let windows = &mut self.level.windows;
        let window = windows
            .iter()
            .position(|it| it.partition == partition && it.order == order)
            .unwrap_or_else(|| {
                windows.push(Over { partition, order, calls: Vec::new() });
                windows.len() - 1
            });
        if let Some(function) = window_function(&call.name) {
            return self.window_call(call, function, (window, frame));
        }
        self.level.over = Some((window, frame));
        let bound = self.aggregate(call);
        self.level.over = None;
        bound?.ok_or_else(|| {
            format!("{} is no aggregate or window function, so it takes no OVER", call.name).into()
        })
    }

    /// The window with this name, among the first `count` of the `WINDOW` clause.
    fn named(&self, name: &Ident, count: usize) -> Bound<syntax::Over> {
        let place = self.level.named_windows[..count]
            .iter()
            .position(|(own, _)| same_name(&own.value, &name.value));
        let place = place
            .ok_or_else(|| Problem::new(name.span, format!("there is no window named {name}")))?;
        self.extended(&self.level.named_windows[place].1, place)
    }

    fn extended(&self, own: &syntax::Over, count: usize) -> Bound<syntax::Over> {
        let Some(name) = &own.base else { return Ok(own.clone()) };
        let base = self.named(name, count)?;
        if !own.partition_by.is_empty()
            || base.frame.is_some()
            || !own.order_by.is_empty() && !base.order_by.is_empty()
        {
            return Err(Problem::new(
                name.span,
                "a window can only add an ORDER BY and a frame to one that lacks them",
            ));
        }
        Ok(syntax::Over {
            order_by: [&base.order_by[..], &own.order_by].concat(),
            frame: own.frame.clone(),
            ..base
        })
    }

    fn edge(
        &mut self,
        unit: Unit,
        edge: &syntax::Edge,
        (values, order): (&[Typed], &[SortKey]),
    ) -> Bound<Edge> {
        let counted = if unit == Unit::Rows { Edge::Rows } else { Edge::Groups };
        let (by, at, is_ahead) = match edge {
            syntax::Edge::Unbounded => return Ok(Edge::Unbounded),
            syntax::Edge::Current => return Ok(counted(0)),
            syntax::Edge::Offset { by, at, is_ahead } => {
                (self.scalar(by, "a frame")?, *at, *is_ahead)
            }
        };
        let refuse = |why: &str| Problem::new(at, why);
        if unit != Unit::Range {
            let Ok(Expr::Literal(Value::Integer(count @ 0..))) = by.coerce(Type::Integer) else {
                return Err(refuse("expected a whole number that is not below zero"));
            };
            return Ok(counted(if is_ahead { count } else { -count }));
        }
        let ([value], [key]) = (values, order) else {
            return Err(refuse("RANGE with an offset needs one term in ORDER BY"));
        };
        let by = match value.settled() {
            Type::Timestamp(_) | Type::Interval if by.ty.is_none() => {
                Typed::new(by.coerce(Type::Interval)?, Type::Interval)
            }
            ty if by.ty.is_none() => Typed::new(by.coerce(ty)?, ty),
            _ => by,
        };
        let negative = Expr::call(crate::expr::Function::Sign, [by.expr.clone()]);
        let (Expr::Literal(length), Expr::Literal(Value::Integer(0..))) = (&by.expr, negative)
        else {
            return Err(refuse("expected a constant that is not below zero"));
        };
        if let Value::Interval(length) = length {
            let nanos = length.nanos() + i128::from(length.months()) * 31 * sworn_types::time::DAY;
            self.context
                .mentions_of(self.level.streams)
                .for_each(|it| it.lengths.push((nanos, at)));
        }
        let op = if is_ahead == key.descending { Arithmetic::Subtract } else { Arithmetic::Add };
        let edge = self.scope.dialect.add(op, value.clone(), by).map_err(|why| refuse(&why))?;
        match (value.settled(), edge.settled()) {
            (own, Type::Double) if own != Type::Double => {
                Err(refuse("the offset must be an exact number, as the order is"))
            }
            _ => Ok(Edge::Value(edge.expr)),
        }
    }

    fn window_call(
        &mut self,
        call: &Call<'_>,
        function: WindowFunction,
        (window, frame): (usize, Frame),
    ) -> Bound {
        let (name, one) = (call.name.as_str(), Typed::literal(Value::Integer(1), Type::Integer));
        let takes_value =
            matches!(function, WindowFunction::Shift { .. } | WindowFunction::Nth { .. });
        if !call.is_plain() || call.nulls.is_some() && !takes_value {
            return Err(format!("{name} takes only its arguments").into());
        }
        let mut args =
            call.args.iter().map(|ast| self.unwindowed(ast, INSIDE)).collect::<Bound<Vec<_>>>()?;
        let of = |ty| Typed::new(Expr::Literal(Value::Null), ty);
        let (result, args) = match function {
            WindowFunction::Shift { .. } => {
                let defaults = [one, Typed::untyped(Expr::Literal(Value::Null))];
                args.extend(defaults.into_iter().skip(args.len().wrapping_sub(1)));
                let [value, offset, default] = exactly(name, args)?;
                let both = unify(vec![value, default])?;
                (
                    both[0].clone(),
                    vec![both[0].expr.clone(), offset.coerce(Type::Integer)?, both[1].expr.clone()],
                )
            }
            WindowFunction::Nth { .. } => {
                let [value, n] = if name == "nth_value" {
                    exactly(name, args)?
                } else {
                    exactly(name, args).map(|[value]| [value, one])?
                };
                (
                    Typed { ty: Some(value.settled()), ..value.clone() },
                    vec![value.expr, n.coerce(Type::Integer)?],
                )
            }
            WindowFunction::Ntile => (
                of(Type::Integer),
                vec![exactly(name, args).and_then(|[tiles]| tiles.coerce(Type::Integer))?],
            ),
            WindowFunction::PercentRank | WindowFunction::CumeDist => {
                exactly(name, args).map(|[]| (of(Type::Double), Vec::new()))?
            }
            _ => exactly(name, args).map(|[]| (of(Type::Integer), Vec::new()))?,
        };
        let ignores_nulls = call.nulls == Some(NullTreatment::IgnoreNulls);
        Ok(result.with(Expr::Input(
            self.register_call(window, WindowCall { function, args, frame, ignores_nulls }),
        )))
    }

    pub(super) fn register_call(&mut self, window: usize, call: WindowCall) -> usize {
        let calls = &mut self.level.windows[window].calls;
        calls.iter().find(|(_, known)| *known == call).map(|(id, _)| *id).unwrap_or_else(|| {
            calls.push((self.ids.one(), call));
            self.ids.0 - 1
        })
    }
}
