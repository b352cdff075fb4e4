//! Trains two forests side by side: a pilot, which the held-out rows stop and judge, and one on all rows.
//!
//! Their mean wastes no row, and is steadier than either.

use cutflow_numeric::mix;
use rayon::prelude::*;

use crate::bins::{Edges, sample_rows};
use crate::block::{BLOCK_ROWS, Binned};
use crate::boost::{Blocks, Booster, Grown};
use crate::classes::Class;
use crate::{Forest, Link, Settings, Stopping};

/// With more rows, one forest keeps the threads busy, and growing the two in turn takes less memory.
const ROWS_SIDE_BY_SIDE: usize = 1 << 22;

/// Labelled rows, with weights of either sign.
pub struct Table<'a> {
    /// A column for each. NaN is a missing value.
    pub features: Vec<&'a [f64]>,
    /// Each row's class. Of two, 0 is the background and 1 the signal.
    pub labels: &'a [u8],
    /// From 2 to 256.
    pub classes: usize,
    /// Empty if every row weighs 1.
    pub weights: &'a [f64],
}

impl Table<'_> {
    #[inline]
    pub(crate) fn weight(&self, row: u32) -> f64 {
        self.weights.get(row as usize).copied().unwrap_or(1.0)
    }
}

/// The mean losses after one more round.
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
    let sampled = sample_rows(table.labels, table.classes, fitted, settings.bins);
    let edges: Vec<Edges> =
        table.features.par_iter().map(|values| Edges::at_quantiles(values, &sampled, settings.bins)).collect();

    // Each class is weighted as the number of plain rows that it is worth, whatever the scale of its weights. That
    // only shifts the log odds, and the shift is undone at the end.
    let classes = Class::all(table.labels, table.classes, table.weights, fitted.iter().map(|&row| row as usize));
    let class_factors: Vec<f64> = classes.iter().map(Class::factor).collect();
    let starts = log_odds(classes.iter().map(Class::effective_rows).collect(), f64::INFINITY);
    let priors = log_odds(classes.iter().map(|class| class.weight).collect(), settings.most_odds);
    let link = if table.classes == 2 { Link::Logistic } else { Link::Softmax(0) };

    let blocks = fitted.par_chunks(BLOCK_ROWS).chain(held_out.par_chunks(BLOCK_ROWS));
    let binned: Vec<Binned> = blocks.map(|rows| Binned::new(table, rows, &edges, &class_factors)).collect();
    let booster = |binned, stream| Booster::new(settings, &edges, Blocks::new(binned, &starts), mix(seed, stream));
    let forest = |parts: &[&[Vec<Grown>]]| {
        let grown = parts.iter().copied().flatten().flatten();
        let trees = grown.map(|grown| grown.tree(&edges, 1.0 / parts.len() as f32)).collect();
        Forest { link, offsets: priors.clone(), trees, flattening: None }
    };

    let mut rounds = Vec::new();
    if held_out.is_empty() {
        let mut whole = booster(&binned[..], 0);
        for _ in 0..settings.trees {
            whole.add_round();
            rounds.push(Round { loss: whole.loss, validation_loss: None });
        }
        return Trained { forest: forest(&[&whole.rounds]), pilot: None, rounds };
    }
    let (seen, unseen) = binned.split_at(fitted.len().div_ceil(BLOCK_ROWS));
    let mut pilot = booster(seen, 1);
    let mut judges = Blocks::new(unseen, &starts);
    let mut whole = (fitted.len() <= ROWS_SIDE_BY_SIDE).then(|| booster(&binned[..], 0));
    let mut stopping = Stopping::new(settings.patience);
    // The two forests wait for each other only where the training could end.
    while let certain @ 1.. = stopping.patience_left().min(settings.trees - rounds.len()) {
        let trees = rounds.len() + certain;
        let grow_pilot = || {
            for _ in 0..certain {
                let validation_loss = judges.follow(pilot.add_round());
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
    let best = pilot.rounds[..stopping.best_round()].to_vec();
    drop((pilot, judges));
    let mut whole = whole.unwrap_or_else(|| booster(&binned[..], 0));
    whole.grow_to(rounds.len());
    Trained { forest: forest(&[&whole.rounds, &best]), pilot: Some(forest(&[&best])), rounds }
}

/// The outputs for classes of these weights, when none may outweigh the lightest by more than `most_odds`.
fn log_odds(weights: Vec<f64>, most_odds: f64) -> Vec<f32> {
    if let [background, signal] = weights[..] {
        return vec![libm::log((signal / background).clamp(1.0 / most_odds, most_odds)) as f32];
    }
    let lightest = weights.iter().copied().fold(f64::INFINITY, f64::min);
    weights.iter().map(|weight| libm::log((weight / lightest).min(most_odds)) as f32).collect()
}
