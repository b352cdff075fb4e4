//! The events' primary vertices, and a helix's way back to one.

use std::ops::Range;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Simd};

use crate::helix::{Helix, LARGEST_TURN};
use crate::lanes::{LaneRows, Record, gather, gather_rising};
use crate::space::{Matrix, Vector};

/// A search that takes longer ends where it is, which is still a place on the track.
const MOST_STEPS: usize = 24;

/// Primary vertices as a table holds them.
#[derive(Clone, Copy, Default)]
pub struct Vertices<'a> {
    pub position: [&'a [f64]; 3],
    /// The upper triangle. What is not there is zero.
    pub covariance: [[Option<&'a [f64]>; 3]; 3],
}

impl Vertices<'_> {
    pub fn is_usable(&self, row: usize) -> bool {
        let mut size: f64 = self.position.iter().map(|column| column[row] * column[row]).sum();
        for (i, elements) in self.covariance.iter().enumerate() {
            if elements[i].is_some_and(|variance| variance[row] < 0.0) {
                return false;
            }
            size += elements.iter().flatten().map(|column| column[row]).sum::<f64>();
        }
        size.is_finite()
    }
}

#[derive(Clone, Copy)]
pub struct Primary<S: Simd> {
    pub position: Vector<S>,
    /// Its place among the [`Primaries`].
    pub number: Real<S>,
}

/// In the field's frame, event by event.
pub struct Primaries {
    /// The position, and then the number.
    points: Vec<[Record; 1]>,
    /// Empty if the vertices are exact.
    covariances: Vec<[Record; 1]>,
    bounds: Vec<u32>,
    /// The most that any event has.
    most: u32,
}

impl Primaries {
    pub fn new<'a>(frame: [[f64; 3]; 3], vertices: &Vertices, events: impl Iterator<Item = &'a [u32]>) -> Self {
        let mut primaries = Self { points: vec![], covariances: vec![], bounds: vec![0], most: 0 };
        let has_errors = vertices.covariance.as_flattened().iter().any(Option::is_some);
        let turned = |[x, y, z]: [f64; 3]| frame.map(|axis| axis[0] * x + axis[1] * y + axis[2] * z);
        for rows in events {
            for row in rows.iter().map(|&row| row as usize) {
                let [x, y, z] = turned(vertices.position.map(|column| column[row]));
                primaries.points.push([Record([x, y, z, primaries.points.len() as f64, 0.0, 0.0, 0.0, 0.0])]);
                if has_errors {
                    let element = |i: usize, j: usize| vertices.covariance[i.min(j)][i.max(j)].map_or(0.0, |c| c[row]);
                    let half = [0, 1, 2].map(|i| turned([0, 1, 2].map(|j| element(i, j))));
                    let [x, y, z] = [0, 1, 2].map(|j| turned(half.map(|row| row[j])));
                    primaries.covariances.push([Record([x[0], x[1], x[2], y[1], y[2], z[2], 0.0, 0.0])]);
                }
            }
            primaries.bounds.push(primaries.points.len() as u32);
            primaries.most = primaries.most.max(rows.len() as u32);
        }
        primaries
    }

    /// The vertex of an event that has just one.
    #[inline(always)]
    pub fn only<S: Simd>(&self, simd: S, event: u32) -> Option<Primary<S>> {
        let rows = self.bounds[event as usize] as usize..self.bounds[event as usize + 1] as usize;
        let [[Record([x, y, z, number, ..])]] = self.points[rows] else { return None };
        Some(Primary { position: Vector::splat(simd, [x, y, z]), number: Real::splat(simd, number) })
    }

    /// The position as it was measured, and its covariance.
    #[inline(always)]
    pub fn measured<S: Simd>(&self, simd: S, number: Real<S>) -> (Vector<S>, Matrix<S>) {
        let mut rows = LaneRows::default();
        for (row, &number) in rows.iter_mut().zip(number.lanes()) {
            *row = number as u32;
        }
        let [x, y, z, ..] = gather(simd, &self.points, 0, &rows);
        if self.covariances.is_empty() {
            return (Vector::new(x, y, z), Matrix::splat(simd, [[0.0; 3]; 3]));
        }
        let [xx, xy, xz, yy, yz, zz, ..] = gather(simd, &self.covariances, 0, &rows);
        (Vector::new(x, y, z), Matrix::symmetric([xx, xy, xz, yy, yz, zz]))
    }

    /// `events` never fall.
    #[inline(always)]
    pub fn of<S: Simd>(&self, events: &LaneRows) -> Choices<'_> {
        let mut first = *events;
        let mut last = *events;
        let mut more = 0;
        if self.most > 1 {
            for lane in 0..Real::<S>::LANES {
                let event = events[lane] as usize;
                (first[lane], last[lane]) = (self.bounds[event], self.bounds[event + 1] - 1);
                more = more.max(last[lane] - first[lane]);
            }
        }
        Choices { points: &self.points, first, last, steps: 0..more + 1 }
    }
}

