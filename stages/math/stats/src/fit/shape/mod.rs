//! The shapes in one observable: their parameters, and where they bend.
//!
//! No shape has a formula for its integral. Each says where its knots lie, and is integrated between them by the same
//! kernel that serves the rows, so the norm, the bins and the gaps all come with their exact gradients.

mod faddeeva;
mod kernels;
mod knots;

use std::sync::Arc;

use cutflow_histogram::Bins;

#[derive(Clone, Debug)]
pub enum Shape {
    Gaussian,
    DoubleGaussian,
    CrystalBall,
    DoubleCrystalBall,
    Voigtian,
    BreitWigner,
    RelativisticBreitWigner,
    Johnson,
    Argus,
    Dstar,
    /// Polynomials of this degree, which is at most [`MAX_DEGREE`].
    Legendre(usize),
    Chebyshev(usize),
    Bernstein(usize),
    Exponential,
    Decay,
    Template(Arc<Template>),
}

pub const MAX_DEGREE: usize = 10;

/// A density that is constant within each bin, and zero outside them.
#[derive(Debug)]
pub struct Template {
    bins: Bins,
    /// The last one is for values in no bin.
    heights: Vec<f64>,
}

impl Template {
    pub fn new(bins: Bins, contents: impl Iterator<Item = f64>) -> Self {
        let heights = contents.zip(bins.spans()).map(|(content, [low, high])| content / (high - low));
        Self { heights: heights.chain([0.0]).collect(), bins }
    }
}

/// What a parameter does, which gives it its unit and its scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// Where a peak is.
    Position,
    /// A peak's width that must not collapse onto a few rows.
    Width,
    /// Any other positive length.
    Length,
    /// A length of either sign.
    Shift,
    /// Where a shape begins, and where it ends.
    Threshold,
    Endpoint,
    /// One over a length.
    Rate,
    /// That of a tail. It is fitted as 1/n, in which the likelihood is far nearer to a parabola.
    Exponent,
    /// A number near one.
    Number,
    /// A number of any size.
    Coefficient,
}

/// The values of a parameter with which its shape has a meaning. A fit keeps to narrower bounds.
#[derive(Clone, Copy, Debug)]
pub enum Domain {
    Any,
    Positive,
    NotNegative,
    /// From 0 to 1.
    Fraction,
}

/// A shape's parameter. Lengths are in units of the range, and places count from its lower end.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub name: &'static str,
    pub meaning: Meaning,
    pub domain: Domain,
    bounds: [f64; 2],
    start: f64,
    is_usually_fixed: bool,
}

const fn slot(name: &'static str, meaning: Meaning, bounds: [f64; 2], start: f64) -> Slot {
    let domain = if bounds[0] > 0.0 { Domain::Positive } else { Domain::Any };
    Slot { name, meaning, domain, bounds, start, is_usually_fixed: false }
}

impl Slot {
    const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    const fn within(self, domain: Domain) -> Self {
        Self { domain, ..self }
    }

    const fn fixed(self) -> Self {
        Self { is_usually_fixed: true, ..self }
    }

    /// Whether it has the unit of its observable.
    pub fn is_length(&self) -> bool {
        !matches!(self.meaning, Meaning::Rate | Meaning::Exponent | Meaning::Number | Meaning::Coefficient)
    }

    /// Whether the shape has a meaning with this value.
    pub fn allows(&self, value: f64) -> bool {
        match self.domain {
            Domain::Any => !value.is_nan(),
            Domain::Positive => value > 0.0,
            Domain::NotNegative => value >= 0.0,
            Domain::Fraction => (0.0..=1.0).contains(&value),
        }
    }

    fn in_units(&self, value: f64, [low, high]: [f64; 2]) -> f64 {
        match self.meaning {
            Meaning::Position | Meaning::Threshold | Meaning::Endpoint => low + value * (high - low),
            Meaning::Width | Meaning::Length | Meaning::Shift => value * (high - low),
            Meaning::Rate => value / (high - low),
            Meaning::Exponent | Meaning::Number | Meaning::Coefficient => value,
        }
    }

