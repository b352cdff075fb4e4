//! Finds VELO segments: lines in r and z within one sector, then the phi hits along them.

use super::hit_map::{HitMap, Placed};
use super::least_squares::LeastSquares;
use super::{Segment, compete};
use crate::detector::{Sensor, VELO_SECTORS, sector_edges};
use crate::field::State;

/// The steepest rise of r with z.
const MAX_SLOPE: f64 = 0.42;
/// A line must leave the beam after this z.
const MIN_BEAM_Z: f64 = -350.0;
/// How far a track may miss the beam, as a K0S's daughter does.
const MAX_IMPACT: f64 = 5.0;
/// The steps, in modules, from the last hit of a triplet to the other two.
const TRIPLETS: [[usize; 2]; 3] = [[1, 2], [1, 3], [2, 3]];
/// How far a hit may be from the line, in pitches: between two others, and beyond them.
const INSIDE_PITCHES: f64 = 1.2;
const OUTSIDE_PITCHES: f64 = 2.5;
/// What scattering adds to a pitch there, as a share of the step in r. At a given pT it grows with the slope.
const SCATTERING: f64 = 0.008;
/// What a phi hit at the very edge of that window costs, in hits.
const MISFIT_COST: f64 = 1.2;
const MAX_SKIPPED_MODULES: usize = 2;
/// A segment has at least so many r hits, and as many phi hits.
const MIN_HITS: usize = 3;
/// A line with this many r hits is trusted, and they start no other.
const SURE_HITS: usize = 5;
const MAX_SHARED: f64 = 0.35;

/// The sensors of one half, module by module, and one of their sectors.
struct Sector<'a> {
    map: &'a HitMap<'a>,
    r_layers: &'a [usize],
    phi_layers: &'a [usize],
    sector: usize,
}

#[derive(Clone, Copy)]
struct RPoint {
    hit: usize,
    module: usize,
    z: f64,
    r: f64,
}

/// A phi sensor, at the radius where a line in r and z crosses it.
#[derive(Clone, Copy)]
struct Crossing {
    layer: usize,
    zone: usize,
    z: f64,
    r: f64,
    inverse_r: f64,
    /// What to add to a hit's position to get its azimuth.
    skew: f64,
}

#[derive(Clone, Copy)]
struct PhiPoint {
    hit: usize,
    at: Crossing,
    phi: f64,
}

pub fn find(map: &HitMap) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut sure = vec![false; map.hits.len()];
    for side in [1.0, -1.0] {
        let sensors = |sensor| {
            let layers = map.detector.layers.iter().enumerate();
            layers.filter(|(_, layer)| layer.sensor == sensor && layer.side == side).map(|(i, _)| i).collect::<Vec<_>>()
        };
        let r_layers = &sensors(Sensor::VeloR);
        let phi_layers = &sensors(Sensor::VeloPhi);
        for sector in 0..VELO_SECTORS {
            Sector { map, r_layers, phi_layers, sector }.find(&mut sure, &mut segments);
        }
    }
    compete(&mut segments, map.hits.len(), MAX_SHARED);
    segments
}

fn r_at(a: &RPoint, b: &RPoint, z: f64) -> f64 {
    a.r + (b.r - a.r) * (z - a.z) / (b.z - a.z)
}

