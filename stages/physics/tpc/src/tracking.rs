//! Turns paths in the gas into measured tracks: losses, splitting, errors with their covariance, and dE/dx.

use cutflow_numeric::Rng;
use cutflow_particles::{RIGIDITY, Vector, scattering_strength};

use crate::Particle;
use crate::helix::Helix;
use crate::ionisation::mean_dedx;
use crate::settings::Detector;
use crate::species::{PI_PLUS, PROTON};
use crate::transport::{Path, inverse_beta_p};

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
struct Errors {
    horizontal: f64,
    vertical: f64,
    middle_direction: f64,
    curvature: f64,
    slope: f64,
}

pub struct Tracker<'a> {
    detector: &'a Detector,
    rows_per_cm: f64,
    /// Squared scattering angles at beta p = 1 GeV: in the window, and in one cm of gas.
    window: f64,
    gas: f64,
}

impl<'a> Tracker<'a> {
    pub fn new(detector: &'a Detector) -> Self {
        let (window, gas) =
            (scattering_strength(detector.window_radiation_lengths), scattering_strength(TYPICAL_ARC / GAS));
        let rows_per_cm = f64::from(detector.pad_rows) / detector.size[2];
        Self { detector, rows_per_cm, window: window * window, gas: gas * gas / TYPICAL_ARC }
    }

    /// Replaces `tracks` by those found along `paths`, in an order that says nothing of their origin.
    pub fn measure(&self, particles: &[Particle], paths: &mut Vec<Path>, tracks: &mut Vec<Track>, rng: &mut Rng) {
        let detector = self.detector;
        for whole in 0..paths.len() {
            if rng.chance(detector.split_tracks) {
                let second = split(&mut paths[whole], rng.uniform());
                paths.push(second);
            }
        }
        paths.retain(|path| self.rows(path) >= f64::from(detector.min_rows));
        rng.shuffle(paths);

        tracks.clear();
        let reach = detector.two_track_distance * detector.two_track_distance;
        for path in &*paths {
            if rng.chance(detector.efficiency) {
                // The count includes the path itself.
                let crowd =
                    paths.iter().filter(|other| (other.start.position - path.start.position).squared() <= reach);
                let wrong = rng.chance(detector.mismeasured * crowd.count() as f64);
                let scale = if wrong { detector.mismeasured_scale } else { 1.0 };
                tracks.push(self.track(path, particles[path.particle].species.mass, scale, rng));
            }
        }
    }

    fn rows(&self, path: &Path) -> f64 {
        // Half a row of slack, so that a path through the whole gas counts every row.
        (path.depth * self.rows_per_cm + 0.5).floor()
    }

    /// The errors of a parabola and a line through evenly spaced points (Gluckstern 1963), with distortions and with
    /// scattering in the gas and in `window`.
    fn errors(&self, path: &Path, helix: &Helix, mass: f64, window: f64) -> Errors {
        let [across, up] = self.detector.point_resolution.map(|error| error * error / self.rows(path));
        let (distortion, arc) = (self.detector.distortion * self.detector.distortion, path.arc);
        let (softness, secant_2) = (inverse_beta_p(mass, helix.momentum()), 1.0 + helix.slope * helix.slope);
        let in_gas = self.gas * arc * secant_2.sqrt() * softness * softness;
        let angle = window * softness * softness + in_gas / 3.0;
        Errors {
            horizontal: (9.0 * across + distortion).sqrt(),
            vertical: (4.0 * up + distortion).sqrt(),
            middle_direction: ((12.0 * across + 2.0 * distortion) / (arc * arc) + angle * secant_2).sqrt(),
            curvature: (720.0 * across / (arc * arc) + 4.0 / 3.0 * in_gas * secant_2).sqrt() / arc,
            slope: ((12.0 * up + 2.0 * distortion) / (arc * arc) + angle * secant_2 * secant_2).sqrt(),
        }
    }

    fn track(&self, path: &Path, mass: f64, scale: f64, rng: &mut Rng) -> Track {
        let (truth, field) = (&path.start, self.detector.field);
        // The window has already deflected the path itself.
        let errors = self.errors(path, truth, mass, 0.0);
        let mut draw = |error: f64| scale * error * rng.normal();
        let shift = Vector::new(draw(errors.horizontal), draw(errors.vertical), draw(errors.horizontal));
        let bend = draw(errors.curvature);
        let turn = draw(errors.middle_direction) - bend * path.arc / 2.0;
        let (curvature, norm) = (truth.curvature + bend, 1.0 / (1.0 + turn * turn).sqrt());
        let helix = Helix {
            position: truth.position + shift,
            sin: (truth.sin + turn * truth.cos) * norm,
            cos: (truth.cos - turn * truth.sin) * norm,
            slope: truth.slope + draw(errors.slope),
            curvature,
            horizontal: (RIGIDITY * field / curvature).abs(),
        };
        let momentum = helix.momentum();

        let resolution = self.detector.dedx_resolution * (f64::from(self.detector.pad_rows) / self.rows(path)).sqrt();
        let dedx = mean_dedx(mass, truth.momentum().squared()) * (1.0 + resolution * rng.normal()).max(0.0);
        let n_sigma = |mass| (dedx / mean_dedx(mass, momentum.squared()) - 1.0) / resolution;
        let (n_sigma_pion, n_sigma_proton) = (n_sigma(PI_PLUS.mass), n_sigma(PROTON.mass));

        // The stated errors know only what was measured.
        let charge = if curvature * field < 0.0 { 1 } else { -1 };
        let assumed = if charge > 0 && n_sigma_proton.abs() < n_sigma_pion.abs() { &PROTON } else { &PI_PLUS };
        let stated = self.errors(path, &helix, assumed.mass, if path.entering { self.window } else { 0.0 });
        let (across, up) = (stated.horizontal * stated.horizontal, stated.vertical * stated.vertical);
        Track {
            charge,
            position: helix.position,
            momentum,
            position_variance: Vector::new(across, up, across),
            momentum_covariance: momentum_covariance(&helix, path.arc, &stated),
            dedx,
            n_sigma_pion,
            n_sigma_proton,
            particle: path.particle,
        }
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

fn momentum_covariance(helix: &Helix, arc: f64, errors: &Errors) -> [f64; 6] {
    let momentum = helix.momentum();
    let sideways = Vector::new(momentum.z, 0.0, -momentum.x);
    // How the momentum moves under each independent error.
    let moves = [
        sideways * errors.middle_direction,
        (momentum * (1.0 / helix.curvature) + sideways * (arc / 2.0)) * errors.curvature,
        Vector::new(0.0, helix.horizontal * errors.slope, 0.0),
    ];
    let products = moves.map(|Vector { x, y, z }| [x * x, x * y, x * z, y * y, y * z, z * z]);
    std::array::from_fn(|term| products.iter().map(|product| product[term]).sum())
}
