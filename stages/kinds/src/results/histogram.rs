//! `histogram`: counts in bins, as a table and as a figure.

use cutflow_figure::{self as figure, Colour, Figure, Series};
use cutflow_stats::histogram::Bins;
use cutflow_stats::interval::Count;
use rayon::prelude::*;

use super::binned::{self, Binning, Normalise};
use super::entries::{self, Entries};
use super::filled::{self, Filled, Total};
use super::groups::{self, Key, Styles};
use super::heights;
use super::look::{COUNTED, Quantity, look_settings, nth_series, with_figure_settings};
use crate::shared::cuts::Cuts;
use crate::shared::groups::key_name;
use crate::shared::stored;
use cutflow_api::Step;
use cutflow_api::histogram::{self, Axis, AxisLayout, Content, Group, Layout, Storage};
use cutflow_api::prelude::*;

/// More than these cannot be told apart in one figure.
const MAX_DRAWN: usize = 20;

with_figure_settings! {
    /// Counts the values of a column in bins, and draws them.
    ///
    /// A bin holds its lower edge, and the last one its upper edge too. With `range` or `edges` the table is read a
    /// part at a time, so it may be of any size.
    pub struct Histogram {
        /// A column or an expression. Every item of a list counts.
        column: Expr,
        /// The number of bins. By default about 50, or one for each value of a small whole number.
        bins: Option<usize>,
        /// The lowest and the highest edge. By default they take in every finite value.
        range: Option<[f64; 2]>,
        /// Every edge, for bins of unequal width.
        #[serde(default)]
        edges: Vec<f64>,
        /// Columns or expressions: one histogram for each of their values.
        #[serde(default)]
        by: Vec<Expr>,
        /// Each row's weight. Errors are then the root of the sum of squared weights.
        weight: Option<Expr>,
        /// Conditions that a row must meet to be counted.
        #[serde(default)]
        cuts: Cuts,
        /// Scales each histogram within its range, and adds the column `fraction` or `density` with its error.
        #[serde(default, alias = "normalize")]
        normalise: Normalise,
        /// By default `points` for one histogram, and `steps` for several.
        draw: Option<figure::Shape>,
        /// Each group's label or style, by its value, in the legend's order:
        /// `{true: real, false: {label: ghosts, draw: points}}`.
        #[serde(default)]
        series: Styles,
    }
}

/// The counts of one part of the table.
#[derive(Serialize, Deserialize)]
struct Partial<'a> {
    x: Quantity,
    /// If the data chose them.
    bins: Option<Bins>,
    #[serde(borrow)]
    filled: Filled<'a>,
}

/// The counts of the whole table, from which the figure is drawn.
#[derive(Serialize, Deserialize)]
struct Histograms {
    x: Quantity,
    bins: Bins,
    groups: Vec<(Key, Vec<Count>)>,
}

impl Kind for Histogram {
    const NAME: &'static str = "histogram";
    const INPUTS: &'static [Port] = &[Port::table("table", "The rows to count.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each bin: the `by` values, `low`, `high`, `centre`, `count`, `count_error`, and in \
             `counted` the setting `column`.",
        ),
        Port::figure("figure", "The histograms in one frame."),
    ];
    const STEPS: &'static [Step<Self>] = &[Step {
        outputs: &["figure"],
        settings: look_settings!["x_range", "y_range", "log_y", "draw", "series"],
        plan: Self::plan_figure,
        run: Self::draw,
    }];
    const UNIT_SETTINGS: &'static [&'static str] = &["normalise"];

    fn plan(&self, plan: &mut Plan<'_>) {
        let unit = binned::plan_values(plan, "table", &self.column, "column");
        if let Some(weight) = &self.weight {
            plan.number("table", weight, "weight");
        }
        self.cuts.plan(plan, "table", plan.schema("table"));
        self.binning().plan_with_range(plan);
        self.plan_look(plan);

        let by = groups::plan_by(plan, "table", &self.by, "by");
        let axis = AxisLayout { name: key_name(&self.column), unit, has_labels: false };
        let layout = Layout { by, axes: vec![axis], content: Content::Counts, titles: Default::default() };
        let heights = self.heights().skip(1).flat_map(|(name, _)| [name.to_owned(), format!("{name}_error")]);
        plan.histogram_output_with("table", layout, heights.map(|name| Field::new(name, Type::F64)).collect());
        if !self.binning().needs_data() {
            plan.by_rows("table");
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = self.cuts.filter(task.table("table")?)?;
        let entries = Entries::of(&frame, frame.evaluate(&self.column)?, self.weight.as_ref(), &self.by)?;
        let bins = self.binning().bins_for(&[&entries.values])?;
        let filled = Filled::of(&entries, &bins)?;
        let bins = self.binning().needs_data().then_some(bins);
        out.partial(&Partial { x: Quantity::of(&frame, &self.column), bins, filled })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let bytes = partials.all_bytes()?;
        let partials: Vec<Partial<'_>> = stored::each(&bytes).collect::<Result<_>>()?;
        let Partial { x, bins, .. } = partials.first().context("there are no counts")?;
        let bins = bins.clone().map_or_else(|| self.binning().bins(&[]), Ok)?;
        let parts: Vec<&Filled<'_>> = partials.iter().map(|partial| &partial.filled).collect();
        let Total { keys, cells, outside } = filled::total(&parts, &bins, self.weight.is_some())?;
        let groups = entries::histograms(&keys, &bins, &cells);

        if let Some(warning) = entries::left_out(&self.column, &bins, outside) {
            out.warn(warning);
        }
        if groups.iter().flat_map(|(_, counts)| counts).all(|count| count.squares == 0.0) {
            let cause = if outside.of == 0 { "there are no rows" } else { "no value lies within its range" };
            out.warn(format!("the histogram is empty: {cause}"));
        }
        let axis = Axis { unit: x.unit.clone(), ..Axis::new(&x.name, bins.clone()) };
        let mut value = histogram::Histogram::empty(keys.schema().names().map(str::to_owned).collect(), vec![axis]);
        for (key, counts) in &groups {
            let cells = Storage::Dense([&[Count::default()], &counts[..], &[Count::default()]].concat());
            let entries = counts.iter().map(|count| count.sum).sum();
            value.groups.push(Group { key: key.iter().map(histogram::category).collect(), entries, cells });
        }
        out.histogram_with("table", &value, self.table(x, &keys.schema().fields, &bins, &groups)?)?;
        out.state(&Histograms { x: x.clone(), bins, groups })
    }
}

