//! Values that lie on a lattice, as the channels of an ADC do, or masses that were written with few decimals.
//!
//! Such a value stands for its whole channel. Bins that hold different numbers of channels make a comb of false peaks,
//! and many rows at one value make a spike with no limit to its likelihood.

use cutflow_histogram::Bins;
use serde::{Deserialize, Serialize};

use super::model::Observable;

/// A finer lattice is as good as none.
pub const MAX_CHANNELS: usize = 20_000;
/// The step is guessed from so many values, and then tried on all.
const GLANCE: usize = 512;
/// How far a value may be from its channel's centre, in steps. It allows for 32-bit floats.
const TOLERANCE: f64 = 0.02;
/// Integers with one common divisor are rare in a sample of so many different ones.
const TELLING_VALUES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channels {
    /// The centre of one of them.
    pub origin: f64,
    pub step: f64,
}

impl Channels {
    pub const INTEGERS: Self = Self { origin: 0.0, step: 1.0 };

    /// The lattice of the values that lie within `range`, if they have one.
    pub fn of(samples: &[&[f64]], range: [f64; 2]) -> Option<Self> {
        let is_inside = |x: &f64| *x >= range[0] && *x <= range[1];
        let inside = || samples.iter().flat_map(|values| values.iter().copied().filter(is_inside));
        // The first values show most samples to have none.
        let mut glance: Vec<f64> = inside().take(GLANCE).collect();
        let seen = glance.len();
        glance.sort_unstable_by(f64::total_cmp);
        let is_sorted =
            inside().take(GLANCE).is_sorted_by(|a, b| a <= b) || inside().take(GLANCE).is_sorted_by(|a, b| a >= b);
        if is_sorted && seen == GLANCE {
            glance = inside().collect();
            glance.sort_unstable_by(f64::total_cmp);
        }
        let with_repeats = glance.len();
        glance.dedup();

        let are_integers = seen > 0 && glance.iter().all(|x| *x == x.round());
        let is_telling =
            glance.len() >= TELLING_VALUES || (glance.len() >= 3 && with_repeats > glance.len() && !are_integers);
        let guess = if is_telling { Self::through(&glance) } else { None };
        let fits = |channels: &Self| {
            (1.0..=MAX_CHANNELS as f64).contains(&((range[1] - range[0]) / channels.step))
                && inside().all(|x| channels.holds(x))
        };
        guess.filter(fits).or(Some(Self::INTEGERS).filter(|integers| are_integers && fits(integers)))
    }

    /// The lattice whose step is the least distance between these rising values, if all lie on it.
    fn through(values: &[f64]) -> Option<Self> {
        let (nearest, step) =
            values.windows(2).map(|pair| (pair[0], pair[1] - pair[0])).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut channels = Self { origin: nearest, step };
        // Each value further out makes the step more precise.
        let mut outwards = values.to_vec();
        outwards.sort_unstable_by(|a, b| (a - nearest).abs().total_cmp(&(b - nearest).abs()));
        for &x in &outwards[1..] {
            if !channels.holds(x) || channels.place(x).abs() > MAX_CHANNELS as f64 {
                return None;
            }
            channels.step = (x - nearest) / channels.place(x).round();
        }
        Some(channels)
    }

    fn place(&self, x: f64) -> f64 {
        (x - self.origin) / self.step
    }

    fn holds(&self, x: f64) -> bool {
        let place = self.place(x);
        (place - place.round()).abs() <= TOLERANCE
    }

    fn edge_below(&self, channel: f64) -> f64 {
        self.origin + (channel - 0.5) * self.step
    }

    /// Moves the ends of the range and of the gaps to the edges of the channels whose centres they hold.
    pub fn align(&self, observable: &mut Observable) {
        let snapped = |[low, high]: [f64; 2], slack: f64| {
            [(self.place(low) - slack).ceil(), (self.place(high) + slack).floor() + 1.0].map(|end| self.edge_below(end))
        };
        observable.range = snapped(observable.range, TOLERANCE);
        for gap in &mut observable.gaps {
            *gap = snapped(*gap, -TOLERANCE);
        }
        observable.gaps.retain(|[low, high]| low < high);
    }

    pub fn count(&self, [low, high]: [f64; 2]) -> usize {
        (((high - low) / self.step).round() as usize).max(1)
    }

    /// About `wanted` bins of whole channels, in a range that was aligned. The last may be narrower.
    pub fn bins(&self, wanted: usize, range: [f64; 2]) -> Bins {
        let count = self.count(range);
        let each = (count as f64 / wanted as f64).round().max(1.0) as usize;
        let channels = Bins::uniform(count, range);
        if each == 1 {
            return channels;
        }
        Bins::new(channels.edges()[..count].iter().step_by(each).copied().chain([range[1]]).collect())
    }
}

/// The values within `range`, rising, each with its number of rows. `None` if they cannot be part of a lattice.
pub fn repeated_values(values: &[f64], range: [f64; 2]) -> Option<Vec<(f64, f64)>> {
    let sorted = |most: usize| {
        let mut inside: Vec<f64> =
            values.iter().copied().filter(|&x| x >= range[0] && x <= range[1]).take(most).collect();
        inside.sort_unstable_by(f64::total_cmp);
        let least_step = (1.0 - 2.0 * TOLERANCE) * (range[1] - range[0]) / MAX_CHANNELS as f64;
        inside.is_sorted_by(|a, b| a == b || b - a >= least_step).then_some(inside)
    };
    sorted(GLANCE)?;
    Some(sorted(usize::MAX)?.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect())
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    #[test]
    fn rounded_values_have_channels_in_any_order_and_precision() {
        let mut rng = Rng::new(1, 0);
        let smooth: Vec<f64> = (0..5000).map(|_| rng.between(1.7, 2.0)).collect();
        let step_of = |values: &[f64]| Channels::of(&[values], [1.75, 1.99]).map(|channels| channels.step);
        assert_eq!(step_of(&smooth), None);
        let mut rounded: Vec<f64> = smooth.iter().map(|x| f64::from(((x * 1e3).round() / 1e3) as f32)).collect();
        assert!((step_of(&rounded).unwrap() / 1e-3 - 1.0).abs() < 1e-5);
        rounded.sort_by(f64::total_cmp);
        assert!((step_of(&rounded).unwrap() / 1e-3 - 1.0).abs() < 1e-5);
        rounded.push(1.8005);
        assert!(step_of(&rounded).is_none_or(|step| step < 6e-4));
    }
}
