//! Arrow's fields as columns: one for each member of a record, named as in `muons.pt`.

use anyhow::{Context, Result};
use polars_arrow::array::{Array, FixedSizeListArray, ListArray, StructArray};
use polars_arrow::compute::utils::combine_validities_and;
use polars_arrow::offset::Offset;
use polars_core::prelude::{ArrowDataType as Arrow, ArrowField, ArrowSchema};

use crate::{Field, Type};

pub struct Leaf {
    pub column: Field,
    /// The position of the file's field that holds it.
    pub field: usize,
    /// That field without the other members of its records.
    pub alone: ArrowField,
    /// The position of the member that leads to it, in each record on the way.
    pub members: Vec<usize>,
}

pub fn leaves(schema: &ArrowSchema) -> Vec<Leaf> {
    let of_field = |(position, field): (usize, &ArrowField)| {
        // awkward gives no name to the record that is the whole row.
        let named = |leaf: Leaf| {
            let name = format!("{}{}", field.name, leaf.column.name);
            let name = name.strip_prefix('.').filter(|_| field.name.is_empty()).unwrap_or(&name);
            Leaf { column: leaf.column.renamed(name), field: position, ..leaf }
        };
        below(field).into_iter().map(named).collect::<Vec<_>>()
    };
    schema.iter_values().enumerate().flat_map(of_field).collect()
}

/// Their names lack the field's own.
fn below(field: &ArrowField) -> Vec<Leaf> {
    let holding = |dtype| ArrowField { dtype, ..field.clone() };
    let lists = |item: &ArrowField, list: &dyn Fn(Box<ArrowField>) -> Arrow| {
        let in_list = |leaf: Leaf| {
            let ty = Type::list_if_readable(leaf.column.ty);
            Leaf { column: Field { ty, ..leaf.column }, alone: holding(list(leaf.alone.into())), ..leaf }
        };
        below(item).into_iter().map(in_list).collect()
    };
    match &field.dtype {
        Arrow::List(item) => lists(item, &Arrow::List),
        Arrow::LargeList(item) => lists(item, &Arrow::LargeList),
        Arrow::FixedSizeList(item, size) => lists(item, &|item| Arrow::FixedSizeList(item, *size)),
        Arrow::Struct(members) if !members.is_empty() => {
            let in_record = |position: usize, leaf: Leaf| Leaf {
                column: leaf.column.renamed(format!(".{}{}", members[position].name, leaf.column.name)),
                members: [vec![position], leaf.members].concat(),
                alone: holding(Arrow::Struct(vec![leaf.alone])),
                field: 0,
            };
            let found = (0..members.len()).flat_map(|at| below(&members[at]).into_iter().map(move |leaf| (at, leaf)));
            found.map(|(position, leaf)| in_record(position, leaf)).collect()
        }
        other => vec![Leaf { column: Field::new("", type_of(other)), field: 0, alone: field.clone(), members: vec![] }],
    }
}

fn type_of(dtype: &Arrow) -> Type {
    match dtype {
        Arrow::Boolean => Type::Bool,
        Arrow::Int8 => Type::I8,
        Arrow::Int16 => Type::I16,
        Arrow::Int32 => Type::I32,
        Arrow::Int64 => Type::I64,
        Arrow::UInt8 => Type::U8,
        Arrow::UInt16 => Type::U16,
        Arrow::UInt32 => Type::U32,
        Arrow::UInt64 => Type::U64,
        Arrow::Float32 => Type::F32,
        Arrow::Float64 | Arrow::Null => Type::F64,
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Type::Text,
        Arrow::Dictionary(_, values, _) => type_of(values),
        other => {
            let name = format!("{other:?}");
            Type::Unsupported(format!("{} values", name.split('(').next().unwrap_or_default().to_lowercase()))
        }
    }
}

/// Replaces extension types, which awkward gives to all that it writes, by the types that they are stored as.
pub fn strip_extensions(dtype: &mut Arrow) {
    *dtype = dtype.to_storage().clone();
    match dtype {
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) => strip_extensions(&mut item.dtype),
        Arrow::Struct(members) => members.iter_mut().for_each(|member| strip_extensions(&mut member.dtype)),
        _ => {}
    }
}

/// One member's values, within the lists that hold its records. They are null where a record is.
pub fn member(array: Box<dyn Array>, members: &[usize]) -> Result<Box<dyn Array>> {
    fn in_lists<O: Offset>(lists: &ListArray<O>, members: &[usize]) -> Result<Box<dyn Array>> {
        let items = member(lists.values().clone(), members)?;
        let dtype = ListArray::<O>::default_datatype(items.dtype().clone());
        Ok(ListArray::try_new(dtype, lists.offsets().clone(), items, lists.validity().cloned())?.boxed())
    }
    let Some((&position, rest)) = members.split_first() else { return Ok(array) };
    if let Some(records) = array.as_any().downcast_ref::<StructArray>() {
        let values = member(records.values()[position].clone(), rest)?;
        let is_all_null = *values.dtype() == Arrow::Null;
        let valid = combine_validities_and(values.validity(), records.validity());
        Ok(if is_all_null { values } else { values.with_validity(valid) })
    } else if let Some(lists) = array.as_any().downcast_ref::<ListArray<i32>>() {
        in_lists(lists, members)
    } else if let Some(lists) = array.as_any().downcast_ref::<ListArray<i64>>() {
        in_lists(lists, members)
    } else {
        let lists: &FixedSizeListArray = array.as_any().downcast_ref().context("it holds no records")?;
        let items = member(lists.values().clone(), members)?;
        let dtype = FixedSizeListArray::default_datatype(items.dtype().clone(), lists.size());
        Ok(FixedSizeListArray::try_new(dtype, lists.len(), items, lists.validity().cloned())?.boxed())
    }
}
