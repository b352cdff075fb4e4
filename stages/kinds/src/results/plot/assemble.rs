//! Puts a plot's layers in one figure: shared bins and axes, default styles, stacks and ratios.

use cutflow_api::histogram::{Bins, scalar};
use cutflow_figure::markup::literal;
use cutflow_figure::{Axis, Colour, Dash, Figure, Mark, Panel, Point, Series, Shape};

use super::super::curves::{curve_positions, evaluate_curve};
use super::super::groups::{self, Key};
use super::super::heights::Heights;
use super::super::histograms::drawing;
use super::super::histograms::entries::Grid;
use super::super::histograms::flow::{Flow, Unseen};
use super::super::look::{Quantity, nth_series, tidy};
use super::layer::{Content, Layer, Trace, is_text, places};
use super::stack::scale_and_stack;
use super::stored::close_open_ends;
use super::{Counted, Draft, Plot, map};
use crate::shared::groups::key_name;
use cutflow_api::prelude::*;

const MAX_SERIES: usize = 200;
/// More rows than this are drawn as dots.
const MANY_ROWS: usize = 300;

pub(super) fn draft(plot: &Plot, layers: &[Layer], task: &Task, out: &mut dyn Sink) -> Result<Draft> {
    let frame =
        |layer: &Layer| layer.table.as_ref().map_or(Ok(Frame::new(0)), |name| layer.cuts.filter(task.table(name)?));
    let frames: Vec<Frame> = layers.iter().map(frame).collect::<Result<_>>()?;
    let (mut entries, mut names) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (layer, frame) in layers.iter().zip(&frames) {
        let x = layer.x.as_ref().filter(|_| layer.content() == Content::Histogram);
        entries.push(x.map(|x| layer.entries(frame, x, &mut names[0])).transpose()?);
        // Named places come in the order of the layers.
        if let (Some(x), Content::Rows | Content::Map) = (&layer.x, layer.content()) {
            for (axis, value) in [(0, x)].into_iter().chain(layer.y.iter().map(|y| (1, y))) {
                if is_text(frame.schema(), value) {
                    places(frame, value, &mut names[axis])?;
                }
            }
        }
    }
    // All histograms share their range, so that their bins line up.
    let samples: Vec<&Column> = entries.iter().flatten().map(|entries| &entries.values[0]).collect();

    let mut figure = Figure::default();
    let mut counted = None;
    let mut unseen = Unseen::default();
    let mut hides_values = false;
    let mut traces: Vec<Vec<Trace>> = layers.iter().map(|_| Vec::new()).collect();
    // From the last, so that the first layer names the axes.
    for (index, (layer, frame)) in layers.iter().zip(&frames).enumerate().rev() {
        let Some(x) = layer.x.as_ref().filter(|_| !matches!(layer.content(), Content::Curve | Content::Written)) else {
            traces[index] = vec![layer.written()];
            continue;
        };
        if frame.rows() == 0 {
            out.warn(format!("there are no rows to draw from `{}`", layer.table.as_deref().unwrap_or_default()));
        }
        let quantity = Quantity::of(frame, x);
        counted = None;
        figure.x = quantity.axis();
        figure.main.y = if let [y] = &layer.y[..] { Quantity::of(frame, y).axis() } else { Axis::default() };
        layer.check_variations(frame)?;
        let stored = layer.histograms(task, frame)?;
        for histogram in &stored {
            unseen.add(histogram, &plot.look().ranges);
            // The histogram's own stage has reported its flow.
            hides_values |= Unseen::of(histogram, &plot.look().ranges) != Unseen::of(histogram, &[]);
        }
        if let Some(histogram) = stored.first() {
            figure.x.label = drawing::figure_axis(&histogram.axes[0]).label;
            figure.notes = histogram.axes.iter().filter_map(drawing::open_ends).collect();
        }
        if let Some(entries) = &entries[index] {
            let normalise = layer.normalise.unwrap_or_default();
            let bins = match names[0].len() {
                0 => plot.binning(layer, 0).bins_for(&samples)?,
                count => Bins::uniform(count, [-0.5, count as f64 - 0.5]),
            };
            let grid = Grid { axes: vec![bins.clone()] };
            let tally = entries.fill(&grid)?;
            let mut histogram = tally.histogram(&grid, [key_name(x)])?;
            plot.flow.apply(&mut histogram)?;
            if let Some(warning) = plot.flow.left_out(&key_name(x), &bins, tally.outside[0]) {
                out.warn(warning);
            }
            unseen.add(&histogram, &plot.look().ranges[..1]);
            let drawn = drawing::drawn_bins(&histogram.axes[0]);
            for group in &histogram.groups {
                let heights = Heights::of(&drawn, &histogram.inside(group)?);
                let key = group.key.iter().map(scalar).collect();
                traces[index].push(Trace { key, heights, binned: true, ..Trace::default() });
            }
            counted = Some(Counted { x: quantity, bins, normalise });
        } else if let Some(histogram) = stored.first().filter(|histogram| histogram.axes.len() == 2) {
            let group = histogram.only().context("a map shows one histogram")?;
            let mut map = drawing::map(histogram, group, layer.normalise.unwrap_or_default())?;
            for value in &mut map.values {
                *value *= layer.scale.unwrap_or(1.0);
            }
            figure.map = Some(map);
            figure.main.y = drawing::figure_axis(&histogram.axes[1]);
            names = [0, 1].map(|axis| drawing::figure_axis(&histogram.axes[axis]).categories);
        } else if layer.content() == Content::Map {
            let binnings = [0, 1].map(|axis| plot.binning(layer, axis));
            let (map, outside) = map::of(layer, frame, [x, &layer.y[0]], binnings, &mut names)?;
            figure.map = Some(map);
            unseen.add_rows(outside, frame.rows());
            hides_values |= outside > 0;
        } else {
            let mut frame = frame.clone();
            let mut quantity = quantity;
            if let Some(histogram) = stored.first() {
                close_open_ends(&mut frame, histogram)?;
                quantity = drawing::quantity(&histogram.axes[0]);
            }
            traces[index] = layer.rows(&frame, x, &mut names)?;
            if !traces[index].iter().any(|trace| trace.binned) && layer.shape().is_none_or(Shape::has_markers) {
                let outside = points_outside(&traces[index], plot.look().ranges[0]);
                if outside > 0 && plot.flow == Flow::Keep {
                    out.warn(format!("{outside} point(s) lie past `x_range`"));
                }
            }
            counted = traces[index].first().and_then(|trace| layer.counted(trace, quantity));
            if let Some(histogram) = stored.first().filter(|histogram| !histogram.content_title.is_empty())
                && layer.normalise.is_none()
                && layer.y == [Expr::column(histogram.content.name())]
            {
                figure.main.y.label = drawing::content_label(histogram).unwrap_or_default();
                counted = None;
            }
        }
    }
    [figure.x.categories, figure.main.y.categories] = names;
    if let Some(text) = unseen.text().filter(|_| plot.flow == Flow::Keep) {
        if hides_values {
            out.warn(format!("the figure has {text}"));
        }
        figure.notes.push(text);
    }

    let reach = traces
        .iter()
        .flatten()
        .flat_map(|trace| &trace.heights.points)
        .flat_map(|point| [point.x, point.x_span[0], point.x_span[1]]);
    let has_curves = layers.iter().any(|layer| layer.curve.is_some());
    let positions = curve_positions(
        reach.chain(figure.map.iter().flat_map(|map| map.x_edges.clone())).take_while(|_| has_curves),
        plot.look().ranges[0],
        plot.log_x,
    );
    for (layer, traces) in layers.iter().zip(&mut traces) {
        if let Some(curve) = &layer.curve {
            ensure!(!positions.is_empty() || frames.len() > 1, "a curve alone needs `x_range`");
            *traces = vec![Trace { heights: evaluate_curve(curve, &positions)?.into(), ..Trace::default() }];
        }
    }
    let count = traces.iter().map(Vec::len).sum::<usize>();
    ensure!(count <= MAX_SERIES, "the plot would have {count} series, and the limit is {MAX_SERIES}");

    for (layer, traces) in layers.iter().zip(&mut traces) {
        traces.sort_by_key(|trace| groups::style_of(&trace.key, &layer.series).map_or(usize::MAX, |style| style.0));
    }
    let stack = scale_and_stack(layers, &mut traces)?;

    let mut identities = Vec::new();
    for (layer, traces) in layers.iter().zip(traces) {
        if plot.series.is_empty() || layers.len() == 1 {
            let keys: Vec<&Key> = traces.iter().map(|trace| &trace.key).collect();
            groups::unused_style(&keys, &layer.series).into_iter().for_each(|warning| out.warn(warning));
        }
        let series = styled(layer, traces, &mut identities, &figure);
        figure.main.series.extend(series);
    }
    if plot.ratio {
        figure.lower = Some(ratios(&figure.main.series, if stack.is_empty() { &[0] } else { &stack })?);
    }
    Ok(Draft { figure, counted })
}

