//! How far a classifier parts the classes, in its training rows and in the held-out ones: the numbers, and their figures.

use cutflow_api::histogram::Bins;
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Map, Marker, Point, Series};
use cutflow_learn::calibration::Reliability;
use cutflow_learn::review::Scored;
use cutflow_learn::{Diagnostics, OneClass, Trained};
use rayon::prelude::*;

use crate::learning::calibrate::reliability_figure;
use cutflow_api::prelude::*;

/// It is small, so that it can be stored for the review whether or not that is asked for.
#[derive(Serialize, Deserialize)]
pub struct Separation {
    /// There are none for signal and background.
    names: Vec<String>,
    /// One for each score.
    classes: Vec<AgainstRest>,
    /// See [`confusion`].
    confusion: Vec<f64>,
}

/// One class against all others.
#[derive(Serialize, Deserialize)]
struct AgainstRest {
    bins: Bins,
    training: Side,
    held_out: Option<Side>,
    background_training_rows: usize,
    /// If the score is a probability: of the held-out rows, or without them of the training rows.
    reliability: Option<Reliability>,
}

#[derive(Serialize, Deserialize)]
struct Side {
    auc: f64,
    /// For the class and for the rest, and each bin of the score, the share with its error.
    shares: [Vec<[f64; 2]>; 2],
    /// The shares of the rest and of the class that pass.
    roc: Vec<[f64; 2]>,
}

/// For each named class in turn, the share of its held-out rows that has each class's score as the highest.
pub fn confusion(folds: &[Diagnostics]) -> Vec<f64> {
    let classes = folds.first().map_or(0, |fold| fold.confusion.len());
    let mut shares = Vec::new();
    for class in 0..classes {
        let weight = |predicted: usize| folds.iter().map(|fold| fold.confusion[class][predicted]).sum::<f64>();
        let total: f64 = (0..classes).map(weight).sum();
        shares.extend((0..classes).map(|predicted| weight(predicted) / total));
    }
    shares
}

impl Separation {
    /// Of all folds together. `None` if nothing was trained.
    pub fn new(trained: &Trained) -> Option<Self> {
        let folds = &trained.diagnostics;
        let against_rest =
            |class: usize| AgainstRest::new(&Vec::from_iter(folds.iter().map(|fold| &fold.classes[class])));
        Some(Self {
            names: trained.model.classes.iter().map(|name| literal(name)).collect(),
            classes: (0..folds.first()?.classes.len()).into_par_iter().map(against_rest).collect(),
            confusion: confusion(folds),
        })
    }

    /// The last score's, on the held-out rows.
    pub fn auc(&self) -> f64 {
        self.classes.last().and_then(|class| class.held_out.as_ref()).map_or(f64::NAN, |side| side.auc)
    }

    /// A figure for each score.
    pub fn overtraining(&self) -> Vec<Figure> {
        let of_class = |(class, against_rest): (usize, &AgainstRest)| match self.names.get(class) {
            Some(name) => against_rest.overtraining(&format!("Score of {name}"), [name, "Others"]),
            None => against_rest.overtraining("Score", ["Signal", "Background"]),
        };
        self.classes.iter().enumerate().map(of_class).collect()
    }

    /// With the curve of `plain` trees beside that of decorrelated ones.
    pub fn roc(&self, plain: Option<&Self>) -> Figure {
        let (x, y) = match self.names.len() {
            0 => ("Signal efficiency", "Background efficiency"),
            _ => ("Efficiency for the class", "Efficiency for the others"),
        };
        let mut figure = Figure { x: Axis { range: [Some(0.0), Some(1.0)], ..Axis::new(x) }, ..Figure::default() };
        // Below this, a curve shows single rows.
        let rows = self.classes.iter().map(|class| class.background_training_rows).max().unwrap_or(0);
        figure.main.y =
            Axis { log: true, range: [Some((2.0 / rows as f64).clamp(1e-4, 1e-2)), Some(1.0)], ..Axis::new(y) };
        let mut draw = |side: Option<&Side>, name: &str, colour: Colour, dash: Dash| {
            let Some(side) = side else { return };
            let points = side.roc.iter().map(|&[background, signal]| Point::new(signal, background));
            let label = if name.is_empty() { String::new() } else { format!("{name}, AUC {:.4}", side.auc) };
            let series = Series::new(label, figure::Shape::Line, colour, points.collect());
            figure.main.series.push(Series { dash, ..series });
        };
        for (class, AgainstRest { training, held_out, .. }) in self.classes.iter().enumerate() {
            if let Some(name) = self.names.get(class) {
                draw(held_out.as_ref(), name, Colour::nth(class), Dash::Solid);
                draw(Some(training), if held_out.is_some() { "" } else { name }, Colour::nth(class), Dash::Dashed);
            } else {
                draw(held_out.as_ref(), "Held out", Colour::BLACK, Dash::Solid);
                draw(Some(training), "Training", Colour::BLUE, Dash::Dashed);
            }
        }
        let plain = plain.and_then(|plain| plain.classes.last()?.held_out.as_ref());
        draw(plain, "Not decorrelated", Colour::RED, Dash::Dotted);
        if !self.names.is_empty() {
            figure.title = "Solid: held out. Dashed: training".into();
        }
        figure
    }

