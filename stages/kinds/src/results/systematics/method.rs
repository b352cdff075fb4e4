//! How the shifts of a source's variations become one error, and Barlow's test of a shift.

use cutflow_api::prelude::*;
use cutflow_table::errors::Extent;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The largest shift up and the largest down. A lone variation counts to both sides.
    Envelope,
    /// The largest shift, to both sides.
    Largest,
    /// The root mean square of the shifts, which is their spread and their mean in quadrature.
    Rms,
    /// The standard deviation of the variations about their own mean.
    Replicas,
    /// The shifts in quadrature, as for the eigenvectors of a symmetric Hessian.
    Independent,
    /// The whole range of the variations and the nominal value, over the square root of 12.
    Uniform,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Envelope => "envelope",
            Self::Largest => "largest",
            Self::Rms => "rms",
            Self::Replicas => "replicas",
            Self::Independent => "independent",
            Self::Uniform => "uniform",
        }
    }

    /// `None` if the shifts are too few.
    pub fn error(self, shifts: &[f64]) -> Option<Extent> {
        let count = shifts.len() as f64;
        let lowest = shifts.iter().copied().reduce(f64::min)?;
        let highest = shifts.iter().copied().reduce(f64::max)?;
        let reach = Extent::of_shifts(lowest, highest);
        let squares_about = |centre: f64| shifts.iter().map(|shift| (shift - centre) * (shift - centre)).sum::<f64>();
        Some(Extent::symmetric(match self {
            Self::Envelope if shifts.len() > 1 => return Some(reach),
            Self::Envelope | Self::Largest => reach.larger(),
            Self::Rms => (squares_about(0.0) / count).sqrt(),
            Self::Replicas if shifts.len() < 2 => return None,
            Self::Replicas => (squares_about(shifts.iter().sum::<f64>() / count) / (count - 1.0)).sqrt(),
            Self::Independent => squares_about(0.0).sqrt(),
            Self::Uniform => (reach.up + reach.down) / 12f64.sqrt(),
        }))
    }
}

/// One variation's result less the nominal one. What is not known is NaN.
#[derive(Clone, Copy)]
pub struct Shift {
    pub size: f64,
    pub error: f64,
}

impl Shift {
    /// If one sample holds the other, the variance of the difference is the difference of the variances. See R. Barlow,
    /// "Systematic errors: facts and fictions", hep-ex/0207026.
    pub fn between([nominal, nominal_error]: [f64; 2], [varied, varied_error]: [f64; 2]) -> Self {
        let variance = (varied_error - nominal_error) * (varied_error + nominal_error);
        Self { size: varied - nominal, error: variance.abs().sqrt() }
    }

    /// It is infinite for a shift that chance cannot have made.
    pub fn significance(self) -> f64 {
        if self.size == 0.0 { 0.0 } else { self.size.abs() / self.error }
    }

    /// A shift that cannot be tested is kept.
    pub fn is_counted(self, barlow: f64) -> bool {
        !(self.significance() < barlow)
    }
}
