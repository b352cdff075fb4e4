//! The setting `blind`.
//!
//! A region is a gap in the range, so its rows reach no result. A parameter is fitted as ever, and is given an offset
//! wherever it is shown. What would give it away is left out.

use std::collections::BTreeMap;

use cutflow_api::prelude::*;
use cutflow_figure::Figure;
use cutflow_numeric::{Rng, mix};
use cutflow_stats::Estimate;
use cutflow_stats::fit::{Component, Model, Rule};

use super::{find, find_all, plan_free};
use crate::results::fit::Fit;
use crate::results::fit::data::ObservableSettings;
use crate::results::fit::outcome::{Fitted, Setup};
use crate::results::fit::table::set_estimates;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blind {
    /// An observable and the part of its range that is not looked at: `{mass: [5.3, 5.44]}`. With `null` it is open.
    #[serde(default)]
    region: BTreeMap<String, Option<[f64; 2]>>,
    /// Parameters that are shown with an unknown offset, each with the largest that it may be. With `null` it is open.
    #[serde(default)]
    parameters: BTreeMap<String, Option<f64>>,
    /// Any text. The same phrase and name give the same offset, so that blinded fits can be compared.
    #[serde(default)]
    phrase: String,
}

/// The column of a component's expected rows in the blinded region.
pub fn in_region(component: &Component) -> String {
    format!("{}.in_region", component.name)
}

/// These parameters, and all that are tied to them.
pub fn dependents(model: &Model, parameters: &[usize]) -> Vec<usize> {
    let mut all = parameters.to_vec();
    let follows = |all: &[usize], parameter: usize| match &model.parameters[parameter].rule {
        Rule::Tied(call) => !all.contains(&parameter) && call.arguments.iter().any(|argument| all.contains(argument)),
        _ => false,
    };
    while let Some(next) = (0..model.parameters.len()).find(|&parameter| follows(&all, parameter)) {
        all.push(next);
    }
    all
}

/// The values of one model at the positions of another, which has the same parameters.
pub fn carried_over(from: &Model, values: &[f64], to: &Model) -> Vec<f64> {
    let value = |(parameter, category): (usize, usize)| values[from.position(parameter, category)];
    (0..to.value_count()).map(|position| value(to.owner(position))).collect()
}

impl Fit {
    pub(in crate::results::fit) fn blind_region(&self) -> Option<(&str, [f64; 2])> {
        self.blind.as_ref()?.region.iter().find_map(|(name, region)| Some((name.as_str(), (*region)?)))
    }

    /// Gives each blinded parameter with the largest offset that it may get.
    fn blind_parameters(&self) -> impl Iterator<Item = (&str, f64)> {
        let given = self.blind.iter().flat_map(|blind| &blind.parameters);
        given.filter_map(|(name, size)| Some((name.as_str(), (*size)?)))
    }

    pub(in crate::results::fit) fn has_blind_parameter(&self) -> bool {
        self.blind_parameters().next().is_some()
    }

    pub(super) fn plan_blind(&self, plan: &mut Plan<'_>, model: &Model) {
        let Some(blind) = &self.blind else { return };
        plan.require(blind.region.len() <= 1, "blind.region", "a region lies in one observable");
        for (name, region) in &blind.region {
            let at = format!("blind.region.{name}");
            match (self.observables.get(name), region) {
                (None, _) => {
                    plan.mistakes.push(Mistake::unknown(at, "observable", name, self.observables.keys()).at_key())
                }
                (Some(None), Some(_)) => {
                    plan.mistake(at, format_args!("give `{name}` a range, which must not depend on the hidden rows"))
                }
                (Some(_), Some(region)) => {
                    plan.require(!region.iter().any(|end| end.is_nan()), &at, "an end is missing")
                }
                (Some(_), None) => {}
            }
        }
        for (name, size) in &blind.parameters {
            let at = format!("blind.parameters.{name}");
            plan_free(plan, model, name, &at);
            plan.require(
                size.is_none_or(|size| size > 0.0 && size.is_finite()),
                &at,
                "the offset's size must be above zero",
            );
        }
        let has_phrase = !blind.phrase.is_empty() || !self.has_blind_parameter();
        plan.require(has_phrase, "blind", "give a `phrase`: any words, from which the offsets are made");
    }

    pub(in crate::results::fit) fn with_blind_gap(&self, mut asked: ObservableSettings) -> ObservableSettings {
        if let Some((name, region)) = self.blind_region().filter(|(name, _)| *name == asked.name) {
            if asked.gaps.is_empty() {
                asked.at[2] = format!("blind.region.{name}");
            }
            asked.gaps.push(region);
        }
        asked
    }

