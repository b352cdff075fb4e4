//! `histogram`: counts in bins, as a table and as a figure.

use cutflow_figure::{self as figure, Colour, Figure, Series};
use cutflow_stats::histogram::Bins;
use cutflow_stats::interval::Count;
use indexmap::IndexMap;

use super::binned::{self, Binning, Entries, Normalise};
use super::groups::{self, Key, MAX_GROUPS, Styles};
use super::look::{Quantity, nth_series, plan_range, with_figure_settings};
use crate::prelude::*;

/// More than these cannot be told apart in one figure.
const MAX_DRAWN: usize = 20;

with_figure_settings! {
    /// Counts the values of a column in bins, and draws them.
    ///
    /// A bin holds its lower edge, and the last one its upper edge too. With `range` or `edges` the table is read a
    /// part at a time, so it may be of any size.
    pub struct Histogram {
        /// A column or an expression. Every element of a list column counts.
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
        cuts: Vec<Expr>,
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
struct Partial {
    x: Quantity,
    by: Vec<Field>,
    edges: Vec<f64>,
    groups: Vec<(Key, Vec<[f64; 2]>)>,
    values: usize,
    unknown: usize,
}

impl Kind for Histogram {
    const NAME: &'static str = "histogram";
    const INPUTS: &'static [Port] = &[Port::table("table", "The rows to count.")];
    const OUTPUTS: &'static [Port] = &[
        Port::table(
            "table",
            "A row for each bin: the `by` values, `low`, `high`, `centre`, `count` and `count_error`.",
        ),
        Port::figure("figure", "The histograms in one frame."),
    ];

    fn plan(&self, plan: &mut Plan<'_>) {
        let unit = binned::plan_values(plan, "table", &self.column, "column");
        self.weight.iter().for_each(|weight| _ = plan.number("table", weight, "weight"));
        groups::plan_cuts(plan, "table", &self.cuts, "cuts");
        groups::plan_styles(plan, &self.series, "series");
        self.binning().plan(plan, "");
        self.look().plan(plan);
        if let Some(range) = self.range {
            plan_range(plan, range.map(Some), self.log_x, "range");
            plan.require(self.edges.is_empty(), "range", "give `edges` or `range`, not both");
            plan.require(range.iter().all(|end| end.is_finite()), "range", "both ends must be finite");
        }

        let mut schema: Schema = groups::plan_by(plan, "table", &self.by, "by").into_iter().collect();
        let edges = ["low", "high", "centre"].map(|name| Field { unit: unit.clone(), ..Field::new(name, Type::F64) });
        let heights = self.heights().flat_map(|(name, _)| [name.to_owned(), format!("{name}_error")]);
        schema.fields.extend(edges.into_iter().chain(heights.map(|name| Field::new(name, Type::F64))));
        if let Some((_, name)) = schema.names().enumerate().find(|&(place, name)| schema.position(name) != Some(place))
        {
            plan.mistake("by", format_args!("the histogram's table would have two columns called `{name}`"));
        }
        plan.output("table", schema);
        plan.output("figure", Shape::Figure);
        if !self.binning().needs_data() {
            plan.by_rows("table");
        }
    }

    fn run(&self, task: &Task, out: &mut dyn Sink) -> Result<()> {
        let frame = groups::passing(task.table("table")?, &self.cuts)?;
        let entries = Entries::of(&frame, &self.column, self.weight.as_ref(), &self.by)?;
        let bins = self.binning().bins(&[&entries.values])?;
        let sums =
            |(key, counts): (Key, Vec<Count>)| (key, counts.iter().map(|count| [count.sum, count.squares]).collect());
        let field =
            |expr| Ok(Field::new(Quantity::of(&frame, expr).name, frame.slice(0..0).evaluate(expr)?.ty().clone()));
        out.partial(&Partial {
            x: Quantity::of(&frame, &self.column),
            by: self.by.iter().map(field).collect::<Result<_>>()?,
            edges: bins.edges().to_vec(),
            groups: entries.fill(&bins)?.into_iter().map(sums).collect(),
            values: entries.values.len(),
            unknown: entries.values.iter().filter(|x| x.is_nan()).count(),
        })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let partials: Vec<Partial> = partials.read()?;
        let bins = Bins::new(partials[0].edges.clone());
        let mut sums = IndexMap::new();
        for (key, part) in partials.iter().flat_map(|partial| &partial.groups) {
            let fresh = || (key.clone(), vec![Count::default(); bins.count()]);
            for (count, [sum, squares]) in sums.entry(format!("{key:?}")).or_insert_with(fresh).1.iter_mut().zip(part) {
                (count.sum, count.squares) = (count.sum + sum, count.squares + squares);
            }
            ensure!(sums.len() <= MAX_GROUPS, "`by` makes more groups than the limit of {MAX_GROUPS}");
        }
        let mut groups: Vec<(Key, Vec<Count>)> = sums.into_values().collect();
        groups::sort(&mut groups);

        let [values, unknown] = partials.iter().fold([0, 0], |sum, part| [sum[0] + part.values, sum[1] + part.unknown]);
        if unknown > 0 {
            out.warn(format!(
                "`{}` is NaN or missing for {unknown} of {values} values, which are in no bin",
                self.column
            ));
        }
        if groups.iter().flat_map(|group| &group.1).all(|count| count.squares == 0.0) {
            let cause = if values == 0 { "there are no rows" } else { "no value lies within its range" };
            out.warn(format!("the histogram is empty: {cause}"));
        }
        out.table("table", self.table(&partials[0].by, &bins, &groups)?)?;
        self.draw(partials[0].x.clone().labelled(&self.x_label), &bins, groups, out)
    }
}

impl Histogram {
    fn binning(&self) -> Binning<'_> {
        let range = self.range.map_or([None; 2], |range| range.map(Some));
        Binning { count: self.bins, range, edges: &self.edges, log: self.log_x }
    }

    fn heights(&self) -> impl Iterator<Item = (&'static str, Normalise)> {
        Normalise::COLUMNS.into_iter().filter(|height| [Normalise::None, self.normalise].contains(&height.1))
    }

    fn table(&self, by: &[Field], bins: &Bins, groups: &[(Key, Vec<Count>)]) -> Result<Frame> {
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
        Ok(frame)
    }

    fn draw(&self, x: Quantity, bins: &Bins, mut groups: Vec<(Key, Vec<Count>)>, out: &mut dyn Sink) -> Result<()> {
        let keys: Vec<&Key> = groups.iter().map(|group| &group.0).collect();
        groups::unused_style(&keys, &self.series).into_iter().for_each(|warning| out.warn(warning));
        groups.sort_by_key(|group| groups::style_of(&group.0, &self.series).map_or(usize::MAX, |style| style.0));
        let mut figure = Figure { x: x.axis(), ..Figure::default() };
        figure.main.y.label = self.normalise.label(bins, &x);
        if groups.len() > MAX_DRAWN {
            figure.notes.push(format!("The first {MAX_DRAWN} of {} groups", groups.len()));
        }
        let shape = self.draw.unwrap_or(if self.by.is_empty() { figure::Shape::Points } else { figure::Shape::Steps });
        for (index, (key, counts)) in groups.iter().take(MAX_DRAWN).enumerate() {
            let points = binned::points(bins, counts, self.normalise);
            let mut series = Series { binned: true, ..nth_series(index, groups::label(&self.by, key), shape, points) };
            if self.by.is_empty() && shape == figure::Shape::Points {
                series.colour = Colour::BLACK;
            }
            groups::style_of(key, &self.series).iter().for_each(|(_, style)| style.apply(&mut series));
            figure.main.series.push(series);
        }
        self.look().publish(figure, out)
    }
}
