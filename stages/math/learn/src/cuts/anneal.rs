//! Searches for the best cuts by annealing, with two cuts in each move.
//!
//! At a fixed purity or efficiency no single cut can move: one has to loosen while another tightens. A move therefore
//! tries a whole grid of values for two cuts, and takes any that is nearly the best. "Nearly" shrinks as the chain cools.

use cutflow_numeric::Rng;
use rayon::prelude::*;

use super::selection::{Outcome, Problem, Selection, Window, best_of};
use super::stepwise;

const CHAINS: usize = 8;
/// After each stage, the worse half of the chains starts again from the better half.
const STAGES: usize = 8;
/// The moves of one chain in one stage for each cut. Large samples, whose merit is smooth, get fewer.
const MOVES: std::ops::RangeInclusive<usize> = 2..=16;
const ROW_MOVES: usize = 2_000_000;
const CELLS: usize = 16;
/// The fraction of its merit that a move may give up, at the start and at the end.
const SLACK: [f64; 2] = [0.1, 0.002];
/// The merit of a small sample is rugged, and its search cheap. It is repeated until it has seen this many rows.
const REPEATED_ROWS: usize = 16_000;
const MAX_REPEATS: usize = 4;

pub fn search(problem: &Problem, seed: u64) -> Outcome {
    let start = stepwise::tune(problem, &stepwise::coarse_prices());
    let repeats = (REPEATED_ROWS / problem.rows()).clamp(1, MAX_REPEATS) as u64;
    let repeat = |repeat: u64| anneal(problem, start.clone(), seed.wrapping_mul(repeats).wrapping_add(repeat));
    best_of((0..repeats).map(repeat).collect())
}

fn anneal(problem: &Problem, start: Outcome, seed: u64) -> Outcome {
    let moves = problem.ladders.len() * (ROW_MOVES / problem.rows()).clamp(*MOVES.start(), *MOVES.end());
    let mut chains = vec![start; CHAINS];
    for stage in 0..STAGES {
        let slack = SLACK[0] * libm::pow(SLACK[1] / SLACK[0], stage as f64 / (STAGES - 1) as f64);
        let run = |(chain, from): (usize, &Outcome)| {
            wander(problem, &from.rungs, moves, slack, &mut Rng::new(seed, (stage * CHAINS + chain) as u64))
        };
        let mut reached: Vec<Outcome> = chains.par_iter().enumerate().map(run).collect();
        reached.push(chains.swap_remove(0));
        reached.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        chains = (0..CHAINS).map(|chain| reached[chain / 2].clone()).collect();
    }
    let settled = |chain: &Outcome| Selection::new(problem, &chain.rungs).settle(|passed| problem.merit(passed));
    drop_idle_cuts(problem, best_of(chains.par_iter().step_by(2).map(settled).collect()))
}

/// The best cuts met on a walk.
fn wander(problem: &Problem, from: &[u16], moves: usize, slack: f64, rng: &mut Rng) -> Outcome {
    let mut selection = Selection::new(problem, from);
    let cuts = from.len();
    let mut best = selection.outcome();
    if cuts < 2 {
        return best;
    }
    for _ in 0..moves {
        let first = rng.below(cuts);
        let windows = [first, (first + 1 + rng.below(cuts - 1)) % cuts].map(|cut| window(&selection, cut, rng));
        let rungs_at =
            |cell: usize| [windows[0].rung(cell / windows[1].cells), windows[1].rung(cell % windows[1].cells)];
        let passed = selection.grid(windows);
        let merits: Vec<f64> = passed.iter().map(|&passed| problem.merit(passed)).collect();
        let top = (0..merits.len()).fold(0, |top, cell| if merits[cell] > merits[top] { cell } else { top });
        if merits[top] > best.merit {
            best = Outcome { rungs: selection.rungs.clone(), passed: passed[top], merit: merits[top] };
            [best.rungs[windows[0].cut], best.rungs[windows[1].cut]] = rungs_at(top);
        }
        let enough = merits[top] - merits[top].abs() * slack * rng.uniform();
        let good: Vec<usize> = (0..merits.len()).filter(|&cell| cell == top || merits[cell] >= enough).collect();
        for (window, rung) in windows.iter().zip(rungs_at(good[rng.below(good.len())])) {
            selection.set(window.cut, rung);
        }
    }
    best
}

/// Rungs around a cut's own, at a random spacing between the finest and one that spans them all.
fn window(selection: &Selection, cut: usize, rng: &mut Rng) -> Window {
    let rung = usize::from(selection.rungs[cut]);
    let rungs = selection.problem.ladders[cut].rungs();
    let shift = rng.below(rungs.div_ceil(CELLS).next_power_of_two().ilog2() as usize + 1) as u32;
    let below = rung >> shift;
    let above = (rungs - 1 - rung) >> shift;
    let below = below.min((CELLS / 2).max((CELLS - 1).saturating_sub(above)));
    Window { cut, first: (rung - (below << shift)) as u16, shift, cells: (below + 1 + above).min(CELLS) }
}

/// Leaves out the cuts that the others make needless.
fn drop_idle_cuts(problem: &Problem, best: Outcome) -> Outcome {
    let mut selection = Selection::new(problem, &best.rungs);
    for (cut, &rung) in best.rungs.iter().enumerate() {
        selection.set(cut, 0);
        if selection.outcome().merit < best.merit {
            selection.set(cut, rung);
        }
    }
    selection.outcome()
}
