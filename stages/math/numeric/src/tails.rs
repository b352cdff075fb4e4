//! Tail probabilities, in log space where they can underflow. An argument outside a function's domain gives NaN.

use std::f64::consts::{PI, SQRT_2, TAU};

use libm::{erfc, exp, log, log1p};

use crate::{Real, Simd};

/// A series or a continued fraction stops when a step changes it by less than this.
const CONVERGED: f64 = 4.0 * f64::EPSILON;
/// They take about the square root of the shape parameter in steps, so this serves shapes up to 1e10.
const MAX_STEPS: u32 = 1_000_000;

pub fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

fn ln_beta(a: f64, b: f64) -> f64 {
    ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b)
}

/// ln Q(a, x), the regularised upper incomplete gamma function (DLMF 8.7.1 and 8.9.2).
pub fn ln_upper_gamma(a: f64, x: f64) -> f64 {
    if !(a > 0.0 && a.is_finite() && x >= 0.0) {
        return f64::NAN;
    }
    if x == 0.0 || x == f64::INFINITY {
        return if x == 0.0 { 0.0 } else { f64::NEG_INFINITY };
    }
    if x >= a + 1.0 {
        let start = x + 1.0 - a;
        return ln_gamma_prefactor(a, x) - log(continued_fraction(start, |n| (n * (a - n), start + 2.0 * n)));
    }
    let mut sum = 1.0 / a;
    let mut term = 1.0 / a;
    for n in 1..MAX_STEPS {
        term *= x / (a + f64::from(n));
        sum += term;
        if term < sum * CONVERGED {
            break;
        }
    }
    log1p(-exp(ln_gamma_prefactor(a, x)) * sum)
}

/// ln(x^a e^-x / Gamma(a)). Near the peak at large a the three terms cancel, and Stirling's series avoids that.
fn ln_gamma_prefactor(a: f64, x: f64) -> f64 {
    let excess = (x - a) / a;
    if a < 1000.0 || excess.abs() > 0.5 {
        return a * log(x) - x - ln_gamma(a);
    }
    a * (log1p(excess) - excess) + 0.5 * log(a / TAU) - (1.0 - 1.0 / (30.0 * a * a)) / (12.0 * a)
}

/// start + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method, where `terms(n)` is (an, bn).
fn continued_fraction(start: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |x: f64| if x.abs() < 1e-300 { 1e-300 } else { x };
    let mut value = start;
    let mut upper = start;
    let mut lower = 0.0;
    for n in 1..MAX_STEPS {
        let (a, b) = terms(f64::from(n));
        lower = 1.0 / nonzero(b + a * lower);
        upper = nonzero(b + a / upper);
        value *= upper * lower;
        if !((upper * lower - 1.0).abs() > CONVERGED) {
            break;
        }
    }
    value
}

/// ln I_x(a, b), the regularised incomplete beta function, given ln x so that x may underflow (DLMF 8.17.22).
#[derive(Clone, Copy, Debug)]
pub struct IncompleteBeta {
    a: f64,
    b: f64,
    ln_beta: f64,
}

impl IncompleteBeta {
    pub fn new(a: f64, b: f64) -> Self {
        Self { a, b, ln_beta: ln_beta(a, b) }
    }

    pub fn ln(&self, ln_x: f64) -> f64 {
        let Self { a, b, ln_beta } = *self;
        if !(a > 0.0 && b > 0.0 && ln_x <= 0.0) {
            return f64::NAN;
        }
        let x = exp(ln_x);
        let rest = -libm::expm1(ln_x);
        let ln_prefactor = a * ln_x + b * log(rest) - ln_beta;
        if x < (a + 1.0) / (a + b + 2.0) {
            ln_prefactor - log(a * beta_fraction(a, b, x))
        } else {
            log1p(-exp(ln_prefactor) / (b * beta_fraction(b, a, rest)))
        }
    }
}

fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    continued_fraction(1.0, |n| {
        let m = f64::from(n as u32 / 2);
        let numerator = if n == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
        (numerator * x / ((a + n - 1.0) * (a + n)), 1.0)
    })
}

