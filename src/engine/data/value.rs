//! What a stage makes: a table as a list of parts, or the bytes of a model, a figure, a page or a file.

use std::sync::Arc;

use anyhow::{Result, bail};
use cutflow_api::Shape;
use cutflow_api::events::TableEvents;
use cutflow_cache::Hash;
use cutflow_table::{Field, Scalar, Schema};
use serde::Serialize;

use super::histogram::HistogramValue;
use super::part::{Cell, Cells, Part, Stored};

#[derive(Clone)]
pub struct Value {
    pub shape: Shape,
    pub events: TableEvents,
    pub parts: Vec<Part>,
    /// A model, a figure, a page or a file, each with its caption. Only stacking gives several, or captions.
    pub blobs: Vec<(String, Stored)>,
    /// For a table that is a histogram.
    pub histogram: Option<HistogramValue>,
    /// For a table that came as a file, that file's extension and bytes.
    pub original: Option<(String, Stored)>,
    /// Tables of several sources from which a program made these rows. An id that is in two of their files may have
    /// been merged on the way.
    pub witnesses: Vec<Arc<Value>>,
    /// If so, `shape` has only the columns after the first so many of this table's. See [`Self::expanded`].
    pub(in crate::engine) extends: Option<(Arc<Value>, usize)>,
}

/// The hash of anything, by its serialised form.
pub fn digest(value: &impl Serialize) -> Hash {
    Hash::of(&encode(value))
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(256)).expect("records hold only plain data")
}

/// A value on its way into a stack, with what to call it and the columns that its axes add.
pub struct Layer<'a> {
    pub name: &'a str,
    pub caption: String,
    pub columns: Vec<&'a (String, Scalar)>,
    /// What describes its items. These columns come last, and all layers have the same ones.
    pub fields: Vec<(Field, Scalar)>,
    pub value: &'a Value,
}

impl Value {
    pub fn empty(shape: Shape) -> Self {
        Self {
            shape,
            events: TableEvents::default(),
            parts: Vec::new(),
            blobs: Vec::new(),
            histogram: None,
            original: None,
            witnesses: Vec::new(),
            extends: None,
        }
    }

    pub fn schema(&self) -> Result<&Schema> {
        match &self.shape {
            Shape::Table(schema) => Ok(schema),
            other => bail!("it is a {}, not a table", other.holds().name()),
        }
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows as u64).sum()
    }

    /// The value with all its columns listed. The engine keeps only those that each stage adds, or a chain of stages
    /// that each add one would take memory by the square of its length.
    pub(in crate::engine) fn expanded(self: &Arc<Self>) -> Arc<Self> {
        if self.extends.is_none() {
            return self.clone();
        }
        let mut stretches: Vec<&[Field]> = Vec::new();
        let mut wanted = usize::MAX;
        let mut level = Some(self);
        while let Some(value) = level {
            let inherited = value.extends.as_ref().map_or(0, |(_, count)| *count);
            let own = value.schema().map_or(&[][..], |schema| &schema.fields);
            stretches.push(&own[..own.len().min(wanted.saturating_sub(inherited))]);
            wanted = wanted.min(inherited);
            level = value.extends.as_ref().map(|(base, _)| base);
        }
        let schema = stretches.into_iter().rev().flatten().cloned().collect();
        Arc::new(Self { shape: Shape::Table(schema), extends: None, ..(**self).clone() })
    }

    pub(in crate::engine) fn add_witnesses(&mut self, others: &[Arc<Value>]) {
        for other in others {
            if !self.witnesses.iter().any(|known| Arc::ptr_eq(known, other)) {
                self.witnesses.push(other.clone());
            }
        }
    }

    /// Joins the lists of parts, so nothing is copied.
    pub fn stack(layers: &[Layer<'_>]) -> Result<Self> {
        let mut stack = Self { events: layers[0].value.events.clone(), ..Self::empty(layers[0].shape()?) };
        for layer in layers {
            let first = layers[0].name;
            let name = layer.name;
            match (&mut stack.shape, layer.shape()?) {
                (Shape::Table(schema), Shape::Table(other)) => {
                    if *schema != other {
                        *schema = schema.stack(&format!("`{first}`"), &other, &format!("`{name}`"))?;
                    }
                    if stack.events != layer.value.events {
                        stack.events = stack.events.stacked(&layer.value.events, schema);
                    }
                }
                (Shape::Figure, Shape::Figure) => {}
                _ if layers.len() == 1 => {}
                (shape, other) => bail!(
                    "the {} of `{first}` and the {} of `{name}` cannot be stacked",
                    shape.holds().name(),
                    other.holds().name()
                ),
            }
        }
        for layer in layers {
            layer.add_to(&mut stack);
        }
        if let Shape::Table(schema) = &stack.shape {
            stack.histogram = HistogramValue::stack(layers, schema);
        }
        Ok(stack)
    }
}

