//! The settings `profile` and `significance`, and the output `profile`.

use cutflow_api::prelude::*;
use cutflow_stats::fit::Model;
use cutflow_stats::inference::Profile;

use super::{Answer, find_all, optional_field, plan_free, set_known};
use crate::results::fit::Fit;
use crate::results::fit::outcome::Fitted;
use crate::results::fit::table::unit_of;

const ENDS: [&str; 2] = ["low", "high"];
const SCAN_COLUMNS: [&str; 3] = ["parameter", "value", "delta_nll"];
/// A scan has so many points on each side of the best value, and reaches so many times as far as the interval.
const SCAN_STEPS: i32 = 15;
const SCAN_REACH: f64 = 3.0;

impl Answer<'_> {
    pub(super) fn profile(&self, position: usize) -> Profile<'_> {
        let profile = Profile::new(&self.likelihood, self.fit, position);
        if self.is_weighted { profile.scaled_to_error() } else { profile }
    }
}

impl Fit {
    pub(super) fn plan_profiles(&self, plan: &mut Plan<'_>, model: &Model, units: &[Option<String>]) -> Vec<Field> {
        let mut fields = Vec::new();
        for (index, name) in self.profile.iter().enumerate() {
            let Some(parameter) = plan_free(plan, model, name, &format!("profile.{index}")) else { continue };
            let name = &model.parameters[parameter].name;
            fields.extend(ENDS.map(|end| optional_field(format!("{name}_{end}"), unit_of(model, parameter, units))));
        }
        for (index, name) in self.significance.iter().enumerate() {
            let Some(parameter) = self.plan_tested(plan, model, name, &format!("significance.{index}")) else {
                continue;
            };
            fields.push(optional_field(format!("{}_significance", model.parameters[parameter].name), None));
        }
        fields
    }

    /// A parameter that is compared with zero.
    pub(super) fn plan_tested(&self, plan: &mut Plan<'_>, model: &Model, name: &str, at: &str) -> Option<usize> {
        let parameter = plan_free(plan, model, name, at)?;
        let [low, high] = model.parameters[parameter].bounds;
        let is_allowed = match model.role(parameter) {
            cutflow_stats::fit::Role::Shape { slot, .. } => slot.allows(0.0),
            _ => true,
        };
        let is_within = low.is_none_or(|low| low <= 0.0) && high.is_none_or(|high| high >= 0.0);
        plan.require(
            is_allowed && is_within,
            at,
            format_args!("`{name}` is compared with zero, which its bounds exclude"),
        );
        Some(parameter)
    }

    pub(super) fn add_profiles(&self, model: &Model, answer: Option<&Answer>, table: &mut Frame, out: &mut dyn Sink) {
        let mut is_local = false;
        for parameter in find_all(model, &self.profile) {
            let name = &model.parameters[parameter].name;
            let interval = |answer: &Answer, position: usize| {
                let mut profile = answer.profile(position);
                (profile.interval(), profile.found_deeper())
            };
            let found = match answer {
                Some(answer) if model.parameters[parameter].is_free() => {
                    answer.each_category(parameter, |position| interval(answer, position))
                }
                _ => vec![None; model.categories],
            };
            is_local |= found.iter().flatten().any(|(_, found_deeper)| *found_deeper);
            if found.iter().flatten().any(|(ends, _)| ends.contains(&None)) {
                out.warn(format!("the profile of `{name}` never rises by a half on one side, so that end is null"));
            }
            let offset = self.offset(model, parameter);
            for (side, end) in ENDS.iter().enumerate() {
                set_known(
                    table,
                    format!("{name}_{end}"),
                    found.iter().map(|found| Some(found.as_ref()?.0[side]? + offset)),
                );
            }
        }
        if is_local {
            out.warn(
                "a profile found a higher likelihood than the fit's, which is only a local maximum. Give a `start`"
                    .to_owned(),
            );
        }

        for parameter in find_all(model, &self.significance) {
            let found = match answer.filter(|answer| !answer.fitted.hidden.contains(&parameter)) {
                Some(answer) => answer.each_category(parameter, |position| answer.profile(position).significance()),
                None => vec![None; model.categories],
            };
            let name = &model.parameters[parameter].name;
            if found.contains(&Some(None)) {
                out.warn(format!(
                    "`{name}` has no significance, since without it the model cannot give some of the rows"
                ));
            }
            set_known(table, format!("{name}_significance"), found.into_iter().map(Option::flatten));
        }
    }

    pub(in crate::results::fit) fn plan_scan(&self, plan: &mut Plan<'_>) {
        plan.require(
            !self.profile.is_empty(),
            "profile",
            "the output `profile` needs parameters in the setting `profile`",
        );
        let (_, by) = self.plan_data(plan);
        for (index, field) in by.iter().enumerate().filter(|(_, field)| SCAN_COLUMNS.contains(&field.name.as_str())) {
            plan.mistake(
                format!("by.{index}"),
                format_args!("the name `{}` is taken by a column of `profile`", field.name),
            );
        }
        let own =
            SCAN_COLUMNS.into_iter().zip([Type::Text, Type::F64, Type::F64]).map(|(name, ty)| Field::new(name, ty));
        plan.output("profile", Schema::from_iter(by.into_iter().chain(own)));
    }

    pub(in crate::results::fit) fn scan(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let problem = self.problem(task)?;
        let fitted: Fitted = task.state()?;
        let model = &problem.model;
        let mut categories = Vec::new();
        let mut names = Vec::new();
        let mut values = Vec::new();
        let mut rises = Vec::new();
        if let Some(answer) = Answer::new(&problem, &fitted) {
            for parameter in
                find_all(model, &self.profile).into_iter().filter(|&found| model.parameters[found].is_free())
            {
                let scans =
                    answer.each_category(parameter, |position| answer.profile(position).scan(SCAN_STEPS, SCAN_REACH));
                for (category, scan) in scans.into_iter().enumerate() {
                    for [value, rise] in scan.unwrap_or_default() {
                        categories.push(category);
                        names.push(model.parameters[parameter].name.as_str());
                        values.push(value + self.offset(model, parameter));
                        rises.push(rise);
                    }
                }
            }
        }
        let [parameter, value, rise] = SCAN_COLUMNS;
        out.table("profile", fitted.keys(&categories)?.with(parameter, names).with(value, values).with(rise, rises))
    }
}
