//! Converts between columns and the arrays of ROOT files.

use anyhow::{Result, bail, ensure};
use cutflow_root::{Array, Element, Values};

use crate::{Column, Field, Type};

macro_rules! conversions {
    ($($number:ident)+) => {
        pub fn field(column: &cutflow_root::Column) -> Field {
            let ty = column.ty.clone().map_or_else(Type::Unsupported, |ty| {
                let element = match ty.element {
                    Element::Bool => Type::Bool,
                    Element::Text => Type::Text,
                    $(Element::$number => Type::$number),+
                };
                (0..ty.depth).fold(element, |item, _| Type::list(item))
            });
            Field::new(&column.name, ty)
        }

        pub fn column(array: Array) -> Column {
            let values: Column = match array.values {
                Values::Bool(values) => values.into(),
                Values::Text(values) => values.into(),
                $(Values::$number(values) => values.into()),+
            };
            array.offsets.iter().rev().fold(values, |items, offsets| Column::from_lists(offsets, items))
        }

        pub fn branch_type(field: &Field) -> Result<cutflow_root::Type> {
            let mut ty = &field.ty;
            let mut depth = 0;
            let element = loop {
                match ty {
                    Type::List(item) => {
                        ty = item;
                        depth += 1;
                    }
                    Type::Unsupported(kind) => bail!("column `{}` holds {kind}, so it cannot be read", field.name),
                    Type::Bool => break Element::Bool,
                    Type::Text => break Element::Text,
                    $(Type::$number => break Element::$number),+
                }
            };
            Ok(cutflow_root::Type { element, depth })
        }

        /// Copies the values of a numeric column. Any other gives `None`.
        fn numbers(column: &Column) -> Option<Values> {
            Some(match column.ty() {
                $(Type::$number => Values::$number(column.values()?.to_vec()),)+
                _ => return None,
            })
        }
    };
}
conversions!(I8 I16 I32 I64 U8 U16 U32 U64 F32 F64);

/// ROOT has no null. A missing float becomes NaN, and a missing text or list is empty.
pub fn array(name: &str, column: &Column) -> Result<Array> {
    if let Some(lists) = column.lists() {
        let Array { offsets, values } = array(name, &lists.values)?;
        return Ok(Array { offsets: [vec![lists.offsets], offsets].concat(), values });
    }
    let values = match (column.ty(), column.texts()) {
        (_, Some(texts)) => Values::Text(texts.into_iter().map(str::to_owned).collect()),
        (Type::F64, _) => {
            Values::F64(column.floats()?.iter().map(|&x| if x.is_nan() { f64::NAN } else { x }).collect())
        }
        (Type::F32, _) => {
            Values::F32(column.floats()?.iter().map(|&x| if x.is_nan() { f32::NAN } else { x as f32 }).collect())
        }
        _ => {
            let advice = "Replace them with `ifnull`, or make them NaN with `float`";
            ensure!(column.null_count() == 0, "column `{name}` has missing values, which ROOT cannot hold. {advice}");
            numbers(column).unwrap_or_else(|| Values::Bool(column.bools().unwrap_or_default()))
        }
    };
    Ok(Array { offsets: Vec::new(), values })
}
