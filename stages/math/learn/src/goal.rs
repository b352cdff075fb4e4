//! What a selection should achieve, as one merit that both a scan and the search for cuts maximise.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A fraction that misses its target by rounding alone meets it.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Goal {
    /// The highest efficiency with at least this purity.
    Purity(f64),
    /// The highest efficiency with at most this ghost rate, which is 1 - purity.
    GhostRate(f64),
    /// The highest efficiency that removes at least this fraction of the background rows.
    Rejection(f64),
    /// The fewest background rows with at least this efficiency.
    Efficiency(f64),
    /// The fewest background rows with at least this fraction of the efficiency that no cut has.
    RelativeEfficiency(f64),
    /// The highest S / sqrt(S + B).
    Significance,
    /// The highest efficiency / (a / 2 + sqrt(B)), for a search at this many standard deviations a.
    Punzi(f64),
    /// This threshold, usually one that a scan of another sample chose. Not for `optimise_cuts`.
    Threshold(f64),
    /// The `purity`, `efficiency` or `rejection` that the scan's `baseline` has. The errors then include that of this
    /// matching. Not for `optimise_cuts`.
    Baseline(Matched),
}

/// What a working point shares with the baseline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Matched {
    Purity,
    Efficiency,
    RelativeEfficiency,
    Rejection,
}

/// Summed weights.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Yields {
    pub signal: f64,
    pub background: f64,
    /// The distinct particles among the signal.
    pub found: f64,
}

impl Goal {
    /// NaN comes from a stage that had no answer. It is no mistake, and nothing meets it.
    pub fn check(self) -> Result<(), String> {
        match self {
            Self::Purity(x)
            | Self::GhostRate(x)
            | Self::Rejection(x)
            | Self::Efficiency(x)
            | Self::RelativeEfficiency(x)
                if !(0.0..=1.0).contains(&x) && !x.is_nan() =>
            {
                Err(format!("the goal is {x}, but must be a fraction between 0 and 1"))
            }
            Self::Punzi(sigmas) if !(sigmas > 0.0) => Err("`punzi` is a number of standard deviations above 0".into()),
            _ => Ok(()),
        }
    }

    /// Positive if `passed` meets the goal, and then proportional to what the goal maximises. Otherwise it lies
    /// between -1 and 0, the higher the nearer. `all` is with no cut, and `total` is the efficiency's denominator.
    #[inline]
    pub(crate) fn merit(self, passed: Yields, all: Yields, total: f64) -> f64 {
        let signal = passed.signal;
        let background = passed.background.max(0.0);
        if !(signal > 0.0) {
            return -1.0;
        }
        let given = |value: f64, reached: f64, wanted: f64| {
            if reached >= wanted * (1.0 - ROUNDING) { value } else { (reached / wanted - 1.0).max(-1.0) }
        };
        let scarcity = || 1.0 / (background + ROUNDING * all.background.abs() + f64::MIN_POSITIVE);
        match self {
            Self::Purity(purity) => given(passed.found, signal, purity * (signal + background)),
            Self::GhostRate(rate) => given(passed.found, signal, (1.0 - rate) * (signal + background)),
            Self::Rejection(rejection) => given(passed.found, all.background - background, rejection * all.background),
            Self::Efficiency(efficiency) => given(scarcity(), passed.found, efficiency * total),
            Self::RelativeEfficiency(efficiency) => given(scarcity(), passed.found, efficiency * all.found),
            Self::Significance => signal / (signal + background).sqrt(),
            Self::Punzi(sigmas) => passed.found / (0.5 * sigmas + background.sqrt()),
            Self::Threshold(_) | Self::Baseline(_) => -1.0,
        }
    }
}
