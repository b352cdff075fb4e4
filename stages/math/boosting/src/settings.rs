//! What shapes a forest, and the defaults for a table.

use crate::classes::Class;

pub const MAX_LEAVES: usize = 256;
/// With so many effective rows outside the largest class, the defaults follow the size of the table alone.
const AMPLE_ROWS: f64 = 800.0;
/// With so few, they are wholly those for a scarce class.
const SCARCE_ROWS: f64 = 200.0;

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
    /// The least Hessian of a leaf, in typical rows. A typical row's is the mean size of the gradients.
    pub floor: f64,
    /// Trees without progress before the training stops.
    pub patience: usize,
    /// The score is the probability for classes of which neither outweighs the other by more than this.
    pub most_odds: f64,
}

impl Settings {
    /// The defaults for a table with these labels and weights, and so many features.
    pub fn for_table(labels: &[u8], classes: usize, weights: &[f64], features: usize) -> Self {
        let mut settings = Self::for_rows(labels.len());
        if classes > 2 {
            // Each class has few rows of its own to fit, and the trees of a round see the same mistakes.
            settings.feature_fraction = some_of(features, 0.45, 5.0);
            settings.floor = 15.0;
            settings.patience = 25;
        }
        let sizes = Class::all(labels, classes, weights, 0..labels.len());
        let sizes = sizes.iter().map(Class::effective_rows);
        let outside_largest = sizes.clone().sum::<f64>() - sizes.fold(0.0, f64::max);
        if outside_largest >= AMPLE_ROWS {
            return settings;
        }
        let scarcity = (libm::log(AMPLE_ROWS / outside_largest) / libm::log(AMPLE_ROWS / SCARCE_ROWS)).min(1.0);
        settings.towards(&settings.for_scarce(labels.len(), features), scarcity)
    }

    /// More and smaller trees, whose sum follows less of the noise. That counts where the score's own value is the result, as
    /// in reweighting and decorrelating.
    pub fn smoother(&self) -> Self {
        Self { trees: self.trees.max(300), leaves: self.leaves.min(8), patience: self.patience.max(40), ..*self }
    }

    /// Small trees, short steps and much chance, since few rows are soon learnt by heart. Their validation loss is noisy.
    fn for_scarce(&self, rows: usize, features: usize) -> Self {
        Self {
            trees: 5 * self.trees / 2,
            leaves: 8,
            rate: 0.5 * self.rate,
            row_fraction: self.row_fraction.min((600.0 / rows as f64).max(0.08)),
            feature_fraction: some_of(features, 0.4, 2.0),
            // A typical row's Hessian falls as the larger class grows.
            ridge: self.ridge.max(rows as f64 / 75.0),
            floor: self.floor.max(rows as f64 / 500.0),
            patience: 60,
            ..*self
        }
    }

    /// This `share` of the way to the `other` settings, in the logarithm of each.
    fn towards(&self, other: &Self, share: f64) -> Self {
        let between = |ours: f64, theirs: f64| ours * libm::pow(theirs / ours, share);
        let count = |ours: usize, theirs: usize| between(ours as f64, theirs as f64).round() as usize;
        Self {
            trees: count(self.trees, other.trees),
            leaves: count(self.leaves, other.leaves),
            rate: between(self.rate, other.rate),
            row_fraction: between(self.row_fraction, other.row_fraction),
            feature_fraction: between(self.feature_fraction, other.feature_fraction),
            ridge: between(self.ridge, other.ridge),
            floor: between(self.floor, other.floor),
            patience: count(self.patience, other.patience),
            ..*self
        }
    }

    /// The defaults for two ample classes of this many rows. More rows bear finer bins and longer steps, and fewer need be drawn.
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

/// The fraction of the features that is this `share` of them, but at least so many.
fn some_of(features: usize, share: f64, least: f64) -> f64 {
    // The choices are rounded up, so half a feature less keeps rounding errors from adding one.
    ((least - 0.5) / features as f64).clamp(share, 1.0)
}
