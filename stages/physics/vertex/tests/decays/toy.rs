//! Makes decays with plain scalar arithmetic in the laboratory frame, and runs the finder on them.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use cutflow_numeric::Rng;
use cutflow_vertex::{Batch, Counts, Errors, Event, Finder, Product, Quantity, Resolution, Setup, Tracks, Vertices};

pub type Vector = [f64; 3];

pub const LAMBDA: f64 = 1.115683;
pub const DAUGHTERS: [f64; 2] = [0.93827209, 0.13957039];
pub const RESOLUTION: Resolution = Resolution { position: 0.01, angle: 0.001, momentum: 0.01 };

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

pub fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// `a + factor b`
pub fn add(a: Vector, factor: f64, b: Vector) -> Vector {
    from_fn(|i| a[i] + factor * b[i])
}

pub fn scaled(a: Vector, factor: f64) -> Vector {
    a.map(|value| value * factor)
}

pub fn direction(rng: &mut Rng) -> Vector {
    let (z, (sin, cos)) = (rng.between(-1.0, 1.0), libm::sincos(rng.between(0.0, TAU)));
    [(1.0 - z * z).sqrt() * cos, (1.0 - z * z).sqrt() * sin, z]
}

#[derive(Clone, Copy, Debug)]
pub struct Track {
    pub charge: f64,
    pub position: Vector,
    pub momentum: Vector,
}

impl Track {
    /// The path of half a turn.
    pub fn half_turn(&self, field: Vector) -> f64 {
        PI * norm(self.momentum) / (0.00299792458 * self.charge.abs() * norm(field))
    }

    /// The same track, `path` cm further on.
    pub fn moved(&self, path: f64, field: Vector) -> Self {
        let (p, size) = (self.momentum, norm(self.momentum));
        if norm(field) == 0.0 {
            return Self { position: add(self.position, path / size, p), ..*self };
        }
        let (axis, k) = (scaled(field, 1.0 / norm(field)), 0.00299792458 * self.charge * norm(field));
        let along = scaled(axis, dot(p, axis));
        let (across, force, angle) = (add(p, -1.0, along), cross(p, axis), k * path / size);
        let versine = 2.0 * libm::sin(angle / 2.0) * libm::sin(angle / 2.0);
        let position =
            add(add(add(self.position, path / size, along), libm::sin(angle) / k, across), versine / k, force);
        Self { position, momentum: add(add(along, libm::cos(angle), across), libm::sin(angle), force), ..*self }
    }

    pub fn smeared(&self, rng: &mut Rng, resolution: Resolution) -> Self {
        let (size, noise): (f64, Vector) = (norm(self.momentum), from_fn(|_| rng.normal()));
        let kick = scaled(cross(self.momentum, noise), resolution.angle / size);
        Self {
            position: self.position.map(|value| value + resolution.position * rng.normal()),
            momentum: add(scaled(self.momentum, 1.0 + resolution.momentum * rng.normal()), size, kick),
            ..*self
        }
    }
}

/// The daughters of a Lambda from the origin, at their common point.
pub fn decay(rng: &mut Rng) -> [Track; 2] {
    let [m1, m2] = DAUGHTERS;
    let rest =
        ((LAMBDA * LAMBDA - (m1 + m2) * (m1 + m2)) * (LAMBDA * LAMBDA - (m1 - m2) * (m1 - m2))).sqrt() / (2.0 * LAMBDA);
    let (flight, beta_gamma, axis) = (direction(rng), rng.between(1.0, 3.0), direction(rng));
    let (gamma, position) = ((1.0 + beta_gamma * beta_gamma).sqrt(), scaled(flight, rng.between(1.0, 20.0)));
    [(1.0, m1), (-1.0, m2)].map(|(charge, mass)| {
        let p = scaled(axis, charge * rest);
        let boost = (gamma - 1.0) * dot(p, flight) + beta_gamma * (rest * rest + mass * mass).sqrt();
        Track { charge, position, momentum: add(p, boost, flight) }
    })
}

pub fn setup(field: Vector) -> Setup {
    Setup::new(field, DAUGHTERS.map(Product::track).to_vec())
}

pub struct Found {
    /// The number of each pair that was fitted, and its quantities.
    pub rows: Vec<(usize, Vec<f64>)>,
    pub counts: Counts,
}

/// Makes each pair an event of its own, all with the same `vertices`.
pub fn find(setup: &Setup, pairs: &[[Track; 2]], errors: Errors, vertices: &[Vector], asked: &[Quantity]) -> Found {
    let column = |value: &dyn Fn(&Track) -> f64| pairs.iter().flatten().map(value).collect::<Vec<f64>>();
    let position: [_; 3] = from_fn(|i| column(&|track| track.position[i]));
    let momentum: [_; 3] = from_fn(|i| column(&|track| track.momentum[i]));
    let points: [Vec<f64>; 3] = from_fn(|i| vertices.iter().map(|vertex| vertex[i]).collect());
    let charge = column(&|track| track.charge);
    let tracks = Tracks {
        charge: &charge,
        position: from_fn(|i| &position[i][..]),
        momentum: from_fn(|i| &momentum[i][..]),
        errors,
        masses: None,
        makeup: None,
    };
    assert!(tracks.usable().iter().all(|&usable| usable));

    let numbers: Vec<u32> = (0..(2 * pairs.len()).max(vertices.len()) as u32).collect();
    let event = |i: usize| Event {
        products: [&numbers[2 * i..][..1], &numbers[2 * i + 1..][..1], &[], &[], &[], &[]],
        vertices: &numbers[..vertices.len()],
        ..Event::default()
    };
    let events: Vec<Event> = (0..pairs.len()).map(event).collect();
    let vertices = Vertices { position: from_fn(|i| &points[i][..]), ..Vertices::default() };
    let finder = Finder::new(setup, &[tracks.clone(), tracks], &vertices, &events).unwrap();
    let (mut rows, mut room) = (vec![], Batch::default());
    for number in 0..finder.batches() {
        let mut batch = finder.find(number, &mut room);
        batch.fit();
        let mut columns = vec![vec![]; asked.len()];
        batch.measure(asked, &mut columns);
        for (i, track) in batch.track_rows(0).enumerate() {
            rows.push((track as usize / 2, columns.iter().map(|column| column[i]).collect()));
        }
    }
    Found { rows, counts: room.counts }
}

/// The least of `function` between `low` and `high`, by finer and finer grids.
pub fn minimise(mut low: f64, mut high: f64, function: impl Fn(f64) -> f64) -> (f64, f64) {
    let mut best = (low, f64::INFINITY);
    for points in [200, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8] {
        let step = (high - low) / points as f64;
        let grid = (0..=points).map(|i| low + step * i as f64).map(|at| (at, function(at)));
        best = grid.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        (low, high) = (best.0 - step, best.0 + step);
    }
    best
}
