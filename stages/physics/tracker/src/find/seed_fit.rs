//! Grows a curve in x into a seed: the x hits along it, then a line in y from the stereo layers.
//!
//! Each straw's left/right ambiguity is resolved here, by the side on which the curve passes the wire.

use std::hint::select_unpredictable;

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, vectorised};

use super::Segment;
use super::hit_map::{HitLanes, HitMap, Placed};
use super::least_squares::LeastSquares;
use crate::detector::{Detector, Layer, Sensor};
use crate::field::{Arc, State};
use crate::number::{each_lane, square};

/// How far a hit may be from the curve, as a constant and a term in 1/p: before a fit, and after.
pub const LOOSE: [f64; 2] = [0.6, 2.5];
const TIGHT: [f64; 2] = [0.62, 0.6];
/// How far the fitted bend may be from that of a track from the origin, as a constant and a share.
const BEND_TOLERANCE: [f64; 2] = [0.12, 0.6];
/// What scattering between the stations adds to a hit's error, times p.
const SCATTERING: f64 = 0.2;
/// Stereo hits are counted in pairs of such bins of y / z.
const SLOPE_BIN: f64 = 0.002;
const SLOPE_BINS: usize = 160;
/// How far beyond the end of a strip or straw a seed may pass.
const Y_TOLERANCE: f64 = 12.0;
/// Of the six x layers, and of the six stereo ones.
pub const MIN_LAYERS: [u32; 2] = [5, 4];
/// A straw weighs 1 and a strip 2, so a perfect seed has 24, half of it in x.
pub const MIN_X_WEIGHT: f64 = 7.0;
const MIN_QUALITY: f64 = 10.0;
/// The chi2 that costs as much as one missing straw.
const CHI2_PER_WEIGHT: f64 = 8.0;
const FAINT_WEIGHT: f64 = 1e-3;

pub const X: usize = 0;
const STEREO: usize = 1;

/// The planes of one view: three in each of six layers.
const PLANES: usize = 18;

/// A plane of the T stations, as an [`Arc`] that starts in their middle meets it.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    /// Its place in the detector.
    pub index: usize,
    pub layer: &'a Layer,
    /// From the arc's start.
    distance: f64,
    sag: f64,
}

impl Plane<'_> {
    #[inline(always)]
    pub fn crossing(&self, arc: &Arc) -> [f64; 2] {
        [arc.x + arc.tx * self.distance + arc.bend * self.sag, arc.y + arc.ty * self.distance]
    }
}

/// One of a station's four layers: its IT plane and its two planes of straws.
pub type Planes<'a> = [Plane<'a>; 3];

/// Every seed's arc starts from this one.
pub fn blank_arc(detector: &Detector) -> Arc {
    Arc::at(&detector.field, detector.geometry.ot.stations[1])
}

pub fn planes(detector: &Detector, (station, view): (usize, usize)) -> Planes<'_> {
    let arc = blank_arc(detector);
    detector.t_planes[station][view].map(|index| {
        let layer = &detector.layers[index];
        Plane { index, layer, distance: layer.z - arc.z, sag: arc.sag(layer.z, layer.offset) }
    })
}

pub fn tolerance([constant, scattering]: [f64; 2], arc: &Arc) -> f64 {
    constant + scattering * arc.bend.abs()
}

#[derive(Clone, Copy)]
struct Point<'a> {
    placed: Placed,
    plane: Plane<'a>,
    u: f64,
}

