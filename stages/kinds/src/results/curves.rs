//! Formulas that are drawn as lines.

use cutflow_api::histogram::Bins;
use cutflow_figure::Point;

use cutflow_api::prelude::*;

const CURVE_STEPS: usize = 300;

/// Checks a formula that may use only `names`.
pub fn plan_curve(plan: &mut Plan<'_>, curve: &Expr, names: &[&str], at: &str) {
    if let Some(name) = curve.columns().into_iter().find(|name| !names.contains(name)) {
        return plan.mistakes.push(Mistake::unknown(at, "variable", name, names));
    }
    match curve.check(&|_| Some(ValueType::Float.into())) {
        Ok(result) => plan.require(result != ValueType::Text.into(), at, "the formula must give a number"),
        Err(error) => plan.mistake(at, error),
    }
}

/// As [`plan_curve`], for a formula whose derivatives are needed.
pub fn plan_formula(plan: &mut Plan<'_>, formula: &Expr, names: &[&str], at: &str) {
    let before = plan.mistakes.len();
    plan_curve(plan, formula, names, at);
    if plan.mistakes.len() == before
        && let Err(error) = cutflow_expr::Formula::new(formula, names, &[])
    {
        plan.mistake(at, error);
    }
}

/// Places at which to draw a curve: across `range`, or else across the data.
pub fn curve_positions(data: impl Iterator<Item = f64>, range: [Option<f64>; 2], log: bool) -> Vec<f64> {
    let shown = data.filter(|&x| x.is_finite() && (x > 0.0 || !log));
    let [low, high] = shown.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)]);
    match [range[0].unwrap_or(low), range[1].unwrap_or(high)] {
        [low, high] if !(low < high) => Vec::new(),
        range if log => Bins::logarithmic(CURVE_STEPS, range).edges().to_vec(),
        range => Bins::uniform(CURVE_STEPS, range).edges().to_vec(),
    }
}

pub fn evaluate_curve(curve: &Expr, positions: &[f64]) -> Result<Vec<Point>> {
    let heights = curve.evaluate_formula(positions.len(), &|_| Some(positions))?;
    Ok(positions.iter().zip(heights).map(|(&x, y)| Point::new(x, y)).collect())
}