impl Histogram {
    fn plan_look(&self, plan: &mut Plan<'_>) {
        groups::plan_styles(plan, &self.series, "series");
        self.look().plan(plan);
    }

    /// The main work checks the look too, so that a mistake is found even if nothing asks for the figure.
    fn plan_figure(&self, plan: &mut Plan<'_>) {
        self.plan_look(plan);
        plan.output("figure", Shape::Figure);
    }

    fn binning(&self) -> Binning<'_> {
        Binning { log: self.log_x, ..Binning::new(self.bins, self.range, &self.edges) }
    }

    fn heights(&self) -> impl Iterator<Item = (&'static str, Normalise)> {
        Normalise::COLUMNS.into_iter().filter(|height| [Normalise::None, self.normalise].contains(&height.1))
    }

    fn table(&self, x: &Quantity, by: &[Field], bins: &Bins, groups: &[(Key, Vec<Count>)]) -> Result<Frame> {
        let mut frame = Frame::new(groups.len() * bins.count());
        let rows: Vec<u32> = (0..frame.rows()).map(|row| (row / bins.count()) as u32).collect();
        for (place, field) in by.iter().enumerate() {
            let values: Vec<Scalar> = groups.iter().map(|group| group.0[place].clone()).collect();
            frame.set(&field.name, Column::from_scalars(&field.ty, &values)?.take(&rows));
        }
        let edge = |pick: fn([f64; 2]) -> f64| groups.iter().flat_map(|_| bins.spans().map(pick)).collect::<Vec<f64>>();
        frame.set("low", edge(|[low, _]| low));
        frame.set("high", edge(|[_, high]| high));
        frame.set("centre", edge(|[low, high]| 0.5 * low + 0.5 * high));
        for (name, normalise) in self.heights() {
            let scaled = groups.iter().flat_map(|(_, counts)| counts.iter().zip(normalise.factors(bins, counts)));
            let known = |value: f64| Some(value).filter(|value| !value.is_nan());
            let (heights, errors): (Vec<_>, Vec<_>) = scaled
                .map(|(count, factor)| (known(factor * count.sum), known(factor.abs() * count.squares.sqrt())))
                .unzip();
            frame = frame.with(name, heights).with(format!("{name}_error"), errors);
        }
        Ok(frame.with(COUNTED, vec![x.name.as_str(); rows.len()]))
    }

    fn draw(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let Histograms { x, bins, mut groups } = task.state()?;
        let x = x.labelled(&self.x_label);
        let keys: Vec<&Key> = groups.iter().map(|group| &group.0).collect();
        if let Some(warning) = groups::unused_style(&keys, &self.series) {
            out.warn(warning);
        }
        groups.sort_by_key(|group| groups::style_of(&group.0, &self.series).map_or(usize::MAX, |style| style.0));
        let mut figure = Figure { x: x.axis(), ..Figure::default() };
        figure.main.y.label = self.normalise.label(&bins, &x);
        if groups.len() > MAX_DRAWN {
            figure.notes.push(format!("The first {MAX_DRAWN} of {} groups", groups.len()));
        }
        let shape = self.draw.unwrap_or(if self.by.is_empty() { figure::Shape::Points } else { figure::Shape::Steps });
        for (index, (key, counts)) in groups.iter().take(MAX_DRAWN).enumerate() {
            let points = heights::points(&bins, counts, self.normalise);
            let mut series = Series { binned: true, ..nth_series(index, groups::label(&self.by, key), shape, points) };
            if self.by.is_empty() && shape == figure::Shape::Points {
                series.colour = Colour::BLACK;
            }
            if let Some((_, style)) = groups::style_of(key, &self.series) {
                style.apply(&mut series);
            }
            figure.main.series.push(series);
        }
        self.look().publish(figure, out)
    }
}
