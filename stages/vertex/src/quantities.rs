//! What can be asked of a fitted candidate.

use cutflow_numeric::Simd;
use cutflow_numeric::vectorised;

use crate::finder::Candidates;
use crate::fit::Fit;
use crate::lanes::{Real, Rows, WIDEST, rows_from};
use crate::space::{Matrix, Vector, length};

/// Candidates that are unpacked at once.
const BLOCK: usize = 128;

/// A `usize` is an axis of the input's frame, or for `Dca` and first in `DaughterMomentum` a daughter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Vertex(usize),
    VertexError(usize),
    Momentum(usize),
    DaughterMomentum(usize, usize),
    Mass,
    MassError,
    Chi2,
    /// The distance between the measured tracks at their closest approach.
    Dr,
    /// A measured track's distance from its nearest primary vertex.
    Dca(usize),
    /// The primary vertex that the candidate points at best. The next six refer to it.
    Primary(usize),
    Flight,
    /// From the decay vertex's error alone.
    FlightError,
    ImpactParameter,
    CosPointing,
    ProperLength,
    /// The distance between the measured tracks in the plane through the primary vertex across the beam.
    PairDistance,
    /// The Armenteros-Podolanski variables.
    Alpha,
    Qt,
}

impl Quantity {
    fn needs_primary(&self) -> bool {
        use Quantity::*;
        matches!(self, Primary(_) | Flight | FlightError | ImpactParameter | CosPointing | ProperLength | PairDistance)
    }
}

