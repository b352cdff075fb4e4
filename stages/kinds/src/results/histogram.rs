//! `histogram`: counts in bins, as a table and as a figure.

use cutflow_figure::{self as figure, Colour, Figure, Series};
use cutflow_stats::histogram::Bins;
use cutflow_stats::interval::Count;
use indexmap::IndexMap;

use super::binned::{self, Binning, Entries, Normalise};
use super::groups::{self, Key, MAX_GROUPS, Styles};
use super::look::{COUNTED, Quantity, nth_series, with_figure_settings};
use crate::shared::cuts::Cuts;
use cutflow_api::prelude::*;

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
struct Partial {
    x: Quantity,
    by: Vec<Field>,
    /// If the data chose them.
    edges: Option<Vec<f64>>,
    /// Each group's filled bins. With many groups or bins, one part leaves most of them empty.
    groups: Vec<(Key, Vec<Filled>)>,
    values: usize,
    unknown: usize,
}

/// A bin's number and its content, in few bytes.
#[derive(Serialize, Deserialize)]
enum Filled {
    Rows(u32, u32),
    Weights(u32, [f64; 2]),
}

impl Filled {
    fn of((bin, &Count { sum, squares }): (u32, &Count)) -> Option<Self> {
        let is_rows = sum == squares && sum == f64::from(sum as u32);
        (sum != 0.0 || squares != 0.0).then_some(if is_rows {
            Self::Rows(bin, sum as u32)
        } else {
            Self::Weights(bin, [sum, squares])
        })
    }

    fn add_to(&self, counts: &mut [Count]) {
        match *self {
            Self::Rows(bin, rows) => counts[bin as usize] += Count { sum: rows.into(), squares: rows.into() },
            Self::Weights(bin, [sum, squares]) => counts[bin as usize] += Count { sum, squares },
        }
    }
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

    fn plan(&self, plan: &mut Plan<'_>) {
        let unit = binned::plan_values(plan, "table", &self.column, "column");
        self.weight.iter().for_each(|weight| _ = plan.number("table", weight, "weight"));
        self.cuts.plan(plan, "table", plan.schema("table"));
        groups::plan_styles(plan, &self.series, "series");
        self.binning().plan_with_range(plan);
        self.look().plan(plan);

        let mut schema: Schema = groups::plan_by(plan, "table", &self.by, "by").into_iter().collect();
        let edges = ["low", "high", "centre"].map(|name| Field { unit: unit.clone(), ..Field::new(name, Type::F64) });
        let heights = self.heights().flat_map(|(name, _)| [name.to_owned(), format!("{name}_error")]);
        schema.fields.extend(edges.into_iter().chain(heights.map(|name| Field::new(name, Type::F64))));
        schema.fields.push(Field::new(COUNTED, Type::Text));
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
        let filled = |(key, counts): (Key, Vec<Count>)| (key, (0..).zip(&counts).filter_map(Filled::of).collect());
        let field =
            |expr| Ok(Field::new(Quantity::of(&frame, expr).name, frame.slice(0..0).evaluate(expr)?.ty().clone()));
        out.partial(&Partial {
            x: Quantity::of(&frame, &self.column),
            by: self.by.iter().map(field).collect::<Result<_>>()?,
            edges: self.binning().needs_data().then(|| bins.edges().to_vec()),
            groups: entries.fill(&bins)?.into_iter().map(filled).collect(),
            values: entries.values.len(),
            unknown: entries.values.iter().filter(|x| x.is_nan()).count(),
        })
    }

    fn merge(&self, partials: &Partials, out: &mut dyn Sink) -> Result<()> {
        let Partial { x, by, edges, .. } = partials.each().next().context("there are no counts")??;
        let bins = edges.map_or_else(|| self.binning().bins(&[]), |edges| Ok(Bins::new(edges)))?;
        let (mut sums, mut values, mut unknown) = (IndexMap::new(), 0, 0);
        for partial in partials.each() {
            let partial: Partial = partial?;
            (values, unknown) = (values + partial.values, unknown + partial.unknown);
            for (key, filled) in partial.groups {
                let group =
                    sums.entry(format!("{key:?}")).or_insert_with(|| (key, vec![Count::default(); bins.count()]));
                filled.iter().for_each(|filled| filled.add_to(&mut group.1));
                ensure!(sums.len() <= MAX_GROUPS, "`by` makes more groups than the limit of {MAX_GROUPS}");
            }
            binned::check_size(sums.len(), &bins)?;
        }
        let mut groups: Vec<(Key, Vec<Count>)> = sums.into_values().collect();
        groups::sort(&mut groups);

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
        out.table("table", self.table(&x, &by, &bins, &groups)?)?;
        self.draw(x.labelled(&self.x_label), &bins, groups, out)
    }
}

impl Histogram {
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
