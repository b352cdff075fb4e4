//! Reads the features and event ids that the learning kinds share.

use std::borrow::Cow;
use std::collections::BTreeSet;

use cutflow_learn::Missing;
use rayon::prelude::*;

use cutflow_api::events::{draw_by_event, draw_by_values};
use cutflow_api::prelude::*;

/// Rows are hashed this many at a time, which keeps them in the processor's cache.
const HASHED_ROWS: usize = 8192;

/// Declares features, each with the path of its setting. Gives the columns that they use.
pub fn plan_features(plan: &mut Plan<'_>, features: &[(String, &Expr)], label: &Expr) -> Vec<String> {
    let mut columns: Vec<String> = Vec::new();
    for (index, (at, feature)) in features.iter().enumerate() {
        let text = feature.to_string();
        plan.number("table", feature, at);
        plan.require(
            features[..index].iter().all(|(_, other)| other.to_string() != text),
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

/// Whether a condition is known to hold in each row.
pub fn holds(frame: &Frame, condition: &Expr) -> Result<Vec<bool>> {
    Ok(frame.test(condition)?.iter().map(|&truth| truth == Truth::True).collect())
}

pub fn features<'a>(frame: &'a Frame, features: &[Expr]) -> Result<Vec<Cow<'a, [f64]>>> {
    collect_all(features.par_iter().map(|feature| frame.evaluate_floats(feature)))
}

/// As [`features`], with NaN for each sentinel. An expression is missing too if a column that it uses has one.
pub fn features_with_gaps<'a>(frame: &'a Frame, exprs: &[Expr], missing: &Missing) -> Result<Vec<Cow<'a, [f64]>>> {
    if !missing.has_sentinels() {
        return features(frame, exprs);
    }
    let computed = exprs.iter().filter(|feature| feature.as_column().is_none());
    let used: BTreeSet<&str> = computed.flat_map(Expr::columns).collect();
    let mut marked = frame.clone();
    for (field, column) in frame.columns().filter(|(field, _)| field.ty.is_number() && used.contains(&*field.name)) {
        let mut valid = column.valid().unwrap_or_else(|| vec![true; column.len()]);
        for (valid, &value) in valid.iter_mut().zip(column.floats()?.iter()) {
            *valid &= !missing.is_sentinel(value);
        }
        marked.set(&field.name, column.clone().with_valid(&valid));
    }
    collect_all(exprs.par_iter().map(|feature| {
        let mut values = match feature.as_column() {
            Some(_) => frame.evaluate_floats(feature)?,
            None => marked.evaluate_floats(feature)?.into_owned().into(),
        };
        missing.mark(&mut values);
        Ok(values)
    }))
}

/// Collects work that is done side by side. Of several errors it gives the first, whichever thread was quickest.
pub fn collect_all<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// A hash of each row's event id, which has the columns `form`. With none, the `features` stand for it in this `order`.
/// They are taken as f64, so that the hash does not depend on how a file stores them.
pub fn event_hashes(frame: &Frame, form: &[String], features: &[Cow<'_, [f64]>], order: &[usize]) -> Result<Vec<u64>> {
    let ids = frame.select(form)?;
    let mut hashes = vec![0; frame.rows()];
    collect_all(hashes.par_chunks_mut(HASHED_ROWS).enumerate().map(|(chunk, hashes)| {
        let rows = chunk * HASHED_ROWS..chunk * HASHED_ROWS + hashes.len();
        let draws = if form.is_empty() {
            let columns: Vec<Column> =
                order.iter().map(|&place| features[place][rows.clone()].to_vec().into()).collect();
            draw_by_values(rows.len(), &columns, 0)?
        } else {
            draw_by_event(&ids.slice(rows), form, 0)?
        };
        for (hash, draw) in hashes.iter_mut().zip(draws) {
            *hash = draw.to_bits();
        }
        Ok(())
    }))?;
    Ok(hashes)
}

/// A column with null for NaN.
pub fn nullable(values: impl IntoIterator<Item = f64>) -> Vec<Option<f64>> {
    values.into_iter().map(|value| Some(value).filter(|value| !value.is_nan())).collect()
}
