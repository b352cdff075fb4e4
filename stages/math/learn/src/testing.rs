//! Samples whose best possible separation is known.

use cutflow_numeric::Rng;

use crate::Sample;

/// Unit Gaussians, with the true rows' mean at `shifts`. The best AUC is Phi(|shifts| / sqrt 2).
pub fn gaussians(rows: usize, shifts: &[f64], seed: u64) -> Sample<'static> {
    let mut rng = Rng::new(seed, 0);
    let labels: Vec<bool> = (0..rows).map(|_| rng.chance(0.4)).collect();
    let column = |&shift: &f64| labels.iter().map(|&label| rng.normal() + shift * f64::from(label)).collect();
    Sample {
        features: shifts.iter().map(column).collect(),
        labels,
        weights: vec![1.0; rows],
        events: (0..rows as u64).collect(),
    }
}

pub fn names(sample: &Sample) -> Vec<String> {
    (0..sample.features.len()).map(|feature| format!("x{feature}")).collect()
}
