//! Each shape and its derivatives on vectors, up to a factor that does not depend on the observable.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cutflow_numeric::{Level, Real, Simd, fast_exp, vectorised};

use super::Shape;
use super::faddeeva::FADDEEVA;
use crate::fit::block::{BLOCK, Block, ln};

impl Shape {
    /// Writes the shape at `x` to `out[0]`, and its derivative by each parameter to the blocks that follow.
    pub(in crate::fit) fn evaluate(&self, level: Level, p: &[f64], range: [f64; 2], x: &Block, out: &mut [Block]) {
        match self {
            Self::Gaussian => vectorised!(level, simd => gaussian(simd, p, x, out)),
            Self::DoubleGaussian => vectorised!(level, simd => double_gaussian(simd, p, x, out)),
            Self::CrystalBall | Self::DoubleCrystalBall => vectorised!(level, simd => crystal_ball(simd, p, x, out)),
            Self::Voigtian => vectorised!(level, simd => voigtian(simd, p, x, out)),
            Self::BreitWigner => vectorised!(level, simd => breit_wigner(simd, p, x, out)),
            Self::RelativisticBreitWigner => vectorised!(level, simd => relativistic_breit_wigner(simd, p, x, out)),
            Self::Johnson => vectorised!(level, simd => johnson(simd, p, x, out)),
            Self::Argus => vectorised!(level, simd => argus(simd, p, x, out)),
            Self::Dstar => vectorised!(level, simd => dstar(simd, p, x, out)),
            Self::Legendre(_) | Self::Chebyshev(_) => {
                let is_legendre = matches!(self, Self::Legendre(_));
                vectorised!(level, _ => orthogonal(is_legendre, p, range, x, out));
            }
            Self::Bernstein(_) => vectorised!(level, _ => bernstein(p, range, x, out)),
            Self::Exponential => vectorised!(level, simd => exponential(simd, p[0], range, x, out)),
            Self::Decay if p[1] == 0.0 => vectorised!(level, simd => sharp_decay(simd, p, range, x, out)),
            Self::Decay => vectorised!(level, simd => decay(simd, p, x, out)),
            Self::Template(template) => out[0] = x.map(|x| template.heights[template.bins.find(x)]),
        }
    }
}

/// Runs the body for each vector of `$x`, and stores as many of its results as `$out` has blocks.
macro_rules! for_each_vector {
    ($simd:ident, $x:ident, $out:ident, $body:block) => {
        for start in (0..BLOCK).step_by(Real::<S>::LANES) {
            let $x = Real::load($simd, &$x[start..]);
            let results = $body;
            for i in 0..results.len() {
                if let Some(block) = $out.get_mut(i) {
                    results[i].store(&mut block[start..]);
                }
            }
        }
    };
}

#[inline(always)]
fn gaussian<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [mean, per_sigma] = [p[0], 1.0 / p[1]];
    for_each_vector!(simd, x, out, {
        let t = (x - mean) * per_sigma;
        let value = fast_exp(t.square() * -0.5);
        let by_mean = value * t * per_sigma;
        [value, by_mean, by_mean * t]
    });
}

#[inline(always)]
fn double_gaussian<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [mean, per_core, per_wide, fraction] = [p[0], 1.0 / p[1], 1.0 / p[2], p[3]];
    for_each_vector!(simd, x, out, {
        let t = (x - mean) * per_core;
        let u = (x - mean) * per_wide;
        let core = fast_exp(t.square() * -0.5) * per_core;
        let wide = fast_exp(u.square() * -0.5) * per_wide;
        let core_slope = core * (fraction * per_core);
        let wide_slope = wide * ((1.0 - fraction) * per_wide);
        [
            core * fraction + wide * (1.0 - fraction),
            core_slope * t + wide_slope * u,
            core_slope * (t.square() - 1.0),
            wide_slope * (u.square() - 1.0),
            core - wide,
        ]
    });
}