/// exp(z^2) erfc(z) for z from 0 to 57: a Chebyshev fit of it times z + 3, in (z - 3) / (z + 3), made with mpmath.
#[inline(always)]
pub fn scaled_erfc<S: Simd>(z: Real<S>) -> Real<S> {
    const TERMS: [f64; 16] = [
        1.0740069070898843,
        -0.8833944531979615,
        0.5902283568620038,
        -0.31046726069251546,
        0.11952776755738674,
        -0.026827249234673025,
        -0.001212478943874132,
        0.0030341356612096676,
        -0.0005480030032048899,
        -0.0002769441268265389,
        0.00010673253905531015,
        3.051005808379439e-05,
        -1.6205376629659173e-05,
        -4.561591883787332e-06,
        1.7163123507730536e-06,
        6.161608536930483e-07,
    ];
    let scale = (z + 3.0).recip();
    scale * ((z - 3.0) * scale).polynomial(&TERMS)
}

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * erfc(-x / SQRT_2)
}

/// The inverse of [`normal_cdf`]: Abramowitz and Stegun 26.2.22, refined by Halley's method.
pub fn normal_quantile(probability: f64) -> f64 {
    if probability > 0.5 {
        return -normal_quantile(1.0 - probability);
    }
    if probability == 0.0 {
        return f64::NEG_INFINITY;
    }
    let t = (-2.0 * log(probability)).sqrt();
    let mut x = (2.30753 + 0.27061 * t) / (1.0 + (0.99229 + 0.04481 * t) * t) - t;
    for _ in 0..4 {
        let step = (normal_cdf(x) - probability) * TAU.sqrt() / exp(-0.5 * x * x);
        x -= step / (1.0 + 0.5 * x * step);
    }
    x
}

/// The probability that Kolmogorov's statistic, sqrt(n) times the largest gap between two distributions, exceeds `x`.
pub fn kolmogorov_tail(x: f64) -> f64 {
    if x <= 0.0 {
        1.0
    } else if x < 1.0 {
        let sum: f64 = [1.0, 9.0, 25.0, 49.0].iter().map(|square| exp(-square * PI * PI / (8.0 * x * x))).sum();
        1.0 - TAU.sqrt() * sum / x
    } else {
        2.0 * [25.0, 16.0, 9.0, 4.0, 1.0].iter().fold(0.0, |rest, square| exp(-2.0 * square * x * x) - rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(ours: f64, theirs: f64) {
        assert!((ours - theirs).abs() <= 1e-10 * theirs.abs().max(1.0), "{ours} against {theirs}");
    }

    #[test]
    fn incomplete_beta_agrees_with_mpmath() {
        for (a, b, ln_x, expected) in [
            (0.63, 0.86, 0.0, 0.0),
            (0.63, 0.86, -1e-09, -1.1932013443236138e-08),
            (0.63, 0.86, -0.1, -0.09234615686667536),
            (0.63, 0.86, -3.0, -1.9980807735438209),
            (0.63, 0.86, -50000.0, -31500.110819659712),
            (2.0, 5.0, -1.0, -0.3376663338454854),
            (300.0, 700.0, -1.1, -0.012825344437095244),
            (300.0, 700.0, -1.5, -18.488506181221428),
        ] {
            assert_close(IncompleteBeta::new(a, b).ln(ln_x), expected);
        }
    }

    #[test]
    fn normal_and_kolmogorov_agree_with_scipy() {
        for (probability, x) in [
            (1e-300, -37.0470962993612),
            (1e-09, -5.9978070150076865),
            (0.02, -2.053748910631823),
            (0.4, -0.2533471031357997),
            (0.975, 1.959963984540054),
        ] {
            assert_close(normal_quantile(probability), x);
            assert_close(normal_cdf(x) / probability, 1.0);
        }
        for (x, tail) in [
            (0.2, 0.999999999999495),
            (0.5, 0.9639452436648751),
            (1.0, 0.26999967167735456),
            (1.36, 0.049485876755377876),
            (3.0, 3.045995948942526e-08),
        ] {
            assert_close(kolmogorov_tail(x) / tail, 1.0);
        }
    }
}
