//! Puts a plot's traces in their panels, with curves, stacks and styles.

use cutflow_expr::unknown_name;
use cutflow_figure::{Figure, Series};

use super::super::curves::{curve_positions, evaluate_curve};
use super::super::groups::{self, Key};
use super::super::look::tidy;
use super::super::piles;
use super::gather::Gathered;
use super::layer::{Layer, Trace};
use super::stack::scale_and_stack;
use super::styles::{Palette, give_widths, merge_errors, styled};
use super::{Draft, Plot};
use cutflow_api::prelude::*;

const MAX_SERIES: usize = 200;
const MAX_PANELS: usize = 64;

/// One panel, before it gets its ratios and the user's labels.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    pub figure: Figure,
    /// One for each series that comes from a trace. Those are the first.
    pub roles: Vec<Role>,
    /// The top of the first stack, with its uncertainty.
    pub total: Option<Series>,
}

/// What a ratio needs to know of a series.
#[derive(Serialize, Deserialize)]
pub(super) struct Role {
    pub layer: usize,
    /// What the settings may call it.
    pub names: Vec<String>,
    /// Its values of `by`.
    pub group: String,
    pub is_overlay: bool,
    /// For one of the first stack, itself without those beneath.
    pub alone: Option<Series>,
}

pub(super) fn draft(plot: &Plot, layers: &[Layer], gathered: Gathered<'_>, out: &mut dyn Sink) -> Result<Draft> {
    let Gathered { figure, counted, mut traces, .. } = gathered;
    add_curves(plot, layers, &figure, &mut traces)?;
    let mut palette = Palette::default();
    for (index, (layer, traces)) in layers.iter().zip(&mut traces).enumerate() {
        for trace in traces.iter_mut() {
            trace.panel = trace.key.drain(..layer.panels.len().min(trace.key.len())).collect();
            let names = layer.names(trace);
            trace.overlay = plot.overlay.iter().find(|(name, _)| names.contains(name)).map(|(_, factor)| *factor);
        }
        if plot.series.is_empty() || layers.len() == 1 {
            let keys = traces.iter().flat_map(|trace| [&trace.key, &trace.panel]).filter(|key| !key.is_empty());
            if let Some(warning) = groups::unused_style(&Vec::from_iter(keys), &layer.series) {
                out.warn(warning);
            }
        }
        let mut ordered = Vec::from_iter(traces.iter());
        ordered.sort_by_key(|trace| style_place(&trace.key, layer));
        if layer.series.is_empty() {
            palette.add(index, ordered.into_iter());
        } else {
            for trace in ordered {
                palette.number(index, trace);
            }
        }
    }
    let known = layers.iter().zip(&traces).flat_map(|(layer, traces)| traces.iter().flat_map(|one| layer.names(one)));
    let known = Vec::from_iter(known);
    for name in plot.overlay.keys() {
        ensure!(known.contains(name), "in `overlay`, {}", unknown_name("series", name, &known));
    }

    let captions = captions(layers, &traces)?;
    let mut parts = Vec::new();
    for (position, (key, caption)) in captions.iter().enumerate() {
        let is_last = position + 1 == captions.len();
        let mut own = Vec::new();
        for (layer, traces) in layers.iter().zip(&mut traces) {
            // A layer without `panels` is in all of them.
            let is_own = |trace: &Trace| trace.panel.is_empty() || groups::spell(&trace.panel) == *key;
            let mut chosen = if is_last {
                std::mem::take(traces)
            } else {
                traces.iter().filter(|one| is_own(one)).cloned().collect()
            };
            chosen.retain(is_own);
            chosen.sort_by_key(|trace| style_place(&trace.key, layer));
            own.push(chosen);
        }
        let mut part = part(plot, layers, own, figure.clone(), &mut palette)?;
        if position > 0 {
            part.figure.notes.clear();
        }
        part.figure.notes.splice(0..0, caption.clone());
        parts.push(part);
    }
    Ok(Draft { parts, counted })
}

fn style_place(key: &Key, layer: &Layer) -> usize {
    groups::style_of(key, &layer.series).map_or(usize::MAX, |style| style.0)
}

