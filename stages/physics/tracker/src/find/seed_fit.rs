//! Grows a curve in x into a seed: the x hits along it, then a line in y from the stereo layers.
//!
//! Each straw's left/right ambiguity is resolved here, by the side on which the curve passes the wire.

use std::hint::select_unpredictable;

use super::Segment;
use super::hit_map::{HitMap, Placed};
use super::least_squares::LeastSquares;
use crate::detector::{Detector, Layer, Sensor};
use crate::field::{Arc, State};
use crate::number::square;

/// How far a hit may be from the curve, as a constant and a term in 1/p: before a fit, and after.
pub const LOOSE: [f64; 2] = [0.6, 2.5];
const TIGHT: [f64; 2] = [0.62, 0.6];
/// And the fitted bend from that of a track from the origin, as a constant and a share.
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

/// One of a station's four layers: its IT plane and its two planes of straws, each with its place in the detector.
pub type Planes<'a> = [(usize, &'a Layer); 3];

pub fn planes(detector: &Detector, (station, view): (usize, usize)) -> Planes<'_> {
    detector.t_planes[station][view].map(|index| (index, &detector.layers[index]))
}

pub fn tolerance([constant, scattering]: [f64; 2], arc: &Arc) -> f64 {
    constant + scattering * arc.bend.abs()
}

#[derive(Clone, Copy)]
struct Point<'a> {
    placed: Placed,
    layer: &'a Layer,
    u: f64,
}

