//! Invariant masses and angles, from transverse momentum, pseudorapidity, azimuth and mass.

use super::{Call, Compiler, Term};
use crate::Error;
use crate::program::{Arithmetic, Operation, Value};
use crate::syntax::Comparison;

struct Momentum {
    px: Value,
    py: Value,
    pz: Value,
    energy: Value,
}

impl Momentum {
    fn new(compiler: &mut Compiler<'_>, [pt, eta, phi, mass]: [Value; 4]) -> Self {
        let mut component = |function: &str, angle: Value| {
            let share = compiler.real(function, angle);
            compiler.arithmetic(Arithmetic::Multiply, pt, share)
        };
        let px = component("cos", phi);
        let py = component("sin", phi);
        let pz = component("sinh", eta);
        Self { px, py, pz, energy: compiler.norm(&[pt, pz, mass]) }
    }

    fn from_components(mut component: impl FnMut(fn(&Self) -> Value) -> Value) -> Self {
        Self {
            px: component(|momentum| momentum.px),
            py: component(|momentum| momentum.py),
            pz: component(|momentum| momentum.pz),
            energy: component(|momentum| momentum.energy),
        }
    }

    fn mass(&self, compiler: &mut Compiler<'_>) -> Value {
        let energy_squared = compiler.sum_of_squares(&[self.energy]);
        let momentum_squared = compiler.sum_of_squares(&[self.px, self.py, self.pz]);
        let square = compiler.arithmetic(Arithmetic::Subtract, energy_squared, momentum_squared);
        // Only rounding can make it negative.
        let zero = compiler.float_constant(0.0);
        let square = compiler.arithmetic(Arithmetic::Max, square, zero);
        compiler.real("sqrt", square)
    }
}

pub fn mass(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Result<Term, Error> {
    let coordinates = compiler.floats(call)?;
    let (particles, []) = coordinates.as_chunks() else {
        return Err(Error::Type("`mass` takes pt, eta, phi and mass for each particle".to_owned()));
    };
    if let [lists] = particles {
        return mass_of_lists(compiler, call, *lists);
    }
    let momenta: Vec<Momentum> = particles.iter().map(|particle| Momentum::new(compiler, *particle)).collect();
    let total = Momentum::from_components(|component| compiler.add_all(&Vec::from_iter(momenta.iter().map(component))));
    Ok(total.mass(compiler).into())
}

/// The mass of all the particles in each row's lists. An empty row has none.
fn mass_of_lists(compiler: &mut Compiler<'_>, call: &Call<'_>, coordinates: [Value; 4]) -> Result<Term, Error> {
    let domain = compiler.joint_domain(&coordinates);
    let coordinates = coordinates.map(|coordinate| compiler.spread(coordinate, domain));
    let offsets = compiler.list_offsets(call, coordinates[0])?;
    let items = Momentum::new(compiler, coordinates);
    let total = Momentum::from_components(|component| compiler.reduce(Operation::Sum, component(&items)));
    let mass = total.mass(compiler);
    let has_items = compiler.compare_length(offsets, Comparison::Unequal);
    Ok(compiler.keep_if(mass, has_items).into())
}

pub fn delta_phi(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Result<Term, Error> {
    let phi = compiler.floats(call)?;
    Ok(compiler.arithmetic(Arithmetic::DeltaPhi, phi[0], phi[1]).into())
}

pub fn delta_r(compiler: &mut Compiler<'_>, call: &Call<'_>) -> Result<Term, Error> {
    let [eta, phi, other_eta, other_phi] = compiler.floats(call)?[..] else { return Err(delta_r_arguments()) };
    let square = compiler.squared_distance([eta, phi], [other_eta, other_phi]);
    Ok(compiler.real("sqrt", square).into())
}

pub fn delta_r_arguments() -> Error {
    Error::Type("`delta_r` takes two records, or eta1, phi1, eta2 and phi2".to_owned())
}

impl Compiler<'_> {
    /// Between two directions, each as eta and phi.
    pub(super) fn squared_distance(&mut self, one: [Value; 2], other: [Value; 2]) -> Value {
        let eta = self.arithmetic(Arithmetic::Subtract, one[0], other[0]);
        let phi = self.arithmetic(Arithmetic::DeltaPhi, one[1], other[1]);
        self.sum_of_squares(&[eta, phi])
    }
}
