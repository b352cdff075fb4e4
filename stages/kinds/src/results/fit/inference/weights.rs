//! The output `weights` of `fit` and `fit_mass`: the input, with an sWeight for each component.

use cutflow_api::prelude::*;
use cutflow_stats::fit::{Method, Model, SWeights, Sample};

use crate::results::fit::data::{DataSettings, INPUT};
use crate::results::fit::outcome::Fitted;
use crate::results::fit::{Fit, histograms};
use crate::results::groups;

/// What `blind` keeps out of the weights.
#[derive(Default)]
pub struct Withheld {
    /// The rows in this part of this observable are left out.
    region: Option<(usize, [f64; 2])>,
    is_all: bool,
}

fn column(component: &str) -> String {
    format!("sweight_{component}")
}

pub fn plan<'a>(plan: &mut Plan<'_>, source: &DataSettings, components: impl IntoIterator<Item = &'a str>) {
    if histograms::is_meant(source, plan) {
        return plan.mistake("", "sWeights need rows, and the input is a histogram");
    }
    source.plan_rows(plan);
    groups::plan_by(plan, INPUT, source.by, "by");
    plan.whole(INPUT);
    let fitted_columns =
        Vec::from_iter(source.observables.iter().filter_map(|asked| asked.expr.as_column()).map(str::to_owned));
    let mut schema = plan.schema(INPUT).clone();
    for component in components {
        schema.set(Field { fitted_columns: fitted_columns.clone(), ..Field::new(column(component), Type::F64) });
    }
    plan.passed_output("weights", schema);
}

pub fn run(
    task: &Task,
    source: &DataSettings,
    model: &Model,
    fitted: &Fitted,
    withheld: Withheld,
    out: &mut dyn Sink,
) -> Result<()> {
    let frame = task.table(INPUT)?;
    let all = source.columns(frame)?;
    let mut category_of = vec![0; frame.rows()];
    let mut methods = Vec::new();
    for (category, (_, rows)) in source.categories(frame)?.into_iter().enumerate() {
        for &row in rows.iter().flatten() {
            category_of[row as usize] = category as u32;
        }
        // They divide by the density, which in a subtracted spectrum passes through zero.
        let fit = fitted.answer(category).ok().filter(|fit| fit.method != Method::LeastSquares && !withheld.is_all);
        methods.push(fit.and_then(|fit| {
            let taken = rows.map(|rows| all.take(&rows));
            let sample = Sample::Rows(taken.as_ref().unwrap_or(&all).inside(&model.observables));
            Some((fit, SWeights::new(model, &fit.values, category, &sample)?))
        }));
    }
    if withheld.is_all {
        out.warn("the sWeights are all zero, since they would give a blinded parameter away".to_owned());
    } else if methods.iter().any(Option::is_none) && frame.rows() > 0 {
        out.warn("the sWeights are zero where the fit has no answer or its spectrum is subtracted".to_owned());
    }

    let weights_of = |rows: &[u32]| {
        let mut columns = vec![vec![0.0; rows.len()]; model.components.len()];
        for (category, method) in methods.iter().enumerate() {
            let Some((fit, sweights)) = method else { continue };
            let places =
                Vec::from_iter((0..rows.len()).filter(|&place| category_of[rows[place] as usize] == category as u32));
            let taken = all.take(&Vec::from_iter(places.iter().map(|&place| rows[place])));
            let found = sweights.of(model, &fit.values, category, &taken.slices(), taken.weights.as_deref());
            for (column, found) in columns.iter_mut().zip(found) {
                for (&place, weight) in places.iter().zip(found) {
                    column[place] = weight;
                }
            }
        }
        let mut added = Frame::new(rows.len());
        for (component, weights) in model.components.iter().zip(columns) {
            added.set(column(&component.name), weights);
        }
        added
    };
    let Some((axis, [low, high])) = withheld.region else {
        return out
            .pass_in_parts("weights", frame.rows(), |rows| weights_of(&Vec::from_iter(rows.map(|row| row as u32))));
    };
    let x = &all.values[axis];
    let open = Vec::from_iter((0..frame.rows()).filter(|&row| !(low < x[row] && x[row] < high)).map(|row| row as u32));
    let added = weights_of(&open);
    out.pass("weights", Some(open), added)
}

impl Fit {
    pub(in crate::results::fit) fn plan_sweights(&self, planned: &mut Plan<'_>) {
        plan(planned, &self.source(planned.schema(INPUT)), self.components.keys().map(String::as_str));
    }

    pub(in crate::results::fit) fn sweights(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let fitted: Fitted = task.state()?;
        let region =
            self.blind_region().and_then(|(name, region)| Some((self.observables.get_index_of(name)?, region)));
        let withheld = Withheld { region, is_all: self.has_blind_parameter() };
        run(task, &self.source(task.table(INPUT)?.schema()), &self.model(&fitted.setup)?, &fitted, withheld, out)
    }
}
