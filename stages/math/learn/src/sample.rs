//! The labelled rows that a classifier learns from.

use std::borrow::Cow;

use cutflow_numeric::vectorised;
use rayon::prelude::*;

use crate::Error;

/// Beyond this, squares and differences of values overflow.
const LARGEST: f64 = 1e150;
/// A class that is outweighed by more would hardly be learnt.
const MAX_IMBALANCE: f64 = 20.0;

#[derive(Clone, Debug, Default)]
pub struct Sample<'a> {
    /// One column for each feature.
    pub features: Vec<Cow<'a, [f64]>>,
    /// Whether each row is signal. Of named classes, all but the background are.
    pub labels: Vec<bool>,
    pub named: Option<NamedClasses>,
    /// Empty if every row weighs 1, which saves a large sample much memory. [`Self::take`] always fills it.
    pub weights: Vec<f64>,
    /// A hash of each row's event id.
    pub events: Vec<u64>,
}

/// Classes with a score each, in place of signal and background.
#[derive(Clone, Debug)]
pub struct NamedClasses {
    /// At least two. The background, if there is one, comes first.
    pub names: Vec<String>,
    /// Each row's place among the names.
    pub of_rows: Vec<u8>,
}

/// Some rows of a sample, whose features stay where they are.
pub(crate) struct Picked {
    pub rows: Vec<usize>,
    /// All but their features.
    pub sample: Sample<'static>,
}

impl Sample<'_> {
    /// Each row's class. Without names, 0 is the background and 1 the signal.
    #[inline]
    pub fn classes(&self) -> &[u8] {
        self.named.as_ref().map_or(bytemuck::cast_slice(&self.labels), |named| &named.of_rows)
    }

    pub fn class_count(&self) -> usize {
        self.class_names().len().max(2)
    }

    /// There are none for signal and background.
    pub fn class_names(&self) -> &[String] {
        self.named.as_ref().map_or(&[], |named| &named.names)
    }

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
        let features = self.features.par_iter().map(|column| take(column, rows).into()).collect();
        Sample { features, ..self.take_without_features(rows) }
    }

    fn take_without_features(&self, rows: &[usize]) -> Sample<'static> {
        let named =
            |named: &NamedClasses| NamedClasses { names: named.names.clone(), of_rows: take(&named.of_rows, rows) };
        Sample {
            features: Vec::new(),
            labels: take(&self.labels, rows),
            named: self.named.as_ref().map(named),
            weights: rows.iter().map(|&row| self.weight(row)).collect(),
            events: take(&self.events, rows),
        }
    }

    pub fn rows_of(&self, label: bool) -> Vec<usize> {
        rows_of(bytemuck::cast_slice(&self.labels), label.into(), 0..self.rows())
    }

    pub fn rows_of_class(&self, class: usize) -> Vec<usize> {
        rows_of(self.classes(), class, 0..self.rows())
    }

    /// At most `limit` of these rows, shared equally among the classes, evenly spread, and reweighted to stand for the rest.
    pub(crate) fn thinned(&self, rows: impl RowNumbers, limit: usize) -> Picked {
        let mut picked = Vec::new();
        let mut strides = Vec::new();
        for class in 0..self.class_count() {
            let rows = rows_of(self.classes(), class, rows.clone());
            let stride = stride(rows.len(), limit / self.class_count());
            picked.extend(rows.into_iter().step_by(stride));
            strides.push(stride);
        }
        let mut sample = self.take_without_features(&picked);
        for (weight, &row) in sample.weights.iter_mut().zip(&picked) {
            *weight *= strides[usize::from(self.classes()[row])] as f64;
        }
        Picked { rows: picked, sample }
    }

    /// The summed weights of each class among the `rows`. An error says that a class is missing at `place`.
    pub(crate) fn class_weights(&self, rows: impl RowNumbers, place: &'static str) -> Result<Vec<f64>, Error> {
        let classes = self.classes();
        let mut sums = vec![0.0; self.class_count()];
        for row in rows.clone() {
            sums[usize::from(classes[row])] += self.weight(row);
        }
        let Some(lacking) = sums.iter().rposition(|&sum| !(sum > 0.0)) else { return Ok(sums) };
        let class = match self.class_names().get(lacking) {
            Some(name) => format!("`{name}`"),
            None if lacking == 1 => "signal".to_owned(),
            None => "background".to_owned(),
        };
        if rows.clone().any(|row| usize::from(classes[row]) == lacking) {
            Err(Error::NoWeight { class, place, sum: sums[lacking] })
        } else {
            Err(Error::EmptyClass { class, place })
        }
    }

    /// Refuses a sample of signal and background that nothing can be learnt from. Gives the weights of the two.
    pub(crate) fn check(&self, names: &[String]) -> Result<[f64; 2], Error> {
        let sums = self.check_with_gaps(names, 0)?;
        Ok([sums[0], sums[1]])
    }

    /// As [`Self::check`] for any classes, where the first `with_gaps` features may have missing values.
    pub(crate) fn check_with_gaps(&self, names: &[String], with_gaps: usize) -> Result<Vec<f64>, Error> {
        if self.rows() == 0 {
            return Err(Error::NoRows);
        }
        if let [only] = self.class_names() {
            return Err(Error::OneClass(only.clone()));
        }
        let check = |feature: usize| {
            let check = if feature < with_gaps { check_not_infinite } else { check_finite };
            check(&names[feature], &self.features[feature])
        };
        (0..names.len()).into_par_iter().map(check).find_first(Result::is_err).transpose()?;
        self.class_weights(0..self.rows(), "in the table")
    }
}

