//! Central intervals of one standard deviation (68.3%) for fractions and counts.

use libm::exp;

use crate::special::ln_upper_gamma;

/// The Gaussian probability beyond one standard deviation, on one side.
const TAIL: f64 = 0.158_655_253_931_457_07;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// A sum of weights, with the sum of their squares as its variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub sum: f64,
    pub squares: f64,
}

impl Count {
    #[inline]
    pub fn add(&mut self, weight: f64) {
        self.sum += weight;
        self.squares += weight * weight;
    }
}

impl std::ops::AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        (self.sum, self.squares) = (self.sum + other.sum, self.squares + other.squares);
    }
}

/// Wilson's score interval for `passed` of `total`, which need not be whole. It is a closed form.
pub fn wilson(passed: f64, total: f64) -> Interval {
    if !(total > 0.0) {
        return Interval { low: 0.0, high: 1.0 };
    }
    let passed = passed.clamp(0.0, total);
    let spread = (passed * (total - passed) / total + 0.25).sqrt();
    Interval { low: (passed + 0.5 - spread) / (total + 1.0), high: (passed + 0.5 + spread) / (total + 1.0) }
}

/// Garwood's interval for the mean of a Poisson count.
pub fn poisson(count: f64) -> Interval {
    let reach = 2.0 * count.sqrt() + 3.0;
    let low = if count > 0.0 { bisect(0.0, count, |x| exp(ln_upper_gamma(count, x)) > 1.0 - TAIL) } else { 0.0 };
    Interval { low, high: bisect(count, count + reach, |x| exp(ln_upper_gamma(count + 1.0, x)) > TAIL) }
}

/// Where `is_below` stops holding, to 12 digits.
fn bisect(mut low: f64, mut high: f64, is_below: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..42 {
        let middle = 0.5 * (low + high);
        if is_below(middle) { low = middle } else { high = middle }
    }
    0.5 * (low + high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_is(ours: Interval, low: f64, high: f64) {
        assert!((ours.low - low).abs() + (ours.high - high).abs() < 1e-9 * high, "{ours:?} against {low} to {high}");
    }

    #[test]
    fn intervals_agree_with_scipy() {
        assert_is(wilson(3.0, 10.0), 0.17882082075676461, 0.4575428156068717);
        assert_is(poisson(0.0), 0.0, -libm::log(TAIL));
        assert_is(poisson(1.0), 0.17275377902344996, 3.299526559115855);
        assert_is(poisson(100.0), 90.0167451771134, 111.03336094114967);
    }
}
