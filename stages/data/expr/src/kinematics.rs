//! Invariant masses and angles, from transverse momentum, pseudorapidity, azimuth and mass.

use std::f64::consts::{PI, TAU};

use crate::block::{Block, both_valid};

/// px, py, pz and E.
type Momentum = [f64; 4];

/// Between -pi and pi.
pub fn delta_phi(a: f64, b: f64) -> f64 {
    let difference = a - b;
    if difference.abs() <= PI { difference } else { difference - TAU * (difference / TAU).round_ties_even() }
}

fn momenta(particle: &[Block<'_>]) -> Vec<Momentum> {
    let [pt, eta, phi, mass] = std::array::from_fn(|index| particle[index].as_floats());
    let momentum = |i: usize| {
        let ((sin, cos), pz) = (libm::sincos(phi[i]), pt[i] * libm::sinh(eta[i]));
        [pt[i] * cos, pt[i] * sin, pz, (pt[i] * pt[i] + pz * pz + mass[i] * mass[i]).sqrt()]
    };
    (0..pt.len()).map(momentum).collect()
}

fn mass(particles: impl Iterator<Item = Momentum>) -> f64 {
    let [px, py, pz, energy] = particles.fold([0.0; 4], |sum, next| std::array::from_fn(|i| sum[i] + next[i]));
    let square = energy * energy - (px * px + py * py + pz * pz);
    // Only rounding can make it negative.
    if square < 0.0 { 0.0 } else { square.sqrt() }
}

/// `arguments` are four for each particle.
pub fn mass_of_particles<'a>(arguments: &[Block<'a>]) -> Block<'a> {
    let particles: Vec<Vec<Momentum>> = arguments.chunks(4).map(momenta).collect();
    let masses = (0..particles[0].len()).map(|row| mass(particles.iter().map(|particle| particle[row])));
    Block::floats(masses.collect(), arguments.iter().fold(None, |valid, block| both_valid(&valid, &block.valid)))
}

/// The mass of all the particles in each row's lists. An empty row has none.
pub fn mass_of_lists<'a>(offsets: &[usize], items: &[Block<'a>]) -> Block<'a> {
    let (particles, rows) = (momenta(items), offsets.windows(2).map(|pair| pair[0]..pair[1]));
    let is_known = |item| items.iter().all(|block| block.is_valid(item));
    let valid = rows.clone().map(|mut row| !row.is_empty() && row.all(is_known)).collect();
    Block::floats(rows.map(|row| mass(particles[row].iter().copied())).collect(), Some(valid))
}
