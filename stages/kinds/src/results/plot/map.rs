//! A layer as a map: the count of rows, or the mean of `z`, in cells of `x` and `y`.

use std::ops::Range;

use cutflow_api::histogram::Bins;
use cutflow_figure::{Axis, Map};
use rayon::prelude::*;

use super::super::binned::{Binning, MAX_BINS};
use super::super::histograms::counting::Counting;
use super::super::histograms::per_axis::{Binnings, PerAxis};
use super::super::look::Quantity;
use super::Plot;
use super::layer::{Layer, LayerKind, is_text, places};
use super::stored::PlotInput;
use crate::shared::weights;
use cutflow_api::prelude::*;

/// A value with no more different numbers than this is taken for one side of a grid.
const GRID_SIDE: usize = 60;

/// A map of counts whose bins the settings give. Its table is read a part at a time, so it may be of any size.
pub(super) struct Streamed<'a> {
    layer: &'a Layer,
    columns: [Expr; 2],
    counts: [Option<usize>; 2],
    ranges: PerAxis,
    edges: PerAxis,
    log_x: bool,
}

impl<'a> Streamed<'a> {
    /// Gives `None` unless such a map is all that the plot makes of its one input.
    pub fn of(plot: &Plot, layers: &'a [Layer], tables: &[PlotInput<'_>]) -> Option<Self> {
        let [table] = tables else { return None };
        let streamed = Self::of_layers(plot, layers)?;
        let has_names = streamed.columns.iter().any(|column| is_text(table.schema, column));
        (table.stored.is_none() && !has_names && streamed.layer.table.as_deref() == Some(table.name))
            .then_some(streamed)
    }

    pub fn of_layers(plot: &Plot, layers: &'a [Layer]) -> Option<Self> {
        let [layer] = Vec::from_iter(layers.iter().filter(|layer| layer.has_table()))[..] else { return None };
        let (Some(x), [y], LayerKind::Map, None) = (&layer.x, &layer.y[..], layer.kind(), &layer.z) else {
            return None;
        };
        let binnings = [0, 1].map(|axis| plot.binning(layer, axis));
        let cells = binnings.iter().map(|binning| binning.count.unwrap_or(1)).fold(1, usize::saturating_mul);
        if plot.log_y || !layer.edges.is_empty() || cells > MAX_BINS || binnings.iter().any(Binning::needs_data) {
            return None;
        }
        Some(Self {
            layer,
            columns: [x.clone(), y.clone()],
            counts: binnings.map(|binning| binning.count),
            ranges: Vec::from(binnings.map(|binning| Vec::from_iter(binning.range.into_iter().flatten()))).into(),
            edges: PerAxis::default(),
            log_x: plot.log_x,
        })
    }

    pub fn counting(&self) -> Counting<'_> {
        Counting {
            columns: &self.columns,
            binnings: Binnings { counts: &self.counts, ranges: &self.ranges, edges: &self.edges, log: self.log_x },
            rebin: &[],
            by: &[],
            weight: self.layer.weight.as_ref(),
            cuts: &self.layer.cuts,
        }
    }
}

