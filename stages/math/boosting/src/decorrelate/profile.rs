//! Some value of the background's rows, in cells of the mass.

use super::cells::Cells;
use super::smoother::Smoother;
use crate::classes::Class;

/// The least rows in a cell.
const CELL_ROWS: usize = 100;
/// No width is a smaller share of the largest.
const LEAST_WIDTH: f64 = 0.05;

/// A row of background.
#[derive(Clone, Copy)]
pub struct Row {
    pub mass: f64,
    pub value: f64,
    pub weight: f64,
}

/// A place between two knots.
pub struct Between {
    below: usize,
    share_above: f64,
}

impl Between {
    /// Beyond the rising `knots`, it is the nearest one.
    pub fn find(knots: &[f64], place: f64) -> Self {
        let below = knots[1..knots.len() - 1].partition_point(|&knot| knot <= place);
        Self { below, share_above: ((place - knots[below]) / (knots[below + 1] - knots[below])).clamp(0.0, 1.0) }
    }

    pub fn of(&self, at_knot: impl Fn(usize) -> f64) -> f64 {
        let low = at_knot(self.below);
        low + self.share_above * (at_knot(self.below + 1) - low)
    }
}

/// Whether these can be the knots of straight lines.
pub fn rises(values: &[f64]) -> bool {
    values.len() > 1 && values.is_sorted_by(|a, b| a < b)
}

#[derive(Clone)]
pub struct Profile {
    pub cells: Vec<Vec<Row>>,
    /// Each cell's effective rows.
    pub sizes: Vec<f64>,
    /// The mean mass of each cell, between the outer edges of the first and the last.
    pub knots: Vec<f64>,
    smoother: Smoother,
}

impl Profile {
    /// From `rows` and the `signal`, both in the order of their masses. `None` if the rows fill only one cell.
    pub fn new(rows: &[Row], signal: &[f64]) -> Option<Self> {
        let ranges = Cells::new(&Vec::from_iter(rows.iter().map(|row| row.mass)), signal, CELL_ROWS);
        let mut cells = vec![Vec::new(); ranges.count()];
        for row in rows {
            cells[ranges.find(row.mass)].push(*row);
        }
        cells.retain(|cell| total(cell).weight > 0.0);
        // Without the weights, since negative ones could take a mean out of its cell.
        let centre = |cell: &Vec<Row>| cell.iter().map(|row| row.mass).sum::<f64>() / cell.len() as f64;
        let centres: Vec<f64> = cells.iter().map(centre).collect();
        if !rises(&centres) {
            return None;
        }
        let sizes: Vec<f64> = cells.iter().map(|cell| total(cell).effective_rows()).collect();
        let last = centres.len() - 1;
        let lowest = 1.5 * centres[0] - 0.5 * centres[1];
        let highest = 1.5 * centres[last] - 0.5 * centres[last - 1];
        let knots = [&[lowest], &centres[..], &[highest]].concat();
        rises(&knots).then(|| Self { smoother: Smoother::new(&centres, sizes.clone()), cells, sizes, knots })
    }

    /// A smooth curve at the knots, from each cell's value and the variance of one row.
    pub fn smooth(&self, values: &[f64], variance: f64) -> Vec<f64> {
        let inner = self.smoother.smooth(values, variance);
        let last = inner.len() - 1;
        [&[1.5 * inner[0] - 0.5 * inner[1]], &inner[..], &[1.5 * inner[last] - 0.5 * inner[last - 1]]].concat()
    }

    /// Takes the mean at its mass from each value, and divides it by the mean size there. Gives both at the knots.
    pub fn standardise(&mut self) -> [Vec<f64>; 2] {
        let mut means = vec![0.0; self.knots.len()];
        // The first time, a steep drift within the cells passes for noise.
        for _ in 0..2 {
            let shifts = self.smoothed_means(|value| value);
            self.change(&shifts, |value, shift| value - shift);
            for (mean, shift) in means.iter_mut().zip(shifts) {
                *mean += shift;
            }
        }
        let mut widths = self.smoothed_means(f64::abs);
        let largest = widths.iter().copied().fold(0.0, f64::max);
        for width in &mut widths {
            *width = if largest > 0.0 { width.max(LEAST_WIDTH * largest) } else { 1.0 };
        }
        self.change(&widths, |value, width| value / width);
        [means, widths]
    }

    fn change(&mut self, curve: &[f64], change: impl Fn(f64, f64) -> f64) {
        for row in self.cells.iter_mut().flatten() {
            row.value = change(row.value, Between::find(&self.knots, row.mass).of(|knot| curve[knot]));
        }
    }

    fn smoothed_means(&self, of: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut means = Vec::new();
        let mut squares = 0.0;
        for cell in &self.cells {
            let mean = cell.iter().map(|row| row.weight * of(row.value)).sum::<f64>() / total(cell).weight;
            squares += cell.iter().map(|row| (of(row.value) - mean) * (of(row.value) - mean)).sum::<f64>();
            means.push(mean);
        }
        self.smooth(&means, squares / self.cells.iter().map(Vec::len).sum::<usize>() as f64)
    }
}

pub fn total(rows: &[Row]) -> Class {
    let mut total = Class::default();
    for row in rows {
        total.add(row.weight);
    }
    total
}
