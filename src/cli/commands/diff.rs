//! `cutflow diff`. It fills the cache, and touches neither the results nor the work tree.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::Exit;
use crate::cli::arguments::{Common, Diff};
use crate::cli::closing::require_success;
use crate::cli::driver::tell_text;
use crate::cli::revision;
use crate::cli::terminal::{self, Document, Style, print};
use cutflow_api::PortType;
use cutflow_core::engine::Engine;
use cutflow_core::engine::data::value::Value;
use cutflow_core::engine::plan::manifest::changes;
use cutflow_core::graph::Wire;
use cutflow_core::pipeline::params::flatten;
use cutflow_core::results::compare::{Difference, guess_key};
use cutflow_core::results::export::blobs;
use cutflow_core::results::moved::{self, Moved, Version};
use cutflow_core::workspace::{Options, Request, Workspace};
use cutflow_kinds::comparison::{self, Comparison, Pair, Shown};

const MAX_SETTINGS_SHOWN: usize = 30;

#[derive(Default)]
struct Findings {
    settings: Vec<String>,
    tables: Vec<Moved>,
}

pub fn diff(common: &Common, options: &Diff) -> Result<Exit> {
    ensure!(
        options.rev.is_some() || !common.assignments.is_empty(),
        "say what to compare the pipeline with: `-S NAME=VALUE` or `--rev GIT_REV`"
    );
    let checkout = options.rev.as_ref().map(|rev| revision::checkout(common.pipeline(), rev)).transpose()?;
    // Only the pipeline as it is now knows which files must not be written over.
    let old = Workspace::open(
        &Options { trace: None, ..common.options() },
        checkout.as_ref().map_or(common.pipeline(), |checkout| &checkout.pipeline),
        &options.both,
    )?;
    let new =
        Workspace::open(&common.options(), common.pipeline(), &[&options.both[..], &common.assignments].concat())?;
    let outputs = |workspace: &Workspace| match common.stages() {
        [] => {
            let mut outputs = IndexMap::new();
            if options.html {
                outputs = moved::watched_of(PortType::Figure, &workspace.pipeline, &workspace.graph);
            }
            outputs.extend(moved::watched(&workspace.pipeline, &workspace.graph));
            Ok(outputs)
        }
        names => workspace.named(names).map(|wires| wires.into_iter().map(|wire| (wire.name.clone(), wire)).collect()),
    };
    let old_tables = outputs(&old)?;
    let new_tables = outputs(&new)?;
    let request = |tables: &IndexMap<String, Wire>| Request {
        targets: tables.values().flat_map(Wire::instances).collect(),
        ..Request::default()
    };

    // The coordinator must stay outside the pool, so each side runs on its own before the two are opened together.
    old.bring_up_to_date(&request(&old_tables), require_success)?;
    new.bring_up_to_date(&request(&new_tables), require_success)?;
    let look = |tables| Request { dry_run: true, ..request(tables) };
    let names = match &options.rev {
        Some(rev) => [rev.as_str(), "now"],
        None => ["as written", "with -S"],
    };
    let describe = |old: Side<'_>, new: Side<'_>| {
        if options.html {
            return as_html(old, new, names);
        }
        let findings = find(old, new)?;
        tell_text(|| as_text(&findings, names, Style::Terminal));
        Ok(if options.json { as_json(&findings) } else { as_text(&findings, names, Style::markdown_if(options.md)) })
    };
    let (_, (_, text)) = old.bring_up_to_date(&look(&old_tables), |old, _| {
        new.bring_up_to_date(&look(&new_tables), |new, _| {
            describe(Side { engine: old, outputs: &old_tables }, Side { engine: new, outputs: &new_tables })
        })
    })?;
    print(text)?;
    Ok(Exit::Success)
}

/// One of the two variants, with the outputs that are compared.
#[derive(Clone, Copy)]
struct Side<'a> {
    engine: &'a Engine<'a>,
    outputs: &'a IndexMap<String, Wire>,
}

fn value(engine: &Engine<'_>, wire: &Wire) -> Result<Arc<Value>> {
    ensure!(engine.is_ready(wire), "a result has left the cache. Run again");
    engine.wire(wire)?.context("its stage is not done")
}

fn find(old: Side<'_>, new: Side<'_>) -> Result<Findings> {
    let Side { engine: old, outputs: old_tables } = old;
    let Side { engine: new, outputs: new_tables } = new;
    let mut findings = Findings { settings: changed_settings(old, new), ..Findings::default() };
    let one_sided = |name: &String, difference: fn(&str, &str) -> Difference| Moved {
        table: name.clone(),
        summarised: false,
        differences: vec![difference("", "the whole table")],
    };
    for (name, wire) in new_tables {
        let Some(old_wire) = old_tables.get(name) else {
            findings.tables.push(one_sided(name, Difference::only_in_new));
            continue;
        };
        let digest = new.wire_digest(wire);
        if digest.is_some() && digest == old.wire_digest(old_wire) {
            continue;
        }
        let was = Version { store: &old.store, value: &*value(old, old_wire)? };
        let is = Version { store: &new.store, value: &*value(new, wire)? };
        findings.tables.extend(moved::compare(name, was, is).with_context(|| name.clone())?);
    }
    let gone = old_tables.keys().filter(|name| !new_tables.contains_key(*name));
    findings.tables.extend(gone.map(|name| one_sided(name, Difference::only_in_old)));
    Ok(findings)
}

