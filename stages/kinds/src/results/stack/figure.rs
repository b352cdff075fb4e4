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
use super::super::piles;
use super::super::ratio::Term;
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
    let processes = Vec::from_iter(regions[0].processes.iter().map(|process| &process.name));
    if let Some(name) = stack.overlay.keys().find(|name| !processes.contains(name)) {
        bail!("in `overlay`, {}", cutflow_expr::unknown_name("simulated process", name, &processes));
    }
    ensure!(stack.overlay.len() < processes.len(), "every process is in `overlay`, so there is nothing to stack");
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
    let is_stacked = |process: &&Process| !stack.overlay.contains_key(&process.name);
    let mut processes = Vec::from_iter(region.processes.iter().filter(is_stacked));
    processes.sort_by_key(|process| style(process).map_or(usize::MAX, |(place, _)| place));
    let mut beneath = vec![Count::default(); drawn.count()];
    let mut series = Vec::new();
    for (index, process) in processes.iter().enumerate().rev() {
        add_to(&mut beneath, &process.nominal);
        let plain = nth_series(index, literal(&process.name), figure::Shape::Filled, points(&beneath));
        series.insert(0, styled(process, Series { opaque: true, dash: Dash::Solid, ..plain }));
    }
    let total_line = piles::total_line(&series[0]);
    let negatives = piles::split_signs(&mut Vec::from_iter(&mut series));
    if !negatives.is_empty() {
        series.extend(negatives);
        series.push(total_line);
    }
    for process in &region.processes {
        let Some((place, _, &factor)) = stack.overlay.get_full(&process.name) else { continue };
        let enlarged = points(&process.nominal).into_iter().map(|point| point.scaled(factor)).collect();
        let plain = nth_series(place, literal(&process.name), figure::Shape::Steps, enlarged);
        let line = styled(process, Series { colour: piles::overlay_colour(place), ..plain });
        series.push(Series { label: piles::overlay_label(&line.label, factor), ..line });
    }

    let total = region.total_of(region.processes.iter().filter(is_stacked));
    let mut band = points(&total.nominal);
    for ((point, spread), edges) in band.iter_mut().zip(total.band()).zip(axis.bins.spans()) {
        let factor = normalise.factor(1.0, edges);
        point.y_span = [point.y - factor * spread.down, point.y + factor * spread.up];
    }
    let band = piles::band(band);
    let data = region.data.as_ref().map(|data| {
        let label = if data.name == "data" { "Data".to_owned() } else { literal(&data.name) };
        styled(data, Series::new(label, figure::Shape::Points, Colour::BLACK, points(&data.nominal)))
    });

    let mut figure = Figure { x: figure_axis(axis), ..Figure::default() };
    if let Some(ratio) = &stack.ratio.0 {
        let mut ratios = vec![Term::of(&band).band()];
        let mut label = "Ratio";
        if let Some(data) = &data {
            ratios.extend(Term::of(data).over(&Term::of(&band))?);
            label = if stack.overlay.is_empty() { "Data / total" } else { "Data / bkg." };
        }
        figure.lower = Some(ratio.strip(label, ratios));
    }
    figure.main.series = data.into_iter().chain(series).chain([band]).collect();
    figure.main.y.label = normalise.label(&axis.bins, &quantity(axis).labelled(x_label));
    figure.notes.extend(open_ends(axis));
    Ok(figure)
}
