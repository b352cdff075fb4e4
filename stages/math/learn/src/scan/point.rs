//! What a scan reports at one threshold.

use super::tally::{Estimate, Fraction, Tally, Term};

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
        use Term::{
            AllBackground, AllFound, Background, BaselineBackground, BaselineFound, BaselineSignal, Found, Signal,
            Total,
        };
        let ratio = |part: Term, whole: &[Term]| tally.of(&[part]).over(tally.of(whole));
        Self {
            threshold,
            signal: tally.estimate(tally.of(&[Signal])),
            background: tally.estimate(tally.of(&[Background])),
            found: tally.of(&[Found]).value,
            total: tally.of(&[Total]).value,
            purity: tally.fraction(&[Signal], &[Signal, Background]),
            efficiency: tally.fraction(&[Found], &[Total]),
            relative_efficiency: tally.fraction(&[Found], &[AllFound]),
            rejection: tally.fraction(&[Background], &[AllBackground]).complement(),
            baseline_purity: tally.fraction(&[BaselineSignal], &[BaselineSignal, BaselineBackground]),
            baseline_efficiency: tally.fraction(&[BaselineFound], &[Total]),
            gain: tally.ratio(Found, BaselineFound),
            purity_gain: tally.estimate(
                ratio(Signal, &[Signal, Background])
                    .minus(ratio(BaselineSignal, &[BaselineSignal, BaselineBackground])),
            ),
            false_ratio: tally.ratio(Background, BaselineBackground),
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
