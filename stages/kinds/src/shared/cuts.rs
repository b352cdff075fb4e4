//! The `define` and `cuts` settings, and the cut flow that counts what passes.

use anyhow::Result;
use cutflow_expr::{Expr, Truth};
use cutflow_table::{Frame, Schema, Type};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use cutflow_api::Plan;

/// New columns, in order: each may use those before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Definitions(pub IndexMap<String, Expr>);

impl Definitions {
    /// `visible` with the new columns. See [`Plan::expression_in`] for `input`.
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str, visible: &Schema) -> Schema {
        let mut visible = visible.clone();
        for (name, expr) in &self.0 {
            // A faulty definition still makes its column, so that one mistake is reported once.
            let field = plan.expression_in(input, &visible, expr, &format!("define.{name}"));
            visible.set(field.map_or_else(|| cutflow_table::Field::new(name, Type::I64), |field| field.renamed(name)));
        }
        visible
    }

    pub fn apply(&self, frame: &mut Frame) -> Result<()> {
        for (name, expr) in &self.0 {
            frame.set(name, frame.evaluate(expr)?);
        }
        Ok(())
    }
}

/// Conditions in order: a list, or a map that names each.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Cuts {
    List(Vec<Expr>),
    Named(IndexMap<String, Expr>),
}

impl Default for Cuts {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl<'de> Deserialize<'de> for Cuts {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrMap;
        impl<'de> Visitor<'de> for ListOrMap {
            type Value = Cuts;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a list or a map of conditions")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Cuts, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(list)).map(Cuts::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Cuts, A::Error> {
                let named = IndexMap::deserialize(serde::de::value::MapAccessDeserializer::new(map))?;
                Ok(if named.is_empty() { Cuts::default() } else { Cuts::Named(named) })
            }
        }
        deserializer.deserialize_newtype_struct(cutflow_api::settings::LIST_OR_MAP, ListOrMap)
    }
}

impl Cuts {
    /// Each cut with its name in the cut flow, which for a list is the expression itself.
    pub fn named(&self) -> Vec<(String, &Expr)> {
        match self {
            Self::List(cuts) => cuts.iter().map(|cut| (cut.to_string(), cut)).collect(),
            Self::Named(cuts) => cuts.iter().map(|(name, cut)| (name.clone(), cut)).collect(),
        }
    }

    /// See [`Plan::expression_in`].
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str, visible: &Schema) {
        self.plan_at(plan, input, visible, "cuts");
    }

    /// For cuts that lie deeper in the settings.
    pub fn plan_at(&self, plan: &mut Plan<'_>, input: &str, visible: &Schema, at: &str) {
        for (index, (name, cut)) in self.named().into_iter().enumerate() {
            let at = if matches!(self, Self::List(_)) { format!("{at}.{index}") } else { format!("{at}.{name}") };
            plan.condition_in(input, visible, cut, &at);
        }
    }

    /// The rows that pass every cut.
    pub fn filter(&self, frame: &Frame) -> Result<Frame> {
        let mut frame = frame.clone();
        for (_, cut) in self.named() {
            frame = frame.filter(&frame.cut(cut)?.mask);
        }
        Ok(frame)
    }

    /// Applies every cut to `selection`.
    pub fn apply(&self, frame: &Frame, selection: &mut Selection<'_>) -> Result<()> {
        for (name, cut) in self.named() {
            selection.cut(name, &frame.test(cut)?);
        }
        Ok(())
    }
}

/// One line of a cut flow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub passed: u64,
    /// Rows that reached this cut and failed it because it was unknown for them.
    pub unknown: u64,
    /// The sums of the weights that passed, and of their squares.
    pub weights: Option<[f64; 2]>,
}

impl Step {
    pub fn counted(name: impl Into<String>, passed: u64) -> Self {
        Self { name: name.into(), passed, ..Self::default() }
    }

    fn sums(&self) -> [f64; 2] {
        self.weights.unwrap_or([self.passed as f64; 2])
    }
}

/// The first step counts all rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CutFlow(pub Vec<Step>);

