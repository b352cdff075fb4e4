//! Finds the TT hits along a road whose place is uncertain in two ways: one that moves it in x, and its height.

use super::hit_map::{HitMap, Placed};
use crate::detector::Detector;
use crate::field::{Arc, State};
use crate::hit::half;
use crate::number::square;

/// The x layers first, since they fix the road without its height.
const ORDER: [usize; 4] = [0, 3, 1, 2];
/// In standard deviations.
const WINDOW: f64 = 3.2;
/// The chi2 that a layer without a hit costs. Only one may have none.
const MISSING_HIT: f64 = 8.0;
const MAX_CHI2: f64 = 20.0;
const MAX_CANDIDATES: usize = 4;

pub struct Road {
    state: State,
    /// Whether it is q/p that moves the road in x, and not a plain shift.
    by_momentum: bool,
    /// Of that q/p or shift, and of the height.
    errors: [f64; 2],
    /// What scattering adds to a hit's error, times p.
    scattering: f64,
}

impl Road {
    /// Between a VELO segment and a seed.
    pub fn long(state: &State) -> Self {
        let error = 0.3 + 3.0 * state.q_over_p.abs();
        Self { state: *state, by_momentum: false, errors: [error; 2], scattering: 0.4 }
    }

    /// Back from a seed, wide enough for the daughters of a K0S.
    pub fn from_seed(detector: &Detector, state: &State) -> Self {
        let inverse_p = state.q_over_p.abs();
        let kick = detector.field.kick(state.z).abs();
        let errors = [(0.001 + 0.022 * inverse_p) / kick, 8.0 + 30.0 * inverse_p];
        Self { state: *state, by_momentum: true, errors, scattering: 0.6 }
    }

    /// On from a VELO segment, for momenta down to 0.8 GeV.
    pub fn from_velo(state: &State) -> Self {
        Self { state: *state, by_momentum: true, errors: [0.4, 4.0], scattering: 0.8 }
    }

    fn q_over_p(&self, estimate: &Estimate) -> f64 {
        self.state.q_over_p + if self.by_momentum { estimate.shift[0] } else { 0.0 }
    }

    fn candidate(&self, estimate: &Estimate) -> Candidate {
        let hits = estimate.hits.into_iter().flatten().map(|index| Placed::strip(index as usize)).collect();
        Candidate { state: State { q_over_p: self.q_over_p(estimate), ..self.state }, hits }
    }
}

pub struct Candidate {
    /// The road's, with the momentum that these hits suggest.
    pub state: State,
    pub hits: Vec<Placed>,
}

/// The two uncertain numbers, as the hits so far have narrowed them.
#[derive(Clone, Copy)]
struct Estimate {
    shift: [f64; 2],
    covariance: [[f64; 2]; 2],
    chi2: f64,
    hits: [Option<u32>; 4],
}

struct Search<'a> {
    map: &'a HitMap<'a>,
    road: &'a Road,
    /// In each layer, the road's position and how fast its x moves.
    crossings: [([f64; 2], f64); 4],
    /// Whether only the best set is wanted. Each set that is found is then better than those before it.
    only_best: bool,
    /// No branch with a higher chi2 is followed.
    max_chi2: f64,
    found: Vec<Estimate>,
}

/// The best set of three or four hits.
pub fn best(map: &HitMap, road: &Road) -> Option<Candidate> {
    search(map, road, true).last().map(|estimate| road.candidate(estimate))
}

/// The best sets of three or four hits, best first. None is part of another.
pub fn rivals(map: &HitMap, road: &Road) -> Vec<Candidate> {
    let mut found = search(map, road, false);
    found.sort_by(|a, b| a.chi2.total_cmp(&b.chi2));
    let within = |a: &Estimate, b: &Estimate| a.hits.iter().zip(&b.hits).all(|(a, b)| a.is_none() || a == b);
    let mut kept: Vec<&Estimate> = Vec::new();
    for estimate in &found {
        if kept.len() < MAX_CANDIDATES && !kept.iter().any(|other| within(estimate, other) || within(other, estimate)) {
            kept.push(estimate);
        }
    }
    kept.into_iter().map(|estimate| road.candidate(estimate)).collect()
}

fn search(map: &HitMap, road: &Road, only_best: bool) -> Vec<Estimate> {
    let detector = map.detector;
    let layers = &map.detector.layers[map.detector.tt_layers()];
    let (middle, jacobian) = detector.field.step(&road.state, 0.5 * (layers[0].z + layers[3].z));
    let arc = Arc::through(&detector.field, &middle);
    let crossings = std::array::from_fn(|view| {
        let layer = &layers[view];
        let by_momentum = jacobian.x[2] + jacobian.ux * (layer.z - arc.z) + arc.sag(layer.z, layer.offset);
        (arc.position(layer.z, layer.offset), if road.by_momentum { by_momentum } else { 1.0 })
    });
    let covariance = [[square(road.errors[0]), 0.0], [0.0, square(road.errors[1])]];
    let mut search = Search { map, road, crossings, only_best, max_chi2: MAX_CHI2, found: Vec::new() };
    search.descend(0, &Estimate { shift: [0.0; 2], covariance, chi2: 0.0, hits: [None; 4] }, true);
    search.found
}

impl Search<'_> {
    /// Branches on each hit of one layer, and on having none there, with a Kalman update for each.
    fn descend(&mut self, depth: usize, estimate: &Estimate, may_skip: bool) {
        let Some(&view) = ORDER.get(depth) else {
            if self.only_best {
                self.max_chi2 = estimate.chi2.next_down();
            }
            return self.found.push(*estimate);
        };
        let index = self.map.detector.tt_layers().start + view;
        let layer = &self.map.detector.layers[index];
        let (position, lever) = self.crossings[view];
        let gradient = [lever * layer.cos, layer.sin];
        let dot = |v: [f64; 2]| gradient[0] * v[0] + gradient[1] * v[1];
        let u = layer.u(position) + dot(estimate.shift);
        let projected = estimate.covariance.map(dot);
        let hit_variance = 2.0 * square(layer.resolution) + square(self.road.scattering * self.road.q_over_p(estimate));
        let variance = hit_variance + dot(projected);
        let weight = 1.0 / variance;
        let mut narrowed = *estimate;
        let gain = projected.map(|value| value * weight);
        narrowed.covariance = [0, 1].map(|i| [0, 1].map(|j| estimate.covariance[i][j] - gain[i] * projected[j]));

        let y = position[1] + estimate.shift[1];
        let y_reach = WINDOW * estimate.covariance[1][1].sqrt();
        for zone in half(y + y_reach)..=half(y - y_reach) {
            let height = [y, -y][zone];
            for (index, hit) in self.map.window(index, zone, u, WINDOW * variance.sqrt()) {
                let [low, high] = layer.rows[usize::from(hit.row)].y;
                let residual = hit.position - u;
                let chi2 = estimate.chi2 + square(residual) * weight;
                if (low - y_reach <= height) & (height < high + y_reach) & (chi2 <= self.max_chi2) {
                    let mut next =
                        Estimate { shift: [0, 1].map(|i| estimate.shift[i] + gain[i] * residual), chi2, ..narrowed };
                    next.hits[view] = Some(index as u32);
                    self.descend(depth + 1, &next, may_skip);
                }
            }
        }
        if may_skip && estimate.chi2 + MISSING_HIT <= self.max_chi2 {
            self.descend(depth + 1, &Estimate { chi2: estimate.chi2 + MISSING_HIT, ..*estimate }, false);
        }
    }
}
