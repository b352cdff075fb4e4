//! `fit_decay`: its settings, as a request for two to six products.

use cutflow_vertex::{MOST_PRODUCTS, Mass};
use indexmap::IndexMap;

use super::background::Pairs;
use super::physics::Units;
use super::request::{self, FIELD_MAP, FIELD_MAP_PORT, Request, Role, RoleCut, Style};
use super::request::{TRACKS, VERTICES, VERTICES_PORT, holds_candidates};
use super::settings::with_fit_settings;
use super::{selection, summary};
use crate::shared::cuts::Cuts;
use crate::shared::particles::Named;
use cutflow_api::prelude::*;

with_fit_settings! {
    /// Combines two to six tracks or earlier candidates, and fits each combination to a common vertex.
    ///
    /// A candidate is itself a track, with a mass and a covariance, so one stage's candidates can be a product of the next.
    /// No track is used twice in one candidate, and identical products give each set of tracks once.
    pub struct FitDecay {
        /// The products by name, as in `{k: {particle: K-}, pi: {particle: pi+}}`.
        products: IndexMap<String, Product>,
        /// Also finds the charge conjugate, and adds the column `conjugated`. Write the decay of the particle, such as the
        /// Lambda's and not the anti-Lambda's.
        #[serde(default)]
        conjugate: bool,
        /// Constrains the candidate to come from the primary vertex that it points at best.
        #[serde(default)]
        constrain_pointing: bool,
        /// Constrains two products to leave the vertex in one direction, as in a photon's conversion.
        #[serde(default)]
        collinear: bool,
    }
    units {
        /// Of the inputs, the settings and the output: `length` is cm, mm, um or m, and `momentum` is GeV or MeV. By default
        /// those that the tracks' columns are marked with, or else cm and GeV.
        units: Option<Units>,
    }
    cuts_on_products {}
    help {
        /// More masses to store, each with some products taken for other particles: `{omega: {bachelor: K-}}` gives
        /// `mass_omega`.
        hypotheses,
        /// Which tracks are combined. All but `opposite` give background with no decays in it.
        pairs,
        /// Products that pass nearer than this to a primary vertex are not combined: one length, or one for each.
        min_dca,
        /// Only combinations in which every two products come closer than this are fitted. By default, all.
        max_dr,
        /// Only those in which every two come closest further than this from every primary vertex. By default, all.
        min_flight,
        /// New columns, as a map from name to expression. These and the cuts may use every output column, those of `extra`,
        /// and any column of a product's input as `COLUMN_PRODUCT`.
        define,
        /// Conditions that a candidate must meet to be stored, as a list or as a map that names each. One that needs no
        /// result of the fit is applied before it.
        cuts,
        /// Columns of the inputs to store for each product that has them, by name or pattern: `pdg` gives `pdg_PRODUCT`.
        daughters,
        /// More results to store, by name or pattern: `x_error y_error z_error`, `d_xy d_xy_error`, `primary_x primary_y
        /// primary_z`, and for each product `fit_px_PRODUCT fit_py_PRODUCT fit_pz_PRODUCT` and `path_to_PRODUCT`.
        extra,
        /// The columns to leave out, by name or pattern. The last stage of a chain seldom needs `cov_*`.
        drop,
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Product {
    /// Its name, such as `pi-`, `K+`, `p+`, `Lambda` or `He3`, or its PDG code. It takes the rows with that sign of charge.
    particle: Named,
    /// The input that holds it: tracks, or the candidates of an earlier fit. By default `tracks`.
    from: Option<String>,
    /// In place of the particle's mass.
    mass: Option<f64>,
    /// Refits a candidate to have that mass. Otherwise it keeps its own.
    #[serde(default)]
    constrain_mass: bool,
    /// Conditions that it must meet, on its input's columns, `dca` and `ip_chi2`.
    #[serde(default)]
    cuts: Cuts,
}

impl Product {
    fn input(&self) -> &str {
        self.from.as_deref().unwrap_or(TRACKS)
    }
}

impl Kind for FitDecay {
    const NAME: &'static str = "fit_decay";
    const COSTLY: bool = true;
    const ANY_INPUTS: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table(TRACKS, "Tracks as `fit_v0` takes them. A product's `from` may name any other input.").optional(),
        VERTICES_PORT,
        FIELD_MAP_PORT,
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each candidate: the event's id, each product's number, `charge`, `x y z`, `px py pz`, `mass`, \
             `mass_error`, `chi2`, `ndof`, `chi2_ndof`, `d`, `d_error`, `d_chi2`, `decay_length`, \
             `decay_length_error`, `ctau`, `b`, `ip_chi2`, `cos_pointing`, `dr`, each `dca_PRODUCT` and \
             `ip_chi2_PRODUCT`, the list `tracks`, and the covariance. Two products also have `d_pair`, `alpha` and `qt`.",
        ),
        Port::table("cutflow", "The combinations that are left after each setting, each way to fail and each cut."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let mistakes = plan.mistakes.len();
        let count = self.products.len();
        plan.require(
            (2..=MOST_PRODUCTS).contains(&count),
            "products",
            format_args!("a decay has 2 to {MOST_PRODUCTS} products"),
        );
        plan.require(!self.collinear || count == 2, "collinear", "this is for two products");
        let tables = Vec::from_iter(
            plan.inputs.iter().map(|input| input.name).filter(|name| ![VERTICES, FIELD_MAP].contains(name)),
        );
        for (name, product) in &self.products {
            let at = format!("products.{name}");
            if !tables.contains(&product.input()) {
                let at = if product.from.is_some() { format!("{at}.from") } else { at };
                plan.mistakes.push(Mistake::unknown(at, "input", product.input(), &tables));
            } else if product.constrain_mass && !holds_candidates(plan.schema(product.input())) {
                let problem = format!("`{}` holds tracks, which have their particle's mass already", product.input());
                plan.mistake(format!("{at}.constrain_mass"), problem);
            }
        }
        if plan.mistakes.len() == mistakes {
            let schemas = Vec::from_iter(self.products.values().map(|product| plan.schema(product.input())));
            self.request(&schemas).plan(plan);
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let schemas = self.products.values().map(|product| Ok(task.table(product.input())?.schema()));
        selection::run(&self.request(&schemas.collect::<Result<Vec<_>>>()?), task, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        summary::merge(Style::Decay, self.pairs, partials, out)
    }
}

impl FitDecay {
    /// `schemas` has the columns of each product's input.
    fn request(&self, schemas: &[&Schema]) -> Request<'_> {
        let leader = request::leader(self.products.values().map(Product::input));
        let leader = self.products.values().position(|product| product.input() == leader).unwrap_or(0);
        let units = self.units.unwrap_or_else(|| Units::of(schemas[leader]));
        let roles = self.roles(schemas, units);
        let content = |sign: i8| {
            let code = |role: &Role<'_>| {
                let particle = role.particle.filter(|particle| !particle.is_own_antiparticle());
                let flavour =
                    particle.map_or(0, |particle| if role.sign == 0 { particle.pdg.signum() as i8 } else { role.sign });
                (role.particle.map(|particle| particle.pdg.abs()), sign * flavour)
            };
            let mut codes = Vec::from_iter(roles.iter().map(|role| (role.input, code(role))));
            codes.sort_unstable();
            codes
        };
        Request {
            conjugate: self.conjugate,
            // Products that are their own conjugates would give each candidate twice.
            has_conjugate: self.conjugate && content(1) != content(-1),
            collinear: self.collinear,
            constrain_pointing: self.constrain_pointing,
            ..self.plain_request(Style::Decay, roles, units)
        }
    }

    fn roles(&self, schemas: &[&Schema], units: Units) -> Vec<Role<'_>> {
        let last_charged = self.products.values().rposition(|product| product.particle.0.charge != 0);
        let wrong_sign = if self.pairs == Pairs::SameSign { last_charged } else { None };
        let is_moved =
            |number: usize| matches!(self.pairs, Pairs::Rotated | Pairs::Mixed) && number + 1 == self.products.len();
        let mut roles: Vec<Role<'_>> = Vec::new();
        for (number, (name, product)) in self.products.iter().enumerate() {
            let Named(particle) = product.particle;
            let input = product.input();
            let mass = product.mass.unwrap_or(particle.mass * units.momentum.per_gev());
            let mass = match (holds_candidates(schemas[number]), product.constrain_mass) {
                (true, false) => Mass::Measured,
                // No two electrons have a mass of zero, so a photon is just given it.
                (true, true) if mass != 0.0 => Mass::Constrained(mass),
                _ => Mass::Given(mass),
            };
            let sign = if wrong_sign == Some(number) { -particle.charge.signum() } else { particle.charge.signum() };
            let is_same = |earlier: &Role<'_>| {
                let is_alike =
                    earlier.particle == Some(particle) || (sign != 0 && earlier.particle == Some(particle.conjugate()));
                is_alike && earlier.input == input && earlier.sign == sign && earlier.mass == mass
            };
            let mut cuts = Vec::new();
            for ((cut, condition), (at, _)) in product.cuts.named().into_iter().zip(product.cuts.placed("cuts")) {
                cuts.push(RoleCut { name: format!("{name}: {cut}"), at: format!("products.{name}.{at}"), condition });
            }
            let same_as = if is_moved(number) { None } else { roles.iter().position(is_same) };
            roles.push(Role { name, input, particle: Some(particle), sign, mass, same_as, cuts });
        }
        roles
    }
}
