//! The rows that pass a set of cuts, as one bit a row for each cut, so that moving a cut is cheap.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::u16x32;
use cutflow_numeric::vectorised;
use rayon::prelude::*;

use super::Bound;
use super::ladder::Ladder;
use crate::goal::Yields;
use crate::sample::take;
use crate::{Error, Goal, Sample};

/// Among equal merits, more true rows and fewer false ones win.
const TIE_BREAK: f64 = 1e-9;

/// The false or the true rows.
struct Class {
    weights: Vec<f64>,
    /// For each cut and row, the highest rung that the row passes. Padded to whole words of bits.
    reaches: Vec<Vec<u16>>,
}

pub struct Problem {
    pub ladders: Vec<Ladder>,
    classes: [Class; 2],
    goal: Goal,
    all: [f64; 2],
}

/// A set of cuts and what it achieves.
#[derive(Clone)]
pub struct Outcome {
    pub rungs: Vec<u16>,
    /// The weights of the false and the true rows that pass.
    pub passed: [f64; 2],
    pub merit: f64,
}

/// The first of those with the highest merit.
pub fn best_of(outcomes: Vec<Outcome>) -> Outcome {
    outcomes
        .into_iter()
        .reduce(|best, next| if next.merit > best.merit { next } else { best })
        .expect("something was tried")
}

impl Problem {
    pub fn new(sample: &Sample, names: &[String], bounds: &[Bound], goal: Goal, all: [f64; 2]) -> Result<Self, Error> {
        let rows = [false, true].map(|label| sample.rows_of(label));
        let ladder =
            |bound: &Bound| Ladder::new(bound, &names[bound.feature], &sample.features[bound.feature], &rows[1]);
        let ladders: Vec<_> =
            bounds.par_iter().map(ladder).collect::<Vec<_>>().into_iter().collect::<Result<_, _>>()?;
        let classes = rows.map(|rows| {
            let reaches = |(bound, ladder): (&Bound, &Ladder)| {
                let values = &sample.features[bound.feature];
                let mut reaches: Vec<u16> = rows.iter().map(|&row| ladder.reach(values[row])).collect();
                reaches.resize(rows.len().next_multiple_of(64), 0);
                reaches
            };
            Class {
                weights: take(&sample.weights, &rows),
                reaches: bounds.par_iter().zip(&ladders).map(reaches).collect(),
            }
        });
        Ok(Self { ladders, classes, goal, all })
    }

    pub fn rows(&self) -> usize {
        self.classes.iter().map(|class| class.weights.len()).sum()
    }

    #[inline]
    pub fn merit(&self, passed: [f64; 2]) -> f64 {
        let yields = |[background, signal]: [f64; 2]| Yields { signal, background, found: signal };
        let merit = self.goal.merit(yields(passed), yields(self.all), self.all[1]);
        merit + merit.abs() * TIE_BREAK * (passed[1] / self.all[1] - passed[0] / self.all[0])
    }

    pub fn start(&self) -> Vec<u16> {
        self.ladders.iter().map(|ladder| ladder.start).collect()
    }
}

/// `cells` rungs of one cut, `2^shift` apart from `first`.
#[derive(Clone, Copy)]
pub struct Window {
    pub cut: usize,
    pub first: u16,
    pub shift: u32,
    pub cells: usize,
}

impl Window {
    pub fn rung(&self, cell: usize) -> u16 {
        self.first + ((cell as u16) << self.shift)
    }

    #[inline]
    fn cell(&self, reach: u16) -> usize {
        usize::from((reach - self.first) >> self.shift).min(self.cells - 1)
    }
}

pub struct Selection<'a> {
    pub problem: &'a Problem,
    pub rungs: Vec<u16>,
    /// For each class and cut, a bit for each row that passes. Stale for a cut at rung 0.
    passing: [Vec<Vec<u64>>; 2],
    survivors: Vec<u64>,
}

impl<'a> Selection<'a> {
    pub fn new(problem: &'a Problem, rungs: &[u16]) -> Self {
        let passing =
            problem.classes.each_ref().map(|class| vec![vec![0; class.weights.len().div_ceil(64)]; rungs.len()]);
        let mut selection = Self { problem, rungs: vec![0; rungs.len()], passing, survivors: Vec::new() };
        rungs.iter().enumerate().for_each(|(cut, &rung)| selection.set(cut, rung));
        selection
    }

