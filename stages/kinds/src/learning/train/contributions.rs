//! The figure of what each feature contributes to the log odds of trees.

use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Axis, Colour, Dash, Figure, Legend, Mark, Marker, Point, Series};
use cutflow_learn::review::shares_above;
use cutflow_learn::{Explainer, Sample, stride};

use super::review::{Review, short, size};
use cutflow_api::prelude::*;

/// The rows that are explained, shared equally among the classes.
const EXPLAINED_ROWS: usize = 360;
const DRAWN_FEATURES: usize = 16;
/// The colours of the highest, the middle and the lowest third of a feature's values.
const THIRDS: [(&str, Colour); 3] =
    [("High value", Colour::RED), ("Middle", Colour::GREY), ("Low value", Colour::BLUE)];
/// A feature's dots are spread over so much of the way to the next feature.
const BAND: f64 = 0.6;

impl Review<'_> {
    pub fn contributions(&self) -> Result<Figure> {
        let classes = self.sample.class_count();
        let mut rows = Vec::new();
        for class in 0..classes {
            let all = self.sample.rows_of_class(class);
            rows.extend(all.iter().step_by(stride(all.len(), EXPLAINED_ROWS / classes)));
        }
        let sample = self.sample.take(&rows);
        let columns = Explainer::new(self.model)?.contributions(&sample.columns(), Some(&sample.events));
        let of_classes: Vec<&[Vec<f64>]> = columns.chunks(sample.features.len() + 1).collect();

        // The least of the drawn features comes first, as an axis rises.
        let total = |feature: usize| of_classes.iter().map(|class| mean_size(&class[feature])).sum::<f64>();
        let mut drawn = Vec::from_iter(0..sample.features.len());
        drawn.sort_by(|&a, &b| total(a).total_cmp(&total(b)));
        drawn.drain(..drawn.len().saturating_sub(DRAWN_FEATURES));
        let mut figure = match of_classes[..] {
            [of_signal] => swarms(&sample, of_signal, &drawn),
            _ => sizes(&self.model.classes, &of_classes, &drawn),
        };
        figure.main.y.categories = drawn.iter().map(|&feature| short(self.name(feature))).collect();
        figure.size = size(drawn.len());
        Ok(figure)
    }
}

fn mean_size(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64
}

/// A dot for each row and feature, unless the value is missing.
fn swarms(sample: &Sample, contributions: &[Vec<f64>], drawn: &[usize]) -> Figure {
    const GOLDEN_RATIO: f64 = 0.618_034;
    let mut thirds = [Vec::new(), Vec::new(), Vec::new()];
    for (place, &feature) in drawn.iter().enumerate() {
        let values = &sample.features[feature];
        let rows: Vec<usize> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
        let shares = shares_above(&Vec::from_iter(rows.iter().map(|&row| values[row])));
        for (row, above) in rows.into_iter().zip(shares) {
            let offset = BAND * ((row as f64 * GOLDEN_RATIO).fract() - 0.5);
            thirds[((3.0 * above) as usize).min(2)]
                .push(Point::new(contributions[feature][row], place as f64 + offset));
        }
    }
    let mut figure =
        Figure { x: Axis::new("Contribution to the log odds"), legend: Legend::BottomRight, ..Figure::default() };
    for ((label, colour), points) in THIRDS.into_iter().zip(thirds) {
        figure.main.series.push(Series::new(label, figure::Shape::Dots, colour, points));
    }
    figure.main.marks.push(Mark { vertical: true, ..Mark::horizontal(0.0, Dash::Dotted) });
    figure
}

fn sizes(names: &[String], of_classes: &[&[Vec<f64>]], drawn: &[usize]) -> Figure {
    let x = Axis { range: [Some(0.0), None], ..Axis::new("Mean size of the contribution") };
    let mut figure = Figure { x, ..Figure::default() };
    for (class, (name, contributions)) in names.iter().zip(of_classes).enumerate() {
        let offset = BAND * (0.5 - (class as f64 + 0.5) / names.len() as f64);
        let point =
            |(place, &feature): (usize, &usize)| Point::new(mean_size(&contributions[feature]), place as f64 + offset);
        let points = drawn.iter().enumerate().map(point).collect();
        let series = Series::new(literal(name), figure::Shape::Points, Colour::nth(class), points);
        figure.main.series.push(Series { marker: Marker::nth(class), ..series });
    }
    figure
}
