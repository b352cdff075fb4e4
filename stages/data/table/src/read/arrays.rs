//! Puts decoded values together as columns, without copying them.

use anyhow::{Result, anyhow};
use bytemuck::Zeroable;
use polars_arrow::array::ListArray;
use polars_arrow::bitmap::Bitmap;
use polars_arrow::compute::utils::combine_validities_and;
use polars_arrow::offset::OffsetsBuffer;

use crate::{Column, Type};

/// Room for as many values as a file says that it has. A damaged file may ask for more than there is.
pub fn zeroed<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count).map_err(|()| anyhow!("there is no memory for its {count} values"))
}

pub fn lists(offsets: OffsetsBuffer<i64>, items: Column) -> Result<Column> {
    let values = items.chunk().to_boxed();
    let dtype = ListArray::<i64>::default_datatype(values.dtype().clone());
    let array = ListArray::try_new(dtype, offsets, values, None)?;
    Ok(Column::from_array(array.boxed(), Type::list(items.ty().clone())))
}

/// Makes null also the rows where `valid` is false.
pub fn masked(column: Column, valid: Option<Bitmap>) -> Column {
    let Some(valid) = valid else { return column };
    let array = column.chunk();
    let valid = combine_validities_and(array.validity(), Some(&valid));
    Column::from_array(array.with_validity(valid), column.ty().clone())
}
