//! Finds the candidates for a peak, by sliding windows of every width across a fine histogram.
//!
//! A window's rows are held against those of its sidebands, in the proportion that the model so far predicts. So a
//! steep or curved background hides no peak, and a background that fits poorly makes no false one.

use cutflow_histogram::Count;

use crate::fit::model::Observable;
use crate::fit::sample::Binned;

/// The half-width of a window in sigmas: where a Gaussian stands out best from a background.
const CORE: f64 = 1.5;
const LEAST_SIGNIFICANCE: f64 = 1.0;
/// Other bumps are tried too if they are at least this significant, compared with the best.
const RIVAL: f64 = 0.6;
const MOST_BUMPS: usize = 3;
/// A trial fit has bins of half a sigma up to so many sigmas from a peak, and so many bins across the range elsewhere.
const PEAK_REACH: f64 = 4.0;
pub const COARSE_BINS: f64 = 40.0;

#[derive(Clone, Copy, Debug)]
pub struct Bump {
    pub mean: f64,
    pub sigma: f64,
    /// The weight above the background.
    pub excess: f64,
    pub significance: f64,
}

/// A fine histogram in one observable.
#[derive(Clone)]
pub struct Spectrum<'a> {
    pub observable: &'a Observable,
    pub edges: &'a [f64],
    /// They are zero in the bins that are not fitted.
    pub counts: Vec<Count>,
}

/// The sums over the bins up to one.
#[derive(Clone, Copy, Default)]
struct Running {
    /// The data less the model.
    residual: f64,
    squares: f64,
    /// What a background that the model misses is taken to follow.
    profile: f64,
}

#[derive(Clone, Copy)]
struct Window {
    centre: usize,
    half: usize,
    excess: f64,
    significance: f64,
    /// The residual in the sidebands for each unit of the profile.
    level: f64,
    /// The gain in log-likelihood, less the price of the many places in which so narrow a bump might be.
    score: f64,
}

