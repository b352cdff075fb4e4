//! Cuts on a histogram, which keep or drop whole bins.
//!
//! A cut is tried at several points of each bin: just inside its edges, between them, and around each number that the
//! cut names. `2 <= y < 4` holds at all the points of the bin from 2 to 3, and at only some of the bin from 3 to 5, which
//! it therefore splits.

use cutflow_api::histogram::{Axis, Histogram, Layout};
use cutflow_figure::short_number;

use cutflow_api::prelude::*;

/// An edge and a number in a cut that differ by this share of a bin are taken for the same.
const MARGIN: f64 = 1e-5;
/// The stretches into which a bin is divided, for a cut on one axis.
const STEPS: usize = 8;
const MAX_POINTS: usize = 1 << 24;

const PASSES: u8 = 1;
const FAILS: u8 = 2;

fn label_column(axis: &str) -> String {
    format!("{axis}_label")
}

/// What a cut on a histogram can name.
pub fn visible(layout: &Layout) -> Schema {
    let mut schema: Schema = layout.by.iter().cloned().collect();
    for axis in &layout.axes {
        schema.set(Field::new(&axis.name, Type::F64));
        if axis.has_labels {
            schema.set(Field::new(label_column(&axis.name), Type::Text));
        }
    }
    schema
}

/// One of the things that a cut depends on.
struct Dimension {
    /// A binned axis, or else the groups.
    axis: Option<usize>,
    places: usize,
    /// A row for each point at which the cut is tried.
    points: Frame,
    place_of_point: Vec<u32>,
}

/// The numbers that are written in a cut, with either sign.
fn numbers_in(cut: &Expr) -> Vec<f64> {
    let text = cut.to_string();
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || matches!(letter, '.' | '-' | '_')));
    let numbers = words.filter_map(|word| word.parse::<f64>().ok()).filter(|number| number.is_finite());
    numbers.flat_map(|number| [number, -number]).collect()
}

fn points_between([low, high]: [f64; 2], typical_width: f64, steps: usize, numbers: &[f64]) -> Vec<f64> {
    let width = if (high - low).is_finite() { high - low } else { typical_width };
    let margin = MARGIN * width;
    let [first, last] = [(low + margin).max(-1e100), (high - margin).min(1e100)];
    let mut points = Vec::from_iter((1..steps).map(|step| first + (last - first) * step as f64 / steps as f64));
    points.extend([first, last]);
    for &number in numbers {
        points.extend([number - margin, number, number + margin].into_iter().filter(|&x| x > first && x < last));
    }
    points
}

/// The ends of each place. The flow beyond an infinite edge has none.
fn spans(axis: &Axis) -> Vec<[f64; 2]> {
    let [low, high] = axis.bins.range();
    [[f64::NEG_INFINITY, low]].into_iter().chain(axis.bins.spans()).chain([[high, f64::INFINITY]]).collect()
}

impl Dimension {
    fn of_axis(position: usize, axis: &Axis, steps: usize, numbers: &[f64]) -> Self {
        let widths = axis.bins.spans().map(|[low, high]| high - low).filter(|width| width.is_finite());
        let typical_width = widths.reduce(f64::min).unwrap_or(1.0);
        let mut values = Vec::new();
        let mut place_of_point = Vec::new();
        for (place, span) in (0..).zip(spans(axis)).filter(|(_, [low, high])| low < high) {
            values.extend(points_between(span, typical_width, steps, numbers));
            place_of_point.resize(values.len(), place);
        }
        let mut points = Frame::new(values.len()).with(&axis.name, values);
        if !axis.labels.is_empty() {
            let label = |&place: &u32| axis.labels.get((place as usize).wrapping_sub(1)).map_or("", String::as_str);
            points.set(label_column(&axis.name), Vec::from_iter(place_of_point.iter().map(label)));
        }
        Self { axis: Some(position), places: axis.places(), points, place_of_point }
    }

    fn of_groups(keys: &Frame) -> Self {
        let place_of_point = (0..keys.rows() as u32).collect();
        Self { axis: None, places: keys.rows(), points: keys.clone(), place_of_point }
    }
}

/// Which cells of a histogram one cut keeps.
pub struct Slice<'a> {
    cut: &'a Expr,
    histogram: &'a Histogram,
    dimensions: Vec<Dimension>,
    /// For each combination of the dimensions' places, the first fastest: whether it passes, fails, or both.
    outcomes: Vec<u8>,
}

