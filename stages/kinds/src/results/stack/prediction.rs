//! What is expected and observed in each region: the state from which every output is made.

use cutflow_api::histogram::{Axis, Category, Count, Histogram};
use cutflow_api::prelude::*;
use cutflow_expr::unknown_name;
use indexmap::{IndexMap, IndexSet};

use super::Stack;
use super::samples::{NOMINAL, Samples, add_to};
use super::variations::{Shifted, family_of, sources};
use crate::shared::patterns::matches;

/// What the tables call the sum of the processes.
pub const TOTAL: &str = "total";

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    /// The categories that tell the regions apart.
    pub categories: Vec<String>,
    pub regions: Vec<Region>,
}

#[derive(Serialize, Deserialize)]
pub struct Region {
    pub key: Vec<Category>,
    pub axis: Axis,
    pub data: Option<Process>,
    /// Every region has the same ones.
    pub processes: Vec<Process>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Process {
    pub name: String,
    pub nominal: Vec<Count>,
    /// The uncertainties that change this process.
    pub systematics: IndexMap<String, Systematic>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Systematic {
    /// The factor at one standard deviation up. Down, it divides.
    Rate(f64),
    Shape(Shifted),
}

/// How far something may lie to either side. Neither is negative.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    pub up: f64,
    pub down: f64,
}

impl Spread {
    /// Adds in quadrature an uncertainty whose two sides change the value by so much.
    pub fn add(&mut self, [one, other]: [f64; 2]) {
        self.up = libm::hypot(self.up, one.max(other).max(0.0));
        self.down = libm::hypot(self.down, one.min(other).min(0.0));
    }
}

pub fn sums(counts: &[Count]) -> Vec<f64> {
    counts.iter().map(|count| count.sum).collect()
}

impl Prediction {
    pub fn of(stack: &Stack, histograms: &[Histogram]) -> Result<Self> {
        let roles = stack.roles(&histograms.first().context("there are no histograms to stack")?.by);
        let samples = Samples::of(histograms, &roles)?;
        let names = samples.processes.keys().map(String::as_str);
        let (observed, simulated): (Vec<&str>, Vec<&str>) = names.partition(|name| stack.is_data(name));
        let variations: IndexSet<&str> = simulated.iter().flat_map(|name| samples.variations(name)).collect();
        let variations = Vec::from_iter(variations);
        check_names(stack, &samples, &simulated, &variations)?;
        let sources = sources(&variations, &stack.families)?;
        if let Some(name) = stack.rates.keys().find(|name| sources.contains_key(name.as_str())) {
            bail!("`{name}` is both a variation and one of `rates`. Rename one");
        }

        let mut regions = Vec::new();
        for key in samples.regions.keys() {
            let mut region =
                Region { key: key.clone(), axis: samples.axis(key).clone(), data: None, processes: Vec::new() };
            for name in &observed {
                let counts = samples.sum(key, name, NOMINAL);
                match &mut region.data {
                    Some(data) => add_to(&mut data.nominal, &counts),
                    None => region.data = Some(Process::new(if observed.len() == 1 { name } else { "data" }, counts)),
                }
            }
            for name in &simulated {
                let mut process = Process::new(name, samples.sum(key, name, NOMINAL));
                let nominal = sums(&process.nominal);
                for (systematic, source) in &sources {
                    let shifted = source.shifted(&nominal, |variation| sums(&samples.sum(key, name, variation)));
                    if shifted.up != nominal || shifted.down != nominal {
                        process.systematics.insert(systematic.to_string(), Systematic::Shape(shifted));
                    }
                }
                for (systematic, factors) in &stack.rates {
                    let by_pattern =
                        || factors.iter().find(|(pattern, _)| matches(pattern, name)).map(|(_, factor)| factor);
                    if let Some(&factor) = factors.get(*name).or_else(by_pattern).filter(|&&factor| factor != 1.0) {
                        process.systematics.insert(systematic.clone(), Systematic::Rate(factor));
                    }
                }
                region.processes.push(process);
            }
            regions.push(region);
        }
        Ok(Self { categories: roles.region, regions })
    }
}

fn check_names(stack: &Stack, samples: &Samples<'_>, simulated: &[&str], variations: &[&str]) -> Result<()> {
    for name in stack.data.iter().flatten() {
        let known = samples.processes.keys();
        ensure!(samples.processes.contains_key(name), "in `data`, {}", unknown_name("process", name, known));
    }
    ensure!(!simulated.is_empty(), "every process is data, so there is nothing to stack");
    ensure!(!simulated.contains(&TOTAL), "a process is called `{TOTAL}`, as their sum is. Rename it");
    for (process, own) in &samples.processes {
        let has_nominal = own.values().all(|variations| variations.contains(NOMINAL));
        ensure!(has_nominal, "a sample of process `{process}` has no variation called `{NOMINAL}`");
    }
    for (rate, factors) in &stack.rates {
        for pattern in factors.keys() {
            let is_used = simulated.iter().any(|name| matches(pattern, name));
            ensure!(is_used, "in `rates.{rate}`, {}", unknown_name("simulated process", pattern, simulated));
        }
    }
    let families: IndexSet<&str> = variations.iter().filter_map(|variation| family_of(variation)).collect();
    for name in stack.families.keys() {
        ensure!(families.contains(name.as_str()), "in `families`, {}", unknown_name("family", name, &families));
    }
    Ok(())
}

impl Process {
    fn new(name: &str, nominal: Vec<Count>) -> Self {
        Self { name: name.to_owned(), nominal, systematics: IndexMap::new() }
    }

