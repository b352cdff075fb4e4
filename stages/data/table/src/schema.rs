//! The names, types and units of a table's columns.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Result, anyhow, bail};
use cutflow_expr::{ExprType, ValueType, unknown_name};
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
    /// A column that cannot be decoded, or that not all files have, with what it holds. It is an error only when something needs it.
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

    pub(crate) fn integer(bits: i32, is_signed: bool) -> Result<Self> {
        let [signed, unsigned] = match bits {
            8 => [Self::I8, Self::U8],
            16 => [Self::I16, Self::U16],
            32 => [Self::I32, Self::U32],
            64 => [Self::I64, Self::U64],
            _ => bail!("an integer has {bits} bits"),
        };
        Ok(if is_signed { signed } else { unsigned })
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

    /// What expressions see of a column.
    pub fn expr_type(&self) -> Option<ExprType> {
        match self {
            Self::List(item) => item.expr_type().map(ExprType::list),
            _ => self.value_type().map(ExprType::Value),
        }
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

impl From<ExprType> for Type {
    fn from(expr_type: ExprType) -> Self {
        match expr_type {
            ExprType::Value(value_type) => value_type.into(),
            ExprType::List(item) => Self::list((*item).into()),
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
    /// Whether a table that lacks it stacks with this one all the same, and is null there. A fit's parameter is so.
    pub is_optional: bool,
    /// For an sWeight, the columns of its fit's observables. They follow the column as its unit does.
    pub fitted_columns: Vec<String>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, unit: None, is_optional: false, fitted_columns: Vec::new() }
    }

    pub fn with_unit(self, unit: impl Into<String>) -> Self {
        Self { unit: Some(unit.into()), ..self }
    }

    /// Fails with the cause if the column's values cannot be had.
    pub fn require_readable(&self) -> Result<()> {
        if let Type::Unsupported(kind) = &self.ty {
            bail!("column `{}` holds {kind}, so it cannot be read. Leave it out with `columns`", self.name);
        }
        Ok(())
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

    pub fn expr_type(&self, name: &str) -> Option<ExprType> {
        self.get(name)?.ty.expr_type()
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
    ///
    /// A column that cannot be read in either table cannot be read in the stack.
    pub fn stack(&self, label: &str, other: &Self, other_label: &str) -> Result<Self> {
        self.stack_with(label, other, other_label, |name, difference| match difference {
            Difference::Missing { has, lacks, names } => {
                bail!("{has} has a column that {lacks} lacks: {}", unknown_name("column", name, names.names()))
            }
            Difference::Types(types) => bail!("column `{name}` is {types}"),
        })
    }

    /// As [`Self::stack`] for the files of one table. A column in which they differ is an error only if it is read.
    pub fn stack_files(&self, label: &str, other: &Self, other_label: &str) -> Result<Self> {
        self.stack_with(label, other, other_label, |name, difference| {
            Ok(match difference {
                // pandas saves the numbers of its rows only if some were filtered out.
                Difference::Missing { .. } if name.starts_with("__index_level_") => None,
                Difference::Missing { lacks, names, .. } => {
                    let other_case = names.names().find(|other| other.eq_ignore_ascii_case(name));
                    let hint = other_case.map_or_else(String::new, |other| format!(", which has `{other}`"));
                    Some(Type::Unsupported(format!("no values in {lacks}{hint}")))
                }
                Difference::Types(types) => Some(Type::Unsupported(types)),
            })
        })
    }

    /// `settle` gives the type of a column in which the tables differ, or `None` to leave it out.
    fn stack_with(
        &self,
        label: &str,
        other: &Self,
        other_label: &str,
        settle: impl Fn(&str, Difference<'_>) -> Result<Option<Type>>,
    ) -> Result<Self> {
        if self == other {
            return Ok(self.clone());
        }
        let is_unreadable = |field: &Field| matches!(field.ty, Type::Unsupported(_));
        let alone = |field: &Field, has, lacks, names| {
            if is_unreadable(field) || field.is_optional {
                return Ok(Some(field.clone()));
            }
            let ty = settle(&field.name, Difference::Missing { has, lacks, names })?;
            anyhow::Ok(ty.map(|ty| Field::new(&field.name, ty)))
        };
        let mut unmatched: HashMap<&str, &Field> = other.names().zip(&other.fields).collect();
        let mut fields = Vec::new();
        for ours in &self.fields {
            let name = ours.name.as_str();
            let Some(theirs) = unmatched.remove(name) else {
                fields.extend(alone(ours, label, other_label, other)?);
                continue;
            };
            if let (Some(unit), Some(other_unit)) = (&ours.unit, &theirs.unit)
                && unit != other_unit
            {
                bail!(
                    "column `{name}` is in {unit} in {label} but in {other_unit} in {other_label}. \
                     Convert one with `define`, and give it the other's unit with `units`"
                );
            }
            let ty = match ours.ty.widen(&theirs.ty) {
                Some(ty) => Some(ty),
                None if is_unreadable(ours) => Some(ours.ty.clone()),
                None if is_unreadable(theirs) => Some(theirs.ty.clone()),
                None => settle(
                    name,
                    Difference::Types(format!("{} in {label} but {} in {other_label}", ours.ty, theirs.ty)),
                )?,
            };
            let unit = if ours.unit == theirs.unit { ours.unit.clone() } else { None };
            fields.extend(ty.map(|ty| Field { ty, unit, ..ours.clone() }));
        }
        for theirs in &other.fields {
            if unmatched.contains_key(theirs.name.as_str()) {
                fields.extend(alone(theirs, other_label, label, self)?);
            }
        }
        Ok(Self { fields })
    }
}

/// How two tables differ in one column.
enum Difference<'a> {
    /// The tables' labels, and the columns of the one that lacks it.
    Missing { has: &'a str, lacks: &'a str, names: &'a Schema },
    /// As in "f64 in a but text in b".
    Types(String),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_stack_with_unreadable_columns_where_they_differ() {
        let first: Schema = [("x", Type::F32), ("old", Type::Bool), ("id", Type::I64)].into_iter().collect();
        let second: Schema = [("new", Type::Bool), ("id", Type::Text), ("x", Type::F64)].into_iter().collect();
        let second = second.with("__index_level_0__", Type::I64);
        let stacked = first.stack_files("a", &second, "b").unwrap().stack_files("a", &first, "c").unwrap();
        let described: Vec<_> = stacked.fields.iter().map(|field| format!("{}: {}", field.name, field.ty)).collect();
        assert_eq!(described, ["x: f64", "old: no values in b", "id: i64 in a but text in b", "new: no values in a"]);
        assert!(first.stack("a", &second, "b").is_err());
    }
}
