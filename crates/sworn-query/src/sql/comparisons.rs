//! Comparisons with more than one value on a side: rows, `ANY` and `ALL`, and `OVERLAPS`.

use sworn_types::{Type, Value};

use super::binder::{Binder, Bound};
use super::expression::unwrapped;
use super::forms::plain_call;
use super::functions::builtin;
use super::operators::{self, arithmetic, junction};
use super::typing::{Typed, unify};
use super::{Ast, arrays};
use crate::expr::{Arithmetic, Comparison, Expr, Function};

const MAX_ROW: usize = 32;

/// The fields of `(a, b)` or `ROW(a, b)`.
fn fields(ast: &Ast) -> Option<Vec<&Ast>> {
    match unwrapped(ast) {
        Ast::Tuple(fields) => Some(fields.iter().collect()),
        ast => {
            let (_, args) = plain_call(ast).filter(|(name, _)| name == "row")?;
            args.into_iter().map(|(name, field)| name.is_none().then_some(field)).collect()
        }
    }
}

impl Binder {
    /// The values that are compared with each other, of which two rows have several pairs.
    fn pairs(&mut self, a: &Ast, b: &Ast) -> Bound<Vec<(Typed, Typed)>> {
        let (a, b) = fields(a).zip(fields(b)).unwrap_or((vec![a], vec![b]));
        if a.len() != b.len() || !(1..=MAX_ROW).contains(&a.len()) {
            return Err(
                format!("rows must have the same number of fields, from 1 to {MAX_ROW}").into()
            );
        }
        Ok(self.bind_all(a)?.into_iter().zip(self.bind_all(b)?).collect())
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: &Ast, b: &Ast) -> Bound {
        let mut pairs = self.pairs(a, b)?;
        if comparison.less == comparison.greater && pairs.len() > 1 {
            let terms = pairs.into_iter().map(|(a, b)| operators::compare(comparison, a, b));
            return Ok(junction(comparison.less, terms.collect::<Result<_, _>>()?)?);
        }
        // The first pair that differs decides.
        let (a, b) = pairs.pop().ok_or(String::new())?;
        let mut rest = operators::compare(comparison, a, b)?;
        for (a, b) in pairs.into_iter().rev() {
            self.spend(a.expr.size() + b.expr.size())?;
            let decides = operators::compare(
                Comparison { equal: false, ..comparison },
                a.clone(),
                b.clone(),
            )?;
            let ties = operators::compare(Comparison::EQUAL, a, b)?;
            rest = junction(true, vec![decides, junction(false, vec![ties, rest])?])?;
        }
        Ok(rest)
    }

    /// `IS NOT DISTINCT FROM`.
    pub(super) fn same(&mut self, a: &Ast, b: &Ast) -> Bound {
        let terms =
            self.pairs(a, b)?.into_iter().map(|(a, b)| operators::test(Function::Same, a, b));
        let mut terms = terms.collect::<Result<Vec<_>, _>>()?;
        Ok(if terms.len() == 1 { terms.remove(0) } else { junction(false, terms)? })
    }

    /// `value symbol ANY (array)`, or else `ALL`. Known elements are tested one by one, as those of
    /// `IN` are, so that a block's bounds can rule them out.
    pub(super) fn quantified(
        &mut self,
        value: &Ast,
        symbol: &str,
        is_any: bool,
        array: &Ast,
    ) -> Bound {
        let (value, array) = (self.bind(value)?, self.bind(array)?);
        if array.ty.is_some() && array.element().is_none() {
            return Err("ANY and ALL take an array or a subquery".to_owned().into());
        }
        let truth = |value| Ok(Typed::literal(value, Type::Boolean));
        match (arrays::items(&array)?, operators::comparison(symbol)) {
            _ if array.expr == Expr::Literal(Value::Null) => truth(Value::Null),
            (Some(items), _) if items.is_empty() => truth(Value::Boolean(!is_any)),
            (Some(items), _) => {
                self.spend(items.len().saturating_mul(1 + value.expr.size()))?;
                let terms =
                    items.into_iter().map(|item| operators::binary(symbol, value.clone(), item));
                Ok(junction(is_any, terms.collect::<Result<_, _>>()?)?)
            }
            (None, Some(test)) => {
                Ok(arrays::any(value, if is_any { test } else { test.negated() }, array)?
                    .not_if(!is_any))
            }
            (None, None) => Err("patterns for ANY and ALL are written out, as ARRAY['a%', 'b%']"
                .to_owned()
                .into()),
        }
    }

    pub(super) fn overlaps(&mut self, a: &Ast, b: &Ast) -> Bound {
        let mut times = Vec::new();
        for period in [a, b] {
            let Some(&[start, end]) = fields(period).as_deref() else {
                return Err("write (start, end) OVERLAPS (start, end)".to_owned().into());
            };
            times.push(self.bind(start)?);
            times.push(match self.bind(end)? {
                length if length.ty == Some(Type::Interval) => {
                    arithmetic(Arithmetic::Add, self.bind(start)?, length)?
                }
                end => end,
            });
        }
        Ok(builtin("operator overlaps", unify(times)?)?)
    }
}
