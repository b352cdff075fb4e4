//! The labelled rows that a classifier learns from.

use crate::Error;

/// Beyond this, squares and differences of values overflow.
const LARGEST: f64 = 1e150;
/// A class that is outweighed by more would hardly be learnt.
const MAX_IMBALANCE: f64 = 20.0;

#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// One column for each feature.
    pub features: Vec<Vec<f64>>,
    pub labels: Vec<bool>,
    pub weights: Vec<f64>,
    /// A hash of each row's event id.
    pub events: Vec<u64>,
}

impl Sample {
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    pub fn take(&self, rows: &[usize]) -> Self {
        Self {
            features: self.features.iter().map(|column| take(column, rows)).collect(),
            labels: take(&self.labels, rows),
            weights: take(&self.weights, rows),
            events: take(&self.events, rows),
        }
    }

    pub fn rows_of(&self, label: bool) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.labels[row] == label).collect()
    }

    /// At most `limit` rows of each class, evenly spread, and reweighted to stand for the rest.
    pub(crate) fn thinned(&self, limit: usize) -> Self {
        self.thinned_from(0..self.rows(), limit)
    }

    /// As [`Self::thinned`], among these rows.
    pub(crate) fn thinned_from(&self, rows: impl Iterator<Item = usize> + Clone, limit: usize) -> Self {
        let classes =
            [false, true].map(|label| rows.clone().filter(|&row| self.labels[row] == label).collect::<Vec<_>>());
        let strides = classes.each_ref().map(|rows| rows.len().div_ceil(limit).max(1));
        let rows: Vec<usize> =
            (0..2).flat_map(|class| classes[class].iter().copied().step_by(strides[class])).collect();
        let mut sample = self.take(&rows);
        for (weight, &label) in sample.weights.iter_mut().zip(&sample.labels) {
            *weight *= strides[usize::from(label)] as f64;
        }
        sample
    }

    /// The summed weights of the false and of the true rows. An error says that a class is missing at `place`.
    pub(crate) fn class_weights(&self, place: &'static str) -> Result<[f64; 2], Error> {
        self.class_weights_of(0..self.rows(), place)
    }

    pub(crate) fn class_weights_of(
        &self,
        rows: impl Iterator<Item = usize> + Clone,
        place: &'static str,
    ) -> Result<[f64; 2], Error> {
        let mut sums = [0.0; 2];
        rows.clone().for_each(|row| sums[usize::from(self.labels[row])] += self.weights[row]);
        for (label, class) in [(true, "true"), (false, "false")] {
            let sum = sums[usize::from(label)];
            if !rows.clone().any(|row| self.labels[row] == label) {
                return Err(Error::EmptyClass { class, place });
            } else if !(sum > 0.0) {
                return Err(Error::NoWeight { class, place, sum });
            }
        }
        Ok(sums)
    }

    /// What the weights of the false and the true rows are multiplied by in training. With `balance`, the classes get
    /// the same total. By default they keep their proportion, which serves a high purity best, up to [`MAX_IMBALANCE`].
    pub(crate) fn class_factors(&self, balance: Option<bool>) -> Result<[f64; 2], Error> {
        let sums = self.class_weights("to train on")?;
        let limit = most_imbalance(balance);
        Ok(sums.map(|sum| (limit * sums[0].min(sums[1]) / sum).min(1.0)))
    }

    /// Refuses a sample that nothing can be learnt from.
    pub(crate) fn check(&self, names: &[String]) -> Result<[f64; 2], Error> {
        if self.rows() == 0 {
            return Err(Error::NoRows);
        }
        names.iter().zip(&self.features).try_for_each(|(name, values)| check_finite(name, values))?;
        self.class_weights("in the table")
    }
}

/// The most by which one class may outweigh the other.
pub fn most_imbalance(balance: Option<bool>) -> f64 {
    balance.map_or(MAX_IMBALANCE, |balance| if balance { 1.0 } else { f64::INFINITY })
}

pub(crate) fn take<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

pub fn is_usable(value: f64) -> bool {
    value.abs() < LARGEST
}

pub fn check_finite(name: &str, values: &[f64]) -> Result<(), Error> {
    let unusable = |value: &f64| !is_usable(*value);
    match values.iter().filter(|value| unusable(value)).count() {
        0 => Ok(()),
        count => {
            let first = values.iter().position(unusable).unwrap_or_default();
            Err(Error::NotFinite { name: name.to_owned(), count, rows: values.len(), first })
        }
    }
}
