//! Three-vectors, boosts and two-body decays.

use std::ops::{Add, Mul, Sub};

use cutflow_numeric::Rng;

/// The spread of each component of a bound nucleon's momentum, in GeV.
const FERMI_MOMENTUM: f64 = 0.09;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

impl Vector {
    pub const fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    pub fn dot(self, other: Self) -> f64 {
        self.x * other.x + self.y * other.y + self.z * other.z
    }

    pub fn squared(self) -> f64 {
        self.dot(self)
    }

    pub fn length(self) -> f64 {
        self.squared().sqrt()
    }
}

impl Add for Vector {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vector {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f64> for Vector {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

pub fn energy(mass: f64, momentum: Vector) -> f64 {
    (mass * mass + momentum.squared()).sqrt()
}

/// The momentum of a particle, given in a frame that itself moves with the four-velocity `beta_gamma`.
pub fn boost(mass: f64, momentum: Vector, beta_gamma: Vector) -> Vector {
    let gamma = energy(1.0, beta_gamma);
    momentum + beta_gamma * (energy(mass, momentum) + beta_gamma.dot(momentum) / (gamma + 1.0))
}

/// A point spread evenly over the unit disc, with its squared radius.
fn in_disc(rng: &mut Rng) -> (f64, f64, f64) {
    loop {
        let (u, v) = (rng.between(-1.0, 1.0), rng.between(-1.0, 1.0));
        if u * u + v * v < 1.0 {
            return (u, v, u * u + v * v);
        }
    }
}

/// The cosine and sine of a random angle.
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

/// The momentum of a nucleon in its nucleus.
pub fn fermi_motion(rng: &mut Rng) -> Vector {
    Vector::new(rng.normal(), rng.normal(), rng.normal()) * FERMI_MOMENTUM
}

/// The momenta of two bodies into which a system breaks up isotropically. It must be heavier than they are together.
pub fn two_body(mass: f64, momentum: Vector, [a, b]: [f64; 2], rng: &mut Rng) -> [Vector; 2] {
    let at_rest = ((mass * mass - (a + b) * (a + b)) * (mass * mass - (a - b) * (a - b))).sqrt() / (2.0 * mass);
    let first = boost(a, isotropic(rng) * at_rest, momentum * (1.0 / mass));
    [first, momentum - first]
}

/// Turns a momentum that has a component along z by two small angles, across y and towards y.
pub fn deflect(momentum: Vector, sideways: f64, upwards: f64) -> Vector {
    let Vector { x, y, z } = momentum;
    let (total, horizontal) = (momentum.length(), (x * x + z * z).sqrt());
    let side = Vector::new(z, 0.0, -x) * (total / horizontal);
    let up = Vector::new(-x * y / horizontal, horizontal, -z * y / horizontal);
    (momentum + side * sideways + up * upwards) * (1.0 / (1.0 + sideways * sideways + upwards * upwards).sqrt())
}
