//! One cycle of a training: batch after batch is drawn from the rows, and moves the parameters.

use std::sync::atomic::{AtomicBool, Ordering};

use cutflow_numeric::simd::prelude::*;

use super::batch::{Backpropagation, Batch, Rules};
use super::lessons::Lessons;
use super::optimiser::{self, Adam};
use super::parameters::Parameters;
use super::{Optimiser, Settings, online};

/// Rows are drawn this many at a time for updates after every row.
const ONLINE_ROWS: usize = 512;
/// A batch goes through the network so many rows at a time, which stay in the nearest cache.
const CACHED_ROWS: usize = 64;

pub struct Learner {
    rules: Rules,
    rate: f32,
    weight_decay: f32,
    parameters: Parameters,
    adam: Option<Adam>,
    /// Absent for updates after every row by plain descent.
    backpropagation: Option<Backpropagation>,
    batch: Batch,
    batch_rows: usize,
}

impl Learner {
    pub fn new(settings: &Settings, rules: Rules, parameters: Parameters, batch_rows: usize) -> Self {
        let online = batch_rows == 1 && settings.optimiser == Optimiser::Sgd && parameters.outputs() == 1;
        let batch_rows = if online { ONLINE_ROWS } else { batch_rows };
        Self {
            rules,
            rate: settings.rate as f32,
            weight_decay: settings.weight_decay as f32,
            adam: (settings.optimiser == Optimiser::Adam).then(|| Adam::new(&parameters.values)),
            backpropagation: (!online).then(|| Backpropagation::new(&parameters, CACHED_ROWS)),
            batch: Batch::new(if online { ONLINE_ROWS } else { CACHED_ROWS }, parameters.features()),
            batch_rows,
            parameters,
        }
    }

    /// Makes a [`super::passes::Pass`], and writes what it `met`. It gives up once the training has `ended`.
    #[inline(always)]
    pub fn cycle<S: Simd>(
        &mut self,
        simd: S,
        lessons: &Lessons,
        order: &[u32],
        mut factors: &[f32],
        met: &mut [f32],
        ended: &AtomicBool,
    ) {
        let batch = &mut self.batch;
        let mut coming = order;
        for (rows, met) in order.chunks(self.batch_rows).zip(met.chunks_mut(self.batch_rows)) {
            if ended.load(Ordering::Relaxed) {
                return;
            }
            let Some(backpropagation) = &mut self.backpropagation else {
                lessons.draw(rows, batch);
                coming = &coming[rows.len()..];
                online::descend(
                    simd,
                    &mut self.parameters,
                    self.rules,
                    self.rate,
                    batch,
                    #[inline(always)]
                    |place| {
                        if let Some(&row) = coming.get(place) {
                            lessons.ask_for(simd, row)
                        }
                    },
                );
                met.copy_from_slice(&batch.answers[..rows.len()]);
                continue;
            };
            backpropagation.start(&self.parameters);
            for (rows, met) in rows.chunks(CACHED_ROWS).zip(met.chunks_mut(CACHED_ROWS)) {
                lessons.draw(rows, batch);
                coming = &coming[rows.len()..];
                for (weight, factor) in
                    batch.weights.iter_mut().zip(factors.split_off(..rows.len()).unwrap_or_default())
                {
                    *weight *= factor;
                }
                for &row in coming.iter().take(rows.len()) {
                    lessons.ask_for(simd, row);
                }
                backpropagation.add(simd, &self.parameters, self.rules, batch);
                met.copy_from_slice(&batch.answers[..rows.len()]);
            }
            let values = &mut self.parameters.values;
            let gradient = &backpropagation.gradient;
            match &mut self.adam {
                Some(adam) => adam.step(simd, values, gradient, self.rate, self.weight_decay),
                None => optimiser::descend(simd, values, gradient, self.rate / self.batch_rows as f32),
            }
        }
    }

    pub fn model(&self) -> Parameters {
        let values = self.adam.as_ref().map_or(&self.parameters.values, |adam| &adam.average).clone();
        Parameters { values, ..self.parameters.clone() }
    }
}
