//! Sums of weights with their covariance, and the errors of ratios among them.
//!
//! Rows come in independent units: events, particles with their clones, or single rows. The covariance of two sums is
//! the sum over units of the product of the unit's shares. Every error follows from it, paired ones included.

use std::array::from_fn;

use cutflow_stats::interval::wilson;

use super::matching::Matching;

/// A fraction this near to 0 or 1 is that, up to the rounding of its sums.
const ROUNDING: f64 = 1e-12;
/// A propagated error that is less than this share of the binomial one is 0, up to the rounding of its variance.
const VANISHING: f64 = 1e-6;

/// Names one of the sums of weights that a tally keeps.
#[derive(Clone, Copy)]
pub enum Term {
    Signal,
    Background,
    Found,
    /// The efficiency's denominator.
    Total,
    /// With no cut.
    AllBackground,
    AllFound,
    BaselineSignal,
    BaselineBackground,
    BaselineFound,
}

const SUMS: usize = Term::BaselineFound as usize + 1;

/// What one unit has added to each sum.
pub type Shares = [f64; SUMS];

#[derive(Clone, Default)]
pub struct Tally {
    sums: Shares,
    squares: Shares,
    /// Each addition times what its unit held before. With the transpose and the squares, this is the covariance.
    products: [Shares; SUMS],
    /// Absent if the threshold is taken as fixed.
    pub matching: Option<Box<Matching>>,
}

/// NaN where there is no answer.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// With its Wilson interval of one standard deviation.
#[derive(Clone, Copy, Debug)]
pub struct Fraction {
    pub value: f64,
    pub error: f64,
    pub low: f64,
    pub high: f64,
}

impl Fraction {
    /// From the propagated error of a fraction of so many independent `units`.
    ///
    /// The interval is that of the number of plain rows with the same error. The error vanishes at 0 and 1, where the
    /// interval's length stands in for it, and if every unit has the same fraction, where the binomial error does.
    pub fn new(Estimate { value, mut error }: Estimate, units: f64) -> Self {
        if let Some(value) = [0.0, 1.0].into_iter().find(|edge| (value - edge).abs() < ROUNDING) {
            let interval = wilson(value * units, units);
            return Self { value, error: interval.high - interval.low, low: interval.low, high: interval.high };
        }
        let binomial = ((value * (1.0 - value)).abs() / units).sqrt();
        if error < VANISHING * binomial {
            error = binomial;
        }
        let rows = value * (1.0 - value) / (error * error);
        if !(rows > 0.0 && rows.is_finite()) {
            return Self { value, error, low: value - error, high: value + error };
        }
        let interval = wilson(value * rows, rows);
        Self { value, error, low: interval.low, high: interval.high }
    }

    pub fn estimate(self) -> Estimate {
        Estimate { value: self.value, error: self.error }
    }

    pub fn complement(self) -> Self {
        Self { value: 1.0 - self.value, error: self.error, low: 1.0 - self.high, high: 1.0 - self.low }
    }
}

/// A function of the sums.
#[derive(Clone, Copy)]
pub struct Derived {
    pub value: f64,
    /// Its derivative by each sum.
    gradient: Shares,
}

impl Derived {
    pub fn constant(value: f64) -> Self {
        Self { value, gradient: [0.0; SUMS] }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { value: self.value - other.value, gradient: from_fn(|i| self.gradient[i] - other.gradient[i]) }
    }

    /// The same value, with `factor` times the derivatives of `other` taken from its own.
    pub fn varying_less(self, other: Self, factor: f64) -> Self {
        Self { value: self.value, gradient: from_fn(|i| self.gradient[i] - factor * other.gradient[i]) }
    }

    /// Its change, to first order, when the sums change by `direction`.
    pub fn along(self, direction: &Shares) -> f64 {
        self.gradient.iter().zip(direction).map(|(derivative, change)| derivative * change).sum()
    }

    pub fn over(self, other: Self) -> Self {
        let ratio = if other.value == 0.0 { f64::NAN } else { self.value / other.value };
        Self { value: ratio, gradient: from_fn(|i| (self.gradient[i] - ratio * other.gradient[i]) / other.value) }
    }
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, unit: &mut Shares, sum: Term, weight: f64) {
        let i = sum as usize;
        self.products[i] = from_fn(|j| self.products[i][j] + weight * unit[j]);
        self.squares[i] += weight * weight;
        self.sums[i] += weight;
        // All shares are written, as the next read of them all would have to wait for a lone one.
        *unit = from_fn(|j| unit[j] + if j == i { weight } else { 0.0 });
    }

    /// Sets a sum to which independent rows add their weights, from its `moments`. `earlier` gives the sums that they
    /// added to before, each with the squared weights of the rows that are in both.
    pub fn set(&mut self, sum: Term, moments: [f64; 2], earlier: impl Iterator<Item = (Term, f64)>) {
        [self.sums[sum as usize], self.squares[sum as usize]] = moments;
        for (other, squares) in earlier {
            self.products[sum as usize][other as usize] = squares;
        }
    }

    pub fn of(&self, sums: &[Term]) -> Derived {
        let mut derived = Derived::constant(0.0);
        for &sum in sums {
            derived.value += self.sums[sum as usize];
            derived.gradient[sum as usize] = 1.0;
        }
        derived
    }

    pub fn estimate(&self, quantity: Derived) -> Estimate {
        self.at_fixed_threshold(self.matching.as_ref().map_or(quantity, |matching| matching.follow(quantity)))
    }

    fn at_fixed_threshold(&self, Derived { value, gradient }: Derived) -> Estimate {
        let mut variance = 0.0;
        for i in 0..SUMS {
            let across: f64 =
                self.products[i].iter().zip(gradient).map(|(product, derivative)| product * derivative).sum();
            variance += gradient[i] * (2.0 * across + gradient[i] * self.squares[i]);
        }
        Estimate { value, error: if value.is_nan() { f64::NAN } else { variance.max(0.0).sqrt() } }
    }

    pub fn fraction(&self, part: &[Term], whole: &[Term]) -> Fraction {
        let propagated = self.estimate(self.of(part).over(self.of(whole)));
        let whole = self.at_fixed_threshold(self.of(whole));
        Fraction::new(propagated, whole.value * whole.value / (whole.error * whole.error))
    }

    /// Of two sums that need not lie within each other. A ratio of 0 has the error of a fraction of 0.
    pub fn ratio(&self, numerator: Term, denominator: Term) -> Estimate {
        let ratio = self.estimate(self.of(&[numerator]).over(self.of(&[denominator])));
        if ratio.value == 0.0 { self.fraction(&[numerator], &[denominator]).estimate() } else { ratio }
    }
}
