//! Recognises the rows that a model was trained on, so that nobody measures it on them unawares.
//!
//! A row's mark is a hash of its features, which no renaming of files or renumbering of events changes. The model keeps
//! the marks below a limit, about a thousand of them. Any other table is probed with its own rows below that limit.

use std::collections::BTreeSet;
use std::ops::{AddAssign, Range};

use cutflow_numeric::{mix, vectorised};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// So that a program that reads JSON's numbers as doubles keeps them whole.
const MARK_BITS: u32 = 48;
const KEPT_MARKS: u64 = 1024;
/// Rows are hashed this many at a time, which keeps them in the processor's cache.
const CHUNK_ROWS: usize = 4096;
/// A smaller share of training rows moves no measurement.
const LEAST_SHARE: f64 = 0.01;
const STANDARD_DEVIATIONS: f64 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprints {
    limit: u64,
    /// In rising order.
    marks: Vec<u64>,
    /// For each mark, the fold that left its row out. Empty for a model without folds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    folds: Vec<usize>,
    /// The share of the rows whose features another row has too. Fresh rows match as often by chance.
    chance: f64,
}

/// How many rows of a table were probed, and how many of them were scored by a classifier that had learnt from them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Overlap {
    probed: u64,
    known: u64,
}

impl AddAssign for Overlap {
    fn add_assign(&mut self, other: Self) {
        self.probed += other.probed;
        self.known += other.known;
    }
}

/// How often fresh rows match by chance, and the number of marks from which that is known.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Baseline {
    marks: usize,
    chance: f64,
}

struct Probe {
    mark: u64,
    row: usize,
}

impl Fingerprints {
    /// `origin` gives one number to the copies of a row. `fold` gives the fold that leaves a row out.
    pub fn new(features: &[&[f64]], origin: impl Fn(usize) -> usize, fold: impl Fn(usize) -> Option<usize>) -> Self {
        let rows = features[0].len() as u64;
        let limit = (KEPT_MARKS << MARK_BITS) / rows.max(KEPT_MARKS);
        let mut probes = probes(features, limit);
        probes.sort_by_key(|probe| probe.mark);

        let mut fingerprints = Self { limit, marks: Vec::new(), folds: Vec::new(), chance: 0.0 };
        let mut distinct_rows = 0;
        let mut repeated_rows = 0;
        for equal in probes.chunk_by(|a, b| a.mark == b.mark) {
            let count = equal.iter().map(|probe| origin(probe.row)).collect::<BTreeSet<_>>().len();
            distinct_rows += count;
            if count > 1 {
                repeated_rows += count;
            }
            fingerprints.marks.push(equal[0].mark);
            fingerprints.folds.extend(fold(equal[0].row));
        }
        fingerprints.chance = repeated_rows as f64 / distinct_rows.max(1) as f64;
        fingerprints
    }

    /// `fold` gives the fold that scores a row, or `None` if every classifier has a say.
    pub fn overlap(&self, features: &[&[f64]], fold: impl Fn(usize) -> Option<usize>) -> Overlap {
        let mut overlap = Overlap::default();
        for Probe { mark, row } in probes(features, self.limit) {
            overlap.probed += 1;
            if let Ok(place) = self.marks.binary_search(&mark) {
                let was_left_out = fold(row).is_some_and(|fold| self.folds.get(place) == Some(&fold));
                overlap.known += u64::from(!was_left_out);
            }
        }
        overlap
    }

    pub fn baseline(&self) -> Baseline {
        Baseline { marks: self.marks.len(), chance: self.chance }
    }
}

impl Baseline {
    /// The share of a table's rows that were trained on, if chance cannot explain it.
    pub fn share(self, overlap: Overlap) -> Option<f64> {
        let probed = overlap.probed as f64;
        let marks = self.marks as f64;
        let excess = overlap.known as f64 / probed - self.chance;
        let variance = (self.chance + 1.0 / marks) * (1.0 / probed + 1.0 / marks);
        let is_clear = excess > LEAST_SHARE + STANDARD_DEVIATIONS * variance.sqrt();
        is_clear.then(|| excess / (1.0 - self.chance))
    }
}

/// The rows whose marks are below `limit`, in their order.
fn probes(features: &[&[f64]], limit: u64) -> Vec<Probe> {
    let rows = features[0].len();
    let of_chunk = |chunk: usize| {
        let chunk = chunk * CHUNK_ROWS..rows.min((chunk + 1) * CHUNK_ROWS);
        let marked = marks(features, chunk.clone()).into_iter().zip(chunk);
        marked.filter(|&(mark, _)| mark < limit).map(|(mark, row)| Probe { mark, row })
    };
    (0..rows.div_ceil(CHUNK_ROWS)).into_par_iter().flat_map_iter(of_chunk).collect()
}

fn marks(features: &[&[f64]], rows: Range<usize>) -> Vec<u64> {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut marks = vec![0u64; rows.len()];
    vectorised!(_simd => {
        for feature in features {
            for (mark, value) in marks.iter_mut().zip(&feature[rows.clone()]) {
                // Adding 0 turns -0 into 0, and the bits of a NaN depend on where it arose.
                let value = if value.is_nan() { f64::NAN } else { value + 0.0 };
                *mark = (*mark ^ value.to_bits()).rotate_left(29).wrapping_mul(ODD);
            }
        }
        for mark in &mut marks {
            *mark = mix(0, *mark) >> (u64::BITS - MARK_BITS);
        }
    });
    marks
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    fn share(training: &[f64], scored: &[f64]) -> Option<f64> {
        let fingerprints = Fingerprints::new(&[training], |row| row, |_| None);
        fingerprints.baseline().share(fingerprints.overlap(&[scored], |_| None))
    }

    #[test]
    fn the_share_of_training_rows_is_found_from_a_sample_of_them() {
        let mut rng = Rng::new(1, 0);
        let values: Vec<f64> = (0..200_000).map(|_| rng.normal()).collect();
        let training = &values[..100_000];
        assert_eq!(share(training, training), Some(1.0));
        assert_eq!(share(training, &values[100_000..]), None);
        assert!((share(training, &values[70_000..170_000]).unwrap() - 0.3).abs() < 0.05);
    }

    #[test]
    fn fresh_rows_of_a_coarse_feature_are_not_taken_for_training_rows() {
        for (seed, distinct) in (0..200).zip([2, 30, 1000, 20_000, 1_000_000].into_iter().cycle()) {
            let mut rng = Rng::new(seed, 0);
            let values: Vec<f64> = (0..10_000).map(|_| rng.below(distinct) as f64).collect();
            assert_eq!(share(&values[..3000], &values[3000..]), None, "{distinct} values");
        }
    }
}
