//! The settings that say what a histogram counts, and the way from an input to that histogram.
//!
//! The input is rows, which are counted a part at a time, or a histogram, which is reshaped. Either way a task gives a
//! [`PartialCounts`], and the merge makes the histogram of those.

use cutflow_api::histogram::{AxisLayout, Content, Histogram, Layout, Outside, Titles};

use super::super::groups;
use super::entries::{Entries, EntryExpressions, Grid, Tally};
use super::filled::{self, Filled};
use super::flow::{Flow, Unseen};
use super::per_axis::{Binnings, entry_path};
use crate::shared::cuts::Cuts;
use crate::shared::groups::key_name;
use cutflow_api::prelude::*;

/// Adds the settings of [`Counting`] to a kind's struct, and then those of its figure.
macro_rules! with_counting_settings {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $crate::results::look::with_figure_settings! { $(#[$meta])* pub struct $name {
            /// A column or an expression for each axis. Every item of a list counts. Of a histogram, the axes to keep,
            /// by default all.
            #[serde(default)]
            column: Vec<Expr>,
            /// The number of bins, for all axes or for each. By default about 50, or one for each value of a small
            /// integer.
            #[serde(default)]
            bins: Vec<Option<usize>>,
            /// The lowest and the highest edge, for all axes or for each. By default they take in every finite value.
            #[serde(default)]
            range: super::per_axis::PerAxis,
            /// Every edge, for bins of unequal width, for all axes or for each. The ends may be `-.inf` and `.inf`.
            #[serde(default)]
            edges: super::per_axis::PerAxis,
            /// Of a histogram, how many bins are merged into one, for all axes or for each.
            #[serde(default)]
            rebin: Vec<usize>,
            /// Columns or expressions: one histogram for each of their values. Of a histogram, the axes to divide it by.
            #[serde(default)]
            by: Vec<Expr>,
            /// The weight of each row or item. Errors are then the root of the sum of squared weights. Of a histogram,
            /// a factor that may depend on its categories.
            weight: Option<Expr>,
            /// Conditions that a row or an item must meet to be counted. Of a histogram, they choose whole bins.
            #[serde(default)]
            cuts: $crate::shared::cuts::Cuts,
            /// What becomes of the values outside the range.
            #[serde(default)]
            flow: super::flow::Flow,
            $($fields)*
            /// By default `points` for one histogram, and `steps` for several.
            draw: Option<cutflow_figure::Shape>,
            /// Each group's label or style, by its value, in the legend's order:
            /// `{true: real, false: {label: ghosts, draw: points}}`.
            #[serde(default)]
            series: $crate::results::groups::Styles,
            /// With two axes, the label of the colour bar.
            z_label: Option<String>,
            /// The ends of the colour bar.
            z_range: Option<[Option<f64>; 2]>,
            /// A logarithmic colour bar.
            #[serde(default)]
            log_z: bool,
        }}

        impl $name {
            fn counting(&self) -> super::counting::Counting<'_> {
                super::counting::Counting {
                    columns: &self.column,
                    binnings: super::per_axis::Binnings {
                        counts: &self.bins,
                        ranges: &self.range,
                        edges: &self.edges,
                        log: self.log_x,
                    },
                    rebin: &self.rebin,
                    by: &self.by,
                    weight: self.weight.as_ref(),
                    cuts: &self.cuts,
                }
            }

            fn appearance(&self) -> super::drawing::Appearance<'_> {
                super::drawing::Appearance {
                    look: self.look(),
                    draw: self.draw,
                    series: &self.series,
                    z_label: &self.z_label,
                    z_range: self.z_range.unwrap_or_default(),
                    log_z: self.log_z,
                }
            }

            /// The figure is a step. Its titles are not among the step's own settings, since ROOT files have them too.
            const FIGURE: cutflow_api::Step<Self> = cutflow_api::Step {
                outputs: &["figure"],
                settings: &[
                    "experiment", "legend", "notes", "marks", "size", "x_range", "y_range", "log_y", "draw", "series",
                    "z_range", "log_z",
                ],
                plan: |kind, plan| {
                    kind.appearance().plan(plan);
                    plan.output("figure", Shape::Figure);
                },
                run: |kind, task, out| kind.appearance().draw(task.state()?, out),
            };
        }
    };
}
pub(super) use with_counting_settings;

