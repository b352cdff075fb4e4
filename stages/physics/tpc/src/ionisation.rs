//! The mean energy loss in the gas.

use cutflow_numeric::{Real, Simd, ln};

/// The logarithm's constant for argon and a truncated mean, and the (beta gamma)^2 at which the rise levels off.
const LOG_OFFSET: f64 = 9.0;
const PLATEAU: f64 = 1e4;
/// The least value of Bethe's formula with those constants.
const MINIMUM: f64 = 11.43;
/// Bethe's formula fails below this (beta gamma)^2.
const SLOWEST: f64 = 1e-3;

/// The dE/dx of a singly charged particle, in units of a minimum-ionising one's.
#[inline(always)]
pub fn mean_dedx<S: Simd>(simd: S, mass: Real<S>, momentum_squared: Real<S>) -> Real<S> {
    let beta_gamma_2 = (momentum_squared / (mass * mass)).at_least(SLOWEST);
    let log = Real::<S>(ln(simd, (beta_gamma_2 / (beta_gamma_2 * (1.0 / PLATEAU) + 1.0)).0)) + LOG_OFFSET;
    (log * (beta_gamma_2.recip() + 1.0) - 1.0) * (1.0 / MINIMUM)
}
