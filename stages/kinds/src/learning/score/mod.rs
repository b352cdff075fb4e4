//! `score`: applies a model to each row.

mod columns;
mod folds;
mod model_file;
mod sentinels;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use cutflow_learn::{Baseline, Error, Explainer, Overlap, Scorer, find_wrong, is_usable};

use self::model_file::{Loaded, MissingRule};
use self::sentinels::{Sighting, Sightings};
use super::inputs;
use cutflow_api::prelude::*;

/// Adds a model's score to each row. A higher score is more like a signal row.
///
/// The score of trees or a network is a probability, or with `loss: squared_error` near -1 or +1. The score of rectangular cuts is
/// above 0 for the rows that pass them. A model with several classes adds `score_NAME` for each, and those add up to 1.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Score {
    /// In place of the input `model`, a file: a model that cutflow published as `.json`, or XGBoost's JSON.
    #[serde(skip_serializing)]
    model: Option<String>,
    /// For an XGBoost model, its inputs in order, as columns or expressions. By default, the columns that it names.
    features: Vec<Expr>,
    /// For an XGBoost model with several classes, the one whose probability is the score, counted from 0. By default
    /// each gets a column.
    class: Option<usize>,
    /// For an XGBoost model, the `missing` that it was trained with, such as -999, which its file does not record. Say
    /// `.nan` for XGBoost's default. If this is left out, a value that looks like such a sentinel is an error.
    missing: Option<f64>,
    /// For an XGBoost model that stopped early, the trees to use. A file of its scikit-learn classes implies `best`.
    rounds: Option<Rounds>,
    /// The name of the new column.
    #[serde(rename = "as")]
    name: String,
    /// For trees, also adds each feature's share of the row's log odds (TreeSHAP) as `contribution_FEATURE`, and the rest as
    /// `contribution_base`. With several classes, they are `contribution_NAME_FEATURE`.
    contributions: bool,
    /// For a model trained in folds, gives the mean of all its classifiers. This needs no event id, and is sound only
    /// for events that were not trained on.
    average: bool,
    /// Gives a null score, which passes no cut, to a row with a NaN, infinite or null feature. By default that is an error.
    /// Trees score a missing value of a feature that had some in training, and XGBoost's score that of any.
    allow_missing: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Rounds {
    /// Those up to the best round, as `predict_proba` does.
    Best,
    /// All of them, as `Booster.predict` does.
    All,
}

impl Default for Score {
    fn default() -> Self {
        Self {
            model: None,
            features: Vec::new(),
            class: None,
            missing: None,
            rounds: None,
            name: "score".into(),
            contributions: false,
            average: false,
            allow_missing: false,
        }
    }
}

/// What one part tells about the whole table.
#[derive(Default, Serialize, Deserialize)]
struct Findings {
    rows: usize,
    gaps: Vec<Gap>,
    unscored: usize,
    sightings: Sightings,
    overlap: Overlap,
}

/// A feature's unusable rows.
#[derive(Serialize, Deserialize)]
struct Gap {
    feature: usize,
    count: usize,
    first: usize,
}

/// What `merge` needs to know of the model.
#[derive(Serialize, Deserialize)]
struct About {
    features: Vec<String>,
    trained_on: Option<Baseline>,
    uses_folds: bool,
    knows_missing: bool,
}

