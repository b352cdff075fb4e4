//! What lies outside a histogram's range: folding it in, and saying how much there is.

use cutflow_api::histogram::{Axis, Bins, Content, Count, Histogram, Outside, Storage};
use cutflow_figure::short_number;

use cutflow_api::prelude::*;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    /// They are in the underflow and the overflow, and the figure and the summary say how many.
    #[default]
    Keep,
    /// They are added to the first and the last bin.
    Fold,
    /// They are in the underflow and the overflow, and nothing says so.
    Quiet,
}

impl Flow {
    /// Says which values of `column` are in no bin, if any are. Only NaN is reported whatever the setting.
    pub fn left_out(self, column: &str, bins: &Bins, outside: Outside) -> Option<String> {
        let [low, high] = bins.range().map(|edge| short_number(edge, 6));
        let mut causes = Vec::new();
        if self == Self::Keep {
            causes.extend([(outside.below, format!("below {low}")), (outside.above, format!("above {high}"))]);
        }
        causes.push((outside.unknown, "NaN or missing".to_owned()));
        let total: u64 = causes.iter().map(|(count, _)| count).sum();
        let found = causes.iter().filter(|(count, _)| *count > 0).map(|(count, cause)| format!("{count} {cause}"));
        let found = found.collect::<Vec<_>>().join(", ");
        (total > 0).then(|| format!("`{column}` is in no bin for {total} of {} values: {found}", outside.of))
    }

    pub fn apply(self, histogram: &mut Histogram) -> Result<()> {
        if self != Self::Fold {
            return Ok(());
        }
        let content = histogram.content.name();
        ensure!(histogram.content == Content::Counts, "`{content}` does not add up, so its flow cannot be folded");
        let shape = histogram.emptied();
        let mut places = vec![0; shape.axes.len()];
        for group in &mut histogram.groups {
            let mut moved = Vec::new();
            for (cell, count) in group.cells.filled() {
                shape.places(cell, &mut places);
                for (place, axis) in places.iter_mut().zip(&shape.axes) {
                    *place = (*place).clamp(1, axis.bins.count());
                }
                moved.push((shape.cell(&places), count));
            }
            group.cells = stored_like(&group.cells, shape.cell_count(), moved);
        }
        Ok(())
    }
}

/// Cells that are dense if `model` is, however many they are. Repeats add up.
pub fn stored_like(model: &Storage, cell_count: u128, filled: Vec<(u128, Count)>) -> Storage {
    let Storage::Dense(_) = model else { return Storage::from_filled(cell_count, filled) };
    let mut counts = vec![Count::default(); cell_count as usize];
    for (cell, count) in filled {
        counts[cell as usize] += count;
    }
    Storage::Dense(counts)
}

/// How much of some histograms is out of sight. Negative contents count by their size, so that nothing cancels.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Unseen {
    below: f64,
    above: f64,
    /// Outside any of several axes.
    around: f64,
    all: f64,
}

impl Unseen {
    pub fn of(histogram: &Histogram, view: &[[Option<f64>; 2]]) -> Self {
        let mut unseen = Self::default();
        unseen.add(histogram, view);
        unseen
    }

    /// Adds a histogram's flow, and its bins that lie wholly past the ends of `view`, which has one for the first axes.
    pub fn add(&mut self, histogram: &Histogram, view: &[[Option<f64>; 2]]) {
        if histogram.content != Content::Counts {
            return;
        }
        let seen = |(position, axis): (usize, &Axis)| {
            let [low, high] = view.get(position).copied().unwrap_or_default();
            let edges = axis.bins.edges();
            let first = low.map_or(1, |low| edges.partition_point(|&edge| edge <= low).max(1));
            let last = high.map_or(usize::MAX, |high| edges.partition_point(|&edge| edge < high));
            first..=last.min(axis.bins.count())
        };
        let seen = Vec::from_iter(histogram.axes.iter().enumerate().map(seen));
        let mut places = vec![0; seen.len()];
        for (cell, count) in histogram.groups.iter().flat_map(|group| group.cells.filled()) {
            let size = if count.sum.is_finite() { count.sum.abs() } else { 0.0 };
            self.all += size;
            histogram.places(cell, &mut places);
            if seen.iter().zip(&places).all(|(seen, place)| seen.contains(place)) {
                continue;
            }
            match &seen[..] {
                [only] if places[0] < *only.start() => self.below += size,
                [_] => self.above += size,
                _ => self.around += size,
            }
        }
    }

    /// Adds rows that are drawn as a map.
    pub fn add_rows(&mut self, outside: usize, all: usize) {
        self.around += outside as f64;
        self.all += all as f64;
    }

    /// As in "3.1% below and 12% above the range".
    pub fn text(&self) -> Option<String> {
        let share = |size: f64| format!("{}%", short_number(100.0 * size / self.all, 2));
        if self.around > 0.0 {
            return Some(format!("{} outside the range", share(self.around + self.below + self.above)));
        }
        let sides = [(self.below, "below"), (self.above, "above")].into_iter().filter(|(size, _)| *size > 0.0);
        let sides = Vec::from_iter(sides.map(|(size, side)| format!("{} {side}", share(size))));
        (!sides.is_empty()).then(|| format!("{} the range", sides.join(" and ")))
    }
}
