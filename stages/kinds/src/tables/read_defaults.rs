//! The part of `read` that gives values to the columns that a file lacks.
//!
//! A member of a collection that the file has gets a value for each item, through the file's view. Any other column is
//! a constant, whose type is settled once all files have said which of these columns they have.

use cutflow_api::prelude::*;
use cutflow_table::read::ItemDefault;
use indexmap::IndexMap;
use serde_json::Value;

use crate::shared::patterns;

/// By a column's name or by a pattern.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Defaults(IndexMap<String, Value>);

/// The columns of one file's table that have a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Presence {
    /// The columns that the file has, each with its type unless that is not known yet.
    has: Vec<(String, Option<Type>)>,
    lacks: Vec<String>,
}

impl Presence {
    /// For a text file, whose types are told later.
    pub fn without_types(mut self) -> Self {
        for (_, ty) in &mut self.has {
            *ty = None;
        }
        self
    }
}

fn scalar(value: &Value) -> Result<Scalar> {
    Ok(match value {
        Value::Null => Scalar::Null,
        Value::Bool(value) => Scalar::Bool(*value),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => Scalar::Int(integer),
            None => Scalar::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => match text.to_ascii_lowercase().as_str() {
            ".nan" => Scalar::Float(f64::NAN),
            ".inf" => Scalar::Float(f64::INFINITY),
            "-.inf" => Scalar::Float(f64::NEG_INFINITY),
            _ => Scalar::Text(text.clone()),
        },
        Value::Array(items) => {
            let mut items = items.iter().map(scalar).collect::<Result<Vec<_>>>()?;
            if items.iter().any(|item| matches!(item, Scalar::Float(_))) {
                for item in &mut items {
                    *item = item.as_float().map_or_else(|| item.clone(), Scalar::Float);
                }
            }
            let is_alike = |item: &Scalar| item.natural_type() == items[0].natural_type();
            ensure!(items.iter().all(is_alike), "the items of a list must be of one type");
            Scalar::List(items)
        }
        Value::Object(_) => bail!("expected a number, a boolean, text or a list"),
    })
}

/// The type of a column that no file has. Integers stack with any numbers, and turn no other sample's into floats.
fn own_type(value: &Scalar) -> Type {
    match value {
        Scalar::List(items) if items.is_empty() => Type::list(Type::I64),
        _ => value.natural_type(),
    }
}

/// The type that holds both a column's values and its default, if one does.
fn common_type(column: &Type, value: &Scalar) -> Option<Type> {
    match (column, value) {
        (_, Scalar::Null) => Some(column.clone()),
        (Type::List(item), Scalar::List(values)) => {
            values.iter().try_fold((**item).clone(), |ty, value| common_type(&ty, value)).map(Type::list)
        }
        (Type::Bool, Scalar::Bool(_) | Scalar::Int(0 | 1)) | (Type::Text, Scalar::Text(_)) => Some(column.clone()),
        (_, Scalar::Bool(_) | Scalar::Int(_) | Scalar::Float(_)) if column.is_number() => {
            let own = Column::from_scalars(&value.natural_type(), std::slice::from_ref(value)).ok()?;
            let wider = column.widen(own.ty());
            [Some(column.clone()), wider].into_iter().flatten().find(|ty| own.cast(ty).is_ok())
        }
        _ => None,
    }
}

/// A list among the file's columns that has an item for each of those that `name` would have.
fn sibling<'a>(file: &'a Schema, name: &str) -> Option<&'a Field> {
    let prefix = &name[..=name.rfind('.').or_else(|| name.find('_'))?];
    let members = Vec::from_iter(file.fields.iter().filter(|field| field.name.starts_with(prefix)));
    if members.iter().any(|member| member.ty.value_type().is_some()) {
        return None;
    }
    members.into_iter().find(|member| member.ty.is_list())
}

impl Defaults {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, plan: &mut Plan<'_>) {
        for (name, value) in &self.0 {
            if let Err(error) = scalar(value) {
                plan.mistake(format!("defaults.{name}"), error);
            }
        }
    }

    pub fn has_patterns(&self) -> bool {
        self.0.keys().any(|name| patterns::is_pattern(name))
    }

    /// What is given under just this name.
    pub fn named(&self, name: &str) -> Option<Scalar> {
        scalar(self.0.get(name)?).ok()
    }

    /// A full name goes before the patterns, of which the first that matches counts.
    pub fn value(&self, column: &str) -> Option<Scalar> {
        let by_pattern = || scalar(self.0.iter().find(|(pattern, _)| patterns::matches(pattern, column))?.1).ok();
        self.named(column).or_else(by_pattern)
    }

    /// Adds to a file's columns those that are named in full, here or in `columns`, and that it lacks.
    pub fn complete(&self, file: &mut Schema, columns: &[String]) -> Vec<ItemDefault> {
        let mut added = Schema::default();
        let mut item_defaults = Vec::new();
        for name in self.0.keys().chain(columns) {
            if patterns::is_pattern(name) || file.has(name) || added.has(name) {
                continue;
            }
            let Some(value) = self.value(name) else { continue };
            let mut ty = own_type(&value);
            if !ty.is_list()
                && let Some(sibling) = sibling(file, name)
            {
                ty = Type::list(ty);
                item_defaults.push(ItemDefault { name: name.clone(), sibling: sibling.name.clone(), value });
            }
            added.fields.push(Field::new(name, ty));
        }
        file.fields.append(&mut added.fields);
        item_defaults
    }

    /// Takes out of a file's table the columns that are to be constants, which `is_constant` tells by name.
    pub fn take_constants(&self, table: &mut Schema, is_constant: impl Fn(&str) -> bool) -> Presence {
        if self.is_empty() {
            return Presence::default();
        }
        let lacks = table.fields.extract_if(.., |field| is_constant(&field.name)).map(|field| field.name).collect();
        let has = table.fields.iter().filter(|field| self.value(&field.name).is_some());
        Presence { has: has.map(|field| (field.name.clone(), Some(field.ty.clone()))).collect(), lacks }
    }

    /// Gives each constant to the files that lack its column.
    pub fn fill(&self, files: &[&Presence], out: &mut dyn Sink) -> Result<()> {
        #[derive(Default)]
        struct Occurrences {
            ty: Option<Type>,
            files: usize,
        }
        let mut columns: IndexMap<&str, Occurrences> = IndexMap::new();
        for file in files {
            for (name, ty) in &file.has {
                let found = columns.entry(name).or_default();
                if let Some(ty) = ty {
                    let widened = found.ty.as_ref().and_then(|known| known.widen(ty));
                    found.ty = Some(widened.unwrap_or_else(|| ty.clone()));
                }
                found.files += 1;
            }
            for name in &file.lacks {
                columns.entry(name).or_default();
            }
        }
        for (name, found) in columns {
            if found.files >= files.len() {
                continue;
            }
            let Some(value) = self.value(name) else { continue };
            let ty = found.ty.unwrap_or_else(|| own_type(&value));
            match common_type(&ty, &value) {
                Some(ty) => out.fill("table", Field::new(name, ty), value),
                // A pattern may match columns of many types. Those that it does not suit stay missing.
                None if self.named(name).is_none() => {}
                None => {
                    let advice = if ty.is_list() { ". `[]` is a list of no items" } else { "" };
                    bail!("column `{name}` is {ty}, which cannot hold its default `{value}`{advice}");
                }
            }
        }
        Ok(())
    }
}
