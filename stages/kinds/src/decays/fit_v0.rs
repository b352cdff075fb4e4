//! `fit_v0`: its settings, and the columns that it reads and makes.

use cutflow_vertex::Setup;
use indexmap::IndexSet;

use super::background::{Pairs, turned_field};
use super::columns::{DAUGHTERS, EXTRA, Recipe, STANDARD, Source, fitted_fields};
use super::physics::{Decay, Length, MOMENTUM, Momentum, POSITION, Resolution, Units, covariance_columns};
use super::search;
use crate::shared::cut_flow::CutFlow;
use crate::shared::cuts::{Cuts, Definitions};
use crate::shared::patterns;
use cutflow_api::prelude::*;

/// Pairs tracks of opposite charge, and fits each pair to a common vertex.
///
/// Tracks are helices in a uniform field. Each is given by one point, up to half a turn before or after the decay, and
/// its momentum there. Lengths, momenta and masses, in the settings and in the output, are in `units`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FitV0 {
    /// `k0s`, `lambda`, `antilambda`, or the daughters' masses as `{masses: [POSITIVE, NEGATIVE]}`.
    decay: Decay,
    /// The magnetic field in tesla, as `[x, y, z]`. It may be zero.
    pub(super) field: [f64; 3],
    /// The beam's direction. `d_pair` is taken in the plane across it.
    #[serde(default = "along_z")]
    pub(super) beam: [f64; 3],
    /// The input's units: `length` is cm (the default), mm, um or m, and `momentum` is GeV (the default) or MeV.
    #[serde(default)]
    units: Units,
    /// The errors of tracks that have no covariance: `{position: LENGTH, angle: RADIANS, momentum: FRACTION}`.
    pub(super) resolution: Option<Resolution>,
    /// The primary vertex of every event, as `[x, y, z]`, in place of the `vertices` input.
    pub(super) primary_vertex: Option<[f64; 3]>,
    /// Which tracks are paired. All but `opposite` give background with no decays in it.
    #[serde(default)]
    pub(super) pairs: Pairs,
    /// A condition on the tracks' columns that the positive daughter must meet, such as `abs(n_sigma_proton) < 3`.
    pub(super) positive: Option<Expr>,
    /// The same for the negative daughter.
    pub(super) negative: Option<Expr>,
    /// Tracks that pass nearer than this to a primary vertex are not paired: one length, or `[POSITIVE, NEGATIVE]`.
    /// It keeps what cuts on `dca_pos` and `dca_neg` keep, and spares the fit of the rest.
    #[serde(default)]
    pub(super) min_dca: Vec<f64>,
    /// Only pairs whose closest approach `dr` is less than this are fitted. By default, all.
    pub(super) max_dr: Option<f64>,
    /// New columns, as a map from name to expression. These and `cuts` may use every output column, those of `extra`,
    /// and any column of the tracks as `NAME_pos` and `NAME_neg`.
    #[serde(default)]
    pub(super) define: Definitions,
    /// Conditions that a candidate must meet to be stored, as a list or as a map that names each. A column is computed
    /// only for the candidates that reach the first cut that uses it.
    #[serde(default)]
    pub(super) cuts: Cuts,
    /// Columns of the tracks to store for each daughter, by name or pattern: `pdg` gives `pdg_pos` and `pdg_neg`.
    #[serde(default)]
    daughters: Vec<String>,
    /// More results to store, by name or pattern: the vertex's errors `x_error y_error z_error d_error`, the refitted
    /// momenta `fit_px_pos` to `fit_pz_neg`, and the chosen primary vertex `primary_x primary_y primary_z`.
    #[serde(default)]
    extra: Vec<String>,
    /// The columns to store, in this order, by name or pattern. By default, all.
    keep: Option<Vec<String>>,
    /// The columns to leave out, by name or pattern.
    #[serde(default)]
    drop: Vec<String>,
    /// The columns that identify an event: by default the table's own id.
    #[serde(default)]
    pub(super) event: Event,
}

