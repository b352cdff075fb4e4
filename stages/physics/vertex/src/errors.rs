//! The quantities that need the covariance of what was fitted.

use cutflow_numeric::{Real, Simd};

use crate::apart;
use crate::constraints::{Gradient, Row};
use crate::fitter::Fitter;
use crate::fitting::pair;
use crate::lanes::{Lanes, starts};
use crate::pair::Fit;
use crate::primary::Primary;
use crate::quantities::{Candidates, Directions, Quantity};
use crate::space::{Matrix, Vector};
use crate::state::{Covariance, State};

/// x, y, z, px, py, pz and the mass.
const PARAMETERS: usize = 7;

impl Quantity {
    /// How many of the parent's parameters it needs the covariance of. Any other is the error of one function.
    fn parameters(&self) -> usize {
        match self {
            Self::Covariance(..) => PARAMETERS,
            Self::IpChi2 => 6,
            Self::FlightChi2 => 3,
            _ => 0,
        }
    }
}

impl Candidates<'_> {
    /// `primaries` has one for each group of lanes, if any quantity needs them.
    #[inline(never)]
    pub(crate) fn measure_errors<S: Simd>(
        &self,
        simd: S,
        wanted: &mut [(Quantity, &mut [f64])],
        primaries: &[Primary<S>],
        directions: &Directions<S>,
    ) {
        apart!(simd, {
            let setup = self.finder.setup;
            // The fast fit has a fast way to the error of one function.
            let is_fast = setup.is_pair() && !setup.tries_again && !setup.pointing;
            let parameters = wanted.iter().map(|(quantity, _)| quantity.parameters()).max().unwrap_or(0);
            let mut fitter = Fitter::new(self.finder.mover(simd));
            let mut rows = Vec::new();
            let mut covariance = [[Real::splat(simd, 0.0); PARAMETERS]; PARAMETERS];
            for (group, start) in starts::<S>(self.count()).enumerate() {
                if !is_fast || parameters > 0 {
                    self.batch.load_tracks(&mut fitter, self.finder, Lanes::From(start));
                    self.batch.load_fit(&mut fitter, self.finder, Lanes::From(start));
                    fitter.linearise(true);
                }
                self.parent_covariance(&fitter, start, &directions.axes, parameters, &mut rows, &mut covariance);
                let (primary, primary_covariance) = match primaries.get(group) {
                    Some(primary) => (primary.position, self.finder.primaries.measured(simd, primary.number).1),
                    None => (Vector::zero(simd), Matrix::splat(simd, [[0.0; 3]; 3])),
                };
                for (quantity, column) in wanted.iter_mut() {
                    let value = match *quantity {
                        Quantity::Covariance(i, j) => {
                            covariance[i][j].when(covariance[i][j].is_finite(), primary.x.constant(0.0))
                        }
                        Quantity::IpChi2 | Quantity::FlightChi2 => significance(
                            &fitter,
                            *quantity,
                            &covariance,
                            &directions.axes,
                            primary,
                            &primary_covariance,
                        ),
                        _ => {
                            let gradient = self.gradient(simd, *quantity, start, primary, directions);
                            let mut variance = match is_fast {
                                true => self.pair_variance(simd, start, &gradient),
                                false => fitter.row(&gradient).variance,
                            };
                            if !setup.pointing {
                                variance = variance + gradient.primary.dot(primary_covariance.times(gradient.primary));
                            }
                            variance.at_least(0.0).sqrt()
                        }
                    };
                    value.store(&mut column[start..]);
                }
            }
        })
    }

    /// Fills in the covariance of so many `parameters`, in the input's frame.
    #[inline(always)]
    fn parent_covariance<S: Simd>(
        &self,
        fitter: &Fitter<S>,
        start: usize,
        axes: &[Vector<S>; 3],
        parameters: usize,
        rows: &mut Vec<Row<S>>,
        covariance: &mut [[Real<S>; PARAMETERS]; PARAMETERS],
    ) {
        let zero = Vector::zero(fitter.mover.simd);
        rows.clear();
        for i in 0..parameters {
            rows.push(fitter.row(&match i {
                0..3 => Gradient::new(axes[i], zero),
                3..6 => Gradient::new(zero, axes[i - 3]),
                _ => self.mass_gradient(fitter.mover.simd, start),
            }));
            for j in 0..=i {
                covariance[i][j] = fitter.covariance_of(&rows[i], &rows[j]);
                covariance[j][i] = covariance[i][j];
            }
        }
    }

    /// The gradient of the function whose error the quantity is.
    #[inline(always)]
    fn gradient<S: Simd>(
        &self,
        simd: S,
        quantity: Quantity,
        start: usize,
        primary: Vector<S>,
        directions: &Directions<S>,
    ) -> Gradient<S> {
        let flight = self.vertex(simd, start) - primary;
        let momentum = self.momentum(simd, start);
        let along = match quantity {
            Quantity::MassError => return self.mass_gradient(simd, start),
            Quantity::VertexError(axis) => return Gradient::new(directions.axes[axis], Vector::zero(simd)),
            Quantity::FlightAcrossError => directions.beam.cross(flight).cross(directions.beam),
            Quantity::FlightError => flight,
            _ => momentum,
        };
        let along = along.when(along.square().is_positive(), momentum).unit();
        Gradient { primary: -along, ..Gradient::new(along, Vector::zero(simd)) }
    }

    #[inline(never)]
    fn mass_gradient<S: Simd>(&self, simd: S, start: usize) -> Gradient<S> {
        apart!(simd, {
            let mut gradient = Gradient::new(Vector::zero(simd), Vector::zero(simd));
            let (scale, momentum) = (self.mass(simd, start, &[]).recip(), self.momentum(simd, start));
            let mut energies = gradient.masses;
            let mut energy = scale.constant(0.0);
            for product in 0..self.finder.products() {
                let place = self.place(simd, start, product);
                energies[product] = (place.momentum.square() + place.mass.square()).sqrt();
                energy = energy + energies[product];
            }
            for product in 0..self.finder.products() {
                let (place, ratio) = (self.place(simd, start, product), energy / energies[product]);
                gradient.momenta[product] = place.momentum.mul_add(ratio, -momentum) * scale;
                gradient.masses[product] = place.mass * ratio * scale;
            }
            gradient
        })
    }

    #[inline(always)]
    fn pair_variance<S: Simd>(&self, simd: S, start: usize, gradient: &Gradient<S>) -> Real<S> {
        let first = self.place(simd, start, 0);
        let second = self.place(simd, start, 1);
        let fit = Fit {
            vertex: self.vertex(simd, start),
            momenta: [first.momentum, second.momentum],
            t: [first.t, second.t],
            chi2: first.t.constant(0.0),
        };
        let pair = pair(simd, self.finder, self.batch.pair_at(start), false);
        pair.variance(&fit, gradient.vertex, [gradient.momenta[0], gradient.momenta[1]])
    }
}

/// The chi2 for the parent to have come from the primary vertex, or to have decayed there.
#[inline(never)]
fn significance<S: Simd>(
    fitter: &Fitter<S>,
    quantity: Quantity,
    covariance: &[[Real<S>; PARAMETERS]; PARAMETERS],
    axes: &[Vector<S>; 3],
    primary: Vector<S>,
    primary_covariance: &Matrix<S>,
) -> Real<S> {
    let simd = fitter.mover.simd;
    apart!(simd, {
        let covariance = Covariance::in_frame(covariance, &Matrix(*axes).transposed());
        let parent = State { helix: fitter.parent(), covariance, ..State::zero(simd) };
        if quantity == Quantity::FlightChi2 {
            return (covariance.position + *primary_covariance).inverse().chi2_of(parent.helix.position - primary);
        }
        let nearest = parent.helix.nearest(primary, Real::splat(simd, fitter.mover.setup.tolerance()));
        parent.at(nearest.t).chi2_to(primary, primary_covariance)
    })
}
