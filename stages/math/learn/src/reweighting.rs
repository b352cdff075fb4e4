//! Learns the ratio of two samples' densities, as the odds of trees that tell the samples apart.

use rayon::prelude::*;

use crate::trees::{self, Link};
use crate::{Classifier, Folds, Model, Scorer, Split};

const VALIDATION: f64 = 0.2;

/// Rows with finite values.
pub struct Weighted<'a> {
    pub columns: Vec<&'a [f64]>,
    pub weights: &'a [f64],
    /// A hash of each row's event id.
    pub events: &'a [u64],
}

pub struct Reweighting {
    /// Its score is the factor of a row's weight.
    pub map: Model,
    /// For each row of the table, from the fold that has not seen its event. They keep the sum of its weights.
    pub factors: Vec<f64>,
    /// An estimate of the share of the target that lies where the table has rows.
    pub reached: f64,
}

/// Folds divide the `table` only, since no row of the `target` gets a factor. `None` if some fold would have no positive
/// weight of both to learn from, or the factors leave the table none.
pub fn reweight(
    table: &Weighted<'_>,
    target: &Weighted<'_>,
    names: &[String],
    count: usize,
    folds: Folds,
) -> Option<Reweighting> {
    let rows = table.weights.len();
    let columns: Vec<Vec<f64>> =
        table.columns.iter().zip(&target.columns).map(|(&ours, &theirs)| [ours, theirs].concat()).collect();
    let weights = [table.weights, target.weights].concat();
    let events = [table.events, target.events].concat();
    let labels: Vec<u8> = (0..weights.len()).map(|row| u8::from(row >= rows)).collect();
    let both = trees::Table {
        features: columns.iter().map(Vec::as_slice).collect(),
        labels: &labels,
        classes: 2,
        weights: &weights,
    };
    let settings =
        trees::Settings { most_odds: 1.0, ..trees::Settings::for_table(&labels, 2, &weights, names.len()).smoother() };
    let has_both = |rows: &[u32]| {
        let mut sums = [0.0; 2];
        for &row in rows {
            sums[usize::from(labels[row as usize])] += weights[row as usize];
        }
        sums[0] > 0.0 && sums[1] > 0.0
    };
    let train_without = |fold: usize| {
        let is_seen =
            |&row: &u32| row as usize >= rows || Split::folds(folds.seed).fold(events[row as usize], count) != fold;
        let seen = (0..labels.len() as u32).filter(is_seen).collect();
        let [fitted, held_out] = Split::validation(folds.seed).divide(seen, &events, VALIDATION);
        if !has_both(&fitted) || !has_both(&held_out) {
            return None;
        }
        let forest = trees::train(&settings, &both, &fitted, &held_out, folds.seed).forest;
        Some(Classifier::Trees(trees::Forest { link: Link::Exponential, ..forest }))
    };
    let classifiers = (0..count).into_par_iter().map(train_without).collect::<Option<Vec<_>>>()?;
    let mut map = Model::new(names, Some(folds), classifiers);

    let factors = |map: &Model| Scorer::new(map).score(&table.columns, Some(table.events));
    let odds = factors(&map);
    let mean_up_to = |most: f64| {
        let sum: f64 = odds.iter().zip(table.weights).map(|(odds, weight)| odds.min(most) * weight).sum();
        sum / table.weights.iter().sum::<f64>()
    };
    let mean = mean_up_to(f64::INFINITY);
    // A few rows with huge factors cannot stand for a part of the target.
    let reached = mean_up_to((rows as f64).sqrt());
    if !(mean > 0.0 && mean.is_finite()) {
        return None;
    }
    for classifier in &mut map.classifiers {
        if let Classifier::Trees(forest) = classifier {
            forest.offsets[0] -= libm::log(mean) as f32;
        }
    }
    Some(Reweighting { factors: factors(&map), map, reached })
}
