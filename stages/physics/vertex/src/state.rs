//! A track or a candidate at one point, with its covariance, and how that is carried along.

use cutflow_numeric::{Real, Simd};

use crate::helix::{Helix, Transport};
use crate::lanes::FIELDS;
use crate::space::{Matrix, Vector};

/// A change of a track's point and momentum, or a gradient with respect to them.
#[derive(Clone, Copy)]
pub struct Parameters<S: Simd> {
    pub position: Vector<S>,
    pub momentum: Vector<S>,
}

impl<S: Simd> Parameters<S> {
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> Real<S> {
        self.position.dot(other.position) + self.momentum.dot(other.momentum)
    }
}

/// [`Parameters`] and the mass.
#[derive(Clone, Copy)]
pub struct Change<S: Simd> {
    pub position: Vector<S>,
    pub momentum: Vector<S>,
    pub mass: Real<S>,
}

impl<S: Simd> Change<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { position: Vector::zero(simd), momentum: Vector::zero(simd), mass: Real::splat(simd, 0.0) }
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> Real<S> {
        self.mass.mul_add(other.mass, self.position.dot(other.position) + self.momentum.dot(other.momentum))
    }

    /// `self * factor + term`.
    #[inline(always)]
    pub fn mul_add(&self, factor: Real<S>, term: &Self) -> Self {
        Self {
            position: self.position.mul_add(factor, term.position),
            momentum: self.momentum.mul_add(factor, term.momentum),
            mass: self.mass.mul_add(factor, term.mass),
        }
    }
}

/// A step along a track, as linear maps of the momentum at its start.
pub trait Motion<S: Simd> {
    fn displacement(&self, momentum: Vector<S>) -> Vector<S>;
    fn turn(&self, momentum: Vector<S>) -> Vector<S>;

    #[inline(always)]
    fn displace_rows(&self, Matrix([a, b, c]): Matrix<S>) -> Matrix<S> {
        Matrix([self.displacement(a), self.displacement(b), self.displacement(c)])
    }

    #[inline(always)]
    fn turn_rows(&self, Matrix([a, b, c]): Matrix<S>) -> Matrix<S> {
        Matrix([self.turn(a), self.turn(b), self.turn(c)])
    }
}

impl<S: Simd> Motion<S> for Transport<S> {
    #[inline(always)]
    fn displacement(&self, momentum: Vector<S>) -> Vector<S> {
        Transport::displacement(self, momentum)
    }

    #[inline(always)]
    fn turn(&self, momentum: Vector<S>) -> Vector<S> {
        Transport::turn(self, momentum)
    }
}

#[derive(Clone, Copy)]
pub struct Covariance<S: Simd> {
    pub position: Matrix<S>,
    /// A row for each coordinate, and a column for each component of the momentum.
    pub mixed: Matrix<S>,
    pub momentum: Matrix<S>,
    /// If set, `position` is known to be a multiple of the unit matrix and `mixed` to be zero. That only saves work.
    pub is_round: bool,
}

impl<S: Simd> Covariance<S> {
    /// From a matrix that begins with x, y, z, px, py and pz, turned into the field's `frame`.
    #[inline(always)]
    pub fn in_frame<const N: usize>(matrix: &[[Real<S>; N]; N], frame: &Matrix<S>) -> Self {
        Self {
            position: frame.rotate(&block(matrix, 0, 0)),
            mixed: frame.rotate(&block(matrix, 0, 3)),
            momentum: frame.rotate(&block(matrix, 3, 3)),
            is_round: false,
        }
    }

    #[inline(always)]
    pub fn from_fields(fields: [[Real<S>; FIELDS]; 3], is_round: bool) -> Self {
        let [[xx, xy, xz, yy, yz, zz, _, last], [a, b, c, d, e, f, g, h], [uu, uv, uw, vv, vw, ww, ..]] = fields;
        Self {
            position: Matrix::symmetric([xx, xy, xz, yy, yz, zz]),
            mixed: Matrix([Vector::new(a, b, c), Vector::new(d, e, f), Vector::new(g, h, last)]),
            momentum: Matrix::symmetric([uu, uv, uw, vv, vw, ww]),
            is_round,
        }
    }

    #[inline(always)]
    pub fn fields(&self) -> [[Real<S>; FIELDS]; 3] {
        let [x, y, z] = self.position.0;
        let [a, b, c] = self.mixed.0;
        let [u, v, w] = self.momentum.0;
        let unused = x.x.constant(0.0);
        [
            [x.x, x.y, x.z, y.y, y.z, z.z, unused, c.z],
            [a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y],
            [u.x, u.y, u.z, v.y, v.z, w.z, unused, unused],
        ]
    }

    #[inline(always)]
    pub fn times(&self, h: &Parameters<S>) -> Parameters<S> {
        if self.is_round {
            let zero = h.position.x.constant(0.0);
            let momentum = self.momentum.times_add(h.momentum, Vector::new(zero, zero, zero));
            return Parameters { position: h.position * self.position.0[0].x, momentum };
        }
        Parameters {
            position: self.mixed.times_add(h.momentum, self.position.times(h.position)),
            momentum: self.momentum.times_add(h.momentum, self.mixed.transposed().times(h.position)),
        }
    }
}

