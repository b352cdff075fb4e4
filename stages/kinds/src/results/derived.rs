//! The setting `derive`: quantities that are computed from a fit's parameters, with the gradients that give their errors.

use cutflow_api::prelude::*;
use cutflow_expr::{Formula, Order};
use indexmap::IndexMap;

use super::curves::plan_formula;

/// A fitted or a derived quantity.
#[derive(Clone)]
pub struct FitQuantity {
    pub name: String,
    pub value: f64,
    /// Its derivative by each of the fit's parameters.
    pub gradient: Vec<f64>,
}

impl FitQuantity {
    /// The parameter at this position of `values`.
    pub fn parameter(name: &str, position: usize, values: &[f64]) -> Self {
        let mut gradient = vec![0.0; values.len()];
        gradient[position] = 1.0;
        Self { name: name.to_owned(), value: values[position], gradient }
    }

    /// Evaluates `expr`, whose names are among `known`, and propagates their gradients.
    pub fn derived(name: &str, expr: &Expr, known: &[Self]) -> Result<Self> {
        let used: Vec<&Self> = known.iter().filter(|known| expr.columns().contains(&known.name.as_str())).collect();
        let names: Vec<&str> = used.iter().map(|used| used.name.as_str()).collect();
        let values: Vec<f64> = used.iter().map(|used| used.value).collect();
        let results = Formula::new(expr, &[], &names)?.at(Order::Gradient, &values);
        let mut gradient = vec![0.0; known.first().map_or(0, |known| known.gradient.len())];
        for (outer, used) in results[1..].iter().zip(used) {
            for (sum, &inner) in gradient.iter_mut().zip(&used.gradient) {
                if inner != 0.0 {
                    *sum += outer * inner;
                }
            }
        }
        Ok(Self { name: name.to_owned(), value: results[0], gradient })
    }
}

/// Checks `derive`. Each quantity may use `known` and those before it. `reserved` are the table's other columns.
pub fn plan(plan: &mut Plan<'_>, derive: &IndexMap<String, Expr>, known: &[&str], reserved: &[&str]) {
    let mut known = known.to_vec();
    for (name, expr) in derive {
        let at = format!("derive.{name}");
        plan_formula(plan, expr, &known, &at);
        plan_new_name(plan, name, &[&known, reserved].concat(), &at);
        known.push(name);
    }
}

/// A name for a column, which gets an `_error` beside it.
pub fn plan_new_name(plan: &mut Plan<'_>, name: &str, taken: &[&str], at: &str) {
    if taken.contains(&name) || name.ends_with("_error") {
        plan.mistakes.push(Mistake::new(at, format_args!("the name `{name}` is taken. Choose another")).at_key());
    }
}
