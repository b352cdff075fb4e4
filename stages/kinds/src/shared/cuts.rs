//! The `define` and `cuts` settings.

use anyhow::Result;
use cutflow_expr::Expr;
use cutflow_table::{Computation, Frame, Schema};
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
        let mistakes = plan.mistakes.len();
        let stored = visible;
        let mut visible = stored.clone();
        let computation = self.computation();
        let mut columns = Vec::new();
        let places = Vec::from_iter(self.0.keys().map(|name| format!("define.{name}")));
        for (name, fields) in self.0.keys().zip(plan.definitions(input, stored, &computation, &places)) {
            visible.define(name, fields.clone());
            columns.extend(fields.iter().map(|field| Expr::column(&field.name)));
        }
        if plan.mistakes.len() == mistakes {
            let computation = Computation { values: columns.iter().collect(), ..computation };
            for column in computation.reads(stored, &plan.callables()).unwrap_or_default() {
                if plan.schema(input).has(&column) {
                    plan.read(input, &column, "define");
                }
            }
        }
        visible
    }

    /// A computation that has these definitions, and no cuts or values yet.
    pub fn computation(&self) -> Computation<'_> {
        Computation {
            define: self.0.iter().map(|(name, expr)| (name.as_str(), expr)).collect(),
            ..Computation::default()
        }
    }

    /// The columns that the definitions give in this frame.
    fn columns(&self, frame: &Frame) -> Result<Vec<String>> {
        let mut defined = Schema::default();
        for (name, fields) in self.0.keys().zip(self.computation().defined_fields(frame.schema(), frame.callables())) {
            defined.define(name, fields?);
        }
        Ok(defined.names().map(str::to_owned).collect())
    }

    pub fn apply(&self, frame: &mut Frame) -> Result<()> {
        let names = self.columns(frame)?;
        let columns: Vec<Expr> = names.iter().map(|name| Expr::column(name)).collect();
        let computed = frame.compute(&Computation { values: columns.iter().collect(), ..self.computation() })?;
        for (name, column) in names.into_iter().zip(computed.values) {
            frame.set(name, column);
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

    pub fn conditions(&self) -> Vec<&Expr> {
        match self {
            Self::List(cuts) => cuts.iter().collect(),
            Self::Named(cuts) => cuts.values().collect(),
        }
    }

    /// Each cut after its place in the settings, given the place of them all.
    pub fn placed(&self, at: &str) -> Vec<(String, &Expr)> {
        match self {
            Self::List(cuts) => cuts.iter().enumerate().map(|(index, cut)| (format!("{at}.{index}"), cut)).collect(),
            Self::Named(cuts) => cuts.iter().map(|(name, cut)| (format!("{at}.{name}"), cut)).collect(),
        }
    }

    /// See [`Plan::expression_in`].
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str, visible: &Schema) {
        self.plan_at(plan, input, visible, "cuts");
    }

    /// For cuts that lie deeper in the settings.
    pub fn plan_at(&self, plan: &mut Plan<'_>, input: &str, visible: &Schema, at: &str) {
        for (at, cut) in self.placed(at) {
            plan.condition_in(input, visible, cut, &at);
        }
    }

    /// The rows that pass every cut.
    pub fn filter(&self, frame: &Frame) -> Result<Frame> {
        let computed = frame.compute(&Computation { cuts: self.conditions(), ..Computation::default() })?;
        Ok(computed.cuts.last().map_or_else(|| frame.clone(), |last| frame.filter(&last.mask)))
    }
}
