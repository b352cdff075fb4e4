//! `TProfile`, `TProfile2D` and `TProfile3D`.

use anyhow::{Result, bail};
use cutflow_histogram::{Content, Count, Histogram, Storage};
use serde::{Deserialize, Serialize};

use super::binned::{Entered, cell_count, histogram};
use super::numbers::Numbers;
use crate::Element;
use crate::cursor::Cursor;
use crate::tree::buffer::Buffer;

/// The sums from which each bin's mean follows. Unlike the means, they add up over files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Each bin has the sums of the weight times the value, and of the weight times the value's square.
    pub values: Histogram,
    /// Each bin has the sums of the weights and of their squares.
    pub weights: Histogram,
    pub(super) errors: Errors,
}

/// What the profile's option makes its errors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Errors {
    OfMean,
    /// Option `s`.
    Spread,
    /// Option `i`.
    OfIntegers,
    /// Option `g`, for weights that are inverse variances.
    OfWeights,
}

pub fn read(buffer: &Buffer, mut members: Cursor<'_>, axes: usize) -> Result<Profile> {
    Entered::at(&mut members)?;
    let values = histogram(buffer, &mut members, axes, Element::F64)?;
    let sums = Numbers::doubles(&mut members)?;
    let errors = match members.u32()? {
        0 => Errors::OfMean,
        1 => Errors::Spread,
        2 => Errors::OfIntegers,
        3 => Errors::OfWeights,
        _ => bail!("its errors are of an unknown kind"),
    };
    // Old versions end before the squares of the weights.
    let has_squares = members.take(4 * size_of::<f64>()).is_ok() && !members.rest().is_empty();
    let squares = if has_squares { Numbers::doubles(&mut members)? } else { Numbers::NONE };
    let counts = sums.counts(squares, cell_count(&values.axes)?)?;
    let weights = Histogram::new(values.axes.clone(), Storage::Dense(counts), values.only()?.entries)?;
    Ok(Profile { values, weights, errors })
}

impl Profile {
    pub fn content(&self) -> Content {
        Content::Values("mean".to_owned())
    }

    /// Each bin's mean and its error, as ROOT gives them. Both are 0 in an empty bin.
    pub fn means(self) -> Result<Histogram> {
        let cell_count = self.values.cell_count();
        let values = self.values.only()?.cells.dense(cell_count)?;
        let weights = self.weights.only()?.cells.dense(cell_count)?;
        let means = values.iter().zip(weights.iter()).map(|(&values, &weights)| self.errors.mean(values, weights));
        let means = Storage::Dense(means.collect());
        let mut histogram = Histogram { content: self.content(), ..self.values };
        histogram.groups[0].cells = means;
        Ok(histogram)
    }
}

impl Errors {
    /// The mean, with the square of its error.
    fn mean(self, values: Count, weights: Count) -> Count {
        if weights.sum == 0.0 {
            return Count::default();
        }
        let mean = values.sum / weights.sum;
        let spread = (values.squares / weights.sum - mean * mean).abs();
        let effective_entries = weights.sum * weights.sum / weights.squares;
        let variance = match self {
            Self::OfWeights => 1.0 / weights.sum,
            Self::Spread => spread,
            Self::OfIntegers if spread == 0.0 => 1.0 / (12.0 * effective_entries),
            Self::OfMean | Self::OfIntegers => spread / effective_entries,
        };
        Count { sum: mean, squares: variance }
    }
}
