//! What a stage makes, as metadata: a table is a list of parts, and a part says where each column's values are.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use cutflow_api::Shape;
use cutflow_cache::Hash;
use cutflow_table::read::View;
use cutflow_table::{Field, Scalar, Schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Value {
    pub shape: Shape,
    pub parts: Vec<Part>,
    /// A model, a figure or a page, each with its caption. Only stacking gives several, or captions.
    pub blobs: Vec<(String, Stored)>,
}

/// A value as a stage's record holds it. Most are never looked into, so it is decoded on demand.
#[derive(Serialize, Deserialize)]
pub struct EncodedValue {
    pub digest: Hash,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    value: OnceLock<Arc<Value>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stored {
    Object(Hash),
    /// Small values sit inside their record.
    Inline(#[serde(with = "serde_bytes")] Vec<u8>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub rows: u32,
    /// Which file or stacked table it comes from. One event never lies in two.
    pub origin: u32,
    pub own: Vec<(String, Cell)>,
    /// Where the other columns are. This keeps a part small however wide its table is.
    pub rest: Option<Inherited>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cell {
    Stored(Stored),
    Constant(Scalar),
    CountingFrom(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inherited {
    /// Decoded on demand.
    File { file: Hash, view: View, first_row: u64 },
    /// These rows, or else all, of the parts end to end.
    /// `mixes` says that they were chosen from several origins.
    Take { from: Vec<Part>, rows: Option<Stored>, mixes: bool },
}

/// The hash of anything, by its serialised form.
pub fn digest(value: &impl Serialize) -> Hash {
    Hash::of(&encode(value))
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("records hold only plain data")
}

impl EncodedValue {
    pub fn of(value: Value) -> Self {
        let bytes = encode(&value);
        Self { digest: Hash::of(&bytes), bytes, value: Arc::new(value).into() }
    }

    pub fn open(&self) -> Arc<Value> {
        let decode = || postcard::from_bytes(&self.bytes).expect("this code wrote it, and its record was checked");
        self.value.get_or_init(decode).clone()
    }
}

impl Stored {
    pub fn hash(&self) -> Hash {
        match self {
            Self::Object(hash) => *hash,
            Self::Inline(bytes) => Hash::of(bytes),
        }
    }

    pub fn object(&self) -> Option<Hash> {
        if let Self::Object(hash) = self { Some(*hash) } else { None }
    }
}

impl Part {
    pub fn cell(&self, column: &str) -> Option<&Cell> {
        self.own.iter().find(|(name, _)| name == column).map(|(_, cell)| cell)
    }

    pub fn set(&mut self, column: &str, cell: Cell) {
        self.own.retain(|(name, _)| name != column);
        self.own.push((column.to_owned(), cell));
    }

    /// The same part without the columns that nothing can ask for.
    pub fn keeping(&self, wanted: &dyn Fn(&str) -> bool) -> Self {
        let rest = match &self.rest {
            Some(Inherited::Take { from, rows, mixes }) => {
                let inherited = |column: &str| self.cell(column).is_none() && wanted(column);
                Some(Inherited::Take {
                    from: from.iter().map(|part| part.keeping(&inherited)).collect(),
                    rows: rows.clone(),
                    mixes: *mixes,
                })
            }
            other => other.clone(),
        };
        Self { own: self.own.iter().filter(|(name, _)| wanted(name)).cloned().collect(), rest, ..*self }
    }

    /// Whether its rows may have different origins.
    pub fn is_mixed(&self) -> bool {
        matches!(&self.rest, Some(Inherited::Take { from, mixes, .. }) if *mixes || from.iter().any(Self::is_mixed))
    }

    pub fn objects(&self, into: &mut Vec<Hash>) {
        into.extend(
            self.own
                .iter()
                .filter_map(|(_, cell)| if let Cell::Stored(stored) = cell { stored.object() } else { None }),
        );
        if let Some(Inherited::Take { from, rows, .. }) = &self.rest {
            into.extend(rows.as_ref().and_then(Stored::object));
            from.iter().for_each(|part| part.objects(into));
        }
    }
}

/// A value on its way into a stack, with what to call it and the columns that its axes add.
pub struct Layer<'a> {
    pub name: &'a str,
    pub caption: String,
    pub columns: Vec<&'a (String, Scalar)>,
    pub value: &'a Value,
}

impl Value {
    pub fn empty(shape: Shape) -> Self {
        Self { shape, parts: Vec::new(), blobs: Vec::new() }
    }

    pub fn schema(&self) -> Result<&Schema> {
        match &self.shape {
            Shape::Table(schema) => Ok(schema),
            other => bail!("it is a {}, not a table", other.holds().name()),
        }
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| u64::from(part.rows)).sum()
    }

    pub fn objects(&self, into: &mut Vec<Hash>) {
        into.extend(self.blobs.iter().filter_map(|(_, stored)| stored.object()));
        self.parts.iter().for_each(|part| part.objects(into));
    }

    /// Joins the lists of parts, so nothing is copied.
    pub fn stack(layers: &[Layer<'_>]) -> Result<Self> {
        let mut stack = Self::empty(layers[0].shape()?);
        let mut first_origin = 0;
        for layer in layers {
            let (first, name) = (layers[0].name, layer.name);
            match (&mut stack.shape, layer.shape()?) {
                (Shape::Table(schema), Shape::Table(other)) if *schema == other => {}
                (Shape::Table(schema), Shape::Table(other)) => {
                    *schema = schema.stack(&format!("`{first}`"), &other, &format!("`{name}`"))?
                }
                (Shape::Figure, Shape::Figure) => {}
                _ if layers.len() == 1 => {}
                (shape, other) => bail!(
                    "the {} of `{first}` and the {} of `{name}` cannot be stacked",
                    shape.holds().name(),
                    other.holds().name()
                ),
            }
            for part in &layer.value.parts {
                let mut part = Part { origin: first_origin + part.origin, ..part.clone() };
                layer.columns.iter().for_each(|(name, value)| part.set(name, Cell::Constant(value.clone())));
                stack.parts.push(part);
            }
            first_origin = stack.parts.last().map_or(0, |part| part.origin + 1);
            stack.blobs.extend(layer.value.blobs.iter().map(|(_, stored)| (layer.caption.clone(), stored.clone())));
        }
        Ok(stack)
    }
}

impl Layer<'_> {
    fn shape(&self) -> Result<Shape> {
        let Shape::Table(schema) = &self.value.shape else { return Ok(self.value.shape.clone()) };
        if let Some((axis, _)) = self.columns.iter().find(|(axis, _)| schema.has(axis)) {
            bail!(
                "stacking adds the column `{axis}`, which `{}` already has. Rename the axis, or drop the column",
                self.name
            );
        }
        let axes = self.columns.iter().map(|(name, value)| Field::new(name, value.natural_type()));
        Ok(Shape::Table(axes.chain(schema.fields.iter().cloned()).collect()))
    }
}
