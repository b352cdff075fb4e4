//! The rows that pass a set of cuts, as one bit a row for each cut, so that moving a cut is cheap.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::simd::{mask16x32, u16x32};
use cutflow_numeric::vectorised;
use rayon::prelude::*;

use super::Bound;
use super::ladder::Ladder;
use crate::goal::Yields;
use crate::sample::take;
use crate::{Error, Goal, Sample};

/// Among equal merits, more signal rows and fewer background ones win.
const TIE_BREAK: f64 = 1e-9;

/// The background or the signal rows.
struct Class {
    rows: usize,
    /// Absent if all are 1.
    weights: Option<Vec<f64>>,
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
    /// The weights of the background and the signal rows that pass.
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
                let mut reaches = ladder.reaches(&sample.features[bound.feature], &rows);
                reaches.resize(rows.len().next_multiple_of(64), 0);
                reaches
            };
            Class {
                rows: rows.len(),
                weights: rows.iter().any(|&row| sample.weight(row) != 1.0).then(|| take(&sample.weights, &rows)),
                reaches: bounds.par_iter().zip(&ladders).map(reaches).collect(),
            }
        });
        Ok(Self { ladders, classes, goal, all })
    }

    pub fn rows(&self) -> usize {
        self.classes.iter().map(|class| class.rows).sum()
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

    /// Of rows that reach its first rung.
    #[inline(always)]
    fn cells_of<S: Simd>(&self, reaches: u16x32<S>) -> u16x32<S> {
        ((reaches - self.first) >> self.shift).min(self.cells as u16 - 1)
    }
}

struct Placed {
    listed: usize,
    in_last_cell: u32,
}

pub struct Selection<'a> {
    pub problem: &'a Problem,
    pub rungs: Vec<u16>,
    /// For each class and cut, a bit for each row that passes. Stale for a cut at rung 0.
    passing: [Vec<Vec<u64>>; 2],
    survivors: Vec<u64>,
    /// The place of each survivor in a grid.
    cells: Vec<u16>,
}

impl<'a> Selection<'a> {
    pub fn new(problem: &'a Problem, rungs: &[u16]) -> Self {
        let passing = problem.classes.each_ref().map(|class| vec![vec![0; class.rows.div_ceil(64)]; rungs.len()]);
        let mut selection =
            Self { problem, rungs: vec![0; rungs.len()], passing, survivors: Vec::new(), cells: Vec::new() };
        for (cut, &rung) in rungs.iter().enumerate() {
            selection.set(cut, rung);
        }
        selection
    }

    pub fn set(&mut self, cut: usize, rung: u16) {
        let has_moved = self.rungs[cut] != rung;
        self.rungs[cut] = rung;
        if has_moved && rung > 0 {
            for (class, passing) in self.problem.classes.iter().zip(&mut self.passing) {
                vectorised!(simd => mark(simd, &class.reaches[cut], rung, &mut passing[cut]));
            }
        }
    }

    /// Finds the rows of a class that pass all cuts but the `loosened` ones.
    fn find_survivors(&mut self, label: usize, loosened: &[usize]) {
        let rows = self.problem.classes[label].rows;
        self.survivors.clear();
        self.survivors.resize(rows / 64, u64::MAX);
        self.survivors.push((1 << (rows % 64)) - 1);
        for cut in (0..self.rungs.len()).filter(|cut| self.rungs[*cut] > 0 && !loosened.contains(cut)) {
            vectorised!(_ => for (all, one) in self.survivors.iter_mut().zip(&self.passing[label][cut]) {
                *all &= one;
            });
        }
    }

    pub fn outcome(&mut self) -> Outcome {
        let passed = [0, 1].map(|label| {
            self.find_survivors(label, &[]);
            match &self.problem.classes[label].weights {
                Some(weights) => ones(&self.survivors).fold(0.0, |sum, row| sum + weights[row]),
                None => f64::from(self.survivors.iter().map(|bits| bits.count_ones()).sum::<u32>()),
            }
        });
        Outcome { rungs: self.rungs.clone(), passed, merit: self.problem.merit(passed) }
    }

