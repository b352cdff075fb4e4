//! Sorts the input's histograms by region, process, sample and variation.

use cutflow_api::histogram::{Axis, Category, Count, Histogram};
use cutflow_api::prelude::*;
use indexmap::{IndexMap, IndexSet};

use super::{Roles, VARIATION};

pub const NOMINAL: &str = "nominal";

type Key = Vec<Category>;

#[derive(Default)]
pub struct Samples<'a> {
    pub regions: IndexMap<Key, &'a Histogram>,
    /// For each process, its samples, and the variations that each has in any region.
    pub processes: IndexMap<String, IndexMap<Key, IndexSet<String>>>,
    /// Each with all its categories, for messages.
    contents: IndexMap<Place, (&'a Key, Vec<Count>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Place {
    region: Key,
    process: String,
    sample: Key,
    variation: String,
}

impl<'a> Samples<'a> {
    pub fn of(histograms: &'a [Histogram], roles: &Roles) -> Result<Self> {
        let mut samples = Self::default();
        for histogram in histograms {
            for group in &histogram.groups {
                let category = |name: &str| Some(&group.key[histogram.by.iter().position(|known| known == name)?]);
                let key = |names: &[String]| Key::from_iter(names.iter().filter_map(|name| category(name)).cloned());
                let process = category(&roles.process).filter(|process| **process != Category::Null);
                let variation = category(VARIATION).filter(|variation| **variation != Category::Null);
                let place = Place {
                    region: key(&roles.region),
                    process: process.with_context(|| format!("a sample has no `{}`", roles.process))?.to_string(),
                    sample: key(&roles.sum),
                    variation: variation.map_or(NOMINAL.to_owned(), Category::to_string),
                };
                samples.add(place, histogram, &group.key, histogram.inside(group)?)?;
            }
        }
        ensure!(!samples.contents.is_empty(), "there are no histograms to stack");
        Ok(samples)
    }

    fn add(&mut self, place: Place, histogram: &'a Histogram, key: &'a Key, counts: Vec<Count>) -> Result<()> {
        if let Some((earlier, _)) = self.contents.get(&place) {
            let differs = (0..key.len()).find(|&position| earlier[position] != key[position]);
            let name = &histogram.by[differs.context("the input has one histogram twice, with different axes")?];
            bail!(
                "process `{}` has several histograms in one region, which differ in `{name}`. Name that in `region` to \
                 keep them apart, or in `sum` to add them up",
                place.process
            );
        }
        let first = *self.regions.entry(place.region.clone()).or_insert(histogram);
        first.check_same_bins(histogram).context("in one region")?;
        let [ours, theirs] = [first, histogram].map(|histogram| &histogram.axes[0].name);
        ensure!(ours == theirs, "one region has histograms of both `{ours}` and `{theirs}`");
        let samples = self.processes.entry(place.process.clone()).or_default();
        samples.entry(place.sample.clone()).or_default().insert(place.variation.clone());
        self.contents.insert(place, (key, counts));
        Ok(())
    }

    pub fn axis(&self, region: &Key) -> &Axis {
        &self.regions[region].axes[0]
    }

    /// The variations that any sample of a process has, without `nominal`.
    pub fn variations(&self, process: &str) -> IndexSet<&str> {
        self.processes[process].values().flatten().map(String::as_str).filter(|name| *name != NOMINAL).collect()
    }

    /// The sum of a process's samples. One that has the variation only in other regions has no events in this one.
    pub fn sum(&self, region: &Key, process: &str, variation: &str) -> Vec<Count> {
        let mut sums = vec![Count::default(); self.axis(region).bins.count()];
        for (sample, variations) in &self.processes[process] {
            let place = Place {
                region: region.clone(),
                process: process.to_owned(),
                sample: sample.clone(),
                variation: if variations.contains(variation) { variation } else { NOMINAL }.to_owned(),
            };
            if let Some((_, counts)) = self.contents.get(&place) {
                add_to(&mut sums, counts);
            }
        }
        sums
    }
}

pub fn add_to(sums: &mut [Count], counts: &[Count]) {
    for (sum, &count) in sums.iter_mut().zip(counts) {
        *sum += count;
    }
}
