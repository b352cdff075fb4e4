//! What `fit_v0` and `fit_decay` both come down to: products to combine, how to fit them, and what to keep.

use cutflow_particles::Particle;
use cutflow_vertex::{Hypothesis, Mass, Medium, Product, Setup};
use indexmap::IndexMap;

use super::background::Pairs;
use super::mixing::Mixing;
use super::physics::{Plane, Resolution, Units};
use crate::shared::cuts::{Cuts, Definitions};
use crate::shared::particles::Named;
use cutflow_api::prelude::*;

pub const TRACKS: &str = "tracks";
pub const VERTICES: &str = "vertices";
pub const FIELD_MAP: &str = "field_map";

pub const VERTICES_PORT: Port = Port::table(
    VERTICES,
    "The event's id and `x y z` of its primary vertices. Optionally their covariance, `cov_x_x` to `cov_z_z`.",
)
.optional();
pub const FIELD_MAP_PORT: Port = Port::table(
    FIELD_MAP,
    "In place of `field`: `bx by bz` in tesla on a grid of any of `x y z`, or `br bz` on a grid of `r` and `z`.",
)
.optional();

/// By its name, the particles that some products are taken for instead.
pub type Hypotheses = IndexMap<String, IndexMap<String, Named>>;

/// Which kind asks. They differ in the columns that they store unasked, and in the steps of their cut flows.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    V0,
    Decay,
}

/// One product of the decay.
pub struct Role<'a> {
    pub name: &'a str,
    pub input: &'a str,
    /// Without one, it is a track of any size of charge.
    pub particle: Option<Particle>,
    /// The sign of the charge of the rows that it takes.
    pub sign: i8,
    pub mass: Mass,
    /// An earlier product that takes just the same rows.
    pub same_as: Option<usize>,
    pub cuts: Vec<RoleCut<'a>>,
}

pub struct RoleCut<'a> {
    /// In the cut flow.
    pub name: String,
    /// In the settings.
    pub at: String,
    pub condition: &'a Expr,
}

/// The fields are the kinds' settings of the same names.
pub struct Request<'a> {
    pub style: Style,
    pub roles: Vec<Role<'a>>,
    /// Whether candidates say if they are the conjugate, and whether there is a conjugate to look for.
    pub conjugate: bool,
    pub has_conjugate: bool,
    pub collinear: bool,
    pub constrain_pointing: bool,
    /// See [`Setup::tries_again`].
    pub tries_again: bool,
    pub hypotheses: &'a Hypotheses,
    pub field: Option<[f64; 3]>,
    pub material: &'a [Plane],
    pub beam: [f64; 3],
    pub units: Units,
    pub resolution: Option<Resolution>,
    pub primary_vertex: Option<[f64; 3]>,
    pub pairs: Pairs,
    pub mix: Option<&'a Mixing>,
    pub min_dca: &'a [f64],
    pub max_dr: Option<f64>,
    pub min_flight: Option<f64>,
    pub define: &'a Definitions,
    pub prefit_cuts: &'a Cuts,
    pub cuts: &'a Cuts,
    pub daughters: &'a [String],
    pub extra: &'a [String],
    pub keep: Option<&'a [String]>,
    pub drop: &'a [String],
    pub event: &'a Event,
}

/// Whether a table holds the results of an earlier fit.
pub fn holds_candidates(table: &Schema) -> bool {
    table.has("mass_error") && ["cos_pointing", "tracks", "cov_x_mass"].iter().any(|column| table.has(column))
}

/// The input whose events a task is given, of those that the products come from.
pub fn leader<'a>(mut inputs: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    inputs.clone().find(|&input| input == TRACKS).or(inputs.next()).unwrap_or(TRACKS)
}

impl<'a> Request<'a> {
    /// Those that the products come from, each once, and the leading one first.
    pub fn inputs(&self) -> Vec<&'a str> {
        let mut inputs = vec![leader(self.roles.iter().map(|role| role.input))];
        for role in &self.roles {
            if !inputs.contains(&role.input) {
                inputs.push(role.input);
            }
        }
        inputs
    }

    /// The product that is turned, or is taken from another event.
    pub fn moved(&self) -> Option<usize> {
        matches!(self.pairs, Pairs::Rotated | Pairs::Mixed).then(|| self.roles.len() - 1)
    }

    /// Whether `fit_v0` takes either of two tracks of one charge as either daughter.
    pub fn has_twins(&self) -> bool {
        self.style == Style::V0 && self.pairs == Pairs::SameSign
    }

    /// Whether two products could be made of the same track.
    pub fn may_overlap(&self, holds_candidates: bool) -> bool {
        let are_opposite = matches!(&self.roles[..], [first, second] if first.sign != second.sign);
        self.style == Style::Decay && (holds_candidates || !are_opposite)
    }

    pub fn min_dca_of(&self, product: usize) -> f64 {
        self.min_dca.get(product).or(self.min_dca.first()).copied().unwrap_or(0.0)
    }

    /// `are_candidates` has an entry for each product.
    pub fn setup(&self, field: [f64; 3], medium: Option<Medium>, are_candidates: &[bool]) -> Setup {
        let is_pair = self.roles.len() == 2;
        let mut products = Vec::new();
        for (number, role) in self.roles.iter().enumerate() {
            let track = role.particle.filter(|particle| !are_candidates[number] && particle.charge != 0);
            products.push(Product {
                mass: role.mass,
                charge: track.map(|particle| particle.charge.abs().into()),
                flies: !are_candidates[number] || role.particle.is_none_or(|particle| particle.flies()),
                min_dca: self.min_dca_of(number),
                same_as: if is_pair { None } else { role.same_as },
            });
        }
        let gev = self.units.momentum.per_gev();
        let hypothesis = |others: &IndexMap<String, Named>, role: &Role<'_>| {
            let Named(other) = others.get(role.name)?;
            let scale = match role.particle {
                Some(own) if own.charge != 0 => f64::from(other.charge.abs()) / f64::from(own.charge.abs()),
                _ => 1.0,
            };
            Some(Hypothesis { mass: other.mass * gev, scale })
        };
        let hypotheses = |others| self.roles.iter().map(|role| hypothesis(others, role)).collect();
        let charge: i8 = self.roles.iter().filter_map(|role| role.particle).map(|particle| particle.charge).sum();
        Setup {
            beam: self.beam,
            hypotheses: self.hypotheses.values().map(hypotheses).collect(),
            max_dr: self.max_dr.unwrap_or(f64::INFINITY),
            min_flight: self.min_flight.unwrap_or(0.0),
            same_sign: self.has_twins() || (is_pair && self.roles[1].same_as.is_some()),
            parent_bends: charge != 0,
            collinear: self.collinear,
            pointing: self.constrain_pointing,
            tries_again: self.tries_again || medium.is_some(),
            medium,
            cm: self.units.length.per_cm(),
            gev,
            ..Setup::new(field, products)
        }
    }
}
