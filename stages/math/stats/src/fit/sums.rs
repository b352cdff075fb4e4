//! A term's value, gradient and second derivatives, by the yields and the shapes' parameters.
//!
//! With f the density and L the loss of a cell, the second derivatives are the sums of L'' ∂f ∂f and of L' ∂∂f. The
//! former come from the exact gradient. The latter are zero between components, and within one they are the change of
//! its exact gradient when one of its parameters is nudged. All are added up in one pass over the rows.

use std::ops::Range;

use cutflow_numeric::{Level, vectorised};
use rayon::prelude::*;

use super::block::{BLOCK, Block, Lanes, blocks, multiply, padded};
use super::curve::{Curve, Places};
use super::model::Model;
use super::sample::Unbinned;
use super::term::{Contents, Loss, Losses, Second, Term};
use crate::matrix::Matrix;

/// One thread adds up so many blocks. Fewer than `SHARED_BATCHES` are not worth waking another.
const BATCH: usize = 64;
const SHARED_BATCHES: usize = 4;
/// The step of the finite differences of the gradient, as a share of a parameter's scale.
const NUDGE: f64 = 1e-5;
/// The density is held above zero at about so many points.
const PROBES: usize = 120;

/// What a term needs to know beside the values.
#[derive(Clone, Copy)]
pub struct Settings {
    pub second: Second,
    /// The weight of a typical row, which divides the likelihood so that half a unit is one standard deviation.
    pub unit: f64,
    /// How far below zero the density may be for half a unit of penalty, in errors of the rows about a probe. With
    /// none it may be negative.
    pub give: Option<f64>,
    pub level: Level,
}

pub struct Sums {
    pub value: f64,
    /// Where in the values the parameter of each derivative is. One may occur several times.
    pub positions: Vec<usize>,
    pub gradient: Vec<f64>,
    pub hessian: Matrix,
}

/// One component, ready to be evaluated.
struct Product<'a> {
    size: f64,
    /// One for each of the term's observables.
    curves: Vec<Curve<'a>>,
    /// Its place among the derivatives of all components: by its yield, and then by each curve's arguments.
    columns: Range<usize>,
}

/// A component with one parameter nudged.
struct Nudged<'a> {
    product: usize,
    column: usize,
    step: f64,
    /// The curve that it replaces.
    axis: usize,
    curve: Curve<'a>,
}

impl<'a> Product<'a> {
    /// Writes the derivatives of its density, of which the first is the density of one row.
    fn evaluate(&self, nudged: Option<&Nudged<'a>>, places: &[Places<'_>], out: &mut [Block], spare: &mut [Block]) {
        let mut filled = 0;
        for (axis, own) in self.curves.iter().enumerate() {
            let curve = nudged.filter(|nudged| nudged.axis == axis).map_or(own, |nudged| &nudged.curve);
            let columns = curve.raw.columns();
            if axis == 0 {
                curve.evaluate(places[axis], self.size, &mut out[..columns]);
                filled = columns;
                continue;
            }
            curve.evaluate(places[axis], self.size, &mut spare[..columns]);
            let (earlier, later) = out.split_at_mut(filled);
            vectorised!(curve.raw.level, _ => {
                for (derivative, of_curve) in later.iter_mut().zip(&spare[1..columns]) {
                    *derivative = *of_curve;
                    multiply(derivative, &earlier[0]);
                }
                for column in earlier.iter_mut() {
                    multiply(column, &spare[0]);
                }
            });
            filled += columns - 1;
        }
    }
}

/// A term at one set of values.
pub struct Pass<'a> {
    model: &'a Model,
    term: &'a Term<'a>,
    settings: Settings,
    products: Vec<Product<'a>>,
    nudged: Vec<Nudged<'a>>,
    /// The position of each column's parameter.
    positions: Vec<usize>,
    /// The columns whose derivatives are wanted.
    active: Vec<usize>,
}

/// One thread's sums, and its room to work in.
struct Tally {
    /// The value; the gradient; the lower triangle of the products; and for each nudge its gradient.
    lanes: Vec<Lanes>,
    derivatives: Vec<Block>,
    nudged: Vec<Block>,
    spare: Vec<Block>,
    density: Block,
    losses: Losses,
}

