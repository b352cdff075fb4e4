//! The value itself, and adding two of them.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::{Bins, Category, Count, Storage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub title: String,
    pub content: Content,
    /// The title of the axis that shows the contents.
    pub content_title: String,
    /// The names of the axes of categories.
    pub by: Vec<String>,
    /// There is at least one.
    pub axes: Vec<Axis>,
    /// One for each combination of categories that occurs, and so just one if there are none.
    pub groups: Vec<Group>,
}

/// What a histogram's cells hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// Sums of weights, which add up.
    Counts,
    /// Numbers with their variances that do not add up, such as an `efficiency` or a `mean`, with that name.
    Values(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// What expressions call it.
    pub name: String,
    pub title: String,
    pub unit: Option<String>,
    pub bins: Bins,
    /// One for each bin, or none.
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// Its category on each of [`Histogram::by`].
    pub key: Vec<Category>,
    /// How often it was filled, whatever the weights.
    pub entries: f64,
    pub cells: Storage,
}

impl Content {
    /// The name of the column that holds it.
    pub fn name(&self) -> &str {
        match self {
            Self::Counts => "count",
            Self::Values(name) => name,
        }
    }
}

impl Axis {
    pub fn new(name: impl Into<String>, bins: Bins) -> Self {
        Self { name: name.into(), title: String::new(), unit: None, bins, labels: Vec::new() }
    }

    /// The number of its bins with their flow.
    pub fn places(&self) -> usize {
        self.bins.count() + 2
    }

    fn check(&self) -> Result<()> {
        let Self { name, bins, labels, .. } = self;
        let rise = bins.edges().len() > 1 && bins.edges().is_sorted_by(|a, b| a < b);
        ensure!(rise, "the edges of axis `{name}` do not rise");
        ensure!(labels.is_empty() || labels.len() == bins.count(), "axis `{name}` has not one label for each bin");
        Ok(())
    }
}

impl Histogram {
    /// Counts, with no categories.
    pub fn new(axes: Vec<Axis>, cells: Storage, entries: f64) -> Result<Self> {
        ensure!(!axes.is_empty(), "a histogram has at least one axis");
        let mut cell_count = 1u128;
        for axis in &axes {
            axis.check()?;
            cell_count = cell_count.checked_mul(axis.places() as u128).context("a histogram has 2^128 bins at most")?;
        }
        ensure!(cells.fits(cell_count), "the histogram's contents do not fit its {cell_count} bins");
        Ok(Self { groups: vec![Group { key: Vec::new(), entries, cells }], ..Self::empty(Vec::new(), axes) })
    }

    /// Counts, with no groups yet.
    pub fn empty(by: Vec<String>, axes: Vec<Axis>) -> Self {
        Self {
            title: String::new(),
            content: Content::Counts,
            content_title: String::new(),
            by,
            axes,
            groups: Vec::new(),
        }
    }

    /// Gives a copy with no groups.
    pub fn emptied(&self) -> Self {
        Self {
            title: self.title.clone(),
            content: self.content.clone(),
            content_title: self.content_title.clone(),
            ..Self::empty(self.by.clone(), self.axes.clone())
        }
    }

    /// The number of cells in a group, with the flow.
    pub fn cell_count(&self) -> u128 {
        self.axes.iter().map(|axis| axis.places() as u128).product()
    }

    /// The number of the cell that has these places on the axes.
    pub fn cell(&self, places: &[usize]) -> u128 {
        self.axes.iter().zip(places).rev().fold(0, |cell, (axis, &place)| cell * axis.places() as u128 + place as u128)
    }

    /// The inverse of [`Self::cell`].
    pub fn places(&self, mut cell: u128, places: &mut [usize]) {
        for (place, axis) in places.iter_mut().zip(&self.axes) {
            let length = axis.places() as u128;
            *place = (cell % length) as usize;
            cell /= length;
        }
    }

    /// Whether these places are a bin, and no flow.
    pub fn is_inside(&self, places: &[usize]) -> bool {
        self.axes.iter().zip(places).all(|(axis, place)| (1..=axis.bins.count()).contains(place))
    }

    /// The cells that are no flow, in the order of a table's rows: the last axis runs fastest. It is for dense storage.
    pub fn inner_cells(&self) -> Vec<usize> {
        let mut cells = vec![0];
        let mut stride = 1;
        for axis in &self.axes {
            let mut finer = Vec::with_capacity(cells.len() * axis.bins.count());
            for start in cells {
                finer.extend((1..=axis.bins.count()).map(|place| start + place * stride));
            }
            cells = finer;
            stride *= axis.places();
        }
        cells
    }

    /// A group's contents at [`Self::inner_cells`].
    pub fn inside(&self, group: &Group) -> Result<Vec<Count>> {
        let counts = group.cells.dense(self.cell_count())?;
        Ok(self.inner_cells().into_iter().map(|cell| counts[cell]).collect())
    }

    /// The sum of a group's flow cells.
    pub fn outside(&self, group: &Group) -> Count {
        let mut total = Count::default();
        let mut places = vec![0; self.axes.len()];
        for (cell, count) in group.cells.filled() {
            self.places(cell, &mut places);
            if !self.is_inside(&places) {
                total += count;
            }
        }
        total
    }