/// A curve runs across all that the other layers draw.
fn add_curves(plot: &Plot, layers: &[Layer], figure: &Figure, traces: &mut [Vec<Trace>]) -> Result<()> {
    if layers.iter().all(|layer| layer.curve.is_none()) {
        return Ok(());
    }
    let points = traces.iter().flatten().flat_map(|trace| &trace.heights.points);
    let reach = points.flat_map(|point| [point.x, point.x_span[0], point.x_span[1]]);
    let edges = figure.map.iter().flat_map(|map| map.x_edges.iter().copied());
    let positions = curve_positions(reach.chain(edges), plot.look().ranges[0], plot.log_x);
    ensure!(!positions.is_empty() || layers.len() > 1, "a curve alone needs `x_range`");
    for (layer, traces) in layers.iter().zip(traces) {
        if let Some(curve) = &layer.curve {
            *traces = vec![Trace { heights: evaluate_curve(curve, &positions)?.into(), ..Trace::default() }];
        }
    }
    Ok(())
}

/// Each panel's values and caption, in order. There is always one.
fn captions(layers: &[Layer], traces: &[Vec<Trace>]) -> Result<Vec<(String, Option<String>)>> {
    let mut captions: Vec<(String, Option<String>)> = Vec::new();
    for (layer, traces) in layers.iter().zip(traces) {
        let mut keys = Vec::from_iter(traces.iter().map(|trace| &trace.panel).filter(|key| !key.is_empty()));
        keys.sort_by_key(|key| style_place(key, layer));
        for key in keys {
            let values = groups::spell(key);
            if captions.iter().all(|known| known.0 != values) {
                ensure!(captions.len() < MAX_PANELS, "`panels` makes more than the limit of {MAX_PANELS}");
                let own = groups::style_of(key, &layer.series).and_then(|style| style.1.label.as_deref().map(tidy));
                captions.push((values, Some(own.unwrap_or_else(|| groups::label(&layer.panels, key)))));
            }
        }
    }
    if captions.is_empty() {
        captions.push((String::new(), None));
    }
    Ok(captions)
}

fn part(
    plot: &Plot,
    layers: &[Layer],
    mut traces: Vec<Vec<Trace>>,
    figure: Figure,
    palette: &mut Palette,
) -> Result<Part> {
    let count = traces.iter().map(Vec::len).sum::<usize>();
    ensure!(count <= MAX_SERIES, "the plot would have {count} series, and the limit is {MAX_SERIES}");
    let mut stacked = scale_and_stack(layers, &mut traces)?;
    let mut part = Part { figure, roles: Vec::new(), total: None };
    let all = &mut part.figure.main.series;
    for (index, (layer, traces)) in layers.iter().zip(traces).enumerate() {
        let rows = traces.iter().map(|trace| trace.heights.points.len()).sum();
        let first = all.len();
        for trace in traces {
            let mut role = Role {
                layer: index,
                names: layer.names(&trace),
                group: groups::spell(&trace.key),
                is_overlay: trace.overlay.is_some(),
                alone: None,
            };
            let number = palette.number(index, &trace);
            let series = styled(layer, trace, number, rows, &all[..first]);
            if let Some(heights) = stacked.remove(&all.len()) {
                let boxes = heights.boxes.clone();
                role.alone = Some(Series { boxes, points: heights.into_points(), ..series.clone() });
            }
            role.names.extend(Some(series.label.clone()).filter(|label| !label.is_empty()));
            part.roles.push(role);
            all.push(series);
        }
        let side_by_side = if layer.stack { 1 } else { (all.len() - first).max(1) };
        for series in all[first..].chunks_mut(side_by_side) {
            give_widths(series);
        }
    }
    finish_stack(plot, &mut part);
    Ok(part)
}

/// Gives the first stack its band, and shows its negative contents.
fn finish_stack(plot: &Plot, part: &mut Part) {
    let all = &mut part.figure.main.series;
    let is_compared = all.iter().any(|series| series.shape.has_markers() && !series.opaque);
    let members = all.iter_mut().zip(&part.roles).filter(|(_, role)| role.alone.is_some());
    let mut stack = Vec::from_iter(members.map(|(series, _)| series));
    let Some(top) = stack.iter().find(|series| !series.points.is_empty()).map(|top| Series::clone(top)) else { return };
    let mut total = Series { boxes: top.boxes.clone(), binned: top.binned, ..piles::band(top.points.clone()) };
    merge_errors(&mut total);
    for series in stack.iter_mut().filter(|series| !series.shape.has_markers()) {
        series.boxes.clear();
    }
    let negatives = piles::split_signs(&mut stack);
    if !negatives.is_empty() {
        all.extend(negatives);
        all.push(piles::total_line(&top));
    }
    let has_errors = total.points.iter().any(|point| point.y_span[0] < point.y_span[1]);
    let is_wanted = (is_compared || !top.boxes.is_empty()) && !top.shape.has_markers();
    if has_errors && plot.band.unwrap_or(is_wanted) {
        all.push(total.clone());
    }
    part.total = Some(total);
}
