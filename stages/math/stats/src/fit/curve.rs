//! One factor at one set of parameters: its values, its integrals, and their derivatives.

use cutflow_numeric::{Level, vectorised};

use super::block::{BLOCK, Block, blocks, multiply};
use super::model::Factor;

/// Gauss's rule of four points, on 0..1.
const NODES: [f64; 4] =
    [0.069_431_844_202_973_71, 0.330_009_478_207_571_87, 0.669_990_521_792_428_1, 0.930_568_155_797_026_3];
const WEIGHTS: [f64; 2] = [0.173_927_422_568_726_93, 0.326_072_577_431_273_07];
const PIECES_IN_BLOCK: usize = BLOCK / NODES.len();

/// A formula's range is first cut into so many pieces. Those are halved until that changes them by less than `SETTLED`
/// of the whole integral. At a pole that never happens.
const FORMULA_PIECES: usize = 32;
const SETTLED: f64 = 1e-10;
const MOST_HALVINGS: usize = 36;
const MOST_PIECES: usize = 20_000;
/// What may be left unsettled beside a singularity that can be integrated, as that of 1 / sqrt(x).
const TOLERATED: f64 = 1e-5;

/// A factor before it is normalised.
pub struct Unnormalised<'a> {
    pub factor: &'a Factor,
    pub range: [f64; 2],
    /// In the order of [`Factor::parameters`].
    pub arguments: Vec<f64>,
    pub level: Level,
}

impl Unnormalised<'_> {
    /// The value, and a derivative for each argument.
    pub fn columns(&self) -> usize {
        1 + self.arguments.len()
    }

    fn evaluate(&self, x: &Block, out: &mut [Block]) {
        let (of_shape, of_formula) = self.arguments.split_at(self.factor.slots.len());
        let (shape, rest) = out.split_at_mut(1 + of_shape.len());
        self.factor.shape.evaluate(self.level, of_shape, self.range, x, shape);
        let Some(call) = &self.factor.formula else { return };
        let mut formula = blocks(1 + of_formula.len());
        call.formula.evaluate(x, of_formula, formula.as_flattened_mut());
        vectorised!(self.level, _ => {
            for (derivative, of_formula) in rest.iter_mut().zip(&formula[1..]) {
                *derivative = *of_formula;
                multiply(derivative, &shape[0]);
            }
            for column in shape.iter_mut() {
                multiply(column, &formula[0]);
            }
        });
    }

    /// Each column's integral over each piece: the pieces of the first column, then those of the second.
    fn integrals(&self, pieces: &[[f64; 2]]) -> Vec<f64> {
        let mut integrals = vec![0.0; self.columns() * pieces.len()];
        let mut out = blocks(self.columns());
        for (number, some) in pieces.chunks(PIECES_IN_BLOCK).enumerate() {
            let mut x = [some[0][0] + NODES[1] * (some[0][1] - some[0][0]); BLOCK];
            for (node, share) in NODES.iter().enumerate() {
                for (x, [low, high]) in x[node * PIECES_IN_BLOCK..].iter_mut().zip(some) {
                    *x = low + share * (high - low);
                }
            }
            self.evaluate(&x, &mut out);
            for (column, values) in out.iter().enumerate() {
                let integrals = &mut integrals[column * pieces.len() + number * PIECES_IN_BLOCK..];
                let [a, b, c, d] = values.as_chunks::<PIECES_IN_BLOCK>().0 else {
                    unreachable!("there are four nodes")
                };
                for (i, (integral, [low, high])) in integrals.iter_mut().zip(some).take(PIECES_IN_BLOCK).enumerate() {
                    *integral = (high - low) * (WEIGHTS[0] * (a[i] + d[i]) + WEIGHTS[1] * (b[i] + c[i]));
                }
            }
        }
        integrals
    }

    /// Gives the knots in rising order with the ends of the range, or `None` if the factor has no meaning or integral.
    pub fn knots(&self) -> Option<Vec<f64>> {
        let [low, high] = self.range;
        if !self.factor.shape.allows(&self.arguments) {
            return None;
        }
        let mut knots = self.factor.shape.knots(&self.arguments, self.range);
        knots.extend(self.range);
        if self.factor.formula.is_some() {
            knots.extend((1..FORMULA_PIECES).map(|i| low + (high - low) * i as f64 / FORMULA_PIECES as f64));
            sort(&mut knots);
            self.refine(&mut knots)?;
        }
        sort(&mut knots);
        Some(knots)
    }

    /// Adds knots where a formula needs them.
    fn refine(&self, knots: &mut Vec<f64>) -> Option<()> {
        let mut pieces = pieces_between(knots);
        let mut coarse = self.integrals(&pieces);
        let size: f64 = coarse[..pieces.len()].iter().map(|integral| integral.abs()).sum();
        let mut unsettled = 0.0;
        for _ in 0..MOST_HALVINGS {
            let halve = |&[low, high]: &[f64; 2]| [[low, 0.5 * (low + high)], [0.5 * (low + high), high]];
            let halves: Vec<[f64; 2]> = pieces.iter().flat_map(halve).collect();
            let fine = self.integrals(&halves);
            let changes = (0..pieces.len()).map(|i| (fine[2 * i] + fine[2 * i + 1] - coarse[i]).abs());
            let changed: Vec<(usize, f64)> =
                changes.enumerate().filter(|(_, change)| !(*change <= SETTLED * size)).collect();
            unsettled = changed.iter().map(|(_, change)| change).sum();
            if changed.is_empty() || !unsettled.is_finite() || knots.len() > MOST_PIECES {
                break;
            }
            knots.extend(changed.iter().map(|&(i, _)| halves[2 * i][1]));
            pieces = changed.iter().flat_map(|&(i, _)| [halves[2 * i], halves[2 * i + 1]]).collect();
            coarse = changed.iter().flat_map(|&(i, _)| [fine[2 * i], fine[2 * i + 1]]).collect();
        }
        (unsettled <= TOLERATED * size).then_some(())
    }

    /// Integrates it over the range, and over the bins between `edges`. `None` unless the former is positive.
    pub fn normalise(&self, edges: &[f64]) -> Option<Norm> {
        let [low, high] = self.range;
        let mut knots = self.knots()?;
        knots.extend(edges.iter().filter(|&&edge| edge > low && edge < high));
        sort(&mut knots);
        let pieces = pieces_between(&knots);
        let integrals = self.integrals(&pieces);
        let mut slopes: Vec<f64> = integrals.chunks(pieces.len()).map(|column| column.iter().sum()).collect();
        let reciprocal = 1.0 / slopes[0];
        if !(reciprocal > 0.0 && reciprocal.is_finite()) {
            return None;
        }
        for slope in &mut slopes {
            *slope *= reciprocal;
        }

        let bins = edges.len().saturating_sub(1);
        let mut shares = vec![0.0; self.columns() * bins];
        let mut passed = 0;
        for (piece, [start, _]) in pieces.iter().enumerate() {
            while passed < edges.len() && edges[passed] <= *start {
                passed += 1;
            }
            if (1..=bins).contains(&passed) {
                for column in 0..self.columns() {
                    shares[column * bins + passed - 1] += integrals[column * pieces.len() + piece];
                }
            }
        }
        Some(Norm { reciprocal, slopes, bins, shares })
    }

    /// For each argument, the change that alters the normalised factor by about its own size.
    pub fn scales(&self) -> Vec<f64> {
        let shape = &self.factor.shape;
        let declared =
            |i: usize| if i < self.factor.slots.len() { shape.scale(&self.arguments, i, self.range) } else { None };
        let mut scales: Vec<Option<f64>> = (0..self.arguments.len()).map(declared).collect();
        if scales.contains(&None)
            && let Some(knots) = self.knots()
        {
            let integrals = self.integrals(&pieces_between(&knots));
            let columns: Vec<&[f64]> = integrals.chunks(knots.len() - 1).collect();
            let size = |column: &[f64]| column.iter().map(|integral| integral.abs()).sum::<f64>();
            let norm: f64 = columns[0].iter().sum();
            for (scale, column) in scales.iter_mut().zip(&columns[1..]).filter(|(scale, _)| scale.is_none()) {
                let of_norm = column.iter().sum::<f64>() / norm;
                let change: f64 =
                    column.iter().zip(columns[0]).map(|(slope, value)| (slope - of_norm * value).abs()).sum();
                // A factor before the whole formula changes nothing but for rounding.
                let change = if change > 1e-9 * size(column) { change } else { size(column) };
                *scale = Some(size(columns[0]) / change).filter(|scale| scale.is_normal());
            }
        }
        scales.iter().zip(&self.arguments).map(|(scale, value)| scale.unwrap_or(value.abs().max(1.0))).collect()
    }

    pub fn may_be_negative(&self) -> bool {
        self.factor.formula.is_some() || self.factor.shape.may_be_negative(&self.arguments)
    }
}