    pub fn bounds(&self, range: [f64; 2]) -> [f64; 2] {
        self.bounds.map(|bound| self.in_units(bound, range))
    }

    pub fn start(&self, range: [f64; 2]) -> f64 {
        self.in_units(self.start, range)
    }

    /// The value that it keeps unless the user says something of it.
    pub fn usual_value(&self) -> Option<f64> {
        self.is_usually_fixed.then_some(if self.is_length() { 0.0 } else { self.start })
    }
}

const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
const MEAN: Slot = slot("mean", Meaning::Position, [0.0, 1.0], 0.5);
const SIGMA: Slot = slot("sigma", Meaning::Width, [5e-6, 1.0], 0.03);
const ALPHA: Slot = slot("alpha", Meaning::Number, [0.05, 8.0], 1.5);
const N: Slot = slot("n", Meaning::Exponent, [0.2, 1000.0], 4.0);
const TAILED: [Slot; 6] = [MEAN, SIGMA, ALPHA, N, ALPHA.named("alpha_high"), N.named("n_high")];
const DOUBLE: [Slot; 4] = [
    MEAN,
    SIGMA,
    SIGMA.named("sigma_wide"),
    slot("fraction", Meaning::Number, [0.0, 1.0], 0.7).within(Domain::Fraction),
];
const VOIGTIAN: [Slot; 3] =
    [MEAN, slot("sigma", Meaning::Length, [1e-4, 1.0], 0.03), slot("width", Meaning::Length, [5e-6, 2.0], 0.03)];
const BREIT_WIGNER: [Slot; 2] = [MEAN, slot("width", Meaning::Width, [5e-6, 2.0], 0.06)];
const JOHNSON: [Slot; 4] = [
    MEAN.named("mu"),
    slot("lambda", Meaning::Length, [5e-6, 10.0], 0.05),
    slot("gamma", Meaning::Number, [-10.0, 10.0], 0.0),
    slot("delta", Meaning::Number, [0.1, 20.0], 2.0),
];
const ARGUS: [Slot; 3] = [
    slot("end", Meaning::Endpoint, [0.0, 2.0], 1.0),
    slot("c", Meaning::Coefficient, ANY, 0.0),
    slot("power", Meaning::Number, [0.05, 10.0], 0.5).within(Domain::NotNegative).fixed(),
];
const DSTAR: [Slot; 4] = [
    slot("threshold", Meaning::Threshold, [-1.0, 1.0], 0.0),
    slot("c", Meaning::Length, [1e-3, 100.0], 0.3),
    slot("a", Meaning::Coefficient, ANY, 0.0),
    slot("b", Meaning::Coefficient, ANY, 0.0),
];
const EXPONENTIAL: [Slot; 1] = [slot("slope", Meaning::Rate, [-400.0, 400.0], 0.0)];
const DECAY: [Slot; 3] = [
    slot("lifetime", Meaning::Length, [1e-5, 1e3], 0.2),
    slot("resolution", Meaning::Length, [1e-6, 1.0], 0.01).within(Domain::NotNegative).fixed(),
    slot("bias", Meaning::Shift, [-1.0, 1.0], 0.0).fixed(),
];
const SIGNED: [Slot; MAX_DEGREE] = coefficients([-10.0, 10.0], 0.0);
const BERNSTEIN: [Slot; MAX_DEGREE] = coefficients([0.0, 1e4], 1.0);

const fn coefficients(bounds: [f64; 2], start: f64) -> [Slot; MAX_DEGREE] {
    const NAMES: [&str; MAX_DEGREE] = ["c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9", "c10"];
    let mut slots = [slot("", Meaning::Number, bounds, start); MAX_DEGREE];
    let mut i = 0;
    while i < MAX_DEGREE {
        slots[i].name = NAMES[i];
        i += 1;
    }
    slots
}

impl Shape {
    pub const FLAT: Self = Self::Legendre(0);