/// Works in the upper or the lower half.
pub struct SeedFit<'a> {
    map: &'a HitMap<'a>,
    half: usize,
    /// The six x layers, and the six stereo ones.
    layers: [[Planes<'a>; 6]; 2],
    points: Vec<Point<'a>>,
    /// The bin of each stereo hit's vote, with its z and y.
    votes: Vec<(usize, f64, f64)>,
}

impl<'a> SeedFit<'a> {
    pub fn new(map: &'a HitMap<'a>, half: usize) -> Self {
        let layers = [[0, 3], [1, 2]].map(|views| std::array::from_fn(|i| planes(map.detector, (i / 2, views[i % 2]))));
        Self { map, half, layers, points: Vec::new(), votes: Vec::new() }
    }

    pub fn grow(&mut self, mut arc: Arc) -> Option<Segment> {
        let (pointing_bend, bend_tolerance) = (arc.bend, tolerance(BEND_TOLERANCE, &arc));
        for limits in [LOOSE, TIGHT] {
            self.collect(X, &arc, tolerance(limits, &arc), false)?;
            self.fit_x(&mut arc)?;
            (self.weight() >= MIN_X_WEIGHT && (arc.bend - pointing_bend).abs() < bend_tolerance).then_some(())?;
        }
        (self.quality(&arc) >= MIN_QUALITY / 2.0).then_some(())?;

        self.vote_for_y(&mut arc)?;
        self.collect(STEREO, &arc, 2.0 * tolerance(TIGHT, &arc), true)?;
        self.fit_y(&mut arc)?;

        let (mut hits, mut quality) = (Vec::with_capacity(24), 0.0);
        for (view, fit) in [(X, Self::fit_x as fn(&Self, &mut Arc) -> _), (STEREO, Self::fit_y)] {
            self.collect(view, &arc, tolerance(TIGHT, &arc), true)?;
            fit(self, &mut arc)?;
            quality += self.quality(&arc);
            hits.extend(self.points.iter().map(|point| point.placed));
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

    fn weight(&self) -> f64 {
        self.points.iter().map(|point| if point.layer.sensor == Sensor::It { 2.0 } else { 1.0 }).sum()
    }

    fn quality(&self, arc: &Arc) -> f64 {
        let residual = |Point { layer, u, .. }: &Point| u - layer.u(arc.position(layer.z, layer.offset));
        let chi2: f64 = self.points.iter().map(|point| square(residual(point)) * inverse_variance(point, arc)).sum();
        self.weight() - chi2 / CHI2_PER_WEIGHT
    }

    /// Takes each plane's nearest hit, on the nearer side of its wire. Fails if too few layers have one.
    fn collect(&mut self, view: usize, arc: &Arc, tolerance: f64, knows_y: bool) -> Option<()> {
        self.points.clear();
        let mut may_miss = 6 - MIN_LAYERS[view];
        for planes in &self.layers[view] {
            let (before, secant) = (self.points.len(), planes[1].1.secant([arc.tx, arc.ty]));
            for &(index, layer) in planes {
                let position = arc.position(layer.z, layer.offset);
                let (u, y) = (layer.u(position), position[1].abs());
                if u.abs() > -layer.origin || (knows_y && y > layer.height + Y_TOLERANCE) {
                    continue;
                }
                let (mut nearest, mut distance) = (None, tolerance);
                for (index, hit) in self.map.window(index, self.half, u, tolerance + 0.5 * layer.pitch * secant) {
                    let measured = hit.position + hit.drift * secant.copysign(u - hit.position);
                    if (measured - u).abs() < distance && (!knows_y || reaches(layer, hit.row, y)) {
                        let placed = Placed { index: index as u32, side: if u < hit.position { -1 } else { 1 } };
                        (nearest, distance) = (Some(Point { placed, layer, u: measured }), (measured - u).abs());
                    }
                }
                self.points.extend(nearest);
            }
            may_miss = may_miss.checked_sub(u32::from(self.points.len() == before))?;
        }
        Some(())
    }

    fn fit_x(&self, arc: &mut Arc) -> Option<()> {
        let mut fit = LeastSquares::new();
        for point @ Point { layer, u, .. } in &self.points {
            fit.add([1.0, layer.z - arc.z, arc.sag(layer.z, layer.offset)], *u, inverse_variance(point, arc));
        }
        // Where the stations have no field, the bend stays as it was.
        fit.add([0.0, 0.0, 1.0], arc.bend, FAINT_WEIGHT);
        [arc.x, arc.tx, arc.bend] = fit.solve()?;
        Some(())
    }

    fn fit_y(&self, arc: &mut Arc) -> Option<()> {
        let mut fit = LeastSquares::new();
        for point @ Point { layer, u, .. } in &self.points {
            let y = (u - arc.position(layer.z, layer.offset)[0] * layer.cos) / layer.sin;
            fit.add([1.0, layer.z - arc.z], y, inverse_variance(point, arc));
        }
        [arc.y, arc.ty] = fit.solve()?;
        Some(())
    }

    /// Each stereo hit near the curve, on each side of its wire, gives a y / z. Fits a line to the commonest.
    fn vote_for_y(&mut self, arc: &mut Arc) -> Option<()> {
        /// A layer's two bits: both for the IT, and one for each plane of straws.
        const BITS: [u16; 3] = [0b11, 0b01, 0b10];
        /// The bin of the votes that do not count.
        const NOWHERE: usize = SLOPE_BINS + 1;
        let sign = [1.0, -1.0][self.half];
        let mut layers_in_bin = [0u16; NOWHERE + 1];
        self.votes.clear();
        for (place, planes) in self.layers[STEREO].iter().enumerate() {
            for (&(index, layer), bits) in planes.iter().zip(BITS) {
                let (x, secant) = (arc.position(layer.z, layer.offset)[0], layer.secant([arc.tx, arc.ty]));
                let (height_per_u, bins_per_height) = (sign / layer.sin, 1.0 / (layer.z * SLOPE_BIN));
                let (centre, reach) = (layer.u([x, 0.5 * sign * layer.height]), 0.5 * layer.height * layer.sin.abs());
                for (_, hit) in self.map.window(index, self.half, centre, reach + layer.pitch) {
                    for drift in [hit.drift, -hit.drift] {
                        let height = (hit.position + drift * secant - x * layer.cos) * height_per_u;
                        let bin = (height * bins_per_height + 1.0) as u32 as usize;
                        let bin =
                            select_unpredictable(reaches(layer, hit.row, height) & (bin < SLOPE_BINS), bin, NOWHERE);
                        layers_in_bin[bin] |= bits << (2 * place);
                        self.votes.push((bin, layer.z, sign * height));
                    }
                }
            }
        }
        let counts: [u16; SLOPE_BINS] =
            std::array::from_fn(|i| (layers_in_bin[i] | layers_in_bin[i + 1]).count_ones() as u16);
        let most = counts.into_iter().max().filter(|&most| u32::from(most) > MIN_LAYERS[STEREO])?;
        let best = counts.iter().position(|&count| count == most)?;
        let mut fit = LeastSquares::new();
        for &(_, z, y) in self.votes.iter().filter(|vote| vote.0.wrapping_sub(best) < 2) {
            fit.add([1.0, z - arc.z], y, 1.0);
        }
        [arc.y, arc.ty] = fit.solve()?;
        Some(())
    }
}

/// Whether a row's strips reach this far from the plane of the beam.
fn reaches(layer: &Layer, row: u8, height: f64) -> bool {
    let [low, high] = layer.rows[usize::from(row)].y;
    (low - Y_TOLERANCE < height) & (height < high + Y_TOLERANCE)
}

fn inverse_variance(point: &Point, arc: &Arc) -> f64 {
    1.0 / (square(point.layer.resolution) + square(SCATTERING * arc.bend))
}
