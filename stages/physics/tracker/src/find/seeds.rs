//! Finds T seeds. A pair of points in two stations' x layers gives a curve, which [`SeedFit`] tries to make a seed of.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Real, vectorised};

use super::hit_map::HitMap;
use super::seed_fit::{LOOSE, MIN_LAYERS, MIN_X_WEIGHT, Plane, Planes, SeedFit, X, blank_arc, planes, tolerance};
use super::{Segment, compete};
use crate::detector::{Layer, Sensor};
use crate::field::Arc;
use crate::number::{each_lane, square};

/// The pairs of x layers, as (station, view), that start a seed. Later pairs find what the earlier ones missed.
const STARTS: [[(usize, usize); 2]; 6] =
    [[(0, 0), (2, 3)], [(0, 3), (2, 0)], [(0, 0), (2, 0)], [(0, 3), (2, 3)], [(0, 0), (1, 3)], [(1, 0), (2, 3)]];
const X_LAYERS: [(usize, usize); 6] = [(1, 0), (1, 3), (0, 0), (0, 3), (2, 0), (2, 3)];
/// How far a slope may be from that of the line to the origin, in the OT and the IT: about 1.4 and 2.7 GeV.
const MAX_DEFLECTION: [f64; 2] = [0.65, 0.3];
/// The error of the slope between two neighbouring straws is 0.05.
const STUB_SLOPE_TOLERANCE: f64 = 0.14;
/// The hits of a seed this good start no other.
const SURE_QUALITY: f64 = 17.0;
const MAX_SHARED: f64 = 0.3;

/// A point of an x layer: an IT cluster, or two neighbouring straws with a choice of sides and the slope between them.
#[derive(Clone, Copy)]
struct Stub {
    x: f64,
    slope: f64,
    hits: [u32; 2],
}

/// The stubs of the IT or the OT in one layer, in order of x.
struct Stubs {
    z: f64,
    offset: f64,
    slope_tolerance: f64,
    stubs: Vec<Stub>,
}

/// Where one plane has hits, on either side of their wires, as one bit for each half millimetre.
struct Shadow<'a> {
    plane: Plane<'a>,
    /// What a hit here counts for.
    weight: u32,
    bits: Vec<u8>,
}

struct Search<'a> {
    map: &'a HitMap<'a>,
    half: usize,
    /// Whether each hit is on a seed of [`SURE_QUALITY`].
    sure: Vec<bool>,
    fit: SeedFit<'a>,
    seeds: Vec<Segment>,
}

pub fn find(map: &HitMap) -> Vec<Segment> {
    let in_half = |half| {
        let sure = vec![false; map.hits.len()];
        let fit = SeedFit::new(map, half);
        let mut search = Search { map, half, sure, fit, seeds: Vec::new() };
        for start in STARTS {
            search.start_from(start);
        }
        search.seeds
    };
    (0..2).flat_map(in_half).collect()
}

impl<'a> Search<'a> {
    fn start_from(&mut self, start: [(usize, usize); 2]) {
        let detector = self.map.detector;
        let [near, far] = start.map(|layer| self.stubs(&planes(detector, layer)));
        let others = X_LAYERS.into_iter().filter(|layer| !start.contains(layer));
        let shadows: Vec<_> = others.map(|layer| planes(detector, layer).map(|plane| self.shadow(plane))).collect();
        for near in &near {
            for far in &far {
                vectorised!(simd => self.pair(simd, near, far, &shadows));
            }
        }
        compete(&mut self.seeds, self.map.hits.len(), MAX_SHARED);
        for seed in self.seeds.iter().filter(|seed| seed.quality >= SURE_QUALITY) {
            for hit in seed.hits.iter() {
                self.sure[hit.index as usize] = true;
            }
        }
    }

    fn stubs(&self, planes: &Planes) -> [Stubs; 2] {
        let [it, front, back] = planes.map(|plane| plane.index);
        let [strips, front_layer, back_layer] = planes.map(|plane| plane.layer);
        let free = |layer: usize| self.map.zone(layer, self.half).filter(|(index, _)| !self.sure[*index]);
        let cluster = |(index, x): (usize, f64)| Stub { x, slope: x / strips.z, hits: [index as u32; 2] };
        let clusters = free(it).map(|(index, hit)| cluster((index, hit.position))).collect();

        let z = 0.5 * (front_layer.z + back_layer.z);
        let per_gap = 1.0 / (back_layer.z - front_layer.z);
        let slope_between = |[from, to]: [f64; 2]| (to - from) * per_gap;
        let mut doublets = Vec::new();
        for (first, a) in free(front) {
            let neighbours = self.map.window(back, self.half, a.position, 1.6 * front_layer.pitch);
            for (second, b) in neighbours.filter(|(index, _)| !self.sure[*index]) {
                for drifts in [[a.drift, b.drift], [a.drift, -b.drift], [-a.drift, b.drift], [-a.drift, -b.drift]] {
                    let ends = |secant: f64| [a.position + drifts[0] * secant, b.position + drifts[1] * secant];
                    let ends = ends((1.0 + square(slope_between(ends(1.0)))).sqrt());
                    let x = 0.5 * (ends[0] + ends[1]);
                    let slope = slope_between(ends);
                    if (slope * z - x).abs() < MAX_DEFLECTION[0] * z {
                        doublets.push(Stub { x, slope, hits: [first as u32, second as u32] });
                    }
                }
            }
        }
        doublets.sort_by(|a, b| a.x.total_cmp(&b.x));
        let offset = self.map.detector.field.offset(z);
        [
            Stubs { z: strips.z, offset: strips.offset, slope_tolerance: MAX_DEFLECTION[1], stubs: clusters },
            Stubs { z, offset, slope_tolerance: STUB_SLOPE_TOLERANCE, stubs: doublets },
        ]
    }

