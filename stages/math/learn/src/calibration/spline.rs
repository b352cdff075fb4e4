//! Fits the log odds of cells as straight pieces, with a penalty on their bends that Akaike's criterion chooses.

use cutflow_stats::Matrix;

/// The least distance between two knots, in Gaussian ranks.
const KNOT_SPACING: f64 = 0.15;
/// The penalties on bends that are tried, from a straight line down.
const STIFFNESSES: [f64; 7] = [1e4, 300.0, 30.0, 10.0, 3.0, 1.0, 0.3];
/// A slight penalty on the slope, which keeps it finite where the classes do not overlap.
const SLOPE_PENALTY: f64 = 0.005;
/// Every piece slopes at least this much, so rows keep their order.
const LEAST_SLOPE: f64 = 0.001;
const MOST_STEPS: usize = 60;
const MOST_HALVINGS: usize = 30;
/// Newton's method ends when a step gains less log likelihood than this.
const TOLERANCE: f64 = 1e-4;

/// Rows with nearly the same value.
pub struct Cell {
    pub value: f64,
    pub rank: f64,
    /// Of the background and of the signal. Neither is negative.
    pub weights: [f64; 2],
}

pub struct Spline {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// The effective number of free parameters.
    pub parameters: f64,
}

struct Problem<'a> {
    cells: &'a [Cell],
    /// For each cell, the knot before it, and how far it lies on the way to the next.
    places: Vec<(usize, f64)>,
    /// The length of each piece, in ranks.
    lengths: Vec<f64>,
    /// +1 if the log odds rise, and -1 if they fall.
    direction: f64,
    /// The penalty on a slope in the wrong direction.
    wall: f64,
}

/// Minus a log likelihood, with its derivatives by the knots' heights.
struct Cost {
    value: f64,
    gradient: Vec<f64>,
    hessian: Matrix,
}

impl Spline {
    /// There are at least two cells, in rising order.
    pub fn fit(cells: &[Cell], is_rising: bool) -> Self {
        let knots = knots(cells);
        let x: Vec<f64> = knots.iter().map(|knot| knot.value).collect();
        let place = |cell: &Cell| {
            let knot = x[1..x.len() - 1].partition_point(|&knot| knot <= cell.value);
            (knot, (cell.value - x[knot]) / (x[knot + 1] - x[knot]))
        };
        let totals = [0, 1].map(|class| cells.iter().map(|cell| cell.weights[class]).sum::<f64>());
        let problem = Problem {
            cells,
            places: cells.iter().map(place).collect(),
            lengths: knots.windows(2).map(|pair| pair[1].rank - pair[0].rank).collect(),
            direction: if is_rising { 1.0 } else { -1.0 },
            wall: 10.0 * (totals[0] + totals[1]),
        };

        let mut heights = vec![libm::log(totals[1] / totals[0]); x.len()];
        let mut best = Self { x, y: heights.clone(), parameters: 1.0 };
        let mut lowest = f64::INFINITY;
        for stiffness in STIFFNESSES {
            problem.minimise(&mut heights, stiffness);
            let Some(parameters) = problem.free_parameters(&heights, stiffness) else { continue };
            let criterion = problem.misfit(&heights).value + parameters;
            if criterion < lowest {
                lowest = criterion;
                best.y.clone_from(&heights);
                best.parameters = parameters;
            }
        }
        // The wall gives a little.
        for (piece, length) in problem.lengths.iter().enumerate() {
            let rise = problem.direction * (best.y[piece + 1] - best.y[piece]);
            best.y[piece + 1] += problem.direction * (LEAST_SLOPE * length - rise).max(0.0);
        }
        best
    }
}

/// The first cell, the last, and some between them.
fn knots(cells: &[Cell]) -> Vec<&Cell> {
    let last = &cells[cells.len() - 1];
    let mut knots = vec![&cells[0]];
    for cell in &cells[1..] {
        if cell.rank - knots[knots.len() - 1].rank >= KNOT_SPACING && last.rank - cell.rank >= KNOT_SPACING {
            knots.push(cell);
        }
    }
    knots.push(last);
    knots
}