    /// The sum of its bins.
    pub fn integral(&self) -> Count {
        self.nominal.iter().copied().sum()
    }

    /// How much each uncertainty changes each bin.
    pub fn changes(&self) -> impl Iterator<Item = (&str, Shifted)> {
        let change = |systematic: &Systematic| {
            let nominal = || self.nominal.iter().map(|count| count.sum);
            let scaled = |factor: f64| nominal().map(|sum| sum * (factor - 1.0)).collect();
            let moved = |varied: &[f64]| varied.iter().zip(nominal()).map(|(varied, sum)| varied - sum).collect();
            match systematic {
                Systematic::Rate(factor) => Shifted { up: scaled(*factor), down: scaled(1.0 / factor) },
                Systematic::Shape(shifted) => Shifted { up: moved(&shifted.up), down: moved(&shifted.down) },
            }
        };
        self.systematics.iter().map(move |(name, systematic)| (name.as_str(), change(systematic)))
    }

    /// Each bin's uncertainty, statistical and systematic.
    pub fn band(&self) -> Vec<Spread> {
        let statistical = |count: &Count| Spread { up: count.error(), down: count.error() };
        let mut band = Vec::from_iter(self.nominal.iter().map(statistical));
        for (_, change) in self.changes() {
            for (bin, spread) in band.iter_mut().enumerate() {
                spread.add([change.up[bin], change.down[bin]]);
            }
        }
        band
    }
}

impl Region {
    /// Its categories' values.
    pub fn name(&self, separator: &str) -> String {
        Vec::from_iter(self.key.iter().map(Category::to_string)).join(separator)
    }

    /// The sum of the processes, which each uncertainty moves together.
    pub fn total(&self) -> Process {
        self.total_of(self.processes.iter())
    }

    /// As [`Self::total`], for some of the processes.
    pub fn total_of<'a>(&self, processes: impl Iterator<Item = &'a Process> + Clone) -> Process {
        let mut total = Process::new(TOTAL, vec![Count::default(); self.axis.bins.count()]);
        for process in processes.clone() {
            add_to(&mut total.nominal, &process.nominal);
        }
        let unchanged = Shifted { up: sums(&total.nominal), down: sums(&total.nominal) };
        let mut shifts: IndexMap<&str, Shifted> = IndexMap::new();
        for (name, change) in processes.flat_map(Process::changes) {
            let shifted = shifts.entry(name).or_insert_with(|| unchanged.clone());
            for bin in 0..total.nominal.len() {
                shifted.up[bin] += change.up[bin];
                shifted.down[bin] += change.down[bin];
            }
        }
        total.systematics =
            shifts.into_iter().map(|(name, shifted)| (name.to_owned(), Systematic::Shape(shifted))).collect();
        total
    }
}
