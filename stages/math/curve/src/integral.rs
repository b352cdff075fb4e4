//! The integral of a curve with its gradient, over a range that may be infinite.

use cutflow_expr::Order;

use super::{Curve, Positions};

/// Where the points lie, the range starts as this many panels, so that a narrow peak is not missed.
const INNER_PANELS: usize = 64;
/// Beyond the points, each panel is this much longer than the last.
const GROWTH: f64 = 1.5;
const MAX_OUTER_PANELS: usize = 200;
const MAX_HALVINGS: usize = 4000;
/// As a share of the integral of the absolute value.
const TOLERANCE: f64 = 1e-9;
/// A tail may end in 0 times infinity, as a blast wave does, once it has fallen to this share.
const FADED: f64 = 1e-6;

/// The integral and then its derivative by each parameter, or `None` if it does not converge or an end is NaN. `reach`
/// is the range of the points that were fitted.
pub fn integral(curve: &Curve, parameters: &[f64], range: [f64; 2], reach: [f64; 2]) -> Option<Vec<f64>> {
    if range.iter().any(|end| end.is_nan()) {
        return None;
    }
    let mut sum = Sum { curve, parameters, total: vec![0.0; 1 + parameters.len()], size: 0.0, halvings: 0 };
    let [low, high] = reach.map(|x| x.clamp(range[0], range[1]));
    if low < high {
        let edge = |i: usize| low + (high - low) * i as f64 / INNER_PANELS as f64;
        let panels: Vec<Panel> = (0..INNER_PANELS).map(|i| sum.panel(edge(i), edge(i + 1))).collect();
        sum.add(panels)?;
    }
    let length = if reach[0] < reach[1] { reach[1] - reach[0] } else { reach[0].abs().max(1.0) };
    sum.add_tail(low, range[0], -length / 16.0)?;
    sum.add_tail(high, range[1], length / 16.0)?;
    Some(sum.total)
}

struct Panel {
    low: f64,
    high: f64,
    integrals: Vec<f64>,
}

struct Sum<'a> {
    curve: &'a Curve,
    parameters: &'a [f64],
    total: Vec<f64>,
    /// The sum of the panels' absolute values.
    size: f64,
    halvings: usize,
}

impl Sum<'_> {
    fn panel(&self, low: f64, high: f64) -> Panel {
        let means =
            self.curve.evaluate(Order::Gradient, Positions::Across { low: &[low], high: &[high] }, self.parameters);
        Panel { low, high, integrals: means.iter().map(|mean| mean * (high - low)).collect() }
    }

    /// Halves each panel until that changes nothing.
    fn add(&mut self, mut panels: Vec<Panel>) -> Option<()> {
        self.size += panels.iter().map(|panel| panel.integrals[0].abs()).sum::<f64>();
        while let Some(whole) = panels.pop() {
            self.halvings += 1;
            if self.halvings > MAX_HALVINGS || !whole.integrals[0].is_finite() {
                return None;
            }
            let middle = 0.5 * (whole.low + whole.high);
            let halves = [self.panel(whole.low, middle), self.panel(middle, whole.high)];
            let change = halves[0].integrals[0] + halves[1].integrals[0] - whole.integrals[0];
            if change.abs() <= TOLERANCE * self.size {
                for (i, total) in self.total.iter_mut().enumerate() {
                    *total += halves[0].integrals[i] + halves[1].integrals[i];
                }
            } else {
                panels.extend(halves);
            }
        }
        Some(())
    }

    /// From `start` to `end`, with a first panel of the length and the direction of `step`.
    fn add_tail(&mut self, mut start: f64, end: f64, mut step: f64) -> Option<()> {
        let mut last = f64::INFINITY;
        for _ in 0..MAX_OUTER_PANELS {
            if start == end {
                return Some(());
            }
            let next = if step.abs() < (end - start).abs() { start + step } else { end };
            let panel = self.panel(start.min(next), start.max(next));
            let added = panel.integrals[0].abs();
            if added.is_nan() && last < FADED * self.size {
                return Some(());
            }
            self.add(vec![panel])?;
            if end.is_infinite() && added.max(last) < TOLERANCE * self.size {
                return Some(());
            }
            last = added;
            start = next;
            step *= GROWTH;
        }
        (self.size == 0.0).then_some(())
    }
}