#[inline(always)]
fn crystal_ball<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    /// A tail that begins so far out is none.
    const NEVER: f64 = 1e100;
    let [mean, per_sigma] = [p[0], 1.0 / p[1]];
    let low = [p[2], p[3]];
    let high = if p.len() > 4 { [p[4], p[5]] } else { [NEVER, 1.0] };
    for_each_vector!(simd, x, out, {
        let t = (x - mean) * per_sigma;
        let zero = t.constant(0.0);
        let is_high = t.is_positive();
        let alpha = t.constant(high[0]).when(is_high, t.constant(low[0]));
        let n = t.constant(high[1]).when(is_high, t.constant(low[1]));
        let steepness = t.constant(high[0] / high[1]).when(is_high, t.constant(low[0] / low[1]));

        // Within the core `beyond` is zero and `joint` is |t|, so one formula serves both.
        let joint = t.abs().min(alpha);
        let beyond = t.abs() - joint;
        let excess = steepness * beyond;
        let per_base = (excess + 1.0).recip();
        let ln_base = ln(excess + 1.0);
        let value = fast_exp(joint.square() * -0.5 - n * ln_base);
        let by_mean = value * joint.copysign(t) * per_base * per_sigma;
        let by_alpha = value * ((joint - beyond) * per_base - joint);
        let by_n = value * (excess * per_base - ln_base);
        [
            value,
            by_mean,
            by_mean * t,
            zero.when(is_high, by_alpha),
            zero.when(is_high, by_n),
            by_alpha.when(is_high, zero),
            by_n.when(is_high, zero),
        ]
    });
}

#[inline(always)]
fn voigtian<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let faddeeva = &*FADDEEVA;
    let [mean, per_sigma] = [p[0], 1.0 / p[1]];
    let per_unit = FRAC_1_SQRT_2 * per_sigma;
    let y = 0.5 * p[2] * per_unit;
    for_each_vector!(simd, x, out, {
        let t = (x - mean) * per_unit;
        let [real, imaginary] = faddeeva.at(t, y);
        // w' = 2i / sqrt(pi) - 2 z w
        let by_t = (t * real - imaginary * y) * -2.0;
        let by_y = (t * imaginary + real * y) * 2.0 - FRAC_2_SQRT_PI;
        let by_sigma = (by_t * t + by_y * y + real) * -per_sigma;
        [
            real.at_least(0.0) * per_sigma,
            by_t * (-per_unit * per_sigma),
            by_sigma * per_sigma,
            by_y * (0.5 * per_unit * per_sigma),
        ]
    });
}

#[inline(always)]
fn breit_wigner<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [mean, width] = [p[0], p[1]];
    for_each_vector!(simd, x, out, {
        let offset = x - mean;
        let value = (offset.square() + 0.25 * width * width).recip();
        [value, value.square() * offset * 2.0, value.square() * (-0.5 * width)]
    });
}

#[inline(always)]
fn relativistic_breit_wigner<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [mass, width] = [p[0], p[1]];
    for_each_vector!(simd, x, out, {
        let offset = (x - mass) * (x + mass);
        let value = (offset.square() + mass * mass * width * width).recip();
        let by_mass = value.square() * (offset * 2.0 - width * width) * (2.0 * mass);
        [value, by_mass, value.square() * (-2.0 * mass * mass * width)]
    });
}

#[inline(always)]
fn johnson<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [mu, per_lambda, gamma, delta] = [p[0], 1.0 / p[1], p[2], p[3]];
    for_each_vector!(simd, x, out, {
        let t = (x - mu) * per_lambda;
        let root = (t.square() + 1.0).sqrt();
        let per_root = root.recip();
        let asinh = ln(t.abs() + root).copysign(t);
        let z = asinh * delta + gamma;
        let value = fast_exp(z.square() * -0.5) * per_root;
        let by_mu = value * (z * delta + t * per_root) * per_root * per_lambda;
        [value, by_mu, by_mu * t, -value * z, -value * z * asinh]
    });
}

#[inline(always)]
fn argus<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [end, c, power] = [p[0], p[1], p[2]];
    let per_square = 1.0 / (end * end);
    for_each_vector!(simd, x, out, {
        let room = -(x - end) * (x + end) * per_square;
        let u = room.when(room.is_positive(), x.constant(1.0));
        let ln_u = ln(u);
        let value = (x * fast_exp(ln_u * power + u * c)).when(room.is_positive(), x.constant(0.0));
        let by_end = value * (u.recip() * power + c) * x.square() * (2.0 * per_square / end);
        [value, by_end, value * u, value * ln_u]
    });
}

#[inline(always)]
fn dstar<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let [threshold, per_c, a, b] = [p[0], 1.0 / p[1], p[2], p[3]];
    let per_threshold = 1.0 / threshold;
    for_each_vector!(simd, x, out, {
        let above = (x - threshold).at_least(0.0);
        let excess = above * per_threshold;
        let ln_ratio = ln(excess + 1.0);
        let power = fast_exp(ln_ratio * a);
        let missing = fast_exp(above * -per_c) * power;
        let risen = power - missing;
        let by_threshold = missing * -per_c - (risen * a + (excess + 1.0) * b) * per_threshold;
        [
            risen + excess * b,
            by_threshold.when(above.is_positive(), x.constant(0.0)),
            missing * above * (-per_c * per_c),
            risen * ln_ratio,
            excess,
        ]
    });
}

