//! The test for sculpting that `scan`, `optimise_cuts` and `train` share: its mass, its table and its warning.

use cutflow_learn::sculpting::{Bias, Selection};

use super::classes::{Classes, Labelled};
use super::inputs::nullable;
use cutflow_api::prelude::*;

pub const BIAS: Port = Port::table(
    "bias",
    "With a `mass`: the peak's window from `mass_low` to `mass_high`, the selected `signal`, and the `spurious` signal \
     that the selection makes of background, each with `_error`. They are null without a peak between two sidebands.",
)
.optional();

/// The mass that a selection must not sculpt. One that is cut on by design, among `variables`, is tested only if `given`.
pub fn mass<'a>(
    given: Option<&Expr>,
    classes: Classes<'_>,
    schema: &Schema,
    variables: impl IntoIterator<Item = &'a Expr>,
) -> Option<Expr> {
    if let Some(given) = given {
        return (given.as_column() != Some("none")).then(|| given.clone());
    }
    if let Some(sidebands) = classes.sidebands {
        return Some(sidebands.column.clone());
    }
    let is_cut_on = variables.into_iter().any(|variable| variable.columns().contains(&"mass"));
    let is_number = schema.get("mass").is_some_and(|field| field.ty.is_number());
    (is_number && !is_cut_on).then(|| Expr::column("mass"))
}

pub fn bias(labelled: &Labelled<'_>, masses: &[f64], passes: &[bool]) -> Option<Bias> {
    let off_peak = labelled.mixture.as_ref().map(|mixture| &mixture.off_peak[..]);
    Selection { masses, labels: &labelled.labels, weights: labelled.weights.as_deref(), passes, off_peak }.bias()
}

/// Warns of the largest bias among those that matter. `selection` is the subject of the sentence.
pub fn warn(biases: &[Option<Bias>], selection: &str, mass: &str, out: &mut dyn Sink) {
    let harmful: Vec<&Bias> = biases.iter().flatten().filter(|bias| bias.matters()).collect();
    let in_errors = |bias: &Bias| bias.spurious.value.abs() / bias.signal.error;
    let Some(worst) = harmful.iter().max_by(|a, b| in_errors(a).total_cmp(&in_errors(b))) else { return };
    let place = match biases.len() {
        1 => String::new(),
        groups => format!(" in {} of {groups} groups", harmful.len()),
    };
    let shape = if worst.spurious.value > 0.0 { "bump" } else { "dip" };
    let percent = 100.0 / worst.signal.value.abs();
    out.warn(format!(
        "{selection} sculpts `{mass}`{place}: a {shape} in the background under the peak biases the yield by \
         {:+.2}% ± {:.2}%, where its statistical error is {:.2}%",
        percent * worst.spurious.value,
        percent * worst.spurious.error,
        percent * worst.signal.error,
    ));
}

/// Adds the columns of [`BIAS`] to `keys`, which has a row for each of the `biases`.
pub fn table(keys: Frame, biases: &[Option<Bias>]) -> Frame {
    let column = |of: fn(&Bias) -> f64| nullable(biases.iter().map(|bias| bias.as_ref().map_or(f64::NAN, of)));
    keys.with("mass_low", column(|bias| bias.window[0]))
        .with("mass_high", column(|bias| bias.window[1]))
        .with("signal", column(|bias| bias.signal.value))
        .with("signal_error", column(|bias| bias.signal.error))
        .with("spurious", column(|bias| bias.spurious.value))
        .with("spurious_error", column(|bias| bias.spurious.error))
}
