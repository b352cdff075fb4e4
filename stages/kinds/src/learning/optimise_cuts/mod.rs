//! `optimise_cuts`: the rectangular cuts that best meet a goal.

mod variables;

use cutflow_learn::cuts::{Bound, Cut, Optimised, Search, optimise, passing};
use cutflow_learn::{Goal, Keep};

use self::variables::{Abbreviated, Variable, Variables};
use super::classes::{Classes, Sidebands, default_label};
use super::inputs::{self, nullable};
use super::sculpting;
use cutflow_api::Step;
use cutflow_api::prelude::*;

const MAX_VARIABLES: usize = 64;

/// Finds the rectangular cuts that best meet a goal.
///
/// The model goes through `score` and `scan` like a classifier. Its score is above 0 for the rows that pass the cuts,
/// and another threshold tightens or loosens them all together.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OptimiseCuts {
    /// The columns or expressions to cut on. In a list, each may be cut on both sides. A map says which side to keep:
    /// `{d: above, b: below, mass: between}`, or in full `{d: {keep: above, start: 4, step: 0.5}}`.
    variables: Variables,
    /// The goal, such as `{purity: 0.95}`, `{efficiency: 0.9}`, `significance` or `{punzi: 3}`.
    #[serde(default = "significance")]
    at: Goal,
    /// How the cuts are searched for.
    #[serde(default)]
    search: Search,
    /// True or 1 for a signal row, and false, 0 or -1 for a background one.
    #[serde(default = "default_label")]
    label: Expr,
    /// Each row's weight. A purity or a significance needs the classes in their real proportion.
    #[serde(default)]
    weight: Option<Expr>,
    /// In place of labels, counts each row as signal with its `sweight_signal` and as background with its `sweight_background`.
    #[serde(default)]
    sweights: bool,
    /// In place of labels, subtracts sidebands, as in `scan`.
    #[serde(default)]
    sidebands: Option<Sidebands>,
    /// The variable that the cuts must not sculpt: by default the column `mass`, if there is one and it is not cut on.
    /// Say `none` to look at none. A change searches nothing again.
    #[serde(default)]
    mass: Option<Expr>,
    /// Chooses the random moves of the global search.
    #[serde(default)]
    seed: u64,
}

fn significance() -> Goal {
    Goal::Significance
}

impl Kind for OptimiseCuts {
    const NAME: &'static str = "optimise_cuts";
    const COSTLY: bool = true;
    const STEPS: &'static [Step<Self>] =
        &[Step { outputs: &["bias"], settings: &["mass"], plan: Self::plan_bias, run: Self::test_sculpting }];
    const ALWAYS_RUN: &'static [&'static str] = &["bias"];
    const INPUTS: &'static [Port] = &[Port::table("table", "The labelled rows.")];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The cuts, for `score`."),
        Port::table(
            "cuts",
            "For each cut that is made: its `variable`, the side to `keep`, the `value`, and the `cut` as text.",
        ),
        Port::table(
            "summary",
            "What passes of these same rows, which flatters the cuts: `true`, `false`, `purity`, `efficiency`, \
             `goal_met`, and `measured_on`, which says so.",
        ),
        sculpting::BIAS,
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let variables = &self.variables.0;
        let columns = self.plan_sample(plan);
        plan.require(
            (1..=MAX_VARIABLES).contains(&variables.len()),
            "variables",
            format_args!("give from 1 to {MAX_VARIABLES} variables"),
        );
        for (expr, Abbreviated(variable)) in variables {
            let sides = variable.sides().len();
            let starts = variable.start.is_empty()
                || (variable.start.len() == sides && variable.start.iter().all(|x| x.is_finite()));
            plan.require(
                starts,
                "variables",
                format_args!("`start` of `{expr}` is one number with `above` or `below`, and two with `between`"),
            );
            let steps = variable.step.is_none_or(|step| step > 0.0 && step.is_finite());
            plan.require(steps, "variables", format_args!("`step` of `{expr}` is a number above 0"));
        }
        if let Err(mistake) = self.at.check() {
            plan.mistake("at", mistake);
        }
        plan.require(!matches!(self.at, Goal::Threshold(_)), "at", "a threshold is no goal for cuts");
        plan.require(!matches!(self.at, Goal::Baseline(_)), "at", "only `scan` has a baseline");
        plan.output("model", Shape::model(columns, Vec::new(), false));
        plan.output("cuts", cuts_table(&[], &[]).schema().clone());
        plan.output("summary", summary([0.0; 2], [0.0; 2], false).schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let (features, variables): (Vec<Expr>, Vec<&Variable>) =
            self.variables.0.iter().map(|(expr, variable)| (expr.clone(), &variable.0)).unzip();
        let labelled = self.classes().label(task.table("table")?)?;
        self.classes().warn_of_unclassed(labelled.unclassed, out);
        let sample = labelled.sample(&features, None, &Default::default())?;
        let names: Vec<String> = features.iter().map(Expr::to_string).collect();
        let mut bounds = Vec::new();
        for (feature, variable) in variables.into_iter().enumerate() {
            let bound = |(side, &keep)| Bound {
                feature,
                keep,
                start: variable.start.get::<usize>(side).copied(),
                step: variable.step,
            };
            bounds.extend(variable.sides().iter().enumerate().map(bound));
        }
        let Optimised { mut model, cuts, goal_met, passed, all } =
            optimise(&sample, &names, &bounds, self.at, self.search, self.seed)?;
        labelled.stamp(&mut model, &sample);
        if !goal_met {
            out.warn("no cuts that were tried meet the goal; these come nearest".into());
        }
        out.table("cuts", cuts_table(&cuts, &features))?;
        out.table("summary", summary(passed, all, goal_met))?;
        out.state(&cuts)?;
        out.blob("model", model.to_json())
    }
}

