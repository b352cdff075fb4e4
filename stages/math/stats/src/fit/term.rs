//! One category's part of the likelihood: its data, as cells that each add a loss.
//!
//! The likelihood of rows is -w ln f for each row, plus the expected rows in each stretch between the gaps. So it has
//! boxes too, as a histogram does, and one loop serves both.

use cutflow_histogram::Count;
use cutflow_numeric::{Real, Simd};

use super::block::{BLOCK, Block, ln};
use super::model::{Model, Observable};
use super::sample::{Binned, Method, Unbinned};

/// Added to every density, so that a row which nothing explains costs much, and not everything.
const TINY: f64 = 1e-100;
/// A bin's variance is taken from at least so many neighbours that are not empty, or from itself if it is so full.
const NEIGHBOURS: usize = 4;
const FULL_BIN: f64 = 2500.0;

/// Which second derivatives to add up.
#[derive(Clone, Copy, PartialEq)]
pub enum Second {
    Expected,
    Exact,
    /// The covariance of the gradient between samples, which weights make differ from the second derivatives.
    Scatter,
}

/// What a cell adds, given the model's density or integral f there.
#[derive(Clone, Copy)]
pub enum Loss {
    /// -sum ln f
    Row,
    /// precision f
    Expected,
    /// Half the Poisson deviance of `sum`.
    Poisson,
    /// precision (f - sum)² / 2
    Squares,
    /// precision f² / 2 where f is negative.
    Negative,
}

/// A block of cells. All three are zero in its padding.
#[derive(Clone)]
pub struct Contents {
    pub sums: Block,
    pub squares: Block,
    pub precisions: Block,
}

impl Contents {
    pub const EMPTY: Self = Self { sums: [0.0; BLOCK], squares: [0.0; BLOCK], precisions: [0.0; BLOCK] };
}

/// The losses of a block, and their first and second derivatives by f.
pub struct Losses {
    pub values: Block,
    pub first: Block,
    pub second: Block,
}

impl Loss {
    /// `unit` is the weight of a typical row.
    #[inline(always)]
    pub fn of<S: Simd>(self, simd: S, f: &Block, cells: &Contents, second: Second, unit: f64, out: &mut Losses) {
        let zero = Real::splat(simd, 0.0);
        for start in (0..BLOCK).step_by(Real::<S>::LANES) {
            let f = Real::load(simd, &f[start..]);
            let sum = Real::load(simd, &cells.sums[start..]);
            let squares = Real::load(simd, &cells.squares[start..]);
            let precision = Real::load(simd, &cells.precisions[start..]);
            let terms = match self {
                Self::Row => {
                    let f = f + TINY;
                    let per_f = f.recip();
                    let weight = match second {
                        Second::Expected => sum.abs(),
                        Second::Exact => sum,
                        Second::Scatter => sum.square(),
                    };
                    [-sum * ln(f), -sum * per_f, weight * per_f.square()]
                }
                Self::Expected => [precision * f, precision, zero],
                Self::Poisson => {
                    let is_filled = sum.is_positive();
                    let per_f = (f + TINY).recip().when(is_filled, zero);
                    let curvature = match second {
                        Second::Expected => per_f.when(is_filled, precision / f.at_least(0.1 * unit)),
                        Second::Exact => sum * per_f.square(),
                        Second::Scatter => squares * per_f.square(),
                    };
                    let surprise = (sum * ln(sum * per_f)).when(is_filled, zero);
                    [precision * (f - sum) + surprise, precision - sum * per_f, curvature]
                }
                Self::Squares => {
                    let pull = precision * (f - sum);
                    let curvature = if second == Second::Scatter { squares * precision.square() } else { precision };
                    [pull * (f - sum) * 0.5, pull, curvature]
                }
                Self::Negative => {
                    let stiffness = precision.when(f.below(zero), zero);
                    [
                        stiffness * f.square() * 0.5,
                        stiffness * f,
                        if second == Second::Scatter { zero } else { stiffness },
                    ]
                }
            };
            terms[0].store(&mut out.values[start..]);
            terms[1].store(&mut out.first[start..]);
            terms[2].store(&mut out.second[start..]);
        }
    }
}