    fn shadow(&self, plane: Plane<'a>) -> Shadow<'a> {
        let Plane { index, layer, .. } = plane;
        let bits = vec![0; Shadow::bit(layer, layer.pitch - layer.origin) / 8 + 2 * size_of::<u64>()];
        let mut shadow = Shadow { plane, weight: if layer.sensor == Sensor::It { 2 } else { 1 }, bits };
        for (_, hit) in self.map.zone(index, self.half).filter(|(index, _)| !self.sure[*index]) {
            for bit in [hit.position - hit.drift, hit.position + hit.drift].map(|u| Shadow::bit(layer, u)) {
                shadow.bits[bit / 8] |= 1 << (bit % 8);
            }
        }
        shadow
    }

    /// Tries each pair of stubs whose slopes agree with the line between them.
    #[inline(always)]
    fn pair<S: Simd>(&mut self, simd: S, near: &Stubs, far: &Stubs, shadows: &[[Shadow; 3]]) {
        let detector = self.map.detector;
        let distance = far.z - near.z;
        let blank = blank_arc(detector);
        let kick_z = detector.kick_z();
        let kick = detector.field.kick(blank.z);
        let per_distance = 1.0 / distance;
        let per_kick_z = 1.0 / kick_z;
        let per_kick = 1.0 / kick;
        let near_sag = blank.sag(near.z, near.offset);
        let far_sag = blank.sag(far.z, far.offset);
        let column = |value: fn(&Stub) -> f64| -> Vec<f64> {
            far.stubs.iter().map(value).chain([f64::NAN; MOST_LANES]).collect()
        };
        let far_x = column(|stub| stub.x);
        let far_slope = column(|stub| stub.slope);
        let mut partners = Vec::new();
        for a in &near.stubs {
            let [low, high] = [-1.0, 1.0].map(|sign| a.x + (a.slope + sign * near.slope_tolerance) * distance);
            partners.clear();
            for first in (far.stubs.partition_point(|b| b.x < low)..).step_by(Real::<S>::LANES) {
                let x = Real::load(simd, &far_x[first..]);
                let within = x.below(x.constant(high));
                let misfit = ((x - a.x) * per_distance - Real::load(simd, &far_slope[first..])).abs();
                let agrees = within & misfit.below(x.constant(far.slope_tolerance));
                partners.extend(each_lane(agrees.to_bitmask()).map(|lane| first + lane));
                if !within.all_true() {
                    break;
                }
            }
            let mut found_with = None;
            for b in partners.iter().map(|&index| &far.stubs[index]) {
                // The bend in the stations follows from the kick that a track from the origin must have had.
                let chord = (b.x - a.x) * per_distance;
                let slope_before = (a.x + chord * (kick_z - near.z)) * per_kick_z;
                let mut arc = blank;
                arc.bend = (chord - slope_before) * per_kick * (1.0 + chord * chord);
                arc.tx = chord - arc.bend * (far_sag - near_sag) * per_distance;
                arc.x = a.x - arc.bend * near_sag - arc.tx * (near.z - arc.z);
                if is_promising(&arc, shadows)
                    && found_with != Some(b.hits)
                    && let Some(seed) = self.fit.grow(arc)
                {
                    found_with = Some(b.hits);
                    self.seeds.push(seed);
                }
            }
        }
    }
}

/// Whether the four other x layers have enough free hits near the curve.
#[inline(always)]
fn is_promising(arc: &Arc, shadows: &[[Shadow; 3]]) -> bool {
    /// Of the two stubs.
    const WEIGHT_SO_FAR: u32 = 4;
    let reach = tolerance(LOOSE, arc);
    let width = (2.0 * reach * Shadow::BITS_PER_MM + 1.5).min(56.0) as u32;
    let mut weight = WEIGHT_SO_FAR;
    let mut empty = 0;
    for two_layers in shadows.chunks(2) {
        for planes in two_layers {
            let found: u32 = planes.iter().map(|shadow| shadow.weight_near(arc, reach, width)).sum();
            weight += found;
            empty += u32::from(found == 0);
        }
        if empty > 6 - MIN_LAYERS[X] {
            return false;
        }
    }
    f64::from(weight) >= MIN_X_WEIGHT
}

impl Shadow<'_> {
    const BITS_PER_MM: f64 = 2.0;

    #[inline]
    fn bit(layer: &Layer, u: f64) -> usize {
        ((u - layer.origin) * Self::BITS_PER_MM) as u32 as usize
    }

    /// Looks at `width` bits, from `reach` before the curve.
    #[inline(always)]
    fn weight_near(&self, arc: &Arc, reach: f64, width: u32) -> u32 {
        let x = self.plane.crossing(arc)[0];
        let first = Self::bit(self.plane.layer, x - reach).min(8 * (self.bits.len() - size_of::<u64>()));
        let word = self.bits[first / 8..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        u32::from((word >> (first % 8)) << (64 - width) != 0) * self.weight
    }
}
