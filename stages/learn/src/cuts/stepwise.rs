//! Tunes one cut at a time, as a person would.
//!
//! A person weighs the true rows that a move loses against the false ones that it removes. For a price of one false
//! row in true rows, each cut in turn moves to where `true - price * false` is highest, until none moves. That is
//! done from the start for each price, and the result that best meets the goal wins.

use rayon::prelude::*;

use super::selection::{Outcome, Problem, Selection, best_of};

fn prices(eighths: impl Iterator<Item = i32>) -> Vec<f64> {
    eighths.map(|eighths| libm::exp2(f64::from(eighths) / 8.0)).collect()
}

/// Eight to the octave from 1/16 to 64, then every power of 2 out to a million and a millionth.
pub fn fine_prices() -> Vec<f64> {
    prices((-32..=48).chain((-160..-32).step_by(8)).chain((56..=160).step_by(8)))
}

pub fn coarse_prices() -> Vec<f64> {
    prices((-160..=160).step_by(16))
}

pub fn tune(problem: &Problem, prices: &[f64]) -> Outcome {
    let at_price =
        |&price: &f64| Selection::new(problem, &problem.start()).settle(|passed| passed[1] - price * passed[0]);
    best_of(prices.par_iter().map(at_price).collect())
}
