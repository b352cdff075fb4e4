//! `cutflow dag`. A fanned-out stage is drawn once.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::Exit;
use crate::cli::arguments::{Common, DagFormat};
use crate::cli::terminal::print;

pub fn dag(common: &Common, format: DagFormat) -> Result<Exit> {
    let workspace = common.open()?;
    let graph = &workspace.graph;
    let stages = &workspace.pipeline.stages;
    let targets =
        if common.stages().is_empty() { (0..graph.len()).collect() } else { workspace.targets(common.stages())? };
    let mut instances: IndexMap<usize, Vec<usize>> = IndexMap::new();
    // A stage's instances are numbered after those of all its inputs.
    let mut needed = graph.waves(&targets).concat();
    needed.retain(|&id| graph[id].step.is_none());
    needed.sort_unstable();
    for id in needed {
        instances.entry(graph[id].stage).or_default().push(id);
    }

    let node = |(&stage, ids): (&usize, &Vec<usize>)| {
        let axes: Vec<&str> = graph[ids[0]].coordinates.iter().map(|item| item.axis.as_str()).collect();
        let fan = if axes.is_empty() { String::new() } else { format!(" ×{} over {}", ids.len(), axes.join(", ")) };
        (
            stages.get_index(stage).map_or_else(String::new, |(name, _)| name.clone()),
            format!("{}{fan}", graph[ids[0]].kind.name),
        )
    };
    let nodes: Vec<(String, String)> = instances.iter().map(node).collect();
    let position = |(from, to)| instances.get_index_of(&from).zip(instances.get_index_of(&to));
    let edges: IndexSet<(usize, usize)> = graph.stage_edges().into_iter().filter_map(position).collect();
    let edges = Vec::from_iter(edges);

    let lines = |node: &dyn Fn(usize, &str, &str) -> String, edge: &dyn Fn(usize, usize) -> String| -> String {
        let nodes = nodes.iter().enumerate().map(|(index, (name, kind))| node(index, name, kind));
        nodes.chain(edges.iter().map(|&(from, to)| edge(from, to))).collect()
    };
    print(match format {
        DagFormat::Svg => cutflow_figure::graph(&nodes, &edges),
        DagFormat::Dot => {
            let body = lines(
                &|index, name, kind| format!("  n{index} [label={:?}];\n", format!("{name}\n{kind}")),
                &|from, to| format!("  n{from} -> n{to};\n"),
            );
            format!("digraph pipeline {{\n  node [shape=box];\n{body}}}\n")
        }
        DagFormat::Mermaid => {
            let escape = |text: &str| cutflow_figure::escape(text).replace('&', "#");
            let body =
                lines(&|index, name, kind| format!("  n{index}[\"{name}<br/>{}\"]\n", escape(kind)), &|from, to| {
                    format!("  n{from} --> n{to}\n")
                });
            format!("flowchart TD\n{body}")
        }
        DagFormat::Terminal => {
            let width = |column: fn(&(String, String)) -> &String| {
                nodes.iter().map(|node| column(node).chars().count()).max().unwrap_or(0)
            };
            let names = width(|node| &node.0);
            let kinds = width(|node| &node.1);
            let line = |index, name: &str, kind: &str| {
                let inputs: Vec<&str> =
                    edges.iter().filter(|(_, to)| *to == index).map(|(from, _)| nodes[*from].0.as_str()).collect();
                let arrow = if inputs.is_empty() { "" } else { "← " };
                format!("{name:<names$}  {kind:<kinds$}  {arrow}{}", inputs.join(", ")).trim_end().to_owned() + "\n"
            };
            lines(&line, &|_, _| String::new())
        }
    })?;
    Ok(Exit::Success)
}