fn points_outside(traces: &[Trace], [low, high]: [Option<f64>; 2]) -> usize {
    let is_outside = |point: &&Point| low.is_some_and(|low| point.x < low) || high.is_some_and(|high| point.x > high);
    traces.iter().flat_map(|trace| &trace.heights.points).filter(is_outside).count()
}

/// `identities` are the groups so far. One that comes again in another layer keeps its colour.
fn styled(layer: &Layer, traces: Vec<Trace>, identities: &mut Vec<String>, figure: &Figure) -> Vec<Series> {
    let rows: usize = traces.iter().map(|trace| trace.heights.points.len()).sum();
    let style = |trace: Trace| {
        let own = groups::style_of(&trace.key, &layer.series).map(|style| style.1);
        let group = own
            .and_then(|style| style.label.as_deref().map(tidy))
            .unwrap_or_else(|| groups::label(&layer.by, &trace.key));
        let identity = format!("{:?} {:?}", trace.key, trace.y_name);
        let earlier = identities.iter().position(|known| *known == identity && !trace.key.is_empty());
        let index = earlier.unwrap_or(identities.len());
        identities.extend(earlier.is_none().then_some(identity));

        let shape = layer.shape().unwrap_or(match layer.content() {
            Content::Curve => Shape::Line,
            _ if trace.binned => Shape::Steps,
            _ if rows > MANY_ROWS => Shape::Dots,
            _ => Shape::Points,
        });
        let parts = [layer.label.as_deref().map(tidy), trace.y_name.as_deref().map(literal), Some(group)];
        let label = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        let mut series = Series {
            binned: trace.binned,
            opaque: layer.stack,
            tags: trace.tags,
            ..nth_series(index, label, shape, trace.heights.into_points())
        };
        if let Some(twin) = figure
            .main
            .series
            .iter()
            .find(|other| earlier.is_some() && other.colour == series.colour && other.shape == shape)
        {
            // The same group drawn the same way in two layers: the dashes and the marker tell the layers apart.
            let layers = figure.main.series.iter().filter(|other| other.colour == twin.colour).count();
            (series.dash, series.marker) =
                (Dash::nth(index + 2 * layers), cutflow_figure::Marker::nth(index + 4 * layers));
        }
        if trace.key.is_empty() && trace.y_name.is_none() {
            // The first markers are circles and the first line is solid, whatever else has been drawn.
            let is_alike = |other: &&Series| {
                other.shape.has_markers() == shape.has_markers() && !matches!(other.shape, Shape::Filled | Shape::Bars)
            };
            let plain =
                nth_series(figure.main.series.iter().filter(is_alike).count(), String::new(), shape, Vec::new());
            (series.dash, series.marker) = (plain.dash, plain.marker);
        }
        if matches!(shape, Shape::Filled | Shape::Bars) {
            series.dash = Dash::Solid;
        }
        layer.style().apply(&mut series);
        let label = series.label.clone();
        own.iter().for_each(|style| style.apply(&mut series));
        let is_repeated = figure.main.series.iter().any(|other| other.label == label && other.colour == series.colour);
        series.label = if is_repeated { String::new() } else { label };
        series
    };
    let mut series: Vec<Series> = traces.into_iter().map(style).collect();
    let side_by_side = if layer.stack { 1 } else { series.len().max(1) };
    for series in series.chunks_mut(side_by_side) {
        give_widths(series);
    }
    series
}