    pub fn calibration(&self) -> Figure {
        let mut curves = Vec::new();
        for (class, against_rest) in self.classes.iter().enumerate() {
            let name = self.names.get(class).cloned().unwrap_or_default();
            curves.extend(against_rest.reliability.as_ref().map(|reliability| (name, reliability)));
        }
        let mut figure = reliability_figure(&curves);
        if curves.is_empty() {
            figure.notes.push("The score is no probability".into());
        }
        figure
    }

    /// Of named classes, if some rows were held out.
    pub fn confusion(&self) -> Option<Figure> {
        if !self.confusion.iter().any(|share| share.is_finite()) {
            return None;
        }
        let edges: Vec<f64> = (0..=self.names.len()).map(|edge| edge as f64 - 0.5).collect();
        let axis = |label: &str| Axis { categories: self.names.clone(), ..Axis::new(label) };
        let z = Axis { range: [Some(0.0), Some(1.0)], ..Axis::new("Share of the class") };
        let map = Map { x_edges: edges.clone(), y_edges: edges, values: self.confusion.clone(), z };
        let mut figure = Figure { x: axis("Highest score"), map: Some(map), ..Figure::default() };
        figure.main.y = axis("Class");
        Some(figure)
    }
}

impl AgainstRest {
    fn new(folds: &[&OneClass]) -> Self {
        let [training, held_out] = [0, 1].map(|side| Scored::pooled(folds.iter().map(|fold| &fold.scored[side])));
        let [low, high] =
            [f64::min, f64::max].map(|pick| training.scores.iter().copied().reduce(pick).unwrap_or_default());
        let is_probability = low >= 0.0 && high <= 1.0;
        let count = if held_out.scores.len() < 2000 { 20 } else { 40 };
        let bins = Bins::uniform(count, if is_probability { [0.0, 1.0] } else { [low, high.max(low + 1e-6)] });
        let mean = |of: fn(&OneClass) -> f64| folds.iter().map(|fold| of(fold)).sum::<f64>() / folds.len() as f64;
        let has_held_out = !held_out.scores.is_empty();
        let of_held_out = || {
            let reliability = is_probability.then(|| Reliability::of(if has_held_out { &held_out } else { &training }));
            (has_held_out.then(|| Side::new(&held_out, &bins, mean(|fold| fold.auc))), reliability)
        };
        let (of_training, (held_out, reliability)) =
            rayon::join(|| Side::new(&training, &bins, mean(|fold| fold.train_auc)), of_held_out);
        let background_training_rows = training.labels.iter().filter(|&&label| !label).count();
        Self { bins, training: of_training, held_out, background_training_rows, reliability }
    }

    fn overtraining(&self, score: &str, names: [&str; 2]) -> Figure {
        let mut figure = Figure { x: Axis::new(score), ..Figure::default() };
        figure.main.y = Axis { log: true, ..Axis::new("Share of the class") };
        let sides = [
            (Some(&self.training), "training", figure::Shape::Filled),
            (self.held_out.as_ref(), "held out", figure::Shape::Points),
        ];
        for (side, role, shape) in sides {
            let Some(side) = side else { continue };
            for (class, colour) in [Colour::BLUE, Colour::RED].into_iter().enumerate() {
                let bins = self.bins.spans().zip(&side.shares[class]);
                let points = bins.map(|(edges, &[share, error])| Point::bin(edges, share).with_error(error));
                let series = Series::new(format!("{}, {role}", names[class]), shape, colour, points.collect());
                figure.main.series.push(Series { binned: true, marker: Marker::nth(class), ..series });
            }
        }
        figure
    }
}

impl Side {
    fn new(scored: &Scored, bins: &Bins, auc: f64) -> Self {
        let shares = [true, false].map(|label| {
            let (scores, weights) = scored.class(label);
            let total: f64 = weights.iter().sum();
            let counts = bins.fill(&scores, Some(&weights)).into_iter();
            counts.map(|count| [count.sum / total, count.squares.sqrt() / total]).collect()
        });
        let mut roc = scored.roc();
        roc.dedup_by(|next, last| {
            (next[1] - last[1]).abs() < 0.002 && (next[0] - last[0]).abs() <= 0.02 * last[0].abs()
        });
        Self { auc, shares, roc }
    }
}
