//! The points of a histogram while they are scaled and added up, and the error bars that they get at the end.
//!
//! Until then a bar is the root of the squared weights, which adds in quadrature. If the bins count rows, the bars
//! become Garwood's intervals: a bin that is 0.5 high where one row is 0.25 high gets a quarter of the interval for 2.

use cutflow_api::histogram::{Bins, Count};
use cutflow_figure::Point;
use cutflow_stats::interval::garwood;

use super::binned::Normalise;
use cutflow_api::prelude::*;

const COUNT_COLUMNS: [&str; 2] = ["count", "count_error"];
/// A table's errors may have been rounded by so much.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Default)]
pub struct Heights {
    pub points: Vec<Point>,
    /// None, or for each point the box of its systematic error.
    pub boxes: Vec<Point>,
    /// How high one row is in each bin. Empty if the points do not count rows.
    per_row: Vec<f64>,
}

impl From<Vec<Point>> for Heights {
    fn from(points: Vec<Point>) -> Self {
        Self { points, ..Self::default() }
    }
}

impl Heights {
    pub fn of(bins: &Bins, counts: &[Count]) -> Self {
        let point = |(edges, count): (_, &Count)| Point::bin(edges, count.sum).with_error(count.squares.sqrt());
        let per_row = if counts.iter().all(Count::is_of_rows) { vec![1.0; counts.len()] } else { Vec::new() };
        Self { points: bins.spans().zip(counts).map(point).collect(), boxes: Vec::new(), per_row }
    }

    /// Points from a `histogram`'s table, which `stored` has scaled. `counts` has one for each point.
    pub fn stored(points: Vec<Point>, counts: &[Count], stored: Normalise) -> Self {
        if !counts.iter().all(Count::is_of_rows) {
            return points.into();
        }
        // An empty bin does not show its scale, so it takes the total that a filled one was scaled by. `factor` is its
        // own inverse.
        let filled = points.iter().zip(counts).find(|(_, count)| count.sum > 0.0);
        let total = filled.map_or(0.0, |(point, count)| stored.factor(point.y / count.sum, point.x_span));
        let per_row = |(point, count): (&Point, &Count)| match count.sum {
            0.0 => stored.factor(total, point.x_span),
            rows => point.y / rows,
        };
        Self { per_row: points.iter().zip(counts).map(per_row).collect(), boxes: Vec::new(), points }
    }

    pub fn total(&self) -> f64 {
        self.points.iter().map(|point| point.y).filter(|y| y.is_finite()).sum()
    }

    /// `factor` is given each point's edges.
    pub fn scale(&mut self, factor: impl Fn([f64; 2]) -> f64) {
        for (index, point) in self.points.iter_mut().enumerate() {
            let factor = factor(point.x_span);
            *point = point.scaled(factor);
            if let Some(error_box) = self.boxes.get_mut(index) {
                *error_box = error_box.scaled(factor);
            }
            if let Some(per_row) = self.per_row.get_mut(index) {
                *per_row *= factor;
            }
        }
    }

    /// Keeps only the points at these indices.
    pub fn take(&self, indices: &[usize]) -> Self {
        Self {
            points: indices.iter().map(|&index| self.points[index]).collect(),
            boxes: indices.iter().filter_map(|&index| self.boxes.get(index).copied()).collect(),
            per_row: indices.iter().filter_map(|&index| self.per_row.get(index).copied()).collect(),
        }
    }

    /// Adds point `from` of `other` to point `to`. One with no height adds nothing.
    pub fn add(&mut self, to: usize, other: &Self, from: usize) {
        if self.per_row.get(to) != other.per_row.get(from) {
            self.per_row.clear();
        }
        let term = other.points[from];
        let has_boxes = !(self.boxes.is_empty() && other.boxes.is_empty());
        let lengths = [self.systematic(to), other.systematic(from)];
        let point = &mut self.points[to];
        if point.y.is_nan() {
            *point = term;
        } else if !term.y.is_nan() {
            let [down, up] = [0, 1].map(|end| libm::hypot(point.y_span[end] - point.y, term.y_span[end] - term.y));
            point.y += term.y;
            point.y_span = [point.y - down, point.y + up];
        }
        if has_boxes {
            if self.boxes.is_empty() {
                self.boxes = self.points.iter().map(|point| point.with_error(0.0)).collect();
            }
            // How systematic errors are correlated is not known here, so they add up in full.
            let y = self.points[to].y;
            let y_span = [0, 1].map(|end| y + lengths[0][end] + lengths[1][end]);
            self.boxes[to] = Point { y, y_span, ..self.boxes[to] };
        }
    }

    /// From a point to the two ends of its box. One that is missing has no length.
    fn systematic(&self, index: usize) -> [f64; 2] {
        let lengths = self.boxes.get(index).map(|error_box| error_box.y_span.map(|end| end - error_box.y));
        lengths.filter(|lengths| lengths.iter().all(|length| length.is_finite())).unwrap_or_default()
    }

    /// The points with their final error bars.
    pub fn into_points(mut self) -> Vec<Point> {
        for (point, per_row) in self.points.iter_mut().zip(self.per_row).filter(|(_, per_row)| *per_row > 0.0) {
            let interval = garwood((point.y / per_row).round());
            point.y_span = [per_row * interval.low, per_row * interval.high];
        }
        self.points
    }
}

/// The points of one histogram, with their error bars.
pub fn points(bins: &Bins, counts: &[Count], normalise: Normalise) -> Vec<Point> {
    let mut heights = Heights::of(bins, counts);
    let total = heights.total();
    heights.scale(|edges| normalise.factor(total, edges));
    heights.into_points()
}

/// How `y` is scaled, if it is a height in a `histogram`'s table.
pub fn stored_scale(schema: &Schema, y: &Expr) -> Option<Normalise> {
    let has_counts = COUNT_COLUMNS.iter().all(|name| schema.get(name).is_some_and(|field| field.ty.is_number()));
    if has_counts { Normalise::of_column(y) } else { None }
}

/// Declares what [`stored_counts`] reads, if `y` is such a height.
pub fn plan_stored(plan: &mut Plan<'_>, input: &str, y: &Expr) {
    if stored_scale(plan.schema(input), y).is_some() {
        for name in COUNT_COLUMNS {
            plan.read(input, name, "y");
        }
    }
}

/// The contents of the bins in a `histogram`'s table.
pub fn stored_counts(frame: &Frame) -> Result<Vec<Count>> {
    let sums = frame.floats(COUNT_COLUMNS[0])?;
    let errors = frame.floats(COUNT_COLUMNS[1])?;
    let count = |(&sum, &error): (&f64, &f64)| {
        let squares = error * error;
        Count { sum, squares: if (squares - sum).abs() <= ROUNDING * sum { sum } else { squares } }
    };
    Ok(sums.iter().zip(errors.iter()).map(count).collect())
}
