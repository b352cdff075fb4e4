//! The setting `limit`.

use cutflow_api::prelude::*;
use cutflow_numeric::tails::normal_quantile;
use cutflow_stats::fit::{Component, Factor, Model};
use cutflow_stats::inference::Limit;

use super::blind::{carried_over, dependents};
use super::{Answer, find_all, optional_field, set_known};
use crate::results::fit::Fit;

/// The observed limit, and then the expected ones in their order.
const COLUMNS: [&str; 6] = [
    "limit",
    "limit_expected_minus_2",
    "limit_expected_minus_1",
    "limit_expected",
    "limit_expected_plus_1",
    "limit_expected_plus_2",
];

/// With a background of about three rows beneath it, a signal's expected limit is this many rows at 95%.
const FEW_ROWS: f64 = 4.8;

pub fn usual_confidence() -> f64 {
    0.95
}

/// A parameter that nothing measures when `tested` is zero. The asymptotic formulae fail if there is one.
fn loose_shape(model: &Model, tested: usize) -> Option<&str> {
    let mut values = model.starting_values();
    values[model.positions(tested)].fill(0.0);
    model.resolve(&mut values);
    let scaled = dependents(model, &[tested]);
    let (absent, present): (Vec<_>, Vec<_>) = model
        .components
        .iter()
        .partition(|component| scaled.contains(&component.size) && values[model.position(component.size, 0)] == 0.0);
    let of_shapes = |components: Vec<&Component>| {
        Vec::from_iter(components.iter().flat_map(|component| &component.factors).flat_map(Factor::parameters))
    };
    let measured = of_shapes(present);
    let is_loose = |&index: &usize| {
        let parameter = &model.parameters[index];
        let is_measured = dependents(model, &[index]).iter().any(|tied| measured.contains(tied));
        // Another category may have a signal.
        let is_elsewhere = parameter.shared && !model.parameters[tested].shared;
        parameter.is_free() && parameter.constraint.is_none() && !is_measured && !is_elsewhere
    };
    of_shapes(absent).into_iter().find(is_loose).map(|index| model.parameters[index].name.as_str())
}

impl Fit {
    pub(super) fn plan_limits(&self, plan: &mut Plan<'_>, model: &Model) -> Vec<Field> {
        plan.require(
            self.confidence > 0.5 && self.confidence < 1.0,
            "confidence",
            "it lies between 0.5 and 1, as 0.9 does",
        );
        let mut fields = Vec::new();
        for (index, name) in self.limit.iter().enumerate() {
            let at = format!("limit.{index}");
            let Some(parameter) = self.plan_tested(plan, model, name, &at) else { continue };
            let name = &model.parameters[parameter].name;
            fields.extend(COLUMNS.map(|column| optional_field(format!("{name}_{column}"), None)));
            if let Some(loose) = loose_shape(model, parameter) {
                plan.mistake(
                    &at,
                    format_args!("a limit needs the signal's shape. Give `{loose}` a value, or `constrain` it"),
                );
            }
        }
        fields
    }

    pub(super) fn add_limits(
        &self,
        model: &Model,
        answer: Option<&Answer>,
        table: &mut Frame,
        out: &mut dyn Sink,
    ) -> Result<()> {
        if answer.is_some_and(|answer| answer.is_weighted) && !self.limit.is_empty() {
            out.warn("there is no limit, since that needs counts of rows, and these data have weights".to_owned());
        }
        for parameter in find_all(model, &self.limit) {
            let name = &model.parameters[parameter].name;
            let found = match answer.filter(|answer| !answer.is_weighted) {
                Some(answer) => self.limits(answer, parameter)?,
                None => vec![None; model.categories],
            };
            let is_hidden = answer.is_some_and(|answer| answer.fitted.hidden.contains(&parameter));
            if found
                .iter()
                .flatten()
                .any(|limit| limit.expected.contains(&None) || (limit.observed.is_none() && !is_hidden))
            {
                out.warn(format!("a limit on `{name}` is null: the data exclude no value within its bounds"));
            }
            if answer.is_some_and(|answer| self.is_nearly_background_free(answer, parameter, &found)) {
                out.warn(format!(
                    "under about three background rows lie beneath the signal, and so the asymptotic limit on `{name}` \
                     may be too low, by up to a third. With no row seen, the exact limit is 3.0 rows at 95%"
                ));
            }
            set_known(table, format!("{name}_{}", COLUMNS[0]), found.iter().map(|limit| limit.as_ref()?.observed));
            for (band, column) in COLUMNS[1..].iter().enumerate() {
                set_known(table, format!("{name}_{column}"), found.iter().map(|limit| limit.as_ref()?.expected[band]));
            }
        }
        Ok(())
    }

    /// Whether the expected limit stands for so few rows that the formulae fail.
    fn is_nearly_background_free(&self, answer: &Answer, parameter: usize, limits: &[Option<Limit>]) -> bool {
        let model = answer.model;
        let few = FEW_ROWS * normal_quantile(0.5 + 0.5 * self.confidence) / normal_quantile(0.975);
        limits.iter().enumerate().any(|(category, limit)| {
            let Some(expected) = limit.as_ref().and_then(|limit| limit.expected[2]) else { return false };
            let [without, with] = [0.0, expected].map(|value| {
                let mut values = answer.fit.values.clone();
                values[model.position(parameter, category)] = value;
                model.resolve(&mut values);
                Vec::from_iter((0..model.categories).flat_map(|each| model.density(&values, each).yields()))
            });
            let rows: f64 = with.iter().zip(without).map(|(with, without)| (with - without).abs()).sum();
            rows > 0.0 && rows < few
        })
    }

    fn limits(&self, answer: &Answer, parameter: usize) -> Result<Vec<Option<Limit>>> {
        let Answer { model, samples, fit, fitted, .. } = *answer;
        if self.blind_region().is_none() {
            return Ok(answer.each_category(parameter, |position| {
                let limit = Limit::of_data(model, samples, answer.profile(position), self.confidence);
                if fitted.hidden.contains(&parameter) { Limit { observed: None, ..limit } } else { limit }
            }));
        }
        // The sidebands have been fitted with no signal, and what they give is expected in the region too.
        let open = self.open_model(&fitted.setup)?;
        let background = carried_over(model, &fit.values, &open);
        let expected = |category: usize| {
            fitted.answer(category).ok()?;
            Some(Limit::expected(&open, samples, &background, open.position(parameter, category), self.confidence))
        };
        if open.parameters[parameter].shared {
            let limit = (0..open.categories).find_map(expected);
            return Ok((0..open.categories).map(|category| fitted.answer(category).ok().and(limit.clone())).collect());
        }
        Ok((0..open.categories).map(expected).collect())
    }
}
