//! Looks for numbers, such as -999, that an XGBoost model may have been told to take as missing.
//!
//! XGBoost's `missing` belongs to the training data, and is not saved with the trees. The trees still give two hints. A
//! sentinel that no threshold comes near was either missing or lumped with the lowest values. And only a feature that
//! had missing values sends them to both sides.

use cutflow_learn::trees::Forest;

use cutflow_api::prelude::*;

/// These are sentinels with either sign.
const LARGE: [f32; 26] = [
    99.0,
    99.9,
    99.99,
    100.0,
    666.0,
    777.0,
    888.0,
    998.0,
    999.0,
    999.9,
    999.99,
    1e3,
    9999.0,
    9999.9,
    1e4,
    99_999.0,
    1e5,
    999_999.0,
    1e6,
    9_999_999.0,
    1e7,
    1e8,
    1e9,
    1e10,
    1e30,
    f32::MAX,
];
/// These are ordinary values too, so they count only where the trees have met missing values.
const SMALL: [f32; 6] = [-10.0, -9.0, -5.0, -2.0, -1.0, 0.0];
/// Trees that know a sentinel as a number may cut half-way to it. A threshold at this share of it is near it.
const NEAR: f64 = 0.4;

/// For each feature, the values whose score depends on whether they are missing.
pub struct Suspects(Vec<OfFeature>);

struct OfFeature {
    /// In rising order.
    values: Vec<f32>,
    /// No threshold is near a value outside this range.
    reach: [f64; 2],
}

/// What some rows hold.
#[derive(Default, Serialize, Deserialize)]
pub struct Sightings {
    /// The first sentinel that no threshold is near.
    remote: Option<Sighting>,
    /// The first other sentinel, in a feature that had missing values in training.
    possible: Option<Sighting>,
    /// Rows that say "missing" with NaN are not suspected of saying it with an ordinary value too.
    has_nan: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sighting {
    pub feature: usize,
    pub value: f32,
}

#[derive(Clone, Copy)]
struct Split {
    threshold: f64,
    missing_is_above: bool,
}

impl Suspects {
    pub fn new(forest: &Forest, features: usize) -> Self {
        let mut splits = vec![Vec::new(); features];
        for node in forest.trees.iter().flat_map(|tree| tree.nodes()) {
            splits[node.feature].push(Split { threshold: node.threshold, missing_is_above: node.missing_is_above });
        }
        Self(splits.iter().map(|splits| OfFeature::new(splits)).collect())
    }

    pub fn look_at(&self, features: &[&[f64]]) -> Sightings {
        let mut sightings = Sightings::default();
        for (feature, (suspects, values)) in self.0.iter().zip(features).enumerate() {
            for &value in *values {
                let single = value as f32;
                let is_remote = suspects.is_remote(value);
                sightings.has_nan |= value.is_nan();
                // Few measured values are integers or remote, so few are searched for.
                if (is_remote || f64::from(value as i32) == value) && suspects.has(single) {
                    let is_large = LARGE.contains(&single.abs());
                    let first = if is_remote && is_large { &mut sightings.remote } else { &mut sightings.possible };
                    first.get_or_insert(Sighting { feature, value: single });
                }
            }
        }
        sightings
    }
}

impl OfFeature {
    fn new(splits: &[Split]) -> Self {
        let mut suspects = Self { values: Vec::new(), reach: [0.0; 2] };
        // An infinite threshold parts the missing values from the rest, and says nothing of the feature's range.
        for split in splits.iter().filter(|split| split.threshold.abs() < 1e38) {
            suspects.reach[0] = suspects.reach[0].min(split.threshold / NEAR);
            suspects.reach[1] = suspects.reach[1].max(split.threshold / NEAR);
        }
        let had_missing = splits.iter().any(|split| split.missing_is_above != splits[0].missing_is_above);
        for value in LARGE.into_iter().flat_map(|size| [-size, size]).chain(SMALL) {
            let is_plausible = had_missing || (LARGE.contains(&value.abs()) && suspects.is_remote(value.into()));
            let matters = splits.iter().any(|split| (f64::from(value) >= split.threshold) != split.missing_is_above);
            if is_plausible && matters {
                suspects.values.push(value);
            }
        }
        suspects.values.sort_by(f32::total_cmp);
        suspects
    }

    fn is_remote(&self, value: f64) -> bool {
        value < self.reach[0] || value > self.reach[1]
    }

    fn has(&self, value: f32) -> bool {
        self.values.binary_search_by(|suspect| suspect.total_cmp(&value)).is_ok()
    }
}

impl Sightings {
    pub fn add(&mut self, later: &Self) {
        self.remote = self.remote.or(later.remote);
        self.possible = self.possible.or(later.possible);
        self.has_nan |= later.has_nan;
    }

    /// A value that may mean two things.
    pub fn doubtful(&self) -> Option<Sighting> {
        if self.has_nan { self.remote } else { self.remote.or(self.possible) }
    }
}
