//! Some rows of a sample as the network sees them, and the loss and the scores that it gives them.

use cutflow_numeric::vectorised;
use rayon::prelude::*;

use super::Output;
use super::forward::{BLOCK, Inputs};
use super::functions::Objective;
use super::lessons::{FIRST_FEATURE, Lessons};
use crate::Sample;
use crate::sample::places;
use crate::transform::Transform;

/// Rows are transformed this many at a time.
pub const CHUNK_ROWS: usize = 16 * BLOCK;
const BINS: usize = 50;

pub struct Prepared<'a> {
    pub sample: &'a Sample<'a>,
    pub rows: &'a [u32],
    pub objective: Objective,
    classes: &'a [u8],
    transforms: &'a [Transform],
    class_factors: &'a [f64],
    /// The mean size of the weights, by which they are divided.
    mean_weight: f64,
}

impl<'a> Prepared<'a> {
    pub fn new(
        sample: &'a Sample,
        rows: &'a [u32],
        objective: Objective,
        transforms: &'a [Transform],
        class_factors: &'a [f64],
    ) -> Self {
        let classes = sample.classes();
        let unscaled = Self { sample, rows, objective, classes, transforms, class_factors, mean_weight: 1.0 };
        let mean_weight = places(rows).map(|row| unscaled.weight(row).abs()).sum::<f64>() / rows.len() as f64;
        Self { mean_weight, ..unscaled }
    }

    pub fn class(&self, row: usize) -> usize {
        self.classes[row].into()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.sample.weight(row) * self.class_factors[self.class(row)] / self.mean_weight
    }

    /// For one output +1 or -1, and for several the class.
    fn target(&self, row: usize) -> f32 {
        let class = f32::from(self.classes[row]);
        if self.objective.outputs == 1 { 2.0 * class - 1.0 } else { class }
    }

    pub fn inputs(&self) -> impl IndexedParallelIterator<Item = Inputs> {
        let columns = self.sample.columns();
        let chunk = move |rows: &[u32]| vectorised!(simd => Inputs::new(simd, self.transforms, &columns, places(rows)));
        self.rows.par_chunks(CHUNK_ROWS).map(chunk)
    }

    pub fn lessons(&self) -> Lessons {
        let mut lessons = Lessons::zeros(self.rows.len(), self.transforms.len());
        let stride = lessons.stride();
        let chunks = lessons.values_mut()[..self.rows.len() * stride].par_chunks_mut(CHUNK_ROWS * stride);
        (chunks, self.inputs(), self.rows.par_chunks(CHUNK_ROWS)).into_par_iter().for_each(|(values, inputs, rows)| {
            inputs.by_row(&mut values[FIRST_FEATURE..], stride);
            for (lesson, row) in values.chunks_exact_mut(stride).zip(places(rows)) {
                lesson[..FIRST_FEATURE].copy_from_slice(&[self.target(row), self.weight(row) as f32]);
            }
        });
        lessons
    }

    /// The margins of these `rows` of the sample, given their [`Objective::answers`].
    pub fn margins(&self, rows: &[u32], answers: &[impl Into<f64> + Copy]) -> Vec<f64> {
        let sign = |row: usize| if self.objective.outputs == 1 { f64::from(self.target(row)) } else { 1.0 };
        places(rows).zip(answers).map(|(row, &answer)| answer.into() * sign(row)).collect()
    }

    /// Each of these `rows` stands for so many as `factors` says, or without them for itself.
    pub fn mean_loss(&self, rows: &[u32], answers: &[impl Into<f64> + Copy], factors: &[f32]) -> f64 {
        let mut total_loss = 0.0;
        let mut total_weight = 0.0;
        let mut factors = factors.iter();
        for (rows, answers) in rows.chunks(CHUNK_ROWS).zip(answers.chunks(CHUNK_ROWS)) {
            let mut losses = self.margins(rows, answers);
            vectorised!(simd => self.objective.losses(simd, &mut losses));
            for (row, loss) in places(rows).zip(&losses) {
                let weight = self.weight(row) * f64::from(*factors.next().unwrap_or(&1.0));
                total_loss += loss * weight;
                total_weight += weight;
            }
        }
        total_loss / total_weight
    }

    /// Of the one output's `sums`. The end bins take the scores beyond them.
    pub fn distribution(&self, mut sums: Vec<f64>) -> Vec<([f64; 2], [f64; 2])> {
        if self.sample.named.is_some() {
            return Vec::new();
        }
        let output = self.objective.output();
        vectorised!(simd => output.apply(simd, &mut sums, 1));
        let (first, bins_per_unit) = if output == Output::Sigmoid { (0.0, BINS as f64) } else { (-25.0, 20.0) };
        let edges = |bin: usize| [bin, bin + 1].map(|edge| (first + edge as f64) / bins_per_unit);
        let mut bins: Vec<_> = (0..BINS).map(|bin| (edges(bin), [0.0; 2])).collect();
        for (score, row) in sums.iter().zip(places(self.rows)) {
            let bin = ((score * bins_per_unit - first) as usize).min(BINS - 1);
            bins[bin].1[self.class(row)] += self.sample.weight(row);
        }
        bins
    }
}
