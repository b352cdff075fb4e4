//! Finds starting values in the data, by sliding windows of every width across a fine histogram.

use super::sample::Sample;
use crate::histogram::tally;

pub(super) const FINE_BINS: usize = 8192;
/// The half-width of the core window in sigmas: where a Gaussian stands out best from a background.
const CORE: f64 = 1.5;
/// A second bump is tried too if it is at least this significant, compared with the first.
const RIVAL: f64 = 0.6;

/// A candidate for the peak.
#[derive(Clone, Copy, Default)]
pub(super) struct Bump {
    pub mean: f64,
    pub sigma: f64,
    /// Of the total weight.
    pub share: f64,
    significance: f64,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    squares: f64,
    /// The sum of the weights' sizes, and its moments in position.
    moments: [f64; 3],
}

pub(super) struct Fine {
    /// The sums up to each bin.
    running: Vec<Sums>,
    /// Each bin's weight at its centre of gravity: a stand-in for a large sample while the minimum is far.
    pub coarse: Sample,
}

impl Fine {
    pub fn new(sample: &Sample) -> Self {
        let count = sample.rows.clamp(512, FINE_BINS);
        let mut running = tally(sample.rows, count + 1, |rows, bins: &mut [Sums]| {
            for (u, weight) in rows.map(|row| sample.row(row)) {
                let moments = [weight.abs(), u * weight.abs(), u * u * weight.abs()];
                bins[1 + ((0.5 * (u + 1.0) * count as f64) as u32 as usize).min(count - 1)] +=
                    Sums { weight, squares: weight * weight, moments };
            }
        });
        let filled = running.iter().filter(|bin| bin.weight != 0.0);
        let coarse = Sample::weighted(filled.map(|bin| (bin.moments[1] / bin.moments[0], bin.weight)));
        for i in 1..=count {
            let before = running[i - 1];
            running[i] += before;
        }
        Self { running, coarse }
    }

    #[inline]
    fn between(&self, from: usize, to: usize) -> Sums {
        let mut sums = self.running[to];
        sums.add(self.running[from], -1.0);
        sums
    }

    pub fn mean_weight_size(&self, rows: usize) -> f64 {
        self.running[self.running.len() - 1].moments[0] / rows as f64
    }

    /// The most significant bumps, near `mean` if it is known, and then the whole sample as one wide peak.
    pub fn bumps(&self, mean: Option<f64>) -> Vec<Bump> {
        let count = self.running.len() - 1;
        let (all, bin) = (self.between(0, count), 2.0 / count as f64);
        let mut found = Vec::new();
        let widths = std::iter::successors(Some(1), |&half| Some(half + 1 + half / 3));
        for half in widths.take_while(|&half| 3 * half < count) {
            for centre in (half + 1..count - half).step_by(1 + half / 4) {
                // Sidebands of one length cancel a slope.
                let side = (2 * half).min(centre - half).min(count - centre - half);
                let (core, whole) = (
                    self.between(centre - half, centre + half),
                    self.between(centre - half - side, centre + half + side),
                );
                let expected = half as f64 / (half + side) as f64;
                let excess = core.weight - expected * whole.weight;
                let significance = excess / (expected * (1.0 - expected) * whole.squares).sqrt();
                let position = centre as f64 * bin - 1.0;
                if significance > 1.0
                    && core.moments[0] > 0.0
                    && mean.is_none_or(|mean| (mean - position).abs() <= half as f64 * bin)
                {
                    let (mean, spread) = core.mean_and_spread();
                    let sigma = (half as f64 * bin / CORE).min(1.3 * spread.max(0.3 * bin));
                    found.push(Bump { mean, sigma, share: excess / (1.0 - expected) / all.weight, significance });
                }
            }
        }
        let strongest = |bumps: &mut dyn Iterator<Item = &Bump>| {
            bumps.max_by(|a, b| a.significance.total_cmp(&b.significance)).copied()
        };
        let first = strongest(&mut found.iter());
        let second = first.and_then(|first| {
            let is_apart = |bump: &&Bump| (bump.mean - first.mean).abs() > 2.0 * (bump.sigma + first.sigma);
            strongest(&mut found.iter().filter(is_apart).filter(|bump| bump.significance > RIVAL * first.significance))
        });
        let (mean, spread) = all.mean_and_spread();
        let wide = Bump { mean, sigma: 0.6 * spread.max(bin), share: 0.5, significance: 0.0 };
        let is_doubtful = first.is_none_or(|first| first.significance < 6.0 || first.sigma > 0.15);
        [first, second, is_doubtful.then_some(wide)].into_iter().flatten().collect()
    }
}

impl std::ops::AddAssign for Sums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.add(other, 1.0);
    }
}

impl Sums {
    #[inline]
    fn add(&mut self, other: Self, sign: f64) {
        self.weight += sign * other.weight;
        self.squares += sign * other.squares;
        (0..3).for_each(|i| self.moments[i] += sign * other.moments[i]);
    }

    fn mean_and_spread(&self) -> (f64, f64) {
        let mean = self.moments[1] / self.moments[0];
        (mean, (self.moments[2] / self.moments[0] - mean * mean).max(0.0).sqrt())
    }
}
