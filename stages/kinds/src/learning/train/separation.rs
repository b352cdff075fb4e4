//! How far a classifier parts the classes, in its training rows and in the held-out ones: the numbers, and two figures.

use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Marker, Point, Series};
use cutflow_learn::Diagnostics;
use cutflow_learn::review::Scored;
use cutflow_stats::histogram::Bins;

use cutflow_api::prelude::*;

const CLASSES: [(bool, &str, Colour); 2] = [(true, "True", Colour::BLUE), (false, "False", Colour::RED)];

/// It is small, so that it can be stored for the review whether or not that is asked for.
#[derive(Serialize, Deserialize)]
pub struct Separation {
    bins: Bins,
    training: Side,
    held_out: Option<Side>,
    false_training_rows: usize,
}

#[derive(Serialize, Deserialize)]
struct Side {
    auc: f64,
    /// For each of [`CLASSES`] and each bin of the score, the share of the class with its error.
    shares: [Vec<[f64; 2]>; 2],
    /// The shares of the false and of the true rows that pass.
    roc: Vec<[f64; 2]>,
}

impl Separation {
    /// Of all folds together. There is at least one.
    pub fn new(folds: &[Diagnostics]) -> Self {
        let [training, held_out] = [0, 1].map(|side| Scored::pooled(folds.iter().map(|fold| &fold.scored[side])));
        let [low, high] =
            [f64::min, f64::max].map(|pick| training.scores.iter().copied().reduce(pick).unwrap_or_default());
        let is_probability = low >= 0.0 && high <= 1.0;
        let count = if held_out.scores.len() < 2000 { 20 } else { 40 };
        let bins = Bins::uniform(count, if is_probability { [0.0, 1.0] } else { [low, high.max(low + 1e-6)] });
        let mean = |of: fn(&Diagnostics) -> f64| folds.iter().map(of).sum::<f64>() / folds.len() as f64;
        let sides = rayon::join(
            || Side::new(&training, &bins, mean(|fold| fold.train_auc)),
            || (!held_out.scores.is_empty()).then(|| Side::new(&held_out, &bins, mean(|fold| fold.auc))),
        );
        let false_training_rows = training.labels.iter().filter(|&&label| !label).count();
        Self { bins, training: sides.0, held_out: sides.1, false_training_rows }
    }

    pub fn overtraining(&self) -> Figure {
        let mut figure = Figure { x: Axis::new("Score"), ..Figure::default() };
        figure.main.y = Axis { log: true, ..Axis::new("Share of the class") };
        let sides = [
            (Some(&self.training), "training", figure::Shape::Filled),
            (self.held_out.as_ref(), "held out", figure::Shape::Points),
        ];
        for (side, role, shape) in sides {
            let Some(side) = side else { continue };
            for ((label, class, colour), shares) in CLASSES.into_iter().zip(&side.shares) {
                let bins = self.bins.spans().zip(shares);
                let points = bins.map(|(edges, &[share, error])| Point::bin(edges, share).with_error(error));
                let series = Series::new(format!("{class}, {role}"), shape, colour, points.collect());
                figure.main.series.push(Series { binned: true, marker: Marker::nth(usize::from(!label)), ..series });
            }
        }
        figure
    }

    pub fn roc(&self) -> Figure {
        let mut figure = Figure {
            x: Axis { range: [Some(0.0), Some(1.0)], ..Axis::new("Share of the true rows kept") },
            ..Figure::default()
        };
        // Below this, a curve shows single rows.
        let lowest = (2.0 / self.false_training_rows as f64).clamp(1e-4, 1e-2);
        figure.main.y =
            Axis { log: true, range: [Some(lowest), Some(1.0)], ..Axis::new("Share of the false rows kept") };
        let sides = [
            (self.held_out.as_ref(), "Held out", Colour::BLACK, Dash::Solid),
            (Some(&self.training), "Training", Colour::BLUE, Dash::Dashed),
        ];
        for (side, role, colour, dash) in sides {
            let Some(side) = side else { continue };
            let points = side.roc.iter().map(|&[false_share, true_share]| Point::new(true_share, false_share));
            let series =
                Series::new(format!("{role}, AUC {:.4}", side.auc), figure::Shape::Line, colour, points.collect());
            figure.main.series.push(Series { dash, ..series });
        }
        figure
    }
}

impl Side {
    fn new(scored: &Scored, bins: &Bins, auc: f64) -> Self {
        let shares = CLASSES.map(|(label, ..)| {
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
