//! Three-vectors, boosts and decays.

use std::ops::{Add, Mul, Sub};

use cutflow_numeric::Rng;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Vector {
    #[inline]
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    #[inline]
    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    #[inline]
    pub fn cross(self, other: Self) -> Self {
        let x = self.y * other.z - self.z * other.y;
        Self::new(x, self.z * other.x - self.x * other.z, self.x * other.y - self.y * other.x)
    }

    #[inline]
    pub fn squared(self) -> f64 {
        self.dot(self)
    }

    #[inline]
    pub fn length(self) -> f64 {
        self.squared().sqrt()
    }
}

impl From<Vector> for [f64; 3] {
    fn from(Vector { x, y, z }: Vector) -> Self {
        [x, y, z]
    }
}

impl From<[f64; 3]> for Vector {
    fn from([x, y, z]: [f64; 3]) -> Self {
        Self { x, y, z }
    }
}

impl Add for Vector {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vector {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f64> for Vector {
    type Output = Self;
    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

#[inline]
pub fn energy(mass: f64, momentum: Vector) -> f64 {
    (mass * mass + momentum.squared()).sqrt()
}

/// The momentum of a particle, given in a frame that itself moves with the four-velocity `beta_gamma`.
#[inline]
pub fn boost(mass: f64, momentum: Vector, beta_gamma: Vector) -> Vector {
    let gamma = energy(1.0, beta_gamma);
    momentum + beta_gamma * (energy(mass, momentum) + beta_gamma.dot(momentum) / (gamma + 1.0))
}

/// A point spread evenly over the unit disc, with its squared radius.
#[inline]
fn in_disc(rng: &mut Rng) -> (f64, f64, f64) {
    loop {
        let u = rng.between(-1.0, 1.0);
        let v = rng.between(-1.0, 1.0);
        if u * u + v * v < 1.0 {
            return (u, v, u * u + v * v);
        }
    }
}

/// The cosine and sine of a random angle.
#[inline]
pub fn azimuth(rng: &mut Rng) -> (f64, f64) {
    let (u, v, squared) = in_disc(rng);
    ((u * u - v * v) / squared, 2.0 * u * v / squared)
}

/// A random unit vector (Marsaglia 1972).
fn isotropic(rng: &mut Rng) -> Vector {
    let (u, v, squared) = in_disc(rng);
    let scale = 2.0 * (1.0 - squared).sqrt();
    Vector::new(u * scale, v * scale, 1.0 - 2.0 * squared)
}

/// The momenta of two bodies into which a system breaks up isotropically. It must be heavier than they are together.
pub fn two_body(mass: f64, momentum: Vector, [a, b]: [f64; 2], rng: &mut Rng) -> [Vector; 2] {
    let first = boost(a, isotropic(rng) * momentum_at_rest(mass, a, b), momentum * (1.0 / mass));
    [first, momentum - first]
}

fn momentum_at_rest(mass: f64, a: f64, b: f64) -> f64 {
    ((mass * mass - (a + b) * (a + b)) * (mass * mass - (a - b) * (a - b))).sqrt() / (2.0 * mass)
}

/// As [`two_body`], for any number of bodies, evenly in phase space (the method of Raubold and Lynch).
pub(crate) fn phase_space(mass: f64, mut momentum: Vector, masses: &[f64], rng: &mut Rng) -> Vec<Vector> {
    let last = masses.len() - 1;
    let threshold = |body: usize| masses[..=body].iter().sum::<f64>();
    let spare = mass - threshold(last);
    let largest: f64 =
        (1..=last).map(|i| momentum_at_rest(threshold(i) + spare, threshold(i - 1), masses[i])).product();
    // The mass of the system of each body and those before it.
    let systems = loop {
        let mut shares: Vec<f64> = (1..last).map(|_| rng.uniform()).chain([0.0, 1.0]).collect();
        shares.sort_by(f64::total_cmp);
        let systems: Vec<f64> = (0..=last).map(|i| threshold(i) + shares[i] * spare).collect();
        let weight: f64 = (1..=last).map(|i| momentum_at_rest(systems[i], systems[i - 1], masses[i])).product();
        if rng.uniform() * largest <= weight {
            break systems;
        }
    };
    let mut momenta = vec![Vector::default(); masses.len()];
    for i in (1..=last).rev() {
        [momenta[i], momentum] = two_body(systems[i], momentum, [masses[i], systems[i - 1]], rng);
    }
    momenta[0] = momentum;
    momenta
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mass::{LAMBDA, PION, PROTON};

    #[test]
    fn a_decay_keeps_the_energy() {
        let momentum = Vector::new(0.4, -1.0, 30.0);
        let [proton, pion] = two_body(LAMBDA, momentum, [PROTON, PION], &mut Rng::new(1, 1));
        assert!((energy(PROTON, proton) + energy(PION, pion) - energy(LAMBDA, momentum)).abs() < 1e-10);
    }
}