impl CutFlow {
    /// Adds the counts of the same cuts on other rows. An empty cut flow takes them over.
    pub fn add(&mut self, other: &Self) {
        if self.0.is_empty() {
            return self.clone_from(other);
        }
        for (step, other) in self.0.iter_mut().zip(&other.0) {
            step.passed += other.passed;
            step.unknown += other.unknown;
            step.weights = step.weights.zip(other.weights).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
        }
    }

    pub fn sum(flows: &[Self]) -> Self {
        let mut sum = Self::default();
        flows.iter().for_each(|flow| sum.add(flow));
        sum
    }

    pub fn schema(weighted: bool) -> Schema {
        Self(vec![Step { weights: weighted.then_some([0.0; 2]), ..Step::default() }]).frame().schema().clone()
    }

    pub fn frame(&self) -> Frame {
        let steps = &self.0;
        let column = |value: &dyn Fn(usize) -> Option<f64>| (0..steps.len()).map(value).collect::<Vec<_>>();
        let share = |step: usize, of: usize| {
            Some(steps[step].sums()[0] / steps[of].sums()[0]).filter(|share| share.is_finite())
        };
        // The binomial error, with weights: the passing and the failing sums are independent.
        let error = |step: usize| {
            let (efficiency, [all, all_squares], [_, squares]) = (share(step, 0)?, steps[0].sums(), steps[step].sums());
            let variance =
                (1.0 - efficiency) * (1.0 - efficiency) * squares + efficiency * efficiency * (all_squares - squares);
            Some(variance.max(0.0).sqrt() / all.abs())
        };
        let mut frame = Frame::new(steps.len())
            .with("cut", steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>())
            .with("passed", steps.iter().map(|step| step.passed as i64).collect::<Vec<_>>());
        if steps.iter().any(|step| step.weights.is_some()) {
            frame.set("weighted", column(&|step| Some(steps[step].sums()[0])));
            frame.set("weighted_error", column(&|step| Some(steps[step].sums()[1].sqrt())));
        }
        frame
            .with("efficiency", column(&|step| share(step, 0)))
            .with("efficiency_error", column(&error))
            .with("relative", column(&|step| share(step, step.saturating_sub(1))))
            .with("unknown", steps.iter().map(|step| step.unknown as i64).collect::<Vec<_>>())
    }

    /// What a user should hear of: the cut that left nothing.
    pub fn warning(&self) -> Option<String> {
        let last = self.0.iter().position(|step| step.passed == 0).filter(|&step| step > 0)?;
        Some(format!("no rows pass the cut `{}`", self.0[last].name))
    }
}

/// The rows that have passed so far, and the cut flow up to there.
pub struct Selection<'a> {
    pub alive: Vec<bool>,
    pub flow: CutFlow,
    weights: Option<&'a [f64]>,
}

impl<'a> Selection<'a> {
    pub fn new(rows: usize, weights: Option<&'a [f64]>) -> Self {
        let mut selection = Self { alive: vec![true; rows], flow: CutFlow::default(), weights };
        selection.count("all".to_owned(), 0);
        selection
    }

    pub fn cut(&mut self, name: String, truths: &[Truth]) {
        let mut unknown = 0u32;
        for (alive, &truth) in self.alive.iter_mut().zip(truths) {
            unknown += u32::from(*alive & (truth == Truth::Unknown));
            *alive &= truth == Truth::True;
        }
        self.count(name, unknown.into());
    }

    fn count(&mut self, name: String, unknown: u64) {
        let passed = self.alive.iter().map(|&alive| u32::from(alive)).sum::<u32>().into();
        let weights = self.weights.map(|weights| {
            let passing = weights.iter().zip(&self.alive).map(|(&weight, &alive)| if alive { weight } else { 0.0 });
            passing.fold([0.0; 2], |[sum, squares], weight| [sum + weight, squares + weight * weight])
        });
        self.flow.0.push(Step { name, passed, unknown, weights });
    }

    pub fn rows(&self) -> Vec<u32> {
        // Without a branch, which a cut near 50% would mispredict.
        let (mut rows, mut count) = (vec![0; self.alive.len()], 0);
        for (row, &alive) in self.alive.iter().enumerate() {
            rows[count] = row as u32;
            count += usize::from(alive);
        }
        rows.truncate(count);
        rows
    }
}