#[derive(Clone, Copy)]
pub struct Counting<'a> {
    pub columns: &'a [Expr],
    pub binnings: Binnings<'a>,
    pub rebin: &'a [usize],
    pub by: &'a [Expr],
    pub weight: Option<&'a Expr>,
    pub cuts: &'a Cuts,
}

/// A histogram with what its table and the summary need.
#[derive(Serialize, Deserialize)]
pub struct Counted {
    pub histogram: Histogram,
    /// Its categories.
    pub by: Vec<Field>,
    /// How many values missed each axis. It is empty unless the histogram was filled from rows.
    outside: Vec<Outside>,
}

/// What one task makes of its rows.
#[derive(Serialize, Deserialize)]
pub struct PartialCounts<'a> {
    units: Vec<Option<String>>,
    /// The bins, if the data chose them.
    grid: Option<Grid>,
    #[serde(borrow)]
    filled: Filled<'a>,
}

/// What a stage's tasks work out once.
struct Prepared {
    row_cuts: Cuts,
    item_cuts: Vec<Expr>,
    /// The bins, unless the data choose them.
    grid: Option<Grid>,
}

fn item_type(mut ty: &Type) -> &Type {
    while let Type::List(item) = ty {
        ty = item;
    }
    ty
}

/// Checks an expression that gives numbers, or lists of them.
pub fn plan_numbers(plan: &mut Plan<'_>, input: &str, expr: &Expr, at: &str) -> Option<Field> {
    let field = plan.expression(input, expr, at)?;
    let is_usable = item_type(&field.ty).is_number() || *item_type(&field.ty) == Type::Bool;
    plan.require(is_usable, at, format_args!("`{expr}` is {}, where a number is wanted", field.ty));
    Some(field)
}

