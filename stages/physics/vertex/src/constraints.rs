//! How the results of a fit respond to what was measured, and the constraints that follow from that.
//!
//! To first order any result f is linear in the measurements, with some gradient g: its response. Its variance is then
//! g^T C g. To make f zero at the least cost, the measurements move by -C g f / (g^T C g), which adds f^2 / (g^T C g)
//! to the chi2. Every later response loses its part along g. So constraints are applied one row at a time, and errors
//! take account of them.

use cutflow_numeric::{Real, Simd};

use crate::apart;
use crate::fitter::Fitter;
use crate::setup::MOST_PRODUCTS;
use crate::space::Vector;
use crate::state::Change;

/// The gradient of a function of the fitted vertex, momenta, masses and primary vertex.
pub struct Gradient<S: Simd> {
    pub vertex: Vector<S>,
    pub momenta: [Vector<S>; MOST_PRODUCTS],
    pub masses: [Real<S>; MOST_PRODUCTS],
    pub primary: Vector<S>,
}

impl<S: Simd> Gradient<S> {
    /// Of a function of the vertex and the parent's momentum.
    #[inline(always)]
    pub fn new(vertex: Vector<S>, momentum: Vector<S>) -> Self {
        let zero = vertex.x.constant(0.0);
        let primary = Vector::new(zero, zero, zero);
        Self { vertex, momenta: [momentum; MOST_PRODUCTS], masses: [zero; MOST_PRODUCTS], primary }
    }
}

/// A number for each thing that was measured.
#[derive(Clone, Copy)]
pub struct Measurements<S: Simd> {
    legs: [Change<S>; MOST_PRODUCTS],
    /// See [`Fitter::ridge`].
    ridge: Vector<S>,
    primary: Vector<S>,
}

/// One result of the fit.
pub struct Row<S: Simd> {
    response: Measurements<S>,
    /// The covariance of the measurements, times the response.
    spread: Measurements<S>,
    pub variance: Real<S>,
}

