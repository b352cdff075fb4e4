//! The pipeline as a report shows it, in an order that does not depend on how the file is laid out.

use anyhow::Result;
use cutflow_api::About;

use crate::engine::Engine;
use crate::pipeline::params;

pub fn about(engine: &Engine<'_>) -> Result<About> {
    let mut params = Vec::new();
    params::flatten("", &engine.pipeline.params, &mut params);
    params.sort();

    let named = |(name, spec): (&String, &crate::pipeline::StageSpec)| {
        (name.clone(), spec.kind.map_or("", |kind| kind.name).to_owned())
    };
    let written: Vec<(String, String)> = engine.pipeline.stages.iter().map(named).collect();
    let mut stages = written.clone();
    stages.sort();
    let position = |stage: usize| stages.partition_point(|other| *other < written[stage]);
    let mut edges: Vec<_> =
        engine.graph.stage_edges().into_iter().map(|(from, to)| (position(from), position(to))).collect();
    edges.sort_unstable();

    let ready = engine.graph.checks.iter().filter(|check| engine.is_ready(&check.wire));
    let mut checks = ready
        .map(|check| Ok(crate::results::checks::judge(engine, check)?.verdict(check)))
        .collect::<Result<Vec<_>>>()?;
    checks.sort_by(|a, b| a.name.cmp(&b.name));
    let (version, description) = (env!("CARGO_PKG_VERSION").to_owned(), engine.pipeline.description.clone());
    Ok(About { version, description, params, stages, edges, checks })
}
