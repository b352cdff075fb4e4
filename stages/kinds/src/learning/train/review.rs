//! The figures by which a classifier is reviewed. They are steps of their own, so a new mass retrains nothing.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Figure, Map, Point, Series};
use cutflow_learn::review::rank_correlations;
use cutflow_learn::sculpting::Bias;
use cutflow_learn::{Model, Sample, Scorer, stride};

use super::Train;
use super::sculpting::Mass;
use super::separation::Separation;
use crate::learning::inputs::nullable;
use crate::learning::sculpting;
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// The most important features are drawn, up to this many.
const DRAWN_FEATURES: usize = 30;
/// The rows of each class that the correlations are taken from.
const CORRELATED_ROWS: usize = 2000;
/// Those that every classifier has.
const FIGURES: [&str; 6] = ["figure", "overtraining", "roc", "ranking", "correlations", "calibration"];

pub const STEPS: &[Step<Train>] = &[
    Step {
        outputs: &["figure", "overtraining", "roc", "ranking", "correlations", "calibration", "contributions", "price"],
        settings: &["mass"],
        plan: plan_figures,
        run: draw_figures,
    },
    Step { outputs: &["sculpting"], settings: &["mass"], plan: plan_sculpting, run: draw_sculpting },
    Step { outputs: &["float32"], settings: &[], plan: |train, plan| train.plan_model(plan, "float32"), run: narrow },
];

/// What the training leaves for its review.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub model_json: Vec<u8>,
    /// Absent if there were too few rows to train on.
    pub separation: Option<Separation>,
    /// Each feature's place and importance, the highest first.
    pub ranked: Vec<(usize, f64)>,
}

pub struct Review<'a> {
    pub sample: &'a Sample<'a>,
    pub model: &'a Model,
    scorer: Scorer,
    ranked: &'a [(usize, f64)],
    mass: Option<&'a Mass>,
}

fn plan_figures(train: &Train, plan: &mut Plan<'_>) {
    train.plan_sample(plan);
    if let Some(mass) = train.mass(plan.schema("table")) {
        plan.number("table", &mass, "mass");
    }
    for output in figures_of(train) {
        plan.output(output, Shape::Figure);
    }
    if train.decorrelate.is_some() {
        plan.output("price", price_table([f64::NAN; 2], [None; 2]).schema().clone());
    }
}

fn figures_of(train: &Train) -> impl Iterator<Item = &'static str> {
    FIGURES.into_iter().chain(train.grows_trees().then_some("contributions"))
}

fn plan_sculpting(train: &Train, plan: &mut Plan<'_>) {
    if let Some(mass) = train.mass(plan.schema("table")) {
        train.plan_sample(plan);
        plan.number("table", &mass, "mass");
        plan.output("sculpting", Shape::Figure);
    }
}

fn narrow(train: &Train, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let mut model = Model::from_json(&task.state::<State>()?.model_json)?;
    model.float32 = true;
    train.give_model(&model, model.to_json(), "float32", task, out)
}

fn draw_figures(train: &Train, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let state: State = task.state()?;
    let Some(separation) = &state.separation else {
        if train.decorrelate.is_some() {
            out.table("price", price_table([f64::NAN; 2], [None; 2]))?;
        }
        for output in figures_of(train) {
            out.blob(output, blank().into_bytes())?;
        }
        return Ok(());
    };
    Review::with(train, task, &state, |review| {
        let mut plain = None;
        if train.decorrelate.is_some() {
            let (without, bias) = review.without_decorrelation(train, task)?;
            out.table("price", price_table([separation.auc(), without.auc()], [review.own_bias(), bias]))?;
            plain = Some(without);
        }
        // An empty name is for a figure that is only a part of the whole.
        let mut outputs = vec![
            ("overtraining", separation.overtraining()),
            ("roc", vec![separation.roc(plain.as_ref())]),
            ("ranking", vec![review.ranking()]),
            ("correlations", vec![review.correlations()]),
            ("calibration", vec![separation.calibration()]),
        ];
        if train.grows_trees() {
            outputs.push(("contributions", vec![review.contributions()?]));
        }
        outputs.push(("", Vec::from_iter(separation.confusion())));
        if let Some(mass) = review.mass
            && review.has_background()
        {
            outputs.push(("", vec![review.sculpting(mass, out)]));
        }
        let mut all = Vec::new();
        for (output, figures) in outputs {
            let uncaptioned: Vec<_> = figures.iter().map(|figure| (String::new(), figure.to_svg())).collect();
            match &uncaptioned[..] {
                _ if output.is_empty() => {}
                [(_, svg)] => out.blob(output, svg.clone().into_bytes())?,
                several => out.blob(output, figure::grid(several).into_bytes())?,
            }
            all.extend(uncaptioned);
        }
        out.blob("figure", figure::grid(&all).into_bytes())
    })?
}

