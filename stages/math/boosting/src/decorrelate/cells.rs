//! Ranges of the mass that follow both classes, so that they are narrow under a peak.

const MOST_CELLS: f64 = 48.0;

/// The lowest mass of each cell but the first.
pub struct Cells(Vec<f64>);

impl Cells {
    pub fn one() -> Self {
        Self(Vec::new())
    }

    /// From each class's rising masses. A cell has at least `least` rows of background, and equal masses stay together.
    pub fn new(background: &[f64], signal: &[f64], least: usize) -> Self {
        let mut edges = Vec::new();
        let mut first_row = 0;
        let mut first_share = 0.0;
        let mut signal_below = 0;
        for row in 1..background.len().saturating_sub(least) {
            let mass = background[row];
            while signal.get(signal_below).is_some_and(|&other| other < mass) {
                signal_below += 1;
            }
            let share = 0.5 * (row as f64 / background.len() as f64 + signal_below as f64 / signal.len() as f64);
            if mass > background[row - 1] && row - first_row >= least && share - first_share >= 1.0 / MOST_CELLS {
                edges.push(mass);
                first_row = row;
                first_share = share;
            }
        }
        Self(edges)
    }

    pub fn count(&self) -> usize {
        self.0.len() + 1
    }

    pub fn find(&self, mass: f64) -> usize {
        self.0.partition_point(|&edge| edge <= mass)
    }
}
