//! Counts the hits that a fitted track has, and those that it should have (Needham 2008, appendix B).

use crate::detector::{Detector, Layer, Sensor};
use crate::field::{Arc, State};
use crate::hit::{BadHit, Channel, half};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub found: u8,
    pub expected: u8,
    /// Of those found, the ones over the high threshold.
    pub high: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub velo_r: Count,
    pub velo_phi: Count,
    pub tt: Count,
    pub it: Count,
    pub ot: Count,
    /// VELO stations crossed between the track's closest approach to the beam and its first hit.
    pub velo_missed: u8,
}

impl Counts {
    fn of(&mut self, sensor: Sensor) -> &mut Count {
        match sensor {
            Sensor::VeloR => &mut self.velo_r,
            Sensor::VeloPhi => &mut self.velo_phi,
            Sensor::Tt => &mut self.tt,
            Sensor::It => &mut self.it,
            Sensor::Ot => &mut self.ot,
        }
    }
}

/// Counts within a range of z.
pub struct HitCounter<'a> {
    detector: &'a Detector,
    /// The layers in that range.
    layers: std::ops::Range<usize>,
}

impl<'a> HitCounter<'a> {
    pub fn new(detector: &'a Detector, [start, end]: [f64; 2]) -> Self {
        let layers = &detector.layers;
        Self { detector, layers: layers.partition_point(|l| l.z < start)..layers.partition_point(|l| l.z <= end) }
    }

    /// `states` are the fit's, in order of z and not empty, and `hits` rise. `is_high` has a value for each.
    /// The distance to the wire of each straw that the track crossed without a hit is added to `misses`.
    pub fn count(
        &self,
        states: &[State],
        hits: &[u32],
        is_high: &[bool],
        misses: &mut Vec<f32>,
    ) -> Result<Counts, BadHit> {
        let detector = self.detector;
        let layer_of = |&hit: &u32| Channel::from_number(hit).layer;
        let mut counts = Counts::default();
        for (hit, &is_high) in hits.iter().zip(is_high) {
            let sensor = detector.layers.get(layer_of(hit)).ok_or(BadHit::NoSuchChannel(*hit))?.sensor;
            if self.layers.contains(&layer_of(hit)) {
                let count = counts.of(sensor);
                count.found = count.found.saturating_add(1);
                count.high = count.high.saturating_add(u8::from(is_high & (sensor != Sensor::Ot)));
            }
        }
        let (Some(first), Some(last)) = (hits.first().map(layer_of), hits.last().map(layer_of)) else {
            return Ok(counts);
        };

        let tt = detector.tt_layers();
        let t = detector.t_layers();
        if first < tt.start {
            self.expect_velo(&states[0], first, &mut counts);
        }
        if first < tt.end && last >= tt.start {
            let arc = self.nearest_arc(states, detector.layers[tt.start].z);
            for (_, layer) in self.within(tt) {
                counts.tt.expected += u8::from(crosses_strips(layer, &arc));
            }
        }
        if last >= t.start {
            self.expect_t(states, hits, &mut counts, misses);
        }
        Ok(counts)
    }

    fn within(&self, layers: std::ops::Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &'a Layer)> {
        let all = &self.detector.layers;
        (layers.start.max(self.layers.start)..layers.end.min(self.layers.end)).map(move |index| (index, &all[index]))
    }

    fn nearest_arc(&self, states: &[State], z: f64) -> Arc {
        /// Further than this from a state, an arc is too rough.
        const REACH: f64 = 400.0;
        let field = &self.detector.field;
        let nearer = |a: &'_ State, b: &'_ State| (b.z - z).abs() < (a.z - z).abs();
        let state = states.iter().fold(&states[0], |best, state| if nearer(best, state) { state } else { best });
        Arc::through(field, &if (state.z - z).abs() < REACH { *state } else { field.advance(state, z) })
    }

    /// Sensors before the first hit are not expected, since the particle may have been born after them.
    fn expect_velo(&self, state: &State, first_hit: usize, counts: &mut Counts) {
        let velo = &self.detector.geometry.velo;
        let [tx, ty] = state.slopes();
        let position = |z: f64| [state.x + tx * (z - state.z), state.y + ty * (z - state.z)];
        let crosses = |layer: &Layer| self.detector.on_velo_sensor(layer.side, position(layer.z));
        // The track is nearest the beam at `beam_z`, and past the sensors' outer edge from `exit_z` on.
        let beam_z = state.z - (state.x * tx + state.y * ty) / (tx * tx + ty * ty);
        let exit_z = beam_z + velo.radius[1] / (tx * tx + ty * ty).sqrt();

        for (_, layer) in self.within(first_hit..self.detector.velo_layers) {
            if layer.z > exit_z {
                break;
            }
            counts.velo_r.expected += u8::from(crosses(layer) & (layer.sensor == Sensor::VeloR));
            counts.velo_phi.expected += u8::from(crosses(layer) & (layer.sensor == Sensor::VeloPhi));
        }
        let own_module = self.detector.layers[first_hit].z - velo.sensor_gap;
        for (_, layer) in self.within(0..first_hit).rev().take_while(|(_, layer)| layer.z > beam_z) {
            counts.velo_missed += u8::from((layer.sensor == Sensor::VeloR) & (layer.z < own_module) & crosses(layer));
        }
    }

    fn expect_t(&self, states: &[State], hits: &[u32], counts: &mut Counts, misses: &mut Vec<f32>) {
        let ot = &self.detector.geometry.ot;
        let arcs = ot.stations.map(|centre| self.nearest_arc(states, centre));
        let mut later_hits = hits.iter().peekable();
        for (index, layer) in self.within(self.detector.t_layers()) {
            let arc = &arcs[layer.station];
            if layer.sensor == Sensor::It {
                counts.it.expected += u8::from(crosses_strips(layer, arc));
                continue;
            }
            let [x, y] = arc.position(layer.z, layer.offset);
            let secant = layer.secant([arc.tx, arc.ty]);
            for (strip, row, distance) in layer.straws(layer.u([x, y]), y, secant, ot.straw_radius) {
                counts.ot.expected = counts.ot.expected.saturating_add(1);
                let straw = Channel { layer: index, zone: half(y), strip, row }.number();
                while later_hits.next_if(|&&hit| hit < straw).is_some() {}
                if later_hits.peek() != Some(&&straw) {
                    misses.push(distance.abs() as f32);
                }
            }
        }
    }
}

#[inline]
fn crosses_strips(layer: &Layer, arc: &Arc) -> bool {
    let position = arc.position(layer.z, layer.offset);
    layer.row_at(layer.u(position), position[1]).is_some()
}