impl Counting<'_> {
    /// The layout of an input that is taken as a histogram. Its table is taken instead if `column` names a column of
    /// that, such as `count`.
    pub fn given_layout<'a>(&self, plan: &Plan<'a>, input: &str) -> Option<&'a Layout> {
        let layout = plan.layout(input)?;
        let is_axis = |name: &str| layout.axes.iter().any(|axis| axis.name == name);
        let is_of_table = |name: &str| plan.schema(input).has(name) && layout.by.iter().all(|field| field.name != name);
        let others = self.columns.iter().filter(|column| !is_axis(&key_name(column)));
        (!others.flat_map(Expr::columns).any(is_of_table)).then_some(layout)
    }

    /// Checks the settings against an input of either sort, and gives the result's layout.
    pub fn plan(&self, plan: &mut Plan<'_>, input: &str) -> Layout {
        match self.given_layout(plan, input) {
            Some(layout) => self.plan_reshape(plan, input, layout),
            None => self.plan_rows(plan, input),
        }
    }

    fn plan_rows(&self, plan: &mut Plan<'_>, input: &str) -> Layout {
        plan.require(!self.columns.is_empty(), "", "`column` is missing: say what to count");
        plan.require(self.rebin.is_empty(), "rebin", "this is for an input that is a histogram. Give `bins`");
        let mistakes = plan.mistakes.len();
        let mut layout =
            Layout { by: Vec::new(), axes: Vec::new(), content: Content::Counts, titles: Titles::default() };
        let mut counts_items = false;
        for (position, column) in self.columns.iter().enumerate() {
            let field = plan_numbers(plan, input, column, &entry_path("column", position, self.columns.len()));
            counts_items |= field.as_ref().is_some_and(|field| field.ty.is_list());
            let unit = field.and_then(|field| field.unit);
            layout.axes.push(AxisLayout { name: key_name(column), unit, has_labels: false });
        }
        for (position, key) in self.by.iter().enumerate() {
            let Some(field) = plan.expression(input, key, &format!("by.{position}")) else { continue };
            counts_items |= field.ty.is_list();
            let ty = item_type(&field.ty).clone();
            plan.require(
                ty.value_type().is_some(),
                format!("by.{position}"),
                format_args!("rows cannot be grouped by a {ty}"),
            );
            layout.by.push(Field { name: key_name(key), ty, ..field });
        }
        let may_be_lists = counts_items || plan.mistakes.len() > mistakes;
        if let Some(weight) = self.weight
            && let Some(field) = plan_numbers(plan, input, weight, "weight")
        {
            let message = format_args!("`{weight}` is a list, and a row is counted once. Write `prod({weight})`");
            plan.require(may_be_lists || !field.ty.is_list(), "weight", message);
        }
        for (at, cut) in self.cuts.placed("cuts") {
            plan_cut(plan, input, cut, may_be_lists, &at);
        }

        self.binnings.plan(plan, self.columns.len());
        if plan.mistakes.is_empty()
            && self.is_by_parts()
            && let Err(error) = self.grid(&[]).and_then(|grid| grid.cell_count(1))
        {
            plan.mistake(self.binnings.first_given().unwrap_or_default(), error);
        }
        layout
    }

    /// Checks a further condition on what is counted.
    pub fn plan_condition(&self, plan: &mut Plan<'_>, input: &str, condition: &Expr, at: &str) {
        if let Some(layout) = self.given_layout(plan, input) {
            return plan.condition_in("", &super::slices::visible(layout), condition, at);
        }
        let mistakes = plan.mistakes.len();
        let fields = Vec::from_iter(self.columns.iter().chain(self.by).map(|expr| plan.expression(input, expr, at)));
        // Their own mistakes have been reported where they are written.
        plan.mistakes.truncate(mistakes);
        plan_cut(
            plan,
            input,
            condition,
            fields.iter().any(|field| field.as_ref().is_none_or(|field| field.ty.is_list())),
            at,
        );
    }

    /// Whether the settings give all the bins, so that rows can be counted a part at a time.
    pub fn is_by_parts(&self) -> bool {
        !self.binnings.needs_data(self.columns.len())
    }

    pub fn grid(&self, samples: &[&Entries]) -> Result<Grid> {
        Ok(Grid { axes: self.binnings.bins_for(samples, self.columns.len())? })
    }

    fn prepare(&self, frame: &Frame) -> Result<Prepared> {
        let mut row_cuts = Vec::new();
        let mut item_cuts = Vec::new();
        let no_rows = frame.slice(0..0);
        let has_lists = frame.schema().fields.iter().any(|field| field.ty.is_list());
        for cut in self.cuts.conditions() {
            let is_for_items = has_lists && no_rows.evaluate(cut)?.ty().is_list();
            if is_for_items { item_cuts.push(cut.clone()) } else { row_cuts.push(cut.clone()) }
        }
        let grid = if self.is_by_parts() { Some(self.grid(&[])?) } else { None };
        Ok(Prepared { row_cuts: Cuts::List(row_cuts), item_cuts, grid })
    }

    fn entries_with(&self, frame: &Frame, prepared: &Prepared) -> Result<Entries> {
        let asked =
            EntryExpressions { values: self.columns, weight: self.weight, by: self.by, item_cuts: &prepared.item_cuts };
        if prepared.row_cuts.conditions().is_empty() {
            return Entries::of(frame, asked);
        }
        Entries::of(&prepared.row_cuts.filter(frame)?, asked)
    }

    pub fn entries(&self, frame: &Frame) -> Result<Entries> {
        self.entries_with(frame, &self.prepare(frame)?)
    }

    fn units(&self, frame: &Frame) -> Vec<Option<String>> {
        self.columns.iter().map(|column| Some(frame.unit(column.as_column()?)?.to_owned())).collect()
    }

    /// Counts a task's rows, and gives `visit` what the merge needs of them.
    pub fn piece<T>(&self, task: &Task, input: &str, visit: impl FnOnce(PartialCounts<'_>) -> Result<T>) -> Result<T> {
        let frame = task.table(input)?;
        let prepared = task.shared(|| self.prepare(frame))?;
        let entries = self.entries_with(frame, &prepared)?;
        let own_grid = if prepared.grid.is_none() { Some(self.grid(&[&entries])?) } else { None };
        let filled = Filled::of(&entries, own_grid.as_ref().or(prepared.grid.as_ref()).context("there are no bins")?)?;
        visit(PartialCounts { units: self.units(frame), grid: own_grid, filled })
    }

    /// Adds up the pieces, of which `first` is the first. `decode` finds one in a task's partial result.
    pub fn merge(
        &self,
        partials: &Partials<'_>,
        first: PartialCounts<'_>,
        decode: impl for<'a> Fn(&'a [u8]) -> Result<PartialCounts<'a>> + Sync,
    ) -> Result<Counted> {
        let grid = first.grid.map_or_else(|| self.grid(&[]), Ok)?;
        let is_weighted = self.weight.is_some();
        let tally = filled::total(partials, |bytes| Ok(decode(bytes)?.filled), &first.filled, &grid, is_weighted)?;
        self.counted(tally, &grid, first.units)
    }

    /// The histogram of entries that come from `frame`.
    pub fn fill(&self, frame: &Frame, entries: &Entries, grid: &Grid) -> Result<Counted> {
        self.counted(entries.fill(grid)?, grid, self.units(frame))
    }

    fn counted(&self, tally: Tally, grid: &Grid, units: Vec<Option<String>>) -> Result<Counted> {
        let mut histogram = tally.histogram(grid, self.columns.iter().map(key_name))?;
        for (axis, unit) in histogram.axes.iter_mut().zip(units) {
            axis.unit = unit;
        }
        Ok(Counted { histogram, by: tally.keys.schema().fields.clone(), outside: tally.outside })
    }

    /// The histogram in an input as the settings shape it, of the cells that also pass `further`.
    pub fn reshaped(&self, task: &Task, input: &str, further: Option<&Expr>, out: &mut dyn Sink) -> Result<Counted> {
        let (histogram, by) = self.reshape(task, input, further, out)?;
        ensure!(
            histogram.groups.len() <= groups::MAX_GROUPS,
            "`by` makes more groups than the limit of {}",
            groups::MAX_GROUPS
        );
        Ok(Counted { histogram, by, outside: Vec::new() })
    }
}