impl Spectrum<'_> {
    pub fn span(&self, bin: usize) -> [f64; 2] {
        [self.edges[bin], self.edges[bin + 1]]
    }

    fn centre(&self, bin: usize) -> f64 {
        0.5 * (self.edges[bin] + self.edges[bin + 1])
    }

    fn is_fitted(&self, bin: usize) -> bool {
        self.observable.holds_bin(self.span(bin))
    }

    pub fn bin_width_at(&self, x: f64) -> f64 {
        let [low, high] = self.span(self.edges[1..self.counts.len()].partition_point(|&edge| edge <= x));
        high - low
    }

    /// The mean and the standard deviation of some bins, given their heights.
    fn moments(&self, bins: std::ops::Range<usize>, height: impl Fn(usize) -> f64) -> Option<[f64; 2]> {
        let origin = self.centre(bins.start);
        let [mut total, mut first, mut second] = [0.0; 3];
        for bin in bins.filter(|&bin| self.counts[bin].squares > 0.0) {
            let [height, offset] = [height(bin).max(0.0), self.centre(bin) - origin];
            total += height;
            first += height * offset;
            second += height * offset * offset;
        }
        let mean = first / total;
        (total > 0.0).then(|| [origin + mean, (second / total - mean * mean).max(0.0).sqrt()])
    }

    /// The whole sample as one wide peak.
    pub fn whole(&self) -> Option<Bump> {
        let [mean, spread] = self.moments(0..self.counts.len(), |bin| self.counts[bin].sum)?;
        let excess = 0.5 * self.counts.iter().map(|count| count.sum.max(0.0)).sum::<f64>();
        Some(Bump { mean, sigma: (0.6 * spread).max(0.5 * self.bin_width_at(mean)), excess, significance: 0.0 })
    }

    /// The best few bumps above `expected`, or those that cover `near`.
    pub fn bumps(&self, expected: &[f64], is_subtracted: bool, near: Option<f64>) -> Vec<Bump> {
        let count = self.counts.len();
        let size: f64 = expected.iter().map(|expected| expected.abs()).sum();
        let floor = if size > 0.0 { 1e-6 * size } else { 1.0 } / self.observable.length();
        let mut running = vec![Running::default(); count + 1];
        for bin in 0..count {
            let mut sums = running[bin];
            if self.is_fitted(bin) {
                let [low, high] = self.span(bin);
                let expected = if is_subtracted { expected[bin] } else { expected[bin].max(0.0) };
                sums.residual += self.counts[bin].sum - expected;
                sums.squares += self.counts[bin].squares;
                sums.profile += floor * (high - low) + if is_subtracted { 0.0 } else { expected };
            }
            running[bin + 1] = sums;
        }
        let mut windows = self.windows(&running, near);
        let most = windows.iter().map(|window| window.significance).fold(0.0, f64::max);
        windows.retain(|window| window.significance >= RIVAL * most);
        windows.sort_by(|a, b| b.score.total_cmp(&a.score));

        let mut chosen: Vec<Window> = Vec::new();
        let mut bumps: Vec<Bump> = Vec::new();
        for window in windows {
            let is_like = |other: &Window| {
                window.centre.abs_diff(other.centre) < window.half + other.half
                    && window.half.max(other.half) < 4 * window.half.min(other.half)
            };
            if chosen.iter().any(is_like) {
                continue;
            }
            chosen.push(window);
            let is_new = |bump: &Bump| {
                bumps.iter().all(|other| {
                    (bump.mean - other.mean).abs() > other.sigma
                        || bump.sigma.max(other.sigma) > 2.5 * bump.sigma.min(other.sigma)
                })
            };
            if let Some(bump) = self.bump_in(window, &running).filter(is_new) {
                bumps.push(bump);
            }
            if bumps.len() == MOST_BUMPS || chosen.len() == 3 * MOST_BUMPS {
                break;
            }
        }
        bumps
    }

    /// The windows that stand out more than their neighbours of the same width.
    fn windows(&self, running: &[Running], near: Option<f64>) -> Vec<Window> {
        let count = self.counts.len();
        let mut windows: Vec<Window> = Vec::new();
        let widths = std::iter::successors(Some(1), |&half| Some(half + 1 + half / 3));
        for half in widths.take_while(|&half| half == 1 || 3 * half < count) {
            let price = if near.is_some() { 0.0 } else { libm::log(count as f64 / half as f64) };
            for centre in (half + 1..count.saturating_sub(half)).step_by(1 + half / 4) {
                if near.is_some_and(|x| x < self.edges[centre - half] || x > self.edges[centre + half]) {
                    continue;
                }
                let [from, to] = [&running[centre - half], &running[centre + half]];
                let [first, last] = [&running[centre.saturating_sub(3 * half)], &running[count.min(centre + 3 * half)]];
                let share = (to.profile - from.profile) / (last.profile - first.profile);
                let above = to.residual - from.residual - share * (last.residual - first.residual);
                // Two parts of the expected variance and one of the observed give nearly the likelihood ratio, also
                // where a few rows are found and almost none were expected.
                let [core, all] = [to.squares - from.squares, last.squares - first.squares];
                let observed = (1.0 - share) * (1.0 - share) * core + share * share * (all - core);
                let variance = (2.0 * share * (1.0 - share) * all + observed) / 3.0;
                if !(above > 0.0 && variance > 0.0 && above * above > LEAST_SIGNIFICANCE * variance && share < 0.999) {
                    continue;
                }
                let excess = above / (1.0 - share);
                let level = (last.residual - first.residual - excess) / (last.profile - first.profile);
                let squared = above * above / variance;
                let window =
                    Window { centre, half, excess, significance: squared.sqrt(), level, score: 0.5 * squared - price };
                match windows.last_mut().filter(|last| last.half == half && centre - last.centre < 2 * half) {
                    Some(last) if last.score < window.score => *last = window,
                    Some(_) => {}
                    None => windows.push(window),
                }
            }
        }
        windows
    }

    fn bump_in(&self, window: Window, running: &[Running]) -> Option<Bump> {
        let Window { centre, half, excess, significance, level, .. } = window;
        let height = |bin: usize| {
            let [from, to] = [running[bin], running[bin + 1]];
            to.residual - from.residual - level * (to.profile - from.profile)
        };
        let [mean, spread] = self.moments(centre - half..centre + half, height)?;
        let reach = 0.5 * (self.edges[centre + half] - self.edges[centre - half]);
        let sigma = (reach / CORE).min(1.3 * spread).max(0.4 * self.bin_width_at(mean));
        Some(Bump { mean, sigma, excess, significance })
    }

    /// The edges, by their numbers, of wider bins that still resolve these peaks, each a mean and a sigma.
    pub fn coarse_edges(&self, peaks: &[[f64; 2]]) -> Vec<usize> {
        let widest = |x: f64| {
            let beside = |&[mean, sigma]: &[f64; 2]| 0.5 * sigma.max((x - mean).abs() - PEAK_REACH * sigma);
            peaks.iter().map(beside).fold(self.observable.length() / COARSE_BINS, f64::min)
        };
        let mut edges = vec![0];
        let mut start = self.edges[0];
        let mut allowed = widest(start);
        for bin in 1..self.counts.len() {
            if self.edges[bin + 1] - start > allowed || self.is_fitted(bin) != self.is_fitted(bin - 1) {
                edges.push(bin);
                start = self.edges[bin];
                allowed = widest(start);
            }
        }
        edges.push(self.counts.len());
        edges
    }

    pub fn merged(&self, edges: &[usize]) -> Binned {
        let merged = |pair: &[usize]| self.counts[pair[0]..pair[1]].iter().copied().sum::<Count>();
        Binned {
            edges: vec![edges.iter().map(|&edge| self.edges[edge]).collect()],
            counts: edges.windows(2).map(merged).collect(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (total, &count) in self.counts.iter_mut().zip(&other.counts) {
            *total += count;
        }
    }
}