/// Bars and steps need a width. Where the points have none, neighbours share the gap, and bars stand side by side.
fn give_widths(series: &mut [Series]) {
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
            series.points.iter_mut().for_each(|point| {
                (point.x_span, point.x) = ([point.x + left, point.x + right], point.x + 0.5 * (left + right))
            });
            left = right;
        } else if matches!(series.shape, Shape::Steps | Shape::Filled) {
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

fn share_x(a: &Series, b: &Series) -> bool {
    a.points.len() == b.points.len() && a.points.iter().zip(&b.points).all(|(a, b)| a.x == b.x)
}

/// Each series over the first of `reference`, whose own errors are a band around one.
pub fn ratios(series: &[Series], reference: &[usize]) -> Result<Panel> {
    let mut panel =
        Panel { y: Axis::new("Ratio"), series: Vec::new(), marks: vec![Mark::horizontal(1.0, Dash::Solid)] };
    let Some(first) = reference.iter().filter_map(|&index| series.get(index)).find(|series| !series.points.is_empty())
    else {
        return Ok(panel);
    };
    let divided = |series: &Series, shape, colour| {
        let divide = |(point, by): (&Point, &Point)| Point {
            y: point.y / by.y,
            y_span: point.y_span.map(|y| y / by.y),
            ..*point
        };
        let points = series.points.iter().zip(&first.points).map(divide).collect();
        Series { shape, colour, points, tags: Vec::new(), ..series.clone() }
    };
    panel.series.push(divided(first, Shape::Band, Colour::GREY));
    let others = series.iter().enumerate().filter(|(index, other)| !reference.contains(index) && share_x(other, first));
    panel.series.extend(others.map(|(_, other)| divided(other, Shape::Points, other.colour)));
    ensure!(
        panel.series.len() > 1 || series.len() == reference.len(),
        "`ratio` needs a second series with the same bins or `x` as the first"
    );
    // A few wild bins in a tail should not squeeze the rest.
    let mut distances: Vec<f64> = panel.series[1..]
        .iter()
        .flat_map(|series| &series.points)
        .map(|point| (point.y - 1.0).abs())
        .filter(|d| d.is_finite())
        .collect();
    distances.sort_by(f64::total_cmp);
    if let Some(distance) = distances.get(distances.len() * 9 / 10).filter(|&&distance| distance > 0.0) {
        panel.y.range = [Some((1.0 - 1.5 * distance).max(-0.1)), Some(1.0 + 1.5 * distance)];
    }
    Ok(panel)
}
