//! Tunes one cut at a time, as a person would.
//!
//! A person weighs the signal rows that a move loses against the background ones that it removes. For a price of one background
//! row in signal rows, each cut in turn moves to where `signal - price * background` is highest, until none moves. That is
//! done for each of many prices, both from the start and from the cuts of the next lower price, and the result that
//! best meets the goal wins.

use rayon::prelude::*;

use super::selection::{Outcome, Problem, Selection, best_of};

fn prices(eighths: impl Iterator<Item = i32>) -> Vec<f64> {
    eighths.map(|eighths| libm::exp2(f64::from(eighths) / 8.0)).collect()
}

/// Eight to the octave from 1/16 to 64, then every power of 2 out to a million and a millionth.
pub fn fine_prices() -> Vec<f64> {
    prices((-160..-32).step_by(8).chain(-32..=48).chain((56..=160).step_by(8)))
}

pub fn coarse_prices() -> Vec<f64> {
    prices((-160..=160).step_by(16))
}

/// `prices` rise.
pub fn tune(problem: &Problem, prices: &[f64]) -> Outcome {
    let settle = |from: &[_], price: f64| Selection::new(problem, from).settle(|passed| passed[1] - price * passed[0]);
    // Straight from a loose start, the best first move at a high price is to cut every row, and that is a dead end.
    let onwards = |rungs: &mut Vec<u16>, &price: &f64| {
        let outcome = settle(rungs, price);
        rungs.clone_from(&outcome.rungs);
        Some(outcome)
    };
    let (in_turn, afresh): (Vec<Outcome>, Vec<Outcome>) = rayon::join(
        || prices.iter().scan(problem.start(), onwards).collect(),
        || prices.par_iter().with_max_len(1).map(|&price| settle(&problem.start(), price)).collect(),
    );
    best_of([afresh, in_turn].concat())
}
