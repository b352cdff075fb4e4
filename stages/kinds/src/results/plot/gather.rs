//! Makes traces of the rows of a plot's layers, with the bins and the axes that they share.

use cutflow_api::histogram::{Bins, Histogram, scalar};
use cutflow_figure::{Axis, Figure, Point, Shape};

use super::super::binned::without_sentinel;
use super::super::heights::Heights;
use super::super::histograms::drawing;
use super::super::histograms::entries::{Entries, Grid};
use super::super::histograms::flow::{Flow, Unseen};
use super::super::look::Quantity;
use super::layer::{Layer, LayerKind, Trace, is_text, places};
use super::stored::close_open_ends;
use super::{CountedAxis, Plot, dense, map};
use crate::shared::groups::key_name;
use cutflow_api::prelude::*;

pub(super) struct Gathered<'a> {
    plot: &'a Plot,
    /// The axes, the notes and any map.
    pub figure: Figure,
    pub counted: Option<CountedAxis>,
    /// For each layer.
    pub traces: Vec<Vec<Trace>>,
    /// The named places of the two axes.
    names: [Vec<String>; 2],
    unseen: Unseen,
    /// Whether this plot is the first to put any of those out of sight.
    hides_values: bool,
}

impl<'a> Gathered<'a> {
    fn new(plot: &'a Plot, layers: &[Layer]) -> Self {
        let written = |layer: &Layer| if layer.has_table() { Vec::new() } else { vec![layer.written()] };
        Self {
            plot,
            figure: Figure::default(),
            counted: None,
            traces: layers.iter().map(written).collect(),
            names: Default::default(),
            unseen: Unseen::default(),
            hides_values: false,
        }
    }

    pub fn of_tables(plot: &'a Plot, layers: &[Layer], task: &Task, out: &mut dyn Sink) -> Result<Self> {
        let mut gathered = Self::new(plot, layers);
        let mut sources = Vec::new();
        for (index, layer) in layers.iter().enumerate().filter(|(_, layer)| layer.has_table()) {
            let (Some(input), Some(x)) = (&layer.table, &layer.x) else { continue };
            let frame = layer.cuts.filter(task.table(input)?)?;
            if frame.rows() == 0 {
                out.warn(format!("there are no rows to draw from `{input}`"));
            }
            // Named places come in the order of the layers.
            let mut entries = None;
            if layer.kind() == LayerKind::Histogram {
                entries = Some(layer.entries(&frame, x, &mut gathered.names[0])?);
            } else {
                for (axis, value) in [(0, x)].into_iter().chain(layer.y.iter().map(|y| (1, y))) {
                    if is_text(frame.schema(), value) {
                        places(&frame, value, &mut gathered.names[axis])?;
                    }
                }
            }
            sources.push(LayerRows { index, layer, x, frame, entries });
        }
        // All histograms share their range, so that their bins line up.
        let samples = Vec::from_iter(sources.iter().flat_map(|rows| &rows.entries).map(|entries| &entries.values[0]));
        // From the last, so that the first layer names the axes.
        for rows in sources.iter().rev() {
            gathered.add(rows, &samples, task, out)?;
        }
        Ok(gathered.finish(out))
    }

    /// For a plot whose one table has been counted a part at a time.
    pub fn of_map(plot: &'a Plot, layers: &[Layer], counts: &Histogram, out: &mut dyn Sink) -> Result<Self> {
        let mut gathered = Self::new(plot, layers);
        let layer = layers.iter().find(|layer| layer.has_table()).context("there is no map")?;
        if counts.groups.iter().all(|group| group.entries == 0.0) {
            out.warn(format!("there are no rows to draw from `{}`", layer.table.as_deref().unwrap_or_default()));
        }
        gathered.figure.x = drawing::figure_axis(&counts.axes[0]);
        gathered.unseen.add(counts, &[]);
        gathered.hides_values = true;
        gathered.add_map(layer, counts)?;
        Ok(gathered.finish(out))
    }

    fn add(&mut self, rows: &LayerRows<'_>, samples: &[&Column], task: &Task, out: &mut dyn Sink) -> Result<()> {
        let LayerRows { layer, x, frame, .. } = rows;
        self.counted = None;
        self.figure.x = Quantity::of(frame, x).axis();
        self.figure.main.y = if let [y] = &layer.y[..] { Quantity::of(frame, y).axis() } else { Axis::default() };
        layer.check_variations(frame)?;
        let stored = layer.histograms(task, frame)?;
        let ranges = self.plot.look().ranges;
        for histogram in &stored {
            self.unseen.add(histogram, &ranges);
            // The histogram's own stage has reported its flow.
            self.hides_values |= Unseen::of(histogram, &ranges) != Unseen::of(histogram, &[]);
        }
        if let Some(histogram) = stored.first() {
            self.figure.x.label = drawing::figure_axis(&histogram.axes[0]).label;
            self.figure.notes = histogram.axes.iter().filter_map(drawing::open_ends).collect();
        }
        if let Some(entries) = &rows.entries {
            self.add_counts(rows, entries, samples, out)
        } else if let Some(histogram) = stored.first().filter(|histogram| histogram.axes.len() == 2) {
            self.add_map(layer, histogram)
        } else if layer.kind() == LayerKind::Map {
            let binnings = [0, 1].map(|axis| self.plot.binning(layer, axis));
            let (map, outside) = map::of(layer, frame, [x, &layer.y[0]], binnings, &mut self.names)?;
            self.figure.map = Some(map);
            self.unseen.add_rows(outside, frame.rows());
            self.hides_values |= outside > 0;
            Ok(())
        } else {
            self.add_points(rows, stored.first(), out)
        }
    }

