//! Adds, subtracts, multiplies and divides two histograms bin by bin, taking their errors for independent.

use cutflow_api::histogram::{Category, Content, Count, Histogram, Layout, Storage};
use foldhash::HashMap;

use super::flow::stored_like;
use cutflow_api::prelude::*;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    Plus,
    Minus,
    Times,
    Over,
}

/// For each group of `ours`, the group of `theirs` with the same categories. `theirs` may have fewer axes of them.
pub fn matching_groups(ours: &Histogram, theirs: &Histogram) -> Result<Vec<Option<usize>>> {
    let position = |name: &String| {
        ours.by.iter().position(|own| own == name).with_context(|| format!("only one histogram is divided by `{name}`"))
    };
    let positions = theirs.by.iter().map(position).collect::<Result<Vec<_>>>()?;
    let numbers: HashMap<&[Category], usize> = theirs.groups.iter().map(|group| &group.key[..]).zip(0..).collect();
    let shared_key = |key: &[Category]| Vec::from_iter(positions.iter().map(|&position| key[position].clone()));
    Ok(ours.groups.iter().map(|group| numbers.get(&shared_key(&group.key)[..]).copied()).collect())
}

/// As in "sample = tt, charge = 1".
pub fn describe_group(histogram: &Histogram, group: usize) -> String {
    let parts = histogram.by.iter().zip(&histogram.groups[group].key).map(|(name, value)| format!("{name} = {value}"));
    Vec::from_iter(parts).join(", ")
}

/// Checks that two inputs can be combined bin by bin. `theirs` is the input called `input`.
pub fn plan_match(plan: &mut Plan<'_>, ours: &Layout, theirs: &Layout, input: &str) {
    let names = |layout: &Layout| Vec::from_iter(layout.axes.iter().map(|axis| axis.name.clone()));
    let own_names = names(ours);
    let their_names = names(theirs);
    let is_swapped = own_names != their_names && own_names.iter().all(|name| their_names.contains(name));
    if own_names.len() != their_names.len() || is_swapped {
        let ours = own_names.join(", ");
        let theirs = their_names.join(", ");
        plan.mistake("", format_args!("input `{input}` has the axes [{theirs}], and must have the same as [{ours}]"));
    }
    for field in theirs.by.iter().filter(|field| ours.by.iter().all(|own| own.name != field.name)) {
        let name = &field.name;
        plan.mistake("", format_args!("input `{input}` has a histogram for each `{name}`, so `by` must name that too"));
    }
}

impl Operation {
    /// In the order in which they are applied.
    pub const ALL: [Self; 4] = [Self::Plus, Self::Minus, Self::Times, Self::Over];

    pub fn input(self) -> &'static str {
        match self {
            Self::Plus => "plus",
            Self::Minus => "minus",
            Self::Times => "times",
            Self::Over => "over",
        }
    }

    /// Counts over counts are a ratio. Counts over an efficiency are still counts.
    pub fn content(self, ours: &Content, theirs: &Content) -> Content {
        let is_ratio = self == Self::Over && (*theirs == Content::Counts || ours == theirs);
        if is_ratio { Content::Values("ratio".to_owned()) } else { ours.clone() }
    }

    fn of(self, a: Count, b: Count) -> Count {
        match self {
            Self::Plus => Count { sum: a.sum + b.sum, squares: a.squares + b.squares },
            Self::Minus => Count { sum: a.sum - b.sum, squares: a.squares + b.squares },
            Self::Times => Count { sum: a.sum * b.sum, squares: a.squares * b.sum * b.sum + b.squares * a.sum * a.sum },
            Self::Over => ratio(a, b),
        }
    }

    /// `adds_up` says whether the result stands for counts, whose empty bins then stay empty.
    pub fn apply(self, ours: &mut Histogram, theirs: &Histogram, adds_up: bool, out: &mut dyn Sink) -> Result<()> {
        ours.check_same_bins(theirs)?;
        let shape = ours.emptied();
        let matches = matching_groups(ours, theirs)?;
        let is_sum = matches!(self, Self::Plus | Self::Minus);
        if let Some(lone) = (0..theirs.groups.len()).find(|group| is_sum && !matches.contains(&Some(*group))) {
            bail!("it has a histogram for {}, and `table` has none", describe_group(theirs, lone));
        }
        let mut places = vec![0; shape.axes.len()];
        let mut undefined = 0;
        for (position, found) in matches.into_iter().enumerate() {
            let other = match found {
                Some(found) => &theirs.groups[found].cells,
                None if is_sum => continue,
                None => bail!("it has no histogram for {}", describe_group(ours, position)),
            };
            let own = &mut ours.groups[position].cells;
            let mut results = Vec::new();
            for cell in cells_to_combine(own, other) {
                let count = own.get(cell);
                let is_empty = count == Count::default();
                let result = self.of(count, other.get(cell));
                shape.places(cell, &mut places);
                if result.sum.is_nan() && ((is_empty && adds_up) || !shape.is_inside(&places)) {
                    continue;
                }
                undefined += usize::from(result.sum.is_nan() && !is_empty && !count.sum.is_nan());
                results.push((cell, result));
            }
            *own = stored_like(own, shape.cell_count(), results);
        }
        if undefined > 0 {
            let input = self.input();
            out.warn(format!("{undefined} filled bin(s) have no value, since `{input}` is 0 or missing there"));
        }
        Ok(())
    }
}

/// Divides two independent numbers and propagates their variances. The result is NaN where the divisor is 0.
pub fn ratio(a: Count, b: Count) -> Count {
    if b.sum == 0.0 {
        return Count { sum: f64::NAN, squares: f64::NAN };
    }
    let sum = a.sum / b.sum;
    Count { sum, squares: (a.squares + sum * sum * b.squares) / (b.sum * b.sum) }
}

/// All the cells of a dense histogram, and of a sparse one those that either has filled.
fn cells_to_combine(ours: &Storage, theirs: &Storage) -> Vec<u128> {
    if let Storage::Dense(counts) = ours {
        return (0..counts.len() as u128).collect();
    }
    let mut cells = Vec::from_iter(ours.filled().chain(theirs.filled()).map(|(cell, _)| cell));
    cells.sort_unstable();
    cells.dedup();
    cells
}
