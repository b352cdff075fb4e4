//! The prediction as a likelihood needs it: with plain names, no negative bins and no empty processes.

use cutflow_api::histogram::{Axis, Count};
use cutflow_api::prelude::*;
use cutflow_expr::unknown_name;
use indexmap::IndexMap;

use super::Stack;
use super::prediction::{Prediction, Process, Region, Systematic, sums};

/// A variation that empties a process keeps this share of it, since both programs take the logarithm of the factor.
const LEAST_SHARE: f64 = 1e-6;

pub struct Channel {
    pub name: String,
    pub axis: Axis,
    /// The data, or without any the sum of the processes.
    pub observed: Vec<Count>,
    pub processes: Vec<ChannelProcess>,
}

pub struct ChannelProcess {
    pub process: Process,
    pub is_signal: bool,
}

pub fn plan(stack: &Stack, plan: &mut Plan<'_>) {
    plan.require(!stack.signal.is_empty(), "", "a datacard or a workspace needs `signal`, the process to measure");
}

pub fn channels(stack: &Stack, task: &Task, out: &mut dyn Sink) -> Result<Vec<Channel>> {
    let prediction: Prediction = task.state()?;
    let simulated = Vec::from_iter(prediction.regions[0].processes.iter().map(|process| process.name.clone()));
    for name in &stack.signal {
        ensure!(simulated.contains(name), "in `signal`, {}", unknown_name("simulated process", name, &simulated));
    }
    let mut names = Names::default();
    let mut channels = Vec::new();
    for region in prediction.regions {
        channels.extend(channel(stack, region, &mut names, out)?);
    }
    let has_signal = channels.iter().flat_map(|channel| &channel.processes).any(|component| component.is_signal);
    ensure!(has_signal, "the signal has no events in any region");
    Ok(channels)
}

fn channel(stack: &Stack, mut region: Region, names: &mut Names, out: &mut dyn Sink) -> Result<Option<Channel>> {
    let name = if region.key.is_empty() { "all".to_owned() } else { region.name("_") };
    let mut empty = Vec::new();
    for process in &mut region.processes {
        let negative = clear_negative_bins(process);
        if negative > 0 {
            out.warn(format!(
                "in region `{name}`, {negative} negative bin(s) of `{}` are 0 in the model",
                process.name
            ));
        }
        if process.integral().sum == 0.0 {
            empty.push(process.name.clone());
        }
    }
    region.processes.retain(|process| !empty.contains(&process.name));
    if region.processes.is_empty() {
        out.warn(format!("region `{name}` has no simulated events, and is left out of the model"));
        return Ok(None);
    }
    if !empty.is_empty() {
        out.warn(format!("in region `{name}`, the model leaves out what has no events: {}", empty.join(", ")));
    }
    let total = region.total();
    let observed = region.data.map_or_else(|| total.nominal.clone(), |data| data.nominal);
    let unexpected =
        observed.iter().zip(&total.nominal).filter(|(data, total)| data.sum > 0.0 && total.sum == 0.0).count();
    if unexpected > 0 {
        out.warn(format!(
            "in region `{name}`, {unexpected} bin(s) have data and no simulation, which no fit can describe"
        ));
    }

    let mut processes = Vec::new();
    for process in region.processes {
        let mut systematics = IndexMap::new();
        for (name, systematic) in process.systematics {
            systematics.insert(names.plain("systematic", &name)?, systematic);
        }
        let is_signal = stack.signal.contains(&process.name);
        let name = names.plain("process", &process.name)?;
        processes.push(ChannelProcess { process: Process { name, nominal: process.nominal, systematics }, is_signal });
    }
    Ok(Some(Channel { name: names.plain("region", &name)?, axis: region.axis, observed, processes }))
}

/// Gives how many of the nominal bins were negative.
fn clear_negative_bins(process: &mut Process) -> usize {
    let mut negative = 0;
    for count in process.nominal.iter_mut().filter(|count| count.sum < 0.0) {
        count.sum = 0.0;
        negative += 1;
    }
    let nominal = sums(&process.nominal);
    for systematic in process.systematics.values_mut() {
        let Systematic::Shape(shifted) = systematic else { continue };
        for side in [&mut shifted.up, &mut shifted.down] {
            let is_empty = side.iter().all(|&sum| sum <= 0.0);
            for (sum, nominal) in side.iter_mut().zip(&nominal) {
                *sum = if is_empty { LEAST_SHARE * nominal } else { sum.max(0.0) };
            }
        }
    }
    negative
}

/// For each sort of thing and plain name, the name that it was made from.
#[derive(Default)]
struct Names(IndexMap<(&'static str, String), String>);

impl Names {
    /// In letters, digits and `_`, and with a letter first.
    fn plain(&mut self, what: &'static str, name: &str) -> Result<String> {
        let mut plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if !plain.starts_with(|first: char| first.is_ascii_alphabetic()) {
            plain = format!("{what}_{plain}");
        }
        let first = self.0.entry((what, plain.clone())).or_insert_with(|| name.to_owned());
        ensure!(first == name, "`{first}` and `{name}` would both be the {what} `{plain}` in the model. Rename one");
        Ok(plain)
    }
}
