//! The step of `scan` that tests its working points for sculpting. Only this step reads the mass.

use cutflow_learn::sculpting::Bias;
use rayon::prelude::*;

use super::Scan;
use super::groups::Division;
use crate::learning::{inputs, sculpting};
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// Its state is the threshold of each group's working point, if that has one.
pub const STEP: Step<Scan> = Step { outputs: &["bias"], settings: &["mass"], plan, run };

fn plan(scan: &Scan, plan: &mut Plan<'_>) {
    let is_given = scan.mass.as_ref().is_some_and(|mass| mass.as_column() != Some("none"));
    plan.require(!is_given || !scan.scans_each_class(plan.schema("table")), "mass", "this needs one `class`");
    let Some(mass) = scan.mass(plan.schema("table")) else { return };
    plan.number("table", &mass, "mass");
    plan.require(scan.at.is_some(), "mass", "sculpting is tested at the working point, so give `at`");
    scan.plan_targets(plan);
    let mut keys = Schema::default();
    for key in &scan.by {
        if let Some(field) = plan.expression("table", key, "by") {
            keys.set(field);
        }
    }
    plan.output("bias", sculpting::table(Frame::empty(&keys), &[]).schema().clone());
}

fn run(scan: &Scan, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let table = task.table("table")?;
    let Some(mass) = scan.mass(table.schema()) else { return Ok(()) };
    let thresholds: Vec<Option<f64>> = task.state()?;
    let division = Division::new(table, None, &scan.by)?;
    let biases = inputs::collect_all(division.groups.par_iter().zip(thresholds).map(|(group, threshold)| {
        let Some(threshold) = threshold else { return Ok(None) };
        let rows = group.table.as_ref().map_or_else(|| table.clone(), |rows| table.take(rows));
        of_group(scan, &rows, &mass, threshold)
    }))?;
    sculpting::warn(&biases, "the working point", &mass.to_string(), out);
    out.table("bias", sculpting::table(division.keys, &biases))
}

fn of_group(scan: &Scan, rows: &Frame, mass: &Expr, threshold: f64) -> Result<Option<Bias>> {
    let target = &scan.targets(rows.schema())?[0];
    let mut labelled = target.classes(scan).label(rows)?;
    if let Some(expected) = scan.expected {
        expected.scale(&labelled.labels, &mut labelled.weights);
    }
    let values = labelled.table.evaluate_floats(&target.variable)?;
    let passes: Vec<bool> = values.iter().map(|&value| scan.keep.passes(value, threshold)).collect();
    Ok(sculpting::bias(&labelled, &labelled.table.evaluate_floats(mass)?, &passes))
}