    pub fn slots(&self) -> &'static [Slot] {
        match *self {
            Self::Gaussian => &TAILED[..2],
            Self::DoubleGaussian => &DOUBLE,
            Self::CrystalBall => &TAILED[..4],
            Self::DoubleCrystalBall => &TAILED,
            Self::Voigtian => &VOIGTIAN,
            Self::BreitWigner | Self::RelativisticBreitWigner => &BREIT_WIGNER,
            Self::Johnson => &JOHNSON,
            Self::Argus => &ARGUS,
            Self::Dstar => &DSTAR,
            Self::Legendre(degree) | Self::Chebyshev(degree) => &SIGNED[..degree],
            Self::Bernstein(degree) => &BERNSTEIN[..degree],
            Self::Exponential => &EXPONENTIAL,
            Self::Decay => &DECAY,
            Self::Template(_) => &[],
        }
    }

    /// A peak's first parameter is its position, and those that [`Self::widths_for`] gives follow it.
    pub fn is_peak(&self) -> bool {
        !self.widths_for(1.0).is_empty()
    }

    /// The widths with which a peak looks like a Gaussian of this sigma, when its other parameters are at their start.
    pub(super) fn widths_for(&self, sigma: f64) -> Vec<f64> {
        match self {
            Self::Gaussian | Self::CrystalBall | Self::DoubleCrystalBall => vec![sigma],
            Self::DoubleGaussian => vec![0.8 * sigma, 2.0 * sigma],
            Self::Voigtian => vec![0.7 * sigma, 0.8 * sigma],
            Self::BreitWigner | Self::RelativisticBreitWigner => vec![2.0 * sigma],
            Self::Johnson => vec![2.0 * sigma],
            _ => Vec::new(),
        }
    }

    /// About the sigma of a peak's core.
    pub fn core_width(&self, p: &[f64]) -> Option<f64> {
        match self {
            Self::Gaussian | Self::DoubleGaussian | Self::CrystalBall | Self::DoubleCrystalBall => Some(p[1]),
            Self::Voigtian => Some(p[1] + 0.4 * p[2]),
            Self::BreitWigner | Self::RelativisticBreitWigner => Some(0.5 * p[1]),
            Self::Johnson => Some(p[1] / p[3].max(1.0)),
            _ => None,
        }
    }

    /// The change in a parameter that changes the shape by about its own size. A coefficient's must be measured.
    pub(super) fn scale(&self, p: &[f64], index: usize, [low, high]: [f64; 2]) -> Option<f64> {
        let size = p[index].abs();
        Some(match (self, self.slots()[index].meaning) {
            (_, Meaning::Coefficient) => return None,
            (Self::Voigtian, _) | (_, Meaning::Position) => return self.core_width(p),
            (_, Meaning::Width | Meaning::Length | Meaning::Exponent) if size > 0.0 => size,
            (_, Meaning::Width | Meaning::Length | Meaning::Exponent) => 0.01 * (high - low),
            (_, Meaning::Shift) => p[1].max(0.1 * p[0]),
            (_, Meaning::Threshold | Meaning::Endpoint) => 0.05 * (high - low),
            (_, Meaning::Rate) => size.max(3.0 / (high - low)),
            (_, Meaning::Number) => size.max(1.0),
        })
    }

    pub(super) fn allows(&self, p: &[f64]) -> bool {
        self.slots().iter().zip(p).all(|(slot, &value)| slot.allows(value))
    }

    /// False if it is sure to be nowhere negative in the range.
    pub(super) fn may_be_negative(&self, p: &[f64]) -> bool {
        match self {
            Self::Legendre(degree) | Self::Chebyshev(degree) => p[..*degree].iter().map(|c| c.abs()).sum::<f64>() > 1.0,
            Self::Bernstein(degree) => p[..*degree].iter().any(|&c| c < 0.0),
            Self::Dstar => p[3] < 0.0,
            Self::Template(template) => template.heights.iter().any(|&height| height < 0.0),
            _ => false,
        }
    }
}