/// Works in the upper or the lower half.
pub struct SeedFit<'a> {
    map: &'a HitMap<'a>,
    half: usize,
    /// The six x layers, and the six stereo ones.
    layers: [[Planes<'a>; 6]; 2],
    /// The first `count` are the hits that were last collected.
    points: [Point<'a>; PLANES],
    count: usize,
    /// The bin of each stereo hit's vote, with its z and y.
    votes: Vec<(usize, f64, f64)>,
}

impl<'a> SeedFit<'a> {
    pub fn new(map: &'a HitMap<'a>, half: usize) -> Self {
        let layers: [[Planes; 6]; 2] =
            [[0, 3], [1, 2]].map(|views| std::array::from_fn(|i| planes(map.detector, (i / 2, views[i % 2]))));
        let blank = Point { placed: Placed::strip(0), plane: layers[X][0][0], u: 0.0 };
        Self { map, half, layers, points: [blank; PLANES], count: 0, votes: Vec::new() }
    }

    pub fn grow(&mut self, arc: Arc) -> Option<Segment> {
        vectorised!(simd => self.grow_with(simd, arc))
    }

    #[inline(always)]
    fn grow_with<S: Simd>(&mut self, simd: S, mut arc: Arc) -> Option<Segment> {
        let pointing_bend = arc.bend;
        let bend_tolerance = tolerance(BEND_TOLERANCE, &arc);
        for limits in [LOOSE, TIGHT] {
            self.collect(simd, X, &arc, tolerance(limits, &arc), false)?;
            self.fit_x(&mut arc)?;
            let points_back = (arc.bend - pointing_bend).abs() < bend_tolerance;
            if self.weight() < MIN_X_WEIGHT || !points_back {
                return None;
            }
        }
        if !(self.quality(&arc) >= MIN_QUALITY / 2.0) {
            return None;
        }

        self.vote_for_y(simd, &mut arc)?;
        self.collect(simd, STEREO, &arc, 2.0 * tolerance(TIGHT, &arc), true)?;
        self.fit_y(&mut arc)?;

        let mut hits = Vec::with_capacity(24);
        let mut quality = 0.0;
        for (view, fit) in [(X, Self::fit_x as fn(&Self, &mut Arc) -> _), (STEREO, Self::fit_y)] {
            self.collect(simd, view, &arc, tolerance(TIGHT, &arc), true)?;
            fit(self, &mut arc)?;
            quality += self.quality(&arc);
            hits.extend(self.points().iter().map(|point| point.placed));
        }
        (quality >= MIN_QUALITY).then(|| Segment { state: self.state(&arc), hits, quality })
    }

    /// With the momentum of a track from the origin.
    fn state(&self, arc: &Arc) -> State {
        let detector = self.map.detector;
        let after = State::from_slopes(arc.z, [arc.x, arc.y], [arc.tx, arc.ty], 0.0);
        let slope_before = (arc.x + arc.tx * (detector.kick_z() - arc.z)) / detector.kick_z();
        let before = State::from_slopes(0.0, [0.0; 2], [slope_before, arc.ty], 0.0);
        State { q_over_p: (after.ux - before.ux) / detector.field.kick(arc.z), ..after }
    }

    fn points(&self) -> &[Point<'a>] {
        &self.points[..self.count]
    }

    fn weight(&self) -> f64 {
        let strips = self.points().iter().filter(|point| point.plane.layer.sensor == Sensor::It).count();
        (self.count + strips) as f64
    }

    fn quality(&self, arc: &Arc) -> f64 {
        let residual = |Point { plane, u, .. }: &Point| u - plane.layer.u(plane.crossing(arc));
        let chi2: f64 = self.points().iter().map(|point| square(residual(point)) * inverse_variance(point, arc)).sum();
        self.weight() - chi2 / CHI2_PER_WEIGHT
    }

    /// Takes each plane's nearest hit, on the nearer side of its wire. Fails if too few layers have one.
    #[inline(always)]
    fn collect<S: Simd>(&mut self, simd: S, view: usize, arc: &Arc, tolerance: f64, knows_y: bool) -> Option<()> {
        let mut count = 0;
        let mut may_miss = 6 - MIN_LAYERS[view];
        for planes in &self.layers[view] {
            let before = count;
            let secant = planes[1].layer.secant([arc.tx, arc.ty]);
            for plane in planes {
                let layer = plane.layer;
                let crossing = plane.crossing(arc);
                let u = layer.u(crossing);
                let y = crossing[1].abs();
                if u.abs() > -layer.origin || (knows_y && y > layer.height + Y_TOLERANCE) {
                    continue;
                }
                let mut nearest = 0;
                let mut least = tolerance;
                self.map.visit_window(
                    simd,
                    [plane.index, self.half],
                    u,
                    tolerance + 0.5 * layer.pitch * secant,
                    #[inline(always)]
                    |block| {
                        let towards = Real::splat(simd, secant).copysign(Real::splat(simd, u) - block.position);
                        let distance = (block.position + block.drift * towards - u).abs();
                        let usable = block.inside & if knows_y { reaches(&block, distance.constant(y)) } else { !0 };
                        let distance = distance.when(S::mask64s::from_bitmask(simd, usable), distance.constant(least));
                        let lowest = distance.0.reduce_min();
                        let lane = distance.0.simd_eq(lowest).to_bitmask().trailing_zeros() as usize;
                        nearest = select_unpredictable(lowest < least, block.first + lane, nearest);
                        least = select_unpredictable(lowest < least, lowest, least);
                    },
                );
                // It is written in any case and counted only if it was found, which needs no branch.
                let hit = &self.map.hits[nearest];
                let placed = Placed { index: nearest as u32, side: if u < hit.position { -1 } else { 1 } };
                let measured = hit.position + hit.drift * secant.copysign(u - hit.position);
                self.points[count] = Point { placed, plane: *plane, u: measured };
                count += usize::from(least < tolerance);
            }
            may_miss = may_miss.checked_sub(u32::from(count == before))?;
        }
        self.count = count;
        Some(())
    }

    fn fit_x(&self, arc: &mut Arc) -> Option<()> {
        let mut fit = LeastSquares::new();
        for point @ Point { plane, u, .. } in self.points() {
            fit.add([1.0, plane.distance, plane.sag], *u, inverse_variance(point, arc));
        }
        // Where the stations have no field, the bend stays as it was.
        fit.add([0.0, 0.0, 1.0], arc.bend, FAINT_WEIGHT);
        [arc.x, arc.tx, arc.bend] = fit.solve()?;
        Some(())
    }

    fn fit_y(&self, arc: &mut Arc) -> Option<()> {
        let mut fit = LeastSquares::new();
        for point @ Point { plane, u, .. } in self.points() {
            let y = (u - plane.crossing(arc)[0] * plane.layer.cos) / plane.layer.sin;
            fit.add([1.0, plane.distance], y, inverse_variance(point, arc));
        }
        [arc.y, arc.ty] = fit.solve()?;
        Some(())
    }

    /// Each stereo hit near the curve, on each side of its wire, gives a y / z. Fits a line to the commonest.
    #[inline(always)]
    fn vote_for_y<S: Simd>(&mut self, simd: S, arc: &mut Arc) -> Option<()> {
        /// A layer's two bits: both for the IT, and one for each plane of straws.
        const BITS: [u16; 3] = [0b11, 0b01, 0b10];
        let sign = [1.0, -1.0][self.half];
        let mut layers_in_bin = [0u16; SLOPE_BINS + 1];
        self.votes.clear();
        for (place, planes) in self.layers[STEREO].iter().enumerate() {
            for (plane, bits) in planes.iter().zip(BITS) {
                let layer = plane.layer;
                let x = plane.crossing(arc)[0];
                let secant = layer.secant([arc.tx, arc.ty]);
                let height_per_u = sign / layer.sin;
                let bins_per_height = 1.0 / (layer.z * SLOPE_BIN);
                let centre = layer.u([x, 0.5 * sign * layer.height]);
                let reach = 0.5 * layer.height * layer.sin.abs();
                self.map.visit_window(
                    simd,
                    [plane.index, self.half],
                    centre,
                    reach + layer.pitch,
                    #[inline(always)]
                    |block| {
                        let ahead = (block.position + block.drift * secant - x * layer.cos) * height_per_u;
                        let behind = (block.position - block.drift * secant - x * layer.cos) * height_per_u;
                        let counted = [reaches(&block, ahead), reaches(&block, behind)];
                        for lane in each_lane(block.inside & (counted[0] | counted[1])) {
                            for (heights, counted) in [&ahead, &behind].into_iter().zip(counted) {
                                let height = heights.lanes()[lane];
                                let bin = (height * bins_per_height + 1.0) as u32 as usize;
                                if (counted >> lane & 1 != 0) & (bin < SLOPE_BINS) {
                                    layers_in_bin[bin] |= bits << (2 * place);
                                    self.votes.push((bin, layer.z, sign * height));
                                }
                            }
                        }
                    },
                );
            }
        }
        let mut counts = [0u16; SLOPE_BINS];
        let mut most = 0;
        for bin in 0..SLOPE_BINS {
            counts[bin] = (layers_in_bin[bin] | layers_in_bin[bin + 1]).count_ones() as u16;
            most = most.max(counts[bin]);
        }
        if u32::from(most) <= MIN_LAYERS[STEREO] {
            return None;
        }
        let best = counts.iter().position(|&count| count == most)?;
        let mut fit = LeastSquares::new();
        for &(_, z, y) in self.votes.iter().filter(|(bin, ..)| bin.wrapping_sub(best) < 2) {
            fit.add([1.0, z - arc.z], y, 1.0);
        }
        [arc.y, arc.ty] = fit.solve()?;
        Some(())
    }
}

/// A bit for each lane whose strip or straw reaches this far from the plane of the beam.
#[inline(always)]
fn reaches<S: Simd>(block: &HitLanes<S>, height: Real<S>) -> u64 {
    let [low, high] = block.row;
    (height.above(low - Y_TOLERANCE) & height.below(high + Y_TOLERANCE)).to_bitmask()
}

fn inverse_variance(point: &Point, arc: &Arc) -> f64 {
    1.0 / (square(point.plane.layer.resolution) + square(SCATTERING * arc.bend))
}
