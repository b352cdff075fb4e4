//! `optimise_cuts`: the rectangular cuts that best meet a goal.

use cutflow_learn::cuts::{Bound, Cut, Optimised, Search, optimise};
use cutflow_learn::{Goal, Keep};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};

use super::inputs::{self, nullable};
use crate::prelude::*;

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
    /// True or 1 for a true row, and false, 0 or -1 for a false one.
    #[serde(default = "inputs::default_label")]
    label: Expr,
    /// Each row's weight. A purity or a significance needs the classes in their real proportion.
    #[serde(default)]
    weight: Option<Expr>,
    /// Chooses the random moves of the global search.
    #[serde(default)]
    seed: u64,
}

fn significance() -> Goal {
    Goal::Significance
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Side {
    /// Keeps the rows at or above a value.
    Above,
    /// Keeps the rows at or below a value.
    Below,
    /// Keeps the rows between two values.
    #[default]
    Between,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Variable {
    /// The side to keep.
    keep: Side,
    /// Where the search starts: one value, or two for `between`. By default with no cut.
    start: Vec<f64>,
    /// Puts the cut on a multiple of this.
    step: Option<f64>,
}

/// A variable that may be written as its side alone.
#[derive(Serialize)]
struct Abbreviated(Variable);

/// The order is that of the one-at-a-time search.
struct Variables(Vec<(Expr, Abbreviated)>);

impl Kind for OptimiseCuts {
    const NAME: &'static str = "optimise_cuts";
    const INPUTS: &'static [Port] = &[Port::table("table", "The labelled rows.")];
    const OUTPUTS: &'static [Port] = &[
        Port::model("model", "The cuts, for `score`."),
        Port::table(
            "cuts",
            "For each cut that is made: its `variable`, the side to `keep`, the `value`, and the `cut` as text.",
        ),
        Port::table(
            "summary",
            "What passes of these same rows, which flatters the cuts: `true`, `false`, `purity`, `efficiency`, and `goal_met`.",
        ),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let variables = &self.variables.0;
        let paths: Vec<_> = variables.iter().map(|(expr, _)| ("variables".to_owned(), expr)).collect();
        let reads = inputs::plan_features(plan, &paths, &self.label);
        inputs::plan_classes(plan, &self.label, self.weight.as_ref());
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
        self.at.check().unwrap_or_else(|mistake| plan.mistake("at", mistake));
        plan.require(!matches!(self.at, Goal::Threshold(_)), "at", "a threshold is no goal for cuts");
        plan.output("model", Shape::Model { reads });
        plan.output("cuts", cuts_table(&[], &[]).schema().clone());
        plan.output("summary", summary([0.0; 2], [0.0; 2], false).schema().clone());
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let (features, variables): (Vec<Expr>, Vec<&Variable>) =
            self.variables.0.iter().map(|(expr, variable)| (expr.clone(), &variable.0)).unzip();
        let sample = inputs::sample(task.table("table")?, &features, &self.label, self.weight.as_ref(), None)?;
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
        let Optimised { model, cuts, goal_met, passed, all } =
            optimise(&sample, &names, &bounds, self.at, self.search, self.seed)?;
        if !goal_met {
            out.warn("no cuts that were tried meet the goal; these come nearest".into());
        }
        out.table("cuts", cuts_table(&cuts, &features))?;
        out.table("summary", summary(passed, all, goal_met))?;
        out.blob("model", model.to_json())
    }
}

impl Variable {
    fn sides(&self) -> &'static [Keep] {
        match self.keep {
            Side::Above => &[Keep::Above],
            Side::Below => &[Keep::Below],
            Side::Between => &[Keep::Above, Keep::Below],
        }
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
                .map(|cut| format!("{} {} {:?}", features[cut.feature], words(cut).1, cut.value))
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
}

impl Serialize for Variables {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(expr, variable)| (expr.to_string(), variable)))
    }
}

impl JsonSchema for Variables {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Variables".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let (list, side, full) = (
            generator.subschema_for::<Vec<Expr>>(),
            generator.subschema_for::<Side>(),
            generator.subschema_for::<Variable>(),
        );
        schemars::json_schema!({"anyOf": [list, {"type": "object", "additionalProperties": {"anyOf": [side, full]}}]})
    }
}

impl<'de> Deserialize<'de> for Abbreviated {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrMap;
        impl<'de> Visitor<'de> for TextOrMap {
            type Value = Variable;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("`above`, `below`, `between`, or a map with `keep`, `start` and `step`")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Variable, E> {
                Ok(Variable { keep: Side::deserialize(StrDeserializer::new(text))?, ..Variable::default() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Variable, A::Error> {
                Variable::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(TextOrMap).map(Self)
    }
}

impl<'de> Deserialize<'de> for Variables {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Variables;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list of variables, or a map from each to the side to keep")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Variables, A::Error> {
                let mut variables = Vec::new();
                while let Some(expr) = list.next_element::<Expr>()? {
                    variables.push((expr, Abbreviated(Variable::default())));
                }
                Ok(Variables(variables))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Variables, A::Error> {
                let mut variables = Vec::new();
                while let Some((text, variable)) = map.next_entry::<String, _>()? {
                    variables.push((Expr::parse(&text).map_err(A::Error::custom)?, variable));
                }
                Ok(Variables(variables))
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_settings::LIST_OR_MAP, ListOrMap)
    }
}
