//! The figures by which a classifier is reviewed. They are steps of their own, so a new mass retrains nothing.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Figure, Map, Point, Series};
use cutflow_learn::review::rank_correlations;
use cutflow_learn::{Model, Sample, Scorer, stride};

use super::Train;
use super::sculpting::Mass;
use super::separation::Separation;
use cutflow_api::Step;
use cutflow_api::prelude::*;

/// The most important features are drawn, up to this many.
const DRAWN_FEATURES: usize = 30;
/// The rows of each class that the correlations are taken from.
const CORRELATED_ROWS: usize = 2000;
/// Those that need no mass.
const FIGURES: [&str; 4] = ["overtraining", "roc", "ranking", "correlations"];

pub const STEPS: &[Step<Train>] = &[
    Step {
        outputs: &["figure", "overtraining", "roc", "ranking", "correlations"],
        settings: &["mass"],
        plan: plan_figures,
        run: draw_figures,
    },
    Step { outputs: &["sculpting"], settings: &["mass"], plan: plan_sculpting, run: draw_sculpting },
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
    model: &'a Model,
    scorer: Scorer,
    ranked: &'a [(usize, f64)],
    mass: Option<Mass>,
}

fn plan_figures(train: &Train, plan: &mut Plan<'_>) {
    train.plan_sample(plan);
    if let Some(mass) = train.mass(plan.schema("table")) {
        plan.number("table", &mass, "mass");
    }
    for output in FIGURES.into_iter().chain(["figure"]) {
        plan.output(output, Shape::Figure);
    }
}

fn plan_sculpting(train: &Train, plan: &mut Plan<'_>) {
    if let Some(mass) = train.mass(plan.schema("table")) {
        train.plan_sample(plan);
        plan.number("table", &mass, "mass");
        plan.output("sculpting", Shape::Figure);
    }
}

fn draw_figures(train: &Train, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let state: State = task.state()?;
    let Some(separation) = &state.separation else {
        for output in FIGURES.into_iter().chain(["figure"]) {
            out.blob(output, blank().into_bytes())?;
        }
        return Ok(());
    };
    let figures = Review::with(train, task, &state, |review| {
        let mut figures = vec![separation.overtraining(), separation.roc(), review.ranking(), review.correlations()];
        figures.extend(review.mass.as_ref().map(|mass| review.sculpting(mass, out)));
        figures
    })?;
    let uncaptioned: Vec<_> = figures.iter().map(|figure| (String::new(), figure.to_svg())).collect();
    out.blob("figure", figure::grid(&uncaptioned).into_bytes())?;
    for (output, (_, svg)) in FIGURES.into_iter().zip(uncaptioned) {
        out.blob(output, svg.into_bytes())?;
    }
    Ok(())
}

fn draw_sculpting(train: &Train, task: &Task, out: &mut dyn Sink) -> Result<()> {
    if train.mass(task.table("table")?.schema()).is_none() {
        return Ok(());
    }
    let state: State = task.state()?;
    let mut figure = None;
    if state.separation.is_some() {
        figure = Review::with(train, task, &state, |review| Some(review.sculpting(review.mass.as_ref()?, out)))?;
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
        let labelled = train.classes().label(table)?;
        let sample = labelled.sample(&train.features, train.id_form(task)?.as_deref())?;
        let mass = train.mass(table.schema()).map(|mass| Mass::new(&mass, &labelled, &sample)).transpose()?;
        let model = Model::from_json(&state.model_json)?;
        Ok(draw(&Review { sample: &sample, model: &model, scorer: Scorer::new(&model), ranked: &state.ranked, mass }))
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
        let mass = self.mass.as_ref().filter(|mass| !mass.gave_weights);
        names.extend(mass.iter().map(|mass| short(&mass.name)).chain(["Score".to_owned()]));
        let of_class = |label: bool| {
            let (rows, sample, scores) = self.scored(&self.sample.rows_of(label), CORRELATED_ROWS);
            let masses = mass.map(|mass| rows.iter().map(|&row| mass.values[row]).collect::<Vec<_>>());
            let features = self.drawn().map(|(feature, _)| &sample.features[feature][..]);
            rank_correlations(
                &features.chain(masses.as_deref()).chain([&scores[..]]).collect::<Vec<_>>(),
                &sample.weights,
            )
        };
        let (of_true, of_false) = rayon::join(|| of_class(true), || of_class(false));
        let cell = |y: usize, x: usize| of_true[y].get(x).or(of_false[x].get(y)).copied().unwrap_or(f64::NAN);
        let (count, edges) = (names.len(), (0..=names.len()).map(|edge| edge as f64 - 0.5).collect::<Vec<_>>());
        let mut figure = Figure {
            title: "True rows above the diagonal, false rows below".into(),
            size: size(count),
            ..Figure::default()
        };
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
fn short(name: &str) -> String {
    const LETTERS: usize = 24;
    literal(&if name.chars().count() > LETTERS {
        name.chars().take(LETTERS - 1).chain(['…']).collect()
    } else {
        name.to_owned()
    })
}

/// Room for so many names on an axis, if a figure of the usual size has too little.
fn size(names: usize) -> Option<[f64; 2]> {
    (names > 16).then_some([260.0 + 16.0 * names as f64, 160.0 + 16.0 * names as f64])
}