impl Problem<'_> {
    fn misfit(&self, heights: &[f64]) -> Cost {
        let mut cost = Cost { value: 0.0, gradient: vec![0.0; heights.len()], hessian: Matrix::zeros(heights.len()) };
        for (cell, &(knot, along)) in self.cells.iter().zip(&self.places) {
            let [background, signal] = cell.weights;
            let log_odds = (1.0 - along) * heights[knot] + along * heights[knot + 1];
            let probability = 1.0 / (1.0 + libm::exp(-log_odds));
            let all = signal + background;
            cost.value += all * (log_odds.max(0.0) + libm::log1p(libm::exp(-log_odds.abs()))) - signal * log_odds;
            let curvature = all * probability * (1.0 - probability);
            cost.add_derivatives(knot, &[1.0 - along, along], all * probability - signal, curvature);
        }
        cost
    }

    fn penalised(&self, heights: &[f64], stiffness: f64) -> Cost {
        let mut cost = self.misfit(heights);
        for (piece, &length) in self.lengths.iter().enumerate() {
            let slope = [-1.0 / length, 1.0 / length];
            cost.add_square(heights, piece, &slope, SLOPE_PENALTY * length);
            if self.direction * (heights[piece + 1] - heights[piece]) < 0.0 {
                cost.add_square(heights, piece, &slope, self.wall * length);
            }
            if let Some(&next) = self.lengths.get(piece + 1) {
                let bend = [1.0 / length, -1.0 / length - 1.0 / next, 1.0 / next];
                cost.add_square(heights, piece, &bend, 2.0 * stiffness / (length + next));
            }
        }
        cost
    }

    /// Newton's method. The cost is convex, so a step that is short enough always lowers it.
    fn minimise(&self, heights: &mut Vec<f64>, stiffness: f64) {
        let all = Vec::from_iter(0..heights.len());
        let mut cost = self.penalised(heights, stiffness);
        for _ in 0..MOST_STEPS {
            let Some(factor) = cost.hessian.cholesky(&all, |knot| 1e-10 * cost.hessian[(knot, knot)]) else { return };
            let step = factor.solve(cost.gradient.clone());
            if step.iter().zip(&cost.gradient).map(|(step, slope)| step * slope).sum::<f64>() < TOLERANCE {
                return;
            }
            let mut share = 1.0;
            for _ in 0..MOST_HALVINGS {
                let moved: Vec<f64> = heights.iter().zip(&step).map(|(height, step)| height - share * step).collect();
                let tried = self.penalised(&moved, stiffness);
                if tried.value < cost.value {
                    *heights = moved;
                    cost = tried;
                    break;
                }
                share *= 0.5;
            }
        }
    }

    /// The trace of the matrix that takes the data to the fit.
    fn free_parameters(&self, heights: &[f64], stiffness: f64) -> Option<f64> {
        let all = Vec::from_iter(0..heights.len());
        let factor = self.penalised(heights, stiffness).hessian.cholesky(&all, |_| 0.0)?;
        let information = self.misfit(heights).hessian;
        let diagonal =
            |&knot: &usize| factor.solve(all.iter().map(|&other| information[(other, knot)]).collect())[knot];
        Some(all.iter().map(diagonal).sum())
    }
}

impl Cost {
    /// For a term that depends on the heights from `first` on, through their sum with these `factors`.
    fn add_derivatives(&mut self, first: usize, factors: &[f64], slope: f64, curvature: f64) {
        for (i, one) in factors.iter().enumerate() {
            self.gradient[first + i] += slope * one;
            for (j, other) in factors.iter().enumerate() {
                self.hessian[(first + i, first + j)] += curvature * one * other;
            }
        }
    }

    fn add_square(&mut self, heights: &[f64], first: usize, factors: &[f64], strength: f64) {
        let sum: f64 = factors.iter().zip(&heights[first..]).map(|(factor, height)| factor * height).sum();
        self.value += 0.5 * strength * sum * sum;
        self.add_derivatives(first, factors, strength * sum, strength);
    }
}