/// A block of cells that are products of bins.
pub struct Boxes {
    /// For each of the term's observables, each cell's bin.
    pub bins: Vec<[u32; BLOCK]>,
    pub contents: Contents,
}

pub struct Term<'a> {
    pub category: usize,
    /// All the model's, or the one of a projection.
    pub observables: Vec<usize>,
    /// The edges of the boxes, in each of those.
    pub edges: Vec<Vec<f64>>,
    pub boxes: Vec<Boxes>,
    pub box_count: usize,
    pub loss: Loss,
    pub rows: Option<&'a Unbinned>,
}

impl<'a> Term<'a> {
    pub fn of_rows(model: &Model, category: usize, rows: &'a Unbinned) -> Self {
        let edges: Vec<Vec<f64>> = model.observables.iter().map(Observable::edges).collect();
        let counts = vec![Count::default(); edges.iter().map(|edges| edges.len() - 1).product()];
        let observables = (0..edges.len()).collect();
        let spans = Term::of_bins(model, category, observables, &Binned { edges, counts }, Method::Binned);
        Term { loss: Loss::Expected, rows: Some(rows), ..spans }
    }

    pub fn of_bins(model: &Model, category: usize, observables: Vec<usize>, binned: &Binned, method: Method) -> Self {
        let mut boxes: Vec<Boxes> = Vec::new();
        let mut counts = Vec::new();
        let mut volumes = Vec::new();
        binned.each_fitted(&Vec::from_iter(observables.iter().map(|&i| &model.observables[i])), |bins, count| {
            let block = counts.len() / BLOCK;
            let place = counts.len() % BLOCK;
            if place == 0 {
                let bins = bins.iter().map(|&bin| [bin as u32; BLOCK]).collect();
                boxes.push(Boxes { bins, contents: Contents::EMPTY });
            }
            for (known, &bin) in boxes[block].bins.iter_mut().zip(bins) {
                known[place] = bin as u32;
            }
            let contents = &mut boxes[block].contents;
            contents.sums[place] = if method == Method::LeastSquares { count.sum } else { count.sum.max(0.0) };
            contents.squares[place] = count.squares;
            contents.precisions[place] = 1.0;
            counts.push(count);
            volumes.push(bins.iter().zip(&binned.edges).map(|(&bin, edges)| edges[bin + 1] - edges[bin]).product());
        });
        let mut loss = Loss::Poisson;
        if method == Method::LeastSquares {
            loss = Loss::Squares;
            for cell in 0..counts.len() {
                boxes[cell / BLOCK].contents.precisions[cell % BLOCK] = precision(&counts, &volumes, cell);
            }
        }
        Self { category, observables, edges: binned.edges.clone(), boxes, box_count: counts.len(), loss, rows: None }
    }

    /// The boxes, added up along all observables but one.
    pub fn projected(&self, axis: usize) -> Vec<Count> {
        let mut counts = vec![Count::default(); self.edges[axis].len() - 1];
        for cell in 0..self.box_count {
            let Boxes { bins, contents } = &self.boxes[cell / BLOCK];
            let place = cell % BLOCK;
            let count = Count { sum: contents.sums[place], squares: contents.squares[place] };
            counts[bins[axis][place] as usize] += count;
        }
        counts
    }
}

/// One over a bin's variance, for least squares. A variance from the bin's own rows would favour the bins that
/// fluctuated down. One from its neighbours cannot, and the errors of the fit do not rely on it being right.
fn precision(counts: &[Count], volumes: &[f64], cell: usize) -> f64 {
    let own = counts[cell];
    if own.sum * own.sum > FULL_BIN * own.squares && own.squares > 0.0 {
        return 1.0 / own.squares;
    }
    let mut squares = 0.0;
    let mut volume = 0.0;
    let mut filled = 0;
    for distance in 1..counts.len() {
        for other in [cell.wrapping_sub(distance), cell + distance].into_iter().filter(|&other| other < counts.len()) {
            squares += counts[other].squares;
            volume += volumes[other];
            filled += usize::from(counts[other].squares > 0.0);
        }
        if filled >= NEIGHBOURS {
            break;
        }
    }
    match (squares > 0.0, own.squares > 0.0) {
        (true, _) => volume / (volumes[cell] * squares),
        (false, true) => 1.0 / own.squares,
        (false, false) => 0.0,
    }
}
