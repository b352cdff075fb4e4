//! Reads a column of numbers in the type that it has, with no wider copy of all of it.

use std::ops::Range;

use cutflow_numeric::vectorised;
use cutflow_table::Mask;

use cutflow_api::prelude::*;

/// So many floats stay in the processor's fastest cache.
pub const BLOCK_ROWS: usize = 1024;

/// A type in which a column holds numbers.
pub trait Native: Copy + PartialOrd {
    /// No value is below the first or above the second.
    const EXTREMES: [Self; 2];

    fn to_float(self) -> f64;
}

macro_rules! natives {
    ($least:ident $most:ident: $($native:ty),+) => {$(
        impl Native for $native {
            const EXTREMES: [Self; 2] = [Self::$least, Self::$most];

            #[inline(always)]
            fn to_float(self) -> f64 {
                self as f64
            }
        }
    )+};
}
natives!(MIN MAX: i8, i16, i32, i64, u8, u16, u32, u64);
natives!(NEG_INFINITY INFINITY: f32, f64);

/// Gives `Some($body)`, with `$values` as the column's slice, if the column has one of the `integers`, the `floats`
/// or any of the `numbers` as its type. What lies under a null is arbitrary.
macro_rules! with_values {
    (integers $($rest:tt)+) => { with_values!([i64 i32 u64 u32 i16 u16 i8 u8] $($rest)+) };
    (floats $($rest:tt)+) => { with_values!([f64 f32] $($rest)+) };
    (numbers $($rest:tt)+) => { with_values!([f64 f32 i64 i32 u64 u32 i16 u16 i8 u8] $($rest)+) };
    ([$($native:ty)+] in $column:expr, $values:ident => $body:expr) => {
        $(if let Some($values) = $column.values::<$native>() { Some($body) } else)+ { None }
    };
}
pub(crate) use with_values;

/// Gives `visit` some rows of a column as floats, a block at a time, with NaN for null.
pub fn for_blocks(column: &Column, rows: Range<usize>, mut visit: impl FnMut(Range<usize>, &[f64])) -> Result<()> {
    let blocks = rows.clone().step_by(BLOCK_ROWS).map(|start| start..rows.end.min(start + BLOCK_ROWS));
    if column.null_count() == 0
        && let Some(floats) = column.values::<f64>()
    {
        for block in blocks {
            visit(block.clone(), &floats[block]);
        }
        return Ok(());
    }
    if !column.ty().is_number() || column.null_count() > 0 {
        let slice = column.slice(rows.clone());
        for (block, floats) in blocks.zip(slice.floats()?.chunks(BLOCK_ROWS)) {
            visit(block, floats);
        }
        return Ok(());
    }
    let mut buffer = [0.0; BLOCK_ROWS];
    for block in blocks {
        let floats = &mut buffer[..block.len()];
        widen(column, block.clone(), floats);
        visit(block, floats);
    }
    Ok(())
}

fn widen(column: &Column, rows: Range<usize>, floats: &mut [f64]) {
    with_values!(numbers in column, values => vectorised!(_ => {
        for (float, value) in floats.iter_mut().zip(&values[rows]) {
            *float = value.to_float();
        }
    }));
}

/// The rows in which none of the columns is null or NaN. Absent if those are all rows, which is quicker to find out.
pub fn known_rows<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Option<Mask> {
    fn has_nan<T: Native>(values: &[T]) -> bool {
        vectorised!(_ => values.iter().fold(false, |found, value| found | value.to_float().is_nan()))
    }
    let has_gaps = |column: &&Column| {
        column.null_count() > 0 || with_values!(floats in column, values => has_nan(values)) == Some(true)
    };
    columns.into_iter().filter(has_gaps).map(Column::known_rows).reduce(|all, next| all.and(&next))
}