impl Candidates<'_> {
    /// Adds a value for each of `pairs`, which must rise, to the column of each of `quantities`.
    pub fn measure(&self, quantities: &[Quantity], pairs: &[u32], columns: &mut [Vec<f64>]) {
        assert!(pairs.is_sorted());
        let Some(before) = columns.first().map(Vec::len) else { return };
        columns.iter_mut().for_each(|column| column.reserve(pairs.len().next_multiple_of(WIDEST)));
        vectorised!(self.finder.setup.level, simd => self.measure_with(simd, quantities, pairs, columns));
        columns.iter_mut().for_each(|column| column.truncate(before + pairs.len()));
    }

    #[inline(always)]
    fn measure_with<S: Simd>(&self, simd: S, quantities: &[Quantity], pairs: &[u32], columns: &mut [Vec<f64>]) {
        let needs_primary = quantities.iter().any(Quantity::needs_primary);
        let axes = Matrix::splat(simd, self.finder.frame).transposed().0;
        let mut candidates = Vec::with_capacity(BLOCK / Real::<S>::LANES);
        for block in pairs.chunks(BLOCK) {
            candidates.clear();
            for start in (0..block.len()).step_by(Real::<S>::LANES) {
                let pairs = rows_from::<S>(block, start);
                let (fit, daughters) = (self.batch.load(simd, &pairs), self.batch.daughters_of::<S>(&pairs));
                let primary = if needs_primary { self.best_primary(simd, &fit, &daughters[0]) } else { fit.vertex };
                candidates.push(Candidate { fit, pairs, daughters, primary });
            }
            // With the loops the other way round, the compiler computes every quantity ahead, asked for or not.
            for (quantity, column) in quantities.iter().zip(&mut *columns) {
                for candidate in &candidates {
                    column.extend_from_slice(self.value(simd, *quantity, candidate, &axes).lanes());
                }
            }
        }
    }

    #[inline(always)]
    fn value<S: Simd>(&self, simd: S, quantity: Quantity, candidate: &Candidate<S>, axes: &[Vector<S>; 3]) -> Real<S> {
        let Candidate { fit, daughters, primary, .. } = candidate;
        let [p1, p2] = fit.momenta;
        let (momentum, flight) = (p1 + p2, fit.vertex - *primary);
        let zero = Vector::splat(simd, [0.0; 3]);
        let (by_vertex, by_momenta) = match quantity {
            Quantity::Vertex(axis) => return fit.vertex.dot(axes[axis]),
            Quantity::Momentum(axis) => return momentum.dot(axes[axis]),
            Quantity::DaughterMomentum(daughter, axis) => return fit.momenta[daughter].dot(axes[axis]),
            Quantity::Primary(axis) => return primary.dot(axes[axis]),
            Quantity::Mass => return self.mass(fit).0,
            Quantity::Chi2 => return fit.chi2,
            Quantity::Dr => {
                let tracks = self.finder.helices_of(simd, daughters);
                return self.batch.closest(simd, &candidate.pairs).finish(&tracks, self.finder.limits(simd));
            }
            Quantity::Dca(daughter) => return Real::pick(simd, &self.finder.dca, &daughters[daughter]),
            Quantity::Flight => return flight.norm(),
            Quantity::ImpactParameter => return (flight.cross(momentum).square() / momentum.square()).sqrt(),
            Quantity::CosPointing => return cosine(flight, momentum),
            Quantity::ProperLength => return self.mass(fit).0 * (flight.square() / momentum.square()).sqrt(),
            Quantity::PairDistance => return self.pair_distance(simd, candidate, axes),
            Quantity::Alpha => return (p1 - p2).dot(momentum) / momentum.square(),
            Quantity::Qt => return (p1.cross(p2).square() / momentum.square()).sqrt(),
            Quantity::VertexError(axis) => (axes[axis], [zero; 2]),
            Quantity::FlightError => {
                let direction = flight.when(flight.square().is_positive(), momentum);
                (direction * direction.norm().recip(), [zero; 2])
            }
            Quantity::MassError => {
                let (mass, [e1, e2]) = self.mass(fit);
                (zero, [(p1 * (e2 / e1) - p2) * mass.recip(), (p2 * (e1 / e2) - p1) * mass.recip()])
            }
        };
        let pair = self.finder.pair(simd, daughters);
        pair.error(&pair.constraint_at(fit), by_vertex, by_momenta)
    }

    /// The mass, and the daughters' energies.
    #[inline(always)]
    fn mass<S: Simd>(&self, fit: &Fit<S>) -> (Real<S>, [Real<S>; 2]) {
        let ([p1, p2], [m1, m2]) = (fit.momenta, self.finder.setup.masses);
        let (e1, e2) = ((p1.square() + m1 * m1).sqrt(), (p2.square() + m2 * m2).sqrt());
        (((e1 * e2 - p1.dot(p2)) * 2.0 + (m1 * m1 + m2 * m2)).at_least(f64::MIN_POSITIVE).sqrt(), [e1, e2])
    }

    /// Of equally good vertices, the first.
    #[inline(always)]
    fn best_primary<S: Simd>(&self, simd: S, fit: &Fit<S>, tracks: &Rows) -> Vector<S> {
        let momentum = fit.momenta[0] + fit.momenta[1];
        let (mut best, mut best_score) = (fit.vertex, Real::splat(simd, f64::NEG_INFINITY));
        let mut vertices = self.finder.vertices_of::<S>(tracks);
        if vertices.is_one_each() {
            return vertices.next(simd).unwrap_or(best);
        }
        while let Some(vertex) = vertices.next(simd) {
            // This rises with the cosine, and needs no root.
            let flight = fit.vertex - vertex;
            let along = flight.dot(momentum);
            let score = along * along.abs() / flight.square().at_least(f64::MIN_POSITIVE);
            (best, best_score) = (vertex.when(score.above(best_score), best), score.max(best_score));
        }
        best
    }

    #[inline(always)]
    fn pair_distance<S: Simd>(&self, simd: S, candidate: &Candidate<S>, axes: &[Vector<S>; 3]) -> Real<S> {
        let Candidate { fit, daughters, primary, .. } = candidate;
        let beam = self.finder.setup.beam;
        let beam = Matrix(*axes).transposed().times(Vector::splat(simd, beam.map(|value| value / length(beam))));
        let (tracks, tolerance) = (self.finder.helices_of(simd, daughters), self.finder.limits(simd).tolerance);
        let gap = tracks[0].meet_plane(fit.t[0], *primary, beam, tolerance)
            - tracks[1].meet_plane(fit.t[1], *primary, beam, tolerance);
        gap.cross(beam).norm().min(tolerance.constant(f64::MAX))
    }
}

struct Candidate<S: Simd> {
    fit: Fit<S>,
    pairs: Rows,
    daughters: [Rows; 2],
    primary: Vector<S>,
}

/// Zero if either vector is.
#[inline(always)]
fn cosine<S: Simd>(a: Vector<S>, b: Vector<S>) -> Real<S> {
    let cosine = a.dot(b) / (a.square() * b.square()).at_least(f64::MIN_POSITIVE).sqrt();
    cosine.at_least(-1.0).min(cosine.constant(1.0))
}
