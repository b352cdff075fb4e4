//! An event's hits, indexed so that those in a window of one layer are found at once.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{MOST_LANES, Real};

use crate::detector::{Detector, VELO_SECTORS};
use crate::hit::Hit;

const ZONES_PER_LAYER: usize = VELO_SECTORS;
const BINS_PER_HIT: usize = 4;

/// A hit of the event, by its place, and the side of its wire that a track passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placed {
    pub index: u32,
    pub side: i8,
}

impl Placed {
    pub fn strip(index: usize) -> Self {
        Self { index: index as u32, side: 0 }
    }
}

#[derive(Clone, Copy, Default)]
struct Zone {
    start: u32,
    end: u32,
    first_bin: u32,
    last_bin: f32,
    lowest: f64,
    bins_per_unit: f64,
}

impl Zone {
    #[inline]
    fn bin(&self, position: f64) -> usize {
        let bin = ((position - self.lowest) * self.bins_per_unit) as f32;
        self.first_bin as usize + bin.max(0.0).min(self.last_bin) as i32 as usize
    }
}

pub struct HitMap<'a> {
    pub detector: &'a Detector,
    pub hits: &'a [Hit],
    zones: Vec<Zone>,
    /// For each bin of each zone, the first hit that is not in an earlier bin. Empty zones share bin 0.
    first_hit: Vec<u32>,
    /// The hits' positions and drift distances, and the ends of their rows. Each is padded to load whole vectors.
    columns: [Vec<f64>; 4],
}

/// Consecutive hits, one in each lane.
pub struct HitLanes<S: Simd> {
    /// The place of the hit in lane 0.
    pub first: usize,
    /// A bit for each lane whose hit is in the window. The other lanes have any values.
    pub inside: u64,
    pub position: Real<S>,
    pub drift: Real<S>,
    /// The range of heights that each hit's strip or straw covers.
    pub row: [Real<S>; 2],
}

impl<'a> HitMap<'a> {
    pub fn new(detector: &'a Detector, hits: &'a [Hit]) -> Self {
        let mut zones = vec![Zone::default(); detector.layers.len() * ZONES_PER_LAYER];
        let mut first_hit = Vec::with_capacity(hits.len() * (BINS_PER_HIT + 1) + 1);
        let mut start = 0;
        first_hit.push(0);
        for run in hits.chunk_by(|a, b| (a.layer, a.zone) == (b.layer, b.zone)) {
            let lowest = run[0].position;
            let highest = run[run.len() - 1].position;
            let bins = run.len() * BINS_PER_HIT;
            let end = start + run.len() as u32;
            let first_bin = first_hit.len() as u32;
            let bins_per_unit = bins as f64 / (highest - lowest).max(1e-3);
            let zone = Zone { start, end, first_bin, last_bin: bins as f32, lowest, bins_per_unit };
            first_hit.resize(first_bin as usize + bins + 1, end);
            for (index, hit) in (start..end).zip(run).rev() {
                first_hit[zone.bin(hit.position)] = index;
            }
            let mut next = end;
            for first in first_hit[first_bin as usize..].iter_mut().rev() {
                next = next.min(*first);
                *first = next;
            }
            zones[usize::from(run[0].layer) * ZONES_PER_LAYER + usize::from(run[0].zone)] = zone;
            start = end;
        }
        let row = |hit: &Hit| detector.layers[usize::from(hit.layer)].rows.get(usize::from(hit.row));
        let columns = [
            padded(hits, |hit| hit.position),
            padded(hits, |hit| hit.drift),
            padded(hits, |hit| row(hit).map_or(0.0, |row| row.y[0])),
            padded(hits, |hit| row(hit).map_or(0.0, |row| row.y[1])),
        ];
        Self { detector, hits, zones, first_hit, columns }
    }

    pub fn zone(&self, layer: usize, zone: usize) -> impl Iterator<Item = (usize, &'a Hit)> + use<'a> {
        let Zone { start, end, .. } = self.zones[layer * ZONES_PER_LAYER + zone];
        (start as usize..).zip(&self.hits[start as usize..end as usize])
    }

    /// The hits whose position is within `reach` of `centre`.
    #[inline]
    pub fn window(
        &self,
        layer: usize,
        zone: usize,
        centre: f64,
        reach: f64,
    ) -> impl Iterator<Item = (usize, &'a Hit)> + use<'a> {
        let zone = &self.zones[layer * ZONES_PER_LAYER + zone];
        let low = centre - reach;
        let high = centre + reach;
        let first = self.first_hit[zone.bin(low)] as usize;
        let candidates = (first..).zip(&self.hits[first..zone.end as usize]);
        candidates.take_while(move |(_, hit)| hit.position <= high).filter(move |(_, hit)| hit.position >= low)
    }

    /// The same hits, a vector at a time. One vector nearly always holds them all, so no branch depends on their number.
    #[inline(always)]
    pub fn visit_window<S: Simd>(
        &self,
        simd: S,
        [layer, zone]: [usize; 2],
        centre: f64,
        reach: f64,
        mut visit: impl FnMut(HitLanes<S>),
    ) {
        let zone = &self.zones[layer * ZONES_PER_LAYER + zone];
        let low = centre - reach;
        let high = centre + reach;
        let [positions, drifts, bottoms, tops] = &self.columns;
        let mut first = self.first_hit[zone.bin(low)] as usize;
        loop {
            let position = Real::load(simd, &positions[first..]);
            let beyond = !position.0.simd_le(high).to_bitmask();
            let count = (beyond.trailing_zeros() as usize).min(zone.end as usize - first);
            let inside = position.0.simd_ge(low).to_bitmask() & ((1 << count) - 1);
            let row = [Real::load(simd, &bottoms[first..]), Real::load(simd, &tops[first..])];
            visit(HitLanes { first, inside, position, drift: Real::load(simd, &drifts[first..]), row });
            if count < Real::<S>::LANES {
                return;
            }
            first += count;
        }
    }

    /// The nearest hit of a window.
    #[inline]
    pub fn nearest(&self, layer: usize, zone: usize, centre: f64, reach: f64) -> Option<(usize, &'a Hit)> {
        let distance = |hit: &Hit| (hit.position - centre).abs();
        self.window(layer, zone, centre, reach).reduce(|a, b| if distance(b.1) < distance(a.1) { b } else { a })
    }
}

fn padded(hits: &[Hit], value: impl Fn(&Hit) -> f64) -> Vec<f64> {
    hits.iter().map(value).chain([0.0; MOST_LANES]).collect()
}