    /// With a blinded region, the signals in `limit` are taken to be absent.
    pub(in crate::results::fit) fn without_signals(&self, model: Model) -> Model {
        if self.blind_region().is_none() {
            return model;
        }
        let mut parameters = model.parameters.clone();
        for parameter in find_all(&model, &self.limit) {
            parameters[parameter].rule = Rule::Fixed(0.0);
        }
        Model::new(model.observables, model.components, parameters, model.categories).expect("no tie has been added")
    }

    /// The model as it will be when the region is opened.
    pub(super) fn open_model(&self, setup: &Setup) -> Result<Model> {
        let mut setup = setup.clone();
        if let Some((name, [low, high])) = self.blind_region()
            && let Some(observable) = setup.observables.iter_mut().find(|observable| observable.name == name)
            // It is the last gap, and may have been widened to whole bins.
            && observable.gaps.last().is_some_and(|gap| gap[0] < high && low < gap[1])
        {
            observable.gaps.pop();
        }
        self.model_as_written(&setup)
    }

    /// The parameters that have an offset, and those that are tied to them.
    pub(super) fn shifted(&self, model: &Model) -> Vec<usize> {
        dependents(model, &Vec::from_iter(self.blind_parameters().filter_map(|(name, _)| find(model, name))))
    }

    /// Gives the parameters that have an offset or that a blinded region leaves unmeasured, and all tied to them.
    pub(in crate::results::fit) fn hidden(&self, model: &Model) -> Vec<usize> {
        let absent = if self.blind_region().is_some() { find_all(model, &self.limit) } else { Vec::new() };
        dependents(model, &[self.shifted(model), absent].concat())
    }

    /// What is added to a parameter wherever it is shown.
    pub(super) fn offset(&self, model: &Model, parameter: usize) -> f64 {
        let size = self.blind_parameters().find(|(name, _)| find(model, name) == Some(parameter));
        let (Some(blind), Some((_, size))) = (&self.blind, size) else { return 0.0 };
        let number = |text: &str| text.bytes().fold(0, |state, byte| mix(state, byte.into()));
        Rng::new(number(&blind.phrase), number(&model.parameters[parameter].name)).between(-size, size)
    }

    /// The values that may be shown. One that is `hidden` has its offset if it is free, and is else NaN.
    pub(super) fn shown(&self, model: &Model, values: &[f64], hidden: &[usize]) -> Vec<f64> {
        let mut shown = values.to_vec();
        for &parameter in hidden {
            let offset = if model.parameters[parameter].is_free() { self.offset(model, parameter) } else { f64::NAN };
            for position in model.positions(parameter) {
                shown[position] = values[position] + offset;
            }
        }
        shown
    }

    pub(super) fn hide(&self, model: &Model, fitted: &Fitted, table: &mut Frame) {
        for &parameter in &fitted.hidden {
            let estimate = |category: usize| {
                let fit = fitted.answer(category).ok()?;
                let position = model.position(parameter, category);
                let value = self.shown(model, &fit.values, &[parameter])[position];
                (!value.is_nan()).then_some(Estimate { value, ..fit.estimate(position) })
            };
            set_estimates(
                table,
                &model.parameters[parameter].name,
                &Vec::from_iter((0..model.categories).map(estimate)),
            );
        }
        if self.has_blind_parameter() {
            // Both tell the number of rows, which less the background is the signal.
            table.set("entries", Column::nulls(&Type::I64, model.categories));
            table.set("nll", Column::nulls(&Type::F64, model.categories));
        }
    }

    pub(super) fn add_counts_in_region(&self, model: &Model, fitted: &Fitted, table: &mut Frame) {
        let Some((name, region)) = self.blind_region() else { return };
        let axis = self.observables.get_index_of(name).expect("the plan has checked the name");
        for (index, component) in model.components.iter().enumerate() {
            let factor = &component.factors[axis];
            let is_hidden = factor.parameters().chain([component.size]).any(|own| fitted.hidden.contains(&own));
            let estimate = |category: usize| {
                if is_hidden {
                    return None;
                }
                let fit = fitted.answer(category).ok()?;
                let [low, high] = model.observables[axis].range;
                let ends = region.map(|end| end.clamp(low, high));
                let (value, gradient) = model.density(&fit.values, category).rows_between(index, axis, ends);
                Some(Estimate { value, error: fit.covariance.quadratic_form(&gradient).abs().sqrt() })
            };
            set_estimates(table, &in_region(component), &Vec::from_iter((0..model.categories).map(estimate)));
        }
    }

    /// The data and the curves would show a blinded parameter, so only the pulls are left of a frame.
    pub(in crate::results::fit) fn hide_in(&self, figure: &mut Figure) {
        if self.has_blind_parameter() {
            figure.main = figure.lower.take().unwrap_or_default();
        }
        if self.has_blind_parameter() || self.blind_region().is_some() {
            figure.notes.insert(0, "Blinded".to_owned());
        }
    }
}
