//! The shapes of peaks and backgrounds, unnormalised, on a range mapped to -1..1.

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use cutflow_numeric::{Simd, exp, ln, map_f64};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Rows that are evaluated together. All their derivatives fit in the first-level cache.
pub(super) const BLOCK: usize = 128;
pub(super) type Block = [f64; BLOCK];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// `mean` and `sigma`.
    #[default]
    Gaussian,
    /// Two Gaussians with one `mean`: the core has `sigma` and a share `fraction`, and the other has `sigma_wide`.
    DoubleGaussian,
    /// A Gaussian that turns into a power law of exponent `n`, from `alpha` sigmas below the mean.
    CrystalBall,
    /// The same with a second tail above the mean: `alpha_high` and `n_high`.
    DoubleCrystalBall,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Background {
    /// For a pure sample.
    None,
    #[serde(alias = "constant")]
    Flat,
    /// 1 + `c1` u, where u runs from -1 to 1 across the range.
    #[default]
    Linear,
    /// Adds `c2` times the second Legendre polynomial of u.
    Quadratic,
    /// Adds `c3` times the third.
    Cubic,
    /// Adds `c4` times the fourth.
    Quartic,
    /// exp(`slope` x).
    Exponential,
}

/// How a parameter in the user's units relates to the one that is fitted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Rows,
    Position,
    Width,
    PerWidth,
    /// The likelihood is far nearer to a parabola in 1/n than in n.
    Reciprocal,
    Number,
}

/// A parameter, with its bounds and its usual start as it is fitted.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub name: &'static str,
    pub unit: Unit,
    pub bounds: [f64; 2],
    pub start: f64,
}

pub(super) const fn slot(name: &'static str, unit: Unit, bounds: [f64; 2], start: f64) -> Slot {
    Slot { name, unit, bounds, start }
}

const MEAN: Slot = slot("mean", Unit::Position, [-1.0, 1.0], 0.0);
const SIGMA: Slot = slot("sigma", Unit::Width, [1e-5, 2.0], 0.1);
const ALPHA: Slot = slot("alpha", Unit::Number, [0.05, 8.0], 1.5);
const N: Slot = slot("n", Unit::Reciprocal, [1e-3, 5.0], 0.25);
const C1: Slot = slot("c1", Unit::Number, [-10.0, 10.0], 0.0);
const POLYNOMIAL: [Slot; 4] = [C1, Slot { name: "c2", ..C1 }, Slot { name: "c3", ..C1 }, Slot { name: "c4", ..C1 }];

impl Signal {
    pub(super) fn slots(self) -> &'static [Slot] {
        const DOUBLE: [Slot; 4] =
            [MEAN, SIGMA, Slot { name: "sigma_wide", ..SIGMA }, slot("fraction", Unit::Number, [0.0, 1.0], 0.7)];
        const TAILED: [Slot; 6] =
            [MEAN, SIGMA, ALPHA, N, Slot { name: "alpha_high", ..ALPHA }, Slot { name: "n_high", ..N }];
        match self {
            Self::Gaussian => &TAILED[..2],
            Self::DoubleGaussian => &DOUBLE,
            Self::CrystalBall => &TAILED[..4],
            Self::DoubleCrystalBall => &TAILED,
        }
    }

    /// Writes the shape at `u` to `out[0]`, and its derivative by each parameter to the blocks that follow.
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(self, simd: S, p: &[f64], u: &Block, out: &mut [Block]) {
        let [value, by_mean, by_sigma, rest @ ..] = out else { return };
        let (mean, per_sigma) = (p[0], 1.0 / p[1]);
        // First the logarithm and its derivatives, where `by_mean` holds minus the one by t.
        for i in 0..BLOCK {
            let t = (u[i] - mean) * per_sigma;
            (value[i], by_mean[i]) = (-0.5 * t * t, t);
        }
        let tails = if self == Self::DoubleGaussian { 0 } else { rest.len() / 2 };
        for (tail, side) in [-1.0, 1.0].into_iter().enumerate().take(tails) {
            let [by_alpha, by_nu, ..] = &mut rest[2 * tail..] else { return };
            let (alpha, nu) = (p[2 + 2 * tail], p[3 + 2 * tail]);
            let n = 1.0 / nu;
            for i in 0..BLOCK {
                by_alpha[i] = (side * (u[i] - mean) * per_sigma - alpha).max(0.0);
                by_nu[i] = 1.0 + alpha * nu * by_alpha[i];
            }
            map_f64(
                simd,
                by_nu,
                #[inline(always)]
                |x| ln(simd, x),
            );
            for i in 0..BLOCK {
                let (beyond, ln_base) = (by_alpha[i], by_nu[i]);
                let per_base = 1.0 / (1.0 + alpha * nu * beyond);
                value[i] = if beyond > 0.0 { -0.5 * alpha * alpha - n * ln_base } else { value[i] };
                by_mean[i] = if beyond > 0.0 { side * alpha * per_base } else { by_mean[i] };
                by_alpha[i] = (alpha - beyond) * per_base - alpha;
                by_nu[i] = n * (n * ln_base - alpha * beyond * per_base);
            }
        }
        exponentiate(simd, value);
        for i in 0..BLOCK {
            by_mean[i] *= value[i] * per_sigma;
            by_sigma[i] = by_mean[i] * (u[i] - mean) * per_sigma;
        }
        for derivative in &mut rest[..2 * tails] {
            (0..BLOCK).for_each(|i| derivative[i] *= value[i]);
        }
        if let (Self::DoubleGaussian, [by_wide, by_fraction]) = (self, rest) {
            let (per_wide, fraction) = (1.0 / p[2], p[3]);
            for i in 0..BLOCK {
                let t = (u[i] - mean) * per_wide;
                by_wide[i] = -0.5 * t * t;
            }
            exponentiate(simd, by_wide);
            for i in 0..BLOCK {
                let (t, core, wide) = ((u[i] - mean) * per_wide, value[i] * per_sigma, by_wide[i] * per_wide);
                value[i] = fraction * core + (1.0 - fraction) * wide;
                by_mean[i] = fraction * per_sigma * by_mean[i] + (1.0 - fraction) * wide * t * per_wide;
                by_sigma[i] = fraction * per_sigma * (by_sigma[i] - core);
                by_wide[i] = (1.0 - fraction) * wide * (t * t - 1.0) * per_wide;
                by_fraction[i] = core - wide;
            }
        }
    }

    pub(super) fn integral(self, p: &[f64], ends: [f64; 2]) -> f64 {
        let bell = |t: f64| FRAC_PI_2.sqrt() * libm::erf(t / SQRT_2);
        // From the mean to t.
        let half = |t: f64| match p.get(if t < 0.0 { 2..4 } else { 4..6 }) {
            Some(&[alpha, nu]) if t.abs() > alpha => {
                let ln_base = libm::log1p(alpha * nu * (t.abs() - alpha));
                let tail = ln_base * relative_growth((1.0 - 1.0 / nu) * ln_base) / (alpha * nu);
                (bell(alpha) + libm::exp(-0.5 * alpha * alpha) * tail).copysign(t)
            }
            _ => bell(t),
        };
        let [from, to] = ends.map(|u| match self {
            Self::DoubleGaussian => p[3] * bell((u - p[0]) / p[1]) + (1.0 - p[3]) * bell((u - p[0]) / p[2]),
            _ => p[1] * half((u - p[0]) / p[1]),
        });
        to - from
    }
}

