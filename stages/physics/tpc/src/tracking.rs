//! Turns paths in the gas into measured tracks: losses, splitting, errors with their covariance, and dE/dx.

use cutflow_numeric::simd::prelude::*;
use cutflow_numeric::{Real, Rng, vectorised};
use cutflow_particles::{RIGIDITY, Vector, scattering_strength};

use crate::Particle;
use crate::helix::Helices;
use crate::ionisation::mean_dedx;
use crate::lanes::{Vectors, gather};
use crate::settings::Detector;
use crate::species::{PI_PLUS, PROTON};
use crate::transport::Path;

/// The radiation length of argon with 10% methane, in cm.
const GAS: f64 = 12_000.0;
/// Highland's logarithm is taken at this length of track, in cm.
const TYPICAL_ARC: f64 = 100.0;

/// A track at its first measured point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Track {
    pub charge: i8,
    pub position: Vector,
    pub momentum: Vector,
    /// The variances of x, y and z, whose errors are independent of everything else.
    pub position_variance: Vector,
    /// The upper triangle of the momentum's covariance: xx, xy, xz, yy, yz, zz.
    pub momentum_covariance: [f64; 6],
    /// In units of a minimum-ionising particle's.
    pub dedx: f64,
    /// How many standard deviations `dedx` lies above that of a pion, and of a proton.
    pub n_sigma_pion: f64,
    pub n_sigma_proton: f64,
    /// The index of the particle that made it.
    pub particle: usize,
}

/// A track's independent errors. Its direction at the first point is that at the middle, turned back by the curvature.
struct Errors<S: Simd> {
    horizontal: Real<S>,
    vertical: Real<S>,
    middle_direction: Real<S>,
    curvature: Real<S>,
    slope: Real<S>,
}

/// A path that is found, with all that chance decides about its track.
struct Found {
    path: Path,
    mass: f64,
    /// How many times its stated errors it really has.
    scale: f64,
    /// These are standard Gaussian numbers.
    shift: Vector,
    bend: f64,
    turn: f64,
    rise: f64,
    dedx: f64,
}

pub struct Tracker<'a> {
    detector: &'a Detector,
    rows_per_cm: f64,
    /// Squared scattering angles at beta p = 1 GeV: in the window, and in one cm of gas.
    window: f64,
    gas: f64,
    found: Vec<Found>,
}

impl<'a> Tracker<'a> {
    pub fn new(detector: &'a Detector) -> Self {
        let window = scattering_strength(detector.window_radiation_lengths);
        let gas = scattering_strength(TYPICAL_ARC / GAS);
        let rows_per_cm = f64::from(detector.pad_rows) / detector.size[2];
        Self { detector, rows_per_cm, window: window * window, gas: gas * gas / TYPICAL_ARC, found: Vec::new() }
    }

    /// Replaces `tracks` by those found along `paths`, in an order that says nothing of their origin.
    pub fn measure(&mut self, particles: &[Particle], paths: &mut Vec<Path>, tracks: &mut Vec<Track>, rng: &mut Rng) {
        let detector = self.detector;
        for whole in 0..paths.len() {
            if rng.chance(detector.split_tracks) {
                let second = split(&mut paths[whole], rng.uniform());
                paths.push(second);
            }
        }
        paths.retain(|path| self.rows_before_rounding(path) >= f64::from(detector.min_rows));
        rng.shuffle(paths);

        self.found.clear();
        for path in &*paths {
            if rng.chance(detector.efficiency) {
                let scale = if self.has_wrong_points(path, paths, rng) { detector.mismeasured_scale } else { 1.0 };
                self.found.push(Found {
                    path: *path,
                    mass: particles[path.particle].species.mass,
                    scale,
                    shift: Vector::new(rng.normal(), rng.normal(), rng.normal()),
                    bend: rng.normal(),
                    turn: rng.normal(),
                    rise: rng.normal(),
                    dedx: rng.normal(),
                });
            }
        }
        tracks.clear();
        vectorised!(simd => self.add_tracks(simd, tracks));
    }

    fn has_wrong_points(&self, path: &Path, paths: &[Path], rng: &mut Rng) -> bool {
        let Detector { mismeasured, two_track_distance: reach, .. } = *self.detector;
        let is_near = |other: &&Path| (other.start.position - path.start.position).squared() <= reach * reach;
        let luck = rng.uniform();
        // The crowd includes the path itself. It is counted only if all paths together would be enough.
        luck < mismeasured * paths.len() as f64 && luck < mismeasured * paths.iter().filter(is_near).count() as f64
    }

    fn rows_before_rounding(&self, path: &Path) -> f64 {
        // Half a row of slack, so that a path through the whole gas counts every row.
        path.depth * self.rows_per_cm + 0.5
    }

    /// The errors of a parabola and a line through evenly spaced points (Gluckstern 1963), with distortions and with
    /// scattering in the gas and in `window`.
    #[inline(always)]
    fn errors<S: Simd>(
        &self,
        rows: Real<S>,
        arc: Real<S>,
        helix: &Helices<S>,
        mass: Real<S>,
        window: Real<S>,
    ) -> Errors<S> {
        let [across, up] = self.detector.point_resolution;
        let across = rows.constant(across * across) / rows;
        let up = rows.constant(up * up) / rows;
        let distortion = self.detector.distortion * self.detector.distortion;
        let softness = helix.momentum().inverse_beta_p(mass);
        let secant_2 = helix.slope * helix.slope + 1.0;
        let in_gas = arc * self.gas * secant_2.sqrt() * softness * softness;
        let angle = window * softness * softness + in_gas / 3.0;
        Errors {
            horizontal: (across * 9.0 + distortion).sqrt(),
            vertical: (up * 4.0 + distortion).sqrt(),
            middle_direction: ((across * 12.0 + 2.0 * distortion) / (arc * arc) + angle * secant_2).sqrt(),
            curvature: (across * 720.0 / (arc * arc) + in_gas * (4.0 / 3.0) * secant_2).sqrt() / arc,
            slope: ((up * 12.0 + 2.0 * distortion) / (arc * arc) + angle * secant_2 * secant_2).sqrt(),
        }
    }

