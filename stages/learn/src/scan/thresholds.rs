//! Chooses where a scan stops. A stop is a threshold with the number of ranked rows that pass it.

use crate::Keep;
use crate::ranking::{Ranked, rounded, threshold_between};

#[derive(Clone, Copy)]
pub enum Thresholds<'a> {
    Given(&'a [f64]),
    /// At most this many, in rising order.
    Automatic(usize),
}

impl Thresholds<'_> {
    pub(super) fn stops(self, order: &[Ranked], keep: Keep) -> Vec<(f64, usize)> {
        match self {
            Self::Given(thresholds) => thresholds.iter().map(|&threshold| at_value(order, keep, threshold)).collect(),
            Self::Automatic(count) => {
                let order = &order[..order.partition_point(|row| !row.value().is_nan())];
                let mut stops: Vec<_> =
                    spread(order, count).into_iter().map(|passing| after(order, keep, passing)).collect();
                stops.sort_by(|a, b| a.0.total_cmp(&b.0));
                stops
            }
        }
    }
}

pub(super) fn at_value(order: &[Ranked], keep: Keep, threshold: f64) -> (f64, usize) {
    (threshold, order.partition_point(|row| row.value() >= keep.orient(threshold)))
}

/// The stop that the first `passing` rows pass, at least one.
pub(super) fn after(order: &[Ranked], keep: Keep, passing: usize) -> (f64, usize) {
    let failing = order.get(passing).map_or(f64::NEG_INFINITY, |row| row.value().max(f64::NEG_INFINITY));
    (keep.orient(threshold_between(failing, order[passing - 1].value())), passing)
}

/// Numbers of passing rows, evenly spaced along the ROC curve. Its ends are stretched by a logarithm, because the
/// first false rows decide a high purity and the last true ones a high efficiency.
fn spread(order: &[Ranked], count: usize) -> Vec<usize> {
    let ends = |passing: usize| passing + order[passing..].partition_point(|row| row.ties(&order[passing - 1]));
    let few = order.chunk_by(Ranked::ties).nth(count).is_none();
    if few {
        return (1..=order.len())
            .filter(|&passing| order.get(passing).is_none_or(|row| !row.ties(&order[passing - 1])))
            .collect();
    }
    // For each row, how many up to and with it are true, and how many are false.
    let running = order.iter().scan([0u32; 2], |counts, row| {
        counts[usize::from(row.label())] += 1;
        Some(*counts)
    });
    let running: Vec<[u32; 2]> = running.collect();
    let [all_false, all_true] = running[order.len() - 1].map(|count| f64::from(count.max(1)));
    let distance = |counts: [u32; 2]| {
        let [fakes, signal] = counts.map(f64::from);
        let stretched =
            libm::log1p(fakes) / libm::log1p(all_false) - libm::log1p(all_true - signal) / libm::log1p(all_true);
        2.0 * signal / all_true + fakes / all_false + stretched + 1.0
    };
    let length = distance(running[order.len() - 1]);
    let passing =
        |stop: usize| running.partition_point(|&counts| distance(counts) < length * stop as f64 / count as f64);
    let mut stops: Vec<usize> =
        (1..count).map(|stop| ends((passing(stop) + 1).min(order.len()))).chain([order.len()]).collect();
    stops.dedup();
    stops
}

/// `from`, `from + step` and so on up to `to`, as the decimals that a person would write.
pub fn evenly_spaced(from: f64, to: f64, step: f64) -> impl Iterator<Item = f64> {
    const DIGITS: usize = 12;
    let steps = rounded((to - from) / step, DIGITS).floor() as usize;
    let tidy = move |value: f64| if value.abs() < 1e-9 * step { 0.0 } else { rounded(value, DIGITS) };
    (0..=steps).map(move |i| tidy(from + i as f64 * step))
}