impl Layer<'_> {
    /// All the columns that stacking adds.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &Scalar)> {
        let axes = self.columns.iter().map(|(name, value)| (name.as_str(), value));
        axes.chain(self.fields.iter().map(|(field, value)| (field.name.as_str(), value)))
    }

    fn shape(&self) -> Result<Shape> {
        let Shape::Table(schema) = &self.value.shape else { return Ok(self.value.shape.clone()) };
        if let Some((axis, _)) = self.columns.iter().find(|(axis, _)| schema.has(axis)) {
            bail!(
                "stacking adds the column `{axis}`, which `{}` already has. Rename the axis, or drop the column",
                self.name
            );
        }
        let axes = self.columns.iter().map(|(name, value)| Field::new(name, value.natural_type()));
        let fields = self.fields.iter().map(|(field, _)| field);
        Ok(Shape::Table(axes.chain(schema.fields.iter().chain(fields).cloned()).collect()))
    }

    fn add_to(&self, stack: &mut Value) {
        let constant = |(field, value): &(Field, Scalar)| (field.name.clone(), Cell::Constant(value.clone()));
        let mut constants: Cells = self.fields.iter().map(constant).collect();
        if let (Shape::Table(all), Shape::Table(own)) = (&stack.shape, &self.value.shape) {
            let is_missing = |name: &str| !own.has(name) && self.constants().all(|(added, _)| added != name);
            let missing = all.fields.iter().filter(|field| field.is_optional && is_missing(&field.name));
            constants.extend(missing.map(|field| (field.name.clone(), Cell::Constant(Scalar::Null))));
        }
        let parts = self.value.parts.iter().map(|part| part.clone().with(constants.clone()));
        if self.columns.is_empty() {
            stack.parts.extend(parts);
        } else {
            // The same rows under two items, such as two variations, are not the same events.
            let salt = digest(&self.columns).word();
            let cells: Cells =
                self.columns.iter().map(|(name, value)| (name.clone(), Cell::Constant(value.clone()))).collect();
            stack.parts.extend(parts.map(|part| part.under_axis(cells.clone(), salt)));
        }
        stack.blobs.extend(self.value.blobs.iter().map(|(_, stored)| (self.caption.clone(), stored.clone())));
        stack.add_witnesses(&self.value.witnesses);
    }
}

#[cfg(test)]
mod tests {
    use cutflow_table::Type;

    use super::*;

    #[test]
    fn a_value_lists_the_columns_that_it_inherits_and_its_own() {
        let table = |names: &str, extends| {
            let schema = names.split(' ').map(|name| (name, Type::I64)).collect();
            Arc::new(Value { extends, ..Value::empty(Shape::Table(schema)) })
        };
        let first = table("a b c", None);
        let second = table("d e", Some((first, 3)));
        let names = |count| {
            Vec::from_iter(table("z", Some((second.clone(), count))).expanded().schema().unwrap().names()).join(" ")
        };
        assert_eq!([names(5), names(4), names(2)], ["a b c d e z", "a b c d z", "a b z"]);
    }
}
