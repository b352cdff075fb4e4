//! Central intervals of one standard deviation (68.3%) for fractions and counts.

use std::sync::OnceLock;

pub use cutflow_histogram::Count;
use libm::exp;

use crate::binomial::Proportion;
use cutflow_numeric::tails::ln_upper_gamma;

/// The Gaussian probability beyond one standard deviation, on one side.
const TAIL: f64 = 0.158_655_253_931_457_07;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// Wilson's score interval for `passed` of `total`, which need not be integers. It is a closed form.
pub fn wilson(passed: f64, total: f64) -> Interval {
    if !(total > 0.0) {
        return Interval { low: 0.0, high: 1.0 };
    }
    Proportion { passed: passed.clamp(0.0, total), total }.wilson(1.0)
}

/// The error of the share of `all` that `passed`, which is never 0.
///
/// It is the binomial error, with weights. Where all or none pass, that vanishes, and the length of Wilson's interval
/// for the effective number of rows stands in for it.
pub fn efficiency_error(passed: Count, all: Count) -> f64 {
    let efficiency = passed.sum / all.sum;
    let failed_squares = (all.squares - passed.squares).max(0.0);
    let variance = (1.0 - efficiency) * (1.0 - efficiency) * passed.squares + efficiency * efficiency * failed_squares;
    if variance != 0.0 {
        return variance.sqrt() / all.sum.abs();
    }
    let interval = wilson(0.0, all.sum * all.sum / all.squares);
    interval.high - interval.low
}

/// Garwood's interval for the mean of a Poisson count.
pub fn poisson(count: f64) -> Interval {
    let reach = 2.0 * count.sqrt() + 3.0;
    let low = if count > 0.0 { bisect(0.0, count, |x| exp(ln_upper_gamma(count, x)) > 1.0 - TAIL) } else { 0.0 };
    Interval { low, high: bisect(count, count + reach, |x| exp(ln_upper_gamma(count + 1.0, x)) > TAIL) }
}

/// As [`poisson`] of an integer, quickly enough for every bin of a figure.
pub fn garwood(rows: f64) -> Interval {
    /// From here on the interval is its asymptotic form to a thousandth of its length.
    const LARGE: usize = 30;
    static SMALL: [OnceLock<Interval>; LARGE] = [const { OnceLock::new() }; LARGE];
    if (0.0..LARGE as f64).contains(&rows) {
        return *SMALL[rows as usize].get_or_init(|| poisson(rows.floor()));
    }
    Interval { low: rows - (rows - 1.0 / 3.0).sqrt(), high: rows + 1.0 + (rows + 2.0 / 3.0).sqrt() }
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

    #[test]
    fn the_error_bar_of_a_large_count_is_still_garwoods() {
        let ours = garwood(30.0);
        let exact = poisson(30.0);
        assert!((ours.low - exact.low).abs().max((ours.high - exact.high).abs()) < 1e-3 * (exact.high - exact.low));
    }

    #[test]
    fn an_efficiency_of_all_or_none_has_an_error() {
        let error = |passed| efficiency_error(Count::of_rows(passed), Count::of_rows(10.0));
        assert_eq!([error(0.0), error(10.0)], [1.0 / 11.0; 2]);
        assert!((error(3.0) - 0.021f64.sqrt()).abs() < 1e-15);
    }
}