/// Each has the value of the decorrelated trees, and then that of plain ones.
fn price_table(aucs: [f64; 2], biases: [Option<Bias>; 2]) -> Frame {
    sculpting::table(Frame::new(2).with("decorrelated", vec![true, false]).with("auc", nullable(aucs)), &biases)
}

fn draw_sculpting(train: &Train, task: &Task, out: &mut dyn Sink) -> Result<()> {
    if train.mass(task.table("table")?.schema()).is_none() {
        return Ok(());
    }
    let state: State = task.state()?;
    let mut figure = None;
    if state.separation.is_some() {
        figure = Review::with(train, task, &state, |review| {
            if !review.has_background() {
                return Some(Figure { notes: vec!["No class is called background".into()], ..Figure::default() });
            }
            Some(review.sculpting(review.mass?, out))
        })?;
    }
    out.blob("sculpting", figure.map_or_else(blank, |figure| figure.to_svg()).into_bytes())
}

fn blank() -> String {
    Figure { notes: vec!["Too few rows to train on".into()], ..Figure::default() }.to_svg()
}

impl Review<'_> {
    /// Makes the training rows again, and gives `draw` the review of them.
    fn with<T>(train: &Train, task: &Task, state: &State, draw: impl FnOnce(&Review<'_>) -> T) -> Result<T> {
        let table = task.table("table")?;
        let labelled = train.classes().label_any(table, &train.listed_classes)?;
        let sample = labelled.sample(&train.inputs(), train.id_form(task)?.as_deref(), &train.sentinels())?;
        let mass = train.mass(table.schema()).map(|mass| Mass::new(&mass, &labelled, &sample, &train.sentinels()));
        let mass = mass.transpose()?;
        let model = Model::from_json(&state.model_json)?;
        Ok(draw(&Review {
            sample: &sample,
            model: &model,
            scorer: Scorer::new(&model),
            ranked: &state.ranked,
            mass: mass.as_ref(),
        }))
    }

    fn has_background(&self) -> bool {
        self.sample.labels.contains(&false)
    }

    fn own_bias(&self) -> Option<Bias> {
        self.bias(self.mass?)
    }

    /// Trains the same trees with no regard for the last input, to show what decorrelating from it costs.
    fn without_decorrelation(&self, train: &Train, task: &Task) -> Result<(Separation, Option<Bias>)> {
        let Sample { features, labels, named, weights, events } = self.sample;
        let sample = Sample {
            features: features[..train.features.len()].iter().map(|values| values[..].into()).collect(),
            labels: labels.clone(),
            named: named.clone(),
            weights: weights.clone(),
            events: events.clone(),
        };
        let trained = train.train(task, &sample, false)?;
        let review = Review { sample: &sample, model: &trained.model, scorer: Scorer::new(&trained.model), ..*self };
        Ok((Separation::new(&trained).context("internal error: nothing was trained")?, review.own_bias()))
    }

    pub fn name(&self, feature: usize) -> &str {
        &self.model.features[feature]
    }

    /// Some rows, with the scores that `score` would give them.
    pub fn scored(&self, rows: &[usize], limit: usize) -> (Vec<usize>, Sample<'static>, Vec<f64>) {
        let rows: Vec<usize> = rows.iter().copied().step_by(stride(rows.len(), limit)).collect();
        let sample = self.sample.take(&rows);
        let scores = self.scorer.score(&sample.features, Some(&sample.events));
        (rows, sample, scores)
    }

    /// The least important of the drawn features comes first, as an axis rises.
    fn drawn(&self) -> impl Iterator<Item = (usize, f64)> {
        self.ranked.iter().copied().take(DRAWN_FEATURES).rev()
    }

    fn ranking(&self) -> Figure {
        let bar = |(place, (_, loss)): (usize, (usize, f64))| Point {
            x_span: [loss.min(0.0), loss.max(0.0)],
            ..Point::new(loss, place as f64)
        };
        let mut figure = Figure { x: Axis::new("AUC lost by shuffling the feature"), ..Figure::default() };
        figure.main.y.categories = self.drawn().map(|(feature, _)| short(self.name(feature))).collect();
        figure.main.series.push(Series::new(
            "",
            figure::Shape::Points,
            Colour::BLUE,
            self.drawn().enumerate().map(bar).collect(),
        ));
        figure.size = size(figure.main.y.categories.len());
        figure
    }

    fn correlations(&self) -> Figure {
        let mut names: Vec<String> = self.drawn().map(|(feature, _)| short(self.name(feature))).collect();
        // Signed weights that were made from the mass cannot unfold it.
        let mass = self.mass.filter(|mass| !mass.gave_weights);
        names.extend(mass.iter().map(|mass| short(&mass.name)));
        let classes = self.sample.class_names();
        let (title, score) = match classes.first() {
            None => ("Signal above the diagonal, background below".to_owned(), "Score".to_owned()),
            Some(first) => {
                (literal(&format!("Others above the diagonal, {first} below")), short(&format!("Not {first}")))
            }
        };
        names.push(score);
        let of_class = |is_other: bool| {
            let mut rows = Vec::from_iter(0..self.sample.rows());
            rows.retain(|&row| (self.sample.classes()[row] > 0) == is_other);
            let (rows, sample, scores) = self.scored(&rows, CORRELATED_ROWS);
            let masses = mass.map(|mass| rows.iter().map(|&row| mass.values[row]).collect::<Vec<_>>());
            let features = self.drawn().map(|(feature, _)| &sample.features[feature][..]);
            rank_correlations(
                &features.chain(masses.as_deref()).chain([&scores[..]]).collect::<Vec<_>>(),
                &sample.weights,
            )
        };
        let (of_signal, of_background) = rayon::join(|| of_class(true), || of_class(false));
        let cell = |y: usize, x: usize| of_signal[y].get(x).or(of_background[x].get(y)).copied().unwrap_or(f64::NAN);
        let count = names.len();
        let edges = (0..=names.len()).map(|edge| edge as f64 - 0.5).collect::<Vec<_>>();
        let mut figure = Figure { title, size: size(count), ..Figure::default() };
        figure.map = Some(Map {
            x_edges: edges.clone(),
            y_edges: edges,
            values: (0..count * count).map(|place| cell(place / count, place % count)).collect(),
            z: Axis { range: [Some(-1.0), Some(1.0)], ..Axis::new("Rank correlation") },
        });
        (figure.x.categories, figure.main.y.categories) = (names.clone(), names);
        figure
    }
}

/// A name as a tick's label.
pub fn short(name: &str) -> String {
    const LETTERS: usize = 24;
    literal(&if name.chars().count() > LETTERS {
        name.chars().take(LETTERS - 1).chain(['…']).collect()
    } else {
        name.to_owned()
    })
}

/// Room for so many names on an axis, if a figure of the usual size has too little.
pub fn size(names: usize) -> Option<[f64; 2]> {
    (names > 16).then_some([260.0 + 16.0 * names as f64, 160.0 + 16.0 * names as f64])
}