pub struct Norm {
    reciprocal: f64,
    /// For each column, its integral over that of the first.
    slopes: Vec<f64>,
    bins: usize,
    /// Each column's integral over each bin, not normalised.
    shares: Vec<f64>,
}

/// Where a block of a factor's values is wanted.
#[derive(Clone, Copy)]
pub enum Places<'a> {
    Points(&'a Block),
    /// The numbers of some of the bins that it was normalised with.
    Bins(&'a [u32; BLOCK]),
}

/// A factor that is normalised over its range.
pub struct Curve<'a> {
    pub raw: Unnormalised<'a>,
    norm: Norm,
}

impl<'a> Curve<'a> {
    pub fn new(raw: Unnormalised<'a>, edges: &[f64]) -> Option<Self> {
        Some(Self { norm: raw.normalise(edges)?, raw })
    }

    /// Its integral over each bin.
    pub fn shares(&self) -> Vec<f64> {
        self.norm.shares[..self.norm.bins].iter().map(|share| share * self.norm.reciprocal).collect()
    }

    /// Writes its density or its integral to `out[0]`, and `size` times its derivatives to the blocks that follow.
    pub fn evaluate(&self, places: Places<'_>, size: f64, out: &mut [Block]) {
        match places {
            Places::Points(x) => self.raw.evaluate(x, out),
            Places::Bins(bins) => {
                for (column, shares) in out.iter_mut().zip(self.norm.shares.chunks(self.norm.bins)) {
                    for i in 0..BLOCK {
                        column[i] = shares[bins[i] as usize];
                    }
                }
            }
        }
        let [value, derivatives @ ..] = out else { return };
        let reciprocal = self.norm.reciprocal;
        vectorised!(self.raw.level, _ => {
            for (derivative, &of_norm) in derivatives.iter_mut().zip(&self.norm.slopes[1..]) {
                for i in 0..BLOCK {
                    derivative[i] = (derivative[i] - of_norm * value[i]) * (size * reciprocal);
                }
            }
            for i in 0..BLOCK {
                value[i] *= reciprocal;
            }
        });
    }
}

fn sort(knots: &mut Vec<f64>) {
    knots.sort_by(f64::total_cmp);
    knots.dedup();
}

fn pieces_between(knots: &[f64]) -> Vec<[f64; 2]> {
    knots.windows(2).map(|pair| [pair[0], pair[1]]).collect()
}