    pub fn set(&mut self, cut: usize, rung: u16) {
        if std::mem::replace(&mut self.rungs[cut], rung) != rung && rung > 0 {
            for (class, passing) in self.problem.classes.iter().zip(&mut self.passing) {
                vectorised!(simd => mark(simd, &class.reaches[cut], rung, &mut passing[cut]));
            }
        }
    }

    /// Calls `visit` with the number and the weight of each row of a class that passes every cut.
    #[inline]
    fn for_each_survivor(&mut self, class: usize, mut visit: impl FnMut(usize, f64)) {
        let weights = &self.problem.classes[class].weights;
        self.survivors.clear();
        self.survivors.resize(weights.len() / 64, u64::MAX);
        self.survivors.push((1 << (weights.len() % 64)) - 1);
        for (passing, _) in self.passing[class].iter().zip(&self.rungs).filter(|(_, rung)| **rung > 0) {
            vectorised!(_ => self.survivors.iter_mut().zip(passing).for_each(|(all, one)| *all &= one));
        }
        for (word, &bits) in self.survivors.iter().enumerate() {
            let mut bits = bits;
            while bits != 0 {
                let row = 64 * word + bits.trailing_zeros() as usize;
                visit(row, weights[row]);
                bits &= bits - 1;
            }
        }
    }

    pub fn outcome(&mut self) -> Outcome {
        let mut passed = [0.0; 2];
        (0..2).for_each(|class| self.for_each_survivor(class, |_, weight| passed[class] += weight));
        Outcome { rungs: self.rungs.clone(), passed, merit: self.problem.merit(passed) }
    }

    /// What passes at each pair of rungs of two windows, row after row of the first, with the other cuts as they are.
    /// It leaves the two cuts at their windows' first rungs.
    pub fn grid(&mut self, [a, b]: [Window; 2]) -> Vec<[f64; 2]> {
        self.set(a.cut, a.first);
        self.set(b.cut, b.first);
        let mut passed = vec![[0.0; 2]; a.cells * b.cells];
        for (label, class) in self.problem.classes.iter().enumerate() {
            let (reaches_a, reaches_b) = (&class.reaches[a.cut], &class.reaches[b.cut]);
            self.for_each_survivor(label, |row, weight| {
                passed[a.cell(reaches_a[row]) * b.cells + b.cell(reaches_b[row])][label] += weight;
            });
        }
        let add = |sum: [f64; 2], more: [f64; 2]| [sum[0] + more[0], sum[1] + more[1]];
        for i in (0..a.cells).rev() {
            let mut along = [0.0; 2];
            for at in (i * b.cells..(i + 1) * b.cells).rev() {
                along = add(along, passed[at]);
                passed[at] = passed.get(at + b.cells).map_or(along, |&tighter| add(along, tighter));
            }
        }
        passed
    }

    /// Moves one cut to the loosest rung of the highest `worth`, unless it is as well off where it is.
    pub fn improve(&mut self, cut: usize, worth: impl Fn([f64; 2]) -> f64) -> bool {
        let (current, window) =
            (self.rungs[cut], Window { cut, first: 0, shift: 0, cells: self.problem.ladders[cut].rungs() });
        let passed = self.grid([window, Window { cells: 1, ..window }]);
        let mut best = (current, worth(passed[usize::from(current)]));
        for (rung, &passed) in passed.iter().enumerate() {
            let worth = worth(passed);
            if worth > best.1 {
                best = (rung as u16, worth);
            }
        }
        self.set(cut, best.0);
        best.0 != current
    }

    /// Improves each cut in turn until none moves.
    pub fn settle(&mut self, worth: impl Fn([f64; 2]) -> f64) -> Outcome {
        /// Rounding could otherwise move two cuts back and forth for ever.
        const MAX_ROUNDS: usize = 100;
        let (cuts, mut unmoved) = (self.rungs.len(), 0);
        for cut in (0..cuts).cycle().take(MAX_ROUNDS * cuts) {
            unmoved = if self.improve(cut, &worth) { 1 } else { unmoved + 1 };
            if unmoved == cuts {
                break;
            }
        }
        self.outcome()
    }
}

#[inline(always)]
fn mark<S: Simd>(simd: S, reaches: &[u16], rung: u16, passing: &mut [u64]) {
    for (word, reaches) in passing.iter_mut().zip(reaches.chunks_exact(64)) {
        let low = u16x32::from_slice(simd, &reaches[..32]).simd_ge(rung).to_bitmask();
        *word = low | u16x32::from_slice(simd, &reaches[32..]).simd_ge(rung).to_bitmask() << 32;
    }
}