fn along_z() -> [f64; 3] {
    [0.0, 0.0, 1.0]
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
        Port::table("vertices", "The event's id and `x y z` of its primary vertices.").optional(),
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
        self.check_values(plan);
        let id = self.event.plan(plan, "tracks");
        self.plan_inputs(plan, &id);
        let mut tracks = plan.schema("tracks").clone();
        // The candidates show the whole id, even where the tracks no longer do.
        tracks.fields.extend(plan.events("tracks").dropped.iter().filter(|field| id.contains(&field.name)).cloned());
        let tracks = &tracks;
        let visible = self.define.plan(plan, "", &self.visible(tracks, &id));
        self.cuts.plan(plan, "", &visible);
        let stored = self.stored(tracks, &id, &visible).unwrap_or_else(|mistake| {
            plan.mistakes.push(mistake);
            Schema::default()
        });
        let cuts = self.cuts.named().into_iter().map(|(_, cut)| cut.columns());
        for wanted in cuts.chain([stored.names().collect()]) {
            for (_, _, column) in Recipe::new(wanted, &self.define, &id).from_tracks {
                if plan.schema("tracks").has(column) {
                    plan.read("tracks", column, "daughters");
                }
            }
        }
        plan.output("table", stored);
        plan.output("cutflow", CutFlow::schema(false));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        search::run(self, task, out)
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let mut flow = CutFlow::default();
        let mut unknown_charges = 0;
        for (counted, unknown) in partials.read::<(CutFlow, usize)>()? {
            flow.add(&counted);
            unknown_charges += unknown;
        }
        if unknown_charges > 0 {
            out.warn(format!("{unknown_charges} track(s) are in no pair, since their charge is NaN or null"));
        }
        for warning in search::warnings(&flow, self.pairs) {
            out.warn(warning);
        }
        out.table("cutflow", flow.frame())
    }
}

impl FitV0 {
    fn check_values(&self, plan: &mut Plan<'_>) {
        let finite = |values: &[f64]| values.iter().all(|value| value.is_finite());
        let sizes = |values: &[f64]| finite(values) && values.iter().all(|&value| value >= 0.0);
        plan.require(sizes(&self.decay.masses(&self.units)), "decay", "a mass is a number that is not negative");
        plan.require(finite(&self.field), "field", "the field must be finite");
        plan.require(finite(&self.beam) && self.beam != [0.0; 3], "beam", "a direction is finite and not zero");
        let can_turn = self.pairs != Pairs::Rotated || turned_field(self.field, self.beam).is_some();
        plan.require(can_turn, "pairs", "`rotated` needs a field along the beam or across it");
        plan.require(self.primary_vertex.is_none_or(|point| finite(&point)), "primary_vertex", "it must be finite");
        plan.require(self.max_dr.is_none_or(|length| length > 0.0), "max_dr", "it must be more than zero");
        plan.require(sizes(&self.min_dca) && self.min_dca.len() <= 2, "min_dca", "it takes one or two lengths");
        if let Some(Resolution { position, angle, momentum }) = self.resolution {
            plan.require(sizes(&[position, angle, momentum]), "resolution", "an error is finite and not negative");
            plan.require(position > 0.0 || angle > 0.0, "resolution", "`position` or `angle` must be more than zero");
        }
    }

    fn plan_inputs(&self, plan: &mut Plan<'_>, id: &[String]) {
        let inputs: &[&str] = if plan.has("vertices") { &["tracks", "vertices"] } else { &["tracks"] };
        match (plan.has("vertices"), self.primary_vertex) {
            (false, None) => plan.mistake("", "it needs the input `vertices`, or the setting `primary_vertex`"),
            (true, Some(_)) => plan.mistake("primary_vertex", "give this or the input `vertices`, but not both"),
            _ => {}
        }
        if self.pairs == Pairs::Mixed {
            plan.whole_by_events(inputs, id.to_vec());
        } else {
            plan.by_events(inputs, id.to_vec());
        }
        for column in id.iter().filter(|column| Source::of(column, &[]).is_some()) {
            plan.mistake("event", format_args!("the id's column `{column}` has the name of a result. Rename it"));
        }
        let tracks = plan.schema("tracks");
        let is_whole = ["charge"].iter().chain(&POSITION).chain(&MOMENTUM).all(|column| tracks.has(column));
        if !is_whole && let Some(advice) = super::forms::advice(tracks) {
            return plan.mistake("", advice);
        }
        plan.read_number("tracks", "charge", "");
        for input in inputs {
            read_in_unit(plan, input, POSITION, self.units.length.name(), &Length::ALL.map(Length::name));
        }
        read_in_unit(plan, "tracks", MOMENTUM, self.units.momentum.name(), &Momentum::ALL.map(Momentum::name));

        if covariance_columns().any(|(.., name)| tracks.has(&name)) {
            for (.., name) in covariance_columns().filter(|(i, j, name)| i == j || tracks.has(name)) {
                plan.read_number("tracks", &name, "");
            }
        } else if self.resolution.is_none() {
            let example = "`resolution: {position: 0.01, angle: 0.001, momentum: 0.01}`";
            plan.mistake("", format_args!("the tracks have no covariance, so give their errors, as in {example}"));
        }
        for (at, condition) in [("positive", &self.positive), ("negative", &self.negative)] {
            condition.iter().for_each(|condition| plan.condition("tracks", condition, at));
        }
    }