impl Sector<'_> {
    fn z(&self, module: usize) -> f64 {
        self.map.detector.layers[self.r_layers[module]].z
    }

    fn points(&self, module: usize) -> impl Iterator<Item = RPoint> {
        let z = self.z(module);
        let hits = self.map.zone(self.r_layers[module], self.sector);
        hits.map(move |(index, hit)| RPoint { hit: index, module, z, r: hit.position })
    }

    /// The hit of `module` on the line through `a` and `b`, of which `a` is the nearer.
    fn on_line(&self, a: &RPoint, b: &RPoint, module: usize, pitches: f64) -> Option<RPoint> {
        let z = self.z(module);
        let r = r_at(a, b, self.z(module));
        let reach = pitches * (self.map.detector.r_pitch(r) + SCATTERING * (r - a.r).abs());
        let (index, hit) = self.map.nearest(self.r_layers[module], self.sector, r, reach)?;
        Some(RPoint { hit: index, module, z, r: hit.position })
    }

    /// From downstream, where the tracks are furthest apart.
    fn find(&self, sure: &mut [bool], segments: &mut Vec<Segment>) {
        let mut line = Vec::new();
        for [middle_step, first_step] in TRIPLETS {
            for module in (first_step..self.r_layers.len()).rev() {
                for last in self.points(module) {
                    for first in self.points(module - first_step).take_while(|first| first.r < last.r) {
                        let rise = last.r - first.r;
                        let run = last.z - first.z;
                        let leaves_the_beam = first.r * run < rise * (first.z - MIN_BEAM_Z);
                        if sure[last.hit] || sure[first.hit] || rise > MAX_SLOPE * run || !leaves_the_beam {
                            continue;
                        }
                        let Some(middle) = self.on_line(&last, &first, module - middle_step, INSIDE_PITCHES) else {
                            continue;
                        };
                        line.clear();
                        line.extend([last, middle, first]);
                        self.extend(&mut line, (0..first.module).rev());
                        line.reverse();
                        self.extend(&mut line, module + 1..self.r_layers.len());
                        let Some(segment) = self.add_phi(&line) else { continue };
                        if line.len() >= SURE_HITS && segment.hits.len() >= 2 * line.len() - 1 {
                            for point in line.iter() {
                                sure[point.hit] = true;
                            }
                        }
                        segments.push(segment);
                    }
                }
            }
        }
    }

    fn extend(&self, line: &mut Vec<RPoint>, modules: impl Iterator<Item = usize>) {
        for module in modules {
            let end = line[line.len() - 1];
            let earlier = line[line.len() - 3];
            if module.abs_diff(end.module) > MAX_SKIPPED_MODULES + 1 {
                break;
            }
            line.extend(self.on_line(&end, &earlier, module, OUTSIDE_PITCHES));
        }
    }

    /// The phi sensors that `line` crosses, from downstream.
    fn crossings(&self, line: &[RPoint]) -> Vec<Crossing> {
        let detector = self.map.detector;
        let [inner, outer] = detector.geometry.velo.radius;
        let modules = line[0].module.saturating_sub(1)..(line[line.len() - 1].module + 2).min(self.phi_layers.len());
        let crossing = |module: usize| {
            let layer = self.phi_layers[module];
            let z = detector.layers[self.phi_layers[module]].z;
            let after = line.partition_point(|point| point.module <= module).clamp(1, line.len() - 1);
            let r = r_at(&line[after - 1], &line[after], z);
            let zone = detector.phi_zone(r);
            let inverse_r = 1.0 / r;
            let skew = detector.layers[layer].skew[zone] * inverse_r;
            (inner..outer).contains(&r).then_some(Crossing { layer, zone, z, r, inverse_r, skew })
        };
        modules.rev().filter_map(crossing).collect()
    }

    fn phi_points(&self, at: Crossing, phi: f64, reach: f64) -> impl Iterator<Item = PhiPoint> {
        let hits = self.map.window(at.layer, at.zone, phi - at.skew, reach);
        hits.map(move |(index, hit)| PhiPoint { hit: index, at, phi: hit.position + at.skew })
    }

    /// A straight track that misses the beam by b has phi = constant + b / r, nearly.
    fn add_phi(&self, line: &[RPoint]) -> Option<Segment> {
        /// A track may leave the sector of its r hits by this angle.
        const MARGIN: f64 = 0.02;
        let crossings = self.crossings(line);
        let [low, high] = sector_edges(self.sector);
        let mut best = Vec::new();
        let mut best_quality = f64::NEG_INFINITY;
        let mut points = Vec::new();
        for (outer, inner) in [(0, 1), (1, 2), (0, 2), (2, 3)] {
            if inner >= crossings.len() || best.len() + 1 >= crossings.len().max(MIN_HITS + 1) {
                break;
            }
            let lever = crossings[inner].inverse_r - crossings[outer].inverse_r;
            for first in self.phi_points(crossings[outer], 0.5 * (low + high), 0.5 * (high - low) + MARGIN) {
                let reach = MAX_IMPACT * lever.abs() + self.phi_tolerance(&first.at, &crossings[inner]);
                for second in self.phi_points(crossings[inner], first.phi, reach) {
                    points.clear();
                    points.extend([first, second]);
                    let quality = self.follow_phi(&mut points, &crossings[inner + 1..], &crossings[..inner]);
                    if points.len() >= MIN_HITS && quality > best_quality {
                        best_quality = quality;
                        best.clone_from(&points);
                    }
                }
            }
        }
        self.segment(line, &best, best_quality)
    }

    fn phi_tolerance(&self, from: &Crossing, to: &Crossing) -> f64 {
        OUTSIDE_PITCHES * (self.map.detector.phi_pitch(to.zone) + SCATTERING * (from.r - to.r).abs() * to.inverse_r)
    }

    /// Adds hits to the two in `points`, and returns the quality of them all.
    fn follow_phi(&self, points: &mut Vec<PhiPoint>, upstream: &[Crossing], downstream: &[Crossing]) -> f64 {
        let start = points[0];
        let mut end = points[1];
        let mut quality = 2.0;
        let mut skipped = 0;
        let impact = |end: &PhiPoint| (end.phi - start.phi) / (end.at.inverse_r - start.at.inverse_r);
        let mut add = |from: &PhiPoint, impact: f64, at: &Crossing| {
            let phi = from.phi + impact * (at.inverse_r - from.at.inverse_r);
            let reach = self.phi_tolerance(&from.at, at);
            let (index, hit) = self.map.nearest(at.layer, at.zone, phi - at.skew, reach)?;
            let point = PhiPoint { hit: index, at: *at, phi: hit.position + at.skew };
            quality += 1.0 - MISFIT_COST * ((point.phi - phi) / reach).abs();
            points.push(point);
            Some(point)
        };
        for at in upstream {
            (end, skipped) = add(&end, impact(&end), at).map_or((end, skipped + 1), |point| (point, 0));
            if skipped > MAX_SKIPPED_MODULES {
                break;
            }
        }
        for at in downstream.iter().filter(|at| at.layer != start.at.layer) {
            add(&start, impact(&end), at);
        }
        // Most tracks come from the beam.
        quality - impact(&end).abs().min(MAX_IMPACT) / MAX_IMPACT
    }

    fn segment(&self, line: &[RPoint], phi_points: &[PhiPoint], phi_quality: f64) -> Option<Segment> {
        let z = line[0].z;
        let side = self.map.detector.layers[self.r_layers[0]].side;
        let mut in_x = LeastSquares::new();
        let mut in_y = LeastSquares::new();
        for point in phi_points {
            let (sin, cos) = libm::sincos(point.phi);
            in_x.add([1.0, point.at.z - z], side * point.at.r * cos, 1.0);
            in_y.add([1.0, point.at.z - z], side * point.at.r * sin, 1.0);
        }
        let [x, tx] = in_x.solve()?;
        let [y, ty] = in_y.solve()?;
        let hits = line.iter().map(|point| point.hit).chain(phi_points.iter().map(|point| point.hit));
        let state = State::from_slopes(z, [x, y], [tx, ty], 0.0);
        Some(Segment { state, hits: hits.map(Placed::strip).collect(), quality: line.len() as f64 + phi_quality })
    }
}
