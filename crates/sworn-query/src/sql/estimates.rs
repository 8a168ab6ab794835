//! Counts, sums and averages of a sample, as Horvitz–Thompson estimates.
//!
//! Each row was kept on its own, with a chance of one in its weight `w`. So `Σ w·x` estimates the
//! sum of `x` without bias, and `Σ w·(w − 1)·x²` estimates that estimate's variance.

use sworn_types::Type::{Boolean, Double, Integer};
use sworn_types::Value;

use super::binder::Binder;
use super::call::function_name;
use super::typing::Typed;
use super::{Ast, functions, operators};
use crate::expr::Arithmetic::{Add, Divide, Multiply, Subtract};
use crate::expr::{Expr, Function};
use crate::plan::{Aggregate, Statistic};

/// A margin is this many standard errors, which covers 95% of a normal distribution.
const ERRORS_IN_MARGIN: f64 = 1.96;

/// Whether `ast` is, as a whole, an aggregate that a sample gives an estimate of.
pub(super) fn is_estimated(ast: &Ast) -> bool {
    matches!(ast, Ast::Function(call) if ["count", "sum", "avg"].contains(&function_name(call).as_str()))
}

fn number(value: f64) -> Typed {
    Typed::literal(Value::Double(value), Double)
}

impl Binder {
    /// The estimate of a count, a sum or an average. Its margin is left in `self.margin`.
    pub(super) fn estimate(
        &mut self,
        statistic: Statistic,
        argument: Typed,
        weight: Expr,
    ) -> Result<Typed, String> {
        let (apply, call) = (operators::arithmetic, functions::call);
        let weight = call("coalesce", vec![Typed::new(weight, Double), number(1.0)])?;
        let spread =
            apply(Multiply, weight.clone(), apply(Subtract, weight.clone(), number(1.0))?)?;
        // Σ factor·xⁿ, over the rows that have an x.
        let mut total = |factor: &Typed, power: usize| {
            let is_present =
                Typed::call(Function::IsNull, [argument.expr.clone()], Boolean).not_if(true);
            let mut term = operators::case(vec![(is_present, factor.clone())], None)?;
            for _ in 0..power {
                term = apply(Multiply, term, argument.clone())?;
            }
            let sum = Aggregate::new(Statistic::Sum, term.expr, Double);
            Ok::<_, String>(self.register(sum, Double))
        };
        let or_zero = |total| call("coalesce", vec![total, number(0.0)]);
        let (estimate, variance) = match statistic {
            Statistic::Count => (
                Typed::new(or_zero(total(&weight, 0)?)?.cast(Integer)?, Integer),
                or_zero(total(&spread, 0)?)?,
            ),
            Statistic::Sum => (total(&weight, 1)?, total(&spread, 2)?),
            _ => {
                // To first order, a ratio r varies as the estimate of Σ (x − r) does, over the count.
                let count = total(&weight, 0)?;
                let mean = apply(Divide, total(&weight, 1)?, count.clone())?;
                let twice = apply(Multiply, number(2.0), total(&spread, 1)?)?;
                let inner =
                    apply(Subtract, apply(Multiply, mean.clone(), total(&spread, 0)?)?, twice)?;
                let squares =
                    apply(Add, total(&spread, 2)?, apply(Multiply, mean.clone(), inner)?)?;
                (mean, apply(Divide, squares, apply(Multiply, count.clone(), count)?)?)
            }
        };
        // Rounding can leave a variance of zero just below it.
        let error = call("sqrt", vec![call("abs", vec![variance])?])?;
        self.margin = Some(apply(Multiply, number(ERRORS_IN_MARGIN), error)?);
        Ok(estimate)
    }
}
