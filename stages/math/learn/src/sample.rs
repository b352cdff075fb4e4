//! The labelled rows that a classifier learns from.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::Error;
use crate::ranking::in_classes;

/// Beyond this, squares and differences of values overflow.
const LARGEST: f64 = 1e150;
/// A class that is outweighed by more would hardly be learnt.
const MAX_IMBALANCE: f64 = 20.0;

#[derive(Clone, Debug, Default)]
pub struct Sample<'a> {
    /// One column for each feature.
    pub features: Vec<Cow<'a, [f64]>>,
    pub labels: Vec<bool>,
    /// Empty if every row weighs 1, which saves a large sample much memory. [`Self::take`] always fills it.
    pub weights: Vec<f64>,
    /// A hash of each row's event id.
    pub events: Vec<u64>,
}

impl Sample<'_> {
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    pub fn columns(&self) -> Vec<&[f64]> {
        self.features.iter().map(AsRef::as_ref).collect()
    }

    pub fn take(&self, rows: &[usize]) -> Sample<'static> {
        Sample {
            features: self.features.par_iter().map(|column| take(column, rows).into()).collect(),
            labels: take(&self.labels, rows),
            weights: rows.iter().map(|&row| self.weight(row)).collect(),
            events: take(&self.events, rows),
        }
    }

    pub fn rows_of(&self, label: bool) -> Vec<usize> {
        rows_of(&self.labels, label, 0..self.rows())
    }

    /// At most `limit` of these rows of each class, evenly spread, and reweighted to stand for the rest.
    pub(crate) fn thinned(&self, rows: impl Rows, limit: usize) -> Sample<'static> {
        let classes = [false, true].map(|label| rows_of(&self.labels, label, rows.clone()));
        let strides = classes.each_ref().map(|rows| stride(rows.len(), limit));
        let rows: Vec<usize> =
            (0..2).flat_map(|class| classes[class].iter().copied().step_by(strides[class])).collect();
        let mut sample = self.take(&rows);
        for (weight, &label) in sample.weights.iter_mut().zip(&sample.labels) {
            *weight *= strides[usize::from(label)] as f64;
        }
        sample
    }

    /// The summed weights of the false and of the true `rows`. An error says that a class is missing at `place`.
    pub(crate) fn class_weights(&self, rows: impl Rows, place: &'static str) -> Result<[f64; 2], Error> {
        let weights = rows.clone().map(|row| in_classes(self.weight(row), self.labels[row]));
        let sums = weights.fold([0.0; 2], |sums, weights| [sums[0] + weights[0], sums[1] + weights[1]]);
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

    /// What the weights of the false and the true `rows` are multiplied by in training. With `balance`, the classes get
    /// the same total. By default they keep their proportion, which serves a high purity best, up to [`MAX_IMBALANCE`].
    pub(crate) fn class_factors(&self, rows: impl Rows, balance: Option<bool>) -> Result<[f64; 2], Error> {
        let (sums, limit) = (self.class_weights(rows, "to train on")?, most_imbalance(balance));
        Ok(sums.map(|sum| (limit * sums[0].min(sums[1]) / sum).min(1.0)))
    }

    /// Refuses a sample that nothing can be learnt from.
    pub(crate) fn check(&self, names: &[String]) -> Result<[f64; 2], Error> {
        if self.rows() == 0 {
            return Err(Error::NoRows);
        }
        let faults = names.par_iter().zip(&self.features).map(|(name, values)| check_finite(name, values));
        faults.find_first(Result::is_err).transpose()?;
        self.class_weights(0..self.rows(), "in the table")
    }
}

/// The numbers of some rows.
pub(crate) trait Rows: ExactSizeIterator<Item = usize> + Clone {}
impl<T: ExactSizeIterator<Item = usize> + Clone> Rows for T {}

pub(crate) fn places(rows: &[u32]) -> impl Rows {
    rows.iter().map(|&row| row as usize)
}

/// Those of `rows` that have this label, found without a branch.
pub(crate) fn rows_of(labels: &[bool], label: bool, rows: impl Rows) -> Vec<usize> {
    let (mut found, mut count) = (vec![0; rows.clone().filter(|&row| labels[row] == label).count() + 1], 0);
    for row in rows {
        found[count] = row;
        count += usize::from(labels[row] == label);
    }
    found.truncate(count);
    found
}

/// The step that leaves at most `limit` of so many rows.
pub fn stride(rows: usize, limit: usize) -> usize {
    rows.div_ceil(limit).max(1)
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
