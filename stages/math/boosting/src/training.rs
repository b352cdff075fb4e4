//! Trains two forests side by side: a pilot, which the held-out rows stop and judge, and one on all rows.
//!
//! Their mean wastes no row, and is steadier than either.

use cutflow_numeric::mix;
use rayon::prelude::*;

use crate::bins::{Edges, sample_rows};
use crate::block::{BLOCK_ROWS, Binned};
use crate::boost::{Blocks, Booster, Grown, tree};
use crate::{Forest, Link, Stopping};

pub const MAX_LEAVES: usize = 256;
/// With more rows, one forest keeps the threads busy, and growing the two in turn takes less memory.
const ROWS_SIDE_BY_SIDE: usize = 1 << 22;

/// Finite features, a column for each, with labels and weights of either sign.
pub struct Table<'a> {
    pub features: Vec<&'a [f64]>,
    pub labels: &'a [bool],
    /// Empty if every row weighs 1.
    pub weights: &'a [f64],
}

impl Table<'_> {
    #[inline]
    pub(crate) fn weight(&self, row: u32) -> f64 {
        self.weights.get(row as usize).copied().unwrap_or(1.0)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The most trees in each of the two forests.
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

/// The mean losses after one more tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    pub loss: f64,
    pub validation_loss: Option<f64>,
}

pub struct Trained {
    pub forest: Forest,
    /// The forest that has not seen the held-out rows, up to its lowest validation loss. It needs such rows.
    pub pilot: Option<Forest>,
    /// Those of the pilot, if there is one.
    pub rounds: Vec<Round>,
}

/// Adds trees until there are `settings.trees`, or the loss of the `held_out` rows stops falling. Each class of the
/// `fitted` rows must have a positive weight.
pub fn train(settings: &Settings, table: &Table<'_>, fitted: &[u32], held_out: &[u32], seed: u64) -> Trained {
    let sampled = sample_rows(table.labels, fitted, settings.bins);
    let edges: Vec<Edges> =
        table.features.par_iter().map(|values| Edges::at_quantiles(values, &sampled, settings.bins)).collect();

    // Each class is weighted as the number of plain rows that it is worth, whatever the scale of its weights. That
    // only shifts the log odds, and the shift is undone at the end.
    let (mut sums, mut squares) = ([0.0; 2], [0.0; 2]);
    for &row in fitted {
        let (class, weight) = (usize::from(table.labels[row as usize]), table.weight(row));
        sums[class] += weight;
        squares[class] += weight * weight;
    }
    let class_factors = [0, 1].map(|class| sums[class] / squares[class].max(f64::MIN_POSITIVE));
    let offset = libm::log(sums[1] * class_factors[1] / (sums[0] * class_factors[0])) as f32;
    let prior = libm::log((sums[1] / sums[0]).clamp(1.0 / settings.most_odds, settings.most_odds)) as f32;

    let blocks = fitted.par_chunks(BLOCK_ROWS).chain(held_out.par_chunks(BLOCK_ROWS));
    let binned: Vec<Binned> = blocks.map(|rows| Binned::new(table, rows, &edges, class_factors)).collect();
    let booster = |binned, stream| Booster::new(settings, &edges, Blocks::new(binned, offset), mix(seed, stream));
    let forest = |parts: &[&[Grown]]| {
        let trees = parts.iter().copied().flatten().map(|grown| tree(grown, &edges, 1.0 / parts.len() as f32));
        Forest { link: Link::Logistic, offsets: vec![prior], trees: trees.collect() }
    };

    let mut rounds = Vec::new();
    if held_out.is_empty() {
        let mut whole = booster(&binned[..], 0);
        for _ in 0..settings.trees {
            whole.add_tree();
            rounds.push(Round { loss: whole.loss, validation_loss: None });
        }
        return Trained { forest: forest(&[&whole.grown]), pilot: None, rounds };
    }
    let (seen, unseen) = binned.split_at(fitted.len().div_ceil(BLOCK_ROWS));
    let mut pilot = booster(seen, 1);
    let mut judges = Blocks::new(unseen, offset);
    let mut whole = (fitted.len() <= ROWS_SIDE_BY_SIDE).then(|| booster(&binned[..], 0));
    let mut stopping = Stopping::new(settings.patience);
    // The two forests wait for each other only where the training could end.
    while let certain @ 1.. = stopping.patience_left().min(settings.trees - rounds.len()) {
        let trees = rounds.len() + certain;
        let grow_pilot = || {
            for _ in 0..certain {
                let validation_loss = judges.follow(pilot.add_tree());
                rounds.push(Round { loss: pilot.loss, validation_loss: Some(validation_loss) });
                stopping.note(validation_loss);
            }
        };
        let grow_whole = || {
            if let Some(whole) = &mut whole {
                whole.grow_to(trees);
            }
        };
        rayon::join(grow_pilot, grow_whole);
    }
    let best = pilot.grown[..stopping.best_round()].to_vec();
    drop((pilot, judges));
    let mut whole = whole.unwrap_or_else(|| booster(&binned[..], 0));
    whole.grow_to(rounds.len());
    Trained { forest: forest(&[&whole.grown, &best]), pilot: Some(forest(&[&best])), rounds }
}
