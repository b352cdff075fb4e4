//! Histograms as inputs and outputs.
//!
//! A histogram is a table with a row for each bin, and beside it the [`Histogram`] itself, which also has the flow bins.
//! A stage that asks for neither sees only the table. One that passes its rows on makes a plain table.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
pub use cutflow_histogram::*;
use cutflow_table::{Column, Field, Frame, Scalar, Schema, Type};
use serde::{Deserialize, Serialize};

use crate::{Plan, Sink, Task};

/// The column of a table with one axis that names the axis.
pub const COUNTED: &str = "counted";

/// What is known of a histogram before it is filled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The axes of categories.
    pub by: Vec<Field>,
    pub axes: Vec<AxisLayout>,
    pub content: Content,
    pub titles: Titles,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AxisLayout {
    pub name: String,
    pub unit: Option<String>,
    pub has_labels: bool,
}

/// What a stage's settings put in place of a histogram's own titles when it is published. No task sees these, so a new
/// title refits nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Titles {
    pub title: Option<String>,
    /// For the first axes, and after the last one for the contents.
    pub axes: Vec<Option<String>>,
}

impl Titles {
    pub fn apply(&self, histogram: &mut Histogram) {
        if let Some(title) = &self.title {
            histogram.title.clone_from(title);
        }
        let own = histogram.axes.iter_mut().map(|axis| &mut axis.title).chain([&mut histogram.content_title]);
        for (own, given) in own.zip(&self.axes) {
            if let Some(given) = given {
                own.clone_from(given);
            }
        }
    }
}

pub fn category(value: &Scalar) -> Category {
    match value {
        Scalar::Null => Category::Null,
        Scalar::Bool(truth) => Category::Bool(*truth),
        Scalar::Int(number) => Category::Int(*number),
        Scalar::Float(number) => Category::Float(*number),
        Scalar::Text(_) | Scalar::List(_) => Category::Text(value.to_string()),
    }
}

pub fn scalar(category: &Category) -> Scalar {
    match category {
        Category::Null => Scalar::Null,
        Category::Bool(truth) => Scalar::Bool(*truth),
        Category::Int(number) => Scalar::Int(*number),
        Category::Float(number) => Scalar::Float(*number),
        Category::Text(text) => Scalar::Text(text.clone()),
    }
}

impl AxisLayout {
    pub fn of(axis: &Axis) -> Self {
        Self { name: axis.name.clone(), unit: axis.unit.clone(), has_labels: !axis.labels.is_empty() }
    }
}

/// The bins that a table lists, column by column.
struct ListedBins {
    groups: Vec<u32>,
    /// For each axis, each row's bin.
    bins: Vec<Vec<u32>>,
    counts: Vec<Count>,
}

impl ListedBins {
    /// Of a sparse group, only the bins that are filled.
    fn of(histogram: &Histogram) -> Self {
        let mut listed = Self { groups: Vec::new(), bins: vec![Vec::new(); histogram.axes.len()], counts: Vec::new() };
        let mut inner_cells = None;
        for (number, group) in (0..).zip(&histogram.groups) {
            if let Storage::Dense(counts) = &group.cells {
                listed.add_all(histogram, inner_cells.get_or_insert_with(|| histogram.inner_cells()), counts);
            } else {
                listed.add_filled(histogram, &group.cells);
            }
            listed.groups.resize(listed.counts.len(), number);
        }
        listed
    }

    fn add_all(&mut self, histogram: &Histogram, inner_cells: &[usize], counts: &[Count]) {
        self.counts.extend(inner_cells.iter().map(|&cell| counts[cell]));
        let mut repeats = inner_cells.len();
        for (bins, axis) in self.bins.iter_mut().zip(&histogram.axes) {
            repeats /= axis.bins.count();
            for bin in (0..axis.bins.count() as u32).cycle().take(inner_cells.len() / repeats) {
                bins.resize(bins.len() + repeats, bin);
            }
        }
    }

