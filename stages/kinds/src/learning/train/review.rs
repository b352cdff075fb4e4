//! The figures by which a classifier is reviewed.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Map, Marker, Point, Series};
use cutflow_learn::review::{Scored, rank_correlations};
use cutflow_learn::{Diagnostics, Sample, Scorer, Trained, stride};
use cutflow_stats::histogram::Bins;

use super::sculpting::Mass;
use cutflow_api::prelude::*;

/// The most important features are drawn, up to this many.
const DRAWN_FEATURES: usize = 30;
/// The rows of each class that the correlations are taken from.
const CORRELATED_ROWS: usize = 2000;
const CLASSES: [(bool, &str, Colour); 2] = [(true, "True", Colour::BLUE), (false, "False", Colour::RED)];

pub const FIGURES: [&str; 4] = ["overtraining", "roc", "ranking", "correlations"];

pub struct Review<'a> {
    pub sample: &'a Sample<'a>,
    pub trained: &'a Trained,
    pub scorer: Scorer,
    /// Each feature's place and importance, the highest first.
    pub ranked: &'a [(usize, f64)],
    pub mass: Option<Mass>,
}

impl Review<'_> {
    pub fn publish(&self, out: &mut dyn Sink) -> Result<()> {
        if self.trained.diagnostics.is_empty() {
            let blank = Figure { notes: vec!["Too few rows to train on".into()], ..Figure::default() }.to_svg();
            let mut names = FIGURES.into_iter().chain(["figure"]).chain(self.mass.as_ref().map(|_| "sculpting"));
            return names.try_for_each(|name| out.blob(name, blank.clone().into_bytes()));
        }
        let scored = [0, 1].map(|side| Scored::pooled(self.trained.diagnostics.iter().map(|fold| &fold.scored[side])));
        let ((overtraining, roc), (correlations, sculpting)) = rayon::join(
            || (self.overtraining(&scored).to_svg(), self.roc(&scored).to_svg()),
            || (self.correlations().to_svg(), self.mass.as_ref().map(|mass| self.sculpting(mass))),
        );
        let mut figures: Vec<_> =
            FIGURES.into_iter().zip([overtraining, roc, self.ranking().to_svg(), correlations]).collect();
        if let Some((figure, warnings)) = sculpting {
            figures.push(("sculpting", figure.to_svg()));
            warnings.into_iter().for_each(|warning| out.warn(warning));
        }
        let uncaptioned: Vec<_> = figures.iter().map(|(_, svg)| (String::new(), svg.clone())).collect();
        out.blob("figure", figure::grid(&uncaptioned).into_bytes())?;
        figures.into_iter().try_for_each(|(name, svg)| out.blob(name, svg.into_bytes()))
    }

    pub fn name(&self, feature: usize) -> &str {
        &self.trained.model.features[feature]
    }

    fn mean(&self, of: fn(&Diagnostics) -> f64) -> f64 {
        self.trained.diagnostics.iter().map(of).sum::<f64>() / self.trained.diagnostics.len() as f64
    }

    /// Some rows, with the scores that `score` would give them.
    pub fn scored(&self, rows: &[usize], limit: usize) -> (Vec<usize>, Sample<'static>, Vec<f64>) {
        let rows: Vec<usize> = rows.iter().copied().step_by(stride(rows.len(), limit)).collect();
        let sample = self.sample.take(&rows);
        let scores = self.scorer.score(&sample.features, Some(&sample.events));
        (rows, sample, scores)
    }

    fn overtraining(&self, [training, held_out]: &[Scored; 2]) -> Figure {
        let ends = [f64::min, f64::max].map(|pick| training.scores.iter().copied().reduce(pick).unwrap_or_default());
        let is_probability = ends[0] >= 0.0 && ends[1] <= 1.0;
        let count = if held_out.scores.len() < 2000 { 20 } else { 40 };
        let bins =
            Bins::uniform(count, if is_probability { [0.0, 1.0] } else { [ends[0], ends[1].max(ends[0] + 1e-6)] });
        let mut figure = Figure { x: Axis::new("Score"), ..Figure::default() };
        figure.main.y = Axis { log: true, ..Axis::new("Share of the class") };
        for (scored, role, shape) in
            [(training, "training", figure::Shape::Filled), (held_out, "held out", figure::Shape::Points)]
        {
            for (label, class, colour) in CLASSES.into_iter().filter(|_| !scored.scores.is_empty()) {
                let (scores, weights) = scored.class(label);
                let total: f64 = weights.iter().sum();
                let points = bins.spans().zip(bins.fill(&scores, Some(&weights))).map(|(edges, count)| {
                    Point::bin(edges, count.sum / total).with_error(count.squares.sqrt() / total)
                });
                let series = Series::new(format!("{class}, {role}"), shape, colour, points.collect());
                figure.main.series.push(Series { binned: true, marker: Marker::nth(usize::from(!label)), ..series });
            }
        }
        figure
    }

    fn roc(&self, [training, held_out]: &[Scored; 2]) -> Figure {
        let mut figure = Figure {
            x: Axis { range: [Some(0.0), Some(1.0)], ..Axis::new("Share of the true rows kept") },
            ..Figure::default()
        };
        // Below this, a curve shows single rows.
        let false_rows = training.labels.iter().filter(|&&label| !label).count();
        let range = [Some((2.0 / false_rows as f64).clamp(1e-4, 1e-2)), Some(1.0)];
        figure.main.y = Axis { log: true, range, ..Axis::new("Share of the false rows kept") };
        let curves = [
            (held_out, "Held out", self.mean(|fold| fold.auc), Colour::BLACK, Dash::Solid),
            (training, "Training", self.mean(|fold| fold.train_auc), Colour::BLUE, Dash::Dashed),
        ];
        for (scored, role, auc, colour, dash) in curves.into_iter().filter(|curve| !curve.0.scores.is_empty()) {
            let mut curve = scored.roc();
            curve.dedup_by(|next, last| {
                (next[1] - last[1]).abs() < 0.002 && (next[0] - last[0]).abs() <= 0.02 * last[0].abs()
            });
            let points =
                curve.into_iter().map(|[false_share, true_share]| Point::new(true_share, false_share)).collect();
            figure.main.series.push(Series {
                dash,
                ..Series::new(format!("{role}, AUC {auc:.4}"), figure::Shape::Line, colour, points)
            });
        }
        figure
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
