//! What is kept of each pair in a batch between the passes.

use cutflow_numeric::Simd;

use crate::approach::{Approach, Search};
use crate::fit::Fit;
use crate::lanes::{Record, Rows, gather, look_up, scatter};
use crate::space::Vector;

/// The pairs that are left after each step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub displaced: u64,
    /// The search for the closest approach came to an end.
    pub approached: u64,
    pub close: u64,
    pub not_parallel: u64,
    /// The covariance lets the tracks move towards each other.
    pub has_errors: u64,
    pub converged: u64,
}

/// Room for a batch of pairs, to be used again and again, and the counts of all that have been in it.
#[derive(Default)]
pub struct Batch {
    pub counts: Counts,
    pub(crate) daughters: [Vec<u32>; 2],
    pub(crate) approaches: Vec<Record>,
    pub(crate) fits: [Vec<Record>; 2],
}

impl Batch {
    #[inline(always)]
    pub(crate) fn daughters_of<S: Simd>(&self, pairs: &Rows) -> [Rows; 2] {
        [look_up::<S>(&self.daughters[0], pairs), look_up::<S>(&self.daughters[1], pairs)]
    }

    #[inline(always)]
    pub(crate) fn store<S: Simd>(&mut self, pairs: &Rows, fit: &Fit<S>) {
        let Fit { vertex: v, momenta: [p, q], t, chi2 } = *fit;
        scatter([v.x, v.y, v.z, chi2, chi2, chi2, chi2, chi2], &mut self.fits[0], pairs);
        scatter([p.x, p.y, p.z, q.x, q.y, q.z, t[0], t[1]], &mut self.fits[1], pairs);
    }

    #[inline(always)]
    pub(crate) fn closest<S: Simd>(&self, simd: S, pairs: &Rows) -> Search<S> {
        Approach::from_fields(gather(simd, &self.approaches, pairs)).best
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S, pairs: &Rows) -> Fit<S> {
        let [x, y, z, chi2, ..] = gather(simd, &self.fits[0], pairs);
        let [px, py, pz, qx, qy, qz, t0, t1] = gather(simd, &self.fits[1], pairs);
        let momenta = [Vector::new(px, py, pz), Vector::new(qx, qy, qz)];
        Fit { vertex: Vector::new(x, y, z), momenta, t: [t0, t1], chi2 }
    }
}
