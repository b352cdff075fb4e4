//! The names, types and units of a table's columns.

use std::fmt;

use anyhow::{Result, anyhow, bail};
use cutflow_expr::{ValueType, unknown_name};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Text,
    List(Box<Type>),
    /// A file's column that cannot be decoded. It is an error only when something needs it.
    Unsupported(String),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Box::new(element))
    }

    /// As [`Self::list`], but lists of what cannot be read cannot be read either.
    pub(crate) fn list_if_readable(element: Type) -> Self {
        match element {
            Self::Unsupported(kind) => Self::Unsupported(format!("lists of {kind}")),
            element => Self::list(element),
        }
    }

    /// What expressions see, if they can use it.
    pub fn value_type(&self) -> Option<ValueType> {
        match self {
            Self::Bool => Some(ValueType::Bool),
            Self::F32 | Self::F64 => Some(ValueType::Float),
            Self::Text => Some(ValueType::Text),
            Self::List(_) | Self::Unsupported(_) => None,
            _ => Some(ValueType::Int),
        }
    }

    /// As [`Self::value_type`], or the type of a list's items.
    pub fn item_type(&self) -> Option<ValueType> {
        if let Self::List(item) = self { item.value_type() } else { self.value_type() }
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    pub fn is_whole(&self) -> bool {
        self.value_type() == Some(ValueType::Int)
    }

    pub fn is_float(&self) -> bool {
        self.value_type() == Some(ValueType::Float)
    }

    pub fn is_number(&self) -> bool {
        self.is_whole() || self.is_float()
    }

    /// The type that holds the values of both.
    pub fn widen(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::List(a), Self::List(b)) => a.widen(b).map(Self::list),
            (Self::U64, whole) | (whole, Self::U64) if whole.is_whole() => Some(Self::U64),
            _ if self.is_whole() && other.is_whole() => Some(Self::I64),
            _ => (self.is_number() && other.is_number()).then_some(Self::F64),
        }
    }
}

impl From<ValueType> for Type {
    fn from(value_type: ValueType) -> Self {
        match value_type {
            ValueType::Bool => Self::Bool,
            ValueType::Int => Self::I64,
            ValueType::Float => Self::F64,
            ValueType::Text => Self::Text,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(f, "list of {element}"),
            Self::Unsupported(name) => f.write_str(name),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    /// For axis labels. It follows the column from stage to stage.
    pub unit: Option<String>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, unit: None }
    }

    pub fn with_unit(self, unit: impl Into<String>) -> Self {
        Self { unit: Some(unit.into()), ..self }
    }

    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: Vec<Field>,
}

impl Schema {
    pub fn position(&self, name: &str) -> Option<usize> {
        // The names of a wide table mostly differ at their ends.
        self.fields
            .iter()
            .position(|field| field.name.as_bytes().last() == name.as_bytes().last() && field.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|index| &self.fields[index])
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// The column's position, or an error with the nearest name.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| anyhow!(unknown_name("column", name, self.names())))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// Replaces the field of that name, or adds it at the end. Returns its position.
    pub fn set(&mut self, field: Field) -> usize {
        let index = self.position(&field.name).unwrap_or(self.fields.len());
        self.fields.splice(index..self.fields.len().min(index + 1), [field]);
        index
    }

    pub fn with(mut self, name: impl Into<String>, ty: Type) -> Self {
        self.set(Field::new(name, ty));
        self
    }

    /// The schema of both tables stacked by column name. The labels say which is which in an error.
    pub fn stack(&self, label: &str, other: &Self, other_label: &str) -> Result<Self> {
        if self == other {
            return Ok(self.clone());
        }
        for (has, has_label, lacks, lacks_label) in
            [(self, label, other, other_label), (other, other_label, self, label)]
        {
            if let Some(name) = has.names().find(|name| !lacks.has(name)) {
                bail!(
                    "{has_label} has a column that {lacks_label} lacks: {}",
                    unknown_name("column", name, lacks.names())
                );
            }
        }
        let widen = |ours: &Field| {
            let (name, theirs) = (&ours.name, &other.fields[other.find(&ours.name)?]);
            let Some(ty) = ours.ty.widen(&theirs.ty) else {
                bail!("column `{name}` is {} in {label} but {} in {other_label}", ours.ty, theirs.ty);
            };
            Ok(Field { name: name.clone(), ty, unit: ours.unit.clone().filter(|_| ours.unit == theirs.unit) })
        };
        self.fields.iter().map(widen).collect()
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self { fields: fields.into_iter().collect() }
    }
}

impl<'a> FromIterator<(&'a str, Type)> for Schema {
    fn from_iter<I: IntoIterator<Item = (&'a str, Type)>>(fields: I) -> Self {
        fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
    }
}
