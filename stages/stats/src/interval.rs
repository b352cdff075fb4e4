//! Central intervals of one standard deviation (68.3%) for fractions and counts.

use libm::{exp, log};

use crate::special::{IncompleteBeta, ln_upper_gamma};

/// The Gaussian probability beyond one standard deviation, on one side.
const TAIL: f64 = 0.158_655_253_931_457_07;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    const UNKNOWN: Self = Self { low: 0.0, high: 1.0 };

    /// The interval as one symmetric error.
    pub fn half_width(self) -> f64 {
        0.5 * (self.high - self.low)
    }
}

/// A sum of weights, with the sum of their squares as its variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub sum: f64,
    pub squares: f64,
}

impl Count {
    pub fn unweighted(rows: f64) -> Self {
        Self { sum: rows, squares: rows }
    }

    #[inline]
    pub fn add(&mut self, weight: f64) {
        self.sum += weight;
        self.squares += weight * weight;
    }

    /// The number of unweighted rows that has the same relative error.
    pub fn effective(self) -> f64 {
        if self.squares > 0.0 { self.sum * self.sum / self.squares } else { 0.0 }
    }
}

/// Wilson's score interval for `passed` of `total`, which need not be whole. It is a closed form.
pub fn wilson(passed: f64, total: f64) -> Interval {
    if !(total > 0.0) {
        return Interval::UNKNOWN;
    }
    let passed = passed.clamp(0.0, total);
    let spread = (passed * (total - passed) / total + 0.25).sqrt();
    Interval { low: (passed + 0.5 - spread) / (total + 1.0), high: (passed + 0.5 + spread) / (total + 1.0) }
}

/// The interval of Clopper and Pearson, which never undercovers. The counts need not be whole.
pub fn clopper_pearson(passed: f64, total: f64) -> Interval {
    if !(total > 0.0) {
        return Interval::UNKNOWN;
    }
    let lower_limit = |passed: f64| {
        let beta = IncompleteBeta::new(passed, total - passed + 1.0);
        if passed > 0.0 { bisect(0.0, passed / total, |x| exp(beta.ln(log(x))) < TAIL) } else { 0.0 }
    };
    let passed = passed.clamp(0.0, total);
    Interval { low: lower_limit(passed), high: 1.0 - lower_limit(total - passed) }
}

/// The interval for `passed / (passed + failed)` with weighted rows. With equal weights it is [`wilson`].
///
/// It is Wilson's interval at the number of rows that gives the propagated variance,
/// ((1 - f)^2 passed.squares + f^2 failed.squares) / total^2. Negative weights can put the fraction outside 0 to 1,
/// and the interval is then the Gaussian one.
pub fn weighted_fraction(passed: Count, failed: Count) -> Interval {
    let total = Count { sum: passed.sum + failed.sum, squares: passed.squares + failed.squares };
    if total.sum == 0.0 {
        return Interval::UNKNOWN;
    }
    let (fraction, rest) = (passed.sum / total.sum, failed.sum / total.sum);
    let variance = (rest * rest * passed.squares + fraction * fraction * failed.squares) / (total.sum * total.sum);
    if variance > 0.0 && !(fraction * rest > 0.0) {
        return Interval { low: fraction - variance.sqrt(), high: fraction + variance.sqrt() };
    }
    let rows = if variance > 0.0 { fraction * rest / variance } else { total.effective() };
    wilson(fraction * rows, rows)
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
        assert_is(clopper_pearson(0.0, 10.0), 0.0, 0.1681491861379764);
        assert_is(clopper_pearson(3.0, 10.0), 0.1416719011071802, 0.5082624819902524);
        assert_is(clopper_pearson(10.0, 10.0), 0.8318508138620236, 1.0);
        assert_is(clopper_pearson(2.5, 7.25), 0.1471949884642231, 0.5961163913534336);
        assert_is(clopper_pearson(4e6, 1e7), 0.3998450406769144, 0.40015497932953936);
        assert_is(poisson(0.0), 0.0, -log(TAIL));
        assert_is(poisson(1.0), 0.17275377902344996, 3.299526559115855);
        assert_is(poisson(100.0), 90.0167451771134, 111.03336094114967);
    }

    #[test]
    fn equal_weights_give_the_unweighted_interval() {
        let weighted = |rows: f64| Count { sum: 0.3 * rows, squares: 0.09 * rows };
        for passed in [0.0, 3.0, 10.0] {
            let Interval { low, high } = wilson(passed, 10.0);
            assert_is(weighted_fraction(weighted(passed), weighted(10.0 - passed)), low, high);
        }
    }

    #[test]
    fn unequal_weights_give_the_propagated_error() {
        let interval = weighted_fraction(Count { sum: 2e6, squares: 8e6 }, Count::unweighted(6e6));
        let propagated = (0.75 * 0.75 * 8e6 + 0.25 * 0.25 * 6e6_f64).sqrt() / 8e6;
        assert!((interval.half_width() / propagated - 1.0).abs() < 1e-5);
    }
}
