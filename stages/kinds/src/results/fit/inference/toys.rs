//! The output `toys`: samples that are drawn from the fitted model, and fitted as the data were.

use cutflow_api::prelude::*;
use cutflow_numeric::Rng;
use cutflow_stats::fit::{Likelihood, Model, Rule, Sample};
use cutflow_stats::inference::Generator;
use cutflow_stats::{Estimate, Failure};
use rayon::prelude::*;

use super::blind::carried_over;
use super::{Answer, find, optional_field, plan_free, set_known};
use crate::results::fit::Fit;
use crate::results::fit::model::plan_value;
use crate::results::fit::outcome::Fitted;
use crate::results::fit::table::{estimate_fields, set_estimates, unit_of};

const DEFAULT_TOYS: usize = 100;
const MAX_TOYS: usize = 100_000;
const TOY: &str = "toy";
/// The summary warns if more than this share of the toys have no answer.
const FEW: f64 = 0.01;

/// One toy in one category.
struct Row {
    toy: usize,
    category: usize,
    /// An estimate for each parameter.
    fit: Result<Vec<Estimate>, Failure>,
}

fn varied(model: &Model) -> impl Iterator<Item = usize> {
    (0..model.parameters.len())
        .filter(|&parameter| matches!(model.parameters[parameter].rule, Rule::Free | Rule::Tied(_)))
}

impl Fit {
    pub(super) fn plan_toy_settings(&self, plan: &mut Plan<'_>, model: &Model) {
        let is_allowed = self.toys.is_none_or(|toys| (1..=MAX_TOYS).contains(&toys));
        plan.require(is_allowed, "toys", format_args!("a study has from 1 to {MAX_TOYS} toys"));
        for (name, &value) in &self.inject {
            let at = format!("inject.{name}");
            let Some(parameter) = plan_free(plan, model, name, &at) else { continue };
            plan_value(plan, model, parameter, value, &at);
            plan.require(
                !self.shifted(model).contains(&parameter),
                &at,
                "a known value would give the blinding offset away",
            );
        }
    }

    pub(in crate::results::fit) fn plan_toys(&self, plan: &mut Plan<'_>) {
        let (units, by) = self.plan_data(plan);
        let Ok(model) = self.planned_model(plan) else { return };
        self.plan_toy_settings(plan, &model);
        let mut fields = vec![Field::new(TOY, Type::I64)];
        fields.extend(by);
        fields.push(Field::new("status", Type::Text));
        for parameter in varied(&model) {
            let name = &model.parameters[parameter].name;
            fields.extend(estimate_fields(name, unit_of(&model, parameter, &units)));
            fields.push(optional_field(format!("{name}_pull"), None));
        }
        for (index, Field { name, .. }) in fields.iter().enumerate() {
            let is_new = fields[..index].iter().all(|earlier| earlier.name != *name);
            plan.require(is_new, "", format_args!("two columns of `toys` would be called `{name}`. Rename one"));
        }
        plan.output("toys", Schema::from_iter(fields));
    }

    pub(in crate::results::fit) fn study(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let problem = self.problem(task)?;
        let fitted: Fitted = task.state()?;
        let model = self.open_model(&fitted.setup)?;
        let mut truth = Vec::new();
        let mut rows = Vec::new();
        match Answer::new(&problem, &fitted) {
            Some(answer) => {
                ensure!(
                    !answer.is_weighted,
                    "toys are counts of rows, so they cannot stand for data that have weights"
                );
                truth = carried_over(answer.model, &answer.fit.values, &model);
                for (name, &value) in &self.inject {
                    truth[model.positions(find(&model, name).context("the plan has checked the name")?)].fill(value);
                }
                model.resolve(&mut truth);
                rows = self.fit_toys(&model, &truth, &answer)?;
            }
            None => out.warn("there are no toys, since the fit has no answer".to_owned()),
        }
        let failed = rows.iter().filter(|row| row.fit.is_err()).count();
        if failed as f64 > FEW * rows.len() as f64 {
            out.warn(format!(
                "{failed} of {} toy fits have no answer, so the others' pulls are a biased sample",
                rows.len()
            ));
        }

        let categories: Vec<usize> = rows.iter().map(|row| row.category).collect();
        let mut table = Frame::new(rows.len()).with(TOY, Vec::from_iter(rows.iter().map(|row| row.toy as i64)));
        let keys = fitted.keys(&categories)?;
        for name in keys.schema().names() {
            table.set(name, keys.column(name)?.clone());
        }
        table.set(
            "status",
            Vec::from_iter(rows.iter().map(|row| row.fit.as_ref().err().map_or("converged", Failure::status))),
        );
        let offsets = self.shown(&model, &vec![0.0; model.value_count()], &self.shifted(&model));
        for parameter in varied(&model) {
            let name = &model.parameters[parameter].name;
            let offset = offsets[model.position(parameter, 0)];
            let estimate = |row: &Row| match &row.fit {
                Ok(estimates) if !offset.is_nan() => Some(estimates[parameter]),
                _ => None,
            };
            let shown = |row: &Row| estimate(row).map(|found| Estimate { value: found.value + offset, ..found });
            let pull = |row: &Row| {
                let Estimate { value, error } = estimate(row).filter(|found| found.error > 0.0)?;
                Some((value - truth[model.position(parameter, row.category)]) / error)
            };
            set_estimates(&mut table, name, &Vec::from_iter(rows.iter().map(shown)));
            set_known(&mut table, format!("{name}_pull"), rows.iter().map(pull));
        }
        out.table("toys", table)
    }

    fn fit_toys(&self, model: &Model, truth: &[f64], data: &Answer) -> Result<Vec<Row>> {
        // A category in which the data gave no answer has no truth to draw from, and stays empty.
        let mut generators = Vec::new();
        let mut nothing = Vec::new();
        for (category, sample) in data.samples.iter().enumerate() {
            let edges = if let Sample::Bins(binned) = sample { Some(&binned.edges[..]) } else { None };
            let has_truth = data.fitted.answer(category).is_ok();
            generators.push(has_truth.then(|| Generator::new(model, truth, category, edges)).transpose()?);
            nothing.push(sample.emptied());
        }
        let one = |toy: usize| {
            let mut rng = Rng::new(self.seed, toy as u64);
            let draw = |category: usize| match &generators[category] {
                Some(generator) => generator.draw(&mut rng),
                None => nothing[category].clone(),
            };
            let samples: Vec<Sample> = (0..model.categories).map(draw).collect();
            let measure = |position: usize| match model.parameters[model.owner(position).0].constraint {
                Some(constraint) => truth[position] + constraint.error * rng.normal(),
                None => truth[position],
            };
            let measurements = (0..truth.len()).map(measure).collect();
            let fit = Likelihood::new(model, &samples).with_measurements(measurements).refit(truth, &[]);
            let row = |category: usize| {
                let fit = fit.as_ref().and_then(|fit| fit.failures[category].as_ref().map_or(Ok(fit), Err));
                let estimates = |fit: &cutflow_stats::fit::Fit| {
                    (0..model.parameters.len())
                        .map(|parameter| fit.estimate(model.position(parameter, category)))
                        .collect()
                };
                Row { toy, category, fit: fit.map(estimates).map_err(Failure::clone) }
            };
            Vec::from_iter((0..model.categories).filter(|&category| generators[category].is_some()).map(row))
        };
        Ok((0..self.toys.unwrap_or(DEFAULT_TOYS)).into_par_iter().flat_map_iter(one).collect())
    }
}
