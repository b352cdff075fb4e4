//! Whether a selection shapes the background so that the yield of a mass peak comes out wrong.
//!
//! A fit or a sideband subtraction absorbs a smooth change of shape. It takes a bump or a dip of the peak's own width
//! for signal. So the share of the background that passes under the peak is held against the straight line through the
//! shares on either side. Shares, unlike counts, do not depend on the shape that the background had before.

use crate::scan::Estimate;
use crate::stride;

/// The window reaches this many standard deviations of the peak from its centre.
const WINDOW_SIGMAS: f64 = 2.0;
/// The peak is measured on this many signal rows at least, and at most.
const PEAK_ROWS: [usize; 2] = [20, 20_000];
/// The share of a Gaussian that lies over one standard deviation below its mean.
const LOWER_TAIL: f64 = 0.158_655;
/// Chance gives a bias of this many errors once in 2,000 times.
const CHANCE_ERRORS: f64 = 3.5;
/// A bias of this share of the yield's statistical error adds an eighth to its total error.
const HARMLESS_SHARE: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub masses: &'a [f64],
    pub labels: &'a [bool],
    pub weights: Option<&'a [f64]>,
    pub passes: &'a [bool],
    /// For rows that are weighted by their mass, as sWeights are: whether each lies away from the peak.
    pub off_peak: Option<&'a [bool]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bias {
    pub window: [f64; 2],
    /// The selected signal, with the statistical error of a measurement of it.
    pub signal: Estimate,
    /// The selected background that would be taken for signal.
    pub spurious: Estimate,
}

impl Bias {
    /// Whether it is beyond chance, and large enough to change a result.
    pub fn matters(&self) -> bool {
        let size = self.spurious.value.abs();
        size > CHANCE_ERRORS * self.spurious.error && size > HARMLESS_SHARE * self.signal.error
    }
}

/// Sums over the background rows in a range of mass.
#[derive(Clone, Copy, Default)]
struct Band {
    weight: f64,
    squares: f64,
    passed: f64,
    passed_squares: f64,
    weighted_mass: f64,
}

impl Band {
    fn mean_mass(&self) -> f64 {
        self.weighted_mass / self.weight
    }

    fn share(&self) -> f64 {
        self.passed / self.weight
    }

    fn joined(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            squares: self.squares + other.squares,
            passed: self.passed + other.passed,
            passed_squares: self.passed_squares + other.passed_squares,
            weighted_mass: self.weighted_mass + other.weighted_mass,
        }
    }
}

/// How far the share that passes in `middle` lies above the line through those of `low` and `high`.
fn excess_share(low: Band, middle: Band, high: Band) -> Option<Estimate> {
    if !(low.weight > 0.0 && middle.weight > 0.0 && high.weight > 0.0) {
        return None;
    }
    let towards_high = (middle.mean_mass() - low.mean_mass()) / (high.mean_mass() - low.mean_mass());
    // The scatter of a row is pooled over the bands, so that one where nothing passes has an error too.
    let all = low.joined(middle).joined(high);
    let passing = all.share();
    let failing = 1.0 - all.share();
    let scatter = all.passed_squares * failing * failing + (all.squares - all.passed_squares) * passing * passing;
    let mut value = 0.0;
    let mut variance = 0.0;
    for (band, factor) in [(middle, 1.0), (low, towards_high - 1.0), (high, -towards_high)] {
        value += factor * (band.share() - passing);
        variance += factor * factor * band.squares / (band.weight * band.weight) * scatter / all.squares;
    }
    Some(Estimate { value, error: variance.sqrt() })
}

