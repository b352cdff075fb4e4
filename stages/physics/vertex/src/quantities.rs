//! What can be asked of a candidate.

use cutflow_numeric::{MOST_LANES, Real, Simd, vectorised};

use crate::apart;
use crate::approach::Search;
use crate::batch::{Batch, Progress, helices};
use crate::finder::Finder;
use crate::fitter::Place;
use crate::helix::Helix;
use crate::lanes::{look_up, pick, starts};
use crate::primary::Primary;
use crate::setup::{Hypothesis, Mass};
use crate::space::{Matrix, Vector, length};

/// A `usize` is a product where the name says so, and otherwise an axis of the input's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Vertex(usize),
    VertexError(usize),
    Momentum(usize),
    /// Of a product, along an axis.
    ProductMomentum(usize, usize),
    Mass,
    MassError,
    /// Under the setup's hypothesis of this number.
    OtherMass(usize),
    /// Of two of x, y, z, px, py, pz and the mass.
    Covariance(usize, usize),
    Chi2,
    Chi2PerDegree,
    /// The distance between two measured tracks at their closest approach. Of more, the largest.
    Dr,
    /// A measured track's distance from its nearest primary vertex.
    ProductDca(usize),
    /// The least chi2 for a measured track to come from a primary vertex.
    ProductIpChi2(usize),
    /// The path from the vertex to the product's given point. It is negative if that comes first.
    ProductFlight(usize),
    /// The primary vertex that the candidate points at best. All from here to `PairDistance` refer to it.
    Primary(usize),
    Flight,
    FlightError,
    FlightChi2,
    /// The flight's part across the beam.
    FlightAcross,
    FlightAcrossError,
    /// The parent's path from where it is nearest to the primary vertex. It is negative if the decay comes first.
    DecayLength,
    DecayLengthError,
    ImpactParameter,
    IpChi2,
    CosPointing,
    ProperLength,
    /// The distance between two measured tracks in the plane through the primary vertex across the beam.
    PairDistance,
    /// The Armenteros-Podolanski variables of two products.
    Alpha,
    Qt,
}

/// These would say nothing after a pointing constraint, and so keep their values from before it.
pub const BEFORE_POINTING: [Quantity; 4] =
    [Quantity::ImpactParameter, Quantity::IpChi2, Quantity::CosPointing, Quantity::FlightChi2];

impl Quantity {
    /// Whether it is known before the fit, and stays as it is.
    pub fn is_measured(&self) -> bool {
        matches!(self, Self::Dr | Self::ProductDca(_) | Self::ProductIpChi2(_))
    }

    /// Whether [`Candidates::estimate`] is enough to give it a value.
    pub fn can_be_estimated(&self) -> bool {
        !self.needs_errors() && !matches!(self, Self::Chi2 | Self::Chi2PerDegree)
    }

    pub(crate) fn needs_errors(&self) -> bool {
        use Quantity::*;
        let of_flight = matches!(self, FlightError | FlightChi2 | FlightAcrossError | DecayLengthError | IpChi2);
        of_flight || matches!(self, VertexError(_) | MassError | Covariance(..))
    }

    fn needs_primary(&self) -> bool {
        use Quantity::*;
        let is_length = matches!(self, Flight | FlightAcross | DecayLength | ImpactParameter | ProperLength);
        let is_error = matches!(self, FlightError | FlightChi2 | FlightAcrossError | DecayLengthError | IpChi2);
        is_length || is_error || matches!(self, Primary(_) | CosPointing | PairDistance)
    }
}

/// The combinations of one batch.
pub struct Candidates<'a> {
    pub(crate) finder: &'a Finder<'a>,
    pub(crate) batch: &'a mut Batch,
}

/// The axes of the input's frame and the beam's direction, in the field's frame.
pub(crate) struct Directions<S: Simd> {
    pub axes: [Vector<S>; 3],
    pub beam: Vector<S>,
}