/// What the weights of classes with these `sums` are multiplied by in training. With `balance`, the classes get the same
/// total. By default they keep their proportion, which serves a high purity best, up to [`MAX_IMBALANCE`].
pub(crate) fn class_factors(sums: &[f64], balance: Option<bool>) -> Vec<f64> {
    let lightest = sums.iter().copied().fold(f64::INFINITY, f64::min);
    sums.iter().map(|sum| (most_imbalance(balance) * lightest / sum).min(1.0)).collect()
}

/// The numbers of some rows.
pub(crate) trait RowNumbers: ExactSizeIterator<Item = usize> + Clone {}
impl<T: ExactSizeIterator<Item = usize> + Clone> RowNumbers for T {}

pub(crate) fn places(rows: &[u32]) -> impl RowNumbers {
    rows.iter().map(|&row| row as usize)
}

/// Those of `rows` that are of this class, found without a branch.
pub(crate) fn rows_of(classes: &[u8], class: usize, rows: impl RowNumbers) -> Vec<usize> {
    let is_wanted = |row: usize| usize::from(classes[row]) == class;
    let mut found = vec![0; rows.clone().filter(|&row| is_wanted(row)).count() + 1];
    let mut count = 0;
    for row in rows {
        found[count] = row;
        count += usize::from(is_wanted(row));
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

/// The number of the values that are wrong, and the place of the first.
pub fn find_wrong(values: &[f64], is_wrong: impl Fn(f64) -> bool) -> Option<(usize, usize)> {
    let count = vectorised!(_ => values.iter().filter(|&&value| is_wrong(value)).count());
    if count == 0 {
        return None;
    }
    Some((count, values.iter().position(|&value| is_wrong(value))?))
}

pub fn check_finite(name: &str, values: &[f64]) -> Result<(), Error> {
    let Some((count, first)) = find_wrong(values, |value| !is_usable(value)) else { return Ok(()) };
    Err(Error::NotFinite { name: name.to_owned(), count, rows: values.len(), first })
}

fn check_not_infinite(name: &str, values: &[f64]) -> Result<(), Error> {
    let Some((count, first)) = find_wrong(values, |value| value.abs() >= LARGEST) else { return Ok(()) };
    Err(Error::Infinite { name: name.to_owned(), count, rows: values.len(), first })
}