impl Selection<'_> {
    /// Absent unless there is a peak with background on both sides of it.
    pub fn bias(&self) -> Option<Bias> {
        let window = match self.off_peak {
            Some(off_peak) => self.range_of_peak(off_peak),
            None => self.window_of_signal()?,
        };
        let [from, to] = window;
        let length = to - from;
        if !(length > 0.0) {
            return None;
        }
        let (share, under_peak) = if let Some(off_peak) = self.off_peak {
            // The peak's tails pass more often than background does, so the sidebands begin well beyond them.
            let (share, _) = self.bend_of_sidebands([from - 0.5 * length, to + 0.5 * length], length)?;
            // The negative weights away from the peak are what cancels the background under it.
            let cancelling = self.rows_of(true).filter(|&row| off_peak[row]).map(|row| -self.weight(row));
            (share, cancelling.sum())
        } else {
            let [low, middle, high] = self.bands([from - length, from, to, to + length]);
            if middle.squares > 0.0 {
                (excess_share(low, middle, high)?, middle.weight)
            } else {
                self.bend_of_sidebands(window, length)?
            }
        };
        let spurious = Estimate { value: share.value * under_peak, error: share.error * under_peak.abs() };
        Some(Bias { window, signal: self.selected_signal(window), spurious })
    }

    fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    fn rows_of(&self, label: bool) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).filter(move |&row| (self.labels[row] == label) & self.masses[row].is_finite())
    }

    fn window_of_signal(&self) -> Option<[f64; 2]> {
        let count = self.rows_of(true).count();
        if count < PEAK_ROWS[0] {
            return None;
        }
        let rows = self.rows_of(true).step_by(stride(count, PEAK_ROWS[1]));
        let mut masses: Vec<f64> = rows.map(|row| self.masses[row]).collect();
        let mut quantile = |share: f64| {
            let place = (share * masses.len() as f64) as usize;
            *masses.select_nth_unstable_by(place, f64::total_cmp).1
        };
        let centre = quantile(0.5);
        let reach = WINDOW_SIGMAS * 0.5 * (quantile(1.0 - LOWER_TAIL) - quantile(LOWER_TAIL));
        Some([centre - reach, centre + reach])
    }

    fn range_of_peak(&self, off_peak: &[bool]) -> [f64; 2] {
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        for row in self.rows_of(true).filter(|&row| !off_peak[row]) {
            range = [range[0].min(self.masses[row]), range[1].max(self.masses[row])];
        }
        range
    }

    /// The background between each two neighbours among these edges.
    fn bands(&self, edges: [f64; 4]) -> [Band; 3] {
        let mut bands = [Band::default(); 3];
        for row in self.rows_of(false) {
            let mass = self.masses[row];
            if mass < edges[0] || mass > edges[3] {
                continue;
            }
            let weight = self.weight(row);
            let passed = if self.passes[row] { weight } else { 0.0 };
            let band = &mut bands[usize::from(mass >= edges[1]) + usize::from(mass > edges[2])];
            band.weight += weight;
            band.squares += weight * weight;
            band.passed += passed;
            band.passed_squares += passed * passed;
            band.weighted_mass += weight * mass;
        }
        bands
    }

    /// Where no background is known in a `gap`, the inner halves of the sidebands stand in for the window. Gives their
    /// excess share, and their background in a range of the window's `length`.
    fn bend_of_sidebands(&self, gap: [f64; 2], length: f64) -> Option<(Estimate, f64)> {
        let mut low = [f64::INFINITY, f64::NEG_INFINITY];
        let mut high = low;
        for mass in self.rows_of(false).map(|row| self.masses[row]) {
            if mass < gap[0] {
                low = [low[0].min(mass), low[1].max(mass)];
            } else if mass > gap[1] {
                high = [high[0].min(mass), high[1].max(mass)];
            }
        }
        // Each half is no longer than the window, since a fit would follow a slower bend.
        let low_half = (0.5 * (low[1] - low[0])).min(length);
        let high_half = (0.5 * (high[1] - high[0])).min(length);
        if !(low_half > 0.0 && high_half > 0.0) {
            return None;
        }
        let [outer_low, inner_low, _] = self.bands([low[1] - 2.0 * low_half, low[1] - low_half, low[1], low[1]]);
        let [_, inner_high, outer_high] =
            self.bands([high[0], high[0], high[0] + high_half, high[0] + 2.0 * high_half]);
        let inner = inner_low.joined(inner_high);
        Some((excess_share(outer_low, inner, outer_high)?, inner.weight * length / (low_half + high_half)))
    }

    fn selected_signal(&self, [from, to]: [f64; 2]) -> Estimate {
        let mut value = 0.0;
        let mut variance = 0.0;
        for row in (0..self.labels.len()).filter(|&row| self.passes[row]) {
            let weight = self.weight(row);
            if self.labels[row] {
                value += weight;
            }
            // Signed weights have the subtracted background in their squares already.
            let is_under_peak = self.off_peak.is_none() && (from..=to).contains(&self.masses[row]);
            if self.labels[row] || is_under_peak {
                variance += weight * weight;
            }
        }
        Estimate { value, error: variance.sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use cutflow_numeric::Rng;

    use super::*;

    const BACKGROUND: usize = 20_000;

    /// A peak of width 1 at 0, on a falling background from -15 to 15 with none within `gap` of the peak. `share` of
    /// the background passes, and all of the signal. Gives the weight of the background under the peak too.
    fn toy(seed: u64, signal: usize, gap: f64, share: impl Fn(f64) -> f64) -> (Bias, f64) {
        let mut rng = Rng::new(seed, 0);
        let mut masses = Vec::new();
        let mut labels = Vec::new();
        let mut passes = Vec::new();
        for row in 0..signal + BACKGROUND {
            let label = row < signal;
            let mass = if label { rng.normal() } else { 30.0 * rng.uniform() * rng.uniform().sqrt() - 15.0 };
            if label || mass.abs() > gap {
                masses.push(mass);
                labels.push(label);
                passes.push(label || rng.chance(share(mass)));
            }
        }
        let weights: Vec<f64> = masses.iter().map(|_| rng.between(-0.2, 2.2)).collect();
        let under_peak = (0..masses.len()).filter(|&row| !labels[row] && masses[row].abs() < 2.0);
        let under_peak = under_peak.map(|row| weights[row]).sum();
        let selection =
            Selection { masses: &masses, labels: &labels, weights: Some(&weights), passes: &passes, off_peak: None };
        (selection.bias().unwrap(), under_peak)
    }

    #[test]
    fn a_steep_but_straight_tie_to_the_mass_gives_standard_pulls_and_no_alarm() {
        const TOYS: u64 = 300;
        for (gap, scale) in [(0.0, 0.2), (0.0, 0.005), (3.0, 0.2)] {
            let biases =
                Vec::from_iter((0..TOYS).map(|seed| toy(seed, 500, gap, |mass| scale * (1.0 + mass / 30.0)).0));
            let pulls = biases.iter().map(|bias| bias.spurious.value / bias.spurious.error);
            let mean = pulls.clone().sum::<f64>() / TOYS as f64;
            let width = (pulls.map(|pull| pull * pull).sum::<f64>() / TOYS as f64).sqrt();
            assert!(mean.abs() < 0.2 && (width - 1.0).abs() < 0.15, "gap {gap}, scale {scale}: {mean} and {width}");
            assert!(biases.iter().filter(|bias| bias.matters()).count() <= 1);
        }
    }

    #[test]
    fn a_narrow_bump_is_measured_and_matters_only_beside_the_yields_error() {
        let bump = |mass: f64| if mass.abs() < 2.0 { 0.07 } else { 0.02 };
        let (bias, under_peak) = toy(1, 2000, 0.0, bump);
        assert!(bias.matters() && (bias.spurious.value - 0.05 * under_peak).abs() < 3.0 * bias.spurious.error);
        assert!((bias.window[0] + 2.0).abs() < 0.15 && (bias.window[1] - 2.0).abs() < 0.15);
        let (beside_more_signal, _) = toy(1, 200_000, 0.0, bump);
        assert!(!beside_more_signal.matters());
    }

    #[test]
    fn a_broad_bump_shows_in_the_sidebands_alone() {
        let (bias, _) = toy(2, 2000, 3.0, |mass| 0.5 * libm::exp(-0.5 * mass * mass / 25.0));
        assert!(bias.matters() && bias.spurious.value > 0.0);
    }
}