impl Candidates<'_> {
    pub fn count(&self) -> usize {
        self.batch.len()
    }

    /// Keeps those with these rising numbers.
    pub fn retain(&mut self, kept: &[u32]) {
        self.batch.retain(self.finder.setup, kept);
    }

    /// Adds the fitted ones with these rising numbers to a `pool` of earlier ones from the same finder. A cut that leaves
    /// a few of each batch is best followed by one that takes many batches' at once.
    pub fn add_to(&self, pool: &mut Batch, kept: &[u32]) {
        pool.append(self.finder.setup, self.batch, kept);
    }

    /// The rows of the tracks that are this `product` of theirs.
    pub fn track_rows(&self, product: usize) -> impl Iterator<Item = u32> {
        let side = self.finder.side(product);
        self.batch.products[product].rows().iter().map(|&track| side.row_of(track))
    }

    /// See [`crate::Event::is_conjugate`].
    pub fn are_conjugate(&self) -> impl Iterator<Item = bool> {
        let event = |&track: &u32| self.finder.events[self.finder.side(0).event_of(track) as usize];
        self.batch.products[0].rows().iter().map(move |track| event(track).is_conjugate)
    }

    /// Adds each candidate's value to the column of each of `quantities`.
    pub fn measure(&self, quantities: &[Quantity], columns: &mut [Vec<f64>]) {
        for column in columns.iter_mut() {
            column.resize(column.len() + self.count() + MOST_LANES, 0.0);
        }
        let mut wanted = Vec::new();
        for (quantity, column) in quantities.iter().zip(columns.iter_mut()) {
            let before = column.len() - self.count() - MOST_LANES;
            wanted.push((*quantity, &mut column[before..]));
        }
        vectorised!(self.finder.setup.level, simd => self.measure_with(simd, wanted));
        for column in columns {
            column.truncate(column.len() - MOST_LANES);
        }
    }

    #[inline(always)]
    fn measure_with<S: Simd>(&self, simd: S, wanted: Vec<(Quantity, &mut [f64])>) {
        let frame = Matrix::splat(simd, self.finder.frame);
        let beam = self.finder.setup.beam;
        let beam = frame.times(Vector::splat(simd, beam.map(|value| value / length(beam))));
        let directions = Directions { axes: frame.transposed().0, beam };
        let mut primaries = Vec::new();
        if wanted.iter().any(|(quantity, _)| quantity.needs_primary()) {
            primaries.reserve(self.count().div_ceil(Real::<S>::LANES));
            for start in starts::<S>(self.count()) {
                primaries.push(self.primary(simd, start));
            }
        }
        let origin = Vector::zero(simd);
        let mut errors = Vec::new();
        // With the loops the other way round, the compiler computes every quantity ahead, asked for or not.
        for (quantity, column) in wanted {
            let kept = BEFORE_POINTING.iter().position(|kept| *kept == quantity);
            if let (Some(place), Progress::Pointed) = (kept, self.batch.progress) {
                for start in starts::<S>(self.count()) {
                    self.batch.unpointed.load(simd, start)[place].store(&mut column[start..]);
                }
            } else if quantity.needs_errors() {
                errors.push((quantity, column));
            } else {
                for (group, start) in starts::<S>(self.count()).enumerate() {
                    let primary = primaries.get(group).map_or(&origin, |primary| &primary.position);
                    self.value(simd, quantity, start, primary, &directions).store(&mut column[start..]);
                }
            }
        }
        if !errors.is_empty() {
            self.measure_errors(simd, &mut errors, &primaries, &directions);
        }
    }

    #[inline(always)]
    fn value<S: Simd>(
        &self,
        simd: S,
        quantity: Quantity,
        start: usize,
        primary: &Vector<S>,
        directions: &Directions<S>,
    ) -> Real<S> {
        let setup = self.finder.setup;
        let axes = &directions.axes;
        let tracks = |product: usize| self.batch.products[product].at(start);
        match quantity {
            Quantity::Dr => return self.dr(simd, start),
            Quantity::ProductDca(product) => return self.finder.side(product).dca(simd, tracks(product)),
            Quantity::ProductIpChi2(product) => {
                return pick(simd, &self.finder.side(product).impacts.chi2, tracks(product));
            }
            _ => {}
        }
        let vertex = self.vertex(simd, start);
        let momentum = self.momentum(simd, start);
        let flight = vertex - *primary;
        match quantity {
            Quantity::Vertex(axis) => vertex.dot(axes[axis]),
            Quantity::Momentum(axis) => momentum.dot(axes[axis]),
            Quantity::ProductMomentum(product, axis) => self.place(simd, start, product).momentum.dot(axes[axis]),
            Quantity::ProductFlight(product) => {
                let place = self.place(simd, start, product);
                -place.t * place.momentum.norm()
            }
            Quantity::Primary(axis) => primary.dot(axes[axis]),
            Quantity::Mass => self.mass(simd, start, &[]),
            Quantity::OtherMass(number) => self.mass(simd, start, &setup.hypotheses[number]),
            Quantity::Chi2 => self.chi2(simd, start),
            Quantity::Chi2PerDegree => self.chi2(simd, start) / setup.degrees_of_freedom() as f64,
            Quantity::Flight => flight.norm(),
            Quantity::FlightAcross => flight.cross(directions.beam).norm(),
            Quantity::ProperLength => self.mass(simd, start, &[]) * (flight.square() / momentum.square()).sqrt(),
            Quantity::DecayLength | Quantity::ImpactParameter | Quantity::CosPointing if setup.parent_bends => {
                self.value_on_helix(simd, quantity, start, primary)
            }
            Quantity::DecayLength => flight.dot(momentum) / momentum.norm().at_least(f64::MIN_POSITIVE),
            Quantity::ImpactParameter => (flight.cross(momentum).square() / momentum.square()).sqrt(),
            Quantity::CosPointing => cosine(flight, momentum),
            Quantity::PairDistance => self.pair_distance(simd, start, primary, &directions.beam),
            Quantity::Alpha | Quantity::Qt => {
                let p1 = self.place(simd, start, 0).momentum;
                let p2 = self.place(simd, start, 1).momentum;
                match quantity {
                    Quantity::Alpha => (p1 - p2).dot(momentum) / momentum.square(),
                    _ => (p1.cross(p2).square() / momentum.square()).sqrt(),
                }
            }
            _ => unreachable!("errors are measured apart"),
        }
    }

    #[inline(always)]
    pub(crate) fn vertex<S: Simd>(&self, simd: S, start: usize) -> Vector<S> {
        let [x, y, z, _] = self.batch.vertices.load(simd, start);
        Vector::new(x, y, z)
    }

    #[inline(always)]
    pub(crate) fn place<S: Simd>(&self, simd: S, start: usize, product: usize) -> Place<S> {
        let [px, py, pz, t] = self.batch.legs[product].load(simd, start);
        let mass = match self.finder.setup.products[product].mass {
            Mass::Given(mass) | Mass::Constrained(mass) => t.constant(mass),
            Mass::Measured => self.batch.masses[product].load(simd, start)[0],
        };
        Place { t, momentum: Vector::new(px, py, pz), mass }
    }

    #[inline(always)]
    pub(crate) fn momentum<S: Simd>(&self, simd: S, start: usize) -> Vector<S> {
        let [px, py, pz, _] = self.batch.legs[0].load(simd, start);
        let mut sum = Vector::new(px, py, pz);
        for legs in &self.batch.legs[1..self.finder.products()] {
            let [px, py, pz, _] = legs.load(simd, start);
            sum = sum + Vector::new(px, py, pz);
        }
        sum
    }

    /// It adds up the products two by two, which keeps the digits of a light parent.
    #[inline(always)]
    pub(crate) fn mass<S: Simd>(&self, simd: S, start: usize, others: &[Option<Hypothesis>]) -> Real<S> {
        let zero = Real::splat(simd, 0.0);
        let mut energy = zero;
        let mut momentum = Vector::zero(simd);
        let mut own = zero;
        let mut mutual = zero;
        for product in 0..self.finder.products() {
            let Place { momentum: mut p, mut mass, .. } = self.place(simd, start, product);
            if let Some(Some(other)) = others.get(product) {
                (p, mass) = (p * zero.constant(other.scale), zero.constant(other.mass));
            }
            let e = (p.square() + mass.square()).sqrt();
            mutual = mutual + (energy * e - momentum.dot(p));
            own = own + mass.square();
            (energy, momentum) = (energy + e, momentum + p);
        }
        (mutual * 2.0 + own).at_least(f64::MIN_POSITIVE).sqrt()
    }

    #[inline(always)]
    fn chi2<S: Simd>(&self, simd: S, start: usize) -> Real<S> {
        let mut chi2 = self.batch.vertices.load(simd, start)[3];
        for product in 0..self.finder.products() {
            let penalties = &self.finder.side(product).penalties;
            if !penalties.is_empty() {
                chi2 = chi2 + pick(simd, penalties, self.batch.products[product].at(start));
            }
        }
        chi2
    }

    #[inline(always)]
    fn helix<S: Simd>(&self, simd: S, start: usize, product: usize) -> Helix<S> {
        self.finder.side(product).helix::<S, false>(simd, self.batch.products[product].at(start))
    }

    #[inline(never)]
    fn dr<S: Simd>(&self, simd: S, start: usize) -> Real<S> {
        apart!(simd, {
            if self.finder.products() == 2 {
                let tracks = helices(simd, [self.finder.side(0), self.finder.side(1)], self.batch.pair_at(start));
                let closest = Search::from_fields(self.batch.closest.pick(simd, self.batch.searches.at(start)));
                return closest.finish(&tracks, self.finder.limits(simd));
            }
            let zero = Real::splat(simd, 0.0);
            let mut largest = zero;
            for later in 1..self.finder.products() {
                for earlier in 0..later {
                    let tracks = [self.helix(simd, start, earlier), self.helix(simd, start, later)];
                    largest = self.finder.mover(simd).approach(&tracks, [zero; 2]).distance().max(largest);
                }
            }
            largest.min(zero.constant(f64::MAX))
        })
    }

    /// The parent, with the field that there is where it decays.
    #[inline(always)]
    fn parent<S: Simd>(&self, simd: S, start: usize) -> Helix<S> {
        let mut k = Real::splat(simd, 0.0);
        for product in 0..self.finder.products() {
            k = k + self.helix(simd, start, product).k;
        }
        self.finder.mover(simd).local(&Helix::new(self.vertex(simd, start), self.momentum(simd, start), k))
    }

    /// How a charged parent came from the `primary` vertex.
    #[inline(never)]
    fn value_on_helix<S: Simd>(&self, simd: S, quantity: Quantity, start: usize, primary: &Vector<S>) -> Real<S> {
        apart!(simd, {
            let parent = self.parent(simd, start);
            let nearest = parent.nearest(*primary, self.finder.limits(simd).tolerance);
            match quantity {
                Quantity::DecayLength => -nearest.t * parent.momentum.norm(),
                Quantity::ImpactParameter => nearest.distance,
                _ => {
                    let chord = parent.transport(nearest.t).displacement(parent.momentum);
                    cosine(parent.position - *primary, chord * nearest.t.constant(1.0).copysign(nearest.t))
                }
            }
        })
    }

    /// Of equally good vertices, the first.
    #[inline(always)]
    pub(crate) fn primary<S: Simd>(&self, simd: S, start: usize) -> Primary<S> {
        if self.batch.progress == Progress::Pointed {
            let [x, y, z, number] = self.batch.primaries.load(simd, start);
            return Primary { position: Vector::new(x, y, z), number };
        }
        let tracks = self.batch.products[0].at(start);
        let events = self.finder.side(0).events.rows();
        let event = events[tracks[0] as usize];
        if event == events[tracks[Real::<S>::LANES - 1] as usize]
            && let Some(primary) = self.finder.primaries.only(simd, event)
        {
            return primary;
        }
        let mut primaries = self.finder.primaries.of::<S>(&look_up::<S, _>(events, tracks));
        let vertex = self.vertex(simd, start);
        let momentum = self.momentum(simd, start);
        let mut best_score = Real::splat(simd, f64::NEG_INFINITY);
        let mut best = Primary { position: vertex, number: best_score.constant(0.0) };
        while let Some(Primary { position, number }) = primaries.next(simd) {
            let score = if self.finder.setup.parent_bends {
                self.value_on_helix(simd, Quantity::CosPointing, start, &position)
            } else {
                // This rises with the cosine, and needs no root.
                let flight = vertex - position;
                let along = flight.dot(momentum);
                along * along.abs() / flight.square().at_least(f64::MIN_POSITIVE)
            };
            let is_better = score.above(best_score);
            best = Primary {
                position: position.when(is_better, best.position),
                number: number.when(is_better, best.number),
            };
            best_score = score.max(best_score);
        }
        best
    }

    #[inline(never)]
    fn pair_distance<S: Simd>(&self, simd: S, start: usize, primary: &Vector<S>, beam: &Vector<S>) -> Real<S> {
        apart!(simd, {
            let tolerance = self.finder.limits(simd).tolerance;
            let mut points = [*primary; 2];
            for product in 0..2 {
                let (mut helix, mut t) = (self.helix(simd, start, product), self.place(simd, start, product).t);
                if self.finder.setup.medium.is_some() {
                    (helix, t) = (self.finder.mover(simd).helix_at(&helix, t), t.constant(0.0));
                }
                points[product] = helix.meet_plane(t, *primary, *beam, tolerance);
            }
            (points[0] - points[1]).cross(*beam).norm().min(tolerance.constant(f64::MAX))
        })
    }
}

/// Zero if either vector is.
#[inline(always)]
fn cosine<S: Simd>(a: Vector<S>, b: Vector<S>) -> Real<S> {
    let cosine = a.dot(b) / (a.square() * b.square()).at_least(f64::MIN_POSITIVE).sqrt();
    cosine.at_least(-1.0).min(cosine.constant(1.0))
}
