//! Classes that a label names, by text or by integers, and the columns of their scores.

use cutflow_learn::{NamedClasses, check_finite};
use indexmap::IndexSet;

use cutflow_api::prelude::*;

pub const MAX_CLASSES: usize = 64;
/// A minus sign in the name of a column would need quoting in every expression.
const MINUS: &str = "minus_";

pub fn is_background(name: &str) -> bool {
    ["background", "bkg", "0"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The column of one class's score.
pub fn column(score: &str, class: &str) -> String {
    format!("{score}_{class}")
}

/// The integer that a class is named after, if any. `-211` and `minus_211` are the same.
pub fn number(class: &str) -> Option<i64> {
    class.replacen(MINUS, "-", 1).parse().ok()
}

pub fn of_number(number: i64) -> String {
    number.to_string().replace('-', MINUS)
}

/// The names of the `listed` values of a label of this type.
pub fn names(listed: &[String], label: &Type) -> Vec<String> {
    let name = |class: &String| match number(class) {
        Some(number) if *label != Type::Text => of_number(number),
        _ => class.clone(),
    };
    listed.iter().map(name).collect()
}

/// The classes that are `listed`, or else those that the rows have. `None` if the label only tells signal from background.
pub fn classes(frame: &Frame, label: &Expr, listed: &[String]) -> Result<Option<NamedClasses>> {
    let column = frame.evaluate(label)?;
    if *column.ty() == Type::Bool {
        return Ok(None);
    }
    let listed = names(listed, column.ty());
    if let Some(texts) = column.texts() {
        if let Some(row) = column.valid().and_then(|valid| valid.iter().position(|&valid| !valid)) {
            bail!(
                "the label `{label}` is null in {} rows, first in row {row}; cut those rows first",
                column.null_count()
            );
        }
        return numbered(label, &texts, str::to_owned, listed).map(Some);
    }
    let values = column.floats()?;
    check_finite(&label.to_string(), &values)?;
    if listed.is_empty() && values.iter().all(|value| [1.0, 0.0, -1.0].contains(value)) {
        return Ok(None);
    }
    let integers: Vec<i64> = values.iter().map(|&value| value as i64).collect();
    if let Some(row) = (0..values.len()).find(|&row| integers[row] as f64 != values[row]) {
        bail!("the label `{label}` is {} in row {row}, but must be true or false, an integer or a text", values[row]);
    }
    numbered(label, &integers, of_number, listed).map(Some)
}

/// Unless `names` are given, the background comes first and the others in rising order, so the order of the rows plays no part.
fn numbered<T: Copy + Ord + std::hash::Hash>(
    label: &Expr,
    values: &[T],
    name: fn(T) -> String,
    mut names: Vec<String>,
) -> Result<NamedClasses> {
    let mut distinct: IndexSet<T, foldhash::fast::FixedState> = IndexSet::default();
    let mut of_rows = Vec::with_capacity(values.len());
    for &value in values {
        let (place, _) = distinct.insert_full(value);
        ensure!(
            place < MAX_CLASSES,
            "the label `{label}` has more than {MAX_CLASSES} values, which are too many classes"
        );
        of_rows.push(place as u8);
    }
    if names.is_empty() {
        let mut sorted = Vec::from_iter(distinct.iter().copied());
        sorted.sort_by_cached_key(|&value| (!is_background(&name(value)), value));
        names = sorted.into_iter().map(name).collect();
    }
    let mut places = Vec::new();
    for found in distinct.into_iter().map(name) {
        let place = names.iter().position(|known| *known == found);
        places.push(
            place.with_context(|| format!("the label `{label}` has the class `{found}`, which is not in `classes`"))?
                as u8,
        );
    }
    for class in &mut of_rows {
        *class = places[usize::from(*class)];
    }
    Ok(NamedClasses { names, of_rows })
}
