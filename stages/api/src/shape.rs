//! What is known of a value before it is read.

use cutflow_table::Schema;
use serde::{Deserialize, Serialize};

use crate::PortType;

/// All that is known of a value without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Table(Schema),
    /// A JSON file, with what applying it reads.
    Model {
        columns: Vec<String>,
        /// The [form](crate::events::EventKey::form) of the event id that it needs, if any.
        id: Vec<String>,
        /// Whether that must be the id which the table has of itself.
        own_id: bool,
        /// The classes that it gives a score each. With none, it gives one score.
        classes: Vec<String>,
        /// Whether it has yet to be trained, and may then turn out to have classes.
        may_gain_classes: bool,
        /// Its features, if it can give their contributions to a score.
        explained: Vec<String>,
    },
    /// A correction or a luminosity mask, for expressions to call.
    Function(cutflow_expr::Signature),
    /// SVG.
    Figure,
    /// HTML.
    Page,
    /// Any other bytes, with the extension that they came under.
    File(String),
}

impl Shape {
    /// A model that gives one score, and no contributions.
    pub fn model(columns: Vec<String>, id: Vec<String>, own_id: bool) -> Self {
        Self::Model { columns, id, own_id, classes: Vec::new(), may_gain_classes: false, explained: Vec::new() }
    }

    pub fn extension(&self) -> &str {
        match self {
            Self::Table(_) => "parquet",
            Self::Model { .. } => "json",
            Self::Function(_) => "function",
            Self::Figure => "svg",
            Self::Page => "html",
            Self::File(extension) => extension,
        }
    }

    pub fn holds(&self) -> PortType {
        match self {
            Self::Table(_) => PortType::Table,
            Self::Model { .. } => PortType::Model,
            Self::Function(_) => PortType::Function,
            Self::Figure => PortType::Figure,
            Self::Page => PortType::Page,
            Self::File(_) => PortType::File,
        }
    }
}

impl From<Schema> for Shape {
    fn from(schema: Schema) -> Self {
        Self::Table(schema)
    }
}