    fn add_counts(
        &mut self,
        rows: &LayerRows<'_>,
        entries: &Entries,
        samples: &[&Column],
        out: &mut dyn Sink,
    ) -> Result<()> {
        let LayerRows { index, layer, x, frame, .. } = rows;
        let binning = self.plot.binning(layer, 0);
        let bins = match self.names[0].len() {
            0 if binning.needs_data() => binning.bins(&[&without_sentinel(samples)?])?,
            0 => binning.bins(&[])?,
            count => Bins::uniform(count, [-0.5, count as f64 - 0.5]),
        };
        let grid = Grid { axes: vec![bins.clone()] };
        let tally = entries.fill(&grid)?;
        let mut histogram = tally.histogram(&grid, [key_name(x)])?;
        self.plot.flow.apply(&mut histogram)?;
        if let Some(warning) = self.plot.flow.left_out(&key_name(x), &bins, tally.outside[0]) {
            out.warn(warning);
        }
        self.unseen.add(&histogram, &self.plot.look().ranges[..1]);
        let drawn = drawing::drawn_bins(&histogram.axes[0]);
        for group in &histogram.groups {
            let heights = Heights::of(&drawn, &histogram.inside(group)?);
            let key = group.key.iter().map(scalar).collect();
            self.traces[*index].push(Trace { key, heights, binned: true, ..Trace::default() });
        }
        self.counted =
            Some(CountedAxis { x: Quantity::of(frame, x), bins, normalise: layer.normalise.unwrap_or_default() });
        Ok(())
    }

    fn add_map(&mut self, layer: &Layer, histogram: &Histogram) -> Result<()> {
        let group = histogram.only().context("a map shows one histogram")?;
        let mut map = drawing::map(histogram, group, layer.normalise.unwrap_or_default())?;
        for value in &mut map.values {
            *value *= layer.scale.unwrap_or(1.0);
        }
        self.figure.map = Some(map);
        self.figure.main.y = drawing::figure_axis(&histogram.axes[1]);
        self.names = [0, 1].map(|axis| drawing::figure_axis(&histogram.axes[axis]).categories);
        Ok(())
    }

    fn add_points(&mut self, rows: &LayerRows<'_>, stored: Option<&Histogram>, out: &mut dyn Sink) -> Result<()> {
        let LayerRows { index, layer, x, .. } = rows;
        let mut frame = dense::thinned(layer, &rows.frame, x, self.plot.look())?;
        let mut quantity = Quantity::of(&frame, x);
        if let Some(histogram) = stored {
            close_open_ends(&mut frame, histogram)?;
            quantity = drawing::quantity(&histogram.axes[0]);
        }
        let traces = layer.rows(&frame, x, &mut self.names)?;
        if !traces.iter().any(|trace| trace.binned) && layer.shape().is_none_or(Shape::has_markers) {
            let outside = points_outside(&traces, self.plot.look().ranges[0]);
            if outside > 0 && self.plot.flow == Flow::Keep {
                out.warn(format!("{outside} point(s) lie past `x_range`"));
            }
        }
        self.counted = traces.first().and_then(|trace| layer.counted(trace, quantity));
        if let Some(histogram) = stored.filter(|histogram| !histogram.content_title.is_empty())
            && layer.normalise.is_none()
            && layer.y == [Expr::column(histogram.content.name())]
        {
            self.figure.main.y.label = drawing::content_label(histogram).unwrap_or_default();
            self.counted = None;
        }
        self.traces[*index] = traces;
        Ok(())
    }

    fn finish(mut self, out: &mut dyn Sink) -> Self {
        [self.figure.x.categories, self.figure.main.y.categories] = std::mem::take(&mut self.names);
        if self.plot.flow == Flow::Keep
            && let Some(text) = self.unseen.text()
        {
            if self.hides_values {
                out.warn(format!("the figure has {text}"));
            }
            self.figure.notes.push(text);
        }
        self
    }
}

/// A layer with the rows that pass its cuts.
struct LayerRows<'a> {
    index: usize,
    layer: &'a Layer,
    x: &'a Expr,
    frame: Frame,
    /// The values to count, if the layer is a histogram.
    entries: Option<Entries>,
}

fn points_outside(traces: &[Trace], [low, high]: [Option<f64>; 2]) -> usize {
    let is_outside = |point: &&Point| low.is_some_and(|low| point.x < low) || high.is_some_and(|high| point.x > high);
    traces.iter().flat_map(|trace| &trace.heights.points).filter(is_outside).count()
}