#[inline(always)]
fn block<S: Simd, const N: usize>(matrix: &[[Real<S>; N]; N], top: usize, left: usize) -> Matrix<S> {
    let a = &matrix[top][left..];
    let b = &matrix[top + 1][left..];
    let c = &matrix[top + 2][left..];
    Matrix([Vector::new(a[0], a[1], a[2]), Vector::new(b[0], b[1], b[2]), Vector::new(c[0], c[1], c[2])])
}

/// A measured track, or a candidate.
#[derive(Clone, Copy)]
pub struct State<S: Simd> {
    pub helix: Helix<S>,
    pub covariance: Covariance<S>,
    pub mass: Real<S>,
    /// The mass's row of the covariance. It is zero if the mass is known.
    pub with_mass: Change<S>,
}

impl<S: Simd> State<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        let zeros = [Real::splat(simd, 0.0); FIELDS];
        let covariance = Covariance::from_fields([zeros; 3], false);
        Self { helix: Helix::from_fields(zeros), covariance, mass: zeros[0], with_mass: Change::zero(simd) }
    }

    /// The same track after `t` in a uniform field.
    #[inline(always)]
    pub fn at(&self, t: Real<S>) -> Self {
        let transport = self.helix.transport(t);
        let helix = self.helix;
        let position = transport.carry(helix.position, helix.momentum);
        self.moved(&transport, Helix { position, momentum: transport.turn(helix.momentum), ..helix })
    }

    /// Carries the covariance to `helix`, where `motion` has taken the track.
    #[inline(always)]
    pub fn moved(&self, motion: &impl Motion<S>, helix: Helix<S>) -> Self {
        let Covariance { position, mixed, momentum, .. } = self.covariance;
        // Of the new position with the old momentum.
        let halfway = mixed + motion.displace_rows(momentum).transposed();
        let position = position + motion.displace_rows(mixed).transposed() + motion.displace_rows(halfway);
        let momentum = motion.turn_rows(motion.turn_rows(momentum).transposed());
        let covariance = Covariance {
            position: position.upper(),
            mixed: motion.turn_rows(halfway),
            momentum: momentum.upper(),
            is_round: false,
        };
        let with_mass = Change {
            position: self.with_mass.position + motion.displacement(self.with_mass.momentum),
            momentum: motion.turn(self.with_mass.momentum),
            mass: self.with_mass.mass,
        };
        Self { helix, covariance, mass: self.mass, with_mass }
    }

    /// Takes what a step of a fit without constraints reads. The compiler then computes no more of `other`.
    #[inline(always)]
    pub fn take_for_step(&mut self, other: &Self) {
        self.helix = other.helix;
        self.covariance.position = other.covariance.position;
        self.covariance.mixed = other.covariance.mixed;
        self.mass = other.mass;
        self.with_mass.position = other.with_mass.position;
    }

    /// The covariance times a gradient.
    #[inline(always)]
    pub fn spread(&self, gradient: &Change<S>) -> Change<S> {
        let spread = self.covariance.times(&Parameters { position: gradient.position, momentum: gradient.momentum });
        Change {
            position: self.with_mass.position.mul_add(gradient.mass, spread.position),
            momentum: self.with_mass.momentum.mul_add(gradient.mass, spread.momentum),
            mass: self.with_mass.dot(gradient),
        }
    }

    /// Adds `change * factor` to the measured values.
    #[inline(always)]
    pub fn shift(&mut self, change: &Change<S>, factor: Real<S>) {
        self.helix.position = change.position.mul_add(factor, self.helix.position);
        self.helix.momentum = change.momentum.mul_add(factor, self.helix.momentum);
        self.mass = change.mass.mul_add(factor, self.mass);
    }

    /// Refits a candidate to have this mass, and gives the chi2 of that.
    #[inline(always)]
    pub fn constrain_mass(&mut self, simd: S, mass: f64) -> Real<S> {
        let row = self.with_mass;
        let miss = -(self.mass - mass);
        let weight = row.mass.recip();
        self.shift(&row, miss * weight);
        let position = row.position * weight;
        let momentum = row.momentum * weight;
        let covariance = &mut self.covariance;
        covariance.position = covariance.position - Matrix::outer(position, row.position);
        covariance.mixed = covariance.mixed - Matrix::outer(position, row.momentum);
        covariance.momentum = covariance.momentum - Matrix::outer(momentum, row.momentum);
        self.mass = Real::splat(simd, mass);
        self.with_mass = Change::zero(simd);
        miss.square() * weight
    }

    /// The chi2 for the track to pass through a `point` with this covariance. The track is at its nearest to it.
    #[inline(always)]
    pub fn chi2_to(&self, point: Vector<S>, covariance: &Matrix<S>) -> Real<S> {
        let weight = (self.covariance.position + *covariance).inverse_across(self.helix.momentum);
        weight.chi2_of(self.helix.position - point)
    }

    #[inline(always)]
    pub fn mass_fields(&self) -> [Real<S>; FIELDS] {
        let Change { position: r, momentum: p, mass } = self.with_mass;
        [self.mass, r.x, r.y, r.z, p.x, p.y, p.z, mass]
    }

    #[inline(always)]
    pub fn set_mass_fields(&mut self, [value, x, y, z, px, py, pz, mass]: [Real<S>; FIELDS]) {
        self.mass = value;
        self.with_mass = Change { position: Vector::new(x, y, z), momentum: Vector::new(px, py, pz), mass };
    }
}