impl<'a> Slice<'a> {
    /// `keys` has a row for each of the histogram's groups.
    pub fn new(cut: &'a Expr, histogram: &'a Histogram, keys: &Frame) -> Result<Self> {
        let names = cut.columns();
        let is_named = |axis: &Axis| names.contains(&&*axis.name) || names.contains(&&*label_column(&axis.name));
        let axes = Vec::from_iter(histogram.axes.iter().enumerate().filter(|(_, axis)| is_named(axis)));
        let steps = if axes.len() == 1 { STEPS } else { 2 };
        let numbers = numbers_in(cut);
        let mut dimensions =
            Vec::from_iter(axes.iter().map(|(position, axis)| Dimension::of_axis(*position, axis, steps, &numbers)));
        if names.iter().any(|name| keys.has(name)) {
            dimensions.push(Dimension::of_groups(keys));
        }
        let count = dimensions.iter().map(|dimension| dimension.points.rows()).fold(1, usize::saturating_mul);
        ensure!(count <= MAX_POINTS, "the cut `{cut}` spans too many bins. Write a cut for each axis");

        let mut points = Frame::new(count);
        let mut outcome_of_point = vec![0; count];
        let mut repeats = 1;
        let mut stride = 1;
        for dimension in &dimensions {
            let rows = Vec::from_iter((0..count).map(|point| (point / repeats % dimension.points.rows()) as u32));
            for (field, column) in dimension.points.columns() {
                points.set(&field.name, column.take(&rows));
            }
            for (outcome, &row) in outcome_of_point.iter_mut().zip(&rows) {
                *outcome += stride * dimension.place_of_point[row as usize] as usize;
            }
            repeats *= dimension.points.rows();
            stride *= dimension.places;
        }
        let mask = points.cut(cut)?.mask;
        let mut outcomes = vec![0; stride];
        for (point, outcome) in outcome_of_point.into_iter().enumerate() {
            outcomes[outcome] |= if mask.passes(point) { PASSES } else { FAILS };
        }
        let slice = Self { cut, histogram, dimensions, outcomes };
        slice.check()?;
        Ok(slice)
    }

    /// Each dimension with its place in one of the outcomes.
    fn places(&self, mut outcome: usize) -> impl Iterator<Item = (Option<usize>, usize)> {
        self.dimensions.iter().map(move |dimension| {
            let place = outcome % dimension.places;
            outcome /= dimension.places;
            (dimension.axis, place)
        })
    }

    /// A flow bin may be split as long as it is empty, which [`Self::keeps`] sees to.
    fn check(&self) -> Result<()> {
        let is_bin = |(axis, place): (Option<usize>, usize)| {
            axis.is_none_or(|axis| (1..=self.histogram.axes[axis].bins.count()).contains(&place))
        };
        for outcome in 0..self.outcomes.len() {
            if self.outcomes[outcome] == PASSES | FAILS && self.places(outcome).all(is_bin) {
                return Err(self.split(outcome));
            }
        }
        let is_on_bins = self.dimensions.iter().all(|dimension| dimension.axis.is_some()) && self.cuts_bins();
        ensure!(
            !is_on_bins || self.outcomes.iter().any(|outcome| outcome & PASSES != 0),
            "the cut `{}` keeps no bin. Choose bins by their edges, as in `2 <= x < 3`",
            self.cut
        );
        Ok(())
    }

    fn split(&self, outcome: usize) -> anyhow::Error {
        let describe = |(axis, place): (Option<usize>, usize)| {
            let axis = &self.histogram.axes[axis?];
            let [low, high] = spans(axis)[place].map(|edge| short_number(edge, 6));
            Some(match place {
                0 => format!("`{}` below {high}", axis.name),
                _ if place > axis.bins.count() => format!("`{}` above {low}", axis.name),
                _ => format!("`{}` from {low} to {high}", axis.name),
            })
        };
        let bin = Vec::from_iter(self.places(outcome).filter_map(describe)).join(" and ");
        anyhow::anyhow!("the cut `{}` splits the bin with {bin}. A histogram can be cut only at its edges", self.cut)
    }

    /// Whether it keeps a cell that is filled.
    pub fn keeps(&self, group: usize, places: &[usize]) -> Result<bool> {
        let place = |dimension: &Dimension| dimension.axis.map_or(group, |axis| places[axis]);
        let outcome = self.dimensions.iter().rev().fold(0, |outcome, next| outcome * next.places + place(next));
        match self.outcomes[outcome] {
            both if both == PASSES | FAILS => Err(self.split(outcome)),
            only => Ok(only == PASSES),
        }
    }

    /// Clears the places of an axis, or with `None` the groups, of which it keeps nothing.
    pub fn narrow(&self, axis: Option<usize>, is_kept: &mut [bool]) {
        let Some(position) = self.dimensions.iter().position(|dimension| dimension.axis == axis) else { return };
        let stride: usize = self.dimensions[..position].iter().map(|dimension| dimension.places).product();
        let mut passes = vec![false; is_kept.len()];
        for (position, outcome) in self.outcomes.iter().enumerate() {
            passes[position / stride % is_kept.len()] |= outcome & PASSES != 0;
        }
        for (is_kept, passes) in is_kept.iter_mut().zip(passes) {
            *is_kept &= passes;
        }
    }

    pub fn cuts_bins(&self) -> bool {
        self.dimensions.iter().any(|dimension| dimension.axis.is_some())
    }
}
