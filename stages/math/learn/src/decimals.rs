//! Thresholds as the decimals that a person would write.

/// The shortest decimal well inside the gap between the last value that passes and the first that fails, so that
/// `>` and `>=` select the same rows.
pub(crate) fn threshold_between(failing: f64, passing: f64) -> f64 {
    let low = if failing.is_finite() { failing } else { passing.min(f64::MAX) - passing.abs().clamp(1e-3, 1e300) };
    let high = if passing.is_finite() { passing } else { low + low.abs().clamp(1e-3, 1e300) };
    let middle = 0.5 * low + 0.5 * high;
    let quarter = 0.25 * high - 0.25 * low;
    let candidates = std::iter::once(0.0).chain((1..=17).map(|digits| rounded(middle, digits)));
    candidates.into_iter().find(|&x| (x - middle).abs() <= quarter && failing < x && x < passing).unwrap_or(passing)
}

/// To significant decimal digits.
pub(crate) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// `from`, `from + step` and so on up to `to`.
pub fn evenly_spaced(from: f64, to: f64, step: f64) -> impl Iterator<Item = f64> {
    const DIGITS: usize = 12;
    let steps = rounded((to - from) / step, DIGITS).floor() as usize;
    let tidy = move |value: f64| if value.abs() < 1e-9 * step { 0.0 } else { rounded(value, DIGITS) };
    (0..=steps).map(move |i| tidy(from + i as f64 * step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_plain_decimals() {
        assert_eq!(evenly_spaced(-0.3, 0.3, 0.1).collect::<Vec<_>>(), [-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3]);
    }

    #[test]
    fn thresholds_are_short_and_strictly_inside_their_gap() {
        assert_eq!(threshold_between(0.4871, 0.5212), 0.5);
        assert_eq!(threshold_between(3.0, 4.0), 3.5);
        assert_eq!(threshold_between(1.0, 1f64.next_up()), 1f64.next_up());
        assert!(threshold_between(f64::NEG_INFINITY, 0.0) < 0.0);
        assert!(threshold_between(2.0, f64::INFINITY).is_finite());
    }
}
