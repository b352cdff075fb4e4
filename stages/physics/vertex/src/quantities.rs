//! What can be asked of a fitted candidate.

use cutflow_numeric::{MOST_LANES, Real, Simd, vectorised};

use crate::approach::Search;
use crate::batch::Batch;
use crate::finder::Finder;
use crate::fit::Fit;
use crate::helix::Helix;
use crate::lanes::{look_up, pick, starts};
use crate::space::{Matrix, Vector, length};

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

/// The fitted pairs of one batch.
pub struct Candidates<'a> {
    pub(crate) finder: &'a Finder<'a>,
    pub(crate) batch: &'a mut Batch,
}

impl Candidates<'_> {
    pub fn count(&self) -> usize {
        self.batch.pairs()
    }

    /// Keeps those with these rising numbers.
    pub fn retain(&mut self, kept: &[u32]) {
        self.batch.retain(kept);
    }

    /// Adds those with these rising numbers to a `pool` of earlier ones from the same finder. A cut that leaves a few of
    /// each batch is best followed by one that takes many batches' at once.
    pub fn add_to(&self, pool: &mut Batch, kept: &[u32]) {
        pool.append(self.batch, kept);
    }

    /// The rows of the tracks that are their positive (0) or negative (1) `daughter`.
    pub fn track_rows(&self, daughter: usize) -> impl Iterator<Item = u32> {
        self.batch.daughters[daughter].rows().iter().map(|&track| self.finder.rows.rows()[track as usize])
    }

    /// Adds each candidate's value to the column of each of `quantities`.
    pub fn measure(&self, quantities: &[Quantity], columns: &mut [Vec<f64>]) {
        vectorised!(self.finder.setup.level, simd => self.measure_with(simd, quantities, columns));
    }

    #[inline(always)]
    fn measure_with<S: Simd>(&self, simd: S, quantities: &[Quantity], columns: &mut [Vec<f64>]) {
        let axes = Matrix::splat(simd, self.finder.frame).transposed().0;
        let mut primaries = Vec::new();
        if quantities.iter().any(Quantity::needs_primary) {
            primaries.reserve(self.count().div_ceil(Real::<S>::LANES));
            for start in starts::<S>(self.count()) {
                primaries.push(self.best_primary(simd, start));
            }
        }
        let origin = Vector::splat(simd, [0.0; 3]);
        // With the loops the other way round, the compiler computes every quantity ahead, asked for or not.
        for (quantity, column) in quantities.iter().zip(columns) {
            let before = column.len();
            column.resize(before + self.count() + MOST_LANES, 0.0);
            for (group, start) in starts::<S>(self.count()).enumerate() {
                let primary = primaries.get(group).unwrap_or(&origin);
                self.value(simd, *quantity, start, primary, &axes).store(&mut column[before + start..]);
            }
            column.truncate(before + self.count());
        }
    }

    #[inline(always)]
    fn value<S: Simd>(
        &self,
        simd: S,
        quantity: Quantity,
        start: usize,
        primary: &Vector<S>,
        axes: &[Vector<S>; 3],
    ) -> Real<S> {
        let (fit, daughters) = (&Fit::from_fields(self.batch.fits.load(simd, start)), self.batch.daughters_at(start));
        let [p1, p2] = fit.momenta;
        let (momentum, flight) = (p1 + p2, fit.vertex - *primary);
        let zero = Vector::splat(simd, [0.0; 3]);
        let (by_vertex, by_momenta) = match quantity {
            Quantity::Vertex(axis) => return fit.vertex.dot(axes[axis]),
            Quantity::Momentum(axis) => return momentum.dot(axes[axis]),
            // An index that is not constant would keep the whole fit out of the registers.
            Quantity::DaughterMomentum(0, axis) => return p1.dot(axes[axis]),
            Quantity::DaughterMomentum(_, axis) => return p2.dot(axes[axis]),
            Quantity::Primary(axis) => return primary.dot(axes[axis]),
            Quantity::Mass => return self.mass(fit).0,
            Quantity::Chi2 => return fit.chi2,
            Quantity::Dr => {
                let tracks = self.finder.helices_of(simd, daughters);
                let closest = Search::from_fields(self.batch.closest.pick(simd, self.batch.searches.at(start)));
                return closest.finish(&tracks, self.finder.limits(simd));
            }
            Quantity::Dca(daughter) => return pick(simd, &self.finder.dca, daughters[daughter]),
            Quantity::Flight => return flight.norm(),
            Quantity::ImpactParameter => return (flight.cross(momentum).square() / momentum.square()).sqrt(),
            Quantity::CosPointing => return cosine(flight, momentum),
            Quantity::ProperLength => return self.mass(fit).0 * (flight.square() / momentum.square()).sqrt(),
            Quantity::PairDistance => {
                return self.pair_distance(simd, fit, self.finder.helices_of(simd, daughters), primary, axes);
            }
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
        self.finder.pair(simd, daughters, false).error(fit, by_vertex, by_momenta)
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
    fn best_primary<S: Simd>(&self, simd: S, start: usize) -> Vector<S> {
        let tracks = self.batch.daughters[0].at(start);
        let events = self.finder.events.rows();
        let event = events[tracks[0] as usize];
        if event == events[tracks[Real::<S>::LANES - 1] as usize]
            && let Some(vertex) = self.finder.primaries.only(event)
        {
            return Vector::splat(simd, vertex);
        }
        let events = look_up::<S, _>(events, tracks);
        let mut vertices = self.finder.primaries.of::<S>(&events);
        let fit = Fit::from_fields(self.batch.fits.load(simd, start));
        let momentum = fit.momenta[0] + fit.momenta[1];
        let (mut best, mut best_score) = (fit.vertex, Real::splat(simd, f64::NEG_INFINITY));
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
    fn pair_distance<S: Simd>(
        &self,
        simd: S,
        fit: &Fit<S>,
        tracks: [Helix<S>; 2],
        primary: &Vector<S>,
        axes: &[Vector<S>; 3],
    ) -> Real<S> {
        let beam = self.finder.setup.beam;
        let beam = Matrix(*axes).transposed().times(Vector::splat(simd, beam.map(|value| value / length(beam))));
        let tolerance = self.finder.limits(simd).tolerance;
        let gap = tracks[0].meet_plane(fit.t[0], *primary, beam, tolerance)
            - tracks[1].meet_plane(fit.t[1], *primary, beam, tolerance);
        gap.cross(beam).norm().min(tolerance.constant(f64::MAX))
    }
}

/// Zero if either vector is.
#[inline(always)]
fn cosine<S: Simd>(a: Vector<S>, b: Vector<S>) -> Real<S> {
    let cosine = a.dot(b) / (a.square() * b.square()).at_least(f64::MIN_POSITIVE).sqrt();
    cosine.at_least(-1.0).min(cosine.constant(1.0))
}
