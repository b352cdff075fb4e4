//! What shapes a forest, and the defaults for a table.

use crate::classes::Class;

pub const MAX_LEAVES: usize = 256;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The most rounds in each of the two forests. With more than two classes, a round has a tree for each.
    pub trees: usize,
    /// From 2 to [`MAX_LEAVES`].
    pub leaves: usize,
    pub depth: usize,
    /// The fraction of its Newton step that each tree takes.
    pub rate: f64,
    /// From 2 to [`crate::MAX_BINS`].
    pub bins: usize,
    /// At most this share of the rows chooses the cuts of a tree. The rows that are most wrong are drawn most often.
    pub row_fraction: f64,
    /// The share of the features that each cut is chosen from.
    pub feature_fraction: f64,
    /// Shrinks a leaf's step as this many more typical rows would, if they pulled neither way.
    pub ridge: f64,
    /// The least curvature of a leaf, in typical rows. A typical row's is the mean size of the slopes.
    pub floor: f64,
    /// Trees without progress before the training stops.
    pub patience: usize,
    /// The score is the probability for classes of which neither outweighs the other by more than this.
    pub most_odds: f64,
}

impl Settings {
    /// The defaults for a table with these labels and weights.
    pub fn for_table(labels: &[u8], classes: usize, weights: &[f64]) -> Self {
        let _ = Class::all(labels, classes, weights, 0..labels.len());
        Self::for_rows(labels.len())
    }

    /// The defaults for a table of this many rows. More rows bear finer bins and longer steps, and fewer need be drawn.
    pub fn for_rows(rows: usize) -> Self {
        let grown = |at_3000_rows: f64, power: f64| at_3000_rows * libm::pow(rows as f64 / 3000.0, power);
        Self {
            trees: grown(160.0, -0.13).clamp(100.0, 160.0) as usize,
            leaves: 31,
            depth: MAX_LEAVES,
            rate: grown(0.1, 0.2).clamp(0.1, 0.25),
            bins: grown(128.0, 0.3).clamp(128.0, 256.0) as usize / 16 * 16,
            row_fraction: grown(0.7, -0.4).clamp(0.08, 0.7),
            feature_fraction: 1.0,
            ridge: grown(10.0, 0.35).max(10.0),
            floor: 6.0,
            patience: 15,
            most_odds: f64::INFINITY,
        }
    }
}