/// Fills a layer's map, and says how many rows lie outside it.
pub fn of(
    layer: &Layer,
    frame: &Frame,
    axes: [&Expr; 2],
    binnings: [Binning<'_>; 2],
    names: &mut [Vec<String>; 2],
) -> Result<(Map, usize)> {
    let xs = places(frame, axes[0], &mut names[0])?;
    let ys = places(frame, axes[1], &mut names[1])?;
    let bins = |values: &[f64], binning: Binning<'_>| match binning.count {
        None if layer.z.is_some() && binning.edges.is_empty() && !binning.log => {
            grid(values).map_or_else(|| binning.bins(&[values]), Ok)
        }
        _ => binning.bins(&[values]),
    };
    let x_bins = bins(&xs, binnings[0])?;
    let y_bins = bins(&ys, binnings[1])?;
    ensure!(x_bins.count() * y_bins.count() <= MAX_BINS, "a map has {MAX_BINS} cells at most");

    let weights = weights::of(frame, layer.weight.as_ref())?;
    let zs = layer.z.as_ref().map(|z| frame.evaluate_floats(z)).transpose()?;
    // Each cell has the sum of the weights, and then that of the weights times z.
    let cells = sum_in_batches(frame.rows(), 2 * x_bins.count() * y_bins.count(), |rows, cells: &mut [f64]| {
        for row in rows {
            let column = x_bins.find(xs[row]);
            let line = y_bins.find(ys[row]);
            let z = zs.as_ref().map_or(1.0, |zs| zs[row]);
            if column < x_bins.count() && line < y_bins.count() && z.is_finite() {
                let cell = 2 * (line * x_bins.count() + column);
                let weight = weights.as_ref().map_or(1.0, |all| all[row]);
                cells[cell] += weight;
                cells[cell + 1] += weight * z;
            }
        }
    });
    let (cells, _) = cells.as_chunks::<2>();
    let normalise = layer.normalise.unwrap_or_default();
    let total: f64 = cells.iter().map(|[count, _]| count).sum();
    let width = |bins: &Bins, bin: usize| bins.edges()[bin + 1] - bins.edges()[bin];
    let mut values = Vec::with_capacity(cells.len());
    for (cell, &[count, sum]) in cells.iter().enumerate() {
        let area = width(&x_bins, cell % x_bins.count()) * width(&y_bins, cell / x_bins.count());
        let value = if zs.is_some() { sum / count } else { count * normalise.factor(total, [0.0, area]) };
        values.push(if count == 0.0 { f64::NAN } else { layer.scale.unwrap_or(1.0) * value });
    }
    let z = layer.z.as_ref().map_or_else(|| Axis::new(normalise.map_label()), |z| Quantity::of(frame, z).axis());
    let [left, right] = x_bins.range();
    let [bottom, top] = y_bins.range();
    let is_outside = |(&x, &y): (&f64, &f64)| (x < left) | (x > right) | (y < bottom) | (y > top);
    let outside = xs.iter().zip(ys.iter()).map(|point| usize::from(is_outside(point))).sum();
    let map = Map { x_edges: x_bins.edges().to_vec(), y_edges: y_bins.edges().to_vec(), values, z };
    Ok((map, outside))
}

/// Gives the sums in so many `cells`, to which `add` adds a range of rows. Threads share a long table in batches that
/// only its size decides, so the sums have the same bits with any number of threads.
fn sum_in_batches(rows: usize, cells: usize, add: impl Fn(Range<usize>, &mut [f64]) + Sync) -> Vec<f64> {
    let length = (32 * cells).max(1 << 17);
    let batch = |start: usize| {
        let mut sums = vec![0.0; cells];
        add(start..rows.min(start + length), &mut sums);
        sums
    };
    let mut batches = Vec::from_par_iter((0..rows.max(1)).into_par_iter().step_by(length).map(batch)).into_iter();
    let mut totals = batches.next().unwrap_or_default();
    for sums in batches {
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total += sum;
        }
    }
    totals
}

/// A cell around each different value, if there are few.
fn grid(values: &[f64]) -> Option<Bins> {
    let mut nodes: Vec<f64> = Vec::new();
    for &value in values.iter().filter(|value| value.is_finite()) {
        if let Err(place) = nodes.binary_search_by(|node| node.total_cmp(&(value + 0.0))) {
            nodes.insert(place, value + 0.0);
        }
        if nodes.len() > GRID_SIDE {
            return None;
        }
    }
    let ([first, second, ..], [.., before, last]) = (&nodes[..], &nodes[..]) else { return None };
    let inner = nodes.windows(2).map(|pair| 0.5 * (pair[0] + pair[1]));
    Some(Bins::new([1.5 * first - 0.5 * second].into_iter().chain(inner).chain([1.5 * last - 0.5 * before]).collect()))
}