impl Kind for Score {
    const NAME: &'static str = "score";
    const FILE_SETTINGS: &'static [&'static str] = &["model"];
    const INPUTS: &'static [Port] = &[
        Port::table("table", "The rows to score."),
        Port::model("model", "From `train`, `calibrate` or `optimise_cuts`.").optional(),
    ];
    const OUTPUTS: &'static [Port] = &[Port::table("table", "The rows with their score.")];

    fn files(&self, folder: &Path) -> Result<Vec<PathBuf>, Mistake> {
        let files = cutflow_api::paths::files(folder, self.model.as_slice(), "model")?;
        if files.len() > 1 {
            Err(Mistake::new("model", "this names several files, where one is wanted"))
        } else {
            Ok(files)
        }
    }

    fn plan(&self, plan: &mut Plan<'_>) {
        let added = match (plan.shape("model"), plan.files) {
            (Some(Shape::Model { columns, id, own_id, classes, may_gain_classes, explained }), []) => {
                plan.require(!self.has_xgboost_settings(), "", model_file::ONLY_FOR_XGBOOST);
                for column in columns {
                    plan.read("table", column, "");
                }
                if !self.average {
                    folds::plan_id(plan, id, *own_id);
                }
                if *may_gain_classes {
                    plan.work.may_gain = self.starts_with_classes();
                }
                plan.require(!self.contributions || !explained.is_empty(), "contributions", "only trees have these");
                self.columns(classes, explained)
            }
            (None, [file]) => match self.plan_file(plan, file) {
                Ok(added) => added,
                Err(error) => return plan.mistake("model", format_args!("{error:#}")),
            },
            _ => {
                return plan
                    .mistake("", "give the model either as the input `model`, or as a file in the setting `model`");
            }
        };
        plan.require(!self.name.is_empty(), "as", "the column needs a name");
        plan.by_rows("table");
        let mut schema = plan.schema("table").clone();
        for (place, column) in added.iter().enumerate() {
            let is_new = !added[..place].contains(column);
            plan.require(is_new, "contributions", format_args!("two columns would be `{column}`; rename that feature"));
            schema.set(Field::new(column, Type::F64));
        }
        plan.output("table", schema);
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let (loaded, scorer, explainer) = &*task.shared(|| {
            let loaded = match &task.files[..] {
                [file] => self.load(file)?,
                _ => Loaded::own(task.blob("model")?)?,
            };
            let scorer = Scorer::new(&loaded.model);
            let explainer = self.contributions.then(|| Explainer::new(&loaded.model)).transpose()?;
            Ok((loaded, scorer, explainer))
        })?;
        let model = &loaded.model;
        let mut features = inputs::features_with_gaps(table, &loaded.features()?, &model.missing)?;
        let mut events = None;
        if let Some(folds) = &model.folds
            && !self.average
        {
            events = Some(inputs::event_hashes(table, &folds.event, &features, &model.hashing_order())?);
        }

        let mut findings = Findings { rows: table.rows(), ..Findings::default() };
        if let Some(fingerprints) = &model.trained_on {
            let fold = |row: usize| model.fold(events.as_ref()?[row]);
            findings.overlap = fingerprints.overlap(&slices(&features), fold);
        }
        let mut valid = Vec::new();
        match &loaded.missing {
            MissingRule::Unscored => valid = findings.fill_gaps(&mut features, &model.missing.features),
            MissingRule::Marked(marker) => mark_missing(&mut features, *marker),
            MissingRule::Unknown(suspects) => findings.sightings = suspects.look_at(&slices(&features)),
        }
        let mut columns = scorer.scores(&features, events.as_deref());
        if let Some(explainer) = explainer {
            columns.extend(explainer.contributions(&slices(&features), events.as_deref()));
        }
        let mut added = Frame::new(table.rows());
        for (name, values) in self.columns(&model.classes, &model.features).into_iter().zip(columns) {
            added.set(name, Column::from(values).with_valid(&valid));
        }
        out.pass("table", None, added)?;
        let about = About {
            features: model.features.clone(),
            trained_on: model.trained_on.as_ref().map(|fingerprints| fingerprints.baseline()),
            uses_folds: events.is_some(),
            knows_missing: model.missing != Default::default(),
        };
        out.partial(&(about, findings))
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let parts = partials.read::<(About, Findings)>()?;
        let about = &parts[0].0;
        let mut all = Findings::default();
        for (_, findings) in &parts {
            all.add(findings);
        }
        let rows = all.rows;
        if let Some(&Gap { feature, count, first }) = all.gaps.first() {
            let name = about.features[feature].clone();
            ensure!(
                self.allow_missing || !about.knows_missing,
                "`{name}` is missing or infinite in {count} of {rows} rows, first in row {first}, and the trees met no such \
                 value of it in training. Cut those rows first, or say `allow_missing: true`"
            );
            ensure!(
                self.allow_missing,
                "{}, or say `allow_missing: true`",
                Error::NotFinite { name, count, rows, first }
            );
            out.warn(format!(
                "{} of {rows} rows have no score, since a feature is NaN, infinite or null",
                all.unscored
            ));
        }
        if let Some(Sighting { feature, value }) = all.sightings.doubtful() {
            bail!(
                "`{}` has the value {value}, and XGBoost does not save whether that meant \"missing\" in training. Say \
                 `missing: {value}` if it did, or `missing: .nan` if it was a number like any other",
                about.features[feature]
            );
        }
        if let Some(share) = about.trained_on.and_then(|baseline| baseline.share(all.overlap)) {
            let some = if share > 0.995 { "all".to_owned() } else { format!("about {:.0}%", 100.0 * share) };
            ensure!(
                !about.uses_folds,
                "{some} of these {rows} rows were trained on under another event id, so they would be scored by a \
                 classifier that has learnt them. Give them the ids that they had in training, or train again"
            );
            out.warn(format!(
                "the model was trained on {some} of these {rows} rows, so an AUC, efficiency or purity that is measured \
                 on them is too good. Measure on other events, such as `.test` of `label`, or train with `folds`"
            ));
        }
        Ok(())
    }
}

