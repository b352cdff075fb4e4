//! The `weight` setting: a finite number for each row.

use std::borrow::Cow;

use cutflow_numeric::vectorised;

use cutflow_api::prelude::*;

/// Each row's weight, if there is one.
pub fn of<'a>(frame: &'a Frame, weight: Option<&Expr>) -> Result<Option<Cow<'a, [f64]>>> {
    let Some(weight) = weight else { return Ok(None) };
    let weights = frame.evaluate_floats(weight)?;
    check(weight, &weights)?;
    Ok(Some(weights))
}

/// Refuses values of `weight` that are infinite or NaN, which also stands for null.
pub fn check(weight: &Expr, values: &[f64]) -> Result<()> {
    let unusable = vectorised!(_ => values.iter().filter(|value| !value.is_finite()).count());
    ensure!(
        unusable == 0,
        "the weight `{weight}` is missing or not finite in {unusable} row(s). Cut those away in an earlier stage"
    );
    Ok(())
}
