//! Modified Bessel functions, and the derivatives of the gamma function's logarithm.

use std::f64::consts::{EULER_GAMMA, TAU};
use std::sync::LazyLock;

/// From here on, the asymptotic series of I reaches full precision before it diverges.
const ASYMPTOTIC_FROM: f64 = 20.0;
/// Up to here, the series of K loses less than two digits.
const SERIES_UP_TO: f64 = 2.0;
const NEGLIGIBLE: f64 = f64::EPSILON / 4.0;

pub fn bessel_i0(x: f64) -> f64 {
    bessel_i(0.0, x.abs())
}

pub fn bessel_i1(x: f64) -> f64 {
    bessel_i(1.0, x.abs()).copysign(x)
}

pub fn bessel_k0(x: f64) -> f64 {
    bessel_k(0.0, x)
}

pub fn bessel_k1(x: f64) -> f64 {
    bessel_k(1.0, x)
}

/// Of order 0 or 1, by DLMF 10.25.2 and 10.40.1.
fn bessel_i(order: f64, x: f64) -> f64 {
    if !x.is_finite() {
        return x;
    }
    let mut term = 1.0_f64;
    let mut sum = 1.0;
    let mut k = 0.0;
    if x < ASYMPTOTIC_FROM {
        while term > NEGLIGIBLE * sum {
            k += 1.0;
            term *= 0.25 * x * x / (k * (k + order));
            sum += term;
        }
        return if order == 0.0 { sum } else { 0.5 * x * sum };
    }
    while term.abs() > NEGLIGIBLE {
        k += 1.0;
        term *= ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0 * order) / (8.0 * k * x);
        sum += term;
    }
    libm::exp(x) * sum / (TAU * x).sqrt()
}

/// Of order 0 or 1. The series is DLMF 10.31.1.
fn bessel_k(order: f64, x: f64) -> f64 {
    if x > SERIES_UP_TO {
        return bessel_k_by_quadrature(order, x);
    }
    if !(x > 0.0) {
        return if x == 0.0 { f64::INFINITY } else { f64::NAN };
    }
    // This is ln(x / 2) less the mean of the digamma function at k + 1 and at k + order + 1.
    let mut factor = libm::log(0.5 * x) + EULER_GAMMA - 0.5 * order;
    let mut term = 1.0;
    let mut sum = factor;
    let mut k = 0.0;
    while term > NEGLIGIBLE {
        k += 1.0;
        term *= 0.25 * x * x / (k * (k + order));
        factor -= 0.5 * (1.0 / k + 1.0 / (k + order));
        sum += term * factor;
    }
    if order == 0.0 { -sum } else { 1.0 / x + 0.5 * x * sum }
}

/// With u^2 = x (cosh t - 1), DLMF 10.32.9 is an integral over exp(-u^2), for which the trapezoidal rule is exact to
/// rounding.
fn bessel_k_by_quadrature(order: f64, x: f64) -> f64 {
    const STEP: f64 = 0.3;
    static WEIGHTS: LazyLock<[f64; 22]> = LazyLock::new(|| {
        std::array::from_fn(|node| {
            let u = STEP * node as f64;
            STEP * libm::exp(-u * u) * if node == 0 { 1.0 } else { 2.0 }
        })
    });
    let scale = order / x;
    let mut sum = 0.0;
    for (node, weight) in WEIGHTS.iter().enumerate() {
        let u = STEP * node as f64;
        sum += weight * (1.0 + scale * u * u) / (2.0 * x + u * u).sqrt();
    }
    libm::exp(-x) * sum
}

/// The digamma function (order 0) or a derivative of it: DLMF 5.15.5 up to a large argument, and there 5.15.9.
pub fn polygamma(order: u8, mut x: f64) -> f64 {
    const BERNOULLI: [f64; 6] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0];
    const LARGE: f64 = 20.0;
    // Below this, the gamma function is 0 in floats.
    if !(x > -200.0) {
        return f64::NAN;
    }
    let n = f64::from(order);
    let factorial = |n: f64| libm::tgamma(n + 1.0);
    let mut sum = 0.0;
    while x < LARGE {
        sum += factorial(n) * libm::pow(x, -n - 1.0);
        x += 1.0;
    }
    sum += if order == 0 { -libm::log(x) } else { factorial(n - 1.0) * libm::pow(x, -n) };
    sum += 0.5 * factorial(n) * libm::pow(x, -n - 1.0);
    for (k, bernoulli) in (1..).zip(BERNOULLI) {
        let even = 2.0 * f64::from(k);
        sum += bernoulli * factorial(even + n - 1.0) / factorial(even) * libm::pow(x, -even - n);
    }
    if order % 2 == 1 { sum } else { -sum }
}
