//! Trains a score that does not sculpt the background in one variable, which is called the mass here.
//!
//! There are three steps. Each feature's own [`Drift`] with the mass is taken out. Both classes are weighted to one
//! spectrum, so that the trees gain nothing by learning the mass. What dependence is left is measured on background that
//! the trees have not seen, and a [`Flattening`] takes it out.
//!
//! The last step alone would do for an endless sample. The others leave it little to correct, and so little noise to add.

mod cells;
mod drift;
mod flattening;
mod profile;
mod smoother;

use cutflow_numeric::{Rng, mix};
use rayon::prelude::*;

use self::cells::Cells;
pub use self::drift::Drift;
pub use self::flattening::Flattening;
use self::profile::Row;
use crate::classes::Class;
use crate::{Forest, Scorer, Settings, Table, Trained, train};

/// With less background than this, no dependence on the mass could be measured.
const LEAST_BACKGROUND: usize = 100;
/// With fewer background rows between the signal's quartiles, the two spectra cannot be made alike.
const LEAST_OVERLAP: usize = 40;
/// The least background in a cell of the spectra.
const CELL_ROWS: usize = 20;
/// The share of the background under the signal that the trees learn from. The rest measures their scores.
const LEARNT_SHARE: f64 = 0.5;
/// Rows whose factor is below this share of the largest are thinned out, and the rest weigh more.
const THINNED_BELOW: f64 = 0.25;
/// Drifts are fitted to at most this many rows.
const DRIFT_ROWS: usize = 100_000;

pub struct Decorrelated {
    pub trained: Trained,
    /// Whether there is next to no background under the signal, as with sidebands. It is only interpolated there.
    pub has_gap: bool,
}