impl Background {
    pub(super) fn slots(self) -> &'static [Slot] {
        const SLOPE: Slot = slot("slope", Unit::PerWidth, [-200.0, 200.0], 0.0);
        match self {
            Self::None | Self::Flat => &[],
            Self::Linear => &POLYNOMIAL[..1],
            Self::Quadratic => &POLYNOMIAL[..2],
            Self::Cubic => &POLYNOMIAL[..3],
            Self::Quartic => &POLYNOMIAL,
            Self::Exponential => &[SLOPE],
        }
    }

    /// As [`Signal::evaluate`].
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(self, simd: S, p: &[f64], u: &Block, out: &mut [Block]) {
        let [value, derivatives @ ..] = out else { return };
        if self == Self::Exponential {
            (0..BLOCK).for_each(|i| value[i] = p[0] * u[i]);
            exponentiate(simd, value);
            return (0..BLOCK).for_each(|i| derivatives[0][i] = u[i] * value[i]);
        }
        value.fill(1.0);
        for (k, derivative) in derivatives.iter_mut().enumerate() {
            let ([c0, c1, c2, c3, c4], coefficient) = (LEGENDRE[k], p[k]);
            for i in 0..BLOCK {
                derivative[i] = c0 + u[i] * (c1 + u[i] * (c2 + u[i] * (c3 + u[i] * c4)));
                value[i] += coefficient * derivative[i];
            }
        }
    }

    pub(super) fn integral(self, p: &[f64], [from, to]: [f64; 2]) -> f64 {
        if self == Self::Exponential {
            return libm::exp(p[0] * from) * (to - from) * relative_growth(p[0] * (to - from));
        }
        let primitive =
            |terms: &[f64; 5], u: f64| (0..5).rev().fold(0.0, |sum, k| (sum + terms[k] / (k + 1) as f64) * u);
        to - from
            + p.iter().zip(&LEGENDRE).map(|(c, terms)| c * (primitive(terms, to) - primitive(terms, from))).sum::<f64>()
    }
}

/// The Legendre polynomials of degree 1 to 4, constant term first.
const LEGENDRE: [[f64; 5]; 4] = [
    [0.0, 1.0, 0.0, 0.0, 0.0],
    [-0.5, 0.0, 1.5, 0.0, 0.0],
    [0.0, -1.5, 0.0, 2.5, 0.0],
    [0.375, 0.0, -3.75, 0.0, 4.375],
];

#[inline(always)]
fn exponentiate<S: Simd>(simd: S, values: &mut Block) {
    /// Smaller values, and their products, would be subnormal numbers, which processors handle very slowly.
    const FLOOR: f64 = -600.0;
    (0..BLOCK).for_each(|i| values[i] = if values[i] < FLOOR { FLOOR } else { values[i] });
    map_f64(
        simd,
        values,
        #[inline(always)]
        |x| exp(simd, x),
    );
}

/// (exp(x) - 1) / x
fn relative_growth(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::expm1(x) / x }
}