    fn add_filled(&mut self, histogram: &Histogram, cells: &Storage) {
        let mut filled = Vec::new();
        for (cell, count) in cells.filled() {
            let mut places = vec![0; histogram.axes.len()];
            histogram.places(cell, &mut places);
            if histogram.is_inside(&places) {
                filled.push((places, count));
            }
        }
        filled.sort_by(|a, b| a.0.cmp(&b.0));
        for (places, count) in filled {
            self.counts.push(count);
            for (bins, place) in self.bins.iter_mut().zip(places) {
                bins.push(place as u32 - 1);
            }
        }
    }
}

/// A column in which NaN is missing, as the ratio of two empty bins is.
pub fn known_values(values: Vec<f64>) -> Column {
    if !values.iter().any(|value| value.is_nan()) {
        return values.into();
    }
    Vec::from_iter(values.into_iter().map(|value| (!value.is_nan()).then_some(value))).into()
}

impl Layout {
    /// Each axis of categories takes the type that holds its values.
    pub fn of(histogram: &Histogram) -> Self {
        let field = |(position, name): (usize, &String)| {
            let values = histogram.groups.iter().map(|group| &group.key[position]);
            let types = values.filter(|value| **value != Category::Null).map(|value| scalar(value).natural_type());
            Field::new(name, types.reduce(|all, next| all.widen(&next).unwrap_or(Type::Text)).unwrap_or(Type::Text))
        };
        Self {
            by: histogram.by.iter().enumerate().map(field).collect(),
            axes: histogram.axes.iter().map(AxisLayout::of).collect(),
            content: histogram.content.clone(),
            titles: Titles::default(),
        }
    }

    /// The name of an axis's column `low`, `high`, `centre` or `label`.
    pub fn column(&self, axis: usize, part: &str) -> String {
        if self.axes.len() == 1 { part.to_owned() } else { format!("{}_{part}", self.axes[axis].name) }
    }

    /// The columns of its table.
    pub fn schema(&self) -> Schema {
        self.schema_with(Vec::new())
    }

    /// As [`Self::schema`], with more columns after the contents.
    pub fn schema_with(&self, extra: Vec<Field>) -> Schema {
        let mut fields = self.by.clone();
        for (position, axis) in self.axes.iter().enumerate() {
            for part in ["low", "high", "centre"] {
                fields.push(Field { unit: axis.unit.clone(), ..Field::new(self.column(position, part), Type::F64) });
            }
            if axis.has_labels {
                fields.push(Field::new(self.column(position, "label"), Type::Text));
            }
        }
        let content = self.content.name();
        fields.extend([Field::new(content, Type::F64), Field::new(format!("{content}_error"), Type::F64)]);
        fields.extend(extra);
        if self.axes.len() == 1 {
            fields.push(Field::new(COUNTED, Type::Text));
        }
        fields.into_iter().collect()
    }

    /// A row for each bin of each group.
    pub fn table(&self, histogram: &Histogram) -> Result<Frame> {
        ensure!(
            self.axes.len() == histogram.axes.len() && self.by.len() == histogram.by.len(),
            "the histogram has {} axes, where {} were expected",
            histogram.axes.len() + histogram.by.len(),
            self.axes.len() + self.by.len()
        );
        let ListedBins { groups, bins, counts } = ListedBins::of(histogram);
        let mut frame = Frame::new(counts.len());
        for (position, field) in self.by.iter().enumerate() {
            let values = Vec::from_iter(histogram.groups.iter().map(|group| scalar(&group.key[position])));
            frame.set(&field.name, Column::from_scalars(&field.ty, &values)?.take(&groups));
        }
        for (position, (axis, bins)) in histogram.axes.iter().zip(&bins).enumerate() {
            let edges = axis.bins.edges();
            let centres = Vec::from_iter(axis.bins.spans().map(|[low, high]| 0.5 * low + 0.5 * high));
            for (part, values) in [("low", edges), ("high", &edges[1..]), ("centre", &centres)] {
                frame.set(self.column(position, part), Vec::from_iter(bins.iter().map(|&bin| values[bin as usize])));
            }
            if self.axes[position].has_labels {
                let label = |&bin: &u32| axis.labels.get(bin as usize).map_or("", String::as_str);
                frame.set(self.column(position, "label"), Vec::from_iter(bins.iter().map(label)));
            }
        }
        let content = self.content.name();
        frame.set(content, known_values(counts.iter().map(|count| count.sum).collect()));
        frame.set(format!("{content}_error"), known_values(counts.iter().map(Count::error).collect()));
        if let [axis] = &self.axes[..] {
            frame.set(COUNTED, vec![axis.name.as_str(); counts.len()]);
        }
        Ok(frame)
    }
}