/// As [`train`] for two classes, where the last feature is the mass, and is finite. `events` has a hash of each row's event.
pub fn train_decorrelated(
    settings: &Settings,
    table: &Table<'_>,
    events: &[u64],
    fitted: &[u32],
    held_out: &[u32],
    seed: u64,
) -> Result<Decorrelated, String> {
    let Some((&masses, features @ [_, ..])) = table.features.split_last() else {
        return Err("`decorrelate` needs a feature to learn from".into());
    };
    if table.classes != 2 {
        return Err(format!("`decorrelate` is for two classes, and there are {}", table.classes));
    }
    let rows = || fitted.iter().chain(held_out).map(|&row| row as usize);
    let mut by_mass: Vec<usize> = rows().filter(|&row| table.labels[row] == 0).collect();
    by_mass.par_sort_by(|&a, &b| masses[a].total_cmp(&masses[b]));
    let background: Vec<f64> = by_mass.iter().map(|&row| masses[row]).collect();
    let signal = sorted(rows().filter(|&row| table.labels[row] == 1).map(|row| masses[row]));
    if background.len() < LEAST_BACKGROUND {
        return Err(format!(
            "`decorrelate` needs {LEAST_BACKGROUND} rows of background, and there are {}",
            background.len()
        ));
    }
    let up_to = background.partition_point(|&mass| mass <= signal[3 * signal.len() / 4]);
    let has_gap = up_to - background.partition_point(|&mass| mass < signal[signal.len() / 4]) < LEAST_OVERLAP;

    let cells = if has_gap { Cells::one() } else { Cells::new(&background, &signal, CELL_ROWS) };
    let mut spectra = vec![[Class::default(); 2]; cells.count()];
    for row in rows() {
        spectra[cells.find(masses[row])][usize::from(table.labels[row])].add(table.weight(row as u32));
    }
    let treatments = treatments(&spectra);
    let mut weights = vec![0.0; masses.len()];
    let [learnt, judging] = [fitted, held_out].map(|rows| {
        let mut learnt = Vec::new();
        for &row in rows {
            let place = row as usize;
            let class = usize::from(table.labels[place]);
            let Treatment { chance, factor } = treatments[cells.find(masses[place])][class];
            if Rng::new(mix(seed, 4), events[place]).chance(chance) {
                weights[place] = factor * table.weight(row);
                learnt.push(row);
            }
        }
        learnt
    });
    let has_both = |rows: &[u32]| {
        let classes = Class::all(table.labels, 2, &weights, rows.iter().map(|&row| row as usize));
        classes.iter().all(|class| class.weight > 0.0)
    };
    if !has_both(&learnt) {
        return Err("`decorrelate` finds too few rows where signal and background overlap in its variable".into());
    }
    let judging = if has_both(&judging) { &judging[..] } else { &[] };

    let row_of = |row: usize, value: f64| Row { mass: masses[row], value, weight: table.weight(row as u32) };
    let drift_of = |(feature, values): (usize, &&[f64])| {
        let sampled = by_mass.iter().step_by(by_mass.len().div_ceil(DRIFT_ROWS));
        let known: Vec<Row> = sampled.map(|&row| row_of(row, values[row])).filter(|row| !row.value.is_nan()).collect();
        let range = rows().fold([f64::MAX, f64::MIN], |[low, high], row| [low.min(values[row]), high.max(values[row])]);
        Drift::fit(feature, &known, &signal, range)
    };
    let drifts: Vec<Drift> = features.par_iter().enumerate().filter_map(drift_of).collect();
    let removed: Vec<Vec<f64>> =
        drifts.par_iter().map(|drift| drift.removed(features[drift.feature], masses)).collect();
    let mut planed = Table { features: features.to_vec(), weights: &weights, ..*table };
    for (drift, values) in drifts.iter().zip(&removed) {
        planed.features[drift.feature] = values;
    }
    let mut trained = train(settings, &planed, &learnt, judging, seed);

    let unseen: Vec<usize> = by_mass.iter().copied().filter(|&row| weights[row] == 0.0).collect();
    let columns: Vec<Vec<f64>> =
        planed.features.iter().map(|values| unseen.iter().map(|&row| values[row]).collect()).collect();
    let flatten = |forest: &mut Forest| {
        let log_odds = Scorer::new(forest).log_odds(&Vec::from_iter(columns.iter().map(Vec::as_slice)));
        let scored: Vec<Row> = unseen.iter().zip(log_odds).map(|(&row, value)| row_of(row, value)).collect();
        forest.flattening = Some(Flattening::fit(features.len(), drifts.clone(), &scored, &signal));
    };
    rayon::join(|| flatten(&mut trained.forest), || trained.pilot.as_mut().map(flatten));
    Ok(Decorrelated { trained, has_gap })
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// What becomes of the rows of one class in one cell.
#[derive(Clone, Copy, Default)]
struct Treatment {
    /// That a row is learnt from.
    chance: f64,
    /// What its weight is then multiplied by.
    factor: f64,
}

/// Gives both classes the spectrum s b / (s + b), in effective rows, which wastes the fewest. Each keeps its total weight.
fn treatments(spectra: &[[Class; 2]]) -> Vec<[Treatment; 2]> {
    let totals = [0, 1].map(|class| spectra.iter().map(|cell| cell[class]).sum::<Class>());
    let overlap = |cell: &[Class; 2]| {
        let background = LEARNT_SHARE * cell[0].weight * totals[0].factor();
        let signal = cell[1].weight * totals[1].factor();
        if background > 0.0 && signal > 0.0 { background * signal / (background + signal) } else { 0.0 }
    };
    let all: f64 = spectra.iter().map(overlap).sum();
    let mut treatments = vec![[Treatment::default(); 2]; spectra.len()];
    for (class, share) in [LEARNT_SHARE, 1.0].into_iter().enumerate() {
        let factor = |cell: &[Class; 2]| {
            if overlap(cell) > 0.0 { overlap(cell) / all * totals[class].weight / cell[class].weight } else { 0.0 }
        };
        let largest = spectra.iter().map(factor).fold(0.0, f64::max);
        for (cell, treatment) in spectra.iter().zip(&mut treatments) {
            if factor(cell) > 0.0 {
                let chance = share * (factor(cell) / (THINNED_BELOW * largest)).min(1.0);
                treatment[class] = Treatment { chance, factor: factor(cell) / chance };
            }
        }
    }
    treatments
}
