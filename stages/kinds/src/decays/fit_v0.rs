//! `fit_v0`: its settings, as a request for two products.

use cutflow_particles::mass::{ELECTRON, PION, PROTON};
use cutflow_vertex::Mass;

use super::background::Pairs;
use super::physics::Units;
use super::request::{FIELD_MAP_PORT, Request, Role, RoleCut, Style, TRACKS, VERTICES_PORT};
use super::settings::with_fit_settings;
use super::{selection, summary};
use cutflow_api::prelude::*;

with_fit_settings! {
    /// Pairs tracks of opposite charge, and fits each pair to a common vertex.
    ///
    /// It is the fast two-track case of `fit_decay`. Each track is given by one point, up to half a turn before or after the
    /// decay, and its momentum there. Lengths, momenta and masses, in the settings and the output, are in `units`.
    pub struct FitV0 {
        /// `k0s`, `lambda`, `antilambda`, `gamma` for a conversion, or the daughters' masses as `{masses: [POSITIVE, NEGATIVE]}`.
        decay: Decay,
    }
    units {
        /// The input's units: `length` is cm (the default), mm, um or m, and `momentum` is GeV (the default) or MeV.
        #[serde(default)]
        units: Units,
    }
    cuts_on_products {
        /// A condition that the positive daughter must meet, on the tracks' columns, `dca` and `ip_chi2`.
        positive: Option<Expr>,
        /// The same for the negative daughter.
        negative: Option<Expr>,
    }
    help {
        /// More masses to store, each with the daughters taken for other particles: `{lambda: {pos: p+}}` gives `mass_lambda`.
        hypotheses,
        /// Which tracks are paired. All but `opposite` give background with no decays in it.
        pairs,
        /// Tracks that pass nearer than this to a primary vertex are not paired: one length, or `[POSITIVE, NEGATIVE]`.
        /// It keeps what cuts on `dca_pos` and `dca_neg` keep, and spares the fit of the rest.
        min_dca,
        /// Only pairs whose closest approach `dr` is less than this are fitted. By default, all.
        max_dr,
        /// Only pairs that come closest further than this from every primary vertex are fitted. By default, all.
        min_flight,
        /// New columns, as a map from name to expression. These and `cuts` may use every output column, those of `extra`,
        /// and any column of the tracks as `NAME_pos` and `NAME_neg`.
        define,
        /// Conditions that a candidate must meet to be stored, as a list or as a map that names each. A column is computed
        /// only for the candidates that reach the first cut that uses it.
        cuts,
        /// Columns of the tracks to store for each daughter, by name or pattern: `pdg` gives `pdg_pos` and `pdg_neg`.
        daughters,
        /// More results to store, by name or pattern: any that `fit_decay` has, such as `d_chi2`, `ip_chi2_pos`, `x_error`,
        /// `fit_px_pos` or `primary_x`. With `[charge, tracks, cov_*]`, the candidates can be a product of `fit_decay`.
        extra,
        /// The columns to leave out, by name or pattern.
        drop,
    }
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Decay {
    Lambda,
    Antilambda,
    K0s,
    /// A photon's conversion into two electrons, which leave the vertex in one direction.
    Gamma,
    /// Of the positive daughter and the negative one.
    Masses([f64; 2]),
}

impl Kind for FitV0 {
    const NAME: &'static str = "fit_v0";
    const COSTLY: bool = true;
    const INPUTS: &'static [Port] = &[
        Port::table(
            "tracks",
            "The event's id, `charge`, `x y z` and `px py pz`. Optionally `track`, and the covariance's upper triangle \
             `cov_x_x`, `cov_x_y` to `cov_pz_pz`, of which the elements off the diagonal may be left out.",
        ),
        VERTICES_PORT,
        FIELD_MAP_PORT,
    ];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each candidate: the event's id, the daughters' tracks `pos` and `neg`, `x y z`, `px py pz`, \
             `mass`, `mass_error`, `d`, `b`, `dr`, `d_pair`, `dca_pos`, `dca_neg`, `chi2_ndof`, `cos_pointing`, \
             `ctau`, `alpha` and `qt`.",
        ),
        Port::table("cutflow", "The pairs that are left after each setting, each way to fail and each cut."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        self.request().plan(plan);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        selection::run(&self.request(), task, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        summary::merge(Style::V0, self.pairs, partials, out)
    }
}

impl FitV0 {
    /// Of the positive daughter and the negative one.
    fn masses(&self) -> [f64; 2] {
        let in_gev = match self.decay {
            Decay::Lambda => [PROTON, PION],
            Decay::Antilambda => [PION, PROTON],
            Decay::K0s => [PION, PION],
            Decay::Gamma => [ELECTRON, ELECTRON],
            Decay::Masses(masses) => return masses,
        };
        in_gev.map(|mass| mass * self.units.momentum.per_gev())
    }

    fn request(&self) -> Request<'_> {
        let is_same_sign = self.pairs == Pairs::SameSign;
        let daughters = [("pos", "positive", &self.positive), ("neg", "negative", &self.negative)];
        let mut roles = Vec::new();
        for ((name, setting, condition), mass) in daughters.into_iter().zip(self.masses()) {
            let cut = |condition| RoleCut { name: setting.to_owned(), at: setting.to_owned(), condition };
            roles.push(Role {
                name,
                input: TRACKS,
                particle: None,
                sign: if roles.is_empty() || is_same_sign { 1 } else { -1 },
                mass: Mass::Given(mass),
                same_as: None,
                cuts: condition.iter().map(cut).collect(),
            });
        }
        Request {
            has_conjugate: is_same_sign,
            collinear: self.decay == Decay::Gamma,
            // The daughters of a K0S or a Lambda are so seldom parallel that the slower fit would gain nothing.
            tries_again: matches!(self.decay, Decay::Gamma | Decay::Masses(_)),
            ..self.plain_request(Style::V0, roles, self.units)
        }
    }
}