/// 1 + c1 P1(u) + c2 P2(u) + …, where u runs from -1 to 1.
#[inline(always)]
fn orthogonal(is_legendre: bool, p: &[f64], [low, high]: [f64; 2], x: &Block, out: &mut [Block]) {
    let [centre, per_half] = [0.5 * (low + high), 2.0 / (high - low)];
    out[0].fill(1.0);
    if let Some(u) = out.get_mut(1) {
        for i in 0..BLOCK {
            u[i] = (x[i] - centre) * per_half;
        }
    }
    for degree in 2..out.len() {
        let k = degree as f64;
        let [rise, fall] = if is_legendre { [2.0 - 1.0 / k, 1.0 - 1.0 / k] } else { [2.0, 1.0] };
        let (lower, rest) = out.split_at_mut(degree);
        for i in 0..BLOCK {
            rest[0][i] = rise * lower[1][i] * lower[degree - 1][i] - fall * lower[degree - 2][i];
        }
    }
    add_terms(p, out);
}

/// B0(u) + c1 B1(u) + c2 B2(u) + …, where u runs from 0 to 1.
#[inline(always)]
fn bernstein(p: &[f64], [low, high]: [f64; 2], x: &Block, out: &mut [Block]) {
    let degree = p.len();
    let per_length = 1.0 / (high - low);
    out[0].fill(1.0);
    for k in 1..=degree {
        let binomial_ratio = (degree + 1 - k) as f64 / k as f64;
        let (lower, rest) = out.split_at_mut(k);
        for i in 0..BLOCK {
            rest[0][i] = lower[k - 1][i] * (x[i] - low) * (per_length * binomial_ratio);
        }
    }
    let mut falling = [1.0; BLOCK];
    for term in out[..degree].iter_mut().rev() {
        for i in 0..BLOCK {
            falling[i] *= (high - x[i]) * per_length;
            term[i] *= falling[i];
        }
    }
    add_terms(p, out);
}

#[inline(always)]
fn add_terms(coefficients: &[f64], out: &mut [Block]) {
    let [value, terms @ ..] = out else { return };
    for (term, coefficient) in terms.iter().zip(coefficients) {
        for i in 0..BLOCK {
            value[i] += coefficient * term[i];
        }
    }
}

#[inline(always)]
fn exponential<S: Simd>(simd: S, slope: f64, range: [f64; 2], x: &Block, out: &mut [Block]) {
    let highest_at = range[usize::from(slope > 0.0)];
    for_each_vector!(simd, x, out, {
        let offset = x - highest_at;
        let value = fast_exp(offset * slope);
        [value, value * offset]
    });
}

/// A decay that is measured exactly.
#[inline(always)]
fn sharp_decay<S: Simd>(simd: S, p: &[f64], range: [f64; 2], x: &Block, out: &mut [Block]) {
    let rate = 1.0 / p[0];
    let first = p[2].max(range[0]);
    for_each_vector!(simd, x, out, {
        let zero = x.constant(0.0);
        let t = x - first;
        let value = zero.when(t.below(zero), fast_exp(t.abs() * -rate));
        [value, value * t * (rate * rate), zero, zero]
    });
}

/// exp(-t / lifetime) for t above zero, convolved with a Gaussian.
#[inline(always)]
fn decay<S: Simd>(simd: S, p: &[f64], x: &Block, out: &mut [Block]) {
    let faddeeva = &*FADDEEVA;
    let [rate, per_sigma, bias] = [1.0 / p[0], 1.0 / p[1], p[2]];
    let ratio = p[1] * rate;
    for_each_vector!(simd, x, out, {
        let t = (x - bias) * per_sigma;
        let bell = fast_exp(t.square() * -0.5);
        let past = t - ratio;
        // The scaled erfc of a negative number would overflow, so that side is reflected.
        let edge = bell * faddeeva.scaled_erfc(past.abs() * FRAC_1_SQRT_2) * 0.5;
        let falling = fast_exp((past.abs() + 0.5 * ratio) * -ratio);
        let value = (falling - edge).when(past.is_positive(), edge);
        let gaussian = bell * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
        [
            value,
            (value * past + gaussian) * (ratio * rate),
            (value * (ratio * ratio) - gaussian * (t + ratio)) * per_sigma,
            (value * ratio - gaussian) * per_sigma,
        ]
    });
}