    /// The group of a histogram that has no other.
    pub fn only(&self) -> Result<&Group> {
        match &self.groups[..] {
            [only] => Ok(only),
            groups => bail!(
                "it holds {} histograms, one for each `{}`, where one is wanted. Choose or add them up with a \
                 `histogram` stage",
                groups.len(),
                self.by.join("` and `")
            ),
        }
    }

    /// Fails with the difference unless both have the same bins.
    pub fn check_same_bins(&self, other: &Self) -> Result<()> {
        let ours = self.axes.len();
        let theirs = other.axes.len();
        ensure!(ours == theirs, "one histogram has {ours} axes and another has {theirs}");
        for (ours, theirs) in self.axes.iter().zip(&other.axes) {
            let name = &ours.name;
            ensure!(
                ours.bins.matches(&theirs.bins),
                "the histograms have different bins on axis `{name}`: {}, and {}",
                ours.bins,
                theirs.bins
            );
            if let Some((ours, theirs)) = ours.labels.iter().zip(&theirs.labels).find(|(ours, theirs)| ours != theirs) {
                bail!("a bin of axis `{name}` is labelled `{ours}` in one histogram and `{theirs}` in another");
            }
        }
        Ok(())
    }

    /// Adds another with the same bins. Groups are matched by their keys, and new ones come last.
    pub fn add(&mut self, other: &Self) -> Result<()> {
        self.check_same_bins(other)?;
        ensure!(self.by == other.by, "the histograms have different categories: {:?} and {:?}", self.by, other.by);
        let ours = self.content.name();
        let theirs = other.content.name();
        ensure!(self.content == other.content, "one histogram holds `{ours}` and another holds `{theirs}`");
        self.add_groups(other.groups.iter().cloned())
    }

    /// As [`Self::add`], for groups that fit its axes.
    pub fn add_groups(&mut self, groups: impl IntoIterator<Item = Group>) -> Result<()> {
        let cell_count = self.cell_count();
        let mut positions: HashMap<Vec<Category>, usize> =
            self.groups.iter().map(|group| group.key.clone()).zip(0..).collect();
        for group in groups {
            let position = *positions.entry(group.key.clone()).or_insert(self.groups.len());
            let Some(sum) = self.groups.get_mut(position) else {
                self.groups.push(group);
                continue;
            };
            if let Content::Values(name) = &self.content {
                bail!("the `{name}` of several histograms does not add up. Add up the counts that it is made from");
            }
            sum.entries += group.entries;
            sum.cells.add(&group.cells, cell_count);
        }
        Ok(())
    }

    /// Adds up the groups that differ only on these axes of categories, which it then lacks.
    pub fn sum_over(&self, names: &[&str]) -> Result<Self> {
        let kept: Vec<usize> = (0..self.by.len()).filter(|&axis| !names.contains(&self.by[axis].as_str())).collect();
        let mut sum = Self { by: kept.iter().map(|&axis| self.by[axis].clone()).collect(), ..self.emptied() };
        let shortened = |group: &Group| Group {
            key: kept.iter().map(|&axis| group.key[axis].clone()).collect(),
            entries: group.entries,
            cells: group.cells.clone(),
        };
        sum.add_groups(self.groups.iter().map(shortened))?;
        if sum.by.is_empty() && sum.groups.is_empty() {
            let cells = Storage::from_filled(sum.cell_count(), Vec::new());
            sum.groups.push(Group { key: Vec::new(), entries: 0.0, cells });
        }
        Ok(sum)
    }

    pub fn scale(&mut self, factor: f64) {
        for group in &mut self.groups {
            group.cells.scale(factor);
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a histogram is plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(postcard::from_bytes(bytes)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_by_one(filled: &[([usize; 2], f64)]) -> Histogram {
        let axes = vec![Axis::new("x", Bins::uniform(2, [0.0, 2.0])), Axis::new("y", Bins::uniform(1, [0.0, 1.0]))];
        let cells = filled.iter().map(|&([x, y], rows)| ((x + 4 * y) as u128, Count::of_rows(rows))).collect();
        Histogram::new(axes, Storage::from_filled(12, cells), 0.0).unwrap()
    }

    #[test]
    fn a_sum_keeps_its_flow() {
        let mut sum = two_by_one(&[([1, 1], 1.0), ([3, 1], 2.0)]);
        sum.add(&two_by_one(&[([1, 1], 4.0), ([2, 1], 8.0), ([1, 0], 16.0)])).unwrap();
        let group = sum.only().unwrap();
        assert_eq!(sum.inside(group).unwrap(), [5.0, 8.0].map(Count::of_rows));
        assert_eq!(sum.outside(group), Count::of_rows(18.0));
        assert_eq!(sum.cell(&[3, 1]), 7);
    }

    #[test]
    fn other_bins_and_ratios_are_not_added() {
        let mut ratio = Histogram { content: Content::Values("ratio".to_owned()), ..two_by_one(&[]) };
        assert!(ratio.add(&ratio.clone()).unwrap_err().to_string().contains("does not add up"));
        let mut wider = two_by_one(&[]);
        wider.axes[0].bins = Bins::uniform(2, [0.0, 4.0]);
        let error = two_by_one(&[]).add(&wider).unwrap_err().to_string();
        assert!(error.ends_with("axis `x`: 2 bins from 0 to 2, and 2 bins from 0 to 4"), "{error}");
    }
}
