//! The workspace of pyhf, which is HistFactory's model in JSON.

use cutflow_api::prelude::*;
use serde_json::{Value, json};

use super::Stack;
use super::prediction::{Systematic, sums};
use super::statistical::{self, Channel, ChannelProcess};

/// The signal strength.
const POI: &str = "mu";

pub fn plan(stack: &Stack, plan: &mut Plan<'_>) {
    statistical::plan(stack, plan);
    plan.output("workspace", Shape::File("json".to_owned()));
}

pub fn write(stack: &Stack, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let mut channels = Vec::new();
    let mut observations = Vec::new();
    for channel in statistical::channels(stack, task, out)? {
        let samples =
            channel.processes.iter().map(|component| sample(&channel, component)).collect::<Result<Vec<_>>>()?;
        channels.push(json!({"name": channel.name, "samples": samples}));
        observations.push(json!({"name": channel.name, "data": sums(&channel.observed)}));
    }
    let workspace = json!({
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "measurement", "config": {"poi": POI, "parameters": []}}],
        "version": "1.0.0",
    });
    out.blob("workspace", format!("{workspace:#}\n").into_bytes())
}

fn sample(channel: &Channel, ChannelProcess { process, is_signal }: &ChannelProcess) -> Result<Value> {
    let modifier = |name: &str, kind: &str, data: Value| json!({"name": name, "type": kind, "data": data});
    let errors = Vec::from_iter(process.nominal.iter().map(|count| count.error()));
    let mut modifiers = vec![modifier(&format!("staterror_{}", channel.name), "staterror", json!(errors))];
    if *is_signal {
        modifiers.push(modifier(POI, "normfactor", Value::Null));
    }
    for (name, systematic) in &process.systematics {
        ensure!(name != POI, "an uncertainty is called `{POI}`, as the signal strength is. Rename it");
        match systematic {
            Systematic::Rate(factor) => {
                modifiers.push(modifier(name, "normsys", json!({"hi": factor, "lo": 1.0 / factor})))
            }
            // The change in the yield is apart from that in the shape, so that no pull makes a yield negative.
            Systematic::Shape(shifted) => {
                let [high, low] =
                    [&shifted.up, &shifted.down].map(|side| side.iter().sum::<f64>() / process.integral().sum);
                let shape = |side: &[f64], factor: f64| Vec::from_iter(side.iter().map(|sum| sum / factor));
                let shapes = json!({"hi_data": shape(&shifted.up, high), "lo_data": shape(&shifted.down, low)});
                modifiers.push(modifier(name, "normsys", json!({"hi": high, "lo": low})));
                modifiers.push(modifier(name, "histosys", shapes));
            }
        }
    }
    Ok(json!({"name": process.name, "data": sums(&process.nominal), "modifiers": modifiers}))
}