impl<'a> Pass<'a> {
    /// `None` if the values give the model no meaning.
    pub fn new(
        model: &'a Model,
        term: &'a Term<'a>,
        values: &'a [f64],
        is_active: impl Fn(usize) -> bool,
        settings: Settings,
    ) -> Option<Self> {
        let density = model.density(values, term.category);
        let mut pass =
            Self { model, term, settings, products: vec![], nudged: vec![], positions: vec![], active: vec![] };
        for (index, component) in model.components.iter().enumerate() {
            let first = pass.positions.len();
            pass.positions.push(model.position(component.size, term.category));
            let mut curves = Vec::with_capacity(term.observables.len());
            for (axis, &observable) in term.observables.iter().enumerate() {
                let raw = || super::curve::Unnormalised { level: settings.level, ..density.factor(index, observable) };
                let curve = Curve::new(raw(), &term.edges[axis])?;
                let scales = if settings.second == Second::Exact { curve.raw.scales() } else { Vec::new() };
                for (argument, parameter) in curve.raw.factor.parameters().enumerate() {
                    let column = pass.positions.len();
                    pass.positions.push(model.position(parameter, term.category));
                    if settings.second != Second::Exact || !is_active(pass.positions[column]) {
                        continue;
                    }
                    // At the end of what a shape allows, only the other way is open.
                    let nudged = [NUDGE, -NUDGE].into_iter().find_map(|share| {
                        let mut raw = raw();
                        raw.arguments[argument] += share * scales[argument];
                        let step = raw.arguments[argument] - curve.raw.arguments[argument];
                        Some(Nudged { product: index, column, step, axis, curve: Curve::new(raw, &term.edges[axis])? })
                    });
                    pass.nudged.push(nudged?);
                }
                curves.push(curve);
            }
            let size = values[pass.positions[first]];
            pass.products.push(Product { size, curves, columns: first..pass.positions.len() });
        }
        pass.active = (0..pass.positions.len()).filter(|&column| is_active(pass.positions[column])).collect();
        Some(pass)
    }

    fn tally(&self) -> Tally {
        let active = self.active.len();
        let widest = self.products.iter().map(|product| product.columns.len()).max().unwrap_or_default();
        let of_nudges: usize = self.nudged.iter().map(|nudged| self.active_in(nudged.product).len()).sum();
        Tally {
            lanes: vec![Lanes::default(); 1 + active + active * (active + 1) / 2 + of_nudges],
            derivatives: blocks(self.positions.len()),
            nudged: blocks(if self.nudged.is_empty() { 0 } else { widest }),
            spare: blocks(if self.term.observables.len() == 1 { 0 } else { widest }),
            density: [0.0; BLOCK],
            losses: Losses { values: [0.0; BLOCK], first: [0.0; BLOCK], second: [0.0; BLOCK] },
        }
    }

    /// A component's part of `active`.
    fn active_in(&self, product: usize) -> Range<usize> {
        let Range { start, end } = self.products[product].columns;
        self.active.partition_point(|&column| column < start)..self.active.partition_point(|&column| column < end)
    }

