//! A histogram as a function of its axes, such as a map of scale factors.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use cutflow_numeric::vectorised;

use crate::{Bins, Category, Histogram, MAX_DENSE_CELLS};

/// So many points are looked up at a time, which keeps them in the processor's fastest cache.
const BLOCK: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Value,
    Error,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    axes: Vec<Bins>,
    groups: HashMap<Vec<Category>, u32>,
    /// Each group's bins without their flow, the last axis fastest, and then one NaN for the points that are in none.
    values: Vec<f64>,
    errors: Vec<f64>,
}

/// Divides each point's bin by one more axis, which has `count` bins. A point that is `nowhere` stays there.
#[inline(always)]
fn add_axis(bins: &mut [u32], is_past: &mut [u32], places: &[u32], count: u32, nowhere: u32) {
    for ((bin, is_past), &place) in bins.iter_mut().zip(is_past).zip(places) {
        let nearest = place.max(1).min(count);
        let is_known = (place <= count + 1) & (*bin < nowhere);
        *is_past |= u32::from(nearest != place);
        *bin = if is_known { bin.wrapping_mul(count).wrapping_add(nearest - 1) } else { nowhere };
    }
}

impl Lookup {
    pub fn new(histogram: &Histogram) -> Result<Self> {
        let cells = histogram.cell_count().saturating_mul(histogram.groups.len() as u128);
        ensure!(cells <= MAX_DENSE_CELLS, "a histogram that is called has {MAX_DENSE_CELLS} bins at most");
        let mut values = Vec::new();
        let mut errors = Vec::new();
        for group in &histogram.groups {
            for count in histogram.inside(group)? {
                values.push(count.sum);
                errors.push(count.error());
            }
        }
        values.push(f64::NAN);
        errors.push(f64::NAN);
        Ok(Self {
            axes: histogram.axes.iter().map(|axis| axis.bins.clone()).collect(),
            groups: histogram.groups.iter().map(|group| group.key.clone()).zip(0..).collect(),
            values,
            errors,
        })
    }

    /// The number of the group that has these categories.
    pub fn group(&self, key: &[Category]) -> Option<u32> {
        self.groups.get(key).copied()
    }

    /// Reads the bin of each point, which has a coordinate in each of `arguments`, and is in the first group unless
    /// `groups` says another. A point past the edges takes the nearest bin, and the result counts those. A NaN
    /// coordinate gives NaN, as does a number that is no group's.
    pub fn read(&self, reading: Reading, arguments: &[&[f64]], groups: Option<&[u32]>, out: &mut [f64]) -> u64 {
        assert_eq!(arguments.len(), self.axes.len(), "there is an argument for each axis");
        let contents = if reading == Reading::Value { &self.values } else { &self.errors };
        let nowhere = contents.len() as u32 - 1;
        let mut past_edges = 0;
        let mut places = [0; BLOCK];
        for (start, out) in (0..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let points = start..start + out.len();
            let mut bins = [0u32; BLOCK];
            let mut is_past = [0u32; BLOCK];
            if let Some(groups) = groups {
                for (bin, &group) in bins.iter_mut().zip(&groups[points.clone()]) {
                    *bin = group.min(self.groups.len() as u32);
                }
            }
            for (axis, values) in self.axes.iter().zip(arguments) {
                let places = &mut places[..out.len()];
                axis.places(&values[points.clone()], places);
                vectorised!(_ => add_axis(&mut bins, &mut is_past, places, axis.count() as u32, nowhere));
            }
            for ((value, &bin), &is_past) in out.iter_mut().zip(&bins).zip(&is_past) {
                *value = contents[bin.min(nowhere) as usize];
                past_edges += u64::from(is_past & u32::from(bin < nowhere));
            }
        }
        past_edges
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Axis, Count, Storage};

    #[test]
    fn points_past_the_edges_take_the_nearest_bin() {
        let axes = vec![Axis::new("x", Bins::new(vec![0.0, 1.0, 3.0])), Axis::new("y", Bins::uniform(2, [0.0, 2.0]))];
        let cells = (0..16).map(|cell| Count { sum: f64::from(cell), squares: 4.0 }).collect();
        let lookup = Lookup::new(&Histogram::new(axes, Storage::Dense(cells), 0.0).unwrap()).unwrap();
        let xs = [0.5, 2.0, -1.0, 9.0, f64::NAN, 9.0];
        let ys = [1.5, 0.5, 0.5, 9.0, 0.5, f64::NAN];
        let mut out = [0.0; 6];
        assert_eq!(lookup.read(Reading::Value, &[&xs, &ys], None, &mut out), 2);
        assert_eq!(format!("{out:?}"), "[9.0, 6.0, 5.0, 10.0, NaN, NaN]");
        lookup.read(Reading::Error, &[&xs, &ys], Some(&[0, 1, u32::MAX, 0, 0, 0]), &mut out);
        assert_eq!(format!("{out:?}"), "[2.0, NaN, NaN, 2.0, NaN, NaN]");
    }
}
