//! A small source of events: chosen decays among prompt tracks, in a uniform field, with Gaussian errors.
//!
//! The beam runs along z. There is no material, and a track is measured at the first layer outside where it starts.

use cutflow_numeric::Rng;

use crate::kinematics::phase_space;
use crate::{Chain, Particle, RIGIDITY, Vector, azimuth};

/// The layers are cylinders at multiples of this radius, in cm.
const LAYER_SPACING: f64 = 3.0;
/// A track that starts further out, or is softer or more forward, is not measured.
const OUTER_RADIUS: f64 = 60.0;
const LEAST_PT: f64 = 0.05;
const LEAST_SINE: f64 = 0.2;
/// The spread of the collisions along the beam, in cm.
const LUMINOUS_LENGTH: f64 = 5.0;
/// A photon converts between these distances from where it was made, in cm.
const CONVERSION_RANGE: [f64; 2] = [3.0, 40.0];
/// Neither electron of a conversion takes less than this share of the momentum.
const LEAST_SHARE: f64 = 0.02;
/// Each further body takes several times as many draws.
const MOST_BODIES: usize = 6;
/// The codes of the prompt tracks, in their proportions.
const PROMPT: [i32; 8] = [211, 211, 211, 211, 211, 211, 321, 2212];

pub struct EventSource<'a> {
    /// Each with its mean number in an event, of which half are its conjugate.
    pub decays: &'a [(Chain, f64)],
    /// The mean number of prompt tracks.
    pub prompt: f64,
    /// In tesla.
    pub field: Vector,
    /// The errors of each coordinate of a track, of its direction, and of its momentum as a fraction.
    pub position_error: f64,
    pub angle_error: f64,
    pub momentum_error: f64,
    /// Of each coordinate of the primary vertex.
    pub vertex_error: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct TrueParticle {
    pub species: Particle,
    pub parent: Option<usize>,
    /// Where it was made, and its momentum there.
    pub position: Vector,
    pub momentum: Vector,
    /// How far it flew, if it decayed.
    pub path: Option<f64>,
    /// It has a track, or all its final products have.
    pub reconstructed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Track {
    pub particle: usize,
    pub position: Vector,
    pub momentum: Vector,
}

#[derive(Debug, Default)]
pub struct Event {
    /// As measured.
    pub vertex: Vector,
    pub particles: Vec<TrueParticle>,
    /// In a random order.
    pub tracks: Vec<Track>,
}

impl EventSource<'_> {
    /// Why a chain cannot be simulated, if it cannot.
    pub fn problem(chain: &Chain) -> Option<String> {
        let particle = chain.particle;
        let count = chain.products.len();
        let threshold: f64 = chain.products.iter().map(|product| product.particle.mass).sum();
        if count == 0 {
            None
        } else if particle.mass == 0.0 {
            let is_pair = count == 2 && chain.products.iter().all(|product| product.particle.pdg.abs() == 11);
            (!is_pair).then(|| "a photon converts into `e+ e-`".to_owned())
        } else if particle.ctau.is_infinite() {
            Some(format!("{particle} is stable"))
        } else if particle.mass <= threshold {
            Some(format!("{particle} is lighter than its products"))
        } else if count > MOST_BODIES {
            Some(format!("{particle} has {count} products, and the limit is {MOST_BODIES}"))
        } else {
            chain.products.iter().find_map(Self::problem)
        }
    }

    pub fn event(&self, rng: &mut Rng) -> Event {
        let origin = Vector::new(0.0, 0.0, LUMINOUS_LENGTH * rng.normal());
        let mut event = Event { vertex: origin + gaussian(rng) * self.vertex_error, ..Event::default() };
        let mut produce = |chain: &Chain, rng: &mut Rng| {
            let chain = if rng.chance(0.5) { &chain.conjugate() } else { chain };
            self.follow(chain, None, origin, spectrum(chain.particle.mass, rng), &mut event, rng);
        };
        for (chain, rate) in self.decays {
            for _ in 0..rng.poisson(*rate) {
                produce(chain, rng);
            }
        }
        for _ in 0..rng.poisson(self.prompt) {
            let particle = Particle::known(PROMPT[rng.below(PROMPT.len())]);
            produce(&Chain { particle, products: Vec::new() }, rng);
        }
        rng.shuffle(&mut event.tracks);
        event
    }

    /// The covariance of a track's momentum. Its position has `position_error` in each coordinate.
    pub fn momentum_covariance(&self, momentum: Vector) -> [[f64; 3]; 3] {
        let across = self.angle_error * self.angle_error;
        let along = self.momentum_error * self.momentum_error - across;
        let p: [f64; 3] = momentum.into();
        let element = |i: usize, j: usize| along * p[i] * p[j] + if i == j { across * momentum.squared() } else { 0.0 };
        [0, 1, 2].map(|i| [0, 1, 2].map(|j| element(i, j)))
    }

    /// Adds a particle and all that it decays into. Says whether it is reconstructed.
    fn follow(
        &self,
        chain: &Chain,
        parent: Option<usize>,
        position: Vector,
        momentum: Vector,
        event: &mut Event,
        rng: &mut Rng,
    ) -> bool {
        let species = chain.particle;
        let index = event.particles.len();
        event.particles.push(TrueParticle { species, parent, position, momentum, path: None, reconstructed: false });
        let mut reconstructed = true;
        if chain.products.is_empty() {
            let track = self.measure(index, &event.particles[index], rng);
            reconstructed = track.is_some();
            event.tracks.extend(track);
        } else {
            let converts = species.mass == 0.0;
            let path = if converts {
                rng.between(CONVERSION_RANGE[0], CONVERSION_RANGE[1])
            } else {
                species.ctau * momentum.length() / species.mass * rng.exponential()
            };
            event.particles[index].path = Some(path);
            let (vertex, momentum) = self.moved(&event.particles[index], path);
            let momenta = if converts {
                let share = rng.between(LEAST_SHARE, 1.0 - LEAST_SHARE);
                vec![momentum * share, momentum * (1.0 - share)]
            } else {
                let masses: Vec<f64> = chain.products.iter().map(|product| product.particle.mass).collect();
                phase_space(species.mass, momentum, &masses, rng)
            };
            for (product, momentum) in chain.products.iter().zip(momenta) {
                reconstructed &= self.follow(product, Some(index), vertex, momentum, event, rng);
            }
        }
        event.particles[index].reconstructed = reconstructed;
        reconstructed
    }

    fn measure(&self, index: usize, particle: &TrueParticle, rng: &mut Rng) -> Option<Track> {
        let radius = libm::hypot(particle.position.x, particle.position.y);
        let pt = libm::hypot(particle.momentum.x, particle.momentum.y);
        let p = particle.momentum.length();
        if particle.species.charge == 0 || !(radius < OUTER_RADIUS) || pt < LEAST_PT.max(LEAST_SINE * p) {
            return None;
        }
        let (position, momentum) = self.moved(particle, (LAYER_SPACING - radius % LAYER_SPACING) * p / pt);
        let kick = momentum.cross(gaussian(rng)) * self.angle_error;
        Some(Track {
            particle: index,
            position: position + gaussian(rng) * self.position_error,
            momentum: momentum * (1.0 + self.momentum_error * rng.normal()) + kick,
        })
    }

    /// The position and momentum after `path`.
    fn moved(&self, particle: &TrueParticle, path: f64) -> (Vector, Vector) {
        let p = particle.momentum;
        let t = path / particle.momentum.length();
        let k = RIGIDITY * f64::from(particle.species.charge) * self.field.length();
        if k == 0.0 {
            return (particle.position + p * t, p);
        }
        let axis = self.field * (1.0 / self.field.length());
        let along = axis * p.dot(axis);
        let force = p.cross(axis);
        let (sin, cos) = libm::sincos(k * t);
        let position = particle.position + along * t + (p - along) * (sin / k) + force * ((1.0 - cos) / k);
        (position, along + (p - along) * cos + force * sin)
    }
}

fn gaussian(rng: &mut Rng) -> Vector {
    Vector::new(rng.normal(), rng.normal(), rng.normal())
}

/// A momentum within one unit of pseudorapidity. The mean pT rises with the mass.
fn spectrum(mass: f64, rng: &mut Rng) -> Vector {
    let pt = 0.1 + 0.5 * mass + (0.2 + 0.4 * mass) * (rng.exponential() + rng.exponential());
    let (cos, sin) = azimuth(rng);
    Vector::new(cos, sin, libm::sinh(rng.between(-1.0, 1.0))) * pt
}
