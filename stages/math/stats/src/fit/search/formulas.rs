//! Starting values for the parameters of formulas, of which nothing is known.

use crate::fit::model::{Model, Role};

/// Tries the values that such numbers usually have for each parameter of a formula that has no start, and keeps those
/// that cost least.
pub fn try_formulas(model: &Model, observable: usize, values: &mut [f64], cost: impl Fn(&[f64]) -> f64) {
    let is_open = |&index: &usize| {
        let parameter = &model.parameters[index];
        matches!(model.role(index), Role::Formula { observable: own, .. } if own == observable)
            && parameter.is_free()
            && parameter.start.is_none()
            && parameter.constraint.is_none()
    };
    let open: Vec<usize> = (0..model.parameters.len()).filter(is_open).collect();
    if open.is_empty() {
        return;
    }
    let [low, high] = model.observables[observable].range;
    let length = high - low;
    let usual = [0.0, 1.0, -1.0, 2.0, -3.0 / length, 3.0 / length, 0.1 * length, length, low, 0.5 * (low + high), high];
    let set = |values: &mut [f64], parameter: usize, value: f64| {
        let [least, most] = model.parameters[parameter].bounds;
        values[model.positions(parameter)].fill(value.max(least.unwrap_or(value)).min(most.unwrap_or(f64::INFINITY)));
        model.resolve(values);
    };
    let mut least = cost(values);
    // Several may have to change at once before the formula is finite.
    let zeros_and_ones = (0..1_usize << open.len().min(8))
        .map(|bits| Vec::from_iter((0..open.len()).map(|i| ((bits >> (i % 8)) & 1) as f64)));
    for start in zeros_and_ones.chain(usual.map(|value| vec![value; open.len()])) {
        if least.is_finite() {
            break;
        }
        for (&parameter, value) in open.iter().zip(start) {
            set(values, parameter, value);
        }
        least = cost(values);
    }
    if !least.is_finite() {
        for &parameter in &open {
            set(values, parameter, 1.0);
        }
    }
    for &parameter in open.iter().chain(&open) {
        let mut best = values[model.position(parameter, 0)];
        for value in usual {
            set(values, parameter, value);
            let here = cost(values);
            // A factor before the whole formula gains only rounding.
            if here < least - 1e-6 {
                least = here;
                best = value;
            }
        }
        set(values, parameter, best);
    }
}
