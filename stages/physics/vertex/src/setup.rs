//! The decay that is looked for, and where.

use cutflow_numeric::Level;
use cutflow_particles::RIGIDITY;

use crate::medium::{LEAST_FIELD, Medium};
use crate::space::{field_frame, length};

pub const MOST_PRODUCTS: usize = 6;
/// Distances between helices, points and planes are found to this many cm.
const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Debug)]
pub struct Setup {
    /// In tesla. With a field map, it is [`crate::FieldMap::main_axis`].
    pub field: [f64; 3],
    /// Without one, the field is uniform and there is no material.
    pub medium: Option<Medium>,
    pub beam: [f64; 3],
    /// Two to [`MOST_PRODUCTS`].
    pub products: Vec<Product>,
    /// Each gives some of the products other masses.
    pub hypotheses: Vec<Vec<Option<Hypothesis>>>,
    pub max_dr: f64,
    /// Every two products must come closest further than this from every primary vertex.
    pub min_flight: f64,
    /// Whether a track may be listed as both of two products. Two such tracks are paired once, and none with itself.
    pub same_sign: bool,
    /// Whether the parent bends on its way from the primary vertex.
    pub parent_bends: bool,
    /// Whether two products leave their vertex in one direction.
    pub collinear: bool,
    /// Whether the parent comes from the primary vertex.
    pub pointing: bool,
    /// Whether a pair that the fast fit loses is given to the general one.
    pub tries_again: bool,
    /// Whether [`crate::Quantity::ProductIpChi2`] will be asked for.
    pub needs_ip_chi2: bool,
    /// One cm in the unit of length, and one GeV in the unit of momentum and mass.
    pub cm: f64,
    pub gev: f64,
    pub level: Level,
}

#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub mass: Mass,
    /// The size of its charge. A track that was measured with another has its momentum scaled, and keeps its path.
    pub charge: Option<f64>,
    /// If not, it is a resonance, whose own vertex is the parent's.
    pub flies: bool,
    /// A track that passes nearer than this to a primary vertex is not taken.
    pub min_dca: f64,
    /// Among three or more, an earlier product that takes just the same tracks. Each set of them is taken once.
    pub same_as: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mass {
    Given(f64),
    /// An earlier candidate's own.
    Measured,
    /// An earlier candidate is refitted to have this one.
    Constrained(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Hypothesis {
    pub mass: f64,
    /// By which the momentum is multiplied, for another charge.
    pub scale: f64,
}

impl Product {
    /// A track of any charge.
    pub fn track(mass: f64) -> Self {
        Self { mass: Mass::Given(mass), charge: None, flies: true, min_dca: 0.0, same_as: None }
    }
}

impl Setup {
    /// In cm and GeV, with the beam along z, and with no cuts or constraints.
    pub fn new(field: [f64; 3], products: Vec<Product>) -> Self {
        Self {
            field,
            medium: None,
            beam: [0.0, 0.0, 1.0],
            products,
            hypotheses: Vec::new(),
            max_dr: f64::INFINITY,
            min_flight: 0.0,
            same_sign: false,
            parent_bends: false,
            collinear: false,
            pointing: false,
            tries_again: false,
            needs_ip_chi2: false,
            cm: 1.0,
            gev: 1.0,
            level: cutflow_numeric::level(),
        }
    }

    pub fn degrees_of_freedom(&self) -> usize {
        let mut constraints = 2 * usize::from(self.collinear) + 2 * usize::from(self.pointing);
        for product in &self.products {
            constraints += if product.flies { 2 } else { 3 };
            constraints += usize::from(matches!(product.mass, Mass::Constrained(_)));
        }
        constraints - 3
    }

    /// Whether the fast fit of two tracks can find the vertex.
    pub(crate) fn is_pair(&self) -> bool {
        let are_plain = self.products.iter().all(|product| product.flies && product.mass != Mass::Measured);
        self.products.len() == 2 && are_plain && !self.collinear && self.medium.is_none()
    }

    pub(crate) fn frame(&self) -> [[f64; 3]; 3] {
        field_frame(self.field)
    }

    /// The k of a unit charge. See [`crate::helix`].
    pub(crate) fn bending(&self) -> f64 {
        // In a medium, k must tell the charge even where there is no field.
        let least = if self.medium.is_some() { LEAST_FIELD } else { 0.0 };
        RIGIDITY * length(self.field).max(least) * self.gev / self.cm
    }

    pub(crate) fn tolerance(&self) -> f64 {
        TOLERANCE * self.cm
    }
}
