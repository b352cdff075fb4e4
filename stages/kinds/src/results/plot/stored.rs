//! Inputs that are histograms already, and so need no `x` or `y`.

use cutflow_api::histogram::{COUNTED, Category, Histogram, Layout, category};
use foldhash::HashSet;

use super::super::binned::Normalise;
use super::super::groups;
use super::super::histograms::drawing::drawn_bins;
use cutflow_api::prelude::*;

/// One of a plot's inputs.
pub struct PlotInput<'a> {
    pub name: &'a str,
    pub schema: &'a Schema,
    pub stored: Option<Stored>,
}

/// The columns of a histogram's table that draw it.
#[derive(Clone)]
pub struct Stored {
    /// For each axis, its bins' centres or labels.
    pub places: Vec<String>,
    pub height: Option<String>,
    pub by: Vec<String>,
    /// Whether tasks have the histogram itself, and not just such a table.
    pub is_value: bool,
}

impl Stored {
    fn of(layout: &Layout, schema: &Schema) -> Self {
        let place = |axis: usize| layout.column(axis, if layout.axes[axis].has_labels { "label" } else { "centre" });
        // The fields of stacked items come after the bins, and tell no groups apart that their item does not.
        let is_axis = |name: &&str| schema.position(name) < schema.position(&place(0));
        Self {
            places: (0..layout.axes.len()).map(place).collect(),
            height: Some(layout.content.name().to_owned()),
            by: layout.by.iter().map(|field| field.name.as_str()).filter(is_axis).map(str::to_owned).collect(),
            is_value: true,
        }
    }

    /// A histogram's table that has been through a file or a `select`. Its columns that are not its own are its groups.
    fn of_table(schema: &Schema) -> Option<Self> {
        if !schema.has("centre") {
            return None;
        }
        let first = schema.position("low")?;
        let heights = Normalise::COLUMNS.map(|(name, _)| name);
        let last = schema.position("count_error").unwrap_or(usize::MAX);
        let is_group = |&(place, name): &(usize, &str)| {
            let is_own = name == COUNTED || heights[1..].iter().any(|start| name.starts_with(start));
            place < first || (place > last && !is_own)
        };
        Some(Self {
            places: vec!["centre".to_owned()],
            height: heights.into_iter().rev().find(|name| schema.has(name)).map(str::to_owned),
            by: schema.names().enumerate().filter(is_group).map(|(_, name)| name.to_owned()).collect(),
            is_value: false,
        })
    }
}

impl<'a> PlotInput<'a> {
    pub fn new(name: &'a str, schema: &'a Schema, layout: Option<&Layout>) -> Self {
        Self {
            name,
            schema,
            stored: layout.map(|layout| Stored::of(layout, schema)).or_else(|| Stored::of_table(schema)),
        }
    }
}

/// Gives the infinite bins in a histogram's table the ends at which they are drawn.
pub fn close_open_ends(frame: &mut Frame, histogram: &Histogram) -> Result<()> {
    let axis = &histogram.axes[0];
    if axis.bins.range().iter().all(|end| end.is_finite()) || !frame.has("low") {
        return Ok(());
    }
    let [first, last] = drawn_bins(axis).range();
    let close = |edge: &f64| if edge.is_finite() { *edge } else { edge.clamp(first, last) };
    let lows = Vec::from_iter(frame.floats("low")?.iter().map(close));
    let highs = Vec::from_iter(frame.floats("high")?.iter().map(close));
    frame.set("centre", Vec::from_iter(lows.iter().zip(&highs).map(|(low, high)| 0.5 * low + 0.5 * high)));
    frame.set("low", lows);
    frame.set("high", highs);
    Ok(())
}

/// The groups of a histogram of which a layer's cuts have left some rows.
pub fn drawn_groups(histogram: &Histogram, rows: &Frame) -> Result<Histogram> {
    let keys = groups::values(&rows.select(&histogram.by)?);
    let keys: HashSet<Vec<Category>> = keys.iter().map(|key| key.iter().map(category).collect()).collect();
    let groups = histogram.groups.iter().filter(|group| keys.contains(&group.key)).cloned().collect();
    Ok(Histogram { groups, ..histogram.emptied() })
}
