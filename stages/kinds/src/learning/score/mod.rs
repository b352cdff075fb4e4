//! `score`: applies a model to each row.

mod folds;
mod model_file;
mod sentinels;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use cutflow_learn::{Baseline, Error, Overlap, Scorer, check_finite, is_usable};

use self::model_file::{Loaded, Missing};
use self::sentinels::{Sighting, Sightings};
use super::inputs;
use cutflow_api::prelude::*;

/// Adds a model's score to each row. A higher score is more like a true row.
///
/// The score of trees or a network is a probability, or with `loss: squared_error` near -1 or +1. The score of rectangular cuts is
/// above 0 for the rows that pass them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Score {
    /// In place of the input `model`, a file: a model that cutflow published as `.json`, or XGBoost's JSON.
    #[serde(skip_serializing)]
    model: Option<String>,
    /// For an XGBoost model, its inputs in order, as columns or expressions. By default, the columns that it names.
    features: Vec<Expr>,
    /// For an XGBoost model with several classes, the one whose probability is the score, counted from 0.
    class: Option<usize>,
    /// For an XGBoost model, the `missing` that it was trained with, such as -999, which its file does not record. Say
    /// `.nan` for XGBoost's default. If this is left out, a value that looks like such a sentinel is an error.
    missing: Option<f64>,
    /// For an XGBoost model that stopped early, the trees to use. A file of its scikit-learn classes implies `best`.
    rounds: Option<Rounds>,
    /// The name of the new column.
    #[serde(rename = "as")]
    name: String,
    /// For a model trained in folds, gives the mean of all its classifiers. This needs no event id, and is sound only
    /// for events that were not trained on.
    average: bool,
    /// Gives a null score, which passes no cut, to a row with a NaN, infinite or null feature. By default that is an error.
    /// An XGBoost model has its own way with a NaN or null.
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
        match (plan.shape("model"), plan.files) {
            (Some(Shape::Model { columns, id, own_id }), []) => {
                plan.require(!self.has_xgboost_settings(), "", model_file::ONLY_FOR_XGBOOST);
                for column in columns {
                    plan.read("table", column, "");
                }
                if !self.average {
                    folds::plan_id(plan, id, *own_id);
                }
            }
            (None, [file]) => {
                if let Err(error) = self.plan_file(plan, file) {
                    return plan.mistake("model", format_args!("{error:#}"));
                }
            }
            _ => {
                return plan
                    .mistake("", "give the model either as the input `model`, or as a file in the setting `model`");
            }
        }
        plan.require(!self.name.is_empty(), "as", "the column needs a name");
        plan.by_rows("table");
        plan.output("table", plan.schema("table").clone().with(&self.name, Type::F64));
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let table = task.table("table")?;
        let (loaded, scorer) = &*task.shared(|| {
            let loaded = match &task.files[..] {
                [file] => self.load(file)?,
                _ => Loaded::own(task.blob("model")?)?,
            };
            let scorer = Scorer::new(&loaded.model);
            Ok((loaded, scorer))
        })?;
        let model = &loaded.model;
        let mut features = inputs::features(table, &loaded.features()?)?;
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
            Missing::Unscored => valid = findings.fill_gaps(&mut features),
            Missing::Marked(marker) => mark_missing(&mut features, *marker),
            Missing::Unknown(suspects) => findings.sightings = suspects.look_at(&slices(&features)),
        }
        let scores = Column::from(scorer.score(&features, events.as_deref())).with_valid(&valid);
        out.pass("table", None, Frame::new(table.rows()).with(&self.name, scores))?;
        let about = About {
            features: model.features.clone(),
            trained_on: model.trained_on.as_ref().map(|fingerprints| fingerprints.baseline()),
            uses_folds: events.is_some(),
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
    /// Declares what a model file reads.
    fn plan_file(&self, plan: &mut Plan<'_>, file: &Path) -> Result<()> {
        let loaded = self.load(file)?;
        for feature in loaded.features()? {
            plan.number("table", &feature, "model");
        }
        if let Some(folds) = &loaded.model.folds
            && !self.average
        {
            folds::plan_id(plan, &folds.event, folds.own_id);
        }
        Ok(())
    }
}

impl Findings {
    /// Puts 0 in place of each unusable value. Gives the rows that have none, or nothing if that is all of them.
    fn fill_gaps(&mut self, features: &mut [Cow<'_, [f64]>]) -> Vec<bool> {
        let mut valid = Vec::new();
        for (feature, values) in features.iter_mut().enumerate() {
            let Err(Error::NotFinite { count, first, .. }) = check_finite("", values) else { continue };
            self.gaps.push(Gap { feature, count, first });
            valid.resize(self.rows, true);
            for (value, valid) in values.to_mut().iter_mut().zip(&mut valid) {
                if !is_usable(*value) {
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
