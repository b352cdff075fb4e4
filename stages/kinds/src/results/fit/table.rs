//! The tables of `fit`: its results, its covariance and its curves.

use cutflow_api::histogram::known_values;
use cutflow_api::prelude::*;
use cutflow_stats::Estimate;
use cutflow_stats::fit::{Model, Role, Rule};

use super::Fit;
use super::figure::Curves;
use super::outcome::{Fitted, spell_key};

/// The main table's columns beside the parameters.
pub const SUMMARY: [&str; 8] = ["status", "entries", "method", "nll", "chi2", "ndof", "p_value", "held"];
/// The columns of `curves` beside the components.
pub const CURVES: [&str; 3] = ["observable", "x", "total"];
const PARAMETER: &str = "parameter";

/// Adds a column of values and one of their errors. What is not known is null.
pub fn set_estimates(frame: &mut Frame, name: &str, estimates: &[Option<Estimate>]) {
    let column = |part: fn(&Estimate) -> f64| {
        known_values(estimates.iter().map(|known| known.as_ref().map_or(f64::NAN, part)).collect())
    };
    frame.set(name, column(|estimate| estimate.value));
    frame.set(format!("{name}_error"), column(|estimate| estimate.error));
}

pub fn texts(texts: impl Iterator<Item = Option<String>>) -> Result<Column> {
    Column::from_scalars(&Type::Text, &Vec::from_iter(texts.map(|text| text.map_or(Scalar::Null, Scalar::Text))))
}

/// A parameter's column and that of its error. Fits of other shapes, which lack them, still stack with this one.
pub fn estimate_fields(name: &str, unit: Option<String>) -> [Field; 2] {
    [name.to_owned(), format!("{name}_error")].map(|name| Field {
        unit: unit.clone(),
        is_optional: true,
        ..Field::new(name, Type::F64)
    })
}

/// The unit of a parameter, given those of the observables.
pub fn unit_of(model: &Model, parameter: usize, units: &[Option<String>]) -> Option<String> {
    match model.role(parameter) {
        Role::Shape { observable, slot, .. } if slot.is_length() => units.get(observable)?.clone(),
        _ => None,
    }
}

/// The parameters that have columns. The values of `by` have theirs already.
pub fn listed(model: &Model) -> impl Iterator<Item = usize> {
    (0..model.parameters.len()).filter(|&parameter| !matches!(model.parameters[parameter].rule, Rule::PerCategory(_)))
}

pub fn schema(model: &Model, by: &[Field], units: &[Option<String>]) -> Schema {
    let types = [Type::Text, Type::I64, Type::Text, Type::F64, Type::F64, Type::I64, Type::F64, Type::Text];
    let summary = SUMMARY.into_iter().zip(types).map(|(name, ty)| Field::new(name, ty));
    let parameters = listed(model)
        .flat_map(|parameter| estimate_fields(&model.parameters[parameter].name, unit_of(model, parameter, units)));
    by.iter().cloned().chain(summary).chain(parameters).collect()
}

impl Fitted {
    /// The values of `by` for these categories.
    pub(super) fn keys(&self, categories: &[usize]) -> Result<Frame> {
        let mut frame = Frame::new(categories.len());
        for (column, field) in self.setup.by.iter().enumerate() {
            let cells: Vec<Scalar> =
                categories.iter().map(|&category| self.setup.keys[category][column].clone()).collect();
            frame.set(&field.name, Column::from_scalars(&field.ty, &cells)?);
        }
        Ok(frame)
    }

