//! What a table carries beside its rows if it is a histogram.
//!
//! Each instance stores its own histogram. Stacking the instances of `sample` only lists them, each with its sample, and
//! they become the groups of one histogram when something loads it.

use anyhow::Result;
use cutflow_api::histogram::{Category, Content, Histogram, Layout, Titles, category};
use cutflow_table::{Field, Schema, Type};
use serde::{Deserialize, Serialize};

use super::part::Stored;
use super::store::Store;
use super::value::{Layer, Value};

#[derive(Clone, Serialize, Deserialize)]
pub struct HistogramValue {
    pub layout: Layout,
    /// A forecast has none.
    instances: Vec<Instance>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Instance {
    /// Its categories on the axes that stacking added.
    key: Vec<Category>,
    titles: Titles,
    stored: Stored,
}

impl HistogramValue {
    pub fn new(layout: Layout, stored: Option<Stored>) -> Self {
        let instance = stored.map(|stored| Instance { key: Vec::new(), titles: layout.titles.clone(), stored });
        Self { layout, instances: Vec::from_iter(instance) }
    }

    /// `None` unless all are histograms with the same kinds of axes. `schema` is that of their stacked tables.
    pub fn stack(layers: &[Layer<'_>], schema: &Schema) -> Option<Self> {
        let first = layers.first()?;
        let own = &first.value.histogram.as_ref()?.layout;
        let added = Vec::from_iter(first.constants().map(|(name, _)| name));
        let names = |layout: &Layout| Vec::from_iter(layout.by.iter().map(|field| field.name.clone()));
        let mut stack = Self { layout: own.clone(), instances: Vec::new() };
        for layer in layers {
            let Self { layout, instances } = layer.value.histogram.as_ref()?;
            if names(layout) != names(own) || layout.content != own.content || layout.axes.len() != own.axes.len() {
                return None;
            }
            let value_of = |name: &&str| Some(category(layer.constants().find(|column| column.0 == *name)?.1));
            let key: Vec<Category> = added.iter().map(value_of).collect::<Option<_>>()?;
            for instance in instances {
                stack.instances.push(Instance { key: [&key[..], &instance.key].concat(), ..instance.clone() });
            }
        }
        let field = |name: &str| {
            let field = schema.get(name)?;
            Some(if field.ty.is_list() { Field::new(name, Type::Text) } else { field.clone() })
        };
        let by = added.into_iter().chain(own.by.iter().map(|field| field.name.as_str()));
        stack.layout.by = by.map(field).collect::<Option<_>>()?;
        Some(stack)
    }

    /// As tasks get it, and as it enters their keys.
    pub fn untitled(&self) -> Self {
        let mut value = self.clone();
        value.layout.titles = Titles::default();
        for instance in &mut value.instances {
            instance.titles = Titles::default();
        }
        value
    }

    /// One histogram for each binning among the instances.
    pub fn load(&self, store: &Store) -> Result<Vec<Histogram>> {
        let mut binnings: Vec<Histogram> = Vec::new();
        for Instance { key, titles, stored } in &self.instances {
            let mut histogram = Histogram::from_bytes(&store.get(stored)?)?;
            titles.apply(&mut histogram);
            histogram.by = self.layout.by.iter().map(|field| field.name.clone()).collect();
            for group in &mut histogram.groups {
                group.key.splice(0..0, key.iter().cloned());
            }
            // The items of an axis, such as regions, may count different things in the same bins.
            let has_its_axes = |known: &Histogram| {
                let names_agree = known.axes.iter().zip(&histogram.axes).all(|(ours, theirs)| ours.name == theirs.name);
                known.check_same_bins(&histogram).is_ok() && (names_agree || key.is_empty())
            };
            match binnings.iter_mut().find(|known| has_its_axes(known)) {
                Some(known) => known.groups.append(&mut histogram.groups),
                None => binnings.push(histogram),
            }
        }
        // Stages that are listed in `in` are stacked with no axis that tells them apart.
        for histogram in binnings.iter_mut().filter(|histogram| histogram.content == Content::Counts) {
            let groups = std::mem::take(&mut histogram.groups);
            histogram.add_groups(groups)?;
        }
        Ok(binnings)
    }
}

impl Store {
    /// See [`HistogramValue::load`]. A value that is no histogram has none.
    pub fn histograms(&self, value: &Value) -> Result<Vec<Histogram>> {
        value.histogram.as_ref().map_or(Ok(Vec::new()), |histogram| histogram.load(self))
    }
}
