//! Thins out rows that are drawn as dots, since most of a million would only hide one another.

use cutflow_figure::Shape;

use super::super::groups;
use super::super::look::Look;
use super::super::spans::Spans;
use super::layer::{Layer, is_text};
use cutflow_api::prelude::*;

/// Fewer rows than this are all drawn.
const MANY_ROWS: usize = 20_000;
/// The cells along each axis. In a frame of up to twice as many pixels, the dots of neighbouring cells touch.
const SIDE: usize = 1024;
/// Each group takes a bit for each cell.
const MAX_GROUPS: usize = 200;

/// The first row of each group in each cell of a fine grid, and all that lie outside the figure's ranges.
pub fn thinned(layer: &Layer, frame: &Frame, x: &Expr, look: Look<'_>) -> Result<Frame> {
    let [y] = &layer.y[..] else { return Ok(frame.clone()) };
    if frame.rows() < MANY_ROWS || !draws_bare_dots(layer, frame.schema(), [x, y]) {
        return Ok(frame.clone());
    }
    let (groups, _) = groups::of(frame, &layer.by)?;
    if groups.count() > MAX_GROUPS {
        return Ok(frame.clone());
    }
    let xs = frame.evaluate_floats(x)?;
    let ys = frame.evaluate_floats(y)?;
    let scale = layer.scale.unwrap_or(1.0);
    let across = AxisCells::new(xs.iter().copied(), look.ranges[0], look.log[0]);
    // The y axis follows the rows that the x axis shows.
    let shown = xs.iter().zip(ys.iter()).filter(|(x, _)| across.find(**x).is_some());
    let upwards = AxisCells::new(shown.map(|(_, y)| scale * y), look.ranges[1], look.log[1]);

    let mut taken = vec![0u64; groups.count() * SIDE * SIDE / 64];
    let mut kept = Vec::new();
    for row in 0..frame.rows() {
        if let (Some(column), Some(line)) = (across.find(xs[row]), upwards.find(scale * ys[row])) {
            let group = groups.of_row().map_or(0, |of_row| of_row[row] as usize);
            let cell = (group * SIDE + line) * SIDE + column;
            let bit = 1 << (cell % 64);
            if taken[cell / 64] & bit != 0 {
                continue;
            }
            taken[cell / 64] |= bit;
        }
        kept.push(row as u32);
    }
    Ok(frame.take(&kept))
}

fn draws_bare_dots(layer: &Layer, schema: &Schema, [x, y]: [&Expr; 2]) -> bool {
    let mut shapes = layer.series.values().map(|style| style.0.draw).chain([layer.shape()]);
    let spans = [
        Spans::bars(schema, x, &layer.x_error),
        Spans::bars(schema, y, &layer.y_error),
        Spans::boxes(schema, y, &layer.y_syst),
    ];
    shapes.all(|shape| shape.is_none_or(|shape| shape == Shape::Dots))
        && spans.iter().all(Spans::is_none)
        && !(layer.stack || layer.tags.is_some() || is_text(schema, x) || is_text(schema, y))
}

/// Equal cells along one axis.
struct AxisCells {
    log: bool,
    low: f64,
    per_unit: f64,
}

impl AxisCells {
    fn new(values: impl Iterator<Item = f64>, range: [Option<f64>; 2], log: bool) -> Self {
        let mut ends = [f64::INFINITY, f64::NEG_INFINITY];
        if range.contains(&None) {
            for value in values.filter(|&value| value.is_finite() && (value > 0.0 || !log)) {
                ends = [ends[0].min(value), ends[1].max(value)];
            }
        }
        let [low, high] = [0, 1].map(|end| range[end].unwrap_or(ends[end])).map(|end| along(end, log));
        Self { log, low, per_unit: SIDE as f64 / (high - low) }
    }

    #[inline]
    fn find(&self, value: f64) -> Option<usize> {
        let place = (along(value, self.log) - self.low) * self.per_unit;
        (0.0..SIDE as f64).contains(&place).then_some(place as usize)
    }
}

#[inline]
fn along(value: f64, log: bool) -> f64 {
    if log { libm::log(value) } else { value }
}
