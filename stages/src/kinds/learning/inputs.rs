//! Reads the labels, weights, features and event ids that the learning kinds share.

use std::borrow::Cow;

use cutflow_learn::{Sample, check_finite};
use rayon::prelude::*;

use crate::events::{draw_by_event, draw_by_values};
use crate::prelude::*;

pub fn default_label() -> Expr {
    Expr::column("label")
}

pub fn plan_classes(plan: &mut Plan<'_>, label: &Expr, weight: Option<&Expr>) {
    plan.number("table", label, "label");
    weight.map(|weight| plan.number("table", weight, "weight"));
}

/// Declares features, each with the path of its setting. Gives the columns that they use.
pub fn plan_features(plan: &mut Plan<'_>, features: &[(String, &Expr)], label: &Expr) -> Vec<String> {
    let mut columns: Vec<String> = Vec::new();
    for (index, (at, feature)) in features.iter().enumerate() {
        let text = feature.to_string();
        plan.number("table", feature, at);
        plan.require(
            features[..index].iter().all(|other| other.1.to_string() != text),
            at,
            format_args!("`{text}` is listed twice"),
        );
        for column in feature.columns() {
            plan.require(
                label.as_column() != Some(column),
                at,
                format_args!("`{column}` is the label, so it cannot be an input"),
            );
            if !columns.iter().any(|known| known == column) {
                columns.push(column.to_owned());
            }
        }
    }
    columns
}

pub fn labels(frame: &Frame, label: &Expr) -> Result<Vec<bool>> {
    let column = frame.evaluate(label)?;
    if let Some(labels) = column.bools().filter(|_| column.null_count() == 0) {
        return Ok(labels);
    }
    let values = column.floats()?;
    check_finite(&label.to_string(), &values)?;
    if let Some(row) = values.iter().position(|value| ![1.0, 0.0, -1.0].contains(value)) {
        bail!("the label `{label}` is {} in row {row}, but must be true or 1, or else false, 0 or -1", values[row]);
    }
    Ok(values.iter().map(|&value| value > 0.0).collect())
}

pub fn weights<'a>(frame: &'a Frame, weight: Option<&Expr>) -> Result<Option<Cow<'a, [f64]>>> {
    let Some(weight) = weight else { return Ok(None) };
    let weights = frame.evaluate_floats(weight)?;
    check_finite(&weight.to_string(), &weights)?;
    Ok(Some(weights))
}

/// A hash of each row's event id, or with no `id` of its values in `columns`.
pub fn event_hashes(frame: &Frame, id: &[String], columns: impl FnOnce() -> Vec<Column>) -> Result<Vec<u64>> {
    let draws = if id.is_empty() { draw_by_values(frame.rows(), &columns(), 0) } else { draw_by_event(frame, id, 0) };
    Ok(draws?.into_iter().map(f64::to_bits).collect())
}

/// Features as columns of f64, so that their hash does not depend on how a file stores them.
pub fn as_columns(features: &[impl AsRef<[f64]>]) -> Vec<Column> {
    features.iter().map(|values| values.as_ref().to_vec().into()).collect()
}

/// With `id` absent, events play no part, and each row is its own.
pub fn sample(
    frame: &Frame,
    features: &[Expr],
    label: &Expr,
    weight: Option<&Expr>,
    id: Option<&[String]>,
) -> Result<Sample> {
    let weights = weights(frame, weight)?.map_or_else(|| vec![1.0; frame.rows()], Cow::into_owned);
    sample_with(frame, features, labels(frame, label)?, weights, id)
}

pub fn sample_with(
    frame: &Frame,
    features: &[Expr],
    labels: Vec<bool>,
    weights: Vec<f64>,
    id: Option<&[String]>,
) -> Result<Sample> {
    let features: Vec<Result<_>> =
        features.par_iter().map(|feature| Ok(frame.evaluate_floats(feature)?.into_owned())).collect();
    let features = features.into_iter().collect::<Result<Vec<_>>>()?;
    let events = match id {
        Some(id) => event_hashes(frame, id, || as_columns(&features))?,
        None => (0..frame.rows() as u64).collect(),
    };
    Ok(Sample { features, labels, weights, events })
}

/// A column with null for NaN.
pub fn nullable(values: impl IntoIterator<Item = f64>) -> Vec<Option<f64>> {
    values.into_iter().map(|value| Some(value).filter(|value| !value.is_nan())).collect()
}