impl OptimiseCuts {
    fn features(&self) -> impl Iterator<Item = &Expr> {
        self.variables.0.iter().map(|(expr, _)| expr)
    }

    /// Declares the columns that the rows are made of. Gives those that the cuts read.
    fn plan_sample(&self, plan: &mut Plan<'_>) -> Vec<String> {
        let paths: Vec<_> = self.features().map(|expr| ("variables".to_owned(), expr)).collect();
        let columns = inputs::plan_features(plan, &paths, &self.label);
        self.classes().plan(plan);
        columns
    }

    fn mass(&self, schema: &Schema) -> Option<Expr> {
        sculpting::mass(self.mass.as_ref(), self.classes(), schema, self.features())
    }

    fn plan_bias(&self, plan: &mut Plan<'_>) {
        if let Some(mass) = self.mass(plan.schema("table")) {
            self.plan_sample(plan);
            plan.number("table", &mass, "mass");
            plan.output("bias", sculpting::table(Frame::new(0), &[]).schema().clone());
        }
    }

    fn test_sculpting(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let Some(mass) = self.mass(table.schema()) else { return Ok(()) };
        let cuts: Vec<Cut> = task.state()?;
        let labelled = self.classes().label(table)?;
        let sample = labelled.sample(&Vec::from_iter(self.features().cloned()), None, &Default::default())?;
        let bias = [sculpting::bias(&labelled, &labelled.table.evaluate_floats(&mass)?, &passing(&cuts, &sample))];
        sculpting::warn(&bias, "this set of cuts", &mass.to_string(), out);
        out.table("bias", sculpting::table(Frame::new(1), &bias))
    }

    fn classes(&self) -> Classes<'_> {
        let Self { label, weight, sweights, sidebands, .. } = self;
        Classes { label, weight: weight.as_ref(), sweights: *sweights, sidebands: sidebands.as_ref() }
    }
}

fn cuts_table(cuts: &[Cut], features: &[Expr]) -> Frame {
    let words = |cut: &Cut| if cut.keep == Keep::Above { ("above", ">=") } else { ("below", "<=") };
    Frame::new(cuts.len())
        .with("variable", cuts.iter().map(|cut| features[cut.feature].to_string()).collect::<Vec<_>>())
        .with("keep", cuts.iter().map(|cut| words(cut).0).collect::<Vec<_>>())
        .with("value", cuts.iter().map(|cut| cut.value).collect::<Vec<_>>())
        .with(
            "cut",
            cuts.iter()
                .map(|cut| format!("{} {} {:?}", features[cut.feature].as_compared(), words(cut).1, cut.value))
                .collect::<Vec<_>>(),
        )
}

fn summary([background, signal]: [f64; 2], all: [f64; 2], goal_met: bool) -> Frame {
    Frame::new(1)
        .with("true", vec![signal])
        .with("false", vec![background])
        .with("purity", nullable([signal / (signal + background)]))
        .with("efficiency", nullable([signal / all[1]]))
        .with("goal_met", vec![goal_met])
        .with("measured_on", vec!["training rows"])
}
