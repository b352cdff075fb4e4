//! The figure of a stack: the processes, the band of their uncertainty, the data, and the ratio beneath.

use cutflow_api::histogram::Count;
use cutflow_api::prelude::*;
use cutflow_figure::markup::literal;
use cutflow_figure::{self as figure, Colour, Dash, Figure, Point, Series};

use super::super::binned::Normalise;
use super::super::groups::{self, Key};
use super::super::heights;
use super::super::histograms::drawing::{drawn_bins, figure_axis, open_ends, quantity};
use super::super::look::{Look, nth_series};
use super::super::plot::ratios;
use super::Stack;
use super::prediction::{Prediction, Process, Region};
use super::samples::add_to;

pub fn draw(stack: &Stack, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let Prediction { regions, .. } = task.state()?;
    let keys = Vec::from_iter(regions[0].processes.iter().chain(&regions[0].data).map(key));
    if let Some(warning) = groups::unused_style(&Vec::from_iter(&keys), &stack.series) {
        out.warn(warning);
    }
    let names = Vec::from_iter(regions.iter().map(|region| region.name(", ")));
    if let Some(name) = stack.x_labels.keys().find(|name| !names.contains(name)) {
        bail!("in `x_labels`, {}", cutflow_expr::unknown_name("region", name, &names));
    }
    let mut figures = Vec::new();
    for (region, name) in regions.iter().zip(names) {
        let x_label = stack.x_labels.get(&name).or(stack.x_label.as_ref()).cloned();
        let look = Look { labels: [&x_label, &stack.y_label], ..stack.look() };
        figures.push((name, look.applied(figure_of(stack, region, &x_label)?).to_svg()));
    }
    let svg = if figures.len() == 1 { figures.remove(0).1 } else { figure::grid(&figures) };
    out.blob("figure", svg.into_bytes())
}

fn key(process: &Process) -> Key {
    vec![Scalar::Text(process.name.clone())]
}

fn figure_of(stack: &Stack, region: &Region, x_label: &Option<String>) -> Result<Figure> {
    let axis = &region.axis;
    let drawn = drawn_bins(axis);
    let normalise = if stack.per_unit { Normalise::Width } else { Normalise::None };
    let points = |counts: &[Count]| -> Vec<Point> {
        let placed = |(point, edges): (Point, _)| Point { y_span: point.y_span, ..Point::bin(edges, point.y) };
        heights::points(&axis.bins, counts, normalise).into_iter().zip(drawn.spans()).map(placed).collect()
    };
    let style = |process: &Process| groups::style_of(&key(process), &stack.series);
    let styled = |process: &Process, mut series: Series| {
        series.binned = true;
        if let Some((_, style)) = style(process) {
            style.apply(&mut series);
        }
        series
    };

    // The first of the legend ends on top.
    let mut processes = Vec::from_iter(&region.processes);
    processes.sort_by_key(|process| style(process).map_or(usize::MAX, |(place, _)| place));
    let mut beneath = vec![Count::default(); drawn.count()];
    let mut series = Vec::new();
    for (index, process) in processes.into_iter().enumerate().rev() {
        add_to(&mut beneath, &process.nominal);
        let plain = nth_series(index, literal(&process.name), figure::Shape::Filled, points(&beneath));
        series.insert(0, styled(process, Series { opaque: true, dash: Dash::Solid, ..plain }));
    }

    let total = region.total();
    let mut band = points(&total.nominal);
    for ((point, spread), edges) in band.iter_mut().zip(total.band()).zip(axis.bins.spans()) {
        let factor = normalise.factor(1.0, edges);
        point.y_span = [point.y - factor * spread.down, point.y + factor * spread.up];
    }
    let first_compared = series.len();
    series.push(Series { binned: true, ..Series::new("Uncertainty", figure::Shape::Band, Colour::BLACK, band) });
    if let Some(data) = &region.data {
        let plain = Series::new(literal(&data.name), figure::Shape::Points, Colour::BLACK, points(&data.nominal));
        series.push(styled(data, plain));
    }

    let mut lower = ratios(&series[first_compared..], &[0])?;
    if region.data.is_some() {
        lower.y.label = "Data / total".to_owned();
    }
    // The band stays in sight, however well the data agree.
    let reach = |point: &Point| (1.0 - point.y_span[0]).max(point.y_span[1] - 1.0);
    let widest = lower.series[0].points.iter().map(reach).filter(|reach| reach.is_finite()).fold(0.0, f64::max);
    if let [Some(low), Some(high)] = &mut lower.y.range {
        *low = low.min(1.0 - 1.1 * widest.min(1.0));
        *high = high.max(1.0 + 1.1 * widest.min(1.0));
    }
    let mut figure = Figure { x: figure_axis(axis), lower: Some(lower), ..Figure::default() };
    figure.main.series = series;
    figure.main.y.label = normalise.label(&axis.bins, &quantity(axis).labelled(x_label));
    figure.notes.extend(open_ends(axis));
    Ok(figure)
}