/// A condition on rows or, if items are counted, on items.
fn plan_cut(plan: &mut Plan<'_>, input: &str, cut: &Expr, counts_items: bool, at: &str) {
    let Some(field) = plan.expression(input, cut, at) else { return };
    if !field.ty.is_list() || !counts_items {
        return plan.condition(input, cut, at);
    }
    let is_condition = *item_type(&field.ty) == Type::Bool || item_type(&field.ty).is_whole();
    plan.require(is_condition, at, format_args!("`{cut}` is {}, not a condition", field.ty));
}

impl Counted {
    /// Applies `flow`, and says what is in no bin.
    pub fn settle_flow(&mut self, flow: Flow) -> Result<Vec<String>> {
        flow.apply(&mut self.histogram)?;
        let Self { histogram, outside, .. } = self;
        if outside.is_empty() && flow == Flow::Keep {
            return Ok(Vec::from_iter(
                Unseen::of(histogram, &[]).text().map(|text| format!("the histogram has {text}")),
            ));
        }
        let axes = histogram.axes.iter().zip(outside.iter());
        Ok(axes.filter_map(|(axis, outside)| flow.left_out(&axis.name, &axis.bins, *outside)).collect())
    }

    /// Says so if nothing is in any bin.
    pub fn emptiness(&self) -> Option<String> {
        let histogram = &self.histogram;
        let mut places = vec![0; histogram.axes.len()];
        let mut has_flow = false;
        for (cell, _) in histogram.groups.iter().flat_map(|group| group.cells.filled()) {
            histogram.places(cell, &mut places);
            if histogram.is_inside(&places) {
                return None;
            }
            has_flow = true;
        }
        let cause = match self.outside.first() {
            None if !has_flow => "the cuts keep no filled bin",
            Some(outside) if outside.of == 0 => "there are no rows",
            _ => "no value lies within its range",
        };
        Some(format!("the histogram is empty: {cause}"))
    }

    pub fn layout(&self) -> Layout {
        Layout { by: self.by.clone(), ..Layout::of(&self.histogram) }
    }
}
