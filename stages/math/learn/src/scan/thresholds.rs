//! Chooses where a scan stops. A stop is a threshold with the number of ranked rows that pass it.

use crate::Keep;
use crate::decimals::threshold_between;
use crate::ranking::Ranked;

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
/// first background rows decide a high purity and the last signal ones a high efficiency.
fn spread(order: &[Ranked], count: usize) -> Vec<usize> {
    let ends = |passing: usize| passing + order[passing..].partition_point(|row| row.ties(&order[passing - 1]));
    let few = order.chunk_by(Ranked::ties).nth(count).is_none();
    if few {
        return (1..=order.len())
            .filter(|&passing| order.get(passing).is_none_or(|row| !row.ties(&order[passing - 1])))
            .collect();
    }
    // The signal rows before each stretch. Counting within one is quick.
    const STRETCH: usize = 64;
    let signal_in = |rows: &[Ranked]| rows.iter().filter(|row| row.label()).count();
    let mut before = Vec::with_capacity(order.len().div_ceil(STRETCH));
    let mut so_far = 0;
    for rows in order.chunks(STRETCH) {
        before.push(so_far);
        so_far += signal_in(rows);
    }
    // How many rows up to and with this one are background, and how many are signal.
    let running = |place: usize| {
        let signal = before[place / STRETCH] + signal_in(&order[place / STRETCH * STRETCH..=place]);
        [place + 1 - signal, signal].map(|count| count as f64)
    };
    let [all_background, all_signal] = running(order.len() - 1).map(|count| count.max(1.0));
    let distance = |place: usize| {
        let [background, signal] = running(place);
        let stretched = libm::log1p(background) / libm::log1p(all_background)
            - libm::log1p(all_signal - signal) / libm::log1p(all_signal);
        2.0 * signal / all_signal + background / all_background + stretched + 1.0
    };
    let length = distance(order.len() - 1);
    let passing = |stop: usize| {
        let is_short = |place: usize| distance(place) < length * stop as f64 / count as f64;
        order.partition_point(|row| is_short(order.element_offset(row).expect("the row is in the order")))
    };
    let mut stops: Vec<usize> =
        (1..count).map(|stop| ends((passing(stop) + 1).min(order.len()))).chain([order.len()]).collect();
    stops.dedup();
    stops
}
