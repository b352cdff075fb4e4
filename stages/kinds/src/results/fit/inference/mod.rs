//! What `fit` infers beyond its parameters: derived quantities, profile intervals, significances, limits and toys.

pub mod blind;
mod limits;
mod profiles;
mod toys;
pub mod weights;

use cutflow_api::histogram::known_values;
use cutflow_api::prelude::*;
use cutflow_stats::fit::{self as stats, Likelihood, Model, Sample};
use cutflow_stats::{Estimate, Failure};

use super::component::YIELD;
use super::outcome::Fitted;
use super::table::{self, estimate_fields, set_estimates};
use super::{Fit, Problem};
use crate::results::derived::{self, FitQuantity};

pub use limits::usual_confidence;

/// A fit with an answer, and all that is needed to fit it again.
struct Answer<'a> {
    model: &'a Model,
    samples: &'a [Sample],
    fitted: &'a Fitted,
    fit: &'a stats::Fit,
    likelihood: Likelihood<'a>,
    is_weighted: bool,
}

impl<'a> Answer<'a> {
    fn new(problem: &'a Problem, fitted: &'a Fitted) -> Option<Self> {
        let samples = &problem.data.samples;
        let is_weighted = |sample: &Sample| match sample {
            Sample::Rows(rows) => rows.weights.iter().flatten().any(|&weight| weight != 1.0),
            Sample::Bins(binned) => binned.counts.iter().any(|count| count.sum != count.squares),
        };
        Some(Self {
            model: &problem.model,
            samples,
            fitted,
            fit: fitted.fit.as_ref().ok()?,
            likelihood: Likelihood::new(&problem.model, samples),
            is_weighted: samples.iter().any(is_weighted),
        })
    }

    /// `find` of a parameter's position, for each category that has an answer. A shared one is found once.
    fn each_category<T: Clone + Send>(&self, parameter: usize, find: impl Fn(usize) -> T + Sync) -> Vec<Option<T>> {
        use rayon::prelude::*;
        let positions = self.model.positions(parameter);
        let is_shared = self.model.parameters[parameter].shared;
        let is_wanted = |position: usize| is_shared || self.fitted.answer(position - positions.start).is_ok();
        let found: Vec<Option<T>> =
            positions.clone().into_par_iter().map(|position| is_wanted(position).then(|| find(position))).collect();
        let of_category = |category: usize| {
            self.fitted.answer(category).ok()?;
            found[self.model.position(parameter, category) - positions.start].clone()
        };
        (0..self.model.categories).map(of_category).collect()
    }
}

/// The parameter that a setting names. A component stands for its yield.
fn find(model: &Model, name: &str) -> Option<usize> {
    model.find(name).or_else(|| model.find(&format!("{name}.{YIELD}")))
}

fn find_all(model: &Model, names: &[String]) -> Vec<usize> {
    names.iter().filter_map(|name| find(model, name)).collect()
}

/// As [`find`], for a setting that needs a free parameter.
fn plan_free(plan: &mut Plan<'_>, model: &Model, name: &str, at: &str) -> Option<usize> {
    let Some(parameter) = find(model, name) else {
        let valid = model.parameters.iter().filter(|parameter| parameter.is_free()).map(|parameter| &parameter.name);
        plan.mistakes.push(Mistake::unknown(at, "parameter", name, valid));
        return None;
    };
    let found = &model.parameters[parameter];
    if !found.is_free() {
        let name = &found.name;
        plan.mistake(
            at,
            format_args!("`{name}` is fixed or tied. Name a free parameter, such as one that it is tied to"),
        );
        return None;
    }
    Some(parameter)
}

/// A column that fits with other settings lack, and still stack with.
fn optional_field(name: String, unit: Option<String>) -> Field {
    Field { unit, is_optional: true, ..Field::new(name, Type::F64) }
}

fn set_known(frame: &mut Frame, name: String, values: impl Iterator<Item = Option<f64>>) {
    frame.set(name, known_values(values.map(|value| value.unwrap_or(f64::NAN)).collect()));
}

impl Fit {
    /// Checks the settings of inference, and adds their columns to the main table's.
    pub(super) fn plan_inference(
        &self,
        plan: &mut Plan<'_>,
        model: &Model,
        units: &[Option<String>],
        schema: &mut Schema,
    ) {
        self.plan_blind(plan, model);
        self.plan_toy_settings(plan, model);
        let mut added = Vec::new();
        if self.blind_region().is_some() {
            added.extend(
                model.components.iter().flat_map(|component| estimate_fields(&blind::in_region(component), None)),
            );
        }
        added.extend(self.plan_profiles(plan, model, units));
        added.extend(self.plan_limits(plan, model));

        let known: Vec<&str> =
            table::listed(model).map(|parameter| model.parameters[parameter].name.as_str()).collect();
        let taken: Vec<&str> = schema.names().chain(added.iter().map(|field| field.name.as_str())).collect();
        derived::plan(plan, &self.derive, &known, &taken);
        for field in &added {
            let name = &field.name;
            plan.require(
                !schema.has(name),
                "",
                format_args!("two columns would be called `{name}`. Rename a parameter"),
            );
        }
        for field in self.derive.keys().flat_map(|name| estimate_fields(name, None)).chain(added) {
            schema.set(field);
        }
    }

    /// Adds the columns of inference to the main table, and hides what is blinded.
    pub(super) fn infer(
        &self,
        problem: &Problem,
        fitted: &Fitted,
        table: &mut Frame,
        out: &mut dyn Sink,
    ) -> Result<()> {
        let model = &problem.model;
        let answer = Answer::new(problem, fitted);
        if self.blind_region().is_some() && matches!(fitted.fit, Err(Failure::Undetermined(_))) {
            out.warn(
                "a signal within the blinded region cannot be fitted. Name it in `limit`, or fix its yield".to_owned(),
            );
        }
        self.hide(model, fitted, table);
        self.add_derived(model, fitted, table)?;
        self.add_counts_in_region(model, fitted, table);
        self.add_profiles(model, answer.as_ref(), table, out);
        self.add_limits(model, answer.as_ref(), table, out)
    }

    /// Derived quantities come from the values as shown, so they tell no more of a blinded parameter than its column.
    fn add_derived(&self, model: &Model, fitted: &Fitted, table: &mut Frame) -> Result<()> {
        if self.derive.is_empty() {
            return Ok(());
        }
        let mut columns = vec![vec![None; model.categories]; self.derive.len()];
        for category in 0..model.categories {
            let Ok(fit) = fitted.answer(category) else { continue };
            let shown = self.shown(model, &fit.values, &fitted.hidden);
            let parameter = |index: usize| {
                FitQuantity::parameter(&model.parameters[index].name, model.position(index, category), &shown)
            };
            let mut known: Vec<FitQuantity> = table::listed(model).map(parameter).collect();
            for ((name, expr), column) in self.derive.iter().zip(&mut columns) {
                let quantity = FitQuantity::derived(name, expr, &known)?;
                let error = fit.covariance.quadratic_form(&quantity.gradient).abs().sqrt();
                column[category] = (!quantity.value.is_nan()).then_some(Estimate { value: quantity.value, error });
                known.push(quantity);
            }
        }
        for (name, column) in self.derive.keys().zip(columns) {
            set_estimates(table, name, &column);
        }
        Ok(())
    }
}
