//! Adds up the objects of several files, as `hadd` does.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use cutflow_histogram::{Axis, Bins, Histogram, Storage};
use rayon::prelude::*;

use super::Object;
use super::many_axes::kept_sparse;

/// A sparse histogram's new bins are sorted in once they are as many as the others, and so many more.
const MIN_UNSORTED_BINS: usize = 1 << 20;

/// A sum in the making. Each bin is summed in the order of the additions.
pub struct Total {
    /// If it is sparse, its bins after the first `sorted` are in any order, and may repeat.
    object: Object,
    sorted: usize,
}

impl Total {
    pub fn new(first: Object) -> Self {
        Self { object: first, sorted: 0 }
    }

    /// Bins add up, and a graph gains the other's points.
    pub fn add(&mut self, other: Object) -> Result<()> {
        self.object.add(other)?;
        self.sort_beyond(2 * self.sorted + MIN_UNSORTED_BINS);
        Ok(())
    }

    pub fn finish(mut self) -> Object {
        self.sort_beyond(0);
        self.object
    }

    fn sort_beyond(&mut self, limit: usize) {
        let Object::Histogram(histogram) = &mut self.object else { return };
        let cells = &mut histogram.groups[0].cells;
        if let Storage::Sparse(filled) = cells
            && filled.len() > limit
        {
            filled.par_sort_by_key(|(cell, _)| *cell);
            *cells = kept_sparse(std::mem::take(filled));
            self.sorted = cells.filled().count();
        }
    }
}

impl Object {
    fn add(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Histogram(ours), Self::Histogram(theirs)) => add(&mut [ours], &mut [theirs]),
            (Self::Profile(ours), Self::Profile(theirs)) => {
                ensure!(ours.errors == theirs.errors, "their errors are of different kinds");
                add(&mut [&mut ours.weights, &mut ours.values], &mut [theirs.weights, theirs.values])
            }
            (Self::Efficiency(ours), Self::Efficiency(theirs)) => {
                let is_alike = ours.statistic == theirs.statistic && ours.level == theirs.level;
                ensure!(is_alike, "their intervals are of different kinds");
                ours.is_weighted |= theirs.is_weighted;
                add(&mut [&mut ours.total, &mut ours.passed], &mut [theirs.total, theirs.passed])
            }
            (Self::Graph(ours), Self::Graph(theirs)) => {
                ensure!(ours.columns.len() == theirs.columns.len(), "their errors are of different kinds");
                for ((_, values), (_, more)) in ours.columns.iter_mut().zip(theirs.columns) {
                    values.extend(more);
                }
                Ok(())
            }
            (ours, theirs) => bail!("one is {} and the other {}", ours.kind(), theirs.kind()),
        }
    }

    /// Whether it was never filled.
    pub fn is_empty(&self) -> bool {
        let histogram = match self {
            Self::Histogram(histogram) => histogram,
            Self::Profile(profile) => &profile.weights,
            Self::Efficiency(efficiency) => &efficiency.total,
            Self::Graph(graph) => return graph.points() == 0,
        };
        histogram.groups[0].cells.filled().next().is_none()
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Histogram(_) => "a histogram",
            Self::Profile(_) => "a profile",
            Self::Efficiency(_) => "an efficiency",
            Self::Graph(_) => "a graph",
        }
    }
}

/// Adds each of an object's histograms to its like. The first has the labels that count.
///
/// A histogram that is filled by label has its bins in the order in which it met them, which differs between files.
/// So where labels differ, bins are matched by them.
fn add(ours: &mut [&mut Histogram], theirs: &mut [Histogram]) -> Result<()> {
    let counts = [ours[0].axes.len(), theirs[0].axes.len()];
    ensure!(counts[0] == counts[1], "one has {} axes and the other {}", counts[0], counts[1]);
    for index in 0..counts[0] {
        let labels = [ours[0].axes[index].labels.clone(), theirs[0].axes[index].labels.clone()];
        if labels[0] == labels[1] {
            continue;
        }
        let joint = Joint::of(&ours[0].axes[index], &labels)?;
        for histogram in ours.iter_mut() {
            joint.rearrange(histogram, index, &labels[0])?;
        }
        for histogram in theirs.iter_mut() {
            joint.rearrange(histogram, index, &labels[1])?;
        }
    }
    for (ours, theirs) in ours.iter_mut().zip(theirs) {
        ours.check_same_bins(theirs)?;
        let cell_count = ours.cell_count();
        let ours = &mut ours.groups[0];
        let theirs = &mut theirs.groups[0];
        ours.entries += theirs.entries;
        if let (Storage::Sparse(filled), Storage::Sparse(more)) = (&mut ours.cells, &mut theirs.cells) {
            filled.append(more);
        } else {
            ours.cells.add(&theirs.cells, cell_count);
        }
    }
    Ok(())
}

/// An axis with a bin for each label of two others.
struct Joint<'a> {
    axis: Axis,
    places: HashMap<&'a str, usize>,
}

impl<'a> Joint<'a> {
    fn of(first: &Axis, both: &'a [Vec<String>; 2]) -> Result<Self> {
        let mut labels = Vec::new();
        let mut places = HashMap::new();
        for own in both {
            let mut seen = HashSet::new();
            for label in own.iter().filter(|label| !label.is_empty()) {
                ensure!(seen.insert(label), "their labels on axis `{}` differ, and two bins are `{label}`", first.name);
                places.entry(label.as_str()).or_insert_with(|| {
                    labels.push(label.clone());
                    labels.len()
                });
            }
        }
        let bins = Bins::uniform(labels.len(), [0.0, labels.len() as f64]);
        Ok(Self { axis: Axis { bins, labels, ..first.clone() }, places })
    }

    /// Gives a histogram this axis in the place of one that has these labels.
    fn rearrange(&self, histogram: &mut Histogram, index: usize, labels: &[String]) -> Result<()> {
        let mut axes = histogram.axes.clone();
        let old = std::mem::replace(&mut axes[index], self.axis.clone());
        let group = histogram.only()?;
        let mut moved = Histogram::new(axes, Storage::Sparse(Vec::new()), group.entries)?;
        let mut places = vec![0; histogram.axes.len()];
        let mut filled = Vec::new();
        for (cell, count) in group.cells.filled() {
            histogram.places(cell, &mut places);
            places[index] = match places[index] {
                0 => 0,
                overflow if overflow > old.bins.count() => self.axis.bins.count() + 1,
                bin => match labels.get(bin - 1).and_then(|label| self.places.get(label.as_str())) {
                    Some(&place) => place,
                    None => bail!("their labels on axis `{}` differ, and bin {bin} of one has none", old.name),
                },
            };
            filled.push((moved.cell(&places), count));
        }
        moved.groups[0].cells = Storage::from_filled(moved.cell_count(), filled);
        histogram.axes = moved.axes;
        histogram.groups = moved.groups;
        Ok(())
    }
}
