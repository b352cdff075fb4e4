//! Intervals for the share of trials that succeed, with or without weights.

use cutflow_histogram::Count;
use libm::{exp, log, log1p};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::interval::Interval;
use cutflow_numeric::tails::{IncompleteBeta, ln_gamma, normal_quantile};

/// The Gaussian probability within one standard deviation.
pub const ONE_SIGMA: f64 = 0.682_689_492_137_085_9;
/// With this many of the rarer outcome, the two methods differ by less than a thousandth of the interval.
const GAUSSIAN_COUNT: f64 = 1e6;
const MAX_NEWTON_STEPS: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// It never covers less than it says. ROOT's TEfficiency has it by default.
    #[default]
    ClopperPearson,
    /// It is shorter, and covers what it says on average.
    Wilson,
}

/// The numbers need not be integers.
#[derive(Clone, Copy, Debug)]
pub struct Proportion {
    pub passed: f64,
    pub total: f64,
}

/// A value and so many of its errors on each side.
pub fn gaussian(value: Count, confidence: f64) -> Interval {
    let reach = normal_quantile(0.5 + 0.5 * confidence) * value.error();
    Interval { low: value.sum - reach, high: value.sum + reach }
}

impl Proportion {
    /// The trials without weights that have the same share and the same variance. There are none if negative weights
    /// put the share outside 0 to 1.
    pub fn of_weights(passed: Count, all: Count) -> Option<Self> {
        let share = passed.sum / all.sum;
        if !((0.0..=1.0).contains(&share) && all.squares > 0.0) {
            return None;
        }
        if passed.is_of_rows() && all.is_of_rows() {
            return Some(Self { passed: passed.sum, total: all.sum });
        }
        let failed_squares = (all.squares - passed.squares).max(0.0);
        let spread = (1.0 - share) * (1.0 - share) * passed.squares + share * share * failed_squares;
        let effective = all.sum * all.sum / all.squares;
        if spread == 0.0 {
            return Some(Self { passed: share * effective, total: effective });
        }
        let total = share * (1.0 - share) * all.sum * all.sum / spread;
        (total > 0.0).then_some(Self { passed: share * total, total })
    }

    /// The central interval.
    pub fn interval(self, method: Method, confidence: f64) -> Interval {
        let Self { passed, total } = self;
        let failed = total - passed;
        if method == Method::Wilson || passed.min(failed) > GAUSSIAN_COUNT {
            return self.wilson(normal_quantile(0.5 + 0.5 * confidence));
        }
        let tail = 0.5 - 0.5 * confidence;
        Interval {
            low: if passed > 0.0 { beta_quantile(tail, passed, failed + 1.0) } else { 0.0 },
            high: if failed > 0.0 { beta_quantile(1.0 - tail, passed + 1.0, failed) } else { 1.0 },
        }
    }

    /// Wilson's score interval of so many standard deviations.
    pub fn wilson(self, sigmas: f64) -> Interval {
        let Self { passed, total } = self;
        let square = sigmas * sigmas;
        let middle = passed + 0.5 * square;
        let spread = sigmas * (passed * (total - passed) / total + 0.25 * square).sqrt();
        Interval {
            low: ((middle - spread) / (total + square)).max(0.0),
            high: ((middle + spread) / (total + square)).min(1.0),
        }
    }
}

/// Where the beta distribution reaches a probability, by Newton's method within a shrinking bracket.
pub fn beta_quantile(probability: f64, a: f64, b: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && (a + b).is_finite()) {
        return f64::NAN;
    }
    let distribution = IncompleteBeta::new(a, b);
    let mean = a / (a + b);
    let start = mean + normal_quantile(probability) * (mean * (1.0 - mean) / (a + b + 1.0)).sqrt();
    let ln_beta = ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b);
    let mut bracket = Interval { low: 0.0, high: 1.0 };
    let mut x = if start > 0.0 && start < 1.0 { start } else { mean };
    for _ in 0..MAX_NEWTON_STEPS {
        let front = exp(a * log(x) + b * log1p(-x) - ln_beta);
        let below = exp(distribution.ln(log(x)));
        if below < probability {
            bracket.low = x
        } else {
            bracket.high = x
        }
        let step = (probability - below) * x * (1.0 - x) / front;
        if step.abs() <= 1e-9 * x.min(1.0 - x) {
            return x + step;
        }
        let next = if x + step > bracket.low && x + step < bracket.high {
            x + step
        } else {
            0.5 * (bracket.low + bracket.high)
        };
        if next <= bracket.low || next >= bracket.high {
            break;
        }
        x = next;
    }
    x
}
