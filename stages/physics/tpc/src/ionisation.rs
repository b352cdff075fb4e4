//! The mean energy loss in the gas.

/// The logarithm's constant for argon and a truncated mean, and the (beta gamma)^2 at which the rise levels off.
const LOG_OFFSET: f64 = 9.0;
const PLATEAU: f64 = 1e4;
/// The least value of Bethe's formula with those constants.
const MINIMUM: f64 = 11.43;
/// Bethe's formula fails below this (beta gamma)^2.
const SLOWEST: f64 = 1e-3;

/// The dE/dx of a singly charged particle, in units of a minimum-ionising one's.
pub fn mean_dedx(mass: f64, momentum_squared: f64) -> f64 {
    let beta_gamma_2 = (momentum_squared / (mass * mass)).max(SLOWEST);
    let log = LOG_OFFSET + libm::log(beta_gamma_2 / (1.0 + beta_gamma_2 / PLATEAU));
    (log * (1.0 + 1.0 / beta_gamma_2) - 1.0) / MINIMUM
}