    /// Fills the tally's `derivatives` and `density`.
    fn evaluate(&self, places: &[Places<'_>], tally: &mut Tally) {
        for product in &self.products {
            product.evaluate(None, places, &mut tally.derivatives[product.columns.clone()], &mut tally.spare);
        }
        vectorised!(self.settings.level, _ => {
            tally.density = [0.0; BLOCK];
            for product in &self.products {
                let (size, of_one) = (product.size, &tally.derivatives[product.columns.start]);
                for i in 0..BLOCK {
                    tally.density[i] += size * of_one[i];
                }
            }
        });
    }

    /// Adds a block that has just been evaluated.
    fn add(&self, places: &[Places<'_>], loss: Loss, contents: &Contents, tally: &mut Tally) {
        let Settings { second, unit, level, .. } = self.settings;
        let Tally { lanes, derivatives, nudged: moved, spare, density, losses } = tally;
        let (value, rest) = lanes.split_at_mut(1);
        let (gradient, rest) = rest.split_at_mut(self.active.len());
        let (mut products, mut of_nudges) = rest.split_at_mut(self.active.len() * (self.active.len() + 1) / 2);
        vectorised!(level, simd => {
            loss.of(simd, density, contents, second, unit, losses);
            value[0].add_products(simd, &losses.values, &[1.0; BLOCK]);
            for (i, &column) in self.active.iter().enumerate() {
                gradient[i].add_products(simd, &losses.first, &derivatives[column]);
                let mut weighted = derivatives[column];
                multiply(&mut weighted, &losses.second);
                let row;
                (row, products) = std::mem::take(&mut products).split_at_mut(i + 1);
                for (sum, &other) in row.iter_mut().zip(&self.active) {
                    sum.add_products(simd, &weighted, &derivatives[other]);
                }
            }
        });
        for nudged in &self.nudged {
            let product = &self.products[nudged.product];
            product.evaluate(Some(nudged), places, &mut moved[..product.columns.len()], spare);
            let active = &self.active[self.active_in(nudged.product)];
            let sums;
            (sums, of_nudges) = of_nudges.split_at_mut(active.len());
            vectorised!(level, simd => {
                for (sum, column) in sums.iter_mut().zip(active) {
                    sum.add_products(simd, &losses.first, &moved[column - product.columns.start]);
                }
            });
        }
    }

    fn add_rows(&self, rows: &Unbinned, range: Range<usize>, tally: &mut Tally) {
        let mut contents = Contents { sums: [1.0; BLOCK], ..Contents::EMPTY };
        let mut x = blocks(rows.columns.len());
        for start in range.map(|block| block * BLOCK) {
            match &rows.weights {
                Some(weights) => contents.sums = padded(weights, start, 0.0),
                None => contents.sums[BLOCK.min(rows.count() - start)..].fill(0.0),
            }
            for (x, column) in x.iter_mut().zip(&rows.columns) {
                *x = padded(column, start, column[start]);
            }
            let places: Vec<Places<'_>> = x.iter().map(Places::Points).collect();
            self.evaluate(&places, tally);
            self.add(&places, Loss::Row, &contents, tally);
        }
    }

    fn add_boxes(&self, range: Range<usize>, tally: &mut Tally) {
        for boxes in &self.term.boxes[range] {
            let places: Vec<Places<'_>> = boxes.bins.iter().map(Places::Bins).collect();
            self.evaluate(&places, tally);
            self.add(&places, self.term.loss, &boxes.contents, tally);
        }
    }

    /// Points at which the density might be negative, with a column for each observable: a grid, and the centre of each
    /// negative peak. There are none if it cannot be.
    fn probes(&self) -> Vec<Vec<f64>> {
        let is_suspect =
            |product: &Product| product.size < 0.0 || product.curves.iter().any(|curve| curve.raw.may_be_negative());
        let axes = self.term.observables.len();
        let mut columns = vec![Vec::new(); axes];
        if !self.products.iter().any(is_suspect) {
            return columns;
        }
        let steps = if axes == 1 { PROBES } else { 24 / axes };
        let along = |axis: usize| {
            let [low, high] = self.model.observables[self.term.observables[axis]].range;
            let deficits =
                self.products.iter().filter(|product| product.size < 0.0).map(|product| &product.curves[axis].raw);
            let centres =
                deficits.filter(|raw| raw.factor.shape.is_peak()).map(|raw| raw.arguments[0].max(low).min(high));
            Vec::from_iter((0..=steps).map(|i| low + (high - low) * i as f64 / steps as f64).chain(centres))
        };
        let grid: Vec<Vec<f64>> = (0..axes).map(along).collect();
        for mut point in 0..grid.iter().map(Vec::len).product() {
            for (column, along) in columns.iter_mut().zip(&grid) {
                column.push(along[point % along.len()]);
                point /= along.len();
            }
        }
        columns
    }

    /// Calls `visit` for each block of probes in which the density is negative, with the number of its probes.
    fn each_negative(&self, tally: &mut Tally, mut visit: impl FnMut(&[Places<'_>], usize, &mut Tally)) {
        let probes = self.probes();
        for start in (0..probes[0].len()).step_by(BLOCK) {
            let x: Vec<Block> = probes.iter().map(|column| padded(column, start, column[start])).collect();
            let places: Vec<Places<'_>> = x.iter().map(Places::Points).collect();
            self.evaluate(&places, tally);
            if tally.density.iter().any(|&density| density < 0.0) {
                visit(&places, BLOCK.min(probes[0].len() - start), tally);
            }
        }
    }

    fn add_penalty(&self, give: f64, rows: f64, tally: &mut Tally) {
        let volume: f64 = self.term.observables.iter().map(|&i| self.model.observables[i].length()).product();
        let unit = self.settings.unit;
        let error = unit * (rows / unit / PROBES as f64).max(1.0).sqrt() * PROBES as f64 / volume;
        self.each_negative(tally, |places, count, tally| {
            let mut contents = Contents::EMPTY;
            contents.precisions[..count].fill(unit / (give * error * give * error));
            self.add(places, Loss::Negative, &contents, tally);
        });
    }

    /// The component that is furthest below zero where the density is, if it is anywhere.
    pub fn most_negative(&self) -> Option<usize> {
        let mut lowest = 0.0;
        let mut culprit = None;
        self.each_negative(&mut self.tally(), |_, count, tally| {
            for i in 0..count {
                if tally.density[i] < lowest {
                    lowest = tally.density[i];
                    let height = |product: &Product| product.size * tally.derivatives[product.columns.start][i];
                    let heights = self.products.iter().map(height).enumerate();
                    culprit = heights.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(product, _)| product);
                }
            }
        });
        culprit
    }

    /// `rows` is about the sum of the category's weights.
    pub fn sums(&self, rows: f64) -> Sums {
        // The boxes' blocks are numbered first, and then the rows'.
        let boxes = self.term.boxes.len();
        let count = boxes + self.term.rows.map_or(0, |rows| rows.count().div_ceil(BLOCK));
        let batch = |number: usize| {
            let Range { start, end } = number * BATCH..count.min((number + 1) * BATCH);
            let mut tally = self.tally();
            self.add_boxes(start.min(boxes)..end.min(boxes), &mut tally);
            if let Some(rows) = self.term.rows {
                self.add_rows(rows, start.saturating_sub(boxes)..end.saturating_sub(boxes), &mut tally);
            }
            if number == 0
                && let Some(give) = self.settings.give
            {
                self.add_penalty(give, rows, &mut tally);
            }
            Vec::from_iter(tally.lanes.iter().map(Lanes::total))
        };
        let batches = count.div_ceil(BATCH).max(1);
        let batches: Vec<Vec<f64>> = if batches < SHARED_BATCHES {
            (0..batches).map(batch).collect()
        } else {
            (0..batches).into_par_iter().map(batch).collect()
        };
        let per_unit = 1.0 / self.settings.unit;
        let total = |i: usize| per_unit * batches.iter().map(|batch| batch[i]).sum::<f64>();
        self.assemble(&Vec::from_iter((0..batches[0].len()).map(total)))
    }

    fn assemble(&self, totals: &[f64]) -> Sums {
        let active = self.active.len();
        let (gradient, rest) = totals[1..].split_at(active);
        let (products, mut of_nudges) = rest.split_at(active * (active + 1) / 2);
        let factor = if self.settings.second == Second::Scatter { 1.0 / self.settings.unit } else { 1.0 };
        let mut hessian = Matrix::from_fn(active, |i, j| factor * products[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)]);
        for nudged in &self.nudged {
            let i = self.active.partition_point(|&column| column < nudged.column);
            let others = self.active_in(nudged.product);
            let moved;
            (moved, of_nudges) = of_nudges.split_at(others.len());
            for (j, moved) in others.zip(moved) {
                // A yield is never nudged, and any other pair is met twice.
                let is_yield = self.active[j] == self.products[nudged.product].columns.start;
                let change = if is_yield { 1.0 } else { 0.5 } * (moved - gradient[j]) / nudged.step;
                hessian[(i, j)] += change;
                hessian[(j, i)] += change;
            }
        }
        let positions = self.active.iter().map(|&column| self.positions[column]).collect();
        Sums { value: totals[0], positions, gradient: gradient.to_vec(), hessian }
    }
}
