//! `score`: applies a model to each row.

use std::borrow::Cow;

use cutflow_learn::{Error, Model, check_finite, is_usable};

use super::inputs;
use crate::prelude::*;

/// Adds a model's score to each row. A higher score is more like a true row.
///
/// A network's score is a probability, or with `loss: squared_error` near -1 or +1. The score of rectangular cuts is
/// above 0 for the rows that pass them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Score {
    /// The name of the new column.
    #[serde(rename = "as")]
    name: String,
    /// For a model trained in folds, gives the mean of all its classifiers. This needs no event id, and is sound only
    /// for events that were not trained on.
    average: bool,
    /// Gives a null score, which passes no cut, to a row with a NaN, infinite or null feature. By default that is an error.
    allow_missing: bool,
}

impl Default for Score {
    fn default() -> Self {
        Self { name: "score".into(), average: false, allow_missing: false }
    }
}

/// One part's rows, and for each feature its name, its unusable rows and the first of them.
type Gaps = (usize, Vec<(String, usize, usize)>);

impl Kind for Score {
    const NAME: &'static str = "score";
    const INPUTS: &'static [Port] =
        &[Port::table("table", "The rows to score."), Port::model("model", "From `train` or `optimise_cuts`.")];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The rows with their score.")];

    fn plan(&self, plan: &mut Plan<'_>) {
        if let Some(Shape::Model { reads }) = plan.shape("model") {
            let schema = plan.schema("table");
            reads
                .iter()
                .filter(|column| !self.average || schema.has(column))
                .for_each(|column| _ = plan.read("table", column, ""));
        }
        plan.require(!self.name.is_empty(), "as", "the column needs a name");
        plan.by_rows("table");
        plan.output("table", plan.schema("table").clone().with(&self.name, Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let (table, model) = (task.table("table")?, Model::from_json(task.blob("model")?)?);
        let evaluate = |feature: &String| table.evaluate_floats(&Expr::parse(feature)?);
        let mut features: Vec<Cow<'_, [f64]>> = model.features.iter().map(evaluate).collect::<Result<_>>()?;
        let events = match model.folds.as_ref().filter(|_| !self.average) {
            Some(folds) => Some(inputs::event_hashes(table, &folds.event, || inputs::as_columns(&features))?),
            None => None,
        };
        let (mut valid, mut gaps) = (Vec::new(), Vec::new());
        for (name, values) in model.features.iter().zip(&mut features) {
            if let Err(Error::NotFinite { name, count, first, .. }) = check_finite(name, values) {
                valid.resize(table.rows(), true);
                for (value, valid) in
                    values.to_mut().iter_mut().zip(&mut valid).filter(|(value, _)| !is_usable(**value))
                {
                    (*value, *valid) = (0.0, false);
                }
                gaps.push((name, count, first));
            }
        }
        let scores = model.score(&features.iter().map(AsRef::as_ref).collect::<Vec<_>>(), events.as_deref());
        out.pass("table", None, Frame::new(table.rows()).with(&self.name, Column::from(scores).with_valid(&valid)))?;
        out.partial::<Gaps>(&(table.rows(), gaps))
    }

    /// Only here are the count and the first row known for the whole table.
    fn merge(&self, partials: &Partials, _: &mut dyn Sink) -> Result<()> {
        let (mut rows, mut gap) = (0, None);
        for (part_rows, gaps) in partials.read::<Gaps>()? {
            for (name, count, first) in gaps {
                let known = gap.get_or_insert_with(|| (name.clone(), 0, rows + first));
                known.1 += if known.0 == name { count } else { 0 };
            }
            rows += part_rows;
        }
        match gap.filter(|_| !self.allow_missing) {
            Some((name, count, first)) => {
                bail!("{}, or say `allow_missing: true`", Error::NotFinite { name, count, rows, first })
            }
            None => Ok(()),
        }
    }
}