    /// The id, the daughters' numbers and the fit's standard results.
    fn standard(&self, tracks: &Schema, id: &[String]) -> Schema {
        let track = tracks.get("track").cloned().unwrap_or(Field::new("track", Type::I64));
        let id = id.iter().filter_map(|column| tracks.get(column).cloned());
        id.chain(DAUGHTERS.map(|name| track.renamed(name))).chain(fitted_fields(STANDARD, &self.units).fields).collect()
    }

    /// All that `define` may use.
    fn visible(&self, tracks: &Schema, id: &[String]) -> Schema {
        let daughters = of_daughters(tracks).filter(|field| !is_fitted(field));
        let results = self.standard(tracks, id).fields.into_iter().chain(fitted_fields(EXTRA, &self.units).fields);
        results.chain(daughters).collect()
    }

    /// The names of the columns that `keep` chooses from. A task may give just the columns that it reads.
    fn offered(&self, tracks: &Schema, id: &[String]) -> IndexSet<String> {
        let listed = |schema: &Schema, list: &[String]| -> Schema {
            schema.fields.iter().filter(|field| is_listed(list, &field.name)).cloned().collect()
        };
        let (extra, daughters) =
            (listed(&fitted_fields(EXTRA, &self.units), &self.extra), listed(tracks, &self.daughters));
        let fields = self.standard(tracks, id).fields.into_iter().chain(extra.fields).chain(of_daughters(&daughters));
        fields.map(|field| field.name).chain(self.define.0.keys().cloned()).collect()
    }

    fn stored(&self, tracks: &Schema, id: &[String], visible: &Schema) -> Result<Schema, Mistake> {
        patterns::pick(&fitted_fields(EXTRA, &self.units), &self.extra, "extra")?;
        if let Some(field) = of_daughters(&patterns::pick(tracks, &self.daughters, "daughters")?).find(is_fitted) {
            let advice = "Give the tracks' column another name in an earlier `select`";
            return Err(Mistake::new("daughters", format_args!("`{}` is a result of the fit. {advice}", field.name)));
        }
        let offered: Schema = self.offered(tracks, id).iter().filter_map(|name| visible.get(name).cloned()).collect();
        patterns::pick(&offered, &self.drop, "drop")?;
        let mut stored =
            self.keep.as_ref().map_or(Ok(offered.clone()), |keep| patterns::pick(&offered, keep, "keep"))?;
        stored.fields.retain(|field| !is_listed(&self.drop, &field.name));
        Ok(stored)
    }

    pub(super) fn stored_names(&self, tracks: &Schema, id: &[String]) -> Vec<String> {
        let is_kept =
            |name: &String| self.keep.as_ref().is_none_or(|keep| is_listed(keep, name)) && !is_listed(&self.drop, name);
        self.offered(tracks, id).into_iter().filter(is_kept).collect()
    }

    pub(super) fn setup(&self) -> Setup {
        Setup {
            field: self.field,
            beam: self.beam,
            masses: self.decay.masses(&self.units),
            max_dr: self.max_dr.unwrap_or(f64::INFINITY),
            min_dca: [self.min_dca.first(), self.min_dca.last()].map(|length| length.copied().unwrap_or(0.0)),
            same_sign: self.pairs == Pairs::SameSign,
            cm: self.units.length.per_cm(),
            gev: self.units.momentum.per_gev(),
            level: cutflow_numeric::level(),
        }
    }
}

fn of_daughters(tracks: &Schema) -> impl Iterator<Item = Field> {
    tracks.fields.iter().flat_map(|field| DAUGHTERS.map(|daughter| field.renamed(format!("{}_{daughter}", field.name))))
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|pattern| patterns::matches(pattern, name))
}

fn is_fitted(field: &Field) -> bool {
    matches!(Source::of(&field.name, &[]), Some(Source::Fitted(_)))
}

/// Reads a vector's columns, and refuses them if they are marked with one of the `known` units other than `unit`.
fn read_in_unit(plan: &mut Plan<'_>, input: &str, columns: [&str; 3], unit: &str, known: &[&str]) {
    let fields = columns.map(|column| plan.read_number(input, column, ""));
    let marks = fields.into_iter().flatten().filter_map(|field| Some((&field.name, field.unit.as_deref()?)));
    if let Some((column, other)) = marks.into_iter().find(|(_, mark)| *mark != unit && known.contains(mark)) {
        plan.mistake("units", format_args!("column `{column}` of `{input}` is in {other}, but `units` says {unit}"));
    }
}