/// Goes through the vertices of each lane's event. A lane that has run out repeats its last one.
pub struct Choices<'a> {
    points: &'a [[Record; 1]],
    first: LaneRows,
    last: LaneRows,
    steps: Range<u32>,
}

impl Choices<'_> {
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S) -> Option<Primary<S>> {
        let step = self.steps.next()?;
        let mut rows = self.first;
        for lane in 0..Real::<S>::LANES {
            rows[lane] = (rows[lane] + step).min(self.last[lane]);
        }
        let [x, y, z, number, ..] = gather_rising(simd, self.points, 0, &rows);
        Some(Primary { position: Vector::new(x, y, z), number })
    }
}

/// Where a track is nearest to a point.
pub struct Nearest<S: Simd> {
    pub t: Real<S>,
    pub distance: Real<S>,
}

impl<S: Simd> Helix<S> {
    /// Roughly the t at which, seen along the field, the track is nearest to `point`.
    #[inline(always)]
    pub fn abreast_of(&self, point: Vector<S>) -> Real<S> {
        let d = point - self.position;
        let p = self.momentum;
        self.turn_towards(p.dot_xy(p) - self.k * d.cross_z(p), self.k * d.dot_xy(p))
    }

    /// On the turn that passes `point` nearest to the given point.
    #[inline(always)]
    pub fn nearest(&self, point: Vector<S>, tolerance: Real<S>) -> Nearest<S> {
        let mut t = self.abreast_of(point);
        let sag = self.sag();
        let stiffness = self.momentum.square();
        let mut steps = 0;
        loop {
            let (position, momentum) = self.at(t);
            let gap = position - point;
            let curvature = (stiffness + self.bending_along(gap, momentum)).max(stiffness * 1e-3);
            let step = -gap.dot(momentum) / curvature;
            let arrived = (sag * step.square()).below(tolerance);
            steps += 1;
            if arrived.all_true() || steps == MOST_STEPS {
                let distance = momentum.mul_add(step, gap).when(arrived, gap).norm();
                return Nearest { t: (t + step).when(arrived, t), distance };
            }
            t = t.when(arrived, t + self.limited(step));
        }
    }

    /// Where the track, followed from `t`, meets the plane through `point` across the unit vector `normal`. One that
    /// turns back before the plane is taken where it turns.
    #[inline(always)]
    pub fn meet_plane(&self, mut t: Real<S>, point: Vector<S>, normal: Vector<S>, tolerance: Real<S>) -> Vector<S> {
        let p = self.momentum;
        // A track whose drift along the field outruns its circling may take any number of turns in one step.
        let drifts = (normal.z * p.z).square().above(normal.dot_xy(normal) * p.dot_xy(p) * 4.0);
        let sag = self.sag();
        let mut steps = 0;
        loop {
            let (position, momentum) = self.at(t);
            let height = (position - point).dot(normal);
            let slope = momentum.dot(normal);
            let bending = self.bending_along(normal, momentum);
            // The nearer root of the osculating parabola, or else its apex.
            let discriminant = slope.square() - height * bending * 2.0;
            let root = height * -2.0 / (slope + discriminant.sqrt().copysign(slope));
            let step = root.when(discriminant.is_positive(), -slope / bending);
            let step = step.when(step.is_finite(), step.constant(0.0));
            let arrived = (sag * step.square()).below(tolerance);
            steps += 1;
            if arrived.all_true() || steps == MOST_STEPS {
                return momentum.mul_add(step, position).when(arrived, position);
            }
            t = t.when(arrived, t + step.when(drifts, self.limited(step)));
        }
    }

    #[inline(always)]
    fn limited(&self, step: Real<S>) -> Real<S> {
        step * LARGEST_TURN / (step * self.k).abs().at_least(LARGEST_TURN)
    }
}
