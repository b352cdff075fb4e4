//! The colours, markers and labels that a plot's series get.

use cutflow_figure::markup::literal;
use cutflow_figure::{Dash, Marker, Series, Shape};

use super::super::groups;
use super::super::look::{nth_series, tidy};
use super::super::piles::{overlay_colour, overlay_label};
use super::layer::{Layer, LayerKind, Trace};

/// More rows than this are drawn as dots.
const MANY_ROWS: usize = 300;

/// Numbers the series, so that a group has one colour in all layers and panels.
#[derive(Default)]
pub struct Palette {
    overlays: Vec<Identity>,
    others: Vec<Identity>,
}

#[derive(PartialEq)]
struct Identity {
    /// The series' layer, unless it is a group, which is the same in all layers.
    layer: Option<usize>,
    group: String,
    y_name: Option<String>,
}

impl Palette {
    /// Gives the traces of a layer their numbers, in this order.
    pub fn add<'a>(&mut self, layer: usize, traces: impl Iterator<Item = &'a Trace>) {
        let mut traces = Vec::from_iter(traces);
        // True is blue and false is red, as in the figures of `train`.
        if traces.iter().all(|trace| groups::truth(&trace.key).is_some()) {
            traces.sort_by_key(|trace| groups::truth(&trace.key) != Some(true));
        }
        for trace in traces {
            self.number(layer, trace);
        }
    }

    /// Overlays are numbered apart from the rest.
    pub fn number(&mut self, layer: usize, trace: &Trace) -> usize {
        let known = if trace.overlay.is_some() { &mut self.overlays } else { &mut self.others };
        let layer = trace.key.is_empty().then_some(layer);
        let identity = Identity { layer, group: format!("{:?}", trace.key), y_name: trace.y_name.clone() };
        if let Some(number) = known.iter().position(|other| *other == identity) {
            return number;
        }
        known.push(identity);
        known.len() - 1
    }
}

/// The series numbered `number`. Its layer has `rows` points, and the layers before it have made `earlier`.
pub fn styled(layer: &Layer, trace: Trace, number: usize, rows: usize, earlier: &[Series]) -> Series {
    let own = groups::style_of(&trace.key, &layer.series).map(|style| style.1);
    let group = own.and_then(|style| style.label.as_deref().map(tidy));
    let group = group.unwrap_or_else(|| groups::label(layer.groups(), &trace.key));
    let parts = [layer.label.as_deref().map(tidy), trace.y_name.as_deref().map(literal), Some(group)];
    let label = Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(", ");
    let shape = match layer.shape() {
        _ if trace.overlay.is_some() => Shape::Steps,
        Some(shape) => shape,
        None if layer.kind() == LayerKind::Curve => Shape::Line,
        None if !trace.heights.boxes.is_empty() => Shape::Points,
        None if trace.binned => Shape::Steps,
        None if rows > MANY_ROWS => Shape::Dots,
        None => Shape::Points,
    };
    let mut heights = trace.heights;
    let boxes = std::mem::take(&mut heights.boxes);
    let plain = nth_series(number, label.clone(), shape, heights.into_points());
    let opaque = layer.stack && trace.overlay.is_none();
    let mut series = Series { binned: trace.binned, opaque, tags: trace.tags, boxes, ..plain };

    let twins = Vec::from_iter(earlier.iter().filter(|other| other.colour == series.colour));
    if !trace.key.is_empty() && twins.iter().any(|twin| twin.shape == shape) {
        // The same group drawn the same way in two layers: the dashes and the marker tell the layers apart.
        series.dash = Dash::nth(number + 2 * twins.len());
        series.marker = Marker::nth(number + 4 * twins.len());
    }
    if trace.overlay.is_some() {
        series.colour = overlay_colour(number);
    } else if trace.key.is_empty() && trace.y_name.is_none() {
        // The first markers are circles and the first line is solid, whatever else has been drawn.
        let is_alike = |other: &&Series| {
            other.shape.has_markers() == shape.has_markers() && !matches!(other.shape, Shape::Filled | Shape::Bars)
        };
        let plain = nth_series(earlier.iter().filter(is_alike).count(), String::new(), shape, Vec::new());
        series.dash = plain.dash;
        series.marker = plain.marker;
    }
    if matches!(shape, Shape::Filled | Shape::Bars) {
        series.dash = Dash::Solid;
    }
    layer.style().apply(&mut series);
    series.shape = shape;
    if let Some(style) = own {
        style.apply(&mut series);
    }
    series.label = overlay_label(&label, trace.overlay.unwrap_or(1.0));
    if earlier.iter().any(|other| other.label == series.label && other.colour == series.colour) {
        series.label.clear();
    }
    if matches!(series.shape, Shape::Line | Shape::Band | Shape::Hatched | Shape::Dots) {
        merge_errors(&mut series);
    }
    series
}

/// A band shows both errors together, in quadrature.
pub fn merge_errors(series: &mut Series) {
    for (point, error_box) in series.points.iter_mut().zip(std::mem::take(&mut series.boxes)) {
        let length = |end: f64| if end.is_nan() { 0.0 } else { end - point.y };
        let [down, up] = [0, 1].map(|end| libm::hypot(length(point.y_span[end]), length(error_box.y_span[end])));
        point.y_span = [point.y - down, point.y + up];
    }
}

/// Bars and steps need a width. Where the points have none, neighbours share the gap, and bars stand side by side.
pub fn give_widths(series: &mut [Series]) {
    let bars = series.iter().filter(|series| series.shape == Shape::Bars && !series.binned).count() as f64;
    let mut places: Vec<f64> = series
        .iter()
        .filter(|series| series.shape == Shape::Bars)
        .flat_map(|series| &series.points)
        .map(|point| point.x)
        .collect();
    places.sort_by(f64::total_cmp);
    let gap = places.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).reduce(f64::min).unwrap_or(1.0);
    let mut left = -0.4 * gap;
    for series in series.iter_mut().filter(|series| !series.binned) {
        if series.shape == Shape::Bars {
            let right = left + 0.8 * gap / bars;
            for point in series.points.iter_mut() {
                point.x_span = [point.x + left, point.x + right];
                point.x += 0.5 * (left + right);
            }
            left = right;
        } else if matches!(series.shape, Shape::Steps | Shape::Filled | Shape::Hatched) {
            let xs: Vec<f64> = series.points.iter().map(|point| point.x).collect();
            for (i, point) in
                series.points.iter_mut().enumerate().filter(|(_, point)| point.x_span[0] == point.x_span[1])
            {
                point.x_span =
                    [i.saturating_sub(1), (i + 1).min(xs.len() - 1)].map(|neighbour| 0.5 * (xs[i] + xs[neighbour]));
            }
        }
    }
}