    #[inline(always)]
    fn add_tracks<S: Simd>(&self, simd: S, tracks: &mut Vec<Track>) {
        let Detector { field, pad_rows, dedx_resolution, .. } = *self.detector;
        let [pion, proton] = [Real::splat(simd, PI_PLUS.mass), Real::splat(simd, PROTON.mass)];
        for found in self.found.chunks(Real::<S>::LANES) {
            let truth = Helices::gather(simd, found, |found| &found.path.start);
            let arc = gather(simd, found, |found| found.path.arc);
            let mass = gather(simd, found, |found| found.mass);
            let rows = Real::<S>(gather(simd, found, |found| self.rows_before_rounding(&found.path)).0.floor());
            // The window has already deflected the path itself.
            let errors = self.errors(rows, arc, &truth, mass, Real::splat(simd, 0.0));
            let helix = smeared(simd, found, &truth, arc, &errors, field);
            let momentum = helix.momentum();

            let resolution = (rows.constant(pad_rows.into()) / rows).sqrt() * dedx_resolution;
            let fluctuation = (resolution * gather(simd, found, |found| found.dedx) + 1.0).at_least(0.0);
            let dedx = mean_dedx(simd, mass, truth.momentum().squared()) * fluctuation;
            let n_sigma_pion = (dedx / mean_dedx(simd, pion, momentum.squared()) - 1.0) / resolution;
            let n_sigma_proton = (dedx / mean_dedx(simd, proton, momentum.squared()) - 1.0) / resolution;

            // The stated errors know only what was measured.
            let is_positive = (helix.curvature * -field).is_positive();
            let assumed = proton.when(is_positive & n_sigma_proton.abs().below(n_sigma_pion.abs()), pion);
            let window = gather(simd, found, |found| if found.path.entering { self.window } else { 0.0 });
            let stated = self.errors(rows, arc, &helix, assumed, window);
            let variance =
                Vectors::new(stated.horizontal.square(), stated.vertical.square(), stated.horizontal.square());
            let covariance = momentum_covariance(&helix, arc, &stated);
            let positive_lanes = is_positive.to_bitmask();
            for (lane, found) in found.iter().enumerate() {
                tracks.push(Track {
                    charge: if positive_lanes >> lane & 1 == 1 { 1 } else { -1 },
                    position: helix.position.lane(lane),
                    momentum: momentum.lane(lane),
                    position_variance: variance.lane(lane),
                    momentum_covariance: std::array::from_fn(|term| covariance[term].lanes()[lane]),
                    dedx: dedx.lanes()[lane],
                    n_sigma_pion: n_sigma_pion.lanes()[lane],
                    n_sigma_proton: n_sigma_proton.lanes()[lane],
                    particle: found.path.particle,
                });
            }
        }
    }
}

/// The helices as they are measured.
#[inline(always)]
fn smeared<S: Simd>(
    simd: S,
    found: &[Found],
    truth: &Helices<S>,
    arc: Real<S>,
    errors: &Errors<S>,
    field: f64,
) -> Helices<S> {
    let scale = gather(simd, found, |found| found.scale);
    let Vectors { x, y, z } = Vectors::gather(simd, found, |found| found.shift);
    let shift = Vectors::new(scale * errors.horizontal * x, scale * errors.vertical * y, scale * errors.horizontal * z);
    let bend = scale * errors.curvature * gather(simd, found, |found| found.bend);
    let turn = scale * errors.middle_direction * gather(simd, found, |found| found.turn) - bend * arc * 0.5;
    let curvature = truth.curvature + bend;
    let norm = (turn * turn + 1.0).sqrt().recip();
    Helices {
        position: truth.position + shift,
        sin: (truth.sin + turn * truth.cos) * norm,
        cos: (truth.cos - turn * truth.sin) * norm,
        slope: truth.slope + scale * errors.slope * gather(simd, found, |found| found.rise),
        curvature,
        horizontal: (curvature.constant(RIGIDITY * field) / curvature).abs(),
    }
}

/// Ends `path` after a fraction of its arc, and returns the rest.
fn split(path: &mut Path, fraction: f64) -> Path {
    let whole = *path;
    path.arc *= fraction;
    let start = whole.start.after(path.arc);
    path.depth = start.position.z - whole.start.position.z;
    Path { start, arc: whole.arc - path.arc, depth: whole.depth - path.depth, entering: false, ..whole }
}

#[inline(always)]
fn momentum_covariance<S: Simd>(helix: &Helices<S>, arc: Real<S>, errors: &Errors<S>) -> [Real<S>; 6] {
    let momentum = helix.momentum();
    let zero = arc.constant(0.0);
    let sideways = Vectors::new(momentum.z, zero, -momentum.x);
    // How the momentum moves under each independent error.
    let moves = [
        sideways * errors.middle_direction,
        (momentum * helix.curvature.recip() + sideways * (arc * 0.5)) * errors.curvature,
        Vectors::new(zero, helix.horizontal * errors.slope, zero),
    ];
    let mut covariance = [zero; 6];
    for Vectors { x, y, z } in moves {
        let products = [x * x, x * y, x * z, y * y, y * z, z * z];
        for term in 0..products.len() {
            covariance[term] = covariance[term] + products[term];
        }
    }
    covariance
}
