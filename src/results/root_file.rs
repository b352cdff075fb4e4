//! A ROOT file of tables and histograms, each under its name.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cutflow_api::Shape;
use cutflow_api::histogram::Histogram;
use cutflow_table::write::{DEFAULT_TREE, RootWriter};

use super::export::with_parts;
use super::skim::{self, Skim};
use crate::engine::Engine;
use crate::engine::data::store::Store;
use crate::engine::data::value::Value;
use crate::graph::{PublishedObject, Wire};

const MAX_AXES: usize = 3;

pub struct RootFile {
    objects: Vec<Object>,
    skim: Option<Skim>,
}

struct Object {
    path: String,
    value: Arc<Value>,
    /// The categories that stacking adds beside its axes, which say nothing more of which histogram is which.
    implied: Vec<String>,
}

/// Fails for a value that a ROOT file cannot hold.
pub fn check(value: &Value) -> Result<()> {
    let holds = value.shape.holds().name();
    ensure!(matches!(value.shape, Shape::Table(_)), "a ROOT file takes tables and histograms, and this is a {holds}");
    let axes = value.histogram.as_ref().map_or(0, |histogram| histogram.layout.axes.len());
    ensure!(axes <= MAX_AXES, "this histogram has {axes} axes, and a TH3D has three. Project it with `histogram`");
    Ok(())
}

impl RootFile {
    pub fn of(engine: &Engine<'_>, published: &[PublishedObject]) -> Result<Self> {
        let mut file = Self { objects: Vec::new(), skim: None };
        for PublishedObject { name, wire, .. } in published {
            let value = engine.wire(wire)?.context("its stage is not done")?;
            check(&value)?;
            if name.as_ref().is_none_or(|name| name == skim::EVENTS) && value.histogram.is_none() {
                file.skim = Skim::of(engine, wire, value.schema()?)?;
            }
            let path = match name {
                Some(name) => name.clone(),
                None if value.histogram.is_some() => output_name(engine, wire),
                None if file.skim.is_some() => skim::EVENTS.to_owned(),
                None => DEFAULT_TREE.to_owned(),
            };
            file.objects.push(Object { path, value, implied: implied_categories(wire) });
        }
        Ok(file)
    }

    pub fn identity(&self) -> String {
        let paths = Vec::from_iter(self.objects.iter().map(|object| &object.path));
        format!("{paths:?} {:?}", self.skim.as_ref().map(|skim| skim.digest.to_string()))
    }

    /// Its table, if that is all that it holds, under the default name.
    pub fn plain_tree(&self) -> Option<&Value> {
        match self.objects.as_slice() {
            [only] if only.path == DEFAULT_TREE && only.value.histogram.is_none() => Some(&only.value),
            _ => None,
        }
    }

    pub fn write(&self, store: &Store, out: &mut dyn Write, warnings: &mut Vec<String>) -> Result<()> {
        let mut file = RootWriter::new()?;
        for object in &self.objects {
            let Object { path, value, .. } = object;
            if value.histogram.is_some() {
                for histogram in store.histograms(value)? {
                    object.write_groups(histogram, &mut file)?;
                }
            } else if self.skim.is_some() && path == skim::EVENTS {
                skim::write_events(store, value, &mut file, warnings)?;
            } else {
                let schema = value.schema()?;
                warnings.extend(with_parts(store, value, schema, |parts| file.tree(path, schema, parts))?);
            }
        }
        if let Some(skim) = &self.skim {
            let is_taken = |name: &str| self.objects.iter().any(|object| object.path == name);
            for tree in skim::COMPANIONS.into_iter().filter(|tree| !is_taken(tree)) {
                skim.copy(store, tree, &mut file, warnings)?;
            }
        }
        file.finish(out)
    }
}

impl Object {
    /// Each combination of categories is a histogram of its own, as `mass_barrel_1`.
    fn write_groups(&self, mut histogram: Histogram, file: &mut RootWriter) -> Result<()> {
        let by = std::mem::take(&mut histogram.by);
        for mut group in std::mem::take(&mut histogram.groups) {
            let mut path = self.path.clone();
            for (name, category) in by.iter().zip(std::mem::take(&mut group.key)) {
                if !self.implied.contains(name) {
                    let is_reserved = |letter: char| matches!(letter, '/' | ':' | ';') || letter.is_control();
                    path += &format!("_{category}").replace(is_reserved, "_");
                }
            }
            histogram.groups = vec![group];
            file.histogram(&path, &histogram)?;
        }
        Ok(())
    }
}

/// The name of the stage, and of the output if that is not its main one.
fn output_name(engine: &Engine<'_>, wire: &Wire) -> String {
    let source = &wire.sources[0];
    let stage = engine.stage_name(source.instance);
    if engine.pipeline.stages[stage].outputs[0].0 == source.output {
        return stage.to_owned();
    }
    format!("{stage}_{}", source.output)
}

fn implied_categories(wire: &Wire) -> Vec<String> {
    let mut names = Vec::new();
    for item in wire.sources.iter().flat_map(|source| &source.stacked) {
        let columns = item.columns.iter().map(|(name, _)| name);
        for name in columns.chain(item.fields.iter().map(|(field, _)| &field.name)) {
            if *name != item.axis && !names.contains(name) {
                names.push(name.clone());
            }
        }
    }
    names
}