impl<'a> Plan<'a> {
    /// An input's axes, if it is a histogram.
    pub fn layout(&self, input: &str) -> Option<&'a Layout> {
        self.inputs[self.position(input)?].layout
    }

    /// Declares that tasks take an input as a histogram. Each gets all of it.
    pub fn read_histogram(&mut self, input: &str, at: &str) -> Option<&'a Layout> {
        let position = self.position(input)?;
        let layout = self.inputs[position].layout;
        self.work.needs[position].histogram = layout.is_some();
        let message =
            format_args!("input `{input}` must be a histogram, and is a plain table. Fill one with `histogram`");
        self.require(layout.is_some(), at, message);
        layout
    }

    /// Declares an output that tasks give to `Sink::histogram`.
    pub fn histogram_output(&mut self, name: &str, layout: Layout) {
        self.histogram_output_with(name, layout, Vec::new());
    }

    /// As [`Self::histogram_output`], for one whose table has more columns.
    pub fn histogram_output_with(&mut self, name: &str, layout: Layout, extra: Vec<Field>) {
        self.histogram_output_as(name, layout.schema_with(extra), layout);
    }

    /// As [`Self::histogram_output`], for one whose table has these columns.
    pub fn histogram_output_as(&mut self, name: &str, schema: Schema, layout: Layout) {
        if let Some((_, twice)) = schema.names().enumerate().find(|&(place, name)| schema.position(name) != Some(place))
        {
            let at = if layout.by.iter().any(|field| field.name == twice) { "by" } else { "" };
            self.mistake(at, format_args!("the histogram's table would have two columns called `{twice}`"));
        }
        self.output(name, schema);
        if let Some(output) = self.work.outputs.last_mut() {
            output.layout = Some(layout);
        }
    }
}

impl Task {
    /// Whether the plan read this input as a histogram.
    pub fn has_histogram(&self, input: &str) -> bool {
        self.histograms.iter().any(|(name, _)| name == input)
    }

    /// One histogram for each binning among the input's instances. Those that share their bins are its groups.
    pub fn histograms(&self, input: &str) -> Result<&[Histogram]> {
        let found = self.histograms.iter().find(|(name, _)| name == input);
        Ok(&found.with_context(|| format!("input `{input}` is not a histogram"))?.1)
    }

    /// An input whose instances all have the same bins.
    pub fn histogram(&self, input: &str) -> Result<&Histogram> {
        let [first, others @ ..] = self.histograms(input)? else { bail!("input `{input}` has no instances") };
        if let Some(other) = others.first() {
            first.check_same_bins(other).with_context(|| format!("in input `{input}`"))?;
            bail!("input `{input}` has histograms of both `{}` and `{}`", names(first), names(other));
        }
        if let Content::Values(name) = &first.content {
            let keys: HashSet<&[Category]> = first.groups.iter().map(|group| &group.key[..]).collect();
            ensure!(
                keys.len() == first.groups.len(),
                "input `{input}` has several histograms, whose `{name}` does not add up"
            );
        }
        Ok(first)
    }
}

fn names(histogram: &Histogram) -> String {
    Vec::from_iter(histogram.axes.iter().map(|axis| axis.name.as_str())).join(", ")
}

impl dyn Sink + '_ {
    /// Sets a histogram. A kind calls this once for the output, in `merge` or in its only task.
    pub fn histogram(&mut self, output: &str, layout: &Layout, histogram: &Histogram) -> Result<()> {
        self.histogram_with(output, histogram, layout.table(histogram)?)
    }

    /// As [`Self::histogram`], with a table that has more columns.
    pub fn histogram_with(&mut self, output: &str, histogram: &Histogram, table: Frame) -> Result<()> {
        self.table(output, table)?;
        self.blob(output, histogram.to_bytes())
    }
}
