//! Samples whose best possible separation is known.

use cutflow_numeric::Rng;

use crate::{NamedClasses, Sample};

/// Unit Gaussians, with the signal rows' mean at `shifts`. The best AUC is Phi(|shifts| / sqrt 2).
pub fn gaussians(rows: usize, shifts: &[f64], seed: u64) -> Sample<'static> {
    let mut rng = Rng::new(seed, 0);
    let labels: Vec<bool> = (0..rows).map(|_| rng.chance(0.4)).collect();
    let column = |&shift: &f64| labels.iter().map(|&label| rng.normal() + shift * f64::from(label)).collect();
    Sample {
        features: shifts.iter().map(column).collect(),
        labels,
        named: None,
        weights: vec![1.0; rows],
        events: (0..rows as u64).collect(),
    }
}

/// Unit Gaussians around these centres, in the proportion 1 : 2 : 3 and so on.
pub fn species(rows: usize, centres: &[[f64; 2]], seed: u64) -> Sample<'static> {
    let mut rng = Rng::new(seed, 0);
    let lots: Vec<u8> = (0..centres.len()).flat_map(|class| vec![class as u8; class + 1]).collect();
    let of_rows: Vec<u8> = (0..rows).map(|_| lots[rng.below(lots.len())]).collect();
    let column = |axis: usize| of_rows.iter().map(|&class| rng.normal() + centres[usize::from(class)][axis]).collect();
    Sample {
        features: (0..2).map(column).collect(),
        labels: vec![true; rows],
        named: Some(NamedClasses { names: (0..centres.len()).map(|class| class.to_string()).collect(), of_rows }),
        weights: vec![1.0; rows],
        events: (0..rows as u64).collect(),
    }
}

pub fn names(sample: &Sample) -> Vec<String> {
    (0..sample.features.len()).map(|feature| format!("x{feature}")).collect()
}
