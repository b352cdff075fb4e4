//! The datacard of CMS's Combine, and the ROOT file of its histograms.

use cutflow_api::histogram::{Count, Histogram, Storage};
use cutflow_api::prelude::*;
use indexmap::{IndexMap, IndexSet};

use super::Stack;
use super::prediction::Systematic;
use super::statistical::{self, Channel, ChannelProcess};

const OBSERVED: &str = "data_obs";

pub fn plan(stack: &Stack, plan: &mut Plan<'_>) {
    statistical::plan(stack, plan);
    let is_one_word = |name: &String| !name.is_empty() && !name.contains(char::is_whitespace);
    plan.require(stack.shapes_file.as_ref().is_none_or(is_one_word), "shapes_file", "a datacard takes no spaces in it");
    plan.output("datacard", Shape::File("txt".to_owned()));
    plan.output("shapes", Shape::File("root".to_owned()));
}

pub fn write(stack: &Stack, task: &Task, out: &mut dyn Sink) -> Result<()> {
    let channels = statistical::channels(stack, task, out)?;
    out.blob("datacard", datacard(&channels, stack.shapes_file.as_deref().unwrap_or("shapes.root")).into_bytes())?;
    out.blob("shapes", shapes(&channels)?)
}

fn shapes(channels: &[Channel]) -> Result<Vec<u8>> {
    let mut objects = IndexMap::new();
    for channel in channels {
        let mut add = |name: &str, counts: &[Count]| {
            let cells = [&[Count::default()], counts, &[Count::default()]].concat();
            let entries = counts.iter().map(|count| count.sum).sum();
            let histogram = Histogram::new(vec![channel.axis.clone()], Storage::Dense(cells), entries)?;
            let is_new = objects.insert(format!("{}/{name}", channel.name), histogram).is_none();
            ensure!(is_new, "two histograms of the datacard would be called `{name}`. Rename a process");
            Ok(())
        };
        add(OBSERVED, &channel.observed)?;
        for ChannelProcess { process, .. } in &channel.processes {
            add(&process.name, &process.nominal)?;
            for (name, systematic) in &process.systematics {
                let Systematic::Shape(shifted) = systematic else { continue };
                for (side, sums) in [("Up", &shifted.up), ("Down", &shifted.down)] {
                    // Combine takes the statistical errors from the nominal histogram alone.
                    let counts = Vec::from_iter(sums.iter().map(|&sum| Count { sum, squares: 0.0 }));
                    add(&format!("{}_{name}{side}", process.name), &counts)?;
                }
            }
        }
    }
    cutflow_table::root_histogram::file_of(&Vec::from_iter(objects))
}

/// One process in one channel.
struct CardColumn<'a> {
    channel: &'a str,
    component: &'a ChannelProcess,
}

fn datacard(channels: &[Channel], shapes_file: &str) -> String {
    let mut columns = Vec::new();
    for channel in channels {
        columns.extend(channel.processes.iter().map(|component| CardColumn { channel: &channel.name, component }));
    }
    let names = |is_signal: bool| -> IndexSet<&String> {
        let components = columns.iter().map(|column| column.component);
        components
            .filter(|component| component.is_signal == is_signal)
            .map(|component| &component.process.name)
            .collect()
    };
    let [signals, backgrounds] = [true, false].map(names);
    // Signals count down from 0, and backgrounds up from 1.
    let number = |name: &String| match signals.get_index_of(name) {
        Some(place) => -(place as i64),
        None => backgrounds.get_index_of(name).map_or(0, |place| place as i64 + 1),
    };
    let mut kinds = IndexMap::new();
    for (name, systematic) in columns.iter().flat_map(|column| &column.component.process.systematics) {
        kinds.insert(name, if matches!(systematic, Systematic::Rate(_)) { "lnN" } else { "shape" });
    }

    let line = |name: &str, kind: &str, cell: &dyn Fn(&CardColumn<'_>) -> String| {
        Vec::from_iter([name.to_owned(), kind.to_owned()].into_iter().chain(columns.iter().map(cell)))
    };
    let mut table = vec![
        line("bin", "", &|column| column.channel.to_owned()),
        line("process", "", &|column| column.component.process.name.clone()),
        line("process", "", &|column| number(&column.component.process.name).to_string()),
        line("rate", "", &|column| column.component.process.integral().sum.to_string()),
    ];
    for (name, kind) in &kinds {
        table.push(line(name, kind, &|column| match column.component.process.systematics.get(*name) {
            Some(Systematic::Rate(factor)) => factor.to_string(),
            Some(Systematic::Shape(_)) => "1".to_owned(),
            None => "-".to_owned(),
        }));
    }
    let mut observations = [vec!["bin".to_owned()], vec!["observation".to_owned()]];
    for channel in channels {
        observations[0].push(channel.name.clone());
        observations[1].push(channel.observed.iter().map(|count| count.sum).sum::<f64>().to_string());
    }

    let table = aligned(&table);
    let sections = [
        format!("imax {}\njmax {}\nkmax {}", channels.len(), signals.len() + backgrounds.len() - 1, kinds.len()),
        format!("shapes * * {shapes_file} $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC"),
        aligned(&observations).join("\n"),
        table[..4].join("\n"),
        [&table[4..], &["* autoMCStats 0\n".to_owned()]].concat().join("\n"),
    ];
    sections.join("\n----------\n")
}

/// The rows, with their cells under one another.
fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let widths =
        Vec::from_iter((0..rows[0].len()).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        String::from_iter(cells).trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