    /// A row for each category.
    pub fn table(&self, model: &Model) -> Result<Frame> {
        let categories = Vec::from_iter(0..model.categories);
        let answers = || categories.iter().map(|&category| self.answer(category).ok());
        let tests: Vec<_> = categories.iter().map(|&category| self.goodness(model, category)).collect();
        let mut frame = self
            .keys(&categories)?
            .with("status", Vec::from_iter(categories.iter().map(|&category| self.status(category))))
            .with("entries", self.entries.clone())
            .with("method", texts(answers().map(|fit| Some(fit?.method.name().to_owned())))?)
            .with("nll", Vec::from_iter(answers().map(|fit| Some(fit?.nll))))
            .with("chi2", Vec::from_iter(tests.iter().map(|test| test.map(|test| test.chi2))))
            .with("ndof", Vec::from_iter(tests.iter().map(|test| test.map(|test| test.ndof))))
            .with("p_value", Vec::from_iter(tests.iter().map(|test| test.as_ref()?.p_value())))
            .with("held", texts(categories.iter().map(|&category| Some(self.held(model, category)?.join(", "))))?);
        for parameter in listed(model) {
            let estimates: Vec<_> =
                categories.iter().map(|&category| self.estimate(model, parameter, category)).collect();
            set_estimates(&mut frame, &model.parameters[parameter].name, &estimates);
        }
        Ok(frame)
    }
}

impl Fit {
    pub(super) fn plan_covariance(&self, plan: &mut Plan<'_>) {
        match self.planned_model(plan) {
            Ok(model) if self.by.is_empty() => {
                let model = self.without_signals(model);
                let free = model.parameters.iter().filter(|parameter| parameter.is_free());
                let fields =
                    free.map(|parameter| Field { is_optional: true, ..Field::new(&parameter.name, Type::F64) });
                plan.output(
                    "covariance",
                    Schema::from_iter([Field::new(PARAMETER, Type::Text)].into_iter().chain(fields)),
                );
            }
            // The categories name the columns.
            _ => plan.open_output("covariance", None),
        }
    }

    pub(super) fn covariance(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        let model = self.model(&fitted.setup)?;
        let mut positions = model.free();
        positions.sort_unstable();
        let name = |&position: &usize| match model.owner(position) {
            (parameter, _) if self.by.is_empty() || model.parameters[parameter].shared => {
                model.parameters[parameter].name.clone()
            }
            (parameter, category) => {
                format!("{}[{}]", model.parameters[parameter].name, spell_key(&self.by, &fitted.setup.keys[category]))
            }
        };
        let answer = |position: usize| match model.owner(position) {
            (parameter, _) if model.parameters[parameter].shared => fitted.fit.as_ref().ok(),
            (_, category) => fitted.answer(category).ok(),
        };
        let mut frame =
            Frame::new(positions.len()).with(PARAMETER, texts(positions.iter().map(|position| Some(name(position))))?);
        for &column in &positions {
            let element = |&row: &usize| Some(answer(column).and(answer(row))?.covariance[(row, column)]);
            frame.set(name(&column), Vec::from_iter(positions.iter().map(element)));
        }
        out.table("covariance", frame)
    }

    pub(super) fn plan_curves(&self, plan: &mut Plan<'_>) {
        let by = super::super::groups::plan_by(plan, super::INPUT, &self.by, "by");
        plan.whole(super::INPUT);
        let fixed = CURVES.into_iter().zip([Type::Text, Type::F64, Type::F64]).map(|(name, ty)| Field::new(name, ty));
        let components = self.components.keys().map(|name| Field { is_optional: true, ..Field::new(name, Type::F64) });
        plan.output("curves", Schema::from_iter(by.into_iter().chain(fixed).chain(components)));
    }

    pub(super) fn curves(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        let model = self.model(&fitted.setup)?;
        let mut categories = Vec::new();
        let mut observables = Vec::new();
        let mut columns = vec![Vec::new(); 2 + model.components.len()];
        // The curves would give a blinded parameter away.
        let shown = if self.has_blind_parameter() { 0 } else { model.categories };
        for category in 0..shown {
            let Ok(fit) = fitted.answer(category) else { continue };
            for (axis, observable) in model.observables.iter().enumerate() {
                let Curves { x, total, components } = Curves::new(&model, fit, category, axis);
                categories.resize(categories.len() + x.len(), category);
                observables.resize(categories.len(), observable.name.as_str());
                for (column, values) in columns.iter_mut().zip([x, total].into_iter().chain(components)) {
                    column.extend(values);
                }
            }
        }
        let mut frame = fitted.keys(&categories)?.with(CURVES[0], observables);
        for (name, values) in CURVES[1..].iter().copied().chain(self.components.keys().map(String::as_str)).zip(columns)
        {
            frame.set(name, values);
        }
        out.table("curves", frame)
    }
}
