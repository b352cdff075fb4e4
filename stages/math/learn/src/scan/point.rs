//! What a scan reports at one threshold.

use super::tally::{Estimate, Fraction, Sum, Tally};

#[derive(Clone, Debug)]
pub struct Point {
    /// NaN for no cut.
    pub threshold: f64,
    pub signal: Estimate,
    pub background: Estimate,
    pub found: f64,
    pub total: f64,
    pub purity: Fraction,
    pub efficiency: Fraction,
    /// Against that of no cut.
    pub relative_efficiency: Fraction,
    pub rejection: Fraction,
    pub baseline_purity: Fraction,
    pub baseline_efficiency: Fraction,
    /// The ratio of the efficiencies, the difference of the purities, and the ratio of the background rows.
    pub gain: Estimate,
    pub purity_gain: Estimate,
    pub false_ratio: Estimate,
}

impl Point {
    pub(super) fn new(threshold: f64, tally: &Tally) -> Self {
        use Sum::{AllFalse, AllFound, BaselineFalse, BaselineFound, BaselineTrue, False, Found, Total, True};
        let ratio = |part: Sum, whole: &[Sum]| tally.of(&[part]).over(tally.of(whole));
        Self {
            threshold,
            signal: tally.estimate(tally.of(&[True])),
            background: tally.estimate(tally.of(&[False])),
            found: tally.of(&[Found]).0,
            total: tally.of(&[Total]).0,
            purity: tally.fraction(&[True], &[True, False]),
            efficiency: tally.fraction(&[Found], &[Total]),
            relative_efficiency: tally.fraction(&[Found], &[AllFound]),
            rejection: tally.fraction(&[False], &[AllFalse]).complement(),
            baseline_purity: tally.fraction(&[BaselineTrue], &[BaselineTrue, BaselineFalse]),
            baseline_efficiency: tally.fraction(&[BaselineFound], &[Total]),
            gain: tally.ratio(Found, BaselineFound),
            purity_gain: tally
                .estimate(ratio(True, &[True, False]).minus(ratio(BaselineTrue, &[BaselineTrue, BaselineFalse]))),
            false_ratio: tally.ratio(False, BaselineFalse),
        }
    }

    /// S / sqrt(S + B)
    pub fn significance(&self) -> f64 {
        self.signal.value / (self.signal.value + self.background.value.max(0.0)).sqrt()
    }

    /// efficiency / (sigmas / 2 + sqrt(B))
    pub fn punzi(&self, sigmas: f64) -> f64 {
        self.efficiency.value / (0.5 * sigmas + self.background.value.max(0.0).sqrt())
    }
}
