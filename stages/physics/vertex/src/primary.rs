//! The events' primary vertices, and a helix's way back to one.

use std::ops::Range;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Simd};

use crate::helix::{Helix, LARGEST_TURN};
use crate::lanes::{Record, Rows, gather_rising};
use crate::space::Vector;

/// A search that takes longer ends where it is, which is still a place on the track.
const MOST_STEPS: usize = 24;

/// In the field's frame, event by event.
pub struct Primaries {
    points: Vec<[Record; 1]>,
    bounds: Vec<u32>,
    /// The most that any event has.
    most: u32,
}

impl Primaries {
    pub fn new<'a>(frame: [[f64; 3]; 3], columns: [&[f64]; 3], events: impl Iterator<Item = &'a [u32]>) -> Self {
        let mut primaries = Self { points: vec![], bounds: vec![0], most: 0 };
        for rows in events {
            primaries.points.extend(rows.iter().map(|&row| {
                let [x, y, z] = columns.map(|column| column[row as usize]);
                let [x, y, z] = frame.map(|axis| axis[0] * x + axis[1] * y + axis[2] * z);
                [Record([x, y, z, 0.0, 0.0, 0.0, 0.0, 0.0])]
            }));
            primaries.bounds.push(primaries.points.len() as u32);
            primaries.most = primaries.most.max(rows.len() as u32);
        }
        primaries
    }

    /// The vertex of an event that has just one.
    #[inline(always)]
    pub fn only(&self, event: u32) -> Option<[f64; 3]> {
        let rows = self.bounds[event as usize] as usize..self.bounds[event as usize + 1] as usize;
        let [[Record([x, y, z, ..])]] = self.points[rows] else { return None };
        Some([x, y, z])
    }

    /// `events` never fall.
    #[inline(always)]
    pub fn of<S: Simd>(&self, events: &Rows) -> Vertices<'_> {
        let (mut first, mut last, mut more) = (*events, *events, 0);
        if self.most > 1 {
            for lane in 0..Real::<S>::LANES {
                let event = events[lane] as usize;
                (first[lane], last[lane]) = (self.bounds[event], self.bounds[event + 1] - 1);
                more = more.max(last[lane] - first[lane]);
            }
        }
        Vertices { points: &self.points, first, last, steps: 0..more + 1 }
    }
}

/// Goes through the vertices of each lane's event. A lane that has run out repeats its last one.
pub struct Vertices<'a> {
    points: &'a [[Record; 1]],
    first: Rows,
    last: Rows,
    steps: Range<u32>,
}

impl Vertices<'_> {
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S) -> Option<Vector<S>> {
        let (step, mut rows) = (self.steps.next()?, self.first);
        for lane in 0..Real::<S>::LANES {
            rows[lane] = (rows[lane] + step).min(self.last[lane]);
        }
        let [x, y, z, ..] = gather_rising(simd, self.points, 0, &rows);
        Some(Vector::new(x, y, z))
    }
}

impl<S: Simd> Helix<S> {
    /// The least distance to `point`, on the turn that passes it nearest to the given point.
    #[inline(always)]
    pub fn distance_to(&self, point: Vector<S>, tolerance: Real<S>) -> Real<S> {
        let (d, p) = (point - self.position, self.momentum);
        let mut t = self.turn_towards(p.dot_xy(p) - self.k * d.cross_z(p), self.k * d.dot_xy(p));
        let (sag, stiffness) = (self.sag(), p.square());
        let mut steps = 0;
        loop {
            let (position, momentum) = self.at(t);
            let gap = position - point;
            let curvature = (stiffness + self.bending_along(gap, momentum)).max(stiffness * 1e-3);
            let step = -gap.dot(momentum) / curvature;
            let arrived = (sag * step.square()).below(tolerance);
            steps += 1;
            if arrived.all_true() || steps == MOST_STEPS {
                return momentum.mul_add(step, gap).when(arrived, gap).norm();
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
            let (height, slope) = ((position - point).dot(normal), momentum.dot(normal));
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
