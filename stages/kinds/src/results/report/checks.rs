//! The checks as the report lists them: the worst first, each with the cells that are at fault.

use cutflow_api::prelude::*;
use cutflow_api::{AboutCheck, Difference, Unmet};
use cutflow_figure::escape;
use cutflow_table::display::Cell;
use minijinja::{Value, context};

use super::super::look::tidy;
use super::page::html;
use super::tables::cell_html;

const MAX_CELLS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Failed,
    /// It is not enforced.
    Differs,
    Passed,
}

fn outcome(check: &AboutCheck) -> Outcome {
    match (check.verdict.passed, check.verdict.enforced) {
        (true, _) => Outcome::Passed,
        (false, true) => Outcome::Failed,
        (false, false) => Outcome::Differs,
    }
}

pub fn all(checks: &[AboutCheck]) -> Vec<Value> {
    let mut checks = Vec::from_iter(checks);
    checks.sort_by_key(|check| outcome(check));
    let shown = |check: &AboutCheck| {
        context! {
            name => check.verdict.name,
            outcome => outcome(check),
            summary => with_code(&tidy(&check.verdict.summary)),
            moved => moved(&check.differences, check.moved),
            unmet => Vec::from_iter(check.unmet.iter().map(unmet)),
        }
    };
    checks.into_iter().map(shown).collect()
}

/// Text in which backticks enclose code.
fn with_code(text: &str) -> Value {
    let mut markup = String::new();
    for (position, piece) in text.split('`').enumerate() {
        markup += &if position % 2 == 0 { escape(piece) } else { format!("<code>{}</code>", escape(piece)) };
    }
    html(markup)
}

/// Rounded, with every digit under the pointer.
fn number(value: &Scalar) -> Value {
    let text = html(cell_html(&Cell::of(value.clone(), None)));
    context! { text, exact => value.to_string() }
}

/// The first of `total` cells that moved.
pub fn moved(differences: &[Difference], total: usize) -> Value {
    let mut cells = Vec::new();
    for Difference { row, column, old, new, tolerance } in differences.iter().take(MAX_CELLS) {
        let change = match (old, new, old.as_float().zip(new.as_float())) {
            (Scalar::Int(old), Scalar::Int(new), _) => Scalar::Int(new - old),
            (_, _, Some((old, new))) => Scalar::Float(new - old),
            _ => Scalar::Null,
        };
        let tolerance = tolerance.map_or(Scalar::Text("exact".to_owned()), Scalar::Float);
        cells
            .push(context! { row, column, values => [old, new, &change].map(number), tolerance => number(&tolerance) });
    }
    context! { total, cells }
}

fn unmet(Unmet { condition, columns, rows }: &Unmet) -> Value {
    let row =
        |(row, cells): &(usize, Vec<Scalar>)| context! { row, values => Vec::from_iter(cells.iter().map(number)) };
    context! { condition, columns, rows => Vec::from_iter(rows.iter().map(row)) }
}
