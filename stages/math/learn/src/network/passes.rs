//! Chooses the rows of each pass over the training sample, and their order.
//!
//! In a large sample most rows are soon classified rightly, and then teach next to nothing. Such a row is drawn less
//! often, and weighs so much more when it is (importance sampling). The gradient stays unbiased.

use cutflow_numeric::{Rng, vectorised};

use super::prepared::{CHUNK_ROWS, Prepared};
use crate::sample::places;

/// A chance is so many parts of this.
const CERTAIN: u16 = 256;
/// Every row is met now and then, in case the network has changed its mind.
const LEAST_CHANCE: u16 = 16;
/// A row is always drawn if its weight times its gradient is at least this.
const FULL_GRADIENT: f64 = 0.2;

/// One pass over the training rows.
#[derive(Clone, Default)]
pub struct Pass {
    /// Places among the training rows.
    pub order: Vec<u32>,
    /// In that order, the rows that each stands for. Empty if all are drawn.
    pub factors: Vec<f32>,
    /// In that order, the network's answer to each row when it was met.
    pub met: Vec<f32>,
}

pub struct Passes<'a> {
    training: &'a Prepared<'a>,
    /// For each training row. Empty if all are drawn.
    chances: Vec<u16>,
    rng: Rng,
}

impl<'a> Passes<'a> {
    pub fn of_all_rows(training: &'a Prepared<'a>, rng: Rng) -> Self {
        Self { training, chances: Vec::new(), rng }
    }

    /// Until a row has been met, the network is taken to give it its class's share of the `class_weights`.
    pub fn of_telling_rows(training: &'a Prepared<'a>, class_weights: &[f64], rng: Rng) -> Self {
        let total: f64 = class_weights.iter().sum();
        let shares: Vec<f64> = class_weights.iter().map(|weight| weight / total).collect();
        let chances = places(training.rows).map(|row| chance(training.weight(row), shares[training.class(row)]));
        Self { training, chances: chances.collect(), rng }
    }

    /// Fills `pass` with the rows that follow those in the order `last`.
    pub fn draw(&mut self, last: &[u32], pass: &mut Pass) {
        let Pass { order, factors, met } = pass;
        order.clear();
        if !self.chances.is_empty() {
            // Each row is written, and then kept or not, as a branch could not be foreseen.
            order.resize(self.chances.len() + 1, 0);
            let mut count = 0;
            for (first, chances) in (0..).step_by(size_of::<u64>()).zip(self.chances.chunks(size_of::<u64>())) {
                for ((place, &chance), lot) in (first..).zip(chances).zip(self.rng.bits().to_le_bytes()) {
                    order[count] = place;
                    count += usize::from(u16::from(lot) < chance);
                }
            }
            order.truncate(count);
        } else if last.is_empty() {
            order.extend(0..self.training.rows.len() as u32);
        } else {
            order.extend(last);
        }
        self.rng.shuffle(order);
        factors.clear();
        if !self.chances.is_empty() {
            factors.extend(places(order).map(|place| f32::from(CERTAIN) / f32::from(self.chances[place])));
        }
        met.resize(order.len(), 0.0);
    }

    /// The mean loss of a pass that has been made. Its rows get their chances for the later ones.
    pub fn review(&mut self, pass: &Pass) -> f64 {
        let training = self.training;
        if self.chances.is_empty() {
            let mut met = vec![0.0; training.rows.len()];
            for (place, &answer) in places(&pass.order).zip(&pass.met) {
                met[place] = answer;
            }
            return training.mean_loss(training.rows, &met, &[]);
        }
        let rows: Vec<u32> = places(&pass.order).map(|place| training.rows[place]).collect();
        for (chunk, rows) in rows.chunks(CHUNK_ROWS).enumerate() {
            let mut rightness = training.margins(rows, &pass.met[chunk * CHUNK_ROWS..]);
            vectorised!(simd => training.objective.probabilities(simd, &mut rightness));
            for ((place, row), right) in places(&pass.order[chunk * CHUNK_ROWS..]).zip(places(rows)).zip(rightness) {
                self.chances[place] = chance(training.weight(row), right);
            }
        }
        training.mean_loss(&rows, &pass.met, &pass.factors)
    }
}

/// For a row whose own class is given the probability `right`.
fn chance(weight: f64, right: f64) -> u16 {
    let share = weight.abs() * (1.0 - right) / FULL_GRADIENT;
    ((share * f64::from(CERTAIN)) as u16).clamp(LEAST_CHANCE, CERTAIN)
}