impl<S: Simd> Fitter<'_, S> {
    /// The result with this gradient, under the constraints so far.
    #[inline(never)]
    pub fn row(&self, gradient: &Gradient<S>) -> Row<S> {
        apart!(self.mover.simd, {
            let mut response = self.response(gradient);
            for row in &self.rows {
                let share = -self.dot(&response, &row.spread) / row.variance;
                for product in 0..self.legs.len() {
                    response.legs[product] = row.response.legs[product].mul_add(share, &response.legs[product]);
                }
                response.ridge = row.response.ridge.mul_add(share, response.ridge);
                response.primary = row.response.primary.mul_add(share, response.primary);
            }
            let mut spread = response;
            for (product, leg) in self.legs.iter().enumerate() {
                spread.legs[product] = leg.here.spread(&response.legs[product]);
            }
            spread.ridge = response.ridge * self.ridge.recip();
            spread.primary = match &self.origin {
                Some(origin) => origin.covariance.times(response.primary),
                None => Vector::zero(self.mover.simd),
            };
            Row { variance: self.dot(&response, &spread), response, spread }
        })
    }

    #[inline(always)]
    pub fn covariance_of(&self, first: &Row<S>, second: &Row<S>) -> Real<S> {
        self.dot(&first.response, &second.spread)
    }

    /// Goes backwards through [`Fitter::follow`] and [`Fitter::solve`].
    #[inline(always)]
    fn response(&self, gradient: &Gradient<S>) -> Measurements<S> {
        let mut legs = [Change::zero(self.mover.simd); MOST_PRODUCTS];
        let mut by_vertex = gradient.vertex;
        for (product, leg) in self.legs.iter().enumerate() {
            let by_momentum = gradient.momenta[product];
            let momentum = leg.place.momentum;
            let mut by_gap = Vector::zero(self.mover.simd);
            if leg.flies {
                // A gap along the track is closed by sliding, which turns the momentum.
                by_gap = momentum * (-leg.here.helix.bending_along(by_momentum, momentum) / momentum.square());
            }
            legs[product] = Change { position: by_gap, momentum: by_momentum, mass: gradient.masses[product] };
            by_gap = by_gap - leg.weight.times(leg.here.spread(&legs[product]).position);
            legs[product].position = by_gap;
            by_vertex = by_vertex - by_gap;
        }
        let by_pull = self.covariance.times(by_vertex);
        for (product, leg) in self.legs.iter().enumerate() {
            legs[product].position = leg.weight.times_add(by_pull, legs[product].position);
        }
        Measurements { legs, ridge: by_pull * self.ridge, primary: gradient.primary }
    }

    #[inline(always)]
    fn dot(&self, first: &Measurements<S>, second: &Measurements<S>) -> Real<S> {
        let mut sum = first.ridge.dot(second.ridge) + first.primary.dot(second.primary);
        for product in 0..self.legs.len() {
            sum = sum + first.legs[product].dot(&second.legs[product]);
        }
        sum
    }

    /// Adds the row of the vertex's coordinate `along` a direction, and gives its variance.
    #[inline(always)]
    pub fn add_row_along(&mut self, along: Vector<S>) -> Real<S> {
        let row = self.row(&Gradient::new(along, Vector::zero(self.mover.simd)));
        let variance = row.variance;
        self.rows.push(row);
        variance
    }

    /// Moves the measurements so that the last row's result falls by `excess`, and solves the fit again.
    #[inline(never)]
    pub fn apply_last_row(&mut self, excess: Real<S>) {
        apart!(self.mover.simd, {
            let Some(row) = self.rows.last() else { return };
            let factor = -excess / row.variance;
            for (leg, spread) in self.legs.iter_mut().zip(&row.spread.legs) {
                leg.here.shift(spread, factor);
            }
            self.ridge_shift = row.spread.ridge.mul_add(factor, self.ridge_shift);
            if let Some(origin) = &mut self.origin {
                origin.fitted = row.spread.primary.mul_add(factor, origin.fitted);
            }
            self.constraints_chi2 = self.constraints_chi2 - excess * factor;
            self.solve();
        })
    }

    /// Applies the constraints, to first order about the current places.
    #[inline(never)]
    pub fn constrain(&mut self) {
        apart!(self.mover.simd, {
            if let Some(origin) = &mut self.origin {
                origin.fitted = origin.position;
            }
            if self.mover.setup.collinear {
                self.make_collinear();
            }
            if let Some(origin) = self.origin {
                self.point_at(origin.position);
            }
        })
    }

    #[inline(always)]
    fn make_collinear(&mut self) {
        let [first, second] = [self.legs[0].place.momentum, self.legs[1].place.momentum];
        let zero = Vector::zero(self.mover.simd);
        for across in (first.unit() + second.unit()).normals() {
            let mut gradient = Gradient::new(zero, zero);
            gradient.momenta[0] = turning(first, across);
            gradient.momenta[1] = -turning(second, across);
            self.rows.push(self.row(&gradient));
            let angle = across.dot(first.unit() - second.unit());
            let change = self.next_value(&gradient);
            self.apply_last_row(angle + change);
        }
    }

    #[inline(always)]
    fn point_at(&mut self, primary: Vector<S>) {
        let parent = self.parent();
        let tolerance = Real::splat(self.mover.simd, self.mover.setup.tolerance());
        let back = parent.transport(parent.nearest(primary, tolerance).t);
        for across in back.turn(parent.momentum).normals() {
            let gradient =
                Gradient { primary: -across, ..Gradient::new(across, back.transposed().displacement(across)) };
            self.rows.push(self.row(&gradient));
            let miss = self.next_value(&gradient);
            self.apply_last_row(miss);
        }
    }

    /// The linear function with this gradient, where the step now leads.
    #[inline(never)]
    fn next_value(&mut self, gradient: &Gradient<S>) -> Real<S> {
        apart!(self.mover.simd, {
            self.follow(true);
            let mut value = gradient.vertex.dot(self.next_vertex);
            if let Some(origin) = &self.origin {
                value = value + gradient.primary.dot(origin.fitted);
            }
            for (leg, by_momentum) in self.legs.iter().zip(&gradient.momenta) {
                value = value + by_momentum.dot(leg.next.momentum);
            }
            value
        })
    }
}

/// The gradient of a direction's component `across`, with respect to the `momentum` that has that direction.
#[inline(always)]
fn turning<S: Simd>(momentum: Vector<S>, across: Vector<S>) -> Vector<S> {
    let direction = momentum.unit();
    direction.mul_add(-direction.dot(across), across) * momentum.norm().recip()
}
