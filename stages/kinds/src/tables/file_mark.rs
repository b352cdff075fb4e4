//! A number that tells a file by its first rows, for events that have no id but their file and entry.
//!
//! It stays the same when the file is renamed, moved in a list, saved in another format or with its columns in another
//! order. So such events keep their side of a split, and their fold.

use std::path::Path;

use cutflow_api::prelude::*;
use cutflow_numeric::mix;
use cutflow_table::read::{ColumnarFile, TextOptions, read_text_frame};

const COLUMNS: usize = 3;
const ROWS: usize = 16;

/// Picks the first few numeric columns by name. Floats come first, since flags and counts are often alike in two files.
pub fn marking_columns(file: &Schema) -> Schema {
    let item_type = |field: &Field| if let Type::List(item) = &field.ty { (**item).clone() } else { field.ty.clone() };
    let mut fields = Vec::from_iter(file.fields.iter().filter(|field| item_type(field).is_number()));
    fields.sort_by_key(|field| (!item_type(field).is_float(), &field.name));
    fields.into_iter().take(COLUMNS).cloned().collect()
}

fn mark_of(columns: &[Column]) -> Result<u64> {
    let mut mark = 0;
    for column in columns {
        let first = column.slice(0..column.len().min(ROWS));
        let items = first.lists().map_or(first, |lists| lists.values);
        for &value in items.floats()?.iter() {
            mark = mix(mark, if value.is_nan() { 0 } else { u64::from((value as f32).to_bits()) });
        }
    }
    Ok(mark)
}

pub fn of_columnar(file: &ColumnarFile) -> Result<u64> {
    let first_rows = |name: &str| file.column(name, 0..file.rows().min(ROWS));
    mark_of(&marking_columns(file.schema()).names().map(first_rows).collect::<Result<Vec<_>>>()?)
}

pub fn of_text(path: &Path, options: TextOptions) -> Result<u64> {
    let first = read_text_frame(path, &TextOptions { limit: Some(ROWS), ..options })?;
    let marking = first.select(marking_columns(first.schema()).names())?;
    mark_of(&Vec::from_iter(marking.columns().map(|(_, column)| column.clone())))
}