fn changed_settings(old: &Engine<'_>, new: &Engine<'_>) -> Vec<String> {
    let given = [old, new].map(|engine| {
        let mut entries = Vec::new();
        flatten("params", &engine.pipeline.params, &mut entries);
        entries.extend(engine.store.input_files().iter().map(|file| {
            (format!("file {}", engine.pipeline.relative(&file.path)), file.hash.to_string()[..8].to_owned())
        }));
        entries.sort();
        entries
    });
    let [was, is] = given.each_ref().map(|entries| entries.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let mut lines: IndexSet<String> = changes(was, is).into_iter().collect();
    let earlier: foldhash::HashMap<_, _> =
        (0..old.graph.len()).filter_map(|id| Some((old.graph[id].own_name(), old.record(id)?))).collect();
    for id in 0..new.graph.len() {
        if let (Some(now), Some(was)) = (new.record(id), earlier.get(&new.graph[id].own_name())) {
            lines.extend(
                now.manifest
                    .changed_settings(&was.manifest)
                    .iter()
                    .map(|line| format!("{}.{line}", new.stage_name(id))),
            );
        }
    }
    Vec::from_iter(lines)
}

fn as_text(findings: &Findings, names: [&str; 2], style: Style) -> String {
    let mut document = Document::new(style);
    match findings.settings.as_slice() {
        [] => document.heading("No setting or input differs."),
        settings => document.list("Changed:", settings, MAX_SETTINGS_SHOWN),
    }
    for table in &findings.tables {
        terminal::moved::write(&mut document, table, names);
    }
    if findings.tables.is_empty() {
        document.heading("No table differs.");
    }
    document.finish()
}

fn as_json(findings: &Findings) -> String {
    let cell = |cell: &Difference| json!({"row": cell.row, "column": cell.column, "old": cell.old.to_json(), "new": cell.new.to_json()});
    let table = |table: &Moved| json!({"name": table.table, "summary": table.summarised, "cells": table.differences.iter().map(cell).collect::<Vec<_>>()});
    format!(
        "{}\n",
        json!({"settings": findings.settings, "tables": findings.tables.iter().map(table).collect::<Vec<_>>()})
    )
}

fn as_html(old: Side<'_>, new: Side<'_>, names: [&str; 2]) -> Result<String> {
    let mut page = Comparison {
        names: names.map(str::to_owned),
        settings: changed_settings(old.engine, new.engine),
        pairs: Vec::new(),
        unchanged: Vec::new(),
    };
    for name in IndexSet::<&String>::from_iter(new.outputs.keys().chain(old.outputs.keys())) {
        let [was, is] =
            [old, new].map(|Side { engine, outputs }| outputs.get(name).map(|wire| value(engine, wire)).transpose());
        let was = was?;
        let is = is?;
        let sides = [shown(old.engine, was.as_deref()), shown(new.engine, is.as_deref())];
        let [left, right] = sides.map(|side| side.with_context(|| name.clone()));
        let mut pair = Pair { name: name.clone(), sides: [left?, right?], key: Vec::new(), differences: Vec::new() };
        let is_same = match (&pair.sides, &was, &is) {
            ([Shown::Figures(left), Shown::Figures(right)], ..) => left == right,
            ([Shown::Table { head: left, .. }, Shown::Table { head: right, .. }], Some(was), Some(is)) => {
                pair.key = guess_key(left, right);
                let digests = [old, new].map(|side| side.engine.wire_digest(&side.outputs[name]));
                if digests[0].is_none() || digests[0] != digests[1] {
                    let was = Version { store: &old.engine.store, value: was };
                    let is = Version { store: &new.engine.store, value: is };
                    let moved = moved::compare(name, was, is).with_context(|| name.clone())?;
                    pair.differences = moved.map_or(Vec::new(), |moved| moved.differences);
                }
                pair.differences.is_empty()
            }
            _ => false,
        };
        if is_same {
            page.unchanged.push(pair.name);
        } else {
            page.pairs.push(pair);
        }
    }
    page.html()
}

fn shown(engine: &Engine<'_>, value: Option<&Value>) -> Result<Shown> {
    let Some(value) = value else { return Ok(Shown::Nothing) };
    if value.shape.holds() == PortType::Figure {
        return Ok(Shown::Figures(blobs(&engine.store, value)?));
    }
    let readable = value.schema()?.fields.iter().filter(|field| field.require_readable().is_ok());
    let head = engine.store.head(value, &readable.cloned().collect(), comparison::ROWS)?;
    Ok(Shown::Table { head, rows: value.rows() })
}