    /// Keeps the survivors that lie in the grid of two windows, and lists their cells. Most lie in the last cell, and
    /// without weights those are only counted.
    #[inline(always)]
    fn place_survivors<S: Simd>(&mut self, simd: S, class: &Class, [a, b]: [Window; 2]) -> Placed {
        self.cells.resize(self.cells.len().max(class.rows + 32), 0);
        let reaches = class.reaches[a.cut].chunks_exact(64).zip(class.reaches[b.cut].chunks_exact(64));
        let unlisted = if class.weights.is_none() { (a.cells * b.cells - 1) as u16 } else { u16::MAX };
        let cells = &mut self.cells[..];
        let mut placed = Placed { listed: 0, in_last_cell: 0 };
        for (word, (reaches_a, reaches_b)) in self.survivors.iter_mut().zip(reaches) {
            let bits = std::mem::take(word);
            for half in [0, 32] {
                let reaches_a = u16x32::from_slice(simd, &reaches_a[half..][..32]);
                let reaches_b = u16x32::from_slice(simd, &reaches_b[half..][..32]);
                let inside = mask16x32::from_bitmask(simd, bits >> half)
                    & reaches_a.simd_ge(a.first)
                    & reaches_b.simd_ge(b.first);
                let found = a.cells_of(reaches_a) * b.cells as u16 + b.cells_of(reaches_b);
                let counted = inside & found.simd_eq(unlisted);
                let listed = inside & !counted;
                found.compress(listed).store_slice(&mut cells[placed.listed..][..32]);
                placed.listed += listed.to_bitmask().count_ones() as usize;
                placed.in_last_cell += counted.to_bitmask().count_ones();
                *word |= inside.to_bitmask() << half;
            }
        }
        placed
    }

    /// What passes at each pair of rungs of two windows, row after row of the first, with the other cuts as they are.
    pub fn grid(&mut self, [a, b]: [Window; 2]) -> Vec<[f64; 2]> {
        let mut passed = vec![[0.0; 2]; a.cells * b.cells];
        for (label, class) in self.problem.classes.iter().enumerate() {
            self.find_survivors(label, &[a.cut, b.cut]);
            let placed = vectorised!(simd => self.place_survivors(simd, class, [a, b]));
            if let Some(weights) = &class.weights {
                let cells = self.cells[..placed.listed].iter().map(|&cell| usize::from(cell));
                for (cell, row) in cells.zip(ones(&self.survivors)) {
                    passed[cell][label] += weights[row];
                }
            } else {
                // Many rows share a cell. Neighbours count in different copies, so that none waits for the one before.
                let mut counts = vec![[0u32; 4]; passed.len()];
                counts[passed.len() - 1][0] = placed.in_last_cell;
                let (fours, rest) = self.cells[..placed.listed].as_chunks::<4>();
                for four in fours {
                    for (copy, &cell) in four.iter().enumerate() {
                        counts[usize::from(cell)][copy] += 1;
                    }
                }
                for &cell in rest {
                    counts[usize::from(cell)][0] += 1;
                }
                for (passed, counts) in passed.iter_mut().zip(counts) {
                    passed[label] = counts.iter().sum::<u32>().into();
                }
            }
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
        let current = self.rungs[cut];
        let window = Window { cut, first: 0, shift: 0, cells: self.problem.ladders[cut].rungs() };
        let passed = self.grid([window, Window { cells: 1, ..window }]);
        let mut best = current;
        let mut best_worth = worth(passed[usize::from(current)]);
        for (rung, &passed) in passed.iter().enumerate() {
            let worth = worth(passed);
            if worth > best_worth {
                best = rung as u16;
                best_worth = worth;
            }
        }
        self.set(cut, best);
        best != current
    }

    /// Improves each cut in turn until none moves.
    pub fn settle(&mut self, worth: impl Fn([f64; 2]) -> f64) -> Outcome {
        /// Rounding could otherwise move two cuts back and forth for ever.
        const MAX_ROUNDS: usize = 100;
        let cuts = self.rungs.len();
        let mut unmoved = 0;
        for cut in (0..cuts).cycle().take(MAX_ROUNDS * cuts) {
            unmoved = if self.improve(cut, &worth) { 1 } else { unmoved + 1 };
            if unmoved == cuts {
                break;
            }
        }
        self.outcome()
    }
}

/// The places of the bits that are set.
fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    let mut words = words.iter().enumerate();
    let mut start = 0;
    let mut bits = 0u64;
    std::iter::from_fn(move || {
        while bits == 0 {
            (start, bits) = words.next().map(|(word, &bits)| (64 * word, bits))?;
        }
        let place = start + bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(place)
    })
}

#[inline(always)]
fn mark<S: Simd>(simd: S, reaches: &[u16], rung: u16, passing: &mut [u64]) {
    for (word, reaches) in passing.iter_mut().zip(reaches.chunks_exact(64)) {
        let low = u16x32::from_slice(simd, &reaches[..32]).simd_ge(rung).to_bitmask();
        *word = low | u16x32::from_slice(simd, &reaches[32..]).simd_ge(rung).to_bitmask() << 32;
    }
}
