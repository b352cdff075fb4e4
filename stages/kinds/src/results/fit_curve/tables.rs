//! What `fit_curve` reports: the parameters, the curve's integrals, and what is derived from both.

use cutflow_api::prelude::*;
use cutflow_curve::{CurveFit, integral};
use cutflow_stats::Failure;
use cutflow_stats::fit::goodness::Chi2;

use super::FitCurve;
use crate::results::curves::plan_formula;
use crate::results::derived::{self, FitQuantity};
use crate::results::look::plan_range;

/// The columns that are no quantity's.
pub const RESERVED: [&str; 7] = ["status", "points", "held", "chi2", "ndof", "p_value", "parameter"];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Integral {
    /// In `x`. An end may be `.inf`.
    range: [f64; 2],
    /// A formula that multiplies the model, such as `x` for the first moment.
    times: Option<Expr>,
}

impl FitCurve {
    pub(super) fn plan_tables(&self, plan: &mut Plan<'_>) {
        let mut known = self.parameters();
        for (name, integral) in &self.integrals {
            let at = format!("integrals.{name}");
            derived::plan_new_name(plan, name, &[&known[..], &RESERVED].concat(), &at);
            plan_range(plan, integral.range.map(Some), false, &format!("{at}.range"));
            if let Some(times) = &integral.times {
                plan_formula(plan, times, &self.model_names(), &format!("{at}.times"));
            }
            known.push(name);
        }
        derived::plan(plan, &self.derive, &known, &RESERVED);
        plan.output("table", self.row(0, false, Err(&Failure::Empty), &[]).schema().clone());
        plan.output("covariance", self.covariance(None, &[]).schema().clone());
    }

    pub(super) fn quantity_names(&self) -> Vec<&str> {
        let mut names = self.parameters();
        names.extend(self.integrals.keys().chain(self.derive.keys()).map(String::as_str));
        names
    }

    /// In the order of [`Self::quantity_names`]. `reach` is the range of the fitted points.
    pub(super) fn quantities(&self, fit: &CurveFit, reach: [f64; 2], out: &mut dyn Sink) -> Result<Vec<FitQuantity>> {
        let mut known = Vec::new();
        for (position, name) in self.parameters().into_iter().enumerate() {
            known.push(FitQuantity::parameter(name, position, &fit.values));
        }
        for (name, Integral { range, times }) in &self.integrals {
            let integrand = match times {
                Some(times) => Expr::parse(&format!("({times}) * ({})", self.model))?,
                None => self.model.clone(),
            };
            let curve = self.curve(&integrand)?.with_fineness(fit.fineness);
            let results = integral(&curve, &fit.values, *range, reach).unwrap_or_else(|| {
                out.warn(format!("the integral `{name}` has no value: it diverges, or the model is NaN in its range"));
                vec![f64::NAN; 1 + fit.values.len()]
            });
            known.push(FitQuantity { name: name.clone(), value: results[0], gradient: results[1..].to_vec() });
        }
        for (name, expr) in &self.derive {
            known.push(FitQuantity::derived(name, expr, &known)?);
        }
        Ok(known)
    }

    pub(super) fn row(
        &self,
        points: usize,
        has_errors: bool,
        fit: Result<&CurveFit, &Failure>,
        quantities: &[FitQuantity],
    ) -> Frame {
        let status = fit.err().map_or("converged", Failure::status);
        let fit = fit.ok();
        let mut frame = Frame::new(1).with("status", vec![status]).with("points", vec![points as i64]);
        for (i, name) in self.quantity_names().into_iter().enumerate() {
            let known = fit.zip(quantities.get(i)).filter(|(_, quantity)| !quantity.value.is_nan());
            frame.set(name, vec![known.map(|(_, quantity)| quantity.value)]);
            frame.set(format!("{name}_error"), vec![known.map(|(fit, quantity)| fit.error(&quantity.gradient))]);
        }
        let p_value = match fit {
            Some(fit) if has_errors => Chi2 { chi2: fit.chi2, ndof: fit.ndof as i64 }.p_value(),
            _ => None,
        };
        let held = fit.map(|fit| self.held(fit).join(", ")).unwrap_or_default();
        frame
            .with("chi2", vec![fit.map(|fit| fit.chi2)])
            .with("ndof", vec![fit.map(|fit| fit.ndof as i64)])
            .with("p_value", vec![p_value])
            .with("held", vec![held.as_str()])
    }

    pub(super) fn held(&self, fit: &CurveFit) -> Vec<&str> {
        let names = self.parameters();
        fit.held.iter().map(|&position| names[position]).collect()
    }

    pub(super) fn covariance(&self, fit: Option<&CurveFit>, quantities: &[FitQuantity]) -> Frame {
        let names = self.quantity_names();
        let mut frame = Frame::new(names.len()).with("parameter", names.clone());
        for (j, name) in names.iter().enumerate() {
            let element = |i: usize| Some(fit?.covariance(&quantities[i].gradient, &quantities[j].gradient));
            frame.set(*name, Vec::from_iter((0..names.len()).map(|i| element(i).filter(|value| !value.is_nan()))));
        }
        frame
    }
}