impl Score {
    /// Declares what a model file reads, and gives the columns that it adds.
    fn plan_file(&self, plan: &mut Plan<'_>, file: &Path) -> Result<Vec<String>> {
        let loaded = self.load(file)?;
        for feature in loaded.features()? {
            plan.number("table", &feature, "model");
        }
        if let Some(folds) = &loaded.model.folds
            && !self.average
        {
            folds::plan_id(plan, &folds.event, folds.own_id);
        }
        if self.contributions {
            Explainer::new(&loaded.model)?;
        }
        Ok(self.columns(&loaded.model.classes, &loaded.model.features))
    }
}

impl Findings {
    /// Puts 0 in place of each unusable value. Gives the rows that have none, or nothing if that is all of them. NaN is
    /// usable in the features `with_gaps`.
    fn fill_gaps(&mut self, features: &mut [Cow<'_, [f64]>], with_gaps: &[usize]) -> Vec<bool> {
        let mut valid = Vec::new();
        for (feature, values) in features.iter_mut().enumerate() {
            let has_gaps = with_gaps.contains(&feature);
            let is_unusable = |value: f64| !(is_usable(value) | (has_gaps & value.is_nan()));
            let Some((count, first)) = find_wrong(values, is_unusable) else { continue };
            self.gaps.push(Gap { feature, count, first });
            valid.resize(self.rows, true);
            for (value, valid) in values.to_mut().iter_mut().zip(&mut valid) {
                if is_unusable(*value) {
                    *value = 0.0;
                    *valid = false;
                }
            }
        }
        self.unscored = valid.iter().filter(|&&valid| !valid).count();
        valid
    }

    fn add(&mut self, later: &Self) {
        for gap in &later.gaps {
            match self.gaps.iter_mut().find(|known| known.feature == gap.feature) {
                Some(known) => known.count += gap.count,
                None => self.gaps.push(Gap { first: self.rows + gap.first, ..*gap }),
            }
        }
        self.rows += later.rows;
        self.unscored += later.unscored;
        self.sightings.add(&later.sightings);
        self.overlap += later.overlap;
    }
}

/// XGBoost compares a value with the marker in single precision.
fn mark_missing(features: &mut [Cow<'_, [f64]>], marker: f32) {
    if marker.is_nan() {
        return;
    }
    for value in features.iter_mut().flat_map(Cow::to_mut) {
        if *value as f32 == marker {
            *value = f64::NAN;
        }
    }
}

fn slices<'a>(features: &'a [Cow<'_, [f64]>]) -> Vec<&'a [f64]> {
    features.iter().map(AsRef::as_ref).collect()
}
